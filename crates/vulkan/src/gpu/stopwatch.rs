//! Timing commands on the device.

use std::time::Duration;

use super::Gpu;
use super::queue::DeviceQueue;
use crate::clock::{Queries, host_time};
use crate::{Error, Result};

/// The times at which some commands start and end.
pub struct Stopwatch(Source);

enum Source {
    Timestamps(Queries),
    /// For a device that has none: the commands ran between this [`host_time`] and the moment at which they are seen
    /// to be complete. That overstates their time, which only makes batches and slices smaller.
    Host {
        recorded: u64,
    },
}

impl Stopwatch {
    /// Times what `commands` records in `queue`, which runs after all earlier commands there.
    pub fn around<T, E: From<Error>>(
        queue: DeviceQueue<'_>,
        commands: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<(T, Self), E> {
        if queue.gpu.families.timestamp_bits == 0 {
            let recorded = host_time();
            return Ok((commands()?, Self(Source::Host { recorded })));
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
        Ok((result, Self(Source::Timestamps(queries))))
    }

    /// Both times as [`host_time`]. The commands must be complete.
    pub fn read(&self, gpu: &Gpu) -> Result<[u64; 2]> {
        match &self.0 {
            Source::Timestamps(queries) => queries.read().map(|ticks| gpu.clock.lock().host_times(ticks)),
            Source::Host { recorded } => Ok(gpu.clock.lock().untimed_span(*recorded)),
        }
    }

    /// The time between the two. The commands must be complete.
    pub fn elapsed(&self) -> Result<Duration> {
        match &self.0 {
            Source::Timestamps(queries) => queries.elapsed(),
            Source::Host { recorded } => Ok(Duration::from_nanos(host_time() - recorded)),
        }
    }
}
