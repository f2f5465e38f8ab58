//! Creating, querying and draining command queues.

use clutch_vulkan::Priority;

use super::device::QUEUE_FLAGS;
use super::handle::reference_count;
use super::params::distinct_pairs;
use super::prelude::*;

const DEVICE_QUEUE_FLAGS: cl_command_queue_properties = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

fn check_flags(flags: cl_command_queue_properties) -> Result<()> {
    ensure!(flags & !(QUEUE_FLAGS | DEVICE_QUEUE_FLAGS) == 0, CL_INVALID_VALUE, "{flags:#x} has unknown queue flags");
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let consistent = flags & DEVICE_QUEUE_FLAGS == 0 || flags & on_device == on_device;
    ensure!(consistent, CL_INVALID_VALUE, "a device queue must be on the device and out of order");
    ensure!(flags & DEVICE_QUEUE_FLAGS == 0, CL_INVALID_QUEUE_PROPERTIES, "there are no device queues");
    Ok(())
}

#[entry_point(clCreateCommandQueue)]
fn create_command_queue(
    context: Handle<Context>,
    device: Handle<Device>,
    flags: cl_command_queue_properties,
) -> Result<Handle<Queue>> {
    let context = context.get()?;
    let slot = context.slot(&device.get()?)?;
    check_flags(flags)?;
    Ok(Handle::give(Queue::new(context, slot, flags, Priority::default(), Vec::new())))
}

#[entry_point(clCreateCommandQueueWithProperties)]
fn create_command_queue_with_properties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<cl_queue_properties>,
) -> Result<Handle<Queue>> {
    let context = context.get()?;
    let slot = context.slot(&device.get()?)?;
    let properties = properties.to_vec();
    let (mut flags, mut sized, mut priority) = (0, false, Priority::default());
    for &[name, value] in distinct_pairs(&properties, CL_INVALID_VALUE)? {
        match name.try_into() {
            Ok(CL_QUEUE_PROPERTIES) => flags = value,
            Ok(CL_QUEUE_SIZE) => sized = true,
            _ if name == CL_QUEUE_PRIORITY_KHR => {
                priority = match value.try_into() {
                    Ok(CL_QUEUE_PRIORITY_HIGH_KHR) => Priority::High,
                    Ok(CL_QUEUE_PRIORITY_MED_KHR) => Priority::Medium,
                    Ok(CL_QUEUE_PRIORITY_LOW_KHR) => Priority::Low,
                    _ => bail!(CL_INVALID_VALUE, "{value:#x} is not a queue priority"),
                }
            }
            _ => bail!(CL_INVALID_VALUE, "{} is not a queue property", named(name)),
        }
    }
    check_flags(flags)?;
    ensure!(!sized, CL_INVALID_VALUE, "only a device queue has a size");
    Ok(Handle::give(Queue::new(context, slot, flags, priority, properties)))
}

#[entry_point(clRetainCommandQueue)]
fn retain_command_queue(queue: Handle<Queue>) -> Result<()> {
    queue.retain()
}

#[entry_point(clReleaseCommandQueue)]
fn release_command_queue(queue: Handle<Queue>) -> Result<()> {
    flush(queue)?;
    queue.release()
}

#[entry_point(clGetCommandQueueInfo)]
fn get_command_queue_info(queue: Handle<Queue>, name: cl_command_queue_info, info: Info) -> Result<Answered> {
    let queue = queue.get()?;
    match name {
        CL_QUEUE_CONTEXT => info.value(Handle::of(&queue.context)),
        CL_QUEUE_DEVICE => info.value(Handle::of(queue.device())),
        CL_QUEUE_REFERENCE_COUNT => info.value(reference_count(&queue)),
        CL_QUEUE_PROPERTIES => info.value::<cl_command_queue_properties>(queue.flags()),
        CL_QUEUE_PROPERTIES_ARRAY => info.list(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => info.value(Handle::<Queue>::default()),
        CL_QUEUE_SIZE => bail!(CL_INVALID_COMMAND_QUEUE, "only a device queue has a size"),
        _ => info.unknown(name),
    }
}

#[entry_point(clSetCommandQueueProperty)]
fn set_command_queue_property(
    queue: Handle<Queue>,
    flags: cl_command_queue_properties,
    enable: cl_bool,
    old_flags: Out<cl_command_queue_properties>,
) -> Result<()> {
    let queue = queue.get()?;
    check_flags(flags)?;
    let old = queue.flags();
    let new = if enable == CL_FALSE { old & !flags } else { old | flags };
    if (old ^ new) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
        queue.finish()?;
    }
    queue.set_flags(new);
    old_flags.set(old);
    Ok(())
}

#[entry_point(clFlush)]
fn flush(queue: Handle<Queue>) -> Result<()> {
    let queue = queue.get()?;
    queue.gpu().flush();
    queue.gpu().retire_if_due();
    Ok(())
}

#[entry_point(clFinish)]
fn finish(queue: Handle<Queue>) -> Result<()> {
    let queue = queue.get()?;
    queue.finish().inspect(|()| queue.context.gl.finish_releases())
}
