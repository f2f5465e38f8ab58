//! A film's planes go to OpenCL as images, a kernel turns them into colours in a GL texture, and GL shows that.
//!
//! These frames come from the host. A hardware decoder's planes are imported instead, and the kernel stays the same.

mod film;

use std::path::Path;
use std::{mem, ptr};

use anyhow::{Context, Result};
use demo_window::{Demo, Frame};
use film::Film;
use gl_sharing::{Cl, Gl, RenderTarget};
use opencl3::kernel::Kernel;
use opencl3::memory::*;
use opencl3::types::CL_BLOCKING;

struct Video {
    film: Film,
    kernel: Kernel,
    planes: Vec<Image>,
    /// The picture as OpenCL has it, and as GL has it.
    image: Image,
    picture: RenderTarget,
}

fn new_plane(cl: &Cl, [width, height]: [u32; 2]) -> Result<Image> {
    let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_UNORM_INT8 };
    let (image_type, image_width, image_height) = (CL_MEM_OBJECT_IMAGE2D, width as usize, height as usize);
    // SAFETY: the descriptor is plain data, and names no memory of the host's.
    unsafe {
        let desc = cl_image_desc { image_type, image_width, image_height, ..mem::zeroed() };
        Ok(Image::create(&cl.context, CL_MEM_READ_ONLY, &format, &desc, ptr::null_mut())?)
    }
}

impl Video {
    fn of(film: Film, gl: &Gl, cl: &Cl) -> Result<Self> {
        let [kernel] = cl.kernels(include_str!("to_rgb.cl"), ["to_rgb"])?;
        let planes = film.plane_sizes().into_iter().map(|size| new_plane(cl, size)).collect::<Result<_>>()?;
        let picture = RenderTarget::new(gl, film.size)?;
        Ok(Self { film, kernel, planes, image: cl.share_texture(&picture, CL_MEM_WRITE_ONLY)?, picture })
    }

    fn convert_frame(&mut self, cl: &Cl) -> Result<()> {
        for ((image, bytes), [width, height]) in
            self.planes.iter_mut().zip(&self.film.planes).zip(self.film.plane_sizes())
        {
            let (origin, region, bytes) =
                ([0; 3], [width as usize, height as usize, 1], bytes.as_ptr().cast_mut().cast());
            // SAFETY: the plane fills the region, and the call has read it when it returns.
            unsafe {
                cl.queue.enqueue_write_image(image, CL_BLOCKING, origin.as_ptr(), region.as_ptr(), 0, 0, bytes, &[])
            }?;
        }
        let (planes, size, weights) =
            (&self.planes, self.film.size.map(|side| side as usize), self.film.luma_weights());
        cl.with_gl_objects(&[self.image.get()], || {
            cl.run(&self.kernel, size, None, &[&planes[0], &planes[1], &planes[2], &self.image, &weights])
        })
    }
}

impl Demo for Video {
    const NAME: &str = "video";

    fn new(gl: &Gl, cl: &Cl, _: [u32; 2]) -> Result<Self> {
        Self::of(Film::bars(), gl, cl)
    }

    fn open(gl: &Gl, cl: &Cl, file: &Path) -> Result<Self> {
        Self::of(Film::open(file).with_context(|| format!("cannot play {}", file.display()))?, gl, cl)
    }

    fn draw(&mut self, gl: &Gl, cl: &Cl, frame: &Frame<'_>) -> Result<()> {
        if self.film.play_until(frame.time)? {
            self.convert_frame(cl)?;
        }
        self.picture.copy_to(gl, Some(frame.canvas));
        Ok(())
    }
}

fn main() -> Result<()> {
    demo_window::run::<Video>()
}
