//! Settles which of the options `-DNAME="value"` define strings.
//!
//! The quotes are dropped wherever the program builds without them. Take `-DDEBUG="false" -DTITLE="hello"`. Without
//! quotes, clang reports an undeclared `hello`, "expanded from macro 'TITLE'". So `TITLE` gets its quotes back, and
//! the program builds. It would build with both as strings too, but `DEBUG` would then be true.

use super::{Argument, Options};
use crate::Failure;

impl Options {
    /// The result of `build` with the reading of the quotes that it accepts. If there is none, its first failure.
    pub(crate) fn settle_quotes<T>(&self, build: impl Fn(&Options) -> Result<T, Failure>) -> Result<T, Failure> {
        let first = match build(self) {
            Ok(built) => return Ok(built),
            Err(failure) => failure,
        };
        let attempt = |strings: &[usize]| build(&self.with_strings(strings));
        let (mut strings, mut log) = (Vec::new(), first.log.clone());
        let mut built = loop {
            let open = || self.quoted().filter(|(index, _)| !strings.contains(index));
            let blamed = open().filter(|(_, name)| log.contains(&format!("macro '{name}'")));
            let mut suspects: Vec<usize> = blamed.map(|(index, _)| index).collect();
            if suspects.is_empty() {
                // An empty value leaves no token to blame, and a program may fail only when it is linked.
                suspects.extend(open().find(|(_, name)| log.contains(name)).map(|(index, _)| index));
            }
            if suspects.is_empty() {
                suspects.extend(open().map(|(index, _)| index));
            }
            if suspects.is_empty() {
                return Err(first);
            }
            strings.extend(suspects);
            match attempt(&strings) {
                Ok(built) => break built,
                Err(failure) => log = failure.log,
            }
        };
        // An error in one definition may have been blamed on others too.
        for index in (0..strings.len()).rev() {
            let fewer = [&strings[..index], &strings[index + 1..]].concat();
            if let Some(Ok(better)) = (!fewer.is_empty()).then(|| attempt(&fewer)) {
                (strings, built) = (fewer, better);
            }
        }
        Ok(built)
    }

    pub(crate) fn has_quotes(&self) -> bool {
        self.quoted().next().is_some()
    }

    /// The index and the macro's name of each definition that has two readings.
    fn quoted(&self) -> impl Iterator<Item = (usize, String)> {
        self.for_clang.iter().enumerate().filter_map(|(index, argument)| {
            let Argument::Define(definition) = argument else { return None };
            let name = definition.alternative.as_ref()?.split(|byte| b"=(".contains(byte)).next()?;
            Some((index, String::from_utf8_lossy(name).into_owned()))
        })
    }

    /// These options, with the definitions at `indices` read as strings.
    fn with_strings(&self, indices: &[usize]) -> Options {
        let mut other = self.clone();
        for &index in indices {
            if let Argument::Define(definition) = &mut other.for_clang[index]
                && let Some(text) = definition.alternative.take()
            {
                let [first, second] = [&definition.text, &text].map(|text| String::from_utf8_lossy(text));
                other.notes += &format!("note: the program does not build with -D {first}, so it got -D {second}\n");
                definition.text = text;
            }
        }
        other
    }
}
