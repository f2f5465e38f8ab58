//! `clutch inspect`: lists what a capture holds.

use std::fmt::Write as _;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clutch_capture_format::{Action, Arg, Id, Input, Launch, Object, Program, Reader, Shape, Span, Step};
use clutch_names::named;
use clutch_replay::describe;

use crate::replay;

#[derive(clap::Args)]
pub struct Args {
    /// The capture
    file: PathBuf,
    /// Leave out the calls, the commands and the sources
    #[arg(long)]
    brief: bool,
    /// Print only the source of the program with this number, byte for byte
    #[arg(long, value_name = "NUMBER", conflicts_with = "brief")]
    source: Option<u64>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let (mut reader, mut out) = (replay::open(&args.file)?, BufWriter::new(io::stdout().lock()));
    let result = match args.source {
        Some(number) => print_source(&mut reader, Id(number), &mut out),
        None => list(&mut reader, args.brief, &mut out),
    };
    match result.and(out.flush().map_err(Into::into)) {
        // A pager that has seen enough is no fault.
        Err(error) if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) => {
            Err(error)
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn print_source(reader: &mut Reader, wanted: Id, out: &mut impl Write) -> Result<()> {
    while let Some(step) = reader.step()? {
        if let Step::Create(id, Object::Program(Program { input: Input::Source(source), .. })) = step
            && id == wanted
        {
            return Ok(out.write_all(&reader.data(&source)?)?);
        }
    }
    bail!("the capture has no program {wanted} with source")
}

fn list(reader: &mut Reader, is_brief: bool, out: &mut impl Write) -> Result<()> {
    let (mut heading, [mut frames, mut calls, mut commands, mut objects]) = (None, [0u64; 4]);
    while let Some(step) = reader.step()? {
        if heading.replace(reader.frame()) != Some(reader.frame()) {
            writeln!(out, "{}", reader.frame().map_or("Set-up".into(), |frame| format!("Frame {frame}")))?;
        }
        match step {
            Step::Call { .. } => calls += 1,
            Step::Command(..) => commands += 1,
            Step::Create(..) => objects += 1,
            Step::FrameEnd => frames += 1,
            _ => {}
        }
        let line = match &step {
            Step::Create(id, object) => format!("object {id}: {}", describe(object)),
            Step::Gap(why) => format!("cannot be replayed from here on: {why}"),
            _ if is_brief => continue,
            Step::Call { call, thread, arguments, outcome } => {
                format!("call {} on thread {thread}: {}({arguments}) = {outcome}", call.number, call.function)
            }
            Step::Command(call, action) => format!("  call {} does: {}", call.number, describe_action(action)),
            Step::Restore(span, _) => format!("  restore {}", describe_span(span)),
            Step::Destroy(id) => format!("  object {id} is gone"),
            Step::SetUpEnd { .. } | Step::FrameEnd | Step::End => continue,
        };
        writeln!(out, "  {}", printable(&line))?;
        if let Step::Create(_, Object::Program(Program { input: Input::Source(source), .. })) = &step
            && !is_brief
        {
            let source = reader.data(source)?;
            String::from_utf8_lossy(&source).lines().try_for_each(|line| writeln!(out, "    | {}", printable(line)))?;
        }
    }
    Ok(writeln!(out, "Frames: {frames}. Calls: {calls}. Commands: {commands}. Objects: {objects}.")?)
}

/// A capture comes from someone else, and must not steer the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        let is_plain = character == '\t' || !character.is_control();
        let _ = if is_plain { shown.write_char(character) } else { write!(shown, "{}", character.escape_default()) };
    }
    shown
}

fn describe_action(action: &Action) -> String {
    match action {
        Action::Write(span, _) => format!("write {}", describe_span(span)),
        Action::Read(span, ..) => format!("read {}", describe_span(span)),
        Action::Copy { source, target } => format!("copy {} to {}", describe_span(source), describe_span(target)),
        Action::Fill { buffer, offset, bytes, pattern } => {
            format!("fill {} with {}", describe_span(&Span::linear(*buffer, *offset, *bytes)), hex(pattern))
        }
        Action::Launch(Launch { program, kernel, args, offset, global, local, .. }) => {
            let groups = local.map(|local| format!(" in groups of {local:?}")).unwrap_or_default();
            let args = joined(args.iter().map(describe_arg));
            format!("run {kernel}({args}) of program {program} on {global:?} items from {offset:?}{groups}")
        }
    }
}

fn describe_span(Span { object, origin, region, shape }: &Span) -> String {
    match shape {
        Shape::Linear => format!("{} bytes at {} of object {object}", region[0], origin[0]),
        Shape::Rect { .. } => format!("{region:?} bytes at {origin:?} of object {object}"),
        Shape::Texels => format!("{region:?} texels at {origin:?} of object {object}"),
    }
}

fn describe_arg(arg: &Arg) -> String {
    match arg {
        Arg::Value(bytes) => hex(bytes),
        Arg::Memory(id) => format!("object {id}"),
        Arg::Pointer { buffer, offset } => format!("object {buffer} + {offset}"),
        Arg::Null => "null".into(),
        Arg::SamplerWith(properties) => {
            format!("sampler({})", joined(properties.iter().map(|&word| named(word).to_string())))
        }
        Arg::Local { bytes } => format!("{bytes} local bytes"),
        Arg::Sampler { normalized, addressing_mode, filter_mode } => {
            format!("sampler({normalized}, {}, {})", named(*addressing_mode), named(*filter_mode))
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    format!("<{}>", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
