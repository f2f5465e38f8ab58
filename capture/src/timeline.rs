//! A timeline in the JSON trace event format, which Perfetto opens.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use crate::Output;

/// Ends the file after every write, so that it is whole however the program ends.
const CLOSING: &[u8] = b"\n]\n";
/// Events are written once this many bytes of them wait, or the first has waited this many nanoseconds.
const PENDING_BYTES: usize = 64 << 10;
const PENDING_TIME: u64 = 100_000_000;

/// Something that took time on a track. Times are nanoseconds.
pub struct Slice<'a> {
    pub track: u32,
    pub category: &'a str,
    pub name: &'a str,
    pub start: u64,
    pub end: u64,
    pub details: &'a [(&'a str, String)],
}

pub struct Timeline {
    output: Output,
    pending: Vec<u8>,
    written_at: u64,
}

impl Timeline {
    /// The file is not touched until there is something to write.
    pub fn new(path: &Path, now: u64) -> Self {
        Self { output: Output::new(path), pending: Vec::new(), written_at: now }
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
        self.add(
            track,
            json!({"ph": "X", "cat": category, "name": name, "ts": time, "dur": duration, "args": details}),
        )?;
        if self.pending.len() < PENDING_BYTES && end < self.written_at + PENDING_TIME {
            return Ok(());
        }
        self.written_at = end;
        self.flush()
    }

    fn add(&mut self, track: u32, mut event: Value) -> io::Result<()> {
        (event["pid"], event["tid"]) = (std::process::id().into(), track.into());
        let is_first = self.output.position() == 0 && self.pending.is_empty();
        self.pending.extend(if is_first { b"[\n" } else { b",\n" });
        Ok(serde_json::to_writer(&mut self.pending, &event)?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        self.pending.extend(CLOSING);
        let written = self.output.replace_end(self.output.position().min(CLOSING.len() as u64), &self.pending);
        self.pending.clear();
        written
    }
}
