//! What commands and builds do, as data, for whoever captures them.
//!
//! Every entry point comes down to these few effects, so none of them knows of captures. With no witness, describing
//! an effect costs one load.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use clutch_compiler::Stage;
use clutch_vulkan::Extent;

use super::call::Call;
use super::error::Result;
use super::event::Work;
use super::kernel::{Arg, Entry};
use super::launch::range::Range;
use super::memory::transfer::HostRegion;
use super::memory::{Mem, Region, Storage};
use super::queue::Queue;

pub trait Witness: Sync {
    /// A command's turn has come. This must call `run` once, which does the work or records it in the stream, and
    /// return its result.
    fn command(&self, call: Call, effect: &Effect, queue: &Queue, run: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// A program is about to be built.
    fn build(&self, recipe: &Arc<Recipe>);
}

pub enum Effect {
    Read(Region, Extent),
    Write(HostRegion, Region, Extent),
    Copy((Region, Extent), (Region, Extent)),
    Fill(Region, Extent, Vec<u8>),
    Launch {
        entry: Entry,
        recipe: Arc<Recipe>,
        args: Vec<Arg<Arc<Mem>>>,
        indirect: Vec<Arc<Storage>>,
        range: Range,
    },
    /// Objects come from another API, with the contents that it gave them.
    Acquire(Vec<Arc<Mem>>),
    Release(Vec<Arc<Mem>>),
}

/// How to make a program again, on any driver and with none of its files.
pub struct Recipe {
    pub input: Input,
    /// None for an object or a library that came as a binary.
    pub stage: Option<Stage>,
    pub options: String,
}

pub enum Input {
    Source(Vec<u8>),
    Il { module: Vec<u8>, constants: Vec<(u32, Vec<u8>)> },
    Binary(Vec<u8>),
    Programs(Vec<Arc<Recipe>>),
}

static WITNESS: OnceLock<&'static dyn Witness> = OnceLock::new();
static DISMISSED: AtomicBool = AtomicBool::new(false);

/// Must precede the making of any object.
pub fn appoint(witness: &'static dyn Witness) {
    let _ = WITNESS.set(witness);
}

pub fn dismiss() {
    DISMISSED.store(true, Ordering::Relaxed);
}

pub fn get() -> Option<&'static dyn Witness> {
    WITNESS.get().copied().filter(|_| !DISMISSED.load(Ordering::Relaxed))
}

/// An effect with the call that asked for it, or nothing while there is no witness.
pub struct Described(Option<Box<(Call, Effect)>>);

/// `effect` may return `None` if what it needs was not kept, which happens only once the witness is gone.
pub fn describe<E: Into<Option<Effect>>>(effect: impl FnOnce() -> E) -> Described {
    Described(get().and_then(|_| Some(Box::new((Call::current(), effect().into()?)))))
}

impl Described {
    /// For an effect that is described only after its call has returned.
    pub fn for_call(mut self, call: Call) -> Self {
        self.0.iter_mut().for_each(|described| described.0 = call);
        self
    }

    /// The same device or host work, shown to the witness when it runs.
    pub fn of(self, work: Work) -> Work {
        match work {
            Work::Device(mut step) if self.0.is_some() => Work::Device(Box::new(move |queue| {
                let mut finish = None;
                self.run(queue, || step(queue).map(|rest| finish = rest)).map(|()| finish)
            })),
            Work::Host(mut step) if self.0.is_some() => Work::host(move |queue| self.run(queue, || step(queue))),
            other => other,
        }
    }

    /// Does work whose turn has come.
    pub fn run(&self, queue: &Queue, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        match (&self.0, get()) {
            (Some(described), Some(witness)) => witness.command(described.0, &described.1, queue, &mut work),
            _ => work(),
        }
    }
}
