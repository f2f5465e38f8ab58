//! Groups the calls that can share a body, and decides how each of their arguments gets there.

use std::collections::BTreeMap;

use clutch_ir::{Block, Cfg, SecondaryMap, Value};

use super::pointers::{Footprint, Place, Pointers};
use crate::code::{Code, Op, Primitive, Symbol};
use crate::passes::loops::Loops;

/// The calls of each function, in groups with no barrier or sub-group operation on any path between two calls.
///
/// Sharing a body puts all that lies between its calls into a loop, which work-items go round once for each call that
/// they make. They could not meet at a barrier in there.
pub fn groups(code: &Code) -> Vec<(Symbol, Vec<Value>)> {
    let cfg = Cfg::new(code);
    let loops = Loops::new(&cfg);
    let is_convergent =
        |&value: &Value| matches!(code.values[value].op, Op::Call(primitive) if primitive.is_convergent());
    let mut has_meeting = SecondaryMap::<Block, bool>::new();
    for &block in cfg.order.iter().filter(|&&block| code.blocks[block].insts.iter().any(is_convergent)) {
        loops.around(block).for_each(|header| has_meeting[header] = true);
    }
    // In this order each loop is in one piece, and all edges but those back to a header lead forward.
    let mut order = cfg.order.clone();
    order.sort_by_cached_key(|&block| {
        let mut path: Vec<u32> =
            [block].into_iter().chain(loops.around(block)).map(|block| cfg.position(block)).collect();
        path.reverse();
        path
    });
    let mut groups = BTreeMap::<(usize, Symbol), Vec<Value>>::new();
    let (mut stretch, mut within) = (0, None);
    for block in order {
        let meeting_loop = loops.around(block).find(|&header| has_meeting[header]);
        stretch += usize::from(std::mem::replace(&mut within, meeting_loop) != meeting_loop);
        for value in &code.blocks[block].insts {
            stretch += usize::from(is_convergent(value));
            if let Op::Call(Primitive::Function(callee)) = code.values[*value].op {
                groups.entry((stretch, callee)).or_default().push(*value);
            }
        }
    }
    groups.into_iter().map(|((_, callee), calls)| (callee, calls)).collect()
}

/// How an argument reaches a shared body.
#[derive(Clone, Copy)]
pub enum Passing {
    /// Every call has this value.
    Fixed(Value),
    /// It points into a slot. What the callee uses is copied to a slot of this size before the call, and back after it.
    /// So every address stays constant, and all the slots can still become registers.
    Copied {
        bytes: u64,
    },
    ByValue,
}

pub fn passing(code: &Code, pointers: &Pointers, calls: &[Value], params: &[Footprint]) -> Vec<Passing> {
    let of_param = |index: usize| {
        let mut args = calls.iter().map(|&call| code.values[call].args[index]);
        let first = code.values[calls[0]].args[index];
        if args.all(|arg| is_same(code, pointers, arg, first)) {
            return Passing::Fixed(first);
        }
        match params[index].extent() {
            Some(extent) if calls.iter().all(|&call| can_copy(code, pointers, call, params, index)) => {
                Passing::Copied { bytes: extent.end }
            }
            _ => Passing::ByValue,
        }
    };
    (0..params.len()).map(of_param).collect()
}

/// A constant address counts as one value wherever it is computed, since it is computed anew where it is used.
fn is_same(code: &Code, pointers: &Pointers, a: Value, b: Value) -> bool {
    a == b || constant_place(code, pointers, a).is_some_and(|place| constant_place(code, pointers, b) == Some(place))
}

/// The address of the slot that a pointer leads into, and the offset.
fn constant_place(code: &Code, pointers: &Pointers, pointer: Value) -> Option<(Value, u64)> {
    let Place { root, offset } = pointers.places[pointer]?;
    matches!(code.values[root].op, Op::Slot(_)).then_some((root, offset?))
}

/// Whether the callee would see no difference: the pieces lie within a slot that it cannot reach in another way.
fn can_copy(code: &Code, pointers: &Pointers, call: Value, params: &[Footprint], index: usize) -> bool {
    let args = &code.values[call].args;
    let range = |index: usize| {
        let ((_, at), extent) = (constant_place(code, pointers, args[index])?, params[index].extent()?);
        Some(at.checked_add(extent.start)?..at.checked_add(extent.end)?)
    };
    let (Some((root, _)), Some(own)) = (constant_place(code, pointers, args[index]), range(index)) else {
        return false;
    };
    let collides = |other: usize| {
        other != index
            && pointers.places[args[other]].is_some_and(|place| place.root == root)
            && (params[index].is_written || params[other].is_written)
            && range(other).is_none_or(|theirs| theirs.start < own.end && own.start < theirs.end)
    };
    matches!(code.values[root].op, Op::Slot(slot) if own.end <= code.slots[slot].bytes)
        && !pointers.escapes(root)
        && !(0..args.len()).any(collides)
}
