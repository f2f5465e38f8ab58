//! An OpenCL context and queue, with short forms of the common calls.
//!
//! Commands go through the C functions where `opencl3` would ask for an event that nobody reads.

use std::ptr;

use anyhow::{Context as _, Result, anyhow, ensure};
use cl3::context::CL_CONTEXT_PLATFORM;
use opencl3::command_queue::CommandQueue;
use opencl3::context::{Context, get_current_device_for_gl_context_khr};
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{CL_SUCCESS, ClError};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem, Image};
use opencl3::platform::{Platform, get_platforms};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_int, cl_mem, cl_mem_flags};

use crate::{Gl, RenderTarget};

const NO_PLATFORM: &str = "no OpenCL platform: run this through `clutch run`";

/// A context with one device and an in-order queue.
pub struct Cl {
    pub queue: CommandQueue,
    pub context: Context,
    pub device: Device,
}

impl Cl {
    /// On the first device of the first platform.
    pub fn first() -> Result<Self> {
        Self::new(Context::from_device(&Self::first_device()?)?)
    }

    pub fn first_device() -> Result<Device> {
        let devices = platforms()?[0].get_devices(CL_DEVICE_TYPE_ALL)?;
        Ok(Device::new(*devices.first().context("no OpenCL device")?))
    }

    /// On the first platform that shares with `gl`.
    ///
    /// Those that list `cl_khr_gl_sharing` are tried first. NVIDIA's driver does not list it for every GPU.
    pub fn sharing(gl: &Gl) -> Result<Self> {
        let lists_sharing = |platform: &Platform| {
            let first = platform.get_devices(CL_DEVICE_TYPE_ALL).ok().and_then(|devices| devices.first().copied());
            first.and_then(|id| Device::new(id).extensions().ok()).is_some_and(|all| all.contains("cl_khr_gl_sharing"))
        };
        let on_platform = |platform: &Platform| {
            let first = *platform.get_devices(CL_DEVICE_TYPE_ALL)?.first().context("no OpenCL device")?;
            let ours = [CL_CONTEXT_PLATFORM as _, platform.id() as _, 0];
            let properties = [&gl.sharing_properties()[..], &ours].concat();
            let create = |device| Context::from_devices(&[device], &properties, None, ptr::null_mut());
            if !lists_sharing(platform) {
                return Self::new(create(first).map_err(|error| anyhow!("no cl_khr_gl_sharing ({error})"))?);
            }
            let current = get_current_device_for_gl_context_khr(&properties).ok().filter(|device| !device.is_null());
            Self::new(create(current.unwrap_or(first))?)
        };
        let mut platforms = platforms()?;
        platforms.sort_by_key(|platform| !lists_sharing(platform));
        platforms[1..].iter().fold(on_platform(&platforms[0]), |found, next| found.or_else(|_| on_platform(next)))
    }

    /// On the first device of `context`.
    pub fn new(context: Context) -> Result<Self> {
        let queue = CommandQueue::create_default_with_properties(&context, 0, 0)?;
        Ok(Self { queue, device: Device::new(context.default_device()), context })
    }

    /// The same context, with another queue.
    pub fn with_new_queue(&self) -> Result<Self> {
        // SAFETY: the context is live, and the new owner releases this reference.
        unsafe { cl3::context::retain_context(self.context.get()) }.map_err(ClError)?;
        Self::new(Context::wrap_cl_context(self.context.get(), &self.device))
    }

    /// Builds `source` and returns the kernels with these names.
    pub fn kernels<const N: usize>(&self, source: &str, names: [&str; N]) -> Result<[Kernel; N]> {
        let program = Program::create_and_build_from_source(&self.context, source, "").map_err(|log| anyhow!(log))?;
        let kernels = names.iter().map(|name| Kernel::create(&program, name)).collect::<Result<Vec<_>, _>>()?;
        Ok(kernels.try_into().expect("one kernel for each name"))
    }

