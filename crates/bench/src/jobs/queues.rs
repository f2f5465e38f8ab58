//! Several queues of one device at once.

use std::ptr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gl_sharing::{Arg, Cl};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::types::CL_NON_BLOCKING;

use super::launches::Counters;
use super::pinned::with_pinned;
use super::{Job, MIB, check_all, random};
use crate::meter::Meter;

pub const JOBS: &[Job] = &[
    Job::new("queues-beside", "A tiny kernel and a read, beside a kernel of {} ms", [70, 1], beside),
    Job::new("queues-chains", "Four queues, each with a chain of 16 narrow kernels", [10_000, 100], chains),
    Job::new("queues-overlap", "An upload, a kernel and a download on three queues, {} MiB pinned", [128, 4], overlap),
    Job::new("queues-turns", "Two queues that take turns by events, each turn", [0; 2], |meter, _| turns(meter)),
];

/// So few that a GPU has room for many such kernels.
const NARROW: usize = 64;

fn churn(cl: &Cl) -> Result<Kernel> {
    cl.kernels(include_str!("../../kernels/churn.cl"), ["churn"]).map(|[kernel]| kernel)
}

/// Checks the first and the last of the values that the kernel `churn` has made.
fn check_churned(values: &[u32], seed: u32, rounds: u32) -> Result<()> {
    let step = |value: u32, _| (value ^ value >> 15).wrapping_mul(2_654_435_761).wrapping_add(1);
    let ends = [0, values.len() - 1];
    check_all(&ends.map(|id| values[id]), ends.map(|id| (0..rounds).fold(seed + id as u32, step)))
}

/// How long a program's other work waits behind a long kernel.
fn beside(meter: &Meter, milliseconds: usize) -> Result<()> {
    // Older lavapipe ends a loop after 65,535 rounds.
    let (max_rounds, length) =
        (if meter.is_small { 60_000 } else { u32::MAX }, Duration::from_millis(milliseconds as u64));
    let cl = Cl::first()?;
    let (other, long, values, counters) = (cl.with_new_queue()?, churn(&cl)?, cl.room(NARROW)?, Counters::new(&cl)?);
    let (mut steps, mut rounds, mut next_rounds) = (0, 0, max_rounds.min(1_000_000));
    meter.time_part(|| {
        (steps, rounds) = (steps + 1, next_rounds);
        other.run(&long, [NARROW], None, &[&values, &steps, &rounds])?;
        other.queue.flush()?;
        // The long kernel gets under way. A thread that slept meanwhile would time its own cold caches.
        let launched = Instant::now();
        while launched.elapsed() < length / 50 {}
        let start = Instant::now();
        counters.count(&cl)?;
        let (counts, waited) = (cl.read(&counters.buffer)?, start.elapsed());
        other.finish()?;
        next_rounds = ((f64::from(rounds) * length.div_duration_f64(launched.elapsed())) as u32).clamp(1, max_rounds);
        check_all(&counts, [steps; Counters::ITEMS]).map(|()| waited)
    })?;
    check_churned(&cl.read(&values)?, steps, rounds)
}

fn chains(meter: &Meter, rounds: usize) -> Result<()> {
    const LINKS: u32 = 16;
    let (cl, rounds) = (Cl::first()?, rounds as u32);
    let kernel = churn(&cl)?;
    let lanes = (0..4).map(|_| Ok((cl.with_new_queue()?, cl.room(NARROW)?))).collect::<Result<Vec<_>>>()?;
    let mut steps = 0;
    meter.time(|| {
        steps += 1;
        for (lane, (cl, values)) in (0..).zip(&lanes) {
            let mut seeds = (0..LINKS).map(|link| if link == 0 { 4 * steps + lane } else { 0 });
            seeds.try_for_each(|seed| cl.run(&kernel, [NARROW], None, &[values, &seed, &rounds]))?;
            cl.queue.flush()?;
        }
        lanes.iter().try_for_each(|(cl, _)| cl.finish())
    })?;
    let mut lanes = (4 * steps..).zip(&lanes);
    lanes.try_for_each(|(seed, (cl, values))| check_churned(&cl.read(values)?, seed, LINKS * rounds))
}

/// The three stages of a pipeline, each at work on a piece of its own.
fn overlap(meter: &Meter, mebibytes: usize) -> Result<()> {
    // On an H200 the kernel takes 5.1 ms, about as long as the two copies would in a row.
    let (items, rounds) = if meter.is_small { (4096, 100) } else { (MIB, 37_000u32) };
    let cl = Cl::first()?;
    let (up, down, kernel) = (cl.with_new_queue()?, cl.with_new_queue()?, churn(&cl)?);
    let data = random(mebibytes * MIB / size_of::<u64>(), |generator| generator.u64(..));
    let (mut input, output, values) = (cl.room(data.len())?, cl.buffer(&data)?, cl.room(items)?);
    let mut steps = 0;
    with_pinned(&cl, &data, |source, target| {
        meter.time(|| {
            steps += 1;
            // SAFETY: the queues are finished before either range is used again.
            unsafe { up.queue.enqueue_write_buffer(&mut input, CL_NON_BLOCKING, 0, source, &[]) }?;
            cl.run(&kernel, [items], None, &[&values, &steps, &rounds])?;
            // SAFETY: as above.
            unsafe { down.queue.enqueue_read_buffer(&output, CL_NON_BLOCKING, 0, target, &[]) }?;
            [&up, &cl, &down].iter().try_for_each(|cl| cl.queue.flush())?;
            [&up, &cl, &down].iter().try_for_each(|cl| cl.finish())
        })?;
        ensure!(target == data && cl.read(&input)? == data, "the data came back changed");
        Ok(())
    })?;
    check_churned(&cl.read(&values)?, steps, rounds)
}

fn turns(meter: &Meter) -> Result<()> {
    const TURNS: usize = 100;
    let first = Cl::first()?;
    let second = first.with_new_queue()?;
    // Any other order of the turns gives another result.
    let [kernel] = first.kernels("kernel void turn(global uint *n, uint term) { *n = *n * 3 + term; }", ["turn"])?;
    let (number, mut expected) = (first.buffer(&[0u32])?, 0u32);
    meter.time_each(TURNS, || {
        let mut last: Option<Event> = None;
        for (term, cl) in (0u32..).zip([&first, &second].into_iter().cycle().take(TURNS)) {
            number.set(&kernel, 0).and_then(|()| term.set(&kernel, 1))?;
            let (queue, after) = (&cl.queue, last.as_ref().map(Event::get));
            // SAFETY: the arguments are set, and the range has one dimension.
            last = Some(unsafe {
                queue.enqueue_nd_range_kernel(kernel.get(), 1, ptr::null(), &1, ptr::null(), after.as_slice())
            }?);
            expected = expected.wrapping_mul(3).wrapping_add(term);
        }
        first.queue.flush()?;
        second.finish()
    })?;
    check_all(&first.read(&number)?, [expected])
}
