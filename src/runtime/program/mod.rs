//! Programs: where one came from, and how far it is built for each device.

mod provenance;
pub mod recipe;

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use clutch_compiler::{Binary, BinaryKind, Built, Failure, Header as Include, Il, Options, Stage};
use opencl_sys::*;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use self::recipe::{Input, Recipe};
use super::context::Context;
use super::device_program::DeviceProgram;
use super::error::{Result, contain, ensure, error};
use super::object::{Header, object};
use super::storage::Slot;
use super::trace;

#[repr(C)]
pub struct Program {
    header: Header,
    pub context: Arc<Context>,
    /// The devices that the program is for.
    pub slots: Vec<Slot>,
    pub origin: Origin,
    /// One for each device of the context.
    builds: Mutex<Vec<Build>>,
    /// The values of SPIR-V specialization constants, by id.
    constants: Mutex<Vec<(u32, Vec<u8>)>>,
    /// The number of kernel objects. While there are any, the program cannot be built again.
    pub(super) kernels: AtomicUsize,
}

object!(Program, CL_INVALID_PROGRAM);

pub enum Origin {
    Source(Vec<u8>),
    Il { bytes: Vec<u8>, module: Il },
    Binary,
    Linked,
}

#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: String,
    pub binary: Option<Binary>,
    pub on_device: Option<Arc<DeviceProgram>>,
    /// Kept while builds are observed.
    recipe: Option<Arc<Recipe>>,
}

/// One request to build, compile or link.
pub struct Job<'a> {
    pub slots: &'a [Slot],
    pub options_text: &'a [u8],
    pub options: &'a Options,
}

impl Program {
    pub fn new(context: Arc<Context>, slots: Vec<Slot>, origin: Origin) -> Arc<Self> {
        let unbuilt = Build {
            status: CL_BUILD_NONE,
            options: Vec::new(),
            log: String::new(),
            binary: None,
            on_device: None,
            recipe: None,
        };
        let builds = Mutex::new(vec![unbuilt; context.devices.len()]);
        Arc::new(Self {
            header: Header::default(),
            context,
            slots,
            origin,
            builds,
            constants: Mutex::default(),
            kernels: 0.into(),
        })
    }

    pub fn from_binaries(context: Arc<Context>, binaries: Vec<(Slot, Binary)>) -> Arc<Self> {
        let program = Self::new(context, binaries.iter().map(|(slot, _)| *slot).collect(), Origin::Binary);
        binaries.into_iter().for_each(|(slot, binary)| program.build_on(slot).binary = Some(binary));
        program
    }

