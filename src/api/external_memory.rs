//! `cl_khr_external_memory`, and `cl_clutch_external_memory`, whose names are those of its header in `include`.

use std::os::fd::IntoRawFd;

use clutch_compiler::abi::ImageShape;
use clutch_vulkan::{HandleType, Import, Layout, Parameters, Plane, Tiling};

use super::image_pitches;
use super::memory_checks::HOST_MEMORY;
use super::prelude::*;
use super::properties::{Fd, PropertyList};
use crate::runtime::command::handover::{ExternalHandover, Turn};
use crate::runtime::memory::external::Source;
use crate::runtime::memory::image::Image;
use crate::runtime::queue::event::Until;
use crate::runtime::storage::{External, Slot};

const HANDLE_TYPES: [(cl_external_memory_handle_type_khr, HandleType); 2] = [
    (CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, HandleType::OpaqueFd),
    (CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR, HandleType::DmaBuf),
];

const CL_MEM_EXPORTABLE_CLUTCH: cl_uint = 0x434C_0001;
const CL_MEM_ALLOCATION_SIZE_CLUTCH: cl_uint = 0x434C_0010;
const CL_MEM_ALLOCATION_OFFSET_CLUTCH: cl_uint = 0x434C_0011;
const CL_MEM_MEMORY_TYPE_CLUTCH: cl_uint = 0x434C_0012;
const CL_MEM_DEDICATED_CLUTCH: cl_uint = 0x434C_0013;
const CL_MEM_TILING_CLUTCH: cl_uint = 0x434C_0014;
const CL_MEM_USAGE_CLUTCH: cl_uint = 0x434C_0015;
const CL_MEM_CREATE_FLAGS_CLUTCH: cl_uint = 0x434C_0016;
const CL_MEM_PLANAR_FORMAT_CLUTCH: cl_uint = 0x434C_0017;
const CL_MEM_PLANE_CLUTCH: cl_uint = 0x434C_0018;
const CL_MEM_DRM_FOURCC_CLUTCH: cl_uint = 0x434C_0020;
const CL_MEM_DRM_MODIFIER_CLUTCH: cl_uint = 0x434C_0021;
/// Those of the first plane. Each further plane has the next two names.
const CL_MEM_DRM_PLANE_OFFSET_CLUTCH: cl_uint = 0x434C_0022;
const CL_MEM_DRM_PLANE_PITCH_CLUTCH: cl_uint = 0x434C_0023;
const MAX_PLANES: cl_uint = 4;
const CL_TILING_OPTIMAL_CLUTCH: u64 = 0;
const CL_TILING_LINEAR_CLUTCH: u64 = 1;

pub const VULKAN_PARAMETERS: std::ops::RangeInclusive<cl_uint> =
    CL_MEM_ALLOCATION_SIZE_CLUTCH..=CL_MEM_CREATE_FLAGS_CLUTCH;
const PLANE_PARAMETERS: std::ops::RangeInclusive<cl_uint> = CL_MEM_PLANAR_FORMAT_CLUTCH..=CL_MEM_PLANE_CLUTCH;
const DRM_PARAMETERS: std::ops::Range<cl_uint> =
    CL_MEM_DRM_FOURCC_CLUTCH..CL_MEM_DRM_PLANE_OFFSET_CLUTCH + 2 * MAX_PLANES;

fn is_among(names: &impl std::ops::RangeBounds<cl_uint>, name: cl_mem_properties) -> bool {
    cl_uint::try_from(name).is_ok_and(|name| names.contains(&name))
}

/// Reads the properties of a buffer or an image: those of external memory, and `others`.
pub fn read_properties(
    properties: Properties<cl_mem_properties>,
    others: &[cl_mem_properties],
) -> Result<PropertyList> {
    let is_single = |name: cl_mem_properties| {
        others.contains(&name)
            || name == u64::from(CL_MEM_EXPORTABLE_CLUTCH)
            || HANDLE_TYPES.iter().any(|&(known, _)| name == u64::from(known))
            || is_among(&VULKAN_PARAMETERS, name)
            || is_among(&PLANE_PARAMETERS, name)
            || is_among(&DRM_PARAMETERS, name)
    };
    PropertyList::read(properties, is_single, &[CL_MEM_DEVICE_HANDLE_LIST_KHR])
}

/// What the properties of a new object ask for, if that is external memory.
pub struct Request<'a> {
    properties: &'a PropertyList,
    /// None for an exportable object.
    handle: Option<(HandleType, Fd)>,
    slots: Vec<Slot>,
}

