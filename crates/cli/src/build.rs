//! `clutch build`: makes a program binary, or shows a program at one stage of the compiler.

use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use clutch_compiler::abi::{Kernel, Variant};
use clutch_compiler::{Binary, Executable, Failure, Il, Options, Step, Target};
use rspirv::binary::Disassemble;

const SPIRV_MAGIC: [u8; 4] = rspirv::spirv::MAGIC_NUMBER.to_le_bytes();

#[derive(clap::Args)]
pub struct Args {
    /// OpenCL C, C++ for OpenCL, SPIR-V, or a program binary
    file: PathBuf,
    /// Where to write the program binary [default: FILE with the extension bin, unless a stage is printed]
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Build options, as clBuildProgram takes them
    #[arg(long, default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    options: std::ffi::OsString,
    /// Print the program after a stage of the compiler
    #[arg(long, value_name = "STAGE")]
    print: Option<Stage>,
    /// Print the last two stages for this kernel only
    #[arg(long, value_name = "NAME", requires = "print")]
    kernel: Option<String>,
    /// Build for a device that lacks these
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    without: Vec<Capability>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Stage {
    /// The source, preprocessed
    Source,
    /// LLVM IR as clang emits it
    Clang,
    /// LLVM IR after cleaning up and inlining small functions
    Llvm,
    /// Clutch's IR, as a program binary holds it
    Ir,
    /// Each kernel's IR after inlining, after optimization and after lowering
    Passes,
    /// Each kernel's Vulkan SPIR-V
    Spirv,
}

#[derive(Clone, Copy, ValueEnum)]
enum Capability {
    Fp16,
    Fp64,
    Int64Atomics,
    SubGroups,
}

pub fn main(args: Args) -> Result<ExitCode> {
    match args.build().map_err(anyhow::Error::downcast::<Failure>) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(Ok(failure)) => {
            args.log(&failure.log);
            Ok(ExitCode::FAILURE)
        }
        Err(Err(error)) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {
            Ok(ExitCode::SUCCESS)
        }
        Err(Err(error)) => Err(error),
    }
}

impl Args {
    fn build(&self) -> Result<()> {
        let input = fs::read(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        let mut options = Options::parse(self.options.as_bytes(), clutch_compiler::Stage::Build)?;
        options.include(self.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref()));
        let (target, out) = (self.target(), &mut io::stdout().lock());

        let (is_spirv, is_binary) = (input.starts_with(&SPIRV_MAGIC), input.starts_with(Binary::MAGIC));
        let steps = [(Stage::Source, Step::Preprocessed), (Stage::Clang, Step::Clang), (Stage::Llvm, Step::Llvm)];
        if let Some((_, step)) = steps.into_iter().find(|(stage, _)| self.print == Some(*stage)) {
            ensure!(!is_spirv && !is_binary, "only source goes through that stage");
            out.write_all(clutch_compiler::show(&input, &options, &target, step)?.as_bytes())?;
            if self.output.is_none() {
                return Ok(());
            }
        }
        let object = if is_binary {
            Binary::from_bytes(&input)?
        } else {
            let built = match is_spirv {
                true => Il::parse(&input)?.compile(&[], &options, &target)?,
                false => clutch_compiler::compile(&input, &[], &options, &target)?,
            };
            self.log(&built.log);
            built.binary
        };
        let binary = clutch_compiler::link(&[&object], &options)?.binary;
        if self.print == Some(Stage::Ir) {
            write!(out, "{}", binary.module())?;
        }
        let executable = Executable::new(&binary, &target)?;
        if matches!(self.print, Some(Stage::Passes | Stage::Spirv)) {
            self.print_kernels(&executable, out)?;
        }
        let Some(output) = self.output.clone().or(self.print.is_none().then(|| self.file.with_extension("bin"))) else {
            return Ok(());
        };
        let is_input =
            fs::canonicalize(&output).is_ok_and(|output| fs::canonicalize(&self.file).is_ok_and(|file| file == output));
        ensure!(!is_input, "the binary would replace {}; name another file with --output", self.file.display());
        fs::write(&output, binary.to_bytes()).with_context(|| format!("cannot write {}", output.display()))
    }

    fn target(&self) -> Target {
        let mut target = clutch_compiler::full_target();
        for capability in &self.without {
            match capability {
                Capability::Fp16 => target.fp16 = false,
                Capability::Fp64 => target.fp64 = false,
                Capability::Int64Atomics => target.int64_atomics = false,
                Capability::SubGroups => target.sub_groups = None,
            }
        }
        target
    }

    fn log(&self, log: &str) {
        eprint!("{}", log.replace("<source>", &self.file.to_string_lossy()));
    }

    fn print_kernels(&self, executable: &Executable, out: &mut impl Write) -> Result<()> {
        let kernels = executable.kernels();
        if let Some(name) = &self.kernel {
            ensure!(kernels.iter().any(|kernel| kernel.name == *name), "the program has no kernel '{name}'");
        }
        let is_chosen = |(_, kernel): &(usize, &Kernel)| self.kernel.as_ref().is_none_or(|name| *name == kernel.name);
        for (index, kernel) in kernels.iter().enumerate().filter(is_chosen) {
            let variant = Variant::typical(kernel);
            if self.print == Some(Stage::Passes) {
                for (pass, text) in executable.stages(index, &variant)? {
                    writeln!(out, "; kernel {}, after {pass}\n{text}", kernel.name)?;
                }
            } else {
                let module = rspirv::dr::load_words(executable.lower(index, &variant)?.spirv);
                writeln!(
                    out,
                    "; kernel {}\n{}\n",
                    kernel.name,
                    module.map_err(|error| anyhow!("{error}"))?.disassemble()
                )?;
            }
        }
        Ok(())
    }
}
