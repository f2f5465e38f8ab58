//! Clutch's Vulkan layer: devices, memory, pipelines and submission. It knows no OpenCL objects.
//!
//! The contract:
//!
//! - Every object owns its Vulkan handles and keeps its [`Device`] alive.
//! - All work for a device goes through its one [`Stream`], which runs commands as if in the order of their recording.
//!   The stream inserts the barriers, and keeps each object alive until the device has finished with it.
//! - Images are always in the `GENERAL` layout.
//! - Callers check that regions lie within buffers and images. Accesses to host memory are checked here.

mod adapter;
mod batch;
mod buffer;
mod capabilities;
mod clock;
mod conv;
mod device;
mod dma_buf;
mod error;
mod fault;
pub mod format;
mod hazard;
mod host;
mod image;
mod import;
mod instance;
mod memory;
mod minimal;
mod pipeline;
mod policy;
mod pool;
mod recorder;
mod region;
mod sampler;
mod semaphore;
mod staging;
mod stream;
mod sub_group;
mod transfer;

pub use adapter::Adapter;
pub use buffer::{Buffer, TexelView};
pub use capabilities::{Capabilities, DeviceKind};
pub use clock::{Stopwatch, host_time};
pub use device::Device;
pub use dma_buf::DmaBuf;
pub use error::{Error, Result};
pub use format::Format;
pub use hazard::{Resource, Use};
pub use host::{HostAllocation, HostMemory};
pub use image::{Image, ImageDesc, ImageKind};
pub use import::{HandleType, Import, Parameters, Tiling};
pub use instance::adapters;
pub use memory::{ExportedMemory, Placement};
pub use pipeline::{Descriptor, DescriptorKind, Pipeline};
pub use recorder::{Dispatch, Recorder};
pub use region::{Extent, Layout, Place};
pub use sampler::{AddressMode, SamplerDesc};
pub use semaphore::{Semaphore, SemaphoreHandle, is_signalled};
pub use staging::Staging;
pub use stream::{LossObserver, Observer, Stream, Ticket};
pub use transfer::Download;
