//! Memory objects and events that are shared with GL or EGL.

mod handover;

use std::sync::Arc;

use clutch_compiler::abi::ImageShape;
use clutch_interop::{Fence, Handles, Shape, ShareGroup, Shared, Source};
use clutch_vulkan::ImageKind;
use opencl_sys::cl_egl::CL_COMMAND_EGL_FENCE_SYNC_OBJECT_KHR;
use opencl_sys::*;
use parking_lot::Mutex;

pub use self::handover::{acquire, release};
use super::context::Context;
use super::error::{Error, Result, error};
use super::memory::image::Image;
use super::memory::{Kind, Mem};
use super::queue::event::Event;
use super::storage::{Exposure, Slot, Storage};

/// A context's links to GL.
#[derive(Default)]
pub struct ShareGroups {
    /// The share group that the context was made with.
    group: Option<Arc<ShareGroup>>,
    /// A group of Clutch's own on each display from which an EGL image has come.
    egl_groups: Mutex<Vec<Arc<ShareGroup>>>,
}

/// What a memory object is shared with.
pub struct Link {
    shared: Arc<Shared>,
    pub origin: Origin,
}

/// The other API's object, as the application named it.
#[derive(Clone, Copy)]
pub enum Origin {
    Gl(Source),
    EglImage,
}

impl Context {
    /// Makes a new context share with the application's GL context.
    pub fn share_with(&mut self, handles: Handles) -> Result<()> {
        self.gl.group = Some(ShareGroup::join(handles, Arc::clone(&**self.gpus))?);
        Ok(())
    }

    pub fn share_group(&self) -> Result<&Arc<ShareGroup>> {
        self.gl.group.as_ref().ok_or_else(|| error!(CL_INVALID_CONTEXT, "the context was not made with a GL context"))
    }

    /// The group in which the EGL images of a display are shared.
    pub fn egl_group(&self, display: usize) -> Result<Arc<ShareGroup>> {
        let (handles, mut groups) = (Handles::egl_display(display), self.gl.egl_groups.lock());
        if let Some(group) = groups.iter().find(|group| group.handles() == handles) {
            return Ok(group.clone());
        }
        let group = ShareGroup::join(handles, Arc::clone(&**self.gpus));
        Ok(groups.push_mut(group.map_err(|cause| error!(CL_INVALID_VALUE, "{cause}"))?).clone())
    }

    /// Waits until GL has finished the copies of every release so far, which it makes after their commands complete.
    pub fn finish_releases(&self) {
        // The only failure is that GL is gone, and its work with it.
        let _ = self.gl.group.as_ref().map(|group| group.settle());
    }

    /// The device that holds a group's objects.
    fn home(&self, group: &ShareGroup) -> Slot {
        self.gpus.iter().position(|gpu| Arc::ptr_eq(gpu, group.gpu())).unwrap_or_default()
    }

    /// An event that completes when the application's fence has passed.
    pub fn event_for_fence(self: &Arc<Self>, fence: Fence) -> Result<Arc<Event>> {
        /// Completes the event even if GL goes away first, when nothing is left to wait for.
        struct Completion(Arc<Event>);
        impl Drop for Completion {
            fn drop(&mut self) {
                self.0.complete(Ok(()));
            }
        }
        let command = match fence {
            Fence::Gl { .. } => CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR,
            Fence::Egl { .. } => CL_COMMAND_EGL_FENCE_SYNC_OBJECT_KHR,
        };
        let event = Event::external(self, command);
        let completion = Completion(event.clone());
        self.share_group()?.watch(fence, move || drop(completion))?;
        Ok(event)
    }
}

impl Mem {
    /// The object through which OpenCL uses a shared one.
    pub fn shared(context: &Arc<Context>, flags: cl_mem_flags, shared: Arc<Shared>, origin: Origin) -> Self {
        let image = |shape, format, size, samples: Option<u32>| {
            let mut image = Image::new(context, shape, format, size);
            image.samples = samples;
            (image.bytes() * u64::from(samples.unwrap_or(1)), Kind::Image(image))
        };
        let (bytes, kind) = match *shared.shape() {
            Shape::Buffer { bytes } => (bytes, Kind::Buffer),
            Shape::Texels { format, count } => image(ImageShape::D1Buffer, format, [count as u32, 1, 1], None),
            Shape::Image { kind, format, size, samples } => image(image_shape(kind), format, size, samples),
        };
        let storage =
            Storage::adopt(&context.gpus, context.home(shared.group()), shared.resource().clone(), Exposure::Gl);
        let mut mem = Self::new(context, flags, kind, storage, bytes);
        mem.gl = Some(Link { shared, origin });
        mem
    }
}

fn image_shape(kind: ImageKind) -> ImageShape {
    match kind {
        ImageKind::D1 => ImageShape::D1,
        ImageKind::D1Array => ImageShape::D1Array,
        ImageKind::D2 => ImageShape::D2,
        ImageKind::D2Array => ImageShape::D2Array,
        ImageKind::D3 => ImageShape::D3,
    }
}

impl From<clutch_interop::Error> for Error {
    fn from(cause: clutch_interop::Error) -> Self {
        use clutch_interop::Error::*;
        match cause {
            WindowSystem(_) | Unshareable(_) => error!(CL_INVALID_OPERATION, "{cause}"),
            ShareGroup(_) => error!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "{cause}"),
            Object(_) => error!(CL_INVALID_GL_OBJECT, "{cause}"),
            MipLevel(_) => error!(CL_INVALID_MIP_LEVEL, "{cause}"),
            Format(_) => error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{cause}"),
            Gl(_) | Closed => error!(CL_OUT_OF_RESOURCES, "{cause}"),
            Vulkan(cause) => cause.into(),
        }
    }
}
