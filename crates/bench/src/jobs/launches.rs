//! The cost of a launch, with a kernel that does next to nothing.

use anyhow::Result;
use gl_sharing::{Arg, Cl};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::Buffer;
use opencl3::types::CL_BLOCKING;

use super::{Job, check_all};
use crate::meter::Meter;

pub const JOBS: &[Job] = &[
    Job::new("launch-wait", "One tiny kernel, then clFinish", [0; 2], |meter, live| launch(meter, 1, live)),
    Job::new("launch-batch", "Tiny kernels back to back, each", [10; 2], |meter, live| launch(meter, 1000, live)),
    Job::new("launch-crowded", "Back to back, with {} live buffers and events", [100_000, 10_000], |meter, live| {
        launch(meter, 1000, live)
    }),
    Job::new("launch-flush", "Tiny kernels with a clFlush after each, each", [1000, 100], flush),
    Job::new("launch-round-trip", "Write 4 bytes, launch, read 4 bytes", [0; 2], |meter, _| round_trip(meter)),
];

/// A tiny kernel that counts its launches, each of which needs the result of the one before.
pub struct Counters {
    pub kernel: Kernel,
    pub buffer: Buffer<u32>,
}

impl Counters {
    pub const ITEMS: usize = 64;

    pub fn new(cl: &Cl) -> Result<Self> {
        let [kernel] = cl.kernels("kernel void count(global uint *n) { n[get_global_id(0)] += 1; }", ["count"])?;
        let buffer = cl.buffer(&[0; Self::ITEMS])?;
        buffer.set(&kernel, 0).map(|()| Self { kernel, buffer })
    }

    pub fn count(&self, cl: &Cl) -> Result<()> {
        cl.run(&self.kernel, [Self::ITEMS], None, &[])
    }

    pub fn check(&self, cl: &Cl, launches: usize) -> Result<()> {
        check_all(&cl.read(&self.buffer)?, [launches as u32; Self::ITEMS])
    }
}

/// Launches `batch` kernels, and waits once.
fn launch(meter: &Meter, batch: usize, live_objects: usize) -> Result<()> {
    let cl = Cl::first()?;
    let counters = Counters::new(&cl)?;

    let bystander = |_| -> Result<(_, Event)> {
        // SAFETY: the wait list is empty.
        Ok((cl.buffer(&[0u32; 4])?, unsafe { cl.queue.enqueue_marker_with_wait_list(&[]) }?))
    };
    let _bystanders = (0..live_objects).map(bystander).collect::<Result<Vec<_>>>()?;

    let mut launches = 0;
    meter.time_each(batch, || {
        launches += batch;
        (0..batch).try_for_each(|_| counters.count(&cl))?;
        cl.finish()
    })?;
    counters.check(&cl, launches)
}

fn flush(meter: &Meter, batch: usize) -> Result<()> {
    let cl = Cl::first()?;
    let (counters, mut launches) = (Counters::new(&cl)?, 0);
    meter.time_each(batch, || {
        launches += batch;
        (0..batch).try_for_each(|_| counters.count(&cl).and_then(|()| Ok(cl.queue.flush()?)))?;
        cl.finish()
    })?;
    counters.check(&cl, launches)
}

/// A loop in which the host needs each result to make the next input.
fn round_trip(meter: &Meter) -> Result<()> {
    let cl = Cl::first()?;
    let (mut counters, mut number) = (Counters::new(&cl)?, [0u32]);
    meter.time(|| {
        let sent = [number[0].wrapping_mul(3)];
        // SAFETY: both transfers block.
        unsafe {
            cl.queue.enqueue_write_buffer(&mut counters.buffer, CL_BLOCKING, 0, &sent, &[])?;
            counters.count(&cl)?;
            cl.queue.enqueue_read_buffer(&counters.buffer, CL_BLOCKING, 0, &mut number, &[])?;
        }
        check_all(&number, [sent[0].wrapping_add(1)])
    })
}
