//! Every kind of object and every format, on each window system and route.

use glow::HasContext;
use opencl3::memory::*;
use opencl3::types::CL_BLOCKING;

use super::texture::*;
use super::*;

pub const TARGETS: [u32; 7] = [
    glow::TEXTURE_1D,
    glow::TEXTURE_1D_ARRAY,
    glow::TEXTURE_2D,
    glow::TEXTURE_2D_ARRAY,
    glow::TEXTURE_3D,
    glow::TEXTURE_RECTANGLE,
    glow::TEXTURE_CUBE_MAP_NEGATIVE_Y,
];

/// Every format as a 2D texture. Each other target takes one sized format in `stride`, and all the awkward ones.
fn every_object(gl: &Gl, cl: &Cl, stride: usize) {
    let formats = [vec![UNSIZED, RGB8, SRGB], sized_formats()].concat();
    for (row, &format) in formats.iter().enumerate() {
        for (column, target) in TARGETS.into_iter().enumerate() {
            let immutable = (row + column) % 2 == 0 && format.internal != glow::RGBA;
            if target == glow::TEXTURE_2D || row < 3 || (row + column) % stride == 0 {
                round_trip(gl, cl, target, format, immutable);
            }
        }
        // GL need not render to signed normalized formats.
        if !matches!(format.channel_type, CL_SNORM_INT8 | CL_SNORM_INT16) {
            renderbuffer_round_trip(gl, cl, format);
        }
    }
    buffer_round_trip(gl, cl);
    buffer_texture_round_trip(gl, cl);
}

pub fn buffer_round_trip(gl: &Gl, cl: &Cl) {
    // Whole work-groups of a compute copy, and an odd rest.
    let (before, after) = (pattern(1, 9001), pattern(2, 9001));
    let buffer = new_buffer(gl, &before);
    let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
    acquired(cl, &[shared.get()], || {
        assert_eq!(cl.read(&shared), before);
        unsafe { cl.queue.enqueue_write_buffer(&mut shared, CL_BLOCKING, 0, &after, &[]) }.unwrap();
    });
    assert_eq!(read_buffer(gl, buffer, 9001), after);
}

/// The texture covers the middle of its buffer.
fn buffer_texture_round_trip(gl: &Gl, cl: &Cl) {
    let attach: extern "C" fn(u32, u32, u32, isize, isize) =
        crate::harness::gl::function(gl.system, "glTexBufferRange");
    for format in
        sized_formats().into_iter().filter(|format| !matches!(format.channel_type, CL_SNORM_INT8 | CL_SNORM_INT16))
    {
        let (mut bytes, after) = (pattern(1, 1024), pattern(2, 512));
        let (buffer, texture) = (new_buffer(gl, &bytes), unsafe { gl.create_texture() }.unwrap());
        unsafe { gl.bind_texture(glow::TEXTURE_BUFFER, Some(texture)) };
        attach(glow::TEXTURE_BUFFER, format.internal, buffer.0.get(), 256, 512);
        let image = try_share_texture(cl, CL_MEM_READ_WRITE, glow::TEXTURE_BUFFER, 0, texture.0.get()).unwrap();
        assert_eq!(image.mem_type().unwrap(), CL_MEM_OBJECT_IMAGE1D_BUFFER);
        exchange(cl, image, format, &bytes[256..768], &after, "buffer texture");
        bytes[256..768].copy_from_slice(&after);
        assert_eq!(read_buffer(gl, buffer, 1024), bytes);
    }
}

/// The bridge is the route wherever GL and Vulkan are one driver, as they are on every machine that runs the tests.
#[track_caller]
fn check_bridge(system: System, settings: &[(&str, &str)], copy: &str) {
    let stride = if settings.is_empty() { 1 } else { 13 };
    let log = sharing(system, Profile::Core, settings, |gl, cl| every_object(gl, cl, stride));
    assert!(log.contains(&format!("route bridge, copy {copy}")) && !log.contains("route host"), "{log}");
}

#[test]
fn under_glx() {
    check_bridge(System::Glx, &[], "buffer");
}

#[test]
fn copied_by_compute_shader() {
    check_bridge(System::Egl, &[("CLUTCH_GL_COPY", "compute")], "compute");
}

#[test]
fn copied_by_copy_image_in_clutchs_context() {
    check_bridge(System::Egl, &[("CLUTCH_GL_COPY", "copy-image"), ("CLUTCH_GL_CONTEXT", "own")], "copy-image");
}

#[test]
fn copied_by_blit() {
    check_bridge(System::Egl, &[("CLUTCH_GL_COPY", "blit")], "blit");
}

#[test]
fn copied_by_pixel_buffer_with_host_waits() {
    check_bridge(System::Egl, &[("CLUTCH_GL_COPY", "pixels"), ("CLUTCH_GL_ROUTE", "bridge-host-waits")], "pixels");
}

