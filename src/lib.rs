//! Clutch: an OpenCL 3.0 driver on Vulkan that shares memory with OpenGL.
//!
//! This library is an ICD. The loader finds it through the two symbols in `api::icd`, and calls everything else through
//! the dispatch table there. `docs/architecture.md` follows a call from here to the device.

mod api;
mod recorder;
mod runtime;
