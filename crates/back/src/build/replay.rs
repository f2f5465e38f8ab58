//! Copies a body into a builder: the one traversal behind inlining and every rewriting pass.

use clutch_ir::{Block, Body, Cfg, Edge, IntTest, SecondaryMap, Slot, Terminator, Type, Value, Values};
use rustc_hash::FxHashMap;

use super::flow::Exit;
use super::{Builder, Context};
use crate::code::{Code, Inst, Op};

/// A switch with no more cases than this tests them in turn; a larger one is halved first.
const LINEAR_CASES: usize = 3;

/// Runs a reducible `source` on `args` at the builder's position, and returns its result.
///
/// `translate` gets each value of the source with the new values of its arguments, and may give its replacement. It
/// must do so for every call.
pub fn replay<'a, C: Copy>(
    builder: &mut Builder<'a>,
    source: &Body<C>,
    args: &[Value],
    translate: impl FnMut(&mut Builder<'a>, Value, &[Value]) -> Option<Value>,
) -> Option<Value> {
    let replay = Replay {
        builder,
        source,
        cfg: Cfg::new(source),
        translate,
        values: SecondaryMap::with_capacity(source.values.len()),
        slots: SecondaryMap::new(),
        exits: FxHashMap::default(),
        loops: Vec::new(),
    };
    replay.run(args)
}

/// New code in which `translate` has replaced the instructions that it wants to.
pub fn rewrite<'a>(
    context: Context<'a>,
    code: &Code,
    mut translate: impl FnMut(&mut Builder<'a>, Value, &[Value]) -> Option<Value>,
) -> Code {
    let types: Vec<Type> = code.params().iter().map(|&param| code.ty(param)).collect();
    let mut builder = Builder::new(context, &types);
    let args = builder.code.params().to_vec();
    let result = replay(&mut builder, code, &args, |builder, value, args| {
        translate(builder, value, args).or_else(|| same_call(builder, &code.values[value], args))
    });
    builder.finish(result)
}

/// Runs `code` on `args` at the builder's position, and returns its result.
pub fn inline(builder: &mut Builder<'_>, code: &Code, args: &[Value]) -> Option<Value> {
    replay(builder, code, args, |builder, value, args| same_call(builder, &code.values[value], args))
}

fn same_call(builder: &mut Builder<'_>, inst: &Inst, args: &[Value]) -> Option<Value> {
    matches!(inst.op, Op::Call(_)).then(|| builder.inst(inst.op, inst.ty, args))
}

/// The same code, simplified.
pub fn rebuild(context: Context<'_>, code: &Code) -> Code {
    rewrite(context, code, |_, _, _| None)
}

struct Replay<'r, 'a, C, T> {
    builder: &'r mut Builder<'a>,
    source: &'r Body<C>,
    cfg: Cfg,
    translate: T,
    values: SecondaryMap<Value, Option<Value>>,
    slots: SecondaryMap<Slot, Option<Value>>,
    /// The edges so far into each source block. Once a loop header has been entered, these are its back edges.
    exits: FxHashMap<Block, Vec<Exit>>,
    loops: Vec<OpenLoop>,
}

struct OpenLoop {
    source: Block,
    header: Block,
    /// Which of the scalars that enter the loop can change in it.
    changes: Vec<bool>,
}

