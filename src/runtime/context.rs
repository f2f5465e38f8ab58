//! Contexts: a set of open devices, and what their objects share.

use std::sync::{Arc, Weak};

use clutch_vulkan::Stream;
use opencl_sys::{CL_INVALID_CONTEXT, CL_INVALID_DEVICE, cl_context_properties};
use parking_lot::{Mutex, MutexGuard};

use super::callbacks::{self, Destructors};
use super::device::Device;
use super::error::{Error, Result, error};
use super::event::Event;
use super::gl::ShareGroups;
use super::loaded::RecentShaders;
use super::memory::addresses::Addresses;
use super::memory::svm::SvmBlocks;
use super::object::{Header, object};

/// The position of a device in its context's list.
pub type Slot = usize;

pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    header: Header,
    pub devices: Vec<Arc<Device>>,
    /// The stream of each device.
    pub streams: Arc<[Arc<Stream>]>,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    pub svm: SvmBlocks,
    pub addresses: Addresses,
    pub(super) gl: ShareGroups,
    /// For each device.
    pub(super) recent_shaders: Vec<Arc<RecentShaders>>,
    /// The user events whose status is not set yet, and the placeholders that stand for no command yet.
    pub(super) unset_user_events: Mutex<Vec<Weak<Event>>>,
    migration: Mutex<()>,
    notify: Option<Notify>,
    pub destructors: Destructors,
}

object!(Context, CL_INVALID_CONTEXT);

impl Context {
    pub fn new(
        devices: Vec<Arc<Device>>,
        properties: Vec<cl_context_properties>,
        notify: Option<Notify>,
    ) -> Result<Self> {
        let streams = devices.iter().map(|device| Ok(device.adapter.open()?)).collect::<Result<_>>()?;
        Ok(Self {
            header: Header::default(),
            recent_shaders: devices.iter().map(|_| Arc::default()).collect(),
            devices,
            streams,
            properties,
            svm: SvmBlocks::default(),
            addresses: Addresses::default(),
            gl: ShareGroups::default(),
            unset_user_events: Mutex::default(),
            migration: Mutex::default(),
            notify,
            destructors: Destructors::default(),
        })
    }

    pub fn slot(&self, device: &Arc<Device>) -> Result<Slot> {
        let slot = self.devices.iter().position(|member| Arc::ptr_eq(member, device));
        slot.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the context's"))
    }

    /// Held while a command brings memory to its device and records its work, so that no other device takes the memory
    /// in between.
    pub fn lock_migration(&self) -> Option<MutexGuard<'_, ()>> {
        (self.devices.len() > 1).then(|| self.migration.lock())
    }

    /// Tells the application's callback why a call of its own fails.
    pub fn notify(&self, message: &str) {
        if let Some(notify) = &self.notify {
            notify(message);
        }
    }

    /// Tells the log and the application's callback why a command failed.
    pub fn report(self: &Arc<Self>, error: &Error) {
        tracing::error!("a command failed with {error}");
        if self.notify.is_some() {
            let (context, message) = (self.clone(), error.to_string());
            callbacks::post(Box::new(move || context.notify(&message)));
        }
    }
}
