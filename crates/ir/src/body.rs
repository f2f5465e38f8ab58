//! The code of one function.

use cranelift_entity::{EntityRef, PrimaryMap};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Block, FuncId, Op, Slot, Type, Value};

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inst<C = FuncId> {
    pub op: Op<C>,
    pub ty: Type,
    pub args: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlotData {
    pub bytes: u64,
    pub align: u32,
}

/// A transfer of control, with a value for each parameter of the block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub block: Block,
    pub args: Values,
}

impl From<Block> for Edge {
    fn from(block: Block) -> Edge {
        Edge { block, args: Values::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminator {
    #[default]
    Unreachable,
    Return(Option<Value>),
    Jump(Edge),
    /// Takes the first edge if the condition holds.
    Branch {
        condition: Value,
        edges: [Edge; 2],
    },
    /// Takes the edge whose case is the zero-extended selector. One more edge, the last, is the default.
    Switch {
        selector: Value,
        cases: Vec<u64>,
        edges: Vec<Edge>,
    },
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Unreachable | Terminator::Return(_) => &[],
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Switch { edges, .. } => edges,
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Unreachable | Terminator::Return(_) => &mut [],
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Switch { edges, .. } => edges,
        }
    }

    /// The value that is returned or branched on.
    pub fn operand(&self) -> Option<Value> {
        match *self {
            Terminator::Unreachable | Terminator::Jump(_) => None,
            Terminator::Return(value) => value,
            Terminator::Branch { condition: value, .. } | Terminator::Switch { selector: value, .. } => Some(value),
        }
    }

    /// The operand, and the arguments of every edge.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operand().into_iter().chain(self.edges().iter().flat_map(|edge| edge.args.iter().copied()))
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Terminator::Return(Some(value))
        | Terminator::Branch { condition: value, .. }
        | Terminator::Switch { selector: value, .. } = self
        {
            *value = map(*value);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = map(*arg);
        }
    }
}

/// What the source asks for a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unroll {
    #[default]
    Auto,
    Never,
    Full,
    By(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// Applies to the loop whose header this block is. The entry block heads none: see [`Body::is_noinline`].
    pub unroll: Unroll,
}

/// A control-flow graph in SSA form. Blocks may come in any order after the entry, which no edge leads to. Blocks
/// that cannot be reached, and instructions in no block, are ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body<C = FuncId> {
    pub values: PrimaryMap<Value, Inst<C>>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, SlotData>,
}

impl<C> Body<C> {
    /// A body with only an entry block, which has these parameters.
    pub fn new(params: &[Type]) -> Self {
        let mut body = Body { values: PrimaryMap::new(), blocks: PrimaryMap::new(), slots: PrimaryMap::new() };
        let entry = body.add_block();
        for &ty in params {
            body.add_param(entry, ty);
        }
        body
    }

    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    /// Whether the source asks for one copy of the function, however many calls it has.
    pub fn is_noinline(&self) -> bool {
        self.blocks[self.entry()].unroll == Unroll::Never
    }

    pub fn set_noinline(&mut self) {
        let entry = self.entry();
        self.blocks[entry].unroll = Unroll::Never;
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[self.entry()].params
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The bits of a value that is an [`Op::Const`].
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.values[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.detached(Op::Param, ty, &[]);
        self.blocks[block].params.push(value);
        value
    }

    /// Makes an instruction that lies in no block, as those for which [`Op::is_constant`] holds do.
    pub fn detached(&mut self, op: Op<C>, ty: Type, args: &[Value]) -> Value {
        self.values.push(Inst { op, ty, args: Values::from_slice(args) })
    }

    /// A scalar with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.detached(Op::Const(bits & ty.mask()), ty, &[])
    }

    /// Adds an instruction at the end of a block.
    pub fn append(&mut self, block: Block, op: Op<C>, ty: Type, args: &[Value]) -> Value {
        let value = self.detached(op, ty, args);
        self.blocks[block].insts.push(value);
        value
    }
}
