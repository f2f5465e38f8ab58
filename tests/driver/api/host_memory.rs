//! Memory that both the program and the device reach: `CL_MEM_USE_HOST_PTR`, and the pointers that maps return.

use std::{ptr, slice};

use opencl3::memory::{ClMem, Image};

use super::images::{create, desc, format, read};
use super::*;
use crate::harness::with_cl;

const LEN: usize = 4096;
/// Takes long enough for the host to overtake it, and leaves `value`.
const SLOW_FILL: &str = "kernel void k(global int *a, int value) {
    uint x = get_global_id(0);
    for (int i = 0; i < 2000; i++) x = x * 1664525 + (x >> 7) | 1;
    a[get_global_id(0)] = x ? value : 0;
}";

fn over<T>(cl: &Cl, flags: cl_mem_flags, values: *const [T]) -> Buffer<T> {
    unsafe { Buffer::create(&cl.context, flags | CL_MEM_USE_HOST_PTR, values.len(), values.cast_mut().cast()) }.unwrap()
}

fn map<'a, T>(cl: &Cl, buffer: &Buffer<T>, flags: cl_map_flags) -> &'a mut [T] {
    let (mut mapped, bytes) = (ptr::null_mut(), buffer.size().unwrap());
    unsafe {
        cl.queue.enqueue_map_buffer(buffer, CL_TRUE, flags, 0, bytes, &mut mapped, &[]).unwrap();
        slice::from_raw_parts_mut(mapped.cast(), bytes / size_of::<T>())
    }
}

/// Memory as programs get it for fast transfers. It stays mapped.
fn pinned<'a>(cl: &Cl, len: usize) -> (Buffer<i32>, &'a mut [i32]) {
    let buffer = unsafe { Buffer::create(&cl.context, CL_MEM_ALLOC_HOST_PTR, len, ptr::null_mut()) }.unwrap();
    let mapped = map(cl, &buffer, CL_MAP_READ | CL_MAP_WRITE);
    (buffer, mapped)
}

/// Checks that every kind of write takes `source` only once the commands that `produce` enqueues have put `value` there.
pub fn assert_writes_follow(cl: &Cl, source: *const i32, mut produce: impl FnMut(i32)) {
    let mut image: Image = create(cl, format(CL_R, CL_SIGNED_INT32), desc(CL_MEM_OBJECT_IMAGE2D, [64, 64, 1])).unwrap();
    let (mut buffer, unrelated, increment) = (cl.zeros::<i32>(LEN), cl.zeros::<i32>(1), cl.kernel(INCREMENT, ""));
    let (origin, texels, rows) = ([0; 3].as_ptr(), [64, 64, 1].as_ptr(), [256, 64, 1].as_ptr());
    for value in 1..=6 {
        produce(value);
        if value > 3 {
            cl.run(&increment, &[1], &[&unrelated]);
        }
        let (queue, from) = (&cl.queue, source.cast_mut().cast());
        let written = unsafe {
            match value % 3 {
                0 => queue.enqueue_write_image(&mut image, CL_FALSE, origin, texels, 0, 0, from, &[]),
                1 => queue.enqueue_write_buffer(&mut buffer, CL_FALSE, 0, slice::from_raw_parts(source, LEN), &[]),
                _ => {
                    queue.enqueue_write_buffer_rect(&mut buffer, CL_FALSE, origin, origin, rows, 0, 0, 0, 0, from, &[])
                }
            }
        };
        written.unwrap();
        let arrived = if value % 3 == 0 { read(cl, &image, [0; 3], [64, 64, 1]) } else { cl.read(&buffer) };
        assert!(arrived == [value; LEN], "write {value}");
    }
}

/// Has a slow kernel leave `value` in `buffer`.
pub fn slow_fill(cl: &Cl, buffer: &dyn crate::harness::Arg) -> impl FnMut(i32) {
    let kernel = cl.kernel(SLOW_FILL, "");
    move |value| drop(cl.run(&kernel, &[LEN], &[buffer, &value]))
}

#[test]
fn a_write_follows_the_read_that_fills_its_source() {
    with_both_memory_paths(|cl| {
        let (results, (_buffer, pinned), mut pageable) = (cl.zeros::<i32>(LEN), pinned(cl, LEN), vec![0; LEN]);
        let mut fill = slow_fill(cl, &results);
        for between in [pinned, &mut pageable] {
            assert_writes_follow(cl, between.as_ptr(), |value| {
                fill(value);
                unsafe { cl.queue.enqueue_read_buffer(&results, CL_FALSE, 0, between, &[]) }.unwrap();
            });
        }
    });
}

#[test]
fn large_pinned_transfers_keep_their_order_with_kernels() {
    const LEN: usize = 2 << 20;
    with_both_memory_paths(|cl| {
        let ((_buffer, pinned), mut buffer, kernel) =
            (pinned(cl, LEN + 3), cl.zeros::<i32>(LEN), cl.kernel(INCREMENT, ""));
        pinned.iter_mut().zip(0..).for_each(|(value, index)| *value = index);
        for _ in 0..3 {
            unsafe { cl.queue.enqueue_write_buffer(&mut buffer, CL_FALSE, 0, &pinned[3..], &[]) }.unwrap();
            cl.run(&kernel, &[1000], &[&buffer]);
            unsafe { cl.queue.enqueue_read_buffer(&buffer, CL_FALSE, 0, &mut pinned[3..], &[]) }.unwrap();
        }
        cl.queue.finish().unwrap();
        assert!(
            pinned.iter().zip(0..).all(|(&value, index)| value == index + 3 * i32::from((3..1003).contains(&index)))
        );
    });
}

