//! Makes [`Code`], simplifying each instruction as it arrives.
//!
//! Say that `f(v, 8)` is inlined, where `v` has the lanes `v0` and `v1`:
//!
//! ```c
//! uint f(uint2 v, uint n) { uint2 s = v + v; return n > 4 ? s.x % n : s.y / n; }
//! ```
//!
//! | What arrives | What the builder does | What it adds |
//! |---|---|---|
//! | `s = v + v` | Splits it into lanes ([`vectors`]) | `s0 = add(v0, v0)`, `s1 = add(v1, v1)`, a `Build` of them |
//! | `n > 4` | Folds it, as `n` is 8 here ([`fold`]) | |
//! | The branch | Gives no exit for the false side, whose blocks are never looked at ([`flow`]) | |
//! | `s.x` | Takes `s0` out of the `Build` | |
//! | `s.x % n` | Rewrites it for a power of two ([`simplify`]), and notes that three bits can be set ([`bits`]) | `r = and(s0, 7)` |
//! | The caller's `r < 8` | Folds it by those bits | |
//! | The caller's `v.x + v.x` | Finds `s0`, whose block dominates this one | |
//!
//! A rule makes its replacement through the builder too, so rules chain without a work list. They look only backward,
//! at arguments, and never change what is there: `s1` and the `Build` stay until dead code is removed. Nothing is known
//! of a loop's parameters, since its back edge arrives last.
//!
//! Most passes are a [`replay`] of old code into a new [`Builder`], so each of them does all this.

mod bits;
mod flow;
pub mod fold;
mod primitives;
mod replay;
mod simplify;
mod vectors;

use clutch_ir::abi::Variant;
use clutch_ir::{
    Block, Cast, DominatorTree, IntOp, IntTest, KernelInfo, Memory, SecondaryMap, Slot, SlotData, Space, Target,
    Terminator, Type, Value, Values,
};
use rustc_hash::FxHashMap;

pub use primitives::space_number;
pub use replay::{inline, rebuild, replay, rewrite};

use crate::code::{Code, Effect, Inst, Op, Primitive, effect, generous_align};
use crate::variables::Variables;

/// What is known while code is built.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub target: &'a Target,
    pub variables: &'a Variables,
    /// Absent in a function that several shaders share.
    pub launch: Option<Launch<'a>>,
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub kernel: &'a KernelInfo,
    pub variant: &'a Variant,
    /// Vulkan's work-group is one row of all the work-items. Vulkan leaves open which of them share a sub-group, but
    /// drivers do cut a row into runs, as the built-in library expects.
    pub is_one_row: bool,
}

pub struct Builder<'a> {
    pub context: Context<'a>,
    code: Code,
    /// Where instructions go.
    block: Block,
    dominators: DominatorTree,
    /// The latest instance of each pure instruction, and its block.
    numbering: FxHashMap<Inst, (Value, Block)>,
    /// The bits of each integer or pointer that may be set.
    ones: SecondaryMap<Value, u64>,
    /// For a block that is one side of a branch, that branch and side.
    arms: SecondaryMap<Block, Option<(Block, usize)>>,
}

impl<'a> Builder<'a> {
    pub fn new(context: Context<'a>, params: &[Type]) -> Self {
        let code = Code::new(params);
        Builder {
            context,
            block: code.entry(),
            code,
            dominators: DominatorTree::default(),
            numbering: FxHashMap::default(),
            ones: SecondaryMap::with_default(u64::MAX),
            arms: SecondaryMap::new(),
        }
    }

    pub fn finish(mut self, result: Option<Value>) -> Code {
        self.code.blocks[self.block].terminator = Terminator::Return(result);
        self.code
    }

    pub fn code(&self) -> &Code {
        &self.code
    }

    pub fn ty(&self, value: Value) -> Type {
        self.code.ty(value)
    }

