//! Buffers that Vulkan or Clutch exports.

use std::os::fd::{AsRawFd, IntoRawFd};
use std::process::Command;
use std::{env, ptr};

use opencl3::memory::Image;

use super::*;
use crate::api::devices::{on_both, two_devices};

#[test]
fn data_makes_the_round_trip_in_each_memory_type() {
    with_vulkan(Process::new(), |cl, gpu| {
        let data = noise(3001);
        let types = gpu.memory_types(vulkan_buffer(gpu, &data, |_| {}).memory_types);
        assert!(!types.is_empty());
        for (memory_type, dedicated) in types.iter().flat_map(|&(index, _)| [(index, false), (index, true)]) {
            let shared =
                vulkan_buffer(gpu, &data, |it| (it.memory_type, it.dedicated) = (Some(memory_type), dedicated));
            for stated in [Vec::new(), shared.parameters()] {
                shared.write(&data).unwrap();
                stir(cl, &shared.lend(&stated, |properties| buffer(&cl.context, properties, 0, data.len())).unwrap());
                assert!(shared.read().unwrap() == stirred(&data), "{:?}, told {stated:x?}", shared.recipe);
            }
        }
    });
}

#[test]
fn a_buffer_may_lie_anywhere_in_its_allocation() {
    with_vulkan(Process::new(), |cl, gpu| {
        let mut expected = noise(10_000);
        let shared = vulkan_buffer(gpu, &expected, |_| {});
        for (offset, len) in [(4096, 100), (272, 1000), (9999, 1)] {
            let stated = [ALLOCATION_SIZE, shared.recipe.allocation_bytes.unwrap(), ALLOCATION_OFFSET, offset as u64];
            let part = shared.lend(&stated, |properties| buffer(&cl.context, properties, 0, len)).unwrap();
            assert_eq!(part.offset().unwrap(), 0);
            stir(cl, &part);
            let changed = stirred(&expected[offset..][..len]);
            expected[offset..][..len].copy_from_slice(&changed);
        }
        assert!(shared.read().unwrap() == expected);
    });
}

#[test]
fn transfers_and_maps_reach_the_exporter() {
    with_vulkan(Process::new(), |cl, gpu| {
        let shared = vulkan_buffer(gpu, &[1, 2, 3, 4, 5, 6, 7, 8], |_| {});
        let mut imported = shared.as_opencl_buffer::<u8>(&cl.context).unwrap();
        acquired(cl, &[imported.get()], || unsafe {
            assert_eq!(cl.read(&imported), [1, 2, 3, 4, 5, 6, 7, 8]);
            cl.queue.enqueue_write_buffer(&mut imported, CL_TRUE, 0, &[10], &[]).unwrap();
            cl.queue.enqueue_fill_buffer(&mut imported, &[20], 1, 2, &[]).unwrap();
            cl.queue.enqueue_copy_buffer(&cl.buffer(&[30]), &mut imported, 0, 3, 1, &[]).unwrap();
            let mut mapped = ptr::null_mut();
            cl.queue.enqueue_map_buffer(&imported, CL_TRUE, CL_MAP_WRITE, 6, 2, &mut mapped, &[]).unwrap();
            *mapped.cast::<u8>() += 40;
            cl.queue.enqueue_unmap_mem_object(imported.get(), mapped, &[]).unwrap();
        });
        assert_eq!(shared.read().unwrap(), [10, 20, 20, 30, 5, 6, 47, 8]);
    });
}

#[test]
fn sub_buffers_and_images_lie_over_an_imported_buffer() {
    with_vulkan(Process::new(), |cl, gpu| {
        let data = noise(2048);
        let shared = vulkan_buffer(gpu, &data, |_| {});
        let whole = shared.as_opencl_buffer::<u8>(&cl.context).unwrap();
        let second_half = unsafe { whole.create_sub_buffer(0, 1024, 1024) }.unwrap();
        let (format, desc) = Shape::Image { size: [128, 1, 1], tiling: vk::ImageTiling::LINEAR }.for_opencl();
        let desc = cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE1D_BUFFER, buffer: whole.get(), ..desc };
        let texels = unsafe { Image::create(&cl.context, 0, &format, &desc, ptr::null_mut()) }.unwrap();
        drop(whole);

        stir(cl, &second_half);
        let paint =
            cl.kernel("kernel void k(write_only image1d_buffer_t a) { write_imagef(a, get_global_id(0), 1); }", "");
        acquired(cl, &[texels.get(), second_half.get()], || cl.run(&paint, &[128], &[&texels]));
        assert!(shared.read().unwrap() == [&[255; 512], &data[512..1024], &stirred(&data[1024..])].concat());
    });
}

#[test]
fn two_imports_of_one_memory_see_each_others_writes() {
    with_vulkan(Process::new(), |cl, gpu| {
        let (data, kernel) = (noise(4096), cl.kernel(STIR, ""));
        let shared = vulkan_buffer(gpu, &data, |_| {});
        let [first, second] = [(); 2].map(|()| shared.as_opencl_buffer::<u8>(&cl.context).unwrap());
        acquired(cl, &[first.get(), second.get()], || [&first, &second].map(|it| cl.run(&kernel, &[4096], &[it])));
        assert!(shared.read().unwrap() == stirred(&stirred(&data)));
    });
}

