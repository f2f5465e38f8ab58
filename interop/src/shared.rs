//! Sharing an object: finding it a twin, which all memory objects of one GL object have in common.

use std::ops::Range;
use std::sync::Arc;

use clutch_vulkan::{Format, Resource};

use crate::copy::CopyDirection;
use crate::describe::{Description, Source, describe};
use crate::group::{ShareGroup, State};
use crate::name::Name;
use crate::original::Original;
use crate::pair::Pair;
use crate::shape::{ResourceDesc, Shape, texture_target};
use crate::twin::{Route, Twin};
use crate::worker::Own;
use crate::{Error, Result, dma_buf, format};

/// A GL object with the Vulkan buffer or image that OpenCL uses in its place.
pub struct Shared {
    pub(crate) pair: Arc<Pair>,
    shape: Shape,
    offset: u64,
    /// Clutch's name for an `EGLImage`.
    _texture: Option<Name>,
    group: Arc<ShareGroup>,
}

/// All of a [`Shared`] but its group, which jobs never hold.
struct Found {
    pair: Arc<Pair>,
    shape: Shape,
    offset: u64,
    texture: Option<Name>,
}

impl ShareGroup {
    /// Shares an object of the application's.
    pub fn share(self: &Arc<Self>, source: Source) -> Result<Shared> {
        self.make(move |own, state| state.share(own, source))
    }

    /// Shares an `EGLImage` of this group's display, by way of a texture of Clutch's.
    pub fn share_egl_image(self: &Arc<Self>, image: usize) -> Result<Shared> {
        self.make(move |own, state| {
            let (texture, target) = (Name::texture_of_egl_image(own, image)?, glow::TEXTURE_2D);
            let found = state.share(own, Source::Texture { name: texture.id, target, level: 0 })?;
            Ok(Found { texture: Some(texture), ..found })
        })
    }

    /// Makes a GL object, named by [`Shared::twin_name`], that lives in the Vulkan object's memory where it can.
    pub fn allocate(self: &Arc<Self>, shape: Shape) -> Result<Shared> {
        self.make(move |own, state| {
            if own.features.is_old() {
                return Err(Error::Unshareable("Clutch makes GL objects only in OpenGL 3.2 or later".into()));
            }
            state.check_limits(&shape, 0)?;
            let pair = Arc::new(Pair::new(own, &state.programs, None, state.twin(own, &shape)?)?);
            pair.twin.await_first_layout(&state.gpu)?;
            let name = pair.twin.id();
            let source = match shape {
                Shape::Image { kind, .. } => Source::Texture { name, target: texture_target(kind), level: 0 },
                _ => Source::Buffer(name),
            };
            state.remember(source, &pair);
            Ok(Found { pair, shape, offset: 0, texture: None })
        })
    }

    fn make(self: &Arc<Self>, find: impl FnOnce(&Own<'_>, &State) -> Result<Found> + Send + 'static) -> Result<Shared> {
        self.check_caller()?;
        let (state, mark) = (self.state.clone(), self.mark_caller());
        let Found { pair, shape, offset, texture } = self.worker.call(move |own| {
            mark.iter().for_each(|mark| own.block_on(mark.fence));
            // Other contexts see what this one has made only once it is complete.
            find(own, &state).inspect(|_| own.finish())
        })?;
        tracing::info!("sharing {pair}: {}", pair.method());
        Ok(Shared { pair, shape, offset, _texture: texture, group: self.clone() })
    }
}

impl State {
    fn share(&self, own: &Own<'_>, source: Source) -> Result<Found> {
        let description = describe(own, source)?;
        let internal_format = match (&description.original, description.shape) {
            (Original::Image(image), _) => Some(image.surface.internal_format),
            (_, Shape::Texels { format, .. }) => format.gl,
            _ => None,
        };
        self.find_pair(own, source, description).map_err(|error| match (error, internal_format) {
            (Error::Format(cause), Some(internal_format)) => format::refusal(internal_format, &cause),
            (error, _) => error,
        })
    }

