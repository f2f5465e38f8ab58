//! A command buffer's commands within one of the application's own Vulkan command buffers.
//!
//! Clutch learns neither when nor how often those run. So they can have no part on the host, and the storages that they
//! use can have no set-up left.

use std::sync::Arc;

use clutch_vulkan::{Gpu, Recording};
use opencl_sys::CL_INVALID_OPERATION;

use super::Sequence;
use crate::runtime::command::Command;
use crate::runtime::context::Context;
use crate::runtime::error::{Result, ensure};
use crate::runtime::storage::{External, Slot};

/// A context on a lent device has no other.
const SLOT: Slot = 0;

impl Sequence {
    /// The recording for the application's command buffers. It lasts as long as this. `gpu` is the context's lent one.
    pub fn foreign_recording(&self, context: &Context, gpu: &Gpu) -> Result<&Arc<Recording>> {
        if let Some(recording) = self.foreign.get() {
            return Ok(recording);
        }
        self.commands.iter().try_for_each(|command| check_needs_no_host(command))?;
        let has_dma_buf = self.uses.iter().any(|(storage, _)| storage.model().is_dma_buf());
        ensure!(
            !has_dma_buf,
            CL_INVALID_OPERATION,
            "a dma-buf has fences to follow, so its commands can only be enqueued"
        );
        self.finish_setups(context, gpu)?;
        let is_acquired = |external: &Option<_>| matches!(external, Some(External::Acquired { .. }));
        let shared = self.uses.iter().filter(|(storage, _)| is_acquired(&storage.external));
        let shared = shared.map(|(storage, _)| storage.on(SLOT).cloned()).collect::<Result<Vec<_>>>()?;
        let recording = gpu.recording(|encoder| {
            encoder.fenced_off(&shared, |encoder| self.commands.iter().try_for_each(|it| it.encode(encoder, SLOT)))
        })?;
        Ok(self.foreign.get_or_init(|| recording))
    }

    fn finish_setups(&self, context: &Context, gpu: &Gpu) -> Result<()> {
        self.uses.iter().try_for_each(|(storage, writes)| storage.open_to_unseen_uses(SLOT, *writes))?;
        if self.reaches_anywhere {
            context.addresses.open_to_unseen_uses(SLOT)?;
        }
        Ok(self.uploads.as_slice().iter().try_for_each(|&upload| gpu.wait(upload))?)
    }
}

fn check_needs_no_host(command: &Command) -> Result<()> {
    let Command::Launch(launch) = command else { return Ok(()) };
    let name = &launch.plan.entry.info().name;
    ensure!(
        !launch.plan.grid.variant.has_output(),
        CL_INVALID_OPERATION,
        "{name} prints, or has a result that the host must check, so it can only be enqueued"
    );
    ensure!(
        !launch.has_twins,
        CL_INVALID_OPERATION,
        "{name} has an image over another object, so it can only be enqueued"
    );
    Ok(())
}
