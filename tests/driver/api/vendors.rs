//! Mesa's Vulkan drivers for AMD and Intel, on a stand-in for the kernel. Calls must succeed with validation silent.

use std::ptr;

use opencl3::memory::{ClMem, Image};

use super::*;
use crate::harness::Local;
use crate::harness::shim::*;

#[test]
#[ignore = "needs scripts/test-vendors"]
fn each_chip_reports_its_own_figures() {
    // Compute units, KiB of L2 cache, unified memory and a fused `fma`. The first two are those of the cards that Mesa
    // has recorded, and of the stand-in for Intel, whose cache nothing tells.
    let expected = [
        (POLARIS, (36, 2048, false, false)),
        (RENOIR, (7, 1024, true, false)),
        (NAVI_21, (60, 4096, false, true)),
        (NAVI_31, (96, 6144, false, true)),
        (TIGER_LAKE, (24, 256, true, true)),
    ];
    for (chip, figures) in expected {
        chip.process("").with_cl(|Cl { device, .. }| {
            let (units, cache) = (device.max_compute_units().unwrap(), device.global_mem_cache_size().unwrap() >> 10);
            let is_fused = device.single_fp_config().unwrap() & CL_FP_FMA != 0;
            assert_eq!((units, cache, device.host_unified_memory().unwrap(), is_fused), figures, "{chip:?}");
            let exact = CL_FP_DENORM | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
            assert_eq!(device.single_fp_config().unwrap() & exact, exact, "{chip:?}");
            assert!(device.extensions().unwrap().contains("cl_khr_int64_extended_atomics"), "{chip:?}");
            assert!(matches!(chip, Chip::Intel(_)) || (1100..3000).contains(&device.max_clock_frequency().unwrap()));
        });
    }
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn fma_is_one_instruction_even_with_constant_factors() {
    // The drivers print their assembly.
    let cases = [(NAVI_21, "float", "v_fma"), (POLARIS, "double", "v_fma_f64"), (TIGER_LAKE, "float", "mad")];
    for (chip, ty, instruction) in cases {
        let process = chip.process("").env("RADV_DEBUG", "shaders").env("INTEL_DEBUG", "cs");
        let output = process.with_cl(|cl| {
            let source = format!("kernel void k(global {ty} *a) {{ *a = fma(({ty})1.1f, ({ty})1.3f, *a); }}");
            cl.run(&cl.kernel(&source, ""), &[1], &[&cl.zeros::<f64>(1)]).wait().unwrap();
        });
        // Intel's may start with a mark for instructions that ignore the mask.
        let mut lines = output.stderr.lines().map(|line| line.trim_start_matches("(W)").trim_start());
        assert!(lines.any(|line| line.starts_with(instruction)), "{chip:?}: {output}");
    }
}

/// Debian 12's validation layer is older than `VK_KHR_shader_fma`, and Clutch would go without that.
#[test]
#[ignore = "needs scripts/test-vendors"]
fn an_old_radeon_fuses_floats_if_its_driver_has_the_extension() {
    for chip in [POLARIS, RENOIR] {
        let output = chip.process("").env("RADV_DEBUG", "shaders").env("CLUTCH_VALIDATE", "0").with_cl(|cl| {
            let kernel = cl.kernel("kernel void k(global float *a) { *a = fma(a[1], a[2], a[3]); }", "");
            cl.run(&kernel, &[1], &[&cl.zeros::<f32>(4)]).wait().unwrap();
            println!("CL_FP_FMA: {}", cl.device.single_fp_config().unwrap() & CL_FP_FMA != 0);
        });
        let is_fused = output.stderr.lines().any(|line| line.trim_start().starts_with("v_fma_f32"));
        assert!(output.stdout.contains(&format!("CL_FP_FMA: {is_fused}")), "{chip:?}: {output}");
    }
}

const KERNEL: &str =
    "kernel void k(global float *a, local int *shared, read_only image2d_t in, write_only image2d_t out) {
    const sampler_t linear = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    int i = get_global_id(0);
    atomic_add(shared, i);
    local long sum;
    atom_add(&sum, i);
    a[i] += dot(vload4(i, a + 1), vload4(i, a + 2));
    barrier(CLK_LOCAL_MEM_FENCE);
    float x = fma(sin(a[i]), pow(a[i], 3.0f), (float)work_group_reduce_add(*shared)) / sqrt(a[i]);
#ifdef cl_khr_fp64
    x = fma(exp((double)x), (double)x, 1.0);
#endif
#ifdef cl_khr_fp16
    x = fma((half)x, (half)a[i], (half)2);
#endif
#ifdef cl_khr_subgroups
    x += sub_group_scan_inclusive_add(i);
#endif
    write_imagef(out, (int2)i, read_imagef(in, linear, (float2)x));
    if (x < 0) printf(\"%f\", x);
}";

#[test]
#[ignore = "needs scripts/test-vendors"]
fn kernels_build_and_are_submitted_in_several_queues() {
    for chip in CHIPS {
        chip.process("").with_cl(|cl| {
            let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNORM_INT8 };
            let (image_type, zeros) = (CL_MEM_OBJECT_IMAGE2D, unsafe { std::mem::zeroed() });
            let desc = cl_image_desc { image_type, image_width: 64, image_height: 64, ..zeros };
            let image = || unsafe { Image::create(&cl.context, 0, &format, &desc, ptr::null_mut()) }.unwrap();
            let kernel =
                cl.kernel(&format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{KERNEL}"), "-cl-std=CL3.0");
            let queues = [(); 3].map(|()| cl.with_new_queue());
            let launch =
                |cl: &Cl| cl.run(&kernel, &[1 << 20], &[&cl.zeros::<f32>(1 << 20), &Local(4), &image(), &image()]);
            for event in queues.each_ref().map(launch) {
                event.wait().unwrap();
            }
        });
    }
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn large_buffers_are_bound_sparsely_and_copied_to_pinned_and_ordinary_memory() {
    for chip in [POLARIS, RENOIR, NAVI_31, TIGER_LAKE, METEOR_LAKE] {
        chip.process("large-allocations").with_cl(|cl| {
            let count = (cl.device.max_mem_alloc_size().unwrap() as usize).min(40 << 20) / 4;
            assert!(matches!(chip, Chip::Intel(_)) || count == 10 << 20, "{chip:?} should bind sparsely");
            let create = |flags, count| unsafe { Buffer::<i32>::create(&cl.context, flags, count, ptr::null_mut()) };
            let (mut large, pinned) = (create(0, count).unwrap(), create(CL_MEM_ALLOC_HOST_PTR, 2 << 20).unwrap());
            let mut mapped = ptr::null_mut();
            let pinned_memory = unsafe {
                cl.queue.enqueue_map_buffer(&pinned, CL_BLOCKING, CL_MAP_WRITE, 0, 8 << 20, &mut mapped, &[]).unwrap();
                std::slice::from_raw_parts_mut(mapped.cast::<i32>(), 2 << 20)
            };
            for memory in [pinned_memory, &mut vec![1; 2 << 20]] {
                unsafe { cl.queue.enqueue_write_buffer(&mut large, CL_NON_BLOCKING, 0, memory, &[]) }.unwrap();
                cl.run(&cl.kernel(INCREMENT, ""), &[count], &[&large]);
                unsafe { cl.queue.enqueue_read_buffer(&large, CL_BLOCKING, 0, memory, &[]) }.unwrap();
            }
            unsafe { cl.queue.enqueue_unmap_mem_object(pinned.get(), mapped, &[]) }.unwrap().wait().unwrap();
        });
    }
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn every_chip_has_device_allocations() {
    use crate::harness::usm;
    for chip in [POLARIS, NAVI_31, TIGER_LAKE] {
        chip.process("").with_cl(|cl| {
            let kernel = cl.kernel(INCREMENT, "");
            assert_eq!(usm::kinds(cl)[0], usm::DEVICE);
            for (kind, len) in usm::kinds(cl).into_iter().flat_map(|kind| [(kind, 4), (kind, 1 << 20)]) {
                let pointer = usm::allocate::<i32>(cl, kind, len);
                usm::fill(&cl.queue, pointer, 1, len).unwrap();
                cl.run(&kernel, &[len], &[&pointer]);
                assert_eq!(usm::info(cl, pointer.wrapping_add(3), CL_MEM_ALLOC_BASE_PTR_INTEL), pointer as u64);
                usm::free(cl, pointer).unwrap();
            }
        });
    }
}

#[test]
#[ignore = "needs scripts/test-vendors"]
fn a_native_chip_has_its_makers_name_and_width() {
    use super::makers::{native, number, sum_in_lockstep};
    const AMD: &str = "Advanced Micro Devices, Inc.";
    for (chip, vendor, width) in [(POLARIS, AMD, 64), (NAVI_31, AMD, 32), (TIGER_LAKE, "Intel(R) Corporation", 32)] {
        native(chip.process("")).with_cl(|cl| {
            let multiple = cl.device.preferred_work_group_size_multiple().unwrap();
            assert_eq!((cl.device.vendor().unwrap().as_str(), multiple), (vendor, width as usize));
            assert!(vendor != AMD || number(cl, CL_DEVICE_WAVEFRONT_WIDTH_AMD) == width);
            // Nothing executes, but the pipelines must be valid.
            for size in [[128, 1], [8, 16]] {
                sum_in_lockstep(cl, width, size);
            }
        });
    }
}
