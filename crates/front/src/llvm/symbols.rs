//! Declares a module's functions and variables, and lays out the variables' initial values.

use std::collections::HashMap;

use clutch_ir::{self as ir, FuncId, Global, GlobalId, Initializer, Space};

use super::codes::{Linkage, Opcode, ValueKind};
use super::handles::{Module, Shape, Value};
use super::{Result, types, unsupported};
use crate::binary::check_size;
use crate::builder::{Scalar, Unit, initialize};

/// The IR's ids for LLVM's functions and variables, which are declared on their first use.
pub struct Symbols<'m> {
    pub module: &'m Module,
    pub functions: HashMap<Value<'m>, FuncId>,
    globals: HashMap<Value<'m>, GlobalId>,
}

impl<'m> Symbols<'m> {
    pub fn new(module: &'m Module) -> Self {
        Symbols { module, functions: HashMap::new(), globals: HashMap::new() }
    }

    pub fn function(&mut self, unit: &mut Unit, function: Value<'m>) -> Result<FuncId> {
        if let Some(&id) = self.functions.get(&function) {
            return Ok(id);
        }
        let params = function.parameters().map(|parameter| types::single(parameter.ty())).collect::<Result<_>>()?;
        let id = unit.declare(function.name(), linkage(function), params, types::single(function.return_type())?);
        self.functions.insert(function, id);
        Ok(id)
    }

    pub fn global(&mut self, unit: &mut Unit, global: Value<'m>) -> Result<GlobalId> {
        if let Some(&id) = self.globals.get(&global) {
            return Ok(id);
        }
        let (name, ty) = (global.name(), global.content_type());
        let bytes = self.module.size_of(ty);
        check_size(bytes)?;
        // Clang leaves some variables of its own, such as the guards of C++ statics, in the default address space.
        let space = types::single(global.ty())?.space().filter(|space| matches!(space, Space::Constant | Space::Local));
        let id = unit.module.globals.push(Global {
            name,
            linkage: linkage(global),
            space: space.unwrap_or(Space::Global),
            bytes,
            align: if global.alignment() == 0 { self.module.align_of(ty) } else { global.alignment() },
            initializer: None,
        });
        self.globals.insert(global, id);
        Ok(id)
    }

    pub fn define_global(&mut self, unit: &mut Unit, global: Value<'m>, value: Value<'m>) -> Result<()> {
        let id = self.global(unit, global)?;
        let mut initializer = Initializer::default();
        self.write(unit, value, 0, &mut initializer)?;
        unit.module.globals[id].initializer = Some(initializer);
        Ok(())
    }

    /// Lays out a constant at `offset`, which is past all that is written so far.
    fn write(&mut self, unit: &mut Unit, value: Value<'m>, offset: u64, out: &mut Initializer) -> Result<()> {
        let ty = value.ty();
        let scalar = match value.kind() {
            ValueKind::Zero | ValueKind::Undefined => return Ok(()),
            ValueKind::Int if types::is_wide(ty) => {
                let mut halves = [offset, offset + 8].into_iter().zip(value.halves());
                return halves.try_for_each(|(at, half)| initialize(out, at, ir::Type::I64, (None, half)));
            }
            _ if matches!(ty.shape(), Shape::Array(..) | Shape::Vector(..) | Shape::Struct(_)) => {
                for index in 0..types::length(ty) {
                    let element =
                        value.constant_element(index as u32).ok_or_else(|| format!("cannot lay out {value}"))?;
                    self.write(unit, element, offset + self.module.element(ty, index).0, out)?;
                }
                return Ok(());
            }
            _ => self.evaluate(unit, value)?,
        };
        initialize(out, offset, types::single(ty)?, scalar)
    }

    fn evaluate(&mut self, unit: &mut Unit, value: Value<'m>) -> Result<Scalar> {
        Ok(match (value.kind(), value.opcode()) {
            (ValueKind::Zero | ValueKind::Undefined, _) => (None, 0),
            (ValueKind::Int | ValueKind::Float, _) => (None, self.bits(value)?),
            (ValueKind::Global, _) => (Some(self.global(unit, value)?), 0),
            (_, Opcode::AddrSpaceCast | Opcode::BitCast | Opcode::PtrToInt | Opcode::IntToPtr) => {
                self.evaluate(unit, value.operand(0))?
            }
            (_, Opcode::GetElementPtr) => {
                let (target, mut bits) = self.evaluate(unit, value.operand(0))?;
                for step in self.steps(value) {
                    let Step::Bytes(bytes) = step else { return unsupported(format_args!("the initializer {value}")) };
                    bits = bits.wrapping_add(bytes);
                }
                (target, bits)
            }
            (ValueKind::Function, _) => return unsupported("a pointer to a function or block"),
            _ => return unsupported(format_args!("the initializer {value}")),
        })
    }

    /// The bits of a scalar integer or floating-point constant.
    pub fn bits(&self, value: Value<'m>) -> Result<u64> {
        let ty = types::single(value.ty())?;
        Ok(if ty.is_float() { self.module.float_bits(value, ty.bits()) } else { value.integer() })
    }

    /// What each index of a `getelementptr` adds to its pointer.
    pub fn steps(&self, address: Value<'m>) -> Vec<Step<'m>> {
        let mut ty = address.subject_type();
        let step = |(position, index): (usize, Value<'m>)| {
            let constant = match index.ty().shape() {
                Shape::Int(bits @ ..=64) if index.kind() == ValueKind::Int => {
                    Some(((index.integer() << (64 - bits)) as i64 >> (64 - bits)) as u64)
                }
                _ => None,
            };
            let bytes;
            (bytes, ty) = match position {
                0 => (self.module.size_of(ty).wrapping_mul(constant.unwrap_or(1)), ty),
                _ => self.module.element(ty, constant.unwrap_or(1)),
            };
            if constant.is_some() { Step::Bytes(bytes) } else { Step::Scaled { index, stride: bytes } }
        };
        address.operands().skip(1).enumerate().map(step).collect()
    }
}

pub enum Step<'m> {
    Bytes(u64),
    Scaled { index: Value<'m>, stride: u64 },
}

fn linkage(symbol: Value<'_>) -> ir::Linkage {
    match symbol.linkage() {
        Linkage::External => ir::Linkage::External,
        Linkage::AvailableExternally | Linkage::LinkOnce | Linkage::Weak => ir::Linkage::Weak,
        Linkage::Appending | Linkage::Internal => ir::Linkage::Internal,
    }
}
