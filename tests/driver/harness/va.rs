//! A VA-API display with its surfaces, and the calls of `cl_intel_va_api_media_sharing`.

use std::ffi::c_void;
use std::fs::File;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::{mem, ptr};

use libloading::Library;
use opencl_sys::*;
use opencl3::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::memory::{ClMem, Image};

use super::{Cl, extension, platform};

pub const INVALID_ADAPTER: cl_int = -1098;
pub const INVALID_SURFACE: cl_int = -1099;
pub const ALREADY_ACQUIRED: cl_int = -1100;
pub const NOT_ACQUIRED: cl_int = -1101;
pub const PREFERRED_DEVICES: cl_uint = 0x4095;
pub const ALL_DEVICES: cl_uint = 0x4096;
pub const CONTEXT_DISPLAY: cl_context_properties = 0x4097;

/// Calls a C function that `find` gives by its name.
macro_rules! call {
    ($find:expr, $name:literal ($($argument:expr => $type:ty),*) -> $result:ty) => {
        unsafe { mem::transmute::<*mut c_void, extern "C" fn($($type),*) -> $result>($find($name))($($argument),*) }
    };
}

/// Calls a function of libva on a display, which must succeed.
macro_rules! va {
    ($display:expr, $name:literal ($($argument:expr => $type:ty),*)) => {
        assert_eq!(call!(|name| $display.function(name), $name($display.raw => *mut c_void $(, $argument => $type)*) -> i32), 0, $name)
    };
}

fn result<T>(status: cl_int, value: impl FnOnce() -> T) -> Result<T> {
    if status == CL_SUCCESS { Ok(value()) } else { Err(ClError(status)) }
}

/// A surface's format, as `VA_RT_FORMAT_*` names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Nv12 = 0x1,
    Yuy2 = 0x2,
    P010 = 0x100,
}

impl Format {
    pub fn sample_bytes(self) -> usize {
        if self == Self::P010 { 2 } else { 1 }
    }
}

pub struct Surface {
    pub id: u32,
    pub format: Format,
    pub size: [usize; 2],
}

impl Surface {
    /// Those of both planes, with no gaps.
    pub fn bytes(&self) -> usize {
        self.size[0] * self.size[1] * 3 / 2 * self.format.sample_bytes()
    }

    pub fn share(&self, cl: &Cl, flags: cl_mem_flags, plane: u32) -> Result<Image> {
        let mut status = 1;
        let image = call!(extension, "clCreateFromVA_APIMediaSurfaceINTEL"(
            cl.context.get() => cl_context, flags => u64, &self.id => *const u32, plane => u32, &mut status => *mut i32
        ) -> cl_mem);
        result(status, || Image::new(image))
    }

    pub fn planes(&self, cl: &Cl, flags: cl_mem_flags) -> [Image; 2] {
        [0, 1].map(|plane| self.share(cl, flags, plane).unwrap())
    }
}

/// The display of the first render node, which lasts until the process ends.
pub struct Display {
    library: Library,
    pub raw: *mut c_void,
}

impl Display {
    pub fn open() -> Self {
        let mut display = Self { library: unsafe { Library::new("libva-drm.so.2") }.unwrap(), raw: ptr::null_mut() };
        let node = File::options().read(true).write(true).open("/dev/dri/renderD128").unwrap().into_raw_fd();
        display.raw = call!(|name| display.function(name), "vaGetDisplayDRM"(node => i32) -> *mut c_void);
        va!(display, "vaInitialize"(&mut 0 => *mut i32, &mut 0 => *mut i32));
        display
    }

    fn function(&self, name: &str) -> *mut c_void {
        *unsafe { self.library.get(name.as_bytes()) }.unwrap()
    }

    /// A context on the device that goes with it.
    pub fn cl(&self, more: &[cl_context_properties]) -> Cl {
        let properties = [&[CONTEXT_DISPLAY, self.raw as _], more, &[0]].concat();
        let devices = devices_for(self.raw, PREFERRED_DEVICES).unwrap();
        Cl::new(Context::from_devices(&devices, &properties, None, ptr::null_mut()).unwrap())
    }

    pub fn surface(&self, format: Format, size: [usize; 2]) -> Surface {
        let mut id = 0;
        va!(self, "vaCreateSurfaces"(
            format as u32 => u32, size[0] as u32 => u32, size[1] as u32 => u32, &mut id => *mut u32, 1 => u32,
            ptr::null() => *const c_void, 0 => u32
        ));
        Surface { id, format, size }
    }

