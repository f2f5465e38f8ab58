//! Which GPU a GL context runs on, and so which route it gets to a Vulkan device.

use clutch_settings as settings;
use clutch_vulkan::{Capabilities, SemaphoreHandle};

use crate::Result;
use crate::gl::{Features, ext};
use crate::twin::Route;
use crate::window::Handles;
use crate::worker::{Own, Worker};

type Uuid = [u8; 16];

#[derive(Clone, Debug)]
pub struct Identity {
    pub renderer: String,
    pub version: String,
    devices: Vec<Uuid>,
    driver: Uuid,
    features: Features,
}

/// The best route between a GL and a Vulkan device.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub route: Route,
    /// Whether the two wait for each other on the GPU. If not, the host waits.
    pub semaphores: bool,
    /// GL's signals cannot be trusted, so the host waits for GL all the same.
    pub(crate) signals_early: bool,
    /// Why, in a phrase.
    pub reason: String,
}

impl Identity {
    /// That of the share group of the application's context.
    pub fn of(handles: Handles) -> Result<Self> {
        Worker::start(handles)?.call(|own| Ok(Self::query(own)))
    }

    pub(crate) fn query(own: &Own<'_>) -> Self {
        let (mut devices, mut driver) = (Vec::new(), Uuid::default());
        if own.features.memory_objects {
            devices.resize(own.integer(ext::NUM_DEVICE_UUIDS) as usize, Uuid::default());
            // SAFETY: each of these is 16 bytes long.
            unsafe {
                own.get_bytes(ext::DRIVER_UUID, driver.as_mut_ptr());
                for (index, device) in (0..).zip(&mut devices) {
                    own.get_bytes_indexed(ext::DEVICE_UUID, index, device.as_mut_ptr());
                }
            }
        }
        let (renderer, version) = (own.string(glow::RENDERER), own.string(glow::VERSION));
        Self { renderer, version, devices, driver, features: own.features.clone() }
    }

    /// Whether GL runs on this device. A GL with no UUIDs can only be judged by its name.
    pub fn runs_on(&self, device: &Capabilities) -> bool {
        match self.devices.is_empty() {
            true => self.renderer.contains(&device.name),
            false => self.devices.contains(&device.device_uuid),
        }
    }

    pub fn verdict(&self, device: &Capabilities) -> Verdict {
        let obstacle = if settings::GL_ROUTE.text() == Some("host") {
            Some("CLUTCH_GL_ROUTE asks for it".into())
        } else if self.features.is_old() {
            Some("GL is older than 3.2".into())
        } else if !self.features.memory_objects {
            Some("GL lacks GL_EXT_memory_object_fd".into())
        } else if !device.exports_memory {
            Some("Vulkan lacks VK_KHR_external_memory_fd".into())
        } else if !self.runs_on(device) {
            Some(format!("GL runs on another device, {} ({})", self.renderer, self.version))
        } else if self.driver != device.driver_uuid {
            Some(format!("GL ({}) and Vulkan ({}) are different drivers", self.version, device.driver))
        } else {
            None
        };
        if let Some(reason) = obstacle {
            return Verdict { route: Route::Host, semaphores: false, signals_early: false, reason };
        }
        let obstacle = if settings::GL_ROUTE.text() == Some("bridge-host-waits") {
            Some("CLUTCH_GL_ROUTE asks for it")
        } else if !self.features.semaphores {
            Some("GL lacks GL_EXT_semaphore_fd")
        } else {
            (!device.shares_semaphores(SemaphoreHandle::OpaqueFd)).then_some("Vulkan exports no semaphores")
        };
        let (semaphores, signals_early) = (obstacle.is_none(), self.features.signals_early);
        let waits = match obstacle {
            Some(cause) => format!("the host waits, as {cause}"),
            None if signals_early => "the host waits in an acquire, as this GL signals semaphores too early".into(),
            None => "they share semaphores".into(),
        };
        Verdict {
            route: Route::Bridge,
            semaphores,
            signals_early,
            reason: format!("GL imports Vulkan's memory, and {waits}"),
        }
    }
}
