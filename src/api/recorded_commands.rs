//! Recording copies, fills and barriers into command buffers. Each is checked as the call that enqueues it does.

use super::prelude::*;
use super::{buffer_commands, image_commands, pointers, svm};
use crate::runtime::command_buffer::{CommandBuffer, MutableCommand};

/// The command buffer of a `clCommand...` call, once the arguments that all of those have are checked.
pub fn recording(
    buffer: Handle<CommandBuffer>,
    queue: Handle<Queue>,
    wait_list: List<cl_sync_point_khr>,
) -> Result<Arc<CommandBuffer>> {
    let buffer = buffer.get()?;
    ensure!(
        queue.is_null(),
        CL_INVALID_COMMAND_QUEUE,
        "command_queue must be null, as the command buffer has one queue"
    );
    let contents = buffer.contents();
    contents.check_is_recording()?;
    let is_valid = wait_list.consistent().is_some_and(|points| points.iter().all(|&point| contents.has_point(point)));
    ensure!(is_valid, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "the wait list is not one of this command buffer's points");
    drop(contents);
    Ok(buffer)
}

/// Defines entry points that have the common parameters around their own, and that record the command which the
/// expression makes for a context.
macro_rules! commands {
    ($($c_name:ident as $name:ident($($parameter:ident: $type:ident $(<$item:ty>)?),*) => |$context:pat_param| $command:expr;)*) => {$(
        #[entry_point($c_name)]
        fn $name(
            command_buffer: Handle<CommandBuffer>,
            queue: Handle<Queue>,
            properties: Properties<cl_properties>,
            $($parameter: $type $(<$item>)?,)*
            wait_list: List<cl_sync_point_khr>,
            sync_point: Out<cl_sync_point_khr>,
            mutable_handle: Out<Handle<MutableCommand>>,
        ) -> Result<()> {
            let command_buffer = recording(command_buffer, queue, wait_list)?;
            ensure!(properties.to_vec().len() <= 1, CL_INVALID_VALUE, "this command has no properties");
            ensure!(mutable_handle.is_null(), CL_INVALID_VALUE, "only a kernel's command is mutable");
            let $context = &command_buffer.queue.context;
            sync_point.set(command_buffer.record($command)?);
            Ok(())
        }
    )*};
}

commands! {
    clCommandBarrierWithWaitListKHR as barrier() => |_| Command::Marker;

    clCommandCopyBufferKHR as copy_buffer(
        source: Handle<Mem>, target: Handle<Mem>, source_offset: u64, target_offset: u64, size: u64
    ) => |context| buffer_commands::copy(context, (source, source_offset), (target, target_offset), size)?;

    clCommandCopyBufferRectKHR as copy_buffer_rect(
        source: Handle<Mem>, target: Handle<Mem>, source_origin: In<[u64; 3]>, target_origin: In<[u64; 3]>,
        region: In<[u64; 3]>, source_row: u64, source_slice: u64, target_row: u64, target_slice: u64
    ) => |context| buffer_commands::copy_rect(
        context,
        (source, source_origin, [source_row, source_slice]),
        (target, target_origin, [target_row, target_slice]),
        region,
    )?;

    clCommandFillBufferKHR as fill_buffer(
        buffer: Handle<Mem>, pattern: In<u8>, pattern_size: u64, offset: u64, size: u64
    ) => |context| buffer_commands::fill(context, (buffer, offset), (pattern, pattern_size), size)?;

    clCommandCopyImageKHR as copy_image(
        source: Handle<Mem>, target: Handle<Mem>, source_origin: In<[u64; 3]>, target_origin: In<[u64; 3]>,
        region: In<[u64; 3]>
    ) => |context| image_commands::copy(context, (source, source_origin), (target, target_origin), region)?;

    clCommandCopyImageToBufferKHR as copy_image_to_buffer(
        image: Handle<Mem>, buffer: Handle<Mem>, origin: In<[u64; 3]>, region: In<[u64; 3]>, offset: u64
    ) => |context| image_commands::copy_to_buffer(context, (image, origin), (buffer, offset), region)?;

    clCommandCopyBufferToImageKHR as copy_buffer_to_image(
        buffer: Handle<Mem>, image: Handle<Mem>, offset: u64, origin: In<[u64; 3]>, region: In<[u64; 3]>
    ) => |context| image_commands::copy_from_buffer(context, (buffer, offset), (image, origin), region)?;

    clCommandFillImageKHR as fill_image(
        image: Handle<Mem>, color: In<[u32; 4]>, origin: In<[u64; 3]>, region: In<[u64; 3]>
    ) => |context| image_commands::fill(context, (image, origin), color, region)?;

    clCommandSVMMemcpyKHR as svm_memcpy(target: HostPtr, source: HostPtr, size: u64) => |context| {
        // Only a device with system SVM takes the host's own pointers here. A context with SVM has one device.
        [source, target].into_iter().try_for_each(|pointer| svm::allocation(context, pointer, size).map(drop))?;
        pointers::copy(context, 0, source, target, size)?
    };

    clCommandSVMMemFillKHR as svm_mem_fill(
        pointer: HostPtr, pattern: In<u8>, pattern_size: u64, size: u64
    ) => |context| svm::fill(context, pointer, (pattern, pattern_size), size)?;
}
