//! Time: the host's monotonic clock, and device timestamps expressed on it.

use std::sync::Arc;

use ash::vk;

use crate::device::Owned;
use crate::{Device, Recorder, Result, Stream};

const QUERIES_PER_POOL: u32 = 256;
/// The two clocks drift apart, so they are compared again after this many nanoseconds.
const CALIBRATION_LIFETIME: u64 = 100_000_000;

/// Nanoseconds on `CLOCK_MONOTONIC`.
pub fn host_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) struct Clock {
    calibration: Option<ash::ext::calibrated_timestamps::Device>,
    /// One moment, in device ticks and host time.
    anchor: (u64, u64),
    /// The latest time given out. A new calibration must not make time run backwards.
    latest: u64,
    /// The pool that queries are taken from, and its next free one.
    pool: Option<(Arc<Owned<vk::QueryPool>>, u32)>,
}

impl Clock {
    pub fn new(device: &Device) -> Self {
        let calibration = (device.capabilities().calibrated_timestamps)
            .then(|| ash::ext::calibrated_timestamps::Device::new(device.adapter.instance, &device.raw));
        Self { calibration, anchor: (0, 0), latest: 0, pool: None }
    }

    fn take_two_queries(&mut self, device: &Arc<Device>) -> Result<Stopwatch> {
        let (pool, first) = match self.pool.take().filter(|(_, next)| *next < QUERIES_PER_POOL) {
            Some(current) => current,
            None => {
                let info = vk::QueryPoolCreateInfo::default()
                    .query_type(vk::QueryType::TIMESTAMP)
                    .query_count(QUERIES_PER_POOL);
                // SAFETY: `info` is complete.
                let pool = device.own(unsafe { device.raw.create_query_pool(&info, None) }?);
                // SAFETY: host query reset is enabled, and nothing uses the new pool.
                unsafe { device.raw.reset_query_pool(pool.raw, 0, QUERIES_PER_POOL) };
                (Arc::new(pool), 0)
            }
        };
        self.pool = Some((pool.clone(), first + 2));
        Ok(Stopwatch { pool, first })
    }

    /// Renews the anchor if it is old. `recent` is a timestamp from just now, for a device that cannot read its clock.
    fn calibrate(&mut self, recent: u64) {
        if host_time() - self.anchor.1 < CALIBRATION_LIFETIME {
            return;
        }
        let domain = [vk::CalibratedTimestampInfoEXT::default().time_domain(vk::TimeDomainEXT::DEVICE)];
        // SAFETY: the extension is enabled, and every device with timestamps has the device domain.
        let read = self.calibration.as_ref().and_then(|clock| unsafe { clock.get_calibrated_timestamps(&domain) }.ok());
        self.anchor = (read.map_or(recent, |(ticks, _)| ticks[0]), host_time());
    }
}

/// Two timestamps around some commands.
pub struct Stopwatch {
    pool: Arc<Owned<vk::QueryPool>>,
    first: u32,
}

impl Stopwatch {
    /// Records the first timestamp, after all earlier commands and before all later ones.
    pub fn start(stream: &Stream) -> Result<Self> {
        let stopwatch = stream.clock.lock().take_two_queries(stream.device())?;
        stream.record(|recorder| {
            stopwatch.stamp(recorder, 0);
            recorder.barrier();
            Ok(())
        })?;
        Ok(stopwatch)
    }

    /// Records the second timestamp.
    pub fn stop(&self, stream: &Stream) -> Result<()> {
        let stamp = |recorder: &mut Recorder<'_>| {
            self.stamp(recorder, 1);
            Ok(())
        };
        stream.record(stamp).map(drop)
    }

    fn stamp(&self, recorder: &mut Recorder<'_>, index: u32) {
        recorder.batch.other_objects.push(self.pool.clone());
        let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: the batch is recording and holds the pool, and the query is reset and used once.
        unsafe { recorder.device.cmd_write_timestamp(recorder.batch.buffer, stage, self.pool.raw, self.first + index) }
    }

    /// Both timestamps as [`host_time`]. The stream must have reached the second.
    pub fn read(&self, stream: &Stream) -> Result<[u64; 2]> {
        let (device, mut ticks) = (stream.device(), [0u64; 2]);
        // SAFETY: both queries are in the pool, and `ticks` has room for their 64-bit results.
        unsafe {
            device.raw.get_query_pool_results(self.pool.raw, self.first, &mut ticks, vk::QueryResultFlags::TYPE_64)
        }?;
        let capabilities = device.capabilities();
        let unused_bits = 64 - capabilities.timestamp_bits;
        let mut clock = stream.clock.lock();
        clock.calibrate(ticks[1]);
        let now = host_time();
        Ok(ticks.map(|tick| {
            let ticks_since = (tick.wrapping_sub(clock.anchor.0) << unused_bits) as i64 >> unused_bits;
            let since = ticks_since as f64 * f64::from(capabilities.limits.timestamp_period);
            clock.latest = clock.anchor.1.saturating_add_signed(since as i64).clamp(clock.latest, now);
            clock.latest
        }))
    }
}
