//! Safe views of an LLVM module.
//!
//! LLVM's C API trusts its caller to pass the right kind of object, so each method here checks that first. A view
//! borrows its [`Module`], and passes, which free objects, need the module exclusively.

use std::ffi::{CStr, c_uint};
use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};

use super::api::{self, Api, Ref, Text};
use super::codes::{Linkage, Opcode, Ordering, Update, ValueKind};
use crate::Failure;

/// Calls the C API with live objects of one module.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let function = api::loaded().$name;
        // SAFETY: the views' lifetimes keep the objects alive, and the calling method has checked their kinds and any
        // index.
        unsafe { function($($argument),*) }
    }};
}

const FUNCTION_INDEX: c_uint = c_uint::MAX;
const SPIR_KERNEL_CONVENTION: c_uint = 76;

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

    /// Makes the inliner take every call of `function`.
    pub fn inline_always(&self, function: Value<'_>) {
        function.require(&[ValueKind::Function]);
        for name in ["optnone", "noinline"] {
            call!(RemoveEnumAttributeAtIndex(function.raw(), FUNCTION_INDEX, attribute_kind(name)));
        }
        let attribute = call!(CreateEnumAttribute(self.context, attribute_kind("alwaysinline"), 0));
        call!(AddAttributeAtIndex(function.raw(), FUNCTION_INDEX, attribute));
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

macro_rules! views {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name<'m>(NonNull<std::ffi::c_void>, PhantomData<&'m Module>);

        impl $name<'_> {
            fn new(raw: Ref) -> Option<Self> {
                NonNull::new(raw).map(|raw| $name(raw, PhantomData))
            }

            fn of(raw: Ref) -> Self {
                Self::new(raw).expect("LLVM returns an object")
            }

            fn raw(self) -> Ref {
                self.0.as_ptr()
            }
        }
    )*};
}

views! {
    Type,
    /// A constant, global, function, parameter, instruction or piece of metadata.
    Value,
    Block
}

/// What a [`Type`] is made of.
#[derive(Clone, Copy)]
pub enum Shape<'m> {
    Void,
    Int(u32),
    Float(u32),
    /// A pointer into the address space with this number.
    Pointer(u32),
    Vector(Type<'m>, u32),
    Array(Type<'m>, u64),
    /// A struct with this many fields.
    Struct(u32),
    /// An image, sampler, event or the like. Its text tells which.
    Opaque,
    Other,
}

impl<'m> Type<'m> {
    pub fn shape(self) -> Shape<'m> {
        let element = || Type::of(call!(GetElementType(self.raw())));
        match call!(GetTypeKind(self.raw())) {
            0 => Shape::Void,
            1 => Shape::Float(16),
            2 => Shape::Float(32),
            3 => Shape::Float(64),
            8 => Shape::Int(call!(GetIntTypeWidth(self.raw()))),
            10 => Shape::Struct(call!(CountStructElementTypes(self.raw()))),
            11 => Shape::Array(element(), call!(GetArrayLength2(self.raw()))),
            12 => Shape::Pointer(call!(GetPointerAddressSpace(self.raw()))),
            13 => Shape::Vector(element(), call!(GetVectorSize(self.raw()))),
            20 => Shape::Opaque,
            _ => Shape::Other,
        }
    }

    fn is_sized(self) -> bool {
        call!(TypeIsSized(self.raw())) != 0
    }
}

impl std::fmt::Display for Type<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&take(call!(PrintTypeToString(self.raw()))))
    }
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(take(call!(PrintValueToString(self.raw()))).trim())
    }
}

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

const SYMBOL: &[ValueKind] = &[ValueKind::Function, ValueKind::Global];

/// Constants and metadata.
impl<'m> Value<'m> {
    pub fn kind(self) -> ValueKind {
        ValueKind::from_code(call!(GetValueKind(self.raw())))
    }

