//! Floating-point expressions that a driver's optimizer would like to simplify, against the host's IEEE arithmetic.

use std::ops::{Add, Mul, Neg, Sub};

use fastrand::Rng;

use super::{run, seeds};
use crate::harness::{Cl, Process, with_cl};

const EDGES: [f64; 12] =
    [0.0, -0.0, 1.0, -1.0, 0.1, -2.5, 3.0, 1e8, -16_777_216.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// An expression of `x` and `y`, and its value for each pair of edges.
#[derive(Clone)]
struct Term {
    text: String,
    /// No value, where OpenCL allows several.
    values: Vec<Option<f64>>,
    is_double: bool,
}

impl Term {
    fn leaf(text: &str, is_double: bool, value: impl Fn(f64, f64) -> f64) -> Term {
        let values = EDGES.iter().flat_map(|&x| EDGES.map(|y| Some(value(x, y)))).collect();
        Term { text: text.to_owned(), values, is_double }.map("A", |a| a)
    }

    /// `A` and `B` in the pattern stand for the two terms. A sum, product or quotient of floats may go by way of
    /// double.
    fn join(&self, pattern: &str, other: &Term, apply: impl Fn(f64, f64) -> Option<f64>) -> Term {
        let round = |value: f64| if self.is_double { value } else { f64::from(value as f32) };
        let values = self.values.iter().zip(&other.values).map(|(&a, &b)| apply(a?, b?).map(round)).collect();
        let parts: Vec<_> = pattern.split('A').map(|part| part.replace('B', &other.text)).collect();
        Term { text: format!("({})", parts.join(&self.text)), values, is_double: self.is_double }
    }

    fn map(&self, pattern: &str, apply: impl Fn(f64) -> f64) -> Term {
        self.join(pattern, self, |a, _| Some(apply(a)))
    }

    fn random(random: &mut Rng, is_double: bool, depth: u32) -> Term {
        if depth == 0 {
            let constant = |text, value: f64| Term::leaf(text, is_double, |_, _| value);
            return match random.u8(..12) {
                0..3 => Term::leaf("x", is_double, |x, _| x),
                3..5 => Term::leaf("y", is_double, |_, y| y),
                5 => constant("(real)0", 0.0),
                6 => constant("-(real)0", -0.0),
                7 => constant("(real)1", 1.0),
                8 => constant("(real)-1", -1.0),
                9 => constant("(real)2", 2.0),
                10 => constant("(real)(1.f / 0)", f64::INFINITY),
                // The Vulkan driver learns this zero after Clutch has compiled the kernel.
                _ => constant("(real)(get_local_size(1) - 1)", 0.0),
            };
        }
        let [a, b] = [depth - 1, random.u32(..depth)].map(|depth| Term::random(random, is_double, depth));
        let [a, b] = if random.bool() { [a, b] } else { [b, a] };
        let total = |apply: fn(f64, f64) -> f64| move |a, b| Some(apply(a, b));
        let unless_zeros = |apply: fn(f64, f64) -> f64| move |a, b| (a != 0.0 || b != 0.0).then(|| apply(a, b));
        // A quotient of floats has a tolerance, but not when it is zero, infinite or NaN.
        let quotient = |a: f64, b: f64| Some(a / b).filter(|quotient| is_double || !quotient.is_normal());
        match random.u8(..24) {
            0..3 => a.join("A + B", &b, total(f64::add)),
            3..6 => a.join("A - B", &b, total(f64::sub)),
            6..9 => a.join("A * B", &b, total(f64::mul)),
            9 => a.join("A / B", &b, quotient),
            10 => a.join("fmin(A, B)", &b, unless_zeros(f64::min)),
            11 => a.join("fmax(A, B)", &b, unless_zeros(f64::max)),
            12 => a.join("A < B ? A : B", &b, total(|a, b| if a < b { a } else { b })),
            13 => a.join("A >= B ? A : B", &b, total(|a, b| if a >= b { a } else { b })),
            14 => a.join("(real)(A != B)", &b, total(|a, b| (a != b).into())),
            15 => a.join("(real)!(A <= B)", &b, total(|a, b| (!a.le(&b)).into())),
            16 => a.join("fma(A, (real)0, B)", &b, total(|a, b| a.mul_add(0.0, b))),
            17 => a.map("-A", f64::neg),
            18 => a.map("fabs(A)", f64::abs),
            19 => a.map("floor(A)", f64::floor),
            20 => a.map("A < 0 ? -A : A", |a| if a < 0.0 { -a } else { a }),
            21 => a.map("A - A", |a| a.sub(a)),
            22 => a.join("(real)(int)A", &a, |a, _| (a.abs() < 2e9).then(|| f64::from(a as i32))),
            _ => a.map("(real)(float)A", |a| f64::from(a as f32)),
        }
    }
}

fn check_random_terms(cl: &Cl, seed: u64, is_double: bool) {
    let mut random = Rng::with_seed(seed);
    let terms: Vec<Term> = (0..120).map(|index| Term::random(&mut random, is_double, 1 + index % 3)).collect();
    let pairs: Vec<[f64; 2]> = EDGES.iter().flat_map(|&x| EDGES.map(|y| [x, y])).collect();
    let statements: String = terms.iter().map(|term| format!("*out++ = {};\n", term.text)).collect();
    let source = format!(
        "#pragma OPENCL FP_CONTRACT OFF\ntypedef {} real;
        kernel void k(global real *in, global real *out) {{
            real x = in[2 * get_global_id(0)], y = in[2 * get_global_id(0) + 1];
            out += {} * get_global_id(0);
            {statements}
        }}",
        if is_double { "double" } else { "float" },
        terms.len()
    );
    fn results<T: Copy + Default + Into<f64>>(cl: &Cl, source: &str, pairs: &[[T; 2]], count: usize) -> Vec<f64> {
        let out = cl.zeros::<T>(count * pairs.len());
        cl.run_in_groups(&cl.kernel(source, "-w"), &[pairs.len()], &[EDGES.len()], &[&cl.buffer(pairs), &out]);
        cl.read(&out).into_iter().map(T::into).collect()
    }
    let floats: Vec<_> = pairs.iter().map(|pair| pair.map(|value| value as f32)).collect();
    let found =
        if is_double { results(cl, &source, &pairs, terms.len()) } else { results(cl, &source, &floats, terms.len()) };
    let mut wrong = String::new();
    for (index, term) in terms.iter().enumerate() {
        let mut cases = pairs.iter().zip(found[index..].iter().step_by(terms.len())).zip(&term.values);
        let fault = cases.find(|((_, got), want)| want.is_some_and(|want| format!("{got}") != format!("{want}")));
        wrong.extend(fault.map(|((pair, got), want)| format!("{} at {pair:?} is {got}, not {want:?}\n", term.text)));
    }
    assert!(wrong.is_empty(), "seed {seed}, double: {is_double}\n{wrong}");
}

#[test]
fn zeros_infinities_and_nans_survive_optimization() {
    for seed in seeds(1) {
        with_cl(|cl| {
            check_random_terms(cl, seed, false);
            if cl.has_extension("cl_khr_fp64") {
                check_random_terms(cl, seed, true);
            }
        });
    }
}

#[test]
fn a_conversion_is_not_undone_by_the_next() {
    let source = "kernel void k(global long *io) {
        int odd = io[0];
        float fraction = as_float((int)io[1]);
        io[0] = (int)(float)odd;
        io[1] = (uint)(float)(uint)odd;
        io[2] = as_int((float)(int)fraction);
    #ifdef cl_khr_fp64
        double tenth = as_double(io[3]);
        io[3] = as_long((double)(float)tenth);
        io[4] = as_long((double)(float)odd);
        io[5] = (int)(float)(tenth * 167772170);
        io[6] = as_int((float)(double)io[6]);
    #endif
    #ifdef cl_khr_fp16
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        io[7] = as_int((float)(half)fraction);
    #endif
    }";
    let (float, double) = (|x: f32| i64::from(x.to_bits() as i32), |x: f64| x.to_bits() as i64);
    let tie = (1 << 60) + (1 << 36) + 1;
    let input = [(1 << 24) + 1, float(-0.3), 0, double(0.1), 0, 0, tie, 0];
    with_cl(|cl| {
        let found = run(cl, source, 1, &input, &[]);
        assert_eq!(found[..3], [1 << 24, 1 << 24, 0]);
        if cl.has_extension("cl_khr_fp64") {
            assert_eq!(found[3..7], [double(0.1_f32.into()), double(16_777_216.0), 1 << 24, float(tie as f64 as f32)]);
        }
        if cl.has_extension("cl_khr_fp16") {
            assert_eq!(found[7], float(half::f16::from_f32(-0.3).into()));
        }
    });
}

