//! A capture as a C program that needs nothing but an OpenCL driver.

mod statements;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use clutch_capture_format::{Data, Reader, Step};

use crate::play::part_name;

/// Writes `main.c` and `data.bin` into `folder`. `progress` is told how many of the capture's bytes are done.
///
/// Of a capture that is cut or damaged, what precedes the fault is exported. The program then fails at its end, and so
/// does this.
pub fn export(reader: &mut Reader, folder: &Path, progress: &mut dyn FnMut(u64)) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let create = |name: &str| {
        let path = folder.join(name);
        File::create_new(&path).map(BufWriter::new).with_context(|| format!("cannot create {}", path.display()))
    };
    let (code, data) = (create("main.c")?, create("data.bin")?);
    let mut exporter =
        Exporter { code, data, data_bytes: 0, positions: HashMap::new(), objects: 1, frames: Vec::new() };
    writeln!(exporter.code, "{}\nvoid set_up(void) {{", include_str!("support.c"))?;
    let mut all_steps = || {
        while let Some(step) = reader.step()? {
            exporter.step(reader, &step)?;
            progress(reader.progress().0);
        }
        anyhow::Ok(())
    };
    let result = all_steps();
    if let Err(error) = &result {
        writeln!(exporter.code, "    fail({});", statements::literal(format!("{error:#}").as_bytes()))?;
    }
    exporter.finish()?;
    result
}

struct Exporter {
    code: BufWriter<File>,
    data: BufWriter<File>,
    data_bytes: u64,
    /// Where in `data` each piece of the capture's data has gone.
    positions: HashMap<Data, u64>,
    /// Above every object's id.
    objects: u64,
    /// The frames that have a function. The last function is still open.
    frames: Vec<u64>,
}

impl Exporter {
    fn step(&mut self, reader: &Reader, step: &Step) -> Result<()> {
        let statements = match step {
            Step::Create(id, object) => {
                self.objects = self.objects.max(id.0.saturating_add(1));
                statements::create(*id, object, reader, &mut |data| self.store(reader, data))?
            }
            Step::Destroy(id) => vec![format!("destroy(&objects[{id}]);")],
            Step::Restore(span, data) => vec![statements::write(span, &self.store(reader, data)?)],
            Step::Command(call, action) => {
                let origin = format!("{}, {call}", part_name(reader.frame()));
                statements::command(&origin, action, &mut |data| self.store(reader, data))?
            }
            Step::FrameEnd => vec!["CHECK(clFinish(queue));".into()],
            Step::Gap(why) => bail!("the capture cannot be replayed from here on: {}", why.escape_debug()),
            Step::Call { .. } | Step::SetUpEnd { .. } | Step::End => return Ok(()),
        };
        if let Some(frame) = reader.frame().filter(|frame| self.frames.last() != Some(frame)) {
            self.frames.push(frame);
            writeln!(self.code, "}}\n\nvoid frame_{frame}(void) {{")?;
        }
        Ok(statements.iter().try_for_each(|statement| writeln!(self.code, "    {statement}"))?)
    }

    fn store(&mut self, reader: &Reader, data: &Data) -> Result<statements::Stored> {
        if !self.positions.contains_key(data) {
            self.data.write_all(&reader.data(data)?)?;
            self.positions.insert(data.clone(), self.data_bytes);
            self.data_bytes += data.bytes();
        }
        Ok(statements::Stored { position: self.positions[data], bytes: data.bytes() })
    }

    fn finish(mut self) -> Result<()> {
        writeln!(self.code, "}}\n\nvoid frames(void) {{")?;
        self.frames.iter().try_for_each(|frame| writeln!(self.code, "    frame_{frame}();"))?;
        writeln!(self.code, "}}\n\nstruct object objects[{}];", self.objects)?;
        writeln!(self.code, "const size_t object_count = {};", self.objects)?;
        writeln!(self.code, "const uint64_t data_bytes = {};", self.data_bytes)?;
        Ok(self.code.flush().and_then(|()| self.data.flush())?)
    }
}
