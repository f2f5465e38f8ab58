//! Program binaries.
//!
//! | Bytes | Contents |
//! |---|---|
//! | 8 | [`Binary::MAGIC`] |
//! | 4 | The version of the format, little-endian |
//! | 32 | The BLAKE3 hash of the rest |
//! | the rest | The [`BinaryKind`] and the [`Module`], in postcard's encoding |

use std::sync::Arc;

use clutch_ir::{EntityRef, Module, Op};
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::calls::{self, Caller};

const VERSION: u32 = 1;

/// The size of the largest variable, in any address space. It is `CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE`.
pub const MAX_VARIABLE_BYTES: u64 = 256 << 20;

/// The value of `CL_PROGRAM_BINARY_TYPE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryKind {
    Object,
    Library,
    Executable,
}

/// A module that passes [`Module::verify`], has no recursion, and is within the limits of size.
#[derive(Clone, Debug)]
pub struct Binary {
    kind: BinaryKind,
    module: Arc<Module>,
}

impl Binary {
    /// How every stored binary starts.
    pub const MAGIC: &[u8] = b"\x7fCLUTCH\n";

    pub(crate) fn new(kind: BinaryKind, module: impl Into<Arc<Module>>) -> Result<Binary, Failure> {
        let module = module.into();
        module.verify().map_err(|cause| Failure::error(format_args!("the program is not well-formed: {cause}")))?;
        check_sizes(&module)?;
        check_calls(&module)?;
        Ok(Binary { kind, module })
    }

    pub(crate) fn with_kind(&self, kind: BinaryKind) -> Binary {
        Binary { kind, module: self.module.clone() }
    }

    pub fn kind(&self) -> BinaryKind {
        self.kind
    }

    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// The bytes of `CL_PROGRAM_BINARIES`.
    pub fn to_bytes(&self) -> Vec<u8> {
        seal(&postcard::to_stdvec(&(self.kind, &*self.module)).expect("a module holds only what postcard encodes"))
    }

    /// A failure stands for `CL_INVALID_BINARY`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Binary, Failure> {
        let damaged = |cause: &str| Failure::error(format_args!("the program binary is damaged: {cause}"));
        let rest =
            bytes.strip_prefix(Binary::MAGIC).ok_or_else(|| Failure::error("this is not a Clutch program binary"))?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(|| damaged("it ends early"))?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            let cause =
                format!("the program binary has format {version}, and this Clutch reads formats up to {VERSION}");
            return Err(Failure::error(cause));
        }
        let (checksum, contents) = rest.split_first_chunk().ok_or_else(|| damaged("it ends early"))?;
        if blake3::hash(contents) != *checksum {
            return Err(damaged("its checksum does not match"));
        }
        let (kind, module): (_, Module) =
            postcard::from_bytes(contents).map_err(|error| damaged(&error.to_string()))?;
        Binary::new(kind, module)
    }
}

fn seal(contents: &[u8]) -> Vec<u8> {
    [Binary::MAGIC, &VERSION.to_le_bytes()[..], blake3::hash(contents).as_bytes(), contents].concat()
}

/// Refuses a variable that is too large, before anything is allocated for it.
pub(crate) fn check_size(bytes: u64) -> Result<(), String> {
    if bytes > MAX_VARIABLE_BYTES {
        return Err(format!("a variable needs {bytes} bytes, and the limit is {MAX_VARIABLE_BYTES}"));
    }
    Ok(())
}

fn check_sizes(module: &Module) -> Result<(), Failure> {
    let globals = module.globals.values().map(|global| (&global.name, global.bytes.max(global.align.into())));
    let slots = module.functions.values().flat_map(|function| {
        let slots = function.body.iter().flat_map(|body| body.slots.values());
        slots.map(|slot| (&function.name, slot.bytes.max(slot.align.into())))
    });
    let check = |(name, bytes)| check_size(bytes).map_err(|cause| Failure::error(format_args!("in '{name}': {cause}")));
    globals.chain(slots).try_for_each(check)
}

fn check_calls(module: &Module) -> Result<(), Failure> {
    let callers = module.functions.values().map(|function| {
        let mut caller = Caller { name: function.name.clone(), callees: Vec::new() };
        let Some(body) = &function.body else { return caller };
        for &value in body.blocks.values().flat_map(|block| &block.insts) {
            if let Op::Call(callee) = body.values[value].op {
                caller.callees.push(callee.index());
            }
        }
        caller
    });
    calls::callees_first(&callers.collect::<Vec<_>>()).map(drop)
}
