//! The rules for the flags and sizes of memory objects.

use clutch_compiler::abi::Access;

use super::pointers::check_on_host;
use super::prelude::*;
use crate::runtime::memory::{Kind, NO_KERNEL_WRITES};

pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
pub const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
pub const HOST_MEMORY: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub fn check_flags(flags: cl_mem_flags) -> Result<()> {
    ensure!(
        flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_MEMORY | CL_MEM_IMMUTABLE_EXT) == 0,
        CL_INVALID_VALUE,
        "{flags:#x} has unknown memory flags"
    );
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
        CL_MEM_IMMUTABLE_EXT | CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY,
        CL_MEM_IMMUTABLE_EXT | CL_MEM_HOST_WRITE_ONLY,
    ];
    let consistent = exclusive.iter().all(|group| (flags & group).count_ones() <= 1);
    ensure!(consistent, CL_INVALID_VALUE, "{flags:#x} has memory flags that exclude each other");
    Ok(())
}

/// Checks that there is a host pointer exactly if the flags call for one.
pub fn check_host_ptr(context: &Context, flags: cl_mem_flags, host_ptr: HostPtr) -> Result<()> {
    let wanted = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(
        wanted != host_ptr.is_null(),
        CL_INVALID_HOST_PTR,
        "host_ptr must be set exactly if the flags use or copy it"
    );
    check_on_host(context, host_ptr, CL_INVALID_HOST_PTR)
}

/// Checks that an object with memory of its own gets contents, if nothing can give it any later.
pub fn check_gets_contents(flags: cl_mem_flags) -> Result<()> {
    let valid = flags & CL_MEM_IMMUTABLE_EXT == 0 || flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(valid, CL_INVALID_VALUE, "an immutable object must use or copy host_ptr");
    Ok(())
}

/// Checks that a command may write to `mem`.
pub fn check_mutable(mem: &Mem) -> Result<()> {
    ensure!(mem.flags & CL_MEM_IMMUTABLE_EXT == 0, CL_INVALID_OPERATION, "the memory object is immutable");
    Ok(())
}

/// The flags of an object that is made from `parent`. It may narrow the parent's access, and inherits the rest.
pub fn inherit_flags(flags: cl_mem_flags, parent: &Mem) -> Result<cl_mem_flags> {
    let immutable = (flags | parent.flags) & CL_MEM_IMMUTABLE_EXT;
    check_flags(flags | immutable)?;
    ensure!(flags & HOST_MEMORY == 0, CL_INVALID_VALUE, "the host memory flags come from the parent");
    let (kernel, parent_kernel) = (flags & KERNEL_ACCESS, parent.flags & KERNEL_ACCESS);
    let (host, parent_host) = (flags & HOST_ACCESS, parent.flags & HOST_ACCESS);
    let narrows = (kernel == 0 || kernel == parent_kernel || parent_kernel & !CL_MEM_READ_WRITE == 0)
        && (host == 0 || host == parent_host || parent_host == 0 || host == CL_MEM_HOST_NO_ACCESS);
    ensure!(narrows, CL_INVALID_VALUE, "the flags {flags:#x} allow more than the parent's {:#x}", parent.flags);
    let or_inherited = |own: cl_mem_flags, inherited: cl_mem_flags| if own == 0 { inherited } else { own };
    let access = or_inherited(kernel | immutable, parent_kernel) | parent_kernel & CL_MEM_READ_ONLY;
    Ok(access | or_inherited(host, parent_host) | parent.flags & HOST_MEMORY)
}

/// What an image's format must allow, for these flags. Read-write access in one kernel is asked for separately.
pub fn kernel_access(flags: cl_mem_flags) -> Access {
    match flags {
        _ if flags & CL_MEM_KERNEL_READ_AND_WRITE != 0 => Access::ReadWrite,
        _ if flags & NO_KERNEL_WRITES != 0 => Access::Read,
        _ => Access::Write,
    }
}

/// Checks that the host may access `mem` as `CL_MAP_*` flags say.
pub fn check_host_access(mem: &Mem, access: cl_map_flags) -> Result<()> {
    let may_read = mem.flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) == 0;
    let may_write = mem.flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS) == 0;
    ensure!(may_read || access & CL_MAP_READ == 0, CL_INVALID_OPERATION, "the object's flags forbid the host to read");
    ensure!(
        may_write || access & !CL_MAP_READ == 0,
        CL_INVALID_OPERATION,
        "the object's flags forbid the host to write"
    );
    if access & !CL_MAP_READ == 0 { Ok(()) } else { check_mutable(mem) }
}

pub fn check_map_flags(flags: cl_map_flags) -> Result<()> {
    let valid = flags == CL_MAP_WRITE_INVALIDATE_REGION || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0;
    ensure!(valid, CL_INVALID_VALUE, "{flags:#x} is not a valid set of map flags");
    Ok(())
}

pub fn check_migration_flags(flags: cl_mem_migration_flags) -> Result<()> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} has unknown migration flags");
    Ok(())
}

/// Whether some device of the context can hold an object of this size.
pub fn fits(context: &Context, bytes: u64) -> bool {
    context.devices.iter().any(|device| bytes <= device.max_allocation_bytes())
}

pub fn check_size(context: &Context, size: u64) -> Result<()> {
    ensure!(
        size > 0 && fits(context, size),
        CL_INVALID_BUFFER_SIZE,
        "{size} is 0 or over CL_DEVICE_MAX_MEM_ALLOC_SIZE"
    );
    Ok(())
}

pub fn check_is_buffer(mem: &Mem) -> Result<()> {
    ensure!(matches!(mem.kind, Kind::Buffer), CL_INVALID_MEM_OBJECT, "the memory object is not a buffer");
    Ok(())
}
