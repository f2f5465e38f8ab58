//! Source to IR: clang, LLVM and the reader in turn, behind the cache.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use clutch_ir::{Module, Target, primitives};

use crate::cache::{self, Key};
use crate::capabilities::Dialect;
use crate::clang::Job;
use crate::llvm::{self, Exports};
use crate::{Binary, BinaryKind, Built, Clang, Failure, Header, Options, Stage, link, stack};

/// Compiles one translation unit to an object. With the options of [`Stage::Build`], only its kernels are exported.
pub fn compile(source: &[u8], headers: &[Header<'_>], options: &Options, target: &Target) -> Result<Built, Failure> {
    let attempt = |options: &Options| {
        let (module, log) = compile_cached(source, headers, options, &Dialect::of(target))?;
        Ok(Built { binary: Binary::new(BinaryKind::Object, module)?, log: options.notes.clone() + &log })
    };
    options.settle_quotes(attempt).map_err(|failure| failure.after(&options.notes))
}

/// Compiles and links the files of the built-in library as OpenCL C 3.0, with every extension on and warnings as
/// errors. All external definitions stay, and only a `noinline` function is not copied into its callers.
pub fn compile_library(files: &[impl AsRef<Path>], include_folders: &[impl AsRef<Path>]) -> Result<Module, Failure> {
    let macros: String = primitives::MACROS.iter().map(|(name, value)| format!(" -D{name}={value}")).collect();
    let mut options = Options::parse(format!("-cl-std=CL3.0 -Werror{macros}").as_bytes(), Stage::Compile)?;
    for folder in include_folders {
        options.include(folder.as_ref());
    }
    let compile = |file: &Path| {
        // Through an #include, diagnostics name the file and its neighbours can be included.
        let source = [b"#include \"", file.as_os_str().as_bytes(), b"\"\n"].concat();
        let job = Job::new(Clang::find()?, &source, &[], &options, &Dialect::of_library())?;
        translate(&job, &options, Exports::Library).map(|(module, _)| module)
    };
    let module = link::merge(files.iter().map(|file| compile(file.as_ref())).collect::<Result<Vec<_>, _>>()?)?;
    module.verify().map_err(Failure::error)?;
    Ok(module)
}

/// A form that a program takes on its way to the IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Preprocessed,
    /// LLVM IR as clang emits it.
    Clang,
    /// LLVM IR after cleaning up and inlining small functions.
    Llvm,
}

/// The text of a program after `step`.
pub fn show(source: &[u8], options: &Options, target: &Target, step: Step) -> Result<String, Failure> {
    let job = Job::new(Clang::find()?, source, &[], options, &Dialect::of(target))?;
    if step == Step::Preprocessed {
        return Ok(String::from_utf8_lossy(&job.preprocess()?.finish()?.bytes).into_owned());
    }
    let text = with_llvm_module(&job, |module| {
        if step == Step::Llvm {
            llvm::optimize(module, exports(options))?;
        }
        Ok(module.text())
    });
    text.map(|(text, _)| text)
}

fn exports(options: &Options) -> Exports {
    if options.stage == Stage::Build { Exports::Kernels } else { Exports::All }
}

pub(crate) fn compile_cached(
    source: &[u8],
    headers: &[Header<'_>],
    options: &Options,
    dialect: &Dialect,
) -> Result<(Module, String), Failure> {
    let clang = Clang::find()?;
    let job = Job::new(clang, source, headers, options, dialect)?;
    let make = || translate(&job, options, exports(options));
    if !cache::is_enabled() {
        return make();
    }
    // Only the preprocessor knows which files a program includes, and a new file may hide one that it found before.
    let arguments = options.clang_arguments();
    let is_open = arguments.iter().map(|argument| argument.as_bytes()).chain([source]).any(reaches_outside);
    let before = is_open.then(|| job.observe_files()).flatten();
    if is_open && before.is_none() {
        return make();
    }
    let text = before.as_ref().map(|(text, _)| text);
    let inputs = (cache::file_identity(clang.path()), source, headers, options, dialect, text);
    // A header that is saved meanwhile gives code that does not belong to the key.
    cache::get_or_make_if(Key::new("object", &inputs), make, || !is_open || job.observe_files() == before)
}

/// Whether `text` may depend on a file or on the clock.
pub(crate) fn reaches_outside(text: &[u8]) -> bool {
    let spliced = String::from_utf8_lossy(text).replace("\\\r\n", "").replace("\\\n", "");
    // Licence comments speak of what is "included", and would otherwise cost their programs a run of clang.
    let mentions = |word: &str| spliced.split(word).skip(1).any(|rest| !rest.starts_with(char::is_alphabetic));
    ["include", "import", "embed", "__DATE__", "__TIME__", "__TIMESTAMP__"].into_iter().any(mentions)
}

fn translate(job: &Job<'_>, options: &Options, exports: Exports) -> Result<(Module, String), Failure> {
    with_llvm_module(job, |module| {
        llvm::optimize(module, exports)?;
        llvm::read(module, options)
    })
}

/// Runs clang and then `work` on its module. Returns the result and clang's warnings.
fn with_llvm_module<T: Send>(
    job: &Job<'_>,
    work: impl FnOnce(&mut llvm::Module) -> Result<T, Failure> + Send,
) -> Result<(T, String), Failure> {
    let clang = job.emit_bitcode()?;
    // The first load takes about as long as clang does, so they overlap.
    let api = Clang::find().and_then(llvm::load);
    let output = clang.finish()?;
    let run = || {
        let module = llvm::Module::parse(api?, &output.bytes);
        work(&mut module.ok_or_else(|| Failure::error("clang ended before its output was complete"))?)
    };
    match stack::run(run) {
        Ok(value) => Ok((value, output.log)),
        Err(failure) => Err(failure.after(&output.log)),
    }
}
