//! Unrolls loops whose trip count is constant, when the source asks for it, when that can move a private array into
//! registers, or when they are small.
//!
//! Unrolling here is peeling: the loop stays behind its copies, and folding then finds it unreachable.

use clutch_ir::{Block, Cast, Cfg, DominatorTree, SecondaryMap, Space, Target, Terminator, Unroll, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::loops::{Loop, Loops};
use super::ssa;
use crate::build::fold::{Constant, evaluate};
use crate::code::{Code, Op};
use crate::cost;

/// The [`cost`] that a loop may unroll to: for no particular reason, for a private array, and on request.
const SMALL: usize = 400;
const FOR_ARRAY: usize = 12_000;
const ON_REQUEST: usize = 100_000;
/// No loop is unrolled that would take a function past this cost, on a GPU and in software.
const MAX_FUNCTION: [usize; 2] = [200_000, 30_000];
/// A private array that is longer than this does not fit in registers anyway.
const MAX_ARRAY_TRIPS: usize = 256;
/// The most instructions that an exit test may depend on.
const MAX_TEST: usize = 48;

/// Unrolls the innermost loops that deserve it, and says whether there were any. The code must then be rebuilt.
pub fn unroll(target: &Target, code: &mut Code) -> bool {
    let cfg = Cfg::new(code);
    let loops = Loops::new(&cfg);
    let dominators = cfg.dominators();
    let members = loops.members(&cfg);
    let mut room =
        MAX_FUNCTION[usize::from(target.emulates_lanes)].saturating_sub(cost::of_blocks(target, code, &cfg.order));
    let mut chosen = Vec::new();
    let mut waits = SecondaryMap::<Block, bool>::new();
    let mut owner = SecondaryMap::<Block, Option<Block>>::new();
    for &header in &loops.headers {
        let candidate = Loop::new(&cfg, &members[header]);
        let size = cost::of_blocks(target, code, candidate.blocks);
        let limit = if waits[header] { 0 } else { candidate.most_trips(target, code, size).min(room / size) };
        if let Some(trips) = candidate.count_trips(code, &loops, &dominators, limit) {
            room = room.saturating_sub(trips * size);
            loops.around(header).for_each(|outer| waits[outer] = true);
            candidate.blocks.iter().for_each(|&block| owner[block] = Some(header));
            chosen.push((candidate, trips));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let variables = ssa::demote(code, &cfg.order, |home, user| owner[home].is_some() && owner[home] != owner[user]);
    for (candidate, trips) in &chosen {
        // The last copy is the one whose test fails.
        (0..=*trips).fold(candidate.preheader, |from, _| candidate.peel(code, from));
    }
    ssa::promote(code, &variables);
    true
}

impl Loop<'_> {
    /// The highest trip count at which unrolling is worth it.
    fn most_trips(&self, target: &Target, code: &Code, size: usize) -> usize {
        match code.blocks[self.blocks[0]].unroll {
            Unroll::Never => 0,
            Unroll::Full => ON_REQUEST / size,
            Unroll::By(count) => (ON_REQUEST / size).min(count as usize),
            Unroll::Auto if self.indexes_array(target, code) => (FOR_ARRAY / size).min(MAX_ARRAY_TRIPS),
            Unroll::Auto => (SMALL / size).max(1),
        }
    }

    /// Whether an address in private memory changes with the loop's counters. A shared function's generic parameter may
    /// lead there too. In software, which loads lane by lane, the program's constant tables count as well.
    fn indexes_array(&self, target: &Target, code: &Code) -> bool {
        let is_array = |pointer: Value| match code.ty(pointer).space() {
            Some(Space::Private | Space::Generic) => true,
            Some(Space::Constant) => target.emulates_lanes && matches!(code.values[pointer].op, Op::Global(_)),
            _ => false,
        };
        let mut varies: FxHashSet<Value> = code.blocks[self.blocks[0]].params.iter().copied().collect();
        self.values(code).any(|value| {
            let inst = &code.values[value];
            let is_varying = !matches!(inst.op, Op::Load(_)) && inst.args.iter().any(|arg| varies.contains(arg));
            varies.extend(is_varying.then_some(value));
            is_varying && inst.op == Op::Offset && is_array(inst.args[0])
        })
    }

    /// How often the back edge can be taken, if some exit test that runs on every trip bounds that by `limit`.
    fn count_trips(&self, code: &Code, loops: &Loops, dominators: &DominatorTree, limit: usize) -> Option<usize> {
        let header = self.blocks[0];
        let always_runs = |&&block: &&Block| limit > 0 && dominators.dominates(block, self.latch);
        let counts = self.blocks.iter().filter(always_runs).filter_map(|&block| {
            let Terminator::Branch { condition, edges } = &code.blocks[block].terminator else { return None };
            let side = edges.iter().position(|edge| !loops.contains(header, edge.block))?;
            self.simulate(code, *condition, (side == 0).into(), limit)
        });
        counts.min()
    }

    /// Runs the part of the loop that `condition` depends on, until it equals `exit`.
    fn simulate(&self, code: &Code, condition: Value, exit: u64, limit: usize) -> Option<usize> {
        let args_from = |block: Block| &code.blocks[block].terminator.edges()[0].args;
        let params = &code.blocks[self.blocks[0]].params;
        let mut known = FxHashMap::<Value, u64>::default();
        let (mut insts, mut counters) = (Vec::new(), Vec::new());
        let mut pending = vec![condition];
        while let Some(value) = pending.pop() {
            if known.contains_key(&value) {
                continue;
            }
            known.insert(value, 0);
            if known.len() > MAX_TEST {
                return None;
            }
            if code.values[value].op == Op::Param {
                let index = params.iter().position(|&param| param == value)?;
                known.insert(value, start(code, args_from(self.preheader)[index])?);
                counters.push((value, args_from(self.latch)[index]));
                pending.push(args_from(self.latch)[index]);
            } else if let Some(bits) = start(code, value) {
                known.insert(value, bits);
            } else {
                insts.push(value);
                pending.extend(&code.values[value].args);
            }
        }
        // The builder numbers an instruction after its arguments.
        insts.sort_unstable();
        for trips in 0..=limit {
            for &value in &insts {
                let inst = &code.values[value];
                let args: Vec<Constant> = inst.args.iter().map(|&arg| (code.ty(arg), known[&arg])).collect();
                known.insert(value, evaluate(inst.op, inst.ty, &args)?);
            }
            if known[&condition] == exit {
                return Some(trips);
            }
            known.extend(counters.iter().map(|&(counter, next)| (counter, known[&next])).collect::<Vec<_>>());
        }
        None
    }
}

/// The bits of a constant. A slot is given an address of its own, so that a loop can count with a pointer into it.
fn start(code: &Code, value: Value) -> Option<u64> {
    let inst = &code.values[value];
    match inst.op {
        Op::Slot(slot) => Some((u64::from(slot.as_u32()) + 1) << 32),
        Op::Offset => Some(code.bits(inst.args[1])?.wrapping_add(start(code, inst.args[0])?)),
        Op::Cast(Cast::Bits) if inst.ty.is_pointer() => start(code, inst.args[0]),
        _ => code.bits(value),
    }
}
