//! Reads and writes between host memory and a storage. Buffers, images, shared virtual memory and maps all come here.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use clutch_vulkan::{Download, Extent, Gpu, Place};
use opencl_sys::{CL_MAP_READ, CL_MAP_WRITE_INVALIDATE_REGION};

use super::{Command, Execution, Finish, HostAccess, QUICK_BYTES, Site};
use crate::runtime::error::Result;
use crate::runtime::storage::mapping::Mapping;
use crate::runtime::storage::{HostRegion, MAX_DEFERRED_BYTES, Region, pinned};

/// A copy of this size gains more from running beside kernels than it loses by two changes of queue.
const TRANSFER_QUEUE_BYTES: u64 = 4 << 20;

pub struct Transfer {
    pub region: Region,
    pub host: HostRegion,
    pub extent: Extent,
    is_write: bool,
    route: Route,
    /// Set for a map or an unmap.
    mapping: Option<Arc<Mapping>>,
}

/// How the bytes travel.
enum Route {
    /// The host copies them, to or from the storage itself.
    InPlace,
    /// The host takes them, and leaves them for the next command that uses the storage.
    Ahead,
    /// The host and the device take turns on pieces of staging memory.
    Piecewise,
    /// The device copies them, to or from the application's memory.
    Pinned(Place),
    /// The device copies them to or from staging memory, in the batch of the commands around them.
    Staged,
}

impl Command {
    pub fn read(source: Region, target: HostRegion, extent: Extent) -> Self {
        Self::Read(Transfer::new(source, target, extent, false))
    }

    pub fn write(source: HostRegion, target: Region, extent: Extent) -> Self {
        Self::Write(Transfer::new(target, source, extent, true))
    }

    /// The start of a mapping, which keeps `owner` alive.
    pub fn map(mapping: Arc<Mapping>, owner: Option<Arc<dyn Any + Send + Sync>>) -> Self {
        Self::Read(Transfer::of_mapping(mapping, owner, false))
    }

    /// The end of a mapping. No flag at all means reading and writing, as in OpenCL 1.0.
    pub fn unmap(mapping: Arc<Mapping>, owner: Option<Arc<dyn Any + Send + Sync>>) -> Self {
        match mapping.flags {
            // Shared virtual memory has no owner, and its view lasts until it is freed.
            CL_MAP_READ if owner.is_none() => Self::Marker,
            CL_MAP_READ => Self::Hold { _view: mapping.host.memory.clone() },
            _ => Self::Write(Transfer::of_mapping(mapping, owner, true)),
        }
    }
}

impl Transfer {
    /// Until [`Self::choose_route`], the host does all of it, and it is complete when [`Command::run`] returns.
    fn new(region: Region, host: HostRegion, extent: Extent, is_write: bool) -> Self {
        let route = if region.storage.in_place().is_some() { Route::InPlace } else { Route::Piecewise };
        Self { region, host, extent, is_write, route, mapping: None }
    }

    fn of_mapping(mapping: Arc<Mapping>, owner: Option<Arc<dyn Any + Send + Sync>>, is_write: bool) -> Self {
        let (region, host) = (Region { owner, ..mapping.region.clone() }, mapping.host.clone());
        let transfer = Self::new(region, host, mapping.extent, is_write);
        Self { mapping: Some(mapping), ..transfer }
    }

    /// `is_ready` says whether all that the command waits for is complete. If so, the host is quicker at a small
    /// transfer. If not, the device is, since the commands behind it need not wait for the host.
    pub fn choose_route(&mut self, gpu: &Gpu, is_ready: bool) {
        let bytes = self.extent.bytes();
        self.route = match self.region.in_place() {
            Some(storage) if is_ready || bytes > MAX_DEFERRED_BYTES || storage.is(&self.host) => Route::InPlace,
            _ if is_ready && self.is_write && bytes <= MAX_DEFERRED_BYTES && self.region.storage.can_write_ahead() => {
                Route::Ahead
            }
            _ => match pinned::find(gpu, &self.host, self.extent) {
                Some(place) => Route::Pinned(place),
                None if bytes <= Download::MAX_BYTES => Route::Staged,
                None => Route::Piecewise,
            },
        };
    }

