//! OpenCL's extensions for external memory and semaphores, which the loader does not export.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::ptr;

use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{CL_INVALID_OPERATION, ClError};
use opencl3::event::Event;
use opencl3::memory::{Buffer, Image, cl_image_desc, cl_image_format};
use opencl3::types::{cl_command_queue, cl_event, cl_mem, cl_mem_flags, cl_platform_id};
use opencl3::{Result, command_queue::CommandQueue};

// The Khronos names, as properties.
pub const MEMORY_OPAQUE_FD: u64 = 0x2060;
pub const MEMORY_DMA_BUF: u64 = 0x2067;
pub const SEMAPHORE_OPAQUE_FD: u64 = 0x2055;
pub const SEMAPHORE_SYNC_FD: u64 = 0x2058;
pub const SEMAPHORE_EXPORT_TYPES: u64 = 0x203F;
pub const SEMAPHORE_TYPE: u64 = 0x203D;
const SEMAPHORE_TYPE_BINARY: u64 = 1;

// The names in `cl_clutch_timeline_semaphore.h`, without `CL_` and `_CLUTCH`.
pub const SEMAPHORE_TYPE_TIMELINE: u64 = 0x434C_0030;
pub const SEMAPHORE_INITIAL_VALUE: u64 = 0x434C_0031;
pub const SEMAPHORE_SIGNALS_COME_FIRST: u64 = 0x434C_0032;

// The names in `cl_clutch_external_memory.h`, without `CL_MEM_` and `_CLUTCH`.
pub const EXPORTABLE: u64 = 0x434C_0001;
pub const ALLOCATION_SIZE: u64 = 0x434C_0010;
pub const ALLOCATION_OFFSET: u64 = 0x434C_0011;
pub const MEMORY_TYPE: u64 = 0x434C_0012;
pub const DEDICATED: u64 = 0x434C_0013;
pub const TILING: u64 = 0x434C_0014;
pub const USAGE: u64 = 0x434C_0015;
pub const CREATE_FLAGS: u64 = 0x434C_0016;
pub const PLANAR_FORMAT: u64 = 0x434C_0017;
pub const PLANE: u64 = 0x434C_0018;
pub const DRM_FOURCC: u64 = 0x434C_0020;
pub const DRM_MODIFIER: u64 = 0x434C_0021;
/// Those of plane 0.
pub const DRM_PLANE_OFFSET: u64 = 0x434C_0022;
pub const DRM_PLANE_PITCH: u64 = 0x434C_0023;

/// All that an importer is told of an exportable object.
pub const PARAMETERS: [u64; 7] =
    [ALLOCATION_SIZE, ALLOCATION_OFFSET, MEMORY_TYPE, DEDICATED, TILING, USAGE, CREATE_FLAGS];

pub(crate) type Handle = *mut c_void;

fn api() -> Result<&'static cl3::OpenCl> {
    Ok(cl3::load_library().as_ref().map_err(|_| ClError(CL_INVALID_OPERATION))?)
}

pub(crate) fn check(status: i32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(ClError(status)) }
}

/// The object from a call that stores its status.
fn created(create: impl FnOnce(&mut i32) -> Option<Handle>) -> Result<Handle> {
    let mut status = CL_INVALID_OPERATION;
    let object = create(&mut status);
    check(status).map(|()| object.unwrap_or_default())
}

/// A count and a pointer, which is null for an empty list.
fn counted<T>(list: &[T]) -> (u32, *const T) {
    (list.len() as u32, if list.is_empty() { ptr::null() } else { list.as_ptr() })
}

fn terminated(properties: &[u64]) -> Vec<u64> {
    [properties, &[0]].concat()
}

pub fn has_extension(device: &Device, name: &str) -> bool {
    device.extensions().is_ok_and(|all| all.split_whitespace().any(|extension| extension == name))
}

/// A buffer of `len` values. Here and below, `properties` lack their final zero.
pub fn buffer<T>(context: &Context, properties: &[u64], flags: cl_mem_flags, len: usize) -> Result<Buffer<T>> {
    let (api, properties, bytes) = (api()?, terminated(properties), len * size_of::<T>());
    let create = |status: &mut i32| {
        api.clCreateBufferWithProperties(context.get(), properties.as_ptr(), flags, bytes, ptr::null_mut(), status)
    };
    created(create).map(Buffer::new)
}

