//! A GL share group that Clutch has joined, and the objects shared with it.

use std::sync::{Arc, OnceLock};

use clutch_settings as settings;
use clutch_vulkan::{Format, Gpu, Resource};
use parking_lot::Mutex;

use crate::copy::{CopyDirection, Programs};
use crate::describe::{Original, Source, describe};
use crate::gl::{Current, Features, RawSync};
use crate::identity::{Identity, Verdict};
use crate::name::Name;
use crate::pair::Pair;
use crate::pending::{PendingReleases, Semaphore};
use crate::shape::{ResourceDesc, Shape};
use crate::twin::{Route, Twin};
use crate::window::Handles;
use crate::worker::{Own, Worker};
use crate::{Error, Result, dma_buf};

/// The link between one share group and one Vulkan device.
pub struct ShareGroup {
    handles: Handles,
    /// Those of the application's context, which can be read only while it is current.
    application: OnceLock<Features>,
    pub(crate) state: Arc<State>,
    /// A second context, made on first need, that waits for the application's fences and so holds nothing else up.
    pub(crate) watcher: Mutex<Option<Worker>>,
    /// Last, so that it deletes the GL objects of the fields above before it stops.
    pub(crate) worker: Worker,
}

/// The part that jobs use. They never hold the group, which would have its thread wait for itself to stop.
pub(crate) struct State {
    pub gpu: Arc<Gpu>,
    pub verdict: Verdict,
    pub pending: PendingReleases,
    programs: Programs,
}

/// The GL context of the calling thread.
pub(crate) enum Caller<'a> {
    None,
    /// The one that the application gave to OpenCL.
    Application(Current<'a>),
    /// Another, which may be in any share group, or one too old to work in. Only `glFinish` is safe there.
    Stranger(Current<'a>),
}

impl ShareGroup {
    /// Joins the group of the application's context. Given only an EGL display, starts a group there.
    ///
    /// Of these devices, it uses the one that GL runs on, or else the first.
    pub fn join(handles: Handles, gpus: Arc<[Arc<Gpu>]>) -> Result<Arc<Self>> {
        let worker = Worker::start(handles)?;
        let state = worker.call(move |own| {
            let (identity, pending) = (Identity::query(own), PendingReleases::default());
            let same_device = gpus.iter().find(|gpu| identity.runs_on(gpu.device().capabilities()));
            let gpu = same_device.unwrap_or(&gpus[0]).clone();
            let mut verdict = identity.verdict(gpu.device().capabilities());
            if verdict.semaphores {
                match Semaphore::new(own, gpu.device()) {
                    Ok(semaphore) => pending.return_semaphore(semaphore),
                    Err(error) => {
                        verdict.semaphores = false;
                        verdict.reason = format!("GL imports Vulkan's memory, and the host waits after {error}");
                    }
                }
            }
            let (Identity { renderer, version, .. }, system) = (identity, handles.system());
            tracing::info!(
                "sharing with {renderer} ({version}) under {system}, by route {}: {}",
                verdict.route,
                verdict.reason
            );
            Ok(Arc::new(State { gpu, verdict, pending, programs: Programs::default() }))
        })?;
        Ok(Arc::new(Self { handles, application: OnceLock::new(), state, watcher: Mutex::default(), worker }))
    }

    pub fn handles(&self) -> Handles {
        self.handles
    }

    /// The device that holds the shared objects.
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.state.gpu
    }

    /// Shares an object of the application's.
    pub fn share(self: &Arc<Self>, source: Source) -> Result<Arc<Shared>> {
        self.make(move |own| describe(own, source).map(|(original, shape)| (Some(original), shape, None)))
    }

    /// Shares an `EGLImage` of this group's display, by way of a texture of Clutch's.
    pub fn share_egl_image(self: &Arc<Self>, image: usize) -> Result<Arc<Shared>> {
        self.make(move |own| {
            let (texture, target) = (Name::texture_of_egl_image(own, image)?, glow::TEXTURE_2D);
            let (original, shape) = describe(own, Source::Texture { name: texture.id, target, level: 0 })?;
            Ok((Some(original), shape, Some(texture)))
        })
    }

    /// Makes a GL object, named by [`Shared::twin_name`], that lives in the Vulkan object's memory where it can.
    pub fn allocate(self: &Arc<Self>, shape: Shape) -> Result<Arc<Shared>> {
        self.make(move |_| Ok((None, shape, None)))
    }

    /// Gives a twin to whatever `find` describes. Its third result is a GL object to keep as long as the twin.
    fn make(
        self: &Arc<Self>,
        find: impl FnOnce(&Own<'_>) -> Result<(Option<Original>, Shape, Option<Name>)> + Send + 'static,
    ) -> Result<Arc<Shared>> {
        let (state, after) = (self.state.clone(), self.mark_caller());
        let (pair, shape, texture) = self.worker.call(move |own| {
            if let Some(fence) = after {
                own.block_on(fence);
                own.delete_sync(fence);
            }
            let (original, shape, texture) = find(own)?;
            state.check_limits(&shape)?;
            let pair = match dma_buf::try_twin(own, &state.gpu, original.as_ref(), &shape) {
                Some(twin) => Pair::new(own, &state.programs, None, twin),
                None => Pair::new(own, &state.programs, original, state.twin(own, &shape)?),
            }?;
            if own.features.es {
                // OpenGL ES reads only some formats back, and a trial is the way to learn which.
                pair.twin.stage(own, CopyDirection::FromGl).map_err(|error| Error::Format(error.to_string()))?;
            }
            // Other contexts see what this one has made only once it is complete.
            own.finish();
            Ok((pair, shape, texture))
        })?;
        tracing::info!("sharing {pair}: {}", pair.method());
        Ok(Arc::new(Shared { pair: Arc::new(pair), shape, _texture: texture, group: self.clone() }))
    }

    /// Blocks until every release so far has taken effect for every GL context, and for mapped buffers.
    pub fn settle(&self) -> Result<()> {
        if self.state.pending.is_settled() {
            return Ok(());
        }
        if let Caller::Application(gl) = self.caller() {
            self.state.pending.settle(&gl);
            return Ok(());
        }
        let state = self.state.clone();
        self.worker.call(move |own| {
            state.pending.settle(own);
            Ok(())
        })
    }

    /// Whether the calling thread has a GL context, whose work must be ordered with acquiring and releasing.
    pub fn caller_has_context(&self) -> bool {
        self.handles.is_current().is_some()
    }

    pub(crate) fn caller(&self) -> Caller<'_> {
        let Some(is_application) = self.handles.is_current() else { return Caller::None };
        let functions = &self.worker.functions;
        // SAFETY: a context is current, and stays so while the application is inside this call.
        unsafe {
            match is_application.then(|| self.application.get_or_init(|| Features::query(functions))) {
                Some(features) if features.fences => Caller::Application(Current::new(functions, features)),
                _ => Caller::Stranger(Current::new(functions, &Features::NONE)),
            }
        }
    }

    /// The application's context, if it is current and Clutch may copy there.
    pub(crate) fn workplace(&self) -> Option<Current<'_>> {
        match self.caller() {
            Caller::Application(gl) if settings::GL_CONTEXT.text() != Some("own") => Some(gl),
            _ => None,
        }
    }

    /// Lets Clutch's context follow the GL work of the calling thread: by a fence, or by finishing that work now.
    pub(crate) fn mark_caller(&self) -> Option<RawSync> {
        match self.caller() {
            Caller::None => None,
            Caller::Application(gl) => {
                gl.barrier();
                Some(gl.fence())
            }
            Caller::Stranger(gl) => {
                gl.finish();
                None
            }
        }
    }
}

