//! Does cheap integer arithmetic ahead of the branches that guard it, where that leaves less code.
//!
//! Hashes and codecs shift a buffer by some bytes with a `switch` of 32 cases, each of which aligns 32 words by a chain
//! of four `if`s. [`flatten_branches`] makes each chain straight code. Then all cases are seen to align the same
//! words, and [`hoist_repeats`] does that once, before the switch. The cases are left with only choosing among results.

use clutch_ir::{Block, Cast, Cfg, Edge, IntOp, SecondaryMap, Terminator, Value};
use rustc_hash::FxHashMap;

use super::loops::Loops;
use crate::code::{Code, Inst, Op};

/// The most instructions that may replace one branch, with all those nested in it.
const MAX_FLATTENED: usize = 18;
/// An instruction is hoisted if this many blocks have it, in a function of at least this many values. In a small one,
/// the work and the registers that hoisting may waste matter more than the size.
const LEAST_REPEATS: u32 = 3;
const LARGE_FUNCTION: usize = 2000;

fn is_cheap(inst: &Inst) -> bool {
    use IntOp::*;
    match inst.op {
        Op::Int(op) => matches!(op, Add | Sub | And | Or | Xor | Shl | LShr | AShr),
        Op::Cast(cast) => matches!(cast, Cast::Trunc | Cast::ZExt | Cast::SExt),
        op => matches!(op, Op::IntTest(_) | Op::Select),
    }
}

/// Turns branches with short sides into selects. Says whether there were any; the code must then be rebuilt.
pub fn flatten_branches(code: &mut Code) -> bool {
    let cfg = Cfg::new(code);
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        let Terminator::Branch { condition, edges } = &code.blocks[block].terminator else { continue };
        // The work on one side, and the edge by which it goes on.
        let side = |edge: &Edge| match &code.blocks[edge.block] {
            data if let Terminator::Jump(onward) = &data.terminator
                && cfg.predecessors[edge.block].len() == 1
                && !cfg.retreats(edge.block, onward.block)
                && data.params.is_empty()
                && data.insts.len() <= MAX_FLATTENED
                && data.insts.iter().all(|&value| is_cheap(&code.values[value])) =>
            {
                (data.insts.clone(), onward.clone())
            }
            _ => (Vec::new(), edge.clone()),
        };
        let (condition, (first, mut yes), (second, no)) = (*condition, side(&edges[0]), side(&edges[1]));
        let selects = yes.args.iter().zip(&no.args).filter(|(a, b)| a != b).count();
        if yes.block != no.block || first.len() + second.len() + selects > MAX_FLATTENED {
            continue;
        }
        code.blocks[block].insts.extend(first.into_iter().chain(second));
        for (arg, &other) in yes.args.iter_mut().zip(&no.args).filter(|(a, b)| *a != *b) {
            *arg = code.append(block, Op::Select, code.ty(other), &[condition, *arg, other]);
        }
        code.blocks[block].terminator = Terminator::Jump(yes);
        changed = true;
    }
    changed
}

/// The instances of one expression, in blocks of which none dominates another.
struct Repeats {
    /// The instruction, with the first instance of each argument.
    inst: Inst,
    first: Value,
    count: u32,
    /// The nearest block that dominates them all.
    above: Block,
    /// The innermost loop of the first, and whether all lie in it.
    within: (Option<Block>, bool),
}

/// Copies each cheap instruction that many blocks repeat to a block above them. Says whether there were any; the code
/// must then be rebuilt, which finds the old instances redundant.
pub fn hoist_repeats(code: &mut Code) -> bool {
    if code.values.len() < LARGE_FUNCTION {
        return false;
    }
    let cfg = Cfg::new(code);
    let (dominators, loops) = (cfg.dominators(), Loops::new(&cfg));
    let mut all = Vec::<Repeats>::new();
    let mut indices = FxHashMap::<Inst, usize>::default();
    let mut index_of = SecondaryMap::<Value, Option<usize>>::new();
    for &block in &cfg.order {
        for &value in code.blocks[block].insts.iter().filter(|&&value| is_cheap(&code.values[value])) {
            let mut inst = code.values[value].clone();
            inst.args.iter_mut().for_each(|arg| *arg = index_of[*arg].map_or(*arg, |index| all[index].first));
            let index = *indices.entry(inst.clone()).or_insert_with(|| {
                all.push(Repeats {
                    inst,
                    first: value,
                    count: 0,
                    above: block,
                    within: (loops.innermost[block], true),
                });
                all.len() - 1
            });
            let repeats = &mut all[index];
            repeats.count += 1;
            repeats.above = dominators.common(repeats.above, block);
            repeats.within.1 &= repeats.within.0 == loops.innermost[block];
            index_of[value] = Some(index);
        }
    }
    let mut hoisted = FxHashMap::<Value, Value>::default();
    for Repeats { inst, first, count, above, within } in &all {
        let available = |arg: &Value| match index_of[*arg] {
            Some(index) if all[index].count > 1 => hoisted.get(arg).copied(),
            _ => Some(*arg),
        };
        if *count >= LEAST_REPEATS
            && *within == (loops.innermost[*above], true)
            && let Some(args) = inst.args.iter().map(available).collect::<Option<Vec<_>>>()
        {
            hoisted.insert(*first, code.append(*above, inst.op, inst.ty, &args));
        }
    }
    !hoisted.is_empty()
}
