//! Optimizes clang's bitcode with the system's libLLVM, and reads the result into the IR.

mod api;
mod atomics;
mod calls;
mod codes;
mod function;
mod handles;
mod instruction;
mod intrinsics;
mod kernel;
mod optimize;
mod read;
mod symbols;
mod types;
mod wide;

pub use api::load;
pub use handles::Module;
pub use optimize::{Exports, optimize};
pub use read::read;

/// The error says what is wrong, without saying where.
type Result<T> = std::result::Result<T, String>;

fn unsupported<T>(construct: impl std::fmt::Display) -> Result<T> {
    Err(format!("{construct} is not supported"))
}
