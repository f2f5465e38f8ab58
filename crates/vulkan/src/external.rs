//! The kinds of handle by which memory and semaphores are shared, and what an importer must know.

use ash::vk;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleType {
    /// Memory of the same device and driver.
    OpaqueFd,
    /// Memory of any driver.
    DmaBuf,
}

impl HandleType {
    pub(crate) fn flags(self) -> vk::ExternalMemoryHandleTypeFlags {
        match self {
            Self::OpaqueFd => vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD,
            Self::DmaBuf => vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT,
        }
    }
}

/// How the exporter made its memory and its buffer or image. An import guesses what is not stated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parameters {
    pub allocation_bytes: Option<u64>,
    pub memory_type: Option<u32>,
    pub dedicated: Option<bool>,
    /// Where the buffer or image is bound.
    pub offset: u64,
    /// `VkBufferUsageFlags` or `VkImageUsageFlags`.
    pub usage: Option<u32>,
    /// `VkImageCreateFlags`.
    pub create_flags: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SemaphoreHandle {
    /// Refers to the semaphore itself, for the same device and driver.
    OpaqueFd,
    /// A Linux sync file, which holds one signal.
    SyncFd,
}

impl SemaphoreHandle {
    pub(crate) fn flags(self) -> vk::ExternalSemaphoreHandleTypeFlags {
        match self {
            Self::OpaqueFd => vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD,
            Self::SyncFd => vk::ExternalSemaphoreHandleTypeFlags::SYNC_FD,
        }
    }
}
