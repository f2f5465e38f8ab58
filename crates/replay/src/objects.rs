//! The capture's memory objects on the driver that replays it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;

use anyhow::{Context, Result, ensure};
use cl3::memory;
use clutch_capture_format::{Id, Image, Shape, Span};
use opencl_sys::*;

use crate::driver::{Driver, Owned, Status};
use crate::shared_memory::{Shared, SharedMemory};

struct Memory {
    handle: Owned,
    /// 1 for a buffer.
    texel_bytes: u64,
    image: Option<Image>,
    /// What an origin in an image is offset by, to name a level of a mipmap.
    level: [usize; 4],
    shared: Option<Shared>,
}

pub struct Objects<'a> {
    driver: &'a Driver,
    memories: BTreeMap<Id, Memory>,
    /// By captured address. A buffer stays here until its address is used again, as pointers to it may outlive it.
    addresses: BTreeMap<u64, Shared>,
    shared: SharedMemory<'a>,
}

impl<'a> Objects<'a> {
    pub fn new(driver: &'a Driver) -> Self {
        Self { driver, memories: BTreeMap::new(), addresses: BTreeMap::new(), shared: SharedMemory::new(driver) }
    }

    fn get(&self, id: Id) -> Result<&Memory> {
        self.memories.get(&id).with_context(|| format!("the capture has no memory object {id}"))
    }

    pub fn handle(&self, id: Id) -> Result<cl_mem> {
        Ok(self.get(id)?.handle.raw)
    }

    pub fn image(&self, id: Id) -> Option<&Image> {
        self.memories.get(&id)?.image.as_ref()
    }

    /// The origin of a box as the driver takes it. Only a mipmap's has a fourth number.
    pub fn origin(&self, span: &Span) -> Result<[usize; 4]> {
        let mut origin = self.get(span.object)?.level;
        origin.iter_mut().zip(span.origin).for_each(|(level, coordinate)| *level |= coordinate as usize);
        Ok(origin)
    }

    /// The size of a box on the host.
    pub fn bytes(&self, span: &Span) -> Result<u64> {
        let memory = self.get(span.object)?;
        let is_row = span.shape != Shape::Linear || span.region[1..] == [1, 1];
        let bytes = span.region.iter().try_fold(memory.texel_bytes, |bytes, &side| bytes.checked_mul(side));
        bytes.filter(|_| is_row).context("the capture has an impossible box")
    }

    pub fn pointer(&self, id: Id, offset: u64) -> Result<*mut c_void> {
        let shared = self.get(id)?.shared.filter(|shared| offset <= shared.bytes);
        let shared = shared.with_context(|| format!("object {id} has no address {offset} bytes in"))?;
        Ok(shared.pointer.wrapping_byte_add(offset as usize))
    }

    /// The allocations in which the buffers that have addresses lie.
    pub fn pointers(&self) -> Vec<*mut c_void> {
        self.shared.allocations()
    }

    /// Makes each aligned word that points into a captured buffer point to the same place now. `offset` is where
    /// `data` starts in its object.
    pub fn relocate(&self, data: &mut [u8], offset: u64) {
        if self.addresses.is_empty() {
            return;
        }
        let aligned = data.get_mut((offset.wrapping_neg() % 8) as usize..).unwrap_or_default();
        for word in aligned.as_chunks_mut().0 {
            let address = u64::from_ne_bytes(*word);
            if let Some((start, shared)) = self.addresses.range(..=address).next_back()
                && address - start <= shared.bytes
            {
                *word = (shared.pointer as u64 + (address - start)).to_ne_bytes();
            }
        }
    }

    /// Likewise for the data of a box.
    pub fn relocate_box(&self, data: &mut [u8], span: &Span) {
        let ([x, y, z], [width, height, _], [row_pitch, slice_pitch]) = (span.origin, span.region, span.pitches());
        if span.shape == Shape::Texels || width == 0 || height == 0 {
            return;
        }
        for (index, row) in (0..).zip(data.chunks_mut(width as usize)) {
            // Only the low bits of an offset matter, and they keep the sum of a damaged capture's numbers small.
            let (rows, slices) = (y % 8 + index % height, z % 8 + index / height);
            self.relocate(row, x % 8 + rows * (row_pitch % 8) + slices * (slice_pitch % 8));
        }
    }

    fn add(&mut self, id: Id, made: Result<cl_mem, cl_int>, what: &str) -> Result<&mut Memory> {
        let handle = Owned::new(made, memory::release_mem_object, what)?;
        ensure!(!self.memories.contains_key(&id), "the capture creates it twice");
        Ok(self.memories.entry(id).or_insert(Memory {
            handle,
            texel_bytes: 1,
            image: None,
            level: [0; 4],
            shared: None,
        }))
    }

