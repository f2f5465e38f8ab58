//! One image of a texture, or a renderbuffer, and the ways to get at its texels.

use std::ffi::c_void;

use crate::gl::{Bound, Current, constant_name, ext, picked};
use crate::name::{Kind, Name};
use crate::worker::Own;
use crate::{Error, Result};

/// The `format` and `type` under which `glTexSubImage` and its kin move texels with no conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    pub layout: u32,
    pub scalar: u32,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Surface {
    pub name: u32,
    /// A texture target, the target of a cube face, or `GL_RENDERBUFFER`.
    pub target: u32,
    pub level: i32,
    pub width: i32,
    /// 1 for a 1D array.
    pub height: i32,
    /// The layers of an array, or the depth of a 3D texture.
    pub layers: i32,
    pub internal_format: u32,
    pub packing: Packing,
}

/// The index of a cube face's target.
pub fn cube_face(target: u32) -> Option<i32> {
    let faces = glow::TEXTURE_CUBE_MAP_POSITIVE_X..=glow::TEXTURE_CUBE_MAP_NEGATIVE_Z;
    faces.contains(&target).then(|| (target - faces.start()) as i32)
}

/// The target that the object is bound to.
pub fn binding(target: u32) -> u32 {
    if cube_face(target).is_some() { glow::TEXTURE_CUBE_MAP } else { target }
}

impl Surface {
    /// Makes a texture of one level to match this description, in `memory` if that is given, and takes on its name.
    pub fn allocate(&mut self, own: &Own<'_>, memory: Option<&Name>) -> Result<Name> {
        let texture = Name::new(own, Kind::Texture);
        self.name = texture.id;
        let _bound = self.bind(own);
        let (target, format, [x, y, z]) = (self.target, self.internal_format, self.extent());
        if memory.is_some() {
            own.tex_parameter(target, ext::TEXTURE_TILING, ext::OPTIMAL_TILING as i32);
        }
        let Packing { layout, scalar, .. } = self.packing;
        match (self.dimensions(), memory) {
            // SAFETY: null leaves the contents unset, since no pixel buffer is bound between copies.
            (2, None) if own.features.is_old() => unsafe {
                own.tex_image_2d(target, 0, format, x, y, 0, layout, scalar, std::ptr::null());
            },
            (1, None) => own.tex_storage_1d(target, 1, format, x),
            (2, None) => own.tex_storage_2d(target, 1, format, x, y),
            (_, None) => own.tex_storage_3d(target, 1, format, x, y, z),
            (1, Some(memory)) => own.tex_storage_mem_1d(target, 1, format, x, memory.id, 0),
            (2, Some(memory)) => own.tex_storage_mem_2d(target, 1, format, x, y, memory.id, 0),
            (_, Some(memory)) => own.tex_storage_mem_3d(target, 1, format, x, y, z, memory.id, 0),
        }
        // With GL's default filters, a texture of integers would be incomplete.
        own.tex_parameter(target, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
        own.tex_parameter(target, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
        own.check(if memory.is_some() { "glTexStorageMemEXT" } else { "glTexStorage" }).map(|()| texture)
    }

    /// Like [`Self::allocate`], for a 2D multisample texture.
    pub fn allocate_samples(&mut self, own: &Own<'_>, samples: u32) -> Result<Name> {
        let texture = Name::new(own, Kind::Texture);
        self.name = texture.id;
        let _bound = self.bind(own);
        let allocate = if own.features.es { Current::tex_storage_multisample } else { Current::tex_image_multisample };
        allocate(own, self.target, samples as i32, self.internal_format, self.width, self.height, glow::TRUE);
        own.check("making a multisample texture").map(|()| texture)
    }

    pub fn bind<'a>(&self, gl: &Current<'a>) -> Bound<'a> {
        gl.bind(binding(self.target), self.name)
    }

    pub fn is_renderbuffer(&self) -> bool {
        self.target == glow::RENDERBUFFER
    }

    pub fn is_depth(&self) -> bool {
        self.packing.layout == glow::DEPTH_COMPONENT
    }