    /// A buffer with room for `len` values.
    pub fn room<T>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: there is no host pointer.
        Ok(unsafe { Buffer::create(&self.context, 0, len, ptr::null_mut()) }?)
    }

    /// A buffer that starts as a copy of `values`.
    pub fn buffer<T: Copy>(&self, values: &[T]) -> Result<Buffer<T>> {
        let (len, start) = (values.len(), values.as_ptr().cast_mut().cast());
        // SAFETY: the driver only reads the values, and only during this call.
        Ok(unsafe { Buffer::create(&self.context, CL_MEM_COPY_HOST_PTR, len, start) }?)
    }

    /// The whole of a buffer, once the commands before have run.
    pub fn read<T: Copy + Default>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut values = vec![T::default(); buffer.size()? / size_of::<T>()];
        // SAFETY: the call blocks until it has filled `values`.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut values, &[]) }?;
        Ok(values)
    }

    /// OpenCL's view of a GL buffer.
    pub fn share_buffer<T>(&self, buffer: glow::Buffer, flags: cl_mem_flags) -> Result<Buffer<T>> {
        // SAFETY: the driver checks the name.
        Ok(unsafe { Buffer::create_from_gl_buffer(&self.context, flags, buffer.0.get()) }?)
    }

    /// OpenCL's view of a GL texture.
    pub fn share_texture(&self, target: &RenderTarget, flags: cl_mem_flags) -> Result<Image> {
        // SAFETY: the driver checks the name.
        Ok(unsafe { Image::create_from_gl_texture(&self.context, flags, glow::TEXTURE_2D, 0, target.texture.0.get()) }?)
    }

    /// Takes `objects` from GL for the commands that `enqueue` adds. GL's work before and after is ordered with them.
    pub fn with_gl_objects(&self, objects: &[cl_mem], enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        let (queue, count, objects) = (self.queue.get(), objects.len() as u32, objects.as_ptr());
        check(api()?.clEnqueueAcquireGLObjects(queue, count, objects, 0, ptr::null(), ptr::null_mut()))?;
        enqueue()?;
        check(api()?.clEnqueueReleaseGLObjects(queue, count, objects, 0, ptr::null(), ptr::null_mut()))
    }

    /// Sets a kernel's arguments and enqueues it. With no `local` size, the driver chooses one.
    pub fn run<const N: usize>(
        &self,
        kernel: &Kernel,
        global: [usize; N],
        local: Option<[usize; N]>,
        args: &[&dyn Arg],
    ) -> Result<()> {
        (0..).zip(args).try_for_each(|(index, arg)| arg.set(kernel, index))?;
        check(api()?.clEnqueueNDRangeKernel(
            self.queue.get(),
            kernel.get(),
            N as u32,
            ptr::null(),
            global.as_ptr(),
            local.as_ref().map_or(ptr::null(), |local| local.as_ptr()),
            0,
            ptr::null(),
            ptr::null_mut(),
        ))
    }

    /// Waits for every command so far.
    pub fn finish(&self) -> Result<()> {
        Ok(self.queue.finish()?)
    }
}

/// A kernel argument.
pub trait Arg {
    fn set(&self, kernel: &Kernel, index: u32) -> Result<()>;
}

/// A number, a vector or a handle: a value that a kernel takes as its bytes.
pub trait Plain {}

impl Plain for u32 {}
impl Plain for f32 {}
impl Plain for cl_mem {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

impl<T: Plain> Arg for T {
    fn set(&self, kernel: &Kernel, index: u32) -> Result<()> {
        // SAFETY: the driver copies the bytes, and checks their number against the kernel.
        Ok(unsafe { kernel.set_arg(index, self) }?)
    }
}

impl<T> Arg for Buffer<T> {
    fn set(&self, kernel: &Kernel, index: u32) -> Result<()> {
        self.get().set(kernel, index)
    }
}

impl Arg for Image {
    fn set(&self, kernel: &Kernel, index: u32) -> Result<()> {
        self.get().set(kernel, index)
    }
}

fn api() -> Result<&'static cl3::OpenCl> {
    Ok(cl3::load_library().as_ref().ok().context("no OpenCL loader: install ocl-icd-libopencl1")?)
}

/// At least one platform.
fn platforms() -> Result<Vec<Platform>> {
    api()?;
    get_platforms().ok().filter(|platforms| !platforms.is_empty()).context(NO_PLATFORM)
}

fn check(status: Option<cl_int>) -> Result<()> {
    let status = status.context("the OpenCL loader lacks a function")?;
    ensure!(status == CL_SUCCESS, ClError(status));
    Ok(())
}
