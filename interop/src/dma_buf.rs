//! The dma-buf route: EGL exports the application's texture, and Vulkan imports it.
//!
//! It has run on no GPU, so it is tried only on request.

use clutch_settings as settings;
use clutch_vulkan::{Gpu, Image};

use crate::name::Name;
use crate::original::Original;
use crate::shape::{ResourceDesc, Shape};
use crate::twin::Twin;
use crate::window::{WindowSystem, egl};
use crate::worker::Own;
use crate::{Error, Result};

/// A twin in the object's own memory, if the user asks for that and it can be had.
pub fn try_twin(own: &Own<'_>, gpu: &Gpu, original: &Original, shape: &Shape) -> Option<Twin> {
    settings::GL_ROUTE.text().filter(|&route| route == "dma-buf")?;
    twin(own, gpu, original, shape).inspect_err(|cause| tracing::info!("not by dma-buf: {cause}")).ok()
}

fn twin(own: &Own<'_>, gpu: &Gpu, original: &Original, shape: &Shape) -> Result<Twin> {
    let (surface, desc) = match (original, shape.resource()) {
        (Original::Image(image), ResourceDesc::Image(desc))
            if image.surface.target == glow::TEXTURE_2D && !image.surface.is_depth() =>
        {
            (image.surface, desc)
        }
        _ => return Err(Error::Gl("only 2D colour textures are exported".into())),
    };
    if own.handles.system() != WindowSystem::Egl {
        return Err(Error::Gl("GLX exports none".into()));
    }
    let image = egl::Image::of_texture(&own.handles, surface.name, surface.level)?;
    let texture = Name::texture_of_egl_image(own, image.handle)?;
    let (fourcc, dma_buf) = image.export()?;
    if desc.format.drm_fourcc() != Some(fourcc) {
        let code = fourcc.to_le_bytes().escape_ascii().to_string();
        return Err(Error::Gl(format!("GL stores the texture as {code}, and not as {:?}", desc.format.vulkan)));
    }
    Ok(Twin::exported(texture, Image::import_dma_buf(gpu.device(), desc, dma_buf)?))
}
