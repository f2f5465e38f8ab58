//! Lets the values that live across different calls take turns in the same variables.
//!
//! Once calls share a body, any of them seems to return to any other's place. A value that lives across one call then
//! seems to live across all, so 100 calls with one such value each would need 100 registers. In truth they never live
//! at the same time, which only the graph before the sharing can tell.

use std::collections::{BTreeMap, BTreeSet};

use clutch_ir::{Block, Cfg, SecondaryMap, Space, Type, Value};
use rustc_hash::FxHashMap;

use crate::code::Code;
use crate::passes::loops::Loops;

/// Numbers the values that live across a call, which `is_call` picks out. Two with one number have one type and never
/// live at once. This is a linear scan, in which a position is a stretch of a block between calls.
pub fn number(code: &Code, is_call: impl Fn(Value) -> bool) -> SecondaryMap<Value, Option<usize>> {
    let cfg = Cfg::new(code);
    let loops = Loops::new(&cfg);
    let order = loops.nested_order(&cfg);
    let (mut starts, mut loop_ends) = (SecondaryMap::<Block, usize>::new(), SecondaryMap::<Block, usize>::new());
    // The positions that end with a call.
    let (mut calls, mut position) = (BTreeSet::new(), 0);
    for &block in &order {
        starts[block] = position;
        for _ in code.blocks[block].insts.iter().filter(|&&value| is_call(value)) {
            calls.insert(position);
            position += 1;
        }
        loops.around(block).for_each(|header| loop_ends[header] = position);
        position += 1;
    }
    let (mut defined, mut ranges) = (Vec::new(), SecondaryMap::<Value, Option<(usize, usize)>>::new());
    for &block in &order {
        let (data, mut position) = (&code.blocks[block], starts[block]);
        let note_use = |ranges: &mut SecondaryMap<Value, Option<(usize, usize)>>, value: Value, position: usize| {
            if let Some((start, end)) = &mut ranges[value] {
                // A value from outside a loop is needed on every trip.
                let outermost = loops.around(block).take_while(|&header| starts[header] > *start).last();
                *end = outermost.map_or(position, |header| loop_ends[header]).max(*end);
            }
        };
        for &value in data.params.iter().chain(&data.insts) {
            // A callee may read its caller's values in place, so arguments live until it returns.
            position += usize::from(is_call(value));
            code.values[value].args.iter().for_each(|&arg| note_use(&mut ranges, arg, position));
            ranges[value] = Some((position, position));
            defined.push(value);
        }
        data.terminator.uses().for_each(|value| note_use(&mut ranges, value, position));
    }
    let (mut numbers, mut count) = (SecondaryMap::new(), 0..);
    // For each type, the numbers by the last position at which they are taken.
    let mut taken = FxHashMap::<Type, BTreeMap<usize, Vec<usize>>>::default();
    for value in defined {
        let (Some((start, end)), ty) = (ranges[value], code.ty(value)) else { continue };
        // Pointers that meet in a variable would be taken to lead into the same objects.
        if calls.range(start..end).next().is_none()
            || matches!(ty.space(), Some(Space::Private | Space::Local | Space::Generic))
        {
            continue;
        }
        let taken = taken.entry(ty).or_default();
        let free = taken
            .first_entry()
            .filter(|entry| *entry.key() < start)
            .and_then(|mut entry| if entry.get().len() > 1 { entry.get_mut().pop() } else { entry.remove().pop() });
        numbers[value] = free.or_else(|| count.next());
        taken.entry(end).or_default().extend(numbers[value]);
    }
    numbers
}
