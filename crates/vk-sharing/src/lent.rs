//! `cl_clutch_vulkan_device`: OpenCL on the program's own Vulkan device. The structures are those of its header.

use std::ptr;

use ash::vk;
use opencl3::Result;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::memory::{Buffer, Image};
use opencl3::types::cl_mem_flags;

use crate::Extensions;
use crate::opencl::{Handle, call, check};

pub const EXTENSION: &str = "cl_clutch_vulkan_device";
pub const CONTEXT_VULKAN_DEVICE: isize = 0x434C_0040;
pub const SEMAPHORE_VULKAN_HANDLE: u64 = 0x434C_0041;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LentDevice<'a> {
    pub instance: vk::Instance,
    pub physical_device: vk::PhysicalDevice,
    pub device: vk::Device,
    pub create_info: &'a vk::DeviceCreateInfo<'a>,
    pub queue_family: u32,
    pub queue_count: u32,
    pub queue_indices: *const u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LentBuffer<'a> {
    pub buffer: vk::Buffer,
    pub create_info: &'a vk::BufferCreateInfo<'a>,
    pub queue_family: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LentImage<'a> {
    pub image: vk::Image,
    pub create_info: &'a vk::ImageCreateInfo<'a>,
    pub queue_family: u32,
    pub layout: vk::ImageLayout,
    pub mip_level: u32,
    pub plane: u32,
}

impl LentDevice<'_> {
    /// The properties of a context on this device.
    pub fn properties(&self) -> [isize; 3] {
        [CONTEXT_VULKAN_DEVICE, ptr::from_ref(self) as isize, 0]
    }
}

impl Extensions {
    /// Has `info` ask for what OpenCL needs too. It then points into the result.
    pub fn add_requirements(self, device: &Device, info: &mut vk::DeviceCreateInfo<'_>) -> Result<Vec<u8>> {
        let mut add = |room: *mut u8, mut bytes: usize| {
            let status = call!(
                self,
                c"clAddVulkanRequirementsCLUTCH",
                fn(Handle, &mut vk::DeviceCreateInfo<'_>, usize, *mut u8, &mut usize) -> i32,
                device.id(),
                info,
                bytes,
                room,
                &mut bytes
            );
            check(status).map(|()| bytes)
        };
        let mut room = vec![0; add(ptr::null_mut(), 0)?];
        add(room.as_mut_ptr(), room.len()).map(|_| room)
    }

    pub fn lock_queue(self, context: &Context, queue: vk::Queue) -> Result<()> {
        check(call!(self, c"clLockVulkanQueueCLUTCH", fn(Handle, vk::Queue) -> i32, context.get(), queue))
    }

    pub fn unlock_queue(self, context: &Context, queue: vk::Queue) -> Result<()> {
        check(call!(self, c"clUnlockVulkanQueueCLUTCH", fn(Handle, vk::Queue) -> i32, context.get(), queue))
    }

    pub fn lent_buffer<T>(self, context: &Context, flags: cl_mem_flags, lent: &LentBuffer<'_>) -> Result<Buffer<T>> {
        self.lent_object(c"clCreateFromVulkanBufferCLUTCH", context, flags, lent).map(Buffer::new)
    }

    pub fn lent_image(self, context: &Context, flags: cl_mem_flags, lent: &LentImage<'_>) -> Result<Image> {
        self.lent_object(c"clCreateFromVulkanImageCLUTCH", context, flags, lent).map(Image::new)
    }

    fn lent_object<T>(
        self,
        name: &'static std::ffi::CStr,
        context: &Context,
        flags: cl_mem_flags,
        lent: &T,
    ) -> Result<Handle> {
        let mut status = 0;
        let mem = call!(self, name, fn(Handle, u64, &T, &mut i32) -> Handle, context.get(), flags, lent, &mut status);
        check(status).map(|()| mem)
    }

    /// Records the commands of a `cl_command_buffer_khr` into `target`.
    pub fn record_vulkan_commands(self, command_buffer: Handle, target: vk::CommandBuffer) -> Result<()> {
        let name = c"clRecordVulkanCommandsCLUTCH";
        check(call!(self, name, fn(Handle, vk::CommandBuffer) -> i32, command_buffer, target))
    }
}
