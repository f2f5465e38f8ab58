//! GLX. Everything here talks to the X server over the application's connection, which a sharing context must use.

use std::ffi::{CString, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use glutin_glx_sys::glx::types::{GLXContext, GLXFBConfig};
use glutin_glx_sys::{Display, XErrorEvent, XExtCodes, Xlib, glx, glx_extra};
use parking_lot::Mutex;

use super::{Attempt, DESKTOP_VERSIONS, Flavor, Handles, Sibling, WindowSystem, open_library};
use crate::gl::Functions;
use crate::{Error, Result};

struct Api {
    glx: glx_extra::Glx,
    xlib: Xlib,
    get_proc_address: unsafe extern "C" fn(*const u8) -> *const c_void,
    /// Whether `XInitThreads` has run, as it does by itself since libX11 1.8.
    xlib_has_locks: bool,
    _library: libloading::Library,
}

// SAFETY: it holds only the addresses of functions.
unsafe impl Send for Api {}
// SAFETY: likewise.
unsafe impl Sync for Api {}

impl Api {
    fn get() -> Result<&'static Self> {
        static API: OnceLock<Result<Api>> = OnceLock::new();
        API.get_or_init(Self::load).as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        let library = open_library(&["libGL.so.1", "libGLX.so.0"], "libgl1")?;
        let x11 = open_library(&["libX11.so.6"], "libx11-6")?;
        let broken = |error: &dyn std::error::Error| Error::WindowSystem(format!("cannot use GLX: {error}"));
        // SAFETY: the types are those in glx.h and Xlibint.h, and `library` is kept for as long as its functions.
        unsafe {
            let get_proc_address = *library.get(b"glXGetProcAddressARB").map_err(|error| broken(&error))?;
            Ok(Self {
                glx: glx_extra::Glx::load_with(|name| lookup(get_proc_address, name)),
                xlib: Xlib::open().map_err(|error| broken(&error))?,
                get_proc_address,
                xlib_has_locks: x11.get::<*const *const c_void>(b"_Xglobal_lock").is_ok_and(|lock| !(**lock).is_null()),
                _library: library,
            })
        }
    }

    fn functions(&self) -> Functions {
        // SAFETY: this is `glXGetProcAddress`.
        unsafe { Functions::load(|name| lookup(self.get_proc_address, name)) }
    }

    /// Runs `calls` with X errors ignored. The default handler would end the process; GLX also returns its failures.
    ///
    /// # Safety
    /// `display` must be open.
    unsafe fn ignoring_errors<T>(&self, display: *mut Display, calls: impl FnOnce() -> T) -> T {
        unsafe extern "C" fn ignore(_: *mut Display, _: *mut XErrorEvent) -> c_int {
            0
        }
        // The handler is global, so overlapping swaps would lose the application's.
        static SWAP: Mutex<()> = Mutex::new(());
        let _swap = SWAP.lock();
        // SAFETY: the caller's promise. The first round trip delivers the application's own errors to its handler.
        unsafe {
            (self.xlib.XSync)(display, 0);
            let handler = (self.xlib.XSetErrorHandler)(Some(ignore));
            let result = calls();
            (self.xlib.XSync)(display, 0);
            (self.xlib.XSetErrorHandler)(handler);
            result
        }
    }

    /// The configuration of `context`, or any on its screen if it has none. With no context, any on the default screen.
    ///
    /// # Safety
    /// `display` must be open.
    unsafe fn config(&self, display: *mut Display, context: GLXContext) -> Result<GLXFBConfig> {
        // SAFETY: the caller's promise; each list of attributes ends in zero, and each result is read within its count.
        unsafe {
            let (mut screen, mut id) = ((self.xlib.XDefaultScreen)(display), 0);
            let query = |name: u32, value| self.glx.QueryContext(display.cast(), context, name as c_int, value) == 0;
            if !(context.is_null() || query(glx::SCREEN, &mut screen) && query(glx::FBCONFIG_ID, &mut id)) {
                return Err(Error::ShareGroup(format!("{context:p} is not a GLX context on this display")));
            }
            [&[glx::FBCONFIG_ID as c_int, id, 0][..], &[0]]
                .into_iter()
                .find_map(|attributes| {
                    let mut count = 0;
                    let configs = self.glx.ChooseFBConfig(display.cast(), screen, attributes.as_ptr(), &mut count);
                    let first = (!configs.is_null() && count > 0).then(|| *configs);
                    (self.xlib.XFree)(configs.cast());
                    first
                })
                .ok_or_else(|| Error::ShareGroup("the X server offers no GLX configuration".into()))
        }
    }
}

fn lookup(get_proc_address: unsafe extern "C" fn(*const u8) -> *const c_void, name: &str) -> *const c_void {
    // SAFETY: the argument is a C string.
    CString::new(name).map_or(ptr::null(), |name| unsafe { get_proc_address(name.as_ptr().cast()) })
}

