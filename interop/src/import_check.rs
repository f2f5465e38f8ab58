//! Checks that GL and Vulkan agree on where the bytes of a twin lie.
//!
//! GL is told only a twin's format and size, and works its layout out by itself. If it comes to another layout than
//! Vulkan did, the import gives no error, and the texels are scrambled. So the first twin of each kind is tried: GL
//! writes a pattern to some rows, and Vulkan must find it there.
//!
//! Whole rows show any other shape of tile or order within one. The last row and the last layer show any other pitch.
//! So a few dozen rows do, however large the image is.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use clutch_settings as settings;
use clutch_vulkan::{Buffer, Capabilities, Extent, Gpu, ImageKind, Placement, Resource};
use parking_lot::Mutex;

use crate::contents::write_buffer;
use crate::gl::ext;
use crate::pending::Semaphore;
use crate::shape::{ResourceDesc, Shape};
use crate::twin::Twin;
use crate::worker::Own;
use crate::{Error, Result};

const MOST_ROWS: u32 = 12;
const MOST_LAYERS: u32 = 4;
/// A buffer has no layout, so its start shows whether the two APIs have the same memory.
const MOST_BUFFER_BYTES: u64 = 256;

/// All that a twin's layout depends on. Its usage follows from these.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TwinKind {
    Buffer,
    Image { kind: ImageKind, vulkan_format: i32, size: [u32; 3] },
}

/// Whether each kind of twin that a share group has tried has passed.
#[derive(Default)]
pub struct ImportChecks(Mutex<HashMap<TwinKind, bool>>);

impl ImportChecks {
    /// Fails if a twin of this shape is known not to work on the bridge, and otherwise has `import` make one, which it
    /// checks if it is the first of its kind.
    pub fn import(
        &self,
        own: &Own<'_>,
        (gpu, semaphores): (&Arc<Gpu>, bool),
        shape: &Shape,
        import: impl Fn(&Gpu) -> Result<Twin>,
    ) -> Result<Twin> {
        if let Some(fault) = known_fault(gpu.device().capabilities(), shape) {
            return Err(Error::Gl(fault.into()));
        }
        let kind = match shape.resource() {
            ResourceDesc::Buffer { .. } => TwinKind::Buffer,
            ResourceDesc::Image(desc) => {
                TwinKind::Image { kind: desc.kind, vulkan_format: desc.format.vulkan.as_raw(), size: desc.size }
            }
        };
        let mismatch = || Error::Gl("Vulkan does not find in such a twin what GL has written to it".into());
        let known = self.0.lock().get(&kind).copied().or(settings::DISABLE.has("import-checks").then_some(true));
        if let Some(has_passed) = known {
            return if has_passed { import(gpu) } else { Err(mismatch()) };
        }

        // The application's kernels may fill every queue for a long time.
        let is_busy = !gpu.has_idle_queue() || settings::INJECT.has("busy-queues");
        let aside = is_busy.then(|| Gpu::open_aside(gpu.device().adapter())).transpose()?;
        let checker = aside.as_ref().unwrap_or(gpu);
        let twin = import(checker)?;
        let has_passed = finds_pattern(own, checker, &twin, shape, semaphores)?;
        let verdict = if has_passed { "passed" } else { "failed" };
        tracing::debug!("a new kind of twin has {verdict} its check{}", if is_busy { " on the side" } else { "" });
        self.0.lock().insert(kind, has_passed);
        match (has_passed, aside) {
            (false, _) => Err(mismatch()),
            (true, None) => Ok(twin),
            (true, Some(_)) => import(gpu),
        }
    }
}

/// These are not left to the check, since the import alone may crash.
fn known_fault(device: &Capabilities, shape: &Shape) -> Option<&'static str> {
    let Shape::Image { kind: ImageKind::D3, format, .. } = shape else { return None };
    let is_mistiled = device.gl_mistiles_volumes || device.gl_mistiles_srgb_volumes && format.is_srgb();
    is_mistiled.then_some("this device's GL and Vulkan lay such 3D textures out differently")
}

