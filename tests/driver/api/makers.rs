//! `CLUTCH_VENDOR=native`.

use super::*;
use crate::harness::devices;

/// Sums each run of `WIDTH` work-items as programs for GPUs do: in lockstep, with no barrier.
const LOCKSTEP: &str = "kernel void k(global int *sums) {
    volatile local int partial[128];
    int id = get_local_id(1) * get_local_size(0) + get_local_id(0);
    partial[id] = id;
    for (int step = WIDTH / 2; step > 0; step /= 2)
        partial[id] += partial[id ^ step];
    sums[id] = partial[id];
}";

pub fn native(process: Process) -> Process {
    process.env("CLUTCH_VENDOR", "native")
}

pub fn number(cl: &Cl, name: cl_device_info) -> u32 {
    u32::from_ne_bytes(cl3::device::get_device_data(cl.device.id(), name).unwrap().try_into().unwrap())
}

/// Runs [`LOCKSTEP`] in one work-group of this size.
pub fn sum_in_lockstep(cl: &Cl, width: u32, size: [usize; 2]) -> Vec<i32> {
    let sums = cl.zeros::<i32>(128);
    cl.run_in_groups(&cl.kernel(LOCKSTEP, &format!("-DWIDTH={width}")), &size, &size, &[&sums]);
    cl.read(&sums)
}

#[test]
fn a_software_device_keeps_its_name() {
    native(Process::new()).run(|| {
        for device in devices() {
            assert_eq!(device.vendor().unwrap() == "Clutch", device.dev_type().unwrap() == CL_DEVICE_TYPE_CPU);
        }
    });
}

#[test]
fn inline_assembly_is_blamed_on_the_setting() {
    native(Process::new()).with_cl(|cl| {
        let source = r#"kernel void k(global uint *a) { __asm__("mov.u32 %0, %%laneid;" : "=r"(*a)); }"#;
        let log = cl.try_build(source, "").unwrap_err();
        assert!(log.contains("inline assembly") && log.contains("CLUTCH_VENDOR"), "{log}");
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_nvidia_gpu_answers_its_makers_queries_and_runs_in_warps() {
    native(Process::new()).with_cl(|cl| {
        assert_eq!(cl.device.vendor().unwrap(), "NVIDIA Corporation");
        for size in [[128, 1], [8, 16], [2, 64]] {
            let expected: Vec<i32> = (0..128).map(|id| (id / 32 * 32..).take(32).sum()).collect();
            assert_eq!(sum_in_lockstep(cl, 32, size), expected, "{size:?}");
        }
        assert!(cl.has_extension("cl_nv_device_attribute_query"));
        assert!(number(cl, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) >= 5);
        assert_eq!(number(cl, CL_DEVICE_WARP_SIZE_NV), 32);
    });
}
