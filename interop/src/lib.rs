//! Sharing with OpenGL. This crate knows Vulkan and GL, and no OpenCL objects.
//!
//! A [`ShareGroup`] keeps a context of Clutch's own beside the application's. For each [`Shared`] object it makes a
//! Vulkan buffer or image, and a GL *twin* that lives in the same memory or, failing that, is kept equal through the
//! host. An [`Exchange`] copies between the application's objects and their twins, and passes those between the APIs.
//!
//! In the application's context, nothing here reads the error flag, makes a call that can fail on a valid object, or
//! leaves any state changed. All that needs more is done in Clutch's own context.

mod copy;
mod describe;
mod dma_buf;
mod error;
mod exchange;
mod fence;
mod format;
mod gl;
mod group;
mod identity;
mod name;
mod pair;
mod pending;
mod probe;
mod shape;
mod surface;
mod twin;
mod window;
mod worker;

pub use copy::CopyDirection;
pub use describe::Source;
pub use error::{Error, Result};
pub use exchange::Exchange;
pub use fence::Fence;
pub use group::{ShareGroup, Shared};
pub use identity::{Identity, Verdict};
pub use probe::probe;
pub use shape::{BUFFER_TEXTURE, Shape, image_kind, texture_target};
pub use twin::Route;
pub use window::{Handles, WindowSystem};
