//! Image and pipe types, which SPIR-V and clang describe by the same numbers.

use clutch_ir::abi::{Access, ArgKind, ImageShape};

/// An image, from the operands of `OpTypeImage` that follow the sampled type.
pub fn image(operands: &[u32]) -> Option<ArgKind> {
    let &[dimensions, depth, arrayed, multisampled, _, _, qualifier] = operands else { return None };
    let shape = match (dimensions, arrayed) {
        (0, 0) => ImageShape::D1,
        (0, 1) => ImageShape::D1Array,
        (1, 0) => ImageShape::D2,
        (1, 1) => ImageShape::D2Array,
        (2, 0) => ImageShape::D3,
        (5, 0) => ImageShape::D1Buffer,
        _ => return None,
    };
    Some(ArgKind::Image { shape, access: access(qualifier)?, depth: depth == 1, multisampled: multisampled == 1 })
}

pub fn pipe(qualifier: u32) -> Option<ArgKind> {
    access(qualifier).map(|access| ArgKind::Pipe { access })
}

fn access(qualifier: u32) -> Option<Access> {
    [Access::Read, Access::Write, Access::ReadWrite].get(qualifier as usize).copied()
}

/// The name that clang mangles an image type by.
pub fn image_name(shape: ImageShape, access: Access, depth: bool, multisampled: bool) -> String {
    let shape = match shape {
        ImageShape::D1 => "1d",
        ImageShape::D1Buffer => "1d_buffer",
        ImageShape::D1Array => "1d_array",
        ImageShape::D2 => "2d",
        ImageShape::D2Array => "2d_array",
        ImageShape::D3 => "3d",
    };
    let access = match access {
        Access::Read => "ro",
        Access::Write => "wo",
        Access::ReadWrite => "rw",
    };
    format!("ocl_image{shape}{}{}_{access}", if multisampled { "_msaa" } else { "" }, if depth { "_depth" } else { "" })
}
