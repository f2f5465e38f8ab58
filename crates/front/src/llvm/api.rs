//! The part of LLVM's C API that Clutch calls, loaded at run time.
//!
//! The process may hold other versions of LLVM, such as Mesa's. This one is opened with `RTLD_LOCAL` and its symbols
//! are versioned, so they never meet.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use crate::{Clang, Failure};

/// Any of LLVM's opaque references.
pub type Ref = *mut c_void;
pub type Bool = c_int;
pub type Text = *const c_char;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            /// Since LLVM 22, where the values of a switch's cases are no longer its operands.
            pub GetSwitchCaseValue: Option<unsafe extern "C" fn(Ref, c_uint) -> Ref>,
            _library: Library,
        }

        impl Api {
            fn open(path: &Path) -> Result<Api, libloading::Error> {
                // SAFETY: libLLVM's initializers only set up its own state. The signatures are those of `llvm-c/*.h`,
                // and the library lives as long as the pointers into it.
                unsafe {
                    // Two copies of one version would share their symbols, so one that is loaded already comes first.
                    let library = Library::open(path.file_name(), RTLD_LAZY | RTLD_LOCAL | libc::RTLD_NOLOAD)
                        .or_else(|_| Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL))?;
                    Ok(Api {
                        $($name: *library.get(concat!("LLVM", stringify!($name), "\0").as_bytes())?,)*
                        GetSwitchCaseValue: library.get(b"LLVMGetSwitchCaseValue\0").ok().map(|symbol| *symbol),
                        _library: library,
                    })
                }
            }
        }
    };
}

api! {
    ContextCreate() -> Ref;
    ContextDispose(Ref);
    ContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, Ref), Ref);
    ContextSetDiscardValueNames(Ref, Bool);
    CreateMemoryBufferWithMemoryRange(Text, usize, Text, Bool) -> Ref;
    DisposeMemoryBuffer(Ref);
    ParseBitcodeInContext2(Ref, Ref, *mut Ref) -> Bool;
    DisposeMessage(Text);
    PrintModuleToString(Ref) -> Text;
    PrintTypeToString(Ref) -> Text;
    PrintValueToString(Ref) -> Text;

    CreatePassBuilderOptions() -> Ref;
    DisposePassBuilderOptions(Ref);
    RunPasses(Ref, Text, Ref, Ref) -> Ref;
    GetErrorMessage(Ref) -> Text;
    DisposeErrorMessage(Text);

    GetModuleDataLayout(Ref) -> Ref;
    ABISizeOfType(Ref, Ref) -> u64;
    ABIAlignmentOfType(Ref, Ref) -> c_uint;
    OffsetOfElement(Ref, Ref, c_uint) -> u64;

    GetTypeKind(Ref) -> c_uint;
    GetIntTypeWidth(Ref) -> c_uint;
    GetPointerAddressSpace(Ref) -> c_uint;
    GetElementType(Ref) -> Ref;
    GetVectorSize(Ref) -> c_uint;
    GetArrayLength2(Ref) -> u64;
    CountStructElementTypes(Ref) -> c_uint;
    StructGetTypeAtIndex(Ref, c_uint) -> Ref;
    GetReturnType(Ref) -> Ref;
    TypeIsSized(Ref) -> Bool;

    TypeOf(Ref) -> Ref;
    GetValueKind(Ref) -> c_uint;
    GetValueName2(Ref, *mut usize) -> Text;
    GetNumOperands(Ref) -> c_int;
    GetOperand(Ref, c_uint) -> Ref;
    ConstIntGetZExtValue(Ref) -> u64;
    ConstBitCast(Ref, Ref) -> Ref;
    IntTypeInContext(Ref, c_uint) -> Ref;
    GetAggregateElement(Ref, c_uint) -> Ref;
    GetConstOpcode(Ref) -> c_uint;

    GetFirstFunction(Ref) -> Ref;
    GetNextFunction(Ref) -> Ref;
    GetFirstGlobal(Ref) -> Ref;
    GetNextGlobal(Ref) -> Ref;
    IsDeclaration(Ref) -> Bool;
    GetLinkage(Ref) -> c_uint;
    SetLinkage(Ref, c_uint);
    SetComdat(Ref, Ref);
    GetAlignment(Ref) -> c_uint;
    GlobalGetValueType(Ref) -> Ref;
    GetInitializer(Ref) -> Ref;
    GetFunctionCallConv(Ref) -> c_uint;
    CountParams(Ref) -> c_uint;
    GetParam(Ref, c_uint) -> Ref;

    GetEnumAttributeKindForName(Text, usize) -> c_uint;
    CreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    AddAttributeAtIndex(Ref, c_uint, Ref);
    GetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    RemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    GetCallSiteEnumAttribute(Ref, c_uint, c_uint) -> Ref;
    GetEnumAttributeValue(Ref) -> u64;
    GetTypeAttributeValue(Ref) -> Ref;

    GetMDKindIDInContext(Ref, Text, c_uint) -> c_uint;
    GlobalCopyAllMetadata(Ref, *mut usize) -> Ref;
    ValueMetadataEntriesGetKind(Ref, c_uint) -> c_uint;
    ValueMetadataEntriesGetMetadata(Ref, c_uint) -> Ref;
    DisposeValueMetadataEntries(Ref);
    MetadataAsValue(Ref, Ref) -> Ref;
    GetMetadata(Ref, c_uint) -> Ref;
    IsAMDNode(Ref) -> Ref;
    GetMDString(Ref, *mut c_uint) -> Text;

    GetFirstBasicBlock(Ref) -> Ref;
    GetNextBasicBlock(Ref) -> Ref;
    GetFirstInstruction(Ref) -> Ref;
    GetBasicBlockTerminator(Ref) -> Ref;
    GetNextInstruction(Ref) -> Ref;
    GetInstructionOpcode(Ref) -> c_uint;
    GetICmpPredicate(Ref) -> c_uint;
    GetFCmpPredicate(Ref) -> c_uint;
    GetNumSuccessors(Ref) -> c_uint;
    GetSuccessor(Ref, c_uint) -> Ref;
    GetIncomingBlock(Ref, c_uint) -> Ref;
    GetAllocatedType(Ref) -> Ref;
    GetGEPSourceElementType(Ref) -> Ref;
    GetVolatile(Ref) -> Bool;
    GetOrdering(Ref) -> c_uint;
    GetCmpXchgSuccessOrdering(Ref) -> c_uint;
    GetAtomicRMWBinOp(Ref) -> c_uint;
    GetNumMaskElements(Ref) -> c_uint;
    GetMaskValue(Ref, c_uint) -> c_int;
    GetNumIndices(Ref) -> c_uint;
    GetIndices(Ref) -> *const c_uint;
}

static API: OnceLock<Result<Api, Failure>> = OnceLock::new();

/// Loads the libLLVM of `clang`, for the life of the process.
pub fn load(clang: &Clang) -> Result<&'static Api, Failure> {
    let open = || {
        let mut errors = Vec::new();
        let candidates = clang.llvm_candidates();
        candidates.iter().find_map(|path| Api::open(path).map_err(|error| errors.push(error)).ok()).ok_or_else(|| {
            let (version, cause) = (clang.version(), &errors[0]);
            Failure::new(format!("cannot load libLLVM {version} ({cause}): install the package libllvm{version}"))
        })
    };
    API.get_or_init(open).as_ref().map_err(Failure::clone)
}

/// The loaded library. Whoever holds an LLVM object has been through [`load`].
pub fn loaded() -> &'static Api {
    API.get().and_then(|api| api.as_ref().ok()).expect("libLLVM is loaded")
}
