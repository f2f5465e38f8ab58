//! Counting frames, and deciding what of them goes into the file.

use std::io;
use std::path::Path;
use std::sync::Arc;

use clutch_capture_format::{Action, Frames, Step};

use super::objects::Objects;
use super::{Returned, actions, trigger};
use crate::runtime::call::{Call, thread_id};
use crate::runtime::command::handover::Turn;
use crate::runtime::command::{Command, Execution};
use crate::runtime::program::recipe::Recipe;

pub struct Session {
    objects: Objects,
    wanted: Frames,
    /// The frames to capture, counted from a signal that has yet to come. None is wanted until then.
    after_signal: Option<Frames>,
    frame: u64,
    /// A frame with no command does not count.
    frame_has_commands: bool,
    /// The calls at whose return the frame ends: they have released shared objects, or have waited for results in a
    /// program that shares nothing.
    ending: Vec<u64>,
    /// The program has made an object that it shares with another API.
    shares: bool,
    /// The program has built or run something. Others, such as `clinfo` in a script, leave the file alone.
    has_worked: bool,
    has_ended: bool,
}

/// The actions that were known before a command ran, or none if the command is not captured.
pub type Known = Option<Vec<Action>>;

impl Session {
    pub fn new(path: &Path, frames: Frames, awaits_signal: bool) -> io::Result<Self> {
        Ok(Self {
            objects: Objects::new(path)?,
            wanted: if awaits_signal { Frames { first: u64::MAX, last: u64::MAX } } else { frames },
            after_signal: awaits_signal.then_some(frames),
            frame: 1,
            frame_has_commands: false,
            ending: Vec::new(),
            shares: false,
            has_worked: false,
            has_ended: false,
        })
    }

    pub fn path(&self) -> &Path {
        self.objects.store.writer.path()
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The frames in the file, once the last that is wanted has ended.
    pub fn completed(&self) -> Option<Frames> {
        (self.frame > self.wanted.last).then_some(self.wanted)
    }

    /// A signal takes effect between frames. It ends the first, since a program may have no other.
    fn heed_signal(&mut self) {
        let is_due = |_: &mut _| (!self.frame_has_commands || self.frame == 1) && trigger::has_come();
        if let Some(frames) = self.after_signal.take_if(is_due) {
            self.frame += u64::from(std::mem::take(&mut self.frame_has_commands));
            let [first, last] = [frames.first, frames.last].map(|frame| frame.saturating_add(self.frame - 1));
            self.wanted = Frames { first, last };
        }
    }

    fn is_wanted(&self) -> bool {
        self.frame >= self.wanted.first
    }

    fn write(&mut self, step: Step) -> io::Result<()> {
        self.objects.store.writer.step(&step)
    }

    pub fn returned(&mut self, returned: &Returned<'_>) -> io::Result<()> {
        self.heed_signal();
        if let Some(mem) = returned.made {
            self.shares |= self.objects.register(mem).is_acquired();
        }
        if self.is_wanted() {
            let (arguments, outcome) = (returned.text)();
            self.write(Step::Call { call: stored(returned.call), thread: thread_id(), arguments, outcome })?;
        }
        let ends_frame = self.ending.extract_if(.., |call| *call == returned.call.number).count() > 0;
        if ends_frame { self.end_frame() } else { Ok(()) }
    }

    pub fn has_waited(&mut self, call: Call) {
        self.ending.extend((!self.shares).then_some(call.number));
    }

    pub fn build(&mut self, recipe: &Arc<Recipe>) -> io::Result<()> {
        self.has_worked = true;
        if !self.is_wanted() {
            self.objects.register_program(recipe);
            return Ok(());
        }
        self.objects.program(recipe)?;
        // So that the file has the source if the build brings the process down.
        self.objects.store.writer.flush()
    }

    pub fn before(&mut self, command: &Command, on: &Execution<'_>) -> io::Result<Known> {
        self.has_worked = true;
        self.heed_signal();
        let is_first_of_frame = !std::mem::replace(&mut self.frame_has_commands, true);
        self.objects.sweep()?;
        if !self.is_wanted() && !actions::has_hidden_state(command) {
            self.objects.outdate_contents();
            return Ok(None);
        }
        self.objects.bring_addressed(on)?;
        if is_first_of_frame && self.frame == self.wanted.first {
            self.objects.bring_all()?;
            self.write(Step::SetUpEnd { first_frame: self.frame })?;
        }
        actions::before(&mut self.objects, command, on).map(Some)
    }

    pub fn after(&mut self, command: &Command, on: &Execution<'_>, known: Known) -> io::Result<()> {
        let call = on.call;
        if let Some(known) = known {
            let is_described = !known.is_empty();
            self.write_actions(call, known)?;
            if matches!(command, Command::Launch(_)) {
                // So that the file has the launch if that hangs, or brings the process down.
                self.objects.store.writer.flush()?;
            }
            // The next command may be the host's, or another device's.
            on.queue.gpu().finish().map_err(io::Error::other)?;
            let results = actions::after(&mut self.objects, command, is_described)?;
            self.write_actions(call, results)?;
        }
        match command.handed_over() {
            Some((Turn::Release, _)) if Call::current().number == call.number => self.ending.push(call.number),
            Some((Turn::Release, _)) => self.end_frame()?,
            _ => {}
        }
        Ok(())
    }

    fn write_actions(&mut self, call: Call, actions: Vec<Action>) -> io::Result<()> {
        actions.into_iter().try_for_each(|action| self.write(Step::Command(stored(call), action)))
    }

    fn end_frame(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.frame_has_commands) {
            return Ok(());
        }
        if self.is_wanted() {
            self.write(Step::FrameEnd)?;
        }
        self.frame += 1;
        if self.frame > self.wanted.last {
            self.has_ended = true;
            self.write(Step::End)?;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.end_frame()?;
        let is_untouched = !self.has_worked && !self.objects.store.writer.has_started();
        if std::mem::replace(&mut self.has_ended, true) || is_untouched {
            return Ok(());
        }
        if self.after_signal.is_some() {
            let why = if trigger::has_come() { "in the frame of the signal" } else { "before the signal came" };
            return Err(io::Error::other(format!("the program ended {why}")));
        }
        let (frames, first) = (self.frame - 1, self.wanted.first);
        if frames < first && first > Frames::ALL.first {
            return Err(io::Error::other(format!("the program ended after {frames} frames, before frame {first}")));
        }
        self.write(Step::End)
    }

    /// Ends the capture after a failure. What leads up to a lost device is worth keeping.
    pub fn abandon(&mut self) {
        self.has_ended = true;
        let _ = self.objects.store.writer.flush();
    }
}

fn stored(Call { number, function }: Call) -> clutch_capture_format::Call {
    clutch_capture_format::Call { number, function: function.into() }
}
