//! Gives a group of calls one copy of their callee, which they enter and leave by jumps.
//!
//! ```text
//! a = f(x)              jump body(0, x)
//! b = f(a + 1)          body(call, argument):
//! use(a, b)               ... the code of f ...
//!                         switch call: 0 to first(result), 1 to second(result)
//!                       first(a):  jump body(1, a + 1)
//!                       second(b): use(a, b)
//! ```
//!
//! The graph now has paths that never run, such as from the first call to `second`, so `a` no longer dominates its use.
//! It may also have loops with several entries. Both are mended as after any reshaping: values go through variables,
//! and [`passes::make_reducible`] gives each loop one header.
//!
//! Callers are joined before their callees. Each round thus finds all the calls of its functions in the kernel itself.

use clutch_ir::{Block, Cast, Cfg, Edge, Memory, SecondaryMap, Slot, SlotData, Space, Terminator, Type, Unroll, Value};
use rustc_hash::FxHashMap;

use super::pointers::{Footprint, Pointers};
use super::sites::{self, Passing};
use super::templates::check_size;
use crate::Error;
use crate::build::{Context, rebuild};
use crate::code::{Code, Op, Primitive, Symbol, WIDEST_ACCESS};
use crate::passes::{self, ssa};

/// A function that is optimized, and calls only others of its kind.
pub struct SharedBody {
    pub code: Code,
    pub params: Vec<Footprint>,
    /// More than that of any callee.
    pub height: usize,
}

/// Brings in the body of every function that `code` calls.
pub fn join(context: Context<'_>, mut code: Code, bodies: &FxHashMap<Symbol, SharedBody>) -> Result<Code, Error> {
    loop {
        let mut groups = sites::groups(&code);
        let Some(highest) = groups.iter().map(|(callee, _)| bodies[callee].height).max() else { return Ok(code) };
        groups.retain(|(callee, _)| bodies[callee].height == highest);
        let pointers = Pointers::new(&code, |callee| &bodies[&callee].params);
        let passings: Vec<_> = groups
            .iter()
            .map(|(callee, calls)| sites::passing(&code, &pointers, calls, &bodies[callee].params))
            .collect();
        let mut graph = Graph::cut_at(code, groups.iter().flat_map(|(_, calls)| calls));
        for ((callee, calls), passing) in groups.iter().zip(&passings) {
            graph.connect(calls, &bodies[callee], passing);
            check_size(graph.code.values.len())?;
        }
        code = passes::simplify(context, rebuild(context, &graph.mend()));
    }
}

struct Graph {
    code: Code,
    /// The blocks, with every definition before its uses.
    order: Vec<Block>,
    /// For each call, the block that ends with it and the block that goes on after it.
    cuts: FxHashMap<Value, (Block, Block)>,
}

