//! A Vulkan buffer or RGBA8 image that OpenCL shares: by its memory, or itself on a lent device.

use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::rc::Rc;

use anyhow::{Context as _, Result};
use ash::{khr, vk};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::memory::*;

use crate::lent::{LentBuffer, LentImage};
use crate::{Gpu, opencl};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Buffer {
        bytes: u64,
    },
    /// A 2D image, or a 3D one if it has a depth above 1.
    Image {
        size: [u32; 3],
        tiling: vk::ImageTiling,
    },
}

impl Shape {
    /// How OpenCL describes an image of this shape, with no pitches.
    pub fn for_opencl(self) -> (cl_image_format, cl_image_desc) {
        let Self::Image { size, .. } = self else { panic!("a buffer has no image descriptor") };
        let [image_width, image_height, image_depth] = size.map(|side| side as usize);
        let image_type = if image_depth > 1 { CL_MEM_OBJECT_IMAGE3D } else { CL_MEM_OBJECT_IMAGE2D };
        // SAFETY: the descriptor is plain data.
        let desc =
            cl_image_desc { image_type, image_width, image_height, image_depth, ..unsafe { std::mem::zeroed() } };
        (cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNORM_INT8 }, desc)
    }

    fn bytes(self) -> u64 {
        match self {
            Self::Buffer { bytes } => bytes,
            Self::Image { size, .. } => size.into_iter().map(u64::from).product::<u64>() * 4,
        }
    }
}

/// How to make a buffer or an image, and its memory.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub shape: Shape,
    pub handle_type: vk::ExternalMemoryHandleTypeFlags,
    /// By default, just enough.
    pub allocation_bytes: Option<u64>,
    pub offset: u64,
    /// By default, the first that is device-local.
    pub memory_type: Option<u32>,
    pub dedicated: bool,
    pub usage: u32,
    pub flags: u32,
}

impl Recipe {
    /// What an importer assumes when it is told nothing.
    pub fn new(shape: Shape) -> Self {
        use vk::{BufferUsageFlags as B, ImageUsageFlags as I};
        let usage = match shape {
            Shape::Buffer { .. } => (B::STORAGE_BUFFER | B::TRANSFER_SRC | B::TRANSFER_DST).as_raw(),
            Shape::Image { .. } => (I::STORAGE | I::SAMPLED | I::TRANSFER_SRC | I::TRANSFER_DST).as_raw(),
        };
        let handle_type = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
        Self {
            shape,
            handle_type,
            allocation_bytes: None,
            offset: 0,
            memory_type: None,
            dedicated: false,
            usage,
            flags: 0,
        }
    }

    /// What OpenCL has exported, from the values of [`opencl::PARAMETERS`].
    pub fn exported(shape: Shape, [bytes, offset, memory_type, dedicated, _, usage, flags]: [u64; 7]) -> Self {
        Self {
            allocation_bytes: Some(bytes),
            offset,
            memory_type: Some(memory_type as u32),
            dedicated: dedicated != 0,
            usage: usage as u32,
            flags: flags as u32,
            ..Self::new(shape)
        }
    }
}

/// It belongs to OpenCL except between [`Self::acquire`] and [`Self::release`].
pub struct Shared {
    gpu: Rc<Gpu>,
    /// One of these two is null.
    pub buffer: vk::Buffer,
    pub image: vk::Image,
    memory: vk::DeviceMemory,
    /// With nothing left to a default.
    pub recipe: Recipe,
    /// The set of memory types that it could be in.
    pub memory_types: u32,
    /// The queue families that use it at once, if there are two.
    sharers: Vec<u32>,
}

impl Shared {
    /// In new memory, which can be exported unless the device is lent.
    pub fn new(gpu: &Rc<Gpu>, mut recipe: Recipe) -> Result<Self> {
        if gpu.is_lent() {
            recipe.handle_type = Default::default();
            if let Shape::Buffer { .. } = recipe.shape {
                recipe.usage |= vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS.as_raw();
            }
        }
        let shared = Self::create(gpu, recipe, None)?;
        gpu.submit(&[], &[], |commands| {
            shared.barrier(commands, [vk::QUEUE_FAMILY_IGNORED; 2], vk::ImageLayout::UNDEFINED);
            shared.release(commands);
        })?;
        gpu.finish().map(|()| shared)
    }

