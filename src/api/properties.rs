//! The property lists of memory objects and semaphores, whose values may be lists, devices or file descriptors.

use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};

use super::prelude::*;
use crate::runtime::storage::Slot;

/// A checked list: each name is known, and occurs once.
#[derive(Default)]
pub struct PropertyList {
    /// With the final zero, as queries return them. Null gives none.
    pub words: Vec<cl_properties>,
    /// Each name, and where in `words` its value or its list lies.
    entries: Vec<(cl_properties, std::ops::Range<usize>)>,
}

impl PropertyList {
    /// A name in `lists` is followed by values up to a zero, and any other known one by a single value.
    pub fn read(
        properties: Properties<cl_properties>,
        is_single: impl Fn(cl_properties) -> bool,
        lists: &[cl_properties],
    ) -> Result<Self> {
        let mut list = Self::default();
        while let Some(name) = properties.word(list.words.len()) {
            list.words.push(name);
            if name == 0 {
                break;
            }
            ensure!(list.list(name).is_none(), CL_INVALID_PROPERTY, "the property {} is given twice", named(name));
            let (start, is_list) = (list.words.len(), lists.contains(&name));
            ensure!(
                is_list || is_single(name),
                CL_INVALID_PROPERTY,
                "{} is not a property of such an object",
                named(name)
            );
            let rest = (start..).map_while(|index| properties.word(index));
            let count = if is_list { rest.clone().take_while(|&word| word != 0).count() } else { 1 };
            list.words.extend(rest.take(count + usize::from(is_list)));
            list.entries.push((name, start..start + count));
        }
        Ok(list)
    }

    pub fn names(&self) -> impl Iterator<Item = cl_properties> {
        self.entries.iter().map(|(name, _)| *name)
    }

    pub fn list(&self, name: impl Into<cl_properties>) -> Option<&[cl_properties]> {
        let name = name.into();
        self.entries.iter().find(|(known, _)| *known == name).map(|(_, range)| &self.words[range.clone()])
    }

    pub fn value(&self, name: impl Into<cl_properties>) -> Option<cl_properties> {
        self.list(name)?.first().copied()
    }

    /// The slots of the devices that `name` lists, or else of all in the context.
    pub fn slots(&self, name: impl Into<cl_properties>, context: &Context) -> Result<Vec<Slot>> {
        let Some(devices) = self.list(name) else { return Ok((0..context.devices.len()).collect()) };
        ensure!(!devices.is_empty(), CL_INVALID_DEVICE, "the list of devices is empty");
        // SAFETY: the specification has the application list devices here.
        let device = |&address: &cl_properties| unsafe { Handle::<Device>::from_address(address as usize) }.get();
        devices.iter().map(|address| context.slot(&device(address)?)).collect()
    }

    /// The one external handle among the properties, if any. `types` pairs each property with what it means.
    pub fn handle<T: Copy>(&self, types: &[(cl_uint, T)]) -> Result<Option<(T, Fd)>> {
        // Programs widen a descriptor with or without its sign.
        let mut handles = types.iter().filter_map(|&(name, kind)| Some((kind, Fd(self.value(name)? as RawFd))));
        let first = handles.next();
        ensure!(handles.next().is_none(), CL_INVALID_PROPERTY, "there is more than one external handle");
        Ok(first)
    }
}

/// A file descriptor that the application offers for an import.
pub struct Fd(pub RawFd);

impl Fd {
    pub fn borrow(&self) -> Result<BorrowedFd<'_>> {
        // SAFETY: `F_GETFD` only looks the number up.
        let is_open = unsafe { libc::fcntl(self.0, libc::F_GETFD) } >= 0;
        ensure!(is_open, CL_INVALID_VALUE, "descriptor {} is not open", self.0);
        // SAFETY: it is open, and the application leaves it so during the call.
        Ok(unsafe { BorrowedFd::borrow_raw(self.0) })
    }

    /// Like [`Self::borrow`] for a sync file, where -1 stands for one that is signalled.
    pub fn borrow_sync_file(&self) -> Result<Option<BorrowedFd<'_>>> {
        (self.0 != -1).then(|| self.borrow()).transpose()
    }

    /// Ends an import that has succeeded, and so owns the descriptor. Vulkan has a duplicate.
    pub fn close(self) {
        // SAFETY: it was borrowed, so it is open, and the application has given it up.
        drop((self.0 != -1).then(|| unsafe { OwnedFd::from_raw_fd(self.0) }));
    }
}