    /// Whether this is a read, or a map for reading.
    pub fn shows_results(&self) -> bool {
        !self.is_write && self.mapping.as_ref().is_none_or(|mapping| mapping.flags & CL_MAP_READ != 0)
    }

    pub fn site(&self) -> Site {
        let is_in_place = || self.region.in_place().is_some_and(|storage| storage.is(&self.host));
        match self.route {
            Route::InPlace => Site::Host { is_quick: self.extent.bytes() <= QUICK_BYTES || is_in_place() },
            Route::Ahead => Site::Host { is_quick: true },
            Route::Piecewise => Site::Host { is_quick: false },
            Route::Pinned(_) | Route::Staged => Site::Device,
        }
    }

    pub(super) fn host_access(&self) -> HostAccess {
        let (is_staged, is_pinned) = (matches!(self.route, Route::Staged), matches!(self.route, Route::Pinned(_)));
        HostAccess {
            host_reads_early: is_staged && self.is_write,
            host_writes_late: is_staged && !self.is_write,
            device_touches: is_pinned,
            device_writes: is_pinned && !self.is_write,
        }
    }

    pub(super) fn suits_transfer_queues(&self) -> bool {
        let Extent([bytes, rows, slices]) = self.extent;
        bytes >= TRANSFER_QUEUE_BYTES && rows * slices == 1 && self.region.storage.suits_transfer_queues()
    }

    /// Notes that the command's turn has come, and returns whether it has anything to copy.
    pub(super) fn take_turn(&self) -> bool {
        let Some(mapping) = &self.mapping else { return true };
        if self.is_write {
            return mapping.is_shown.load(Relaxed);
        }
        mapping.is_shown.store(true, Relaxed);
        // The application's own memory is up to date until a command writes to the object, and may be read-only.
        mapping.flags != CL_MAP_WRITE_INVALIDATE_REGION && (!mapping.is_origin || self.region.storage.is_written())
    }

    pub(super) fn perform(&self, on: &Execution<'_>, finish: &mut Vec<Finish>) -> Result<()> {
        let Self { region, host, extent, is_write, .. } = self;
        let (extent, queue) = (*extent, on.queue);
        match (&self.route, is_write) {
            (Route::InPlace, _) => {
                let storage = region.in_place().expect("the route is for such a storage");
                if *is_write {
                    region.storage.note_write();
                    host.copy_to(&storage, extent);
                } else {
                    storage.copy_to(host, extent);
                }
            }
            (Route::Ahead, _) => {
                region.storage.note_write();
                region.write_ahead(on.slot, queue, host, extent)?;
            }
            (Route::Piecewise, _) => {
                region.storage.prepare(on.slot, queue, *is_write)?;
                if *is_write {
                    queue.gpu().wait(queue.upload(&host.memory, host.layout, &region.on(on.slot)?, extent)?)?;
                } else {
                    queue.download(&region.on(on.slot)?, &host.memory, host.layout, extent)?;
                }
            }
            (Route::Pinned(pinned), _) => {
                let storage = region.on(on.slot)?;
                let (source, target) = if *is_write { (pinned, &storage) } else { (&storage, pinned) };
                on.in_pieces(extent, |encoder, at, piece| encoder.copy(&source.at(at), &target.at(at), piece))?;
            }
            (Route::Staged, true) => {
                let target = region.on(on.slot)?;
                queue.record(|encoder| encoder.write(&host.memory, host.layout, &target, extent))?;
            }
            (Route::Staged, false) => {
                finish.push(Finish::Collect(queue.start_download(&region.on(on.slot)?, extent)?, host.clone()));
            }
        }
        Ok(())
    }
}
