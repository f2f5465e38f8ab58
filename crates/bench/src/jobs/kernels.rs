//! Kernels of many kinds, written as they commonly are. The table gives the geometric mean of their ratios.

use std::mem;

use anyhow::Result;
use gl_sharing::{Arg, Cl};
use opencl3::kernel::Kernel;
use opencl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_ONLY, CL_RGBA, CL_UNORM_INT8, Image};
use opencl3::types::{cl_image_desc, cl_image_format};

use super::{CROSS, Job, check_all, check_sample, neighbour, random};
use crate::meter::Meter;

pub const JOBS: &[Job] = &[
    Job::new("kernel-reduction", "Sum of {} Ki integers", [65536, 256], reduction),
    Job::new("kernel-scan", "Prefix sums of {} Ki integers", [16384, 64], scan),
    Job::new("kernel-histogram", "Histogram of {} Ki bytes", [131072, 512], histogram),
    Job::new("kernel-stencil", "Five-point stencil, {} x {}", [4096, 256], stencil),
    Job::new("kernel-transpose", "Transpose through local tiles, {} x {}", [4096, 256], transpose),
    Job::new("kernel-nbody", "Forces between {} bodies", [32768, 1024], nbody),
    Job::new("kernel-sort", "Bitonic sort of {} Ki integers", [2048, 8], sort),
    Job::new("kernel-hash", "SHA-1 of {} Ki blocks, in a private array", [4096, 8], hash),
    Job::new("kernel-blur", "7 x 7 blur of a {} x {} image", [2048, 128], blur),
    Job::new("kernel-sparse", "Sparse matrix times vector, {} Ki rows", [1024, 16], sparse),
    Job::new("kernel-collatz", "Collatz lengths of {} Ki 64-bit numbers", [4096, 16], collatz),
];

/// The work-group size that the sources assume.
const GROUP: usize = 256;

macro_rules! source {
    ($name:literal) => {
        include_str!(concat!("../../kernels/", $name, ".cl"))
    };
}

/// A context, and the kernel `name` in it.
fn open(source: &str, name: &str) -> Result<(Cl, Kernel)> {
    let cl = Cl::first()?;
    let [kernel] = cl.kernels(source, [name])?;
    Ok((cl, kernel))
}

/// Times one launch and the wait for it.
fn time_launch<const N: usize>(
    meter: &Meter,
    (cl, kernel): &(Cl, Kernel),
    global: [usize; N],
    local: Option<[usize; N]>,
    args: &[&dyn Arg],
) -> Result<()> {
    meter.time(|| {
        cl.run(kernel, global, local, args)?;
        cl.finish()
    })
}

fn integers(kibi: usize) -> Vec<u32> {
    random(kibi * 1024, |generator| generator.u32(..))
}

fn reduction(meter: &Meter, kibi: usize) -> Result<()> {
    let job @ (cl, _) = &open(source!("reduction"), "reduce")?;
    let values = integers(kibi);
    let items = values.len() / 64;
    let (input, sums) = (cl.buffer(&values)?, cl.room::<u32>(items / GROUP)?);
    time_launch(meter, job, [items], Some([GROUP]), &[&input, &sums, &(values.len() as u32)])?;
    let total = |values: &[u32]| values.iter().copied().fold(0, u32::wrapping_add);
    check_all(&[total(&cl.read(&sums)?)], [total(&values)])
}

fn scan(meter: &Meter, kibi: usize) -> Result<()> {
    let cl = Cl::first()?;
    let [scan, add] = cl.kernels(source!("scan"), ["scan_groups", "add_totals"])?;
    let values = integers(kibi);
    // Level 0 holds the result, and each further level the totals of the groups of the one before.
    let lens: Vec<_> = std::iter::successors(Some(values.len()), |&len| (len > 1).then_some(len / GROUP)).collect();
    let levels = lens.iter().map(|&len| cl.room::<u32>(len)).collect::<Result<Vec<_>>>()?;
    let input = cl.buffer(&values)?;
    meter.time(|| {
        for level in 0..lens.len() - 1 {
            let from = if level == 0 { &input } else { &levels[level] };
            cl.run(&scan, [lens[level]], Some([GROUP]), &[from, &levels[level], &levels[level + 1]])?;
        }
        for level in (0..lens.len() - 2).rev() {
            cl.run(&add, [lens[level]], Some([GROUP]), &[&levels[level], &levels[level + 1]])?;
        }
        cl.finish()
    })?;
    let sums = values.iter().scan(0u32, |sum, &value| {
        *sum = sum.wrapping_add(value);
        Some(*sum)
    });
    check_all(&cl.read(&levels[0])?, sums)
}

