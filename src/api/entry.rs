//! The one wrapper around every entry point. It contains panics, logs the call, reports its failure, and
//! shows it to a capture or a timeline.

use std::any::Any;
use std::sync::Arc;

use clutch_process::Visit;
use opencl_sys::{CL_OUT_OF_RESOURCES, CL_SUCCESS, cl_int};

use super::argument::{Argument, Arguments};
use super::handle::Handle;
use super::params::Out;
use super::{log, observe};
use crate::runtime::command_buffer::{CommandBuffer, MutableCommand};
use crate::runtime::context::Context;
use crate::runtime::device::Device;
use crate::runtime::error::{Result, contain, error};
use crate::runtime::kernel::Kernel;
use crate::runtime::memory::Mem;
use crate::runtime::object::Object;
use crate::runtime::platform::Platform;
use crate::runtime::program::Program;
use crate::runtime::queue::Queue;
use crate::runtime::queue::event::Event;
use crate::runtime::sampler::Sampler;

/// What an entry point may touch.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The Vulkan and GL drivers, if only by dropping an object. An exit waits for such a call, and holds the next.
    Drivers,
    /// Nothing but Clutch's own memory. That spares the calls of an inner loop two atomic operations.
    Memory,
}

/// Runs the body of the entry point `name`. `context` finds the context whose callback hears of a failure.
pub fn call<T: Argument>(
    name: &'static str,
    reach: Reach,
    arguments: Arguments<'_>,
    context: impl FnOnce() -> Option<Arc<Context>>,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if clutch_process::is_forbidden_child() {
        return refuse_child(name, context);
    }
    let _visit = (reach == Reach::Drivers || observe::is_on()).then(Visit::for_call);
    log::start();
    let result = if observe::is_on() { observe::call(name, arguments, || contain(body)) } else { contain(body) };
    match &result {
        Ok(value) => log::returned(name, arguments, value),
        Err(error) => {
            log::failed(name, arguments, error);
            if !error.is_answer {
                // The callback may leave this thread with the last hold on the context.
                let _visit = Visit::for_call();
                context().inspect(|context| context.notify(&format!("{name}: {error}")));
            }
        }
    }
    result
}

/// Answers a call in a forked child that cannot use what it has inherited. This takes no lock.
#[cold]
fn refuse_child<T: Argument>(name: &str, context: impl FnOnce() -> Option<Arc<Context>>) -> Result<T> {
    // A child's destructors release the parent's objects, and language bindings treat a failure of that as fatal.
    if (name.starts_with("clRelease") || name.starts_with("clRetain"))
        && let Ok(nothing) = (Box::new(()) as Box<dyn Any>).downcast()
    {
        return Ok(*nothing);
    }
    let error = error!(
        CL_OUT_OF_RESOURCES,
        "this process was forked from one that had begun to use OpenCL, and cannot use it. Fork before the first \
         OpenCL call, or start a new program (in Python, with the start method \"spawn\")"
    );
    let message = format!("{name}: {error}");
    log::without_locks(&message);
    context().inspect(|context| context.notify(&message));
    Err(error)
}

pub fn status<T>(result: &Result<T>) -> cl_int {
    result.as_ref().map_or_else(|error| error.code, |_| CL_SUCCESS)
}

/// The return value of an entry point that has an `errcode_ret`.
pub fn value<T: Returned>(result: Result<T>, errcode_ret: Out<cl_int>) -> T::C {
    let (value, status) = result.map_or_else(|error| (T::C::default(), error.code), T::into_c);
    errcode_ret.set(status);
    value
}

/// What an entry point with an `errcode_ret` can return.
pub trait Returned {
    /// Its default is what an error returns.
    type C: Default;

    fn into_c(self) -> (Self::C, cl_int);
}

impl<T> Returned for Handle<T> {
    type C = Self;

    fn into_c(self) -> (Self, cl_int) {
        (self, CL_SUCCESS)
    }
}

impl Returned for *mut u8 {
    type C = Self;

    fn into_c(self) -> (Self, cl_int) {
        (self, CL_SUCCESS)
    }
}

/// An object that is returned even with an error, so that the application can ask it what went wrong.
#[derive(Debug)]
pub struct WithStatus<T>(pub T, pub cl_int);

impl<T: Default> Returned for WithStatus<T> {
    type C = T;

    fn into_c(self) -> (T, cl_int) {
        (self.0, self.1)
    }
}

/// The return value of an entry point that has no way to give an error code.
#[derive(Debug, Default)]
pub struct Unchecked<T>(pub T);

/// The first argument of a call, which says whose call it is.
pub trait Subject: Object + Sized {
    fn context(handle: Handle<Self>) -> Option<Arc<Context>>;
}

macro_rules! subjects {
    ($($type:ty => |$object:pat_param| $context:expr,)*) => {$(
        impl Subject for $type {
            fn context(handle: Handle<Self>) -> Option<Arc<Context>> {
                handle.get().ok().and_then(|$object| $context)
            }
        }
    )*};
}

subjects! {
    Platform => |_| None,
    Device => |_| None,
    Context => |context| Some(context),
    Queue => |queue| Some(queue.context.clone()),
    Mem => |mem| Some(mem.context.clone()),
    Sampler => |sampler| Some(sampler.context.clone()),
    Program => |program| Some(program.context.clone()),
    Kernel => |kernel| Some(kernel.program.context.clone()),
    CommandBuffer => |buffer| Some(buffer.queue.context.clone()),
    MutableCommand => |command| Some(command.kernel.program.context.clone()),
    Event => |event| Some(event.context().clone()),
}
