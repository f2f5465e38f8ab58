//! Memory objects whose bytes another API, another process or the host also works on.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use clutch_vulkan::{
    Buffer, Gpu, HostAllocation, HostMemory, Image as VulkanImage, Import, Parameters, Placement, Resource, Tiling,
};
use opencl_sys::*;

use super::image::Image;
use super::{Kind, Mem};
use crate::runtime::context::Context;
use crate::runtime::error::{Result, error};
use crate::runtime::storage::{External, Slot, Storage};

/// Where a new object's memory comes from.
pub enum Source<'a> {
    Import(Import<'a>),
    /// An allocation of Clutch's own, which others can import.
    Exportable,
}

/// The result on the first of `slots` whose device has the memory. If none has, the error is the first one's.
fn on_first<T>(
    context: &Context,
    slots: &[Slot],
    make: impl Fn(&Gpu) -> clutch_vulkan::Result<T>,
) -> clutch_vulkan::Result<(Slot, T)> {
    let attempt = |slot: Slot| make(&context.gpus[slot]).map(|made| (slot, made));
    attempt(slots[0]).or_else(|cause| slots[1..].iter().find_map(|&slot| attempt(slot).ok()).ok_or(cause))
}

/// Leaves a new resource as an import starts out: with the other side, and ready for it to use.
fn released(gpu: &Gpu, resource: Resource) -> clutch_vulkan::Result<Resource> {
    // A new buffer has neither contents nor a layout to hand over.
    if matches!(resource, Resource::Image(_)) {
        gpu.release_new(&resource)?;
    }
    Ok(resource)
}

impl Mem {
    /// An external buffer for the devices in `slots`.
    pub fn external_buffer(
        context: &Arc<Context>,
        flags: cl_mem_flags,
        bytes: u64,
        source: &Source<'_>,
        slots: Vec<Slot>,
    ) -> Result<Self> {
        let (home, (resource, offset)) = on_first(context, &slots, |gpu| match source {
            Source::Import(import) => {
                Buffer::import(gpu.device(), bytes, import).map(|(buffer, lead)| (Resource::Buffer(buffer), lead))
            }
            // An importer must make an identical buffer, so the size is not rounded.
            Source::Exportable => Buffer::with_alignment(gpu.device(), bytes, Placement::Exportable, 1)
                .and_then(|buffer| Ok((released(gpu, Resource::Buffer(buffer))?, 0))),
        })?;
        let storage = Storage::acquired(&context.gpus, home, resource, slots);
        Ok(Self { offset, ..Self::new(context, flags, Kind::Buffer, storage, bytes) })
    }

    /// An external image for the devices in `slots`.
    pub fn external_image(
        context: &Arc<Context>,
        flags: cl_mem_flags,
        mut image: Image,
        (source, tiling): (&Source<'_>, &Tiling),
        slots: Vec<Slot>,
    ) -> Result<Self> {
        let desc = image.desc().expect("a 1D buffer image is made from a buffer");
        let made = on_first(context, &slots, |gpu| match source {
            Source::Import(import) => VulkanImage::import(gpu.device(), desc, import, tiling).map(Resource::Image),
            Source::Exportable => {
                released(gpu, Resource::Image(VulkanImage::new(gpu.device(), desc, Placement::Exportable)?))
            }
        });
        let bytes = image.bytes();
        match (made, tiling) {
            (Ok((home, resource)), _) => {
                let storage = Storage::acquired(&context.gpus, home, resource, slots);
                Ok(Self::new(context, flags, Kind::Image(image), storage, bytes))
            }
            // Rows at a known pitch are also a buffer, which every device can import.
            (Err(cause @ clutch_vulkan::Error::Unsupported(_)), Tiling::Linear(_)) => {
                tracing::info!("kernels will work on a copy of an imported image: {cause}");
                let end = image.layout.end(desc.extent()).unwrap_or(bytes);
                let buffer = Self::external_buffer(context, flags, end, source, slots.clone())?;
                image.use_twin(context, slots[0], flags)?;
                Ok(Self { kind: Kind::Image(image), bytes, ..buffer })
            }
            (Err(cause @ clutch_vulkan::Error::Unsupported(_)), _) => {
                Err(error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "{cause}"))
            }
            (Err(cause), _) => Err(cause.into()),
        }
    }

    /// An object that is all of a resource which the application has lent.
    pub fn lent(context: &Arc<Context>, flags: cl_mem_flags, kind: Kind, resource: Resource) -> Self {
        let bytes = resource.whole().1.bytes();
        Self::new(context, flags, kind, Storage::acquired(&context.gpus, 0, resource, vec![0]), bytes)
    }

    /// A buffer that is `host` itself, at any alignment.
    pub fn over_host_memory(context: &Arc<Context>, flags: cl_mem_flags, host: &HostMemory) -> Result<Self> {
        let units = context.devices.iter().filter_map(|device| device.capabilities().host_import_unit);
        let pages = host.enclosing_pages(units.fold(HostAllocation::page_bytes(), u64::max));
        let pages = pages.ok_or_else(|| error!(CL_INVALID_OPERATION, "some of the memory's pages are not mapped"))?;
        let lead = (host.as_ptr().addr() - pages.as_ptr().addr()) as u64;
        Self::unannounced(context, flags, host.bytes(), |gpu| Ok((Buffer::import_host(gpu.device(), &pages)?, lead)))
    }

    /// A buffer over imported memory that is never acquired.
    pub fn borrowed(context: &Arc<Context>, flags: cl_mem_flags, bytes: u64, import: &Import<'_>) -> Result<Self> {
        Self::unannounced(context, flags, bytes, |gpu| Buffer::borrow(gpu.device(), bytes, import))
    }

    /// `import` gives a device's buffer, and where the object starts in it. That is the same for each device.
    fn unannounced(
        context: &Arc<Context>,
        flags: cl_mem_flags,
        bytes: u64,
        import: impl Fn(&Gpu) -> clutch_vulkan::Result<(Arc<Buffer>, u64)>,
    ) -> Result<Self> {
        let buffers = context.gpus.iter().map(|gpu| import(gpu)).collect::<clutch_vulkan::Result<Vec<_>>>()?;
        let offset = buffers[0].1;
        let storage = Storage::common(&context.gpus, buffers.into_iter().map(|(buffer, _)| buffer).collect());
        Ok(Self { offset, ..Self::new(context, flags, Kind::Buffer, storage, bytes) })
    }

    /// The resource of an object that was made as exportable, and what its importer must know.
    fn exported(&self) -> Result<(&Resource, Parameters)> {
        let resource = match self.storage.external {
            Some(External::Acquired { home, .. }) if self.parent.is_none() => Some(self.storage.on(home)?),
            _ => None,
        };
        (resource.and_then(|resource| Some((resource, resource.export_parameters()?))))
            .ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "the object was not made with CL_MEM_EXPORTABLE_CLUTCH"))
    }

    pub fn export(&self) -> Result<OwnedFd> {
        Ok(self.exported()?.0.export()?.fd)
    }

    pub fn export_parameters(&self) -> Result<Parameters> {
        Ok(self.exported()?.1)
    }
}
