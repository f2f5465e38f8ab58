//! `convert_*`, and the loads and stores of halves, in every rounding mode.

use super::scalars::{DOUBLE, FLOAT, Flushing, HALF, INTEGERS, Row, Type, assert_no_faults, evaluate, offered, rows};
use crate::harness::{Cl, with_cl};

/// A suffix, and how it rounds to an integer.
type Mode = (&'static str, fn(f64) -> f64);

const MODES: [Mode; 4] =
    [("_rte", f64::round_ties_even), ("_rtz", f64::trunc), ("_rtp", f64::ceil), ("_rtn", f64::floor)];

fn integer_to_real(value: i128, to: Type, whole: fn(f64) -> f64) -> f64 {
    // The last place, with a few more bits that stand for the rest, fits a double.
    let step = 1 << (128 - value.unsigned_abs().leading_zeros() as i32 - to.precision()).max(0);
    let (pairs, rest) = (value / (2 * step), value % (2 * step));
    let rounded = 2 * pairs + whole(rest as f64 / step as f64) as i128;
    to.round((rounded * step) as f64, whole)
}

/// The bits of a saturating conversion, or `None` where they are not all specified.
fn convert(flushing: &Flushing, from: Type, bits: u64, to: Type, whole: fn(f64) -> f64) -> Option<u64> {
    let real = |value: f64| (!value.is_nan() && !flushing.covers(to, value)).then(|| to.encode(to.round(value, whole)));
    match (from, to) {
        (Type::Real(_), _) if flushing.covers(from, from.real(bits)) => None,
        (Type::Real(_), Type::Real(_)) => real(from.real(bits)),
        (Type::Real(_), _) => Some(to.wrap(to.saturate(whole(from.real(bits)) as i128))),
        (_, Type::Real(_)) => real(integer_to_real(from.integer(bits), to, whole)),
        _ => Some(to.wrap(to.saturate(from.integer(bits)))),
    }
}

/// The usual values, and those next to each power of two, where integer types end and reals lose a bit.
fn inputs(from: Type) -> Vec<Row> {
    let mut rows = rows(&[from], 3000);
    for power in (0..=64).flat_map(|exponent| [1i128 << exponent, -1 << exponent]) {
        let bits = if let Type::Real(_) = from { from.encode(power as f64).into() } else { power };
        rows.extend((-3..=3).map(|nudge| [from.wrap(bits + nudge), 0, 0]));
    }
    rows
}

fn faults(cl: &Cl, from: Type) -> Vec<String> {
    let to_integers = INTEGERS.into_iter().flat_map(|to| {
        let modes = if let Type::Real(_) = from { &MODES[..] } else { &[] };
        modes.iter().copied().chain([("", f64::trunc as fn(f64) -> f64)]).map(move |mode| (to, "_sat", mode))
    });
    let to_reals = offered(cl, [HALF, FLOAT, DOUBLE]).flat_map(|to| MODES.map(|mode| (to, "", mode)));
    let cases: Vec<_> = to_integers.chain(to_reals).collect();

    let (flushing, rows) = (Flushing::of(cl), inputs(from));
    let expressions: Vec<_> =
        cases.iter().map(|(to, sat, mode)| (*to, format!("convert_{to}{sat}{}(x)", mode.0))).collect();
    let results = evaluate(cl, "", &[from], &rows, &expressions);
    let faults =
        cases.iter().zip(expressions).zip(results).filter_map(|((&(to, _, (_, whole)), (_, expression)), results)| {
            rows.iter().zip(results).find_map(|(&[x, ..], got)| {
                let exact = convert(&flushing, from, x, to, whole).filter(|&exact| exact != got)?;
                Some(format!("{expression} of the {from} with bits {x:#x} gave {got:#x}, not {exact:#x}"))
            })
        });
    faults.collect()
}

#[test]
fn integers_convert_in_every_mode() {
    with_cl(|cl| assert_no_faults(INTEGERS.into_iter().flat_map(|from| faults(cl, from))));
}

#[test]
fn reals_convert_in_every_mode() {
    with_cl(|cl| assert_no_faults(offered(cl, [HALF, FLOAT, DOUBLE]).flat_map(|from| faults(cl, from))));
}

#[test]
fn every_half_loads_exactly() {
    with_cl(|cl| {
        let source = "kernel void k(global const half *in, global float4 *out) {
            out[get_global_id(0)] = vload_half4(get_global_id(0), in + 1);
        }";
        let halves: Vec<u16> = [0].into_iter().chain(0..=u16::MAX).collect();
        let floats = cl.zeros::<f32>(1 << 16);
        cl.run(&cl.kernel(source, ""), &[1 << 14], &[&cl.buffer(&halves), &floats]);
        for (bits, got) in (0..).zip(cl.read(&floats)) {
            let exact = HALF.real(bits) as f32;
            assert!(got.to_bits() == exact.to_bits() || (got.is_nan() && exact.is_nan()), "{bits:#x} gave {got:e}");
        }
    });
}

#[test]
fn halves_are_stored_in_every_mode_with_their_subnormals() {
    with_cl(|cl| {
        for from in offered(cl, [FLOAT, DOUBLE]) {
            // Halves and the midpoints between them, each with its neighbours.
            let marks = (0..0x7c00).step_by(37).chain([0x3ff, 0x7bff]).map(|bits| HALF.real(bits));
            let marks = marks.flat_map(|half| [half, -half - HALF.ulp(half) / 2.0]).map(|mark| from.encode(mark));
            let mut rows = inputs(from);
            rows.extend(marks.flat_map(|bits| [bits.saturating_sub(1), bits, bits + 1]).map(|bits| [bits, 0, 0]));

            let store = |mode: Mode| format!("vstore_half{}(x, 0, (half *)&i), *(ushort *)&i", mode.0);
            let results = evaluate(cl, "", &[from], &rows, &MODES.map(|mode| (HALF, store(mode))));
            for ((suffix, whole), results) in MODES.into_iter().zip(results) {
                for (x, got) in rows.iter().map(|row| from.real(row[0])).zip(results) {
                    let is_right = got == HALF.encode(HALF.round(x, whole)) || (x.is_nan() && HALF.real(got).is_nan());
                    assert!(is_right, "vstore_half{suffix} of the {from} {x:e} gave {got:#x}");
                }
            }
        }
    });
}
