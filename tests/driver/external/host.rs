//! `clImportMemoryARM` on host memory.

use std::ptr;

use super::*;
use crate::api::devices::{on_both, two_devices};
use crate::api::host_memory::{assert_writes_follow, slow_fill};
use crate::api::with_both_memory_paths;
use crate::harness::with_cl;

fn import(cl: &Cl, bytes: &mut [u8]) -> Buffer<u8> {
    unsafe { extensions(cl).import_arm(&cl.context, 0, &[], (bytes.as_mut_ptr(), bytes.len())) }.unwrap()
}

#[test]
fn kernels_work_in_place_at_any_alignment() {
    with_both_memory_paths(|cl| {
        let (kernel, mut memory) = (cl.kernel(STIR, ""), noise(5 * 4096));
        let page = memory.as_ptr().align_offset(4096);
        for (offset, len) in [(0, 4096), (1, 1), (4095, 2), (77, 3 * 4096), (4000, 96)] {
            let (range, mut expected) = (page + offset..page + offset + len, memory.clone());
            let imported = import(cl, &mut memory[range.clone()]);
            // The host goes on writing after the import, with no command to say so.
            for value in [5, 250] {
                memory[range.start] = value;
                expected[range.clone()].copy_from_slice(&stirred(&memory[range.clone()]));
                cl.run(&kernel, &[len], &[&imported]).wait().unwrap();
                assert!(memory == expected, "{len} bytes at {offset}");
            }
        }
    });
}

#[test]
fn commands_work_on_the_memory_itself() {
    with_both_memory_paths(|cl| {
        let mut memory = vec![1u8; 9];
        let (mut imported, mut mapped) = (import(cl, &mut memory[1..]), ptr::null_mut());
        unsafe {
            cl.queue.enqueue_fill_buffer(&mut imported, &[2], 0, 4, &[]).unwrap();
            cl.queue.enqueue_write_buffer(&mut imported, CL_FALSE, 3, &[3], &[]).unwrap();
            cl.queue.enqueue_copy_buffer(&cl.buffer(&[4, 5]), &mut imported, 0, 5, 2, &[]).unwrap();
            cl.queue.enqueue_map_buffer(&imported, CL_TRUE, CL_MAP_READ, 2, 1, &mut mapped, &[]).unwrap();
        }
        assert_eq!(mapped.cast(), &raw mut memory[3]);
        assert_eq!(memory, [1, 2, 2, 2, 3, 1, 4, 5, 1]);
        assert_eq!(cl.read(&imported), memory[1..]);
    });
}

#[test]
fn data_goes_from_vulkan_through_host_memory_and_back() {
    with_vulkan(Process::new(), |cl, gpu| {
        let (data, kernel, mut memory) = (noise(5000), cl.kernel(STIR, ""), vec![0u8; 5003]);
        let shared = vulkan_buffer(gpu, &data, |_| {});
        let (mut theirs, mut ours) =
            (shared.as_opencl_buffer::<u8>(&cl.context).unwrap(), import(cl, &mut memory[3..]));
        acquired(cl, &[theirs.get()], || unsafe {
            cl.queue.enqueue_copy_buffer(&theirs, &mut ours, 0, 0, 5000, &[]).unwrap();
            cl.run(&kernel, &[5000], &[&ours]);
            cl.queue.enqueue_copy_buffer(&ours, &mut theirs, 0, 0, 5000, &[]).unwrap();
        });
        assert!(memory[3..] == stirred(&data) && shared.read().unwrap() == stirred(&data));
    });
}

#[test]
fn each_device_of_a_context_works_in_place() {
    capturing(two_devices(), "..").run(|| {
        let ((first, queue), mut memory) = (on_both(), noise(300));
        let (kernel, imported) = (first.kernel(STIR, ""), import(&first, &mut memory));
        first.run(&kernel, &[300], &[&imported]).wait().unwrap();
        Cl { queue, ..first }.run(&kernel, &[300], &[&imported]).wait().unwrap();
        assert_eq!(memory, stirred(&stirred(&noise(300))));
    });
    assert_repeats([1], 2);
}

