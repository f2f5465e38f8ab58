//! Texels from GL to OpenCL and others back, for each target and format, and at the sizes of common screens.

use anyhow::{Context as _, Result, ensure};
use gl_sharing::{Cl, Gl};
use glow::*;
use opencl3::memory::{CL_MEM_READ_WRITE, ClMem, Image};
use opencl3::types::CL_BLOCKING;

/// A GL format, with the packing that moves its bytes unchanged.
#[derive(Clone, Copy)]
struct Format {
    internal: u32,
    layout: u32,
    scalar: u32,
    bytes: usize,
}

/// R, RG and RGBA in each type; the type; its size; and whether it is an integer.
const FORMATS: [([u32; 3], u32, usize, bool); 12] = [
    ([R8, RG8, RGBA8], UNSIGNED_BYTE, 1, false),
    ([R8_SNORM, RG8_SNORM, RGBA8_SNORM], BYTE, 1, false),
    ([R16, RG16, RGBA16], UNSIGNED_SHORT, 2, false),
    ([R16_SNORM, RG16_SNORM, RGBA16_SNORM], SHORT, 2, false),
    ([R16F, RG16F, RGBA16F], HALF_FLOAT, 2, false),
    ([R32F, RG32F, RGBA32F], FLOAT, 4, false),
    ([R8I, RG8I, RGBA8I], BYTE, 1, true),
    ([R16I, RG16I, RGBA16I], SHORT, 2, true),
    ([R32I, RG32I, RGBA32I], INT, 4, true),
    ([R8UI, RG8UI, RGBA8UI], UNSIGNED_BYTE, 1, true),
    ([R16UI, RG16UI, RGBA16UI], UNSIGNED_SHORT, 2, true),
    ([R32UI, RG32UI, RGBA32UI], UNSIGNED_INT, 4, true),
];

const SMALL: [(u32, [i32; 3]); 7] = [
    (TEXTURE_1D, [100, 1, 1]),
    (TEXTURE_1D_ARRAY, [100, 7, 1]),
    (TEXTURE_2D, [100, 60, 1]),
    (TEXTURE_RECTANGLE, [100, 60, 1]),
    (TEXTURE_CUBE_MAP_NEGATIVE_Y, [48, 48, 1]),
    (TEXTURE_2D_ARRAY, [100, 60, 7]),
    (TEXTURE_3D, [100, 60, 7]),
];

const LARGE: [(u32, [i32; 3]); 7] = [
    (TEXTURE_2D, [1280, 720, 1]),
    (TEXTURE_2D, [1024, 1024, 1]),
    (TEXTURE_2D, [1920, 1080, 1]),
    (TEXTURE_2D, [2560, 1440, 1]),
    (TEXTURE_2D, [3840, 2160, 1]),
    (TEXTURE_2D_ARRAY, [512, 512, 6]),
    (TEXTURE_3D, [128, 128, 128]),
];

fn formats() -> impl Iterator<Item = Format> {
    let layouts = [(1, [RED, RED_INTEGER]), (2, [RG, RG_INTEGER]), (4, [RGBA, RGBA_INTEGER])];
    let sized = FORMATS.into_iter().flat_map(move |(internals, scalar, bytes, is_integer)| {
        internals.into_iter().zip(layouts).map(move |(internal, (channels, layouts))| Format {
            internal,
            layout: layouts[usize::from(is_integer)],
            scalar,
            bytes: bytes * channels,
        })
    });
    sized.chain([Format { internal: SRGB8_ALPHA8, layout: RGBA, scalar: UNSIGNED_BYTE, bytes: 4 }])
}