impl<'a> Request<'a> {
    pub fn new(context: &Context, properties: &'a PropertyList, flags: cl_mem_flags) -> Result<Option<Self>> {
        let (handle, export) = (properties.handle(&HANDLE_TYPES)?, properties.value(CL_MEM_EXPORTABLE_CLUTCH));
        let states = |names: &dyn Fn(cl_mem_properties) -> bool| properties.names().any(names);
        let kind = handle.as_ref().map(|(kind, _)| *kind);
        ensure!(
            kind.is_some() || !states(&|name| is_among(&VULKAN_PARAMETERS, name) || is_among(&PLANE_PARAMETERS, name)),
            CL_INVALID_PROPERTY,
            "the exporter's parameters are stated with no handle to import"
        );
        ensure!(
            kind == Some(HandleType::DmaBuf) || !states(&|name| is_among(&DRM_PARAMETERS, name)),
            CL_INVALID_PROPERTY,
            "a DRM layout is stated with no dma-buf to import"
        );
        let kind = match (kind, export) {
            (Some(kind), None) => kind,
            (None, Some(name)) if name == u64::from(CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR) => HandleType::OpaqueFd,
            (None, Some(name)) => {
                bail!(CL_INVALID_PROPERTY, "memory cannot be exported as handle type {}", named(name))
            }
            (Some(_), Some(_)) => bail!(CL_INVALID_PROPERTY, "imported memory cannot be exported"),
            (None, None) => {
                let has_list = properties.list(CL_MEM_DEVICE_HANDLE_LIST_KHR).is_some();
                ensure!(!has_list, CL_INVALID_PROPERTY, "there is a list of devices but no external handle");
                return Ok(None);
            }
        };
        ensure!(flags & HOST_MEMORY == 0, CL_INVALID_VALUE, "external memory takes no host memory flags");
        let slots = properties.slots(CL_MEM_DEVICE_HANDLE_LIST_KHR, context)?;
        slots.iter().try_for_each(|&slot| context.devices[slot].check_imports_memory(kind))?;
        Ok(Some(Self { properties, handle, slots }))
    }

    pub fn buffer(self, context: &Arc<Context>, flags: cl_mem_flags, bytes: u64) -> Result<Mem> {
        let is_of_layout = |name| is_among(&DRM_PARAMETERS, name) || is_among(&PLANE_PARAMETERS, name);
        ensure!(!self.properties.names().any(is_of_layout), CL_INVALID_PROPERTY, "a buffer has no DRM layout or plane");
        let buffer = Mem::external_buffer(context, flags, bytes, &self.source(0)?, self.slots.clone())?;
        Ok(self.finish(buffer))
    }

