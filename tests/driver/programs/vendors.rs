//! The kernels of the driver's other tests, through the compilers of Mesa's drivers for AMD and Intel.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, ptr};

use opencl_sys::*;
use opencl3::kernel::{Kernel, create_program_kernels};
use opencl3::memory::{ClMem, Image, Pipe, Sampler};
use opencl3::program::Program;

use crate::harness::shim::*;
use crate::harness::{Cl, api};

/// An image of each type, in a format that kernels can write.
fn images(cl: &Cl, texels: cl_mem) -> Vec<Image> {
    let image = |order, image_type| {
        let format = cl_image_format { image_channel_order: order, image_channel_data_type: CL_FLOAT };
        let buffer = if image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER { texels } else { ptr::null_mut() };
        let desc =
            cl_image_desc { image_type, image_width: 2, image_height: 2, buffer, ..unsafe { std::mem::zeroed() } };
        let desc = cl_image_desc { image_depth: 2, image_array_size: 2, ..desc };
        unsafe { Image::create(&cl.context, 0, &format, &desc, ptr::null_mut()) }.unwrap()
    };
    let colours = (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).map(|kind| image(CL_RGBA, kind));
    colours.chain([CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE2D_ARRAY].map(|kind| image(CL_DEPTH, kind))).collect()
}

/// Launches a kernel with any arguments that it takes, unless it takes none of them.
fn launch(cl: &Cl, kernel: &Kernel, (memory, sampler): (&[cl_mem], &Sampler)) -> Option<Result<(), String>> {
    static ZEROS: [u8; 4096] = [0; 4096];
    for index in 0..kernel.num_args().unwrap() {
        let takes = |size, value: *const u8| api().clSetKernelArg(kernel.get(), index, size, value.cast()) == Some(0);
        let takes_handle = |handle: cl_mem| takes(size_of::<cl_mem>(), (&raw const handle).cast());
        (memory.iter().copied().chain([sampler.get()]).any(takes_handle)
            || takes(64, ptr::null())
            || (1..=ZEROS.len()).any(|size| takes(size, ZEROS.as_ptr())))
        .then_some(())?;
    }
    let required = kernel.get_compile_work_group_size(cl.device.id()).unwrap();
    let in_group = |size: &[usize]| unsafe {
        cl.queue.enqueue_nd_range_kernel(kernel.get(), 3, ptr::null(), size.as_ptr(), size.as_ptr(), &[])
    };
    // A kernel may require two sub-groups of 64.
    let launched =
        if required[0] == 0 { in_group(&[64, 1, 1]).or_else(|_| in_group(&[128, 1, 1])) } else { in_group(&required) };
    Some(launched.and_then(|event| event.wait()).map_err(|error| error.to_string()))
}

#[track_caller]
fn launch_all_on(chip: Chip) {
    let process = chip.process("").env("CLUTCH_CACHE_SIZE", "0").env("MESA_SHADER_CACHE_DISABLE", "true");
    process.env("CLUTCH_LOG", "warn").limit(Duration::from_secs(1200)).with_cl(|cl| {
        let folder = env::var_os("TEST_PROGRAMS").expect("scripts/test-vendors should run this test");
        let paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        let buffer = cl.zeros::<u8>(4096);
        let (images, pipe) = (images(cl, buffer.get()), unsafe { Pipe::create(&cl.context, 0, 4, 4) }.unwrap());
        let memory: Vec<_> = [buffer.get(), pipe.get()].into_iter().chain(images.iter().map(Image::get)).collect();
        let sampler = Sampler::create_with_properties(&cl.context, ptr::null()).unwrap();

        let (mut launched, mut left_out, mut refused, mut failures) = (0, 0, 0, Vec::new());
        for path in paths {
            let mut program =
                unsafe { Program::create_from_binary(&cl.context, &[cl.device.id()], &[&fs::read(&path).unwrap()]) }
                    .unwrap();
            if program.build(&[cl.device.id()], "").is_err() {
                let log = program.get_build_log(cl.device.id()).unwrap();
                assert!(log.contains("this device lacks") || log.contains("this device has only"), "{path:?}: {log}");
                refused += 1;
                continue;
            }
            for kernel in create_program_kernels(&program).unwrap() {
                match launch(cl, &kernel, (&memory, &sampler)) {
                    Some(Ok(())) => launched += 1,
                    Some(Err(error)) => failures.push(format!("{}: {error}", path.display())),
                    None => left_out += 1,
                }
            }
        }
        println!("{chip:?}: {launched} kernels launched, {left_out} left out, and {refused} programs refused");
        assert!(failures.is_empty(), "{failures:#?}");
        // A few take multisampled images, which only GL can make.
        assert!(left_out * 20 < launched);
    });
}

macro_rules! on_chips {
    ($($name:ident: $chip:ident,)*) => {$(
        #[test]
        #[ignore = "needs scripts/test-vendors"]
        fn $name() {
            launch_all_on($chip);
        }
    )*};
}

on_chips! {
    every_kernel_builds_on_polaris: POLARIS,
    every_kernel_builds_on_renoir: RENOIR,
    every_kernel_builds_on_navi_31: NAVI_31,
    every_kernel_builds_on_kaby_lake: KABY_LAKE,
    every_kernel_builds_on_meteor_lake: METEOR_LAKE,
}
