//! Native kernels: a function of the application's, run as a command.

use std::sync::Arc;

use clutch_vulkan::Extent;
use opencl_sys::{CL_MEM_READ_ONLY, CL_OUT_OF_HOST_MEMORY};

use crate::runtime::call::Call;
use crate::runtime::error::{Result, contain, error};
use crate::runtime::event::{Event, Work};
use crate::runtime::memory::Mem;
use crate::runtime::memory::transfer::{self, HostRegion};
use crate::runtime::queue::Queue;
use crate::runtime::witness::{Effect, describe};

/// As much as a program's main thread has, since the function is written for that.
const STACK_BYTES: usize = 8 << 20;

/// The work of calling `function` with the host address of each of `buffers`. It may block, so it gets its own thread.
pub fn native_kernel(
    queue: Arc<Queue>,
    buffers: Vec<Arc<Mem>>,
    function: impl FnOnce(&[*mut u8]) + Send + 'static,
) -> Work {
    let call = Call::current();
    Work::Detached(Box::new(move |event: Arc<Event>| {
        let running = event.clone();
        let thread = std::thread::Builder::new().name("clutch-native".into()).stack_size(STACK_BYTES);
        if let Err(cause) =
            thread.spawn(move || running.complete(contain(move || run(call, &queue, buffers, function))))
        {
            event.complete(Err(error!(CL_OUT_OF_HOST_MEMORY, "no thread for a native kernel: {cause}")));
        }
    }))
}

fn run(call: Call, queue: &Queue, buffers: Vec<Arc<Mem>>, function: impl FnOnce(&[*mut u8])) -> Result<()> {
    let views = buffers.iter().map(|mem| Ok(HostRegion::linear(mem.host_view()?))).collect::<Result<Vec<_>>>()?;
    let pairs = || buffers.iter().zip(&views).map(|(mem, view)| (mem, view, mem.bytes_at(view.layout)));

    let migration = queue.context.lock_migration();
    pairs().try_for_each(|(mem, view, region)| {
        let extent = Extent::linear(mem.bytes);
        let effect = describe(|| Effect::Read(region.clone(), extent));
        effect.for_call(call).run(queue, || transfer::read_now(queue, &region, view, extent))
    })?;
    drop(migration);
    function(&views.iter().map(HostRegion::as_ptr).collect::<Vec<_>>());
    let _migration = queue.context.lock_migration();
    let mut writable = pairs().filter(|(mem, ..)| mem.flags & CL_MEM_READ_ONLY == 0);
    writable.try_for_each(|(mem, view, region)| {
        let extent = Extent::linear(mem.bytes);
        let effect = describe(|| Effect::Write(view.clone(), region.clone(), extent));
        effect.for_call(call).run(queue, || transfer::write_now(queue, view, &region, extent))
    })
}
