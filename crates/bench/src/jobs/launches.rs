//! The cost of a launch, with a kernel that does next to nothing.

use anyhow::Result;
use gl_sharing::{Arg, Cl};
use opencl3::event::Event;

use super::{Job, check_all};
use crate::worker::Meter;

pub const JOBS: &[Job] = &[
    Job::new("launch-wait", "One tiny kernel, then clFinish", [0; 2], |meter, live| launch(meter, 1, live)),
    Job::new("launch-batch", "Tiny kernels back to back, each", [10; 2], |meter, live| launch(meter, 1000, live)),
    Job::new("launch-crowded", "Back to back, with {} live buffers and events", [100_000, 10_000], |meter, live| {
        launch(meter, 1000, live)
    }),
];

const ITEMS: usize = 64;

/// Launches `batch` kernels, each of which needs the result of the one before, and waits once.
fn launch(meter: &Meter, batch: usize, live_objects: usize) -> Result<()> {
    let cl = Cl::first()?;
    let [kernel] = cl.kernels("kernel void count(global uint *n) { n[get_global_id(0)] += 1; }", ["count"])?;
    let counters = cl.buffer(&[0u32; ITEMS])?;
    counters.set(&kernel, 0)?;

    let bystander = |_| -> Result<(_, Event)> {
        // SAFETY: the wait list is empty.
        Ok((cl.buffer(&[0u32; 4])?, unsafe { cl.queue.enqueue_marker_with_wait_list(&[]) }?))
    };
    let _bystanders = (0..live_objects).map(bystander).collect::<Result<Vec<_>>>()?;

    let mut launches = 0;
    meter.time_each(batch, || {
        launches += batch as u32;
        (0..batch).try_for_each(|_| cl.run(&kernel, [ITEMS], None, &[]))?;
        cl.finish()
    })?;
    check_all(&cl.read(&counters)?, [launches; ITEMS])
}