    /// The modifier, the offset and the pitch that the driver reports for each plane.
    pub fn layouts(&self, surface: &Surface) -> [[u64; 3]; 2] {
        // `VADRMPRIMESurfaceDescriptor`, in words, with a layer for each plane.
        let mut words = [0u32; 78];
        va!(self, "vaExportSurfaceHandle"(surface.id => u32, 0x4000_0000 => u32, 7 => u32, words.as_mut_ptr() => *mut u32));
        (0..words[3] as usize).for_each(|object| drop(unsafe { File::from_raw_fd(words[4 + 4 * object] as i32) }));
        [&words[21..], &words[35..]].map(|layer| {
            let modifier = &words[6 + 4 * layer[2] as usize..];
            [u64::from(modifier[1]) << 32 | u64::from(modifier[0]), layer[6].into(), layer[10].into()]
        })
    }

    /// Runs `body` with the number and the memory of a new `VAImage` like the surface. The tests' driver leaves no gaps.
    fn with_image<T>(&self, surface: &Surface, body: impl FnOnce(u32, &mut [u8]) -> T) -> T {
        let (mut format, mut image, mut memory) = ([0; 12], [0; 30], ptr::null_mut());
        format[0] = u32::from_le_bytes(if surface.format == Format::P010 { *b"P010" } else { *b"NV12" });
        let [width, height] = surface.size.map(|side| side as u32);
        va!(self, "vaCreateImage"(format.as_ptr() => *const u32, width => u32, height => u32, image.as_mut_ptr() => *mut u32));
        va!(self, "vaMapBuffer"(image[13] => u32, &mut memory => *mut *mut u8));
        let result = body(image[0], unsafe { std::slice::from_raw_parts_mut(memory, surface.bytes()) });
        va!(self, "vaDestroyImage"(image[0] => u32));
        result
    }

    pub fn write(&self, surface: &Surface, samples: &[u8]) {
        let [width, height] = surface.size.map(|side| side as u32);
        self.with_image(surface, |image, memory| {
            memory.copy_from_slice(samples);
            va!(self, "vaPutImage"(
                surface.id => u32, image => u32, 0 => i32, 0 => i32, width => u32, height => u32, 0 => i32, 0 => i32,
                width => u32, height => u32
            ));
        });
    }

    pub fn read(&self, surface: &Surface) -> Vec<u8> {
        let [width, height] = surface.size.map(|side| side as u32);
        self.with_image(surface, |image, memory| {
            va!(self, "vaGetImage"(surface.id => u32, 0 => i32, 0 => i32, width => u32, height => u32, image => u32));
            memory.to_vec()
        })
    }

    /// Has the tests' driver give a surface new memory.
    pub fn begin_picture(&self, surface: &Surface) {
        va!(self, "vaBeginPicture"(0 => u32, surface.id => u32));
    }
}

pub fn devices_for(display: *mut c_void, set: cl_uint) -> Result<Vec<cl_device_id>> {
    let (mut devices, mut count) = ([ptr::null_mut(); 8], 0);
    let status = call!(extension, "clGetDeviceIDsFromVA_APIMediaAdapterINTEL"(
        platform().id() => cl_platform_id, 0x4094 => u32, display => *mut c_void, set => u32, 8 => u32,
        devices.as_mut_ptr() => *mut cl_device_id, &mut count => *mut u32
    ) -> cl_int);
    result(status, || devices[..count as usize].to_vec())
}

fn hand_over(name: &str, queue: &CommandQueue, images: &[Image], after: &[cl_event]) -> Result<Event> {
    let (images, mut event) = (images.iter().map(Image::get).collect::<Vec<_>>(), ptr::null_mut());
    let list = |handles: &[*mut c_void]| if handles.is_empty() { ptr::null() } else { handles.as_ptr() };
    let status = call!(|_| extension(name), ""(
        queue.get() => cl_command_queue, images.len() as u32 => u32, list(&images) => *const cl_mem,
        after.len() as u32 => u32, list(after) => *const cl_event, &mut event => *mut cl_event
    ) -> cl_int);
    result(status, || Event::new(event))
}

pub fn acquire(queue: &CommandQueue, images: &[Image], after: &[cl_event]) -> Result<Event> {
    hand_over("clEnqueueAcquireVA_APIMediaSurfacesINTEL", queue, images, after)
}

pub fn release(queue: &CommandQueue, images: &[Image], after: &[cl_event]) -> Result<Event> {
    hand_over("clEnqueueReleaseVA_APIMediaSurfacesINTEL", queue, images, after)
}
