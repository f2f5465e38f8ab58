//! Creating kernels and setting their arguments.

use clutch_compiler::abi::{Access, ArgKind};
use clutch_vulkan::format::order;
use smallvec::SmallVec;

use super::prelude::*;
use super::program::kernel_names;
use crate::runtime::kernel::{Arg, Kernel};
use crate::runtime::memory::{Kind, NO_KERNEL_WRITES};
use crate::runtime::program::Program;
use crate::runtime::sampler::Sampler;

#[entry_point(clCreateKernel)]
fn create_kernel(program: Handle<Program>, name: Text) -> Result<Handle<Kernel>> {
    let program = program.get()?;
    Kernel::new(&program, name.get().ok_or_else(|| error!(CL_INVALID_VALUE, "kernel_name is null"))?).map(Handle::give)
}

#[entry_point(clCreateKernelsInProgram)]
fn create_kernels_in_program(program: Handle<Program>, kernels: OutList<Handle<Kernel>>) -> Result<()> {
    let program = program.get()?;
    // A kernel that differs between the devices is left out.
    let all: Vec<_> =
        kernel_names(&program)?.iter().filter_map(|name| Kernel::new(&program, name.as_bytes()).ok()).collect();
    ensure!(
        kernels.capacity().is_none_or(|room| room >= all.len()),
        CL_INVALID_VALUE,
        "there are {} kernels",
        all.len()
    );
    kernels.fill(all.into_iter().map(Handle::give));
    Ok(())
}

#[entry_point(clCloneKernel)]
fn clone_kernel(kernel: Handle<Kernel>) -> Result<Handle<Kernel>> {
    Ok(Handle::give(kernel.get()?.duplicate()))
}

#[entry_point(clRetainKernel)]
fn retain_kernel(kernel: Handle<Kernel>) -> Result<()> {
    kernel.retain()
}

#[entry_point(clReleaseKernel)]
fn release_kernel(kernel: Handle<Kernel>) -> Result<()> {
    kernel.release()
}

pub fn declared_arg(kernel: &Kernel, index: cl_uint) -> Result<&clutch_compiler::abi::Arg> {
    let info = kernel.info();
    let arg = info.args.get(index as usize);
    arg.ok_or_else(|| {
        error!(CL_INVALID_ARG_INDEX, "{} has {} arguments, and no argument {index}", info.name, info.args.len())
    })
}

/// Checks that `mem` can be passed for this argument.
fn check_mem_arg(declared: &clutch_compiler::abi::Arg, mem: &Mem) -> Result<()> {
    match (declared.kind, &mem.kind) {
        (ArgKind::Global { read_only: false }, Kind::Buffer) if mem.flags & CL_MEM_IMMUTABLE_EXT != 0 => {
            let is_const = declared.info.as_ref().is_some_and(|info| info.is_const);
            ensure!(is_const, CL_INVALID_ARG_VALUE, "the buffer is immutable, and the kernel may write to it");
            Ok(())
        }
        (ArgKind::Global { .. } | ArgKind::Constant, Kind::Buffer) | (ArgKind::Pipe { .. }, Kind::Pipe { .. }) => {
            Ok(())
        }
        (ArgKind::Image { shape, access, depth, multisampled }, Kind::Image(image)) => {
            let same_type = shape == image.shape && multisampled == image.samples.is_some();
            // A depth image has one channel, so reading it as a colour image is harmless; the reverse is not.
            let same_type = same_type && (!depth || matches!(image.format.order, order::DEPTH | order::DEPTH_STENCIL));
            ensure!(same_type, CL_INVALID_MEM_OBJECT, "the image is not of the argument's type");
            let forbidden = match access {
                Access::Read => CL_MEM_WRITE_ONLY,
                Access::Write => NO_KERNEL_WRITES,
                Access::ReadWrite => NO_KERNEL_WRITES | CL_MEM_WRITE_ONLY,
            };
            ensure!(
                mem.flags & forbidden == 0,
                CL_INVALID_ARG_VALUE,
                "the image's flags do not allow {access:?} access"
            );
            Ok(())
        }
        _ => bail!(CL_INVALID_MEM_OBJECT, "the memory object is not of the argument's type"),
    }
}

#[entry_point(clSetKernelArg, Memory)]
fn set_kernel_arg(kernel: Handle<Kernel>, index: cl_uint, size: usize, value: In<u8>) -> Result<()> {
    set_arg(&*kernel.borrow()?, index, size, value)
}

