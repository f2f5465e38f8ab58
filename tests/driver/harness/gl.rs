//! GL contexts as applications make them, with no window.

use std::ffi::{CString, c_void};
use std::ops::Deref;
use std::ptr;
use std::sync::LazyLock;

use glutin_glx_sys::{Xlib, glx_extra as glx};
use khronos_egl as egl;
use opencl3::context::Context;
use opencl3::types::cl_context_properties;

use super::{Cl, devices, platform};

const CL_CONTEXT_PLATFORM: cl_context_properties = 0x1084;
pub const CL_GL_CONTEXT_KHR: cl_context_properties = 0x2008;
pub const CL_EGL_DISPLAY_KHR: cl_context_properties = 0x2009;
pub const CL_GLX_DISPLAY_KHR: cl_context_properties = 0x200A;

/// Both libraries are loaded privately, as Python and `glutin` load them.
pub static EGL: LazyLock<egl::DynamicInstance<egl::EGL1_5>> =
    LazyLock::new(|| unsafe { egl::DynamicInstance::<egl::EGL1_5>::load_required() }.expect("libEGL"));
static LIB_GL: LazyLock<libloading::Library> =
    LazyLock::new(|| unsafe { libloading::Library::new("libGL.so.1") }.expect("libGL"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    /// Needs `Process::display`.
    Glx,
    /// On EGL's first device, which needs no display.
    Egl,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Profile {
    Core,
    Compatibility,
    Robust,
    NoError,
    /// OpenGL 2.1 or a later one.
    Old,
    /// OpenGL ES of this version or a later one.
    Es(i32),
}

/// A context. It is current on the thread that made it, and is destroyed only on request.
pub struct Gl {
    functions: glow::Context,
    pub system: System,
    pub profile: Profile,
    pub display: usize,
    pub context: usize,
}

impl Deref for Gl {
    type Target = glow::Context;

    fn deref(&self) -> &glow::Context {
        &self.functions
    }
}

fn address(system: System, name: &str) -> *const c_void {
    match system {
        System::Egl => EGL.get_proc_address(name).map_or(ptr::null(), |function| function as _),
        System::Glx => unsafe {
            let lookup = LIB_GL.get::<extern "C" fn(*const i8) -> *const c_void>(b"glXGetProcAddressARB").unwrap();
            lookup(CString::new(name).unwrap().as_ptr().cast())
        },
    }
}

fn glx() -> glx::Glx {
    glx::Glx::load_with(|name| address(System::Glx, name))
}

fn xlib() -> Xlib {
    Xlib::open().expect("libX11")
}

/// A function that `glow` or the window system's bindings lack.
pub fn function<F: Copy>(system: System, name: &str) -> F {
    let address = address(system, name);
    assert!(!address.is_null(), "{name} is missing");
    unsafe { std::mem::transmute_copy(&address) }
}

impl Gl {
    pub fn new(system: System, profile: Profile) -> Self {
        let display = match system {
            System::Glx => unsafe { (xlib().XOpenDisplay)(ptr::null()) as usize },
            System::Egl => unsafe {
                let query: extern "C" fn(i32, *mut *mut c_void, *mut i32) = function(system, "eglQueryDevicesEXT");
                let (mut devices, mut count) = ([ptr::null_mut(); 16], 0);
                query(16, devices.as_mut_ptr(), &mut count);
                // Mesa lists its software device last.
                let device = devices[std::env::var_os("LIBGL_ALWAYS_SOFTWARE").map_or(0, |_| count as usize - 1)];
                let display = EGL.get_platform_display(0x313F, device, &[egl::ATTRIB_NONE]).unwrap();
                EGL.initialize(display).unwrap();
                display.as_ptr() as usize
            },
        };
        assert_ne!(display, 0, "there should be a display");
        Self::on_display(system, profile, display, 0)
    }

    /// A new context, in the share group of `share` unless that is zero.
    pub fn on_display(system: System, profile: Profile, display: usize, share: usize) -> Self {
        let context = match system {
            System::Glx => unsafe {
                let (glx, display) = (glx(), display as *mut _);
                let [major, minor] = if profile == Profile::Old { [2, 1] } else { [3, 3] };
                let mut attributes = vec![glx::CONTEXT_MAJOR_VERSION_ARB, major, glx::CONTEXT_MINOR_VERSION_ARB, minor];
                attributes.extend(match profile {
                    Profile::Core | Profile::Old => [0, 0],
                    Profile::Compatibility => {
                        [glx::CONTEXT_PROFILE_MASK_ARB, glx::CONTEXT_COMPATIBILITY_PROFILE_BIT_ARB]
                    }
                    Profile::Robust => [glx::CONTEXT_RESET_NOTIFICATION_STRATEGY_ARB, glx::LOSE_CONTEXT_ON_RESET_ARB],
                    Profile::NoError => [glx::CONTEXT_OPENGL_NO_ERROR_ARB, 1],
                    Profile::Es(_) => unimplemented!("OpenGL ES is tested under EGL"),
                });
                attributes.push(0);
                let config = *glx.ChooseFBConfig(display, 0, &0, &mut 0);
                glx.CreateContextAttribsARB(display, config, share as _, 1, attributes.as_ptr().cast()) as usize
            },
            System::Egl => unsafe {
                let desktop = |extra: [i32; 2]| {
                    (
                        egl::OPENGL_API,
                        [[egl::CONTEXT_MAJOR_VERSION, 3], [egl::CONTEXT_MINOR_VERSION, 3], extra].concat(),
                    )
                };
                let (api, mut attributes) = match profile {
                    Profile::Core => desktop([egl::CONTEXT_OPENGL_PROFILE_MASK, 1]),
                    Profile::Compatibility => desktop([egl::CONTEXT_OPENGL_PROFILE_MASK, 2]),
                    Profile::Robust => {
                        desktop([egl::CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY, egl::LOSE_CONTEXT_ON_RESET])
                    }
                    Profile::NoError => desktop([0x31B3, 1]),
                    Profile::Old => {
                        (egl::OPENGL_API, vec![egl::CONTEXT_MAJOR_VERSION, 2, egl::CONTEXT_MINOR_VERSION, 1])
                    }
                    Profile::Es(version) => (egl::OPENGL_ES_API, vec![egl::CONTEXT_MAJOR_VERSION, version]),
                };
                attributes.push(egl::NONE);
                EGL.bind_api(api).expect("EGL should have this API");
                let (display, no_config) =
                    (egl::Display::from_ptr(display as _), egl::Config::from_ptr(ptr::null_mut()));
                let share = (share != 0).then(|| egl::Context::from_ptr(share as _));
                EGL.create_context(display, no_config, share, &attributes).unwrap().as_ptr() as usize
            },
        };
        make_current(system, display, context);
        let functions = unsafe { glow::Context::from_loader_function(|name| address(system, name)) };
        Self { functions, system, profile, display, context }
    }

    /// Makes another context in this share group current on the calling thread.
    pub fn sibling(&self) -> impl FnOnce() -> Self + Send + use<> {
        let (system, profile, display, context) = (self.system, self.profile, self.display, self.context);
        move || Self::on_display(system, profile, display, context)
    }

    pub fn bind(&self) {
        make_current(self.system, self.display, self.context);
    }

    pub fn unbind(&self) {
        make_current(self.system, self.display, 0);
    }

    pub fn is_current(&self) -> bool {
        self.context
            == match self.system {
                System::Glx => unsafe { glx().GetCurrentContext() as usize },
                System::Egl => EGL.get_current_context().map_or(0, |context| context.as_ptr() as usize),
            }
    }

    pub fn destroy_context(&self) {
        self.unbind();
        match self.system {
            System::Glx => unsafe { glx().DestroyContext(self.display as _, self.context as _) },
            System::Egl => {
                EGL.destroy_context(self.egl_display(), unsafe { egl::Context::from_ptr(self.context as _) }).unwrap()
            }
        }
    }

    pub fn close_display(&self) {
        match self.system {
            System::Glx => unsafe { _ = (xlib().XCloseDisplay)(self.display as _) },
            System::Egl => EGL.terminate(self.egl_display()).unwrap(),
        }
    }

    pub fn egl_display(&self) -> egl::Display {
        unsafe { egl::Display::from_ptr(self.display as _) }
    }

    /// The properties that name this context to OpenCL.
    pub fn properties(&self) -> [cl_context_properties; 7] {
        let display = if self.system == System::Glx { CL_GLX_DISPLAY_KHR } else { CL_EGL_DISPLAY_KHR };
        [CL_GL_CONTEXT_KHR, self.context as _, display, self.display as _, CL_CONTEXT_PLATFORM, platform().id() as _, 0]
    }

    /// An OpenCL context on the first device that shares with this one.
    pub fn share(&self) -> Cl {
        Cl::new(Context::from_devices(&[devices()[0].id()], &self.properties(), None, ptr::null_mut()).unwrap())
    }
}

fn make_current(system: System, display: usize, context: usize) {
    match system {
        System::Glx => assert_ne!(unsafe { glx().MakeContextCurrent(display as _, 0, 0, context as _) }, 0),
        System::Egl => unsafe {
            let context = (context != 0).then(|| egl::Context::from_ptr(context as _));
            EGL.make_current(egl::Display::from_ptr(display as _), None, None, context).unwrap();
        },
    }
}
