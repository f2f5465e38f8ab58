//! A current GL context, with or without a window.

use std::ffi::c_void;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use anyhow::{Context as _, Result, ensure};
use cl3::gl::{CL_EGL_DISPLAY_KHR, CL_GL_CONTEXT_KHR, CL_GLX_DISPLAY_KHR};
use glow::HasContext;
use glutin::api::egl;
use glutin::config::{Api, Config, ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{
    AsRawContext, ContextApi, ContextAttributes, ContextAttributesBuilder, GlProfile, PossiblyCurrentContext,
    RawContext,
};
use glutin::display::{AsRawDisplay, Display, DisplayApiPreference, GetGlDisplay, RawDisplay};
use glutin::platform::x11::X11GlConfigExt;
use glutin::prelude::*;
use glutin::surface::{Surface, SurfaceAttributesBuilder, WindowSurface};
use opencl3::types::cl_context_properties;
use raw_window_handle::{RawWindowHandle, WaylandDisplayHandle, XlibDisplayHandle, XlibWindowHandle};
use x11_dl::xlib;

/// A desktop GL context that is current on this thread. It dereferences to GL's functions.
pub struct Gl {
    functions: glow::Context,
    surface: Option<Surface<WindowSurface>>,
    context: PossiblyCurrentContext,
}

impl Gl {
    /// A context that draws to `window`.
    ///
    /// # Safety
    ///
    /// The window must have the visual of `config`, and outlive the context.
    pub unsafe fn in_window(config: &Config, window: RawWindowHandle, size: [NonZeroU32; 2]) -> Result<Self> {
        let display = config.display();
        let surface = SurfaceAttributesBuilder::<WindowSurface>::new().build(window, size[0], size[1]);
        // SAFETY: the caller vouches for the window.
        let (surface, context) = unsafe {
            (display.create_window_surface(config, &surface)?, display.create_context(config, &attributes())?)
        };
        let context = context.make_current(&surface)?;
        Ok(Self::new(context, Some(surface)))
    }

    /// An EGL context on the first device that gives one. It needs no display.
    pub fn headless_egl() -> Result<Self> {
        let on_device = |device| {
            // SAFETY: no native display is involved.
            let display = unsafe { egl::display::Display::with_device(&device, None) }?;
            Self::surfaceless(&display, ConfigSurfaceTypes::PBUFFER)
        };
        let mut devices = egl::device::Device::query_devices().context("no EGL (packages libegl1 and libegl-mesa0)")?;
        devices.find_map(|device| on_device(device).ok()).context("no EGL device offers OpenGL")
    }

    /// An EGL context on the default X display, with no window.
    pub fn x11_egl() -> Result<Self> {
        // SAFETY: given no connection, EGL opens one of its own.
        let display = unsafe { egl::display::Display::new(XlibDisplayHandle::new(None, 0).into()) }?;
        Self::surfaceless(&display, ConfigSurfaceTypes::WINDOW)
    }

    /// An EGL context on the default Wayland display, with no window. The connection stays open until the process ends.
    pub fn wayland_egl() -> Result<Self> {
        let wayland = wayland_sys::client::wayland_client_option().context("no libwayland-client")?;
        // SAFETY: a null name means the default, and the connection is never closed.
        let display = unsafe {
            let connection = NonNull::new((wayland.wl_display_connect)(ptr::null())).context("no Wayland display")?;
            egl::display::Display::new(WaylandDisplayHandle::new(connection.cast()).into())?
        };
        Self::surfaceless(&display, ConfigSurfaceTypes::WINDOW)
    }

    /// `surfaces` is a kind that the display is sure to have a configuration for.
    fn surfaceless(display: &egl::display::Display, surfaces: ConfigSurfaceTypes) -> Result<Self> {
        // The default asks for OpenGL ES, which a Mesa may be built without.
        let template = ConfigTemplateBuilder::new().with_api(Api::OPENGL).with_surface_type(surfaces).build();
        // SAFETY: no native window is involved.
        let context = unsafe {
            let config = display.find_configs(template)?.next().context("no EGL configuration")?;
            display.create_context(&config, &attributes())?
        };
        Ok(Self::new(PossiblyCurrentContext::Egl(context.make_current_surfaceless()?), None))
    }

    /// A GLX context on a window that is never shown. The X connection stays open until the process ends.
    pub fn hidden_glx() -> Result<Self> {
        let x = Box::leak(Box::new(xlib::Xlib::open()?));
        // SAFETY: the connection and the window are never closed, the visual is read while it lives, and zeroes are
        // valid window attributes.
        unsafe {
            let connection = (x.XOpenDisplay)(ptr::null());
            let handle = NonNull::new(connection.cast()).context("no X display")?;
            let handle = XlibDisplayHandle::new(Some(handle), (x.XDefaultScreen)(connection));
            let display = Display::new(handle.into(), DisplayApiPreference::Glx(Box::new(drop)))?;
            let mut configs = display.find_configs(ConfigTemplateBuilder::new().with_alpha_size(0).build())?;
            let (visual, config) =
                configs.find_map(|config| Some((config.x11_visual()?, config))).context("no GLX configuration")?;

            let info = visual.into_raw().cast::<xlib::XVisualInfo>().cast_mut();
            let xlib::XVisualInfo { visual, depth, .. } = *info;
            (x.XFree)(info.cast());
            let root = (x.XDefaultRootWindow)(connection);
            let colormap = (x.XCreateColormap)(connection, root, visual, xlib::AllocNone);
            let mut settings = xlib::XSetWindowAttributes { colormap, ..std::mem::zeroed() };
            let (class, mask) = (xlib::InputOutput as u32, xlib::CWColormap | xlib::CWBorderPixel);
            let window = (x.XCreateWindow)(connection, root, 0, 0, 1, 1, 0, depth, class, visual, mask, &mut settings);
            Self::in_window(&config, XlibWindowHandle::new(window).into(), [NonZeroU32::MIN; 2])
        }
    }

    fn new(context: PossiblyCurrentContext, surface: Option<Surface<WindowSurface>>) -> Self {
        let display = context.display();
        // SAFETY: the context is current, and the functions come from its display.
        let functions = unsafe { glow::Context::from_loader_function_cstr(|name| display.get_proc_address(name)) };
        Self { functions, surface, context }
    }

    /// The name of GL's device.
    pub fn renderer(&self) -> String {
        // SAFETY: the context is current.
        unsafe { self.get_parameter_string(glow::RENDERER) }
    }

    /// Tells GL the window's new size, which Wayland needs.
    pub fn resize_window(&self, [width, height]: [NonZeroU32; 2]) {
        self.surface.iter().for_each(|surface| surface.resize(&self.context, width, height));
    }

    /// Shows what was drawn to the window, if there is one.
    pub fn swap_buffers(&self) -> Result<()> {
        Ok(self.surface.iter().try_for_each(|surface| surface.swap_buffers(&self.context))?)
    }

    /// The properties that name this context to OpenCL, without the closing zero.
    pub(crate) fn sharing_properties(&self) -> [cl_context_properties; 4] {
        let (RawContext::Egl(context) | RawContext::Glx(context)) = self.context.raw_context();
        let (kind, display): (_, *const c_void) = match self.context.display().raw_display() {
            RawDisplay::Egl(display) => (CL_EGL_DISPLAY_KHR, display),
            RawDisplay::Glx(display) => (CL_GLX_DISPLAY_KHR, display),
        };
        [CL_GL_CONTEXT_KHR as _, context as _, kind as _, display as _]
    }
}

impl Deref for Gl {
    type Target = glow::Context;

    fn deref(&self) -> &glow::Context {
        &self.functions
    }
}

/// Connects to the default X display until the process ends, and returns whether that worked.
///
/// A server resets when its last client leaves, unless it was told not to, and turns new ones away meanwhile. Vulkan and
/// EGL each connect for a moment, so without this the next connection may fail.
pub fn hold_x_display() -> bool {
    let Ok(x) = xlib::Xlib::open().map(|x| Box::leak(Box::new(x))) else { return false };
    (0..10).any(|attempt| {
        std::thread::sleep(attempt * std::time::Duration::from_millis(20));
        // SAFETY: a null name means the default.
        !unsafe { (x.XOpenDisplay)(ptr::null()) }.is_null()
    })
}

/// Asks for the compatibility profile, in the newest version that the driver has.
fn attributes() -> ContextAttributes {
    ContextAttributesBuilder::new()
        .with_context_api(ContextApi::OpenGl(None))
        .with_profile(GlProfile::Compatibility)
        .build(None)
}

/// An RGBA8 texture with a framebuffer that draws to it.
pub struct RenderTarget {
    pub texture: glow::Texture,
    pub framebuffer: glow::Framebuffer,
    pub size: [u32; 2],
}

impl RenderTarget {
    pub fn new(gl: &Gl, size: [u32; 2]) -> Result<Self> {
        let [width, height] = size.map(|side| side as i32);
        // SAFETY: the context is current, and no call takes a pointer.
        unsafe {
            let texture = gl.create_texture().map_err(anyhow::Error::msg)?;
            gl.bind_texture(glow::TEXTURE_2D, Some(texture));
            let (format, kind, none) = (glow::RGBA, glow::UNSIGNED_BYTE, glow::PixelUnpackData::Slice(None));
            gl.tex_image_2d(glow::TEXTURE_2D, 0, glow::RGBA8 as i32, width, height, 0, format, kind, none);
            // With the default filter the texture would need mipmaps to be complete, and other drivers would refuse it.
            gl.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER, glow::LINEAR as i32);

            let framebuffer = gl.create_framebuffer().map_err(anyhow::Error::msg)?;
            gl.bind_framebuffer(glow::FRAMEBUFFER, Some(framebuffer));
            gl.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, glow::TEXTURE_2D, Some(texture), 0);
            let complete = gl.check_framebuffer_status(glow::FRAMEBUFFER) == glow::FRAMEBUFFER_COMPLETE;
            ensure!(complete, "GL cannot draw to a texture of {width} x {height}");
            Ok(Self { texture, framebuffer, size })
        }
    }

    /// Directs GL's drawing and reading to the whole texture.
    pub fn bind(&self, gl: &Gl) {
        // SAFETY: the context is current.
        unsafe {
            gl.bind_framebuffer(glow::FRAMEBUFFER, Some(self.framebuffer));
            gl.viewport(0, 0, self.size[0] as i32, self.size[1] as i32);
        }
    }

    /// Stretches the texture over another, or else copies it to the window.
    pub fn copy_to(&self, gl: &Gl, other: Option<&Self>) {
        let [[width, height], [right, top]] = [self, other.unwrap_or(self)].map(|end| end.size.map(|side| side as i32));
        // SAFETY: the context is current.
        unsafe {
            gl.bind_framebuffer(glow::READ_FRAMEBUFFER, Some(self.framebuffer));
            gl.bind_framebuffer(glow::DRAW_FRAMEBUFFER, other.map(|other| other.framebuffer));
            gl.blit_framebuffer(0, 0, width, height, 0, 0, right, top, glow::COLOR_BUFFER_BIT, glow::LINEAR);
        }
    }

    /// The pixels, row by row from the bottom.
    pub fn read(&self, gl: &Gl) -> Vec<[u8; 4]> {
        let [width, height] = self.size;
        let mut pixels = vec![[0; 4]; width as usize * height as usize];
        self.bind(gl);
        let bytes = glow::PixelPackData::Slice(Some(pixels.as_flattened_mut()));
        // SAFETY: the context is current, and there is room for every pixel.
        unsafe { gl.read_pixels(0, 0, width as i32, height as i32, glow::RGBA, glow::UNSIGNED_BYTE, bytes) };
        pixels
    }

    /// Release any OpenCL image made from the texture first.
    pub fn delete(self, gl: &Gl) {
        // SAFETY: the context is current.
        unsafe {
            gl.delete_framebuffer(self.framebuffer);
            gl.delete_texture(self.texture);
        }
    }
}