    pub fn ty(self) -> Type<'m> {
        Type::of(call!(TypeOf(self.raw())))
    }

    /// The value of an integer constant, zero-extended.
    pub fn integer(self) -> u64 {
        self.require(&[ValueKind::Int]);
        assert!(matches!(self.ty().shape(), Shape::Int(..=64)));
        call!(ConstIntGetZExtValue(self.raw()))
    }

    /// The low and high halves of a 128-bit constant, which the C API shows only as text.
    pub fn halves(self) -> [u64; 2] {
        self.require(&[ValueKind::Int]);
        let number = self.to_string().strip_prefix("i128 ").and_then(|digits| digits.parse::<i128>().ok());
        [0, 64].map(|shift| (number.expect("the constant has 128 bits") >> shift) as u64)
    }

    /// An element of a constant vector, array or struct.
    pub fn constant_element(self, index: u32) -> Option<Value<'m>> {
        let is_constant = !matches!(self.kind(), ValueKind::Instruction | ValueKind::Metadata | ValueKind::Other);
        assert!(is_constant && matches!(self.ty().shape(), Shape::Vector(..) | Shape::Array(..) | Shape::Struct(_)));
        Value::new(call!(GetAggregateElement(self.raw(), index)))
    }

    /// The text of a metadata string; empty for anything else.
    pub fn string(self) -> String {
        let mut length = 0;
        let text = call!(GetMDString(self.raw(), &mut length));
        copy_counted(text, length as usize)
    }

    /// The operands of a metadata node, unless this is something else or one of them is null.
    pub fn node_operands(self) -> Option<Vec<Value<'m>>> {
        let node = Value::new(call!(IsAMDNode(self.raw())))?.raw();
        (0..call!(GetNumOperands(node)) as c_uint).map(|index| Value::new(call!(GetOperand(node, index)))).collect()
    }

    fn require(self, kinds: &[ValueKind]) {
        assert!(kinds.contains(&self.kind()), "{self} is not one of {kinds:?}");
    }
}

/// Functions and global variables.
impl<'m> Value<'m> {
    pub fn name(self) -> String {
        let mut length = 0;
        let name = call!(GetValueName2(self.raw(), &mut length));
        copy_counted(name, length)
    }

    pub fn is_declaration(self) -> bool {
        self.require(SYMBOL);
        call!(IsDeclaration(self.raw())) != 0
    }

    pub fn linkage(self) -> Linkage {
        self.require(SYMBOL);
        Linkage::from_code(call!(GetLinkage(self.raw())))
    }

    /// Hides a definition from other modules, so that it goes away once nothing uses it.
    pub fn internalize(self) {
        self.require(SYMBOL);
        call!(SetComdat(self.raw(), null_mut()));
        call!(SetLinkage(self.raw(), Linkage::INTERNAL_CODE));
    }

    /// The type of a variable's contents.
    pub fn content_type(self) -> Type<'m> {
        self.require(&[ValueKind::Global]);
        Type::of(call!(GlobalGetValueType(self.raw())))
    }

    pub fn initializer(self) -> Option<Value<'m>> {
        self.require(&[ValueKind::Global]);
        Value::new(call!(GetInitializer(self.raw())))
    }

    pub fn is_kernel(self) -> bool {
        self.kind() == ValueKind::Function && call!(GetFunctionCallConv(self.raw())) == SPIR_KERNEL_CONVENTION
    }

    pub fn return_type(self) -> Type<'m> {
        self.require(&[ValueKind::Function]);
        let signature = call!(GlobalGetValueType(self.raw()));
        Type::of(call!(GetReturnType(signature)))
    }

    pub fn parameters(self) -> impl Iterator<Item = Value<'m>> {
        self.require(&[ValueKind::Function]);
        (0..call!(CountParams(self.raw()))).map(move |index| Value::of(call!(GetParam(self.raw(), index))))
    }

    /// The type and stated alignment of the struct that a pointer parameter stands for, if it is passed by value.
    pub fn by_value(self, parameter: usize) -> Option<(Type<'m>, Option<u32>)> {
        let index = parameter as c_uint + 1;
        let (ty, align) = (self.attribute(index, "byval")?, self.attribute(index, "align"));
        Some((
            Type::of(call!(GetTypeAttributeValue(ty))),
            align.map(|align| call!(GetEnumAttributeValue(align)) as u32),
        ))
    }

    pub fn is_noinline(self) -> bool {
        self.attribute(FUNCTION_INDEX, "noinline").is_some()
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'m>> {
        self.require(&[ValueKind::Function]);
        let first = Block::new(call!(GetFirstBasicBlock(self.raw())));
        std::iter::successors(first, |block| Block::new(call!(GetNextBasicBlock(block.raw()))))
    }

    fn attribute(self, index: c_uint, name: &str) -> Option<Ref> {
        self.require(&[ValueKind::Function]);
        Some(call!(GetEnumAttributeAtIndex(self.raw(), index, attribute_kind(name)))).filter(|found| !found.is_null())
    }
}

/// Instructions and constant expressions.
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

fn attribute_kind(name: &str) -> c_uint {
    call!(GetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

fn copy(text: Text) -> String {
    // SAFETY: LLVM has just returned this terminated string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

fn copy_counted(text: Text, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    // SAFETY: LLVM has just returned this string with its length.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text.cast(), length) }).into_owned()
}

/// Copies and frees a message.
fn take(message: Text) -> String {
    let text = copy(message);
    call!(DisposeMessage(message));
    text
}