fn histogram(meter: &Meter, kibi: usize) -> Result<()> {
    let (cl, kernel) = open(source!("histogram"), "histogram")?;
    let words = integers(kibi / 4);
    let (input, bins) = (cl.buffer(&words)?, cl.buffer(&[0u32; 256])?);
    let mut runs = 0;
    meter.time(|| {
        runs += 1;
        cl.run(&kernel, [words.len() / 64], Some([GROUP]), &[&input, &bins, &(words.len() as u32)])?;
        cl.finish()
    })?;
    let mut expected = [0u32; 256];
    words.iter().flat_map(|word| word.to_ne_bytes()).for_each(|byte| expected[usize::from(byte)] += 1);
    check_all(&cl.read(&bins)?, expected.map(|count| count.wrapping_mul(runs)))
}

/// Times a kernel from one square grid to another, and returns both.
fn on_grid(meter: &Meter, name: &str, side: usize, local: Option<[usize; 2]>) -> Result<[Vec<f32>; 2]> {
    let job @ (cl, _) = &open(source!("grids"), name)?;
    let cells = random(side * side, |generator| generator.f32());
    let (input, output) = (cl.buffer(&cells)?, cl.room(cells.len())?);
    time_launch(meter, job, [side; 2], local, &[&input, &output, &(side as u32)])?;
    Ok([cells, cl.read(&output)?])
}

fn stencil(meter: &Meter, side: usize) -> Result<()> {
    let [cells, results] = on_grid(meter, "stencil", side, None)?;
    check_sample(&results, 1e-6, |index| {
        let around: f64 = CROSS.iter().map(|&offset| f64::from(cells[neighbour(index, offset, [side; 2])])).sum();
        0.5 * f64::from(cells[index]) + 0.125 * around
    })
}

fn transpose(meter: &Meter, side: usize) -> Result<()> {
    let [cells, results] = on_grid(meter, "transpose", side, Some([16; 2]))?;
    check_all(&results, (0..side * side).map(|index| cells[index % side * side + index / side]))
}

fn nbody(meter: &Meter, count: usize) -> Result<()> {
    let job @ (cl, _) = &open(source!("nbody"), "forces")?;
    let bodies = random(count, |generator| [generator.f32(), generator.f32(), generator.f32(), 1.0 / count as f32]);
    let (input, forces) = (cl.buffer(&bodies)?, cl.room::<f32>(4 * count)?);
    time_launch(meter, job, [count], Some([GROUP]), &[&input, &forces])?;
    check_sample(&cl.read(&forces)?, 1e-3, |index| {
        let pull = |other: &[f32; 4]| {
            let [x, y, z] = [0, 1, 2].map(|axis| f64::from(other[axis] - bodies[index / 4][axis]));
            let squared = x * x + y * y + z * z + 0.01;
            [x, y, z, 0.0][index % 4] * f64::from(other[3]) / (squared * squared.sqrt())
        };
        bodies.iter().map(pull).sum()
    })
}

fn sort(meter: &Meter, kibi: usize) -> Result<()> {
    let (cl, kernel) = open(source!("sort"), "compare_and_swap")?;
    let mut values = integers(kibi);
    let (unsorted, sorted) = (cl.buffer(&values)?, cl.room::<u32>(values.len())?);
    meter.time(|| {
        let mut from = &unsorted;
        for stage in 0..values.len().ilog2() {
            for pass in (0..=stage).rev() {
                let from = mem::replace(&mut from, &sorted);
                cl.run(&kernel, [values.len() / 2], None, &[from, &sorted, &(2u32 << stage), &(1u32 << pass)])?;
            }
        }
        cl.finish()
    })?;
    values.sort_unstable();
    check_all(&cl.read(&sorted)?, values)
}

