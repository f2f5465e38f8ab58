//! The source that a binary came from, so that a capture of a program that loads the binary replays on other drivers.
//!
//! A binary holds no source, since people ship binaries to keep theirs. So the compile cache remembers the source of each
//! binary that an application asks for. It counts only if it still builds to that very binary: its headers may have changed.

use clutch_compiler::cache::{self, Key};
use clutch_compiler::{Binary, BinaryKind, Options, Stage, Target};

use super::{Origin, Program};

/// The text of a program, and that of its options.
type Entry = (Vec<u8>, Vec<u8>);

fn key(binary: &[u8]) -> Key {
    Key::new("source", &binary)
}

impl Program {
    /// Notes the source of the binaries that the application is being given.
    pub fn remember_source(&self, binaries: &[Vec<u8>]) {
        let Origin::Source(source) = &self.origin else { return };
        for (&slot, binary) in self.slots.iter().zip(binaries) {
            let build = self.build_on(slot).clone();
            if build.binary.is_some_and(|binary| binary.kind() == BinaryKind::Executable) {
                let entry: Entry = (source.clone(), build.options);
                cache::put(key(binary), &entry);
            }
        }
    }
}

/// The source and the options that build to `binary`, if they are known.
pub(super) fn source_of(binary: &Binary, target: &Target) -> Option<(Vec<u8>, Options)> {
    let bytes = binary.to_bytes();
    let (source, options): Entry = cache::get_or_make(key(&bytes), || Err(())).ok()?;
    let options = Options::parse(&options, Stage::Build).ok()?;
    let object = clutch_compiler::compile(&source, &[], &options, target).ok()?;
    let linked = clutch_compiler::link(&[&object.binary], &options).ok()?;
    (linked.binary.to_bytes() == bytes).then_some((source, options))
}