    /// In memory that OpenCL has exported.
    pub fn import(gpu: &Rc<Gpu>, recipe: Recipe, fd: OwnedFd) -> Result<Self> {
        Self::create(gpu, recipe, Some(fd))
    }

    fn create(gpu: &Rc<Gpu>, recipe: Recipe, fd: Option<OwnedFd>) -> Result<Self> {
        let (buffer, image, memory) = Default::default();
        let has_two = gpu.is_lent() && gpu.opencl_family != gpu.family;
        let sharers = if has_two { vec![gpu.family, gpu.opencl_family] } else { Vec::new() };
        let mut shared = Self { gpu: gpu.clone(), buffer, image, memory, recipe, memory_types: 0, sharers };
        let needs = shared.create_object()?;
        let types = gpu.memory_types(needs.memory_type_bits);
        let local = types.iter().find(|(_, flags)| flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL));
        let memory_type = recipe.memory_type.or(local.map(|(index, _)| *index)).context("no device-local memory")?;
        let bytes = recipe.allocation_bytes.unwrap_or(recipe.offset + needs.size);
        (shared.recipe.memory_type, shared.recipe.allocation_bytes) = (Some(memory_type), Some(bytes));
        shared.memory_types = needs.memory_type_bits;

        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(recipe.handle_type);
        let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(recipe.handle_type);
        let mut owner = vk::MemoryDedicatedAllocateInfo::default().buffer(shared.buffer).image(shared.image);
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if shared.image == vk::Image::null() && recipe.usage & vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS.as_raw() != 0
        {
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let mut info = vk::MemoryAllocateInfo::default().allocation_size(bytes).memory_type_index(memory_type);
        info = match fd {
            Some(fd) => {
                import.fd = fd.into_raw_fd();
                info.push_next(&mut import)
            }
            None => info.push_next(&mut export),
        };
        if recipe.dedicated {
            info = info.push_next(&mut owner);
        }
        // SAFETY: the memory meets the object's requirements.
        unsafe {
            shared.memory = gpu.device.allocate_memory(&info.push_next(&mut flags), None)?;
            match recipe.shape {
                Shape::Buffer { .. } => gpu.device.bind_buffer_memory(shared.buffer, shared.memory, recipe.offset)?,
                Shape::Image { .. } => gpu.device.bind_image_memory(shared.image, shared.memory, recipe.offset)?,
            }
        }
        Ok(shared)
    }

