//! Copying images to the twins that kernels use in their place, and back.
//!
//! A kernel may write to the same memory in another way too: through the image's buffer, or through a second image.
//! Copying the twin back whole would undo that. So only what the kernel changed in the twin goes back:
//!
//! ```text
//! before the kernel     1 2 3 4
//! the twin after it     1 7 3 4
//! the storage after it  1 2 3 9
//! merged                1 7 3 9
//! ```

use std::sync::Arc;

use clutch_vulkan::{Buffer, Encoder, Extent, Layout, Place};

use super::Execution;
use crate::runtime::error::Result;
use crate::runtime::memory::Mem;
use crate::runtime::storage::{Exposure, Region, Storage};

/// An image argument that has a twin.
pub struct Twinned<'a> {
    region: Region,
    extent: Extent,
    twin: &'a Arc<Storage>,
    writes: bool,
    /// The kernel may write to its memory by another way than this twin.
    is_aliased: bool,
}

/// Those with twins among a launch's memory objects, each of which comes with whether the kernel may write to it.
pub fn among<'a>(args: impl Iterator<Item = (&'a Arc<Mem>, bool)> + Clone, reaches_anywhere: bool) -> Vec<Twinned<'a>> {
    let twinned = |(mem, writes): (&'a Arc<Mem>, bool)| {
        let image = mem.image()?;
        // Any two imports may be the same memory.
        let may_overlap = |other: &Mem| {
            Arc::ptr_eq(&other.storage, &mem.storage)
                || [other, mem].iter().all(|mem| mem.storage.exposure == Exposure::Host)
        };
        let is_alias = |(other, writes): (&Arc<Mem>, bool)| writes && !Arc::ptr_eq(other, mem) && may_overlap(other);
        Some(Twinned {
            twin: image.twin.as_ref()?,
            region: mem.texels_at(image, [0; 3]),
            extent: image.extent(image.size),
            writes,
            is_aliased: writes && (reaches_anywhere || args.clone().any(is_alias)),
        })
    };
    args.clone().filter_map(twinned).collect()
}

/// Records the copies before and after what `kernel` records.
pub fn around(images: &[Twinned<'_>], on: &Execution<'_>, kernel: impl FnOnce() -> Result<()>) -> Result<()> {
    let places = |image: &Twinned<'_>| Result::Ok((image.region.on(on.slot)?, image.twin.whole().0.on(on.slot)?));
    let mut originals = Vec::new();
    on.queue.record(|encoder| {
        images.iter().try_for_each(|image| {
            let (storage, twin) = places(image)?;
            encoder.copy(&storage, &twin, image.extent)?;
            originals.push(image.is_aliased.then(|| packed_copy(encoder, &storage, image.extent)).transpose()?);
            Result::Ok(())
        })
    })?;
    kernel()?;
    on.queue.record(|encoder| {
        images.iter().zip(originals).filter(|(image, _)| image.writes).try_for_each(|(image, original)| {
            let ((storage, twin), extent) = (places(image)?, image.extent);
            let Some(original) = original else { return Ok(encoder.copy(&twin, &storage, extent)?) };
            let (changed, merged) = (packed_copy(encoder, &twin, extent)?, packed_copy(encoder, &storage, extent)?);
            encoder.merge(&original, &changed, &merged)?;
            Result::Ok(encoder.copy(&Place::Buffer(merged, Layout::packed(0, extent)), &storage, extent)?)
        })
    })?;
    Ok(())
}

/// Two kernels that only read an image need no event between them, but both fill its twin. So each later command on the
/// same memory follows the launch, in whichever queue.
pub fn order_later_commands(images: &[Twinned<'_>], on: &Execution<'_>) -> Result<()> {
    images.iter().try_for_each(|image| image.region.storage.follow(on.slot, on.queue))
}

fn packed_copy(encoder: &mut Encoder, source: &Place, extent: Extent) -> Result<Arc<Buffer>> {
    let buffer = encoder.scratch(extent.bytes().next_multiple_of(4))?;
    encoder.copy(source, &Place::Buffer(buffer.clone(), Layout::packed(0, extent)), extent)?;
    Ok(buffer)
}
