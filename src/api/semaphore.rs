//! `cl_khr_semaphore`, `cl_khr_external_semaphore`, and `cl_clutch_timeline_semaphore`, whose names are its header's.

use std::os::fd::IntoRawFd;

use clutch_vulkan::SemaphoreHandle;
use clutch_vulkan::vk::{self, Handle as _};

use super::entry::Subject;
use super::handle::reference_count;
use super::prelude::*;
use super::properties::{Fd, PropertyList};
use crate::runtime::semaphore::{self, Operand, Reach, Semaphore, SemaphoreType};

const CL_SEMAPHORE_TYPE_TIMELINE_CLUTCH: cl_semaphore_type_khr = 0x434C_0030;
const CL_SEMAPHORE_INITIAL_VALUE_CLUTCH: cl_properties = 0x434C_0031;
const CL_SEMAPHORE_SIGNALS_COME_FIRST_CLUTCH: cl_properties = 0x434C_0032;
/// Of `cl_clutch_vulkan_device`.
const CL_SEMAPHORE_VULKAN_HANDLE_CLUTCH: cl_properties = 0x434C_0041;
const TIMELINE_PROPERTIES: [cl_properties; 2] =
    [CL_SEMAPHORE_INITIAL_VALUE_CLUTCH, CL_SEMAPHORE_SIGNALS_COME_FIRST_CLUTCH];

/// Binary and timeline, in this order.
pub const TYPES: [cl_semaphore_type_khr; 2] = [CL_SEMAPHORE_TYPE_BINARY_KHR, CL_SEMAPHORE_TYPE_TIMELINE_CLUTCH];

const HANDLE_TYPES: [(cl_external_semaphore_handle_type_khr, SemaphoreHandle); 2] = [
    (CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR, SemaphoreHandle::OpaqueFd),
    (CL_SEMAPHORE_HANDLE_SYNC_FD_KHR, SemaphoreHandle::SyncFd),
];

/// The name is both a property and a query.
const EXPORT_HANDLE_TYPES: cl_semaphore_info_khr = CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR as cl_semaphore_info_khr;

impl Subject for Semaphore {
    fn context(handle: Handle<Self>) -> Option<Arc<Context>> {
        handle.get().ok().map(|semaphore| semaphore.context.clone())
    }
}

/// The handle type as which a semaphore can be exported.
fn export_type(semaphore: &Semaphore) -> Option<cl_external_semaphore_handle_type_khr> {
    HANDLE_TYPES.iter().find(|&&(_, kind)| semaphore.reach == Reach::Exportable(kind)).map(|&(name, _)| name)
}

/// The types of external semaphore that all of these devices import and export.
pub fn handle_types<'a>(devices: impl Iterator<Item = &'a Device> + Clone) -> Vec<cl_uint> {
    let is_common = |kind| devices.clone().all(|device| device.check_shares_semaphores(kind).is_ok());
    HANDLE_TYPES.iter().filter(|(_, kind)| is_common(*kind)).map(|(name, _)| *name).collect()
}

fn semaphore_type(properties: &PropertyList) -> Result<SemaphoreType> {
    let kind = properties.value(CL_SEMAPHORE_TYPE_KHR);
    let kind = kind.ok_or_else(|| error!(CL_INVALID_VALUE, "the properties lack CL_SEMAPHORE_TYPE_KHR"))?;
    let [initial_value, come_first] = TIMELINE_PROPERTIES.map(|name| properties.value(name));
    if kind == u64::from(CL_SEMAPHORE_TYPE_BINARY_KHR) {
        ensure!(
            initial_value.or(come_first).is_none(),
            CL_INVALID_PROPERTY,
            "a property is only for timeline semaphores"
        );
        return Ok(SemaphoreType::Binary);
    }
    ensure!(
        kind == u64::from(CL_SEMAPHORE_TYPE_TIMELINE_CLUTCH),
        CL_INVALID_PROPERTY,
        "{kind:#x} is not a semaphore type"
    );
    ensure!(come_first <= Some(1), CL_INVALID_PROPERTY, "CL_SEMAPHORE_SIGNALS_COME_FIRST_CLUTCH is not a boolean");
    Ok(SemaphoreType::Timeline { initial_value: initial_value.unwrap_or(0), signals_come_first: come_first == Some(1) })
}

