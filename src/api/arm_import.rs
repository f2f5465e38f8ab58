//! `cl_arm_import_memory`: buffers over host memory or a dma-buf, which need no acquiring.

use std::io::{Seek, SeekFrom};

use clutch_vulkan::{HandleType, Import, Parameters};

use super::memory_checks::{KERNEL_ACCESS, check_flags, check_size};
use super::params::distinct_pairs;
use super::prelude::*;
use super::properties::Fd;

/// `CL_IMPORT_MEMORY_WHOLE_ALLOCATION_ARM`, as a size.
const WHOLE_ALLOCATION: u64 = u64::MAX;

#[entry_point(clImportMemoryARM)]
fn import_memory(
    context: Handle<Context>,
    flags: cl_mem_flags,
    properties: Properties<cl_import_properties_arm>,
    memory: HostPtr,
    size: u64,
) -> Result<Handle<Mem>> {
    let context = context.get()?;
    check_flags(flags)?;
    let allocates = flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(!allocates, CL_INVALID_VALUE, "imported memory is neither allocated nor copied");
    // The extension allows this flag, and gives it no effect.
    let flags = flags & !CL_MEM_USE_HOST_PTR;

    let (properties, mut is_dma_buf) = (properties.to_vec(), false);
    for &pair in distinct_pairs(&properties, CL_INVALID_PROPERTY)? {
        match pair {
            [CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM] => is_dma_buf = true,
            [CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_HOST_ARM]
            | [CL_IMPORT_TYPE_PROTECTED_ARM | CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM, 0] => {}
            [name, value] => {
                bail!(CL_INVALID_PROPERTY, "Clutch imports no memory with {} = {value:#x}", named(name as u64))
            }
        }
    }
    let extension = if is_dma_buf { "cl_arm_import_memory_dma_buf" } else { "cl_arm_import_memory_host" };
    let is_offered = context.devices.iter().all(|device| device.has_extension(extension));
    ensure!(is_offered, CL_INVALID_PROPERTY, "not all of the context's devices have {extension}");

    let buffer = if is_dma_buf {
        let mut fd = [0; size_of::<cl_int>()];
        memory.memory(fd.len() as u64)?.read(0, &mut fd);
        over_dma_buf(&context, flags, &Fd(cl_int::from_ne_bytes(fd)), size)?
    } else {
        let host = memory.memory(size)?;
        check_size(&context, size)?;
        Mem::over_host_memory(&context, flags, &host)?
    };
    Ok(Handle::give(Arc::new(buffer)))
}

/// The descriptor stays the application's.
fn over_dma_buf(context: &Arc<Context>, mut flags: cl_mem_flags, fd: &Fd, size: u64) -> Result<Mem> {
    let borrowed = fd.borrow()?;
    let whole = borrowed.try_clone_to_owned().and_then(|fd| std::fs::File::from(fd).seek(SeekFrom::End(0)));
    let whole = whole.map_err(|cause| error!(CL_INVALID_VALUE, "descriptor {} is no dma-buf: {cause}", fd.0))?;
    let size = if size == WHOLE_ALLOCATION { whole } else { size };
    check_size(context, size)?;
    ensure!(size <= whole, CL_INVALID_BUFFER_SIZE, "the dma-buf has {whole} bytes, not {size}");
    // SAFETY: `F_GETFL` only reads the flags of the open descriptor.
    if unsafe { libc::fcntl(fd.0, libc::F_GETFL) } & libc::O_ACCMODE == libc::O_RDONLY {
        flags = flags & !KERNEL_ACCESS | CL_MEM_READ_ONLY;
    }
    let import = Import { fd: borrowed, handle_type: HandleType::DmaBuf, parameters: Parameters::default() };
    Mem::borrowed(context, flags, size, &import)
}