pub fn image(
    context: &Context,
    properties: &[u64],
    flags: cl_mem_flags,
    (format, desc): &(cl_image_format, cl_image_desc),
) -> Result<Image> {
    let (api, properties) = (api()?, terminated(properties));
    let create = |status: &mut i32| {
        api.clCreateImageWithProperties(
            context.get(),
            properties.as_ptr(),
            flags,
            format,
            desc,
            ptr::null_mut(),
            status,
        )
    };
    created(create).map(Image::new)
}

/// The functions of one platform. Calling one that it lacks gives `CL_INVALID_OPERATION`.
#[derive(Clone, Copy)]
pub struct Extensions(cl_platform_id);

/// Calls an extension function by its name and its C type.
macro_rules! call {
    ($extensions:expr, $name:expr, fn($($type:ty),*) -> $result:ty, $($argument:expr),*) => {{
        let address = $extensions.address($name)?;
        // SAFETY: the type is that of the function's header.
        let function = unsafe { std::mem::transmute::<Handle, extern "C" fn($($type),*) -> $result>(address) };
        function($($argument),*)
    }};
}
pub(crate) use call;

impl Extensions {
    pub fn of(device: &Device) -> Result<Self> {
        device.platform().map(Self)
    }

    /// A loader takes microseconds to find a function, which a loop of frames would pay in every call.
    pub(crate) fn address(self, name: &'static CStr) -> Result<Handle> {
        thread_local!(static KNOWN: RefCell<Vec<(cl_platform_id, &'static CStr, Handle)>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| {
            if let Some(&(.., address)) = known.iter().find(|known| (known.0, known.1) == (self.0, name)) {
                return Ok(address);
            }
            let address = api()?.clGetExtensionFunctionAddressForPlatform(self.0, name.as_ptr());
            let address = address.filter(|address| !address.is_null()).ok_or(ClError(CL_INVALID_OPERATION))?;
            known.push((self.0, name, address));
            Ok(address)
        })
    }

    pub fn acquire(self, queue: &CommandQueue, objects: &[cl_mem], after: &[cl_event]) -> Result<Event> {
        self.hand_over(c"clEnqueueAcquireExternalMemObjectsKHR", queue, objects, after)
    }

    pub fn release(self, queue: &CommandQueue, objects: &[cl_mem], after: &[cl_event]) -> Result<Event> {
        self.hand_over(c"clEnqueueReleaseExternalMemObjectsKHR", queue, objects, after)
    }

    fn hand_over(
        self,
        name: &'static CStr,
        queue: &CommandQueue,
        objects: &[cl_mem],
        after: &[cl_event],
    ) -> Result<Event> {
        let ((count, objects), (waits, after), mut event) = (counted(objects), counted(after), ptr::null_mut());
        check(call!(
            self,
            name,
            fn(cl_command_queue, u32, *const cl_mem, u32, *const cl_event, &mut cl_event) -> i32,
            queue.get(),
            count,
            objects,
            waits,
            after,
            &mut event
        ))?;
        Ok(Event::new(event))
    }

    /// Acquires `objects` for the commands that `enqueue` adds.
    pub fn with_acquired<T>(self, queue: &CommandQueue, objects: &[cl_mem], enqueue: impl FnOnce() -> T) -> Result<T> {
        self.acquire(queue, objects, &[])?;
        let result = enqueue();
        self.release(queue, objects, &[]).map(|_| result)
    }

    /// A new descriptor for an exportable object, and the value of each of [`PARAMETERS`].
    pub fn export(self, mem: cl_mem) -> Result<(std::os::fd::OwnedFd, [u64; 7])> {
        let (mut fd, mut values) = (-1, [0u64; 7]);
        for (name, value) in PARAMETERS.into_iter().zip(&mut values) {
            let status = api()?.clGetMemObjectInfo(mem, name as u32, 8, ptr::from_mut(value).cast(), ptr::null_mut());
            check(status.unwrap_or(CL_INVALID_OPERATION))?;
        }
        check(call!(self, c"clExportMemObjectCLUTCH", fn(cl_mem, &mut i32) -> i32, mem, &mut fd))?;
        // SAFETY: the descriptor is new, and the caller's.
        Ok((unsafe { std::os::fd::FromRawFd::from_raw_fd(fd) }, values))
    }

    /// `clImportMemoryARM`.
    ///
    /// # Safety
    /// `memory` must be what the properties say, and host memory must outlive the buffer's commands.
    pub unsafe fn import_arm<T>(
        self,
        context: &Context,
        flags: cl_mem_flags,
        properties: &[u64],
        (memory, bytes): (*mut T, usize),
    ) -> Result<Buffer<T>> {
        let (properties, mut status) = (terminated(properties), 0);
        let mem = call!(
            self,
            c"clImportMemoryARM",
            fn(Handle, u64, *const u64, *mut T, usize, &mut i32) -> cl_mem,
            context.get(),
            flags,
            properties.as_ptr(),
            memory,
            bytes,
            &mut status
        );
        check(status).map(|()| Buffer::new(mem))
    }

