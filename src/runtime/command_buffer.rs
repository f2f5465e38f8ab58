//! Command buffers: commands that are recorded once and enqueued many times, and the launches among them that can change.

use std::sync::{Arc, Weak};

use opencl_sys::*;
use parking_lot::{Mutex, MutexGuard};

use super::command::{Command, Sequence};
use super::error::{Result, ensure, error};
use super::kernel::{Arg, Kernel};
use super::memory::Mem;
use super::object::{Header, object};
use super::queue::Queue;
use super::storage::released::Keeper;

#[repr(C)]
pub struct CommandBuffer {
    header: Header,
    pub queue: Arc<Queue>,
    /// As the application gave them.
    pub properties: Vec<cl_properties>,
    pub is_mutable: bool,
    /// The application has promised that no update adds work-groups, and so must give every work-group size.
    pub has_group_limits: bool,
    contents: Mutex<Contents>,
}

object!(CommandBuffer, CL_INVALID_COMMAND_BUFFER_KHR);

#[derive(Default)]
pub struct Contents {
    /// By synchronization point, less one. A launch that lacks arguments is none.
    commands: Vec<Option<Recorded>>,
    launches: Vec<Arc<MutableCommand>>,
    pub is_finalized: bool,
    /// What an enqueue runs, until the next update. Those that are under way keep their own.
    sequence: Option<Arc<Sequence>>,
}

struct Recorded {
    _keepers: Vec<Keeper>,
    command: Arc<Command>,
}

impl Recorded {
    fn new(command: Command) -> Self {
        let mut _keepers = Vec::new();
        command.for_each_use(|storage, _| _keepers.push(Keeper::new(storage)));
        Self { _keepers, command: Arc::new(command) }
    }
}

/// A launch in a command buffer. It lives as long as that.
#[repr(C)]
pub struct MutableCommand {
    header: Header,
    pub buffer: Weak<CommandBuffer>,
    /// As the application gave them.
    pub kernel: Arc<Kernel>,
    pub properties: Vec<cl_properties>,
    pub updatable: cl_mutable_dispatch_fields_khr,
    index: usize,
    pub config: Mutex<LaunchConfig>,
}

object!(MutableCommand, CL_INVALID_MUTABLE_COMMAND_KHR);

/// All of a launch that an update can change.
#[derive(Clone)]
pub struct LaunchConfig {
    /// A copy of the application's kernel, which has the launch's arguments.
    pub kernel: Arc<Kernel>,
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
    pub _held: HeldArguments,
}

/// The memory objects among a launch's arguments. A kernel does not hold them, and a launch that is empty or lacks an
/// argument has no command that would.
#[derive(Clone, Default)]
pub struct HeldArguments {
    _keepers: Vec<Keeper>,
    _objects: Vec<Arc<Mem>>,
}

impl HeldArguments {
    pub fn of(kernel: &Kernel) -> Self {
        let object = |arg: &Option<Arg<Weak<Mem>>>| if let Some(Arg::Mem(mem)) = arg { mem.upgrade() } else { None };
        let objects: Vec<_> = kernel.settings.lock().args.iter().filter_map(object).collect();
        Self { _keepers: objects.iter().flat_map(|mem| mem.keep()).collect(), _objects: objects }
    }
}

impl CommandBuffer {
    pub fn new(
        queue: Arc<Queue>,
        properties: Vec<cl_properties>,
        is_mutable: bool,
        has_group_limits: bool,
    ) -> Arc<Self> {
        let (header, contents) = Default::default();
        Arc::new(Self { header, queue, properties, is_mutable, has_group_limits, contents })
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock()
    }

    /// Adds a command, and returns its synchronization point.
    pub fn record(&self, command: Command) -> Result<cl_sync_point_khr> {
        self.contents().push(Some(command))
    }

    /// Adds a launch, whose `command` is none if it lacks arguments.
    pub fn record_launch(
        self: &Arc<Self>,
        (kernel, properties, updatable): (Arc<Kernel>, Vec<cl_properties>, cl_mutable_dispatch_fields_khr),
        config: LaunchConfig,
        command: Option<Command>,
    ) -> Result<(cl_sync_point_khr, Arc<MutableCommand>)> {
        let mut contents = self.contents();
        let (index, point) = (contents.commands.len(), contents.push(command)?);
        let (header, buffer, config) = (Header::default(), Arc::downgrade(self), Mutex::new(config));
        let launch = MutableCommand { header, buffer, kernel, properties, updatable, index, config };
        Ok((point, contents.launches.push_mut(Arc::new(launch)).clone()))
    }

    pub fn finalize(&self) -> Result<()> {
        let mut contents = self.contents();
        contents.check_is_recording()?;
        contents.is_finalized = true;
        Ok(())
    }

    /// Replaces launches of this buffer, all at once.
    pub fn update(&self, updates: Vec<(Arc<MutableCommand>, LaunchConfig, Option<Command>)>) {
        let mut contents = self.contents();
        for (launch, config, command) in updates {
            *launch.config.lock() = config;
            contents.commands[launch.index] = command.map(Recorded::new);
        }
        contents.sequence = None;
    }

    /// The buffer's commands as they are now.
    pub fn sequence(&self) -> Result<Arc<Sequence>> {
        let mut contents = self.contents();
        ensure!(contents.is_finalized, CL_INVALID_OPERATION, "the command buffer is not finalized");
        if contents.sequence.is_none() {
            let commands = contents.commands.iter().map(|recorded| Some(recorded.as_ref()?.command.clone()));
            let mut commands = commands
                .collect::<Option<Vec<_>>>()
                .ok_or_else(|| error!(CL_INVALID_OPERATION, "a kernel of the command buffer lacks arguments"))?;
            commands.retain(|command| !matches!(**command, Command::Marker));
            contents.sequence = Some(Sequence::new(commands));
        }
        Ok(contents.sequence.clone().expect("it was just made"))
    }
}

impl Contents {
    pub fn check_is_recording(&self) -> Result<()> {
        ensure!(!self.is_finalized, CL_INVALID_OPERATION, "the command buffer is finalized");
        Ok(())
    }

    pub fn has_point(&self, point: cl_sync_point_khr) -> bool {
        (1..=self.commands.len()).contains(&(point as usize))
    }

    /// Whether every launch has its arguments.
    pub fn is_complete(&self) -> bool {
        self.commands.iter().all(Option::is_some)
    }

    fn push(&mut self, command: Option<Command>) -> Result<cl_sync_point_khr> {
        self.check_is_recording()?;
        self.commands.push(command.map(Recorded::new));
        Ok(self.commands.len() as cl_sync_point_khr)
    }
}