#[entry_point(clCreateSemaphoreWithPropertiesKHR)]
fn create_semaphore_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_semaphore_properties_khr>,
) -> Result<Handle<Semaphore>> {
    let context = context.get()?;
    let handle_type = |name: cl_properties| HANDLE_TYPES.iter().find(|&&(known, _)| name == u64::from(known));
    let properties = PropertyList::read(
        properties,
        |name| {
            [CL_SEMAPHORE_TYPE_KHR.into(), CL_SEMAPHORE_VULKAN_HANDLE_CLUTCH].contains(&name)
                || TIMELINE_PROPERTIES.contains(&name)
                || handle_type(name).is_some()
        },
        &[CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR.into(), CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR],
    )?;
    let kind = semaphore_type(&properties)?;

    let has_list = properties.list(CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR).is_some();
    let slot = match properties.slots(CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR, &context)?[..] {
        [slot] => slot,
        _ if has_list => bail!(CL_INVALID_DEVICE, "a semaphore has only one device"),
        _ => bail!(CL_INVALID_PROPERTY, "the context has several devices, and the properties name none"),
    };

    let import = properties.handle(&HANDLE_TYPES)?;
    let reach = match (&import, properties.list(CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR)) {
        (Some(_), Some(_)) => bail!(CL_INVALID_OPERATION, "an imported semaphore cannot be exported"),
        (Some((kind, _)), None) => Reach::Imported(*kind),
        (None, None | Some([])) => Reach::Private,
        (None, Some(&[name])) => match handle_type(name) {
            Some(&(_, kind)) => Reach::Exportable(kind),
            None => bail!(CL_INVALID_PROPERTY, "{} is not a semaphore handle type", named(name)),
        },
        (None, Some(_)) => bail!(CL_INVALID_VALUE, "a semaphore can be exported as only one handle type"),
    };
    let lent = properties.value(CL_SEMAPHORE_VULKAN_HANDLE_CLUTCH).map(vk::Semaphore::from_raw);
    ensure!(
        lent.is_none() || reach == Reach::Private,
        CL_INVALID_PROPERTY,
        "a lent semaphore is neither imported nor exported"
    );
    let reach = lent.map_or(reach, Reach::Lent);
    let has_payload = matches!(reach, Reach::Imported(_) | Reach::Lent(_));
    let has_two_values = has_payload && properties.value(CL_SEMAPHORE_INITIAL_VALUE_CLUTCH).is_some();
    ensure!(!has_two_values, CL_INVALID_PROPERTY, "a semaphore that Vulkan has made takes no initial value");
    if let Reach::Imported(handle) | Reach::Exportable(handle) = reach {
        let fits = kind == SemaphoreType::Binary || handle == SemaphoreHandle::OpaqueFd;
        ensure!(fits, CL_INVALID_PROPERTY, "a sync file holds one signal, and cannot be a timeline semaphore");
        context.devices[slot].check_shares_semaphores(handle)?;
    }
    let fd = match &import {
        Some((SemaphoreHandle::OpaqueFd, fd)) => Some(fd.borrow()?),
        Some((SemaphoreHandle::SyncFd, fd)) => fd.borrow_sync_file()?,
        None => None,
    };
    let semaphore = Semaphore::new(context, slot, properties.words, (kind, reach), fd)?;
    if let Some((_, fd)) = import {
        fd.close();
    }
    Ok(Handle::give(Arc::new(semaphore)))
}

#[entry_point(clReImportSemaphoreSyncFdKHR)]
fn reimport_semaphore_sync_fd(
    semaphore: Handle<Semaphore>,
    properties: Properties<cl_semaphore_reimport_properties_khr>,
    fd: cl_int,
) -> Result<()> {
    let (semaphore, fd) = (semaphore.get()?, Fd(fd));
    let was_imported = semaphore.reach == Reach::Imported(SemaphoreHandle::SyncFd);
    ensure!(was_imported, CL_INVALID_SEMAPHORE_KHR, "the semaphore was not made from a sync file");
    PropertyList::read(properties, |_| false, &[])?;
    semaphore.import_sync_file(fd.borrow_sync_file()?)?;
    fd.close();
    Ok(())
}

#[entry_point(clGetSemaphoreHandleForTypeKHR)]
fn get_semaphore_handle_for_type(
    semaphore: Handle<Semaphore>,
    device: Handle<Device>,
    handle_type: cl_external_semaphore_handle_type_khr,
    handle: Info,
) -> Result<Answered> {
    let semaphore = semaphore.get()?;
    let slot = semaphore.context.slot(&device.get()?)?;
    ensure!(slot == semaphore.slot, CL_INVALID_DEVICE, "the semaphore is of another device");
    let is_exportable = export_type(&semaphore) == Some(handle_type);
    ensure!(is_exportable, CL_INVALID_VALUE, "the semaphore was not made to be exported as {}", named(handle_type));
    // An export may take the signal, so it happens only if the application has room for the result.
    let fd = if handle.room_for::<cl_int>().is_some_and(|room| room > 0) { semaphore.export()? } else { None };
    handle.value::<cl_int>(fd.map_or(-1, IntoRawFd::into_raw_fd))
}

