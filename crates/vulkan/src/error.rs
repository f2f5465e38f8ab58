//! What can go wrong in the Vulkan layer.

use ash::vk;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("no Vulkan loader ({0}): install the package libvulkan1")]
    NoLoader(String),
    #[error(
        "a Vulkan driver is installed, but does not load: {0}. If the program brings libraries of its own, or sets \
         LD_LIBRARY_PATH, they may hide those that the driver needs"
    )]
    BrokenDriver(String),
    #[error("no Vulkan driver: install the package mesa-vulkan-drivers, or your GPU vendor's driver")]
    NoDriver,
    #[error("the device is out of memory")]
    OutOfDeviceMemory,
    #[error("the host is out of memory")]
    OutOfHostMemory,
    #[error(
        "the Vulkan device was lost. A kernel may have used a bad address, or one of its work-groups may have run for \
         seconds, until the GPU's watchdog reset it (the system log tells which)"
    )]
    DeviceLost,
    #[error("the Vulkan device lacks {0}")]
    Unsupported(String),
    #[error("{device} cannot run Clutch: {cause}")]
    Skipped { device: String, cause: Box<Error> },
    /// What the application gave to be imported is not what it says.
    #[error("{0}")]
    Import(String),
    #[error("Vulkan returned VK_{0:?}")]
    Vulkan(vk::Result),
}

impl From<vk::Result> for Error {
    fn from(result: vk::Result) -> Self {
        match result {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_TOO_MANY_OBJECTS => Self::OutOfDeviceMemory,
            vk::Result::ERROR_OUT_OF_HOST_MEMORY => Self::OutOfHostMemory,
            vk::Result::ERROR_DEVICE_LOST => Self::DeviceLost,
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => Self::NoDriver,
            other => Self::Vulkan(other),
        }
    }
}

/// Returns [`Error::Import`], from a format string.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::Error::Import(format!($($message)+)))
    };
}
pub(crate) use refuse;
