//! One conversion specification of a `printf` format, and how it shows a value.
//!
//! The C library's `snprintf` is of no use here: its decimal point follows the application's locale.

/// The widest field and the highest precision. Larger ones are invalid, so that one record cannot take all memory.
const MAX_FIELD: usize = 4096;

/// A specification such as `%-8.2v4hlf`.
#[derive(Debug, Default)]
pub struct Conversion {
    left: bool,
    plus: bool,
    space: bool,
    alternate: bool,
    zero: bool,
    width: usize,
    precision: Option<usize>,
    /// The width of an integer, where a length modifier narrows it.
    narrow_bits: Option<u32>,
    pub specifier: u8,
}

impl Conversion {
    /// Reads what follows a `%`, and returns the rest of the format too.
    pub fn parse(mut text: &[u8]) -> Option<(Conversion, &[u8])> {
        let mut conversion = Conversion::default();
        loop {
            *match text.first()? {
                b'-' => &mut conversion.left,
                b'+' => &mut conversion.plus,
                b' ' => &mut conversion.space,
                b'#' => &mut conversion.alternate,
                b'0' => &mut conversion.zero,
                _ => break,
            } = true;
            text = &text[1..];
        }
        conversion.width = number(&mut text);
        conversion.precision = skip(&mut text, b".").then(|| number(&mut text));
        // A record states the shape of each value, so the vector size and the wide modifiers add nothing.
        if skip(&mut text, b"v") {
            number(&mut text);
        }
        let lengths: [(&[u8], _); 7] = [
            (b"hh", Some(8)),
            (b"hl", None),
            (b"h", Some(16)),
            (b"ll", None),
            (b"l", None),
            (b"z", None),
            (b"t", None),
        ];
        conversion.narrow_bits = lengths.iter().find(|(name, _)| skip(&mut text, name)).and_then(|(_, bits)| *bits);
        let (&specifier, rest) = text.split_first()?;
        conversion.specifier = specifier;
        let fits = conversion.width.max(conversion.precision.unwrap_or(0)) <= MAX_FIELD;
        (fits && b"diouxXfFeEgGaAcsp%".contains(&specifier)).then_some((conversion, rest))
    }

    /// Shows the low `bits` bits of `value`.
    pub fn integer(&self, value: u64, bits: u32, out: &mut Vec<u8>) {
        let unused = 64 - self.narrow_bits.unwrap_or(bits).min(bits);
        let (signed, value) = (((value << unused) as i64) >> unused, (value << unused) >> unused);
        let (prefix, mut digits) = match self.specifier {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{value:o}")),
            b'x' | b'X' => (if self.alternate && value != 0 { "0x" } else { "" }, format!("{value:x}")),
            b'p' => ("0x", format!("{value:016x}")),
            _ => ("", value.to_string()),
        };
        if value == 0 && self.precision == Some(0) {
            digits.clear();
        }
        digits = format!("{digits:0>0$}", self.precision.unwrap_or(0));
        if self.specifier == b'o' && self.alternate && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.number(prefix, &digits, self.zero && self.precision.is_none(), out);
    }

    pub fn float(&self, value: f64, out: &mut Vec<u8>) {
        let sign = self.sign(value.is_sign_negative() && !value.is_nan());
        if !value.is_finite() {
            return self.number(sign, if value.is_nan() { "nan" } else { "inf" }, false, out);
        }
        let (value, precision) = (value.abs(), self.precision.unwrap_or(6));
        let kind = self.specifier.to_ascii_lowercase();
        let (mut digits, exponent) = match kind {
            b'a' => hexadecimal(value, self.precision),
            b'e' => scientific(value, precision),
            b'g' => general(value, precision.max(1)),
            _ => (format!("{value:.precision$}"), None),
        };
        if self.alternate && !digits.contains('.') {
            digits.push('.');
        } else if kind == b'g' && !self.alternate && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        match exponent {
            Some(power) if kind == b'a' => {
                self.number(&format!("{sign}0x"), &format!("{digits}p{power:+}"), self.zero, out)
            }
            Some(power) => self.number(sign, &format!("{digits}e{power:+03}"), self.zero, out),
            None => self.number(sign, &digits, self.zero, out),
        }
    }

    pub fn string(&self, text: &[u8], out: &mut Vec<u8>) {
        self.field(&text[..self.precision.unwrap_or(usize::MAX).min(text.len())], out);
    }

