//! Textures and renderbuffers as an application makes and reads them.

use glow::{HasContext, PixelPackData, PixelUnpackData};
use opencl3::memory::*;

use super::{acquired, pattern, read_image, try_share_renderbuffer, try_share_texture, write_image};
use crate::harness::Cl;
use crate::harness::gl::{Gl, Profile};

/// A GL format, and the OpenCL format that the specification pairs with it.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub internal: u32,
    pub layout: u32,
    pub scalar: u32,
    pub bytes: usize,
    pub order: u32,
    pub channel_type: u32,
}

pub const RGBA8: Format = Format {
    internal: glow::RGBA8,
    layout: glow::RGBA,
    scalar: glow::UNSIGNED_BYTE,
    bytes: 4,
    order: CL_RGBA,
    channel_type: CL_UNORM_INT8,
};
pub const UNSIZED: Format = Format { internal: glow::RGBA, ..RGBA8 };
pub const RGB8: Format = Format { internal: glow::RGB8, ..RGBA8 };
pub const SRGB: Format = Format { internal: glow::SRGB8_ALPHA8, order: CL_sRGBA, ..RGBA8 };

/// R, RG and RGBA in every channel type that sharing requires.
pub fn sized_formats() -> Vec<Format> {
    use glow::*;
    let rows = [
        ([R8, RG8, glow::RGBA8], UNSIGNED_BYTE, 1, CL_UNORM_INT8),
        ([R8_SNORM, RG8_SNORM, RGBA8_SNORM], BYTE, 1, CL_SNORM_INT8),
        ([R16, RG16, RGBA16], UNSIGNED_SHORT, 2, CL_UNORM_INT16),
        ([R16_SNORM, RG16_SNORM, RGBA16_SNORM], SHORT, 2, CL_SNORM_INT16),
        ([R16F, RG16F, RGBA16F], HALF_FLOAT, 2, CL_HALF_FLOAT),
        ([R32F, RG32F, RGBA32F], FLOAT, 4, CL_FLOAT),
        ([R8I, RG8I, RGBA8I], BYTE, 1, CL_SIGNED_INT8),
        ([R16I, RG16I, RGBA16I], SHORT, 2, CL_SIGNED_INT16),
        ([R32I, RG32I, RGBA32I], INT, 4, CL_SIGNED_INT32),
        ([R8UI, RG8UI, RGBA8UI], UNSIGNED_BYTE, 1, CL_UNSIGNED_INT8),
        ([R16UI, RG16UI, RGBA16UI], UNSIGNED_SHORT, 2, CL_UNSIGNED_INT16),
        ([R32UI, RG32UI, RGBA32UI], UNSIGNED_INT, 4, CL_UNSIGNED_INT32),
    ];
    let orders = [(CL_R, 1, [RED, RED_INTEGER]), (CL_RG, 2, [RG, RG_INTEGER]), (CL_RGBA, 4, [RGBA, RGBA_INTEGER])];
    let row = |(internals, scalar, bytes, channel_type): ([u32; 3], u32, usize, u32)| {
        let is_integer = (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&channel_type);
        internals.into_iter().zip(orders).map(move |(internal, (order, channels, layouts))| Format {
            internal,
            layout: layouts[usize::from(is_integer)],
            scalar,
            bytes: bytes * channels,
            order,
            channel_type,
        })
    };
    rows.into_iter().flat_map(row).collect()
}

pub const FACES: std::ops::RangeInclusive<u32> = glow::TEXTURE_CUBE_MAP_POSITIVE_X..=glow::TEXTURE_CUBE_MAP_NEGATIVE_Z;

/// One image of a texture.
#[derive(Clone, Copy, Debug)]
pub struct Texture {
    pub name: glow::NativeTexture,
    pub target: u32,
    pub level: i32,
    pub size: [i32; 3],
    pub format: Format,
}

impl Texture {
    /// A mutable 2D texture of one level that holds these bytes.
    pub fn plain(gl: &Gl, format: Format, [width, height]: [i32; 2], bytes: &[u8]) -> Self {
        let texture = Self::empty(gl, glow::TEXTURE_2D, format, [width, height, 1]);
        texture.define(gl, Some(bytes));
        texture
    }

    /// A texture with nearest filtering and no storage. It is left bound.
    pub fn empty(gl: &Gl, target: u32, format: Format, size: [i32; 3]) -> Self {
        let texture = Self { name: unsafe { gl.create_texture() }.unwrap(), target, level: 0, size, format };
        texture.bind(gl);
        texture.set(gl, glow::TEXTURE_MIN_FILTER, glow::NEAREST);
        texture.set(gl, glow::TEXTURE_MAG_FILTER, glow::NEAREST);
        texture
    }

