//! Vulkan and OpenCL taking turns, strictly one after the other, with the best ordering that OpenCL's device offers.

use std::rc::Rc;

use anyhow::{Result, ensure};
use ash::vk::{self, ExternalSemaphoreHandleTypeFlags as HandleType};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::types::cl_mem;

use crate::opencl::{self, Extensions, SEMAPHORE_EXPORT_TYPES, SEMAPHORE_SIGNALS_COME_FIRST, SEMAPHORE_SYNC_FD};
use crate::{Gpu, Semaphore, Shared};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ordering {
    /// One timeline semaphore, which each turn raises by one.
    Timeline,
    /// Two semaphores that both sides have for good: lent, or by opaque descriptors.
    BinarySemaphores,
    /// Each signal travels as a sync file.
    SyncFiles,
    /// The host waits for each side.
    HostWaits,
}

impl Ordering {
    pub fn best_for(device: &Device) -> Self {
        match () {
            _ if opencl::has_extension(device, "cl_khr_external_semaphore_opaque_fd") => Self::BinarySemaphores,
            _ if opencl::has_extension(device, "cl_khr_external_semaphore_sync_fd") => Self::SyncFiles,
            _ => Self::HostWaits,
        }
    }
}

/// A semaphore as each side has it. OpenCL's is dropped first.
struct Signal {
    opencl: opencl::Semaphore,
    vulkan: Semaphore,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Vulkan,
    OpenCl,
}

pub struct Turns {
    gpu: Rc<Gpu>,
    device: Device,
    extensions: Extensions,
    ordering: Ordering,
    /// The first leads to OpenCL, and the last to Vulkan.
    signals: Vec<Signal>,
    last: Option<Side>,
    /// How many turns have started.
    count: u64,
}

impl Turns {
    pub fn new(gpu: &Rc<Gpu>, context: &Context, ordering: Ordering) -> Result<Self> {
        let device = Device::new(context.default_device());
        let extensions = Extensions::of(&device)?;
        let shared = |kind, properties: &[u64]| -> Result<Signal> {
            let vulkan = Semaphore::shared(gpu, kind)?;
            Ok(Signal { opencl: vulkan.for_opencl(context, properties)?, vulkan })
        };
        let for_files = |properties: &[u64]| -> Result<Signal> {
            let vulkan = Semaphore::new(gpu, HandleType::SYNC_FD)?;
            Ok(Signal { opencl: extensions.semaphore(context, properties)?, vulkan })
        };
        let signals = match ordering {
            Ordering::Timeline => vec![shared(vk::SemaphoreType::TIMELINE, &[SEMAPHORE_SIGNALS_COME_FIRST, 1])?],
            Ordering::BinarySemaphores => {
                vec![shared(vk::SemaphoreType::BINARY, &[])?, shared(vk::SemaphoreType::BINARY, &[])?]
            }
            Ordering::SyncFiles => vec![
                for_files(&[SEMAPHORE_SYNC_FD, -1i64 as u64])?,
                for_files(&[SEMAPHORE_EXPORT_TYPES, SEMAPHORE_SYNC_FD, 0])?,
            ],
            Ordering::HostWaits => Vec::new(),
        };
        Ok(Self { gpu: gpu.clone(), device, extensions, ordering, signals, last: None, count: 0 })
    }

    /// Starts a side's turn, and returns whether it follows one of the other's.
    fn start(&mut self, side: Side) -> Result<bool> {
        let last = self.last.replace(side);
        ensure!(last != Some(side), "a side cannot have two turns in a row");
        self.count += 1;
        Ok(last.is_some())
    }

    /// OpenCL's turn: the commands that `enqueue` adds, with `objects` acquired.
    pub fn opencl(
        &mut self,
        queue: &CommandQueue,
        objects: &[cl_mem],
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match (self.start(Side::OpenCl)?, self.signals.first()) {
            (false, _) => {}
            (true, None) => self.gpu.finish()?,
            (true, Some(to_opencl)) => {
                if self.ordering == Ordering::SyncFiles {
                    to_opencl.opencl.reimport(to_opencl.vulkan.export(HandleType::SYNC_FD)?)?;
                }
                to_opencl.opencl.wait_for(queue, self.count - 1)?;
            }
        }
        self.extensions.with_acquired(queue, objects, enqueue)??;
        let Some(to_vulkan) = self.signals.last() else { return Ok(queue.finish()?) };
        to_vulkan.opencl.signal_value(queue, self.count)?;
        queue.flush()?;
        if self.ordering == Ordering::SyncFiles {
            to_vulkan.vulkan.import_sync_file(to_vulkan.opencl.export(&self.device, SEMAPHORE_SYNC_FD)?)?;
        }
        Ok(())
    }

    /// Vulkan's turn: what `record` adds, with `objects` acquired. It may wait for and signal further semaphores.
    pub fn vulkan(
        &mut self,
        objects: &[&Shared],
        semaphores: [Vec<vk::Semaphore>; 2],
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        let follows = self.start(Side::Vulkan)?;
        let [mut waits, mut signals] = semaphores.map(|all| Vec::from_iter(all.into_iter().map(|binary| (binary, 0))));
        if let Some((to_opencl, to_vulkan)) = self.signals.first().zip(self.signals.last()) {
            waits.extend(follows.then_some((to_vulkan.vulkan.raw, self.count - 1)));
            signals.push((to_opencl.vulkan.raw, self.count));
        }
        self.gpu.submit(&waits, &signals, |commands| {
            objects.iter().for_each(|object| object.acquire(commands));
            record(commands);
            objects.iter().for_each(|object| object.release(commands));
        })
    }
}
