//! A Vulkan image of any kind, which is handed over as an engine would: in a layout of its own, and by its queue family.

use vk::ImageLayout as Layout;
use vk_sharing::lent::LentImage;

use super::*;

pub const ALL_USAGE: vk::ImageUsageFlags = vk::ImageUsageFlags::from_raw(0xF);
const OPAQUE_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

pub struct OwnImage {
    gpu: Rc<Gpu>,
    pub raw: vk::Image,
    pub info: vk::ImageCreateInfo<'static>,
    memory: vk::DeviceMemory,
    /// The properties that describe the memory.
    allocation: [u64; 6],
    /// In which Vulkan has it.
    layout: Layout,
}

/// One level or plane, with the size that it has.
#[derive(Clone, Copy)]
pub struct Part {
    pub aspect: vk::ImageAspectFlags,
    pub level: u32,
    pub size: [u32; 2],
}

pub fn image_info(format: vk::Format, [width, height]: [u32; 2]) -> vk::ImageCreateInfo<'static> {
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(vk::Extent3D { width, height, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(ALL_USAGE)
}

impl OwnImage {
    pub fn new(gpu: &Rc<Gpu>, info: vk::ImageCreateInfo<'static>, layout: Layout) -> Self {
        let device = &gpu.device;
        let handle_types = if gpu.is_lent() { Default::default() } else { OPAQUE_FD };
        let (raw, memory, allocation) = unsafe {
            let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(handle_types);
            let raw = device.create_image(&info.push_next(&mut external), None).unwrap();
            let needs = device.get_image_memory_requirements(raw);
            let memory_type = gpu.memory_types(needs.memory_type_bits)[0].0;
            let allocation =
                vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(memory_type);
            let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(handle_types);
            let mut owner = vk::MemoryDedicatedAllocateInfo::default().image(raw);
            let memory =
                device.allocate_memory(&allocation.push_next(&mut export).push_next(&mut owner), None).unwrap();
            device.bind_image_memory(raw, memory, 0).unwrap();
            (raw, memory, [ALLOCATION_SIZE, needs.size, MEMORY_TYPE, memory_type.into(), DEDICATED, 1])
        };
        Self { gpu: gpu.clone(), raw, info, memory, allocation, layout }
    }

    /// The properties that import it, with a new descriptor.
    pub fn exported(&self) -> Vec<u64> {
        let functions = vk_sharing::ash::khr::external_memory_fd::Device::new(&self.gpu.instance, &self.gpu.device);
        let info = vk::MemoryGetFdInfoKHR::default().memory(self.memory).handle_type(OPAQUE_FD);
        let fd = unsafe { functions.get_memory_fd(&info) }.unwrap();
        let made_with = [USAGE, self.info.usage.as_raw().into(), CREATE_FLAGS, self.info.flags.as_raw().into()];
        [&[MEMORY_OPAQUE_FD, fd as u64][..], &self.allocation, &made_with].concat()
    }

    pub fn lent(&self, mip_level: u32, plane: u32) -> LentImage<'_> {
        LentImage {
            image: self.raw,
            create_info: &self.info,
            queue_family: self.gpu.family,
            layout: self.layout,
            mip_level,
            plane,
        }
    }

    /// Gives parts of one level their first texels, and releases that level to OpenCL.
    pub fn write(&self, contents: &[(Part, &[u8])]) {
        let sources = Vec::from_iter(contents.iter().map(|(_, bytes)| vulkan_buffer(&self.gpu, bytes, |_| {})));
        let (level, own) = (contents[0].0.level, [vk::QUEUE_FAMILY_IGNORED; 2]);
        self.submit(|commands| {
            self.barrier(commands, level, own, [Layout::UNDEFINED, Layout::GENERAL]);
            for ((part, _), source) in contents.iter().zip(&sources) {
                source.acquire(commands);
                let region = [self.region(*part)];
                unsafe {
                    self.gpu.device.cmd_copy_buffer_to_image(
                        commands,
                        source.buffer,
                        self.raw,
                        Layout::GENERAL,
                        &region,
                    )
                };
            }
            self.barrier(commands, level, own, [Layout::GENERAL, self.layout]);
            if self.gpu.opencl_family != self.gpu.family {
                self.barrier(
                    commands,
                    level,
                    [self.gpu.family, self.gpu.opencl_family],
                    [self.layout, Layout::GENERAL],
                );
            }
        });
    }

    /// Takes a level back from OpenCL, and reads so many bytes of each of these parts.
    pub fn read(&self, parts: &[(Part, usize)]) -> Vec<Vec<u8>> {
        let targets = Vec::from_iter(parts.iter().map(|(_, bytes)| vulkan_buffer(&self.gpu, &vec![0; *bytes], |_| {})));
        let (level, own) = (parts[0].0.level, [vk::QUEUE_FAMILY_IGNORED; 2]);
        self.submit(|commands| {
            if self.gpu.opencl_family != self.gpu.family {
                self.barrier(
                    commands,
                    level,
                    [self.gpu.opencl_family, self.gpu.family],
                    [Layout::GENERAL, self.layout],
                );
            }
            self.barrier(commands, level, own, [self.layout, Layout::GENERAL]);
            for ((part, _), target) in parts.iter().zip(&targets) {
                target.acquire(commands);
                let region = [self.region(*part)];
                unsafe {
                    self.gpu.device.cmd_copy_image_to_buffer(
                        commands,
                        self.raw,
                        Layout::GENERAL,
                        target.buffer,
                        &region,
                    )
                };
                target.release(commands);
            }
        });
        targets.iter().map(|target| target.read().unwrap()).collect()
    }

    fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) {
        self.gpu.submit(&[], &[], record).and_then(|()| self.gpu.finish()).unwrap();
    }

    fn region(&self, Part { aspect, level, size: [width, height] }: Part) -> vk::BufferImageCopy {
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(aspect).mip_level(level);
        let region = vk::BufferImageCopy::default().image_subresource(layers.layer_count(self.info.array_layers));
        region.image_extent(vk::Extent3D { width, height, depth: 1 })
    }

    fn barrier(&self, commands: vk::CommandBuffer, level: u32, families: [u32; 2], layouts: [Layout; 2]) {
        let range = Gpu::WHOLE_IMAGE.base_mip_level(level).layer_count(vk::REMAINING_ARRAY_LAYERS);
        self.gpu.range_barrier(commands, (self.raw, range), families, layouts);
    }
}

impl Drop for OwnImage {
    fn drop(&mut self) {
        unsafe {
            self.gpu.device.destroy_image(self.raw, None);
            self.gpu.device.free_memory(self.memory, None);
        }
    }
}
