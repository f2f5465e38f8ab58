//! Contexts on the application's own Vulkan device, which they must leave clean before the application destroys it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clutch_vulkan::{Gpu, LentDevice};
use opencl_sys::*;

use super::{Context, Notify};
use crate::runtime::device::Device;
use crate::runtime::error::{Result, error};
use crate::runtime::storage::Gpus;

/// How long a thread of Clutch's may take to let go of a command that has ended. After that, whatever still holds the
/// context is taken to be the application's.
const PATIENCE: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_micros(200);

impl Context {
    /// A context on the one of `candidates` that the application has opened.
    ///
    /// # Safety
    /// As for [`Gpu::lent`].
    pub unsafe fn lent(
        candidates: Vec<Arc<Device>>,
        lent: &LentDevice<'_>,
        properties: Vec<cl_context_properties>,
        notify: Option<Notify>,
    ) -> Result<Self> {
        for device in candidates {
            // SAFETY: the caller's promise.
            if unsafe { lent.is_of(device.adapter) }? {
                // SAFETY: the caller's promise.
                let gpus = Gpus::new([unsafe { Gpu::lent(device.adapter, lent) }?].into());
                return Ok(Self::on(vec![device], gpus, properties, notify));
            }
        }
        Err(error!(CL_INVALID_DEVICE, "no device that is given has the device and driver UUIDs of the Vulkan device"))
    }

    /// The application's device, if the context is on one.
    pub fn lent_gpu(&self) -> Option<&Arc<Gpu>> {
        self.gpus.first().filter(|gpu| gpu.device().is_lent())
    }

    /// Whether the application has only one reference to this lent context. It may destroy the device as soon as it has
    /// released that.
    pub fn ends_a_loan(&self) -> bool {
        self.lent_gpu().is_some() && self.header.references.load(Relaxed) == 1
    }

    /// Waits for Clutch's threads to let go of the context's commands, so that the last release is the context's end.
    pub fn await_last_reference(self: Arc<Self>) {
        let Some(gpu) = self.lent_gpu() else { return };
        let mut last_work = Instant::now();
        // The application has one reference, and this call another.
        while Arc::strong_count(&self) > 2 && last_work.elapsed() < PATIENCE && !clutch_process::is_exiting() {
            if gpu.is_busy() {
                gpu.flush();
                last_work = Instant::now();
            }
            std::thread::sleep(POLL);
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(gpu) = self.lent_gpu().cloned() {
            // The destructor callbacks tell the application that the device is its own again.
            gpu.device().drop_at_return(Box::new(std::mem::take(&mut self.destructors)));
            gpu.close();
        }
    }
}