pub fn current_context() -> usize {
    // SAFETY: the call has no preconditions.
    Api::get().map_or(0, |api| unsafe { api.glx.GetCurrentContext() } as usize)
}

pub fn functions() -> Result<Functions> {
    Api::get().map(Api::functions)
}

/// Whether several threads may use one connection.
pub fn is_thread_safe() -> bool {
    Api::get().is_ok_and(|api| api.xlib_has_locks)
}

/// Has `XCloseDisplay` call `hook` while the connection, and GLX on it, still work.
pub fn on_close(handles: &Handles, hook: unsafe extern "C" fn(*mut Display, *mut XExtCodes) -> c_int) {
    let (Ok(api), display) = (Api::get(), handles.display as *mut Display) else { return };
    // SAFETY: `Handles` promises an open display. Xlib runs the newest hook first, so this one precedes GLX's own.
    unsafe {
        if let Some(codes) = (api.xlib.XAddExtension)(display).as_ref() {
            (api.xlib.XESetCloseDisplay)(display, codes.extension, Some(hook));
        }
    }
}

/// A connection of our own to the default X display.
pub struct Connection {
    api: &'static Api,
    display: *mut Display,
}

impl Connection {
    pub fn open() -> Result<Self> {
        let api = Api::get()?;
        // SAFETY: null asks for the display that the environment names.
        let display = unsafe { (api.xlib.XOpenDisplay)(ptr::null()) };
        if display.is_null() {
            return Err(Error::ShareGroup("no X display".into()));
        }
        Ok(Self { api, display })
    }

    pub fn handles(&self) -> Handles {
        Handles { system: WindowSystem::Glx, display: self.display as usize, context: 0, wants_compatibility: false }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: the display is ours and is closed once.
        unsafe { (self.api.xlib.XCloseDisplay)(self.display) };
    }
}

pub struct Context {
    api: &'static Api,
    display: *mut Display,
    context: GLXContext,
}

impl Context {
    pub fn bind_new(share: &Handles) -> Result<Self> {
        let api = Api::get()?;
        let attempts = share.attempts(&DESKTOP_VERSIONS);
        let (display, share) = (share.display as *mut Display, share.context as GLXContext);
        let create = |config, Attempt { flavor, version: (major, minor), profile }| {
            let flavor = match flavor {
                Flavor::Plain => [0, 0],
                Flavor::LoseOnReset => {
                    [glx_extra::CONTEXT_RESET_NOTIFICATION_STRATEGY_ARB, glx_extra::LOSE_CONTEXT_ON_RESET_ARB]
                }
                Flavor::NoError => [glx_extra::CONTEXT_OPENGL_NO_ERROR_ARB, 1],
            };
            let attributes = [
                [glx_extra::CONTEXT_MAJOR_VERSION_ARB, major as u32],
                [glx_extra::CONTEXT_MINOR_VERSION_ARB, minor as u32],
                [glx_extra::CONTEXT_PROFILE_MASK_ARB, profile],
                flavor,
                [0, 0],
            ];
            // SAFETY: `Handles` promises an open display, and the list ends in zero.
            unsafe { api.glx.CreateContextAttribsARB(display.cast(), config, share, 1, attributes.as_ptr().cast()) }
        };
        // SAFETY: `Handles` promises an open display. A context of GL 3.0 or later, and any of Mesa's, binds with no drawable.
        unsafe {
            let context = api.ignoring_errors(display, || {
                let config = api.config(display, share)?;
                let mut contexts = attempts.into_iter().map(|attempt| create(config, attempt));
                contexts.find(|context| !context.is_null()).ok_or_else(|| {
                    Error::ShareGroup("GLX refuses a direct OpenGL 2.1 context in this share group".into())
                })
            })?;
            let own = Self { api, display, context };
            match api.ignoring_errors(display, || api.glx.MakeContextCurrent(display.cast(), 0, 0, context)) {
                0 => Err(Error::ShareGroup("GLX refuses to bind a context with no drawable".into())),
                _ => Ok(own),
            }
        }
    }
}

impl Sibling for Context {
    fn handles(&self) -> Handles {
        let (display, context) = (self.display as usize, self.context as usize);
        Handles { system: WindowSystem::Glx, display, context, wants_compatibility: false }
    }

    fn functions(&self) -> Functions {
        self.api.functions()
    }

    /// The context's thread is stopped before its display closes.
    fn is_alive(&self) -> bool {
        true
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the display is still open, and the context is ours.
        unsafe {
            self.api.glx.MakeContextCurrent(self.display.cast(), 0, 0, ptr::null());
            self.api.glx.DestroyContext(self.display.cast(), self.context);
        }
    }
}
