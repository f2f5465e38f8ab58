//! The times of a command that is profiled, or that a timeline shows.

use clutch_vulkan::{Gpu, Stopwatch, host_time};
use opencl_sys::CL_QUEUE_PROFILING_ENABLE;

use crate::runtime::call::Call;
use crate::runtime::command::Command;
use crate::runtime::error::Result;
use crate::runtime::queue::Queue;
use crate::runtime::trace;

/// When a command was queued, was submitted, started and ended, in [`host_time`].
pub type Times = [u64; 4];

pub struct Timing {
    times: Times,
    /// Set for a command that a device times.
    pub stopwatch: Option<Stopwatch>,
    /// Whether the times are the application's to ask for.
    is_profiled: bool,
    /// Kept for a timeline.
    kernel_name: Option<Box<str>>,
}

impl Timing {
    /// For a command that is being queued, unless nobody wants its times.
    pub fn new(queue: &Queue, command: &Command) -> Option<Box<Self>> {
        let (is_profiled, is_traced) = (queue.flags() & CL_QUEUE_PROFILING_ENABLE != 0, trace::is_on());
        (is_profiled || is_traced).then(|| {
            let kernel_name = command.kernel_name().filter(|_| is_traced).map(Box::from);
            Box::new(Self { times: [host_time(); 4], stopwatch: None, is_profiled, kernel_name })
        })
    }

    pub fn note_start(&mut self) {
        self.times[1..].fill(host_time());
    }

    /// Takes the times of a command that `gpu` has completed.
    pub fn read_stopwatch(&mut self, gpu: &Gpu) -> Result<()> {
        if let Some(stopwatch) = &self.stopwatch {
            let (submitted, on_device) = (self.times[1], stopwatch.read(gpu)?);
            self.times[2..].copy_from_slice(&on_device.map(|time| time.max(submitted)));
        }
        Ok(())
    }

    pub fn note_end(&mut self) {
        if self.stopwatch.take().is_none() {
            self.times[3] = host_time();
        }
    }

    /// Adds a complete command to the timeline, if one is written.
    pub fn show(&self, queue: &Queue, call: Call) {
        if trace::is_on() {
            let [queued, _, start, end] = self.times;
            queue.track().show(call, self.kernel_name.as_deref(), [queued, start, end]);
        }
    }

    pub fn profile(&self) -> Option<Times> {
        self.is_profiled.then_some(self.times)
    }
}
