//! The commands of a command buffer, as they are between two updates. They run in order, which satisfies every
//! synchronization point, and those that do not conflict still overlap.
//!
//! The first runs record each command anew, and so learn what each costs. From then on the commands lie in Vulkan command
//! buffers of their own, cut where batches would be, and a run costs the host the same for any number of them.

mod foreign;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clutch_vulkan::{MAX_BATCH_COST, Recording, Tickets};
use rustc_hash::FxHashMap;

use super::observer::COMMAND_OBSERVER;
use super::{Command, Execution, Finish};
use crate::runtime::error::Result;
use crate::runtime::storage::{Exposure, Storage};

/// A run holds at most about this much memory for `printf`. Then it waits for its launches so far, and prints.
const MAX_PRINTF_BYTES: u64 = 32 << 20;

/// A recording, and how long it is expected to run.
type Costed = (Arc<Recording>, Duration);

pub struct Sequence {
    /// Copies, fills and launches.
    pub(super) commands: Vec<Arc<Command>>,
    /// Each storage once.
    pub(super) uses: Vec<(Arc<Storage>, bool)>,
    /// The points after the uploads of its programs' variables.
    uploads: Tickets,
    pub(super) reaches_anywhere: bool,
    pub(super) has_twins: bool,
    has_run: AtomicBool,
    recordings: OnceLock<Vec<Costed>>,
    /// What the application's own Vulkan command buffers run.
    foreign: OnceLock<Arc<Recording>>,
}

impl Sequence {
    pub fn new(commands: Vec<Arc<Command>>) -> Arc<Self> {
        let mut uses = FxHashMap::<_, (Arc<Storage>, bool)>::default();
        for command in &commands {
            command.for_each_use(|storage, writes| {
                uses.entry(Arc::as_ptr(storage)).or_insert_with(|| (storage.clone(), false)).1 |= writes;
            });
        }
        let mut uploads = Tickets::default();
        commands.iter().filter_map(|command| command.upload()).for_each(|ticket| uploads.add(ticket, false));
        Arc::new(Self {
            uploads,
            uses: uses.into_values().collect(),
            reaches_anywhere: commands.iter().any(|command| command.reaches_anywhere()),
            has_twins: commands.iter().any(|command| command.has_twins()),
            commands,
            has_run: AtomicBool::new(false),
            recordings: OnceLock::new(),
            foreign: OnceLock::new(),
        })
    }

    /// Its commands, if any of them uses an object that is shared with GL.
    pub(super) fn commands_on_gl(&self) -> impl Iterator<Item = &Arc<Command>> {
        let any = self.uses.iter().any(|(storage, _)| storage.exposure == Exposure::Gl);
        self.commands.iter().take_while(move |_| any)
    }

    pub(super) fn record(&self, on: &Execution<'_>, finish: &mut Vec<Finish>) -> Result<()> {
        let Some(recordings) = self.recordings(on)? else { return self.record_each(on, finish) };
        on.queue.after(self.uploads.as_slice())?;
        for (recording, cost) in recordings {
            on.queue.reserve(*cost)?;
            on.queue.record_plain(|encoder| encoder.execute(recording))?;
        }
        Ok(())
    }

    fn record_each(&self, on: &Execution<'_>, finish: &mut Vec<Finish>) -> Result<()> {
        let mut printf_bytes = 0;
        for command in &self.commands {
            if printf_bytes >= MAX_PRINTF_BYTES {
                on.queue.drain()?;
                finish.drain(..).try_for_each(|finish| finish.run(on.queue.gpu()))?;
                printf_bytes = 0;
            }
            let known = finish.len();
            if let Some((stopwatch, track)) = command.run(on, on.track.is_some(), finish)?.zip(on.track) {
                let other = if matches!(**command, Command::Fill { .. }) { "Fill" } else { "Copy" };
                finish.push(Finish::Show(stopwatch, track, on.call, command.kernel_name().unwrap_or(other).into()));
            }
            printf_bytes += finish[known..].iter().map(Finish::printf_bytes).sum::<u64>();
        }
        Ok(())
    }

    /// None while the commands must be recorded one by one. Captures and timelines need to see each.
    fn recordings(&self, on: &Execution<'_>) -> Result<Option<&[Costed]>> {
        if let Some(recordings) = self.recordings.get() {
            return Ok(Some(recordings));
        }
        // A command buffer that is updated before each run would gain nothing.
        if !self.has_run.swap(true, Relaxed) || COMMAND_OBSERVER.get().is_some() || on.track.is_some() {
            return Ok(None);
        }
        let costs = self.commands.iter().map(|command| Some((command, command.cost_if_reusable(on)?)));
        let Some(costs) = costs.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let (mut left, mut recordings) = (costs.into_iter().peekable(), Vec::new());
        while left.peek().is_some() {
            let mut total = Duration::ZERO;
            let recording = on.queue.gpu().recording(|encoder| {
                while let Some((command, cost)) =
                    left.next_if(|(_, cost)| total.is_zero() || total + *cost <= MAX_BATCH_COST)
                {
                    command.encode(encoder, on.slot)?;
                    total += cost;
                }
                Result::Ok(())
            })?;
            recordings.push((recording, total));
        }
        tracing::debug!("recorded {} commands into {} Vulkan command buffers", self.commands.len(), recordings.len());
        Ok(Some(self.recordings.get_or_init(|| recordings)))
    }
}
