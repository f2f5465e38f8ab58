//! Launches in command buffers, and changing them (`cl_khr_command_buffer_mutable_dispatch`).

use super::command_buffer::asserts_group_limits;
use super::kernel::{set_address_arg, set_arg, set_exec_info};
use super::launch::{self, three};
use super::params::distinct_pairs;
use super::prelude::*;
use super::recorded_commands::recording;
use crate::runtime::command_buffer::{CommandBuffer, HeldArguments, LaunchConfig, MutableCommand};
use crate::runtime::kernel::Kernel;

pub const UPDATABLE_FIELDS: cl_mutable_dispatch_fields_khr = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

/// `cl_mutable_dispatch_arg_khr`, and `cl_mutable_dispatch_exec_info_khr`, which has the same members.
#[repr(C)]
#[derive(Clone, Copy)]
struct Setting {
    index_or_name: cl_uint,
    size: usize,
    value: In<u8>,
}

/// `cl_mutable_dispatch_config_khr`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Update {
    command: Handle<MutableCommand>,
    /// Those of `lists`.
    counts: [cl_uint; 3],
    dimensions: cl_uint,
    /// Arguments, SVM arguments and execution information.
    lists: [*const Setting; 3],
    offset: In<u64>,
    global: In<u64>,
    local: In<u64>,
}

/// The launch, or none if it lacks arguments that an update may give it.
fn command_for(
    queue: &Queue,
    config: &LaunchConfig,
    updatable: cl_mutable_dispatch_fields_khr,
) -> Result<Option<Command>> {
    let LaunchConfig { kernel, dimensions, offset, global, local, .. } = config;
    let range = launch::range(queue, kernel, launch::global_range(*dimensions, *offset, *global)?, *local)?;
    let lacks_arguments = kernel.settings.lock().args.iter().any(Option::is_none);
    if lacks_arguments && updatable & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0 {
        return Ok(None);
    }
    launch::command(queue, kernel, range).map(|command| Some(*command))
}

#[entry_point(clCommandNDRangeKernelKHR)]
fn command_nd_range_kernel(
    command_buffer: Handle<CommandBuffer>,
    queue: Handle<Queue>,
    properties: Properties<cl_properties>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<u64>,
    global: In<u64>,
    local: In<u64>,
    wait_list: List<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<Handle<MutableCommand>>,
) -> Result<()> {
    let (buffer, properties) = (recording(command_buffer, queue, wait_list)?, properties.to_vec());
    let (mut updatable, mut has_group_limits) = (UPDATABLE_FIELDS, buffer.has_group_limits);
    for &[name, value] in distinct_pairs(&properties, CL_INVALID_VALUE)? {
        match name {
            CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR if value & !UPDATABLE_FIELDS == 0 => updatable = value,
            CL_MUTABLE_DISPATCH_ASSERTS_KHR => has_group_limits |= asserts_group_limits(value)?,
            _ => bail!(CL_INVALID_VALUE, "{} = {value:#x} is not a property of a kernel's command", named(name)),
        }
    }
    ensure!(!(has_group_limits && local.is_null()), CL_INVALID_VALUE, "an assertion on work-groups needs their size");

    let kernel = Arc::clone(&*launch::kernel_for(&buffer.queue, kernel)?);
    let (offset, global) = launch::offset_and_size(dimensions, offset, global)?;
    let (copy, local) = (kernel.duplicate(), three(local, dimensions, 1));
    let config = LaunchConfig { _held: HeldArguments::of(&copy), kernel: copy, dimensions, offset, global, local };
    let command = command_for(&buffer.queue, &config, if buffer.is_mutable { updatable } else { 0 })?;
    let (point, launch) = buffer.record_launch((kernel, properties, updatable), config, command)?;
    sync_point.set(point);
    mutable_handle.set(Handle::of(&launch));
    Ok(())
}

