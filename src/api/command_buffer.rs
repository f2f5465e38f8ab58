//! `cl_khr_command_buffer`: making, enqueueing and querying command buffers.

use super::handle::reference_count;
use super::params::distinct_pairs;
use super::prelude::*;
use crate::runtime::command_buffer::CommandBuffer;

/// The bindings have 0x1287 for this.
const CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR: cl_properties = 0x12B7;

pub const CAPABILITIES: cl_device_command_buffer_capabilities_khr =
    CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR;

/// Checks a value of either of the properties for assertions, and returns whether it limits the work-groups.
pub fn asserts_group_limits(value: cl_properties) -> Result<bool> {
    ensure!(
        value & !CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR == 0,
        CL_INVALID_VALUE,
        "{value:#x} has unknown assertions"
    );
    Ok(value != 0)
}

#[entry_point(clCreateCommandBufferKHR)]
fn create_command_buffer(
    queues: List<Handle<Queue>>,
    properties: Properties<cl_properties>,
) -> Result<Handle<CommandBuffer>> {
    let &[queue] = queues.required("queues")? else { bail!(CL_INVALID_VALUE, "a command buffer has one queue") };
    let (queue, properties) = (queue.get()?, properties.to_vec());
    let (mut flags, mut has_group_limits) = (0, false);
    for &[name, value] in distinct_pairs(&properties, CL_INVALID_VALUE)? {
        match name {
            CL_COMMAND_BUFFER_FLAGS_KHR => flags = value,
            CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR => has_group_limits = asserts_group_limits(value)?,
            _ => bail!(CL_INVALID_VALUE, "{} is not a property of command buffers", named(name)),
        }
    }
    let known = CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} has unknown command buffer flags");
    Ok(Handle::give(CommandBuffer::new(
        queue,
        properties,
        flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0,
        has_group_limits,
    )))
}

#[entry_point(clRetainCommandBufferKHR)]
fn retain_command_buffer(buffer: Handle<CommandBuffer>) -> Result<()> {
    buffer.retain()
}

#[entry_point(clReleaseCommandBufferKHR)]
fn release_command_buffer(buffer: Handle<CommandBuffer>) -> Result<()> {
    buffer.release()
}

#[entry_point(clFinalizeCommandBufferKHR)]
fn finalize_command_buffer(buffer: Handle<CommandBuffer>) -> Result<()> {
    buffer.get()?.finalize()
}

#[entry_point(clEnqueueCommandBufferKHR)]
fn enqueue_command_buffer(
    queues: List<Handle<Queue>>,
    buffer: Handle<CommandBuffer>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let buffer = buffer.get()?;
    let command = Command::Sequence(buffer.sequence()?);
    let queue = match *queues.optional("queues")? {
        [] => Handle::of(&buffer.queue),
        [queue] => queue,
        _ => bail!(CL_INVALID_VALUE, "a command buffer has one queue"),
    };
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let (queue, own) = (&enqueue.queue, &buffer.queue);
    ensure!(Arc::ptr_eq(queue.device(), own.device()), CL_INVALID_DEVICE, "the queue is of another device");
    ensure!(Arc::ptr_eq(&queue.context, &own.context), CL_INVALID_CONTEXT, "the queue is of another context");
    enqueue.submit(CL_COMMAND_COMMAND_BUFFER_KHR, command)
}

#[entry_point(clGetCommandBufferInfoKHR)]
fn get_command_buffer_info(
    buffer: Handle<CommandBuffer>,
    name: cl_command_buffer_info_khr,
    info: Info,
) -> Result<Answered> {
    let buffer = buffer.get()?;
    match name {
        CL_COMMAND_BUFFER_NUM_QUEUES_KHR => info.value::<cl_uint>(1),
        CL_COMMAND_BUFFER_QUEUES_KHR => info.value(Handle::of(&buffer.queue)),
        CL_COMMAND_BUFFER_CONTEXT_KHR => info.value(Handle::of(&buffer.queue.context)),
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => info.value(reference_count(&buffer)),
        CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => info.list(&buffer.properties),
        CL_COMMAND_BUFFER_STATE_KHR => info.value::<cl_command_buffer_state_khr>(match &*buffer.contents() {
            contents if !contents.is_finalized => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
            contents if !contents.is_complete() => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
            _ => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
        }),
        _ => info.unknown(name),
    }
}