/// Overwrites parts of a new twin, and leaves it with GL.
fn finds_pattern(own: &Own<'_>, gpu: &Gpu, twin: &Twin, shape: &Shape, semaphores: bool) -> Result<bool> {
    let (row_bytes, rows): (_, Vec<_>) = match shape.resource() {
        ResourceDesc::Buffer { bytes } => (bytes.min(MOST_BUFFER_BYTES), vec![[0, 0]]),
        ResourceDesc::Image(desc) => {
            let in_layer = |layer| spread(desc.size[1], MOST_ROWS).map(move |row| [row, layer]);
            (desc.extent().0[0], spread(desc.size[2], MOST_LAYERS).flat_map(in_layer).collect())
        }
    };
    let pattern = new_pattern(row_bytes as usize * rows.len());

    twin.await_first_layout(gpu)?;
    for (&[row, layer], bytes) in rows.iter().zip(pattern.chunks(row_bytes as usize)) {
        match &twin.surface {
            Some(surface) => surface.write_row(own, [row as i32, layer as i32], bytes),
            None => write_buffer(own, twin.id(), bytes),
        }
    }
    let semaphore = semaphores.then(|| Semaphore::new(own, gpu.device())).transpose()?;
    if let Some(semaphore) = &semaphore {
        // A driver may keep its writes to itself until a signal names their object.
        let (name, textures) = (&twin.id(), u32::from(twin.surface.is_some()));
        // SAFETY: each list has one item, or is given as empty.
        unsafe { own.signal_semaphore(semaphore.gl.id, 1 - textures, name, textures, name, &ext::LAYOUT_GENERAL) };
    }
    own.finish();
    own.check("writing a pattern")?;

    let (queue, copy) = (gpu.spare_queue(), Buffer::new(gpu.device(), pattern.len() as u64, Placement::Host)?);
    if let Some(semaphore) = &semaphore {
        queue.submit_wait(std::slice::from_ref(&semaphore.vulkan))?;
    }
    gpu.wait(queue.record(|encoder| {
        let (resources, extent) = (std::slice::from_ref(&twin.resource), Extent::linear(row_bytes));
        let (origin, destination) = (twin.resource.whole().0, Resource::Buffer(copy.clone()).whole().0);
        encoder.acquire_external(resources);
        for (index, &[row, layer]) in (0..).zip(&rows) {
            let from = origin.at([0, row.into(), layer.into()]);
            encoder.copy(&from, &destination.at([index * row_bytes, 0, 0]), extent)?;
        }
        encoder.release_external(resources);
        Result::Ok(())
    })?)?;

    let mut found = vec![0; pattern.len()];
    copy.mapped().ok_or_else(|| Error::Gl("staging memory is not mapped".into()))?.read(0, &mut found);
    Ok(found == pattern)
}

/// Up to `most` different numbers below `count`, evenly apart, with the first and the last among them.
fn spread(count: u32, most: u32) -> impl Iterator<Item = u32> {
    let taken = count.min(most);
    (0..taken).map(move |index| index * (count - 1) / (taken - 1).max(1))
}

/// Bytes that no format changes on their way in, as it might a NaN, a subnormal number or -128. They differ from call to
/// call, since new memory may still hold an earlier pattern.
fn new_pattern(len: usize) -> Vec<u8> {
    static SEED: AtomicU32 = AtomicU32::new(0);
    let mut state = SEED.fetch_add(1, Ordering::Relaxed);
    let byte = |_| {
        state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        0x20 + (state >> 26) as u8
    };
    (0..len).map(byte).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_rows_include_both_ends_and_none_twice() {
        let spread = |count| super::spread(count, 4).collect::<Vec<_>>();
        assert_eq!([1, 2, 5, 720].map(spread), [vec![0], vec![0, 1], vec![0, 1, 2, 4], vec![0, 239, 479, 719]]);
    }
}
