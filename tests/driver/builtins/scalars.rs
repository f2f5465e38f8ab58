//! OpenCL's scalar types on the host, and a way to evaluate many expressions over many values of them.

use std::fmt::{self, Display, Write};

use half::f16;
use opencl3::device::CL_FP_DENORM;

use crate::harness::Cl;

/// A scalar type. Its values travel as their bits, zero-extended to `u64`.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Signed(u32),
    Unsigned(u32),
    Real(u32),
}

use Type::{Real, Signed, Unsigned};

pub const INT: Type = Signed(32);
pub const HALF: Type = Real(16);
pub const FLOAT: Type = Real(32);
pub const DOUBLE: Type = Real(64);
pub const INTEGERS: [Type; 8] =
    [Signed(8), Unsigned(8), Signed(16), Unsigned(16), Signed(32), Unsigned(32), Signed(64), Unsigned(64)];

impl Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.bits().ilog2() as usize - 3;
        match self {
            Signed(_) => out.write_str(["char", "short", "int", "long"][size]),
            Unsigned(bits) => write!(out, "u{}", Signed(*bits)),
            Real(_) => out.write_str(["half", "float", "double"][size - 1]),
        }
    }
}

impl Type {
    pub fn bits(self) -> u32 {
        let (Signed(bits) | Unsigned(bits) | Real(bits)) = self;
        bits
    }