#[test]
fn through_the_host() {
    let log =
        sharing(System::Glx, Profile::Compatibility, &[("CLUTCH_GL_ROUTE", "host")], |gl, cl| every_object(gl, cl, 5));
    assert!(log.contains("route host, copy") && !log.contains("route bridge"), "{log}");
}

#[test]
#[ignore = "needs scripts/test-dma-bufs"]
fn by_real_dma_bufs() {
    let log = sharing(System::Egl, Profile::Core, &[("CLUTCH_GL_ROUTE", "dma-buf")], |gl, cl| every_object(gl, cl, 13));
    // These have DRM formats.
    for format in ["R8", "RG8", "RGBA8", "R16", "RG16", "RGBA16", "RGBA16F"] {
        assert!(log.contains(&format!("GL_{format}): route dma-buf")), "{format}: {log}");
    }
}

#[test]
fn asking_for_dma_bufs_falls_back_with_a_reason() {
    for system in [System::Glx, System::Egl] {
        let log =
            sharing(system, Profile::Core, &[("CLUTCH_GL_ROUTE", "dma-buf"), ("CLUTCH_LOG", "debug")], |gl, cl| {
                round_trip(gl, cl, glow::TEXTURE_2D, RGBA8, false);
                round_trip(gl, cl, glow::TEXTURE_3D, RGBA8, true);
                buffer_round_trip(gl, cl);
            });
        assert_eq!(log.matches("route dma-buf").count() + log.matches("not by dma-buf: ").count(), 3, "{log}");
    }
}

#[test]
fn a_large_buffer_is_copied_whole() {
    for settings in [&[][..], &[("CLUTCH_GL_COPY", "compute")]] {
        sharing(System::Egl, Profile::Core, settings, |gl, cl| {
            let mut bytes = pattern(1, 1009).repeat(17_000);
            let buffer = new_buffer(gl, &bytes);
            let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
            acquired(cl, &[shared.get()], || {
                assert!(cl.read(&shared) == bytes);
                bytes.rotate_left(5);
                unsafe { cl.queue.enqueue_write_buffer(&mut shared, CL_BLOCKING, 0, &bytes, &[]) }.unwrap();
            });
            assert!(read_buffer(gl, buffer, bytes.len()) == bytes);
        });
    }
}

#[test]
fn in_every_kind_of_context() {
    for system in [System::Glx, System::Egl] {
        for profile in [Profile::Core, Profile::Compatibility, Profile::Robust, Profile::NoError] {
            sharing(system, profile, &[], |gl, cl| {
                round_trip(gl, cl, glow::TEXTURE_2D, RGBA8, false);
                round_trip(gl, cl, glow::TEXTURE_2D, UNSIZED, false);
                buffer_round_trip(gl, cl);
            });
        }
    }
}

#[test]
fn texels_uploaded_as_bgra_keep_their_channels() {
    on_every_path(|gl, cl| {
        for internal in [glow::RGBA, glow::RGBA8] {
            let format = Format { internal, layout: glow::BGRA, scalar: glow::UNSIGNED_INT_8_8_8_8_REV, ..RGBA8 };
            let texture = Texture::plain(gl, format, [2, 1], &[1, 2, 3, 4, 5, 6, 7, 8]);
            let (before, after) = ([3, 2, 1, 4, 7, 6, 5, 8], [10, 20, 30, 40, 50, 60, 70, 80]);
            exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), RGBA8, &before, &after, "BGRA");
            assert_eq!(texture.read(gl), [30, 20, 10, 40, 70, 60, 50, 80]);
        }
    });
}

#[test]
fn each_level_and_face_is_its_own() {
    on_every_path(|gl, cl| {
        for format in [RGBA8, UNSIZED] {
            let cube = Texture::empty(gl, glow::TEXTURE_CUBE_MAP_POSITIVE_X, format, [8, 8, 1]);
            cube.set(gl, glow::TEXTURE_MIN_FILTER, glow::LINEAR_MIPMAP_LINEAR);
            let image = |level, target| Texture { target, level, size: [8 >> level, 8 >> level, 1], ..cube };
            let images: Vec<_> = (0..4).flat_map(|level| FACES.map(move |face| image(level, face))).collect();
            let mut contents: Vec<_> = (0..).zip(&images).map(|(seed, image)| pattern(seed, image.len())).collect();
            images.iter().zip(&contents).for_each(|(image, bytes)| image.define(gl, Some(bytes)));
            for index in [0, 9, 14, 23] {
                let after = pattern(100 + index, images[index].len());
                exchange(cl, images[index].share(cl, CL_MEM_READ_WRITE), format, &contents[index], &after, "a level");
                contents[index] = after;
                assert_eq!(images.iter().map(|image| image.read(gl)).collect::<Vec<_>>(), contents);
            }
        }
    });
}

