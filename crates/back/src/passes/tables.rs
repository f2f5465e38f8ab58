//! Finds the private arrays that are only ever a copy of a constant, which is how clang compiles an initialized `const`
//! array. Reading the constant instead saves every work-item the copy.

use clutch_ir::{Body, Cast, Cfg, FuncId, GlobalId, Op, SecondaryMap, Slot, Space, Type, Value};

#[derive(Clone, Copy, Default, PartialEq)]
enum Contents {
    #[default]
    Unwritten,
    CopyOf(GlobalId),
    Other,
}

#[derive(Default)]
pub struct Tables {
    contents: SecondaryMap<Slot, Contents>,
    /// The slot that each pointer leads into, or that each whole copy fills.
    slots: SecondaryMap<Value, Option<Slot>>,
}

impl Tables {
    /// `align` gives the alignment of a variable. `only_reads` tells whether a function does nothing with an argument
    /// but read through it.
    pub fn new(body: &Body, align: impl Fn(GlobalId) -> u32, only_reads: impl Fn(FuncId, usize) -> bool) -> Tables {
        let mut tables = Tables::default();
        if body.slots.is_empty() {
            return tables;
        }
        for (value, inst) in body.values.iter() {
            if let Op::Slot(slot) = inst.op {
                tables.slots[value] = Some(slot);
            }
        }
        for block in Cfg::new(body).order {
            for &value in &body.blocks[block].insts {
                let inst = &body.values[value];
                for (index, &arg) in inst.args.iter().enumerate() {
                    let Some(slot) = tables.slots[arg] else { continue };
                    match (inst.op, index) {
                        (Op::Load(_), _) | (Op::Copy { .. }, 1) => {}
                        (Op::Call(callee), _) if only_reads(callee, index) => {}
                        (Op::Offset | Op::Cast(Cast::Bits), _) if inst.ty.is_pointer() => {
                            tables.slots[value] = Some(slot)
                        }
                        _ => {
                            let source = whole_copy(body, value).filter(|&id| align(id) >= body.slots[slot].align);
                            let source = source.filter(|_| tables.contents[slot] == Contents::Unwritten);
                            tables.contents[slot] = source.map_or(Contents::Other, Contents::CopyOf);
                            tables.slots[value] = source.map(|_| slot);
                        }
                    }
                }
            }
            for slot in body.blocks[block].terminator.uses().filter_map(|value| tables.slots[value]) {
                tables.contents[slot] = Contents::Other;
            }
        }
        tables
    }

    /// The constant behind a pointer into such an array, or behind the copy that fills it.
    pub fn constant(&self, value: Value) -> Option<GlobalId> {
        if let Contents::CopyOf(id) = self.contents[self.slots[value]?] { Some(id) } else { None }
    }
}

/// The constant with which an instruction fills a whole slot.
fn whole_copy(body: &Body, value: Value) -> Option<GlobalId> {
    let (Op::Copy { .. }, &[to, from, bytes]) = (body.values[value].op, &body.values[value].args[..]) else {
        return None;
    };
    let (Op::Slot(slot), Op::Global(id)) = (body.values[to].op, body.values[from].op) else { return None };
    (body.ty(from) == Type::pointer(Space::Constant) && body.bits(bytes)? == body.slots[slot].bytes).then_some(id)
}
