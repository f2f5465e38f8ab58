//! Removes instructions and block parameters that nothing needs.

use clutch_ir::{Block, Body, Cfg, SecondaryMap, Value};

use crate::code::{Code, Effect, effect};

/// Finds the values that can flow into each block parameter.
pub struct Sources {
    params: SecondaryMap<Value, Vec<Value>>,
}

impl Sources {
    pub fn new<C>(body: &Body<C>, blocks: &[Block]) -> Sources {
        let mut params = SecondaryMap::<Value, Vec<Value>>::new();
        for edge in blocks.iter().flat_map(|&block| body.blocks[block].terminator.edges()) {
            for (&param, &arg) in body.blocks[edge.block].params.iter().zip(&edge.args) {
                params[param].push(arg);
            }
        }
        Sources { params }
    }

    /// Marks `roots`, then whatever flows into a marked parameter, and what `operands` gives for a marked value.
    pub fn mark<'a>(
        &self,
        mut roots: Vec<Value>,
        operands: impl Fn(Value) -> &'a [Value],
    ) -> SecondaryMap<Value, bool> {
        let mut marked = SecondaryMap::new();
        while let Some(value) = roots.pop() {
            if !std::mem::replace(&mut marked[value], true) {
                roots.extend(operands(value).iter().chain(&self.params[value]));
            }
        }
        marked
    }
}

/// Returns how many blocks and instructions are left.
pub fn remove_dead_code(code: &mut Code) -> usize {
    let order = Cfg::new(code).order;
    let mut roots = code.params().to_vec();
    for data in order.iter().map(|&block| &code.blocks[block]) {
        roots.extend(data.insts.iter().filter(|&&value| effect(code.values[value].op) == Effect::Writes));
        roots.extend(data.terminator.operand());
    }
    let live = Sources::new(code, &order).mark(roots, |value| &code.values[value].args);
    for &block in &order {
        let mut terminator = std::mem::take(&mut code.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let mut params = code.blocks[edge.block].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| live[param]));
        }
        code.blocks[block].terminator = terminator;
    }
    let sweep = |&block: &Block| {
        let data = &mut code.blocks[block];
        data.params.retain(|&param| live[param]);
        data.insts.retain(|&value| live[value]);
        1 + data.insts.len()
    };
    order.iter().map(sweep).sum()
}
