//! What a program pays once: starting the driver, and building kernels. Each round is a new process.

use std::time::Instant;

use anyhow::Result;
use gl_sharing::Cl;

use super::{Job, Kind, check_all, process_bytes};
use crate::meter::Meter;

pub const JOBS: &[Job] = &[
    Job::new("build-cold", "New small program, source to first result", [4; 2], cold).of_kind(Kind::Once),
    Job::new("build-cached", "Small program seen before, source to first result", [4; 2], cached).of_kind(Kind::Once),
    Job::new("build-large", "New program of {} functions, source to first result", [100, 20], cold).of_kind(Kind::Once),
    Job::new("build-larger", "New program of {} functions, source to first result", [1000, 200], cold)
        .of_kind(Kind::Once),
    Job::new("start-time", "Load the driver, make a context and a queue", [0; 2], start_time).of_kind(Kind::Once),
    Job::new("start-memory", "Resident memory after a first kernel", [4; 2], memory).of_kind(Kind::Memory),
];

const ITEMS: u32 = 256;

/// A constant in the source that no cache has seen.
fn cold(meter: &Meter, functions: usize) -> Result<()> {
    meter.report(first_result(&Cl::first()?, functions, fastrand::u32(..))?);
    Ok(())
}

fn cached(meter: &Meter, functions: usize) -> Result<()> {
    meter.report(first_result(&Cl::first()?, functions, 1)?);
    Ok(())
}

fn start_time(meter: &Meter, _: usize) -> Result<()> {
    let start = Instant::now();
    let cl = Cl::first()?;
    meter.report(start.elapsed().as_secs_f64());
    check_all(&cl.read(&cl.buffer(&[1, 2, 3])?)?, [1, 2, 3])
}

fn memory(meter: &Meter, functions: usize) -> Result<()> {
    let cl = Cl::first()?;
    first_result(&cl, functions, fastrand::u32(..))?;
    meter.report(process_bytes("VmRSS")?);
    Ok(())
}

/// The seconds from source to checked result, for a kernel that calls `functions` different functions in turn.
fn first_result(cl: &Cl, functions: usize, salt: u32) -> Result<f64> {
    let mut generator = fastrand::Rng::with_seed(salt.into());
    let constants: Vec<u32> = (0..functions).map(|_| generator.u32(..) | 1).collect();
    let (mut source, mut calls) = (String::new(), String::new());
    for (index, k) in constants.iter().enumerate() {
        source += &format!("uint f{index}(uint x) {{ if (x & 4) x = x * {k}u + 1; return x ^ (x >> 7) ^ {k}u; }}\n");
        calls += &format!("    x = f{index}(x);\n");
    }
    source += &format!("kernel void mix_up(global uint *out) {{\n    uint x = get_global_id(0);\n{calls}");
    source += "    out[get_global_id(0)] = x;\n}\n";

    let start = Instant::now();
    let [kernel] = cl.kernels(&source, ["mix_up"])?;
    let output = cl.room::<u32>(ITEMS as usize)?;
    cl.run(&kernel, [ITEMS as usize], None, &[&output])?;
    let results = cl.read(&output)?;
    let seconds = start.elapsed().as_secs_f64();

    let step = |x: u32, &k: &u32| {
        let x = if x & 4 != 0 { x.wrapping_mul(k).wrapping_add(1) } else { x };
        x ^ (x >> 7) ^ k
    };
    check_all(&results, (0..ITEMS).map(|item| constants.iter().fold(item, step)))?;
    Ok(seconds)
}
