//! Recording a shader's work-groups, with the inputs that it reads.

use std::sync::Arc;

use clutch_compiler::abi::Input;
use clutch_vulkan::{Descriptor, Dispatch, Encoder, Extent, Pipeline, ResourceRef, Use};
use smallvec::SmallVec;

use super::DeviceProgram;
use super::output::Output;
use super::range::{Part, Range};
use super::variant::ShaderVariant;
use crate::runtime::error::Result;

/// The dispatches of a shader that cover a range.
pub struct Grid {
    pub variant: Arc<ShaderVariant>,
    pub range: Range,
    pub parts: SmallVec<[(Part, Arc<Pipeline>); 1]>,
}

/// What a shader gets for one argument.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    None,
    Bytes(&'a [u8]),
    Address(u64),
    ImageSize([u32; 3]),
}

/// What a launch's arguments come to on its device.
#[derive(Default)]
pub struct Bound<'a> {
    /// By argument.
    pub values: SmallVec<[Value<'a>; 8]>,
    pub descriptors: SmallVec<[Descriptor<'a>; 4]>,
    pub uses: SmallVec<[Use<'a>; 8]>,
    /// The kernel may reach memory that `uses` does not list.
    pub reaches_anywhere: bool,
}

/// Some of the work-groups of one of a grid's parts.
#[derive(Clone, Copy)]
pub struct Piece {
    part: usize,
    first_group: [u32; 3],
    groups: [u32; 3],
}

impl Grid {
    /// The whole grid.
    pub fn whole(&self) -> impl Iterator<Item = Piece> {
        let parts = self.parts.iter().enumerate();
        parts.map(|(index, (part, _))| Piece { part: index, first_group: [0; 3], groups: part.groups })
    }

    /// A piece of no work-groups for each pipeline.
    pub fn empty(&self) -> impl Iterator<Item = Piece> {
        self.whole().map(|piece| Piece { groups: [0; 3], ..piece })
    }

    /// The grid in pieces of at most so many work-items, or of one work-group.
    pub fn pieces(&self, items: u64) -> impl Iterator<Item = Piece> {
        self.parts.iter().enumerate().flat_map(move |(index, (part, _))| {
            let groups = items / u64::from(part.local.iter().product::<u32>());
            Extent(part.groups.map(u64::from)).pieces(groups.max(1)).map(move |(first, Extent(groups))| Piece {
                part: index,
                first_group: first.map(|id| id as u32),
                groups: groups.map(|count| count as u32),
            })
        })
    }
}

impl DeviceProgram {
    /// Adds the program's variables to a launch of `grid`, and returns what that will leave for the host.
    pub fn bind<'a>(&'a self, grid: &Grid, bound: &mut Bound<'a>) -> Result<Output> {
        if let Some(data) = &self.data {
            let writes = self.executable.data().global_bytes > 0;
            bound.uses.push(Use { resource: ResourceRef::Buffer(data), writes });
        }
        Ok(if grid.variant.has_output() { Output::new(&self.gpu, &grid.variant)? } else { Output::default() })
    }

    /// Records pieces of a grid of one of this program's shaders.
    pub fn dispatch(
        &self,
        encoder: &mut Encoder,
        grid: &Grid,
        (bound, output): (&Bound<'_>, &Output),
        pieces: impl IntoIterator<Item = Piece>,
    ) -> Result<()> {
        let (shader, range) = (&grid.variant.shader, &grid.range);
        let (mut small, mut large) = ([0; 256], Vec::new());
        let block = small.get_mut(..shader.block_bytes as usize).unwrap_or_else(|| {
            large.resize(shader.block_bytes as usize, 0);
            &mut large
        });
        let mut launch = encoder.launch(bound.uses.iter().copied().chain(output.uses()), bound.reaches_anywhere);
        for Piece { part, first_group, groups } in pieces {
            let (part, pipeline) = &grid.parts[part];
            for &(offset, input) in &shader.inputs {
                let mut put = |bytes: &[u8]| block[offset as usize..][..bytes.len()].copy_from_slice(bytes);
                match input {
                    Input::Arg(index) | Input::ImageSize(index) => match bound.values[index as usize] {
                        Value::None => {}
                        Value::Bytes(bytes) => put(bytes),
                        Value::Address(address) => put(&address.to_ne_bytes()),
                        Value::ImageSize(size) => put(size.map(u32::to_ne_bytes).as_flattened()),
                    },
                    Input::WorkDim => put(&range.dimensions.to_ne_bytes()),
                    Input::GlobalOffset => put(range.offset.map(u64::to_ne_bytes).as_flattened()),
                    Input::GlobalSize => put(range.global.map(u64::to_ne_bytes).as_flattened()),
                    Input::EnqueuedLocalSize => put(range.local.map(u32::to_ne_bytes).as_flattened()),
                    Input::GroupCount => put(range.group_count().map(u64::to_ne_bytes).as_flattened()),
                    Input::FirstGroup => put(part.first_group.map(u64::to_ne_bytes).as_flattened()),
                    Input::SliceStart => put(first_group.map(u32::to_ne_bytes).as_flattened()),
                    Input::ProgramData => put(&self.data.as_ref().map_or(0, |data| data.address()).to_ne_bytes()),
                    Input::PrintfBuffer => put(&output.printf_address().to_ne_bytes()),
                    Input::Status => put(&output.status_address().to_ne_bytes()),
                }
            }
            let block_address;
            let push_constants = if shader.block_in_buffer {
                let staging = launch.staging(block.len() as u64)?;
                staging.memory().write(0, block);
                block_address = staging.address().to_ne_bytes();
                block_address.as_slice()
            } else {
                &*block
            };
            let dispatch = Dispatch { pipeline, push_constants, descriptors: &bound.descriptors, groups };
            // SAFETY: inputs and descriptors follow the shader's own lists, and a part is within the device's limits.
            // That a kernel stays within its arguments is the application's promise.
            unsafe { launch.dispatch(&dispatch) }?;
        }
        Ok(())
    }
}
