//! What a pointer in a command leads to: shared virtual memory, unified shared memory, or the host's own.

use clutch_vulkan::{Extent, Layout};

use super::prelude::*;
use crate::runtime::storage::usm::Home;
use crate::runtime::storage::{Corner, HostRegion, Region, Slot};

/// The `size` bytes at `pointer` for a command of the device in `slot`, unless they are only host memory to it.
pub fn region(context: &Context, slot: Slot, pointer: HostPtr, size: u64) -> Result<Option<Region>> {
    ensure!(!pointer.is_null(), CL_INVALID_VALUE, "the pointer is null");
    let check_fits = |room: u64| {
        ensure!(size <= room, CL_INVALID_VALUE, "{size} bytes at {pointer:?} run past their allocation");
        Ok(())
    };
    if let Some((block, offset)) = context.svm.find(pointer.address(), 1) {
        return check_fits(block.host.bytes() - offset).map(|()| Some(block.region(offset, size)));
    }
    let Some(allocation) = context.usm.find(pointer.address()) else { return Ok(None) };
    check_fits(allocation.request.bytes - (pointer.address() - allocation.address))?;
    match allocation.home() {
        home if home.slots().contains(&slot) => {}
        Home::Host(_) => return Ok(None),
        Home::Device(_) => context.usm.note_traveller(&allocation),
    }
    Ok(Some(allocation.region(pointer.address(), size)))
}

/// Whether `pointer` is in a device allocation, which the host cannot touch.
fn is_on_device(context: &Context, pointer: HostPtr) -> bool {
    let allocation = context.usm.is_in_use().then(|| context.usm.find(pointer.address())).flatten();
    allocation.is_some_and(|allocation| matches!(allocation.home(), Home::Device(_)))
}

/// Checks the pointer of a call that works only on the host's memory.
pub fn check_on_host(context: &Context, pointer: HostPtr, code: cl_int) -> Result<()> {
    ensure!(
        !is_on_device(context, pointer),
        code,
        "{pointer:?} is in a device allocation, which the host cannot touch"
    );
    Ok(())
}

/// A box at `pointer` if that is in a device allocation, for a call that takes any other pointer for the host's.
pub fn device_box(queue: &Queue, pointer: HostPtr, layout: Layout, extent: Extent) -> Result<Option<Region>> {
    let Some(end) = layout.end(extent).filter(|_| is_on_device(&queue.context, pointer)) else { return Ok(None) };
    let mut found = region(&queue.context, queue.slot, pointer, end)?;
    if let Some(Region { corner: Corner::Bytes(start), .. }) = &mut found {
        *start = layout.at([start.offset, 0, 0]);
    }
    Ok(found)
}

pub fn copy(context: &Context, slot: Slot, source: HostPtr, target: HostPtr, size: u64) -> Result<Command> {
    let (from, to) = (region(context, slot, source, size)?, region(context, slot, target, size)?);
    ensure!(source.address().abs_diff(target.address()) >= size, CL_MEM_COPY_OVERLAP, "source and destination overlap");
    let (source, target) = (HostRegion::linear(source.memory(size)?), HostRegion::linear(target.memory(size)?));
    let extent = Extent::linear(size);
    Ok(match (from, to) {
        _ if size == 0 => Command::Marker,
        (Some(from), Some(to)) => Command::copy(from, to, extent),
        (Some(from), None) => Command::read(from, target, extent),
        (None, Some(to)) => Command::write(source, to, extent),
        (None, None) => Command::HostCopy { source, target, extent },
    })
}
