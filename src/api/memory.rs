//! What all memory objects share: queries, lifetime, unmapping and migration.

use clutch_names::va_api::CL_MEM_VA_API_MEDIA_SURFACE_INTEL;

use super::external_memory::{VULKAN_PARAMETERS, export_parameter};
use super::handle::reference_count;
use super::memory_checks::check_migration_flags;
use super::params::require_callback;
use super::prelude::*;
use crate::runtime::callbacks;
use crate::runtime::memory::Kind;
use crate::runtime::memory::image::object_type;

#[entry_point(clRetainMemObject)]
fn retain_mem_object(mem: Handle<Mem>) -> Result<()> {
    mem.retain()?;
    mem.get()?.note_retained();
    Ok(())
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
        CL_MEM_SIZE => info.value(mem.levels().map(|level| level.bytes as usize).sum::<usize>()),
        CL_MEM_HOST_PTR => info.value(host_ptr),
        CL_MEM_MAP_COUNT => info.value(mem.mappings.count() as cl_uint),
        CL_MEM_REFERENCE_COUNT => info.value(reference_count(&mem)),
        CL_MEM_CONTEXT => info.value(Handle::of(&mem.context)),
        CL_MEM_ASSOCIATED_MEMOBJECT => info.value(Handle::of_some(mem.parent.as_ref())),
        CL_MEM_OFFSET => info.value(mem.parent.as_ref().map_or(0, |parent| mem.offset - parent.offset) as usize),
        CL_MEM_USES_SVM_POINTER => info.flag(mem.context.svm.find(host_ptr as u64, 1).is_some()),
        CL_MEM_VA_API_MEDIA_SURFACE_INTEL => info.value::<usize>(mem.video_link()?.surface_address),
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
