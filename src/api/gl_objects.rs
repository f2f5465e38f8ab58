//! Making memory objects that are shared with GL, and asking what they are shared with.

use clutch_interop::{BUFFER_TEXTURE, Shape, Source, constant_name, has_levels, image_kind, texture_target};
use clutch_vulkan::ImageKind;
use clutch_vulkan::format::order;

use super::image::{Desc, describe, find_format};
use super::memory_checks::{KERNEL_ACCESS, fits};
use super::prelude::*;
use crate::runtime::device::vulkan_kind;
use crate::runtime::memory::gl::Origin;

/// The context, once it and the flags are checked.
fn sharing_context(context: Handle<Context>, flags: cl_mem_flags) -> Result<Arc<Context>> {
    let context = context.get()?;
    context.gl.group()?;
    let valid = flags & !KERNEL_ACCESS == 0 && flags.count_ones() <= 1;
    ensure!(valid, CL_INVALID_VALUE, "{flags:#x} is not one of the three kernel access flags");
    Ok(context)
}

fn share(context: &Arc<Context>, flags: cl_mem_flags, source: Source) -> Result<Handle<Mem>> {
    let shared = context.gl.group()?.share(source)?;
    Ok(Handle::give(Arc::new(Mem::shared(context, flags, shared, Origin::Gl(source)))))
}

#[entry_point(clCreateFromGLBuffer)]
fn create_from_gl_buffer(context: Handle<Context>, flags: cl_mem_flags, name: cl_GLuint) -> Result<Handle<Mem>> {
    share(&sharing_context(context, flags)?, flags, Source::Buffer(name))
}

#[entry_point(clCreateFromGLRenderbuffer)]
fn create_from_gl_renderbuffer(context: Handle<Context>, flags: cl_mem_flags, name: cl_GLuint) -> Result<Handle<Mem>> {
    share(&sharing_context(context, flags)?, flags, Source::Renderbuffer(name))
}

/// Shares a texture whose target gives an image of this kind, or of any if that is `None`.
fn share_texture(
    context: Handle<Context>,
    flags: cl_mem_flags,
    target: cl_GLenum,
    level: cl_GLint,
    name: cl_GLuint,
    kind: Option<ImageKind>,
) -> Result<Handle<Mem>> {
    let context = sharing_context(context, flags)?;
    let valid = if kind.is_some() {
        image_kind(target) == kind
    } else {
        image_kind(target).is_some() || target == BUFFER_TEXTURE
    };
    ensure!(valid, CL_INVALID_VALUE, "{} is not a texture target that this call takes", constant_name(target));
    let at = |level| Source::Texture { name, target, level };
    if level < 0 && has_levels(target) {
        return Ok(Handle::give(Arc::new(Mem::shared_levels(&context, flags, at, Origin::Gl(at(level)))?)));
    }
    share(&context, flags, at(level))
}

#[entry_point(clCreateFromGLTexture)]
fn create_from_gl_texture(
    context: Handle<Context>,
    flags: cl_mem_flags,
    target: cl_GLenum,
    level: cl_GLint,
    name: cl_GLuint,
) -> Result<Handle<Mem>> {
    share_texture(context, flags, target, level, name, None)
}

#[entry_point(clCreateFromGLTexture2D)]
fn create_from_gl_texture_2d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    target: cl_GLenum,
    level: cl_GLint,
    name: cl_GLuint,
) -> Result<Handle<Mem>> {
    share_texture(context, flags, target, level, name, Some(ImageKind::D2))
}

#[entry_point(clCreateFromGLTexture3D)]
fn create_from_gl_texture_3d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    target: cl_GLenum,
    level: cl_GLint,
    name: cl_GLuint,
) -> Result<Handle<Mem>> {
    share_texture(context, flags, target, level, name, Some(ImageKind::D3))
}

/// Makes an object of `cl_clutch_gl_allocation`. `source` describes it, given the name that GL chose.
fn allocate(
    context: &Arc<Context>,
    flags: cl_mem_flags,
    shape: Shape,
    source: impl FnOnce(cl_GLuint) -> Source,
) -> Result<Handle<Mem>> {
    let shared = context.gl.group()?.allocate(shape)?;
    let origin = Origin::Gl(source(shared.twin_name()));
    Ok(Handle::give(Arc::new(Mem::shared(context, flags, shared, origin))))
}

