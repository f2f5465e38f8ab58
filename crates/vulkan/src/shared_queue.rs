//! A Vulkan queue, behind the lock that all its users take.
//!
//! A lock is found by the queue's handle, since one queue may be lent to several contexts, or serve both commands and
//! sparse binding. Where [submissions race](crate::Capabilities::submissions_race), a device's queues all have one.

use std::sync::{Arc, Weak};

use ash::vk;
use parking_lot::{Mutex, ReentrantMutex};

use crate::Capabilities;

/// It is reentrant, as an application may lock several queues that turn out to have the same.
type Lock = ReentrantMutex<()>;
/// What a lock guards: one queue of a device, or all of them.
type Scope = (vk::Device, Option<vk::Queue>);

#[derive(Clone)]
pub struct SharedQueue {
    pub(crate) handle: vk::Queue,
    lock: Arc<Lock>,
}

impl SharedQueue {
    /// # Safety
    /// The device must have been opened with this queue.
    pub(crate) unsafe fn get(device: &ash::Device, capabilities: &Capabilities, family: u32, index: u32) -> Self {
        // SAFETY: the caller's promise.
        let handle = unsafe { device.get_device_queue(family, index) };
        Self { handle, lock: lock_of((device.handle(), (!capabilities.submissions_race).then_some(handle))) }
    }

    /// Gives `call` exclusive use of the queue.
    pub(crate) fn with<T>(&self, call: impl FnOnce(vk::Queue) -> T) -> T {
        let _guard = self.lock.lock();
        call(self.handle)
    }

    /// Keeps all other threads off the queue until [`Self::unlock`].
    pub fn lock(&self) {
        std::mem::forget(self.lock.lock());
    }

    /// # Safety
    /// This thread must have a call of [`Self::lock`] to undo.
    pub unsafe fn unlock(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.lock.force_unlock() }
    }
}

impl PartialEq for SharedQueue {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

/// Runs `call`, and keeps the device's submissions from starting meanwhile if they race.
pub(crate) fn between_submissions<T>(device: &ash::Device, capabilities: &Capabilities, call: impl FnOnce() -> T) -> T {
    let lock = capabilities.submissions_race.then(|| lock_of((device.handle(), None)));
    let _guard = lock.as_deref().map(Lock::lock);
    call()
}

fn lock_of(scope: Scope) -> Arc<Lock> {
    static KNOWN: Mutex<Vec<(Scope, Weak<Lock>)>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock();
    known.retain(|(_, lock)| lock.strong_count() > 0);
    let lock = known.iter().filter(|(known, _)| *known == scope).find_map(|(_, lock)| lock.upgrade());
    lock.unwrap_or_else(|| {
        let lock = Arc::default();
        known.push((scope, Arc::downgrade(&lock)));
        lock
    })
}

#[cfg(test)]
mod tests {
    use ash::vk::Handle;

    use super::*;
    use crate::{Device, adapters};

    fn is_free_for_others(queue: &SharedQueue) -> bool {
        std::thread::scope(|scope| scope.spawn(|| queue.lock.try_lock().is_some()).join().unwrap())
    }

    #[test]
    fn where_submissions_race_a_queue_takes_its_devices_lock() {
        let device = Device::new(&adapters().unwrap()[0]).unwrap();
        let racing = |races| {
            let mut capabilities = device.capabilities().clone();
            capabilities.submissions_race = races;
            capabilities
        };
        // SAFETY: every device has its first compute queue.
        let get = |races| unsafe { SharedQueue::get(&device.raw, &racing(races), device.families.compute.family, 0) };
        // lavapipe has no second queue.
        let sibling = SharedQueue { handle: vk::Queue::from_raw(1), lock: lock_of((device.raw.handle(), None)) };
        get(false).with(|_| assert!(is_free_for_others(&sibling) && !is_free_for_others(&get(false))));
        get(true).with(|_| assert!(!is_free_for_others(&sibling)));
        for races in [false, true] {
            between_submissions(&device.raw, &racing(races), || assert_eq!(is_free_for_others(&sibling), !races));
        }

        let first = get(true);
        first.lock();
        sibling.lock();
        // SAFETY: this thread has locked it.
        unsafe { first.unlock() };
        assert!(!is_free_for_others(&first), "the sibling is still locked");
        // SAFETY: as above.
        unsafe { sibling.unlock() };
        assert!(is_free_for_others(&first));
    }
}
