//! All levels of a texture as one image.

use glow::HasContext;
use opencl3::memory::{CL_MEM_READ_WRITE, ClMem};

use super::texture::*;
use super::*;

#[test]
fn kernels_read_and_write_every_level_from_the_base_on() {
    let source = "kernel void k(image2d_t from, write_only image2d_t to) {
        const sampler_t sampler = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        int levels = get_image_num_mip_levels(from), level = get_global_id(2);
        if (all(at < get_image_dim(to) >> level))
            write_imagef(to, at, level, read_imagef(from, sampler, (float2)0.5f, (float)(levels - 1 - level)));
    }";
    on_every_path(|gl, cl| {
        let kernel = cl.kernel(source, "-cl-std=CL3.0");
        let [from, to] = [1, 0].map(|base| {
            let texture = Texture::empty(gl, glow::TEXTURE_2D, RGBA8, [4 << base, 4 << base, 1]);
            unsafe { gl.tex_storage_2d(glow::TEXTURE_2D, 3 + base, glow::RGBA8, 4 << base, 4 << base) };
            texture.set(gl, glow::TEXTURE_BASE_LEVEL, base as u32);
            [0, 1, 2].map(|step| Texture { level: base + step, size: [4 >> step, 4 >> step, 1], ..texture })
        });
        let images = [from[0], to[0]].map(|texture| Texture { level: -1, ..texture }.share(cl, CL_MEM_READ_WRITE));
        for round in [10, 20] {
            (round..).zip(&from).for_each(|(value, level)| level.write(gl, &vec![value; level.len()]));
            acquired(cl, &images.each_ref().map(ClMem::get), || cl.run(&kernel, &[4, 4, 3], &[&images[0], &images[1]]));
            for (value, level) in (round..).zip(to.iter().rev()) {
                assert_eq!(level.read(gl), vec![value; level.len()]);
            }
        }
    });
}
