//! Taking the application's device on, and giving it back. Unlike Clutch's own, it serves one context and ends with it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Gpu;
use crate::{Adapter, Device, LentDevice, Result};

impl Gpu {
    /// The application's device, which [`LentDevice::is_of`] `adapter`. The caller must [`Self::close`] it.
    ///
    /// # Safety
    /// The handles must come from the system's Vulkan loader, and outlive the result. `create_info` must be the device's.
    pub unsafe fn lent(adapter: &'static Adapter, lent: &LentDevice<'_>) -> Result<Arc<Self>> {
        // SAFETY: the caller's promise.
        let device = unsafe { Device::lent(adapter, lent) }?;
        let families = device.families;
        Self::new(device, families)
    }

    /// Ends the queues' threads, which keep the device alive, once they have retired all. Nothing more may be recorded.
    pub fn close(&self) {
        self.is_closing.store(true, SeqCst);
        self.wake_all_threads();
        let threads = std::mem::take(&mut *self.threads.lock());
        // A queue's own thread may let go of the last command of a context.
        for thread in threads.into_iter().filter(|thread| thread.thread().id() != std::thread::current().id()) {
            let _ = thread.join();
        }
    }
}
