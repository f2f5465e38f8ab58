//! The shader, the pipelines and the dispatches of a launch. They depend on little of it, so most launches reuse those
//! of the kernel's last.

use std::sync::Arc;

use clutch_compiler::abi::{ArgKind, ImageFormat, SamplerState, Variant};
use clutch_vulkan::Format;
use opencl_sys::*;
use smallvec::SmallVec;

use super::Entry;
use super::dispatch::Grid;
use super::range::{self, Part, Range};
use super::variant::Constants;
use crate::runtime::device::Device;
use crate::runtime::error::{Result, ensure};

/// Ranges of more dispatches than this are refused. It allows at least 2^32 work-groups in each dimension.
const MAX_PARTS: usize = 1 << 17;

pub struct Plan {
    pub entry: Entry,
    /// As it was enqueued. The grid may have other work-groups.
    pub range: Range,
    pub grid: Grid,
    /// Of the arguments whose kind has any, each with its index.
    facts: Vec<(usize, Fact)>,
}

/// All that a plan may know of an argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Fact {
    None,
    Local { bytes: u64 },
    Sampler(SamplerState),
    Image { format: &'static Format, samples: Option<u32>, levels: u32 },
}

impl Plan {
    /// `entry` is a kernel on `device`.
    pub fn new(device: &Device, entry: &Entry, facts: Vec<Fact>, asked: Range) -> Result<Self> {
        let sizes = facts.iter().filter_map(|fact| if let Fact::Local { bytes } = fact { Some(*bytes) } else { None });
        let (needed, available) = (entry.local_bytes(sizes), device.local_memory_bytes());
        ensure!(
            needed <= available,
            CL_OUT_OF_RESOURCES,
            "the kernel needs {needed} bytes of local memory, of {available}"
        );

        let max_groups = device.capabilities().limits.max_compute_work_group_count;
        let regrouped = range::regrouped(entry.info(), &asked, device.capabilities());
        let range = Range { local: regrouped.unwrap_or(asked.local), ..asked };
        // A guarded shader widens the scopes of work-groups, and serves whole and broken rows alike.
        let always_guards = entry.info().has_scopes || entry.info().is_large;
        let guarded =
            (regrouped.is_some() && always_guards) || (!range.is_uniform() && !entry.info().observes_work_groups);
        let plain_range = (guarded || range.is_uniform()) && range.is_plain(max_groups);
        let mut variant = Variant { plain_range, guarded, ..Variant::default() };
        let mut local_sizes = Constants::new();
        for (fact, declared) in facts.iter().zip(&entry.info().args) {
            match (*fact, declared.kind) {
                // OpenCL allows a size of 0, but SPIR-V has no empty arrays.
                (Fact::Local { bytes }, _) => local_sizes.push(bytes.max(1) as u32),
                (Fact::Sampler(state), _) => variant.samplers.push(state),
                (Fact::Image { format, samples, levels }, ArgKind::Image { shape, access, .. }) => {
                    ensure!(
                        device.supports_image(format, shape, access),
                        CL_IMAGE_FORMAT_NOT_SUPPORTED,
                        "the device has no {access:?} images of {}",
                        clutch_names::image_format(format.order, format.channel_type)
                    );
                    let Format { order, channel_type, .. } = *format;
                    variant.images.push(ImageFormat { order, channel_type, samples: samples.unwrap_or(1), levels });
                }
                _ => {}
            }
        }

        let variant = entry.program.variant(entry.index, variant)?;
        let mut parts = SmallVec::new();
        let mut add = |part: Part| {
            ensure!(
                parts.len() < MAX_PARTS,
                CL_INVALID_GLOBAL_WORK_SIZE,
                "the range needs over {MAX_PARTS} dispatches"
            );
            let constants = part.local.iter().chain(&local_sizes).copied().collect();
            parts.push((part, variant.pipeline(&entry.program.gpu, constants)?));
            Ok(())
        };
        if plain_range { add(range.whole()) } else { range.parts(max_groups, guarded).try_for_each(add) }?;
        let facts = facts.into_iter().enumerate().filter(|(_, fact)| *fact != Fact::None).collect();
        Ok(Self { entry: entry.clone(), range: asked, grid: Grid { variant, range, parts }, facts })
    }

    /// Whether another launch of the same kernel, on the device of `entry`, would get an equal plan.
    pub fn suits(&self, entry: &Entry, fact_of: impl Fn(usize) -> Fact, range: &Range) -> bool {
        Arc::ptr_eq(&self.entry.program, &entry.program)
            && self.range == *range
            && self.facts.iter().all(|&(index, fact)| fact_of(index) == fact)
    }
}
