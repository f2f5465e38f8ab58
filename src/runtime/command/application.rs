//! Commands that run the application's own code: native kernels, and the callback that frees shared virtual memory.

use std::sync::Arc;

use clutch_vulkan::Extent;
use opencl_sys::CL_OUT_OF_HOST_MEMORY;
use parking_lot::Mutex;

use super::{Command, Execution};
use crate::runtime::callbacks::{self, Callback};
use crate::runtime::context::Context;
use crate::runtime::error::{Result, error};
use crate::runtime::memory::{Mem, NO_KERNEL_WRITES};
use crate::runtime::storage::{HostRegion, Region};

/// As much as a program's main thread has, since the function is written for that.
const STACK_BYTES: usize = 8 << 20;

/// A function of the application's, which takes a list.
pub struct Function<T>(Mutex<Box<Body<T>>>);

type Body<T> = dyn FnMut(&mut [T]) + Send;

impl<T> Function<T> {
    pub fn new(function: impl FnMut(&mut [T]) + Send + 'static) -> Self {
        Self(Mutex::new(Box::new(function)))
    }
}

/// Calls `function` with the host address of each of `buffers`.
pub struct Native {
    pub buffers: Vec<Arc<Mem>>,
    pub function: Function<*mut u8>,
}

pub struct FreeSvm {
    pub addresses: Vec<u64>,
    /// Frees them in Clutch's place.
    pub callback: Option<Function<u64>>,
}

/// Has a command at [`Site::Application`](super::Site::Application) run by `job`, where it can block. A native kernel
/// gets a thread of its own.
pub fn detach(is_native: bool, job: Callback) -> Result<()> {
    if !is_native {
        callbacks::post(job);
        return Ok(());
    }
    let thread = std::thread::Builder::new().name("clutch-native".into()).stack_size(STACK_BYTES);
    thread.spawn(job).map(drop).map_err(|cause| error!(CL_OUT_OF_HOST_MEMORY, "no thread for a native kernel: {cause}"))
}

impl Native {
    pub(super) fn run(&self, on: &Execution<'_>) -> Result<()> {
        let view = |mem: &Arc<Mem>| mem.host_view(on.slot, 0).map(HostRegion::linear);
        let views = self.buffers.iter().map(view).collect::<Result<Vec<_>>>()?;
        let transfer = |wanted: fn(&Mem) -> bool, command: fn(Region, HostRegion, Extent) -> Command| {
            let _migration = on.context.lock_migration(false);
            self.buffers.iter().zip(&views).filter(|(mem, _)| wanted(mem)).try_for_each(|(mem, view)| {
                let command = command(mem.bytes_at(view.layout), view.clone(), Extent::linear(mem.bytes));
                command.run(on, false, &mut Vec::new()).map(drop)
            })
        };
        transfer(|_| true, Command::read)?;
        let mut addresses: Vec<_> = views.iter().map(HostRegion::as_ptr).collect();
        clutch_process::while_blocked(|| self.function.0.lock()(&mut addresses));
        transfer(|mem| mem.flags & NO_KERNEL_WRITES == 0, |region, view, extent| Command::write(view, region, extent))
    }
}

impl FreeSvm {
    pub(super) fn run(&self, context: &Context) -> Result<()> {
        match &self.callback {
            Some(callback) => {
                clutch_process::while_blocked(|| callback.0.lock()(&mut self.addresses.clone()));
                Ok(())
            }
            None => self.addresses.iter().filter(|&&address| address != 0).try_for_each(|&at| context.svm.free(at)),
        }
    }
}