impl<'a, C: Copy, T> Replay<'_, 'a, C, T>
where
    T: FnMut(&mut Builder<'a>, Value, &[Value]) -> Option<Value>,
{
    fn run(mut self, args: &[Value]) -> Option<Value> {
        let source = self.source;
        for (&param, &arg) in source.params().iter().zip(args) {
            self.values[param] = Some(arg);
        }
        let mut returns = Vec::new();
        for index in 0..self.cfg.order.len() {
            let block = self.cfg.order[index];
            if index > 0 && !self.enter(block) {
                continue;
            }
            for &value in &source.blocks[block].insts {
                self.define(value);
            }
            returns.extend(self.end(&source.blocks[block].terminator));
        }
        for open in std::mem::take(&mut self.loops) {
            if let Some(back_edges) = self.exits.remove(&open.source) {
                let next = self.builder.join(back_edges);
                self.builder.close_loop(open.header, &changing(&next, &open.changes));
            }
        }
        // A path that ends in `Unreachable` returns like any other, with whatever value.
        if let Some(model) = returns.iter().map(|exit| exit.args.clone()).find(|args| !args.is_empty()) {
            for exit in returns.iter_mut().filter(|exit| exit.args.is_empty()) {
                exit.args = model.iter().map(|&lane| self.builder.undef(self.builder.ty(lane))).collect();
            }
        }
        let lanes = self.builder.join(returns);
        (!lanes.is_empty()).then(|| self.builder.vector(&lanes))
    }

    /// Starts a block, if anything leads to it.
    fn enter(&mut self, block: Block) -> bool {
        let Some(exits) = self.exits.remove(&block) else { return false };
        let data = &self.source.blocks[block];
        let mut scalars = self.builder.join(exits);
        let latches = self.cfg.predecessors[block].iter().filter(|&&from| self.cfg.retreats(from, block));
        let edges = latches.flat_map(|&from| self.source.blocks[from].terminator.edges());
        let back_edges: Vec<&Edge> = edges.filter(|edge| edge.block == block).collect();
        if !back_edges.is_empty() {
            let mut changes = Vec::new();
            for (index, &param) in data.params.iter().enumerate() {
                let differs = back_edges.iter().any(|edge| edge.args[index] != param);
                changes.extend(std::iter::repeat_n(differs, self.source.ty(param).lanes.into()));
            }
            let (header, params) = self.builder.open_loop(&changing(&scalars, &changes), data.unroll);
            let changed = scalars.iter_mut().zip(&changes).filter(|(_, changes)| **changes);
            changed.zip(params).for_each(|((scalar, _), param)| *scalar = param);
            self.loops.push(OpenLoop { source: block, header, changes });
        }
        let mut rest = &scalars[..];
        for &param in &data.params {
            let lanes;
            (lanes, rest) = rest.split_at(self.source.ty(param).lanes.into());
            self.values[param] = Some(self.builder.vector(lanes));
        }
        true
    }

    /// Constants are translated where they are used.
    fn value(&mut self, value: Value) -> Value {
        self.values[value].unwrap_or_else(|| self.define(value))
    }

    fn define(&mut self, value: Value) -> Value {
        let inst = &self.source.values[value];
        let args: Values = inst.args.iter().map(|&arg| self.value(arg)).collect();
        let new = (self.translate)(self.builder, value, &args).unwrap_or_else(|| match inst.op.without_call().ok() {
            Some(Op::Slot(slot)) => {
                *self.slots[slot].get_or_insert_with(|| self.builder.slot(self.source.slots[slot]).1)
            }
            op => self.builder.inst(op.expect("every call is translated"), inst.ty, &args),
        });
        if !inst.op.is_constant() || self.builder.code.values[new].op.is_constant() {
            self.values[value] = Some(new);
        }
        new
    }

    fn scalars(&mut self, values: &[Value]) -> Values {
        let mut scalars = Values::new();
        for &value in values {
            let value = self.value(value);
            scalars.extend(self.builder.lanes(value));
        }
        scalars
    }

    fn follow(&mut self, edge: &Edge, args: &Values, exit: Option<Exit>) {
        if let Some(mut exit) = exit {
            exit.args = args.clone();
            self.exits.entry(edge.block).or_default().push(exit);
        }
    }

    /// Ends a block, and gives the exit if it returns.
    fn end(&mut self, terminator: &Terminator) -> Option<Exit> {
        let args: Vec<Values> = terminator.edges().iter().map(|edge| self.scalars(&edge.args)).collect();
        let operand = self.scalars(terminator.operand().as_slice());
        match terminator {
            Terminator::Unreachable | Terminator::Return(_) => return Some(self.builder.leave(&operand)),
            Terminator::Jump(edge) => {
                let exit = self.builder.leave(&[]);
                self.follow(edge, &args[0], Some(exit));
            }
            Terminator::Branch { edges, .. } => {
                for (side, exit) in self.builder.fork(operand[0]).into_iter().enumerate() {
                    self.follow(&edges[side], &args[side], exit);
                }
            }
            Terminator::Switch { cases, edges, .. } => {
                // LLVM leaves a default that it knows is never taken. As a way out of the function, it would keep
                // the cases from meeting again.
                let default = &self.source.blocks[edges[cases.len()].block];
                let is_complete = default.insts.is_empty() && default.terminator == Terminator::Unreachable;
                for (index, exit) in search(self.builder, operand[0], cases, is_complete) {
                    self.follow(&edges[index], &args[index], Some(exit));
                }
            }
        }
        None
    }
}

fn changing(scalars: &[Value], changes: &[bool]) -> Values {
    scalars.iter().zip(changes).filter(|(_, changes)| **changes).map(|(&scalar, _)| scalar).collect()
}

/// Builds a binary search for the selector. Returns exits, each with its case's index; the default's is the next one.
/// If the cases are complete, there is no exit for the default.
fn search(builder: &mut Builder<'_>, selector: Value, cases: &[u64], is_complete: bool) -> Vec<(usize, Exit)> {
    let mask = builder.ty(selector).mask();
    let mut sorted: Vec<(u64, usize)> = cases.iter().map(|case| case & mask).zip(0..).collect();
    sorted.sort_unstable();
    let mut found = Vec::new();
    let mut pending = vec![(&sorted[..], Some(builder.leave(&[])))];
    while let Some((range, exit)) = pending.pop() {
        let Some(exit) = exit else { continue };
        let Some((&(first, index), rest)) = range.split_first() else {
            found.push((cases.len(), exit));
            continue;
        };
        if is_complete && rest.is_empty() {
            found.push((index, exit));
            continue;
        }
        builder.join(vec![exit]);
        if range.len() <= LINEAR_CASES {
            let matches = builder.test_by(IntTest::Eq, selector, first);
            let [yes, no] = builder.fork(matches);
            found.extend(yes.map(|exit| (index, exit)));
            pending.push((rest, no));
        } else {
            let (low, high) = range.split_at(range.len() / 2);
            let is_low = builder.test_by(IntTest::ULt, selector, high[0].0);
            let [yes, no] = builder.fork(is_low);
            pending.extend([(high, no), (low, yes)]);
        }
    }
    found
}