pub fn textures() -> Result<String> {
    let (gl, cl) = super::sharing()?;
    let (large, mut count) = (&LARGE[..if super::is_software()? { 1 } else { LARGE.len() }], 0);
    for format in formats() {
        // A layout depends on the size of a texel more than on its type.
        let is_common = matches!(format.internal, R8 | RG8 | RGBA8 | SRGB8_ALPHA8 | RGBA16F | RGBA32F);
        for &(target, size) in SMALL.iter().chain(large.iter().filter(|_| is_common)) {
            round_trip(&gl, &cl, target, format, size)
                .with_context(|| format!("target {target:#x}, format {:#x}, size {size:?}", format.internal))?;
            count += 1;
        }
    }
    Ok(format!("{count} textures from {} and back", gl.renderer()))
}

/// Bytes that are ordinary numbers in every format. They repeat after a prime number of bytes, which no tile has.
fn pattern(seed: u32, len: usize) -> Vec<u8> {
    const PERIOD: u32 = 4099;
    let period =
        Vec::from_iter((0..PERIOD).map(|index| 0x20 + ((index + seed).pow(2).wrapping_mul(2_654_435_761) >> 26) as u8));
    let mut bytes = period.repeat(len.div_ceil(period.len()));
    bytes.truncate(len);
    bytes
}

fn round_trip(gl: &Gl, cl: &Cl, target: u32, format: Format, [x, y, z]: [i32; 3]) -> Result<()> {
    let (Format { internal, layout, scalar, .. }, len) = (format, (x * y * z) as usize * format.bytes);
    let (before, mut after, mut seen) = (pattern(0, len), pattern(5000, len), vec![0; len]);
    let binding = if target == TEXTURE_CUBE_MAP_NEGATIVE_Y { TEXTURE_CUBE_MAP } else { target };
    // SAFETY: the context is current, each slice has the texture's size, and each transfer blocks.
    unsafe {
        let texture = gl.create_texture().map_err(anyhow::Error::msg)?;
        gl.bind_texture(binding, Some(texture));
        gl.pixel_store_i32(PACK_ALIGNMENT, 1);
        gl.pixel_store_i32(UNPACK_ALIGNMENT, 1);
        gl.tex_parameter_i32(binding, TEXTURE_MIN_FILTER, NEAREST as i32);
        gl.tex_parameter_i32(binding, TEXTURE_MAG_FILTER, NEAREST as i32);
        let texels = PixelUnpackData::Slice(Some(&before));
        match binding {
            TEXTURE_1D => gl.tex_image_1d(target, 0, internal as i32, x, 0, layout, scalar, texels),
            TEXTURE_2D_ARRAY | TEXTURE_3D => {
                gl.tex_image_3d(target, 0, internal as i32, x, y, z, 0, layout, scalar, texels)
            }
            _ => {
                gl.tex_storage_2d(binding, 1, internal, x, y);
                gl.tex_sub_image_2d(target, 0, 0, 0, x, y, layout, scalar, texels);
            }
        }
        let error = gl.get_error();
        ensure!(error == NO_ERROR, "GL cannot make the texture (error {error:#x})");

        let mut image = Image::create_from_gl_texture(&cl.context, CL_MEM_READ_WRITE, target, 0, texture.0.get())?;
        let (origin, region) = ([0; 3], [x, y, z].map(|side| side as usize));
        cl.with_gl_objects(&[image.get()], || {
            let (origin, region, queue) = (origin.as_ptr(), region.as_ptr(), &cl.queue);
            queue.enqueue_read_image(&image, CL_BLOCKING, origin, region, 0, 0, seen.as_mut_ptr().cast(), &[])?;
            queue.enqueue_write_image(&mut image, CL_BLOCKING, origin, region, 0, 0, after.as_mut_ptr().cast(), &[])?;
            Ok(())
        })?;
        ensure!(seen == before, "OpenCL reads other texels than GL wrote");
        gl.get_tex_image(target, 0, layout, scalar, PixelPackData::Slice(Some(&mut seen)));
        ensure!(seen == after, "GL reads other texels than OpenCL wrote");
        drop(image);
        gl.delete_texture(texture);
    }
    Ok(())
}
