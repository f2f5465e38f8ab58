//! Runs clang on a program's source.
//!
//! Clang's compiler proper (`-cc1`) is started directly: the driver in front of it would only search the system for
//! tool chains, and add whatever its configuration files say.

mod find;
mod headers;
mod process;

use std::ffi::OsString;

pub use self::find::Clang;
pub use self::headers::Header;
use self::headers::Overlay;
use self::process::Process;
use crate::cache::{Key, file_identity};
use crate::capabilities::Dialect;
use crate::{Failure, MAX_VARIABLE_BYTES, Options};

const ALWAYS: &[&str] = &[
    "-cc1",
    "-triple",
    "spir64",
    // At -O0 clang forbids inlining and drops the bodies of `inline` functions.
    "-O2",
    "-disable-llvm-passes",
    "-disable-llvm-verifier",
    "-disable-free",
    "-discard-value-names",
    "-relaxed-aliasing",
    "-ffp-contract=on",
    "-fgnuc-version=4.2.1",
    "-fno-threadsafe-statics",
    "-ferror-limit",
    "20",
    "-cl-kernel-arg-info",
    // Clang's own table of the built-ins is several times faster than parsing `opencl-c.h`.
    "-finclude-default-header",
    "-fdeclare-opencl-builtins",
    // With this macro the default header defines extensions whether the device has them or not.
    "-U__SPIR__",
    "-DCL_VERSION_3_1=310",
    // C99 only warns of these, and programs written for other drivers have them.
    "-Wno-error=int-conversion",
    "-Wno-error=implicit-int",
    "-Wno-error=incompatible-pointer-types",
];

/// Clang's own extensions that need nothing of the device. A program turns each on with a pragma.
const CLANG_EXTENSIONS: &str =
    "+cl_clang_storage_class_specifiers,+__cl_clang_bitfields,+__cl_clang_non_portable_kernel_param_types";

/// Extensions of the API alone, whose pragmas programs write all the same.
const API_EXTENSIONS: &[&str] = &[
    "cl_khr_icd",
    "cl_khr_gl_sharing",
    "cl_khr_gl_event",
    "cl_khr_egl_image",
    "cl_khr_egl_event",
    "cl_khr_image2d_from_buffer",
    "cl_khr_il_program",
];

/// Precedes each source. Clang's own `CLK_NULL_RESERVE_ID` is a cast of a constant, and LLVM 22 crashes as it folds
/// that; it leaves volatile memory alone. Clang declares the clocks only from version 19.
const PRELUDE: &[u8] = b"#ifdef CLK_NULL_RESERVE_ID
#undef CLK_NULL_RESERVE_ID
#define CLK_NULL_RESERVE_ID (__extension__({ volatile ulong __id = ~0UL; *(volatile reserve_id_t *)&__id; }))
#endif
#if defined(cl_khr_kernel_clock) && __clang_major__ < 19
__attribute__((overloadable)) ulong clock_read_device(void), clock_read_work_group(void), clock_read_sub_group(void);
__attribute__((overloadable)) uint2 clock_read_hilo_device(void), clock_read_hilo_work_group(void),
    clock_read_hilo_sub_group(void);
#endif
#line 1
";

/// Clang accepts this only at the very start of a file.
pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// One translation unit, ready for clang.
pub(crate) struct Job<'a> {
    clang: &'a Clang,
    arguments: Vec<OsString>,
    input: Vec<u8>,
    /// Holds the files that the arguments name.
    _overlay: Option<Overlay>,
}

/// Clang at work.
pub(crate) struct Running(Process);

/// What a successful run gave.
#[derive(Hash)]
pub(crate) struct Output {
    pub bytes: Vec<u8>,
    pub log: String,
}

impl<'a> Job<'a> {
    pub fn new(
        clang: &'a Clang,
        source: &[u8],
        headers: &[Header<'_>],
        options: &Options,
        dialect: &Dialect,
    ) -> Result<Job<'a>, Failure> {
        // Clang warns of the pragma of any extension that it has not heard of, and hears of one by its `begin`.
        let declare =
            |name| format!("#pragma OPENCL EXTENSION {name} : begin\n#pragma OPENCL EXTENSION {name} : end\n");
        let known: String = dialect.extensions.iter().chain(API_EXTENSIONS).map(declare).collect();
        let source = [known.as_bytes(), PRELUDE, source.strip_prefix(BYTE_ORDER_MARK).unwrap_or(source)].concat();
        Self::without_prelude(clang, &source, headers, options, dialect)
    }

