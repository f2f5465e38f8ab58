//! One pass over a capture, from its set-up to its end.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cl3::{command_queue, event};
use clutch_capture_format::Error::Cut;
use clutch_capture_format::{Action, Call, Data, Element, Id, Object, Reader, Shape, Span, Step};
use opencl_sys::{CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START};

use crate::commands::Commands;
use crate::compare::{Mismatch, compare, element_bytes};
use crate::describe::describe;
use crate::driver::{Driver, Owned, Status};
use crate::dump::{self, Levels};
use crate::programs::Programs;

/// The replay waits for its commands once this many are in flight.
const MAX_PENDING: usize = 256;

#[derive(Default)]
pub struct Options {
    /// How far a float may be from the captured one: absolutely up to 1, and relatively above. None compares bits.
    pub tolerance: Option<f64>,
    /// The folder in which to save all that is read.
    pub dump: Option<PathBuf>,
    /// The values that a saved image shows as black and as white. The default is the range of its format, or 0 to 1.
    pub levels: Option<Levels>,
    /// Source to build in place of that of a captured program.
    pub sources: HashMap<Id, Vec<u8>>,
}

/// What a replay tells as it goes.
pub enum Report<'a> {
    /// This many of the file's bytes are done.
    Progress(u64),
    /// A program does not build. That is an error only if it is used.
    BuildFailure(Id, &'a str),
    /// A read-back or a released object was compared. If it differs, this says where.
    Compared(Option<String>),
    /// A command of a frame took this long on the device. It has a name if it ran a kernel.
    Command(Option<&'a str>, Duration),
    FrameEnd(u64),
}

/// Replays a capture with objects of its own, so each pass starts from the captured state.
pub fn play(reader: &mut Reader, driver: &Driver, options: &Options, report: &mut dyn FnMut(Report<'_>)) -> Result<()> {
    let (commands, programs) = (Commands::new(driver), Programs::new(driver));
    let mut player = Player { pending: Vec::new(), commands, programs, driver, options, report, saved: 0 };
    reader.rewind();
    let mut all_steps = || {
        while let Some(step) = reader.step()? {
            player.step(reader, step)?;
            (player.report)(Report::Progress(reader.progress().0));
        }
        player.drain()
    };
    // Whatever went wrong, the device must be done with the objects before they go.
    all_steps().inspect_err(|_| _ = command_queue::finish(driver.queue.raw))
}

struct Player<'a> {
    pending: Vec<Pending>,
    commands: Commands<'a>,
    programs: Programs<'a>,
    driver: &'a Driver,
    options: &'a Options,
    report: &'a mut dyn FnMut(Report<'_>),
    /// How many files are dumped.
    saved: u64,
}

struct Pending {
    event: Owned,
    origin: Origin,
    kernel: Option<String>,
}

/// Where a command stands in the capture.
struct Origin {
    frame: Option<u64>,
    call: Call,
}

pub fn part_name(frame: Option<u64>) -> String {
    frame.map_or("set-up".into(), |frame| format!("frame {frame}"))
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, {}", part_name(self.frame), self.call)
    }
}

