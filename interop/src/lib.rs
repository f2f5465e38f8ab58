//! Sharing with OpenGL. This crate knows Vulkan and GL, and no OpenCL objects.
//!
//! A [`ShareGroup`] keeps a context of Clutch's own beside the application's. For each [`Shared`] object it makes a
//! Vulkan buffer or image, and a GL *twin* that lives in the same memory or, failing that, is kept equal through the
//! host. [`ShareGroup::acquire`] and [`ShareGroup::release`] copy between the application's objects and their twins, and
//! pass those between the APIs.
//!
//! In the application's context, nothing here leaves any state changed, the error flags included. All that could fail
//! on a valid object is done in Clutch's own context.

mod contents;
mod copy;
mod describe;
mod descriptors;
mod dma_buf;
mod error;
mod exchange;
mod fence;
mod format;
mod gl;
mod group;
mod identity;
mod import_check;
mod label;
mod levels;
mod name;
mod original;
mod overlap;
mod pair;
mod pending;
mod probe;
mod shape;
mod shared;
mod surface;
mod twin;
mod window;
mod worker;

pub use describe::Source;
pub use error::{Error, Result};
pub use exchange::{Item, Timing};
pub use fence::Fence;
pub use gl::constant_name;
pub use group::{Mark, ShareGroup};
pub use identity::{Identity, Verdict};
pub use levels::has_levels;
pub use probe::probe;
pub use shape::{BUFFER_TEXTURE, Shape, image_kind, texture_target};
pub use shared::Shared;
pub use twin::Route;
pub use window::{Handles, WindowSystem};
