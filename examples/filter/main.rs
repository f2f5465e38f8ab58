//! GL renders a scene to a texture, a kernel filters it into a second texture, and GL shows that one. The filter
//! starts at the pointer.

use std::mem;

use anyhow::Result;
use demo_window::{Demo, Frame, Program};
use gl_sharing::{Cl, Gl, RenderTarget};
use opencl3::kernel::Kernel;
use opencl3::memory::{CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, ClMem, Image};
use opencl3::types::cl_mem_flags;

/// A GL texture, and OpenCL's view of it.
struct Shared {
    image: Image,
    target: RenderTarget,
}

impl Shared {
    fn new(gl: &Gl, cl: &Cl, size: [u32; 2], flags: cl_mem_flags) -> Result<Self> {
        let target = RenderTarget::new(gl, size)?;
        Ok(Self { image: cl.share_texture(&target, flags)?, target })
    }

    /// The scene and the filtered picture. On a CPU they have at most 540 rows, and are stretched to the window.
    fn pair(gl: &Gl, cl: &Cl, size: [u32; 2]) -> Result<[Self; 2]> {
        let size = if demo_window::is_software(gl, cl)? { demo_window::shrunk(size, 540) } else { size };
        Ok([Self::new(gl, cl, size, CL_MEM_READ_ONLY)?, Self::new(gl, cl, size, CL_MEM_WRITE_ONLY)?])
    }
}

struct Filter {
    textures: [Shared; 2],
    program: Program,
    kernel: Kernel,
}

impl Demo for Filter {
    const NAME: &str = "filter";

    fn new(gl: &Gl, cl: &Cl, size: [u32; 2]) -> Result<Self> {
        let [kernel] = cl.kernels(include_str!("neon.cl"), ["neon"])?;
        let program = Program::covering(gl, include_str!("scene.frag"))?;
        Ok(Self { textures: Shared::pair(gl, cl, size)?, program, kernel })
    }

    fn resize(&mut self, gl: &Gl, cl: &Cl, size: [u32; 2]) -> Result<()> {
        // OpenCL must be done with a texture before GL deletes it.
        cl.finish()?;
        for Shared { image, target } in mem::replace(&mut self.textures, Shared::pair(gl, cl, size)?) {
            drop(image);
            target.delete(gl);
        }
        Ok(())
    }

    fn draw(&mut self, gl: &Gl, cl: &Cl, frame: &Frame<'_>) -> Result<()> {
        let [scene, filtered] = &self.textures;
        let [width, height] = scene.target.size;
        scene.target.bind(gl);
        self.program.cover(gl, &[("time", frame.time), ("aspect", width as f32 / height as f32)]);

        // Acquire and release are all the ordering there is: no glFinish, no clFinish.
        let start = frame.pointer.map_or(0.5, |[x, _]| x) * width as f32;
        cl.with_gl_objects(&[scene.image.get(), filtered.image.get()], || {
            cl.run(&self.kernel, [width as usize, height as usize], None, &[&scene.image, &filtered.image, &start])
        })?;

        filtered.target.copy_to(gl, Some(frame.canvas));
        Ok(())
    }
}

fn main() -> Result<()> {
    demo_window::run::<Filter>()
}
