//! Creating buffers and sub-buffers.

use super::external_memory::{Request, read_properties};
use super::memory_checks::{
    check_flags, check_gets_contents, check_host_ptr, check_is_buffer, check_size, inherit_flags,
};
use super::prelude::*;
use crate::runtime::memory::Kind;

/// The address of a buffer on each device of its context (`cl_ext_buffer_device_address`).
pub fn device_addresses(mem: &Mem) -> Result<Vec<u64>> {
    let root = mem.parent.as_deref().unwrap_or(mem);
    let asked = root.properties.windows(2).any(|pair| pair == [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, CL_TRUE.into()]);
    ensure!(asked, CL_INVALID_OPERATION, "the buffer was not created with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT");
    let context = &mem.context;
    (0..context.devices.len()).map(|slot| Ok(context.addresses.publish(&mem.storage, slot)? + mem.offset)).collect()
}

#[entry_point(clCreateBuffer)]
fn create_buffer(context: Handle<Context>, flags: cl_mem_flags, size: u64, host_ptr: HostPtr) -> Result<Handle<Mem>> {
    create_buffer_with_properties(context, Properties::default(), flags, size, host_ptr)
}

#[entry_point(clCreateBufferWithProperties)]
fn create_buffer_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_mem_properties>,
    flags: cl_mem_flags,
    size: u64,
    host_ptr: HostPtr,
) -> Result<Handle<Mem>> {
    let context = context.get()?;
    let properties = read_properties(properties, &[CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT])?;
    let has_address = properties.value(CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT).unwrap_or(0);
    ensure!(
        has_address <= CL_TRUE.into(),
        CL_INVALID_PROPERTY,
        "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT is {has_address:#x}"
    );
    check_flags(flags)?;
    let external = Request::new(&context, &properties, flags)?;
    check_size(&context, size)?;
    check_host_ptr(&context, flags, host_ptr)?;
    if flags & CL_MEM_USE_HOST_PTR != 0 && context.svm.find(host_ptr.address(), 1).is_some() {
        let within = context.svm.find(host_ptr.address(), size).is_some();
        ensure!(within, CL_INVALID_BUFFER_SIZE, "the buffer is larger than the shared virtual memory that it uses");
    }
    let mut buffer = match external {
        Some(request) => request.buffer(&context, flags, size)?,
        None => {
            check_gets_contents(flags).and_then(|()| Mem::buffer(&context, flags, size, host_ptr.memory(size).ok()))?
        }
    };
    buffer.properties = properties.words;
    Ok(Handle::give(Arc::new(buffer)))
}

#[entry_point(clCreateSubBuffer)]
fn create_sub_buffer(
    buffer: Handle<Mem>,
    flags: cl_mem_flags,
    create_type: cl_buffer_create_type,
    region: In<cl_buffer_region>,
) -> Result<Handle<Mem>> {
    let parent = buffer.get()?;
    check_is_buffer(&parent)?;
    ensure!(parent.parent.is_none(), CL_INVALID_MEM_OBJECT, "the buffer is a sub-buffer itself");
    let flags = inherit_flags(flags, &parent)?;
    ensure!(
        create_type == CL_BUFFER_CREATE_TYPE_REGION,
        CL_INVALID_VALUE,
        "{} is not a way to create one",
        named(create_type)
    );
    let region = region.require("buffer_create_info")?;
    let (origin, size) = (region.origin as u64, region.size as u64);
    ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the size is 0");
    let inside = origin.checked_add(size).is_some_and(|end| end <= parent.bytes);
    ensure!(inside, CL_INVALID_VALUE, "{size} bytes at {origin} lie outside the buffer's {}", parent.bytes);
    let aligned = parent.context.devices.iter().any(|device| origin.is_multiple_of(device.base_alignment()));
    ensure!(aligned, CL_MISALIGNED_SUB_BUFFER_OFFSET, "{origin} is not a multiple of CL_DEVICE_MEM_BASE_ADDR_ALIGN");
    Ok(Handle::give(Arc::new(parent.derive(flags, Kind::Buffer, origin, size))))
}
