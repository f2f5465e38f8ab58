//! Acquiring and releasing. Each has a GL half and a Vulkan half, joined by a semaphore or by a wait on the host.
//!
//! The GL half runs in the application's context if that is current and can be left as it was, and in Clutch's own
//! otherwise. All the objects of a call move together, since each switch of the GPU between the APIs is costly.

use std::cell::LazyCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use clutch_vulkan::DeviceQueue;
use parking_lot::Mutex;

use crate::Result;
use crate::copy::{CopyDirection, may_dispatch};
use crate::gl::{Current, ext};
use crate::group::{Caller, Mark, ShareGroup, State};
use crate::pair::{Pair, PreparedCopy};
use crate::pending::{Semaphore, Side};
use crate::shared::Shared;
use crate::twin::Route;
use crate::worker::Own;

/// A twin that changes hands.
#[derive(Clone)]
pub struct Item {
    pub(crate) pair: Arc<Pair>,
    /// The parts whose contents move with it, as in [`Shared::range`].
    ranges: Vec<Range<u64>>,
}

impl Item {
    pub fn new(object: &Shared, ranges: Vec<Range<u64>>) -> Self {
        Self { pair: object.pair.clone(), ranges }
    }

    pub fn without_copies(&self) -> Self {
        Self { pair: self.pair.clone(), ranges: Vec::new() }
    }

    /// The route by which contents move, and how many bytes.
    pub fn traffic(&self) -> Option<(Route, u64)> {
        self.copies().then(|| (self.pair.twin.route(), self.ranges.iter().map(|range| range.end - range.start).sum()))
    }

    pub(crate) fn copies(&self) -> bool {
        !self.ranges.is_empty()
    }

    fn stays_on_gpu(&self) -> bool {
        self.pair.twin.route() != Route::Host
    }
}

impl fmt::Display for Item {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pair.fmt(formatter)
    }
}

/// How an acquire or a release is ordered with the application's GL work.
#[derive(Clone, Copy)]
pub enum Timing<'a> {
    /// It runs within the application's call, between that thread's earlier and later GL work.
    InCall,
    /// It runs on any thread, after the GL work before the mark. A release has taken effect when it returns.
    Deferred(Option<&'a Mark>),
}

/// One acquire or release, as either GL context can run it.
struct Exchange {
    direction: CopyDirection,
    state: Arc<State>,
    items: Vec<Item>,
    /// Taken by whichever half waits for it. One that is left here may be signalled, and is destroyed.
    semaphore: Mutex<Option<Semaphore>>,
}

impl ShareGroup {
    /// [`Self::acquire`], as if no objects overlapped.
    pub(crate) fn give_to_vulkan(&self, items: &[Item], queue: DeviceQueue<'_>, timing: Timing<'_>) -> Result<()> {
        // A twin that was never released may have commands under way, which GL must not overtake.
        let busy = items.iter().filter(|item| item.copies() && item.pair.twin.is_with_vulkan());
        let busy: Vec<_> = busy.map(Item::without_copies).collect();
        if !busy.is_empty() {
            self.state.gpu.finish()?;
            self.give_to_gl(&busy, queue, timing)?;
        }
        items.iter().try_for_each(|item| item.pair.twin.await_first_layout(&self.state.gpu))?;
        let exchange = self.exchange(items, CopyDirection::FromGl, timing)?;
        self.run_gl_half(&exchange, timing)?;
        exchange.run_vulkan_half(queue)
    }

    /// [`Self::release`], as if no objects overlapped.
    pub(crate) fn give_to_gl(&self, items: &[Item], queue: DeviceQueue<'_>, timing: Timing<'_>) -> Result<()> {
        let exchange = self.exchange(items, CopyDirection::ToGl, timing)?;
        exchange.run_vulkan_half(queue)?;
        self.run_gl_half(&exchange, timing)
    }

    fn exchange(&self, items: &[Item], direction: CopyDirection, timing: Timing<'_>) -> Result<Arc<Exchange>> {
        self.check_caller_if_in_call(timing)?;
        let verdict = &self.state.verdict;
        let has_semaphore = verdict.semaphores && !(verdict.signals_early && direction == CopyDirection::FromGl);
        let semaphore = has_semaphore.then(|| self.semaphore()).flatten();
        Ok(Arc::new(Exchange {
            direction,
            state: self.state.clone(),
            items: items.into(),
            semaphore: semaphore.into(),
        }))
    }

    pub(crate) fn check_caller_if_in_call(&self, timing: Timing<'_>) -> Result<()> {
        if let Timing::InCall = timing { self.check_caller() } else { Ok(()) }
    }

    /// A semaphore that neither API is using, if one can be had.
    fn semaphore(&self) -> Option<Semaphore> {
        self.state.pending.take_semaphore().or_else(|| {
            let state = self.state.clone();
            let made = self.worker.call(move |own| Semaphore::new(own, state.gpu.device()).inspect(|_| own.flush()));
            made.inspect_err(|error| tracing::warn!("the host waits, for lack of a semaphore: {error}")).ok()
        })
    }

    fn run_gl_half(&self, exchange: &Arc<Exchange>, timing: Timing<'_>) -> Result<()> {
        let callers_mark;
        let mark = match timing {
            Timing::InCall if self.workplace().is_some_and(|gl| exchange.try_in_application(&gl)) => return Ok(()),
            Timing::InCall => {
                callers_mark = self.mark_caller();
                callers_mark.as_ref()
            }
            Timing::Deferred(mark) => mark,
        };
        let (job, fence) = (exchange.clone(), mark.map(|mark| mark.fence));
        let result = self.worker.call(move |own| {
            fence.into_iter().for_each(|fence| own.follow(fence));
            job.run_in_own_context(own)
        });
        if exchange.direction == CopyDirection::ToGl {
            match (timing, self.caller()) {
                (Timing::InCall, Caller::Application(gl)) => self.state.pending.catch_up(&gl, Side::Application),
                _ => self.settle()?,
            }
        }
        result
    }
}