    fn create_object(&mut self) -> Result<vk::MemoryRequirements> {
        let (device, handle_type) = (&self.gpu.device, self.recipe.handle_type);
        // SAFETY: the structures are complete.
        Ok(unsafe {
            if let Shape::Buffer { .. } = self.recipe.shape {
                let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handle_type);
                self.buffer = device.create_buffer(&self.buffer_info().push_next(&mut external), None)?;
                device.get_buffer_memory_requirements(self.buffer)
            } else {
                let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(handle_type);
                self.image = device.create_image(&self.image_info().push_next(&mut external), None)?;
                device.get_image_memory_requirements(self.image)
            }
        })
    }

    fn sharing_mode(&self) -> vk::SharingMode {
        if self.sharers.is_empty() { vk::SharingMode::EXCLUSIVE } else { vk::SharingMode::CONCURRENT }
    }

    pub fn buffer_info(&self) -> vk::BufferCreateInfo<'_> {
        vk::BufferCreateInfo::default()
            .size(self.recipe.shape.bytes())
            .usage(vk::BufferUsageFlags::from_raw(self.recipe.usage))
            .sharing_mode(self.sharing_mode())
            .queue_family_indices(&self.sharers)
    }

    pub fn image_info(&self) -> vk::ImageCreateInfo<'_> {
        let Shape::Image { size: [width, height, depth], tiling } = self.recipe.shape else { panic!("it is a buffer") };
        vk::ImageCreateInfo::default()
            .flags(vk::ImageCreateFlags::from_raw(self.recipe.flags))
            .image_type(if depth > 1 { vk::ImageType::TYPE_3D } else { vk::ImageType::TYPE_2D })
            .format(vk::Format::R8G8B8A8_UNORM)
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .tiling(tiling)
            .usage(vk::ImageUsageFlags::from_raw(self.recipe.usage))
            .sharing_mode(self.sharing_mode())
            .queue_family_indices(&self.sharers)
    }

    /// A new descriptor for the memory.
    pub fn export(&self) -> Result<OwnedFd> {
        let functions = khr::external_memory_fd::Device::new(&self.gpu.instance, &self.gpu.device);
        let info = vk::MemoryGetFdInfoKHR::default().memory(self.memory).handle_type(self.recipe.handle_type);
        // SAFETY: the memory was allocated for this handle type, and each call returns a new descriptor.
        Ok(unsafe { OwnedFd::from_raw_fd(functions.get_memory_fd(&info)?) })
    }

    /// The properties that tell Clutch how this was made.
    pub fn parameters(&self) -> Vec<u64> {
        let Recipe { shape, allocation_bytes, offset, memory_type, dedicated, usage, flags, .. } = self.recipe;
        let tiling = if let Shape::Image { tiling, .. } = shape { tiling } else { vk::ImageTiling::LINEAR };
        let (bytes, memory_type) = (allocation_bytes.unwrap_or(0), memory_type.unwrap_or(0).into());
        let values = [bytes, offset, memory_type, dedicated.into(), tiling.as_raw() as u64, usage.into(), flags.into()];
        opencl::PARAMETERS.into_iter().zip(values).flat_map(<[u64; 2]>::from).collect()
    }

    /// Gives `import` the properties for a new descriptor, which OpenCL owns if that succeeds.
    pub fn lend<T>(&self, others: &[u64], import: impl FnOnce(&[u64]) -> opencl3::Result<T>) -> Result<T> {
        let is_opaque = self.recipe.handle_type == vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
        let (name, fd) = (if is_opaque { opencl::MEMORY_OPAQUE_FD } else { opencl::MEMORY_DMA_BUF }, self.export()?);
        let imported = import(&[&[name, fd.as_raw_fd() as u64], others].concat())?;
        let _ = fd.into_raw_fd();
        Ok(imported)
    }

    /// The parameters, if the context's driver takes them.
    fn parameters_for(&self, context: &Context) -> Vec<u64> {
        let takes_them = opencl::has_extension(&Device::new(context.default_device()), "cl_clutch_external_memory");
        if takes_them { self.parameters() } else { Vec::new() }
    }

    pub fn as_opencl_buffer<T>(&self, context: &Context) -> Result<Buffer<T>> {
        if self.gpu.is_lent() {
            let lent =
                LentBuffer { buffer: self.buffer, create_info: &self.buffer_info(), queue_family: self.gpu.family };
            return Ok(self.gpu.extensions.lent_buffer(context, 0, &lent)?);
        }
        let len = self.recipe.shape.bytes() as usize / size_of::<T>();
        self.lend(&self.parameters_for(context), |properties| opencl::buffer(context, properties, 0, len))
    }

    pub fn as_opencl_image(&self, context: &Context) -> Result<Image> {
        if self.gpu.is_lent() {
            let (image, create_info, queue_family) = (self.image, &self.image_info(), self.gpu.family);
            let lent = LentImage { image, create_info, queue_family, layout: GENERAL, mip_level: 0, plane: 0 };
            return Ok(self.gpu.extensions.lent_image(context, 0, &lent)?);
        }
        let image = self.recipe.shape.for_opencl();
        self.lend(&self.parameters_for(context), |properties| opencl::image(context, properties, 0, &image))
    }

    /// The layout of a linear image.
    pub fn layout(&self) -> vk::SubresourceLayout {
        let first = vk::ImageSubresource::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        // SAFETY: the image is this device's.
        unsafe { self.gpu.device.get_image_subresource_layout(self.image, first) }
    }

    /// Takes it from OpenCL. An image is always in the `GENERAL` layout.
    pub fn acquire(&self, commands: vk::CommandBuffer) {
        self.transfer(commands, [vk::QUEUE_FAMILY_EXTERNAL, self.gpu.family]);
    }

    pub fn release(&self, commands: vk::CommandBuffer) {
        self.transfer(commands, [self.gpu.family, vk::QUEUE_FAMILY_EXTERNAL]);
    }

    /// On a lent device, OpenCL's queue has the same right to it as the program's.
    fn transfer(&self, commands: vk::CommandBuffer, families: [u32; 2]) {
        if !self.gpu.is_lent() {
            self.barrier(commands, families, GENERAL);
        }
    }

    fn barrier(&self, commands: vk::CommandBuffer, families: [u32; 2], layout: vk::ImageLayout) {
        if self.image != vk::Image::null() {
            return self.gpu.image_barrier(commands, self.image, families, [layout, GENERAL]);
        }
        let barrier = vk::BufferMemoryBarrier::default()
            .buffer(self.buffer)
            .size(vk::WHOLE_SIZE)
            .src_queue_family_index(families[0])
            .dst_queue_family_index(families[1])
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::DependencyFlags::empty());
        // SAFETY: `Gpu::submit` lends out only command buffers that are recording.
        unsafe { self.gpu.device.cmd_pipeline_barrier(commands, all, all, flags, &[], &[barrier], &[]) }
    }

    /// Sets the contents with Vulkan's commands, and waits for them.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.through_staging(&mut bytes.to_vec(), true)
    }

    /// The contents as Vulkan's commands see them.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.recipe.shape.bytes() as usize];
        self.through_staging(&mut bytes, false).map(|()| bytes)
    }

    fn through_staging(&self, bytes: &mut [u8], is_write: bool) -> Result<()> {
        let (gpu, device, size) = (&self.gpu, &self.gpu.device, self.recipe.shape.bytes());
        anyhow::ensure!(bytes.len() as u64 == size, "{} bytes do not fill {size}", bytes.len());
        let types = gpu.memory_types(u32::MAX);
        let coherent = types.iter().find(|(_, flags)| flags.contains(vk::MemoryPropertyFlags::HOST_COHERENT));
        let recipe = Recipe {
            handle_type: vk::ExternalMemoryHandleTypeFlags::empty(),
            memory_type: Some(coherent.context("no coherent memory")?.0),
            ..Recipe::new(Shape::Buffer { bytes: size })
        };
        let staging = Self::create(gpu, recipe, None)?;
        // SAFETY: the staging memory has `size` bytes, and the host and the device take turns with it.
        unsafe {
            let mapped = device.map_memory(staging.memory, 0, size, vk::MemoryMapFlags::empty())?.cast::<u8>();
            mapped.copy_from(bytes.as_ptr(), bytes.len());
            gpu.submit(&[], &[], |commands| {
                self.acquire(commands);
                self.copy(commands, staging.buffer, is_write);
                self.release(commands);
                gpu.barrier(commands);
            })?;
            gpu.finish()?;
            mapped.copy_to(bytes.as_mut_ptr(), bytes.len());
        }
        Ok(())
    }

    fn copy(&self, commands: vk::CommandBuffer, staging: vk::Buffer, is_write: bool) {
        let device = &self.gpu.device;
        // SAFETY: the command buffer is recording, and both objects have the size that is copied.
        unsafe {
            let Shape::Image { size: [width, height, depth], .. } = self.recipe.shape else {
                let (source, target) = if is_write { (staging, self.buffer) } else { (self.buffer, staging) };
                let whole = vk::BufferCopy::default().size(self.recipe.shape.bytes());
                return device.cmd_copy_buffer(commands, source, target, &[whole]);
            };
            let whole = vk::BufferImageCopy::default().image_subresource(Gpu::ONLY_LAYER);
            let whole = [whole.image_extent(vk::Extent3D { width, height, depth })];
            match is_write {
                true => device.cmd_copy_buffer_to_image(commands, staging, self.image, GENERAL, &whole),
                false => device.cmd_copy_image_to_buffer(commands, self.image, GENERAL, staging, &whole),
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let _ = self.gpu.finish_all();
        // SAFETY: the queues are idle, and Vulkan ignores null handles.
        unsafe {
            self.gpu.device.destroy_buffer(self.buffer, None);
            self.gpu.device.destroy_image(self.image, None);
            self.gpu.device.free_memory(self.memory, None);
        }
    }
}
