//! The VA-API display that a context shares with, and whose turn it is on each plane of a surface.
//!
//! A plane is an imported dma-buf, and changes hands as other external memory does. Its turn is kept here, in the order of
//! the application's calls, since the extension has errors for a call that is out of turn.

use std::sync::Arc;

use clutch_names::va_api::*;
use clutch_va_api::{Display, Place};
use opencl_sys::{CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, CL_INVALID_VALUE};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::error::{Error, Result, bail, ensure, error};
use super::storage::Storage;

pub struct Video {
    pub display: Display,
    /// `CL_CONTEXT_INTEROP_USER_SYNC`: the application does all waiting between the two APIs.
    pub has_user_sync: bool,
    /// The storages of the planes that are VA-API's, by address.
    released: Mutex<FxHashSet<usize>>,
}

/// What ties a memory object to a plane of a surface.
pub struct Link {
    video: Arc<Video>,
    storage: usize,
    surface: u32,
    /// Where the application had the surface's number, which a query gives back.
    pub surface_address: usize,
    pub plane: u32,
    place: Place,
}

pub fn not_a_plane() -> Error {
    error!(CL_INVALID_VA_API_MEDIA_SURFACE_INTEL, "the object was not made from a VA-API surface")
}

fn address(storage: &Arc<Storage>) -> usize {
    Arc::as_ptr(storage).addr()
}

impl Video {
    pub fn new(display: Display, has_user_sync: bool) -> Arc<Self> {
        Arc::new(Self { display, has_user_sync, released: Mutex::default() })
    }

    /// A plane starts out as VA-API's.
    pub fn link(
        self: &Arc<Self>,
        storage: &Arc<Storage>,
        (surface, surface_address): (u32, usize),
        plane: u32,
        place: Place,
    ) -> Link {
        let storage = address(storage);
        self.released.lock().insert(storage);
        Link { video: self.clone(), storage, surface, surface_address, plane, place }
    }

    /// Checks that a storage which a command uses is no plane that is VA-API's.
    pub fn check_acquired(&self, storage: &Arc<Storage>) -> Result<()> {
        let is_in_turn = !self.released.lock().contains(&address(storage));
        ensure!(
            is_in_turn,
            CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL,
            "the command uses a plane that is not acquired"
        );
        Ok(())
    }

    /// Makes all the planes OpenCL's or VA-API's, or fails and leaves them as they are.
    pub fn set_acquired(&self, links: &[&Link], is_acquired: bool) -> Result<()> {
        let mut released = self.released.lock();
        match links.iter().find(|link| released.contains(&link.storage) != is_acquired) {
            Some(link) if is_acquired => {
                bail!(CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL, "{link} is acquired already")
            }
            Some(link) => bail!(CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL, "{link} is not acquired"),
            None if is_acquired => links.iter().for_each(|link| _ = released.remove(&link.storage)),
            None => released.extend(links.iter().map(|link| link.storage)),
        }
        Ok(())
    }
}

impl Link {
    /// Waits until VA-API has finished with the surface, unless the application does that, and checks that the plane is
    /// still where it was. Mesa gives a surface new memory when a decoder needs another format or layout.
    pub fn await_surface(&self) -> Result<()> {
        let Video { display, has_user_sync, .. } = &*self.video;
        if !has_user_sync {
            display.sync(self.surface)?;
        }
        let is_in_place = display.plane(self.surface, self.plane)?.place() == self.place;
        ensure!(
            is_in_place,
            CL_INVALID_VA_API_MEDIA_SURFACE_INTEL,
            "the driver has moved {self}, so it needs a new image"
        );
        Ok(())
    }
}

impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "plane {} of surface {}", self.plane, self.surface)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.video.released.lock().remove(&self.storage);
    }
}

impl From<clutch_va_api::Error> for Error {
    fn from(cause: clutch_va_api::Error) -> Self {
        match cause {
            clutch_va_api::Error::Display(_) => error!(CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL, "{cause}"),
            clutch_va_api::Error::Surface(_) => error!(CL_INVALID_VA_API_MEDIA_SURFACE_INTEL, "{cause}"),
            clutch_va_api::Error::Format(_) => error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{cause}"),
            clutch_va_api::Error::Plane(_) => error!(CL_INVALID_VALUE, "{cause}"),
        }
    }
}
