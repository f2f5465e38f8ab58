//! The options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

mod portable;
mod quotes;
mod words;

use std::ffi::OsString;
use std::iter::Peekable;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use clutch_ir::Math;

use self::words::Definition;
use crate::Failure;

/// The call that options are given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Build,
    Compile,
    Link,
}

/// A value of `-cl-std`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Language {
    pub name: &'static str,
    /// The version of OpenCL C that it is or builds on, such as 120.
    pub version: u32,
}

const fn language(name: &'static str, version: u32) -> Language {
    Language { name, version }
}

const DEFAULT_LANGUAGE: Language = language("CL1.2", 120);
const LANGUAGES: [Language; 9] = [
    language("CL1.0", 100),
    language("CL1.1", 110),
    DEFAULT_LANGUAGE,
    language("CL2.0", 200),
    language("CL3.0", 300),
    language("CL3.1", 310),
    language("CLC++", 200),
    language("CLC++1.0", 200),
    language("CLC++2021", 300),
];

/// Options of other drivers that programs pass without asking whose device they have.
const FOREIGN_PREFIXES: [&str; 6] = ["-cl-nv-", "-nv-", "-cl-intel-", "-fbin-", "-fno-bin-", "-O"];

/// Parsed options.
#[derive(Clone, Debug, Hash)]
pub struct Options {
    pub(crate) stage: Stage,
    pub(crate) language: Language,
    pub(crate) math: Math,
    /// A product may be fused with a sum in another expression.
    pub(crate) mad: bool,
    pub(crate) uniform_work_groups: bool,
    pub(crate) create_library: bool,
    enable_link_options: bool,
    /// Lines for the build log.
    pub(crate) notes: String,
    /// What clang is told, in the user's order.
    for_clang: Vec<Argument>,
}

#[derive(Clone, Debug, Hash)]
enum Argument {
    Define(Definition),
    Include(Vec<u8>),
    Other(Vec<u8>),
}

impl Argument {
    /// Reads a `-D`, `-U` or `-I` option, whose value is the rest of `word` or else the next word. An empty one does
    /// nothing.
    fn read<'a>(
        word: &'a [u8],
        rest: &mut Peekable<impl Iterator<Item = &'a [u8]>>,
    ) -> Result<Option<Argument>, Failure> {
        let whole = words::unquote(word);
        let missing = || Failure::error(format_args!("the option {} needs a value", String::from_utf8_lossy(word)));
        // The value as it was written, unless quotes enclose the whole option, as in "-DT=unsigned int".
        let written = match word {
            [b'-', _] => Some(rest.next().ok_or_else(missing)?),
            [b'-', _, value @ ..] => Some(value),
            _ => None,
        };
        let mut value = written.map_or(whole[2..].to_vec(), words::unquote);
        Ok(Some(match (whole[1], written) {
            _ if value.is_empty() => return Ok(None),
            (b'D', Some(written)) => Argument::Define(Definition::read(written)),
            (b'D', None) => Argument::Define(Definition { text: value, alternative: None }),
            (b'U', _) => Argument::Other([b"-U", &value[..]].concat()),
            _ => {
                // A word that is no option can only be more of the folder's name.
                while let Some(more) = rest.next_if(|word| !words::unquote(word).starts_with(b"-")) {
                    value.extend([b" ", &words::unquote(more)[..]].concat());
                }
                Argument::Include(value)
            }
        }))
    }
}

impl Options {
    /// A failure stands for `CL_INVALID_BUILD_OPTIONS`, or its like for the other stages.
    pub fn parse(text: &[u8], stage: Stage) -> Result<Options, Failure> {
        let mut options = Options {
            stage,
            language: DEFAULT_LANGUAGE,
            math: Math::default(),
            mad: false,
            uniform_work_groups: false,
            create_library: false,
            enable_link_options: false,
            notes: String::new(),
            for_clang: Vec::new(),
        };
        let mut words = words::split(text).peekable();
        while let Some(word) = words.next() {
            match words::unquote(word).as_slice() {
                [b'-', b'D' | b'U' | b'I', ..] if stage != Stage::Link => {
                    options.for_clang.extend(Argument::read(word, &mut words)?)
                }
                flag => options.set(&String::from_utf8_lossy(flag))?,
            }
        }
        if options.enable_link_options && !options.create_library {
            return Err(Failure::error("the option -enable-link-options needs -create-library"));
        }
        Ok(options)
    }

