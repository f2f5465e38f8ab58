//! EGL, on any of its platforms.

use std::ffi::c_void;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr;
use std::sync::OnceLock;

use clutch_vulkan::DmaBuf;
use khronos_egl::{self as egl, DynamicInstance, EGL1_4};

use super::{Attempt, DESKTOP_VERSIONS, Flavor, Handles, Sibling, WindowSystem, open_library};
use crate::gl::Functions;
use crate::{Error, Result};

type Api = DynamicInstance<EGL1_4>;

const ES_VERSIONS: [(i32, i32); 2] = [(3, 2), (3, 1)];

const CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT: i32 = 0x3138;
const CONTEXT_OPENGL_NO_ERROR_KHR: i32 = 0x31B3;
const PLATFORM_DEVICE_EXT: u32 = 0x313F;

fn api() -> Result<&'static Api> {
    static API: OnceLock<Result<Api>> = OnceLock::new();
    let load = || {
        let library = open_library(&["libEGL.so.1", "libEGL.so"], "libegl1")?;
        // SAFETY: the library is EGL.
        unsafe { Api::load_required_from(library) }
            .map_err(|error| Error::WindowSystem(format!("cannot use EGL: {error}")))
    };
    API.get_or_init(load).as_ref().map_err(Error::clone)
}

/// The function of an extension.
///
/// # Safety
/// `F` must be its type.
unsafe fn extension<F: Copy>(name: &str) -> Result<F> {
    let function = api()?.get_proc_address(name).ok_or_else(|| Error::Gl(format!("EGL lacks {name}")))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::mem::transmute_copy(&function) })
}

fn display(handles: &Handles) -> egl::Display {
    // SAFETY: EGL checks a display on every use.
    unsafe { egl::Display::from_ptr(handles.display as *mut c_void) }
}

pub fn current_context() -> usize {
    api().ok().and_then(Api::get_current_context).map_or(0, |context| context.as_ptr() as usize)
}

pub fn functions() -> Result<Functions> {
    api().map(load_functions)
}

fn load_functions(api: &Api) -> Functions {
    let lookup = |name: &str| api.get_proc_address(name).map_or(ptr::null(), |address| address as *const _);
    // SAFETY: this is `eglGetProcAddress`.
    unsafe { Functions::load(lookup) }
}

/// Initializes a display on each device that EGL has, which needs no window system.
pub fn device_displays() -> Result<Vec<Handles>> {
    let api = api()?;
    let (mut devices, mut count) = ([ptr::null_mut(); 64], 0);
    // SAFETY: the types are those in eglext.h, and the list is given with its length.
    unsafe {
        let query: unsafe extern "C" fn(i32, *mut *mut c_void, *mut i32) -> u32 = extension("eglQueryDevicesEXT")?;
        let open: unsafe extern "C" fn(u32, *mut c_void, *const i32) -> usize = extension("eglGetPlatformDisplayEXT")?;
        query(devices.len() as i32, devices.as_mut_ptr(), &mut count);
        Ok(devices[..count as usize]
            .iter()
            .map(|&device| Handles::egl_display(open(PLATFORM_DEVICE_EXT, device, ptr::null())))
            .filter(|handles| api.initialize(display(handles)).is_ok())
            .collect())
    }
}

impl Handles {
    /// An EGL display with no context.
    pub fn egl_display(display: usize) -> Self {
        Self { system: WindowSystem::Egl, display, context: 0, wants_compatibility: false }
    }
}

/// Whether `sync` is a fence on `display`. EGL checks both handles on every use.
pub fn is_fence(display: usize, sync: usize) -> bool {
    let mut kind = 0;
    // SAFETY: the type is that in eglext.h, and the attribute is one integer.
    unsafe {
        extension::<unsafe extern "C" fn(usize, usize, i32, *mut i32) -> u32>("eglGetSyncAttribKHR")
            .is_ok_and(|get| get(display, sync, egl::SYNC_TYPE, &mut kind) != 0 && kind == egl::SYNC_FENCE)
    }
}

