//! The operations.

use serde::{Deserialize, Serialize};

use crate::{FuncId, GlobalId, Slot};

/// What an instruction does. Each variant lists its arguments. Arithmetic, tests, `Select` and casts other than
/// [`Cast::Bits`] work lane by lane.
///
/// `C` names what a call calls: a function of the module, or whatever remains in a back end after inlining.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op<C = FuncId> {
    /// A parameter of a block.
    Param,
    /// The bits of a scalar or pointer, zero-extended.
    Const(u64),
    /// Some value of the type, which may be a vector.
    Undef,
    /// The address of a stack slot, in private memory.
    Slot(Slot),
    /// The address of a variable, in its address space.
    Global(GlobalId),
    /// `(a, b)`, of the result's type.
    Int(IntOp),
    /// [`FloatOp::arity`] arguments of the result's type. A `relaxed` operation may be fused, reordered or
    /// approximated; any other is rounded on its own, as OpenCL requires.
    Float { op: FloatOp, relaxed: bool },
    /// `(a, b)`: integers or pointers of one type.
    IntTest(IntTest),
    /// `(a, b)`
    FloatTest(FloatTest),
    /// `(value)`
    Cast(Cast),
    /// `(condition, if_true, if_false)`. The condition is one `Bool`, or one for each lane.
    Select,
    /// `(lanes...)`: a vector.
    Build,
    /// `(vector, index)`. The index is an integer of any width.
    Extract,
    /// `(vector, lane, index)`
    Insert,
    /// `(pointer, bytes)`: adds a signed `I64` to a pointer.
    Offset,
    /// `(pointer)`
    Load(Memory),
    /// `(pointer, value)`
    Store(Memory),
    /// `(to, from, bytes)`, with an `I64` count. The alignment is that of both pointers. The ranges are the same or
    /// apart, unless `may_overlap`.
    Copy { memory: Memory, may_overlap: bool },
    /// `(to, byte, bytes)`, with an `I8` and an `I64`.
    Fill(Memory),
    /// `(arguments...)`
    Call(C),
}

impl<C> Op<C> {
    /// Constants and addresses of variables lie in no block, and may be used anywhere.
    pub fn is_constant(&self) -> bool {
        matches!(self, Op::Const(_) | Op::Undef | Op::Slot(_) | Op::Global(_))
    }

    /// The same operation for another kind of callee, or the callee if this is a call.
    pub fn without_call<D>(self) -> Result<Op<D>, C> {
        Ok(match self {
            Op::Param => Op::Param,
            Op::Const(bits) => Op::Const(bits),
            Op::Undef => Op::Undef,
            Op::Slot(slot) => Op::Slot(slot),
            Op::Global(global) => Op::Global(global),
            Op::Int(op) => Op::Int(op),
            Op::Float { op, relaxed } => Op::Float { op, relaxed },
            Op::IntTest(test) => Op::IntTest(test),
            Op::FloatTest(test) => Op::FloatTest(test),
            Op::Cast(cast) => Op::Cast(cast),
            Op::Select => Op::Select,
            Op::Build => Op::Build,
            Op::Extract => Op::Extract,
            Op::Insert => Op::Insert,
            Op::Offset => Op::Offset,
            Op::Load(memory) => Op::Load(memory),
            Op::Store(memory) => Op::Store(memory),
            Op::Copy { memory, may_overlap } => Op::Copy { memory, may_overlap },
            Op::Fill(memory) => Op::Fill(memory),
            Op::Call(callee) => return Err(callee),
        })
    }
}

/// Integer arithmetic, which wraps. Dividing by zero or shifting by the width or more gives some value, and never traps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    /// The remainder has the sign of the dividend.
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatOp {
    Neg,
    Add,
    Sub,
    Mul,
    Div,
    /// `a * b + c`, rounded once or twice: an expression that `FP_CONTRACT` lets the device fuse.
    MulAdd,
}

impl FloatOp {
    pub fn arity(self) -> usize {
        match self {
            FloatOp::Neg => 1,
            FloatOp::MulAdd => 3,
            _ => 2,
        }
    }
}

/// An integer comparison. Swap the arguments for "greater".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntTest {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
}

/// A float comparison, as the set of outcomes for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FloatTest {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    /// An argument is NaN.
    pub unordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cast {
    /// To a narrower integer.
    Trunc,
    /// To a wider integer.
    ZExt,
    SExt,
    /// To a float of another width, rounding to nearest even.
    Float,
    /// Rounds toward zero.
    FloatToU,
    FloatToS,
    /// Rounds to nearest even.
    UToFloat,
    SToFloat,
    /// The same bits as any other type of the same size. This also converts between pointers and `I64`, and between
    /// address spaces.
    Bits,
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory {
    /// A power of two that divides the address.
    pub align: u32,
    pub volatile: bool,
}

impl Memory {
    pub const fn aligned(align: u32) -> Memory {
        Memory { align, volatile: false }
    }

    /// The same kind of access, `offset` bytes further on.
    pub fn at(self, offset: u64) -> Memory {
        Memory { align: 1 << (offset | u64::from(self.align)).trailing_zeros(), ..self }
    }
}
