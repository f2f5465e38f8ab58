//! A command's own failure, followed until the application knows of it.
//!
//! Until then, nobody may take a later command's output for a result. So each queue in which a command has failed, or
//! has been given up because of such a failure, fails its new commands too. That ends when the application has seen the
//! status of one of those events, or when a blocking call has returned the error.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use crate::runtime::error::Error;

pub struct Fault {
    pub error: Error,
    is_seen: AtomicBool,
}

impl Fault {
    pub fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, is_seen: AtomicBool::new(false) })
    }

    pub fn mark_seen(&self) {
        self.is_seen.store(true, SeqCst);
    }

    /// Whether the application has yet to see it, and it is not the `known` one.
    pub fn is_news_after(self: &Arc<Self>, known: Option<&Arc<Self>>) -> bool {
        !self.is_seen.load(SeqCst) && known.is_none_or(|known| !Arc::ptr_eq(known, self))
    }
}

/// The faults that have reached one queue, oldest first.
#[derive(Default)]
pub struct Faults {
    any: AtomicBool,
    list: Mutex<Vec<Arc<Fault>>>,
}

impl Faults {
    pub fn add(&self, fault: &Arc<Fault>) {
        let mut list = self.list.lock();
        if !list.last().is_some_and(|last| Arc::ptr_eq(last, fault)) {
            list.push(fault.clone());
        }
        self.any.store(true, SeqCst);
    }

    /// The first that the application has not seen.
    pub fn unseen(&self) -> Option<Arc<Fault>> {
        if !self.any.load(SeqCst) {
            return None;
        }
        let mut list = self.list.lock();
        list.retain(|fault| !fault.is_seen.load(SeqCst));
        self.any.store(!list.is_empty(), SeqCst);
        list.first().cloned()
    }

    /// Like [`Self::unseen`], for a call that returns its error. All of them then count as seen.
    pub fn report(&self) -> Option<Error> {
        let first = self.unseen()?;
        self.list.lock().iter().for_each(|fault| fault.mark_seen());
        Some(first.error.clone())
    }
}
