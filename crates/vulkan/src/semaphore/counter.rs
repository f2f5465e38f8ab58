//! Timeline semaphores, whose state is a counter that only rises.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ash::vk;

use super::Semaphore;
use crate::capabilities::exports_and_imports_semaphores;
use crate::error::refuse;
use crate::gpu::Succession;
use crate::{Device, DeviceQueue, Error, Result, SemaphoreHandle};

/// What a wait or a signal applies to. A binary semaphore ignores the value.
#[derive(Clone)]
pub struct SemaphoreValue {
    pub semaphore: Arc<Semaphore>,
    pub value: u64,
}

/// The signals of a timeline semaphore that batches have been given.
#[derive(Default)]
pub(crate) struct Signals {
    highest: AtomicU64,
    succession: Succession,
}

impl Semaphore {
    /// A timeline semaphore that starts at `value`. If it `is_shared`, it can be exported as an opaque descriptor.
    pub fn timeline(device: &Arc<Device>, value: u64, is_shared: bool) -> Result<Arc<Self>> {
        let mut kind = timeline_type().initial_value(value);
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(SemaphoreHandle::OpaqueFd.flags());
        let mut info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        if is_shared {
            check_shares_timelines(device)?;
            info = info.push_next(&mut export);
        }
        Ok(Arc::new(Self { signals: Some(Signals::default()), ..Self::new(device, &info)? }))
    }

    /// The timeline semaphore that an opaque descriptor refers to. The descriptor stays the caller's.
    pub fn import_timeline(device: &Arc<Device>, fd: BorrowedFd<'_>) -> Result<Arc<Self>> {
        let semaphore = Self::timeline(device, 0, true)?;
        semaphore.take_payload(SemaphoreHandle::OpaqueFd, fd).map(|()| semaphore)
    }

    pub fn is_timeline(&self) -> bool {
        self.signals.is_some()
    }

    /// The counter of a timeline semaphore.
    pub fn value(&self) -> Result<u64> {
        assert!(self.is_timeline(), "a binary semaphore has no counter");
        // SAFETY: it is a timeline semaphore of this device.
        Ok(unsafe { self.handle.device.raw.get_semaphore_counter_value(self.handle.raw) }?)
    }

    /// Blocks until the counter of a timeline semaphore is above `value`, or the time is over.
    pub fn wait_for_rise(&self, value: u64, timeout: Duration) -> Result<()> {
        assert!(self.is_timeline(), "a binary semaphore has no counter");
        let (semaphores, values) = ([self.handle.raw], [value.saturating_add(1)]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: it is a timeline semaphore of this device.
        match unsafe { self.handle.device.raw.wait_semaphores(&info, timeout.as_nanos() as u64) } {
            Ok(()) | Err(vk::Result::TIMEOUT) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

impl SemaphoreValue {
    /// Checks that a signal would raise the counter, as Vulkan requires, even after the signals submitted so far.
    pub fn check_signal(&self) -> Result<()> {
        let Some(Signals { highest, .. }) = &self.semaphore.signals else { return Ok(()) };
        let floor = self.semaphore.value()?.max(highest.load(Relaxed));
        if self.value <= floor {
            refuse!("a signal of {} would not raise a timeline semaphore that has had one of {floor}", self.value);
        }
        Ok(())
    }
}

impl DeviceQueue<'_> {
    /// Signals semaphores of either kind after all that is recorded, and each timeline after its earlier signals.
    pub fn signal_values(self, values: &[SemaphoreValue]) -> Result<()> {
        let timelines = || values.iter().filter_map(|it| Some((it.semaphore.signals.as_ref()?, it.value)));
        self.succeed(timelines().map(|(signals, _)| &signals.succession), || {
            values.iter().try_for_each(SemaphoreValue::check_signal)?;
            timelines().for_each(|(signals, value)| _ = signals.highest.fetch_max(value, Relaxed));
            self.record_plain(|encoder| encoder.signals.extend_from_slice(values))
        })
    }
}

fn timeline_type() -> vk::SemaphoreTypeCreateInfo<'static> {
    vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE)
}

/// A driver may share binary semaphores and not these, as Mesa's do on a kernel with no timeline sync objects.
fn check_shares_timelines(device: &Device) -> Result<()> {
    SemaphoreHandle::OpaqueFd.check(device)?;
    let (adapter, mut kind) = (device.adapter, timeline_type());
    let info = vk::PhysicalDeviceExternalSemaphoreInfo::default().handle_type(SemaphoreHandle::OpaqueFd.flags());
    match exports_and_imports_semaphores(adapter.instance, adapter.physical, &info.push_next(&mut kind)) {
        true => Ok(()),
        false => Err(Error::Unsupported("timeline semaphores with opaque descriptors".into())),
    }
}