    fn find_pair(&self, own: &Own<'_>, source: Source, description: Description) -> Result<Found> {
        let Description { original, shape, offset } = description;
        self.check_limits(&shape, offset)?;
        // A buffer texture is a window on its buffer's twin.
        let (source, whole) = match &original {
            Original::Buffer(buffer) => (Source::Buffer(buffer.name), Shape::Buffer { bytes: buffer.bytes as u64 }),
            Original::Image(_) => (source, shape),
        };
        let known = self.pairs.lock().get(&source).and_then(|pair| pair.upgrade());
        let pair = if let Some(pair) = known.filter(|pair| pair.is_current(own)) {
            pair
        } else if let Some(twin) = dma_buf::try_twin(own, &self.gpu, &original, &whole) {
            Arc::new(Pair::new(own, &self.programs, None, twin)?)
        } else {
            let pair = Arc::new(Pair::new(own, &self.programs, Some(original), self.twin(own, &whole)?)?);
            self.remember(source, &pair);
            pair
        };
        Ok(Found { pair, shape, offset, texture: None })
    }

    fn remember(&self, source: Source, pair: &Arc<Pair>) {
        let mut pairs = self.pairs.lock();
        if pairs.len() == pairs.capacity() {
            pairs.retain(|_, pair| pair.strong_count() > 0);
            let live = pairs.len();
            pairs.reserve(live);
        }
        pairs.insert(source, Arc::downgrade(pair));
    }

    /// A twin on the best route that works for this shape.
    fn twin(&self, own: &Own<'_>, shape: &Shape) -> Result<Twin> {
        if self.verdict.route == Route::Bridge {
            let import = |gpu: &_| self.descriptors.spend(|| Twin::new(own, gpu, shape, true));
            match self.checks.import(own, (&self.gpu, self.verdict.semaphores), shape, import) {
                Ok(twin) => return Ok(twin),
                Err(error) => tracing::warn!("the bridge cannot take this object, so it goes by the host: {error}"),
            }
            own.get_error();
        }
        let twin = Twin::new(own, &self.gpu, shape, false)?;
        if own.features.es {
            // OpenGL ES reads only some formats back, and a trial is the way to learn which.
            let trial = twin.stage(own, CopyDirection::FromGl, std::slice::from_ref(&(0..1)));
            trial.map_err(|error| Error::Format(error.to_string()))?;
        }
        Ok(twin)
    }

    /// GL's limits are not Vulkan's.
    fn check_limits(&self, shape: &Shape, offset: u64) -> Result<()> {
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
            return Err(Error::Format(format!(
                "the Vulkan device has no such images of VK_FORMAT_{:?}",
                format.vulkan
            )));
        }
        if !fits {
            return Err(Error::Gl("the texture is larger than the Vulkan device's largest image".into()));
        }
        if !offset.is_multiple_of(limits.min_texel_buffer_offset_alignment) {
            return Err(Error::Gl(format!("the Vulkan device has no buffer images at an offset of {offset}")));
        }
        Ok(())
    }
}

impl Shared {
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The bytes of [`Self::resource`] that the object covers. Only a buffer texture covers less than all, and an
    /// image is never copied in part.
    pub fn range(&self) -> Range<u64> {
        let bytes = match self.shape.resource() {
            ResourceDesc::Buffer { bytes } => bytes,
            ResourceDesc::Image(desc) => desc.format.extent(desc.size).bytes(),
        };
        self.offset..self.offset + bytes
    }

    pub fn resource(&self) -> &Resource {
        &self.pair.twin.resource
    }

    /// The same for objects that have one twin, and different for all others that exist.
    pub fn twin_id(&self) -> usize {
        Arc::as_ptr(&self.pair).addr()
    }

    /// The name of the GL object that [`ShareGroup::allocate`] made.
    pub fn twin_name(&self) -> u32 {
        self.pair.twin.id()
    }

    pub fn group(&self) -> &Arc<ShareGroup> {
        &self.group
    }
}

impl Drop for Shared {
    /// Keeps the twin until GL has finished with it.
    fn drop(&mut self) {
        let (state, pair) = (self.group.state.clone(), self.pair.clone());
        let mark = self.pair.is_used_directly().then(|| self.group.mark_caller()).flatten();
        self.group.worker.post(move |own| {
            mark.iter().for_each(|mark| own.block_on(mark.fence));
            state.pending.settle(own);
            drop(pair);
        });
    }
}