    fn set(&mut self, flag: &str) -> Result<(), Failure> {
        let is_link = self.stage == Stage::Link;
        match flag {
            "-cl-mad-enable" => self.mad = true,
            "-cl-unsafe-math-optimizations" | "-cl-fast-relaxed-math" => {
                self.math.relaxed = true;
                self.for_clang.push(Argument::Other(flag.into()));
            }
            // These only permit, and nothing is gained from them. The linker's option was once spelt "zeroes".
            "-cl-denorms-are-zero" | "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" | "-cl-finite-math-only" => {}
            "-cl-no-subgroup-ifp" => {}
            "-create-library" if is_link => self.create_library = true,
            "-enable-link-options" if is_link => self.enable_link_options = true,
            _ if FOREIGN_PREFIXES.iter().any(|prefix| flag.starts_with(prefix)) => {
                self.notes += &format!("note: ignored the option {flag}, which belongs to another driver\n");
            }
            _ if is_link => return Err(Failure::error(format_args!("unknown linker option '{flag}'"))),
            "-cl-fp32-correctly-rounded-divide-sqrt" => self.math.rounded_divide_sqrt = true,
            "-cl-uniform-work-group-size" => self.uniform_work_groups = true,
            // Argument information is always kept, and Vulkan needs the code optimized.
            "-cl-kernel-arg-info" | "-cl-opt-disable" | "-cl-strict-aliasing" | "-g" => {}
            "-cl-single-precision-constant" | "-w" => self.for_clang.push(Argument::Other(flag.into())),
            _ if flag.len() > 2 && flag.starts_with("-W") => self.for_clang.push(Argument::Other(flag.into())),
            _ => {
                let unknown = || Failure::error(format_args!("unknown option '{flag}'"));
                let name = flag.strip_prefix("-cl-std=").ok_or_else(unknown)?;
                self.language =
                    *LANGUAGES.iter().find(|known| known.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
                        let known = LANGUAGES.map(|known| known.name).join(", ");
                        Failure::error(format_args!("unknown language in '{flag}'; there are {known}"))
                    })?;
            }
        }
        Ok(())
    }

    /// Adds a folder to those that are searched for headers, as a last `-I` would.
    pub fn include(&mut self, folder: &Path) {
        self.for_clang.push(Argument::Include(folder.as_os_str().as_bytes().to_vec()));
    }

    /// The user's part of clang's command line.
    pub(crate) fn clang_arguments(&self) -> Vec<OsString> {
        // A value on its own would name a file of more arguments if it began with `@`.
        let argument = |argument: &Argument| match argument {
            Argument::Define(definition) => [b"-D", &definition.text[..]].concat(),
            Argument::Include(folder) => [b"-I", &folder[..]].concat(),
            Argument::Other(text) => text.clone(),
        };
        self.for_clang.iter().map(argument).map(OsString::from_vec).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preprocessor_options_reach_clang_in_order() {
        let text = br#"-D A=(1+2) -DB "-DT=unsigned int" -UB -I "my dir" -I/a b/c -I"x  y" -I "" -Werror"#;
        let expected = ["-DA=(1+2)", "-DB", "-DT=unsigned int", "-UB", "-Imy dir", "-I/a b/c", "-Ix  y", "-Werror"];
        assert_eq!(Options::parse(text, Stage::Build).unwrap().clang_arguments(), expected);
    }

    #[test]
    fn a_foreign_option_leaves_a_note() {
        let options = Options::parse(b"-cl-nv-maxrregcount=32", Stage::Build).unwrap();
        assert!(options.notes.contains("-cl-nv-maxrregcount=32") && options.clang_arguments().is_empty());
    }

    #[test]
    fn a_refusal_names_the_option() {
        for (text, stage) in [
            ("-load", Stage::Build),
            ("@file", Stage::Build),
            ("-D", Stage::Compile),
            ("-cl-std=CL1.7", Stage::Build),
            ("-create-library", Stage::Compile),
            ("-enable-link-options", Stage::Link),
            ("-DX", Stage::Link),
        ] {
            assert!(Options::parse(text.as_bytes(), stage).unwrap_err().log.contains(text), "{text}");
        }
    }
}
