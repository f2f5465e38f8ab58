//! Recordings that run in a command buffer of the application's, among commands of which Clutch knows nothing.

use ash::vk;

use super::{Encoder, Recording};
use crate::{Error, Resource};

impl Encoder {
    /// Records `commands` so that they follow all that precedes them in a queue, and precede all that follows, the host's
    /// reads too. They acquire and release `shared`.
    pub fn fenced_off<E: From<Error>>(
        &mut self,
        shared: &[Resource],
        commands: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.full_barrier(vk::PipelineStageFlags::empty());
        self.acquire_external(shared);
        commands(self)?;
        self.release_external(shared);
        self.full_barrier(vk::PipelineStageFlags::HOST);
        Ok(())
    }

    fn full_barrier(&mut self, more_stages: vk::PipelineStageFlags) {
        let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::DependencyFlags::empty());
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        // SAFETY: see `Encoder`.
        unsafe { self.raw().cmd_pipeline_barrier(self.commands, all, all | more_stages, flags, &[memory], &[], &[]) }
    }
}

impl Recording {
    /// # Safety
    /// `primary` must be a command buffer of the lent device and queue family, which is recording outside a render pass.
    /// This recording must outlive its execution.
    pub unsafe fn execute_in(&self, primary: vk::CommandBuffer) {
        // SAFETY: the caller's promise.
        unsafe { self.0.raw().cmd_execute_commands(primary, &[self.0.commands]) }
    }
}
