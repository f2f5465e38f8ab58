//! Buffers and images in memory that another API, another process or the host owns.
//!
//! An import never takes the caller's descriptor. It hands Vulkan a duplicate.

mod buffer;
mod image;

use std::fs::{File, Metadata};
use std::io::IsTerminal;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::{khr, vk};
use parking_lot::Mutex;

pub use self::image::Tiling;
use crate::device::Owned;
use crate::error::refuse;
use crate::memory::Memory;
use crate::{Device, DeviceKind, Error, HandleType, Parameters, Result, conv};

/// Memory to import.
#[derive(Clone, Copy)]
pub struct Import<'a> {
    pub fd: BorrowedFd<'a>,
    pub handle_type: HandleType,
    pub parameters: Parameters,
}

/// What a new buffer or image asks of the memory that it will be bound to.
struct Needs {
    /// Names the buffer or the image.
    owner: vk::MemoryDedicatedAllocateInfo<'static>,
    requirements: vk::MemoryRequirements,
    offset: u64,
    /// The device has such objects only in dedicated allocations.
    dedication: bool,
}

impl Import<'_> {
    /// Checks that the descriptor can be memory at all. Drivers block on some that cannot, such as an empty pipe.
    fn check(&self, device: &Device) -> Result<Metadata> {
        let capabilities = device.capabilities();
        let (is_offered, name) = match self.handle_type {
            HandleType::OpaqueFd => (capabilities.exports_memory, "VK_KHR_external_memory_fd"),
            HandleType::DmaBuf => (capabilities.imports_dma_bufs, "a way to import dma-bufs"),
        };
        if !is_offered {
            return Err(Error::Unsupported(name.into()));
        }
        let file = describe(self.fd)?;
        // A GPU's opaque descriptor may be a device node, which has no size.
        let has_size = self.handle_type == HandleType::DmaBuf || capabilities.kind == DeviceKind::Software;
        if has_size && file.len() == 0 {
            refuse!("descriptor {} holds no memory", self.fd.as_raw_fd());
        }
        // lavapipe would take any file for one, even an opaque descriptor, whose memory starts elsewhere.
        if self.handle_type == HandleType::DmaBuf && !is_dma_buf(self.fd) {
            refuse!("descriptor {} is no dma-buf", self.fd.as_raw_fd());
        }
        Ok(file)
    }

    fn memory(&self, device: &Arc<Device>, needs: &Needs) -> Result<Memory> {
        let (file, &Needs { requirements, offset, .. }) = (self.check(device)?, needs);
        if !offset.is_multiple_of(requirements.alignment) {
            refuse!("the offset {} is not a multiple of {}", self.parameters.offset, requirements.alignment);
        }
        let end = offset.saturating_add(requirements.size);
        let known_bytes = (self.handle_type == HandleType::DmaBuf).then_some(file.len());
        let bytes = self.parameters.allocation_bytes.or(known_bytes).unwrap_or(end);
        let room = bytes.min(known_bytes.unwrap_or(device.capabilities().max_allocation_bytes));
        if end.max(bytes) > room {
            refuse!("{} bytes are needed, and the memory has at most {room}", end.max(bytes));
        }

        let dma_buf = known_bytes.map(|_| duplicate(self.fd)).transpose()?.map(|(file, _)| file.into());
        let mut refusal = vk::Result::ERROR_INVALID_EXTERNAL_HANDLE;
        let memory_types = self.memory_types(device, requirements.memory_type_bits)?;
        for &dedicated in self.dedications(needs)? {
            // A dedicated allocation of a dma-buf has its image's size, whatever padding the dma-buf has.
            let bytes = if dedicated && known_bytes.is_some() { end } else { bytes };
            for &memory_type in &memory_types {
                let info = vk::MemoryAllocateInfo::default().allocation_size(bytes).memory_type_index(memory_type);
                match self.allocate(device, info, needs.owner, dedicated)? {
                    Ok(memory) => {
                        self.log_guesses(bytes, memory_type, dedicated);
                        return Ok(Memory::Imported { memory, offset, dma_buf });
                    }
                    Err(result) => refusal = result,
                }
            }
        }
        refuse!(
            "Vulkan refuses descriptor {} as {bytes} bytes of {} in memory types {memory_types:?} (VK_{refusal:?})",
            self.fd.as_raw_fd(),
            device.capabilities().name,
        )
    }

    /// Vulkan cannot check an opaque descriptor against these, so the log is where a wrong guess shows.
    fn log_guesses(&self, bytes: u64, memory_type: u32, dedicated: bool) {
        let stated = &self.parameters;
        let guesses = [
            stated.allocation_bytes.is_none().then(|| format!("has {bytes} bytes")),
            stated.memory_type.is_none().then(|| format!("is of type {memory_type}")),
            stated.dedicated.is_none().then(|| format!("is {}dedicated", if dedicated { "" } else { "not " })),
        ];
        let guesses: Vec<_> = guesses.into_iter().flatten().collect();
        if self.handle_type == HandleType::OpaqueFd && !guesses.is_empty() {
            tracing::info!("guessing that the memory of descriptor {} {}", self.fd.as_raw_fd(), guesses.join(", "));
        }
    }

    /// Whether to import as a dedicated allocation, in the order in which to try.
    fn dedications(&self, needs: &Needs) -> Result<&'static [bool]> {
        let must = needs.dedication || self.parameters.dedicated == Some(true);
        let must_not = self.parameters.offset != 0 || self.parameters.dedicated == Some(false);
        let is_dma_buf_image = self.handle_type == HandleType::DmaBuf && needs.owner.image != vk::Image::null();
        Ok(match (must, must_not) {
            (true, true) => refuse!("this object needs a dedicated allocation, and to lie at its start"),
            (true, false) => &[true],
            (false, true) => &[false],
            (false, false) if is_dma_buf_image => &[true, false],
            (false, false) => &[false, true],
        })
    }

    /// The memory types to try, the likeliest first. Vulkan does not tell that of an opaque descriptor.
    fn memory_types(&self, device: &Device, mut allowed: u32) -> Result<Vec<u32>> {
        if self.handle_type == HandleType::DmaBuf {
            let functions = khr::external_memory_fd::Device::new(device.adapter.instance, &device.raw);
            let (fd, mut properties) = (self.fd.as_raw_fd(), vk::MemoryFdPropertiesKHR::default());
            // SAFETY: the device has the extension, and refuses a descriptor that is no dma-buf.
            let known = unsafe { functions.get_memory_fd_properties(self.handle_type.flags(), fd, &mut properties) };
            known.map_err(|result| Error::Import(format!("descriptor {fd} is no dma-buf (VK_{result:?})")))?;
            allowed &= properties.memory_type_bits;
        }
        let mut types = device.adapter.memory_types(allowed);
        types.retain(|(index, _)| self.parameters.memory_type.is_none_or(|stated| stated == *index));
        if types.is_empty() {
            refuse!("the memory type must be one of the set {allowed:#b}");
        }
        types.sort_by_key(|(_, flags)| !flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL));
        Ok(types.into_iter().map(|(index, _)| index).collect())
    }

    fn allocate(
        &self,
        device: &Arc<Device>,
        info: vk::MemoryAllocateInfo<'static>,
        mut owner: vk::MemoryDedicatedAllocateInfo<'static>,
        dedicated: bool,
    ) -> Result<VkResult<Owned<vk::DeviceMemory>>> {
        hand_over(self.fd, |fd| {
            let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(self.handle_type.flags()).fd(fd);
            let mut flags = conv::allocate_flags(&owner);
            let mut info = info.push_next(&mut import).push_next(&mut flags);
            if dedicated {
                info = info.push_next(&mut owner);
            }
            // SAFETY: size and type suit the owner. That they are the exporter's is the application's promise.
            unsafe { device.import_memory(&info) }
        })
    }
}