#[test]
fn a_constant_zero_keeps_its_sign() {
    let source = "kernel void k(global float *io) {
        float x = io[0];
        io[0] = fmax(x, -0.f);
        io[1] = x > 0 ? -1.f : 0.f;
        io[2] = fabs(x < 0 ? -0.f : 0.f);
        io[3] = -x * 0.f + x * -0.f;
    }";
    with_cl(|cl| assert_eq!(run(cl, source, 1, &[(-2_f32).to_bits(); 4], &[]), [1 << 31, 0, 0, 0]));
}

#[test]
fn contraction_does_not_regroup() {
    // Each product is exact, so fusing changes nothing. But `b + c` loses `c`.
    let source = "kernel void k(global float *io) {
        float a = io[0], b = io[1], c = io[2], d = io[3];
        io[0] = a * c + (a * b + d);
    }";
    with_cl(|cl| assert_eq!(run(cl, source, 1, &[2.0_f32, 1e10, 1.0, -2e10], &[])[0], 2.0));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_programs_own_float_modes_do_not_reach_kernels() {
    let source = "kernel void k(global float *io) {
        io[0] += io[1];
        io[1] = 1 + get_local_size(0) * 0x1p-30f;
        io[2] *= 0.5f;
    }";
    let input = [1.0, 1e-9, f32::MIN_POSITIVE];
    let print_results =
        || println!("{:x?}", run(&Cl::first(), source, 1, &input, &[]).iter().map(|x| x.to_bits()).collect::<Vec<_>>());
    let changed = Process::new().env("MESA_SHADER_CACHE_DISABLE", "true").run(|| {
        // Round upward, and flush subnormal operands and results.
        let modes: u32 = 0x1f80 | 0x4000 | 0x8040;
        // SAFETY: the test does no arithmetic on floats from here on.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &modes) };
        print_results();
    });
    assert!(changed.stdout.starts_with("[3f800000, 3f800000, "), "{}", changed.stdout);
    assert_eq!(changed.stdout, Process::new().run(print_results).stdout);
}
