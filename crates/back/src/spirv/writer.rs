//! Assembles the words of a SPIR-V module, declaring each type, constant and capability once.

use std::collections::BTreeSet;

use clutch_ir::{Scalar, Type};
use rspirv::spirv::{Capability, Decoration, MAGIC_NUMBER, Op, StorageClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub type Id = u32;

const VERSION_1_5: u32 = 0x0001_0500;

/// The parts of a module that grow while its function is written, in the order that they are stored in.
#[derive(Default)]
pub struct Writer {
    capabilities: BTreeSet<u32>,
    /// The variables outside the function.
    pub interface: Vec<Id>,
    annotations: Vec<u32>,
    declarations: Vec<u32>,
    variables: Vec<u32>,
    pub code: Vec<u32>,
    declared: FxHashMap<SmallVec<[u32; 6]>, Id>,
    last_id: Id,
}

pub fn push(section: &mut Vec<u32>, op: Op, parts: &[&[u32]]) {
    let count = 1 + parts.iter().map(|part| part.len() as u32).sum::<u32>();
    section.push(count << 16 | op as u32);
    parts.iter().for_each(|part| section.extend_from_slice(part));
}

pub fn string(text: &str) -> Vec<u32> {
    let word =
        |index: usize| text.bytes().skip(4 * index).take(4).rev().fold(0, |word, byte| word << 8 | u32::from(byte));
    (0..=text.len() / 4).map(word).collect()
}

impl Writer {
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability as u32);
    }

    pub fn requires(&self, capability: Capability) -> bool {
        self.capabilities.contains(&(capability as u32))
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        push(&mut self.annotations, Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    /// Declares a type, or with `ty` a value, that is distinct from all others.
    pub fn declare_new(&mut self, op: Op, ty: Option<Id>, operands: &[u32]) -> Id {
        let id = self.id();
        push(&mut self.declarations, op, &[ty.as_slice(), &[id], operands]);
        id
    }

    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: &[u32]) -> Id {
        let key = [op as u32].into_iter().chain(ty).chain(operands.iter().copied()).collect();
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.declare_new(op, ty, operands);
        self.declared.insert(key, id);
        id
    }

    /// Integers are unsigned, and a pointer is its address.
    pub fn ty(&mut self, ty: Type) -> Id {
        if ty.is_vector() {
            let lane = self.ty(ty.lane());
            return self.declare(Op::TypeVector, None, &[lane, ty.lanes.into()]);
        }
        match ty.scalar {
            Scalar::I8 => self.require(Capability::Int8),
            Scalar::I16 => self.require(Capability::Int16),
            Scalar::I64 | Scalar::Ptr(_) => self.require(Capability::Int64),
            Scalar::F16 => self.require(Capability::Float16),
            Scalar::F64 => self.require(Capability::Float64),
            Scalar::Void | Scalar::Bool | Scalar::I32 | Scalar::F32 => {}
        }
        match ty.scalar {
            Scalar::Void => self.declare(Op::TypeVoid, None, &[]),
            Scalar::Bool => self.declare(Op::TypeBool, None, &[]),
            _ if ty.is_float() => self.declare(Op::TypeFloat, None, &[ty.bits()]),
            _ => self.declare(Op::TypeInt, None, &[ty.bits(), 0]),
        }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare(Op::TypePointer, None, &[class as u32, pointee])
    }

    /// A struct with an explicit layout, from its members' types and offsets.
    pub fn block(&mut self, members: &[(Id, u32)]) -> Id {
        let types: Vec<Id> = members.iter().map(|&(ty, _)| ty).collect();
        let block = self.declare_new(Op::TypeStruct, None, &types);
        self.decorate(block, Decoration::Block, &[]);
        for (index, &(_, offset)) in (0..).zip(members) {
            push(&mut self.annotations, Op::MemberDecorate, &[&[block, index, Decoration::Offset as u32, offset]]);
        }
        block
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let id = Some(self.ty(ty));
        match ty.bits() {
            1 => self.declare(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, id, &[]),
            64 => self.declare(Op::Constant, id, &[bits as u32, (bits >> 32) as u32]),
            _ => self.declare(Op::Constant, id, &[bits as u32]),
        }
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.constant(Type::I32, value.into())
    }

    /// An operation on two words that are known when the pipeline is made.
    pub fn constant_op(&mut self, op: Op, a: Id, b: Id) -> Id {
        let ty = self.ty(Type::I32);
        self.declare(Op::SpecConstantOp, Some(ty), &[op as u32, a, b])
    }

    pub fn variable(&mut self, class: StorageClass, pointee: Id) -> Id {
        let ty = self.pointer(class, pointee);
        if class == StorageClass::Function {
            let id = self.id();
            push(&mut self.variables, Op::Variable, &[&[ty, id, class as u32]]);
            return id;
        }
        let id = self.declare_new(Op::Variable, Some(ty), &[class as u32]);
        self.interface.push(id);
        id
    }

    /// Adds an instruction with a result to the function.
    pub fn value_of(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        push(&mut self.code, op, &[&[ty, id], operands]);
        id
    }

    pub fn value(&mut self, op: Op, ty: Type, operands: &[u32]) -> Id {
        let ty = self.ty(ty);
        self.value_of(op, ty, operands)
    }

    /// Adds an instruction without a result to the function.
    pub fn statement(&mut self, op: Op, operands: &[u32]) {
        push(&mut self.code, op, &[operands]);
    }

    /// The module. `preamble` is all that lies between the capabilities and the annotations.
    pub fn finish(mut self, main: Id, preamble: &[u32]) -> Vec<u32> {
        let void = self.ty(Type::VOID);
        let signature = self.declare(Op::TypeFunction, None, &[void]);
        let entry = self.id();
        let mut words = vec![MAGIC_NUMBER, VERSION_1_5, 0, self.last_id + 1, 0];
        self.capabilities.iter().for_each(|&capability| push(&mut words, Op::Capability, &[&[capability]]));
        words.extend([preamble, &self.annotations, &self.declarations].concat());
        push(&mut words, Op::Function, &[&[void, main, 0, signature]]);
        push(&mut words, Op::Label, &[&[entry]]);
        words.extend(self.variables.into_iter().chain(self.code));
        push(&mut words, Op::FunctionEnd, &[]);
        words
    }
}
