//! Loops that each stress one part of the generated code.

use std::mem;

use anyhow::Result;
use gl_sharing::Cl;
use opencl3::memory::{CL_FLOAT, CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE3D, CL_MEM_READ_ONLY, CL_R, Image};
use opencl3::types::{cl_image_desc, cl_image_format};

use super::{Job, check_sample, random};
use crate::meter::Meter;

pub const JOBS: &[Job] = &[
    Job::new("loop-links", "Following links through 16-byte structs, {} Ki work-items", [4096, 4], links),
    Job::new("loop-filter", "129 taps with weights in constant memory, {} Ki work-items", [4096, 4], filter),
    Job::new("loop-table", "A private array of 64 words, indexed at run time, {} Ki work-items", [1024, 4], table),
    Job::new("loop-slow-math", "pow, log, atan2 and tanh, {} Ki work-items", [4096, 4], |meter, kibi| {
        series(meter, kibi, "slow_math", |x| x.powf(1.25) + x.ln() + x.atan2(3.0) + x.tanh())
    }),
    Job::new("loop-quick-math", "sin, exp, sqrt and division, {} Ki work-items", [4096, 4], |meter, kibi| {
        series(meter, kibi, "quick_math", |x| x.sin() + (-x).exp() + x.sqrt() + 3.0 / x)
    }),
    Job::new("loop-double-math", "sin, exp, log, sqrt and division of doubles, {} Ki work-items", [4096, 1], doubles),
    Job::new("loop-march", "Marching through a 3D image with a linear sampler, {} rays a side", [1024, 16], march),
];

const SOURCE: &str = include_str!("../../kernels/loops.cl");

/// Times a kernel with a random word for each work-item. `expected` gets those words and a work-item's id.
fn measure(meter: &Meter, kibi: usize, name: &str, expected: impl Fn(&[u32], usize) -> f64) -> Result<()> {
    let cl = Cl::first()?;
    let [kernel] = cl.kernels(SOURCE, [name])?;
    let words = random(kibi * 1024, |generator| generator.u32(..));
    let weights: Vec<f32> = (0..129).map(|tap| weight(tap) as f32).collect();
    let (input, output, weights) = (cl.buffer(&words)?, cl.room::<f32>(words.len())?, cl.buffer(&weights)?);
    meter.time(|| {
        cl.run(&kernel, [words.len()], None, &[&input, &output, &weights])?;
        cl.finish()
    })?;
    check_sample(&cl.read(&output)?, 1e-5, |id| expected(&words, id))
}

fn weight(tap: usize) -> f64 {
    (65 - tap.abs_diff(64)) as f64 / 4096.0
}

fn links(meter: &Meter, kibi: usize) -> Result<()> {
    measure(meter, kibi, "links", |words, id| {
        let (nodes, _) = words.as_chunks::<4>();
        let path =
            std::iter::successors(Some(nodes[id % nodes.len()]), |node| Some(nodes[node[0] as usize % nodes.len()]));
        (path.take(32).fold(0_u32, |sum, [_, a, b, c]| sum.wrapping_add(a.wrapping_mul(b) ^ c)) >> 16).into()
    })
}

fn filter(meter: &Meter, kibi: usize) -> Result<()> {
    measure(meter, kibi, "filter", |words, id| {
        (0..129).map(|tap| f64::from(words[id / 2 + tap] & 255) * weight(tap)).sum()
    })
}

fn table(meter: &Meter, kibi: usize) -> Result<()> {
    measure(meter, kibi, "table", |seeds, id| {
        let mut x = seeds[id];
        let mut words: Vec<u32> = (0..64).map(|index| x.wrapping_mul(index).wrapping_add(index)).collect();
        for round in 0..256 {
            x = x.wrapping_mul(5).wrapping_add(words[x as usize >> 26]);
            words[x as usize & 63] = words[x as usize & 63].wrapping_add(round);
        }
        (x >> 16).into()
    })
}

fn series(meter: &Meter, kibi: usize, name: &str, term: fn(f64) -> f64) -> Result<()> {
    measure(meter, kibi, name, |words, id| {
        let first = 1.0 + f64::from(words[id] & 255) / 256.0;
        (0..64).map(|step| term(first + f64::from(step) / 16.0)).sum()
    })
}

fn doubles(meter: &Meter, kibi: usize) -> Result<()> {
    series(meter, kibi, "double_math", |x| x.sin() + (-x).exp() + x.ln() + x.sqrt() + 3.0 / x)
}

fn march(meter: &Meter, side: usize) -> Result<()> {
    const TEXELS: usize = 64;
    // A linear filter reproduces a function that is linear along each axis.
    let density = |[x, y, z]: [f64; 3]| (x * y + z * 32.0) / 8192.0;
    let centre = |index: usize| [1, TEXELS, TEXELS * TEXELS].map(|pitch| (index / pitch % TEXELS) as f64 + 0.5);
    let mut texels: Vec<f32> = (0..TEXELS.pow(3)).map(|index| density(centre(index)) as f32).collect();
    let cl = Cl::first()?;
    let [kernel] = cl.kernels(SOURCE, ["march"])?;
    let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_FLOAT };
    // SAFETY: zeroes are the description's defaults, and the texels cover the image.
    let volume = unsafe {
        let [image_width, image_height, image_depth] = [TEXELS; 3];
        let shape = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE3D,
            image_width,
            image_height,
            image_depth,
            ..mem::zeroed()
        };
        Image::create(&cl.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, texels.as_mut_ptr().cast())
    }?;
    let output = cl.room::<f32>(side * side)?;
    meter.time(|| {
        cl.run(&kernel, [side; 2], None, &[&volume, &output])?;
        cl.finish()
    })?;
    check_sample(&cl.read(&output)?, 1e-3, |ray| {
        let [x, y] = [ray % side, ray / side].map(|index| index as f64 * 32.0 / side as f64 + 1.0);
        let positions = (0..240).map(f64::from).map(|step| [x + step / 8.0, y + step / 16.0, 1.0 + step / 4.0]);
        positions.fold(0.0, |light, position| light + (1.0 - light) * density(position) / 64.0)
    })
}
