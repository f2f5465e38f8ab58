//! Buffers and images, as commands use them.

use std::sync::Arc;

use crate::memory::Memory;
use crate::{Buffer, Image};

#[derive(Clone)]
pub enum Resource {
    Buffer(Arc<Buffer>),
    Image(Arc<Image>),
}

/// A resource and what a command does to it.
#[derive(Clone)]
pub struct Use {
    pub resource: Resource,
    pub writes: bool,
}

impl Resource {
    pub(crate) fn memory(&self) -> &Memory {
        match self {
            Self::Buffer(buffer) => &buffer.memory,
            Self::Image(image) => &image.memory,
        }
    }

    /// Tells the resource from every other that lives at the same time. It is never 0.
    pub(crate) fn id(&self) -> usize {
        match self {
            Self::Buffer(buffer) => Arc::as_ptr(buffer).addr(),
            Self::Image(image) => Arc::as_ptr(image).addr(),
        }
    }
}
