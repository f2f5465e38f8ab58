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
/// How long one may take to let go of the device, once the context is gone. Nothing of the application's holds it then.
const DEVICE_PATIENCE: Duration = Duration::from_secs(5);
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

    /// Follows the application's last release. Unless that has kept an object of the context, this waits for Clutch's
    /// threads to let go, and ends the context and then the device on this thread.
    pub fn end_loan(self: Arc<Self>) {
        let Some(gpu) = self.lent_gpu() else { return };
        let mut last_work = Instant::now();
        while Arc::strong_count(&self) > 1 && last_work.elapsed() < PATIENCE && !clutch_process::is_exiting() {
            if gpu.is_busy() {
                gpu.flush();
                last_work = Instant::now();
            }
            std::thread::sleep(POLL);
        }
        let (device, context) = (gpu.device().clone(), Arc::downgrade(&self));
        drop(self);
        // A thread that has just let go of the context may still be destroying its objects, or watching a semaphore.
        if context.strong_count() == 0 && !outlast_others(&device, DEVICE_PATIENCE) {
            tracing::warn!("the lent device is still in use {DEVICE_PATIENCE:?} after its context's end");
        }
    }
}

/// Waits until this is the only reference, and returns whether that came in time.
fn outlast_others<T>(object: &Arc<T>, patience: Duration) -> bool {
    let start = Instant::now();
    while Arc::strong_count(object) > 1 && start.elapsed() < patience && !clutch_process::is_exiting() {
        std::thread::sleep(POLL);
    }
    Arc::strong_count(object) == 1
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_for_other_holders_ends_with_them_or_with_its_patience() {
        let device = Arc::new(());
        let held = device.clone();
        assert!(!outlast_others(&device, POLL));
        std::thread::spawn(move || {
            std::thread::sleep(100 * POLL);
            drop(held);
        });
        assert!(outlast_others(&device, Duration::MAX));
    }
}
