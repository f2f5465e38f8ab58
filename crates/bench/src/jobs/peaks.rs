//! The peak rates of reading and of multiply-adds, at each vector width. `clpeak` measures the same, but checks nothing.

use anyhow::{Result, anyhow};
use gl_sharing::Cl;
use opencl3::memory::Buffer;

use super::{Job, MIB, check_all, check_sample};
use crate::meter::{Meter, Refused};

macro_rules! arithmetic {
    ($width:literal, $type:literal, $suffix:literal, $run:ident) => {
        Job::new(
            concat!("peak-", $type, "-", $width),
            concat!("Multiply-adds of ", $type, $suffix, ", {} Ki items"),
            [16384, 4],
            $run::<$width>,
        )
    };
}

macro_rules! at_widths {
    ($($width:literal $suffix:literal),*) => {
        &[
            $(Job::new(concat!("peak-read-", $width), concat!("Read {} MiB as float", $suffix), [1024, 4], read::<$width>),)*
            $(arithmetic!($width, "float", $suffix, floats),)*
            $(arithmetic!($width, "double", $suffix, doubles),)*
            $(arithmetic!($width, "uint", $suffix, integers),)*
        ]
    };
}

pub const JOBS: &[Job] = at_widths!(1 "", 2 "2", 4 "4", 8 "8", 16 "16");

/// Each item does this many pairs of multiply-adds, over all its lanes.
const PAIRS: usize = 2048;
const GROUP: Option<[usize; 1]> = Some([256]);

fn source(scalar: &str, width: usize) -> String {
    let vector = if width == 1 { scalar.to_owned() } else { format!("{scalar}{width}") };
    let (pairs, kernels) = (PAIRS / width, include_str!("../../kernels/peaks.cl"));
    format!("typedef {scalar} T;\ntypedef {vector} V;\n#define WIDTH {width}\n#define PAIRS {pairs}\n{kernels}")
}

fn read<const WIDTH: usize>(meter: &Meter, mebibytes: usize) -> Result<()> {
    let cl = Cl::first()?;
    let [number, gather] = cl.kernels(&source("float", WIDTH), ["number", "gather"])?;
    let count = mebibytes * MIB / size_of::<f32>();
    let items = count / WIDTH / 16;
    let (values, sums): (Buffer<f32>, Buffer<f32>) = (cl.room(count)?, cl.room(items)?);
    cl.run(&number, [count], None, &[&values])?;
    meter.time(|| {
        cl.run(&gather, [items], GROUP, &[&values, &sums])?;
        cl.finish()
    })?;
    check_sample(&cl.read(&sums)?, 0.0, |item| {
        let starts = (0..16).map(|step| (item + step * items) * WIDTH);
        starts.flat_map(|start| start..start + WIDTH).map(|index| (index % 251) as f64).sum()
    })
}

fn multiply_add<T: Copy + Default>(
    meter: &Meter,
    (cl, source): (&Cl, &str),
    kibi_items: usize,
    [numerator, denominator]: [u32; 2],
) -> Result<Vec<T>> {
    let ([kernel], sums) = (cl.kernels(source, ["multiply_add"])?, cl.room(kibi_items * 1024)?);
    meter.time(|| {
        cl.run(&kernel, [kibi_items * 1024], GROUP, &[&sums, &numerator, &denominator])?;
        cl.finish()
    })?;
    cl.read(&sums)
}

fn real_result(width: usize, item: usize) -> f64 {
    let step = |(x, y): (f64, f64), _| (x + y / 64.0, y - (x + y / 64.0) / 64.0);
    (0..width).map(|lane| (0..PAIRS / width).fold(((item % 7 + lane) as f64, 1.0), step).0).sum()
}

fn floats<const WIDTH: usize>(meter: &Meter, kibi_items: usize) -> Result<()> {
    let sums: Vec<f32> = multiply_add(meter, (&Cl::first()?, &source("float", WIDTH)), kibi_items, [1, 64])?;
    check_sample(&sums, 1e-4, |item| real_result(WIDTH, item))
}

fn doubles<const WIDTH: usize>(meter: &Meter, kibi_items: usize) -> Result<()> {
    let cl = Cl::first()?;
    if cl.device.double_fp_config()? == 0 {
        return Err(anyhow!("no doubles").context(Refused));
    }
    let sums: Vec<f64> = multiply_add(meter, (&cl, &source("double", WIDTH)), kibi_items, [1, 64])?;
    check_sample(&sums, 1e-11, |item| real_result(WIDTH, item))
}

fn integers<const WIDTH: usize>(meter: &Meter, kibi_items: usize) -> Result<()> {
    const A: u32 = 12_345;
    let sums: Vec<u32> = multiply_add(meter, (&Cl::first()?, &source("uint", WIDTH)), kibi_items, [A, 1])?;
    let step = |(x, y): (u32, u32), _| {
        let x = x.wrapping_add(A.wrapping_mul(y));
        (x, y.wrapping_sub(A.wrapping_mul(x)))
    };
    let lane = |start: usize| (0..PAIRS / WIDTH).fold((start as u32, 1), step).0;
    let results: [u32; 7] = std::array::from_fn(|item| (item..item + WIDTH).map(lane).fold(0, u32::wrapping_add));
    check_all(&sums, results.into_iter().cycle())
}
