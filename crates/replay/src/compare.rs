//! Comparing what a replay reads with what the program read.

use std::fmt;

use clutch_capture_format::Element;
use half::f16;

/// The number that an element holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Integer(i128),
    Real(f64),
    /// A word of a type that is not known.
    Word(u32),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => write!(f, "{value}"),
            // The shortest text that tells a float from its neighbours, where it is one.
            Self::Real(value) if f64::from(value as f32) == value => write!(f, "{:?}", value as f32),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Word(bits) => write!(f, "{bits:#010x} (as a float, {:?})", f32::from_bits(bits)),
        }
    }
}

pub fn element_bytes(element: Element) -> usize {
    use Element::*;
    match element {
        Signed(bytes) | Unsigned(bytes) | Float(bytes) | SignedNormalized(bytes) | UnsignedNormalized(bytes) => {
            usize::from(bytes).clamp(1, 8)
        }
        Unknown => 4,
    }
}

impl Value {
    /// `bytes` are those of one element, or fewer where data ends within one.
    pub fn new(element: Element, bytes: &[u8]) -> Self {
        let unsigned = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let unused_bits = 64 - 8 * bytes.len() as u32;
        let signed = ((unsigned << unused_bits) as i64) >> unused_bits;
        match (element, bytes.len()) {
            (Element::Unknown, _) => Self::Word(unsigned as u32),
            (Element::Signed(_), _) => Self::Integer(signed.into()),
            (Element::Float(2), 2) => Self::Real(f16::from_bits(unsigned as u16).into()),
            (Element::Float(4), 4) => Self::Real(f32::from_bits(unsigned as u32).into()),
            (Element::Float(8), 8) => Self::Real(f64::from_bits(unsigned)),
            (Element::SignedNormalized(_), _) => {
                Self::Real((signed as f64 / (i64::MAX >> unused_bits) as f64).max(-1.0))
            }
            (Element::UnsignedNormalized(_), _) => Self::Real(unsigned as f64 / (u64::MAX >> unused_bits) as f64),
            (Element::Unsigned(_) | Element::Float(_), _) => Self::Integer(unsigned.into()),
        }
    }

    /// The value, if a tolerance applies to it. A small integer looks like a subnormal float, or a NaN if negative.
    fn real(self) -> Option<f64> {
        match self {
            Self::Real(value) => Some(value),
            Self::Word(bits) => {
                Some(f32::from_bits(bits)).filter(|value| value.is_normal() || *value == 0.0).map(f64::from)
            }
            Self::Integer(_) => None,
        }
    }

    fn is_within(self, tolerance: f64, expected: Self) -> bool {
        let (Some(actual), Some(expected)) = (self.real(), expected.real()) else { return false };
        let is_near = expected.is_finite() && (actual - expected).abs() <= tolerance * expected.abs().max(1.0);
        is_near || (actual.is_nan() && expected.is_nan())
    }
}

#[derive(Debug, PartialEq)]
pub struct Mismatch {
    /// That of the first element that differs.
    pub index: usize,
    pub actual: Value,
    pub expected: Value,
    /// How many elements differ.
    pub count: usize,
}

/// With no tolerance, every bit counts.
pub fn compare(actual: &[u8], expected: &[u8], element: Element, tolerance: Option<f64>) -> Option<Mismatch> {
    if actual == expected {
        return None;
    }
    let pairs = actual.chunks(element_bytes(element)).zip(expected.chunks(element_bytes(element))).enumerate();
    let mut mismatches =
        pairs.filter(|(_, (actual, expected))| actual != expected).filter_map(|(index, (actual, expected))| {
            let (actual, expected) = (Value::new(element, actual), Value::new(element, expected));
            let is_tolerated = tolerance.is_some_and(|tolerance| actual.is_within(tolerance, expected));
            (!is_tolerated).then_some(Mismatch { index, actual, expected, count: 1 })
        });
    mismatches.next().map(|first| Mismatch { count: 1 + mismatches.count(), ..first })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(actual: f32, expected: f32, element: Element, tolerance: Option<f64>) -> bool {
        compare(&actual.to_le_bytes(), &expected.to_le_bytes(), element, tolerance).is_none()
    }

    #[test]
    fn a_tolerance_is_absolute_up_to_one_and_relative_above() {
        let agree = |actual, expected| floats(actual, expected, Element::Float(4), Some(0.01));
        assert!(agree(0.009, 0.0) && agree(1009.0, 1000.0) && agree(-0.0, 0.0) && agree(-f32::NAN, f32::NAN));
        assert!(!agree(0.011, 0.0) && !agree(1011.0, 1000.0) && !agree(f32::NAN, 0.0) && !agree(1.0, f32::INFINITY));
        assert!(!floats(-0.0, 0.0, Element::Float(4), None));
    }

    #[test]
    fn integers_get_no_tolerance_even_if_their_type_is_unknown() {
        for element in [Element::Signed(4), Element::Unknown] {
            for (actual, expected) in [(1i32, 0i32), (1000, 1001), (-1, -2)] {
                assert!(compare(&actual.to_le_bytes(), &expected.to_le_bytes(), element, Some(0.5)).is_some());
            }
        }
        assert!(floats(2.001, 2.0, Element::Unknown, Some(0.01)));
    }

    #[test]
    fn the_first_mismatch_is_named_and_all_are_counted() {
        let found = compare(&[1, 0, 0xFE, 0xFF, 3, 0, 9], &[1, 0, 2, 0, 3, 0, 8], Element::Signed(2), None);
        assert_eq!(
            found,
            Some(Mismatch { index: 1, actual: Value::Integer(-2), expected: Value::Integer(2), count: 2 })
        );
        let unorm = |tolerance| compare(&[102], &[100], Element::UnsignedNormalized(1), Some(tolerance));
        assert!(unorm(2.1 / 255.0).is_none() && unorm(1.9 / 255.0).is_some());
    }
}
