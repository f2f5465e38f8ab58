//! A timeline in the JSON trace event format, which Perfetto opens.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use crate::Output;

/// Ends the file after every write, so that it is whole however the program ends.
const CLOSING: &str = "\n]\n";

/// Something that took time on a track. Times are nanoseconds.
pub struct Slice<'a> {
    pub track: u32,
    pub category: &'a str,
    pub name: &'a str,
    pub start: u64,
    pub end: u64,
    pub details: &'a [(&'a str, String)],
}

/// Each event is written at once: the last ones before a crash or a hang matter most.
pub struct Timeline {
    output: Output,
}

impl Timeline {
    /// A timeline with no event. A driver writes over it.
    pub const BLANK: &str = "[]\n";

    /// The file is not touched until there is something to write.
    pub fn new(path: &Path) -> Self {
        Self { output: Output::new(path, Self::BLANK) }
    }

    pub fn path(&self) -> &Path {
        self.output.path()
    }

    pub fn name_track(&mut self, track: u32, name: &str) -> io::Result<()> {
        self.add(track, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}))
    }

    pub fn slice(&mut self, Slice { track, category, name, start, end, details }: Slice<'_>) -> io::Result<()> {
        let [time, duration] = [start, end.saturating_sub(start)].map(|nanoseconds| nanoseconds as f64 / 1e3);
        let details: Value = details.iter().cloned().collect();
        self.add(track, json!({"ph": "X", "cat": category, "name": name, "ts": time, "dur": duration, "args": details}))
    }

    fn add(&mut self, track: u32, mut event: Value) -> io::Result<()> {
        (event["pid"], event["tid"]) = (std::process::id().into(), track.into());
        let (separator, replaced) = if self.output.position() == 0 { ('[', 0) } else { (',', CLOSING.len()) };
        self.output.replace_end(replaced as u64, format!("{separator}\n{event}{CLOSING}").as_bytes())
    }
}
