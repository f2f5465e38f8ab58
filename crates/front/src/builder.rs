//! Writes IR, for both readers.
//!
//! The IR has no values of struct or array type, so a reader holds such a value as its [`Parts`]: the scalars and
//! vectors at its leaves, in order.

use std::collections::HashMap;

use clutch_ir::{
    Block, Body, Cast, Edge, FloatOp, FuncId, Function, GlobalId, Initializer, IntOp, IntTest, Linkage, Math, Memory,
    Module, Op, Relocation, SlotData, Space, Terminator, Type, Value,
};
use smallvec::SmallVec;

use crate::Options;
use crate::mangle::{self, Sign};

pub type Parts = SmallVec<[Value; 1]>;

/// The most parts that one value may have. Arrays in memory are not values, and may be of any length.
pub const MAX_PARTS: usize = 4096;

/// A module under construction.
pub struct Unit {
    pub module: Module,
    pub math: Math,
    /// A product may be fused with any sum that uses it.
    pub fuses: bool,
    built_ins: HashMap<(String, Vec<Type>, Type), FuncId>,
}

impl Unit {
    pub fn new(options: &Options) -> Unit {
        Unit { module: Module::default(), math: options.math, fuses: options.mad, built_ins: HashMap::new() }
    }

    /// Adds a function with no body.
    pub fn declare(&mut self, name: String, linkage: Linkage, params: Vec<Type>, result: Type) -> FuncId {
        self.module.functions.push(Function {
            name,
            linkage,
            params,
            result,
            math: self.math,
            kernel: None,
            body: None,
        })
    }
}

/// A function body under construction, and the place where the next instruction goes.
pub struct Builder<'u> {
    pub unit: &'u mut Unit,
    pub body: Body,
    pub block: Block,
    constants: HashMap<(Op, Type), Value>,
}

impl<'u> Builder<'u> {
    pub fn new(unit: &'u mut Unit, params: &[Type]) -> Self {
        let body = Body::new(params);
        Builder { unit, block: body.entry(), body, constants: HashMap::new() }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.body.ty(value)
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.body.append(self.block, op, ty, args)
    }

    pub fn end(&mut self, terminator: Terminator) {
        self.body.blocks[self.block].terminator = terminator;
    }

    /// An operation for which [`Op::is_constant`] holds.
    pub fn detached(&mut self, op: Op, ty: Type) -> Value {
        *self.constants.entry((op, ty)).or_insert_with(|| self.body.detached(op, ty, &[]))
    }

