//! Sharing with OpenGL. This crate knows Vulkan and GL, and no OpenCL objects.
//!
//! A [`ShareGroup`] keeps a context of Clutch's own beside the application's. For each [`Shared`] object it makes a
//! Vulkan buffer or image, and a GL *twin* that lives in the same memory or, failing that, is kept equal through the
//! host. A [`Transfer`] copies between the application's objects and their twins, and passes those between the APIs.
//!
//! In the application's context, nothing here reads the error flag, makes a call that can fail on a valid object, or
//! leaves any state changed. All that needs more is done in Clutch's own context.

mod copy;
mod describe;
mod dma_buf;
mod error;
mod fence;
mod format;
mod gl;
mod group;
mod identity;
mod pair;
mod probe;
mod surface;
mod timeline;
mod transfer;
mod twin;
mod window;
mod worker;

pub use copy::Direction;
pub use describe::{BUFFER_TEXTURE, Shape, Source, image_kind, texture_target};
pub use error::{Error, Result};
pub use fence::Fence;
pub use group::{ShareGroup, Shared};
pub use identity::{Identity, Verdict};
pub use probe::probe;
pub use transfer::Transfer;
pub use twin::Route;
pub use window::{Handles, WindowSystem};
