//! Checks the invariants that passes rely on. A module from outside must pass before anything else looks at it.
//!
//! - Every index names something that exists, and no edge leads to the entry block.
//! - An instruction or parameter lies in at most one place, which dominates its uses. Constants lie in none.
//! - Arguments have the number and types that [`Op`] lists, and edges match the parameters of their blocks.
//! - Alignments are powers of two, and initializers fit their variables.
//! - A kernel's arguments describe its parameters.

use std::fmt::Debug;

use cranelift_entity::SecondaryMap;

use crate::abi::ArgKind;
use crate::{Block, Body, Cast, Cfg, Function, Global, Inst, Module, Op, Scalar, Space, Terminator, Type, Value};

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

impl Module {
    /// Says which invariant the module breaks, if any.
    pub fn verify(&self) -> Result<(), String> {
        for global in self.globals.values() {
            self.verify_global(global).map_err(|cause| format!("variable {}: {cause}", global.name))?;
        }
        for function in self.functions.values() {
            self.verify_function(function).map_err(|cause| format!("function {}: {cause}", function.name))?;
        }
        for &id in &self.constructors {
            require!(self.functions.get(id).is_some_and(|f| f.params.is_empty()), "{id} cannot be a constructor");
        }
        Ok(())
    }

    fn verify_global(&self, global: &Global) -> Result<(), String> {
        require!(global.align.is_power_of_two(), "its alignment is not a power of two");
        require!(!matches!(global.space, Space::Private | Space::Generic), "it lies in {:?} memory", global.space);
        let Some(initializer) = &global.initializer else { return Ok(()) };
        require!(initializer.bytes.len() as u64 <= global.bytes, "its initializer is too long");
        for relocation in &initializer.relocations {
            let fits = relocation.offset.checked_add(8).is_some_and(|end| end <= global.bytes);
            let target = self.globals.get(relocation.target);
            require!(fits && target.is_some_and(|t| t.space != Space::Local), "its initializer has a bad pointer");
        }
        Ok(())
    }

    fn verify_function(&self, function: &Function) -> Result<(), String> {
        let params_exist = function.params.iter().all(|&ty| exists(ty) && ty != Type::VOID);
        require!(params_exist && exists(function.result), "its signature has a bad type");
        if let Some(kernel) = &function.kernel {
            let described = kernel.args.iter().zip(&function.params).all(|(arg, &ty)| describes(arg.kind, ty));
            require!(
                described && kernel.args.len() == function.params.len(),
                "its arguments do not fit its parameters"
            );
        }
        let Some(body) = &function.body else { return Ok(()) };
        body.verify(function.result, |inst| match inst.op {
            Op::Global(id) => self.globals.get(id).is_some_and(|global| inst.ty == Type::pointer(global.space)),
            Op::Call(id) => self.functions.get(id).is_some_and(|callee| {
                inst.ty == callee.result && inst.args.iter().map(|&arg| body.ty(arg)).eq(callee.params.iter().copied())
            }),
            _ => true,
        })?;
        let params = body.params().iter().map(|&param| body.ty(param));
        require!(params.eq(function.params.iter().copied()), "its entry block does not fit its signature");
        Ok(())
    }
}

fn exists(ty: Type) -> bool {
    (1..=Type::MAX_LANES).contains(&ty.lanes) && !(ty.is_vector() && ty.scalar == Scalar::Void)
}

fn describes(kind: ArgKind, ty: Type) -> bool {
    match kind {
        ArgKind::Value { bytes } => {
            ty == Type::pointer(Space::Private) || (!ty.is_pointer() && (1..=bytes).contains(&ty.bytes()))
        }
        ArgKind::Global { .. } => ty == Type::pointer(Space::Global),
        ArgKind::Constant => ty == Type::pointer(Space::Constant),
        ArgKind::Local => ty == Type::pointer(Space::Local),
        ArgKind::Image { .. } | ArgKind::Sampler | ArgKind::Pipe { .. } => ty == Type::HANDLE,
    }
}

impl<C: Debug> Body<C> {
    /// Says which invariant a body that returns `result` breaks, if any. `links` judges the instructions that refer to
    /// something outside it.
    pub fn verify(&self, result: Type, links: impl Fn(&Inst<C>) -> bool) -> Result<(), String> {
        let places = self.verify_indices()?;
        for (value, inst) in self.values.iter() {
            if inst.op.is_constant() || places[value].is_some() {
                require!(self.is_well_typed(inst) && links(inst), "{value} = {} has wrong types or operands", inst.op);
            }
        }
        let cfg = Cfg::new(self);
        let dominators = cfg.dominators();
        for &block in &cfg.order {
            let data = &self.blocks[block];
            let is_available = |value: Value, index: usize| match places[value] {
                Some((home, at)) if home == block => at < index,
                Some((home, _)) => cfg.position(home) < cfg.position(block) && dominators.dominates(home, block),
                None => self.values[value].op.is_constant(),
            };
            for (index, &value) in (1..).zip(&data.insts) {
                for &arg in &self.values[value].args {
                    require!(is_available(arg, index), "{arg} does not dominate its use in {value}");
                }
            }
            for arg in data.terminator.uses() {
                require!(is_available(arg, usize::MAX), "{arg} does not dominate its use at the end of {block}");
            }
            require!(self.ends_well(&data.terminator, result), "{block} ends with wrong types");
        }
        Ok(())
    }