/// Orders the current context's later commands behind a fence, if EGL can.
pub fn follow(display: usize, sync: usize) {
    // SAFETY: the type is that in eglext.h.
    unsafe {
        if let Ok(wait) = extension::<unsafe extern "C" fn(usize, usize, i32) -> i32>("eglWaitSyncKHR") {
            wait(display, sync, 0);
        }
    }
}

/// Waits up to `nanoseconds` for a fence. One that was destroyed counts as passed.
pub fn has_passed(display: usize, sync: usize, nanoseconds: u64) -> bool {
    // SAFETY: the type is that in eglext.h.
    unsafe {
        !extension::<unsafe extern "C" fn(usize, usize, i32, u64) -> i32>("eglClientWaitSyncKHR")
            .is_ok_and(|wait| wait(display, sync, 0, nanoseconds) == egl::TIMEOUT_EXPIRED)
    }
}

/// An `EGLImageKHR` of Clutch's.
pub struct Image {
    display: usize,
    pub handle: usize,
}

impl Image {
    /// The image for a level of a 2D texture in the share group of `context`, with its contents.
    pub fn of_texture(context: &Handles, texture: u32, level: i32) -> Result<Self> {
        let attributes = [egl::GL_TEXTURE_LEVEL, level, egl::IMAGE_PRESERVED, 1, egl::NONE];
        // SAFETY: the type is that in eglext.h, and the list ends in `EGL_NONE`.
        let handle = unsafe {
            let create: unsafe extern "C" fn(usize, usize, i32, usize, *const i32) -> usize =
                extension("eglCreateImageKHR")?;
            create(context.display, context.context, egl::GL_TEXTURE_2D, texture as usize, attributes.as_ptr())
        };
        match handle {
            0 => Err(Error::Gl("EGL makes no image of this texture".into())),
            _ => Ok(Self { display: context.display, handle }),
        }
    }

    /// The image's DRM format and its memory.
    pub fn export(&self) -> Result<(u32, DmaBuf)> {
        type Query = unsafe extern "C" fn(usize, usize, *mut u32, *mut i32, *mut u64) -> u32;
        type Export = unsafe extern "C" fn(usize, usize, *mut i32, *mut i32, *mut i32) -> u32;
        const MAX_PLANES: usize = 4;
        let extensions = api()?.query_string(Some(display(&Handles::egl_display(self.display))), egl::EXTENSIONS);
        if !extensions.is_ok_and(|list| list.to_string_lossy().contains("EGL_MESA_image_dma_buf_export")) {
            return Err(Error::Gl("EGL lacks EGL_MESA_image_dma_buf_export".into()));
        }
        let (mut fourcc, mut count, mut modifiers) = (0, 0, [0; MAX_PLANES]);
        let [mut fds, mut pitches, mut offsets] = [[-1; MAX_PLANES]; 3];
        // SAFETY: the types are those in eglext.h, and each list has room for as many planes as DRM allows.
        let exported = unsafe {
            let query: Query = extension("eglExportDMABUFImageQueryMESA")?;
            let export: Export = extension("eglExportDMABUFImageMESA")?;
            query(self.display, self.handle, &mut fourcc, &mut count, modifiers.as_mut_ptr()) != 0
                && export(self.display, self.handle, fds.as_mut_ptr(), pitches.as_mut_ptr(), offsets.as_mut_ptr()) != 0
        };
        // SAFETY: each descriptor that EGL gave is new. The planes of a colour image all lie in the first.
        let fds: Vec<_> = fds.into_iter().filter(|&fd| fd >= 0).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }).collect();
        let fd = fds.into_iter().next().filter(|_| exported).ok_or_else(|| Error::Gl("EGL's export failed".into()))?;
        let planes = offsets.into_iter().zip(pitches).take(count as usize).map(|(at, pitch)| (at as u64, pitch as u64));
        Ok((fourcc, DmaBuf { fd, modifier: modifiers[0], planes: planes.collect() }))
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the type is that in eglext.h, and the image is ours.
        unsafe {
            if let Ok(destroy) = extension::<unsafe extern "C" fn(usize, usize) -> u32>("eglDestroyImageKHR") {
                destroy(self.display, self.handle);
            }
        }
    }
}

