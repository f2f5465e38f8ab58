//! EGL images and fences.

use clutch_interop::Fence;
use opencl_sys::cl_egl::*;

use super::memory_checks::{HOST_ACCESS, KERNEL_ACCESS, check_flags};
use super::prelude::*;
use crate::runtime::error::Error;
use crate::runtime::gl;
use crate::runtime::memory::gl::Origin;

/// The EGL extensions have their own codes for these causes.
fn in_egl_terms(error: Error) -> Error {
    match error.code {
        CL_INVALID_GL_OBJECT => error!(CL_INVALID_EGL_OBJECT_KHR, "{}", error.message),
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR => error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "{}", error.message),
        _ => error,
    }
}

#[entry_point(clCreateFromEGLImageKHR)]
fn create_from_egl_image(
    context: Handle<Context>,
    display: *mut c_void,
    image: *mut c_void,
    flags: cl_mem_flags,
    properties: Properties<cl_egl_image_properties_khr>,
) -> Result<Handle<Mem>> {
    let context = context.get()?;
    check_flags(flags)?;
    ensure!(
        flags & !(KERNEL_ACCESS | HOST_ACCESS | CL_MEM_IMMUTABLE_EXT) == 0,
        CL_INVALID_VALUE,
        "{flags:#x} has more than access flags"
    );
    ensure!(properties.to_vec().len() <= 1, CL_INVALID_VALUE, "there are no properties for EGL images");
    let shared = context
        .gl
        .egl_group(display.addr())?
        .share_egl_image(image.addr())
        .map_err(|cause| in_egl_terms(cause.into()))?;
    Ok(Handle::give(Arc::new(Mem::shared(&context, flags, shared, Origin::EglImage))))
}

/// The checked arguments of a call that acquires or releases.
fn command(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<(Enqueue, Vec<Arc<Mem>>)> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let object = |&handle: &Handle<Mem>| {
        let mem = enqueue.mem(handle).map_err(|cause| error!(CL_INVALID_MEM_OBJECT, "{}", cause.message))?;
        let from_egl = mem.gl.as_ref().is_some_and(|link| matches!(link.origin, Origin::EglImage));
        ensure!(from_egl, CL_INVALID_EGL_OBJECT_KHR, "{handle:?} was not made from an EGL image");
        Ok(mem)
    };
    let objects = objects.optional("mem_objects")?.iter().map(object).collect::<Result<_>>()?;
    Ok((enqueue, objects))
}

#[entry_point(clEnqueueAcquireEGLObjectsKHR)]
fn enqueue_acquire_egl_objects(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let (enqueue, objects) = command(queue, objects, wait_list, event)?;
    enqueue.acquire(CL_COMMAND_ACQUIRE_EGL_OBJECTS_KHR, objects)
}

#[entry_point(clEnqueueReleaseEGLObjectsKHR)]
fn enqueue_release_egl_objects(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let (enqueue, objects) = command(queue, objects, wait_list, event)?;
    enqueue.release(CL_COMMAND_RELEASE_EGL_OBJECTS_KHR, objects)
}

#[entry_point(clCreateEventFromEGLSyncKHR)]
fn create_event_from_egl_sync(
    context: Handle<Context>,
    sync: *mut c_void,
    display: *mut c_void,
) -> Result<Handle<Event>> {
    let fence = Fence::Egl { display: display.addr(), sync: sync.addr() };
    Ok(Handle::give(gl::event_for_fence(&context.get()?, fence).map_err(in_egl_terms)?))
}
