//! Pipes.

use super::memory_checks::fits;
use super::prelude::*;
use crate::runtime::device::MAX_PIPE_PACKET_BYTES;
use crate::runtime::memory::Kind;

#[entry_point(clCreatePipe)]
fn create_pipe(
    context: Handle<Context>,
    flags: cl_mem_flags,
    packet_size: cl_uint,
    max_packets: cl_uint,
    properties: Properties<cl_pipe_properties>,
) -> Result<Handle<Mem>> {
    let context = context.get()?;
    ensure!(
        context.devices.iter().any(|device| device.has_feature("pipes")),
        CL_INVALID_OPERATION,
        "no device has pipes"
    );
    let allowed = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;
    ensure!(flags & !allowed == 0, CL_INVALID_VALUE, "{flags:#x} are not the flags of a pipe");
    let properties = properties.to_vec();
    ensure!(properties.len() <= 1, CL_INVALID_VALUE, "a pipe has no properties");
    let valid = (1..=MAX_PIPE_PACKET_BYTES).contains(&packet_size) && max_packets > 0;
    let valid = valid && fits(&context, Mem::pipe_bytes(packet_size, max_packets));
    ensure!(valid, CL_INVALID_PIPE_SIZE, "{max_packets} packets of {packet_size} bytes are none or too many");
    let mut pipe = Mem::pipe(&context, if flags == 0 { allowed } else { flags }, packet_size, max_packets)?;
    pipe.properties = vec![0; properties.len()];
    Ok(Handle::give(Arc::new(pipe)))
}

#[entry_point(clGetPipeInfo)]
fn get_pipe_info(pipe: Handle<Mem>, name: cl_pipe_info, info: Info) -> Result<Answered> {
    let pipe = pipe.get()?;
    let Kind::Pipe { packet_bytes, max_packets } = pipe.kind else {
        bail!(CL_INVALID_MEM_OBJECT, "the memory object is not a pipe")
    };
    match name {
        CL_PIPE_PACKET_SIZE => info.value::<cl_uint>(packet_bytes),
        CL_PIPE_MAX_PACKETS => info.value::<cl_uint>(max_packets),
        CL_PIPE_PROPERTIES => info.list(&pipe.properties),
        _ => info.unknown(name),
    }
}