    /// The value of an instruction: an existing one if possible, else the simplest new one.
    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let op = self.realigned(op, args);
        match self.split_vectors(op, ty, args).or_else(|| self.simplify(op, ty, args)) {
            Some(value) => value,
            None => self.emit(op, ty, args),
        }
    }

    /// Like [`Builder::inst`], for an instruction that is as simple as it gets.
    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let inst = Inst { op, ty, args: Values::from_slice(args) };
        let pure = effect(op) == Effect::None;
        if pure
            && let Some(&(value, block)) = self.numbering.get(&inst)
            && (op.is_constant() || self.dominators.dominates(block, self.block))
        {
            return value;
        }
        let ones = self.possible_ones(&inst);
        if ones == 0 && pure && ty.is_int() && !op.is_constant() {
            return self.constant(ty, 0);
        }
        let value = self.code.values.push(inst.clone());
        self.ones[value] = ones;
        if !op.is_constant() {
            self.code.blocks[self.block].insts.push(value);
        }
        if pure {
            self.numbering.insert(inst, (value, self.block));
        }
        value
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.emit(Op::Const(bits & ty.mask()), ty, &[])
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.emit(Op::Undef, ty, &[])
    }

    /// Stands for the result of something that has none.
    pub fn nothing(&mut self) -> Value {
        self.undef(Type::BOOL)
    }

    /// Makes a slot, and returns it with its address.
    pub fn slot(&mut self, data: SlotData) -> (Slot, Value) {
        let slot = self.code.slots.push(SlotData { align: generous_align(data.bytes, data.align), ..data });
        (slot, self.emit(Op::Slot(slot), Type::pointer(Space::Private), &[]))
    }

    pub fn int(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        self.inst(Op::Int(op), self.ty(a), &[a, b])
    }

    /// [`Builder::int`] with a constant.
    pub fn int_by(&mut self, op: IntOp, a: Value, b: u64) -> Value {
        let b = self.constant(self.ty(a), b);
        self.int(op, a, b)
    }

    pub fn test(&mut self, test: IntTest, a: Value, b: Value) -> Value {
        self.inst(Op::IntTest(test), Type::BOOL, &[a, b])
    }

    /// [`Builder::test`] with a constant.
    pub fn test_by(&mut self, test: IntTest, a: Value, b: u64) -> Value {
        let b = self.constant(self.ty(a), b);
        self.test(test, a, b)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.inst(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    pub fn cast(&mut self, cast: Cast, value: Value, ty: Type) -> Value {
        self.inst(Op::Cast(cast), ty, &[value])
    }

    /// Truncates an integer, or widens it with `extend`.
    pub fn resize(&mut self, extend: Cast, value: Value, ty: Type) -> Value {
        match self.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.cast(extend, value, ty),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cast(Cast::Trunc, value, ty),
        }
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.inst(Op::Offset, self.ty(pointer), &[pointer, bytes])
    }

    /// [`Builder::offset`] with a constant.
    pub fn offset_by(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.constant(Type::I64, bytes);
        self.offset(pointer, bytes)
    }

    pub fn load(&mut self, memory: Memory, ty: Type, pointer: Value) -> Value {
        self.inst(Op::Load(memory), ty, &[pointer])
    }

    pub fn store(&mut self, memory: Memory, pointer: Value, value: Value) -> Value {
        self.inst(Op::Store(memory), Type::VOID, &[pointer, value])
    }

    pub fn call(&mut self, primitive: Primitive, ty: Type, args: &[Value]) -> Value {
        self.inst(Op::Call(primitive), ty, args)
    }

    /// The arguments of a value that is the result of `op`.
    fn args_of<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        let inst = &self.code.values[value];
        if inst.op == op { inst.args[..].try_into().ok() } else { None }
    }

    /// The arguments of a value that is the result of `op` with a constant on the right.
    fn with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let [a, b] = self.args_of(value, op)?;
        Some((a, self.code.bits(b)?))
    }
}
