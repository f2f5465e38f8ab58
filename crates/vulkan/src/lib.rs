//! Clutch's Vulkan layer: devices, memory, pipelines and submission. It knows no OpenCL objects.
//!
//! The contract:
//!
//! - Every object owns its Vulkan handles, unless the application has lent them, and keeps its [`Device`] alive.
//! - All work for a device goes through the queues of its one [`Gpu`]. A [`DeviceQueue`] runs commands as if in the
//!   order of their recording: it inserts the barriers, and keeps each object alive until the device has finished
//!   with it. Across queues, callers state the order with [`Ticket`]s.
//! - Images are in the `GENERAL` layout whenever they are Clutch's.
//! - Callers check that regions lie within buffers and images. Accesses to host memory are checked here.

mod adapter;
mod buffer;
mod capabilities;
mod clock;
mod conv;
mod decoys;
mod device;
mod dma_buf;
mod encoder;
mod error;
mod external;
mod families;
mod fault;
pub mod format;
mod gpu;
mod host;
mod image;
mod image_desc;
mod implicit_fences;
mod import;
mod instance;
mod lent;
mod memory;
mod minimal;
mod pages;
mod pipeline;
mod planes;
mod pool;
mod region;
mod resource;
mod sampler;
mod semaphore;
mod shared_queue;
mod sparse;
mod staging;
mod sub_group;
mod terms;
mod validation;

pub use adapter::Adapter;
pub use ash::vk;
pub use buffer::{Buffer, TexelView};
pub use capabilities::{Capabilities, Chip, DeviceKind, Maker};
pub use clock::host_time;
pub use device::Device;
pub use dma_buf::DmaBuf;
pub use encoder::{Dispatch, Encoder, Launch, Recording};
pub use error::{Error, Result};
pub use external::{HandleType, Parameters, SemaphoreHandle};
pub use format::Format;
pub use gpu::{
    Demand, DeviceQueue, Download, Gpu, LossObserver, MAX_BATCH_COST, Observer, Priority, Stopwatch, Ticket, Tickets,
    copy_cost,
};
pub use host::HostMemory;
pub use image::Image;
pub use image_desc::{ImageDesc, ImageKind};
pub use import::{Import, Tiling};
pub use instance::{adapters, skipped_devices};
pub use lent::{LentBuffer, LentDevice, LentImage};
pub use memory::{ExportedMemory, Placement};
pub use pages::{HostAllocation, Reservation, SharedPages, Vacancy};
pub use pipeline::{Descriptor, DescriptorKind, Pipeline, PipelineBuilder, PipelineSource};
pub use planes::Plane;
pub use region::{Extent, Layout};
pub use resource::{Place, Resource, ResourceRef, Use};
pub use sampler::{AddressMode, SamplerDesc};
pub use semaphore::{Semaphore, SemaphoreValue, is_signalled};
pub use shared_queue::SharedQueue;
pub use staging::Staging;