impl Exchange {
    /// Records the Vulkan half. That of a release is also waited for, unless GL can do that.
    fn run_vulkan_half(&self, queue: DeviceQueue<'_>) -> Result<()> {
        let (is_release, mut semaphore) = (self.direction == CopyDirection::ToGl, self.semaphore.lock());
        let twins = || self.items.iter().map(|item| &item.pair.twin);
        twins().try_for_each(|twin| queue.after(twin.last_exchange.lock().as_slice()))?;
        if let Some(semaphore) = semaphore.take_if(|_| !is_release) {
            queue.submit_wait(std::slice::from_ref(&semaphore.vulkan))?;
            self.state.pending.return_semaphore(semaphore);
        }
        let ticket = queue.record(|encoder| {
            self.items.iter().try_for_each(|item| item.pair.twin.record(encoder, self.direction, &item.ranges))?;
            semaphore.iter().for_each(|semaphore| encoder.signal(&semaphore.vulkan));
            Result::Ok(())
        })?;
        twins().for_each(|twin| *twin.last_exchange.lock() = Some(ticket));
        if is_release && !(semaphore.is_some() && self.items.iter().all(Item::stays_on_gpu)) {
            self.state.gpu.wait(ticket)?;
        }
        Ok(())
    }

    fn prepare<'a>(&self, gl: &Current<'_>, item: &'a Item) -> Result<PreparedCopy<'a>> {
        if item.copies() { item.pair.prepare(gl, self.direction) } else { Ok(PreparedCopy::Nothing) }
    }

    /// Runs the GL half in the application's context, unless that could fail or leave a trace.
    fn try_in_application(&self, gl: &Current<'_>) -> bool {
        if !self.items.iter().all(Item::stays_on_gpu) || self.state.verdict.semaphores && !gl.features.semaphores {
            return false;
        }
        let may_dispatch = LazyCell::new(|| may_dispatch(gl));
        let suitable = |item| self.prepare(gl, item).ok().filter(|copy| copy.suits_application(gl, || *may_dispatch));
        let copies = self.items.iter().map(suitable).collect::<Option<Vec<_>>>();
        // Only the host route can fail.
        copies.is_some_and(|copies| self.run_in(gl, Side::Application, &copies).is_ok())
    }

    fn run_in_own_context(&self, gl: &Own<'_>) -> Result<()> {
        let (mut copies, mut prepared) = (Vec::new(), Ok(()));
        for item in &self.items {
            copies.push(self.prepare(gl, item).unwrap_or_else(|error| {
                prepared = Err(error);
                PreparedCopy::Nothing
            }));
        }
        // A release goes ahead all the same, since Vulkan has let go of the twins.
        if prepared.is_ok() || self.direction == CopyDirection::ToGl {
            for (_, item) in copies.iter().zip(&self.items).filter(|(copy, _)| matches!(copy, PreparedCopy::ByHost)) {
                item.pair.stage_original(gl, self.direction, &item.ranges)?;
            }
            self.run_in(gl, Side::Own, &copies)?;
        }
        prepared.and_then(|()| gl.check("a copy of shared objects"))
    }

    fn run_in(&self, gl: &Current<'_>, side: Side, copies: &[PreparedCopy<'_>]) -> Result<()> {
        let (direction, pending) = (self.direction, &self.state.pending);
        let stage = || self.items.iter().try_for_each(|item| item.pair.twin.stage(gl, direction, &item.ranges));
        let copy = || {
            if copies.iter().any(|copy| !matches!(copy, PreparedCopy::Nothing)) {
                gl.barrier();
                copies.iter().zip(&self.items).for_each(|(copy, item)| copy.run(gl, direction, &item.ranges));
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
                    Some(semaphore) => self.use_semaphore(gl, semaphore),
                    None => gl.finish(),
                }
            }
            CopyDirection::ToGl => {
                if let Some(semaphore) = &*semaphore {
                    self.use_semaphore(gl, semaphore);
                }
                stage()?;
                copy();
                // The application's context would only wait on the GPU, and a driver may convert pixels on the host.
                if !self.items.iter().all(Item::stays_on_gpu) {
                    gl.finish();
                }
                pending.add_release(gl, side, semaphore.take());
            }
        }
        Ok(())
    }

    /// Signals to Vulkan, or waits for it, naming the twins whose memory changes hands.
    fn use_semaphore(&self, gl: &Current<'_>, semaphore: &Semaphore) {
        let names = |textures: bool| -> Vec<u32> {
            let bridged = self.items.iter().map(|item| &item.pair.twin).filter(|twin| twin.route() == Route::Bridge);
            bridged.filter(|twin| twin.surface.is_some() == textures).map(|twin| twin.id()).collect()
        };
        let (buffers, textures) = (names(false), names(true));
        let layouts = vec![ext::LAYOUT_GENERAL; textures.len()];
        let (name, buffer_count, texture_count) = (semaphore.gl.id, buffers.len() as u32, textures.len() as u32);
        let (buffers, textures, layouts) = (buffers.as_ptr(), textures.as_ptr(), layouts.as_ptr());
        // SAFETY: each list is given with its length.
        unsafe {
            match self.direction {
                CopyDirection::FromGl => {
                    gl.signal_semaphore(name, buffer_count, buffers, texture_count, textures, layouts);
                    // Vulkan may wait only for a signal that has been submitted.
                    gl.flush();
                }
                CopyDirection::ToGl => gl.wait_semaphore(name, buffer_count, buffers, texture_count, textures, layouts),
            }
        }
    }
}
