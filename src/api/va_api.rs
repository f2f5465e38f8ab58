//! `cl_intel_va_api_media_sharing`: the planes of VA-API's surfaces as images.

use std::os::fd::AsFd;

use clutch_names::va_api::*;
use clutch_va_api::{Display, Plane};
use clutch_vulkan::{Format, HandleType, Import, Parameters, Tiling};

use super::image::{Desc, describe};
use super::memory_checks::{HOST_ACCESS, KERNEL_ACCESS, check_flags};
use super::params::distinct_pairs;
use super::prelude::*;
use super::{image_pitches, platform};
use crate::runtime::command::handover::{ExternalHandover, Turn};
use crate::runtime::device::VA_API_SHARING;
use crate::runtime::memory::external::Source;
use crate::runtime::platform::Platform;
use crate::runtime::queue::event::Until;
use crate::runtime::storage::External;
use crate::runtime::video::Video;

/// The display that a context's properties name, if any, and whether the application does the waiting.
pub fn in_properties(properties: &[cl_context_properties]) -> Result<Option<(usize, bool)>> {
    let pairs = distinct_pairs(properties, CL_INVALID_PROPERTY)?;
    let get = |wanted| pairs.iter().find(|[name, value]| *name == wanted && *value != 0).map(|[_, value]| *value);
    let has_user_sync = get(CL_CONTEXT_INTEROP_USER_SYNC).is_some();
    Ok(get(CL_CONTEXT_VA_API_DISPLAY_INTEL).map(|display| (display as usize, has_user_sync)))
}

/// Has a new context share with a display.
pub fn join(context: &mut Context, (display, has_user_sync): (usize, bool)) -> Result<()> {
    if let Some(device) = context.devices.iter().find(|device| !device.has_extension(VA_API_SHARING)) {
        bail!(CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL, "{} imports no dma-bufs", device.capabilities().name);
    }
    // SAFETY: the specification has the application pass a display, and keep it while it uses the surfaces.
    context.video = Some(Video::new(unsafe { Display::new(display) }?, has_user_sync));
    Ok(())
}

fn is_on(device: &Device, display: &Display) -> bool {
    display.node.is_some_and(|node| device.capabilities().drm_nodes.contains(&node))
}

#[entry_point(clGetDeviceIDsFromVA_APIMediaAdapterINTEL)]
fn get_device_ids_from_va_api_media_adapter(
    platform: Handle<Platform>,
    adapter_type: cl_uint,
    adapter: *mut c_void,
    set: cl_uint,
    devices: OutList<Handle<Device>>,
) -> Result<()> {
    let platform = platform::resolve(platform)?;
    ensure!(adapter_type == CL_VA_API_DISPLAY_INTEL, CL_INVALID_VALUE, "{} is no type of adapter", named(adapter_type));
    let is_set = matches!(set, CL_PREFERRED_DEVICES_FOR_VA_API_INTEL | CL_ALL_DEVICES_FOR_VA_API_INTEL);
    ensure!(is_set, CL_INVALID_VALUE, "{} is no set of devices", named(set));
    devices.check_wanted()?;
    // SAFETY: the specification has the application pass a display.
    let display = unsafe { Display::new(adapter.addr()) }.map_err(|cause| error!(CL_DEVICE_NOT_FOUND, "{cause}"))?;

    let mut found: Vec<_> = platform.devices().iter().filter(|device| device.has_extension(VA_API_SHARING)).collect();
    ensure!(!found.is_empty(), CL_DEVICE_NOT_FOUND, "no device imports dma-bufs");
    found.sort_by_key(|device| !is_on(device, &display));
    // Programs ask only for the preferred ones, so another device stands in if the display's own GPU is not among these.
    if set == CL_PREFERRED_DEVICES_FOR_VA_API_INTEL {
        found.truncate(1);
    }
    devices.fill(found.into_iter().map(Handle::of));
    Ok(())
}

#[entry_point(clCreateFromVA_APIMediaSurfaceINTEL)]
fn create_from_va_api_media_surface(
    context: Handle<Context>,
    flags: cl_mem_flags,
    surface: In<u32>,
    index: cl_uint,
) -> Result<Handle<Mem>> {
    let context = context.get()?;
    check_flags(flags)?;
    ensure!(flags & !(KERNEL_ACCESS | HOST_ACCESS) == 0, CL_INVALID_VALUE, "{flags:#x} has more than access flags");
    let Some(video) = &context.video else {
        bail!(CL_INVALID_VA_API_MEDIA_SURFACE_INTEL, "the context was not made with CL_CONTEXT_VA_API_DISPLAY_INTEL");
    };
    let id = surface.get().ok_or_else(|| error!(CL_INVALID_VA_API_MEDIA_SURFACE_INTEL, "surface is null"))?;
    let plane = video.display.plane(id, index)?;
    tracing::debug!("plane {index} of surface {id} has the modifier {:#x}, at {:?}", plane.modifier, plane.parts);
    let mut image = import(&context, flags, &plane, &video.display).map_err(|cause| match cause.code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY => cause,
        _ => error!(CL_INVALID_VA_API_MEDIA_SURFACE_INTEL, "cannot import surface {id}: {}", cause.message),
    })?;
    image.video = Some(video.link(&image.storage, (id, surface.address() as usize), index, plane.place()));
    Ok(Handle::give(Arc::new(image)))
}

