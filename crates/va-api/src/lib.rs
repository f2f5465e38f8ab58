//! The dma-bufs behind VA-API's video surfaces. This crate knows libva, and neither Vulkan nor OpenCL.
//!
//! It calls libva only within the application's own calls, and keeps nothing of it. So the application may end its
//! display while Clutch still has objects or commands that came from it.

mod libva;

use std::ffi::CStr;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;

use self::libva::{DisplayContext, Libva, SurfaceDescriptor};

/// The formats that can be shared, with the bytes of one sample. Each has a plane of luma, and one of both chroma
/// channels at half the width and height.
const FORMATS: [(&[u8; 4], u32); 4] = [(b"NV12", 1), (b"P010", 2), (b"P012", 2), (b"P016", 2)];

const DRM_FORMAT_MOD_LINEAR: u64 = 0;
const DRM_FORMAT_MOD_INVALID: u64 = (1 << 56) - 1;

/// Each variant's text names the cause in the application's terms.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Display(String),
    #[error("{0}")]
    Surface(String),
    #[error("{0}")]
    Format(String),
    #[error("{0}")]
    Plane(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// The application's `VADisplay`.
pub struct Display {
    libva: &'static Libva,
    address: usize,
    /// The device number of the DRM node that the driver works on.
    pub node: Option<libc::dev_t>,
    /// radeonsi has no modifiers before Vega, and keeps video surfaces linear there.
    is_linear_by_default: bool,
}

/// One plane of a surface, as a 2D image of unsigned normalized samples.
pub struct Plane {
    pub dma_buf: File,
    pub size: [u32; 2],
    pub channels: u32,
    pub sample_bytes: u32,
    pub modifier: u64,
    /// The offset and the row pitch of the samples, and then of what a compressed layout keeps beside them.
    pub parts: Vec<(u64, u64)>,
}

/// Tells the memory of one plane from any other, for as long as a descriptor of it is open.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    inode: Option<u64>,
    start: (u64, u64),
}

impl Plane {
    pub fn place(&self) -> Place {
        Place { inode: self.dma_buf.metadata().ok().map(|file| file.ino()), start: self.parts[0] }
    }
}

impl Display {
    /// # Safety
    /// `address` must be null or readable. If it is a display, that must outlive every call of the result's methods.
    pub unsafe fn new(address: usize) -> Result<Self> {
        let (libva, context) = (Libva::get()?, address as *const DisplayContext);
        // SAFETY: libva looks for its own mark at the address, and a display that has it has a driver's context.
        let driver = unsafe { ((libva.display_is_valid)(context) != 0).then(|| (*context).driver.as_ref()) }.flatten();
        let driver = driver.filter(|driver| !driver.str_vendor.is_null());
        let driver = driver.ok_or_else(|| Error::Display(format!("{address:#x} is no initialized VADisplay")))?;
        // SAFETY: the driver has set its name, and libva the state of DRM if there is any.
        let (vendor, fd) = unsafe { (CStr::from_ptr(driver.str_vendor), driver.drm_state.as_ref()) };
        let is_linear_by_default = vendor.to_string_lossy().contains("radeonsi");
        Ok(Self { libva, address, node: fd.and_then(|&fd| device_number(fd)), is_linear_by_default })
    }

    /// Waits for all that VA-API has been told to do with a surface.
    pub fn sync(&self, surface: u32) -> Result<()> {
        // SAFETY: the promise of `new`. The driver checks the surface.
        match unsafe { (self.libva.sync_surface)(self.address as _, surface) } {
            // A damaged frame is finished too, as is one whose decoder is gone.
            libva::SUCCESS
            | libva::ERROR_DECODING_ERROR
            | libva::ERROR_ENCODING_ERROR
            | libva::ERROR_INVALID_CONTEXT => Ok(()),
            status => {
                Err(Error::Surface(format!("cannot wait for surface {surface}: {}", self.libva.describe(status))))
            }
        }
    }

    /// Exports one plane of a surface.
    pub fn plane(&self, surface: u32, index: u32) -> Result<Plane> {
        let (descriptor, mut dma_bufs) = self.export(surface)?;
        let Some(&(_, sample_bytes)) = FORMATS.iter().find(|(fourcc, _)| **fourcc == descriptor.fourcc) else {
            let (found, known) =
                (descriptor.fourcc.escape_ascii(), FORMATS.map(|(it, _)| it.escape_ascii().to_string()));
            return Err(Error::Format(format!("surface {surface} is {found}, and not one of {}", known.join(", "))));
        };
        let SurfaceDescriptor { width, height, .. } = descriptor;
        let (channels, size) = match index {
            0 => (1, [width, height]),
            1 => (2, [width.div_ceil(2), height.div_ceil(2)]),
            _ => return Err(Error::Plane(format!("surface {surface} has the planes 0 and 1, and no {index}"))),
        };

        let layer = &descriptor.layers[index as usize];
        let (object, count) = (layer.object_index[0] as usize, layer.num_planes.min(4) as usize);
        let is_whole = count > 0 && layer.object_index[..count].iter().all(|&other| other as usize == object);
        if descriptor.num_layers != 2 || !is_whole || object >= dma_bufs.len() {
            return Err(Error::Surface(format!("the driver exports no dma-buf for plane {index} alone")));
        }
        let modifier = match descriptor.objects[object].drm_format_modifier {
            DRM_FORMAT_MOD_INVALID if self.is_linear_by_default => DRM_FORMAT_MOD_LINEAR,
            DRM_FORMAT_MOD_INVALID => return Err(Error::Surface("the driver does not tell its tiling".into())),
            modifier => modifier,
        };
        let parts = (0..count).map(|part| (layer.offset[part].into(), layer.pitch[part].into())).collect();
        Ok(Plane { dma_buf: dma_bufs.swap_remove(object), size, channels, sample_bytes, modifier, parts })
    }

    fn export(&self, surface: u32) -> Result<(SurfaceDescriptor, Vec<File>)> {
        let (mut descriptor, flags) =
            (SurfaceDescriptor::default(), libva::EXPORT_READ_WRITE | libva::EXPORT_SEPARATE_LAYERS);
        // SAFETY: the promise of `new`. The driver checks the surface, and the descriptor is that of the memory type.
        let status = unsafe {
            (self.libva.export_surface_handle)(
                self.address as _,
                surface,
                libva::MEM_TYPE_DRM_PRIME_2,
                flags,
                &mut descriptor,
            )
        };
        if status != libva::SUCCESS {
            let cause = self.libva.describe(status);
            return Err(Error::Surface(format!("cannot export surface {surface} as a dma-buf: {cause}")));
        }
        let objects = descriptor.objects.iter().take(descriptor.num_objects as usize);
        // SAFETY: an export gives its caller a new descriptor for each object.
        let dma_bufs = objects.map(|object| unsafe { File::from_raw_fd(object.fd) }).collect();
        Ok((descriptor, dma_bufs))
    }
}

fn device_number(fd: libc::c_int) -> Option<libc::dev_t> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` checks the descriptor, and fills in the structure if it succeeds.
    unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init().st_rdev) }
}
