//! Lavapipe compiles a pipeline at its first dispatch. An empty dispatch keeps that time apart from the kernel's: programs
//! that tune themselves would take the kernel for a slow one, and so would a reader of the timeline.

use std::sync::Arc;

use clutch_vulkan::{Gpu, Observer, Stopwatch};

use super::{Execution, Launch};
use crate::runtime::device_program::{Bound, Plan};
use crate::runtime::error::Result;
use crate::runtime::trace::{self, Track};

impl Launch {
    pub(super) fn warm_up(&self, on: &Execution<'_>) -> Result<()> {
        let (Plan { entry, grid, .. }, gpu) = (&*self.plan, &on.context.gpus[on.slot]);
        let cold = || grid.parts.iter().filter(|(_, pipeline)| pipeline.take_first_use()).count();
        if !gpu.device().capabilities().compiles_at_dispatch || cold() == 0 {
            return Ok(());
        }
        let mut bound = Bound::default();
        let output = self.bind(on.slot, &mut bound)?;
        let dispatch = |encoder: &mut _| entry.program.dispatch(encoder, grid, (&bound, &output), grid.empty());
        let (_, stopwatch) = Stopwatch::around(on.queue, || on.queue.record(dispatch))?;
        let step = format!("compile {} in the Vulkan driver", entry.info().name);
        gpu.observe_at(on.queue.end(), Arc::new(Compile { step, gpu: gpu.clone(), track: on.track, stopwatch }));
        Ok(())
    }
}

struct Compile {
    step: String,
    gpu: Arc<Gpu>,
    track: Option<Track>,
    stopwatch: Stopwatch,
}

impl Observer for Compile {
    fn reached(&self, result: clutch_vulkan::Result<()>) -> bool {
        if let Ok(times) = result.and_then(|()| self.stopwatch.read(&self.gpu)) {
            trace::compiled_in_queue(&self.step, self.track, times);
        }
        false
    }
}