fn import(context: &Arc<Context>, flags: cl_mem_flags, plane: &Plane, display: &Display) -> Result<Mem> {
    let order = if plane.channels == 1 { CL_R } else { CL_RG };
    let channel_type = if plane.sample_bytes == 1 { CL_UNORM_INT8 } else { CL_UNORM_INT16 };
    let format = Format::find(order, channel_type).expect("these four formats are in the table");
    let (mut image, _) = describe(context, flags, format, &Desc::flat(plane.size.map(u64::from)))?;
    let (tiling, offset) = match (plane.modifier, plane.parts.as_slice()) {
        (Tiling::LINEAR_MODIFIER, &[(offset, row_pitch)]) => {
            image.layout = image_pitches::pitches(&image, row_pitch, 0)?;
            (Tiling::Linear(Some(image.layout)), offset)
        }
        (modifier, parts) => (Tiling::Drm { modifier, planes: parts.to_vec() }, 0),
    };
    let parameters = Parameters { offset, ..Parameters::default() };
    let source = Source::Import(Import { fd: plane.dma_buf.as_fd(), handle_type: HandleType::DmaBuf, parameters });
    let mut slots: Vec<_> = (0..context.devices.len()).collect();
    slots.sort_by_key(|&slot| !is_on(&context.devices[slot], display));
    Mem::external_image(context, flags, image, (&source, &tiling), slots)
}

/// Gives the planes to the other side. `submit` enqueues the command, and is told whether Clutch must order that with the
/// rest of both sides' work.
fn hand_over(
    enqueue: Enqueue,
    objects: List<Handle<Mem>>,
    turn: Turn,
    submit: impl FnOnce(Enqueue, Command, bool) -> Result<()>,
) -> Result<()> {
    let video = enqueue.context().video.clone();
    let video = video.ok_or_else(|| error!(CL_INVALID_CONTEXT, "the queue's context has no VA-API display"))?;
    let planes =
        objects.optional("mem_objects")?.iter().map(|&handle| enqueue.mem(handle)).collect::<Result<Vec<_>>>()?;
    let links =
        planes.iter().map(|mem| mem.video_link().map_err(|cause| error!(CL_INVALID_MEM_OBJECT, "{}", cause.message)));
    let links = links.collect::<Result<Vec<_>>>()?;
    enqueue.check_wait_list_has_not_failed()?;

    let is_acquire = turn == Turn::Acquire;
    if is_acquire {
        links.iter().try_for_each(|link| link.await_surface())?;
    }
    video.set_acquired(&links, is_acquire)?;
    let with_home = |mem: &Arc<Mem>| match mem.storage.external {
        Some(External::Acquired { home, .. }) => (home, mem.clone()),
        _ => unreachable!("a plane is imported"),
    };
    let handover = ExternalHandover::new(enqueue.queue.slot, turn, planes.iter().map(with_home).collect());
    // After a failure, the application may make the same call again.
    submit(enqueue, Command::External(handover), !video.has_user_sync && !links.is_empty())
        .inspect_err(|_| _ = video.set_acquired(&links, !is_acquire))
}

#[entry_point(clEnqueueAcquireVA_APIMediaSurfacesINTEL)]
fn enqueue_acquire_va_api_media_surfaces(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    hand_over(Enqueue::new(queue, wait_list, event)?, objects, Turn::Acquire, |enqueue, command, must_order| {
        let event = enqueue.queue.enqueue(CL_COMMAND_ACQUIRE_VA_API_MEDIA_SURFACES_INTEL, command, &enqueue.wait_list);
        // All later commands of the queue follow, in or out of order.
        if must_order {
            enqueue.queue.enqueue(CL_COMMAND_BARRIER, Command::Marker, std::slice::from_ref(&event));
        }
        enqueue.conclude_sharing(event)
    })
}

#[entry_point(clEnqueueReleaseVA_APIMediaSurfacesINTEL)]
fn enqueue_release_va_api_media_surfaces(
    queue: Handle<Queue>,
    objects: List<Handle<Mem>>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    hand_over(Enqueue::new(queue, wait_list, event)?, objects, Turn::Release, |mut enqueue, command, must_order| {
        // It follows all earlier commands of the queue, in or out of order.
        if must_order {
            enqueue.wait_list.push(enqueue.queue.enqueue(CL_COMMAND_MARKER, Command::Marker, &[]));
        }
        let event = enqueue.queue.enqueue(CL_COMMAND_RELEASE_VA_API_MEDIA_SURFACES_INTEL, command, &enqueue.wait_list);
        // Later calls of VA-API must follow, and not every driver honours a dma-buf's fences.
        if must_order {
            event.precede_other_side(Until::Ended)?;
        }
        enqueue.conclude_sharing(event)
    })
}
