//! Turns records into text. A kernel with a stray pointer may have written anything over them, so nothing is trusted.

use super::Shape;
use super::conversion::Conversion;

/// The output of the `printf` calls that left `records`, in a program whose data starts out as `data`.
pub fn format_printf(mut records: &[u8], data: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(size) = Words(records).next().filter(|&size| size >= 8)
        && let Some((record, rest)) = records.split_at_checked(size as usize)
    {
        format_record(Words(&record[4..]), data, &mut out);
        records = rest;
    }
    out
}

struct Words<'a>(&'a [u8]);

impl Words<'_> {
    fn next(&mut self) -> Option<u32> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u32::from_le_bytes(*word))
    }

    fn argument(&mut self) -> Option<(Shape, Vec<u64>)> {
        let shape = Shape::from_word(self.next()?)?;
        let mut lane =
            || Some(u64::from(self.next()?) | if shape.bits > 32 { u64::from(self.next()?) << 32 } else { 0 });
        Some((shape, (0..shape.lanes).map(|_| lane()).collect::<Option<_>>()?))
    }
}

fn string_at(data: &[u8], offset: u64) -> Option<&[u8]> {
    data.get(usize::try_from(offset).ok()?..)?.split(|&byte| byte == 0).next()
}

fn format_record(mut words: Words<'_>, data: &[u8], out: &mut Vec<u8>) {
    let mut format = words.next().and_then(|offset| string_at(data, offset.into())).unwrap_or_default();
    while let Some((&byte, rest)) = format.split_first() {
        format = rest;
        match if byte == b'%' { Conversion::parse(rest) } else { None } {
            Some((conversion, rest)) if conversion.specifier == b'%' => {
                out.push(b'%');
                format = rest;
            }
            Some((conversion, rest)) if let Some((shape, lanes)) = words.argument() => {
                format_argument(&conversion, shape, &lanes, data, out);
                format = rest;
            }
            // A specification that is invalid or has no argument shows as it was written.
            _ => out.push(byte),
        }
    }
}

fn format_argument(conversion: &Conversion, shape: Shape, lanes: &[u64], data: &[u8], out: &mut Vec<u8>) {
    if conversion.specifier == b's' {
        let text = lanes.get(1).filter(|_| shape.is_pointer).and_then(|&offset| string_at(data, offset));
        return conversion.string(text.unwrap_or(b"(not a literal string)"), out);
    }
    let shown = if shape.is_pointer { 1 } else { lanes.len() };
    for (index, &lane) in lanes.iter().take(shown).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        match (conversion.specifier.to_ascii_lowercase(), shape.bits) {
            (b'c', _) => conversion.field(&[lane as u8], out),
            (b'a' | b'e' | b'f' | b'g', 16) => conversion.float(half::f16::from_bits(lane as u16).into(), out),
            (b'a' | b'e' | b'f' | b'g', 32) => conversion.float(f32::from_bits(lane as u32).into(), out),
            (b'a' | b'e' | b'f' | b'g', _) => conversion.float(f64::from_bits(lane), out),
            (_, bits) => conversion.integer(lane, bits.into(), out),
        }
    }
}
