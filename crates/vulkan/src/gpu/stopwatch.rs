//! Timing commands on the device.

use std::time::Duration;

use super::Gpu;
use super::queue::DeviceQueue;
use crate::clock::Queries;
use crate::{Error, Result};

/// Two timestamps around some commands.
pub struct Stopwatch(Queries);

impl Stopwatch {
    /// Times what `commands` records in `queue`, which runs after all earlier commands there.
    pub fn around<T, E: From<Error>>(
        queue: DeviceQueue<'_>,
        commands: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<(T, Self), E> {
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
        Ok((result, Self(queries)))
    }

    /// Both timestamps as [`host_time`](crate::host_time). The queue must have reached the second.
    pub fn read(&self, gpu: &Gpu) -> Result<[u64; 2]> {
        let ticks = self.0.read()?;
        Ok(gpu.clock.lock().host_times(ticks))
    }

    /// The time between the two. The queue must have reached the second.
    pub fn elapsed(&self) -> Result<Duration> {
        self.0.elapsed()
    }
}