impl Player<'_> {
    fn step(&mut self, reader: &Reader, step: Step) -> Result<()> {
        let frame = reader.frame();
        let object = |id: Id| format!("{}, object {id}", part_name(frame));
        match step {
            Step::Create(id, new) => {
                let what = describe(&new);
                self.create(reader, id, new).with_context(|| format!("{} ({what})", object(id)))?;
            }
            Step::Destroy(id) => {
                self.commands.objects.destroy(id);
                self.programs.destroy(id);
            }
            Step::Restore(span, data) => {
                self.commands.write(&span, &self.load(reader, &span, &data)?).with_context(|| object(span.object))?;
            }
            Step::Command(call, Action::Launch(launch)) if reader.is_exhausted() => {
                let (origin, kernel) = (Origin { frame, call }, launch.kernel.escape_debug());
                bail!("{Cut}. Its last launch, of {kernel} in {origin}, may be the cause, so only an export repeats it")
            }
            Step::Command(call, action) => {
                let origin = Origin { frame, call };
                let event = self.run(reader, &origin, &action).with_context(|| origin.to_string())?;
                let kernel = if let Action::Launch(launch) = action { Some(launch.kernel) } else { None };
                self.pending.push(Pending { event, origin, kernel });
                if self.pending.len() == MAX_PENDING {
                    self.drain()?;
                }
            }
            Step::FrameEnd => {
                self.drain()?;
                (self.report)(Report::FrameEnd(frame.context("the capture ends a frame within its set-up")?));
            }
            Step::Gap(why) => bail!("{} cannot be replayed: {}", part_name(frame), why.escape_debug()),
            Step::Call { .. } | Step::SetUpEnd { .. } | Step::End => {}
        }
        Ok(())
    }

    fn create(&mut self, reader: &Reader, id: Id, object: Object) -> Result<()> {
        let (objects, source) = (&mut self.commands.objects, self.options.sources.get(&id));
        match object {
            Object::Program(program) => {
                let failure = self.programs.create(id, &program, reader, source)?;
                failure.inspect(|failure| (self.report)(Report::BuildFailure(id, failure)));
                Ok(())
            }
            Object::Buffer { bytes, address } => objects.create_buffer(id, bytes, address),
            Object::SubBuffer { parent, offset, bytes } => objects.create_sub_buffer(id, parent, offset, bytes),
            Object::Image(image) => objects.create_image(id, image, 0),
            Object::Mipmap(image, levels) => objects.create_image(id, image, levels),
            Object::Level { parent, level } => objects.create_level(id, parent, level),
            Object::Pipe { packet_bytes, max_packets } => objects.create_pipe(id, packet_bytes, max_packets),
        }
    }

    /// The data for a box, with the pointers of this replay.
    fn load(&self, reader: &Reader, span: &Span, data: &Data) -> Result<Vec<u8>> {
        let mut bytes = reader.data(data)?;
        self.commands.objects.relocate_box(&mut bytes, span);
        Ok(bytes)
    }

    fn run(&mut self, reader: &Reader, origin: &Origin, action: &Action) -> Result<Owned> {
        match *action {
            Action::Write(ref span, ref data) => self.commands.write(span, &self.load(reader, span, data)?),
            Action::Read(ref span, ref data, element) => {
                self.check(origin, span, &self.load(reader, span, data)?, element)
            }
            Action::Copy { ref source, ref target } => self.commands.copy(source, target),
            Action::Fill { buffer, offset, bytes, ref pattern } => {
                let mut pattern = pattern.clone();
                self.commands.objects.relocate(&mut pattern, offset);
                self.commands.fill(buffer, offset, bytes, &pattern)
            }
            Action::Launch(ref launch) => {
                self.commands.launch(self.programs.kernel(launch.program, &launch.kernel)?, launch)
            }
        }
    }

    fn check(&mut self, origin: &Origin, span: &Span, expected: &[u8], element: Element) -> Result<Owned> {
        let mut actual = vec![0; expected.len()];
        let event = self.commands.read(span, &mut actual)?;
        let mismatch = compare(&actual, expected, element, self.options.tolerance);
        (self.report)(Report::Compared(mismatch.map(|mismatch| {
            let Mismatch { index, actual, expected: captured, count } = mismatch;
            let place = locate(span, expected.len(), index, element_bytes(element));
            let total = expected.len().div_ceil(element_bytes(element));
            format!(
                "{origin}: {place} of object {} is {actual}, and was {captured}; {count} of {total} differ",
                span.object
            )
        })));
        if let Some(folder) = &self.options.dump {
            self.saved += 1;
            let part = part_name(origin.frame).replace(' ', "-");
            let name = format!("{:06}-{part}-call-{}-object-{}", self.saved, origin.call.number, span.object);
            let image = self.commands.objects.image(span.object);
            dump::save(&folder.join(name), image, span, (element, &actual), self.options.levels)?;
        }
        Ok(event)
    }

    /// Waits for the commands in flight, and reports their times.
    fn drain(&mut self) -> Result<()> {
        command_queue::flush(self.driver.queue.raw).cl("flush")?;
        for Pending { event, origin, kernel } in self.pending.drain(..) {
            event::wait_for_events(&[event.raw]).cl("complete the command").with_context(|| origin.to_string())?;
            let time = |query| event::get_event_profiling_info(event.raw, query).map(u64::from).cl("time a command");
            let time = time(CL_PROFILING_COMMAND_END)?.saturating_sub(time(CL_PROFILING_COMMAND_START)?);
            if origin.frame.is_some() {
                (self.report)(Report::Command(kernel.as_deref(), Duration::from_nanos(time)));
            }
        }
        Ok(())
    }
}

/// Names element `index` of the `bytes` that were read from a box.
fn locate(span: &Span, bytes: usize, index: usize, element_bytes: usize) -> String {
    let ([width, height, depth], offset) = (span.region, (index * element_bytes) as u64);
    let cell_bytes = bytes as u64 / (width * height * depth);
    let cell = offset / cell_bytes;
    let within = [cell % width, cell / width % height, cell / width / height];
    let [x, y, z] = [0, 1, 2].map(|axis| span.origin[axis] + within[axis]);
    let [row_pitch, slice_pitch] = span.pitches();
    match span.shape {
        Shape::Texels => format!("channel {} of texel ({x}, {y}, {z})", offset % cell_bytes / element_bytes as u64),
        _ => format!("element {index}, at byte {},", x + y * row_pitch + z * slice_pitch),
    }
}
