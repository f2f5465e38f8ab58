//! The host's part of a command that runs on the device.

use clutch_vulkan::{Download, Gpu, Stopwatch};

use crate::runtime::call::Call;
use crate::runtime::device_program::{Entry, Output};
use crate::runtime::error::Result;
use crate::runtime::storage::HostRegion;
use crate::runtime::trace::Track;

/// What is left for the host once the device has done its part, before the command counts as complete.
pub enum Finish {
    Collect(Download, HostRegion),
    /// This may find that the launch has failed, so no command follows it before.
    Deliver(Output, Entry),
    /// Shows one of a command buffer's commands in the timeline.
    Show(Stopwatch, Track, Call, String),
}

impl Finish {
    pub(super) fn printf_bytes(&self) -> u64 {
        if let Self::Deliver(output, _) = self { output.printf_bytes() } else { 0 }
    }

    pub fn run(self, gpu: &Gpu) -> Result<()> {
        match self {
            Self::Collect(download, target) => download.collect(&target.memory, target.layout),
            Self::Deliver(output, entry) => output.deliver(&entry.program.executable, &entry.info().name)?,
            Self::Show(stopwatch, track, call, name) => {
                let [start, end] = stopwatch.read(gpu)?;
                track.show(call, Some(&name), [start, start, end]);
            }
        }
        Ok(())
    }
}
