//! The shader, the pipelines and the dispatches of a launch. They depend on little of it, so most launches reuse those
//! of the kernel's last.

use std::sync::Arc;

use clutch_compiler::abi::{ArgKind, ImageFormat, SamplerState, Variant};
use clutch_vulkan::{Format, Pipeline};
use opencl_sys::*;
use smallvec::{SmallVec, smallvec};

use super::range::{Part, Range};
use crate::runtime::context::Slot;
use crate::runtime::error::{Result, ensure};
use crate::runtime::kernel::{Arg, Entry};
use crate::runtime::loaded::{Constants, Loaded, Lowered};
use crate::runtime::memory::Mem;
use crate::runtime::queue::Queue;

/// Ranges of more dispatches than this are refused. It allows at least 2^32 work-groups in each dimension.
const MAX_PARTS: usize = 1 << 17;

pub struct Plan {
    pub(super) entry: Entry,
    pub(super) grid: Grid,
    slot: Slot,
    /// By argument.
    facts: Vec<Fact>,
}

/// The dispatches of a shader that cover a range.
pub(super) struct Grid {
    pub lowered: Arc<Lowered>,
    pub range: Range,
    pub parts: SmallVec<[(Part, Arc<Pipeline>); 1]>,
}

/// All that a plan may know of an argument.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    None,
    Local { bytes: u64 },
    Sampler(SamplerState),
    Image { format: &'static Format, samples: Option<u32> },
}

impl Fact {
    fn of(arg: &Arg<Arc<Mem>>) -> Self {
        match *arg {
            Arg::Local { bytes } => Self::Local { bytes },
            Arg::Sampler(state) => Self::Sampler(state),
            Arg::Mem(ref mem) => {
                mem.image().map_or(Self::None, |image| Self::Image { format: image.format, samples: image.samples })
            }
            Arg::Value(_) | Arg::Address(_) => Self::None,
        }
    }
}

impl Plan {
    pub(super) fn new(queue: &Queue, entry: &Entry, args: &[Arg<Arc<Mem>>], range: Range) -> Result<Self> {
        let (device, facts) = (queue.device(), args.iter().map(Fact::of).collect::<Vec<_>>());
        let (needed, available) = (entry.local_bytes(args), device.local_memory_bytes());
        ensure!(
            needed <= available,
            CL_OUT_OF_RESOURCES,
            "the kernel needs {needed} bytes of local memory, of {available}"
        );

        let max_groups = device.capabilities().limits.max_compute_work_group_count;
        let guarded = !range.is_uniform() && !entry.info().observes_work_groups;
        let plain_range = (guarded || range.is_uniform()) && range.is_plain(max_groups);
        let mut variant = Variant { plain_range, guarded, ..Variant::default() };
        let mut local_sizes = Constants::new();
        for (fact, declared) in facts.iter().zip(&entry.info().args) {
            match (*fact, declared.kind) {
                (Fact::Local { bytes }, _) => local_sizes.push(bytes as u32),
                (Fact::Sampler(state), _) => variant.samplers.push(state),
                (Fact::Image { format, samples }, ArgKind::Image { shape, access, .. }) => {
                    ensure!(
                        device.supports_image(format, shape, access),
                        CL_IMAGE_FORMAT_NOT_SUPPORTED,
                        "the device cannot {access:?} {:?}",
                        format.vulkan
                    );
                    let Format { order, channel_type, .. } = *format;
                    variant.images.push(ImageFormat { order, channel_type, samples: samples.unwrap_or(1) });
                }
                _ => {}
            }
        }

        let lowered = entry.loaded.lowered(entry.index, variant)?;
        let mut parts = SmallVec::new();
        let mut add = |part: Part| {
            ensure!(
                parts.len() < MAX_PARTS,
                CL_INVALID_GLOBAL_WORK_SIZE,
                "the range needs over {MAX_PARTS} dispatches"
            );
            let constants = part.local.iter().chain(&local_sizes).copied().collect();
            parts.push((part, lowered.pipeline(queue.stream(), constants)?));
            Ok(())
        };
        if plain_range { add(range.whole()) } else { range.parts(max_groups, guarded).try_for_each(add) }?;
        Ok(Self { entry: entry.clone(), grid: Grid { lowered, range, parts }, slot: queue.slot, facts })
    }

    /// Whether another launch of the same kernel would get an equal plan.
    pub(super) fn suits(&self, queue: &Queue, args: &[Arg<Arc<Mem>>], range: &Range) -> bool {
        self.slot == queue.slot
            && self.grid.range == *range
            && self.facts.iter().zip(args).all(|(fact, arg)| *fact == Fact::of(arg))
    }
}

impl Grid {
    /// One work-item.
    pub fn single(loaded: &Loaded, lowered: Arc<Lowered>) -> Result<Self> {
        let (range, pipeline) = (Range::SINGLE, lowered.pipeline(&loaded.stream, smallvec![1; 3])?);
        Ok(Self { lowered, range, parts: smallvec![(range.whole(), pipeline)] })
    }
}
