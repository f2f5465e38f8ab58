//! Acquiring and releasing GL objects, and events for GL's fences.

use clutch_interop::Fence;
use opencl_sys::cl_egl::CL_COMMAND_EGL_FENCE_SYNC_OBJECT_KHR;

use super::prelude::*;
use crate::runtime::gl::{self, Origin};

const FENCES: [cl_command_type; 2] = [CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR, CL_COMMAND_EGL_FENCE_SYNC_OBJECT_KHR];

/// Checks that an event in a wait list is not that of a fence, other than of the kinds that the command allows.
pub fn check_fence(event: &Event, allowed: &[cl_command_type]) -> Result<()> {
    let valid = !FENCES.contains(&event.command_type) || allowed.contains(&event.command_type);
    ensure!(valid, CL_INVALID_EVENT, "this command may not wait for the event of a GL or EGL fence");
    Ok(())
}

impl Enqueue {
    pub fn acquire(self, command: cl_command_type, objects: &[Arc<Mem>]) -> Result<()> {
        if objects.is_empty() {
            return self.submit(command, Command::Marker);
        }
        self.give_event(gl::acquire(&self.queue, command, objects, &self.wait_list)?);
        Ok(())
    }

    pub fn release(self, command: cl_command_type, objects: &[Arc<Mem>]) -> Result<()> {
        if objects.is_empty() {
            return self.submit(command, Command::Marker);
        }
        self.give_event(gl::release(&self.queue, command, objects, &self.wait_list, self.wants_event())?);
        Ok(())
    }

    fn gl_objects(&self, handles: List<Handle<Mem>>) -> Result<Vec<Arc<Mem>>> {
        let object = |&handle: &Handle<Mem>| {
            self.queue.context.share_group()?;
            let mem = self.mem(handle)?;
            let from_gl = mem.gl.as_ref().is_some_and(|link| matches!(link.origin, Origin::Gl(_)));
            ensure!(from_gl, CL_INVALID_GL_OBJECT, "{handle:?} was not made from a GL object");
            Ok(mem)
        };
        handles.optional("mem_objects")?.iter().map(object).collect()
    }
}

#[entry_point(clEnqueueAcquireGLObjects)]
fn enqueue_acquire_gl_objects(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_fences(queue, wait_list, event, &FENCES)?;
    let objects = enqueue.gl_objects(objects)?;
    enqueue.acquire(CL_COMMAND_ACQUIRE_GL_OBJECTS, &objects)
}

#[entry_point(clEnqueueReleaseGLObjects)]
fn enqueue_release_gl_objects(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::with_fences(queue, wait_list, event, &[CL_COMMAND_EGL_FENCE_SYNC_OBJECT_KHR])?;
    let objects = enqueue.gl_objects(objects)?;
    enqueue.release(CL_COMMAND_RELEASE_GL_OBJECTS, &objects)
}

#[entry_point(clCreateEventFromGLsyncKHR)]
fn create_event_from_gl_sync(context: Handle<Context>, sync: *mut c_void) -> Result<Handle<Event>> {
    Ok(Handle::give(context.get()?.event_for_fence(Fence::Gl { sync: sync.addr() })?))
}
