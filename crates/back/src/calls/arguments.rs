//! Gives the calls of a shared body the same pointers, where copying can do that.
//!
//! For `f(&a); f(&b);` the body would get a pointer that varies, so `a` and `b` would have to stay in memory. As
//! `t = a; f(&t); a = t; t = b; f(&t); b = t;` every address is constant, and all three can become registers. Only the
//! pieces that `f` uses are copied.

use clutch_ir::{Cast, Memory, SlotData, Type, Value, Values};
use rustc_hash::FxHashMap;

use super::pointers::{Footprint, Place, Pointers};
use crate::build::{Builder, Context, rewrite};
use crate::code::{Code, Op, Symbol, WIDEST_ACCESS};

/// The argument number `index` of the calls, if it is the same in all.
pub fn common(code: &Code, pointers: &Pointers, calls: &[Value], index: usize) -> Option<Value> {
    let first = code.values[calls[0]].args[index];
    calls.iter().all(|&call| is_same(code, pointers, code.values[call].args[index], first)).then_some(first)
}

/// Returns nothing if there is nothing to copy. `params` gives the footprints of a callee's parameters.
pub fn copy<'a>(
    context: Context<'_>,
    code: &Code,
    pointers: &Pointers,
    groups: &[(Symbol, Vec<Value>)],
    params: impl Fn(Symbol) -> &'a [Footprint],
) -> Option<Code> {
    // For each call, its group and the indices of the arguments to copy.
    let mut copied = FxHashMap::<Value, (usize, Vec<usize>)>::default();
    for (group, (callee, calls)) in groups.iter().enumerate() {
        let is_copied = |&index: &usize| {
            common(code, pointers, calls, index).is_none()
                && calls.iter().all(|&call| can_copy(code, pointers, call, params(*callee), index))
        };
        let indices: Vec<usize> = (0..params(*callee).len()).filter(is_copied).collect();
        copied.extend(calls.iter().filter(|_| !indices.is_empty()).map(|&call| (call, (group, indices.clone()))));
    }
    let mut slots = FxHashMap::<(usize, usize), Value>::default();
    (!copied.is_empty()).then(|| {
        rewrite(context, code, |builder, call, originals| {
            let (group, indices) = copied.get(&call)?;
            let (footprints, mut args) = (params(groups[*group].0), Values::from_slice(originals));
            for &index in indices {
                let bytes = footprints[index].extent().map_or(0, |extent| extent.end);
                let new = || builder.slot(SlotData { bytes, align: WIDEST_ACCESS }).1;
                let slot = *slots.entry((*group, index)).or_insert_with(new);
                args[index] = builder.cast(Cast::Bits, slot, builder.ty(originals[index]));
                footprints[index].pieces.keys().for_each(|&piece| copy_piece(builder, piece, originals[index], slot));
            }
            let result = builder.inst(code.values[call].op, code.ty(call), &args);
            for &index in indices {
                let written = footprints[index].pieces.iter().filter(|(_, piece)| piece.is_written);
                written.for_each(|(&piece, _)| copy_piece(builder, piece, args[index], originals[index]));
            }
            Some(result)
        })
    })
}

fn copy_piece(builder: &mut Builder<'_>, (at, ty): (u64, Type), from: Value, to: Value) {
    // A call that never reaches the access need not have its alignment. The builder finds the true one.
    let (memory, [from, to]) = (Memory::aligned(1), [from, to].map(|base| builder.offset_by(base, at)));
    let value = builder.load(memory, ty, from);
    builder.store(memory, to, value);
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
