//! The lent Vulkan queues that the calling thread has locked.

use std::cell::RefCell;

use clutch_vulkan::SharedQueue;

thread_local! {
    static LOCKED: RefCell<Vec<SharedQueue>> = const { RefCell::new(Vec::new()) };
}

pub fn is_any_held() -> bool {
    LOCKED.try_with(|locked| !locked.borrow().is_empty()).unwrap_or(false)
}

fn position(queue: &SharedQueue) -> Option<usize> {
    LOCKED.with_borrow(|locked| locked.iter().position(|held| held == queue))
}

/// Returns false if this thread has locked it already.
pub fn lock(queue: SharedQueue) -> bool {
    let is_new = position(&queue).is_none();
    if is_new {
        queue.lock();
        LOCKED.with_borrow_mut(|locked| locked.push(queue));
    }
    is_new
}

/// Returns false if this thread has not locked it.
pub fn unlock(queue: &SharedQueue) -> bool {
    let Some(position) = position(queue) else { return false };
    // SAFETY: the queue is in the list, so this thread has locked it.
    unsafe { LOCKED.with_borrow_mut(|locked| locked.swap_remove(position)).unlock() };
    true
}