    /// A buffer over shared virtual memory that the caller keeps alive, or one with memory of its own.
    fn add_buffer(&mut self, id: Id, bytes: u64, pointer: *mut c_void) -> Result<&mut Memory> {
        let flags = if pointer.is_null() { CL_MEM_READ_WRITE } else { CL_MEM_USE_HOST_PTR };
        // SAFETY: the pointer is null, or to that many bytes.
        let made = unsafe { memory::create_buffer(self.driver.context.raw, flags, bytes as usize, pointer) };
        self.add(id, made, "make a buffer")
    }

    pub fn create_buffer(&mut self, id: Id, bytes: u64, address: Option<u64>) -> Result<()> {
        let Some(captured_address) = address else { return self.add_buffer(id, bytes, ptr::null_mut()).map(drop) };
        let shared = self.shared.allocate(bytes)?;
        self.add_buffer(id, bytes, shared.pointer)?.shared = Some(shared);
        // What lay there is gone, though the capture may not have said so yet.
        self.addresses.extract_if(captured_address..captured_address.saturating_add(bytes), |_, _| true).for_each(drop);
        self.addresses.insert(captured_address, shared);
        Ok(())
    }

    pub fn create_sub_buffer(&mut self, id: Id, parent: Id, offset: u64, bytes: u64) -> Result<()> {
        // Unlike a sub-buffer, this may start anywhere.
        if self.get(parent)?.shared.is_some() {
            self.pointer(parent, offset.saturating_add(bytes))?;
            return self.add_buffer(id, bytes, self.pointer(parent, offset)?).map(drop);
        }
        let region = cl_buffer_region { origin: offset as usize, size: bytes as usize };
        let (parent, kind) = (self.handle(parent)?, CL_BUFFER_CREATE_TYPE_REGION);
        // SAFETY: the information is of the kind that is named.
        let made = unsafe { memory::create_sub_buffer(parent, 0, kind, (&raw const region).cast()) };
        self.add(id, made, "make a sub-buffer").map(drop)
    }

    pub fn create_image(&mut self, id: Id, image: Image, num_mip_levels: u32) -> Result<()> {
        let format =
            cl_image_format { image_channel_order: image.channel_order, image_channel_data_type: image.channel_type };
        let [image_width, image_height, depth] = image.size.map(|side| side as usize);
        let desc = cl_image_desc {
            image_type: image.image_type,
            image_width,
            image_height,
            image_depth: depth,
            image_array_size: depth,
            image_row_pitch: image.parent.map_or(0, |(_, row_pitch)| row_pitch as usize),
            image_slice_pitch: 0,
            num_mip_levels,
            num_samples: 0,
            buffer: image.parent.map_or(Ok(ptr::null_mut()), |(parent, _)| self.handle(parent))?,
        };
        // SAFETY: there is no host pointer, and the parent is a live object.
        let made =
            unsafe { memory::create_image(self.driver.context.raw, image.flags, &format, &desc, ptr::null_mut()) };
        let memory = self.add(id, made, "make an image")?;
        let texel = memory::get_image_info(memory.handle.raw, CL_IMAGE_ELEMENT_SIZE).cl("describe an image")?;
        (memory.texel_bytes, memory.image) = (usize::from(texel) as u64, Some(image));
        Ok(())
    }

    pub fn create_level(&mut self, id: Id, parent: Id, level: u32) -> Result<()> {
        let Memory { handle, texel_bytes, image, .. } = self.get(parent)?;
        let (handle, texel_bytes, image) = (handle.raw, *texel_bytes, image.clone().context("its parent is no image")?);
        let axis = match image.image_type {
            CL_MEM_OBJECT_IMAGE1D => 1,
            CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D => 2,
            _ => 3,
        };
        // SAFETY: the parent is a live object.
        let retained = unsafe { memory::retain_mem_object(handle) };
        let memory = self.add(id, retained.map(|()| handle), "keep an image")?;
        (memory.texel_bytes, memory.image, memory.level[axis]) = (texel_bytes, Some(image), level as usize);
        Ok(())
    }

    pub fn create_pipe(&mut self, id: Id, packet_bytes: u32, max_packets: u32) -> Result<()> {
        // SAFETY: the context is valid.
        let made = unsafe { memory::create_pipe(self.driver.context.raw, 0, packet_bytes, max_packets) };
        self.add(id, made, "make a pipe").map(drop)
    }

    pub fn destroy(&mut self, id: Id) {
        if let Some(shared) = self.memories.remove(&id).and_then(|memory| memory.shared) {
            self.shared.free(shared);
        }
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        while let Some((&newest, _)) = self.memories.last_key_value() {
            self.destroy(newest);
        }
    }
}