    pub fn without_prelude(
        clang: &'a Clang,
        source: &[u8],
        headers: &[Header<'_>],
        options: &Options,
        dialect: &Dialect,
    ) -> Result<Job<'a>, Failure> {
        if options.language.version > dialect.version {
            let name = options.language.name;
            return Err(Failure::error(format_args!("-cl-std={name} needs sub-groups, which this device lacks")));
        }
        let mut arguments: Vec<OsString> = ALWAYS.iter().map(OsString::from).collect();
        arguments.extend(language_arguments(options, dialect).map(OsString::from));
        let overlay = (!headers.is_empty()).then(|| Overlay::new(source, headers)).transpose();
        let overlay = overlay.map_err(|error| Failure::error(format_args!("cannot store the headers: {error}")))?;
        arguments.extend(overlay.iter().flat_map(Overlay::arguments));
        arguments.extend(options.clang_arguments());
        let (main, input) = if overlay.is_some() { (headers::MAIN_FILE, Vec::new()) } else { ("-", source.to_vec()) };
        arguments.extend(["-I", ".", "-o", "-", main].map(OsString::from));
        Ok(Job { clang, arguments, input, _overlay: overlay })
    }

    pub fn preprocess(&self) -> Result<Running, Failure> {
        self.start(&["-E"])
    }

    /// The hash of the preprocessed source, and that of the states of the files that it includes. The second changes
    /// even if a file is edited and then restored. Returns nothing if the preprocessor fails.
    pub fn observe_files(&self) -> Option<(Key, Key)> {
        let output = self.start(&["-E", "--show-includes"]).and_then(Running::finish).ok()?;
        let paths = output.log.lines().filter_map(|line| line.strip_prefix("Note: including file:"));
        let states: Vec<_> = paths.map(|path| file_identity(path.trim_start().as_ref())).collect();
        Some((Key::new("text", &output), Key::new("files", &states)))
    }

    /// The source with the text of each file that it includes, and its macros as they are.
    pub fn inline_includes(&self) -> Result<Vec<u8>, Failure> {
        let mut text = self.start(&["-E", "-frewrite-includes", "-fuse-line-directives"])?.finish()?.bytes;
        // Clang's own header comes first, and every driver has its like.
        let marker = b"#line 1 \"<built-in>\"";
        let header_end = text.windows(marker.len()).rposition(|window| window == marker);
        Ok(text.split_off(header_end.unwrap_or(0)))
    }

    pub fn emit_bitcode(&self) -> Result<Running, Failure> {
        self.start(&["-emit-llvm-bc"])
    }

    fn start(&self, action: &[&str]) -> Result<Running, Failure> {
        let path = self.clang.path();
        let arguments: Vec<_> = self.arguments.iter().cloned().chain(action.iter().map(OsString::from)).collect();
        tracing::debug!("running {} with {arguments:?}", path.display());
        let started = Process::start(path, &arguments, &self.input);
        started.map(Running).map_err(|error| Failure::error(format_args!("cannot run {}: {error}", path.display())))
    }
}

impl Running {
    /// Waits for clang. Its exit status may be lost, but it writes no bitcode after an error.
    pub fn finish(self) -> Result<Output, Failure> {
        let finished = self.0.finish().map_err(|error| Failure::error(format_args!("lost clang's output: {error}")))?;
        let mut log = finished.errors.replace("<stdin>", "<source>").replace(headers::FOLDER, "");
        if !finished.output.is_empty() && finished.status.is_none_or(|status| status.success()) {
            return Ok(Output { bytes: finished.output, log });
        }
        // A crash leaves hundreds of lines of clang's own stack.
        log.truncate(log.find("PLEASE submit a bug report").unwrap_or(log.len()));
        if !log.contains("error: ") {
            let status = finished.status.map(|status| format!(" ({status})")).unwrap_or_default();
            log += &format!("error: clang ended with no result{status}\n");
        }
        Err(Failure::new(log))
    }
}

fn language_arguments(options: &Options, dialect: &Dialect) -> impl Iterator<Item = String> {
    let language = options.language;
    // Version 2.0 has no optional features, but clang's header looks for their macros to declare sub-group functions.
    let features = if language.version >= 200 { &dialect.features[..] } else { &[] };
    let names = || dialect.extensions.iter().chain(features);
    let enabled: String = names().map(|name| format!(",+{name}")).collect();
    let kind = if language.name.contains("++") { "-xclcpp" } else { "-xcl" };
    // OpenCL C 3.1 is 3.0 with some extensions always on, so a clang that has never heard of it serves.
    let is_3_1 = language.version == 310;
    let standard = if is_3_1 { "CL3.0" } else { language.name };
    let renumbered = ["-U__OPENCL_C_VERSION__", "-D__OPENCL_C_VERSION__=310"].into_iter().filter(move |_| is_3_1);
    // Clang defines only the names that it knows, and which those are depends on its version.
    [kind.to_owned(), format!("-cl-std={standard}"), format!("-cl-ext=-all,{CLANG_EXTENSIONS}{enabled}")]
        .into_iter()
        .chain([format!("-D__OPENCL_VERSION__={}", dialect.version)])
        .chain(renumbered.map(str::to_owned))
        .chain(names().map(|name| format!("-D{name}=1")).collect::<Vec<_>>())
        .chain((language.version >= 200).then(|| format!("-DCL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE={MAX_VARIABLE_BYTES}")))
        .chain(dialect.fast_fma.then(|| "-DFP_FAST_FMAF=1".to_owned()))
}
