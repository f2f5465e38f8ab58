//! Creating and querying programs.

use clutch_compiler::{Binary, BinaryKind, Il};

use super::handle::reference_count;
use super::params::CountedText;
use super::prelude::*;
use crate::runtime::device_program::DeviceProgram;
use crate::runtime::program::{Origin, Program};
use crate::runtime::storage::Slot;

fn on_all_devices(context: Arc<Context>, origin: Origin) -> Handle<Program> {
    let slots = (0..context.devices.len()).collect();
    Handle::give(Program::new(context, slots, origin))
}

/// The slot of one of the program's devices.
pub fn slot_of(program: &Program, device: Handle<Device>) -> Result<Slot> {
    let slot = program.context.slot(&device.get()?)?;
    ensure!(program.slots.contains(&slot), CL_INVALID_DEVICE, "the device is not one of the program's");
    Ok(slot)
}

#[entry_point(clCreateProgramWithSource)]
fn create_program_with_source(
    context: Handle<Context>,
    strings: List<CountedText>,
    lengths: In<usize>,
) -> Result<Handle<Program>> {
    let (context, strings) = (context.get()?, strings.required("strings")?);
    let mut source = Vec::new();
    for (index, string) in strings.iter().enumerate() {
        let length = lengths.slice(strings.len()).map_or(0, |lengths| lengths[index]);
        let mut text = string.get(length).ok_or_else(|| error!(CL_INVALID_VALUE, "string {index} is null"))?;
        // Programs often count the terminator, as `sizeof` does.
        while let [rest @ .., 0] = text {
            text = rest;
        }
        source.extend_from_slice(text);
    }
    Ok(on_all_devices(context, Origin::Source(source)))
}

#[entry_point(clCreateProgramWithIL)]
fn create_program_with_il(context: Handle<Context>, il: In<u8>, length: usize) -> Result<Handle<Program>> {
    let context = context.get()?;
    let bytes =
        il.slice(length).filter(|bytes| !bytes.is_empty()).ok_or_else(|| error!(CL_INVALID_VALUE, "il is empty"))?;
    let module = Il::parse(bytes).map_err(|failure| error!(CL_INVALID_VALUE, "{failure}"))?;
    Ok(on_all_devices(context, Origin::Il { bytes: bytes.to_vec(), module }))
}

#[entry_point(clCreateProgramWithBinary)]
fn create_program_with_binary(
    context: Handle<Context>,
    devices: List<Handle<Device>>,
    lengths: In<usize>,
    binaries: In<In<u8>>,
    binary_status: Out<cl_int>,
) -> Result<Handle<Program>> {
    let (context, devices) = (context.get()?, devices.required("device_list")?);
    let slots = devices.iter().map(|device| context.slot(&device.get()?)).collect::<Result<Vec<_>>>()?;
    let (Some(lengths), Some(binaries)) = (lengths.slice(slots.len()), binaries.slice(slots.len())) else {
        bail!(CL_INVALID_VALUE, "lengths or binaries is null")
    };
    let load = |index: usize| {
        let bytes = binaries[index].slice(lengths[index]).filter(|bytes| !bytes.is_empty());
        let bytes = bytes.ok_or_else(|| error!(CL_INVALID_VALUE, "binary {index} is empty"))?;
        Ok((slots[index], Binary::from_bytes(bytes).map_err(|failure| error!(CL_INVALID_BINARY, "{failure}"))?))
    };
    let loaded: Vec<Result<_>> = (0..slots.len()).map(load).collect();
    for (index, result) in loaded.iter().enumerate() {
        binary_status.set_at(index, super::entry::status(result));
    }
    Ok(Handle::give(Program::from_binaries(context, loaded.into_iter().collect::<Result<_>>()?)))
}

