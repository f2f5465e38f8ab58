//! The work of reading, writing, copying and filling. Buffers, images and shared virtual memory all come here.

use clutch_vulkan::{Buffer, Download, Extent, HostMemory, Layout, Place, Placement};
use smallvec::SmallVec;

use super::Region;
use crate::runtime::context::Context;
use crate::runtime::error::Result;
use crate::runtime::event::{Finish, Work};
use crate::runtime::queue::Queue;
use crate::runtime::witness::{Effect, describe};

/// The first corner of a box in host memory.
#[derive(Clone)]
pub struct HostRegion {
    pub memory: HostMemory,
    pub layout: Layout,
}

impl HostRegion {
    /// All of `memory`, as one row.
    pub fn linear(memory: HostMemory) -> Self {
        Self { layout: Layout::packed(0, Extent::linear(memory.bytes())), memory }
    }

    /// The address of the corner.
    pub fn as_ptr(&self) -> *mut u8 {
        self.memory.as_ptr().wrapping_add(self.layout.offset as usize)
    }

    fn copy_to(&self, target: &Self, extent: Extent) {
        // Mapping memory in place copies it onto itself.
        let same_pitches = Layout { offset: 0, ..self.layout } == Layout { offset: 0, ..target.layout };
        if self.as_ptr() != target.as_ptr() || !same_pitches {
            self.memory.copy(self.layout, &target.memory, target.layout, extent);
        }
    }
}

pub fn read(source: Region, target: HostRegion, extent: Extent) -> Work {
    let effect = describe(|| Effect::Read(source.clone(), extent));
    if source.mapped().is_some() || extent.bytes() > Download::MAX_BYTES {
        return effect.of(Work::host(move |queue| read_now(queue, &source, &target, extent)));
    }
    // A small read joins the batch of the commands before it, so that one wait serves for all.
    effect.of(Work::Device(Box::new(move |queue| {
        let download = queue.stream().start_download(&source.use_on(queue.slot, false)?, extent)?;
        let target = target.clone();
        Ok(Some(Box::new(move || {
            download.collect(&target.memory, target.layout);
            Ok(())
        }) as Finish))
    })))
}

/// Reads for a command whose dependencies are complete.
pub fn read_now(queue: &Queue, source: &Region, target: &HostRegion, extent: Extent) -> Result<()> {
    match source.mapped() {
        Some(mapped) => mapped.copy_to(target, extent),
        None => queue.stream().download(&source.use_on(queue.slot, false)?, &target.memory, target.layout, extent)?,
    }
    Ok(())
}

pub fn write(source: HostRegion, target: Region, extent: Extent) -> Work {
    write_on(target.mapped().is_some(), source, target, extent)
}

/// Writes from any pointer of the application's. That may be to shared virtual memory, which kernels that are recorded
/// but have not run may yet change.
pub fn write_from_pointer(context: &Context, source: HostRegion, target: Region, extent: Extent) -> Work {
    let is_shared = context.svm.find(source.as_ptr() as u64, 1).is_some();
    write_on(is_shared || target.mapped().is_some(), source, target, extent)
}

fn write_on(on_host: bool, source: HostRegion, target: Region, extent: Extent) -> Work {
    let effect = describe(|| Effect::Write(source.clone(), target.clone(), extent));
    let step = move |queue: &Queue| write_now(queue, &source, &target, extent);
    effect.of(if on_host { Work::host(step) } else { Work::device(step) })
}

/// Takes the bytes from `source`. Later commands see them.
pub fn write_now(queue: &Queue, source: &HostRegion, target: &Region, extent: Extent) -> Result<()> {
    match target.mapped() {
        Some(mapped) => {
            target.storage.note_write();
            source.copy_to(&mapped, extent);
        }
        None => queue.stream().upload(&source.memory, source.layout, &target.use_on(queue.slot, true)?, extent)?,
    }
    Ok(())
}

pub fn copy(source: Region, target: Region, extent: Extent) -> Work {
    let effect = describe(|| Effect::Copy((source.clone(), extent), (target.clone(), extent)));
    effect.of(Work::device(move |queue| copy_now(queue, &source, &target, extent)))
}

/// Records a copy.
pub fn copy_now(queue: &Queue, source: &Region, target: &Region, extent: Extent) -> Result<()> {
    let (source, target) = (source.use_on(queue.slot, false)?, target.use_on(queue.slot, true)?);
    queue.stream().record(|recorder| recorder.copy(&source, &target, extent))?;
    Ok(())
}

/// Copies between boxes that differ in shape, but not in their rows' number and length.
pub fn copy_reshaped(source: Region, source_extent: Extent, target: Region, target_extent: Extent) -> Work {
    let effect = describe(|| Effect::Copy((source.clone(), source_extent), (target.clone(), target_extent)));
    effect.of(Work::device(move |queue| {
        let between = Buffer::new(queue.stream().device(), source_extent.bytes(), Placement::Device)?;
        let packed = |extent| Place::Buffer(between.clone(), Layout::packed(0, extent));
        let (source, target) = (source.use_on(queue.slot, false)?, target.use_on(queue.slot, true)?);
        queue.stream().record(|recorder| {
            recorder.copy(&source, &packed(source_extent), source_extent)?;
            recorder.copy(&packed(target_extent), &target, target_extent)
        })?;
        Ok(())
    }))
}

pub fn copy_on_host(source: HostRegion, target: HostRegion, extent: Extent) -> Work {
    Work::host(move |_| {
        source.copy_to(&target, extent);
        Ok(())
    })
}

pub fn fill(target: Region, extent: Extent, pattern: &[u8]) -> Work {
    let effect = describe(|| Effect::Fill(target.clone(), extent, pattern.to_vec()));
    let pattern = SmallVec::<[u8; 16]>::from_slice(pattern);
    effect.of(Work::device(move |queue| {
        queue.stream().fill(&target.use_on(queue.slot, true)?, extent, &pattern)?;
        Ok(())
    }))
}
