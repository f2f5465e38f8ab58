//! Copying, writing and filling boxes of buffers and images.

use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;

use super::dispatch::Dispatch;
use super::shaders::{GROUP_ITEMS, Inputs, Shader};
use super::{Encoder, GENERAL};
use crate::{
    Buffer, Capabilities, DeviceKind, Extent, HostMemory, Image, Layout, Place, ResourceRef, Result, Use, conv,
};

/// Bounds the host memory that a copy of very many rows takes.
const ROWS_PER_COMMAND: usize = 4096;
/// A shader copies a box of at least so many separate rows, if each has at most so many bytes.
const SHADER_MIN_ROWS: usize = 8;
const SHADER_MAX_ROW_BYTES: u64 = 64 << 10;
/// It also copies any box of up to this size, on a device that has [`Capabilities::slow_small_copies`].
const SMALL_BYTES: u64 = 16 << 10;
/// The invocations in a dispatch that every device allows.
const SHADER_MAX_UNITS: u64 = 65535 * GROUP_ITEMS as u64;
/// A write of up to this size travels in the command buffer, so that the device need not fetch it.
const INLINE_BYTES: u64 = 4096;
/// A fill repeats a tile of this size, which is a multiple of every pattern's.
const TILE_BYTES: u64 = 1 << 20;

impl Encoder {
    /// Copies a box. Source and target do not overlap, and two images have texels of one size.
    pub fn copy(&mut self, source: &Place, target: &Place, extent: Extent) -> Result<()> {
        if !is_direct(source, target, extent, self.device().capabilities()) {
            return self.copy_reshaped((source, extent), (target, extent));
        }
        if let (Place::Buffer(source_buffer, from), Place::Buffer(target_buffer, to)) = (source, target)
            && self.shader_is_faster(*from, *to, extent)
        {
            let (from, to) = (from.at([source_buffer.address(), 0, 0]), to.at([target_buffer.address(), 0, 0]));
            return self.copy_by_shader([source, target], [from, to], extent);
        }
        self.declare([source.used(false), target.used(true)], false);
        self.copy_declared(source, target, extent);
        Ok(())
    }

    /// Copies between any two boxes of the same number of bytes, through a packed buffer.
    pub fn copy_reshaped(&mut self, source: (&Place, Extent), target: (&Place, Extent)) -> Result<()> {
        let between = self.scratch(source.1.bytes())?;
        let packed = |extent| Place::Buffer(between.clone(), Layout::packed(0, extent));
        self.copy(source.0, &packed(source.1), source.1)?;
        self.copy(&packed(target.1), target.0, target.1)
    }

    /// Reads a box of at most 4 MiB from host memory now, and records its copy to `target`.
    pub fn write(&mut self, source: &HostMemory, layout: Layout, target: &Place, extent: Extent) -> Result<()> {
        if let Some((buffer, offset, bytes @ ..=INLINE_BYTES)) = whole_words(target, extent) {
            let mut data = SmallVec::<[u8; 256]>::from_elem(0, bytes as usize);
            source.read(layout.offset, &mut data);
            self.declare([target.used(true)], false);
            // SAFETY: see `Encoder`.
            unsafe { self.raw().cmd_update_buffer(self.commands, buffer.handle.raw, offset, &data) };
            return Ok(());
        }
        let staging = self.staging(extent.bytes())?;
        source.copy(layout, staging.memory(), Layout::packed(0, extent), extent);
        self.copy(&staging.place(extent), target, extent)
    }

    /// Fills a box with `pattern`, whose length is a power of two that divides each row's.
    pub fn fill(&mut self, target: &Place, extent: Extent, pattern: &[u8]) -> Result<()> {
        let word: [u8; 4] = std::array::from_fn(|index| pattern[index % pattern.len()]);
        if let Some((buffer, offset, bytes)) = whole_words(target, extent)
            && pattern.chunks(4).all(|chunk| word.starts_with(chunk))
        {
            self.declare([target.used(true)], false);
            let word = u32::from_ne_bytes(word);
            // SAFETY: see `Encoder`.
            unsafe { self.raw().cmd_fill_buffer(self.commands, buffer.handle.raw, offset, bytes, word) };
            return Ok(());
        }

        let tile_extent = Extent::linear(extent.bytes().min(TILE_BYTES));
        let staging = self.staging(tile_extent.bytes())?;
        staging.memory().fill(pattern);
        if tile_extent.bytes() == extent.bytes() {
            return self.copy(&staging.place(extent), target, extent);
        }
        // A tile that is read many times crosses the bus once.
        let tile = self.scratch(TILE_BYTES)?;
        let tile_as = |extent| Place::Buffer(tile.clone(), Layout::packed(0, extent));
        self.copy(&staging.place(tile_extent), &tile_as(tile_extent), tile_extent)?;
        self.declare([tile_as(tile_extent).used(false), target.used(true)], false);
        for (origin, piece) in extent.pieces(TILE_BYTES) {
            self.copy_declared(&tile_as(piece), &target.at(origin), piece);
        }
        Ok(())
    }

    fn shader_is_faster(&self, from: Layout, to: Layout, extent: Extent) -> bool {
        // A CPU's `memcpy` is faster, unless tests have it stand in for a GPU with memory of its own.
        let capabilities = self.device().capabilities();
        if !self.has_shaders() || (capabilities.kind == DeviceKind::Software && capabilities.mapped_memory) {
            return false;
        }
        let is_small = capabilities.slow_small_copies && extent.bytes() <= SMALL_BYTES;
        (is_small && self.supplies.shaders.count_small_copy())
            || from.runs(to, extent).nth(SHADER_MIN_ROWS - 1).is_some_and(|(_, _, bytes)| bytes <= SHADER_MAX_ROW_BYTES)
    }

