//! The commands that can be recorded into a batch, each with the barrier that it needs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk;
use smallvec::SmallVec;

use crate::batch::Batch;
use crate::{
    Buffer, Capabilities, Descriptor, Extent, Image, Layout, Pipeline, Place, Placement, Resource, Result, Semaphore,
    Stream, Use, conv,
};

const STAGES: vk::PipelineStageFlags = vk::PipelineStageFlags::from_raw(
    vk::PipelineStageFlags::COMPUTE_SHADER.as_raw() | vk::PipelineStageFlags::TRANSFER.as_raw(),
);
const WRITES: vk::AccessFlags =
    vk::AccessFlags::from_raw(vk::AccessFlags::SHADER_WRITE.as_raw() | vk::AccessFlags::TRANSFER_WRITE.as_raw());
const ACCESSES: vk::AccessFlags = vk::AccessFlags::from_raw(
    WRITES.as_raw() | vk::AccessFlags::SHADER_READ.as_raw() | vk::AccessFlags::TRANSFER_READ.as_raw(),
);
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// Bounds the host memory that a copy of very many rows takes.
const ROWS_PER_COMMAND: usize = 4096;

/// One grid of work-groups.
pub struct Dispatch<'a> {
    pub pipeline: &'a Arc<Pipeline>,
    pub push_constants: &'a [u8],
    /// One for each of the pipeline's bindings.
    pub descriptors: &'a [Descriptor],
    pub groups: [u32; 3],
}

