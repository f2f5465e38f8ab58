//! Timing commands on the device.

use std::time::Duration;

use super::Gpu;
use super::queue::DeviceQueue;
use crate::clock::{Queries, host_time};
use crate::{Error, Result};

/// The times at which some commands start and end.
pub struct Stopwatch {
    /// The [`host_time`] before the commands were recorded.
    recorded: u64,
    /// A device with no timestamps has none. The commands then count as running until they are seen to be complete. That
    /// overstates their time, which only makes batches and slices smaller.
    queries: Option<Queries>,
}

impl Stopwatch {
    /// Times what `commands` records in `queue`, which runs after all earlier commands there.
    pub fn around<T, E: From<Error>>(
        queue: DeviceQueue<'_>,
        commands: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<(T, Self), E> {
        let recorded = host_time();
        if queue.gpu.device().families.timestamp_bits == 0 {
            return Ok((commands()?, Self { recorded, queries: None }));
        }
        let queries = queue.gpu.clock.lock().take_queries(queue.gpu.device())?;
        let stamp = |index: u32| {
            queue.record(|encoder| {
                // SAFETY: both queries are new, and each is written once.
                unsafe { encoder.timestamp(&queries.pool, queries.first + index) };
                if index == 0 {
                    encoder.barrier();
                }
                Ok::<_, Error>(())
            })
        };
        stamp(0)?;
        let result = commands()?;
        stamp(1)?;
        Ok((result, Self { recorded, queries: Some(queries) }))
    }

    /// Both times as [`host_time`]. The commands must be complete.
    pub fn read(&self, gpu: &Gpu) -> Result<[u64; 2]> {
        match &self.queries {
            Some(queries) => queries.read().map(|ticks| gpu.clock.lock().host_times(ticks, self.recorded)),
            None => Ok(gpu.clock.lock().untimed_span(self.recorded)),
        }
    }

    /// The time between the two. The commands must be complete.
    pub fn elapsed(&self) -> Result<Duration> {
        match &self.queries {
            Some(queries) => queries.elapsed(),
            None => Ok(Duration::from_nanos(host_time() - self.recorded)),
        }
    }
}
