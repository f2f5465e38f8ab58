//! Querying kernels, their arguments, their work-groups and their sub-groups.

use clutch_compiler::abi::{self, Access, ArgKind};

use super::handle::reference_count;
use super::kernel::declared_arg;
use super::prelude::*;
use super::program::slot_of;
use crate::runtime::device_program::Entry;
use crate::runtime::kernel::Kernel;
use crate::runtime::program::Origin;

/// The kernel on the device that a query names. Null means the only one.
fn on_device(kernel: &Kernel, device: Handle<Device>) -> Result<(&Device, &Entry)> {
    let slot = match kernel.program.slots.as_slice() {
        [only] if device.is_null() => *only,
        _ => slot_of(&kernel.program, device)?,
    };
    let entry = kernel.on(slot).map_err(|cause| error!(CL_INVALID_DEVICE, "{}", cause.message))?;
    Ok((&kernel.program.context.devices[slot], entry))
}

/// In a larger group a GPU has too few registers for each work-item of a large kernel, which then spills them. Such a
/// launch is accepted all the same.
const LARGE_KERNEL_ITEMS: u32 = 256;

/// The most work-items in one of the kernel's groups.
fn max_items(device: &Device, entry: &Entry) -> usize {
    let required = entry
        .info()
        .required_work_group_size
        .map(|size| size.iter().fold(1, |items: u32, &side| items.saturating_mul(side)));
    let is_short_of_registers = entry.info().is_large && !device.capabilities().target.emulates_lanes;
    let advised = if is_short_of_registers { LARGE_KERNEL_ITEMS } else { u32::MAX };
    required.unwrap_or(advised).min(device.max_work_group_items()) as usize
}

#[entry_point(clGetKernelInfo)]
fn get_kernel_info(kernel: Handle<Kernel>, name: cl_kernel_info, info: Info) -> Result<Answered> {
    let kernel = kernel.get()?;
    match name {
        CL_KERNEL_FUNCTION_NAME => info.text(&kernel.info().name),
        CL_KERNEL_NUM_ARGS => info.value(kernel.info().args.len() as cl_uint),
        CL_KERNEL_REFERENCE_COUNT => info.value(reference_count(&kernel)),
        CL_KERNEL_CONTEXT => info.value(Handle::of(&kernel.program.context)),
        CL_KERNEL_PROGRAM => info.value(Handle::of(&kernel.program)),
        CL_KERNEL_ATTRIBUTES if matches!(kernel.program.origin, Origin::Il { .. }) => info.text(""),
        CL_KERNEL_ATTRIBUTES => info.text(&kernel.info().attributes),
        _ => info.unknown(name),
    }
}

#[entry_point(clGetKernelArgInfo)]
fn get_kernel_arg_info(
    kernel: Handle<Kernel>,
    index: cl_uint,
    name: cl_kernel_arg_info,
    info: Info,
) -> Result<Answered> {
    let kernel = kernel.get()?;
    let arg = declared_arg(&kernel, index)?;
    let Some(source) = &arg.info else {
        return Err(
            error!(CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the program does not describe its arguments").into_answer()
        );
    };
    match name {
        CL_KERNEL_ARG_NAME => info.text(&source.name),
        CL_KERNEL_ARG_TYPE_NAME => info.text(&source.type_name),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => info.value::<cl_kernel_arg_address_qualifier>(match arg.kind {
            ArgKind::Global { .. } | ArgKind::Image { .. } | ArgKind::Pipe { .. } => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            ArgKind::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ArgKind::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
            ArgKind::Value { .. } | ArgKind::Sampler => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => info.value::<cl_kernel_arg_access_qualifier>(match arg.kind {
            ArgKind::Image { access, .. } | ArgKind::Pipe { access } => match access {
                Access::Read => CL_KERNEL_ARG_ACCESS_READ_ONLY,
                Access::Write => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                Access::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            },
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let qualifiers = [
                (source.is_const, CL_KERNEL_ARG_TYPE_CONST),
                (source.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
                (source.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
                (matches!(arg.kind, ArgKind::Pipe { .. }), CL_KERNEL_ARG_TYPE_PIPE),
            ];
            // The type is a bit field of 64 bits, though `opencl_sys` declares it with 32.
            info.value::<cl_bitfield>(
                qualifiers.iter().filter(|(has, _)| *has).map(|&(_, bit)| cl_bitfield::from(bit)).sum(),
            )
        }
        _ => info.unknown(name),
    }
}

#[entry_point(clGetKernelWorkGroupInfo)]
fn get_kernel_work_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_work_group_info,
    info: Info,
) -> Result<Answered> {
    let kernel = kernel.get()?;
    let (device, entry) = on_device(&kernel, device)?;
    match name {
        CL_KERNEL_WORK_GROUP_SIZE => info.value(max_items(device, entry)),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            info.list(&entry.info().required_work_group_size.unwrap_or_default().map(|side| side as usize))
        }
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => info.value(device.capabilities().sub_group_size as usize),
        CL_KERNEL_LOCAL_MEM_SIZE => info.value::<cl_ulong>(entry.local_bytes(kernel.settings.lock().local_sizes())),
        CL_KERNEL_PRIVATE_MEM_SIZE => info.value::<cl_ulong>(entry.info().private_bytes),
        // Vulkan does not tell what its compiler spills, and Clutch sets nothing aside for that.
        CL_KERNEL_SPILL_MEM_SIZE_INTEL => info.value::<cl_ulong>(0),
        _ => info.unknown(name),
    }
}

#[entry_point(clGetKernelSubGroupInfo)]
fn get_kernel_sub_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: In<usize>,
    info: Info,
) -> Result<Answered> {
    let kernel = kernel.get()?;
    let (device, entry) = on_device(&kernel, device)?;
    let size =
        device.sub_group_size().ok_or_else(|| error!(CL_INVALID_OPERATION, "the device has no sub-groups"))? as usize;
    let input = |most: usize| {
        let count = Some(input_size / size_of::<usize>()).filter(|count| (1..=most).contains(count));
        let values =
            count.filter(|_| input_size.is_multiple_of(size_of::<usize>())).and_then(|count| input.slice(count));
        values.ok_or_else(|| error!(CL_INVALID_VALUE, "the input is not 1 to {most} sizes"))
    };
    let stated = |attribute| info.value(entry.info().attribute(attribute).unwrap_or(0) as usize);
    let items = |local: &[usize]| local.iter().fold(1, |items: usize, &side| items.saturating_mul(side));
    match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => input(3).and_then(|_| info.value(size)),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => info.value(items(input(3)?).div_ceil(size)),
        CL_KERNEL_MAX_NUM_SUB_GROUPS => info.value(max_items(device, entry).div_ceil(size)),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => stated(abi::Kernel::SUB_GROUP_COUNT),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => stated(abi::Kernel::SUB_GROUP_SIZE),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let (count, dimensions) = (input(1)?[0], info.room_for::<usize>().unwrap_or(3).clamp(1, 3));
            let required = entry.info().required_work_group_size.map(|local| local.map(|side| side as usize));
            let local = required.unwrap_or([count.saturating_mul(size), 1, 1]);
            let possible = count > 0
                && items(&local[..dimensions]).div_ceil(size) == count
                && items(&local) <= max_items(device, entry);
            info.list(&if possible { local } else { [0; 3] }[..dimensions])
        }
        _ => info.unknown(name),
    }
}
