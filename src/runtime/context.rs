//! Contexts: a set of open devices, and what their objects share.

mod lent;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use clutch_vulkan::Gpu;
use opencl_sys::{CL_INVALID_CONTEXT, CL_INVALID_DEVICE, cl_context_properties};
use parking_lot::{Mutex, MutexGuard};

use super::callbacks::{self, Destructors};
use super::device::Device;
use super::device_program::RecentShaders;
use super::error::{Error, Result, error};
use super::object::{Header, object};
use super::share_groups::ShareGroups;
use super::storage::addresses::Addresses;
use super::storage::svm::SvmBlocks;
use super::storage::usm::Usm;
use super::storage::{Gpus, Slot};
use super::video::Video;

pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    header: Header,
    pub devices: Vec<Arc<Device>>,
    pub gpus: Arc<Gpus>,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    pub svm: SvmBlocks,
    pub usm: Usm,
    pub addresses: Addresses,
    pub gl: ShareGroups,
    pub video: Option<Arc<Video>>,
    /// For each device.
    pub(super) recent_shaders: Vec<Arc<RecentShaders>>,
    pub(super) host_writes: HostWrites,
    migration: Mutex<()>,
    notify: Option<Notify>,
    pub destructors: Destructors,
}

object!(Context, CL_INVALID_CONTEXT);

/// Counts the recorded commands that have yet to write to memory that the application can point to.
#[derive(Default)]
pub struct HostWrites {
    pub by_device: AtomicUsize,
    /// Staged reads, which the host completes.
    pub by_host: AtomicUsize,
}

/// Opening the first device mostly waits for the operating system, so the compiler starts up beside it.
fn while_preparing_the_compiler<T>(open: impl FnOnce() -> T) -> T {
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    let spawn = || thread::Builder::new().name("clutch-prepare".into()).spawn(clutch_compiler::prepare);
    let helper = IS_FIRST.swap(false, Ordering::Relaxed).then(spawn);
    let opened = open();
    if let Some(Ok(helper)) = helper {
        // The first build does whatever is left undone.
        let _ = helper.join();
    }
    opened
}

impl Context {
    pub fn new(
        devices: Vec<Arc<Device>>,
        properties: Vec<cl_context_properties>,
        notify: Option<Notify>,
    ) -> Result<Self> {
        let open = || devices.iter().map(|device| Ok(Gpu::open(device.adapter)?)).collect::<Result<_>>();
        let gpus = while_preparing_the_compiler(open)?;
        Ok(Self::on(devices, Gpus::new(gpus), properties, notify))
    }

    fn on(
        devices: Vec<Arc<Device>>,
        gpus: Arc<Gpus>,
        properties: Vec<cl_context_properties>,
        notify: Option<Notify>,
    ) -> Self {
        Self {
            header: Header::default(),
            recent_shaders: devices.iter().map(|_| Arc::default()).collect(),
            devices,
            gl: ShareGroups::new(gpus.clone()),
            video: None,
            gpus,
            properties,
            svm: SvmBlocks::default(),
            usm: Usm::default(),
            addresses: Addresses::default(),
            host_writes: HostWrites::default(),
            migration: Mutex::default(),
            notify,
            destructors: Destructors::default(),
        }
    }

    pub fn slot(&self, device: &Arc<Device>) -> Result<Slot> {
        let slot = self.devices.iter().position(|member| Arc::ptr_eq(member, device));
        slot.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the context's"))
    }

    /// Held while a command brings memory to its device and records its work, so that no other device takes the memory
    /// in between. A command that `has_twins` holds it in any context, as it moves memory between resources.
    pub fn lock_migration(&self, has_twins: bool) -> Option<MutexGuard<'_, ()>> {
        (has_twins || self.devices.len() > 1).then(|| self.migration.lock())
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
