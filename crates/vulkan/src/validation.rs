//! How much of Vulkan the validation layer knows, if that is on.

use std::sync::OnceLock;

static VERSION: OnceLock<u32> = OnceLock::new();

pub fn note_version(version: u32) {
    VERSION.get_or_init(|| version);
}

/// Whether what came with this version of Vulkan can be used. An older layer would take it for a fault.
pub fn knows(version: u32) -> bool {
    VERSION.get().is_none_or(|&known| known >= version)
}
