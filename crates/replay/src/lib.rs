//! Repeats a capture: as an ordinary client of any OpenCL driver, or as a C program that is one.

mod commands;
mod compare;
mod describe;
mod driver;
mod dump;
mod export;
mod objects;
mod play;
mod programs;
mod shared_memory;

pub use describe::describe;
pub use driver::Driver;
pub use dump::Levels;
pub use export::export;
pub use play::{Options, Report, play};
