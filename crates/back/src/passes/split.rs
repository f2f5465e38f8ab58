//! Scalar replacement: a slot that is only loaded and stored at constant offsets becomes SSA values.
//!
//! The slot is cut wherever a lane of an access starts or ends, so each piece is only ever stored whole. A lane that
//! covers several pieces, as in a union, is put together from them.
//!
//! A load of less than a word makes no cut of its own, and takes its bits out of a piece. A hash that is stored as eight
//! `ulong`s and read by bytes then takes 16 registers around a loop, and not 64.

use std::collections::BTreeSet;

use clutch_ir::{Cast, Cfg, Memory, SecondaryMap, Slot, SlotData, Type, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ssa::{self, Variables};
use crate::build::{Builder, Context, rewrite};
use crate::code::{Code, Op, int_of_bytes};

/// A slot, and a number of bytes from its start.
type Place = (Slot, u64);

/// The bytes in a register, and in the widest lane.
const WORD: u32 = 4;
const WIDEST_LANE: u64 = 8;

/// Returns nothing if no slot can be split.
pub fn split_slots(context: Context<'_>, code: &Code) -> Option<Code> {
    if code.slots.is_empty() {
        return None;
    }
    let uses = Uses::new(code);
    if uses.cuts.iter().all(|&(slot, _)| uses.stays[slot]) {
        return None;
    }
    let mut pieces = Pieces { uses: &uses, made: FxHashMap::default(), variables: Variables::new() };
    let mut code = rewrite(context, code, |builder, value, args| {
        let inst = &code.values[value];
        let (Op::Load(_) | Op::Store(_)) = inst.op else { return None };
        let place = uses.places[inst.args[0]].filter(|&(slot, _)| !uses.stays[slot])?;
        Some(match args.get(1) {
            Some(&stored) => pieces.store(builder, place, stored),
            None => pieces.load(builder, place, inst.ty),
        })
    });
    ssa::promote(&mut code, &pieces.variables);
    Some(code)
}

#[derive(Default)]
struct Uses {
    /// Where each pointer leads, if that is a constant place.
    places: SecondaryMap<Value, Option<Place>>,
    /// The slots that must stay in memory.
    stays: SecondaryMap<Slot, bool>,
    cuts: BTreeSet<Place>,
    /// A float or pointer type with which some lane at a place is accessed.
    types: FxHashMap<Place, Type>,
}

impl Uses {
    fn new(code: &Code) -> Uses {
        let mut uses = Uses::default();
        for (value, inst) in code.values.iter() {
            if let Op::Slot(slot) = inst.op {
                uses.places[value] = Some((slot, 0));
            }
        }
        for block in Cfg::new(code).order {
            for &value in &code.blocks[block].insts {
                let understood = usize::from(uses.follow(code, value));
                code.values[value].args[understood..].iter().for_each(|&arg| uses.escape(arg));
            }
            code.blocks[block].terminator.uses().for_each(|value| uses.escape(value));
        }
        uses
    }

    fn escape(&mut self, pointer: Value) {
        if let Some((slot, _)) = self.places[pointer] {
            self.stays[slot] = true;
        }
    }

    /// Notes what an instruction does with its first argument, if that leads to a place and the use allows splitting.
    fn follow(&mut self, code: &Code, value: Value) -> bool {
        let inst = &code.values[value];
        let Some((slot, at)) = inst.args.first().and_then(|&arg| self.places[arg]) else { return false };
        match inst.op {
            Op::Cast(Cast::Bits) if inst.ty.is_pointer() => self.places[value] = Some((slot, at)),
            Op::Offset => match code.bits(inst.args[1]) {
                Some(bytes) => self.places[value] = Some((slot, at.wrapping_add(bytes))),
                None => return false,
            },
            Op::Load(_) | Op::Store(_) if at <= u32::MAX.into() => {
                let ty = inst.args.get(1).map_or(inst.ty, |&stored| code.ty(stored));
                let is_narrow_load = inst.args.len() == 1 && ty.lane().bytes() < WORD;
                for place @ (_, start) in lane_places((slot, at), ty) {
                    let end = start + u64::from(ty.lane().bytes());
                    let around = [start - start % WIDEST_LANE, end.next_multiple_of(WIDEST_LANE)];
                    let cuts = if is_narrow_load { around } else { [start, end] };
                    self.cuts.extend(cuts.map(|cut| (slot, cut)));
                    if !ty.is_int() {
                        self.types.insert(place, ty.lane());
                    }
                }
            }
            _ => return false,
        }
        true
    }
}

fn lane_places((slot, at): Place, ty: Type) -> impl Iterator<Item = Place> {
    (0..u32::from(ty.lanes)).map(move |lane| (slot, at + u64::from(lane * ty.lane().bytes())))
}

/// The variable that holds a slot's bytes from `start` on.
struct Piece {
    address: Value,
    ty: Type,
    start: u64,
}

struct Pieces<'a> {
    uses: &'a Uses,
    /// The address of the variable for the piece that starts at each place.
    made: FxHashMap<Place, Value>,
    variables: Variables,
}