    pub fn is_luminance_or_alpha(&self) -> bool {
        matches!(self.packing.layout, glow::LUMINANCE | glow::LUMINANCE_ALPHA | glow::ALPHA)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.packing.layout, glow::RED_INTEGER | glow::RG_INTEGER | glow::RGBA_INTEGER)
    }

    pub fn is_signed_normalized(&self) -> bool {
        matches!(self.packing.scalar, glow::BYTE | glow::SHORT) && !self.is_integer()
    }

    pub fn is_layered(&self) -> bool {
        self.dimensions() == 3 || self.target == glow::TEXTURE_1D_ARRAY
    }

    /// How many coordinates address a texel.
    pub fn dimensions(&self) -> usize {
        match self.target {
            glow::TEXTURE_1D => 1,
            glow::TEXTURE_2D_ARRAY | glow::TEXTURE_2D_MULTISAMPLE_ARRAY | glow::TEXTURE_3D => 3,
            _ => 2,
        }
    }

    /// The size along each of those coordinates.
    pub fn extent(&self) -> [i32; 3] {
        match self.target {
            glow::TEXTURE_1D_ARRAY => [self.width, self.layers, 1],
            _ => [self.width, self.height, self.layers],
        }
    }

    /// The size of the texels, tightly packed.
    pub fn bytes(&self) -> usize {
        self.width as usize * self.height as usize * self.layers as usize * self.packing.bytes as usize
    }

    /// Reads all the texels, in Clutch's own context.
    ///
    /// # Safety
    /// `pixels` must be an offset into the bound pack buffer or, with none bound, have room for [`Self::bytes`].
    pub unsafe fn read(&self, gl: &Current<'_>, pixels: *mut c_void) {
        let Packing { layout, scalar, .. } = self.packing;
        if !gl.features.es && !self.is_renderbuffer() {
            let _bound = self.bind(gl);
            // SAFETY: the caller's promise.
            return unsafe { gl.get_tex_image(self.target, self.level, layout, scalar, pixels) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.read_framebuffer(gl, pixels) }
    }

    /// Like [`Self::read`], for a surface that GL can draw to. It may be the corner of a larger image.
    ///
    /// # Safety
    /// As for [`Self::read`].
    pub unsafe fn read_framebuffer(&self, gl: &Current<'_>, pixels: *mut c_void) {
        let Packing { layout, scalar, .. } = self.packing;
        let framebuffer = Framebuffer::new(gl, glow::READ_FRAMEBUFFER);
        for layer in 0..self.layers {
            framebuffer.attach(self, layer);
            let pixels = pixels.wrapping_byte_add(self.bytes() / self.layers as usize * layer as usize);
            // SAFETY: the caller's promise.
            unsafe { gl.read_pixels(0, 0, self.width, self.height, layout, scalar, pixels) };
        }
    }

    /// Replaces all the texels of a texture, in Clutch's own context.
    ///
    /// # Safety
    /// `pixels` must be an offset into the bound unpack buffer or, with none bound, hold [`Self::bytes`].
    pub unsafe fn write(&self, gl: &Current<'_>, pixels: *const c_void) {
        // SAFETY: the caller's promise.
        unsafe { self.write_at(gl, [0, 0], pixels) }
    }

    /// Replaces one row of one layer of a texture, in Clutch's own context.
    pub fn write_row(&self, gl: &Current<'_>, row_and_layer: [i32; 2], bytes: &[u8]) {
        let row = Self { height: 1, layers: 1, ..*self };
        // SAFETY: the slice has the row's size, and no pixel buffer is bound between copies.
        unsafe { row.write_at(gl, row_and_layer, bytes[..row.bytes()].as_ptr().cast()) }
    }

    /// # Safety
    /// As for [`Self::write`].
    unsafe fn write_at(&self, gl: &Current<'_>, [row, layer]: [i32; 2], pixels: *const c_void) {
        let (target, level, [x, y, z]) = (self.target, self.level, self.extent());
        let row = if target == glow::TEXTURE_1D_ARRAY { layer } else { row };
        let Packing { layout, scalar, .. } = self.packing;
        let _bound = self.bind(gl);
        // SAFETY: the caller's promise.
        unsafe {
            match self.dimensions() {
                1 => gl.tex_sub_image_1d(target, level, 0, x, layout, scalar, pixels),
                2 => gl.tex_sub_image_2d(target, level, 0, row, x, y, layout, scalar, pixels),
                _ => gl.tex_sub_image_3d(target, level, 0, row, layer, x, y, z, layout, scalar, pixels),
            }
        }
    }

    /// Fails unless GL can draw to this surface.
    pub fn check_renderable(&self, own: &Own<'_>) -> Result<()> {
        if !own.features.framebuffers {
            return Err(Error::Gl("this GL has no framebuffer objects".into()));
        }
        let framebuffer = Framebuffer::new(own, glow::DRAW_FRAMEBUFFER);
        framebuffer.attach(self, 0);
        match own.check_framebuffer_status(glow::DRAW_FRAMEBUFFER) {
            glow::FRAMEBUFFER_COMPLETE => Ok(()),
            status => Err(Error::Gl(constant_name(status))),
        }
    }
}

/// A framebuffer, bound in Clutch's own context. It lasts for one copy, since it would keep its attachment alive.
pub struct Framebuffer<'a> {
    gl: Current<'a>,
    target: u32,
    name: u32,
}

impl<'a> Framebuffer<'a> {
    pub fn new(gl: &Current<'a>, target: u32) -> Self {
        let mut name = 0;
        if Self::picks_name(gl) {
            name = picked::take(|name| gl.is_framebuffer(name) != 0);
        } else {
            // SAFETY: the call writes one name.
            unsafe { gl.gen_framebuffers(1, &mut name) };
        }
        gl.bind_framebuffer(target, name);
        Self { gl: *gl, target, name }
    }

    fn picks_name(gl: &Current<'_>) -> bool {
        gl.features.picked_names && gl.features.shared_framebuffers
    }

    pub fn attach(&self, surface: &Surface, layer: i32) {
        let (gl, Surface { name, target, level, .. }) = (&self.gl, *surface);
        let point = if surface.is_depth() { glow::DEPTH_ATTACHMENT } else { glow::COLOR_ATTACHMENT0 };
        match target {
            glow::RENDERBUFFER => gl.framebuffer_renderbuffer(self.target, point, target, name),
            glow::TEXTURE_1D => gl.framebuffer_texture_1d(self.target, point, target, name, level),
            _ if surface.is_layered() => gl.framebuffer_layer(self.target, point, name, level, layer),
            _ => gl.framebuffer_texture_2d(self.target, point, target, name, level),
        }
    }
}

impl Drop for Framebuffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the call reads one name.
        unsafe { self.gl.delete_framebuffers(1, &self.name) };
        if Self::picks_name(&self.gl) {
            picked::give_back(self.name);
        }
    }
}