    /// The low bits of an integer.
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & u64::MAX >> (64 - self.bits())
    }

    pub fn integer(self, bits: u64) -> i128 {
        let unused = 128 - self.bits();
        if let Signed(_) = self { i128::from(bits) << unused >> unused } else { bits.into() }
    }

    /// The nearest integer that the type holds.
    pub fn saturate(self, value: i128) -> i128 {
        let low = if let Signed(bits) = self { -1 << (bits - 1) } else { 0 };
        value.clamp(low, low + (1 << self.bits()) - 1)
    }

    pub fn real(self, bits: u64) -> f64 {
        match self {
            HALF => f16::from_bits(bits as u16).into(),
            FLOAT => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of the nearest number.
    pub fn encode(self, value: f64) -> u64 {
        let value = self.round(value, f64::round_ties_even);
        match self {
            HALF => f16::from_f64(value).to_bits().into(),
            FLOAT => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn precision(self) -> i32 {
        [11, 24, 53][self.bits() as usize / 32]
    }

    pub fn max_exponent(self) -> i32 {
        [15, 127, 1023][self.bits() as usize / 32]
    }

    pub fn min_normal(self) -> f64 {
        libm::ldexp(1.0, 1 - self.max_exponent())
    }

    pub fn max_finite(self) -> f64 {
        libm::ldexp(2.0 - self.ulp(1.0), self.max_exponent())
    }

    /// The spacing of numbers around `value`.
    pub fn ulp(self, value: f64) -> f64 {
        let exponent = libm::ilogb(value).clamp(1 - self.max_exponent(), self.max_exponent());
        libm::ldexp(1.0, exponent + 1 - self.precision())
    }

    /// Rounds to the type, in the direction in which `whole` rounds to an integer.
    pub fn round(self, value: f64, whole: fn(f64) -> f64) -> f64 {
        // The ratio is kept from vanishing, or rounding away from zero would have nothing to go by.
        let ratio = value / self.ulp(value);
        let rounded = whole(if ratio == 0.0 { value } else { ratio }) * self.ulp(value);
        if rounded.abs() <= self.max_finite() || !value.is_finite() {
            return rounded;
        }
        let overflows = whole(0.75f64.copysign(value)) != 0.0;
        if overflows { f64::INFINITY } else { self.max_finite() }.copysign(value)
    }

    /// The values at which implementations tend to go wrong.
    pub fn edges(self) -> Vec<u64> {
        let Real(_) = self else {
            let (low, high) = (self.saturate(i128::MIN), self.saturate(i128::MAX));
            return [0, 1, 2, 3, -1, -2, low, low + 1, high, high - 1, high / 2].map(|value| self.wrap(value)).into();
        };
        let (one, whole) = (self.ulp(1.0), 1.0 / self.ulp(1.0));
        let simple = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 0.5 - one / 4.0, 2.0 - one, whole + 1.0, 2.0 * whole];
        let extreme = [self.ulp(0.0), self.min_normal(), self.max_finite(), f64::INFINITY, f64::NAN];
        simple.into_iter().chain(extreme).flat_map(|value| [value, -value]).map(|value| self.encode(value)).collect()
    }

    /// A value from one of several ranges, each of which is where some function changes its method.
    pub fn random(self, random: &mut fastrand::Rng) -> u64 {
        let Real(_) = self else {
            return self.wrap((random.i64(..) >> random.u32(..64)).into());
        };
        let unit = 2.0 * random.f64() - 1.0;
        let range = f64::from(self.max_exponent());
        self.encode(match random.u32(..8) {
            0 | 1 => libm::ldexp(unit, random.i32(-self.max_exponent() - self.precision()..=self.max_exponent() + 1)),
            2 => libm::ldexp(unit, random.i32(-12..66)),
            3 => unit,
            4 => unit * 10.0,
            5 => unit * range * 0.3,
            6 => unit * range * 1.2,
            _ => 1.0 + libm::ldexp(unit, -random.i32(0..self.precision())),
        })
    }
}

/// Those of these real types that the device has.
pub fn offered<const N: usize>(cl: &Cl, kinds: [Type; N]) -> impl Iterator<Item = Type> {
    kinds.into_iter().filter(|&kind| kind == FLOAT || cl.has_extension(&format!("cl_khr_fp{}", kind.bits())))
}

/// Whether the device has the real types that a piece of source names.
pub fn has_types_of(cl: &Cl, source: &str) -> bool {
    [HALF, DOUBLE].into_iter().all(|kind| !source.contains(&kind.to_string()) || offered(cl, [kind]).count() == 1)
}

/// The types whose subnormal numbers a device may take for zero.
pub struct Flushing(Vec<Type>);

impl Flushing {
    pub fn of(cl: &Cl) -> Self {
        // OpenCL does not allow it for double, but newer versions of lavapipe do it in every instruction.
        let flushes_double = cl.device.name().unwrap().contains("llvmpipe")
            && cl.has_extension("cl_khr_fp64")
            && evaluate(cl, "", &[DOUBLE; 2], &[[1, 1, 0]], &[(DOUBLE, "x + y".into())]) == [[0]];
        let configs = [(HALF, cl.device.half_fp_config()), (FLOAT, cl.device.single_fp_config())];
        let others =
            configs.into_iter().filter(|(_, config)| config.as_ref().is_ok_and(|config| config & CL_FP_DENORM == 0));
        Self(others.map(|(kind, _)| kind).chain(flushes_double.then_some(DOUBLE)).collect())
    }

    pub fn covers(&self, kind: Type, value: f64) -> bool {
        self.0.contains(&kind) && value != 0.0 && value.abs() < kind.min_normal()
    }
}

/// The values of `x`, `y` and `z`, as far as there are types for them.
pub type Row = [u64; 3];

/// Every pair of edge values, and then `count` random rows.
pub fn rows(types: &[Type], count: usize) -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = |column: usize| types.get(column).map_or(vec![0], |kind| kind.edges());
    let third = edges(2);
    let mut rows = Vec::new();
    for x in edges(0) {
        rows.extend(edges(1).into_iter().map(|y| [x, y, third[random.usize(..third.len())]]));
    }
    rows.extend(
        (0..count).map(|_| [0, 1, 2].map(|column| types.get(column).map_or(0, |kind| kind.random(&mut random)))),
    );
    rows
}

/// The value of each expression, which must be of the size of its type, in each row. An expression may also use the
/// variables `int i` and `w`, of `x`'s type.
pub fn evaluate(cl: &Cl, options: &str, types: &[Type], rows: &[Row], expressions: &[(Type, String)]) -> Vec<Vec<u64>> {
    let mut source = String::from("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
    source += "kernel void k(global const ulong *in, global ulong *out) {\n";
    source += "size_t row = get_global_id(0), rows = get_global_size(0);\n";
    for (column, (kind, name)) in types.iter().zip(["x", "y", "z"]).enumerate() {
        writeln!(source, "{kind} {name} = as_{kind}(({})in[3 * row + {column}]);", Unsigned(kind.bits())).unwrap();
    }
    writeln!(source, "int i; {} w;", types[0]).unwrap();
    for (index, (kind, expression)) in expressions.iter().enumerate() {
        writeln!(source, "out[{index} * rows + row] = as_{}(({expression}));", Unsigned(kind.bits())).unwrap();
    }
    let results = cl.zeros::<u64>(rows.len() * expressions.len());
    cl.run(&cl.kernel(&(source + "}"), options), &[rows.len()], &[&cl.buffer(rows.as_flattened()), &results]);
    cl.read(&results).chunks(rows.len()).map(<[u64]>::to_vec).collect()
}

/// Fails with every fault, so that one run shows them all.
#[track_caller]
pub fn assert_no_faults(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "{} wrong:\n{}", faults.len(), faults.join("\n"));
}