#[test]
fn filters_may_change_while_a_texture_is_shared() {
    on_every_path(|gl, cl| {
        let (before, after) = (pattern(1, 64), pattern(2, 64));
        let texture = Texture::plain(gl, RGBA8, [4, 4], &before);
        let image = texture.share(cl, CL_MEM_READ_WRITE);
        texture.set(gl, glow::TEXTURE_MIN_FILTER, glow::LINEAR_MIPMAP_LINEAR);
        texture.write(gl, &after);
        exchange(cl, image, RGBA8, &after, &before, "an incomplete texture");
        assert_eq!(texture.read(gl), before);
        exchange(cl, texture.share(cl, CL_MEM_READ_WRITE), RGBA8, &before, &after, "one that is shared so");
        assert_eq!(texture.read(gl), after);
    });
}

#[test]
fn other_levels_may_change_while_a_texture_is_shared() {
    on_every_path(|gl, cl| {
        let texture = Texture::plain(gl, RGBA8, [2, 2], &[1; 16]);
        let second = Texture { level: 1, size: [1; 3], ..texture };
        second.define(gl, None);
        texture.set(gl, glow::TEXTURE_MIN_FILTER, glow::LINEAR_MIPMAP_LINEAR);
        let image = texture.share(cl, CL_MEM_READ_WRITE);
        Texture { size: [3, 3, 1], ..second }.define(gl, None);
        texture.write(gl, &[2; 16]);
        exchange(cl, image, RGBA8, &[2; 16], &[3; 16], "a texture whose mipmaps no longer fit");
        assert_eq!(texture.read(gl), [3; 16]);
    });
}

#[test]
fn objects_describe_themselves() {
    sharing(System::Egl, Profile::Core, &[], |gl, cl| {
        let object_info = |memory| {
            let (mut kind, mut name) = (0, 0);
            assert_eq!(api().clGetGLObjectInfo(memory, &mut kind, &mut name), Some(0));
            (kind, name)
        };
        let texture_info = |memory, parameter| {
            let mut value = 0u32;
            let error = api().clGetGLTextureInfo(memory, parameter, 4, (&raw mut value).cast(), ptr::null_mut());
            if error == Some(0) { Ok(value) } else { Err(error.unwrap()) }
        };
        let kinds = [0x200F, 0x2010, 0x2001, 0x200E, 0x2002, 0x2001, 0x2001];
        for (target, kind) in TARGETS.into_iter().zip(kinds) {
            let texture = Texture::odd(gl, target, RGBA8, true, &texels(RGBA8, 0));
            let image = texture.share(cl, CL_MEM_READ_ONLY);
            assert_eq!(object_info(image.get()), (kind, texture.id()));
            assert_eq!(
                [0x2004, 0x2005, 0x2012].map(|name| texture_info(image.get(), name)),
                [Ok(target), Ok(0), Ok(1)]
            );
            assert_eq!(region(&image), texture.size.map(|size| size as usize));
            assert_eq!(image.flags().unwrap(), CL_MEM_READ_ONLY);
        }
        let name = new_buffer(gl, &[0; 24]).0.get();
        let buffer = try_share_buffer(cl, name).unwrap();
        assert_eq!((object_info(buffer.get()), buffer.size().unwrap()), ((0x2000, name), 24));
        assert_eq!(texture_info(buffer.get(), 0x2004), Err(opencl3::error_codes::CL_INVALID_GL_OBJECT));

        for (entry, target) in
            [("clCreateFromGLTexture2D", glow::TEXTURE_2D), ("clCreateFromGLTexture3D", glow::TEXTURE_3D)]
        {
            let create: extern "C" fn(usize, u64, u32, i32, u32, *mut i32) -> cl_mem = extension(entry);
            let share = |target| {
                let name = Texture::odd(gl, target, RGBA8, true, &texels(RGBA8, 0)).id();
                created(|error| create(cl.context.get() as usize, CL_MEM_READ_ONLY, target, 0, name, error))
                    .map(Image::new)
            };
            assert_eq!(share(target).unwrap().width().unwrap(), 37);
            assert_eq!(share(glow::TEXTURE_2D_ARRAY).err(), Some(opencl3::error_codes::CL_INVALID_VALUE));
        }
    });
}

#[test]
fn the_device_that_gl_runs_on_is_named() {
    for system in [System::Glx, System::Egl] {
        sharing(system, Profile::Core, &[], |gl, cl| {
            let query: extern "C" fn(*const isize, u32, usize, *mut usize, *mut usize) -> i32 =
                extension("clGetGLContextInfoKHR");
            let devices = |name| {
                let (mut devices, mut size) = ([0; 16], 0);
                assert_eq!(query(gl.properties().as_ptr(), name, 128, devices.as_mut_ptr(), &mut size), 0);
                devices[..size / 8].to_vec()
            };
            assert_eq!(devices(0x2006), [cl.device.id() as usize]);
            assert_eq!(
                devices(0x2007),
                crate::harness::devices().iter().map(|device| device.id() as usize).collect::<Vec<_>>()
            );
        });
    }
}
