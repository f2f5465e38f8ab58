//! Steps that must run in the order of their recording, though no event orders them and their queues may differ.

use std::sync::Weak;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{DeviceQueue, Gpu, Ticket};
use crate::Result;

/// The point after the last step. Contexts on one lent device each have a [`Gpu`] of their own.
#[derive(Default)]
pub(crate) struct Succession(Mutex<Option<(Weak<Gpu>, Ticket)>>);

impl DeviceQueue<'_> {
    /// Has `record` add the next step of all these successions. Their locks come before that of the queue's state.
    pub(crate) fn succeed<'s>(
        self,
        successions: impl Iterator<Item = &'s Succession>,
        record: impl FnOnce() -> Result<Ticket>,
    ) -> Result<()> {
        let mut successions: SmallVec<[_; 4]> = successions.collect();
        successions.sort_by_key(|&succession| std::ptr::from_ref(succession));
        successions.dedup_by_key(|succession| std::ptr::from_ref(*succession));
        let mut last_steps: SmallVec<[_; 4]> = successions.iter().map(|succession| succession.0.lock()).collect();
        for (gpu, ticket) in last_steps.iter().flat_map(|step| &**step) {
            if gpu.ptr_eq(&self.gpu.this) {
                self.after(&[*ticket])?;
            } else if let Some(gpu) = gpu.upgrade().filter(|gpu| !gpu.is_retired(*ticket)) {
                self.after_neighbour(&gpu, *ticket)?;
            }
        }
        let ticket = record()?;
        last_steps.iter_mut().for_each(|step| **step = Some((self.gpu.this.clone(), ticket)));
        Ok(())
    }
}