impl State {
    /// A twin on the best route that works for this shape.
    fn twin(&self, own: &Own<'_>, shape: &Shape) -> Result<Twin> {
        if self.verdict.route == Route::Bridge {
            match Twin::new(own, &self.gpu, shape, true) {
                Ok(twin) => {
                    self.gpu.release_new(&twin.resource)?;
                    return Ok(twin);
                }
                Err(error) => tracing::warn!("the bridge cannot take this object, so it goes by the host: {error}"),
            }
            own.get_error();
        }
        Twin::new(own, &self.gpu, shape, false)
    }

    /// GL's limits are not Vulkan's.
    fn check_limits(&self, shape: &Shape) -> Result<()> {
        use clutch_vulkan::ImageKind::*;
        let device = self.gpu.device();
        let limits = &device.capabilities().limits;
        let (side, layers) = (limits.max_image_dimension2_d, limits.max_image_array_layers);
        let (format, kind, fits): (&Format, _, _) = match (shape.resource(), *shape) {
            (ResourceDesc::Image(desc), _) => {
                let largest = match desc.kind {
                    D1 | D1Array => [limits.max_image_dimension1_d, 1, layers],
                    D2 | D2Array => [side, side, layers],
                    D3 => [limits.max_image_dimension3_d; 3],
                };
                (desc.format, Some(desc.kind), desc.size.iter().zip(largest).all(|(&size, largest)| size <= largest))
            }
            (_, Shape::Texels { format, count }) => (format, None, count <= limits.max_texel_buffer_elements.into()),
            _ => return Ok(()),
        };
        if !device.adapter().can_read(format, kind) {
            return Err(Error::Format(format!("the Vulkan device has no such images of format {:?}", format.vulkan)));
        }
        if !fits {
            return Err(Error::Gl("the texture is larger than the Vulkan device's largest image".into()));
        }
        Ok(())
    }
}

/// A GL object with the Vulkan buffer or image that OpenCL uses in its place.
pub struct Shared {
    pub(crate) pair: Arc<Pair>,
    shape: Shape,
    _texture: Option<Name>,
    pub(crate) group: Arc<ShareGroup>,
}

impl Shared {
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn resource(&self) -> &Resource {
        &self.pair.twin.resource
    }

    /// The name of the GL object that [`ShareGroup::allocate`] made.
    pub fn twin_name(&self) -> u32 {
        self.pair.twin.name.id
    }

    pub fn group(&self) -> &Arc<ShareGroup> {
        &self.group
    }
}

impl Drop for Shared {
    /// Keeps the twin until GL has finished with it.
    fn drop(&mut self) {
        let (state, pair) = (self.group.state.clone(), self.pair.clone());
        let after = self.pair.is_used_directly().then(|| self.group.mark_caller()).flatten();
        self.group.worker.post(move |own| {
            if let Some(fence) = after {
                own.block_on(fence);
                own.delete_sync(fence);
            }
            state.pending.settle(own);
            drop(pair);
        });
    }
}
