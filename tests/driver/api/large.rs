//! Buffers and images that are larger than any of Vulkan's allocations.

use std::ptr;

use opencl3::memory::{ClMem, Image};

use super::*;

/// Each work-item goes through every `get_global_size(0)`th of the `count` words.
const STAMP: &str = "kernel void k(global ulong *a, ulong count) {
    for (ulong i = get_global_id(0); i < count; i += get_global_size(0)) a[i] = i;
}";
/// Counts the words that are `i * step + first`, and those that are not.
const TALLY: &str = "kernel void k(global ulong *a, ulong from, ulong count, ulong first, ulong step, global uint *n) {
    uint right = 0, wrong = 0;
    for (ulong i = get_global_id(0); i < count; i += get_global_size(0))
        a[from + i] == first + i * step ? right++ : wrong++;
    atomic_add(n, right);
    atomic_add(n + 1, wrong);
}";

/// Fills a buffer by a kernel and by commands, copies more than a quarter of it, and checks every word each time.
fn exercise_buffer(cl: &Cl, bytes: u64, items: usize) {
    let (words, tally) = (bytes / 8, cl.kernel(TALLY, ""));
    let mut buffer = unsafe { Buffer::<u64>::create(&cl.context, 0, words as usize, ptr::null_mut()) }.unwrap();
    let mem = buffer.get();
    let check = |from: u64, count: u64, first: u64, step: u64| {
        let counts = cl.zeros::<u32>(2);
        cl.run(&tally, &[items], &[&crate::harness::Value(mem), &from, &count, &first, &step, &counts]);
        assert_eq!(cl.read(&counts), [count as u32, 0], "{count} words from {from}");
    };
    cl.run(&cl.kernel(STAMP, ""), &[items], &[&buffer, &words]);
    check(0, words, 0, 1);
    let mut last = [0; 2];
    unsafe { cl.queue.enqueue_read_buffer(&buffer, CL_BLOCKING, bytes as usize - 16, &mut last, &[]) }.unwrap();
    assert_eq!(last, [words - 2, words - 1]);

    let (from, to, count) = (3, words / 2 + 1, words / 3);
    let [from_byte, to_byte, size] = [from, to, count].map(|words| words as usize * 8);
    let queue = cl.queue.get();
    unsafe { cl3::command_queue::enqueue_copy_buffer(queue, mem, mem, from_byte, to_byte, size, 0, ptr::null()) }
        .map(Event::new)
        .unwrap();
    check(to, count, from, 1);
    // Vulkan has a command for the first pattern, and none for the second.
    for pattern in [0x0707_0707_0707_0707, 0x0123_4567_89AB_CDEF] {
        unsafe { cl.queue.enqueue_fill_buffer(&mut buffer, &[pattern], to_byte, size, &[]) }.unwrap();
        check(to, count, pattern, 0);
    }
    check(0, to, 0, 1);
    check(to + count, words - to - count, to + count, 1);
}

/// Has a kernel write each texel's place into it, and reads the last rows.
fn exercise_image(cl: &Cl, [width, height]: [usize; 2]) {
    let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNSIGNED_INT32 };
    let (image_type, zeros) = (CL_MEM_OBJECT_IMAGE2D, unsafe { std::mem::zeroed() });
    let desc = cl_image_desc { image_type, image_width: width, image_height: height, ..zeros };
    let image = unsafe { Image::create(&cl.context, 0, &format, &desc, ptr::null_mut()) }.unwrap();
    let source = "kernel void k(write_only image2d_t a) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(a, at, (uint4)(at.x, at.y, 1, 2));
    }";
    cl.run(&cl.kernel(source, ""), &[width, height], &[&image]);
    for y in [0, height / 2, height - 1] {
        let (mut row, origin, region) = (vec![[0u32; 4]; width], [0, y, 0], [width, 1, 1]);
        let (origin, region, host) = (origin.as_ptr(), region.as_ptr(), row.as_mut_ptr().cast());
        unsafe { cl.queue.enqueue_read_image(&image, CL_BLOCKING, origin, region, 0, 0, host, &[]) }.unwrap();
        assert!((0..).zip(row).all(|(x, texel)| texel == [x, y as u32, 1, 2]), "row {y}");
    }
}

/// Mesa 22 has no sparse binding, so its limit stays that of one allocation.
#[test]
fn objects_exceed_a_lowered_limit_or_the_device_reports_that_limit() {
    const LIMIT: u64 = 16 << 20;
    let output = Process::new().env("CLUTCH_DISABLE", "large-allocations").env("CLUTCH_LOG", "debug").with_cl(|cl| {
        if cl.device.max_mem_alloc_size().unwrap() == LIMIT {
            let over = unsafe { Buffer::<u8>::create(&cl.context, 0, LIMIT as usize + 1, ptr::null_mut()) };
            assert_eq!(code(over), CL_INVALID_BUFFER_SIZE);
            return exercise_buffer(cl, LIMIT, 1 << 12);
        }
        println!("sparse");
        exercise_buffer(cl, 2 * LIMIT + 4104, 1 << 12);
        exercise_image(cl, [1500, 1000]);
    });
    assert_eq!(output.stderr.matches("by sparse binding").count(), 2 * output.stdout.lines().count(), "{output}");
}

#[test]
#[ignore = "needs a GPU with sparse binding and 32 GiB"]
fn a_buffer_of_16_gib_and_an_image_of_6() {
    crate::harness::with_cl(|cl| {
        exercise_buffer(cl, 16 << 30, 1 << 20);
        exercise_image(cl, [24576, 16384]);
    });
}
