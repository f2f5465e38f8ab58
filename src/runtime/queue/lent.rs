//! The queues of contexts on the application's Vulkan device, whose commands must end before that device does.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Queue;
use crate::runtime::context::Context;

static QUEUES: Mutex<Vec<Weak<Queue>>> = Mutex::new(Vec::new());

pub(super) fn note(queue: &Arc<Queue>) {
    if queue.context.lent_gpu().is_some() {
        let mut queues = QUEUES.lock();
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(queue));
    }
}

/// Precedes the last release of a lent context. Waits for all its commands but those that wait for the application, unless
/// that has kept a queue, and so goes on using the context.
pub fn drain(context: &Arc<Context>) {
    let known = QUEUES.lock().clone();
    let queues = known.iter().filter_map(Weak::upgrade).filter(|queue| Arc::ptr_eq(&queue.context, context));
    let queues: Vec<_> = queues.collect();
    if queues.iter().all(|queue| queue.header.references.load(Relaxed) == 0) {
        let last = |queue: &Arc<Queue>| queue.order.lock().predecessors(true);
        queues.iter().flat_map(last).for_each(|command| command.settle_before_teardown());
    }
}
