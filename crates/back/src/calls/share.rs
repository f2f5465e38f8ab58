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

use clutch_ir::{Block, Cast, Cfg, Edge, SecondaryMap, Slot, Terminator, Type, Unroll, Value};
use rustc_hash::FxHashMap;

use super::pointers::{Footprint, Pointers};
use super::templates::check_size;
use super::{arguments, live, sites};
use crate::Error;
use crate::build::{Context, rebuild};
use crate::code::{Code, Op, Primitive, Symbol};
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
        let params = |callee: Symbol| &bodies[&callee].params[..];
        let pointers = Pointers::new(&code, params);
        if let Some(copied) = arguments::copy(context, &code, &pointers, &groups, params) {
            code = passes::simplify(context, copied);
            continue;
        }
        groups.retain(|(callee, _)| bodies[callee].height == highest);
        let common = |(callee, calls): &(Symbol, Vec<Value>)| -> Vec<_> {
            (0..params(*callee).len()).map(|index| arguments::common(&code, &pointers, calls, index)).collect()
        };
        let common: Vec<_> = groups.iter().map(common).collect();
        let mut graph = Graph::cut_at(code, groups.iter().flat_map(|(_, calls)| calls));
        for ((callee, calls), common) in groups.iter().zip(&common) {
            graph.connect(calls, &bodies[callee].code, common);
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
    /// Which values may take turns in one variable.
    numbers: SecondaryMap<Value, Option<usize>>,
}

impl Graph {
    /// Ends a block at each of the calls. A call's result becomes the parameter of the next block.
    fn cut_at<'a>(mut code: Code, calls: impl Iterator<Item = &'a Value>) -> Graph {
        let mut is_cut = SecondaryMap::<Value, bool>::new();
        calls.for_each(|&call| is_cut[call] = true);
        let numbers = live::number(&code, |value| is_cut[value]);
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
        Graph { code, order, cuts, numbers }
    }

    /// `common` has the arguments that are the same in all the calls. The others are passed.
    fn connect(&mut self, calls: &[Value], callee: &Code, common: &[Option<Value>]) {
        let entry = self.code.add_block();
        // The driver must not undo the sharing by unrolling the loop that this block may head.
        self.code.blocks[entry].unroll = Unroll::Never;
        self.order.push(entry);
        let selector = self.code.add_param(entry, Type::I32);
        let param = |(&param, common): (&Value, &Option<Value>)| {
            common.unwrap_or_else(|| self.code.add_param(entry, callee.ty(param)))
        };
        let params: Vec<Value> = callee.params().iter().zip(common).map(param).collect();
        let exit = self.splice(entry, callee, &params);
        let result = exit.and_then(|exit| self.code.blocks[exit].terminator.operand());
        let mut returns = Vec::new();
        for (number, &call) in (0..).zip(calls) {
            let (before, after) = self.cuts[&call];
            let args = std::mem::take(&mut self.code.values[call].args);
            let passed = args.into_iter().zip(common).filter(|(_, common)| common.is_none()).map(|(arg, _)| arg);
            let jump = Edge {
                block: entry,
                args: [self.code.constant(Type::I32, number)].into_iter().chain(passed).collect(),
            };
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

    /// Appends a copy of `callee` to the block `entry`, and returns the block that returns, if any does.
    fn splice(&mut self, entry: Block, callee: &Code, params: &[Value]) -> Option<Block> {
        let code = &mut self.code;
        let mut values = SecondaryMap::<Value, Option<Value>>::new();
        for (&param, &value) in callee.params().iter().zip(params) {
            values[param] = Some(value);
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
        let variables = ssa::demote_in_turns(&mut self.code, &self.order, |home, user| home != user, &self.numbers);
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
