//! The entry points of what Clutch does not have. Each fails as the specification prescribes.

use super::prelude::*;
use crate::runtime::program::Program;

#[entry_point(clCreateSubDevices)]
fn create_sub_devices(
    device: Handle<Device>,
    _properties: *const c_void,
    _devices: OutList<Handle<Device>>,
) -> Result<()> {
    device.get()?;
    bail!(CL_INVALID_VALUE, "the device supports no kind of partition")
}

#[entry_point(clSetDefaultDeviceCommandQueue)]
fn set_default_device_command_queue(
    context: Handle<Context>,
    device: Handle<Device>,
    _queue: Handle<Queue>,
) -> Result<()> {
    context.get()?.slot(&device.get()?)?;
    bail!(CL_INVALID_OPERATION, "there are no device queues")
}

#[entry_point(clCreateProgramWithBuiltInKernels)]
fn create_program_with_built_in_kernels(
    context: Handle<Context>,
    devices: List<Handle<Device>>,
    _names: Text,
) -> Result<Handle<Program>> {
    let context = context.get()?;
    devices.required("device_list")?.iter().try_for_each(|device| context.slot(&device.get()?).map(drop))?;
    bail!(CL_INVALID_VALUE, "there are no built-in kernels")
}

#[entry_point(clSetProgramReleaseCallback)]
fn set_program_release_callback(
    program: Handle<Program>,
    _callback: *const c_void,
    _user_data: UserData,
) -> Result<()> {
    program.get()?;
    bail!(CL_INVALID_OPERATION, "no device runs the destructors of program-scope variables")
}

fn missing<T>() -> Result<T> {
    bail!(CL_INVALID_OPERATION, "Clutch does not have this extension")
}

/// Stands for any extension function that returns a status. In C's calling conventions, surplus arguments do no harm.
#[entry_point(clAbsentCall)]
fn absent_call() -> Result<()> {
    missing()
}

/// Stands for any that creates an object from three words and has an `errcode_ret`. The next two take more words.
#[entry_point(clAbsentCreate3)]
fn absent_create_3(_a: usize, _b: usize, _c: usize) -> Result<Handle<Mem>> {
    missing()
}

#[entry_point(clAbsentCreate4)]
fn absent_create_4(_a: usize, _b: usize, _c: usize, _d: usize) -> Result<Handle<Mem>> {
    missing()
}

#[entry_point(clAbsentCreate5)]
fn absent_create_5(_a: usize, _b: usize, _c: usize, _d: usize, _e: usize) -> Result<Handle<Mem>> {
    missing()
}