impl Graph {
    /// Ends a block at each of the calls. A call's result becomes the parameter of the next block.
    fn cut_at<'a>(mut code: Code, calls: impl Iterator<Item = &'a Value>) -> Graph {
        let mut is_cut = SecondaryMap::<Value, bool>::new();
        calls.for_each(|&call| is_cut[call] = true);
        let (mut order, mut cuts) = (Vec::new(), FxHashMap::default());
        for mut block in Cfg::new(&code).order {
            let terminator = std::mem::take(&mut code.blocks[block].terminator);
            order.push(block);
            for value in std::mem::take(&mut code.blocks[block].insts) {
                if is_cut[value] {
                    let next = code.add_block();
                    cuts.insert(value, (std::mem::replace(&mut block, next), next));
                    order.push(next);
                } else {
                    code.blocks[block].insts.push(value);
                }
            }
            code.blocks[block].terminator = terminator;
        }
        Graph { code, order, cuts }
    }

    fn connect(&mut self, calls: &[Value], callee: &SharedBody, passing: &[Passing]) {
        let entry = self.code.add_block();
        // The driver must not undo the sharing by unrolling the loop that this block may head.
        self.code.blocks[entry].unroll = Unroll::Never;
        self.order.push(entry);
        let selector = self.code.add_param(entry, Type::I32);
        let mut params = Vec::new();
        for (&param, &passing) in callee.code.params().iter().zip(passing) {
            let ty = callee.code.ty(param);
            params.push(match passing {
                Passing::Fixed(value) => value,
                Passing::ByValue => self.code.add_param(entry, ty),
                Passing::Copied { bytes } => {
                    let slot = self.code.slots.push(SlotData { bytes, align: WIDEST_ACCESS });
                    self.code.detached(Op::Slot(slot), Type::pointer(Space::Private), &[])
                }
            });
        }
        let exit = self.splice(entry, &callee.code, &params);
        let result = exit.and_then(|exit| self.code.blocks[exit].terminator.operand());
        let mut returns = Vec::new();
        for (number, &call) in (0..).zip(calls) {
            let (before, after) = self.cuts[&call];
            let args = std::mem::take(&mut self.code.values[call].args);
            let rest = std::mem::take(&mut self.code.blocks[after].insts);
            let mut jump = Edge { block: entry, args: [self.code.constant(Type::I32, number)].into_iter().collect() };
            for (index, &arg) in args.iter().enumerate() {
                match passing[index] {
                    Passing::Fixed(_) => {}
                    Passing::ByValue => jump.args.push(arg),
                    Passing::Copied { .. } => self.copy(&callee.params[index], arg, params[index], before, after),
                }
            }
            self.code.blocks[after].insts.extend(rest);
            self.code.blocks[before].terminator = Terminator::Jump(jump);
            let (mut back, ty) = (Edge::from(after), self.code.ty(call));
            if ty != Type::VOID {
                self.code.values[call].op = Op::Param;
                self.code.blocks[after].params.push(call);
                back.args.push(result.unwrap_or_else(|| self.code.detached(Op::Undef, ty, &[])));
            }
            returns.push(back);
        }
        if let Some(exit) = exit {
            let cases = (0..calls.len() as u64 - 1).collect();
            self.code.blocks[exit].terminator = Terminator::Switch { selector, cases, edges: returns };
        }
    }

    /// Copies the pieces from `original` to `copy` at the end of `before`, and the written ones back in `after`.
    fn copy(&mut self, footprint: &Footprint, original: Value, copy: Value, before: Block, after: Block) {
        let code = &mut self.code;
        for (&(at, ty), piece) in &footprint.pieces {
            let ways = [(before, original, copy), (after, copy, original)];
            for &(block, from, to) in &ways[..1 + usize::from(piece.is_written)] {
                let at = code.constant(Type::I64, at);
                let [from, to] = [from, to].map(|base| code.append(block, Op::Offset, code.ty(base), &[base, at]));
                // A call that never reaches the access need not have its alignment. The builder finds the true one.
                let memory = Memory::aligned(1);
                let value = code.append(block, Op::Load(memory), ty, &[from]);
                code.append(block, Op::Store(memory), Type::VOID, &[to, value]);
            }
        }
    }

    /// Appends a copy of `callee` to the block `entry`, and returns the block that returns, if any does.
    fn splice(&mut self, entry: Block, callee: &Code, params: &[Value]) -> Option<Block> {
        let code = &mut self.code;
        let mut values = SecondaryMap::<Value, Option<Value>>::new();
        for (&param, &value) in callee.params().iter().zip(params) {
            // A copy's slot is private, and the parameter may be generic.
            let ty = callee.ty(param);
            values[param] =
                Some(if code.ty(value) == ty { value } else { code.append(entry, Op::Cast(Cast::Bits), ty, &[value]) });
        }
        let order = Cfg::new(callee).order;
        let mut blocks = SecondaryMap::<Block, Option<Block>>::new();
        order.iter().for_each(|&block| blocks[block] = Some(code.add_block()));
        let copy_of = |block: Block| blocks[block].expect("the block is reachable");
        code.blocks[entry].terminator = Terminator::Jump(copy_of(callee.entry()).into());
        let slots: Vec<Slot> = callee.slots.values().map(|&data| code.slots.push(data)).collect();
        for (value, inst) in callee.values.iter().filter(|(_, inst)| inst.op.is_constant()) {
            let op = if let Op::Slot(slot) = inst.op { Op::Slot(slots[slot.as_u32() as usize]) } else { inst.op };
            values[value] = Some(code.detached(op, inst.ty, &[]));
        }
        for &block in &order {
            let mut data = callee.blocks[block].clone();
            if block == callee.entry() {
                data.params.clear();
            }
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let mut inst = callee.values[*value].clone();
                inst.args.iter_mut().for_each(|arg| *arg = values[*arg].expect("a definition comes first"));
                *value = *values[*value].insert(code.values.push(inst));
            }
            data.terminator.map_uses(|value| values[value].expect("a definition comes first"));
            data.terminator.edges_mut().iter_mut().for_each(|edge| edge.block = copy_of(edge.block));
            code.blocks[copy_of(block)] = data;
        }
        self.order.extend(order.iter().map(|&block| copy_of(block)));
        order.into_iter().find(|&block| matches!(callee.blocks[block].terminator, Terminator::Return(_))).map(copy_of)
    }

    /// Restores SSA form and reducibility. The code must then be rebuilt.
    fn mend(mut self) -> Code {
        // Through a variable, an address would no longer be constant, and an input would take a register.
        for &block in &self.order {
            let mut near = FxHashMap::default();
            for value in std::mem::take(&mut self.code.blocks[block].insts) {
                let args = std::mem::take(&mut self.code.values[value].args);
                self.code.values[value].args =
                    args.iter().map(|&arg| recompute(&mut self.code, block, arg, &mut near)).collect();
                self.code.blocks[block].insts.push(value);
                near.insert(value, value);
            }
            let mut terminator = std::mem::take(&mut self.code.blocks[block].terminator);
            terminator.map_uses(|value| recompute(&mut self.code, block, value, &mut near));
            self.code.blocks[block].terminator = terminator;
        }
        let variables = ssa::demote(&mut self.code, &self.order, |home, user| home != user);
        let mut code = passes::make_reducible(&self.code).unwrap_or(self.code);
        ssa::promote(&mut code, &variables);
        code
    }
}

/// Whether a value is an input or a constant address, give or take a few steps.
fn is_fixed(code: &Code, value: Value, steps: u32) -> bool {
    let inst = &code.values[value];
    match inst.op {
        Op::Call(Primitive::Input(..) | Primitive::BuiltIn(..) | Primitive::LocalArg(_) | Primitive::Scratch) => true,
        Op::Offset | Op::Cast(Cast::Bits | Cast::ZExt) => {
            steps > 0 && inst.args.iter().all(|&arg| is_fixed(code, arg, steps - 1))
        }
        op => op.is_constant(),
    }
}

/// The same value, computed at the end of `block` if it is fixed. `near` has those that the block computes already.
fn recompute(code: &mut Code, block: Block, value: Value, near: &mut FxHashMap<Value, Value>) -> Value {
    const MOST_STEPS: u32 = 8;
    if let Some(&known) = near.get(&value) {
        return known;
    }
    let mut inst = code.values[value].clone();
    if inst.op.is_constant() || !is_fixed(code, value, MOST_STEPS) {
        return value;
    }
    inst.args.iter_mut().for_each(|arg| *arg = recompute(code, block, *arg, near));
    *near.entry(value).or_insert(code.append(block, inst.op, inst.ty, &inst.args))
}