fn hash(meter: &Meter, kibi: usize) -> Result<()> {
    let job @ (cl, _) = &open(source!("hash"), "sha1")?;
    let seeds = integers(kibi);
    let (input, digests) = (cl.buffer(&seeds)?, cl.room::<u32>(seeds.len())?);
    time_launch(meter, job, [seeds.len()], None, &[&input, &digests])?;
    check_sample(&cl.read(&digests)?, 0.0, |index| {
        let mut w: Vec<u32> = (0..16).map(|word| seeds[index].wrapping_mul(2 * word + 1)).collect();
        (16..80).for_each(|t| w.push((w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16]).rotate_left(1)));
        let round = |[a, b, c, d, e]: [u32; 5], (t, word): (usize, u32)| {
            let mixed = [b & c | !b & d, b ^ c ^ d, b & c | b & d | c & d, b ^ c ^ d][t / 20];
            let constant = [0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6][t / 20];
            [
                [mixed, e, constant, word].into_iter().fold(a.rotate_left(5), u32::wrapping_add),
                a,
                b.rotate_left(30),
                c,
                d,
            ]
        };
        let state = w.into_iter().enumerate().fold([0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0], round);
        state.into_iter().fold(0, |digest, word| digest ^ word).into()
    })
}

fn blur(meter: &Meter, side: usize) -> Result<()> {
    let job @ (cl, _) = &open(source!("blur"), "blur")?;
    let mut pixels = random(side * side, |generator| generator.u32(..).to_le_bytes());
    let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNORM_INT8 };
    // SAFETY: zeroes are the description's defaults, and the pixels cover the image.
    let image = unsafe {
        let shape =
            cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width: side, image_height: side, ..mem::zeroed() };
        Image::create(&cl.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, pixels.as_mut_ptr().cast())
    }?;
    let output = cl.room::<f32>(4 * side * side)?;
    time_launch(meter, job, [side; 2], None, &[&image, &output])?;
    check_sample(&cl.read(&output)?, 1e-4, |index| {
        let weight = |offset: isize| [20.0, 15.0, 6.0, 1.0][offset.unsigned_abs()] / 64.0;
        let level = |x, y| f64::from(pixels[neighbour(index / 4, [x, y], [side; 2])][index % 4]) / 255.0;
        (-3..=3).flat_map(|y| (-3..=3).map(move |x| (x, y))).map(|(x, y)| weight(x) * weight(y) * level(x, y)).sum()
    })
}

fn sparse(meter: &Meter, kibi: usize) -> Result<()> {
    let job @ (cl, _) = &open(source!("sparse"), "multiply")?;
    let rows = kibi * 1024;
    let mut starts = vec![0];
    random(rows, |generator| generator.u32(1..24)).iter().for_each(|len| starts.push(starts[starts.len() - 1] + len));
    let entries = starts[rows] as usize;
    let columns = random(entries, |generator| generator.u32(..rows as u32));
    let (values, vector) = (random(entries, |generator| generator.f32()), random(rows, |generator| generator.f32()));
    let output = cl.room::<f32>(rows)?;
    let args: [&dyn Arg; _] =
        [&cl.buffer(&starts)?, &cl.buffer(&columns)?, &cl.buffer(&values)?, &cl.buffer(&vector)?, &output];
    time_launch(meter, job, [rows], None, &args)?;
    check_sample(&cl.read(&output)?, 1e-5, |row| {
        let entries = starts[row] as usize..starts[row + 1] as usize;
        entries.map(|entry| f64::from(values[entry]) * f64::from(vector[columns[entry] as usize])).sum()
    })
}

fn collatz(meter: &Meter, kibi: usize) -> Result<()> {
    let job @ (cl, _) = &open(source!("collatz"), "collatz")?;
    let lengths = cl.room::<u32>(kibi * 1024)?;
    time_launch(meter, job, [kibi * 1024], None, &[&lengths])?;
    check_sample(&cl.read(&lengths)?, 0.0, |index| {
        let next = |&n: &u64| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        std::iter::successors(Some(index as u64 + 1), next).count() as f64
    })
}
