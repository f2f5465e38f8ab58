//! Kernel objects: a kernel of a built program, and the arguments for its next launch.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use clutch_compiler::abi::{self, SamplerState};
use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::context::Slot;
use super::error::{Result, ensure, error};
use super::launch::Plan;
use super::loaded::Loaded;
use super::memory::Mem;
use super::object::{Header, object};
use super::program::Program;

#[repr(C)]
pub struct Kernel {
    header: Header,
    pub program: Arc<Program>,
    /// For each device of the context. There is at least one.
    entries: Vec<Option<Entry>>,
    pub settings: Mutex<Settings>,
}

object!(Kernel, CL_INVALID_KERNEL);

/// The kernel on one device.
#[derive(Clone)]
pub struct Entry {
    pub loaded: Arc<Loaded>,
    pub index: usize,
}

impl Entry {
    pub fn info(&self) -> &abi::Kernel {
        &self.loaded.executable.kernels()[self.index]
    }

    /// The local memory that a launch with these arguments takes.
    pub fn local_bytes<'a, M: 'a>(&self, args: impl IntoIterator<Item = &'a Arg<M>>) -> u64 {
        let sizes = args.into_iter().filter_map(|arg| if let Arg::Local { bytes } = arg { Some(*bytes) } else { None });
        sizes.fold(self.info().local_bytes, u64::saturating_add)
    }
}

#[derive(Clone, Default)]
pub struct Settings {
    /// A kernel does not keep its memory objects alive; only a launch does.
    pub args: Vec<Option<Arg<Weak<Mem>>>>,
    /// Addresses in memory that the kernel reaches other than through its arguments, as `clSetKernelExecInfo` gave
    /// them: those of shared virtual memory, and those of buffers.
    pub indirect: [Vec<u64>; 2],
    /// That of the last launch, for the next one if it suits.
    pub last_plan: Option<Arc<Plan>>,
}

#[derive(Clone)]
pub enum Arg<M> {
    Value(SmallVec<[u8; 16]>),
    Mem(M),
    /// A raw device address, which may be null.
    Address(u64),
    Local {
        bytes: u64,
    },
    Sampler(SamplerState),
}

impl Arg<Weak<Mem>> {
    /// The argument for a launch, unless it is a memory object that has been released.
    pub fn upgrade(&self) -> Option<Arg<Arc<Mem>>> {
        Some(match self {
            Self::Value(bytes) => Arg::Value(bytes.clone()),
            Self::Mem(mem) => Arg::Mem(mem.upgrade()?),
            Self::Address(address) => Arg::Address(*address),
            Self::Local { bytes } => Arg::Local { bytes: *bytes },
            Self::Sampler(state) => Arg::Sampler(*state),
        })
    }
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &[u8]) -> Result<Arc<Self>> {
        let executables = program.executables()?;
        let find = |loaded: &Arc<Loaded>| {
            let index = loaded.executable.kernels().iter().position(|kernel| kernel.name.as_bytes() == name)?;
            Some(Entry { loaded: loaded.clone(), index })
        };
        let entries: Vec<_> = executables.iter().map(|loaded| loaded.as_ref().and_then(find)).collect();
        let name = String::from_utf8_lossy(name);
        let first = entries.iter().flatten().next();
        let args =
            &first.ok_or_else(|| error!(CL_INVALID_KERNEL_NAME, "the program has no kernel {name:?}"))?.info().args;
        let same_args =
            |entry: &&Entry| entry.info().args.iter().map(|arg| arg.kind).eq(args.iter().map(|arg| arg.kind));
        let everywhere = entries.iter().flatten().filter(same_args).count() == executables.iter().flatten().count();
        ensure!(everywhere, CL_INVALID_KERNEL_DEFINITION, "the kernel {name:?} differs between the devices");
        let settings = Settings { args: vec![None; args.len()], ..Settings::default() };
        Ok(Self::attach(program, entries, settings))
    }

    /// Another object for the same kernel, with the same arguments.
    pub fn duplicate(&self) -> Arc<Self> {
        Self::attach(&self.program, self.entries.clone(), self.settings.lock().clone())
    }

    fn attach(program: &Arc<Program>, entries: Vec<Option<Entry>>, settings: Settings) -> Arc<Self> {
        program.kernels.fetch_add(1, Ordering::AcqRel);
        Arc::new(Self { header: Header::default(), program: program.clone(), entries, settings: Mutex::new(settings) })
    }

    /// The description that holds for all devices.
    pub fn info(&self) -> &abi::Kernel {
        self.entries.iter().flatten().next().expect("a kernel exists on some device").info()
    }

    pub fn on(&self, slot: Slot) -> Result<&Entry> {
        let entry = self.entries[slot].as_ref();
        entry.ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built for this device"))
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.kernels.fetch_sub(1, Ordering::AcqRel);
    }
}
