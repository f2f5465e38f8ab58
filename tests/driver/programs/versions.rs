//! OpenCL 3.1, and the extensions that add to the language only where the device can.

use std::ffi::{CStr, c_char};
use std::ptr;

use opencl_sys::*;

use crate::harness::{Cl, Local, Process, api, platform, with_cl};

fn device_words(cl: &Cl, name: cl_device_info) -> Vec<usize> {
    let bytes = cl3::device::get_device_data(cl.device.id(), name).unwrap();
    bytes.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)).collect()
}

#[test]
fn a_device_with_sub_groups_is_of_version_3_1() {
    let source = "kernel void k(global int *out) {
        *out = __OPENCL_C_VERSION__ == CL_VERSION_3_1 ? sub_group_shuffle(__OPENCL_VERSION__, 0) : 0;
    }";
    let check = |cl: &Cl| {
        assert!(platform().version().unwrap().starts_with("OpenCL 3.1 "));
        let (version, newest) =
            (cl.device.version().unwrap(), cl.device.opencl_c_all_versions().unwrap().pop().unwrap());
        if cl.device.max_num_sub_groups().unwrap() == 0 {
            assert!(version.starts_with("OpenCL 3.0 ") && newest.version == make_version(3, 0, 0));
            return assert!(cl.try_build(source, "-cl-std=CL3.1").unwrap_err().contains("needs sub-groups"));
        }
        assert!(version.starts_with("OpenCL 3.1 ") && newest.version == make_version(3, 1, 0));
        let out = cl.zeros::<i32>(1);
        cl.run(&cl.kernel(source, "-cl-std=CL3.1 -Werror"), &[1], &[&out]);
        assert_eq!(cl.read(&out), [310]);
    };
    with_cl(check);
    Process::new().env("CLUTCH_DISABLE", "sub-groups").with_cl(check);
}

#[test]
fn a_local_argument_may_be_empty() {
    with_cl(|cl| {
        let source = "kernel void k(global int *out, local int *maybe, int has_room) {
            if (has_room)
                maybe[get_local_id(0)] = 7;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = has_room ? maybe[1 - get_local_id(0)] : 1;
        }";
        let (kernel, out) = (cl.kernel(source, ""), cl.zeros::<i32>(2));
        for (bytes, expected) in [(0, 1), (8, 7)] {
            cl.run_in_groups(&kernel, &[2], &[2], &[&out, &Local(bytes), &(bytes as i32)]);
            assert_eq!(cl.read(&out), [expected; 2]);
        }
    });
}

#[test]
fn the_spirv_queries_follow_the_device() {
    const FLOAT64: u32 = 10;
    let check = |cl: &Cl| {
        let names = |query| {
            let pointers = device_words(cl, query).into_iter();
            pointers.map(|address| unsafe { CStr::from_ptr(address as *const c_char) }).collect::<Vec<_>>()
        };
        assert_eq!(names(CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR), [c"OpenCL.std"]);
        assert!(names(CL_DEVICE_SPIRV_EXTENSIONS_KHR).contains(&c"SPV_KHR_bit_instructions"));
        let capabilities = cl3::device::get_device_data(cl.device.id(), CL_DEVICE_SPIRV_CAPABILITIES_KHR).unwrap();
        assert_eq!(capabilities.as_chunks().0.contains(&FLOAT64.to_ne_bytes()), cl.has_extension("cl_khr_fp64"));
    };
    with_cl(check);
    Process::new().env("CLUTCH_DISABLE", "fp64").with_cl(check);
}

#[test]
fn a_kernel_can_require_only_a_listed_sub_group_size() {
    let source = "__attribute__((intel_reqd_sub_group_size(N)))
        kernel void k(global uint *out) { *out = get_max_sub_group_size(); }";
    with_cl(|cl| {
        let log = cl.try_build("__attribute__((intel_reqd_sub_group_size(256))) kernel void k() {}", "").unwrap_err();
        assert!(log.contains("requires sub-groups of 256"), "{log}");
        if !cl.has_extension("cl_intel_required_subgroup_size") {
            return assert_eq!(cl.device.max_num_sub_groups().unwrap(), 0);
        }
        for size in device_words(cl, CL_DEVICE_SUB_GROUP_SIZES_INTEL) {
            let (kernel, out) = (cl.kernel(source, &format!("-cl-std=CL3.0 -DN={size}")), cl.zeros::<u32>(1));
            cl.run(&kernel, &[1], &[&out]);
            let (mut stated, name) = (0usize, CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL);
            let (device, value) = (cl.device.id(), (&raw mut stated).cast());
            api().clGetKernelSubGroupInfo(kernel.get(), device, name, 0, ptr::null(), 8, value, ptr::null_mut());
            assert_eq!([stated, cl.read(&out)[0] as usize], [size; 2]);
        }
    });
}

#[test]
fn each_listed_clock_advances_over_a_loop() {
    let source = "kernel void k(volatile global int *a, global ulong *ticks) {
        ticks[0] = READ();
        for (int turn = 0; turn < 20000; turn++)
            *a += turn;
        uint2 halves = READ_HALVES();
        ticks[1] = upsample(halves.y, halves.x);
    }";
    with_cl(|cl| {
        let listed = device_words(cl, CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR)[0];
        assert_eq!(listed != 0, cl.has_extension("cl_khr_kernel_clock"));
        for (bit, scope) in ["device", "work_group", "sub_group"].into_iter().enumerate() {
            let options = format!("-cl-std=CL3.0 -DREAD=clock_read_{scope} -DREAD_HALVES=clock_read_hilo_{scope}");
            if listed >> bit & 1 == 0 {
                assert!(cl.try_build(source, &options).is_err(), "{scope}");
                continue;
            }
            let ticks = cl.zeros::<u64>(2);
            cl.run(&cl.kernel(source, &options), &[1], &[&cl.zeros::<i32>(1), &ticks]);
            let ticks = cl.read(&ticks);
            // A clock may have only 32 bits, as lavapipe's has.
            assert!(ticks[1].wrapping_sub(ticks[0]) as i32 > 0, "{scope}: {ticks:?}");
        }
    });
}
