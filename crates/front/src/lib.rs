//! The front half of the compiler: everything from the bytes that an application hands over to [`clutch_ir`].
//!
//! ```text
//! source ── clang ── bitcode ── llvm ──┐
//!                                      ├── Binary (object) ── link ── Binary (library or executable)
//! SPIR-V ─────────── spirv ────────────┘
//! ```

mod binary;
mod builder;
pub mod cache;
mod calls;
mod capabilities;
mod clang;
mod compile;
mod link;
mod llvm;
mod mangle;
mod opaque;
mod options;
mod portable;
mod printf;
mod spirv;
mod stack;

use std::fmt::{self, Display};

pub use self::spirv::{Il, IlOffer};
pub use binary::{Binary, BinaryKind, MAX_VARIABLE_BYTES};
pub use capabilities::{extensions, features, full_target, il_versions, opencl_version};
pub use clang::{Clang, Header};
pub use compile::{Step, compile, compile_library, show};
pub use link::link;
pub use options::{Options, Stage};
pub use portable::portable_source;
pub use printf::format_printf;

/// Why something could not be built, as text for the build log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub log: String,
}

impl Failure {
    pub fn new(log: impl Into<String>) -> Failure {
        Failure { log: log.into() }
    }

    /// A log of one line, in the style of clang's.
    pub fn error(cause: impl Display) -> Failure {
        Failure::new(format!("error: {cause}\n"))
    }

    /// This failure, following what was logged before it.
    fn after(self, log: &str) -> Failure {
        Failure::new(log.to_owned() + &self.log)
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.log)
    }
}

impl std::error::Error for Failure {}

/// The result of a successful step, with its warnings.
#[derive(Clone, Debug)]
pub struct Built {
    pub binary: Binary,
    pub log: String,
}