#[entry_point(clSetProgramSpecializationConstant)]
fn set_program_specialization_constant(
    program: Handle<Program>,
    id: cl_uint,
    size: usize,
    value: In<u8>,
) -> Result<()> {
    let program = program.get()?;
    let Origin::Il { module, .. } = &program.origin else {
        bail!(CL_INVALID_PROGRAM, "the program is not from SPIR-V")
    };
    let expected = module.constant_size(id).ok_or_else(|| error!(CL_INVALID_SPEC_ID, "no constant has the id {id}"))?;
    ensure!(size == expected, CL_INVALID_VALUE, "constant {id} takes {expected} bytes, not {size}");
    program.set_constant(id, value.slice(size).ok_or_else(|| error!(CL_INVALID_VALUE, "spec_value is null"))?);
    Ok(())
}

#[entry_point(clRetainProgram)]
fn retain_program(program: Handle<Program>) -> Result<()> {
    program.retain()
}

#[entry_point(clReleaseProgram)]
fn release_program(program: Handle<Program>) -> Result<()> {
    program.release()
}

/// The names of the kernels that a built program has.
pub fn kernel_names(program: &Program) -> Result<Vec<String>> {
    let first: Option<Arc<DeviceProgram>> = program.executables()?.into_iter().flatten().next();
    Ok(first.iter().flat_map(|program| program.executable.kernels()).map(|kernel| kernel.name.clone()).collect())
}

#[entry_point(clGetProgramInfo)]
fn get_program_info(program: Handle<Program>, name: cl_program_info, info: Info) -> Result<Answered> {
    let program = program.get()?;
    let binaries = || {
        let binaries = program.slots.iter().map(|&slot| program.build_on(slot).binary.clone());
        binaries.map(|binary| binary.as_ref().map(Binary::to_bytes).unwrap_or_default()).collect::<Vec<_>>()
    };
    match name {
        CL_PROGRAM_REFERENCE_COUNT => info.value(reference_count(&program)),
        CL_PROGRAM_CONTEXT => info.value(Handle::of(&program.context)),
        CL_PROGRAM_NUM_DEVICES => info.value(program.slots.len() as cl_uint),
        CL_PROGRAM_DEVICES => {
            info.list(&program.slots.iter().map(|&slot| Handle::of(&program.context.devices[slot])).collect::<Vec<_>>())
        }
        CL_PROGRAM_SOURCE => {
            info.text(if let Origin::Source(source) = &program.origin { source.as_slice() } else { &[] })
        }
        CL_PROGRAM_IL => info.list(if let Origin::Il { bytes, .. } = &program.origin { bytes.as_slice() } else { &[] }),
        CL_PROGRAM_BINARY_SIZES => info.list(&binaries().iter().map(Vec::len).collect::<Vec<_>>()),
        CL_PROGRAM_BINARIES => {
            let binaries = binaries();
            program.remember_source(&binaries);
            info.scatter(&binaries)
        }
        CL_PROGRAM_NUM_KERNELS => info.value(kernel_names(&program)?.len()),
        CL_PROGRAM_KERNEL_NAMES => info.text(kernel_names(&program)?.join(";")),
        // These two describe the constructors of OpenCL 2.2's C++, which OpenCL 3.0 dropped.
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => info.flag(false),
        _ => info.unknown(name),
    }
}

#[entry_point(clGetProgramBuildInfo)]
fn get_program_build_info(
    program: Handle<Program>,
    device: Handle<Device>,
    name: cl_program_build_info,
    info: Info,
) -> Result<Answered> {
    let program = program.get()?;
    let build = program.build_on(slot_of(&program, device)?);
    match name {
        CL_PROGRAM_BUILD_STATUS => info.value::<cl_build_status>(build.status),
        CL_PROGRAM_BUILD_OPTIONS => info.text(&build.options),
        CL_PROGRAM_BUILD_LOG => info.text(&build.log),
        CL_PROGRAM_BINARY_TYPE => info.value::<cl_program_binary_type>(match build.binary.as_ref().map(Binary::kind) {
            None => CL_PROGRAM_BINARY_TYPE_NONE,
            Some(BinaryKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(BinaryKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(BinaryKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }),
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            info.value(build.on_device.as_ref().map_or(0, |program| program.executable.data().global_bytes as usize))
        }
        _ => info.unknown(name),
    }
}
