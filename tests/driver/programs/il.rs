//! Programs in SPIR-V. Each sample's listing gives it in OpenCL C too.

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_SPEC_ID, CL_INVALID_VALUE};
use opencl3::kernel::Kernel;
use opencl3::memory::*;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::log;
use crate::harness::{Cl, Process, Value, api, with_cl};

const TOUR: &[u8] = include_bytes!("../../../crates/front/tests/samples/tour.spv");
const PICTURE: &[u8] = include_bytes!("../../../crates/front/tests/samples/picture.spv");
const EXTENSIONS: &[u8] = include_bytes!("../../../crates/front/tests/samples/extensions.spv");

/// The error is the code.
fn create(cl: &Cl, module: &[u8]) -> Result<Program, i32> {
    Program::create_from_il(&cl.context, module).map_err(|error| error.0)
}

fn specialize(program: &Program, id: u32, value: &[u8]) -> i32 {
    api().clSetProgramSpecializationConstant(program.get(), id, value.len(), value.as_ptr().cast()).unwrap()
}

fn tour(cl: &Cl, program: &mut Program) -> Vec<[i32; 4]> {
    #[repr(C)]
    struct Pair(u8, f32);
    program.build(&[cl.device.id()], "").unwrap();
    let out = cl.zeros::<[i32; 4]>(4);
    cl.run_in_groups(&Kernel::create(program, "tour").unwrap(), &[4], &[4], &[&out, &Value(Pair(50, 9.75))]);
    cl.read(&out)
}

#[test]
fn a_module_runs_without_clang_and_is_specialized() {
    Process::new().env("CLUTCH_CLANG", "/no/such/clang").with_cl(|cl| {
        let mut program = create(cl, TOUR).unwrap();
        assert_eq!(tour(cl, &mut program), [0, 10, 30, 60].map(|sum| [sum, 4, 9, 8]));
        assert_eq!([specialize(&program, 7, &500u32.to_ne_bytes()), specialize(&program, 8, &[1])], [0, 0]);
        assert_eq!(tour(cl, &mut program), [0, -10, -30, -1030].map(|sum| [sum, 4, 9, 8]));
        assert_eq!(
            [specialize(&program, 7, &[1]), specialize(&program, 9, &[1])],
            [CL_INVALID_VALUE, CL_INVALID_SPEC_ID]
        );
    });
}

#[test]
fn integer_texels_take_the_sign_of_their_image() {
    let output = Process::new().with_cl(|cl| {
        let mut program = create(cl, PICTURE).unwrap();
        program.build(&[cl.device.id()], "").unwrap();
        let kernel = Kernel::create(&program, "shift").unwrap();
        for image_channel_data_type in [CL_SIGNED_INT8, CL_UNSIGNED_INT8] {
            let mut texels = [[1u8, 2, 3, 4], [250, 6, 7, 8], [9, 128, 11, 255]];
            let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type };
            let shape = cl_image_desc {
                image_type: CL_MEM_OBJECT_IMAGE2D,
                image_width: 3,
                image_height: 1,
                ..unsafe { std::mem::zeroed() }
            };
            let host = texels.as_mut_ptr().cast();
            let [from, to] = [(); 2]
                .map(|()| unsafe { Image::create(&cl.context, CL_MEM_COPY_HOST_PTR, &format, &shape, host) }.unwrap());
            cl.run_in_groups(&kernel, &[3], &[3], &[&from, &to]);
            unsafe {
                cl.queue.enqueue_read_image(&to, CL_BLOCKING, [0; 3].as_ptr(), [3, 1, 1].as_ptr(), 0, 0, host, &[])
            }
            .unwrap();
            assert_eq!(texels, [[250, 6, 7, 8], [9, 128, 11, 255], [9, 128, 11, 255]]);
        }
        cl.queue.finish().unwrap();
    });
    assert_eq!(output.stdout, "3,1 3\n3,1 3\n");
}

fn extension_kernel(cl: &Cl, name: &str) -> Kernel {
    let mut program = create(cl, EXTENSIONS).unwrap();
    program.build(&[cl.device.id()], "").unwrap();
    Kernel::create(&program, name).unwrap()
}

#[test]
fn bit_fields_and_dot_products_have_their_signs() {
    with_cl(|cl| {
        // As signed bytes, these are (1, -16, 3, -128) and (-2, 5, 127, -1).
        let (a, b, out) = (0x8003_f001_u32, 0xff7f_05fe_u32, cl.zeros::<i32>(9));
        cl.run(&extension_kernel(cl, "bits"), &[1], &[&out, &a, &b]);
        let fields = [0x8003_ffe1_u32 as i32, -16, 240, a.reverse_bits() as i32];
        let dots = [-2 - 80 + 381 + 128, 254 + 1200 + 381 + 128 * 255, 254 - 80 + 381 - 128 * 255, i32::MAX, -1];
        assert_eq!(cl.read(&out), [&fields[..], &dots].concat());
    });
}

#[test]
fn values_rotate_within_sub_groups_and_clusters() {
    with_cl(|cl| {
        let (kernel, out) = (extension_kernel(cl, "rotate"), cl.zeros::<[u32; 2]>(128));
        let size = kernel.get_work_group_size_multiple(cl.device.id()).unwrap() as u32;
        cl.run_in_groups(&kernel, &[128], &[128], &[&out]);
        let expected: Vec<_> = (0..128).map(|id| [id / size * size + (id + 1) % size, id ^ 1]).collect();
        assert_eq!(cl.read(&out), expected);
    });
}

#[test]
fn a_module_that_needs_what_the_device_lacks_fails_to_build() {
    Process::new().env("CLUTCH_DISABLE", "sub-groups").with_cl(|cl| {
        let mut program = create(cl, EXTENSIONS).unwrap();
        assert_eq!(program.build(&[cl.device.id()], "").unwrap_err().0, CL_BUILD_PROGRAM_FAILURE);
        assert!(log(cl, &program).contains("'rotate' cannot be compiled: it uses sub-groups"));
    });
}

#[test]
fn packets_pass_through_a_pipe_in_order() {
    with_cl(|cl| {
        let pipe = unsafe { Pipe::create(&cl.context, 0, 4, 4) }.unwrap();
        let (pipe_arg, data, out) = (Value(pipe.get()), cl.buffer(&[10, 20, 30, 40]), cl.buffer(&[-1; 5]));
        cl.run_in_groups(&extension_kernel(cl, "send"), &[4], &[4], &[&pipe_arg, &data]);
        cl.run(&extension_kernel(cl, "receive"), &[1], &[&pipe_arg, &out]);
        assert_eq!(cl.read(&data), [-1; 4], "the reservation fills the pipe");
        assert_eq!(cl.read(&out), [4, 4, 20, 30, 0]);
    });
}

#[test]
fn what_is_not_spirv_is_refused() {
    with_cl(|cl| {
        for bytes in [&TOUR[..TOUR.len() - 4], &TOUR[..TOUR.len() - 1], &TOUR[4..], b"kernel void k() {}"] {
            assert_eq!(create(cl, bytes).err(), Some(CL_INVALID_VALUE));
        }
    });
}
