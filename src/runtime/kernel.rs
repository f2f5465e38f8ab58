//! Kernel objects: a kernel of a built program, and the arguments for its next launch.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use clutch_compiler::abi::{self, SamplerState};
use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::device_program::cost::Class;
use super::device_program::{DeviceProgram, Entry, Fact, Plan};
use super::error::{Result, ensure, error};
use super::memory::Mem;
use super::object::{Header, object};
use super::program::Program;
use super::storage::Slot;

#[repr(C)]
pub struct Kernel {
    header: Header,
    pub program: Arc<Program>,
    /// For each device of the context. There is at least one.
    entries: Vec<Option<Entry>>,
    pub settings: Mutex<Settings>,
}

object!(Kernel, CL_INVALID_KERNEL);

#[derive(Clone, Default)]
pub struct Settings {
    /// A kernel does not keep its memory objects alive; only a launch does.
    pub args: Vec<Option<Arg<Weak<Mem>>>>,
    /// Addresses in memory that the kernel reaches other than through its arguments, as `clSetKernelExecInfo` gave
    /// them: those of shared virtual memory, of buffers, and of unified shared memory.
    pub indirect: [Vec<u64>; 3],
    /// Whether the application lets it reach every host, every device and every shared allocation.
    pub indirect_kinds: [bool; 3],
    /// Those of the last launch, for the next one if they suit.
    pub(super) last: Option<(Arc<Plan>, Arc<Class>)>,
}

impl Settings {
    /// Most programs set the same objects before each launch, which this finds out with no atomic operation.
    pub fn set_mem(&mut self, index: usize, mem: &Arc<Mem>) {
        if !matches!(&self.args[index], Some(Arg::Mem(old)) if old.as_ptr() == Arc::as_ptr(mem)) {
            self.args[index] = Some(Arg::Mem(Arc::downgrade(mem)));
        }
    }

    /// The sizes of the `local` arguments that are set.
    pub fn local_sizes(&self) -> impl Iterator<Item = u64> {
        self.args.iter().filter_map(|arg| if let Some(Arg::Local { bytes }) = arg { Some(*bytes) } else { None })
    }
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
    #[inline]
    pub fn upgrade(&self) -> Option<Arg<Arc<Mem>>> {
        Some(match self {
            Self::Value(bytes) => Arg::Value(SmallVec::from_slice(bytes)),
            Self::Mem(mem) => Arg::Mem(mem.upgrade()?),
            Self::Address(address) => Arg::Address(*address),
            Self::Local { bytes } => Arg::Local { bytes: *bytes },
            Self::Sampler(state) => Arg::Sampler(*state),
        })
    }
}

impl Arg<Arc<Mem>> {
    pub fn fact(&self) -> Fact {
        match *self {
            Self::Local { bytes } => Fact::Local { bytes },
            Self::Sampler(state) => Fact::Sampler(state),
            Self::Mem(ref mem) => mem.image().map_or(Fact::None, |image| Fact::Image {
                format: image.format,
                samples: image.samples,
                levels: 1 + image.smaller.len() as u32,
            }),
            Self::Value(_) | Self::Address(_) => Fact::None,
        }
    }
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &[u8]) -> Result<Arc<Self>> {
        let executables = program.executables()?;
        let find = |program: &Arc<DeviceProgram>| {
            let index = program.executable.kernels().iter().position(|kernel| kernel.name.as_bytes() == name)?;
            Some(Entry { program: program.clone(), index })
        };
        let entries: Vec<_> = executables.iter().map(|program| program.as_ref().and_then(find)).collect();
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
