//! A module: reading it, running passes on it, and what needs its context or data layout.

use std::ffi::{CStr, c_uint};
use std::ptr::null_mut;

use super::{FUNCTION_INDEX, Shape, Type, Value, attribute_kind, copy, take};
use crate::Failure;
use crate::llvm::api::{Api, Ref};
use crate::llvm::codes::ValueKind;

/// A module, in a context of its own.
pub struct Module {
    context: Ref,
    raw: Ref,
}

impl Module {
    /// Reads bitcode. The `Api` is the proof that LLVM is loaded.
    pub fn parse(_: &Api, bitcode: &[u8]) -> Option<Module> {
        // Without a handler, LLVM ends the process when it meets an error.
        extern "C" fn ignore(_: Ref, _: Ref) {}
        let mut module = Module { context: call!(ContextCreate()), raw: null_mut() };
        call!(ContextSetDiagnosticHandler(module.context, ignore, null_mut()));
        call!(ContextSetDiscardValueNames(module.context, 1));
        let buffer = call!(CreateMemoryBufferWithMemoryRange(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr(), 0));
        let failed = call!(ParseBitcodeInContext2(module.context, buffer, &mut module.raw));
        call!(DisposeMemoryBuffer(buffer));
        (failed == 0).then_some(module)
    }

    /// Runs a pipeline in the syntax of `opt -passes`.
    pub fn run(&mut self, passes: &CStr) -> Result<(), Failure> {
        let options = call!(CreatePassBuilderOptions());
        let error = call!(RunPasses(self.raw, passes.as_ptr(), null_mut(), options));
        call!(DisposePassBuilderOptions(options));
        if error.is_null() {
            return Ok(());
        }
        let message = call!(GetErrorMessage(error));
        let failure = Failure::error(format_args!("LLVM refused a pass: {}", copy(message)));
        call!(DisposeErrorMessage(message));
        Err(failure)
    }

    pub fn text(&self) -> String {
        take(call!(PrintModuleToString(self.raw)))
    }

    pub fn functions(&self) -> impl Iterator<Item = Value<'_>> {
        let first = Value::new(call!(GetFirstFunction(self.raw)));
        std::iter::successors(first, |function| Value::new(call!(GetNextFunction(function.raw()))))
    }

    pub fn globals(&self) -> impl Iterator<Item = Value<'_>> {
        let first = Value::new(call!(GetFirstGlobal(self.raw)));
        std::iter::successors(first, |global| Value::new(call!(GetNextGlobal(global.raw()))))
    }

    /// The distance between the elements of an array of `ty`; zero for an incomplete type.
    pub fn size_of(&self, ty: Type<'_>) -> u64 {
        if ty.is_sized() { call!(ABISizeOfType(self.layout(), ty.raw())) } else { 0 }
    }

    pub fn align_of(&self, ty: Type<'_>) -> u32 {
        if ty.is_sized() { call!(ABIAlignmentOfType(self.layout(), ty.raw())) } else { 1 }
    }

    /// The offset and type of an element of an array, vector or struct.
    pub fn element<'m>(&self, ty: Type<'m>, index: u64) -> (u64, Type<'m>) {
        match ty.shape() {
            Shape::Struct(count) if index < count.into() => {
                let offset = call!(OffsetOfElement(self.layout(), ty.raw(), index as c_uint));
                (offset, Type::of(call!(StructGetTypeAtIndex(ty.raw(), index as c_uint))))
            }
            Shape::Array(element, _) | Shape::Vector(element, _) => {
                (self.size_of(element).wrapping_mul(index), element)
            }
            _ => panic!("{ty} has no element {index}"),
        }
    }

    /// The bits of a floating-point constant, with the payload of a NaN intact.
    pub fn float_bits(&self, value: Value<'_>, width: u32) -> u64 {
        value.require(&[ValueKind::Float]);
        assert!(matches!(value.ty().shape(), Shape::Float(bits) if bits == width));
        let integer = call!(IntTypeInContext(self.context, width));
        Value::of(call!(ConstBitCast(value.raw(), integer))).integer()
    }

    /// Makes the inliner take every call of `function`, or none.
    pub fn set_inlined(&self, function: Value<'_>, is_inlined: bool) {
        function.require(&[ValueKind::Function]);
        for name in ["optnone", "alwaysinline"] {
            call!(RemoveEnumAttributeAtIndex(function.raw(), FUNCTION_INDEX, attribute_kind(name)));
        }
        if is_inlined {
            let attribute = call!(CreateEnumAttribute(self.context, attribute_kind("alwaysinline"), 0));
            call!(AddAttributeAtIndex(function.raw(), FUNCTION_INDEX, attribute));
        }
    }

    /// The operands of the metadata node `name` of `function`.
    pub fn metadata<'m>(&self, function: Value<'m>, name: &str) -> Option<Vec<Value<'m>>> {
        function.require(&[ValueKind::Function]);
        let kind = self.metadata_kind(name);
        let mut count = 0;
        let entries = call!(GlobalCopyAllMetadata(function.raw(), &mut count));
        let index = (0..count as c_uint).find(|&index| call!(ValueMetadataEntriesGetKind(entries, index)) == kind);
        let node = index.map(|index| call!(ValueMetadataEntriesGetMetadata(entries, index)));
        call!(DisposeValueMetadataEntries(entries));
        let node = node?;
        Value::of(call!(MetadataAsValue(self.context, node))).node_operands()
    }

    pub fn instruction_metadata<'m>(&self, instruction: Value<'m>, name: &str) -> Option<Vec<Value<'m>>> {
        instruction.require(&[ValueKind::Instruction]);
        let kind = self.metadata_kind(name);
        Value::new(call!(GetMetadata(instruction.raw(), kind)))?.node_operands()
    }

    fn metadata_kind(&self, name: &str) -> c_uint {
        call!(GetMDKindIDInContext(self.context, name.as_ptr().cast(), name.len() as c_uint))
    }

    fn layout(&self) -> Ref {
        call!(GetModuleDataLayout(self.raw))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // The context owns the module.
        call!(ContextDispose(self.context));
    }
}
