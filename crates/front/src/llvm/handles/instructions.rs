//! Blocks, instructions and constant expressions.

use std::ffi::c_uint;

use super::{Block, Type, Value, attribute_kind};
use crate::llvm::api;
use crate::llvm::codes::{Opcode, Ordering, Update, ValueKind};

impl<'m> Block<'m> {
    pub fn instructions(self) -> impl Iterator<Item = Value<'m>> {
        let first = Value::new(call!(GetFirstInstruction(self.raw())));
        std::iter::successors(first, |instruction| Value::new(call!(GetNextInstruction(instruction.raw()))))
    }

    /// Where the block's last instruction may jump. A switch's default comes first.
    pub fn successors(self) -> impl DoubleEndedIterator<Item = Block<'m>> {
        let end = Value::of(call!(GetBasicBlockTerminator(self.raw())));
        (0..call!(GetNumSuccessors(end.raw()))).map(move |index| Block::of(call!(GetSuccessor(end.raw(), index))))
    }
}

impl<'m> Value<'m> {
    pub fn opcode(self) -> Opcode {
        Opcode::from_code(match self.kind() {
            ValueKind::Instruction => call!(GetInstructionOpcode(self.raw())),
            ValueKind::Expression => call!(GetConstOpcode(self.raw())),
            _ => 0,
        })
    }

    /// A call's last operand is its callee.
    pub fn operands(self) -> impl DoubleEndedIterator<Item = Value<'m>> + ExactSizeIterator {
        self.require(&[ValueKind::Instruction, ValueKind::Expression]);
        let count = call!(GetNumOperands(self.raw())) as c_uint;
        (0..count).map(move |index| Value::of(call!(GetOperand(self.raw(), index))))
    }

    pub fn operand(self, index: usize) -> Value<'m> {
        assert!(index < self.operands().len());
        Value::of(call!(GetOperand(self.raw(), index as c_uint)))
    }

    /// What a call calls.
    pub fn callee(self) -> Option<Value<'m>> {
        (self.opcode() == Opcode::Call).then(|| self.operand(self.operands().len() - 1))
    }

    /// The alignment of a variable or of an access. Zero if a global does not state one.
    pub fn alignment(self) -> u32 {
        if self.kind() != ValueKind::Global {
            self.require_opcode(&[Opcode::Alloca, Opcode::Load, Opcode::Store]);
        }
        call!(GetAlignment(self.raw()))
    }

    /// The alignment that a call states for a pointer argument.
    pub fn argument_alignment(self, argument: u32) -> u32 {
        self.require_opcode(&[Opcode::Call]);
        let kind = attribute_kind("align");
        let attribute = call!(GetCallSiteEnumAttribute(self.raw(), argument + 1, kind));
        if attribute.is_null() { 1 } else { call!(GetEnumAttributeValue(attribute)) as u32 }
    }

    pub fn is_volatile(self) -> bool {
        self.require_opcode(&[Opcode::Load, Opcode::Store]);
        call!(GetVolatile(self.raw())) != 0
    }

    /// The ordering of an access. That of a `cmpxchg` is the one on success.
    pub fn ordering(self) -> Ordering {
        self.require_opcode(&[Opcode::Load, Opcode::Store, Opcode::AtomicUpdate, Opcode::CompareExchange]);
        Ordering::from_code(match self.opcode() {
            Opcode::CompareExchange => call!(GetCmpXchgSuccessOrdering(self.raw())),
            _ => call!(GetOrdering(self.raw())),
        })
    }

    pub fn update(self) -> Update {
        self.require_opcode(&[Opcode::AtomicUpdate]);
        Update::from_code(call!(GetAtomicRMWBinOp(self.raw())))
    }

    /// The `LLVMIntPredicate` or `LLVMRealPredicate` of a comparison.
    pub fn predicate(self) -> u32 {
        self.require_opcode(&[Opcode::ICmp, Opcode::FCmp]);
        match self.opcode() {
            Opcode::ICmp => call!(GetICmpPredicate(self.raw())),
            _ => call!(GetFCmpPredicate(self.raw())),
        }
    }

    /// The type that an `alloca` makes room for, or that a `getelementptr` indexes.
    pub fn subject_type(self) -> Type<'m> {
        self.require_opcode(&[Opcode::Alloca, Opcode::GetElementPtr]);
        Type::of(match self.opcode() {
            Opcode::Alloca => call!(GetAllocatedType(self.raw())),
            _ => call!(GetGEPSourceElementType(self.raw())),
        })
    }

    /// The lanes that a shuffle picks; `None` where it does not matter.
    pub fn mask(self) -> impl Iterator<Item = Option<u32>> {
        self.require(&[ValueKind::Instruction]);
        self.require_opcode(&[Opcode::ShuffleVector]);
        (0..call!(GetNumMaskElements(self.raw())))
            .map(move |lane| call!(GetMaskValue(self.raw(), lane)).try_into().ok())
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> &'m [u32] {
        self.require_opcode(&[Opcode::ExtractValue, Opcode::InsertValue]);
        let (first, count) = (call!(GetIndices(self.raw())), call!(GetNumIndices(self.raw())));
        // SAFETY: the instruction owns that many indices, at least one.
        unsafe { std::slice::from_raw_parts(first, count as usize) }
    }

    /// The predecessors of a phi, each with the value that it brings.
    pub fn incoming(self) -> impl Iterator<Item = (Block<'m>, Value<'m>)> {
        self.require_opcode(&[Opcode::Phi]);
        let block = move |index| Block::of(call!(GetIncomingBlock(self.raw(), index)));
        (0..).zip(self.operands()).map(move |(index, value)| (block(index), value))
    }

    /// The value that takes a switch to its successor with this index.
    pub fn case(self, successor: usize) -> Value<'m> {
        self.require_opcode(&[Opcode::Switch]);
        assert!((1..call!(GetNumSuccessors(self.raw())) as usize).contains(&successor));
        match api::loaded().GetSwitchCaseValue {
            // SAFETY: the instruction is a live switch, and it has this case.
            Some(case_value) => Value::of(unsafe { case_value(self.raw(), successor as c_uint) }),
            None => self.operand(2 * successor),
        }
    }

    fn require_opcode(self, opcodes: &[Opcode]) {
        assert!(opcodes.contains(&self.opcode()), "{self} is not one of {opcodes:?}");
    }
}
