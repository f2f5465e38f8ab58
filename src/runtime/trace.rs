//! `CLUTCH_TRACE`: a timeline with a track for each thread and each queue.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use clutch_capture_format::{Slice, Timeline};
use clutch_process::Process;
use clutch_vulkan::host_time;
use parking_lot::Mutex;

use super::call::{Call, thread_id};

/// Above every thread's number.
const FIRST_QUEUE_TRACK: u32 = 1 << 30;

/// A user notices a compile of this length, and may take it for a stall.
const LONG_COMPILE: Duration = Duration::from_secs(1);

/// With the process that started it: a forked child must leave the file alone.
static TRACER: OnceLock<(Process, Mutex<Option<Tracer>>)> = OnceLock::new();

struct Tracer {
    timeline: Timeline,
    /// By the queue's address, so a new queue may take over the track of a released one.
    queue_tracks: HashMap<usize, u32>,
}

pub type Details = Vec<(&'static str, String)>;

pub fn start(path: &Path) {
    let tracer = Tracer { timeline: Timeline::new(path), queue_tracks: HashMap::new() };
    let _ = TRACER.set((Process::current(), Mutex::new(Some(tracer))));
}

pub fn is_on() -> bool {
    TRACER.get().is_some()
}

fn write(add: impl FnOnce(&mut Tracer) -> io::Result<()>) {
    let Some((_, tracer)) = TRACER.get().filter(|(process, _)| *process == Process::current()) else { return };
    // A signal handler may call `exit` on the very thread that holds the lock.
    let Some(mut tracer) = tracer.try_lock_for(Duration::from_secs(2)) else { return };
    if let Some(Err(error)) = tracer.as_mut().map(add)
        && let Some(Tracer { timeline, .. }) = tracer.take()
    {
        let _ = writeln!(io::stderr(), "clutch: the timeline {} ends here: {error}", timeline.path().display());
    }
}

/// Runs `body`, and shows it on the calling thread's track as `describe` says, given its result.
pub fn show<T>(category: &str, body: impl FnOnce() -> T, describe: impl FnOnce(&T) -> (String, Details)) -> T {
    if !is_on() {
        return body();
    }
    let (start, result) = (host_time(), body());
    let (end, track) = (host_time(), thread_id());
    let (name, details) = describe(&result);
    write(|tracer| {
        thread_local!(static IS_NAMED: Cell<bool> = const { Cell::new(false) });
        if !IS_NAMED.replace(true) {
            tracer.timeline.name_track(track, std::fs::read_to_string("/proc/thread-self/comm")?.trim_end())?;
        }
        tracer.timeline.slice(Slice { track, category, name: &name, start, end, details: &details })
    });
    result
}

/// Runs a step of compiling, and shows it in the timeline and the log.
pub fn compiling<T>(step: impl Display, details: impl FnOnce() -> Details, body: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), show("build", body, |_| (step.to_string(), details())));
    log_compile(step, start.elapsed());
    result
}

fn log_compile(step: impl Display, time: Duration) {
    if time >= LONG_COMPILE {
        tracing::info!("the compiler took {time:.1?} to {step}");
    } else {
        tracing::debug!("the compiler took {time:.1?} to {step}");
    }
}

/// Like [`compiling`], for a step that the Vulkan driver took between these times, in the queue of `track`.
pub fn compiled_in_queue(step: &str, track: Option<Track>, [start, end]: [u64; 2]) {
    log_compile(step, Duration::from_nanos(end.saturating_sub(start)));
    track.inspect(|track| track.add("build", step, [start, end], &[]));
}

/// The track of an OpenCL queue.
#[derive(Clone, Copy)]
pub struct Track {
    pub address: usize,
    pub device: &'static str,
}

impl Track {
    /// Shows a complete command of `call`. It goes by the name of its kernel, if it has one.
    pub fn show(self, call: Call, kernel: Option<&str>, [queued, start, end]: [u64; 3]) {
        let name = kernel.unwrap_or(call.function.trim_start_matches("clEnqueue"));
        let waited = format!("{:?}", Duration::from_nanos(start.saturating_sub(queued)));
        self.add("command", name, [start, end], &[("call", call.number.to_string()), ("waited", waited)]);
    }

    fn add(self, category: &str, name: &str, [start, end]: [u64; 2], details: &[(&str, String)]) {
        write(|Tracer { timeline, queue_tracks }| {
            let new_track = FIRST_QUEUE_TRACK + queue_tracks.len() as u32;
            let track = *queue_tracks.entry(self.address).or_insert(new_track);
            if track == new_track {
                timeline.name_track(track, &format!("queue {:#x} on {}", self.address, self.device))?;
            }
            timeline.slice(Slice { track, category, name, start, end, details })
        });
    }
}