    /// A texture of an odd size whose image for `target` holds these bytes, cut to length.
    pub fn odd(gl: &Gl, target: u32, format: Format, immutable: bool, bytes: &[u8]) -> Self {
        let size = match target {
            glow::TEXTURE_1D => [37, 1, 1],
            glow::TEXTURE_2D_ARRAY | glow::TEXTURE_3D => [37, 9, 3],
            _ if FACES.contains(&target) => [13, 13, 1],
            _ => [37, 9, 1],
        };
        let texture = Self::empty(gl, target, format, size);
        let ([x, y, z], internal, binding) = (size, format.internal, texture.binding());
        unsafe {
            match (immutable, texture.dimensions()) {
                (true, 1) => gl.tex_storage_1d(binding, 1, internal, x),
                (true, 2) => gl.tex_storage_2d(binding, 1, internal, x, y),
                (true, _) => gl.tex_storage_3d(binding, 1, internal, x, y, z),
                (false, _) if binding != target => FACES.for_each(|target| Self { target, ..texture }.define(gl, None)),
                (false, _) => texture.define(gl, None),
            }
        }
        texture.write(gl, &bytes[..texture.len()]);
        texture
    }

    pub fn id(&self) -> u32 {
        self.name.0.get()
    }

    pub fn len(&self) -> usize {
        self.size.iter().product::<i32>() as usize * self.format.bytes
    }

    fn binding(&self) -> u32 {
        if FACES.contains(&self.target) { glow::TEXTURE_CUBE_MAP } else { self.target }
    }

    fn dimensions(&self) -> u32 {
        match self.target {
            glow::TEXTURE_1D => 1,
            glow::TEXTURE_2D_ARRAY | glow::TEXTURE_3D => 3,
            _ => 2,
        }
    }

    pub fn bind(&self, gl: &Gl) {
        unsafe {
            gl.bind_texture(self.binding(), Some(self.name));
            gl.pixel_store_i32(glow::PACK_ALIGNMENT, 1);
            gl.pixel_store_i32(glow::UNPACK_ALIGNMENT, 1);
        }
    }

    pub fn set(&self, gl: &Gl, parameter: u32, value: u32) {
        self.bind(gl);
        unsafe { gl.tex_parameter_i32(self.binding(), parameter, value as i32) };
    }

    /// `glTexImage`.
    pub fn define(&self, gl: &Gl, bytes: Option<&[u8]>) {
        let (Self { target, level, size: [x, y, z], .. }, Format { layout, scalar, .. }) = (*self, self.format);
        let (internal, bytes) = (self.format.internal as i32, PixelUnpackData::Slice(bytes));
        self.bind(gl);
        unsafe {
            match self.dimensions() {
                1 => gl.tex_image_1d(target, level, internal, x, 0, layout, scalar, bytes),
                2 => gl.tex_image_2d(target, level, internal, x, y, 0, layout, scalar, bytes),
                _ => gl.tex_image_3d(target, level, internal, x, y, z, 0, layout, scalar, bytes),
            }
        }
    }

    /// `glTexSubImage`.
    pub fn write(&self, gl: &Gl, bytes: &[u8]) {
        let (Self { target, level, size: [x, y, z], .. }, Format { layout, scalar, .. }) = (*self, self.format);
        let data = PixelUnpackData::Slice(Some(bytes));
        self.bind(gl);
        unsafe {
            match self.dimensions() {
                1 => {
                    let write: extern "C" fn(u32, i32, i32, i32, u32, u32, *const u8) =
                        crate::harness::gl::function(gl.system, "glTexSubImage1D");
                    write(target, level, 0, x, layout, scalar, bytes.as_ptr());
                }
                2 => gl.tex_sub_image_2d(target, level, 0, 0, x, y, layout, scalar, data),
                _ => gl.tex_sub_image_3d(target, level, 0, 0, 0, x, y, z, layout, scalar, data),
            }
        }
    }

    pub fn read(&self, gl: &Gl) -> Vec<u8> {
        if matches!(gl.profile, Profile::Es(_)) {
            return self.read_pixels(gl);
        }
        let (Format { layout, scalar, .. }, mut bytes) = (self.format, vec![0; self.len()]);
        self.bind(gl);
        unsafe { gl.get_tex_image(self.target, self.level, layout, scalar, PixelPackData::Slice(Some(&mut bytes))) };
        bytes
    }

    /// Reads through a framebuffer.
    pub fn read_pixels(&self, gl: &Gl) -> Vec<u8> {
        let ([x, y, z], Format { layout, scalar, .. }) = (self.size, self.format);
        let mut bytes = vec![0; self.len()];
        self.bind(gl);
        for (layer, bytes) in (0..).zip(bytes.chunks_mut(self.len() / z as usize)) {
            self.as_framebuffer(gl, layer, || unsafe {
                gl.read_pixels(0, 0, x, y, layout, scalar, PixelPackData::Slice(Some(bytes)));
            });
        }
        bytes
    }

    /// Has the GPU clear the image. That goes on in the background.
    pub fn clear(&self, gl: &Gl, color: [u8; 4]) {
        let color = color.map(|channel| f32::from(channel) / 255.0);
        self.as_framebuffer(gl, 0, || unsafe { gl.clear_buffer_f32_slice(glow::COLOR, 0, &color) });
    }