#[entry_point(clRetainSemaphoreKHR)]
fn retain_semaphore(semaphore: Handle<Semaphore>) -> Result<()> {
    semaphore.retain()
}

#[entry_point(clReleaseSemaphoreKHR)]
fn release_semaphore(semaphore: Handle<Semaphore>) -> Result<()> {
    semaphore.release()
}

#[entry_point(clGetSemaphoreInfoKHR)]
fn get_semaphore_info(semaphore: Handle<Semaphore>, name: cl_semaphore_info_khr, info: Info) -> Result<Answered> {
    let semaphore = semaphore.get()?;
    match name {
        CL_SEMAPHORE_CONTEXT_KHR => info.value(Handle::of(&semaphore.context)),
        CL_SEMAPHORE_REFERENCE_COUNT_KHR => info.value(reference_count(&semaphore)),
        CL_SEMAPHORE_PROPERTIES_KHR => info.list(&semaphore.properties),
        CL_SEMAPHORE_TYPE_KHR => info.value::<cl_semaphore_type_khr>(TYPES[usize::from(semaphore.is_timeline())]),
        CL_SEMAPHORE_PAYLOAD_KHR => info.value::<cl_semaphore_payload_khr>(semaphore.payload()?),
        CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR => info.value(Handle::of(&semaphore.context.devices[semaphore.slot])),
        EXPORT_HANDLE_TYPES => info.list(export_type(&semaphore).as_slice()),
        CL_SEMAPHORE_EXPORTABLE_KHR => info.flag(export_type(&semaphore).is_some()),
        _ => info.unknown(name),
    }
}

/// The semaphores of a command, each once, with the highest value that is given for it.
fn operands(
    enqueue: &Enqueue,
    handles: List<Handle<Semaphore>>,
    payloads: In<cl_semaphore_payload_khr>,
) -> Result<Vec<Operand>> {
    let checked = |(index, handle): (usize, &Handle<Semaphore>)| {
        let (semaphore, queue) = (handle.get()?, &enqueue.queue);
        ensure!(
            Arc::ptr_eq(&semaphore.context, &queue.context),
            CL_INVALID_CONTEXT,
            "{handle:?} is of another context"
        );
        ensure!(semaphore.slot == queue.slot, CL_INVALID_COMMAND_QUEUE, "{handle:?} is of another device");
        // For binary semaphores the list is ignored, and so may be anything.
        let value = if semaphore.is_timeline() { payloads.slice(index + 1).map(|list| list[index]) } else { Some(0) };
        Ok((semaphore, value.ok_or_else(|| error!(CL_INVALID_VALUE, "a timeline semaphore needs sema_payload_list"))?))
    };
    let mut operands = handles.required("sema_objects")?.iter().enumerate().map(checked).collect::<Result<Vec<_>>>()?;
    operands.sort_by_key(|(semaphore, value)| (Arc::as_ptr(semaphore), std::cmp::Reverse(*value)));
    operands.dedup_by(|(a, _), (b, _)| Arc::ptr_eq(a, b));
    enqueue.check_wait_list_has_not_failed()?;
    Ok(operands)
}

#[entry_point(clEnqueueWaitSemaphoresKHR)]
fn enqueue_wait_semaphores(
    queue: Handle<Queue>,
    objects: List<Handle<Semaphore>>,
    payloads: In<cl_semaphore_payload_khr>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.conclude(semaphore::wait(&enqueue.queue, &operands(&enqueue, objects, payloads)?, &enqueue.wait_list)?);
    Ok(())
}

#[entry_point(clEnqueueSignalSemaphoresKHR)]
fn enqueue_signal_semaphores(
    queue: Handle<Queue>,
    objects: List<Handle<Semaphore>>,
    payloads: In<cl_semaphore_payload_khr>,
    wait_list: List<Handle<Event>>,
    event: EventOut,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let operands = operands(&enqueue, objects, payloads)?;
    let event = semaphore::signal(&enqueue.queue, &operands, &enqueue.wait_list)?;
    if operands.iter().any(|(semaphore, _)| semaphore.reach != Reach::Private) {
        return enqueue.conclude_sharing(event);
    }
    enqueue.conclude(event);
    Ok(())
}
