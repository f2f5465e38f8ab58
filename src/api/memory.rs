//! What all memory objects share: flags, queries, lifetime, unmapping and migration.

use clutch_compiler::abi::Access;

use super::external_memory::{VULKAN_PARAMETERS, export_parameter};
use super::handle::reference_count;
use super::params::require_callback;
use super::prelude::*;
use crate::runtime::callbacks;
use crate::runtime::memory::Kind;
use crate::runtime::memory::image::object_type;

pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
pub const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
pub const HOST_MEMORY: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub fn check_flags(flags: cl_mem_flags) -> Result<()> {
    ensure!(
        flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_MEMORY) == 0,
        CL_INVALID_VALUE,
        "{flags:#x} has unknown memory flags"
    );
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    let consistent = exclusive.iter().all(|group| (flags & group).count_ones() <= 1);
    ensure!(consistent, CL_INVALID_VALUE, "{flags:#x} has memory flags that exclude each other");
    Ok(())
}

/// Checks that there is a host pointer exactly if the flags call for one.
pub fn check_host_ptr(flags: cl_mem_flags, host_ptr: HostPtr) -> Result<()> {
    let wanted = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(
        wanted != host_ptr.is_null(),
        CL_INVALID_HOST_PTR,
        "host_ptr must be set exactly if the flags use or copy it"
    );
    Ok(())
}

/// The flags of an object that is made from `parent`. It may narrow the parent's access, and inherits the rest.
pub fn inherit_flags(flags: cl_mem_flags, parent: &Mem) -> Result<cl_mem_flags> {
    check_flags(flags)?;
    ensure!(flags & HOST_MEMORY == 0, CL_INVALID_VALUE, "the host memory flags come from the parent");
    let (kernel, parent_kernel) = (flags & KERNEL_ACCESS, parent.flags & KERNEL_ACCESS);
    let (host, parent_host) = (flags & HOST_ACCESS, parent.flags & HOST_ACCESS);
    let narrows = (kernel == 0 || kernel == parent_kernel || parent_kernel & !CL_MEM_READ_WRITE == 0)
        && (host == 0 || host == parent_host || parent_host == 0 || host == CL_MEM_HOST_NO_ACCESS);
    ensure!(narrows, CL_INVALID_VALUE, "the flags {flags:#x} allow more than the parent's {:#x}", parent.flags);
    let or_inherited = |own: cl_mem_flags, inherited: cl_mem_flags| if own == 0 { inherited } else { own };
    Ok(or_inherited(kernel, parent_kernel) | or_inherited(host, parent_host) | parent.flags & HOST_MEMORY)
}

/// What an image's format must allow, for these flags. Read-write access in one kernel is asked for separately.
pub fn kernel_access(flags: cl_mem_flags) -> Access {
    match flags {
        _ if flags & CL_MEM_KERNEL_READ_AND_WRITE != 0 => Access::ReadWrite,
        _ if flags & CL_MEM_READ_ONLY != 0 => Access::Read,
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
    Ok(())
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

#[entry_point(clRetainMemObject)]
fn retain_mem_object(mem: Handle<Mem>) -> Result<()> {
    mem.retain()
}

#[entry_point(clReleaseMemObject)]
fn release_mem_object(mem: Handle<Mem>) -> Result<()> {
    let object = mem.get()?;
    if reference_count(&object) == 1 {
        object.note_released();
    }
    drop(object);
    callbacks::releasing(|| mem.release())
}

#[entry_point(clSetMemObjectDestructorCallback)]
fn set_mem_object_destructor_callback(
    mem: Handle<Mem>,
    callback: Option<extern "C" fn(Handle<Mem>, UserData)>,
    user_data: UserData,
) -> Result<()> {
    let (object, callback) = (mem.get()?, require_callback(callback)?);
    object.destructors.add(Box::new(move || callback(mem, user_data)));
    Ok(())
}

#[entry_point(clGetMemObjectInfo)]
fn get_mem_object_info(mem: Handle<Mem>, name: cl_mem_info, info: Info) -> Result<Answered> {
    let mem = mem.get()?;
    let host_ptr = mem.host.as_ref().map_or(std::ptr::null_mut(), |host| host.as_ptr());
    match name {
        CL_MEM_TYPE => info.value::<cl_mem_object_type>(match &mem.kind {
            Kind::Buffer => CL_MEM_OBJECT_BUFFER,
            Kind::Image(image) => object_type(image.shape),
            Kind::Pipe { .. } => CL_MEM_OBJECT_PIPE,
        }),
        CL_MEM_FLAGS => info.value::<cl_mem_flags>(mem.flags),
        CL_MEM_SIZE => info.value(mem.bytes as usize),
        CL_MEM_HOST_PTR => info.value(host_ptr),
        CL_MEM_MAP_COUNT => info.value(mem.mappings.count() as cl_uint),
        CL_MEM_REFERENCE_COUNT => info.value(reference_count(&mem)),
        CL_MEM_CONTEXT => info.value(Handle::of(&mem.context)),
        CL_MEM_ASSOCIATED_MEMOBJECT => info.value(Handle::of_some(mem.parent.as_ref())),
        CL_MEM_OFFSET => info.value(mem.parent.as_ref().map_or(0, |parent| mem.offset - parent.offset) as usize),
        CL_MEM_USES_SVM_POINTER => info.flag(mem.context.svm.find(host_ptr as u64, 1).is_some()),
        CL_MEM_PROPERTIES => info.list(&mem.properties),
        CL_MEM_DEVICE_ADDRESS_EXT => info.list(&super::buffer::device_addresses(&mem)?),
        _ if VULKAN_PARAMETERS.contains(&name) => info.value(export_parameter(&mem, name)?),
        _ => info.unknown(name),
    }
}

#[entry_point(clEnqueueUnmapMemObject)]
fn enqueue_unmap_mem_object(
    queue: Handle<Queue>,
    mem: Handle<Mem>,
    mapped_ptr: *const u8,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let mem = enqueue.mem(mem)?;
    ensure!(!matches!(mem.kind, Kind::Pipe { .. }), CL_INVALID_MEM_OBJECT, "a pipe cannot be mapped");
    enqueue.submit(CL_COMMAND_UNMAP_MEM_OBJECT, Command::unmap(mem.mappings.remove(mapped_ptr)?, Some(mem.clone())))
}

#[entry_point(clEnqueueMigrateMemObjects)]
fn enqueue_migrate_mem_objects(
    queue: Handle<Queue>,
    mem_objects: List<Handle<Mem>>,
    flags: cl_mem_migration_flags,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let objects =
        mem_objects.required("mem_objects")?.iter().map(|&mem| enqueue.mem(mem)).collect::<Result<Vec<_>>>()?;
    check_migration_flags(flags)?;
    // Memory lives on devices, so moving it to the host would gain nothing.
    let command = if flags & CL_MIGRATE_MEM_OBJECT_HOST == 0 { Command::Migrate(objects) } else { Command::Marker };
    enqueue.submit(CL_COMMAND_MIGRATE_MEM_OBJECTS, command)
}
