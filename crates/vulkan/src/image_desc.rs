//! The kind, format and size of an image.

use crate::{Extent, Format};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    D1,
    D1Array,
    D2,
    D2Array,
    D3,
}

impl ImageKind {
    pub fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ImageDesc {
    pub kind: ImageKind,
    pub format: &'static Format,
    /// Width, height and depth, each at least 1. The layers of an array, a 1D one too, count as its depth.
    pub size: [u32; 3],
    /// No shader writes it, so it needs no storage usage. Newer lavapipe compiles every storage operation for each new
    /// format that has that usage, which takes seconds.
    pub read_only: bool,
}

impl ImageDesc {
    /// The whole image as a transfer sees it.
    pub fn extent(&self) -> Extent {
        self.format.extent(self.size)
    }
}