#[entry_point(clCreateGLBufferCLUTCH)]
fn create_gl_buffer(context: Handle<Context>, flags: cl_mem_flags, size: u64) -> Result<Handle<Mem>> {
    let context = sharing_context(context, flags)?;
    ensure!(
        size > 0 && fits(&context, size),
        CL_INVALID_BUFFER_SIZE,
        "{size} is 0 or over CL_DEVICE_MAX_MEM_ALLOC_SIZE"
    );
    allocate(&context, flags, Shape::Buffer { bytes: size }, Source::Buffer)
}

#[entry_point(clCreateGLTextureCLUTCH)]
fn create_gl_texture(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: In<Desc>,
) -> Result<Handle<Mem>> {
    let context = sharing_context(context, flags)?;
    let format = find_format(format)?;
    let in_gl = matches!(format.order, order::R | order::RG | order::RGBA | order::SRGBA);
    ensure!(in_gl, CL_IMAGE_FORMAT_NOT_SUPPORTED, "GL has no textures of channel order {}", named(format.order));
    let desc = desc.get().filter(Desc::is_bare);
    let desc =
        desc.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "image_desc is null, or has a pitch or a parent"))?;
    let (image, _) = describe(&context, flags, format, &desc)?;
    let kind = vulkan_kind(image.shape)
        .ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "a 1D buffer image needs a buffer"))?;
    let shape = Shape::Image { kind, format, size: image.size, samples: None };
    allocate(&context, flags, shape, |name| Source::Texture { name, target: texture_target(kind), level: 0 })
}

fn source(mem: &Mem) -> Result<Source> {
    match mem.gl.as_ref().map(|link| link.origin) {
        Some(Origin::Gl(source)) => Ok(source),
        _ => Err(error!(CL_INVALID_GL_OBJECT, "the memory object was not made from a GL object").into_answer()),
    }
}

#[entry_point(clGetGLObjectInfo)]
fn get_gl_object_info(
    mem: Handle<Mem>,
    object_type: Out<cl_gl_object_type>,
    object_name: Out<cl_GLuint>,
) -> Result<()> {
    let (kind, name) = match source(&*mem.get()?)? {
        Source::Buffer(name) => (CL_GL_OBJECT_BUFFER, name),
        Source::Renderbuffer(name) => (CL_GL_OBJECT_RENDERBUFFER, name),
        Source::Texture { name, target, .. } => match image_kind(target) {
            Some(ImageKind::D1) => (CL_GL_OBJECT_TEXTURE1D, name),
            Some(ImageKind::D1Array) => (CL_GL_OBJECT_TEXTURE1D_ARRAY, name),
            Some(ImageKind::D2) => (CL_GL_OBJECT_TEXTURE2D, name),
            Some(ImageKind::D2Array) => (CL_GL_OBJECT_TEXTURE2D_ARRAY, name),
            Some(ImageKind::D3) => (CL_GL_OBJECT_TEXTURE3D, name),
            None => (CL_GL_OBJECT_TEXTURE_BUFFER, name),
        },
    };
    object_type.set(kind);
    object_name.set(name);
    Ok(())
}

#[entry_point(clGetGLTextureInfo)]
fn get_gl_texture_info(mem: Handle<Mem>, name: cl_gl_texture_info, info: Info) -> Result<Answered> {
    let mem = mem.get()?;
    let (Source::Texture { target, level, .. }, Some(image)) = (source(&mem)?, mem.image()) else {
        return Err(error!(CL_INVALID_GL_OBJECT, "the memory object was not made from a GL texture").into_answer());
    };
    match name {
        CL_GL_TEXTURE_TARGET => info.value::<cl_GLenum>(target),
        CL_GL_MIPMAP_LEVEL => info.value::<cl_GLint>(level),
        CL_GL_NUM_SAMPLES => info.value(image.samples.unwrap_or(1) as cl_GLint),
        _ => info.unknown(name),
    }
}
