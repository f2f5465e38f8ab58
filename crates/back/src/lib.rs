//! The compiler's back end: a linked [`Module`] in, a Vulkan compute shader for each kernel out.
//!
//! `docs/compiler.md` walks through the stages.

#![forbid(unsafe_code)]

mod build;
mod calls;
mod code;
mod cost;
mod describe;
mod link;
mod lower;
mod passes;
mod preflight;
mod spirv;
mod structure;
mod variables;

use std::sync::Arc;

use clutch_ir::abi::{Kernel, ProgramData, Shader, Variant};
use clutch_ir::{KernelInfo, Module, Target, Type};

pub use link::Library;

use build::{Builder, Context, Launch};
use calls::{Inlined, Templates};
use code::{Code, Grouping, Primitive, Symbol};
use link::Linked;
use variables::Variables;

/// Why a program cannot be compiled, with a line for each cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A program that is linked with the built-in library, for one target.
pub struct Program {
    linked: Linked,
    target: Target,
    variables: Variables,
    kernels: Vec<Kernel>,
    templates: Templates,
}

/// Is shown a stage's name and the code after it.
type Observer<'a> = &'a mut dyn FnMut(&str, &Code);

impl Program {
    /// The module must be one that [`Module::verify`] accepts. No kernel is compiled yet.
    pub fn new(module: Arc<Module>, library: &'static Library, target: &Target) -> Result<Program, Error> {
        let (linked, variables) = Linked::new(module, library, target)?;
        let kernels = describe::describe_kernels(&linked, &variables, target)?;
        kernels.iter().try_for_each(|kernel| describe::check_sub_group_size(kernel, target))?;
        Ok(Program { linked, target: target.clone(), variables, kernels, templates: Templates::default() })
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    pub fn data(&self) -> &ProgramData {
        &self.variables.data
    }

    /// The indices of the kernels for which [`Program::lower`] may fail. Nearly always there are none.
    pub fn preflight(&self) -> Result<Vec<usize>, Error> {
        preflight::kernels_to_try(&self.linked, &self.target)
    }

    /// Compiles the kernel with this index in [`Program::kernels`].
    pub fn lower(&self, kernel: usize, variant: &Variant) -> Result<Shader, Error> {
        self.lower_observed(kernel, variant, &mut |_, _| {})
    }

    /// The name of each stage of [`Program::lower`], and the IR after it as text.
    pub fn stages(&self, kernel: usize, variant: &Variant) -> Result<Vec<(String, String)>, Error> {
        let mut stages = Vec::new();
        self.lower_observed(kernel, variant, &mut |stage, code| stages.push((stage.to_owned(), code.to_string())))?;
        Ok(stages)
    }

    /// A shader that runs the constructors of the program's variables, if there are any.
    pub fn initializer(&self) -> Result<Option<Shader>, Error> {
        let constructors: Vec<Symbol> = self.linked.constructors().collect();
        let kernel = KernelInfo {
            args: Vec::new(),
            attributes: String::new(),
            required_work_group_size: Some([1; 3]),
            uniform_work_groups: true,
        };
        let variant = Variant { plain_range: true, ..Variant::default() };
        let launch = Launch { kernel: &kernel, variant: &variant, is_one_row: false };
        (!constructors.is_empty()).then(|| self.compile(launch, &[], &constructors, &mut |_, _| {})).transpose()
    }

    fn lower_observed(&self, kernel: usize, variant: &Variant, observe: Observer<'_>) -> Result<Shader, Error> {
        let symbol = self.linked.kernels().nth(kernel).ok_or_else(|| Error(format!("there is no kernel {kernel}")))?;
        let function = self.linked.function(symbol);
        let least = if self.target.implicit_sub_groups { Grouping::WorkGroups } else { Grouping::SubGroups };
        let is_one_row = self.target.sub_groups.is_some() && self.linked.grouping(symbol)? >= least;
        let launch =
            Launch { kernel: function.kernel.as_ref().expect("the symbol is a kernel's"), variant, is_one_row };
        let shader = self.compile(launch, &function.params, &[symbol], observe);
        shader.map_err(|cause| Error(format!("the kernel '{}' cannot be compiled: {cause}", function.name)))
    }

    /// Makes a shader that calls each of `roots` with the launch's arguments.
    fn compile(
        &self,
        launch: Launch<'_>,
        params: &[Type],
        roots: &[Symbol],
        observe: Observer<'_>,
    ) -> Result<Shader, Error> {
        let mut finished = |stage: &str, code: &Code| {
            debug_assert_eq!(code.verify(Type::VOID, |_| true), Ok(()), "{stage}:\n{code}");
            observe(stage, code);
        };
        let context = Context { target: &self.target, variables: &self.variables, launch: Some(launch) };
        let mut builder = Builder::new(context, &[]);
        let args = lower::arguments(&mut builder, launch, params)?;
        let is_in_range = builder.is_in_range(launch);
        builder.when(is_in_range, |builder| {
            for &root in roots {
                builder.call(Primitive::Function(root), Type::VOID, &args);
            }
        });
        let entry = builder.finish(None);
        let inline = |may_share| calls::inline_calls(context, &self.linked, &self.templates, &entry, roots, may_share);
        let mut generate = |inlined: Inlined| {
            finished("inlined", &inlined.code);
            let code = passes::tune_accesses(context, inlined.optimize(context)?);
            finished("optimized", &code);
            let lowered = lower::lower(context, &code)?;
            finished("lowered", &lowered.code);
            spirv::emit(&self.target, launch, &lowered)
        };
        let inlined = inline(true)?;
        let shares = inlined.shares();
        // Sharing can hide which image or sampler a function returns, and nests loops deeper.
        generate(inlined)
            .or_else(|error| if shares { inline(false).and_then(generate).or(Err(error)) } else { Err(error) })
    }
}