    /// A binary semaphore with further properties.
    pub fn semaphore(self, context: &Context, properties: &[u64]) -> Result<Semaphore> {
        self.semaphore_of_type(context, SEMAPHORE_TYPE_BINARY, properties)
    }

    pub fn timeline_semaphore(self, context: &Context, properties: &[u64]) -> Result<Semaphore> {
        self.semaphore_of_type(context, SEMAPHORE_TYPE_TIMELINE, properties)
    }

    fn semaphore_of_type(self, context: &Context, kind: u64, properties: &[u64]) -> Result<Semaphore> {
        let (properties, mut status) = (terminated(&[&[SEMAPHORE_TYPE, kind], properties].concat()), 0);
        let raw = call!(
            self,
            c"clCreateSemaphoreWithPropertiesKHR",
            fn(Handle, *const u64, &mut i32) -> Handle,
            context.get(),
            properties.as_ptr(),
            &mut status
        );
        check(status).map(|()| Semaphore { raw, extensions: self })
    }
}

/// A `cl_semaphore_khr`.
pub struct Semaphore {
    raw: Handle,
    extensions: Extensions,
}

impl Semaphore {
    pub fn wait(&self, queue: &CommandQueue, after: &[cl_event]) -> Result<Event> {
        self.enqueue(c"clEnqueueWaitSemaphoresKHR", queue, None, after)
    }

    pub fn signal(&self, queue: &CommandQueue, after: &[cl_event]) -> Result<Event> {
        self.enqueue(c"clEnqueueSignalSemaphoresKHR", queue, None, after)
    }

    pub fn wait_for(&self, queue: &CommandQueue, value: u64) -> Result<Event> {
        self.enqueue(c"clEnqueueWaitSemaphoresKHR", queue, Some(&value), &[])
    }

    pub fn signal_value(&self, queue: &CommandQueue, value: u64) -> Result<Event> {
        self.enqueue(c"clEnqueueSignalSemaphoresKHR", queue, Some(&value), &[])
    }

    fn enqueue(
        &self,
        name: &'static CStr,
        queue: &CommandQueue,
        value: Option<&u64>,
        after: &[cl_event],
    ) -> Result<Event> {
        let ((waits, after), mut event) = (counted(after), ptr::null_mut());
        check(call!(
            self.extensions,
            name,
            fn(cl_command_queue, u32, &Handle, Option<&u64>, u32, *const cl_event, &mut cl_event) -> i32,
            queue.get(),
            1,
            &self.raw,
            value,
            waits,
            after,
            &mut event
        ))?;
        Ok(Event::new(event))
    }

    /// A new descriptor for the caller. A sync file that is signalled may be -1.
    pub fn export(&self, device: &Device, handle_type: u64) -> Result<i32> {
        let mut fd = -1;
        check(call!(
            self.extensions,
            c"clGetSemaphoreHandleForTypeKHR",
            fn(Handle, Handle, u32, usize, &mut i32, *mut usize) -> i32,
            self.raw,
            device.id(),
            handle_type as u32,
            size_of::<i32>(),
            &mut fd,
            ptr::null_mut()
        ))?;
        Ok(fd)
    }

    /// Takes a sync file, which the next wait is for.
    pub fn reimport(&self, fd: i32) -> Result<()> {
        check(call!(
            self.extensions,
            c"clReImportSemaphoreSyncFdKHR",
            fn(Handle, *const u64, i32) -> i32,
            self.raw,
            ptr::null(),
            fd
        ))
    }

    /// A timeline's counter. For a binary semaphore, 1 if it is signalled, and else 0.
    pub fn payload(&self) -> Result<u64> {
        const CL_SEMAPHORE_PAYLOAD_KHR: u32 = 0x203C;
        let mut payload = 0;
        check(call!(
            self.extensions,
            c"clGetSemaphoreInfoKHR",
            fn(Handle, u32, usize, &mut u64, *mut usize) -> i32,
            self.raw,
            CL_SEMAPHORE_PAYLOAD_KHR,
            size_of::<u64>(),
            &mut payload,
            ptr::null_mut()
        ))?;
        Ok(payload)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        let release = || check(call!(self.extensions, c"clReleaseSemaphoreKHR", fn(Handle) -> i32, self.raw));
        let _ = release();
    }
}
