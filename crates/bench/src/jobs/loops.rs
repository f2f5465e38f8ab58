//! Loops that each stress one part of the generated code.

use anyhow::Result;
use gl_sharing::Cl;

use super::{Job, check_sample, random};
use crate::meter::Meter;

pub const JOBS: &[Job] = &[
    Job::new("loop-links", "Following links through 16-byte structs, {} Ki work-items", [4096, 4], links),
    Job::new("loop-filter", "129 taps with weights in constant memory, {} Ki work-items", [4096, 4], filter),
    Job::new("loop-table", "A private array of 64 words, indexed at run time, {} Ki work-items", [1024, 4], table),
    Job::new("loop-slow-math", "pow, log, atan2 and tanh, {} Ki work-items", [1024, 4], |meter, kibi| {
        series(meter, kibi, "slow_math", |x| x.powf(1.25) + x.ln() + x.atan2(3.0) + x.tanh())
    }),
    Job::new("loop-quick-math", "sin, exp, sqrt and division, {} Ki work-items", [1024, 4], |meter, kibi| {
        series(meter, kibi, "quick_math", |x| x.sin() + (-x).exp() + x.sqrt() + 3.0 / x)
    }),
];

/// Times a kernel with a random word for each work-item. `expected` gets those words and a work-item's id.
fn measure(meter: &Meter, kibi: usize, name: &str, expected: impl Fn(&[u32], usize) -> f64) -> Result<()> {
    let cl = Cl::first()?;
    let [kernel] = cl.kernels(include_str!("../../kernels/loops.cl"), [name])?;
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
