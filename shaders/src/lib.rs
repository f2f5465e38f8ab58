//! The OpenCL C built-in library. Its sources are in `library/`, and `docs/built-ins.md` describes them.
//!
//! They are compiled when Clutch is built, so a program binary runs where there is no clang.

/// The library, as `clutch_ir::Archive` encodes it.
pub static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.bin"));
