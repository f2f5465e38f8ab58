//! A linked program, ready to give a shader for each launch.

use std::sync::{Arc, LazyLock, OnceLock};

use clutch_back::{Error, Library, Program};
use clutch_float_modes::DefaultModes;
use clutch_front::cache::{self, Key};

use crate::{Binary, Clang, Failure, Target, abi};

static LIBRARY: LazyLock<Result<Library, Error>> = LazyLock::new(|| Library::new(clutch_builtins::ARCHIVE));

/// Does what the first build would have to do, whatever its program. That build reports any failure.
pub fn prepare() {
    LazyLock::force(&LIBRARY);
    let _ = Clang::find();
    cache::is_enabled();
}

/// A program joined to the built-in library, for one device. Kernels are compiled only when they are asked for.
pub struct Executable {
    program: Program,
    binary: Binary,
    target: Target,
    /// Stands for the binary and the target in the disk cache.
    key: OnceLock<Key>,
}

fn failure(error: &Error) -> Failure {
    Failure::new(error.to_string().lines().map(|line| Failure::error(line).log).collect::<String>())
}

impl Executable {
    /// Fails with a line for each function, variable or type that the program uses and the device lacks, or for the
    /// first kernel that is past a limit.
    pub fn new(binary: &Binary, target: &Target) -> Result<Executable, Failure> {
        let library = LIBRARY.as_ref().map_err(failure)?;
        let program = Program::new(Arc::clone(binary.module()), library, target).map_err(|error| failure(&error))?;
        let executable = Executable { program, binary: binary.clone(), target: target.clone(), key: OnceLock::new() };
        for kernel in executable.program.preflight().map_err(|error| failure(&error))? {
            executable.lower(kernel, &abi::Variant::typical(&executable.kernels()[kernel]))?;
        }
        Ok(executable)
    }

    pub fn kernels(&self) -> &[abi::Kernel] {
        self.program.kernels()
    }

    pub fn data(&self) -> &abi::ProgramData {
        self.program.data()
    }

    /// The shader for the kernel with this index in [`Executable::kernels`].
    pub fn lower(&self, kernel: usize, variant: &abi::Variant) -> Result<abi::Shader, Failure> {
        let program = self.key.get_or_init(|| Key::new("executable", &(self.binary.to_bytes(), &self.target)));
        let key = Key::new("shader", &(program, kernel, variant));
        let _modes = DefaultModes::enter();
        cache::get_or_make(key, || self.program.lower(kernel, variant)).map_err(|error| failure(&error))
    }

    /// The name of each stage of [`Executable::lower`], and the IR after it as text.
    pub fn stages(&self, kernel: usize, variant: &abi::Variant) -> Result<Vec<(String, String)>, Failure> {
        let _modes = DefaultModes::enter();
        self.program.stages(kernel, variant).map_err(|error| failure(&error))
    }

    /// The shader that constructs the program's variables, if they need it. It must run once, with one work-item.
    pub fn initializer(&self) -> Result<Option<abi::Shader>, Failure> {
        let _modes = DefaultModes::enter();
        self.program.initializer().map_err(|error| failure(&error))
    }

    /// The text for the records in a `printf` buffer.
    pub fn format_printf(&self, records: &[u8]) -> Vec<u8> {
        clutch_front::format_printf(records, &self.data().bytes)
    }
}
