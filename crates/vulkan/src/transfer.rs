//! Moving bytes between host memory and the device, through staging memory of a bounded size.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::thread;

use parking_lot::Mutex;

use crate::staging::BLOCK_BYTES;
use crate::{Buffer, Extent, HostMemory, Layout, Place, Placement, Result, Staging, Stream, Ticket};

/// One core copies at a fraction of the bus's speed, so a large transfer is shared among up to this many threads.
const MOST_LANES: u64 = 6;
/// The pieces that one thread has under way: it copies one while the device copies the other.
const PIECES_PER_LANE: usize = 2;

/// A fill repeats a tile of this size, which is a multiple of every pattern's.
const TILE_BYTES: u64 = 1 << 20;

/// A box that the device copies into staging memory, from where the host collects it.
pub struct Download {
    staging: Staging,
    extent: Extent,
    ticket: Ticket,
}

impl Download {
    /// The largest box that one download can take.
    pub const MAX_BYTES: u64 = BLOCK_BYTES;

    /// Copies the box out. The stream must have reached the point after the download.
    pub fn collect(&self, target: &HostMemory, layout: Layout) {
        self.staging.memory().copy(Layout::packed(0, self.extent), target, layout, self.extent);
    }
}

impl Stream {
    /// Reads `source` now, and records its copy to `target`. A large box blocks until most of it has arrived.
    pub fn upload(&self, source: &HostMemory, layout: Layout, target: &Place, extent: Extent) -> Result<()> {
        in_lanes(extent, |pieces| {
            let mut in_flight: VecDeque<(Staging, Ticket)> = VecDeque::new();
            for (origin, piece) in pieces {
                let staging = match take_oldest(&mut in_flight) {
                    Some((staging, ticket)) => self.wait(ticket).map(|()| staging)?,
                    None => self.staging(extent.bytes().min(BLOCK_BYTES))?,
                };
                source.copy(layout.at(origin), staging.memory(), Layout::packed(0, piece), piece);
                let ticket = self.record(|recorder| recorder.copy(&staging.place(piece), &target.at(origin), piece))?;
                if piece != extent {
                    in_flight.push_back((staging, ticket));
                    self.flush();
                }
            }
            Ok(())
        })
    }

    /// Records the copy of a box of at most [`Download::MAX_BYTES`] to staging memory.
    pub fn start_download(&self, source: &Place, extent: Extent) -> Result<Download> {
        self.download_into(self.staging(extent.bytes())?, source, extent)
    }

    fn download_into(&self, staging: Staging, source: &Place, extent: Extent) -> Result<Download> {
        let ticket = self.record(|recorder| recorder.copy(source, &staging.place(extent), extent))?;
        Ok(Download { staging, extent, ticket })
    }

    /// Copies a box of any size to host memory, after all that is recorded so far, and waits for it.
    pub fn download(&self, source: &Place, target: &HostMemory, layout: Layout, extent: Extent) -> Result<()> {
        let collect = |(download, origin): (Download, [u64; 3])| -> Result<Staging> {
            self.wait(download.ticket)?;
            download.collect(target, layout.at(origin));
            Ok(download.staging)
        };
        in_lanes(extent, |pieces| {
            let mut in_flight = VecDeque::new();
            for (origin, piece) in pieces {
                let staging = match take_oldest(&mut in_flight) {
                    Some(oldest) => collect(oldest)?,
                    None => self.staging(extent.bytes().min(BLOCK_BYTES))?,
                };
                in_flight.push_back((self.download_into(staging, &source.at(origin), piece)?, origin));
                self.flush();
            }
            in_flight.into_iter().try_for_each(|piece| collect(piece).map(drop))
        })
    }

    /// Records the filling of a box with `pattern`, whose length is a power of two that divides each row's.
    pub fn fill(&self, target: &Place, extent: Extent, pattern: &[u8]) -> Result<Ticket> {
        let word: [u8; 4] = std::array::from_fn(|index| pattern[index % pattern.len()]);
        if let (Place::Buffer(buffer, layout), Extent([bytes, 1, 1])) = (target, extent)
            && (layout.offset | bytes).is_multiple_of(4)
            && pattern.chunks(4).all(|chunk| word.starts_with(chunk))
        {
            return self.record(|recorder| {
                recorder.fill_words(buffer, layout.offset, bytes, u32::from_ne_bytes(word));
                Ok(())
            });
        }

        let tile_extent = Extent::linear(extent.bytes().min(TILE_BYTES));
        let staging = self.staging(tile_extent.bytes())?;
        staging.memory().fill(pattern);
        let staged = staging.place(tile_extent);
        if tile_extent.bytes() == extent.bytes() {
            return self.record(|recorder| recorder.copy(&staging.place(extent), target, extent));
        }
        // A tile that is read many times crosses the bus once.
        let tile = Buffer::new(self.device(), TILE_BYTES, Placement::Device)?;
        let tile_as = |extent| Place::Buffer(tile.clone(), Layout::packed(0, extent));
        self.record(|recorder| {
            recorder.copy(&staged, &tile_as(tile_extent), tile_extent)?;
            recorder.declare(&[tile_as(tile_extent).used(false), target.used(true)]);
            for (origin, piece) in extent.pieces(TILE_BYTES) {
                recorder.copy_declared(&tile_as(piece), &target.at(origin), piece);
            }
            Ok(())
        })
    }
}

type Pieces<'a> = &'a mut dyn Iterator<Item = ([u64; 3], Extent)>;

/// Has one or more threads, this one among them, run `lane` until they have taken all the pieces of a box.
fn in_lanes(extent: Extent, lane: impl Fn(Pieces<'_>) -> Result<()> + Sync) -> Result<()> {
    static CORES: LazyLock<u64> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get() as u64));
    let pieces = Mutex::new(extent.pieces(BLOCK_BYTES));
    let run = || lane(&mut std::iter::from_fn(|| pieces.lock().next()));
    let lanes = (extent.bytes() / (BLOCK_BYTES * PIECES_PER_LANE as u64)).min(MOST_LANES);
    if lanes < 2 {
        return run();
    }
    thread::scope(|scope| {
        // Where a thread cannot be had, the others take its pieces.
        let helper = |_| thread::Builder::new().name("clutch-copy".into()).spawn_scoped(scope, run).ok();
        let helpers: Vec<_> = (1..lanes.min(*CORES)).filter_map(helper).collect();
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