    /// `pitches` are those of the image's descriptor, if it has any.
    pub fn image(
        self,
        context: &Arc<Context>,
        flags: cl_mem_flags,
        mut image: Image,
        pitches: Option<Layout>,
    ) -> Result<Mem> {
        let plane = self.plane(&image)?;
        if let Some(fourcc) = self.narrow(CL_MEM_DRM_FOURCC_CLUTCH)?.filter(|_| plane.is_none()) {
            let name = fourcc.to_le_bytes().escape_ascii().to_string();
            let agrees = image.format.shows_drm_fourcc(fourcc);
            ensure!(agrees, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the image's format is not DRM's {name}");
        }
        let (tiling, plane_offset) = self.tiling(&image, plane, pitches)?;
        match tiling {
            Tiling::Linear(layout) => image.layout = layout.unwrap_or(image.layout),
            _ => ensure!(pitches.is_none(), CL_INVALID_IMAGE_DESCRIPTOR, "only a linear image has pitches"),
        }
        let source = self.source(plane_offset)?;
        let image = Mem::external_image(context, flags, image, (&source, &tiling), self.slots.clone())?;
        Ok(self.finish(image))
    }

    /// The plane of a multi-planar image that `image` is to be, if any.
    fn plane(&self, image: &Image) -> Result<Option<Plane>> {
        let index = self.narrow(CL_MEM_PLANE_CLUTCH)?;
        let plane =
            match (&self.handle, self.narrow(CL_MEM_PLANAR_FORMAT_CLUTCH)?, self.narrow(CL_MEM_DRM_FOURCC_CLUTCH)?) {
                (Some((HandleType::DmaBuf, _)), Some(_), _) => {
                    bail!(CL_INVALID_PROPERTY, "a dma-buf's format is stated by CL_MEM_DRM_FOURCC_CLUTCH")
                }
                (_, Some(format), _) => Some(Plane::of_vulkan(format, index.unwrap_or(0))?),
                (_, None, Some(fourcc)) => Plane::of_drm(fourcc, index.unwrap_or(0))?,
                (_, None, None) => None,
            };
        let Some(format) = plane.and_then(|plane| plane.format()) else {
            ensure!(index.is_none(), CL_INVALID_PROPERTY, "a plane is chosen, and no multi-planar format is stated");
            return Ok(None);
        };
        ensure!(
            image.format.vulkan == format.vulkan,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "that plane is an image of {}",
            clutch_names::image_format(format.order, format.channel_type)
        );
        let is_flat = matches!(image.shape, ImageShape::D2 | ImageShape::D2Array);
        ensure!(is_flat, CL_INVALID_IMAGE_DESCRIPTOR, "a plane is a 2D image, or an array of those");
        Ok(plane)
    }

    /// The tiling, and an offset that adds to the allocation's.
    fn tiling(&self, image: &Image, part: Option<Plane>, pitches: Option<Layout>) -> Result<(Tiling, u64)> {
        let value = |name: cl_uint| self.properties.value(name);
        let plane = |index: cl_uint| {
            let offset = value(CL_MEM_DRM_PLANE_OFFSET_CLUTCH + 2 * index).unwrap_or(0);
            Some((offset, value(CL_MEM_DRM_PLANE_PITCH_CLUTCH + 2 * index)?))
        };
        let planes: Vec<_> = (0..MAX_PLANES).map_while(plane).collect();
        let beyond = CL_MEM_DRM_PLANE_OFFSET_CLUTCH + 2 * planes.len() as cl_uint..DRM_PARAMETERS.end;
        let is_whole = beyond.into_iter().all(|name| value(name).is_none());
        ensure!(is_whole, CL_INVALID_PROPERTY, "plane {} has no pitch", planes.len());

        let planes = match part {
            None => planes,
            Some(part) if value(CL_MEM_PLANAR_FORMAT_CLUTCH).is_some() => {
                let is_optimal = value(CL_MEM_TILING_CLUTCH).is_none_or(|tiling| tiling == CL_TILING_OPTIMAL_CLUTCH);
                ensure!(is_optimal, CL_INVALID_PROPERTY, "a linear image's plane is imported by its offset and pitch");
                return Ok((Tiling::Plane(part), 0));
            }
            // Such a plane is laid out as an image of its own with the same modifier.
            Some(part) => (part.pick(&planes))
                .ok_or_else(|| error!(CL_INVALID_PROPERTY, "each of the frame's planes needs its offset and pitch"))?,
        };
        Ok(match (value(CL_MEM_TILING_CLUTCH), value(CL_MEM_DRM_MODIFIER_CLUTCH), planes.as_slice()) {
            (None, None, []) => (self.unstated_tiling(pitches), 0),
            (None | Some(CL_TILING_LINEAR_CLUTCH), None | Some(Tiling::LINEAR_MODIFIER), []) => {
                (Tiling::Linear(pitches), 0)
            }
            (None | Some(CL_TILING_LINEAR_CLUTCH), None | Some(Tiling::LINEAR_MODIFIER), &[(offset, row_pitch)]) => {
                (Tiling::Linear(Some(image_pitches::pitches(image, row_pitch, 0)?)), offset)
            }
            (Some(CL_TILING_OPTIMAL_CLUTCH), None, []) => (Tiling::Optimal, 0),
            (None, Some(modifier), [_, ..]) => (Tiling::Drm { modifier, planes }, 0),
            _ => bail!(CL_INVALID_PROPERTY, "the tiling, the DRM modifier and the planes do not describe one layout"),
        })
    }

    /// Khronos's extension leaves the layout of an image with no pitch to the driver. Programs that give none export
    /// Vulkan's usual tiling, which is what NVIDIA's OpenCL takes it for.
    fn unstated_tiling(&self, pitches: Option<Layout>) -> Tiling {
        let (tiling, guess) = match (&self.handle, pitches) {
            (None, _) => return Tiling::Optimal,
            (Some((HandleType::DmaBuf, _)), _) => (Tiling::Linear(pitches), "linear, since it is a dma-buf"),
            (Some(_), Some(_)) => (Tiling::Linear(pitches), "linear, since it has a pitch"),
            (Some(_), None) => (Tiling::Optimal, "optimal, since it has no pitch"),
        };
        tracing::info!("guessing that an imported image's tiling is {guess}. CL_MEM_TILING_CLUTCH states it");
        tiling
    }

    /// The value of a property that Vulkan or DRM has in 32 bits.
    fn narrow(&self, name: cl_uint) -> Result<Option<u32>> {
        let narrow =
            |value| u32::try_from(value).map_err(|_| error!(CL_INVALID_PROPERTY, "{} is {value:#x}", named(name)));
        self.properties.value(name).map(narrow).transpose()
    }

    fn source(&self, plane_offset: u64) -> Result<Source<'_>> {
        let Some((handle_type, fd)) = &self.handle else { return Ok(Source::Exportable) };
        let parameters = Parameters {
            allocation_bytes: self.properties.value(CL_MEM_ALLOCATION_SIZE_CLUTCH),
            memory_type: self.narrow(CL_MEM_MEMORY_TYPE_CLUTCH)?,
            dedicated: self.narrow(CL_MEM_DEDICATED_CLUTCH)?.map(|flag| flag != CL_FALSE),
            offset: self.properties.value(CL_MEM_ALLOCATION_OFFSET_CLUTCH).unwrap_or(0).saturating_add(plane_offset),
            usage: self.narrow(CL_MEM_USAGE_CLUTCH)?,
            create_flags: self.narrow(CL_MEM_CREATE_FLAGS_CLUTCH)?,
        };
        Ok(Source::Import(Import { fd: fd.borrow()?, handle_type: *handle_type, parameters }))
    }

