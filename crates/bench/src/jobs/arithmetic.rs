//! Kernels that are bound by one resource: memory, multiply-adds, or the math library.

use anyhow::Result;
use gl_sharing::Cl;
use opencl3::memory::Buffer;

use super::{Job, MIB, check_all, check_sample, random};
use crate::meter::Meter;

pub const JOBS: &[Job] = &[
    Job::new("scale", "Scale {} MiB of float4", [1024, 16], scale),
    Job::new("matrix-product", "{} x {} matrix product, 16 x 16 local tiles", [2048, 128], matrix_product),
    Job::new("math", "Loop of sin, exp, sqrt and division, {} Ki items", [1024, 2], math),
];

const SOURCE: &str = include_str!("../../kernels/arithmetic.cl");

fn scale(meter: &Meter, mebibytes: usize) -> Result<()> {
    let cl = Cl::first()?;
    let [number, scale] = cl.kernels(SOURCE, ["number", "scale"])?;
    let count = mebibytes * MIB / size_of::<f32>();
    let (input, output): (Buffer<f32>, Buffer<f32>) = (cl.room(count)?, cl.room(count)?);
    cl.run(&number, [count], None, &[&input])?;
    meter.time(|| {
        cl.run(&scale, [count / 4], None, &[&input, &output, &1.5f32])?;
        cl.finish()
    })?;
    check_all(&cl.read(&output)?, (0..count).map(|index| (index % 4093) as f32 * 1.5))
}

fn matrix_product(meter: &Meter, side: usize) -> Result<()> {
    let cl = Cl::first()?;
    let [kernel] = cl.kernels(SOURCE, ["matrix_product"])?;
    time_product(meter, &cl, side, |[left, right, product]| {
        cl.run(&kernel, [side; 2], Some([16; 2]), &[left, right, product, &(side as u32)])
    })
}

/// Times and checks `multiply`, which enqueues the product of two square matrices into a third. All lie row by row.
pub fn time_product(
    meter: &Meter,
    cl: &Cl,
    side: usize,
    multiply: impl Fn([&Buffer<f32>; 3]) -> Result<()>,
) -> Result<()> {
    let values = random(2 * side * side, |generator| generator.f32());
    let (a, b) = values.split_at(side * side);
    let (left, right, product) = (cl.buffer(a)?, cl.buffer(b)?, cl.buffer(a)?);
    meter.time(|| {
        multiply([&left, &right, &product])?;
        cl.finish()
    })?;
    check_sample(&cl.read(&product)?, 1e-4, |index| {
        (0..side).map(|k| f64::from(a[index / side * side + k]) * f64::from(b[k * side + index % side])).sum()
    })
}

fn math(meter: &Meter, kibi_items: usize) -> Result<()> {
    const STEPS: u32 = 256;
    let cl = Cl::first()?;
    let [kernel] = cl.kernels(SOURCE, ["math"])?;
    let starts = random(kibi_items * 1024, |generator| generator.f32() * 4.0);
    let (input, output) = (cl.buffer(&starts)?, cl.room::<f32>(starts.len())?);
    meter.time(|| {
        cl.run(&kernel, [starts.len()], None, &[&input, &output, &STEPS])?;
        cl.finish()
    })?;
    check_sample(&cl.read(&output)?, 2e-5, |index| {
        let points = (0..STEPS).map(|step| f64::from(starts[index] + step as f32 / 32.0));
        points.map(|x| (x.sin() + (-x).exp()) / (x + 1.0).sqrt() / 16.0).sum()
    })
}
