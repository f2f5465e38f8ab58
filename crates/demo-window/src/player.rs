//! Draws an example's frames to a canvas, times them and saves the last.

use std::fs::File;
use std::io::BufWriter;
use std::mem;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gl_sharing::{Cl, Gl, RenderTarget};
use glow::HasContext;

use crate::{Demo, Frame, Options};

/// The time from frame to frame under `--frames`, which makes the last frame the same on every run.
const FIXED_STEP: f32 = 1.0 / 60.0;
/// After a stall, the animation goes on from where it was.
const LONGEST_STEP: f32 = 0.1;

/// The fields drop in order: OpenCL's objects, its context, and GL's context last.
pub struct Player<'a, D> {
    demo: D,
    cl: Cl,
    pub gl: Gl,
    pub canvas: RenderTarget,
    pub mouse: Option<[f32; 2]>,
    options: &'a Options,
    frames: u32,
    time: f32,
    /// When the first frame ended. That one also builds pipelines, so the frame time leaves it out.
    first_end: Instant,
    last_start: Instant,
}

impl<'a, D: Demo> Player<'a, D> {
    pub fn new(gl: Gl, options: &'a Options, size: [u32; 2]) -> Result<Self> {
        let cl = Cl::sharing(&gl).context("OpenCL cannot share with this GL context")?;
        println!("OpenGL on {}\nOpenCL on {}", gl.renderer(), cl.device.name()?);
        let canvas = RenderTarget::new(&gl, size)?;
        let demo = options.film.as_ref().map_or_else(|| D::new(&gl, &cl, size), |file| D::open(&gl, &cl, file))?;
        let now = Instant::now();
        Ok(Self { demo, cl, gl, canvas, mouse: None, options, frames: 0, time: 0.0, first_end: now, last_start: now })
    }

    pub fn is_done(&self) -> bool {
        self.options.frames.is_some_and(|frames| self.frames >= frames)
    }

    pub fn resize(&mut self, size: [u32; 2]) -> Result<()> {
        if size == self.canvas.size {
            return Ok(());
        }
        mem::replace(&mut self.canvas, RenderTarget::new(&self.gl, size)?).delete(&self.gl);
        self.demo.resize(&self.gl, &self.cl, size)
    }

    pub fn draw(&mut self) -> Result<()> {
        let elapsed = mem::replace(&mut self.last_start, Instant::now()).elapsed().as_secs_f32();
        let step = if self.options.frames.is_some() { FIXED_STEP } else { elapsed.min(LONGEST_STEP) };
        self.time += step;
        let pointer = self.options.pointer.as_ref().map(|at| [at[0], at[1]]).or(self.mouse);
        self.demo.draw(&self.gl, &self.cl, &Frame { canvas: &self.canvas, time: self.time, step, pointer })?;

        self.frames += 1;
        if self.frames == 1 {
            self.wait()?;
            self.first_end = Instant::now();
        }
        Ok(())
    }

    /// Prints the frame time and saves the screenshot.
    pub fn finish(self) -> Result<()> {
        self.wait()?;
        if self.frames > 1 {
            println!("{} frames, {}", self.frames, frame_time(self.first_end.elapsed(), self.frames - 1));
        }
        if let Some(file) = &self.options.screenshot {
            self.save(file).with_context(|| format!("cannot write {}", file.display()))?;
            println!("Saved {}", file.display());
        }
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the context is current.
        let error = unsafe {
            self.gl.finish();
            self.gl.get_error()
        };
        ensure!(error == glow::NO_ERROR, "GL error {error:#x}");
        Ok(())
    }

    fn save(&self, file: &Path) -> Result<()> {
        let [width, height] = self.canvas.size;
        let pixels = self.canvas.read(&self.gl);
        let bytes: Vec<u8> = pixels.rchunks(width as usize).flatten().flat_map(|&[r, g, b, _]| [r, g, b]).collect();
        let mut encoder = png::Encoder::new(BufWriter::new(File::create(file)?), width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&bytes)?;
        Ok(writer.finish()?)
    }
}

pub fn frame_time(elapsed: Duration, frames: u32) -> String {
    format!("{:.2} ms a frame", elapsed.as_secs_f64() * 1e3 / f64::from(frames))
}
