//! Follows pointers from a body's slots and parameters, and sums up what is done through each.

use std::collections::BTreeMap;
use std::ops::Range;

use clutch_ir::{Cast, Cfg, Memory, SecondaryMap, Type, Value};
use rustc_hash::FxHashMap;

use crate::code::{Code, Op, Primitive, Symbol, WIDEST_ACCESS};

/// More values than this do not fit in registers anyway.
const MAX_PIECES: usize = 256;

/// One of the values that are loaded or stored.
#[derive(Clone, Copy)]
pub struct Piece {
    pub memory: Memory,
    pub is_written: bool,
}

/// What is done with the memory behind a pointer.
#[derive(Clone, Default)]
pub struct Footprint {
    /// The accesses, by their offsets and types.
    pub pieces: BTreeMap<(u64, Type), Piece>,
    /// There are other accesses than those, such as at an offset that is not constant.
    pub is_irregular: bool,
    pub is_written: bool,
    /// The pointer goes where it cannot be followed, so anything may be done with it.
    pub escapes: bool,
}

impl Footprint {
    pub fn is_only_read(&self) -> bool {
        !self.is_written && !self.escapes
    }

    /// The bytes that the accesses lie in, if all are known.
    pub fn extent(&self) -> Option<Range<u64>> {
        let start = self.pieces.keys().next().map_or(0, |&(at, _)| at);
        let end = self.pieces.keys().map(|&(at, ty)| at + u64::from(ty.bytes())).max().unwrap_or(0);
        (!self.is_irregular && !self.escapes).then_some(start..end)
    }

    fn add(&mut self, at: Option<u64>, ty: Type, piece: Piece) {
        self.is_written |= piece.is_written;
        // A copy of the pieces, at the start of a new slot, must be as aligned as the accesses say.
        let align = piece.memory.align.min(WIDEST_ACCESS).into();
        match at.filter(|&at| at <= u32::MAX.into() && at.is_multiple_of(align)) {
            Some(at) if !piece.memory.volatile && self.pieces.len() < MAX_PIECES => {
                self.pieces.entry((at, ty)).or_insert(piece).is_written |= piece.is_written;
            }
            _ => self.is_irregular = true,
        }
    }
}

/// Where a pointer leads.
#[derive(Clone, Copy)]
pub struct Place {
    /// The address of a slot, or a parameter.
    pub root: Value,
    /// The distance from there, if it is constant.
    pub offset: Option<u64>,
}

impl Place {
    fn plus(self, bytes: u64) -> Option<u64> {
        self.offset.map(|offset| offset.wrapping_add(bytes))
    }
}

pub struct Pointers {
    pub places: SecondaryMap<Value, Option<Place>>,
    footprints: FxHashMap<Value, Footprint>,
}

impl Pointers {
    /// `params` gives the footprints of a callee's parameters.
    pub fn new<'a>(code: &Code, params: impl Fn(Symbol) -> &'a [Footprint]) -> Pointers {
        let mut this = Pointers { places: SecondaryMap::new(), footprints: FxHashMap::default() };
        let slots = code.values.iter().filter(|(_, inst)| matches!(inst.op, Op::Slot(_))).map(|(value, _)| value);
        for root in slots.chain(code.params().iter().copied()).filter(|&root| code.ty(root).is_pointer()) {
            this.places[root] = Some(Place { root, offset: Some(0) });
        }
        for block in Cfg::new(code).order {
            for &value in &code.blocks[block].insts {
                for index in 0..code.values[value].args.len() {
                    this.follow(code, value, index, &params);
                }
            }
            for place in code.blocks[block].terminator.uses().filter_map(|value| this.places[value]) {
                this.footprints.entry(place.root).or_default().escapes = true;
            }
        }
        this
    }

    pub fn escapes(&self, root: Value) -> bool {
        self.footprints.get(&root).is_some_and(|footprint| footprint.escapes)
    }

    pub fn of_params(mut self, code: &Code) -> Vec<Footprint> {
        code.params().iter().map(|param| self.footprints.remove(param).unwrap_or_default()).collect()
    }

    /// Notes what an instruction does with one of its arguments.
    fn follow<'a>(&mut self, code: &Code, value: Value, index: usize, params: impl Fn(Symbol) -> &'a [Footprint]) {
        let inst = &code.values[value];
        let Some(place) = self.places[inst.args[index]] else { return };
        let footprint = self.footprints.entry(place.root).or_default();
        match (inst.op, index) {
            (Op::Cast(Cast::Bits), _) if inst.ty.is_pointer() => self.places[value] = Some(place),
            (Op::Offset, _) => {
                let offset = code.bits(inst.args[1]).and_then(|bytes| place.plus(bytes));
                self.places[value] = Some(Place { offset, ..place });
            }
            (Op::Load(memory), _) => footprint.add(place.offset, inst.ty, Piece { memory, is_written: false }),
            (Op::Store(memory), 0) => {
                footprint.add(place.offset, code.ty(inst.args[1]), Piece { memory, is_written: true })
            }
            (Op::Copy { .. } | Op::Fill(_), _) => {
                footprint.is_irregular = true;
                footprint.is_written |= index == 0;
            }
            (Op::Call(Primitive::Function(callee)), _) => {
                let inner = &params(callee)[index];
                inner.pieces.iter().for_each(|(&(at, ty), &piece)| footprint.add(place.plus(at), ty, piece));
                footprint.is_irregular |= inner.is_irregular;
                footprint.is_written |= inner.is_written;
                footprint.escapes |= inner.escapes;
            }
            _ => footprint.escapes = true,
        }
    }
}
