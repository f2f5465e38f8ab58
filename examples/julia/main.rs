//! A Vulkan window that shows an image which a kernel updates. Nothing is copied between the two APIs: OpenCL
//! runs on the program's own Vulkan device, or else imports the image's memory.

mod swapchain;

use std::ffi::CStr;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use gl_sharing::Cl;
use opencl3::kernel::Kernel;
use opencl3::memory::{ClMem, Image};
use raw_window_handle::HasDisplayHandle;
use swapchain::Swapchain;
use vk_sharing::{Gpu, Lending, Ordering, Recipe, Shape, Shared, Turns, ash, lent, opencl, vk};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::NamedKey;
use winit::window::{Window, WindowId};

/// A kernel draws a Julia set into a Vulkan image, and Vulkan shows it. Escape closes the window.
#[derive(Parser)]
struct Options {
    /// Stop after this many frames
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
    /// The size in pixels
    #[arg(long, num_args = 2, value_names = ["WIDTH", "HEIGHT"], default_values_t = [960, 540])]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=16384))]
    size: Vec<u32>,
    /// Export the image to a device of OpenCL's own, as with a driver that cannot run on the program's
    #[arg(long)]
    exported: bool,
}

/// The fields drop in order, the window last.
struct View {
    turns: Turns,
    kernel: Kernel,
    /// The picture as OpenCL has it, and as Vulkan has it.
    image: Image,
    picture: Shared,
    size: [u32; 2],
    cl: Cl,
    swapchain: Swapchain,
    window: Window,
    start: Instant,
    frames: u32,
}

impl View {
    fn open(event_loop: &ActiveEventLoop, options: &Options) -> Result<Self> {
        let size = [options.size[0], options.size[1]];
        let attributes =
            Window::default_attributes().with_title("julia").with_inner_size(PhysicalSize::<u32>::from(size));
        let (window, device) = (event_loop.create_window(attributes)?, Cl::first_device()?);
        let for_window = ash_window::enumerate_required_extensions(window.display_handle()?.as_raw())?;
        // SAFETY: the names are static C strings.
        let for_window: Vec<_> = for_window.iter().map(|&name| unsafe { CStr::from_ptr(name) }).collect();
        let is_lent = !options.exported && opencl::has_extension(&device, lent::EXTENSION);
        let lending = if is_lent { Lending::ComputeQueue } else { Lending::Nothing };
        let gpu = Gpu::open(&device, lending, &for_window, &[ash::khr::swapchain::NAME])?;
        // SAFETY: the window outlives the swapchain.
        let swapchain = unsafe { Swapchain::new(&gpu, &window) }.context("Vulkan cannot use the window")?;
        let cl = if is_lent { Cl::new(gpu.opencl_context()?) } else { Cl::first() }?;

        let shape = Shape::Image { size: [size[0], size[1], 1], tiling: vk::ImageTiling::OPTIMAL };
        let picture = Shared::new(&gpu, Recipe { dedicated: true, ..Recipe::new(shape) })?;
        let image = picture.as_opencl_image(&cl.context).context("OpenCL cannot import the image")?;
        let [kernel] = cl.kernels(include_str!("julia.cl"), ["julia"])?;
        let (ordering, devices) =
            if is_lent { (Ordering::Timeline, "one device") } else { (Ordering::best_for(&device), "two devices") };
        println!("Vulkan and OpenCL on {}, as {devices}, ordered by {ordering:?}", device.name()?);
        let turns = Turns::new(&gpu, &cl.context, ordering)?;
        window.request_redraw();
        Ok(Self { turns, kernel, image, picture, size, cl, swapchain, window, start: Instant::now(), frames: 0 })
    }

    fn draw(&mut self) -> Result<()> {
        self.window.request_redraw();
        let target = self.swapchain.next(self.window.inner_size().into());
        let Some(target) = target.context("Vulkan has no image for the window")? else { return Ok(()) };

        let (sin, cos) = (2.0 + 0.2 * self.start.elapsed().as_secs_f32()).sin_cos();
        let Self { cl, kernel, image, picture, size, swapchain, .. } = self;
        self.turns.opencl(&cl.queue, &[image.get()], || {
            cl.run(kernel, size.map(|side| side as usize), None, &[image, &[0.7885 * cos, 0.7885 * sin]])
        })?;
        self.turns.vulkan(&[picture], [vec![target.is_free], vec![target.is_drawn]], |commands| {
            swapchain.blit(commands, picture.image, *size, &target);
        })?;
        self.frames += 1;
        swapchain.present(&target)
    }
}

struct App {
    options: Options,
    view: Option<View>,
    result: Result<()>,
}

impl ApplicationHandler for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let opened = View::open(event_loop, &self.options);
        self.result = opened.map(|view| self.view = Some(view)).inspect_err(|_| event_loop.exit());
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(view) = self.view.as_mut().filter(|_| !event_loop.exiting()) else { return };
        let is_over = match event {
            WindowEvent::RedrawRequested => {
                self.result = view.draw();
                self.result.is_err() || Some(view.frames) == self.options.frames
            }
            WindowEvent::KeyboardInput { event, .. } => event.logical_key == NamedKey::Escape,
            event => event == WindowEvent::CloseRequested,
        };
        if is_over {
            event_loop.exit();
        }
    }

    /// The swapchain must go while the connection to the display is still open.
    fn exiting(&mut self, _: &ActiveEventLoop) {
        if let Some(view) = self.view.take().filter(|view| view.frames > 0) {
            println!("{} frames, {}", view.frames, demo_window::frame_time(view.start.elapsed(), view.frames));
        }
    }
}

fn main() -> Result<()> {
    let mut app = App { options: Options::parse(), view: None, result: Ok(()) };
    EventLoop::new().context("cannot reach a display: with none, run it under `xvfb-run -a`")?.run_app(&mut app)?;
    app.result
}
