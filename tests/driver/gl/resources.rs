//! Clutch leaves the program its GL names and its file descriptors.

use std::fs::File;
use std::num::NonZero;

use glow::HasContext;
use opencl3::memory::*;

use super::texture::*;
use super::*;

#[test]
fn a_program_may_pick_its_own_names() {
    for (system, route) in [(System::Glx, "bridge"), (System::Egl, "host")] {
        sharing(system, Profile::Compatibility, &[("CLUTCH_GL_ROUTE", route)], |gl, cl| unsafe {
            let make = |number: u8| {
                let name = NonZero::new(u32::from(number)).unwrap();
                let (buffer, format) = (glow::NativeBuffer(name), [RGBA8, UNSIZED][usize::from(number % 2)]);
                let texture = Texture {
                    name: glow::NativeTexture(name),
                    target: glow::TEXTURE_2D,
                    level: 0,
                    size: [2, 2, 1],
                    format,
                };
                assert!(!gl.is_buffer(buffer) && !gl.is_texture(texture.name), "{number} is taken");
                texture.define(gl, Some(&[number; 16]));
                gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
                gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, &[number; 16], glow::STATIC_DRAW);
                (
                    number,
                    texture,
                    buffer,
                    texture.share(cl, CL_MEM_READ_WRITE),
                    try_share_buffer(cl, name.get()).unwrap(),
                )
            };
            for (number, texture, buffer, image, mut shared) in (1..=6).map(make).collect::<Vec<_>>() {
                exchange(cl, image, RGBA8, &[number; 16], &[number + 10; 16], "a picked name");
                acquired(cl, &[shared.get()], || fill_buffer(cl, &mut shared, 20, 0..8));
                assert_eq!(texture.read(gl), [number + 10; 16]);
                assert_eq!(read_buffer(gl, buffer, 16), [[20; 8], [number; 8]].concat());
            }
        });
    }
}

#[test]
fn sharing_goes_on_when_descriptors_are_short() {
    sharing(System::Egl, Profile::Core, &[("CLUTCH_LOG", "error")], |gl, cl| {
        let limit = crate::harness::open_descriptors() as u64 * 2 + 100;
        assert_eq!(
            unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) },
            0
        );
        let share = |_| {
            let texture = Texture::plain(gl, RGBA8, [2, 2], &[1; 16]);
            (texture, texture.share(cl, CL_MEM_READ_WRITE))
        };
        let mut shared: Vec<_> = (0..limit).map(share).collect();
        let files: Vec<_> = std::iter::from_fn(|| File::open("/").ok()).collect();
        assert!(files.len() as u64 >= limit / 3, "the program could open only {} files", files.len());

        shared.push(share(0));
        for (texture, image) in [shared.swap_remove(limit as usize), shared.swap_remove(0)] {
            exchange(cl, image, RGBA8, &[1; 16], &[2; 16], "no descriptors");
            assert_eq!(texture.read(gl), [2; 16]);
        }
    });
}
