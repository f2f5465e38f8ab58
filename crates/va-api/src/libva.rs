//! The parts of libva 2 that Clutch uses. The library is loaded on first need.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, Result};

pub type Status = c_int;
pub const SUCCESS: Status = 0;
pub const ERROR_INVALID_CONTEXT: Status = 0x05;
pub const ERROR_DECODING_ERROR: Status = 0x17;
pub const ERROR_ENCODING_ERROR: Status = 0x18;

pub const MEM_TYPE_DRM_PRIME_2: u32 = 0x4000_0000;
pub const EXPORT_READ_WRITE: u32 = 3;
pub const EXPORT_SEPARATE_LAYERS: u32 = 4;

/// `VADRMPRIMESurfaceDescriptor`.
#[repr(C)]
#[derive(Default)]
pub struct SurfaceDescriptor {
    pub fourcc: [u8; 4],
    pub width: u32,
    pub height: u32,
    pub num_objects: u32,
    pub objects: [Object; 4],
    pub num_layers: u32,
    pub layers: [Layer; 4],
}

#[repr(C)]
#[derive(Default)]
pub struct Object {
    pub fd: c_int,
    size: u32,
    pub drm_format_modifier: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct Layer {
    drm_format: u32,
    pub num_planes: u32,
    pub object_index: [u32; 4],
    pub offset: [u32; 4],
    pub pitch: [u32; 4],
}

/// The start of `VADisplayContext`, which a `VADisplay` points to. It is part of libva's interface to drivers.
#[repr(C)]
pub struct DisplayContext {
    magic: c_int,
    next: *const c_void,
    pub driver: *const DriverContext,
}

/// The start of `VADriverContext`.
#[repr(C)]
pub struct DriverContext {
    tables_and_native_display: [*const c_void; 6],
    versions_and_limits: [c_int; 9],
    /// Null until the display is initialized.
    pub str_vendor: *const c_char,
    handle: *const c_void,
    /// Points to `struct drm_state`, which starts with the descriptor of the device.
    pub drm_state: *const c_int,
}

type Display = *const DisplayContext;

pub struct Libva {
    pub display_is_valid: unsafe extern "C" fn(Display) -> c_int,
    pub export_surface_handle: unsafe extern "C" fn(Display, u32, u32, u32, &mut SurfaceDescriptor) -> Status,
    pub sync_surface: unsafe extern "C" fn(Display, u32) -> Status,
    error_str: extern "C" fn(Status) -> *const c_char,
    _library: Library,
}

impl Libva {
    pub fn get() -> Result<&'static Self> {
        static LIBVA: OnceLock<Result<Libva>> = OnceLock::new();
        let load = || Self::load().map_err(|cause| Error::Display(format!("cannot use libva (libva2): {cause}")));
        LIBVA.get_or_init(load).as_ref().map_err(Error::clone)
    }

    fn load() -> std::result::Result<Self, libloading::Error> {
        // SAFETY: libva has no initializer with preconditions, and the types are those of its headers.
        unsafe {
            let library = Library::new("libva.so.2")?;
            Ok(Self {
                display_is_valid: *library.get(b"vaDisplayIsValid")?,
                export_surface_handle: *library.get(b"vaExportSurfaceHandle")?,
                sync_surface: *library.get(b"vaSyncSurface")?,
                error_str: *library.get(b"vaErrorStr")?,
                _library: library,
            })
        }
    }

    pub fn describe(&self, status: Status) -> String {
        // SAFETY: libva has a constant text for every number.
        unsafe { CStr::from_ptr((self.error_str)(status)) }.to_string_lossy().into_owned()
    }
}