    fn finish(self, mem: Mem) -> Mem {
        if let Some((_, fd)) = self.handle {
            fd.close();
        }
        mem
    }
}

/// The answer to the query for one of [`VULKAN_PARAMETERS`].
pub fn export_parameter(mem: &Mem, name: cl_mem_info) -> Result<cl_ulong> {
    let parameters = mem.export_parameters()?;
    let value = match name {
        CL_MEM_ALLOCATION_SIZE_CLUTCH => parameters.allocation_bytes,
        CL_MEM_ALLOCATION_OFFSET_CLUTCH => Some(parameters.offset),
        CL_MEM_MEMORY_TYPE_CLUTCH => parameters.memory_type.map(u64::from),
        CL_MEM_DEDICATED_CLUTCH => parameters.dedicated.map(u64::from),
        CL_MEM_TILING_CLUTCH => Some(mem.image().map_or(CL_TILING_LINEAR_CLUTCH, |_| CL_TILING_OPTIMAL_CLUTCH)),
        CL_MEM_USAGE_CLUTCH => parameters.usage.map(u64::from),
        CL_MEM_CREATE_FLAGS_CLUTCH => parameters.create_flags.map(u64::from),
        _ => None,
    };
    value.ok_or_else(|| error!(CL_INVALID_VALUE, "{} is not a parameter of this object", named(name)))
}

/// The types of external memory that all of these devices import.
pub fn handle_types<'a>(devices: impl Iterator<Item = &'a Device> + Clone) -> Vec<cl_uint> {
    let is_common = |kind| devices.clone().all(|device| device.check_imports_memory(kind).is_ok());
    HANDLE_TYPES.iter().filter(|(_, kind)| is_common(*kind)).map(|(name, _)| *name).collect()
}

#[entry_point(clExportMemObjectCLUTCH)]
fn export_mem_object(mem: Handle<Mem>, fd: Out<cl_int>) -> Result<()> {
    let mem = mem.get()?;
    ensure!(!fd.is_null(), CL_INVALID_VALUE, "fd is null");
    fd.set(mem.export()?.into_raw_fd());
    Ok(())
}

fn hand_over(enqueue: Enqueue, objects: List<Handle<Mem>>, command: cl_command_type, turn: Turn) -> Result<()> {
    let with_home = |&handle: &Handle<Mem>| {
        let mem = handle.get()?;
        let Some(External::Acquired { home, slots }) = &mem.storage.external else {
            bail!(CL_INVALID_MEM_OBJECT, "{handle:?} was made from neither an external handle nor a Vulkan object");
        };
        ensure!(
            mem.video.is_none(),
            CL_INVALID_MEM_OBJECT,
            "{handle:?} is a plane of VA-API's, which has its own calls"
        );
        let is_for_queue = Arc::ptr_eq(&mem.context, &enqueue.queue.context) && slots.contains(&enqueue.queue.slot);
        ensure!(is_for_queue, CL_INVALID_COMMAND_QUEUE, "{handle:?} was not made for the queue's context and device");
        Ok((*home, mem))
    };
    let objects = objects.optional("mem_objects")?.iter().map(with_home).collect::<Result<_>>()?;
    enqueue.check_wait_list_has_not_failed()?;
    let handover = ExternalHandover::new(enqueue.queue.slot, turn, objects);
    if !handover.leaves_fences() {
        return enqueue.submit(command, Command::External(handover));
    }
    // The other side may submit its work as soon as the call returns.
    let event = enqueue.queue.enqueue(command, Command::External(handover), &enqueue.wait_list);
    event.precede_other_side(Until::Recorded)?;
    enqueue.conclude_sharing(event)
}

#[entry_point(clEnqueueAcquireExternalMemObjectsKHR)]
fn enqueue_acquire_external_mem_objects(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    hand_over(enqueue, objects, CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR, Turn::Acquire)
}

#[entry_point(clEnqueueReleaseExternalMemObjectsKHR)]
fn enqueue_release_external_mem_objects(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    hand_over(enqueue, objects, CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR, Turn::Release)
}