    /// Returns where each value lies: its block, and 0 for a parameter or else its place counted from 1.
    fn verify_indices(&self) -> Result<SecondaryMap<Value, Option<(Block, usize)>>, String> {
        require!(!self.blocks.is_empty(), "there is no entry block");
        require!(self.slots.values().all(|slot| slot.align.is_power_of_two()), "a slot has a bad alignment");
        for (value, inst) in self.values.iter() {
            require!(exists(inst.ty) && inst.args.iter().all(|&arg| self.values.is_valid(arg)), "{value} is damaged");
        }
        let mut places = SecondaryMap::<Value, Option<(Block, usize)>>::new();
        for (block, data) in self.blocks.iter() {
            for (index, &value) in data.params.iter().map(|param| (0, param)).chain((1..).zip(&data.insts)) {
                let op = self.values.get(value).map(|inst| &inst.op);
                let belongs = op.is_some_and(|op| !op.is_constant() && matches!(op, Op::Param) == (index == 0));
                require!(belongs && places[value].is_none(), "{value} does not belong in {block}");
                places[value] = Some((block, index));
            }
            let leads_on =
                data.terminator.edges().iter().all(|e| self.blocks.is_valid(e.block) && e.block != self.entry());
            require!(leads_on && data.terminator.uses().all(|v| self.values.is_valid(v)), "{block} has a bad ending");
        }
        Ok(places)
    }

    fn ends_well(&self, terminator: &Terminator, result: Type) -> bool {
        let types = |values: &[Value]| values.iter().map(|&value| self.ty(value)).collect::<Vec<_>>();
        let operand = terminator.operand().map_or(Type::VOID, |value| self.ty(value));
        terminator.edges().iter().all(|edge| types(&edge.args) == types(&self.blocks[edge.block].params))
            && match terminator {
                Terminator::Unreachable | Terminator::Jump(_) => true,
                Terminator::Return(value) => operand == result && value.is_some() == (result != Type::VOID),
                Terminator::Branch { .. } => operand == Type::BOOL,
                Terminator::Switch { cases, edges, .. } => {
                    operand.is_int() && !operand.is_vector() && edges.len() == cases.len() + 1
                }
            }
    }

    fn is_well_typed(&self, inst: &Inst<C>) -> bool {
        let ty = inst.ty;
        let args: smallvec::SmallVec<[Type; 4]> = inst.args.iter().map(|&arg| self.ty(arg)).collect();
        let pointer = |ty: Type| ty.is_pointer() && !ty.is_vector();
        let index = |ty: Type| ty.is_int() && !ty.is_vector();
        let test = |a: Type, b: Type| a == b && ty == Type::BOOL.with_lanes(a.lanes);
        match (&inst.op, &args[..]) {
            _ if args.contains(&Type::VOID) => false,
            (Op::Param | Op::Undef, []) => ty != Type::VOID,
            (Op::Const(bits), []) => ty != Type::VOID && !ty.is_vector() && bits & !ty.mask() == 0,
            (Op::Slot(slot), []) => self.slots.is_valid(*slot) && pointer(ty),
            (Op::Global(_), []) => pointer(ty),
            (Op::Int(_), &[a, b]) => ty.is_int() && a == ty && b == ty,
            (Op::Float { op, .. }, _) => ty.is_float() && args.len() == op.arity() && args.iter().all(|&a| a == ty),
            (Op::IntTest(_), &[a, b]) => !a.is_float() && test(a, b),
            (Op::FloatTest(_), &[a, b]) => a.is_float() && test(a, b),
            (Op::Cast(cast), &[from]) => converts(*cast, from, ty),
            (Op::Select, &[c, a, b]) => a == ty && b == ty && (c == Type::BOOL || c == Type::BOOL.with_lanes(ty.lanes)),
            (Op::Build, _) => ty.is_vector() && args.len() == ty.lanes.into() && args.iter().all(|&a| a == ty.lane()),
            (Op::Extract, &[vector, at]) => vector.is_vector() && ty == vector.lane() && index(at),
            (Op::Insert, &[vector, lane, at]) => ty.is_vector() && vector == ty && lane == ty.lane() && index(at),
            (Op::Offset, &[base, Type::I64]) => pointer(ty) && base == ty,
            (Op::Load(memory), &[from]) => memory.align.is_power_of_two() && pointer(from) && ty.bytes() > 0,
            (Op::Store(memory), &[to, value]) => {
                memory.align.is_power_of_two() && pointer(to) && value.bytes() > 0 && ty == Type::VOID
            }
            (Op::Copy { memory, .. }, &[to, from, Type::I64]) => {
                memory.align.is_power_of_two() && pointer(to) && pointer(from) && ty == Type::VOID
            }
            (Op::Fill(memory), &[to, Type::I8, Type::I64]) => {
                memory.align.is_power_of_two() && pointer(to) && ty == Type::VOID
            }
            (Op::Call(_), _) => true,
            _ => false,
        }
    }
}

fn converts(cast: Cast, from: Type, to: Type) -> bool {
    let lanes = from.lanes == to.lanes;
    match cast {
        Cast::Trunc => lanes && from.is_int() && to.is_int() && to.bits() < from.bits(),
        Cast::ZExt | Cast::SExt => lanes && from.is_int() && to.is_int() && to.bits() > from.bits(),
        Cast::Float => lanes && from.is_float() && to.is_float() && from != to,
        Cast::FloatToU | Cast::FloatToS => lanes && from.is_float() && to.is_int(),
        Cast::UToFloat | Cast::SToFloat => lanes && from.is_int() && to.is_float(),
        Cast::Bits => from.bytes() > 0 && from.bytes() == to.bytes(),
    }
}