    /// A scalar or a vector with the low bits of `bits` in each lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let lane = self.detached(Op::Const(bits & ty.mask()), ty.lane());
        self.splat(lane, ty.lanes)
    }

    pub fn splat(&mut self, lane: Value, lanes: u8) -> Value {
        self.vector(self.ty(lane).with_lanes(lanes), &vec![lane; lanes.into()])
    }

    /// A value of type `ty` from its lanes; a scalar has one.
    pub fn vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        match lanes {
            &[only] if !ty.is_vector() => only,
            _ => self.emit(Op::Build, ty, lanes),
        }
    }

    /// A lane of a vector, or a scalar itself.
    pub fn lane(&mut self, vector: Value, index: u32) -> Value {
        let inst = &self.body.values[vector];
        if !inst.ty.is_vector() {
            return vector;
        }
        if let (Op::Build, Some(&lane)) = (inst.op, inst.args.get(index as usize)) {
            return lane;
        }
        let (ty, index) = (inst.ty.lane(), self.constant(Type::I32, index.into()));
        self.emit(Op::Extract, ty, &[vector, index])
    }

    pub fn lanes(&mut self, vector: Value) -> Vec<Value> {
        (0..self.ty(vector).lanes).map(|index| self.lane(vector, index.into())).collect()
    }

    pub fn int(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        self.emit(Op::Int(op), self.ty(a), &[a, b])
    }

    pub fn int_with(&mut self, op: IntOp, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.int(op, a, b)
    }

    pub fn test(&mut self, test: IntTest, a: Value, b: Value) -> Value {
        self.emit(Op::IntTest(test), Type::BOOL.with_lanes(self.ty(a).lanes), &[a, b])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// Float arithmetic, with the liberties that the build options allow.
    pub fn float(&mut self, op: FloatOp, args: &[Value]) -> Value {
        let relaxed = self.unit.math.relaxed;
        // Relaxing the operations would also let a driver reorder sums, which -cl-mad-enable does not allow.
        if let (true, FloatOp::Add | FloatOp::Sub, &[a, b]) = (self.unit.fuses && !relaxed, op, args) {
            let signed = |this: &mut Self, x| if op == FloatOp::Sub { this.float(FloatOp::Neg, &[x]) } else { x };
            if let Some([x, y]) = self.factors(a) {
                let addend = signed(self, b);
                return self.float(FloatOp::MulAdd, &[x, y, addend]);
            } else if let Some([x, y]) = self.factors(b) {
                let x = signed(self, x);
                return self.float(FloatOp::MulAdd, &[x, y, a]);
            }
        }
        self.emit(Op::Float { op, relaxed }, self.ty(args[0]), args)
    }

    fn factors(&self, value: Value) -> Option<[Value; 2]> {
        let inst = &self.body.values[value];
        inst.args[..].try_into().ok().filter(|_| matches!(inst.op, Op::Float { op: FloatOp::Mul, .. }))
    }

    /// A conversion, or the value itself if it has the type already.
    pub fn cast(&mut self, cast: Cast, value: Value, to: Type) -> Value {
        if self.ty(value) == to { value } else { self.emit(Op::Cast(cast), to, &[value]) }
    }

    /// An integer at another width.
    pub fn resize(&mut self, value: Value, to: Type, sign: Sign) -> Value {
        let widen = if sign == Sign::Signed { Cast::SExt } else { Cast::ZExt };
        self.cast(if to.bits() < self.ty(value).bits() { Cast::Trunc } else { widen }, value, to)
    }

    /// The address of new private memory.
    pub fn slot(&mut self, bytes: u64, align: u32) -> Value {
        let slot = self.body.slots.push(SlotData { bytes, align });
        self.detached(Op::Slot(slot), Type::pointer(Space::Private))
    }

    /// The address of a private copy of what `pointer` leads to.
    pub fn private_copy(&mut self, pointer: Value, bytes: u64, align: u32) -> Value {
        let (copy, count) = (self.slot(bytes, align), self.constant(Type::I64, bytes));
        self.emit(Op::Copy { memory: Memory::aligned(align), may_overlap: false }, Type::VOID, &[copy, pointer, count]);
        copy
    }

    pub fn offset(&mut self, pointer: Value, bytes: u64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(Type::I64, bytes);
        self.emit(Op::Offset, self.ty(pointer), &[pointer, bytes])
    }

    /// Moves a pointer by a signed number of elements of `stride` bytes.
    pub fn advance(&mut self, pointer: Value, index: Value, stride: u64) -> Value {
        if let Some(bits) = self.body.bits(index) {
            let unused = 64 - self.ty(index).bits().max(1);
            return self.offset(pointer, (((bits << unused) as i64 >> unused) as u64).wrapping_mul(stride));
        }
        let index = self.resize(index, Type::I64, Sign::Signed);
        let bytes = if stride == 1 { index } else { self.int_with(IntOp::Mul, index, stride) };
        self.emit(Op::Offset, self.ty(pointer), &[pointer, bytes])
    }

    /// Loads from `offset` bytes past `pointer`. A `Bool` takes a byte.
    pub fn load(&mut self, ty: Type, pointer: Value, offset: u64, memory: Memory) -> Value {
        let address = self.offset(pointer, offset);
        let stored = self.emit(Op::Load(memory.at(offset)), in_memory(ty), &[address]);
        self.cast(Cast::Trunc, stored, ty)
    }

    pub fn store(&mut self, value: Value, pointer: Value, offset: u64, memory: Memory) {
        let (address, stored) = (self.offset(pointer, offset), self.cast(Cast::ZExt, value, in_memory(self.ty(value))));
        self.emit(Op::Store(memory.at(offset)), Type::VOID, &[address, stored]);
    }

    /// Calls a function of the built-in library, or a primitive of the back end, by its symbol.
    pub fn call(&mut self, symbol: &str, result: Type, args: &[Value]) -> Value {
        let key = (symbol.to_owned(), args.iter().map(|&arg| self.ty(arg)).collect::<Vec<_>>(), result);
        let callee = self.unit.built_ins.get(&key).copied().unwrap_or_else(|| {
            // Modules may call a primitive with different types, so their declarations must not be linked.
            let callee = self.unit.declare(key.0.clone(), Linkage::Internal, key.1.clone(), result);
            *self.unit.built_ins.entry(key).or_insert(callee)
        });
        self.emit(Op::Call(callee), result, args)
    }

    /// Does the atomic instruction `op` on a float, by way of the library, and returns the old value.
    pub fn update_float(&mut self, pointer: Value, op: spirv::Op, value: Value, [order, scope]: [Value; 2]) -> Value {
        let (ty, opcode) = (self.ty(value), self.constant(Type::I32, op as u64));
        let name = format!("__clutch_update_{}", mangle::type_name(ty, Sign::Signed));
        self.call(&name, ty, &[pointer, opcode, value, order, scope])
    }

    /// Calls the overload of a built-in function that takes these scalars and vectors.
    pub fn call_overload(&mut self, name: &str, sign: Sign, result: Type, args: &[Value]) -> Value {
        self.call_with_signs(name, &vec![sign; args.len()], result, args)
    }

    pub fn call_with_signs(&mut self, name: &str, signs: &[Sign], result: Type, args: &[Value]) -> Value {
        let symbol =
            mangle::function(name, args.iter().zip(signs).map(|(&arg, &sign)| mangle::value(self.ty(arg), sign)));
        self.call(&symbol, result, args)
    }

    /// Makes what `then` emits run only if `condition` holds.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (inside, after) = (self.body.add_block(), self.body.add_block());
        self.end(Terminator::Branch { condition, edges: [inside, after].map(Edge::from) });
        self.block = inside;
        then(self);
        self.end(Terminator::Jump(after.into()));
        self.block = after;
    }

    /// The result of what `arm` emits for true or for false, as `condition` chooses.
    pub fn either(&mut self, condition: Value, mut arm: impl FnMut(&mut Self, bool) -> Value) -> Value {
        let [if_true, if_false, after] = std::array::from_fn(|_| self.body.add_block());
        self.end(Terminator::Branch { condition, edges: [if_true, if_false].map(Edge::from) });
        let [result, _] = [if_true, if_false].map(|block| {
            self.block = block;
            let value = arm(self, block == if_true);
            let args = (self.ty(value) != Type::VOID).then_some(value).into_iter().collect();
            self.end(Terminator::Jump(Edge { block: after, args }));
            value
        });
        self.block = after;
        if self.ty(result) == Type::VOID { result } else { self.body.add_param(after, self.ty(result)) }
    }
}

fn in_memory(ty: Type) -> Type {
    if ty.lane() == Type::BOOL { Type::I8.with_lanes(ty.lanes) } else { ty }
}

/// A number, added to the address of a variable if there is one.
pub type Scalar = (Option<GlobalId>, u64);

/// Puts a scalar of type `ty` into an initializer, past all that it holds so far.
pub fn initialize(out: &mut Initializer, offset: u64, ty: Type, (target, bits): Scalar) -> Result<(), String> {
    let bytes = in_memory(ty).bytes() as usize;
    match target {
        Some(target) if bytes == 8 => out.relocations.push(Relocation { offset, target, addend: bits as i64 }),
        Some(_) => return Err("an initializer cuts an address short".into()),
        None => {
            out.bytes.resize(offset as usize, 0);
            out.bytes.extend(bits.to_le_bytes().iter().take(bytes));
        }
    }
    Ok(())
}
