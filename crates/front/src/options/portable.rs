//! Options in a form that every driver reads alike.

use super::{Argument, DEFAULT_LANGUAGE, Options};

impl Options {
    /// The options of the specification that have an effect, but for definitions and folders.
    pub fn portable_flags(&self) -> String {
        let language = format!("-cl-std={}", self.language.name);
        let switches = [
            (self.language != DEFAULT_LANGUAGE, language.as_str()),
            (self.mad, "-cl-mad-enable"),
            (self.math.rounded_divide_sqrt, "-cl-fp32-correctly-rounded-divide-sqrt"),
            (self.uniform_work_groups, "-cl-uniform-work-group-size"),
            (self.create_library, "-create-library"),
            (self.enable_link_options, "-enable-link-options"),
        ];
        let passed_on = self.for_clang.iter().filter_map(|argument| match argument {
            Argument::Other(flag) if flag.starts_with(b"-cl-") => str::from_utf8(flag).ok(),
            _ => None,
        });
        let flags: Vec<_> =
            switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| *flag).chain(passed_on).collect();
        flags.join(" ")
    }

    /// The `-D` and `-U` options as lines of source.
    pub(crate) fn directives(&self) -> Vec<u8> {
        let directive = |argument: &Argument| match argument {
            Argument::Define(definition) => {
                let mut parts = definition.text.splitn(2, |&byte| byte == b'=');
                let (name, value) = (parts.next()?, parts.next().unwrap_or(b"1"));
                // As in clang, a value ends with its first line.
                Some([b"#define ", name, b" ", value.split(|byte| b"\r\n".contains(byte)).next()?, b"\n"].concat())
            }
            Argument::Other(flag) => Some([b"#undef ", flag.strip_prefix(b"-U")?, b"\n"].concat()),
            Argument::Include(_) => None,
        };
        self.for_clang.iter().filter_map(directive).flatten().collect()
    }
}
