//! Creating and querying contexts.

use std::ffi::{CString, c_char};

use super::context_properties::check_properties;
use super::device::devices_of_type;
use super::handle::reference_count;
use super::params::require_callback;
use super::prelude::*;
use super::{va_api, vulkan_device};
use crate::runtime::context::Notify;

type ErrorCallback = extern "C" fn(message: *const c_char, private: *const c_void, private_size: usize, UserData);

/// Creates a context on the devices that `devices` finds, once the other arguments are checked.
fn create(
    properties: Properties<cl_context_properties>,
    devices: impl FnOnce() -> Result<Vec<Arc<Device>>>,
    callback: Option<ErrorCallback>,
    user_data: UserData,
) -> Result<Handle<Context>> {
    let notify = move |message: &str| {
        let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
        callback.inspect(|callback| callback(message.as_ptr(), std::ptr::null(), 0, user_data));
    };
    let create = || {
        let properties = properties.to_vec();
        let gl = check_properties(&properties)?;
        user_data.check_has(callback)?;
        let notify = callback.map(|_| Box::new(notify) as Notify);
        let (lent, video) = (vulkan_device::in_properties(&properties)?, va_api::in_properties(&properties)?);
        ensure!(
            gl.is_none() || video.is_none(),
            CL_INVALID_OPERATION,
            "a context cannot share with both GL and VA-API"
        );
        let mut context = match lent {
            Some(_) if gl.is_some() || video.is_some() => {
                bail!(CL_INVALID_OPERATION, "a context on a lent Vulkan device cannot share with GL or VA-API")
            }
            Some(lent) => return lent.context(devices()?, properties, notify),
            None => Context::new(devices()?, properties, notify)?,
        };
        video.map_or(Ok(()), |display| va_api::join(&mut context, display))?;
        gl.map_or(Ok(()), |handles| context.gl.join(handles)).map(|()| context)
    };
    let context = create().inspect_err(|error| notify(&format!("cannot create a context: {error}")))?;
    Ok(Handle::give(Arc::new(context)))
}

#[entry_point(clCreateContext)]
fn create_context(
    properties: Properties<cl_context_properties>,
    devices: List<Handle<Device>>,
    callback: Option<ErrorCallback>,
    user_data: UserData,
) -> Result<Handle<Context>> {
    let distinct = || {
        let mut distinct = Vec::new();
        for handle in devices.required("devices")? {
            let device = handle.get()?;
            if !distinct.iter().any(|known| Arc::ptr_eq(known, &device)) {
                distinct.push(device);
            }
        }
        Ok(distinct)
    };
    create(properties, distinct, callback, user_data)
}

#[entry_point(clCreateContextFromType)]
fn create_context_from_type(
    properties: Properties<cl_context_properties>,
    device_type: cl_device_type,
    callback: Option<ErrorCallback>,
    user_data: UserData,
) -> Result<Handle<Context>> {
    create(properties, || devices_of_type(device_type), callback, user_data)
}

#[entry_point(clRetainContext)]
fn retain_context(context: Handle<Context>) -> Result<()> {
    context.retain()
}

#[entry_point(clReleaseContext)]
fn release_context(context: Handle<Context>) -> Result<()> {
    let lent = context.get().ok().filter(|context| context.ends_a_loan());
    lent.iter().for_each(crate::runtime::queue::lent::drain);
    crate::runtime::callbacks::releasing(|| context.release().map(|()| lent.into_iter().for_each(Context::end_loan)))
}

#[entry_point(clGetContextInfo)]
fn get_context_info(context: Handle<Context>, name: cl_context_info, info: Info) -> Result<Answered> {
    let context = context.get()?;
    match name {
        CL_CONTEXT_REFERENCE_COUNT => info.value(reference_count(&context)),
        CL_CONTEXT_NUM_DEVICES => info.value(context.devices.len() as cl_uint),
        CL_CONTEXT_DEVICES => info.list(&context.devices.iter().map(Handle::of).collect::<Vec<_>>()),
        CL_CONTEXT_PROPERTIES => info.list(&context.properties),
        _ => info.unknown(name),
    }
}

#[entry_point(clSetContextDestructorCallback)]
fn set_context_destructor_callback(
    context: Handle<Context>,
    callback: Option<extern "C" fn(Handle<Context>, UserData)>,
    user_data: UserData,
) -> Result<()> {
    let (object, callback) = (context.get()?, require_callback(callback)?);
    object.destructors.add(Box::new(move || callback(context, user_data)));
    Ok(())
}
