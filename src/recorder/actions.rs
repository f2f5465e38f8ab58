//! A command as the file's actions.
//!
//! What OpenCL has no single call for, such as a copy out of an image that lies in a buffer, is captured as a write of
//! its result.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use clutch_capture_format::{self as file, Action, Element, Shape, Span, Step};
use clutch_compiler::abi::ArgKind;
use clutch_vulkan::Extent;

use super::describe;
use super::describe::Sharing;
use super::objects::Objects;
use crate::runtime::command::handover::Turn;
use crate::runtime::command::{Command, Execution, Launch, Transfer};
use crate::runtime::kernel::Arg;
use crate::runtime::memory::Mem;
use crate::runtime::storage::{Corner, Region, Storage};

/// Whether the command changes what the host cannot set: a pipe, or a program's own variables. Such a command goes
/// into the set-up even if its frame is not wanted.
pub fn has_hidden_state(command: &Command) -> bool {
    let Command::Launch(launch) = command else { return false };
    let entry = &launch.plan.entry;
    let has_pipes = entry.info().args.iter().any(|arg| matches!(arg.kind, ArgKind::Pipe { .. }));
    has_pipes || entry.program.executable.data().global_bytes > 0
}

/// Brings in the objects that a command needs, and returns the actions that are known before it runs.
pub fn before(objects: &mut Objects, command: &Command, on: &Execution<'_>) -> io::Result<Vec<Action>> {
    let action = match command {
        Command::Read(Transfer { region: source, extent, .. }) => Some(read(objects, source, *extent)?),
        Command::Write(Transfer { host: source, region: target, extent, .. }) => {
            let is_whole = extent.bytes() == objects.whole(&target.storage).1.bytes();
            let span = if is_whole { objects.span_to_set(target, *extent) } else { objects.span(target, *extent) };
            Some(Action::Write(span?, objects.store.host(source, *extent)?))
        }
        Command::Copy { source: (source, source_extent), target: (target, target_extent) } => {
            let spans = (objects.span(source, *source_extent)?, objects.span(target, *target_extent)?);
            let element = element(objects, source, *source_extent);
            if target.storage.is_buffer() {
                objects.stored(&target.storage).elements.set(bytes(target, *target_extent), element);
            }
            copy(spans)
        }
        Command::Fill { target, extent, pattern } => {
            let Span { object, origin: [offset, ..], region: [bytes, ..], shape } = objects.span(target, *extent)?;
            (shape == Shape::Linear).then(|| Action::Fill { buffer: object, offset, bytes, pattern: pattern.to_vec() })
        }
        Command::Launch(launch @ Launch { plan, recipe, args, .. }) => {
            let (kernel, range) = (plan.entry.info(), &plan.range);
            let recipe = recipe.as_ref().ok_or_else(|| io::Error::other("a kernel's program was not kept"))?;
            let reached = behind_pointers(objects, launch);
            reached.iter().try_for_each(|storage| objects.storage(storage).map(drop))?;
            if let Some(index) = stray_pointer(launch, on) {
                let why = format!("argument {index} of {} points outside the memory that it reaches", kernel.name);
                objects.store.writer.step(&Step::Gap(why))?;
            }
            let args = args.iter().zip(&kernel.args).map(|(arg, declared)| {
                let stored = argument(objects, arg, on)?;
                if let (Some(storage), ArgKind::Global { read_only: false }) = (storage_of(arg, on), declared.kind) {
                    let reach = match (arg, &stored) {
                        (Arg::Mem(mem), _) => mem.offset..mem.offset + mem.bytes,
                        (_, file::Arg::Pointer { offset, .. }) => *offset..u64::MAX,
                        _ => 0..0,
                    };
                    objects.stored(&storage).elements.set(reach, describe::pointee(declared));
                }
                Ok(stored)
            });
            Some(Action::Launch(file::Launch {
                args: args.collect::<io::Result<_>>()?,
                program: objects.program(recipe)?,
                kernel: kernel.name.clone(),
                dimensions: range.dimensions,
                offset: range.offset,
                global: range.global,
                local: describe::local_size(kernel, range),
            }))
        }
        _ => {
            let released = handed_over(command, Turn::Release);
            return released.iter().map(Mem::whole).map(|(region, extent)| read(objects, &region, extent)).collect();
        }
    };
    Ok(action.into_iter().collect())
}

/// The actions that show only once the command has run. `is_described` says whether [`before`] gave any.
pub fn after(objects: &mut Objects, command: &Command, is_described: bool) -> io::Result<Vec<Action>> {
    let mut actions = Vec::new();
    let written: Vec<&Arc<Storage>> = match command {
        Command::Copy { target: (target, extent), .. }
        | Command::Fill { target, extent, .. }
        | Command::Write(Transfer { region: target, extent, .. }) => {
            if !is_described {
                actions.push(result(objects, target, *extent)?);
            }
            vec![&target.storage]
        }
        Command::Launch(launch @ Launch { args, .. }) => {
            for storage in behind_pointers(objects, launch) {
                let last_seen = objects.stored(&storage).last_seen.clone();
                let read = read_if_shared(objects, &storage)?;
                actions.extend(read.filter(|_| objects.stored(&storage).last_seen != last_seen));
            }
            args.iter().filter_map(|arg| if let Arg::Mem(mem) = arg { Some(&mem.storage) } else { None }).collect()
        }
        _ => {
            for (region, extent) in handed_over(command, Turn::Acquire).iter().map(Mem::whole) {
                if extent != objects.whole(&region.storage).1 {
                    objects.storage(&region.storage)?;
                }
                actions.push(result(objects, &region, extent)?);
            }
            Vec::new()
        }
    };
    for storage in written {
        actions.extend(read_if_shared(objects, storage)?);
    }
    Ok(actions)
}

