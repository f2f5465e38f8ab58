//! Vulkan and OpenCL taking turns, strictly one after the other, with the best ordering that OpenCL's device offers.

use std::rc::Rc;

use anyhow::{Result, ensure};
use ash::vk::{self, ExternalSemaphoreHandleTypeFlags as HandleType};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::types::cl_mem;

use crate::opencl::{self, Extensions, SEMAPHORE_EXPORT_TYPES, SEMAPHORE_OPAQUE_FD, SEMAPHORE_SYNC_FD};
use crate::{Gpu, Semaphore, Shared};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ordering {
    /// Two semaphores that both sides have for good.
    OpaqueSemaphores,
    /// Each signal travels as a sync file.
    SyncFiles,
    /// The host waits for each side.
    HostWaits,
}

impl Ordering {
    pub fn best_for(device: &Device) -> Self {
        match () {
            _ if opencl::has_extension(device, "cl_khr_external_semaphore_opaque_fd") => Self::OpaqueSemaphores,
            _ if opencl::has_extension(device, "cl_khr_external_semaphore_sync_fd") => Self::SyncFiles,
            _ => Self::HostWaits,
        }
    }
}

/// One direction's semaphore, as each side has it.
struct Signal {
    vulkan: Semaphore,
    opencl: opencl::Semaphore,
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
    /// To OpenCL, and to Vulkan.
    signals: Option<[Signal; 2]>,
    last: Option<Side>,
}

impl Turns {
    pub fn new(gpu: &Rc<Gpu>, context: &Context, ordering: Ordering) -> Result<Self> {
        let device = Device::new(context.default_device());
        let extensions = Extensions::of(&device)?;
        let opaque = || -> Result<Signal> {
            let vulkan = Semaphore::new(gpu, HandleType::OPAQUE_FD)?;
            let properties = [SEMAPHORE_OPAQUE_FD, vulkan.export(HandleType::OPAQUE_FD)? as u64];
            Ok(Signal { opencl: extensions.semaphore(context, &properties)?, vulkan })
        };
        let for_files = |properties: &[u64]| -> Result<Signal> {
            let vulkan = Semaphore::new(gpu, HandleType::SYNC_FD)?;
            Ok(Signal { opencl: extensions.semaphore(context, properties)?, vulkan })
        };
        let signals = match ordering {
            Ordering::OpaqueSemaphores => Some([opaque()?, opaque()?]),
            Ordering::SyncFiles => Some([
                for_files(&[SEMAPHORE_SYNC_FD, -1i64 as u64])?,
                for_files(&[SEMAPHORE_EXPORT_TYPES, SEMAPHORE_SYNC_FD, 0])?,
            ]),
            Ordering::HostWaits => None,
        };
        Ok(Self { gpu: gpu.clone(), device, extensions, ordering, signals, last: None })
    }

    /// Starts a side's turn, and returns whether it follows one of the other's.
    fn start(&mut self, side: Side) -> Result<bool> {
        let last = self.last.replace(side);
        ensure!(last != Some(side), "a side cannot have two turns in a row");
        Ok(last.is_some())
    }

    /// OpenCL's turn: the commands that `enqueue` adds, with `objects` acquired.
    pub fn opencl(
        &mut self,
        queue: &CommandQueue,
        objects: &[cl_mem],
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match (self.start(Side::OpenCl)?, &self.signals) {
            (false, _) => {}
            (true, None) => self.gpu.finish()?,
            (true, Some([to_opencl, _])) => {
                if self.ordering == Ordering::SyncFiles {
                    to_opencl.opencl.reimport(to_opencl.vulkan.export(HandleType::SYNC_FD)?)?;
                }
                to_opencl.opencl.wait(queue, &[])?;
            }
        }
        self.extensions.with_acquired(queue, objects, enqueue)??;
        let Some([_, to_vulkan]) = &self.signals else { return Ok(queue.finish()?) };
        to_vulkan.opencl.signal(queue, &[])?;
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
        [mut waits, mut signals]: [Vec<vk::Semaphore>; 2],
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        let follows = self.start(Side::Vulkan)?;
        if let Some([to_opencl, to_vulkan]) = &self.signals {
            waits.extend(follows.then_some(to_vulkan.vulkan.raw));
            signals.push(to_opencl.vulkan.raw);
        }
        self.gpu.submit(&waits, &signals, |commands| {
            objects.iter().for_each(|object| object.acquire(commands));
            record(commands);
            objects.iter().for_each(|object| object.release(commands));
        })
    }
}