    /// The layouts are those of `places`, with device addresses for offsets.
    fn copy_by_shader(&mut self, places: [&Place; 2], layouts: [Layout; 2], extent: Extent) -> Result<()> {
        let words = |layout: Layout| [layout.offset, layout.row_pitch, layout.slice_pitch];
        let all = layouts.map(words).as_flattened().iter().fold(extent.0[0], |all, word| all | word);
        let unit = [16, 4].into_iter().find(|&unit| all.is_multiple_of(unit)).unwrap_or(1);
        let pieces = extent.pieces(SHADER_MAX_UNITS * unit).map(|(origin, piece)| {
            let (Extent([width, height, _]), [from, to]) = (piece, layouts.map(|layout| words(layout.at(origin))));
            [piece.bytes() / unit, width / unit, height, from[0], from[1], from[2], to[0], to[1], to[2]]
        });
        let uses = [places[0].used(false), places[1].used(true)];
        // SAFETY: the pieces cover the two boxes, which lie within the two buffers.
        unsafe { self.run_shader(Shader::CopyRows { unit: unit as u32 }, &uses, pieces) }
    }

    /// Makes in `target` the changes that lead from `original` to `changed`. All have one size, in whole 32-bit words.
    pub fn merge(&mut self, original: &Arc<Buffer>, changed: &Arc<Buffer>, target: &Arc<Buffer>) -> Result<()> {
        let buffers = [original, changed, target];
        assert!(buffers.iter().all(|buffer| buffer.bytes() == target.bytes()), "the buffers have one size");
        let pieces = Extent::linear(target.bytes()).pieces(SHADER_MAX_UNITS * 4).map(|([offset, ..], piece)| {
            let [original, changed, target] = buffers.map(|buffer| buffer.address() + offset);
            [piece.bytes() / 4, original, changed, target, 0, 0, 0, 0, 0]
        });
        let uses =
            buffers.map(|buffer| Use { resource: ResourceRef::Buffer(buffer), writes: Arc::ptr_eq(buffer, target) });
        // SAFETY: the pieces cover the three buffers.
        unsafe { self.run_shader(Shader::Merge, &uses, pieces) }
    }

    /// # Safety
    /// With each of `pieces` for its inputs, the shader must reach only what `uses` says.
    unsafe fn run_shader(
        &mut self,
        shader: Shader,
        uses: &[Use<'_>],
        pieces: impl Iterator<Item = Inputs>,
    ) -> Result<()> {
        let pipeline = self.supplies.shaders.pipeline(self.device(), shader)?;
        let mut launch = self.launch(uses.iter().copied(), false);
        for inputs in pieces {
            let (groups, bytes) = (inputs[0].div_ceil(GROUP_ITEMS.into()) as u32, inputs.map(u64::to_ne_bytes));
            let (pipeline, push_constants) = (&pipeline, bytes.as_flattened());
            let dispatch = Dispatch { pipeline, push_constants, descriptors: &[], groups: [groups, 1, 1] };
            // SAFETY: the caller's promise.
            unsafe { launch.dispatch(&dispatch) }?;
        }
        Ok(())
    }

    /// Records a copy for which Vulkan has a command, and whose uses are declared.
    fn copy_declared(&mut self, source: &Place, target: &Place, extent: Extent) {
        let (device, commands) = (self.raw(), self.commands);
        match (source, target) {
            (Place::Buffer(source, from), Place::Buffer(target, to)) => {
                let mut runs = from.runs(*to, extent).peekable();
                while runs.peek().is_some() {
                    let regions: SmallVec<[_; 1]> = (runs.by_ref().take(ROWS_PER_COMMAND))
                        .map(|(src_offset, dst_offset, size)| vk::BufferCopy { src_offset, dst_offset, size })
                        .collect();
                    // SAFETY: see `Encoder`.
                    unsafe { device.cmd_copy_buffer(commands, source.handle.raw, target.handle.raw, &regions) };
                }
            }
            (Place::Buffer(buffer, layout), Place::Image(image, origin)) => {
                let region = [buffer_image_copy(*layout, image, *origin, extent)];
                // SAFETY: see `Encoder`.
                unsafe {
                    device.cmd_copy_buffer_to_image(commands, buffer.handle.raw, image.handle.raw, GENERAL, &region)
                };
            }
            (Place::Image(image, origin), Place::Buffer(buffer, layout)) => {
                let region = [buffer_image_copy(*layout, image, *origin, extent)];
                // SAFETY: see `Encoder`.
                unsafe {
                    device.cmd_copy_image_to_buffer(commands, image.handle.raw, GENERAL, buffer.handle.raw, &region)
                };
            }
            (Place::Image(source, from), Place::Image(target, to)) => {
                let (src_subresource, src_offset, size) = source.copy_box(*from, extent);
                let (dst_subresource, dst_offset, _) = target.copy_box(*to, extent);
                let region = [vk::ImageCopy { src_subresource, src_offset, dst_subresource, dst_offset, extent: size }];
                // SAFETY: see `Encoder`.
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
    let (image_subresource, image_offset, image_extent) = image.copy_box(origin, extent);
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

/// The buffer, offset and size of a box that is one row of whole 32-bit words.
fn whole_words(place: &Place, extent: Extent) -> Option<(&Arc<Buffer>, u64, u64)> {
    match (place, extent) {
        (Place::Buffer(buffer, layout), Extent([bytes, 1, 1])) if (layout.offset | bytes).is_multiple_of(4) => {
            Some((buffer, layout.offset, bytes))
        }
        _ => None,
    }
}
