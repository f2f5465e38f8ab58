//! Builds control flow. A block is made only when all forward edges into it are known, so that its dominator is too.

use clutch_ir::{Block, Edge, IntOp, IntTest, Terminator, Unroll, Value, Values};

use super::Builder;
use crate::code::Op;

/// An edge that has no target yet, and the scalars that it carries.
pub struct Exit {
    from: Block,
    /// The side of the branch that ends `from`, or nothing if `from` is still open.
    side: Option<usize>,
    pub args: Values,
}

impl Builder<'_> {
    /// Ends the current block. Nothing may be added until the next [`Builder::join`].
    pub fn leave(&mut self, args: &[Value]) -> Exit {
        let args = Values::from_slice(args);
        match self.arms[self.block] {
            Some((from, side)) if self.code.blocks[self.block].insts.is_empty() => {
                Exit { from, side: Some(side), args }
            }
            _ => Exit { from: self.block, side: None, args },
        }
    }

    /// Ends the current block with a branch, and returns its true and false sides, but not one that is never taken.
    pub fn fork(&mut self, condition: Value) -> [Option<Exit>; 2] {
        match self.code.values[condition].op {
            Op::Const(1) => return [Some(self.leave(&[])), None],
            Op::Const(_) | Op::Undef => return [None, Some(self.leave(&[]))],
            _ => {}
        }
        let (condition, sides) = match self.with_constant(condition, Op::Int(IntOp::Xor)) {
            Some((opposite, _)) => (opposite, [1, 0]),
            None => (condition, [0, 1]),
        };
        let from = self.block;
        self.code.blocks[from].terminator = Terminator::Branch { condition, edges: [from.into(), from.into()] };
        sides.map(|side| Some(Exit { from, side: Some(side), args: Values::new() }))
    }

    /// Goes on where the exits meet, and returns what they carry. With no exits, what follows is unreachable.
    pub fn join(&mut self, mut exits: Vec<Exit>) -> Values {
        if let [a, b] = &exits[..]
            && a.from == b.from
            && let Terminator::Branch { condition, .. } = self.code.blocks[a.from].terminator
        {
            // Neither side of the branch does anything.
            self.block = a.from;
            self.code.blocks[a.from].terminator = Terminator::Unreachable;
            let (yes, no) = if a.side == Some(0) { (a, b) } else { (b, a) };
            return yes.args.iter().zip(&no.args).map(|(&yes, &no)| self.select(condition, yes, no)).collect();
        }
        if let [Exit { from, side: None, args }] = &mut exits[..] {
            self.block = *from;
            return std::mem::take(args);
        }
        let parent = exits.iter().map(|exit| exit.from).reduce(|a, b| self.dominators.common(a, b));
        let block = self.start_block(parent.unwrap_or(self.block));
        if let [Exit { from, side: Some(side), .. }] = exits[..] {
            self.arms[block] = Some((from, side));
        }
        let mut edges = vec![Edge::from(block); exits.len()];
        let count = exits.first().map_or(0, |exit| exit.args.len());
        let results = (0..count).map(|index| self.merge(&exits, index, &mut edges)).collect();
        for (exit, edge) in exits.iter().zip(edges) {
            let terminator = &mut self.code.blocks[exit.from].terminator;
            match exit.side {
                Some(side) => terminator.edges_mut()[side] = edge,
                None => *terminator = Terminator::Jump(edge),
            }
        }
        results
    }

    /// The value of the exits' argument `index` in the current block: a new parameter, unless they agree.
    fn merge(&mut self, exits: &[Exit], index: usize, edges: &mut [Edge]) -> Value {
        let incoming = || exits.iter().map(|exit| exit.args[index]);
        let is_undef = |value: Value| self.code.values[value].op == Op::Undef;
        let first = incoming().find(|&value| !is_undef(value)).unwrap_or(exits[0].args[index]);
        let is_everywhere = self.code.values[first].op.is_constant();
        if incoming().all(|value| value == first || (is_everywhere && is_undef(value))) {
            return first;
        }
        let param = self.code.add_param(self.block, self.ty(first));
        self.ones[param] = incoming().fold(0, |ones, value| ones | self.ones(value));
        edges.iter_mut().zip(incoming()).for_each(|(edge, value)| edge.args.push(value));
        param
    }

    fn start_block(&mut self, dominator: Block) -> Block {
        self.block = self.code.add_block();
        self.dominators.attach(self.block, dominator);
        self.block
    }

    /// Enters a loop with these values. Returns its header and the header's parameters.
    pub fn open_loop(&mut self, initial: &[Value], unroll: Unroll) -> (Block, Values) {
        let from = self.block;
        let header = self.start_block(from);
        self.code.blocks[from].terminator = Terminator::Jump(Edge { block: header, args: initial.into() });
        self.code.blocks[header].unroll = unroll;
        (header, initial.iter().map(|&value| self.code.add_param(header, self.code.ty(value))).collect())
    }

    /// Ends the current block with the loop's only back edge.
    pub fn close_loop(&mut self, header: Block, next: &[Value]) {
        self.code.blocks[self.block].terminator = Terminator::Jump(Edge { block: header, args: next.into() });
    }

    /// Builds `if condition { side(true) } else { side(false) }`.
    pub fn choose(&mut self, condition: Value, mut side: impl FnMut(&mut Self, bool) -> Value) -> Value {
        let mut exits = Vec::new();
        for (exit, holds) in self.fork(condition).into_iter().zip([true, false]) {
            let Some(exit) = exit else { continue };
            self.join(vec![exit]);
            let value = side(self, holds);
            let lanes = self.lanes(value);
            exits.push(self.leave(&lanes));
        }
        let lanes = self.join(exits);
        self.vector(&lanes)
    }

    /// Builds `if condition { body() }`.
    pub fn when(&mut self, condition: Value, mut body: impl FnMut(&mut Self)) {
        self.choose(condition, |builder, holds| {
            if holds {
                body(builder);
            }
            builder.nothing()
        });
    }

    /// Builds `for (i = 0; i < end; i += step) body(i)`, and returns the last `i`.
    pub fn count_up(&mut self, end: Value, step: u64, unroll: Unroll, body: impl FnOnce(&mut Self, Value)) -> Value {
        let zero = self.constant(self.ty(end), 0);
        let (header, params) = self.open_loop(&[zero], unroll);
        let goes_on = self.test(IntTest::ULt, params[0], end);
        let [again, done] = self.fork(goes_on);
        if let Some(again) = again {
            self.join(vec![again]);
            body(self, params[0]);
            let next = self.int_by(IntOp::Add, params[0], step);
            self.close_loop(header, &[next]);
        }
        self.join(done.into_iter().collect());
        params[0]
    }
}