#[test]
fn an_import_outlives_its_exporter() {
    with_vulkan(Process::new(), |cl, gpu| {
        let imported = vulkan_buffer(gpu, &noise(500), |_| {}).as_opencl_buffer::<u8>(&cl.context).unwrap();
        assert_eq!(acquired(cl, &[imported.get()], || cl.read(&imported)), noise(500));
    });
}

#[test]
fn vulkan_and_another_context_import_what_clutch_exports() {
    with_vulkan(Process::new(), |cl, gpu| {
        let data = noise(1001);
        let own = buffer::<u8>(&cl.context, &[EXPORTABLE, MEMORY_OPAQUE_FD], 0, data.len()).unwrap();
        let (fd, values) = extensions(cl).export(own.get()).unwrap();
        let shared = Shared::import(gpu, Recipe::exported(Shape::Buffer { bytes: 1001 }, values), fd).unwrap();
        shared.write(&data).unwrap();
        stir(cl, &own);

        let (other, fd) = (Cl::first(), extensions(cl).export(own.get()).unwrap().0);
        let properties = [&[MEMORY_OPAQUE_FD, fd.into_raw_fd() as u64], &shared.parameters()[..]].concat();
        stir(&other, &buffer(&other.context, &properties, 0, data.len()).unwrap());
        assert!(shared.read().unwrap() == stirred(&stirred(&data)));
    });
}

#[test]
fn a_kernel_in_another_process_changes_vulkans_data() {
    const LEN: usize = 70_000;
    with_vulkan(Process::new(), |cl, gpu| {
        if env::var_os("IS_IMPORTER").is_some() {
            return stir(cl, &buffer(&cl.context, &[MEMORY_OPAQUE_FD, 0], 0, LEN).unwrap());
        }
        // This same body runs again, with the memory as its standard input.
        let shared = vulkan_buffer(gpu, &noise(LEN), |_| {});
        let mut importer = Command::new(env::current_exe().unwrap());
        importer.args(env::args_os().skip(1)).env("IS_IMPORTER", "1").stdin(shared.export().unwrap());
        assert!(importer.status().unwrap().success());
        assert!(shared.read().unwrap() == stirred(&noise(LEN)));
    });
}

#[test]
fn a_thousand_imports_leave_no_descriptor_behind() {
    // Refused imports are slow on NVIDIA's driver.
    with_vulkan(Process::new().limit(std::time::Duration::from_secs(600)), |cl, gpu| {
        let shared = vulkan_buffer(gpu, &[7; 64], |_| {});
        let import_and_use = || {
            let fd = shared.export().unwrap();
            let properties = [MEMORY_OPAQUE_FD, fd.as_raw_fd() as u64];
            assert!(buffer::<u8>(&cl.context, &properties, 0, 1 << 24).is_err());
            let imported = buffer::<u8>(&cl.context, &properties, 0, 64).unwrap();
            assert!(!is_open(fd.into_raw_fd()));
            assert_eq!(acquired(cl, &[imported.get()], || cl.read(&imported)), [7; 64]);
        };
        import_and_use();
        let before = open_descriptors();
        (0..1000).for_each(|_| import_and_use());
        eventually(|| open_descriptors() <= before);
    });
}

#[test]
fn vulkan_and_kernels_take_turns_by_host_waits() {
    with_vulkan(Process::new(), |cl, gpu| take_turns(cl, gpu, Ordering::HostWaits));
}

#[test]
fn the_properties_are_kept_as_given() {
    with_vulkan(Process::new(), |cl, gpu| {
        let others = [CL_MEM_DEVICE_HANDLE_LIST_KHR, cl.device.id() as u64, 0, ALLOCATION_OFFSET, 0];
        let check = |given: &[u64]| {
            assert_eq!(buffer::<u8>(&cl.context, given, 0, 8)?.properties()?, [given, &[0]].concat());
            Ok(())
        };
        vulkan_buffer(gpu, &[0; 8], |_| {}).lend(&others, check).unwrap();
    });
}

#[test]
fn any_listed_device_acquires_and_releases() {
    two_devices().run(|| {
        let (cl, second) = on_both();
        let (data, kernel) = (noise(999), cl.kernel(STIR, ""));
        let shared = vulkan_buffer(&Gpu::matching(&cl.device).unwrap(), &data, |_| {});
        let on_second = Cl { queue: second, ..Cl::new(opencl3::context::Context::from_device(&cl.device).unwrap()) };
        let for_both = shared.as_opencl_buffer::<u8>(&cl.context).unwrap();
        for (announcer, worker) in [(&cl, &on_second), (&on_second, &cl), (&on_second, &on_second)] {
            shared.write(&data).unwrap();
            acquired(announcer, &[for_both.get()], || {
                announcer.queue.finish().unwrap();
                worker.run(&kernel, &[data.len()], &[&for_both]).wait().unwrap();
            });
            assert!(shared.read().unwrap() == stirred(&data));
        }

        let only_first = [CL_MEM_DEVICE_HANDLE_LIST_KHR, cl.device.id() as u64, 0];
        let for_first = shared.lend(&only_first, |properties| buffer::<u8>(&cl.context, properties, 0, 9)).unwrap();
        assert_eq!(code(extensions(&cl).acquire(&on_second.queue, &[for_first.get()], &[])), CL_INVALID_COMMAND_QUEUE);
    });
}

#[test]
fn turns_with_vulkan_are_captured_and_repeated_without_it() {
    with_vulkan(capturing(Process::new(), "50..52"), |cl, gpu| take_turns(cl, gpu, Ordering::HostWaits));
    assert_repeats(50..=52, 3);
}
