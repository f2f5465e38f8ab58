//! Host memory that a GPU can copy to and from directly, got as programs get it: by mapping a buffer.

use std::{ptr, slice};

use anyhow::Result;
use gl_sharing::Cl;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, cl_map_flags};

/// Runs `body` on the values of `buffer`, mapped.
pub fn mapped<T, R>(
    cl: &Cl,
    buffer: &Buffer<T>,
    flags: cl_map_flags,
    body: impl FnOnce(&mut [T]) -> Result<R>,
) -> Result<R> {
    let (bytes, mut start) = (buffer.size()?, ptr::null_mut());
    // SAFETY: the map blocks, and gives the whole buffer until it is unmapped.
    unsafe {
        cl.queue.enqueue_map_buffer(buffer, CL_BLOCKING, flags, 0, bytes, &mut start, &[])?;
        let result = body(slice::from_raw_parts_mut(start.cast(), bytes / size_of::<T>()));
        cl.queue.enqueue_unmap_mem_object(buffer.get(), start, &[])?;
        cl.finish().and(result)
    }
}

/// Runs `body` on two ranges of pinned memory: a copy of `values`, and as many zeros.
pub fn with_pinned(cl: &Cl, values: &[u64], body: impl FnOnce(&[u64], &mut [u64]) -> Result<()>) -> Result<()> {
    // SAFETY: there is no host pointer.
    let pinned = || unsafe { Buffer::create(&cl.context, CL_MEM_ALLOC_HOST_PTR, values.len(), ptr::null_mut()) };
    mapped(cl, &pinned()?, CL_MAP_READ | CL_MAP_WRITE, |source| {
        mapped(cl, &pinned()?, CL_MAP_READ | CL_MAP_WRITE, |target| {
            source.copy_from_slice(values);
            target.fill(0);
            body(source, target)
        })
    })
}