impl Update {
    /// `config` with this update made.
    fn apply(self, launch: &MutableCommand, old: &LaunchConfig) -> Result<LaunchConfig> {
        let same_dimensions = self.dimensions == 0 || self.dimensions == old.dimensions;
        ensure!(same_dimensions, CL_INVALID_OPERATION, "an update cannot change the number of dimensions");
        for (is_changed, field, name) in [
            (!self.offset.is_null(), CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR, "global offset"),
            (!self.global.is_null(), CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR, "global size"),
            (!self.local.is_null(), CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR, "local size"),
            (self.counts[..2] != [0, 0], CL_MUTABLE_DISPATCH_ARGUMENTS_KHR, "arguments"),
            (self.counts[2] != 0, CL_MUTABLE_DISPATCH_EXEC_INFO_KHR, "execution information"),
        ] {
            ensure!(
                !is_changed || launch.updatable & field != 0,
                CL_INVALID_OPERATION,
                "the command was recorded with fixed {name}"
            );
        }

        let new = LaunchConfig {
            kernel: old.kernel.duplicate(),
            dimensions: old.dimensions,
            offset: three(self.offset, old.dimensions, 0).unwrap_or(old.offset),
            global: three(self.global, old.dimensions, 1).unwrap_or(old.global),
            local: three(self.local, old.dimensions, 1).or(old.local),
            _held: HeldArguments::default(),
        };
        let is_uniform = |config: &LaunchConfig| {
            config.local.is_none_or(|local| (0..3).all(|axis| config.global[axis].is_multiple_of(local[axis])))
        };
        ensure!(
            is_uniform(old) == is_uniform(&new),
            CL_INVALID_OPERATION,
            "an update cannot change whether work-groups are uniform"
        );

        // SAFETY: the counts and the pointers are the application's.
        let [args, svm_args, exec_infos] =
            std::array::from_fn(|list| unsafe { List::from_c(self.counts[list], self.lists[list]) });
        for &Setting { index_or_name, size, value } in args.optional("arg_list")? {
            set_arg(&new.kernel, index_or_name, size, value)?;
        }
        for &Setting { index_or_name, value, .. } in svm_args.optional("arg_svm_list")? {
            set_address_arg(&new.kernel, index_or_name, value.address())?;
        }
        for &Setting { index_or_name, size, value } in exec_infos.optional("exec_info_list")? {
            set_exec_info(&new.kernel, index_or_name, size, value.cast())?;
        }
        Ok(LaunchConfig { _held: HeldArguments::of(&new.kernel), ..new })
    }
}

#[entry_point(clUpdateMutableCommandsKHR)]
fn update_mutable_commands(
    command_buffer: Handle<CommandBuffer>,
    config_types: List<cl_uint>,
    configs: In<In<Update>>,
) -> Result<()> {
    let buffer = command_buffer.get()?;
    ensure!(buffer.contents().is_finalized, CL_INVALID_OPERATION, "the command buffer is not finalized");
    ensure!(buffer.is_mutable, CL_INVALID_OPERATION, "the command buffer was not made as mutable");
    let types = config_types.optional("config_types")?;
    ensure!(types.is_empty() == configs.is_null(), CL_INVALID_VALUE, "configs does not match its count");
    let is_known = types.iter().all(|&kind| kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR);
    ensure!(is_known, CL_INVALID_VALUE, "config_types has an unknown type");

    // Several updates may name one command, and nothing changes unless all of them are valid.
    let mut changed = std::collections::BTreeMap::new();
    for config in configs.slice(types.len()).unwrap_or_default() {
        let update = config.require("an element of configs")?;
        let launch = update.command.get()?;
        let is_own = launch.buffer.as_ptr() == Arc::as_ptr(&buffer);
        ensure!(is_own, CL_INVALID_MUTABLE_COMMAND_KHR, "the command is of another command buffer");
        let (_, config) =
            changed.entry(Arc::as_ptr(&launch)).or_insert_with(|| (launch.clone(), launch.config.lock().clone()));
        *config = update.apply(&launch, config)?;
    }
    let updates = changed.into_values().map(|(launch, config)| {
        let command = command_for(&buffer.queue, &config, launch.updatable)?;
        Ok((launch, config, command))
    });
    buffer.update(updates.collect::<Result<_>>()?);
    Ok(())
}

#[entry_point(clGetMutableCommandInfoKHR)]
fn get_mutable_command_info(
    command: Handle<MutableCommand>,
    name: cl_mutable_command_info_khr,
    info: Info,
) -> Result<Answered> {
    let launch = command.get()?;
    let buffer = launch
        .buffer
        .upgrade()
        .ok_or_else(|| error!(CL_INVALID_MUTABLE_COMMAND_KHR, "its command buffer is released"))?;
    let config = launch.config.lock().clone();
    let sizes = |sizes: [u64; 3]| info.list(&sizes[..config.dimensions as usize]);
    match name {
        CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => info.value(Handle::of(&buffer.queue)),
        CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => info.value(Handle::of(&buffer)),
        CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => info.value::<cl_command_type>(CL_COMMAND_NDRANGE_KERNEL),
        CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => info.list(&launch.properties),
        CL_MUTABLE_DISPATCH_KERNEL_KHR => info.value(Handle::of(&launch.kernel)),
        CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => info.value::<cl_uint>(config.dimensions),
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => sizes(config.offset),
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => sizes(config.global),
        CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => sizes(config.local.unwrap_or_default()),
        _ => info.unknown(name),
    }
}
