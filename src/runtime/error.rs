//! An OpenCL error code with a message that names the cause.

use std::fmt;

use opencl_sys::{
    CL_INVALID_VALUE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, cl_int,
};

pub type Result<T> = std::result::Result<T, Error>;

/// It is boxed, so that a success is returned in a register.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub code: cl_int,
    /// The code's name in the specification.
    pub name: &'static str,
    pub message: String,
    /// It answers "no" to a question that correct programs ask, and so is no news for a log or a callback.
    pub is_answer: bool,
}

impl Error {
    #[cold]
    pub fn new(code: cl_int, name: &'static str, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Details { code, name, message: message.to_string(), is_answer: false }))
    }

    pub fn into_answer(mut self) -> Self {
        self.0.is_answer = true;
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.message)
    }
}

/// An [`Error`] from the name of a code and a format string.
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::runtime::error::Error::new($code, stringify!($code), format_args!($($message)+))
    };
}

/// Returns an error.
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::runtime::error::error!($($error)+))
    };
}

/// Returns an error unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::runtime::error::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};

impl From<clutch_vulkan::Error> for Error {
    fn from(cause: clutch_vulkan::Error) -> Self {
        match cause {
            clutch_vulkan::Error::OutOfDeviceMemory => error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "{cause}"),
            clutch_vulkan::Error::OutOfHostMemory => error!(CL_OUT_OF_HOST_MEMORY, "{cause}"),
            clutch_vulkan::Error::Import(_) => error!(CL_INVALID_VALUE, "{cause}"),
            _ => error!(CL_OUT_OF_RESOURCES, "{cause}"),
        }
    }
}

/// Runs `body`, and turns a panic in it into an error. The panic hook has logged the details.
pub fn contain<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        bail!(CL_OUT_OF_RESOURCES, "internal error in Clutch: {}", text.unwrap_or("unknown cause"))
    })
}
