//! Blocking copies between a buffer and ordinary host memory.

use anyhow::{Result, ensure};
use gl_sharing::Cl;
use opencl3::types::CL_BLOCKING;

use super::{Job, MIB, random};
use crate::worker::Meter;

pub const JOBS: &[Job] = &[
    Job::new("write", "Write {} MiB of host memory", [256, 16], |meter, size| transfer(meter, size, Timed::Write)),
    Job::new("read", "Read {} MiB into host memory", [256, 16], |meter, size| transfer(meter, size, Timed::Read)),
];

enum Timed {
    Write,
    Read,
}

fn transfer(meter: &Meter, mebibytes: usize, timed: Timed) -> Result<()> {
    let cl = Cl::first()?;
    let sent = random(mebibytes * MIB / size_of::<u64>(), |generator| generator.u64(..));
    let (mut buffer, mut received) = (cl.room(sent.len())?, vec![0; sent.len()]);
    let write = |buffer: &mut _| {
        // SAFETY: the call blocks until it has read `sent`.
        unsafe { cl.queue.enqueue_write_buffer(buffer, CL_BLOCKING, 0, &sent, &[]) }?;
        // A blocking write may return before the data is on the device.
        cl.finish()
    };
    let mut read = |buffer: &_| {
        // SAFETY: the call blocks until it has filled `received`.
        unsafe { cl.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut received, &[]) }?;
        Ok(())
    };
    match timed {
        Timed::Write => meter.time(|| write(&mut buffer)).and_then(|()| read(&buffer))?,
        Timed::Read => write(&mut buffer).and_then(|()| meter.time(|| read(&buffer)))?,
    }
    ensure!(received == sent, "the data came back changed");
    Ok(())
}
