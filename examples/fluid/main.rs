//! Kernels move ink through a fluid and paint it into a GL texture. The pointer stirs the fluid, and adds green ink.

use std::ptr;

use anyhow::Result;
use demo_window::{Demo, Frame};
use gl_sharing::{Arg, Cl, Gl, RenderTarget};
use opencl3::kernel::Kernel;
use opencl3::memory::*;

/// With longer steps the jets would break into beads, so a slow device gets slow motion.
const LONGEST_STEP: f32 = 1.0 / 60.0;
/// The pointer, when it is not in the window.
const NO_SPOON: [f32; 4] = [1e3, 1e3, 0.0, 0.0];

/// Four numbers for each cell of a grid, in two images that take turns to be the current one.
struct Field {
    images: [Image; 2],
    size: [usize; 2],
}

impl Field {
    fn new(cl: &Cl, size: [u32; 2], clear: &Kernel) -> Result<Self> {
        let size @ [image_width, image_height] = size.map(|side| side as usize);
        let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_HALF_FLOAT };
        // SAFETY: zero is the default for the rest of the descriptor, and there is no host pointer.
        let image = || unsafe {
            let desc =
                cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width, image_height, ..std::mem::zeroed() };
            Image::create(&cl.context, CL_MEM_READ_WRITE, &format, &desc, ptr::null_mut())
        };
        let images = [image()?, image()?];
        cl.run(clear, size, None, &[&images[0]])?;
        Ok(Self { images, size })
    }

    fn current(&self) -> &Image {
        &self.images[0]
    }

    /// Runs a kernel that takes the current image, the next one, and then `more`.
    fn update(&mut self, cl: &Cl, kernel: &Kernel, more: &[&dyn Arg]) -> Result<()> {
        cl.run(kernel, self.size, None, &[&[&self.images[0] as &dyn Arg, &self.images[1]], more].concat())?;
        self.images.swap(0, 1);
        Ok(())
    }
}

struct Fluid {
    flow: Field,
    ink: Field,
    /// The GL texture, and OpenCL's view of it.
    picture: RenderTarget,
    shared: Image,
    kernels: [Kernel; 6],
    relaxations: u32,
    time: f32,
    last_pointer: Option<[f32; 2]>,
}

impl Demo for Fluid {
    const NAME: &str = "fluid";
    const OFF_SCREEN_FRAMES: u32 = 300;

    fn new(gl: &Gl, cl: &Cl, size: [u32; 2]) -> Result<Self> {
        let (flow_rows, ink_rows, relaxations) =
            if demo_window::is_software(gl, cl)? { (135, 540, 12) } else { (270, 1440, 40) };
        let [clear, kernels @ ..] =
            cl.kernels(include_str!("fluid.cl"), ["clear", "stir", "measure", "relax", "project", "dye", "shade"])?;
        let picture = RenderTarget::new(gl, demo_window::shrunk(size, ink_rows))?;
        let (flow, ink) =
            (Field::new(cl, demo_window::shrunk(size, flow_rows), &clear)?, Field::new(cl, picture.size, &clear)?);
        let shared = cl.share_texture(&picture, CL_MEM_WRITE_ONLY)?;
        Ok(Self { flow, ink, picture, shared, kernels, relaxations, time: 0.0, last_pointer: None })
    }

    fn draw(&mut self, gl: &Gl, cl: &Cl, frame: &Frame<'_>) -> Result<()> {
        let step = frame.step.min(LONGEST_STEP);
        self.time += step;
        let time = self.time;
        let Self { flow, ink, picture, shared, kernels: [stir, measure, relax, project, dye, shade], .. } = self;
        let aspect = picture.size[0] as f32 / picture.size[1] as f32;
        let pointer = frame.pointer.map(|[x, y]| [(x - 0.5) * aspect, y - 0.5]);
        let spoon = pointer.map_or(NO_SPOON, |[x, y]| {
            let [last_x, last_y] = self.last_pointer.unwrap_or([x, y]);
            [x, y, (x - last_x) / step, (y - last_y) / step]
        });
        self.last_pointer = pointer;

        flow.update(cl, stir, &[&time, &step, &spoon])?;
        flow.update(cl, measure, &[])?;
        (0..self.relaxations).try_for_each(|_| flow.update(cl, relax, &[]))?;
        flow.update(cl, project, &[])?;
        ink.update(cl, dye, &[flow.current(), &time, &step, &spoon])?;
        cl.with_gl_objects(&[shared.get()], || cl.run(shade, ink.size, None, &[ink.current(), shared]))?;

        picture.copy_to(gl, Some(frame.canvas));
        Ok(())
    }
}

fn main() -> Result<()> {
    demo_window::run::<Fluid>()
}