pub struct Context {
    api: &'static Api,
    display: egl::Display,
    context: egl::Context,
}

impl Context {
    pub fn bind_new(handles: &Handles) -> Result<Self> {
        let (api, display) = (api()?, display(handles));
        if api.query_string(Some(display), egl::VERSION).is_err() {
            return Err(Error::ShareGroup(format!("{:#x} is not an initialized EGL display", handles.display)));
        }
        // SAFETY: EGL checks a context on every use.
        let share = (handles.context != 0).then(|| unsafe { egl::Context::from_ptr(handles.context as *mut c_void) });
        let query = |share, name| {
            api.query_context(display, share, name)
                .map_err(|_| Error::ShareGroup(format!("{:#x} is not an EGL context on this display", handles.context)))
        };
        let (client_apis, config_id) = match share {
            Some(share) => (vec![query(share, egl::CONTEXT_CLIENT_TYPE)? as u32], query(share, egl::CONFIG_ID)?),
            None => (vec![egl::OPENGL_API, egl::OPENGL_ES_API], 0),
        };
        let config = api.choose_first_config(display, &[egl::CONFIG_ID, config_id, egl::NONE]).ok().flatten();
        // SAFETY: null is `EGL_NO_CONFIG_KHR`, which suits a context that has no configuration itself.
        let config = config.unwrap_or_else(|| unsafe { egl::Config::from_ptr(ptr::null_mut()) });

        let create = |client_api| {
            api.bind_api(client_api).ok()?;
            let (versions, reset_strategy) = match client_api {
                // Given the choice, OpenGL ES serves better than an old OpenGL.
                egl::OPENGL_API if share.is_none() => {
                    (&DESKTOP_VERSIONS[..DESKTOP_VERSIONS.len() - 1], egl::CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY)
                }
                egl::OPENGL_API => (&DESKTOP_VERSIONS[..], egl::CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY),
                _ => (&ES_VERSIONS[..], CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT),
            };
            handles.attempts(versions).into_iter().find_map(|Attempt { flavor, version: (major, minor), profile }| {
                let mut attributes = vec![egl::CONTEXT_MAJOR_VERSION, major, egl::CONTEXT_MINOR_VERSION, minor];
                if client_api == egl::OPENGL_API {
                    attributes.extend([egl::CONTEXT_OPENGL_PROFILE_MASK, profile as i32]);
                }
                match flavor {
                    Flavor::Plain => {}
                    Flavor::LoseOnReset => attributes.extend([reset_strategy, egl::LOSE_CONTEXT_ON_RESET]),
                    Flavor::NoError => attributes.extend([CONTEXT_OPENGL_NO_ERROR_KHR, 1]),
                }
                attributes.push(egl::NONE);
                api.create_context(display, config, share, &attributes).ok()
            })
        };
        let context = client_apis.into_iter().find_map(create).ok_or_else(|| {
            Error::ShareGroup("EGL refuses an OpenGL 2.1 or OpenGL ES 3.1 context in this share group".into())
        })?;
        let own = Self { api, display, context };
        api.make_current(display, None, None, Some(context))
            .map_err(|error| Error::ShareGroup(format!("EGL refuses to bind a context with no surface: {error}")))?;
        Ok(own)
    }
}

impl Sibling for Context {
    fn handles(&self) -> Handles {
        Handles { context: self.context.as_ptr() as usize, ..Handles::egl_display(self.display.as_ptr() as usize) }
    }

    fn functions(&self) -> Functions {
        load_functions(self.api)
    }

    /// `eglTerminate` invalidates the handle.
    fn is_alive(&self) -> bool {
        self.api.query_context(self.display, self.context, egl::CONFIG_ID).is_ok()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A failure leaves nothing to do but let the context go.
        let _ = self.api.make_current(self.display, None, None, None);
        let _ = self.api.destroy_context(self.display, self.context);
        let _ = self.api.release_thread();
    }
}