    pub fn build_on(&self, slot: Slot) -> MappedMutexGuard<'_, Build> {
        MutexGuard::map(self.builds.lock(), |builds| &mut builds[slot])
    }

    /// The executable on each device of the context. There is at least one.
    pub fn executables(&self) -> Result<Vec<Option<Arc<DeviceProgram>>>> {
        let on_device: Vec<_> = self.builds.lock().iter().map(|build| build.on_device.clone()).collect();
        ensure!(on_device.iter().any(Option::is_some), CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built");
        Ok(on_device)
    }

    pub fn set_constant(&self, id: u32, value: &[u8]) {
        let mut constants = self.constants.lock();
        constants.retain(|(known, _)| *known != id);
        constants.push((id, value.to_vec()));
    }

    /// Notes in the log of each device why a request was refused before it ran.
    pub fn refuse(&self, slots: &[Slot], options_text: &[u8], log: &str) {
        for &slot in slots {
            let mut build = self.build_on(slot);
            if build.status != CL_BUILD_IN_PROGRESS && build.on_device.is_none() {
                (build.status, build.options, build.log) = (CL_BUILD_ERROR, options_text.to_vec(), log.to_owned());
            }
        }
    }

    /// Each of these three returns the first failure, if a device had one. An error means that nothing was tried.
    pub fn build(&self, job: &Job<'_>) -> Result<Option<Failure>> {
        self.run(job, |slot| {
            self.show_to_observer(slot, Stage::Build, || self.input(slot, &[], job.options));
            let given = self.build_on(slot).binary.clone().filter(|_| matches!(self.origin, Origin::Binary));
            let object = match given {
                Some(binary) if binary.kind() == BinaryKind::Executable => {
                    return Ok(Built { binary, log: String::new() });
                }
                Some(binary) => Built { binary, log: String::new() },
                None => self.translate(slot, &[], job.options)?,
            };
            match clutch_compiler::link(&[&object.binary], job.options) {
                Ok(linked) => Ok(Built { log: object.log + &linked.log, ..linked }),
                Err(failure) => Err(Failure { log: object.log + &failure.log }),
            }
        })
    }

    pub fn compile(&self, job: &Job<'_>, includes: &[Include<'_>]) -> Result<Option<Failure>> {
        self.run(job, |slot| {
            self.show_to_observer(slot, Stage::Compile, || self.input(slot, includes, job.options));
            self.translate(slot, includes, job.options)
        })
    }

    pub fn link(&self, job: &Job<'_>, inputs: &[Arc<Self>]) -> Result<Option<Failure>> {
        self.run(job, |slot| {
            let recipes = || inputs.iter().map(|input| input.recipe_on(slot)).collect::<Option<_>>();
            self.show_to_observer(slot, Stage::Link, || {
                Some((Input::Programs(recipes()?), job.options.portable_flags()))
            });
            let binaries: Vec<_> = inputs.iter().filter_map(|input| input.build_on(slot).binary.clone()).collect();
            clutch_compiler::link(&binaries.iter().collect::<Vec<_>>(), job.options)
        })
    }

    fn translate(
        &self,
        slot: Slot,
        includes: &[Include<'_>],
        options: &Options,
    ) -> std::result::Result<Built, Failure> {
        let target = &self.context.devices[slot].target;
        match &self.origin {
            Origin::Source(source) => clutch_compiler::compile(source, includes, options, target),
            Origin::Il { module, .. } => module.compile(&self.constants.lock().clone(), options, target),
            Origin::Binary | Origin::Linked => Err(Failure { log: "the program has no source".into() }),
        }
    }

    fn run(
        &self,
        job: &Job<'_>,
        make: impl Fn(Slot) -> std::result::Result<Built, Failure>,
    ) -> Result<Option<Failure>> {
        let mut builds = self.builds.lock();
        ensure!(
            self.kernels.load(Ordering::Acquire) == 0,
            CL_INVALID_OPERATION,
            "the program still has kernel objects"
        );
        let busy = job.slots.iter().any(|&slot| builds[slot].status == CL_BUILD_IN_PROGRESS);
        ensure!(!busy, CL_INVALID_OPERATION, "the program is being built");
        for &slot in job.slots {
            let build = &mut builds[slot];
            (build.status, build.options, build.on_device) = (CL_BUILD_IN_PROGRESS, job.options_text.to_vec(), None);
        }
        drop(builds);

        let mut first_failure = None;
        for &slot in job.slots {
            let attempt = || contain(|| Ok(make(slot).and_then(|built| self.load(slot, built))));
            let details = || {
                let device = self.context.devices[slot].capabilities().name.clone();
                vec![("options", String::from_utf8_lossy(job.options_text).into()), ("device", device)]
            };
            let attempt = trace::compiling("build", details, attempt);
            let attempt = attempt.unwrap_or_else(|error| Err(Failure { log: error.message.clone() }));
            let mut build = self.build_on(slot);
            match attempt {
                Ok((Built { binary, log }, on_device)) => {
                    (build.status, build.log, build.binary, build.on_device) =
                        (CL_BUILD_SUCCESS, log, Some(binary), on_device);
                }
                Err(failure) => {
                    (build.status, build.log) = (CL_BUILD_ERROR, failure.log.clone());
                    build.binary.take_if(|_| !matches!(self.origin, Origin::Binary));
                    first_failure.get_or_insert(failure);
                }
            }
        }
        Ok(first_failure)
    }

    /// Readies an executable for its device. Objects and libraries need nothing more.
    fn load(&self, slot: Slot, built: Built) -> std::result::Result<(Built, Option<Arc<DeviceProgram>>), Failure> {
        if built.binary.kind() != BinaryKind::Executable {
            return Ok((built, None));
        }
        let Context { devices, gpus, recent_shaders, .. } = &*self.context;
        match DeviceProgram::new(&built.binary, &devices[slot].target, gpus[slot].clone(), recent_shaders[slot].clone())
        {
            Ok(on_device) => {
                keep_on_request(&built.binary);
                Ok((built, Some(Arc::new(on_device))))
            }
            Err(error) => Err(Failure { log: built.log + &error.message }),
        }
    }
}

/// `CLUTCH_KEEP_PROGRAMS`. A file is named after its contents, so the same program is kept once.
fn keep_on_request(binary: &Binary) {
    let Some(folder) = clutch_settings::KEEP_PROGRAMS.raw() else { return };
    let bytes = binary.to_bytes();
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&bytes);
    let path = Path::new(folder).join(format!("{hash:016x}.bin"));
    if let Err(cause) = fs::write(&path, bytes) {
        tracing::warn!("cannot write {}: {cause}", path.display());
    }
}

impl From<Failure> for super::error::Error {
    fn from(failure: Failure) -> Self {
        error!(CL_OUT_OF_RESOURCES, "{}", failure.log)
    }
}