pub fn set_arg(kernel: &Kernel, index: cl_uint, size: usize, value: In<u8>) -> Result<()> {
    let (kind, context) = (declared_arg(kernel, index)?.kind, &kernel.program.context);
    let name = &kernel.info().name;
    let expected = match kind {
        ArgKind::Value { bytes } => bytes as usize,
        ArgKind::Local => size,
        _ => size_of::<cl_mem>(),
    };
    ensure!(size == expected, CL_INVALID_ARG_SIZE, "argument {index} of {name} takes {expected} bytes, not {size}");
    let missing = || error!(CL_INVALID_ARG_VALUE, "argument {index} of {name} needs a value");
    let arg = match kind {
        ArgKind::Value { .. } => Arg::Value(SmallVec::from_slice(value.slice(size).ok_or_else(missing)?)),
        ArgKind::Local => {
            ensure!(value.is_null(), CL_INVALID_ARG_VALUE, "argument {index} of {name} is local, and takes no value");
            Arg::Local { bytes: size as u64 }
        }
        ArgKind::Sampler => {
            let sampler = value.cast::<Handle<Sampler>>().get().unwrap_or_default().get()?;
            ensure!(Arc::ptr_eq(&sampler.context, context), CL_INVALID_SAMPLER, "the sampler is of another context");
            Arg::Sampler(sampler.state)
        }
        _ => match value.cast::<Handle<Mem>>().get() {
            handle
                if matches!(kind, ArgKind::Global { .. } | ArgKind::Constant) && handle.is_none_or(Handle::is_null) =>
            {
                Arg::Address(0)
            }
            handle => {
                let mem = handle.ok_or_else(missing)?.borrow()?;
                ensure!(Arc::ptr_eq(&mem.context, context), CL_INVALID_MEM_OBJECT, "the object is of another context");
                check_mem_arg(declared_arg(kernel, index)?, &mem)?;
                kernel.settings.lock().set_mem(index as usize, &mem);
                return Ok(());
            }
        },
    };
    kernel.settings.lock().args[index as usize] = Some(arg);
    Ok(())
}

/// `cl_ext_buffer_device_address`.
#[entry_point(clSetKernelArgDevicePointerEXT)]
fn set_kernel_arg_device_pointer(kernel: Handle<Kernel>, index: cl_uint, address: u64) -> Result<()> {
    set_address_arg(&*kernel.get()?, index, address)
}

pub fn set_address_arg(kernel: &Kernel, index: cl_uint, address: u64) -> Result<()> {
    let is_pointer = matches!(declared_arg(kernel, index)?.kind, ArgKind::Global { .. } | ArgKind::Constant);
    ensure!(is_pointer, CL_INVALID_ARG_INDEX, "argument {index} is not a pointer to global or constant memory");
    kernel.settings.lock().args[index as usize] = Some(Arg::Address(address));
    Ok(())
}

#[entry_point(clSetKernelArgSVMPointer)]
fn set_kernel_arg_svm_pointer(kernel: Handle<Kernel>, index: cl_uint, pointer: HostPtr) -> Result<()> {
    super::svm::check_has_svm(&kernel.get()?.program.context)?;
    set_kernel_arg_device_pointer(kernel, index, pointer.address())
}

#[entry_point(clSetKernelExecInfo)]
fn set_kernel_exec_info(kernel: Handle<Kernel>, name: cl_kernel_exec_info, size: usize, value: In<u64>) -> Result<()> {
    set_exec_info(&*kernel.get()?, name, size, value)
}

pub fn set_exec_info(kernel: &Kernel, name: cl_kernel_exec_info, size: usize, value: In<u64>) -> Result<()> {
    if matches!(name, CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM) {
        super::svm::check_has_svm(&kernel.program.context)?;
    }
    let lists = [CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL];
    if let Some(list) = lists.iter().position(|&list| list == name) {
        let valid = size.is_multiple_of(8) && (size == 0 || !value.is_null());
        ensure!(valid, CL_INVALID_VALUE, "the value is not an array of pointers");
        kernel.settings.lock().indirect[list] = value.slice(size / 8).unwrap_or_default().to_vec();
        return Ok(());
    }
    let flag = || {
        ensure!(size == size_of::<cl_bool>(), CL_INVALID_VALUE, "the value is not a cl_bool");
        Ok(value.cast::<cl_bool>().require("param_value")? != CL_FALSE)
    };
    match name {
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            ensure!(!flag()?, CL_INVALID_OPERATION, "no device has fine-grained system memory");
            Ok(())
        }
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL..=CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => {
            let kind = (name - CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL) as usize;
            kernel.settings.lock().indirect_kinds[kind] = flag()?;
            Ok(())
        }
        _ => bail!(CL_INVALID_VALUE, "{} is not execution information", named(name)),
    }
}