#[test]
fn bad_imports_get_the_extensions_errors() {
    with_cl(|cl| unsafe {
        let try_import = |flags, properties: &[isize], memory: *mut u8, len| {
            let properties: Vec<_> = properties.iter().map(|&word| word as u64).collect();
            extensions(cl).import_arm(&cl.context, flags, &properties, (memory, len))
        };
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let start = libc::mmap(ptr::null_mut(), page, protection, flags, -1, 0).cast::<u8>();
        // Linux never maps the lowest pages.
        assert_eq!(code(try_import(0, &[], ptr::without_provenance_mut(8), 16)), CL_INVALID_OPERATION);
        assert_eq!(code(try_import(0, &[], ptr::null_mut(), 16)), CL_INVALID_VALUE);
        assert_eq!(code(try_import(0, &[], start, 0)), CL_INVALID_BUFFER_SIZE);
        assert_eq!(code(try_import(0, &[], start, usize::MAX)), CL_INVALID_BUFFER_SIZE);
        assert_eq!(code(try_import(CL_MEM_COPY_HOST_PTR, &[], start, 16)), CL_INVALID_VALUE);
        assert_eq!(code(try_import(0, &[CL_IMPORT_TYPE_PROTECTED_ARM, 1], start, 16)), CL_INVALID_PROPERTY);
        let file = std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
        start.cast::<i32>().write(std::os::fd::AsRawFd::as_raw_fd(&file));
        assert_eq!(
            code(try_import(0, &[CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM], start, 16)),
            if cl.has_extension("cl_arm_import_memory_dma_buf") { CL_INVALID_VALUE } else { CL_INVALID_PROPERTY }
        );

        let odd =
            try_import(CL_MEM_USE_HOST_PTR, &[CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_HOST_ARM], start.add(1), 16).unwrap();
        assert_eq!(code(extensions(cl).acquire(&cl.queue, &[odd.get()], &[])), CL_INVALID_MEM_OBJECT);
    });
}

#[test]
fn a_capture_has_what_the_host_wrote_in_between() {
    capturing(Process::new(), "..").with_cl(|cl| {
        let mut bytes = noise(1000);
        let (buffer, kernel) = (import(cl, &mut bytes[1..]), cl.kernel(STIR, ""));
        for frame in 0..2 {
            unsafe { bytes.as_mut_ptr().add(500).write_volatile(frame) };
            cl.run(&kernel, &[999], &[&buffer]);
            cl.queue.finish().unwrap();
        }
    });
    assert_repeats(1..=2, 2);
}

#[test]
fn a_write_follows_the_kernel_that_fills_its_imported_source() {
    with_both_memory_paths(|cl| {
        let mut memory = vec![0i32; 4096];
        let imported = import(cl, unsafe { std::slice::from_raw_parts_mut(memory.as_mut_ptr().cast(), 4096 * 4) });
        assert_writes_follow(cl, memory.as_ptr(), slow_fill(cl, &imported));
    });
}

#[test]
fn a_kernel_follows_the_read_that_fills_its_imported_memory() {
    with_both_memory_paths(|cl| {
        let (mut memory, results) = (vec![0i32; 4096], cl.zeros::<i32>(4096));
        let imported = import(cl, unsafe { std::slice::from_raw_parts_mut(memory.as_mut_ptr().cast(), 4096 * 4) });
        let doubling = cl.kernel("kernel void k(global int *a) { a[get_global_id(0)] *= 2; }", "");
        slow_fill(cl, &results)(21);
        unsafe { cl.queue.enqueue_read_buffer(&results, CL_FALSE, 0, &mut memory, &[]) }.unwrap();
        cl.run(&doubling, &[4096], &[&imported]).wait().unwrap();
        assert!(memory == [42; 4096]);
    });
}
