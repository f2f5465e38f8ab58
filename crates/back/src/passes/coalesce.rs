//! Joins neighbouring accesses to global memory into one of 8 or 16 bytes.
//!
//! LLVM splits a struct that is loaded or stored whole into its members. A driver cannot join them again, since it sees
//! only integers that are cast to pointers. Each member then costs a GPU a memory transaction of its own.

use std::collections::BTreeMap;

use clutch_ir::{Cfg, Memory, Space, Type, Value, Values};
use rustc_hash::FxHashMap;

use crate::build::{Context, rewrite};
use crate::code::{Code, Effect, Op, WIDEST_ACCESS, effect};

const WORD: u32 = 4;

/// A load or store of whole words.
#[derive(Clone, Copy)]
struct Access {
    value: Value,
    /// The distance from the pointer that it shares with its neighbours.
    offset: i64,
    ty: Type,
    align: u32,
}

/// Accesses that become one.
struct Chunk {
    offset: i64,
    bytes: u32,
    /// The member that comes last in the code.
    last: Value,
}

/// Returns nothing if there are none to join.
pub fn coalesce(context: Context<'_>, code: &Code) -> Option<Code> {
    let (mut chunks, mut members) = (Vec::new(), FxHashMap::<Value, (usize, Access)>::default());
    for (run, is_store) in runs(code) {
        for (chunk, accesses) in cut(run, is_store) {
            members.extend(accesses.into_iter().map(|access| (access.value, (chunks.len(), access))));
            chunks.push(chunk);
        }
    }
    // A load takes place at its first member, and a store at its last.
    let mut words: Vec<BTreeMap<i64, Value>> = vec![BTreeMap::new(); chunks.len()];
    (!chunks.is_empty()).then(|| {
        rewrite(context, code, |builder, value, args| {
            let &(index, access) = members.get(&value)?;
            let (chunk, words) = (&chunks[index], &mut words[index]);
            let places = |start: i64| (start..).step_by(WORD as usize);
            let (memory, pointer) =
                (Memory::aligned(chunk.bytes), builder.offset_by(args[0], (chunk.offset - access.offset) as u64));
            if let Some(&stored) = args.get(1) {
                let lanes = builder.lanes(stored);
                words.extend(places(access.offset).zip(builder.regroup(&lanes, Type::I32)));
                if value != chunk.last {
                    return Some(builder.nothing());
                }
                let whole = builder.vector(&words.values().copied().collect::<Values>());
                return Some(builder.store(memory, pointer, whole));
            }
            if words.is_empty() {
                let whole = builder.load(memory, Type::I32.with_lanes((chunk.bytes / WORD) as u8), pointer);
                words.extend(places(chunk.offset).zip(builder.lanes(whole)));
            }
            let own: Values = words.range(access.offset..end(&access)).map(|(_, &word)| word).collect();
            let lanes = builder.regroup(&own, access.ty.lane());
            Some(builder.vector(&lanes))
        })
    })
}

fn end(access: &Access) -> i64 {
    access.offset + i64::from(access.ty.bytes())
}

/// The loads from one base with no write between them, and the stores to one base with no other access between them.
fn runs(code: &Code) -> Vec<(Vec<Access>, bool)> {
    let mut runs = Vec::new();
    for block in Cfg::new(code).order {
        let [mut loads, mut stores] = [(); 2].map(|()| BTreeMap::<Value, Vec<Access>>::new());
        for &value in &code.blocks[block].insts {
            let inst = &code.values[value];
            let is_near = matches!(inst.op, Op::Load(_) | Op::Store(_))
                && matches!(code.ty(inst.args[0]).space(), Some(Space::Private | Space::Local));
            if is_near || effect(inst.op) == Effect::None {
                continue;
            }
            let (access, is_write) = (describe(code, value), effect(inst.op) == Effect::Writes);
            if is_write {
                runs.extend(std::mem::take(&mut loads).into_values().map(|run| (run, false)));
            }
            if !(is_write && access.is_some_and(|(base, _)| stores.contains_key(&base))) {
                runs.extend(std::mem::take(&mut stores).into_values().map(|run| (run, true)));
            }
            if let Some((base, access)) = access {
                if is_write { &mut stores } else { &mut loads }.entry(base).or_default().push(access);
            }
        }
        runs.extend(loads.into_values().map(|run| (run, false)).chain(stores.into_values().map(|run| (run, true))));
    }
    runs
}

/// The base of an access that could join others, and the access.
fn describe(code: &Code, value: Value) -> Option<(Value, Access)> {
    let inst = &code.values[value];
    let (memory, ty) = match inst.op {
        Op::Load(memory) => (memory, inst.ty),
        Op::Store(memory) => (memory, code.ty(inst.args[1])),
        _ => return None,
    };
    let pointer = &code.values[inst.args[0]];
    let distance = (pointer.op == Op::Offset).then(|| i32::try_from(code.bits(pointer.args[1])? as i64).ok()).flatten();
    let (base, offset) = distance.map_or((inst.args[0], 0), |offset| (pointer.args[0], offset.into()));
    let is_plain = !memory.volatile && memory.align >= WORD && ty.bytes().is_multiple_of(WORD);
    (is_plain && matches!(pointer.ty.space(), Some(Space::Global | Space::Constant)))
        .then_some((base, Access { value, offset, ty, align: memory.align }))
}

/// Finds the chunks of a run. Each starts with an access that is aligned to its size, so a load may take unused words
/// along: they lie in the same page. A store must fill its chunk, and no two stores of the run may overlap.
fn cut(mut run: Vec<Access>, is_store: bool) -> Vec<(Chunk, Vec<Access>)> {
    run.sort_by_key(|access| access.offset);
    if is_store && run.windows(2).any(|pair| end(&pair[0]) > pair[1].offset) {
        return Vec::new();
    }
    let (mut chunks, mut rest) = (Vec::new(), &run[..]);
    while let Some(first) = rest.first() {
        let fit = |bytes: u32| {
            let limit = first.offset + i64::from(bytes);
            let members = &rest[..rest.iter().take_while(|access| end(access) <= limit).count()];
            let is_full = members.iter().map(|access| access.ty.bytes()).sum::<u32>() == bytes;
            let reaches_far = members.iter().any(|access| end(access) > limit - i64::from(bytes / 2));
            (first.align >= bytes && members.len() > 1 && reaches_far && (is_full || !is_store))
                .then_some((bytes, members))
        };
        let Some((bytes, members)) = fit(WIDEST_ACCESS).or_else(|| fit(WIDEST_ACCESS / 2)) else {
            rest = &rest[1..];
            continue;
        };
        // The builder numbers a block's instructions in order.
        let last = members.iter().map(|access| access.value).max().unwrap_or(first.value);
        chunks.push((Chunk { offset: first.offset, bytes, last }, members.to_vec()));
        rest = &rest[members.len()..];
    }
    chunks
}