#[test]
fn with_unified_memory_a_buffer_is_the_programs_own_memory() {
    let body = |cl: &Cl| {
        let (kernel, mut memory) =
            (cl.kernel("kernel void k(global float4 *a) { a[get_global_id(0)] += 1; }", ""), [0f32; 2100]);
        let is_unified = cl.device.host_unified_memory().unwrap();
        for start in [0, 4, 1023] {
            memory.fill(1.0);
            let buffer = over(cl, 0, &raw mut memory[start..start + 1024]);
            memory[start] = 41.0;
            cl.run(&kernel, &[256], &[&buffer]).wait().unwrap();
            let expected = if is_unified { [42.0, 2.0, 1.0] } else { [41.0, 1.0, 1.0] };
            assert_eq!(
                [0, 1023, 1024].map(|index| unsafe { (&raw const memory[start + index]).read_volatile() }),
                expected
            );
            assert_eq!(map(cl, &buffer, CL_MAP_READ)[1023], 2.0);
        }
    };
    with_both_memory_paths(body);
    Process::new().env("CLUTCH_DISABLE", "cached-device-memory").with_cl(body);
}

#[test]
fn a_buffer_image_over_unaligned_host_memory_has_its_texels() {
    with_cl(|cl| {
        let mut memory = Vec::from_iter(0..9i32);
        let buffer = over(cl, 0, &raw mut memory[1..]);
        let shape = cl_image_desc { buffer: buffer.get(), ..desc(CL_MEM_OBJECT_IMAGE1D_BUFFER, [8, 1, 1]) };
        let (image, read) = (create(cl, format(CL_R, CL_SIGNED_INT32), shape).unwrap(), cl.zeros::<i32>(8));
        let source = "kernel void k(read_only image1d_buffer_t a, global int *b) { int i = get_global_id(0); b[i] = read_imagei(a, i).x; }";
        cl.run(&cl.kernel(source, ""), &[8], &[&image, &read]);
        assert_eq!(cl.read(&read), [1, 2, 3, 4, 5, 6, 7, 8]);
    });
}

#[test]
fn read_only_pages_are_never_written() {
    with_both_memory_paths(|cl| unsafe {
        let pages = libc::mmap(ptr::null_mut(), 4096, libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        let values = slice::from_raw_parts_mut(pages.cast::<i32>(), 1024);
        values.fill(7);
        assert_eq!(libc::mprotect(pages, 4096, libc::PROT_READ), 0);

        // The kernel could write to its input, but does not.
        let source = "kernel void k(global int *a, global int *b, int writes) { if (writes) *a = 0; *b = *a + 1; }";
        let (kernel, buffer, result) = (cl.kernel(source, ""), over(cl, 0, values), cl.zeros::<i32>(1));
        assert_eq!(map(cl, &buffer, CL_MAP_READ), [7; 1024]);
        cl.run(&kernel, &[1], &[&buffer, &result, &0]);
        assert_eq!((map(cl, &buffer, CL_MAP_READ)[0], cl.read(&result)[0]), (7, 8));

        let (format, shape) = (format(CL_R, CL_SIGNED_INT32), desc(CL_MEM_OBJECT_IMAGE2D, [32, 32, 1]));
        let image = Image::create(&cl.context, CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY, &format, &shape, pages).unwrap();
        let (origin, region, mut pitch, mut mapped) = ([0; 3].as_ptr(), [32, 32, 1].as_ptr(), 0, ptr::null_mut());
        cl.queue
            .enqueue_map_image(
                &image,
                CL_TRUE,
                CL_MAP_READ,
                origin,
                region,
                &mut pitch,
                ptr::null_mut(),
                &mut mapped,
                &[],
            )
            .unwrap();
        assert_eq!((mapped, pitch), (pages, 128));
    });
}

#[test]
fn many_small_mappings_end_in_any_order() {
    const COUNT: usize = 5000;
    with_both_memory_paths(|cl| unsafe {
        let buffer = cl.zeros::<i32>(COUNT);
        let map_word = |index: usize| {
            let mut mapped = ptr::null_mut();
            cl.queue
                .enqueue_map_buffer(&buffer, CL_FALSE, CL_MAP_WRITE_INVALIDATE_REGION, index * 4, 4, &mut mapped, &[])
                .unwrap();
            mapped
        };
        let mut words = Vec::from_iter((0..COUNT).map(map_word).zip(0..));
        cl.queue.finish().unwrap();
        assert_eq!(buffer.map_count().unwrap() as usize, COUNT);
        fastrand::Rng::with_seed(1).shuffle(&mut words);
        for (word, index) in words {
            word.cast::<i32>().write(index);
            cl.queue.enqueue_unmap_mem_object(buffer.get(), word, &[]).unwrap();
        }
        assert!(buffer.map_count().unwrap() == 0 && cl.read(&buffer).into_iter().eq(0..COUNT as i32));
    });
}
