//! The terms on which the application lends a buffer or an image.
//!
//! Several resources may stand for one of the application's, as the planes of an image do. Its layout and its owner change
//! only at the first acquire and the last release, so those that come between must keep their order too.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Weak};

use ash::vk::{self, Handle};
use parking_lot::Mutex;

use crate::Device;
use crate::gpu::Succession;
use crate::image_desc::Part;

/// How a lent resource is left whenever it is the application's.
pub(crate) struct Terms {
    /// The queue family that owns it, unless it needs no transfer to Clutch's.
    pub family: Option<u32>,
    pub layout: vk::ImageLayout,
    /// It is a buffer that can have the views of a 1D buffer image.
    pub has_texel_usage: bool,
    pub share: Share,
}

/// A device, and a buffer or a part of an image of it.
type Key = (vk::Device, vk::ObjectType, u64, Part);

/// What the shares of one object have in common.
#[derive(Default)]
struct Whole {
    /// How many of them are acquired.
    acquired: AtomicUsize,
    handovers: Succession,
}

/// One resource's hold on the application's object.
pub(crate) struct Share {
    whole: Arc<Whole>,
    is_acquired: AtomicBool,
}

impl Share {
    pub fn of<T: Handle>(device: &Device, object: T, part: Part) -> Self {
        static KNOWN: LazyLock<Mutex<HashMap<Key, Weak<Whole>>>> = LazyLock::new(Mutex::default);
        let mut known = KNOWN.lock();
        if known.len() == known.capacity() {
            known.retain(|_, whole| whole.strong_count() > 0);
            let live = known.len();
            known.reserve(live);
        }
        let entry = known.entry((device.raw.handle(), T::TYPE, object.as_raw(), part)).or_default();
        let whole = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&whole);
        Self { whole, is_acquired: AtomicBool::new(false) }
    }

    /// The acquires and releases of all the object's shares.
    pub fn handovers(&self) -> &Succession {
        &self.whole.handovers
    }

    /// Notes an acquire or a release, and returns whether the object changes hands by it.
    pub fn set(&self, is_acquired: bool) -> bool {
        self.is_acquired.swap(is_acquired, Relaxed) != is_acquired
            && match is_acquired {
                true => self.whole.acquired.fetch_add(1, Relaxed) == 0,
                false => self.whole.acquired.fetch_sub(1, Relaxed) == 1,
            }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(false);
    }
}