    pub fn as_framebuffer(&self, gl: &Gl, layer: i32, work: impl FnOnce()) {
        let (target, point, name) = (glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, Some(self.name));
        unsafe {
            let framebuffer = gl.create_framebuffer().unwrap();
            gl.bind_framebuffer(target, Some(framebuffer));
            match self.dimensions() {
                3 => gl.framebuffer_texture_layer(target, point, name, self.level, layer),
                _ => gl.framebuffer_texture_2d(target, point, self.target, name, self.level),
            }
            work();
            gl.delete_framebuffer(framebuffer);
        }
    }

    #[track_caller]
    pub fn share(&self, cl: &Cl, flags: u64) -> Image {
        try_share_texture(cl, flags, self.target, self.level, self.id())
            .unwrap_or_else(|error| panic!("error {error} in sharing {self:x?}"))
    }

    pub fn delete(self, gl: &Gl) {
        unsafe { gl.delete_texture(self.name) };
    }
}

/// Texels for a format. Those of a format with no alpha are opaque, as reading it must give.
pub fn texels(format: Format, seed: usize) -> Vec<u8> {
    let mut bytes = pattern(seed, 37 * 9 * 3 * format.bytes);
    if format.internal == glow::RGB8 {
        bytes.iter_mut().skip(3).step_by(4).for_each(|alpha| *alpha = 255);
    }
    bytes
}

/// Checks that OpenCL sees `before` in the image, and has it write `after`.
#[track_caller]
pub fn exchange(cl: &Cl, mut image: Image, format: Format, before: &[u8], after: &[u8], what: &str) {
    let shown = image.format().unwrap()[0];
    assert_eq!(
        (shown.image_channel_order, shown.image_channel_data_type),
        (format.order, format.channel_type),
        "{what}"
    );
    acquired(cl, &[image.get()], || {
        assert!(read_image(cl, &image) == before, "OpenCL reads other texels than GL wrote: {what}");
        write_image(cl, &mut image, after);
    });
}

/// Sends texels from GL to OpenCL and others back, through a new texture.
#[track_caller]
pub fn round_trip(gl: &Gl, cl: &Cl, target: u32, format: Format, immutable: bool) {
    let (before, after) = (texels(format, 1), texels(format, 2));
    let texture = Texture::odd(gl, target, format, immutable, &before);
    let (len, what) =
        (texture.len(), format!("target {target:#x}, format {:#x}, immutable {immutable}", format.internal));
    assert_eq!(unsafe { gl.get_error() }, glow::NO_ERROR, "{what}");
    exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), format, &before[..len], &after[..len], &what);
    assert!(texture.read(gl) == after[..len], "GL reads other texels than OpenCL wrote: {what}");
    texture.delete(gl);
}

/// Like [`round_trip`], through a renderbuffer, which is filled and read by way of a texture.
#[track_caller]
pub fn renderbuffer_round_trip(gl: &Gl, cl: &Cl, format: Format) {
    let (before, after) = (texels(format, 3), texels(format, 4));
    let texture = Texture::odd(gl, glow::TEXTURE_2D, format, false, &before);
    let ([width, height, _], len) = (texture.size, texture.len());
    let what = format!("renderbuffer, format {:#x}", format.internal);
    let (point, mask) = match format.layout {
        glow::DEPTH_COMPONENT => (glow::DEPTH_ATTACHMENT, glow::DEPTH_BUFFER_BIT),
        _ => (glow::COLOR_ATTACHMENT0, glow::COLOR_BUFFER_BIT),
    };
    unsafe {
        let renderbuffer = gl.create_renderbuffer().unwrap();
        gl.bind_renderbuffer(glow::RENDERBUFFER, Some(renderbuffer));
        gl.renderbuffer_storage(glow::RENDERBUFFER, format.internal, width, height);
        let blit = |texture_side, renderbuffer_side| {
            let framebuffers = [texture_side, renderbuffer_side].map(|side| {
                let framebuffer = gl.create_framebuffer().unwrap();
                gl.bind_framebuffer(side, Some(framebuffer));
                framebuffer
            });
            gl.framebuffer_texture_2d(texture_side, point, glow::TEXTURE_2D, Some(texture.name), 0);
            gl.framebuffer_renderbuffer(renderbuffer_side, point, glow::RENDERBUFFER, Some(renderbuffer));
            gl.blit_framebuffer(0, 0, width, height, 0, 0, width, height, mask, glow::NEAREST);
            framebuffers.into_iter().for_each(|framebuffer| gl.delete_framebuffer(framebuffer));
        };
        blit(glow::READ_FRAMEBUFFER, glow::DRAW_FRAMEBUFFER);
        assert_eq!(gl.get_error(), glow::NO_ERROR, "{what}");
        let image = try_share_renderbuffer(cl, renderbuffer.0.get()).expect(&what);
        exchange(cl, image, format, &before[..len], &after[..len], &what);
        blit(glow::DRAW_FRAMEBUFFER, glow::READ_FRAMEBUFFER);
        assert!(texture.read(gl) == after[..len], "GL reads other texels than OpenCL wrote: {what}");
        gl.delete_renderbuffer(renderbuffer);
    }
    texture.delete(gl);
}
