//! The state of a timeline semaphore: which signals are enqueued, and which waits have come before theirs.
//!
//! Vulkan lets a queue wait for a value that nobody has promised yet, but all behind that wait then stands still, and
//! OpenCL's queues share the device's. So a wait reaches the device only once its signal is known to be submitted. With
//! the counter at 2, and OpenCL's own signal of 5 enqueued:
//!
//! ```text
//! a wait for   depends on      because
//! 2            nothing         the counter is there
//! 5            that signal     the counter only rises, so nothing else can bring it to 5 first
//! 3            a placeholder   the other side may signal 3, and the signal of 5 may be waiting for just this
//! 7            a placeholder   nobody is known to signal it yet
//! ```
//!
//! A placeholder ends when the semaphore's thread sees the counter reach its value. If OpenCL comes to signal that very
//! value, the placeholder stands for that command instead.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use clutch_process::Visit;
use clutch_vulkan::{Semaphore as VulkanSemaphore, SemaphoreValue};
use opencl_sys::*;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::runtime::error::{Result, ensure, error};
use crate::runtime::queue::Queue;
use crate::runtime::queue::event::Event;

/// The thread's waits end this often, to notice an exit or the semaphore's release.
const WATCH_SLICE: Duration = Duration::from_millis(20);

pub struct Counter {
    pub vulkan: Arc<VulkanSemaphore>,
    /// The application has promised that the signal of each wait is submitted before that is enqueued.
    pub signals_come_first: bool,
    /// Only OpenCL can signal it.
    is_private: bool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// OpenCL's signals that the counter was last seen below.
    signals: BTreeMap<u64, Arc<Event>>,
    early_waits: Placeholders,
    thread: Option<JoinHandle<()>>,
    is_released: bool,
}

/// By the value that they wait for.
type Placeholders = BTreeMap<u64, Vec<Arc<Event>>>;

impl Counter {
    pub fn new(vulkan: Arc<VulkanSemaphore>, signals_come_first: bool, is_private: bool) -> Arc<Self> {
        Arc::new(Self { vulkan, signals_come_first, is_private, state: Mutex::default(), changed: Condvar::new() })
    }

    /// What a new wait in `queue` must depend on.
    pub fn before_wait(self: &Arc<Self>, queue: &Arc<Queue>, value: u64) -> Result<Option<Arc<Event>>> {
        let mut state = self.state.lock();
        if let Some(signal) = state.signals.get(&value).filter(|signal| signal.status() > CL_COMPLETE) {
            return Ok(Some(signal.clone()));
        }
        if self.vulkan.value()? >= value {
            return Ok(None);
        }
        if let Some(failed) = state.signals.get(&value) {
            return Ok(Some(failed.clone()));
        }
        if self.signals_come_first {
            return Ok(None);
        }
        if state.thread.is_none() {
            let (counter, thread) = (self.clone(), std::thread::Builder::new().name("clutch-counter".into()));
            let thread = thread.spawn(move || counter.watch());
            state.thread = Some(thread.map_err(|cause| error!(CL_OUT_OF_HOST_MEMORY, "no thread: {cause}"))?);
        }
        self.changed.notify_one();
        Ok(Some(
            state
                .early_waits
                .entry(value)
                .or_default()
                .push_mut(Event::signal_placeholder(queue, !self.is_private))
                .clone(),
        ))
    }

    /// Checks a new signal, and returns the one that it must follow so that the counter rises in order.
    pub fn before_signal(&self, value: u64) -> Result<Option<Arc<Event>>> {
        SemaphoreValue { semaphore: self.vulkan.clone(), value }.check_signal()?;
        let state = self.state.lock();
        let is_taken = state.signals.get(&value).is_some_and(|signal| signal.status() >= CL_COMPLETE);
        ensure!(!is_taken, CL_INVALID_VALUE, "a signal of {value} is enqueued already");
        // One that has failed no longer waits for those below it.
        let mut lower = state.signals.range(..value).rev().map(|(_, signal)| signal);
        Ok(lower.find(|signal| signal.status() > CL_COMPLETE).cloned())
    }

    pub fn note_signal(&self, value: u64, signal: &Arc<Event>) {
        let mut state = self.state.lock();
        let past = take_up_to(&mut state.signals, self.vulkan.value().unwrap_or(0));
        let replaced = state.signals.insert(value, signal.clone());
        let placeholders = state.early_waits.remove(&value);
        drop(state);
        drop((past, replaced));
        placeholders.iter().flatten().for_each(|placeholder| placeholder.stand_for(std::slice::from_ref(signal)));
    }

    /// Notes that the application has let go. Unless a wait is left, nothing touches the Vulkan semaphore after this.
    pub fn release(&self) {
        let mut state = self.state.lock();
        state.is_released = true;
        self.changed.notify_one();
        let is_needed = state.early_waits.values().flatten().any(|placeholder| placeholder.is_awaited());
        let thread = state.thread.take().filter(|_| !is_needed);
        drop(state);
        thread.map(JoinHandle::join);
    }

    /// The semaphore's thread.
    fn watch(&self) {
        let mut state = self.state.lock();
        while !(state.early_waits.is_empty() && state.is_released) {
            if state.early_waits.is_empty() {
                self.changed.wait(&mut state);
                continue;
            }
            // The other side may never signal, so an exit must get its turn between two slices.
            let visit = MutexGuard::unlocked(&mut state, Visit::for_call);
            if clutch_process::is_exiting() {
                return;
            }
            self.watch_for_a_slice(&mut state);
            drop(visit);
        }
    }

    /// Placeholders are ended and dropped with no lock held, as that starts or fails their dependants.
    fn watch_for_a_slice(&self, state: &mut MutexGuard<'_, State>) {
        let value = match self.vulkan.value() {
            Ok(value) => value,
            Err(cause) => {
                tracing::error!("the waits for a timeline semaphore fail: {cause}");
                let all = std::mem::take(&mut state.early_waits);
                return MutexGuard::unlocked(state, || drop(all));
            }
        };
        let due = take_up_to(&mut state.early_waits, value);
        let hopeless = if state.is_released { state.take_hopeless(self.is_private) } else { Placeholders::new() };
        let must_wait = due.is_empty() && !state.early_waits.is_empty();
        MutexGuard::unlocked(state, || {
            due.into_values().flatten().for_each(|placeholder| placeholder.stand_for(&[]));
            drop(hopeless);
            if must_wait {
                // A failure recurs when the counter is read.
                let _ = self.vulkan.wait_for_rise(value, WATCH_SLICE);
            }
        });
    }
}

impl State {
    /// Of a released semaphore, the placeholders whose waits have failed, or whose signal can no longer come.
    fn take_hopeless(&mut self, is_private: bool) -> Placeholders {
        let last_signal = self.signals.iter().rev().find(|(_, signal)| signal.status() >= CL_COMPLETE);
        let reach = if is_private { last_signal.map_or(0, |(value, _)| *value) } else { u64::MAX };
        let is_hopeless = |value: &u64, placeholders: &mut Vec<Arc<Event>>| {
            *value > reach || !placeholders.iter().any(|placeholder| placeholder.is_awaited())
        };
        self.early_waits.extract_if(.., is_hopeless).collect()
    }
}

fn take_up_to<T>(by_value: &mut BTreeMap<u64, T>, value: u64) -> BTreeMap<u64, T> {
    by_value.extract_if(..=value, |_, _| true).collect()
}
