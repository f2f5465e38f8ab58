//! What the examples share: their options, a window or else an off-screen context, and the frame loop.

mod events;
mod player;
mod shaders;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Parser;
use gl_sharing::{Cl, Gl, RenderTarget};
use opencl3::device::CL_DEVICE_TYPE_CPU;
use winit::event_loop::EventLoop;

use player::Player;
pub use player::frame_time;
pub use shaders::Program;

/// One example.
pub trait Demo: Sized {
    const NAME: &str;
    /// How many frames are drawn off screen when the user does not say.
    const OFF_SCREEN_FRAMES: u32 = 30;

    fn new(gl: &Gl, cl: &Cl, size: [u32; 2]) -> Result<Self>;

    /// Takes the place of [`Self::new`] when the user names a file.
    fn open(_gl: &Gl, _cl: &Cl, _file: &Path) -> Result<Self> {
        bail!("{} plays no file", Self::NAME)
    }

    /// Called when the size of the canvas changes.
    fn resize(&mut self, _gl: &Gl, _cl: &Cl, _size: [u32; 2]) -> Result<()> {
        Ok(())
    }

    /// Draws one frame to `frame.canvas`.
    fn draw(&mut self, gl: &Gl, cl: &Cl, frame: &Frame<'_>) -> Result<()>;
}

/// What a frame depends on.
pub struct Frame<'a> {
    pub canvas: &'a RenderTarget,
    /// Seconds since the start.
    pub time: f32,
    /// Seconds since the frame before.
    pub step: f32,
    /// Where the mouse is, if it is in the window: from 0 to 1, rightwards and upwards.
    pub pointer: Option<[f32; 2]>,
}

/// Whether OpenCL or GL runs on a CPU, where an example does less.
pub fn is_software(gl: &Gl, cl: &Cl) -> Result<bool> {
    // Mesa's software device may be presented as a GPU.
    let is_mesas = [gl.renderer(), cl.device.name()?].iter().any(|name| name.contains("llvmpipe"));
    Ok(is_mesas || cl.device.dev_type()? & CL_DEVICE_TYPE_CPU != 0)
}

/// A size of the same shape, with at most so many rows.
pub fn shrunk([width, height]: [u32; 2], rows: u32) -> [u32; 2] {
    if height <= rows { [width, height] } else { [(width * rows).div_ceil(height), rows] }
}

/// OpenCL and OpenGL at work on the same objects. Escape closes the window.
///
/// With no display, this draws off screen and saves the last frame.
#[derive(Parser)]
struct Options {
    /// The Y4M film to play, for the example `video`
    film: Option<PathBuf>,
    /// Stop after this many frames, each a sixtieth of a second on from the last
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
    /// Save the last frame as a PNG
    #[arg(long, value_name = "FILE")]
    screenshot: Option<PathBuf>,
    /// The size in pixels
    #[arg(long, num_args = 2, value_names = ["WIDTH", "HEIGHT"], default_values_t = [960, 540])]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=16384))]
    size: Vec<u32>,
    /// Hold the pointer here instead of following the mouse: from 0 to 1, rightwards and upwards
    #[arg(long, num_args = 2, value_names = ["X", "Y"])]
    pointer: Option<Vec<f32>>,
}

impl Options {
    fn size(&self) -> [u32; 2] {
        [self.size[0], self.size[1]]
    }
}

/// Runs an example until its frames are drawn or its window is closed.
pub fn run<D: Demo>() -> Result<()> {
    let mut options = Options::parse();
    if ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().filter_map(env::var_os).any(|name| !name.is_empty()) {
        match EventLoop::new() {
            Ok(event_loop) => return events::run::<D>(event_loop, &options),
            Err(error) => eprintln!("No window, so drawing off screen: {error}"),
        }
    }
    options.frames.get_or_insert(D::OFF_SCREEN_FRAMES);
    options.screenshot.get_or_insert_with(|| format!("{}.png", D::NAME).into());
    let mut player = Player::<D>::new(Gl::headless_egl()?, &options, options.size())?;
    while !player.is_done() {
        player.draw()?;
    }
    player.finish()
}
