//! Memory objects that are shared with GL or EGL.

use std::iter::successors;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use clutch_compiler::abi::ImageShape;
use clutch_interop::{Error, Shape, Shared, Source};
use opencl_sys::cl_mem_flags;
use parking_lot::Mutex;

use super::image::{Image, MAX_LEVELS};
use super::{Kind, Mem};
use crate::runtime::context::Context;
use crate::runtime::device::image_shape;
use crate::runtime::error::Result;
use crate::runtime::storage::custody::{Claim, Custody, Request};

/// What a memory object is shared with.
pub struct Link {
    /// First, since the twin must outlive it.
    pub custody: Arc<Custody>,
    pub shared: Shared,
    pub origin: Origin,
    /// Those of the acquires that the application has enqueued and not yet released, each with its thread. Threads that
    /// acquire the same object do not end each other's claims.
    claims: Mutex<Vec<(ThreadId, Arc<Claim>)>>,
}

/// The other API's object, as the application named it.
#[derive(Clone, Copy)]
pub enum Origin {
    Gl(Source),
    EglImage,
}

impl Link {
    /// Whether a command that is enqueued now follows an acquire.
    pub fn is_acquired(&self) -> bool {
        self.claims.lock().iter().any(|(_, claim)| !claim.is_ended())
    }

    /// For an acquire that the calling thread enqueues.
    pub fn claim(&self) -> Request {
        let (mut claims, thread, new) = (self.claims.lock(), thread::current().id(), Arc::<Claim>::default());
        claims.retain(|(_, claim)| !claim.is_ended());
        let old = claims.iter().filter(|(owner, _)| *owner == thread).map(|(_, claim)| claim.clone()).collect();
        claims.push((thread, new.clone()));
        Request { range: self.shared.range(), new: Some(new), old }
    }

    /// For a release that the calling thread enqueues. One that has acquired nothing releases for the others.
    pub fn unclaim(&self) -> Request {
        let (mut claims, thread) = (self.claims.lock(), thread::current().id());
        let has_own = claims.iter().any(|(owner, claim)| *owner == thread && !claim.is_ended());
        let old = claims.extract_if(.., |(owner, _)| *owner == thread || !has_own).map(|(_, claim)| claim).collect();
        Request { range: self.shared.range(), new: None, old }
    }

    /// For an acquire and a release of Clutch's own, which the application's calls know nothing of.
    pub fn borrow(&self) -> [Request; 2] {
        let (range, claim) = (self.shared.range(), Arc::<Claim>::default());
        let acquire = Request { range: range.clone(), new: Some(claim.clone()), old: Vec::new() };
        [acquire, Request { range, new: None, old: vec![claim] }]
    }
}

impl Mem {
    /// The object through which OpenCL uses a shared one.
    pub fn shared(context: &Arc<Context>, flags: cl_mem_flags, shared: Shared, origin: Origin) -> Self {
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
        let custody = context.gl.custody(&shared);
        let mut mem = Self::new(context, flags, kind, custody.storage.clone(), bytes);
        mem.offset = shared.range().start;
        mem.gl = Some(Link { custody, shared, origin, claims: Mutex::default() });
        mem
    }

    /// A mipmapped image of a texture's base level and of those that follow from it. Each is shared by itself.
    pub fn shared_levels(
        context: &Arc<Context>,
        flags: cl_mem_flags,
        source: impl Fn(i32) -> Source,
        origin: Origin,
    ) -> Result<Self> {
        let group = context.gl.group()?;
        let share = |level| group.share(source(level)).map(|shared| Self::shared(context, flags, shared, origin));
        let mut base = 0;
        let mut top = loop {
            match share(base) {
                Err(Error::MipLevel(_)) if base < MAX_LEVELS as i32 => base += 1,
                shared => break shared?,
            }
        };
        let Kind::Image(image) = &mut top.kind else { unreachable!("a texture with levels is an image") };
        for (level, size) in (base..).zip(image.level_sizes()).skip(1) {
            match share(level) {
                Ok(mem) if mem.image().is_some_and(|next| (next.size, next.format) == (size, image.format)) => {
                    image.smaller.push(Arc::new(mem));
                }
                Ok(_) | Err(Error::MipLevel(_) | Error::Object(_)) => break,
                Err(other) => return Err(other.into()),
            }
        }
        image.stated_levels = 1 + image.smaller.len() as u32;
        Ok(top)
    }

    /// The shared object that this one is, or was made from.
    pub fn shared_root(self: &Arc<Self>) -> Option<&Arc<Self>> {
        successors(Some(self), |mem| mem.parent.as_ref()).find(|mem| mem.gl.is_some())
    }

    /// That of a shared object.
    pub fn link(&self) -> &Link {
        self.gl.as_ref().expect("only shared objects are handed over")
    }
}
