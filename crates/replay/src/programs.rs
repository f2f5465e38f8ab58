//! The capture's programs and their kernels on the driver that replays it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::CString;
use std::ptr;

use anyhow::{Context, Result, anyhow, bail};
use cl3::{kernel, program};
use clutch_capture_format::{Id, Input, Program, Reader, Stage};
use opencl_sys::*;

use crate::driver::{Driver, Owned, Status};

struct Built {
    kernels: HashMap<String, Owned>,
    handle: Owned,
}

pub struct Programs<'a> {
    driver: &'a Driver,
    /// A program that does not build matters only once it is used: the application may have tried it and moved on.
    programs: HashMap<Id, Result<Built, String>>,
}

impl<'a> Programs<'a> {
    pub fn new(driver: &'a Driver) -> Self {
        Self { driver, programs: HashMap::new() }
    }

    /// Builds a program, from `replacement` if that is given. Returns why that failed, if it did.
    pub fn create(
        &mut self,
        id: Id,
        program: &Program,
        reader: &Reader,
        replacement: Option<&Vec<u8>>,
    ) -> Result<Option<String>> {
        let bytes = match (&program.input, replacement) {
            (Input::Programs(_), Some(_)) => bail!("it is linked from other programs, whose source can be replaced"),
            (_, Some(source)) => source.clone(),
            (Input::Source(data) | Input::Binary(data) | Input::Il { module: data, .. }, _) => reader.data(data)?,
            (Input::Programs(_), _) => Vec::new(),
        };
        let built =
            self.build(program, &bytes, replacement.is_some()).map(|handle| Built { handle, kernels: HashMap::new() });
        let built = built.map_err(|error| format!("{error:#}"));
        let failure = built.as_ref().err().cloned();
        self.programs.insert(id, built);
        Ok(failure)
    }

    pub fn destroy(&mut self, id: Id) {
        self.programs.remove(&id);
    }

    fn get(&mut self, id: Id) -> Result<&mut Built> {
        let built = self.programs.get_mut(&id).with_context(|| format!("the capture has no program {id}"))?;
        built.as_mut().map_err(|_| anyhow!("program {id} did not build"))
    }

    pub fn kernel(&mut self, program: Id, name: &str) -> Result<cl_kernel> {
        let Built { kernels, handle } = self.get(program)?;
        Ok(match kernels.entry(name.into()) {
            Entry::Occupied(known) => known.get().raw,
            Entry::Vacant(room) => {
                let made = kernel::create_kernel(handle.raw, &CString::new(name)?);
                room.insert(Owned::new(made, kernel::release_kernel, &format!("make the kernel {name:?}"))?).raw
            }
        })
    }

    fn build(&mut self, recipe: &Program, bytes: &[u8], is_replaced: bool) -> Result<Owned> {
        let (context, devices, options) =
            (self.driver.context.raw, [self.driver.device], CString::new(&*recipe.options)?);
        let (made, what) = match &recipe.input {
            Input::Source(_) => (from_source(context, bytes), "take the source"),
            _ if is_replaced => (from_source(context, bytes), "take the source"),
            Input::Il { .. } => (program::create_program_with_il(context, bytes), "take SPIR-V"),
            Input::Binary(_) => {
                // SAFETY: the device is the context's.
                (
                    unsafe { program::create_program_with_binary(context, &devices, &[bytes]) },
                    "take a binary of Clutch's, for which `--source` can stand in",
                )
            }
            Input::Programs(ids) => {
                let inputs = ids.iter().map(|&id| Ok(self.get(id)?.handle.raw)).collect::<Result<Vec<_>>>()?;
                // SAFETY: the inputs are live programs.
                (
                    unsafe { program::link_program(context, &devices, &options, &inputs, None, ptr::null_mut()) },
                    "link it",
                )
            }
        };
        let made = Owned::new(made, program::release_program, what)?;
        if let (Input::Il { constants, .. }, false) = (&recipe.input, is_replaced) {
            for (id, value) in constants {
                // SAFETY: the value is given with its size.
                unsafe {
                    program::set_program_specialization_constant(made.raw, *id, value.len(), value.as_ptr().cast())
                }
                .cl("set a specialization constant")?;
            }
        }
        let result = match recipe.stage {
            Stage::Build => program::build_program(made.raw, &devices, &options, None, ptr::null_mut()),
            Stage::Link => Ok(()),
            Stage::Given if !is_replaced => Ok(()),
            Stage::Compile | Stage::Given => {
                program::compile_program(made.raw, &devices, &options, &[], &[], None, ptr::null_mut())
            }
        };
        let log = || program::get_program_build_info(made.raw, devices[0], CL_PROGRAM_BUILD_LOG).map(String::from);
        result.cl("build it").map_err(|error| anyhow!("{error}\n{}", log().unwrap_or_default().trim_end()))?;
        Ok(made)
    }
}

/// `cl3`'s own function takes only UTF-8.
fn from_source(context: cl_context, source: &[u8]) -> Result<cl_program, cl_int> {
    let loader = cl3::load_library().as_ref().map_err(|_| CL_INVALID_PLATFORM)?;
    // A length of 0 would ask for a terminator, which an empty slice lacks.
    let (text, mut status) = ([source, b"\n"].concat(), CL_INVALID_OPERATION);
    let made = loader.clCreateProgramWithSource(context, 1, &text.as_ptr().cast(), &text.len(), &mut status);
    made.filter(|_| status == CL_SUCCESS).ok_or(status)
}
