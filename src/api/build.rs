//! Building, compiling and linking programs. Each finishes within its call, and then runs its callback.

use clutch_compiler::{BinaryKind, Header, Options, Stage};

use super::entry::WithStatus;
use super::prelude::*;
use super::program::slot_of;
use crate::runtime::program::{Job, Origin, Program};
use crate::runtime::storage::Slot;

type BuildCallback = Option<extern "C" fn(Handle<Program>, UserData)>;

/// The devices that a request names, or else all of the program's.
fn slots(program: &Program, devices: List<Handle<Device>>) -> Result<Vec<Slot>> {
    match devices.optional("device_list")? {
        [] => Ok(program.slots.clone()),
        devices => devices.iter().map(|&device| slot_of(program, device)).collect(),
    }
}

#[entry_point(clBuildProgram)]
fn build_program(
    program: Handle<Program>,
    devices: List<Handle<Device>>,
    options: Text,
    callback: BuildCallback,
    user_data: UserData,
) -> Result<()> {
    let object = program.get()?;
    let (slots, options_text) = (&slots(&object, devices)?, options.get().unwrap_or_default());
    user_data.check_has(callback)?;
    ensure!(!matches!(object.origin, Origin::Linked), CL_INVALID_OPERATION, "a linked program cannot be built again");
    let options = &Options::parse(options_text, Stage::Build).map_err(|failure| {
        object.refuse(slots, options_text, &failure.log);
        error!(CL_INVALID_BUILD_OPTIONS, "{failure}")
    })?;
    let failure = object.build(&Job { slots, options_text, options })?;
    callback.inspect(|callback| callback(program, user_data));
    failure.map_or(Ok(()), |failure| bail!(CL_BUILD_PROGRAM_FAILURE, "{failure}"))
}

#[entry_point(clCompileProgram)]
fn compile_program(
    program: Handle<Program>,
    devices: List<Handle<Device>>,
    options: Text,
    headers: List<Handle<Program>>,
    header_names: In<Text>,
    callback: BuildCallback,
    user_data: UserData,
) -> Result<()> {
    let object = program.get()?;
    let (slots, options_text) = (&slots(&object, devices)?, options.get().unwrap_or_default());
    user_data.check_has(callback)?;
    let headers = headers.optional("input_headers")?.iter().map(|header| header.get()).collect::<Result<Vec<_>>>()?;
    ensure!(
        headers.is_empty() == header_names.is_null(),
        CL_INVALID_VALUE,
        "the header names do not match the headers"
    );
    let includes = headers.iter().zip(header_names.slice(headers.len()).unwrap_or_default()).map(|(header, name)| {
        let Origin::Source(source) = &header.origin else { bail!(CL_INVALID_OPERATION, "a header has no source") };
        Ok(Header { name: name.get().ok_or_else(|| error!(CL_INVALID_VALUE, "a header's name is null"))?, source })
    });
    let includes = includes.collect::<Result<Vec<_>>>()?;
    let has_source = matches!(object.origin, Origin::Source(_) | Origin::Il { .. });
    ensure!(has_source, CL_INVALID_OPERATION, "the program has neither source nor SPIR-V");
    let options = &Options::parse(options_text, Stage::Compile).map_err(|failure| {
        object.refuse(slots, options_text, &failure.log);
        error!(CL_INVALID_COMPILER_OPTIONS, "{failure}")
    })?;
    let failure = object.compile(&Job { slots, options_text, options }, &includes)?;
    callback.inspect(|callback| callback(program, user_data));
    failure.map_or(Ok(()), |failure| bail!(CL_COMPILE_PROGRAM_FAILURE, "{failure}"))
}

#[entry_point(clLinkProgram)]
fn link_program(
    context: Handle<Context>,
    devices: List<Handle<Device>>,
    options: Text,
    inputs: List<Handle<Program>>,
    callback: BuildCallback,
    user_data: UserData,
) -> Result<WithStatus<Handle<Program>>> {
    let (context, options_text) = (context.get()?, options.get().unwrap_or_default());
    let slots = match devices.optional("device_list")? {
        [] => (0..context.devices.len()).collect(),
        devices => devices.iter().map(|device| context.slot(&device.get()?)).collect::<Result<Vec<_>>>()?,
    };
    user_data.check_has(callback)?;
    let inputs = inputs.required("input_programs")?.iter().map(|input| input.get()).collect::<Result<Vec<_>>>()?;
    let same_context = inputs.iter().all(|input| Arc::ptr_eq(&input.context, &context));
    ensure!(same_context, CL_INVALID_PROGRAM, "an input is of another context");
    let options =
        &Options::parse(options_text, Stage::Link).map_err(|failure| error!(CL_INVALID_LINKER_OPTIONS, "{failure}"))?;

    // A device is linked for if every input is compiled for it, and left out if none is.
    let mut linked = Vec::new();
    for &slot in &slots {
        let kinds = inputs.iter().map(|input| input.build_on(slot).binary.as_ref().map(|binary| binary.kind()));
        match kinds.filter(|kind| matches!(kind, Some(BinaryKind::Object | BinaryKind::Library))).count() {
            0 => {}
            compiled if compiled == inputs.len() => linked.push(slot),
            _ => bail!(CL_INVALID_OPERATION, "only some inputs are compiled objects or libraries"),
        }
    }
    ensure!(!linked.is_empty(), CL_INVALID_OPERATION, "the inputs are not compiled objects or libraries");

    let program = Program::new(context.clone(), slots, Origin::Linked);
    let failure = program.link(&Job { slots: &linked, options_text, options }, &inputs)?;
    let handle = Handle::give(program);
    callback.inspect(|callback| callback(handle, user_data));
    let Some(failure) = failure else { return Ok(WithStatus(handle, CL_SUCCESS)) };
    let error = error!(CL_LINK_PROGRAM_FAILURE, "{failure}");
    tracing::error!("clLinkProgram: {error}");
    context.notify(&format!("clLinkProgram: {error}"));
    Ok(WithStatus(handle, error.code))
}
