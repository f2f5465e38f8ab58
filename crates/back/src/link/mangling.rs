//! Reads the part of the Itanium name mangling that OpenCL's built-in functions use.

/// A parameter's type, without qualifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param<'a> {
    /// The code of a scalar type, or the name of an opaque type or an enum.
    pub element: &'a str,
    pub lanes: u8,
    pub is_pointer: bool,
    /// The number of the address space that a pointer leads to.
    pub space: u8,
}

impl Param<'_> {
    pub fn matches_but_for_space(&self, other: &Param<'_>) -> bool {
        (self.element, self.lanes, self.is_pointer) == (other.element, other.lanes, other.is_pointer)
    }

    pub fn element_bytes(&self) -> u64 {
        match self.element {
            "c" | "h" => 1,
            "s" | "t" | "Dh" => 2,
            "l" | "m" | "d" => 8,
            _ => 4,
        }
    }
}

/// A function's name as the source spells it, and its mangled parameters if it has them.
pub fn split(symbol: &str) -> (&str, Option<&str>) {
    let mangled = symbol.strip_prefix("_Z").and_then(|mut rest| Some((source_name(&mut rest)?, Some(rest))));
    mangled.unwrap_or((symbol, None))
}

pub fn params(mut text: &str) -> Option<Vec<Param<'_>>> {
    let mut params = Vec::new();
    let mut substitutions = Vec::new();
    while !text.is_empty() && text != "v" {
        params.push(param(&mut text, &mut substitutions)?);
    }
    Some(params)
}

/// What is written before a type to make another.
#[derive(Clone, Copy)]
enum Prefix {
    Pointer,
    Vector(u8),
    Qualifiers { space: u8 },
    Atomic,
}

fn param<'a>(text: &mut &'a str, substitutions: &mut Vec<Param<'a>>) -> Option<Param<'a>> {
    let mut prefixes = Vec::new();
    while let Some(prefix) = prefix(text) {
        prefixes.push(prefix);
    }
    let scalar = |element| Param { element, lanes: 1, is_pointer: false, space: 0 };
    let mut param = if eat(text, "S") {
        let (index, rest) = text.split_once('_')?;
        *text = rest;
        let index = if index.is_empty() { 0 } else { usize::from(u16::from_str_radix(index, 36).ok()?) + 1 };
        *substitutions.get(index)?
    } else if let Some(name) = source_name(text) {
        substitutions.push(scalar(name));
        scalar(name)
    } else {
        let code;
        (code, *text) = text.split_at_checked(if text.starts_with('D') { 2 } else { 1 })?;
        // `char` is signed.
        scalar(if code == "a" { "c" } else { code })
    };
    for prefix in prefixes.into_iter().rev() {
        match prefix {
            Prefix::Pointer => param.is_pointer = true,
            Prefix::Vector(lanes) => param.lanes = lanes,
            Prefix::Qualifiers { space } => param.space = space,
            Prefix::Atomic => {}
        }
        substitutions.push(param);
    }
    Some(param)
}

fn prefix(text: &mut &str) -> Option<Prefix> {
    if eat(text, "P") {
        return Some(Prefix::Pointer);
    }
    if eat(text, "U7_Atomic") {
        return Some(Prefix::Atomic);
    }
    if eat(text, "Dv") {
        let lanes = number(text)?;
        return eat(text, "_").then_some(Prefix::Vector(lanes.try_into().ok()?));
    }
    let before = text.len();
    let mut space = 0;
    if eat(text, "U3AS") {
        space = text.get(..1)?.parse().ok()?;
        *text = &text[1..];
    }
    *text = text.trim_start_matches(['r', 'V', 'K']);
    (text.len() < before).then_some(Prefix::Qualifiers { space })
}

fn eat(text: &mut &str, start: &str) -> bool {
    text.strip_prefix(start).map(|rest| *text = rest).is_some()
}

fn number(text: &mut &str) -> Option<usize> {
    let digits;
    (digits, *text) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    digits.parse().ok()
}

fn source_name<'a>(text: &mut &'a str) -> Option<&'a str> {
    let length = number(text)?;
    let name;
    (name, *text) = text.split_at_checked(length)?;
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(symbol: &str) -> Vec<(&str, u8, bool, u8)> {
        let params = params(split(symbol).1.unwrap()).unwrap();
        params.iter().map(|p| (p.element, p.lanes, p.is_pointer, p.space)).collect()
    }

    #[test]
    fn substitutions_stand_for_earlier_types() {
        assert_eq!(split("_Z5fractDv4_fPU3AS1S_").0, "fract");
        assert_eq!(read("_Z5fractDv4_fPU3AS1S_"), [("f", 4, false, 0), ("f", 4, true, 1)]);
        assert_eq!(
            read("_Z3casPU3AS4VU7_AtomiciPU3AS3i12memory_orderS4_"),
            [("i", 1, true, 4), ("i", 1, true, 3), ("memory_order", 1, false, 0), ("memory_order", 1, false, 0)]
        );
    }

    #[test]
    fn other_names_are_left_alone() {
        assert_eq!(split("__to_global"), ("__to_global", None));
        assert_eq!(split("_ZN1a1bEv"), ("_ZN1a1bEv", None));
        assert_eq!(read("_Z12get_work_dimv"), []);
        assert_eq!(params("S0_"), None);
    }
}
