//! The math functions' errors and special cases. The reference is the `libm` crate in double, whose own error of about
//! one unit counts against our doubles.

use std::f64::consts::PI;

use libm::*;

use super::scalars::{DOUBLE, FLOAT, Flushing, HALF, INT, Row, Type, assert_no_faults, evaluate, offered, rows};
use crate::harness::{Cl, Process, with_cl};

/// An expression, its limit in ULP for float and double and for half, and its value for `x` and `y`.
type Case = (&'static str, f64, f64, fn(f64, f64) -> f64);

fn sinpi(x: f64) -> f64 {
    let turn = remainder(x, 2.0);
    let folded = if turn.abs() > 0.5 { turn.signum() - turn } else { turn };
    if folded == 0.0 { 0f64.copysign(x) } else { sin(PI * folded) }
}

fn cospi(x: f64) -> f64 {
    sin(PI * (0.5 - remainder(x, 2.0).abs()))
}

fn powr(x: f64, y: f64) -> f64 {
    let is_undefined = x < 0.0 || (y == 0.0 && (x == 0.0 || x.is_infinite())) || (x == 1.0 && y.is_infinite());
    if is_undefined || x.is_nan() || y.is_nan() { f64::NAN } else { pow(x.abs(), y) }
}

fn rootn(x: f64, n: f64) -> f64 {
    let is_odd = n % 2.0 != 0.0;
    if n == 0.0 || (x < 0.0 && !is_odd) {
        return f64::NAN;
    }
    // The second factor makes up for the rounding of 1 / n.
    let root = pow(x.abs(), 1.0 / n);
    let root = if root.is_normal() { root * pow(x.abs(), fma(-1.0 / n, n, 1.0) / n) } else { root };
    if is_odd { root.copysign(x) } else { root }
}

fn logb(x: f64) -> f64 {
    if x != 0.0 && x.is_finite() { ilogb(x).into() } else { log2(x.abs()) }
}

const EXPONENTIAL: &[Case] = &[
    ("exp(x)", 3.0, 2.0, |x, _| exp(x)),
    ("exp2(x)", 3.0, 2.0, |x, _| exp2(x)),
    ("exp10(x)", 3.0, 2.0, |x, _| pow(10.0, x)),
    ("expm1(x)", 3.0, 2.0, |x, _| expm1(x)),
    ("log(x)", 3.0, 2.0, |x, _| log(x)),
    ("log2(x)", 3.0, 2.0, |x, _| log2(x)),
    ("log10(x)", 3.0, 2.0, |x, _| log10(x)),
    ("log1p(x)", 2.0, 2.0, |x, _| log1p(x)),
    ("pow(x, y)", 16.0, 4.0, pow),
    ("powr(x, y)", 16.0, 4.0, powr),
    ("sinh(x)", 4.0, 2.0, |x, _| sinh(x)),
    ("cosh(x)", 4.0, 2.0, |x, _| cosh(x)),
    ("tanh(x)", 5.0, 2.0, |x, _| tanh(x)),
    ("asinh(x)", 4.0, 2.0, |x, _| asinh(x)),
    ("acosh(x)", 4.0, 2.0, |x, _| if x < 1.0 { f64::NAN } else { acosh(x) }),
    ("atanh(x)", 5.0, 2.0, |x, _| atanh(x)),
    ("erf(x)", 16.0, 4.0, |x, _| erf(x)),
    ("erfc(x)", 16.0, 4.0, |x, _| erfc(x)),
    ("tgamma(x)", 16.0, 4.0, |x, _| tgamma(x)),
    // OpenCL sets no limit, and near the zeros on the negative axis none would hold.
    ("lgamma(fabs(x))", 32.0, 4.0, |x, _| lgamma(x.abs())),
];

const TRIGONOMETRIC: &[Case] = &[
    ("sin(x)", 4.0, 2.0, |x, _| sin(x)),
    ("cos(x)", 4.0, 2.0, |x, _| cos(x)),
    ("sincos(x, &w), w", 4.0, 2.0, |x, _| cos(x)),
    ("tan(x)", 5.0, 2.0, |x, _| tan(x)),
    ("sinpi(x)", 4.0, 2.0, |x, _| sinpi(x)),
    ("cospi(x)", 4.0, 2.0, |x, _| cospi(x)),
    ("tanpi(x)", 6.0, 2.0, |x, _| sinpi(x) / cospi(x)),
    ("asin(x)", 4.0, 2.0, |x, _| asin(x)),
    ("acos(x)", 4.0, 2.0, |x, _| acos(x)),
    ("atan(x)", 5.0, 2.0, |x, _| atan(x)),
    ("atan2(x, y)", 6.0, 2.0, atan2),
    ("asinpi(x)", 5.0, 2.0, |x, _| asin(x) / PI),
    ("acospi(x)", 5.0, 2.0, |x, _| acos(x) / PI),
    ("atanpi(x)", 5.0, 2.0, |x, _| atan(x) / PI),
    ("atan2pi(x, y)", 6.0, 2.0, |x, y| atan2(x, y) / PI),
];

const ALGEBRAIC: &[Case] = &[
    ("x / y", 2.5, 1.0, |x, y| x / y),
    ("sqrt(x)", 3.0, 1.0, |x, _| sqrt(x)),
    ("rsqrt(x)", 2.0, 1.0, |x, _| 1.0 / sqrt(x)),
    ("cbrt(x)", 2.0, 2.0, |x, _| cbrt(x)),
    ("hypot(x, y)", 4.0, 2.0, hypot),
    ("ceil(x)", 0.0, 0.0, |x, _| ceil(x)),
    ("floor(x)", 0.0, 0.0, |x, _| floor(x)),
    ("trunc(x)", 0.0, 0.0, |x, _| trunc(x)),
    ("rint(x)", 0.0, 0.0, |x, _| rint(x)),
    ("round(x)", 0.0, 0.0, |x, _| round(x)),
    ("copysign(x, y)", 0.0, 0.0, |x, y| x.copysign(y)),
    ("fdim(x, y)", 0.0, 0.0, fdim),
    ("fabs(fmax(x, y))", 0.0, 0.0, |x, y| x.max(y).abs()),
    ("fabs(fmin(x, y))", 0.0, 0.0, |x, y| x.min(y).abs()),
    ("fabs(maxmag(x, y))", 0.0, 0.0, |x, y| x.abs().max(y.abs())),
    ("fabs(minmag(x, y))", 0.0, 0.0, |x, y| x.abs().min(y.abs())),
    ("fmod(x, y)", 0.0, 0.0, fmod),
    ("remainder(x, y)", 0.0, 0.0, remainder),
    ("remquo(x, y, &i), w = i % 8", 0.0, 0.0, |x, y| (remquo(x, y).1 % 8).into()),
    ("modf(x, &w)", 0.0, 0.0, |x, _| modf(x).0),
    ("frexp(x, &i)", 0.0, 0.0, |x, _| frexp(x).0),
    ("frexp(x, &i), w = i", 0.0, 0.0, |x, _| frexp(x).1.into()),
    ("logb(x)", 0.0, 0.0, |x, _| logb(x)),
    ("sign(x)", 0.0, 0.0, |x, _| if x.is_nan() { 0.0 } else { f64::from(x != 0.0).copysign(x) }),
];

const WITH_INTEGER: &[Case] = &[
    ("ldexp(x, y)", 0.0, 0.0, |x, n| ldexp(x, n as i32)),
    ("pown(x, y)", 16.0, 4.0, pow),
    ("rootn(x, y)", 16.0, 4.0, rootn),
];

const CORRECTLY_ROUNDED: &[Case] = &[("x / y", 0.0, 0.0, |x, y| x / y), ("sqrt(x)", 0.0, 0.0, |x, _| sqrt(x))];

/// The error of `got` in ULP. Zeros, infinities and NaN have to be exactly right.
fn error(kind: Type, got: f64, exact: f64) -> f64 {
    let rounded = kind.real(kind.encode(exact));
    if got.to_bits() == rounded.to_bits() || (got.is_nan() && exact.is_nan()) {
        0.0
    } else if got.is_nan() || !exact.is_finite() || (exact == 0.0 && got == 0.0) {
        f64::INFINITY
    } else {
        // Infinity counts as the number after the largest.
        let (largest, ulp) = (kind.max_finite(), kind.ulp(exact));
        ((got.clamp(-largest, largest) - exact).abs() / ulp + f64::from(got.is_infinite())).max(0.5)
    }
}

/// The worst of `results`, if it is beyond the limit.
fn fault(
    flushing: &Flushing,
    types: &[Type],
    rows: &[Row],
    results: &[u64],
    limit: f64,
    exact: impl Fn([f64; 3]) -> f64,
) -> Option<String> {
    let kind = types[0];
    let value = |row: &Row, column: usize| match types.get(column) {
        Some(&INT) => INT.integer(row[column]) as f64,
        _ => kind.real(row[column]),
    };
    let samples = rows.iter().zip(results).map(|(row, &bits)| ([0, 1, 2].map(|at| value(row, at)), kind.real(bits)));
    let (worst, inputs, got) = samples
        .filter(|(inputs, _)| !inputs.iter().any(|&input| flushing.covers(kind, input)))
        .filter(|&(inputs, got)| got != 0.0 || !flushing.covers(kind, exact(inputs)))
        .map(|(inputs, got)| (error(kind, got, exact(inputs)), inputs, got))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    (worst > limit).then(|| format!("{kind} {inputs:?} gave {got:e}, not {:e}: {worst:.2} ULP", exact(inputs)))
}

fn faults(cl: &Cl, options: &str, types: [Type; 2], cases: &[Case]) -> Vec<String> {
    let (flushing, rows) = (Flushing::of(cl), rows(&types, 20_000));
    let expressions: Vec<_> = cases.iter().map(|case| (types[0], case.0.to_owned())).collect();
    let results = evaluate(cl, options, &types, &rows, &expressions);
    let check = |(&(expression, limit, half_limit, exact), results): (&Case, Vec<u64>)| {
        let limit = if types[0] == HALF { half_limit } else { limit };
        fault(&flushing, &types, &rows, &results, limit, |[x, y, _]| exact(x, y))
            .map(|fault| format!("{expression}: {fault}"))
    };
    cases.iter().zip(results).filter_map(check).collect()
}

fn check_in_each_type(cl: &Cl, cases: &[Case]) {
    assert_no_faults(offered(cl, [HALF, FLOAT, DOUBLE]).flat_map(|kind| faults(cl, "", [kind; 2], cases)));
}

#[test]
fn exponential_functions_are_within_their_limits() {
    with_cl(|cl| check_in_each_type(cl, EXPONENTIAL));
}

#[test]
fn trigonometric_functions_are_within_their_limits() {
    with_cl(|cl| check_in_each_type(cl, TRIGONOMETRIC));
}

#[test]
fn algebraic_functions_are_within_their_limits() {
    with_cl(|cl| check_in_each_type(cl, ALGEBRAIC));
}

#[test]
fn functions_of_an_integer_are_within_their_limits() {
    with_cl(|cl| {
        assert_no_faults(offered(cl, [HALF, FLOAT, DOUBLE]).flat_map(|kind| faults(cl, "", [kind, INT], WITH_INTEGER)))
    });
}

fn check_correct_rounding(cl: &Cl) {
    assert_no_faults(offered(cl, [DOUBLE]).flat_map(|kind| faults(cl, "", [kind; 2], CORRECTLY_ROUNDED)));
    assert_no_faults(faults(cl, "-cl-fp32-correctly-rounded-divide-sqrt", [FLOAT; 2], CORRECTLY_ROUNDED));
}

#[test]
fn division_and_roots_round_correctly_in_double_and_on_request() {
    with_cl(check_correct_rounding);
}

#[test]
fn a_cpu_can_run_the_division_and_roots_of_a_gpu() {
    Process::new().env("CLUTCH_DISABLE", "cpu-arithmetic").with_cl(|cl| {
        check_in_each_type(cl, &ALGEBRAIC[..5]);
        check_correct_rounding(cl);
    });
}

#[test]
fn fma_rounds_once() {
    with_cl(|cl| {
        let flushing = Flushing::of(cl);
        assert_no_faults(offered(cl, [HALF, FLOAT, DOUBLE]).filter_map(|kind| {
            let mut rows = rows(&[kind; 3], 20_000);
            // With these addends, the result is the product's rounding error.
            let cancelling = rows.iter().map(|&[x, y, _]| [x, y, kind.encode(-kind.real(x) * kind.real(y))]);
            rows.extend(cancelling.collect::<Vec<_>>());
            let results = evaluate(cl, "", &[kind; 3], &rows, &[(kind, "fma(x, y, z)".into())]);
            fault(&flushing, &[kind; 3], &rows, &results[0], 0.0, |[x, y, z]| match kind {
                FLOAT if fma(x, y, z).abs() >= kind.min_normal() => fmaf(x as f32, y as f32, z as f32).into(),
                _ => fma(x, y, z),
            })
        }));
    });
}

#[test]
fn fast_forms_are_close() {
    type Form = (&'static str, fn(f64, f64) -> f64);
    const FORMS: &[Form] = &[
        ("sin(x)", |x, _| sin(x)),
        ("cos(x)", |x, _| cos(x)),
        ("tan(x / 4)", |x, _| tan(x / 4.0)),
        ("exp(x)", |x, _| exp(x)),
        ("exp2(x)", |x, _| exp2(x)),
        ("exp10(x)", |x, _| exp10(x)),
        ("log(x)", |x, _| log(x)),
        ("log2(x)", |x, _| log2(x)),
        ("log10(x)", |x, _| log10(x)),
        ("sqrt(x)", |x, _| sqrt(x)),
        ("rsqrt(x)", |x, _| 1.0 / sqrt(x)),
        ("powr(x, y)", pow),
    ];
    with_cl(|cl| {
        let inputs: Vec<_> = (1..300).map(|step| (f64::from(step) / 100.0, f64::from(step % 7) - 2.5)).collect();
        let rows: Vec<_> = inputs.iter().map(|&(x, y)| [FLOAT.encode(x), FLOAT.encode(y), 0]).collect();
        for (prefix, options) in [("native_", ""), ("half_", ""), ("", "-cl-fast-relaxed-math")] {
            let expressions: Vec<_> = FORMS.iter().map(|form| (FLOAT, format!("{prefix}{}", form.0))).collect();
            for ((form, exact), results) in FORMS.iter().zip(evaluate(cl, options, &[FLOAT; 2], &rows, &expressions)) {
                for (&(x, y), bits) in inputs.iter().zip(results) {
                    let (got, exact) = (FLOAT.real(bits), exact(x, y));
                    assert!((got - exact).abs() < 1e-3 * exact.abs().max(1.0), "{prefix}{form} at {x}, {y} is {got}");
                }
            }
        }
    });
}
