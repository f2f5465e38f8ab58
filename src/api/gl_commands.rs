//! Acquiring and releasing GL objects, and events for GL's fences.

use clutch_interop::Fence;

use super::prelude::*;
use crate::runtime::gl;
use crate::runtime::memory::gl::Origin;

impl Enqueue {
    pub fn acquire(self, kind: cl_command_type, objects: Vec<Arc<Mem>>) -> Result<()> {
        if objects.is_empty() {
            return self.submit(kind, Command::Marker);
        }
        let event = gl::acquire(&self.queue, kind, objects, &self.wait_list);
        self.conclude_sharing(event)
    }

    pub fn release(self, kind: cl_command_type, objects: Vec<Arc<Mem>>) -> Result<()> {
        if objects.is_empty() {
            return self.submit(kind, Command::Marker);
        }
        let event = gl::release(&self.queue, kind, objects, &self.wait_list, self.wants_event())?;
        self.conclude_sharing(event)
    }

    fn gl_objects(&self, handles: List<Handle<Mem>>) -> Result<Vec<Arc<Mem>>> {
        let object = |&handle: &Handle<Mem>| {
            self.queue.context.gl.group()?;
            let mem = self.mem(handle)?;
            let from_gl = mem.gl.as_ref().is_some_and(|link| matches!(link.origin, Origin::Gl(_)));
            ensure!(from_gl, CL_INVALID_GL_OBJECT, "{handle:?} was not made from a GL object");
            Ok(mem)
        };
        let objects: Vec<_> = handles.optional("mem_objects")?.iter().map(object).collect::<Result<_>>()?;
        Ok(objects.iter().flat_map(Mem::levels).cloned().collect())
    }
}

#[entry_point(clEnqueueAcquireGLObjects)]
fn enqueue_acquire_gl_objects(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let objects = enqueue.gl_objects(objects)?;
    enqueue.acquire(CL_COMMAND_ACQUIRE_GL_OBJECTS, objects)
}

#[entry_point(clEnqueueReleaseGLObjects)]
fn enqueue_release_gl_objects(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let objects = enqueue.gl_objects(objects)?;
    enqueue.release(CL_COMMAND_RELEASE_GL_OBJECTS, objects)
}

#[entry_point(clCreateEventFromGLsyncKHR)]
fn create_event_from_gl_sync(context: Handle<Context>, sync: *mut c_void) -> Result<Handle<Event>> {
    Ok(Handle::give(gl::event_for_fence(&context.get()?, Fence::Gl { sync: sync.addr() })?))
}
