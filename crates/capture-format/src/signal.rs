//! The signal that starts a capture.

use std::fmt;
use std::str::FromStr;

/// One of the two that the system leaves to users.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(rustix::process::Signal);

const NAMES: [(&str, Signal); 2] =
    [("USR1", Signal(rustix::process::Signal::USR1)), ("USR2", Signal(rustix::process::Signal::USR2))];

impl Signal {
    pub fn number(self) -> i32 {
        self.0.as_raw()
    }
}

impl FromStr for Signal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = NAMES.iter().find(|(name, _)| *name == text.trim_start_matches("SIG"));
        found.map(|(_, signal)| *signal).ok_or("the signal must be USR1 or USR2")
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NAMES.iter().filter(|(_, signal)| signal == self).try_for_each(|(name, _)| f.write_str(name))
    }
}
