//! The capture's actions as OpenCL commands. Each function returns its command's event.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::ptr::{self, null};

use anyhow::{Context, Result, ensure};
use cl3::command_queue::*;
use cl3::{event, kernel, sampler};
use clutch_capture_format::{Arg, Id, Launch, Shape, Span};
use opencl_sys::{CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_TRUE, cl_context, cl_event, cl_int, cl_kernel, cl_sampler};

use crate::driver::{Driver, Owned, Status, sizes};
use crate::objects::Objects;

pub struct Commands<'a> {
    driver: &'a Driver,
    pub objects: Objects<'a>,
    /// By the numbers that they were made from.
    samplers: HashMap<Vec<u64>, Owned>,
}

fn enqueued(event: Result<cl_event, cl_int>, what: &str) -> Result<Owned> {
    Owned::new(event, event::release_event, what)
}

impl<'a> Commands<'a> {
    pub fn new(driver: &'a Driver) -> Self {
        Self { driver, objects: Objects::new(driver), samplers: HashMap::new() }
    }

    pub fn write(&self, span: &Span, data: &[u8]) -> Result<Owned> {
        // SAFETY: a write only reads the memory.
        unsafe { self.transfer(span, ptr::from_ref(data).cast_mut(), true) }
    }

    pub fn read(&self, span: &Span, data: &mut [u8]) -> Result<Owned> {
        // SAFETY: the memory is writable.
        unsafe { self.transfer(span, data, false) }
    }

    /// # Safety
    /// `data` must be readable for a write, and writable for a read.
    unsafe fn transfer(&self, span: &Span, data: *mut [u8], writes: bool) -> Result<Owned> {
        let (needed, bytes, host) = (self.objects.bytes(span)?, data.len(), data.cast::<c_void>());
        ensure!(needed == bytes as u64, "the driver takes {needed} bytes for what the capture has in {bytes}");
        let (queue, memory) = (self.driver.queue.raw, self.objects.handle(span.object)?);
        let (origin, region, [rows, slices]) = (self.objects.origin(span)?, sizes(span.region), sizes(span.pitches()));
        let (offset, origin, region, zero) = (origin[0], origin.as_ptr(), region.as_ptr(), [0; 3].as_ptr());
        // SAFETY: the memory has the size of the box, and the calls block.
        let event = unsafe {
            match (span.shape, writes) {
                (Shape::Linear, true) => enqueue_write_buffer(queue, memory, CL_TRUE, offset, bytes, host, 0, null()),
                (Shape::Linear, false) => enqueue_read_buffer(queue, memory, CL_TRUE, offset, bytes, host, 0, null()),
                (Shape::Rect { .. }, true) => enqueue_write_buffer_rect(
                    queue,
                    memory,
                    CL_TRUE,
                    origin,
                    zero,
                    region,
                    rows,
                    slices,
                    0,
                    0,
                    host,
                    0,
                    null(),
                ),
                (Shape::Rect { .. }, false) => enqueue_read_buffer_rect(
                    queue,
                    memory,
                    CL_TRUE,
                    origin,
                    zero,
                    region,
                    rows,
                    slices,
                    0,
                    0,
                    host,
                    0,
                    null(),
                ),
                (Shape::Texels, true) => {
                    enqueue_write_image(queue, memory, CL_TRUE, origin, region, 0, 0, host, 0, null())
                }
                (Shape::Texels, false) => {
                    enqueue_read_image(queue, memory, CL_TRUE, origin, region, 0, 0, host, 0, null())
                }
            }
        };
        enqueued(event, if writes { "write" } else { "read" })
    }

    pub fn copy(&self, source: &Span, target: &Span) -> Result<Owned> {
        let (queue, from, to) =
            (self.driver.queue.raw, self.objects.handle(source.object)?, self.objects.handle(target.object)?);
        let (origins, region) =
            ([self.objects.origin(source)?, self.objects.origin(target)?], sizes(source.copied_region(target)));
        let [from_offset, to_offset, bytes] = [origins[0][0], origins[1][0], region[0]];
        let [from_origin, to_origin, region] = [origins[0].as_ptr(), origins[1].as_ptr(), region.as_ptr()];
        let ([from_rows, from_slices], [to_rows, to_slices]) = (sizes(source.pitches()), sizes(target.pitches()));
        // SAFETY: each pointer is to as many coordinates as its object has, which the driver checks.
        let event = unsafe {
            match (source.shape, target.shape) {
                (Shape::Linear, Shape::Linear) => {
                    enqueue_copy_buffer(queue, from, to, from_offset, to_offset, bytes, 0, null())
                }
                (Shape::Texels, Shape::Texels) => {
                    enqueue_copy_image(queue, from, to, from_origin, to_origin, region, 0, null())
                }
                (Shape::Texels, _) => {
                    enqueue_copy_image_to_buffer(queue, from, to, from_origin, region, to_offset, 0, null())
                }
                (_, Shape::Texels) => {
                    enqueue_copy_buffer_to_image(queue, from, to, from_offset, to_origin, region, 0, null())
                }
                _ => enqueue_copy_buffer_rect(
                    queue,
                    from,
                    to,
                    from_origin,
                    to_origin,
                    region,
                    from_rows,
                    from_slices,
                    to_rows,
                    to_slices,
                    0,
                    null(),
                ),
            }
        };
        enqueued(event, "copy")
    }

