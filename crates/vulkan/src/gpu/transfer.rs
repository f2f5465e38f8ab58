//! Moving bytes between host memory and the device, through staging memory of a bounded size.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::batch::Ticket;
use super::poll::CORES;
use super::queue::DeviceQueue;
use crate::staging::BLOCK_BYTES;
use crate::{Extent, HostMemory, Layout, Place, Result, Staging};

/// One core copies at a fraction of the bus's speed, so a large transfer is shared among up to this many threads.
const MOST_LANES: u64 = 6;
/// The pieces that one thread has under way: it copies one while the device copies the other.
const PIECES_PER_LANE: usize = 2;

/// The time to expect of a copy or a fill: that of a small command, and of a slow bus with 10 bytes a nanosecond.
pub fn copy_cost(bytes: u64) -> Duration {
    Duration::from_nanos(2000 + bytes / 10)
}

/// A box that the device copies into staging memory, from where the host collects it.
pub struct Download {
    staging: Staging,
    extent: Extent,
    ticket: Ticket,
}

impl Download {
    /// The largest box that one download, or one [`Encoder::write`](crate::Encoder::write), can take.
    pub const MAX_BYTES: u64 = BLOCK_BYTES;

    /// Copies the box out. The queue must have reached the point after the download.
    pub fn collect(&self, target: &HostMemory, layout: Layout) {
        self.staging.memory().copy(Layout::packed(0, self.extent), target, layout, self.extent);
    }
}

impl DeviceQueue<'_> {
    /// Reads `source` now, and records its copy to `target`. A large box blocks until most of it has arrived.
    pub fn upload(self, source: &HostMemory, layout: Layout, target: &Place, extent: Extent) -> Result<Ticket> {
        if extent.bytes() <= BLOCK_BYTES {
            self.reserve(copy_cost(extent.bytes()))?;
            return self.record(|encoder| encoder.write(source, layout, target, extent));
        }
        in_lanes(extent, |pieces| {
            let mut in_flight: VecDeque<(Staging, Ticket)> = VecDeque::new();
            for (origin, piece) in pieces {
                let staging = match take_oldest(&mut in_flight) {
                    Some((staging, ticket)) => self.gpu.wait(ticket).map(|()| staging)?,
                    None => self.gpu.staging(BLOCK_BYTES)?,
                };
                source.copy(layout.at(origin), staging.memory(), Layout::packed(0, piece), piece);
                let ticket = self.submit_copy(&staging.place(piece), &target.at(origin), piece)?;
                in_flight.push_back((staging, ticket));
            }
            Ok(())
        })?;
        Ok(self.end())
    }

    /// Records the copy of a box of at most [`Download::MAX_BYTES`] to staging memory.
    pub fn start_download(self, source: &Place, extent: Extent) -> Result<Download> {
        let mut staging = None;
        let ticket = self.record(|encoder| {
            let target = staging.insert(encoder.staging(extent.bytes())?).place(extent);
            encoder.copy(source, &target, extent)
        })?;
        Ok(Download { staging: staging.expect("the copy is recorded"), extent, ticket })
    }

    /// Copies a box of any size to host memory, after all that is recorded so far, and waits for it.
    pub fn download(self, source: &Place, target: &HostMemory, layout: Layout, extent: Extent) -> Result<()> {
        let collect = |(download, origin): (Download, [u64; 3])| -> Result<Staging> {
            self.gpu.wait(download.ticket)?;
            download.collect(target, layout.at(origin));
            Ok(download.staging)
        };
        in_lanes(extent, |pieces| {
            let mut in_flight = VecDeque::new();
            for (origin, piece) in pieces {
                let staging = match take_oldest(&mut in_flight) {
                    Some(oldest) => collect(oldest)?,
                    None => self.gpu.staging(extent.bytes().min(BLOCK_BYTES))?,
                };
                let ticket = self.submit_copy(&source.at(origin), &staging.place(piece), piece)?;
                in_flight.push_back((Download { staging, extent: piece, ticket }, origin));
            }
            in_flight.into_iter().try_for_each(|piece| collect(piece).map(drop))
        })
    }

    fn submit_copy(self, source: &Place, target: &Place, extent: Extent) -> Result<Ticket> {
        self.reserve(copy_cost(extent.bytes()))?;
        self.record(|encoder| encoder.copy(source, target, extent)).inspect(|_| self.submit_open())
    }
}

type Pieces<'a> = &'a mut dyn Iterator<Item = ([u64; 3], Extent)>;

/// Has one or more threads, this one among them, run `lane` until they have taken all the pieces of a box.
fn in_lanes(extent: Extent, lane: impl Fn(Pieces<'_>) -> Result<()> + Sync) -> Result<()> {
    let pieces = Mutex::new(extent.pieces(BLOCK_BYTES));
    let run = || lane(&mut std::iter::from_fn(|| pieces.lock().next()));
    let lanes = (extent.bytes() / (BLOCK_BYTES * PIECES_PER_LANE as u64)).min(MOST_LANES);
    if lanes < 2 {
        return run();
    }
    thread::scope(|scope| {
        // Where a thread cannot be had, the others take its pieces.
        let helper = |_| thread::Builder::new().name("clutch-copy".into()).spawn_scoped(scope, run).ok();
        let helpers: Vec<_> = (1..lanes.min(*CORES as u64)).filter_map(helper).collect();
        let own = run();
        let theirs =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        theirs.fold(own, Result::and)
    })
}

/// The oldest piece, if there is no room for another.
fn take_oldest<T>(in_flight: &mut VecDeque<T>) -> Option<T> {
    if in_flight.len() == PIECES_PER_LANE { in_flight.pop_front() } else { None }
}