    /// Writes `text`, padded with spaces to the field's width.
    pub fn field(&self, text: &[u8], out: &mut Vec<u8>) {
        let padding = vec![b' '; self.width.saturating_sub(text.len())];
        out.extend(if self.left { [text, &padding] } else { [&padding, text] }.concat());
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn number(&self, prefix: &str, digits: &str, pad_with_zeros: bool, out: &mut Vec<u8>) {
        let width = if pad_with_zeros && !self.left { self.width.saturating_sub(prefix.len()) } else { 0 };
        let mut text = format!("{prefix}{digits:0>width$}");
        if self.specifier.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.field(text.as_bytes(), out);
    }
}

fn skip(text: &mut &[u8], prefix: &[u8]) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn number(text: &mut &[u8]) -> usize {
    let mut value = 0;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        value = (value * 10 + usize::from(digit - b'0')).min(MAX_FIELD + 1);
        *text = rest;
    }
    value
}

/// The digits of `%e`, and its power of ten.
fn scientific(value: f64, precision: usize) -> (String, Option<i32>) {
    let text = format!("{value:.precision$e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), power.parse().ok())
}

/// The digits of `%g` with their trailing zeros, and its power of ten if it shows one.
fn general(value: f64, significant: usize) -> (String, Option<i32>) {
    match scientific(value, significant - 1) {
        (_, Some(power)) if (-4..significant as i32).contains(&power) => {
            (format!("{value:.0$}", (significant as i32 - 1 - power) as usize), None)
        }
        shown => shown,
    }
}

/// The digits of `%a`, and its power of two.
fn hexadecimal(value: f64, precision: Option<usize>) -> (String, Option<i32>) {
    const DIGITS: usize = 13;
    let (biased, fraction) = ((value.to_bits() >> 52) as i32, value.to_bits() & ((1 << 52) - 1));
    let power = if value == 0.0 { 0 } else { biased.max(1) - 1023 };
    let mut significand = u64::from(biased != 0) << 52 | fraction;
    let precision = precision.unwrap_or(DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4));
    if precision < DIGITS {
        let dropped = 4 * (DIGITS - precision);
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    let all = format!("{significand:014x}");
    let point = if precision == 0 { "" } else { "." };
    (format!("{}{point}{:0<precision$.precision$}", &all[..1], &all[1..]), Some(power))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(format: &str, write: impl Fn(&Conversion, &mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&Conversion::parse(&format.as_bytes()[1..]).unwrap().0, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn integers_show_as_in_c() {
        for (format, value, expected) in [
            ("%d", -5, "-5"),
            ("%+05d", 42, "+0042"),
            ("% -6.3i", 7, " 007  "),
            ("%08.3d", 7, "     007"),
            ("%.0d", 0, ""),
            ("%u", -1, "4294967295"),
            ("%hhd", 200, "-56"),
            ("%hu", -1, "65535"),
            ("%#o", 8, "010"),
            ("%#x", 0, "0"),
            ("%#06X", 255, "0X00FF"),
        ] {
            assert_eq!(show(format, |conversion, out| conversion.integer(value as u64, 32, out)), expected, "{format}");
        }
    }

    #[test]
    fn floats_show_as_in_c() {
        for (format, value, expected) in [
            ("%f", 1.5, "1.500000"),
            ("%.0f", 2.5, "2"),
            ("%#.0f", 3.0, "3."),
            ("%+08.2f", -0.0, "-0000.00"),
            ("%e", 12345.678, "1.234568e+04"),
            ("%.1E", 1e-300, "1.0E-300"),
            ("%g", 100000.0, "100000"),
            ("%g", 999999.5, "1e+06"),
            ("%g", 0.0001, "0.0001"),
            ("%g", 0.0, "0"),
            ("%#.3G", 1e-5, "1.00E-05"),
            ("%a", 0.1, "0x1.999999999999ap-4"),
            ("%a", 0.0, "0x0p+0"),
            ("%.1a", 1.09375, "0x1.2p+0"),
            ("%.0a", 1.5, "0x2p+0"),
            ("%012.2A", -1.0, "-0X001.00P+0"),
            ("%06f", f64::NEG_INFINITY, "  -inf"),
            ("%F", f64::NAN, "NAN"),
        ] {
            assert_eq!(show(format, |conversion, out| conversion.float(value, out)), expected, "{format}");
        }
    }
}