/// Exclusive access to a stream's open batch.
///
/// Every `unsafe` block here relies on the same facts: the command buffer is recording, the stream's lock is held,
/// and [`Recorder::declare`] has made the batch hold the resources involved.
pub struct Recorder<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) device: &'a ash::Device,
    pub(crate) batch: &'a mut Batch,
    epoch: &'a mut u64,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(stream: &'a Stream, batch: &'a mut Batch, epoch: &'a mut u64) -> Self {
        Self { stream, device: &stream.device().raw, batch, epoch }
    }

    /// Announces what the next commands use, and orders them after the earlier commands that they conflict with.
    pub fn declare(&mut self, uses: &[Use]) {
        if uses.iter().any(|used| used.conflicts(*self.epoch)) {
            self.barrier();
        }
        for used in uses {
            self.hold(&used.resource);
            used.mark(*self.epoch);
            self.batch.writes_to_host |=
                used.writes && matches!(&used.resource, Resource::Buffer(buffer) if buffer.is_mapped());
        }
    }

    /// Keeps a resource alive until the batch is complete.
    pub fn hold(&mut self, resource: &Resource) {
        if !resource.hold(self.batch.serial) {
            return;
        }
        self.batch.resources.push(resource.clone());
        match resource {
            Resource::Image(image) if image.undefined.swap(false, Ordering::Relaxed) => {
                let barrier = image_barrier(image).old_layout(vk::ImageLayout::UNDEFINED).dst_access_mask(ACCESSES);
                self.pipeline_barrier(STAGES, &[], &[], &[barrier]);
            }
            Resource::Buffer(buffer) if buffer.is_borrowed => {
                self.batch.borrowed.push(resource.clone());
                self.acquire_external(std::slice::from_ref(resource));
            }
            _ => {}
        }
    }

    /// Orders all later commands after all earlier ones.
    pub fn barrier(&mut self) {
        self.memory_barrier(STAGES, ACCESSES);
    }

    /// Ends the batch: hands back what it borrowed, and makes its results readable through mapped memory.
    pub(crate) fn publish(&mut self) {
        if !self.batch.borrowed.is_empty() {
            let borrowed = std::mem::take(&mut self.batch.borrowed);
            self.release_external(&borrowed);
        }
        if self.batch.writes_to_host {
            self.memory_barrier(STAGES | vk::PipelineStageFlags::HOST, ACCESSES | vk::AccessFlags::HOST_READ);
        }
    }

    fn memory_barrier(&mut self, stages: vk::PipelineStageFlags, accesses: vk::AccessFlags) {
        let barrier = vk::MemoryBarrier::default().src_access_mask(WRITES).dst_access_mask(accesses);
        self.pipeline_barrier(stages, &[barrier], &[], &[]);
        *self.epoch += 1;
    }

    fn pipeline_barrier(
        &mut self,
        before: vk::PipelineStageFlags,
        memory: &[vk::MemoryBarrier<'_>],
        buffers: &[vk::BufferMemoryBarrier<'_>],
        images: &[vk::ImageMemoryBarrier<'_>],
    ) {
        let flags = vk::DependencyFlags::empty();
        // SAFETY: see the type's description.
        unsafe { self.device.cmd_pipeline_barrier(self.batch.buffer, STAGES, before, flags, memory, buffers, images) }
    }

    /// Holds the whole batch back until another API has signalled `semaphore`. That signal must be submitted already,
    /// and one batch can wait for a semaphore only once.
    pub fn wait(&mut self, semaphore: &Arc<Semaphore>) {
        self.batch.waits.push(semaphore.clone());
    }

    /// Signals `semaphore` once the batch is complete.
    pub fn signal(&mut self, semaphore: &Arc<Semaphore>) {
        self.batch.signals.push(semaphore.clone());
    }

    /// Takes exported or imported resources over from the API that shares them.
    pub fn acquire_external(&mut self, resources: &[Resource]) {
        self.transfer_ownership(resources, |ours, theirs| [(theirs, vk::AccessFlags::empty()), (ours, ACCESSES)]);
    }

    /// Hands resources to the API that shares them. A new image needs this before that API first uses it.
    pub fn release_external(&mut self, resources: &[Resource]) {
        self.transfer_ownership(resources, |ours, theirs| [(ours, WRITES), (theirs, vk::AccessFlags::empty())]);
    }

    /// `ends` is given both queue families, and says from which family and accesses to which the transfer goes.
    fn transfer_ownership(&mut self, resources: &[Resource], ends: fn(u32, u32) -> [(u32, vk::AccessFlags); 2]) {
        let (mut buffers, mut images) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
        for resource in resources {
            self.hold(resource);
            let [from, to] = ends(self.stream.device().capabilities().queue_family, resource.memory().partner_family());
            macro_rules! between_families {
                ($barrier:expr) => {
                    ($barrier.src_queue_family_index(from.0).src_access_mask(from.1))
                        .dst_queue_family_index(to.0)
                        .dst_access_mask(to.1)
                };
            }
            match resource {
                Resource::Buffer(buffer) => {
                    let whole = vk::BufferMemoryBarrier::default().buffer(buffer.handle.raw).size(vk::WHOLE_SIZE);
                    buffers.push(between_families!(whole));
                }
                Resource::Image(image) => images.push(between_families!(image_barrier(image))),
            }
        }
        self.pipeline_barrier(STAGES, &[], &buffers, &images);
    }

    /// Runs a shader. The caller has declared what it reaches, through descriptors too.
    pub fn dispatch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let Dispatch { pipeline, push_constants, descriptors, groups: [x, y, z] } = *dispatch;
        let (buffer, layout, compute) = (self.batch.buffer, pipeline.layout.raw, vk::PipelineBindPoint::COMPUTE);
        let set = if descriptors.is_empty() { None } else { Some(self.descriptor_set(pipeline, descriptors)?) };
        // SAFETY: see the type's description. The batch holds the pipeline, whose layout spans all push constants.
        unsafe {
            if !self.batch.bound.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, pipeline)) {
                self.batch.other_objects.push(pipeline.clone());
                self.batch.bound = Some(pipeline.clone());
                self.device.cmd_bind_pipeline(buffer, compute, pipeline.handle.raw);
            }
            if let Some(set) = set {
                self.device.cmd_bind_descriptor_sets(buffer, compute, layout, 0, &[set], &[]);
            }
            if !push_constants.is_empty() {
                self.device.cmd_push_constants(buffer, layout, vk::ShaderStageFlags::COMPUTE, 0, push_constants);
            }
            self.device.cmd_dispatch(buffer, x, y, z);
        }
        Ok(())
    }

    fn descriptor_set(&mut self, pipeline: &Pipeline, descriptors: &[Descriptor]) -> Result<vk::DescriptorSet> {
        let set = self.batch.descriptor_set(pipeline)?;
        for ((binding, &kind), descriptor) in (0..).zip(&pipeline.bindings).zip(descriptors) {
            let (mut image, mut texels) = ([vk::DescriptorImageInfo::default()], [vk::BufferView::null()]);
            match descriptor {
                Descriptor::Image(source) => image[0] = image[0].image_view(source.view.raw).image_layout(GENERAL),
                Descriptor::Sampler(desc) => image[0].sampler = self.stream.device().sampler(*desc)?,
                Descriptor::Texels(view) => {
                    self.batch.other_objects.push(view.clone());
                    texels[0] = view.handle.raw;
                }
            }
            // Vulkan reads whichever of the two arrays the type calls for.
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(binding)
                .descriptor_type(conv::descriptor_type(kind))
                .image_info(&image)
                .texel_buffer_view(&texels);
            // SAFETY: the set is new, and has this binding with this type.
            unsafe { self.device.update_descriptor_sets(&[write], &[]) };
        }
        Ok(set)
    }

    /// Sets a range of a buffer to copies of `word`. Offset and size are multiples of 4.
    pub(crate) fn fill_words(&mut self, buffer: &Arc<Buffer>, offset: u64, bytes: u64, word: u32) {
        self.declare(&[Use { resource: Resource::Buffer(buffer.clone()), writes: true }]);
        // SAFETY: see the type's description.
        unsafe { self.device.cmd_fill_buffer(self.batch.buffer, buffer.handle.raw, offset, bytes, word) }
    }

    /// Copies a box. Source and target do not overlap, and two images have texels of one size.
    pub fn copy(&mut self, source: &Place, target: &Place, extent: Extent) -> Result<()> {
        if !is_direct(source, target, extent, self.stream.device().capabilities()) {
            let between = Buffer::new(self.stream.device(), extent.bytes(), Placement::Device)?;
            let between = Place::Buffer(between, Layout::packed(0, extent));
            self.copy(source, &between, extent)?;
            return self.copy(&between, target, extent);
        }
        self.declare(&[source.used(false), target.used(true)]);
        self.copy_declared(source, target, extent);
        Ok(())
    }

    /// Records a copy for which Vulkan has a command, and whose uses are declared.
    pub(crate) fn copy_declared(&mut self, source: &Place, target: &Place, extent: Extent) {
        self.batch.copied_bytes += extent.bytes();
        let (device, commands) = (self.device, self.batch.buffer);
        match (source, target) {
            (Place::Buffer(source, from), Place::Buffer(target, to)) => {
                let mut runs = from.runs(*to, extent).peekable();
                while runs.peek().is_some() {
                    let regions: SmallVec<[_; 1]> = (runs.by_ref().take(ROWS_PER_COMMAND))
                        .map(|(src_offset, dst_offset, size)| vk::BufferCopy { src_offset, dst_offset, size })
                        .collect();
                    // SAFETY: see the type's description.
                    unsafe { device.cmd_copy_buffer(commands, source.handle.raw, target.handle.raw, &regions) };
                }
            }
            (Place::Buffer(buffer, layout), Place::Image(image, origin)) => {
                let region = [buffer_image_copy(*layout, image, *origin, extent)];
                // SAFETY: see the type's description.
                unsafe {
                    device.cmd_copy_buffer_to_image(commands, buffer.handle.raw, image.handle.raw, GENERAL, &region)
                };
            }
            (Place::Image(image, origin), Place::Buffer(buffer, layout)) => {
                let region = [buffer_image_copy(*layout, image, *origin, extent)];
                // SAFETY: see the type's description.
                unsafe {
                    device.cmd_copy_image_to_buffer(commands, image.handle.raw, GENERAL, buffer.handle.raw, &region)
                };
            }
            (Place::Image(source, from), Place::Image(target, to)) => {
                let (src_subresource, src_offset, size) = conv::image_box(source.desc(), *from, extent);
                let (dst_subresource, dst_offset, _) = conv::image_box(target.desc(), *to, extent);
                let region = [vk::ImageCopy { src_subresource, src_offset, dst_subresource, dst_offset, extent: size }];
                // SAFETY: see the type's description.
                unsafe {
                    device.cmd_copy_image(commands, source.handle.raw, GENERAL, target.handle.raw, GENERAL, &region)
                };
            }
        }
    }
}

