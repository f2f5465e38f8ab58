//! The integer functions, against arithmetic in 128 bits.

use super::scalars::{INTEGERS, Type, assert_no_faults, evaluate, rows};
use crate::harness::with_cl;

/// An expression, and its value for a type and `x`, `y` and `z`, before wrapping.
type Case = (&'static str, fn(Type, [i128; 3]) -> i128);

/// The bits that `bitfield_*(x, y & mask, z & mask)` names, where the mask keeps them inside the type.
fn field(kind: Type, y: i128, z: i128) -> (i128, i128) {
    let mask = i128::from(kind.bits() / 2 - 1);
    (y & mask, z & mask)
}

fn high_product(kind: Type, x: i128, y: i128) -> i128 {
    // Only the product of two large `ulong`s overflows, and then its bits are still right.
    x.wrapping_mul(y) >> kind.bits()
}

const CASES: &[Case] = &[
    ("abs(x)", |_, [x, ..]| x.abs()),
    ("abs_diff(x, y)", |_, [x, y, _]| (x - y).abs()),
    ("add_sat(x, y)", |kind, [x, y, _]| kind.saturate(x + y)),
    ("sub_sat(x, y)", |kind, [x, y, _]| kind.saturate(x - y)),
    ("hadd(x, y)", |_, [x, y, _]| (x + y) >> 1),
    ("rhadd(x, y)", |_, [x, y, _]| (x + y + 1) >> 1),
    ("clamp(x, min(y, z), max(y, z))", |_, [x, y, z]| x.clamp(y.min(z), y.max(z))),
    ("clz(x)", |kind, [x, ..]| (kind.wrap(x).leading_zeros() + kind.bits() - 64).into()),
    ("ctz(x)", |kind, [x, ..]| x.trailing_zeros().min(kind.bits()).into()),
    ("popcount(x)", |kind, [x, ..]| kind.wrap(x).count_ones().into()),
    ("mul_hi(x, y)", |kind, [x, y, _]| high_product(kind, x, y)),
    ("mad_hi(x, y, z)", |kind, [x, y, z]| high_product(kind, x, y) + z),
    ("mad_sat(x, y, z)", |kind, [x, y, z]| kind.saturate(x.saturating_mul(y).saturating_add(z))),
    ("rotate(x, y)", |kind, [x, y, _]| {
        let shifted = i128::from(kind.wrap(x)) << y.rem_euclid(kind.bits().into());
        shifted | shifted >> kind.bits()
    }),
    ("bitselect(x, y, z)", |_, [x, y, z]| x & !z | y & z),
    ("select(x, y, z)", |_, [x, y, z]| if z != 0 { y } else { x }),
    ("bit_reverse(x)", |kind, [x, ..]| (kind.wrap(x).reverse_bits() >> (64 - kind.bits())).into()),
    ("bitfield_insert(x, z, y & (4 * sizeof x - 1), z & (4 * sizeof x - 1))", |kind, [x, y, z]| {
        let (offset, count) = field(kind, y, z);
        let mask = ((1 << count) - 1) << offset;
        x & !mask | z << offset & mask
    }),
    ("bitfield_extract_unsigned(x, y & (4 * sizeof x - 1), z & (4 * sizeof x - 1))", |kind, [x, y, z]| {
        let (offset, count) = field(kind, y, z);
        x >> offset & ((1 << count) - 1)
    }),
    ("bitfield_extract_signed(x, y & (4 * sizeof x - 1), z & (4 * sizeof x - 1))", |kind, [x, y, z]| {
        let (offset, count) = field(kind, y, z);
        if count == 0 { 0 } else { x >> offset << (128 - count) >> (128 - count) }
    }),
];

#[test]
fn integer_functions_are_exact() {
    with_cl(|cl| {
        assert_no_faults(INTEGERS.into_iter().flat_map(|kind| {
            let rows = rows(&[kind; 3], 3000);
            let expressions: Vec<_> = CASES.iter().map(|case| (kind, case.0.to_owned())).collect();
            let results = evaluate(cl, "-cl-std=CL3.0", &[kind; 3], &rows, &expressions);
            CASES.iter().zip(results).filter_map(move |((expression, exact), results)| {
                let mut samples = rows.iter().map(|row| row.map(|bits| kind.integer(bits))).zip(results);
                let (inputs, got) = samples.find(|&(inputs, got)| got != kind.wrap(exact(kind, inputs)))?;
                Some(format!("{kind} {expression} of {inputs:?} gave {got:#x}"))
            })
        }));
    });
}

#[test]
fn packed_dot_products_extend_and_saturate() {
    with_cl(|cl| {
        let kind = Type::Unsigned(32);
        let rows = rows(&[kind; 3], 1000);
        let forms = ["uu_uint", "ss_int", "us_int", "su_int"];
        let expressions = forms.map(|form| (kind, format!("dot_acc_sat_4x8packed_{form}(x, y, z)")));
        for (form, results) in forms.iter().zip(evaluate(cl, "-cl-std=CL3.0", &[kind; 3], &rows, &expressions)) {
            let [a, b, sum] = [(0, 8), (1, 8), (3, 32)]
                .map(|(at, bits)| if form.as_bytes()[at] == b'u' { Type::Unsigned(bits) } else { Type::Signed(bits) });
            for (&[x, y, z], got) in rows.iter().zip(results) {
                let dot: i128 =
                    [0, 8, 16, 24].map(|at| a.integer(x >> at & 255) * b.integer(y >> at & 255)).iter().sum();
                assert_eq!(got, sum.wrap(sum.saturate(dot + sum.integer(z))), "{form} of {x:#x}, {y:#x}, {z:#x}");
            }
        }
    });
}
