//! The further trials of `clutch doctor --full`, for a GPU on which Clutch has never been tested.

mod arithmetic;
mod atomics;
mod dma_buf;
mod ordering;
mod textures;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clutch_vulkan::DeviceKind;
use gl_sharing::{Cl, Gl};

pub use self::arithmetic::arithmetic;
pub use self::atomics::atomics;
pub use self::dma_buf::dma_buf;
pub use self::ordering::{gl_ordering, vulkan_ordering};
pub use self::textures::textures;

/// How a trial starts its summary if the device lacks what it is about.
pub const NOT_TRIED: &str = "not tried";

/// A GL context of whichever kind can be had, and an OpenCL context that shares with it.
fn sharing() -> Result<(Gl, Cl)> {
    let gl = Gl::headless_egl().or_else(|_| Gl::hidden_glx()).context("there is no GL context")?;
    let cl = Cl::sharing(&gl).context("OpenCL cannot share with the GL context")?;
    Ok((gl, cl))
}

/// A CPU has neither tiled layouts nor a watchdog, and would take long over a GPU's load.
fn is_software() -> Result<bool> {
    // OpenCL's device type would not tell, as `clutch run` presents it as a GPU.
    Ok(clutch_vulkan::adapters()?.first().is_some_and(|first| first.capabilities().kind == DeviceKind::Software))
}

/// Launches ever more work-items, until one launch has outlasted the watchdog of every GPU.
pub fn long_kernel() -> Result<String> {
    const SOURCE: &str = "
        kernel void spin(global uint *right, uint rounds, uint factor, uint2 all_at_once) {
            uint seed = get_global_id(0) + get_global_id(1), x = seed;
            for (uint round = 0; round < rounds; round++)
                x = x * factor + 1;
            if (x == seed * all_at_once.x + all_at_once.y)
                atomic_inc(right);
        }";
    const WIDTH: usize = 4096;
    let (cl, rounds, factor) = (Cl::first()?, 20_000u32, 1_664_525u32);
    let step = |[times, plus]: [u32; 2], _| [times.wrapping_mul(factor), plus.wrapping_mul(factor).wrapping_add(1)];
    let all_at_once = (0..rounds).fold([1, 0], step);
    let ([spin], long) = (cl.kernels(SOURCE, ["spin"])?, Duration::from_secs(if is_software()? { 1 } else { 10 }));
    let mut rows = 1;
    loop {
        let (right, start) = (cl.buffer(&[0u32])?, Instant::now());
        cl.run(&spin, [WIDTH, rows], None, &[&right, &rounds, &factor, &all_at_once])?;
        ensure!(cl.read(&right)? == [(WIDTH * rows) as u32], "a launch of {} items has wrong results", WIDTH * rows);
        let took = start.elapsed();
        // The first launch includes the driver's compiler.
        if took >= long && rows > 1 {
            return Ok(format!("one launch of {:.1} seconds", took.as_secs_f32()));
        }
        rows = (rows as f32 * (1.2 * long.div_duration_f32(took)).clamp(1.2, 8.0)).ceil() as usize;
    }
}
