//! Time: the host's monotonic clock, and device timestamps expressed on it.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use crate::device::Owned;
use crate::{Device, Result};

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

/// One moment on both clocks.
#[derive(Clone, Copy, Default)]
struct Moment {
    ticks: u64,
    host: u64,
}

pub(crate) struct Clock {
    device: Arc<Device>,
    calibration: Option<ash::ext::calibrated_timestamps::Device>,
    anchor: Moment,
    /// The latest time given out, and that from before the anchor was set. A new anchor must not turn time back.
    latest: Moment,
    floor: Moment,
    /// The pool that queries are taken from, and its next free one.
    pool: Option<(Arc<Owned<vk::QueryPool>>, u32)>,
}

/// Two timestamp queries in a row.
pub(crate) struct Queries {
    pub pool: Arc<Owned<vk::QueryPool>>,
    pub first: u32,
}

impl Clock {
    pub fn new(device: &Arc<Device>) -> Self {
        let calibration = (device.capabilities().calibrated_timestamps)
            .then(|| ash::ext::calibrated_timestamps::Device::new(device.adapter.instance, &device.raw));
        let (anchor, latest, floor) = Default::default();
        Self { device: device.clone(), calibration, anchor, latest, floor, pool: None }
    }

    pub fn take_queries(&mut self, device: &Arc<Device>) -> Result<Queries> {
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
        Ok(Queries { pool, first })
    }

    /// The start and the end of a command that has just completed, as [`host_time`]. It was `recorded` before both.
    pub fn host_times(&mut self, ticks: [u64; 2], recorded: u64) -> [u64; 2] {
        let is_calibrated = self.calibrate();
        let now = host_time();
        if !is_calibrated {
            self.fit_between([recorded, now], ticks);
        }
        ticks.map(|ticks| {
            let since = |moment: Moment| nanoseconds(&self.device, moment.ticks, ticks);
            let floor = if since(self.floor) >= 0 { self.floor.host } else { 0 };
            let host = self.anchor.host.saturating_add_signed(since(self.anchor)).clamp(floor, now);
            if host > self.latest.host {
                self.latest = Moment { ticks, host };
            }
            host
        })
    }

    /// Like [`Self::host_times`], on a device with no timestamps. The command starts when it was `recorded`, or when the
    /// one before it ended.
    pub fn untimed_span(&mut self, recorded: u64) -> [u64; 2] {
        let now = host_time();
        [std::mem::replace(&mut self.latest.host, now).max(recorded), now]
    }

    /// Renews the anchor if it is old. Returns false if the device cannot read its clock.
    fn calibrate(&mut self) -> bool {
        let Some(clock) = &self.calibration else { return false };
        if host_time() - self.anchor.host < CALIBRATION_LIFETIME {
            return true;
        }
        let domain = [vk::CalibratedTimestampInfoEXT::default().time_domain(vk::TimeDomainEXT::DEVICE)];
        // SAFETY: the extension is enabled, and every device with timestamps has the device domain.
        let Ok((ticks, _)) = (unsafe { clock.get_calibrated_timestamps(&domain) }) else { return false };
        self.set_anchor(ticks[0], host_time());
        true
    }

    /// Moves the anchor no further than it takes for a command to lie between two times of the host. It starts out early,
    /// since a late one would leave no room for the rest of the batch.
    fn fit_between(&mut self, [recorded, now]: [u64; 2], [start, end]: [u64; 2]) {
        let Moment { ticks, host } = self.anchor;
        let on_host = |time| host.saturating_add_signed(nanoseconds(&self.device, ticks, time));
        if host == 0 || on_host(start) < recorded {
            self.set_anchor(start, recorded);
        } else if on_host(end) > now {
            self.set_anchor(end, now);
        }
    }

    fn set_anchor(&mut self, ticks: u64, host: u64) {
        (self.anchor, self.floor) = (Moment { ticks, host }, self.latest);
    }
}

impl Queries {
    pub fn read(&self) -> Result<[u64; 2]> {
        let (device, mut ticks) = (&self.pool.device.raw, [0u64; 2]);
        // SAFETY: both queries are in the pool, and `ticks` has room for their 64-bit results.
        unsafe { device.get_query_pool_results(self.pool.raw, self.first, &mut ticks, vk::QueryResultFlags::TYPE_64) }?;
        Ok(ticks)
    }

    pub fn elapsed(&self) -> Result<Duration> {
        let [start, end] = self.read()?;
        Ok(Duration::from_nanos(nanoseconds(&self.pool.device, start, end).max(0) as u64))
    }
}

/// The time from one timestamp to another, on a counter that wraps around.
fn nanoseconds(device: &Device, from: u64, to: u64) -> i64 {
    let unused_bits = 64 - device.families.timestamp_bits;
    let ticks = (to.wrapping_sub(from) << unused_bits) as i64 >> unused_bits;
    (ticks as f64 * f64::from(device.capabilities().limits.timestamp_period)) as i64
}