/// No call tells when the program looks at memory that is always shared, so what a command leaves there counts as read.
fn read_if_shared(objects: &mut Objects, storage: &Arc<Storage>) -> io::Result<Option<Action>> {
    if objects.stored(storage).sharing != Sharing::Always {
        return Ok(None);
    }
    let (region, extent) = objects.whole(storage);
    let (span, data) = (objects.span_to_set(&region, extent)?, objects.store.device(&region, extent)?);
    objects.stored(storage).last_seen = Some(data.clone());
    Ok(Some(Action::Read(span, data, element(objects, &region, extent))))
}

/// The storages that a launch names by address, and those of the host that it may reach by pointers in memory.
fn behind_pointers(objects: &mut Objects, launch: &Launch) -> Vec<Arc<Storage>> {
    let follows = launch.plan.grid.variant.shader.follows_stored_pointers;
    let mut storages = if follows { objects.host_allocations() } else { Vec::new() };
    storages.extend(launch.indirect.iter().cloned());
    storages
}

/// An argument that points into no allocation, where the program has named others that the kernel may reach from there.
fn stray_pointer(launch: &Launch, on: &Execution<'_>) -> Option<usize> {
    let is_stray = |arg| matches!(arg, &Arg::Address(1..)) && storage_of(arg, on).is_none();
    let is_argument =
        |named| launch.args.iter().filter_map(|arg| storage_of(arg, on)).any(|it| Arc::ptr_eq(&it, named));
    launch.args.iter().position(is_stray).filter(|_| !launch.indirect.iter().all(is_argument))
}

fn handed_over(command: &Command, wanted: Turn) -> Vec<Arc<Mem>> {
    command.handed_over().filter(|(turn, _)| *turn == wanted).map_or(Vec::new(), |(_, objects)| objects)
}

fn read(objects: &mut Objects, source: &Region, extent: Extent) -> io::Result<Action> {
    let span = objects.span(source, extent)?;
    Ok(Action::Read(span, objects.store.device(source, extent)?, element(objects, source, extent)))
}

fn element(objects: &mut Objects, region: &Region, extent: Extent) -> Element {
    objects.stored(&region.storage).elements.get(&bytes(region, extent))
}

/// The range of a buffer in which a box lies. All of an image holds the same.
fn bytes(region: &Region, extent: Extent) -> Range<u64> {
    match region.corner {
        Corner::Bytes(layout) => layout.offset..layout.end(extent).unwrap_or(u64::MAX),
        Corner::Texels(_) => 0..u64::MAX,
    }
}

/// The write that leaves a box as it is now. The rest of its storage is up to date in the file.
fn result(objects: &mut Objects, target: &Region, extent: Extent) -> io::Result<Action> {
    let span = objects.span_to_set(target, extent)?;
    Ok(Action::Write(span, objects.store.device(target, extent)?))
}

/// The copy, if one of OpenCL's calls makes it.
fn copy((source, target): (Span, Span)) -> Option<Action> {
    let has_call = match (source.shape, target.shape) {
        (Shape::Linear | Shape::Texels, Shape::Linear | Shape::Texels) => true,
        (Shape::Rect { .. }, Shape::Rect { .. }) => source.object != target.object || source.shape == target.shape,
        (Shape::Rect { .. }, Shape::Linear) | (Shape::Linear, Shape::Rect { .. }) => source.object != target.object,
        _ => false,
    };
    has_call.then_some(Action::Copy { source, target })
}

fn storage_of(arg: &Arg<Arc<Mem>>, on: &Execution<'_>) -> Option<Arc<Storage>> {
    match arg {
        Arg::Mem(mem) => Some(mem.storage.clone()),
        Arg::Address(address) => on.context.addresses.find(on.slot, *address),
        _ => None,
    }
}

fn argument(objects: &mut Objects, arg: &Arg<Arc<Mem>>, on: &Execution<'_>) -> io::Result<file::Arg> {
    Ok(match (arg, storage_of(arg, on)) {
        (Arg::Value(bytes), _) => file::Arg::Value(bytes.to_vec()),
        (Arg::Mem(mem), _) => file::Arg::Memory(objects.mem(mem)?),
        (Arg::Address(address), Some(storage)) => {
            let start = on.context.addresses.publish(&storage, on.slot);
            let offset = address - start.map_err(|error| io::Error::other(error.message.clone()))?;
            file::Arg::Pointer { buffer: objects.storage(&storage)?, offset }
        }
        // It leads to no allocation, unless it is a [`stray_pointer`].
        (Arg::Address(_), None) => file::Arg::Null,
        // Drivers before OpenCL 3.1 refuse a size of 0.
        (&Arg::Local { bytes }, _) => file::Arg::Local { bytes: bytes.max(1) },
        (&Arg::Sampler(state), _) => describe::sampler(state),
    })
}
