//! Vulkan errors on request (`CLUTCH_INJECT`), to test the paths that a healthy device never takes.

use std::sync::atomic::{AtomicU64, Ordering};

use ash::prelude::VkResult;
use ash::vk;

/// A place where a Vulkan call can be made to fail.
pub(crate) struct Fault {
    name: &'static str,
    error: vk::Result,
    passes: AtomicU64,
}

/// Counts allocations of device-local memory.
pub(crate) static OUT_OF_MEMORY: Fault = Fault::new("out-of-memory", vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
/// Counts submissions.
pub(crate) static DEVICE_LOST: Fault = Fault::new("device-lost", vk::Result::ERROR_DEVICE_LOST);

impl Fault {
    const fn new(name: &'static str, error: vk::Result) -> Self {
        Self { name, error, passes: AtomicU64::new(0) }
    }

    /// Fails if the setting lists `NAME:N` and this is the Nth call.
    pub fn check(&self) -> VkResult<()> {
        if clutch_settings::INJECT.raw().is_none() {
            return Ok(());
        }
        let this = format!("{}:{}", self.name, self.passes.fetch_add(1, Ordering::Relaxed) + 1);
        if clutch_settings::INJECT.list().any(|item| item == this) { Err(self.error) } else { Ok(()) }
    }
}
