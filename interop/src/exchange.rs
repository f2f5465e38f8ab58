//! Acquiring and releasing. Each has a GL half and a Vulkan half, joined by a semaphore or by a wait on the host.
//!
//! The GL half runs in the application's context if that is current and can be left as it was, and in Clutch's own
//! otherwise. All the objects of a call move together, since each switch of the GPU between the APIs is costly.

use std::cell::LazyCell;
use std::sync::{Arc, OnceLock};

use clutch_vulkan::{DeviceQueue, Ticket};
use parking_lot::Mutex;

use crate::Result;
use crate::copy::{CopyDirection, may_dispatch};
use crate::gl::{Current, RawSync, ext};
use crate::group::{Caller, ShareGroup, Shared, State};
use crate::pair::{Pair, PreparedCopy};
use crate::pending::{Semaphore, Side};
use crate::twin::Route;

/// One acquire or release of objects of one share group.
///
/// An acquire of no objects makes Vulkan wait for GL's work so far.
pub struct Exchange {
    job: Arc<Job>,
    objects: Vec<Arc<Shared>>,
    group: Arc<ShareGroup>,
    /// The point after the Vulkan half.
    recorded: OnceLock<Ticket>,
}

/// The part that either GL context can run.
struct Job {
    direction: CopyDirection,
    state: Arc<State>,
    /// Each with whether its contents move.
    pairs: Mutex<Vec<(Arc<Pair>, bool)>>,
    /// Taken by whichever half waits for it. One that is left here may be signalled, and is destroyed.
    semaphore: Mutex<Option<Semaphore>>,
    /// The application's GL work that the GL half must follow.
    after: Mutex<Option<RawSync>>,
}

impl Exchange {
    pub fn new(group: &Arc<ShareGroup>, objects: Vec<Arc<Shared>>, direction: CopyDirection) -> Result<Self> {
        let state = group.state.clone();
        let pairs: Vec<_> = objects.iter().map(|object| (object.pair.clone(), true)).collect();
        let semaphore = state.verdict.semaphores.then(|| group.semaphore()).transpose()?;
        let job = Job { direction, state, pairs: pairs.into(), semaphore: semaphore.into(), after: Mutex::default() };
        Ok(Self { job: Arc::new(job), objects, group: group.clone(), recorded: OnceLock::new() })
    }

    pub fn group(&self) -> &Arc<ShareGroup> {
        &self.group
    }

    /// Passes this object between the APIs without moving its contents. Call it before either half.
    pub fn skip_copy(&self, object: &Arc<Shared>) {
        let mut pairs = self.job.pairs.lock();
        let index = self.objects.iter().position(|listed| Arc::ptr_eq(listed, object));
        index.into_iter().for_each(|index| pairs[index].1 = false);
    }

    /// The route by which this object's contents move, if they do.
    pub fn copy_route(&self, object: &Shared) -> Option<Route> {
        let copies = self.job.pairs.lock().iter().any(|(pair, copies)| *copies && Arc::ptr_eq(pair, &object.pair));
        copies.then(|| object.pair.twin.route())
    }

    /// Records the Vulkan half in a queue of the group's device. That of an acquire follows its GL half, and that of a release
    /// precedes it.
    pub fn record(&self, queue: DeviceQueue<'_>) -> Result<()> {
        let Job { direction, state, pairs, semaphore, .. } = &*self.job;
        let (pairs, mut semaphore) = (pairs.lock(), semaphore.lock());
        if let (CopyDirection::FromGl, Some(semaphore)) = (direction, &*semaphore) {
            queue.submit_wait(std::slice::from_ref(&semaphore.vulkan))?;
        }
        let ticket = queue.record(|encoder| {
            pairs.iter().try_for_each(|(pair, copies)| pair.twin.record(encoder, *direction, *copies))?;
            if let (CopyDirection::ToGl, Some(semaphore)) = (direction, &*semaphore) {
                encoder.signal(&semaphore.vulkan);
            }
            Result::Ok(())
        })?;
        if let Some(semaphore) = semaphore.take_if(|_| *direction == CopyDirection::FromGl) {
            state.pending.return_semaphore(semaphore);
        }
        let _ = self.recorded.set(ticket);
        Ok(())
    }

    pub fn is_recorded(&self) -> bool {
        self.recorded.get().is_some()
    }

    /// Waits for the Vulkan half of a release, unless GL can do that.
    fn wait_for_vulkan(&self) -> Result<()> {
        let state = &self.job.state;
        let gl_waits = state.verdict.semaphores && self.objects.iter().all(|object| stays_on_gpu(&object.pair));
        match self.recorded.get() {
            Some(&ticket) if !gl_waits => Ok(state.gpu.wait(ticket)?),
            _ => Ok(()),
        }
    }

    /// Does the GL half now, in order with the GL work of the calling thread.
    pub fn run_in_order(&self) -> Result<()> {
        self.wait_for_vulkan()?;
        if self.group.workplace().is_some_and(|gl| self.job.try_in_application(&gl)) {
            return Ok(());
        }
        self.follow_caller();
        self.run_in_own_context()?;
        match (self.job.direction, self.group.caller()) {
            (CopyDirection::FromGl, _) => {}
            (CopyDirection::ToGl, Caller::Application(gl)) => self.job.state.pending.catch_up(&gl, Side::Application),
            (CopyDirection::ToGl, _) => self.group.settle()?,
        }
        Ok(())
    }

