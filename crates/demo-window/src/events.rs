//! The window: GLX on X11, EGL on Wayland. It shows the canvas, and the frame time in its title.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use gl_sharing::Gl;
use glutin::config::ConfigTemplateBuilder;
use glutin_winit::DisplayBuilder;
use raw_window_handle::HasWindowHandle;
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::NamedKey;
use winit::window::{Window, WindowId};

use crate::player::{Player, frame_time};
use crate::{Demo, Options};

const TITLE_PERIOD: Duration = Duration::from_millis(500);

pub fn run<D: Demo>(event_loop: EventLoop<()>, options: &Options) -> Result<()> {
    let mut app = App::<D> { options, view: None, result: Ok(()) };
    event_loop.run_app(&mut app)?;
    app.result
}

struct App<'a, D> {
    options: &'a Options,
    view: Option<View<'a, D>>,
    result: Result<()>,
}

impl<D> App<'_, D> {
    fn stop(&mut self, event_loop: &ActiveEventLoop, result: Result<()>) {
        self.result = result;
        event_loop.exit();
    }
}

impl<D: Demo> ApplicationHandler for App<'_, D> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        match View::open(event_loop, self.options) {
            Ok(view) => self.view = Some(view),
            Err(error) => self.stop(event_loop, Err(error)),
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(view) = self.view.as_mut().filter(|_| !event_loop.exiting()) else { return };
        let closing = match &event {
            WindowEvent::KeyboardInput { event, .. } => event.logical_key == NamedKey::Escape,
            event => *event == WindowEvent::CloseRequested,
        };
        let result = view.handle(event);
        if closing || result.is_err() || view.player.is_done() {
            self.stop(event_loop, result);
        }
    }

    /// The contexts must go while the connection to the display is still open.
    fn exiting(&mut self, _: &ActiveEventLoop) {
        if let Some(view) = self.view.take().filter(|_| self.result.is_ok()) {
            self.result = view.player.finish();
        }
    }
}

/// An open window. The player drops first, as its GL context draws to the window.
struct View<'a, D> {
    player: Player<'a, D>,
    window: Window,
    title_set: Instant,
    frames_since: u32,
}

impl<'a, D: Demo> View<'a, D> {
    fn open(event_loop: &ActiveEventLoop, options: &'a Options) -> Result<Self> {
        let size = PhysicalSize::<u32>::from(options.size());
        let attributes = Window::default_attributes().with_title(D::NAME).with_inner_size(size);
        let (window, config) = DisplayBuilder::new()
            .with_window_attributes(Some(attributes))
            .build(event_loop, ConfigTemplateBuilder::new().with_alpha_size(0), |mut configs| {
                configs.next().expect("a display has a GL configuration")
            })
            .map_err(|error| anyhow!("cannot open a GL window: {error}"))?;
        let window = window.context("no window")?;
        let size = at_least_one(window.inner_size());
        // SAFETY: the window was made for this configuration, and outlives the player.
        let gl = unsafe { Gl::in_window(&config, window.window_handle()?.as_raw(), size) }?;
        let player = Player::new(gl, options, size.map(NonZeroU32::get))?;
        window.request_redraw();
        Ok(Self { player, window, title_set: Instant::now(), frames_since: 0 })
    }

    fn handle(&mut self, event: WindowEvent) -> Result<()> {
        match event {
            WindowEvent::Resized(size) => {
                self.player.gl.resize_window(at_least_one(size));
                self.player.resize(at_least_one(size).map(NonZeroU32::get))?;
            }
            WindowEvent::CursorMoved { position, .. } => {
                let [width, height] = self.player.canvas.size.map(f64::from);
                self.player.mouse = Some([(position.x / width) as f32, (1.0 - position.y / height) as f32]);
            }
            WindowEvent::CursorLeft { .. } => self.player.mouse = None,
            WindowEvent::RedrawRequested => self.redraw()?,
            _ => {}
        }
        Ok(())
    }

    fn redraw(&mut self) -> Result<()> {
        self.player.draw()?;
        self.player.canvas.copy_to(&self.player.gl, None);
        self.player.gl.swap_buffers()?;
        self.window.request_redraw();

        self.frames_since += 1;
        if self.title_set.elapsed() > TITLE_PERIOD {
            self.window.set_title(&format!("{}: {}", D::NAME, frame_time(self.title_set.elapsed(), self.frames_since)));
            (self.title_set, self.frames_since) = (Instant::now(), 0);
        }
        Ok(())
    }
}

/// A minimized window may have no size.
fn at_least_one(size: PhysicalSize<u32>) -> [NonZeroU32; 2] {
    [size.width, size.height].map(|side| NonZeroU32::new(side).unwrap_or(NonZeroU32::MIN))
}
