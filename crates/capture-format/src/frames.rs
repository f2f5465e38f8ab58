//! Which frames to capture.

use std::fmt;
use std::str::FromStr;

/// Frames count from 1, and both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frames {
    pub first: u64,
    pub last: u64,
}

impl Frames {
    pub const ALL: Self = Self { first: 1, last: u64::MAX };
}

impl FromStr for Frames {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let end = |text: &str, open: u64| if text.is_empty() { Ok(open) } else { text.parse() };
        match (end(first, Self::ALL.first), end(last, Self::ALL.last)) {
            (Ok(0), _) => Err("frames count from 1"),
            (Ok(first), Ok(last)) if first <= last => Ok(Self { first, last }),
            (Ok(_), Ok(_)) => Err("the last frame comes before the first"),
            _ => Err("frames are written as 2..5, 2.., ..5 or 2"),
        }
    }
}

impl fmt::Display for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.first, self.last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_end_may_be_left_out() {
        let ends = |text: &str| text.parse().map(|Frames { first, last }| (first, last)).ok();
        assert_eq!(["2..5", "2..", "..5", "3"].map(ends), [(2, 5), (2, u64::MAX), (1, 5), (3, 3)].map(Some));
        assert_eq!(["0..5", "5..2", "2-5", "2...5", "-1", "x"].map(ends), [None; 6]);
    }
}