impl Pieces<'_> {
    /// The pieces that a lane overlaps.
    fn of_lane(&mut self, builder: &mut Builder<'_>, (slot, start): Place, ty: Type) -> SmallVec<[Piece; 4]> {
        let (mut pieces, end) = (SmallVec::new(), start + u64::from(ty.bytes()));
        let &(_, mut at) = self.uses.cuts.range(..=(slot, start)).next_back().expect("a cut precedes each lane");
        let mut cuts = self.uses.cuts.range((slot, start + 1)..).map(|&(_, cut)| cut).peekable();
        while at < end {
            cuts.next_if_eq(&at);
            let bytes = 1 << (cuts.peek().expect("a cut follows each lane") - at).min(WIDEST_LANE).ilog2();
            if at + u64::from(bytes) > start {
                let preferred = self.uses.types.get(&(slot, at)).filter(|ty| ty.bytes() == bytes);
                let ty = preferred.copied().unwrap_or(int_of_bytes(bytes));
                let address = *self.made.entry((slot, at)).or_insert_with(|| {
                    let (variable, address) = builder.slot(SlotData { bytes: bytes.into(), align: bytes });
                    self.variables[variable] = Some(ty);
                    address
                });
                pieces.push(Piece { address, ty, start: at });
            }
            at += u64::from(bytes);
        }
        pieces
    }

    fn load(&mut self, builder: &mut Builder<'_>, place: Place, ty: Type) -> Value {
        let load_lane = |place @ (_, start): Place| {
            let (pieces, end) = (self.of_lane(builder, place, ty.lane()), start + u64::from(ty.lane().bytes()));
            let load_part = |piece: Piece| {
                let whole = builder.load(Memory::aligned(1), piece.ty, piece.address);
                let [from, to] =
                    [start, end].map(|at| at.saturating_sub(piece.start).min(piece.ty.bytes().into()) as u32);
                if to - from == piece.ty.bytes() {
                    whole
                } else {
                    builder.bits_at(whole, 8 * from, int_of_bytes(to - from))
                }
            };
            let parts: Values = pieces.into_iter().map(load_part).collect();
            builder.concatenate(&parts, ty.lane())
        };
        let lanes: Values = lane_places(place, ty).map(load_lane).collect();
        builder.vector(&lanes)
    }

    fn store(&mut self, builder: &mut Builder<'_>, place: Place, value: Value) -> Value {
        let ty = builder.ty(value);
        for (place, lane) in lane_places(place, ty).zip(builder.lanes(value)) {
            for piece in self.of_lane(builder, place, ty.lane()) {
                let part = builder.bits_at(lane, 8 * (piece.start - place.1) as u32, piece.ty);
                builder.store(Memory::aligned(1), piece.address, part);
            }
        }
        builder.nothing()
    }
}
