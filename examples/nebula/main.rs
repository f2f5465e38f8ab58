//! A kernel fills a 3D texture with glowing gas in every frame, and GL marches rays through it. The pointer turns it.

use std::mem;

use anyhow::{Error, Result};
use demo_window::{Demo, Frame, Program};
use gl_sharing::{Cl, Gl, RenderTarget};
use glow::{HasContext, TEXTURE_3D};
use opencl3::kernel::Kernel;
use opencl3::memory::{CL_MEM_WRITE_ONLY, ClMem, Image};

struct Nebula {
    /// The GL texture, as OpenCL sees it, and its texels along each axis.
    gas: Image,
    side: i32,
    fill: Kernel,
    march: Program,
    /// What the rays draw to, with at most so many rows.
    view: RenderTarget,
    rows: u32,
}

impl Demo for Nebula {
    const NAME: &str = "nebula";

    fn new(gl: &Gl, cl: &Cl, size: [u32; 2]) -> Result<Self> {
        let (side, rows) = if demo_window::is_software(gl, cl)? { (112, 400) } else { (192, 1440) };
        // SAFETY: the context is current, no call takes a pointer, and OpenCL checks the texture's name.
        let gas = unsafe {
            let texture = gl.create_texture().map_err(Error::msg)?;
            gl.bind_texture(TEXTURE_3D, Some(texture));
            let (format, kind, none) = (glow::RGBA, glow::UNSIGNED_BYTE, glow::PixelUnpackData::Slice(None));
            gl.tex_image_3d(TEXTURE_3D, 0, glow::RGBA8 as i32, side, side, side, 0, format, kind, none);
            gl.tex_parameter_i32(TEXTURE_3D, glow::TEXTURE_MIN_FILTER, glow::LINEAR as i32);
            Image::create_from_gl_texture(&cl.context, CL_MEM_WRITE_ONLY, TEXTURE_3D, 0, texture.0.get())?
        };
        let [fill] = cl.kernels(include_str!("nebula.cl"), ["fill"])?;
        let march = Program::covering(gl, include_str!("march.frag"))?;
        Ok(Self { gas, side, fill, march, view: RenderTarget::new(gl, demo_window::shrunk(size, rows))?, rows })
    }

    fn resize(&mut self, gl: &Gl, _: &Cl, size: [u32; 2]) -> Result<()> {
        mem::replace(&mut self.view, RenderTarget::new(gl, demo_window::shrunk(size, self.rows))?).delete(gl);
        Ok(())
    }

    fn draw(&mut self, gl: &Gl, cl: &Cl, frame: &Frame<'_>) -> Result<()> {
        let texels = [self.side as usize; 3];
        cl.with_gl_objects(&[self.gas.get()], || cl.run(&self.fill, texels, None, &[&self.gas, &frame.time]))?;

        let [x, y] = frame.pointer.unwrap_or([0.5, 0.73]);
        let (yaw, pitch) = (0.15 * frame.time - 6.0 * x, 3.0 * (y - 0.5));
        let aspect = self.view.size[0] as f32 / self.view.size[1] as f32;
        self.view.bind(gl);
        self.march.cover(gl, &[("aspect", aspect), ("yaw", yaw), ("pitch", pitch), ("steps", self.side as f32)]);
        self.view.copy_to(gl, Some(frame.canvas));
        Ok(())
    }
}

fn main() -> Result<()> {
    demo_window::run::<Nebula>()
}
