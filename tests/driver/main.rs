//! Tests of the driver, written as users' programs: through the ICD loader, on a real Vulkan device.
//!
//! They are one binary, so that they link once and can be copied to another machine together with `libclutch.so`.

#![allow(clippy::undocumented_unsafe_blocks, reason = "nearly every OpenCL and GL call in a test is unsafe")]

mod api;
mod capture;
mod external;
mod gl;
pub mod harness;

mod builtins;
mod language;
mod programs;
