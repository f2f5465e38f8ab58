//! What a program did with OpenCL, as data: the capture file and the timeline file.
//!
//! This crate knows neither the driver's objects nor an OpenCL loader. `docs/capture.md` describes the format.

#![forbid(unsafe_code)]

mod frames;
mod output;
mod reader;
mod record;
mod signal;
mod step;
mod timeline;
mod writer;

pub use frames::Frames;
pub use output::Output;
pub use reader::{Error, Reader};
pub use record::BLOCK_BYTES;
pub use signal::Signal;
pub use step::*;
pub use timeline::{Slice, Timeline};
pub use writer::Writer;