impl Device {
    /// Allocates memory that `info` says to import.
    ///
    /// # Safety
    /// `info` must be valid for `vkAllocateMemory`.
    unsafe fn import_memory(self: &Arc<Self>, info: &vk::MemoryAllocateInfo<'_>) -> VkResult<Owned<vk::DeviceMemory>> {
        if self.capabilities().remembers_refusals {
            self.decoys.stock(self.adapter, &self.raw);
        }
        // SAFETY: the caller's promise.
        let memory = unsafe { self.raw.allocate_memory(info, None) }.inspect_err(|result| {
            tracing::debug!("Vulkan refuses an import in memory type {} (VK_{result:?})", info.memory_type_index);
            self.decoys.free(&self.raw);
        })?;
        Ok(self.own(memory))
    }
}

fn is_dma_buf(fd: BorrowedFd<'_>) -> bool {
    const DMA_BUF_MAGIC: u32 = u32::from_be_bytes(*b"DMAB");
    let mut file_system = MaybeUninit::uninit();
    // SAFETY: `fstatfs` fills in the structure if it succeeds.
    unsafe {
        libc::fstatfs(fd.as_raw_fd(), file_system.as_mut_ptr()) == 0
            && file_system.assume_init().f_type as u32 == DMA_BUF_MAGIC
    }
}

fn duplicate(fd: BorrowedFd<'_>) -> Result<(File, Metadata)> {
    let described = fd.try_clone_to_owned().map(File::from).and_then(|file| Ok((file.metadata()?, file)));
    let (metadata, file) =
        described.map_err(|cause| Error::Import(format!("descriptor {}: {cause}", fd.as_raw_fd())))?;
    Ok((file, metadata))
}

/// What a descriptor refers to, unless that is plainly neither memory nor a semaphore.
pub(crate) fn describe(fd: BorrowedFd<'_>) -> Result<Metadata> {
    let (_, file) = duplicate(fd)?;
    let kind = match file.file_type() {
        kind if kind.is_fifo() => "a pipe",
        kind if kind.is_socket() => "a socket",
        kind if kind.is_dir() => "a directory",
        _ if fd.is_terminal() => "a terminal",
        _ => return Ok(file),
    };
    refuse!("descriptor {} is {kind}", fd.as_raw_fd())
}

/// Gives a duplicate of `fd` to a Vulkan call that takes it if it succeeds.
pub(crate) fn hand_over<T>(fd: BorrowedFd<'_>, import: impl FnOnce(RawFd) -> VkResult<T>) -> Result<VkResult<T>> {
    // lavapipe reads a header at the file position, which all duplicates share.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let (duplicate, file) = duplicate(fd)?;
    let result = import(duplicate.as_raw_fd());
    // Against the specification, lavapipe and NVIDIA's driver may close a descriptor that they refuse. The number may
    // be another thread's by now.
    let is_still_ours = || duplicate.metadata().is_ok_and(|now| (now.dev(), now.ino()) == (file.dev(), file.ino()));
    if result.is_ok() || !is_still_ours() {
        let _ = duplicate.into_raw_fd();
    }
    Ok(result)
}
