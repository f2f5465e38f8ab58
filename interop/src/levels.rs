//! The mipmap levels of a texture, and whether they make it complete.

use std::ops::RangeInclusive;

use crate::gl::Current;
use crate::surface::{Surface, binding, cube_face};

/// The levels that the bound texture has, or would have if it had mipmaps.
pub struct Levels {
    target: u32,
    pub base: i32,
    pub last: i32,
    base_size: [i32; 3],
    is_immutable: bool,
}

/// The width, height and layers of a level of the bound texture.
pub fn level_size(gl: &Current<'_>, target: u32, level: i32) -> [i32; 3] {
    let [x, y, z] = [glow::TEXTURE_WIDTH, glow::TEXTURE_HEIGHT, glow::TEXTURE_DEPTH]
        .map(|parameter| gl.level_parameter(target, level, parameter));
    if target == glow::TEXTURE_1D_ARRAY { [x, 1, y] } else { [x, y, z] }
}

/// Whether textures with this target have levels and filters.
pub fn has_levels(target: u32) -> bool {
    use glow::{RENDERBUFFER, TEXTURE_2D_MULTISAMPLE, TEXTURE_2D_MULTISAMPLE_ARRAY, TEXTURE_BUFFER};
    !matches!(target, RENDERBUFFER | TEXTURE_BUFFER | TEXTURE_2D_MULTISAMPLE | TEXTURE_2D_MULTISAMPLE_ARRAY)
}

/// How many of width, height and layers halve from level to level. The layers of an array do not.
fn shrinking_axes(target: u32) -> usize {
    if target == glow::TEXTURE_3D { 3 } else { 2 }
}

/// The targets of all the images of one level.
fn faces(target: u32) -> RangeInclusive<u32> {
    match cube_face(target) {
        Some(_) => glow::TEXTURE_CUBE_MAP_POSITIVE_X..=glow::TEXTURE_CUBE_MAP_NEGATIVE_Z,
        None => target..=target,
    }
}

impl Levels {
    /// `None` if the base level has no storage.
    pub fn query(gl: &Current<'_>, target: u32) -> Option<Self> {
        let get = |parameter| gl.texture_parameter(binding(target), parameter);
        let (mut base, mut max) = (get(glow::TEXTURE_BASE_LEVEL), get(glow::TEXTURE_MAX_LEVEL));
        let immutable_levels = if gl.features.texture_views { get(glow::TEXTURE_IMMUTABLE_LEVELS) } else { 0 };
        if immutable_levels > 0 {
            base = base.min(immutable_levels - 1);
            max = max.clamp(base, immutable_levels - 1);
        }
        // Asking for a level that no texture of this target can have is an error.
        let largest = match binding(target) {
            glow::TEXTURE_3D => glow::MAX_3D_TEXTURE_SIZE,
            glow::TEXTURE_CUBE_MAP => glow::MAX_CUBE_MAP_TEXTURE_SIZE,
            _ => glow::MAX_TEXTURE_SIZE,
        };
        let top = if target == glow::TEXTURE_RECTANGLE { 0 } else { gl.integer(largest).checked_ilog2()? as i32 };
        let base_size = (base <= top).then(|| level_size(gl, target, base)).filter(|size| !size.contains(&0))?;
        let halvings = base_size[..shrinking_axes(target)].iter().max()?.ilog2() as i32;
        let last = max.min(base + halvings).min(top);
        Some(Self { target, base, last, base_size, is_immutable: immutable_levels > 0 })
    }

    /// Whether every face of these levels has the size and the format that the base level calls for.
    pub fn are_defined(&self, gl: &Current<'_>, mut levels: RangeInclusive<i32>) -> bool {
        let format_of = |face, level| gl.level_parameter(face, level, glow::TEXTURE_INTERNAL_FORMAT);
        let is_defined = |face: u32, level: i32| {
            let mut size = self.base_size;
            for side in &mut size[..shrinking_axes(self.target)] {
                *side = (*side >> (level - self.base)).max(1);
            }
            (face, level) == (self.target, self.base)
                || level_size(gl, face, level) == size && format_of(face, level) == format_of(self.target, self.base)
        };
        self.is_immutable || levels.all(|level| faces(self.target).all(|face| is_defined(face, level)))
    }
}

/// Whether the other faces of this image's level, if it has any, are like it. A shader reads a cube map only then.
pub fn has_like_faces(gl: &Current<'_>, surface: &Surface) -> bool {
    let Surface { target, level, width, height, internal_format, .. } = *surface;
    if cube_face(target).is_none() {
        return true;
    }
    let _bound = surface.bind(gl);
    faces(target).filter(|&face| face != target).all(|face| {
        level_size(gl, face, level)[..2] == [width, height]
            && gl.level_parameter(face, level, glow::TEXTURE_INTERNAL_FORMAT) as u32 == internal_format
    })
}

/// Whether GL counts this image as part of a complete texture, with the levels and filters that it has now.
pub fn is_complete(gl: &Current<'_>, surface: &Surface) -> bool {
    if !has_levels(surface.target) {
        return true;
    }
    let _bound = surface.bind(gl);
    let Some(levels) = Levels::query(gl, surface.target) else { return false };
    let [min, mag] = [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER]
        .map(|filter| gl.texture_parameter(binding(surface.target), filter) as u32);
    let interpolates = mag != glow::NEAREST || !matches!(min, glow::NEAREST | glow::NEAREST_MIPMAP_NEAREST);
    let used = levels.base..=if matches!(min, glow::NEAREST | glow::LINEAR) { levels.base } else { levels.last };
    !(interpolates && surface.is_integer()) && used.contains(&surface.level) && levels.are_defined(gl, used)
}
