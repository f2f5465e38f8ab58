//! Programs in SPIR-V. Each sample's listing gives it in OpenCL C too.

use opencl3::error_codes::{CL_INVALID_SPEC_ID, CL_INVALID_VALUE};
use opencl3::kernel::Kernel;
use opencl3::memory::*;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::harness::{Cl, Process, Value, api, with_cl};

const TOUR: &[u8] = include_bytes!("../../../compiler/front/tests/samples/tour.spv");
const PICTURE: &[u8] = include_bytes!("../../../compiler/front/tests/samples/picture.spv");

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

#[test]
fn what_is_not_spirv_is_refused() {
    with_cl(|cl| {
        for bytes in [&TOUR[..TOUR.len() - 4], &TOUR[..TOUR.len() - 1], &TOUR[4..], b"kernel void k() {}"] {
            assert_eq!(create(cl, bytes).err(), Some(CL_INVALID_VALUE));
        }
    });
}
