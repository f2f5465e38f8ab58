//! Why an object or a context cannot be shared.

/// Each variant's text names the cause in the application's terms.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The window system's library is not installed.
    #[error("{0}")]
    WindowSystem(String),
    /// The display and the context do not name a share group that Clutch can join.
    #[error("{0}")]
    ShareGroup(String),
    /// The name is not that of a complete object of the expected kind.
    #[error("{0}")]
    Object(String),
    #[error("{0}")]
    MipLevel(String),
    #[error("{0}")]
    Format(String),
    /// The object is of a kind that OpenCL rules out.
    #[error("{0}")]
    Unshareable(String),
    /// The application has left GL in a state in which nothing can be copied.
    #[error("{0}")]
    Busy(String),
    /// GL refused something that should have worked.
    #[error("{0}")]
    Gl(String),
    #[error("the application has closed the display of its GL context")]
    Closed,
    #[error(transparent)]
    Vulkan(#[from] clutch_vulkan::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
