//! Blocking copies between a buffer and host memory.

use anyhow::{Result, ensure};
use gl_sharing::Cl;
use opencl3::memory::CL_MAP_READ;
use opencl3::types::CL_BLOCKING;

use super::pinned::{mapped, with_pinned};
use super::{Job, MIB, check_all, random};
use crate::meter::Meter;

pub const JOBS: &[Job] = &[
    Job::new("write", "Write {} MiB of host memory", [256, 16], |meter, size| transfer(meter, size, Timed::Write)),
    Job::new("read", "Read {} MiB into host memory", [256, 16], |meter, size| transfer(meter, size, Timed::Read)),
    Job::new("write-pinned", "Write {} MiB of pinned memory", [128, 8], |meter, size| {
        pinned(meter, size, Timed::Write)
    }),
    Job::new("read-pinned", "Read {} MiB into pinned memory", [128, 8], |meter, size| pinned(meter, size, Timed::Read)),
    Job::new("write-small", "A blocking write of {} KiB", [4; 2], write_small),
    Job::new("read-rectangle", "Read a rectangle of {} rows of 16 bytes", [2048, 256], read_rectangle),
    Job::new("map-read", "Map {} MiB for reading", [128, 8], map_read),
];

enum Timed {
    Write,
    Read,
}

fn noise(bytes: usize) -> Vec<u64> {
    random(bytes / size_of::<u64>(), |generator| generator.u64(..))
}

fn transfer(meter: &Meter, mebibytes: usize, timed: Timed) -> Result<()> {
    let sent = noise(mebibytes * MIB);
    there_and_back(meter, &Cl::first()?, &sent, &mut vec![0; sent.len()], timed)
}

fn pinned(meter: &Meter, mebibytes: usize, timed: Timed) -> Result<()> {
    let cl = Cl::first()?;
    with_pinned(&cl, &noise(mebibytes * MIB), |sent, received| there_and_back(meter, &cl, sent, received, timed))
}

fn there_and_back(meter: &Meter, cl: &Cl, sent: &[u64], received: &mut [u64], timed: Timed) -> Result<()> {
    let mut buffer = cl.room(sent.len())?;
    let write = |buffer: &mut _| {
        // SAFETY: the call blocks until it has read `sent`.
        unsafe { cl.queue.enqueue_write_buffer(buffer, CL_BLOCKING, 0, sent, &[]) }?;
        // A blocking write may return before the data is on the device.
        cl.finish()
    };
    let mut read = |buffer: &_| {
        // SAFETY: the call blocks until it has filled `received`.
        unsafe { cl.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, received, &[]) }?;
        Ok(())
    };
    match timed {
        Timed::Write => meter.time(|| write(&mut buffer)).and_then(|()| read(&buffer))?,
        Timed::Read => write(&mut buffer).and_then(|()| meter.time(|| read(&buffer)))?,
    }
    ensure!(received == sent, "the data came back changed");
    Ok(())
}

/// Each write has a place of its own, so that none can be lost unseen.
fn write_small(meter: &Meter, kibibytes: usize) -> Result<()> {
    const WRITES: usize = 100;
    let (cl, bytes) = (Cl::first()?, kibibytes << 10);
    let mut sent = noise(WRITES * bytes);
    let (mut buffer, len) = (cl.room(sent.len())?, bytes / size_of::<u64>());
    meter.time_each(WRITES, || {
        for (index, piece) in sent.chunks_mut(len).enumerate() {
            piece[0] = piece[0].wrapping_add(1);
            // SAFETY: the call blocks until it has read `piece`.
            unsafe { cl.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, index * bytes, piece, &[]) }?;
        }
        cl.finish()
    })?;
    check_all(&cl.read(&buffer)?, sent)
}

/// A column of a matrix, as for the exchange of a grid's edges.
fn read_rectangle(meter: &Meter, rows: usize) -> Result<()> {
    const PITCH: usize = 4096;
    let (cl, matrix) = (Cl::first()?, noise(rows * PITCH));
    let (buffer, mut column) = (cl.buffer(&matrix)?, vec![0u64; 2 * rows]);
    let (origin, zero, region) = ([16, 0, 0], [0; 3], [16, rows, 1]);
    meter.time(|| {
        let (origin, zero, region, host) =
            (origin.as_ptr(), zero.as_ptr(), region.as_ptr(), column.as_mut_ptr().cast());
        // SAFETY: the call blocks until it has filled `column`, which has the size of the region.
        unsafe {
            cl.queue.enqueue_read_buffer_rect(&buffer, CL_BLOCKING, origin, zero, region, PITCH, 0, 0, 0, host, &[])
        }?;
        Ok(())
    })?;
    check_all(&column, matrix.chunks(PITCH / size_of::<u64>()).flat_map(|row| [row[2], row[3]]))
}

/// A kernel changes the buffer before each map, so that no driver can keep the last copy.
fn map_read(meter: &Meter, mebibytes: usize) -> Result<()> {
    let (cl, mut expected) = (Cl::first()?, noise(mebibytes * MIB));
    let [kernel] = cl.kernels("kernel void touch(global ulong *n) { *n += 1; }", ["touch"])?;
    let buffer = cl.buffer(&expected)?;
    meter.time(|| {
        cl.run(&kernel, [1], None, &[&buffer])?;
        expected[0] = expected[0].wrapping_add(1);
        mapped(&cl, &buffer, CL_MAP_READ, |values| check_all(&values[..1], [expected[0]]))
    })?;
    mapped(&cl, &buffer, CL_MAP_READ, |values| check_all(values, expected))
}
