//! Short forms of the OpenCL calls that most tests make. Each panics on an error.

use std::ptr;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem, Image, Sampler};
use opencl3::platform::{Platform, get_platforms};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

/// The loader's entry points as C declares them, for calls that `opencl3` cannot express. Each returns `Some`.
pub fn api() -> &'static cl3::OpenCl {
    cl3::load_library().as_ref().expect("the OpenCL loader should be installed")
}

/// The platform under test.
pub fn platform() -> Platform {
    *get_platforms().unwrap().first().expect("the loader should accept the driver")
}

/// Its devices.
pub fn devices() -> Vec<Device> {
    platform().get_devices(CL_DEVICE_TYPE_ALL).unwrap().into_iter().map(Device::new).collect()
}

/// A context with an in-order queue on its first device.
pub struct Cl {
    pub device: Device,
    pub context: Context,
    pub queue: CommandQueue,
}

impl Cl {
    /// On the first device.
    pub fn first() -> Self {
        Self::new(Context::from_device(devices().first().expect("there should be a Vulkan device")).unwrap())
    }

    pub fn new(context: Context) -> Self {
        let queue = CommandQueue::create_default_with_properties(&context, 0, 0).unwrap();
        Self { device: Device::new(context.default_device()), context, queue }
    }

    pub fn is_cpu(&self) -> bool {
        self.device.dev_type().unwrap() == CL_DEVICE_TYPE_CPU
    }

    /// The same context, with another in-order queue.
    pub fn with_new_queue(&self) -> Self {
        unsafe { cl3::context::retain_context(self.context.get()) }.unwrap();
        Self::new(Context::new(self.context.get(), self.context.devices()))
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.device.extensions().unwrap().split_whitespace().any(|extension| extension == name)
    }

    /// Builds a program. The error is the error code's name, then the build log.
    pub fn try_build(&self, source: &str, options: &str) -> Result<Program, String> {
        Program::create_and_build_from_source(&self.context, source, options)
    }

    #[track_caller]
    pub fn build(&self, source: &str, options: &str) -> Program {
        self.try_build(source, options).unwrap_or_else(|log| panic!("{log}\n--- source\n{source}"))
    }

    /// Builds a program that has one kernel.
    #[track_caller]
    pub fn kernel(&self, source: &str, options: &str) -> Kernel {
        let program = self.build(source, options);
        Kernel::create(&program, program.kernel_names()).unwrap()
    }

    /// A read-write buffer that starts as a copy of `values`.
    #[track_caller]
    pub fn buffer<T: Copy>(&self, values: &[T]) -> Buffer<T> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        unsafe { Buffer::create(&self.context, flags, values.len(), values.as_ptr().cast_mut().cast()) }.unwrap()
    }

    /// A read-write buffer of `len` default values.
    #[track_caller]
    pub fn zeros<T: Copy + Default>(&self, len: usize) -> Buffer<T> {
        self.buffer(&vec![T::default(); len])
    }

    /// The whole of a buffer, once the commands before have run.
    #[track_caller]
    pub fn read<T: Copy + Default>(&self, buffer: &Buffer<T>) -> Vec<T> {
        let mut values = vec![T::default(); buffer.size().unwrap() / size_of::<T>()];
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut values, &[]) }.unwrap();
        values
    }

    /// Sets the arguments and enqueues the kernel, leaving the work-group size to the driver. Does not wait.
    #[track_caller]
    pub fn run(&self, kernel: &Kernel, global: &[usize], args: &[&dyn Arg]) -> Event {
        self.run_in_groups(kernel, global, &[], args)
    }

    /// Like [`Self::run`], in work-groups of size `local` unless that is empty.
    #[track_caller]
    pub fn run_in_groups(&self, kernel: &Kernel, global: &[usize], local: &[usize], args: &[&dyn Arg]) -> Event {
        assert!(local.is_empty() || local.len() == global.len());
        for (index, arg) in (0..).zip(args) {
            arg.set(kernel, index).unwrap_or_else(|error| panic!("argument {index}: {error}"));
        }
        let (dimensions, local) = (global.len() as u32, if local.is_empty() { ptr::null() } else { local.as_ptr() });
        unsafe {
            self.queue.enqueue_nd_range_kernel(kernel.get(), dimensions, ptr::null(), global.as_ptr(), local, &[])
        }
        .unwrap()
    }
}

/// A kernel argument: a buffer, an image, a sampler, a number, an array (for a vector), [`Local`] or [`Value`].
pub trait Arg {
    fn set(&self, kernel: &Kernel, index: u32) -> opencl3::Result<()>;
}

/// So many bytes of local memory.
pub struct Local(pub usize);

/// The bytes of any value, such as a `#[repr(C)]` struct.
pub struct Value<T>(pub T);

impl Arg for Local {
    fn set(&self, kernel: &Kernel, index: u32) -> opencl3::Result<()> {
        unsafe { kernel.set_arg_local_buffer(index, self.0) }
    }
}

impl<T> Arg for Value<T> {
    fn set(&self, kernel: &Kernel, index: u32) -> opencl3::Result<()> {
        unsafe { kernel.set_arg(index, &self.0) }
    }
}

/// Implements [`Arg`] for a type whose argument is the given value.
macro_rules! arg {
    ([$($generics:tt)*] $type:ty, |$arg:ident| $value:expr) => {
        impl<$($generics)*> Arg for $type {
            fn set(&self, kernel: &Kernel, index: u32) -> opencl3::Result<()> {
                let $arg = self;
                Value($value).set(kernel, index)
            }
        }
    };
    ($($number:ty),+) => {
        $(arg!([] $number, |number| *number);)+
    };
}

arg!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);
arg!([T: Copy, const N: usize] [T; N], |vector| *vector);
arg!([T] Buffer<T>, |buffer| buffer.get());
arg!([] Image, |image| image.get());
arg!([] Sampler, |sampler| sampler.get());