    pub fn fill(&self, buffer: Id, offset: u64, bytes: u64, pattern: &[u8]) -> Result<Owned> {
        let (queue, buffer, [offset, bytes]) =
            (self.driver.queue.raw, self.objects.handle(buffer)?, sizes([offset, bytes]));
        // SAFETY: the pattern is given with its size, and the driver copies it.
        let event = unsafe {
            enqueue_fill_buffer(queue, buffer, pattern.as_ptr().cast(), pattern.len(), offset, bytes, 0, null())
        };
        enqueued(event, "fill")
    }

    pub fn launch(&mut self, kernel: cl_kernel, launch: &Launch) -> Result<Owned> {
        ensure!(launch.dimensions <= 3, "the capture has a range of {} dimensions", launch.dimensions);
        for (index, arg) in (0..).zip(&launch.args) {
            self.set_arg(kernel, index, arg).with_context(|| format!("argument {index} of {:?}", launch.kernel))?;
        }
        let pointers = self.objects.pointers();
        if !pointers.is_empty() {
            let (bytes, list) = (size_of_val(&*pointers), pointers.as_ptr().cast());
            // SAFETY: the list is given with its size.
            unsafe { kernel::set_kernel_exec_info(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, bytes, list) }
                .cl("pass pointers")?;
        }
        let (offset, global, local) = (sizes(launch.offset), sizes(launch.global), launch.local.map(sizes));
        let (offset, global, local) =
            (offset.as_ptr(), global.as_ptr(), local.as_ref().map_or(null(), |local| local.as_ptr()));
        // SAFETY: each array has three dimensions. The kernel is as safe as it was in the program.
        let event = unsafe {
            enqueue_nd_range_kernel(self.driver.queue.raw, kernel, launch.dimensions, offset, global, local, 0, null())
        };
        enqueued(event, &format!("launch {:?}", launch.kernel))
    }

    fn set_arg(&mut self, kernel: cl_kernel, index: u32, arg: &Arg) -> Result<()> {
        let handle = |handle: *mut c_void| handle.addr().to_ne_bytes().to_vec();
        let value = match *arg {
            Arg::Value(ref bytes) => {
                let mut bytes = bytes.clone();
                self.objects.relocate(&mut bytes, 0);
                bytes
            }
            Arg::Memory(id) => handle(self.objects.handle(id)?),
            Arg::Null => handle(ptr::null_mut()),
            Arg::Sampler { normalized, addressing_mode, filter_mode } => {
                let make = |context| sampler::create_sampler(context, normalized.into(), addressing_mode, filter_mode);
                handle(self.sampler(vec![normalized.into(), addressing_mode.into(), filter_mode.into()], make)?)
            }
            Arg::SamplerWith(ref properties) => {
                // The list ends even if the capture's has half a pair.
                let list = [&properties[..], &[0; 2]].concat();
                handle(
                    self.sampler(list.clone(), |context| {
                        sampler::create_sampler_with_properties(context, list.as_ptr())
                    })?,
                )
            }
            Arg::Pointer { buffer, offset } => {
                let pointer = self.objects.pointer(buffer, offset)?;
                // SAFETY: the pointer is into shared virtual memory.
                return unsafe { kernel::set_kernel_arg_svm_pointer(kernel, index, pointer) }.cl("set it");
            }
            Arg::Local { bytes } => {
                // SAFETY: a local argument has no value.
                return unsafe { kernel::set_kernel_arg(kernel, index, bytes as usize, null()) }.cl("set it");
            }
        };
        // SAFETY: the value is given with its size, and is of the kind that the captured kernel took.
        unsafe { kernel::set_kernel_arg(kernel, index, value.len(), value.as_ptr().cast()) }.cl("set it")
    }

    fn sampler(
        &mut self,
        key: Vec<u64>,
        make: impl FnOnce(cl_context) -> Result<cl_sampler, cl_int>,
    ) -> Result<cl_sampler> {
        Ok(match self.samplers.entry(key) {
            Entry::Occupied(known) => known.get().raw,
            Entry::Vacant(room) => {
                room.insert(Owned::new(make(self.driver.context.raw), sampler::release_sampler, "make a sampler")?).raw
            }
        })
    }
}