/// Whether one Vulkan command can do the copy. If not, it goes through a packed buffer.
fn is_direct(source: &Place, target: &Place, Extent([_, rows, slices]): Extent, capabilities: &Capabilities) -> bool {
    match (source, target) {
        (Place::Buffer(..), Place::Buffer(..)) => true,
        (Place::Image(source, _), Place::Image(target, _)) => {
            let [from, to] = [source, target].map(|image| image.desc().kind);
            conv::image_type(from) == conv::image_type(to)
                && !(capabilities.miscopies_layers && (from.is_array() || to.is_array()))
        }
        (Place::Buffer(_, layout), Place::Image(image, _)) | (Place::Image(image, _), Place::Buffer(_, layout)) => {
            let texel = u64::from(image.desc().format.texel_bytes);
            layout.offset.is_multiple_of(texel)
                && (rows * slices == 1 || layout.row_pitch.is_multiple_of(texel))
                && (slices == 1 || layout.slice_pitch.is_multiple_of(layout.row_pitch))
        }
    }
}

fn buffer_image_copy(layout: Layout, image: &Image, origin: [u32; 3], extent: Extent) -> vk::BufferImageCopy {
    let (image_subresource, image_offset, image_extent) = conv::image_box(image.desc(), origin, extent);
    let Extent([_, rows, slices]) = extent;
    let texels_per_row = layout.row_pitch / u64::from(image.desc().format.texel_bytes);
    vk::BufferImageCopy {
        buffer_offset: layout.offset,
        buffer_row_length: if rows * slices == 1 { 0 } else { texels_per_row as u32 },
        buffer_image_height: if slices == 1 { 0 } else { (layout.slice_pitch / layout.row_pitch) as u32 },
        image_subresource,
        image_offset,
        image_extent,
    }
}

fn image_barrier(image: &Image) -> vk::ImageMemoryBarrier<'static> {
    vk::ImageMemoryBarrier::default()
        .image(image.handle.raw)
        .subresource_range(conv::WHOLE_IMAGE)
        .old_layout(GENERAL)
        .new_layout(GENERAL)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
}