    /// Has a later [`Self::run_deferred`] follow the GL work that the calling thread has issued so far.
    pub fn follow_caller(&self) {
        *self.job.after.lock() = self.group.mark_caller();
    }

    /// Does the GL half from any thread. A release has taken effect when this returns.
    pub fn run_deferred(&self) -> Result<()> {
        self.wait_for_vulkan()?;
        self.run_in_own_context()?;
        if self.job.direction == CopyDirection::ToGl { self.group.settle() } else { Ok(()) }
    }

    fn run_in_own_context(&self) -> Result<()> {
        let job = self.job.clone();
        self.group.worker.call(move |own| {
            if let Some(fence) = job.after.lock().take() {
                own.follow(fence);
                own.delete_sync(fence);
            }
            let pairs = job.pairs.lock();
            job.run(own, Side::Own, &pairs, &plans(own, &pairs))?;
            own.check("a copy of shared objects")
        })
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(fence) = self.job.after.lock().take() {
            self.group.worker.post(move |own| own.delete_sync(fence));
        }
    }
}

impl ShareGroup {
    /// A semaphore that neither API is using.
    fn semaphore(&self) -> Result<Semaphore> {
        let state = self.state.clone();
        let create = || self.worker.call(move |own| Semaphore::new(own, state.gpu.device()).inspect(|_| own.flush()));
        self.state.pending.take_semaphore().map_or_else(create, Ok)
    }
}

fn stays_on_gpu(pair: &Pair) -> bool {
    pair.twin.route() != Route::Host
}

fn plans<'a>(gl: &Current<'_>, pairs: &'a [(Arc<Pair>, bool)]) -> Vec<PreparedCopy<'a>> {
    pairs.iter().map(|(pair, copies)| if *copies { pair.prepare(gl) } else { PreparedCopy::Nothing }).collect()
}

impl Job {
    /// Runs in the application's context, unless that could fail or leave a trace.
    fn try_in_application(&self, gl: &Current<'_>) -> bool {
        let pairs = self.pairs.lock();
        if !pairs.iter().all(|(pair, _)| stays_on_gpu(pair)) || self.state.verdict.semaphores && !gl.features.semaphores
        {
            return false;
        }
        let (plans, may_dispatch) = (plans(gl, &pairs), LazyCell::new(|| may_dispatch(gl)));
        let suits = |plan: &PreparedCopy<'_>| plan.suits_application(gl, || *may_dispatch);
        // Only the host route can fail.
        plans.iter().all(suits) && self.run(gl, Side::Application, &pairs, &plans).is_ok()
    }

    fn run(&self, gl: &Current<'_>, side: Side, pairs: &[(Arc<Pair>, bool)], plans: &[PreparedCopy<'_>]) -> Result<()> {
        let (direction, pending) = (self.direction, &self.state.pending);
        let stage =
            || pairs.iter().filter(|(_, copies)| *copies).try_for_each(|(pair, _)| pair.twin.stage(gl, direction));
        let copy = || {
            if plans.iter().any(|plan| !matches!(plan, PreparedCopy::Nothing)) {
                gl.barrier();
                plans.iter().for_each(|plan| plan.copy(gl, direction));
            }
            gl.barrier();
        };
        pending.catch_up(gl, side);
        let mut semaphore = self.semaphore.lock();
        match direction {
            CopyDirection::FromGl => {
                copy();
                stage()?;
                match &*semaphore {
                    Some(semaphore) => use_semaphore(gl, semaphore, pairs, direction),
                    None => gl.finish(),
                }
            }
            CopyDirection::ToGl => {
                if let Some(semaphore) = &*semaphore {
                    use_semaphore(gl, semaphore, pairs, direction);
                }
                stage()?;
                copy();
                pending.add_release(gl, side, semaphore.take());
            }
        }
        Ok(())
    }
}

/// Signals to Vulkan, or waits for it, naming the twins whose memory changes hands.
fn use_semaphore(gl: &Current<'_>, semaphore: &Semaphore, pairs: &[(Arc<Pair>, bool)], direction: CopyDirection) {
    let names = |textures: bool| -> Vec<u32> {
        let bridged = pairs.iter().map(|(pair, _)| pair).filter(|pair| pair.twin.route() == Route::Bridge);
        bridged.filter(|pair| pair.twin.surface.is_some() == textures).map(|pair| pair.twin.name.id).collect()
    };
    let (buffers, textures) = (names(false), names(true));
    let layouts = vec![ext::LAYOUT_GENERAL; textures.len()];
    let call = direction.order(Current::signal_semaphore as unsafe fn(_, _, _, _, _, _, _), Current::wait_semaphore).0;
    // SAFETY: each list is given with its length.
    unsafe {
        let (buffer_count, texture_count) = (buffers.len() as u32, textures.len() as u32);
        call(gl, semaphore.gl.id, buffer_count, buffers.as_ptr(), texture_count, textures.as_ptr(), layouts.as_ptr());
    }
    if direction == CopyDirection::FromGl {
        // Vulkan may wait only for a signal that has been submitted.
        gl.flush();
    }
}
