//! The runtime's objects and values in the terms of the file.

use clutch_capture_format::{self as file, Element, Id, Object, Shape, Span};
use clutch_compiler::abi::{self, LevelChoice, SamplerState};
use clutch_vulkan::format::{channel, order};
use clutch_vulkan::{Extent, ImageKind, Resource};
use opencl_sys::*;

use crate::runtime::device_program::range::Range;
use crate::runtime::memory::image::{Image, object_type};
use crate::runtime::memory::{Kind, Mem};
use crate::runtime::sampler::{addressing_mode, filter_mode};
use crate::runtime::storage::External;
use crate::runtime::storage::{Corner, Region};

/// Who can change a storage's contents other than by a command.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Nobody,
    /// Another API, between a release and an acquire.
    InTurns,
    /// The host or a device, at any time.
    Always,
}

impl Sharing {
    pub fn is_acquired(self) -> bool {
        self == Self::InTurns
    }
}

pub fn sharing(mem: &Mem) -> Sharing {
    match mem.storage.external {
        Some(External::Unannounced) => Sharing::Always,
        None if mem.gl.is_none() => Sharing::Nobody,
        _ => Sharing::InTurns,
    }
}

/// The object that stands for the storage of a new `mem`, unless that is an ordinary buffer.
pub fn storage_of(mem: &Mem) -> Option<Result<Object, &'static str>> {
    match &mem.kind {
        Kind::Image(Image { samples: Some(_), .. }) => Some(Err("it uses a multisample image, which only GL can make")),
        Kind::Image(own) if !own.smaller.is_empty() => Some(Ok(Object::Mipmap(image(mem, own), own.stated_levels))),
        Kind::Image(own) if !mem.storage.is_buffer() => Some(Ok(Object::Image(image(mem, own)))),
        &Kind::Pipe { packet_bytes, max_packets } => Some(Ok(Object::Pipe { packet_bytes, max_packets })),
        _ => mem.storage.external.as_ref().map(|_| Ok(Object::Buffer { bytes: mem.bytes, address: None })),
    }
}

pub fn image(mem: &Mem, image: &Image) -> file::Image {
    // Only GL can make an image with a stencil. Clutch keeps its depth alone, as a float.
    let (channel_order, channel_type) = match image.format.order {
        order::DEPTH_STENCIL => (order::DEPTH, channel::FLOAT),
        order => (order, image.format.channel_type),
    };
    // A replay has to write the contents of an immutable image.
    let flags = if mem.flags & CL_MEM_IMMUTABLE_EXT != 0 { CL_MEM_READ_ONLY } else { mem.flags };
    let flags = flags & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    file::Image {
        flags,
        image_type: object_type(image.shape),
        channel_order,
        channel_type,
        size: image.size,
        parent: None,
    }
}

/// What the channels of `mem` hold, if it is an image.
pub fn element(mem: &Mem) -> Element {
    match mem.image().map(|own| image(mem, own).channel_type) {
        Some(channel::SNORM_INT8) => Element::SignedNormalized(1),
        Some(channel::SNORM_INT16) => Element::SignedNormalized(2),
        Some(channel::UNORM_INT8) => Element::UnsignedNormalized(1),
        Some(channel::UNORM_INT16) => Element::UnsignedNormalized(2),
        Some(channel::SIGNED_INT8) => Element::Signed(1),
        Some(channel::SIGNED_INT16) => Element::Signed(2),
        Some(channel::SIGNED_INT32) => Element::Signed(4),
        Some(channel::UNSIGNED_INT8) => Element::Unsigned(1),
        Some(channel::UNSIGNED_INT16 | channel::UNORM_SHORT_555 | channel::UNORM_SHORT_565) => Element::Unsigned(2),
        Some(channel::UNSIGNED_INT32 | channel::UNORM_INT_101010) => Element::Unsigned(4),
        Some(channel::HALF_FLOAT) => Element::Float(2),
        Some(channel::FLOAT) => Element::Float(4),
        _ => Element::Unknown,
    }
}

/// What a pointer argument points to, be that a scalar or a vector of it.
pub fn pointee(arg: &abi::Arg) -> Element {
    let name = arg.info.as_ref().map_or("", |info| &info.base_type_name);
    let first_word = name.split([' ', '*']).next().unwrap_or_default();
    match first_word.trim_end_matches(|character: char| character.is_ascii_digit()) {
        "char" => Element::Signed(1),
        "short" => Element::Signed(2),
        "int" => Element::Signed(4),
        "long" => Element::Signed(8),
        "uchar" => Element::Unsigned(1),
        "ushort" => Element::Unsigned(2),
        "uint" => Element::Unsigned(4),
        "ulong" => Element::Unsigned(8),
        "half" => Element::Float(2),
        "float" => Element::Float(4),
        "double" => Element::Float(8),
        _ => Element::Unknown,
    }
}

pub fn sampler(SamplerState { normalized, addressing, linear, levels }: SamplerState) -> file::Arg {
    let addressing_mode = addressing_mode(addressing);
    if levels == LevelChoice::DEFAULT {
        return file::Arg::Sampler { normalized, addressing_mode, filter_mode: filter_mode(linear) };
    }
    let properties = [
        (CL_SAMPLER_NORMALIZED_COORDS.into(), normalized.into()),
        (CL_SAMPLER_ADDRESSING_MODE.into(), addressing_mode),
        (CL_SAMPLER_FILTER_MODE.into(), filter_mode(linear)),
        (CL_SAMPLER_MIP_FILTER_MODE_KHR, filter_mode(levels.linear)),
        (CL_SAMPLER_LOD_MIN_KHR, levels.range[0]),
        (CL_SAMPLER_LOD_MAX_KHR, levels.range[1]),
    ];
    file::Arg::SamplerWith(properties.into_iter().flat_map(|(name, value)| [name, value.into()]).collect())
}

/// The work-group size, unless it is one that only Clutch would take and that the kernel cannot tell from another.
pub fn local_size(kernel: &abi::Kernel, range: &Range) -> Option<[u64; 3]> {
    let matters = kernel.observes_work_groups || kernel.required_work_group_size.is_some();
    (matters || range.is_uniform()).then(|| range.local.map(u64::from))
}

/// A box in the storage that the file calls `object`, and that starts `start` bytes in.
pub fn span(object: Id, start: u64, region: &Region, extent: Extent) -> Span {
    let Extent([width, height, depth]) = extent;
    match (region.corner, region.storage.model()) {
        (Corner::Texels(origin), Resource::Image(image)) => {
            let mut origin = origin.map(u64::from);
            let mut region = [width / u64::from(image.desc().format.texel_bytes), height, depth];
            if image.desc().kind == ImageKind::D1Array {
                origin.swap(1, 2);
                region.swap(1, 2);
            }
            Span { object, origin, region, shape: Shape::Texels }
        }
        (Corner::Bytes(layout), _) if layout.end(extent) == Some(layout.offset + extent.bytes()) => {
            Span::linear(object, layout.offset - start, extent.bytes())
        }
        (Corner::Bytes(layout), _) => {
            let (row_pitch, slice_pitch) = (layout.row_pitch, if depth > 1 { layout.slice_pitch } else { 0 });
            let slice = (layout.offset - start).checked_div(slice_pitch).unwrap_or(0);
            let rest = layout.offset - start - slice * slice_pitch;
            let origin = [rest % row_pitch, rest / row_pitch, slice];
            Span { object, origin, region: extent.0, shape: Shape::Rect { row_pitch, slice_pitch } }
        }
        (Corner::Texels(_), Resource::Buffer(_)) => unreachable!("a corner is made for its kind of storage"),
    }
}
