//! Work on several of a device's queues, small writes that take no turn on any, and launches that are cut into slices.

use super::*;
use crate::harness::{Arg, with_cl};

fn with_priority(cl: &Cl, priority: u64) -> Result<Cl, cl_int> {
    let (context, properties) = (cl.context.get(), [CL_QUEUE_PRIORITY_KHR, priority, 0]);
    let queue = unsafe {
        cl3::command_queue::create_command_queue_with_properties(context, cl.device.id(), properties.as_ptr())
    }?;
    Ok(Cl { queue: CommandQueue::new(queue, 3), ..cl.with_new_queue() })
}

#[test]
fn queues_of_each_priority_take_turns_by_events() {
    with_both_memory_paths(|cl| {
        assert!(cl.has_extension("cl_khr_priority_hints"));
        assert_eq!(with_priority(cl, 3).err(), Some(CL_INVALID_VALUE));
        let priorities = [CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_LOW_KHR, CL_QUEUE_PRIORITY_MED_KHR];
        let queues = priorities.map(|priority| with_priority(cl, priority.into()).unwrap());
        let (kernel, number) =
            (cl.kernel("kernel void k(global int *n, int digit) { *n = *n * 10 + digit; }", ""), cl.buffer(&[0]));
        let mut last = unsafe { cl.queue.enqueue_marker_with_wait_list(&[]) }.unwrap();
        for (digit, cl) in (1..10).zip(queues.iter().cycle()) {
            unsafe { cl.queue.enqueue_barrier_with_wait_list(&[last.get()]) }.unwrap();
            last = cl.run(&kernel, &[1], &[&number, &digit]);
        }
        last.wait().unwrap();
        assert_eq!(cl.read(&number), [123_456_789]);
    });
}

#[test]
fn first_contents_and_blocking_writes_are_seen_from_every_queue() {
    with_both_memory_paths(|cl| {
        let queues = [CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_LOW_KHR]
            .map(|priority| with_priority(cl, priority.into()).unwrap());
        let copy = cl.kernel(
            "kernel void k(global const int *a, global int *b) { b[get_global_id(0)] = a[get_global_id(0)]; }",
            "",
        );
        let mut random = fastrand::Rng::with_seed(1);
        for len in [40, 10_000] {
            let mut model = Vec::from_iter(0..len as i32);
            let (mut source, targets) = (cl.buffer(&model), [cl.zeros::<i32>(len), cl.zeros(len)]);
            for writes in [0, 1, 3, 30] {
                for _ in 0..writes {
                    let start = random.usize(..len);
                    let part = &mut model[start..random.usize(start + 1..=len.min(start + 30))];
                    part.fill(random.i32(..));
                    unsafe { cl.queue.enqueue_write_buffer(&mut source, CL_TRUE, start * 4, part, &[]) }.unwrap();
                }
                queues.iter().zip(&targets).for_each(|(cl, target)| drop(cl.run(&copy, &[len], &[&source, target])));
                assert!(queues.iter().zip(&targets).rev().all(|(cl, target)| cl.read(target) == model));
            }
        }
    });
}

#[test]
fn a_kernel_that_follows_a_stored_pointer_sees_a_small_write() {
    with_both_memory_paths(|cl| {
        let (mut value, place, result) = (cl.buffer(&[1]), cl.zeros::<u64>(1), cl.zeros::<i32>(1));
        cl.run(
            &cl.kernel("kernel void k(global int *a, global ulong *place) { *place = (ulong)a; }", ""),
            &[1],
            &[&value, &place],
        );
        unsafe { cl.queue.enqueue_write_buffer(&mut value, CL_TRUE, 0, &[2], &[]) }.unwrap();
        let follow = cl.kernel("kernel void k(global ulong *place, global int *b) { *b = *(global int *)*place; }", "");
        cl.run(&follow, &[1], &[&place, &result]);
        assert_eq!(cl.read(&result), [2]);
    });
}

#[test]
fn a_launch_of_unknown_length_is_cut_into_submissions_that_no_work_item_can_tell() {
    let output = Process::new().env("CLUTCH_LOG", "trace").with_cl(|cl| {
        let source = "kernel void k(global uint4 *a) {
            size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1), z = get_global_id(2);
            a[(z * get_global_size(1) + y) * get_global_size(0) + x] += (uint4)(get_group_id(0) + 1,
                get_group_id(1) + get_group_id(2) * 1000, get_num_groups(0), get_num_groups(1) + get_num_groups(2) * 1000);
        }";
        // Three times what the device holds at once.
        let rows = 2 * 2560 * cl.device.max_compute_units().unwrap().max(16) as usize / 256;
        for offset in [0, 5] {
            let (kernel, seen) = (cl.kernel(source, ""), cl.zeros::<[u32; 4]>(128 * rows * 3));
            seen.set(&kernel, 0).unwrap();
            let sizes = [[offset, 0, 0], [128, rows, 3], [16, 2, 1]];
            let [offset, global, local] = sizes.each_ref().map(|sizes| sizes.as_ptr());
            unsafe { cl.queue.enqueue_nd_range_kernel(kernel.get(), 3, offset, global, local, &[]) }.unwrap();
            for (index, seen) in cl.read(&seen).into_iter().enumerate() {
                let (x, y, z) = (index % 128, index / 128 % rows, index / 128 / rows);
                assert_eq!(seen.map(|n| n as usize), [x / 16 + 1, y / 2 + z * 1000, 8, rows / 2 + 3000]);
            }
        }
    });
    let slices = output.stderr.lines().filter(|line| line.contains("submits") && line.ends_with("about 20ms")).count();
    assert!(slices >= 4, "{slices} slices");
}

#[test]
fn a_box_of_many_short_rows_arrives_at_any_alignment() {
    with_both_memory_paths(|cl| {
        let values = Vec::from_iter((0..64 * 40 * 3).map(|index| (index * 7 % 251) as u8));
        let buffer = cl.buffer(&values);
        for (x, width) in [(16, 16), (4, 12), (3, 5)] {
            let (origin, region, mut rows) = ([x, 2, 1], [width, 37, 2], vec![0u8; width * 37 * 2]);
            let (origin, zero, region, to) =
                (origin.as_ptr(), [0; 3].as_ptr(), region.as_ptr(), rows.as_mut_ptr().cast());
            unsafe {
                cl.queue.enqueue_read_buffer_rect(&buffer, CL_TRUE, origin, zero, region, 64, 64 * 40, 0, 0, to, &[])
            }
            .unwrap();
            let starts = (1..3).flat_map(|z| (2..39).map(move |y| (z * 40 + y) * 64 + x));
            assert_eq!(rows, Vec::from_iter(starts.flat_map(|start| &values[start..start + width]).copied()));
        }
    });
}

/// Runs `body`, and checks that it has not waited for most of a second of work in the queue of `cl`, which comes as so
/// many `launches`. `before` enqueues ahead of them. A GPU need not see a flag that the host sets, so they run to their end.
pub fn while_a_kernel_runs<T>(cl: &Cl, launches: u32, before: impl FnOnce() -> T, body: impl FnOnce(T)) {
    let source =
        "kernel void k(global uint *to, uint n) { uint x = 1; while (n--) x = (x ^ x >> 15) * 77 + 1; *to = x; }";
    let (kernel, value) = (cl.kernel(source, ""), cl.buffer(&[1u32]));
    cl.run(&kernel, &[1], &[&value, &1u32]).wait().unwrap();
    let prepared = before();
    let run = || cl.run(&kernel, &[1], &[&value, &(120_000_000 / launches)]);
    (1..launches).for_each(|_| drop(run()));
    let long = run();
    cl.queue.flush().unwrap();
    body(prepared);
    assert!(status(&long) > CL_COMPLETE, "the kernel has ended first");
    cl.queue.finish().unwrap();
}

#[test]
#[ignore = "needs a GPU with several queues"]
fn other_queues_and_earlier_events_go_on_while_a_kernel_runs() {
    with_cl(|cl| {
        let (other, kernel, mut early) = (cl.with_new_queue(), cl.kernel(INCREMENT, ""), [0]);
        let (first, second) = (cl.buffer(&[0]), cl.buffer(&[9; 100_000]));
        let (threes, mut large) = (vec![3u8; 16 << 20], Vec::new());
        // The time goes to the kernel alone, so the pipelines are built beforehand.
        other.run(&kernel, &[1], &[&first]);
        other.run(&kernel, &[100_000], &[&second]).wait().unwrap();
        let before = || {
            let ran = cl.run(&kernel, &[1], &[&first]);
            [ran, unsafe { cl.queue.enqueue_read_buffer(&first, CL_FALSE, 0, &mut early, &[]) }.unwrap()]
        };
        while_a_kernel_runs(cl, 1, before, |events| {
            events.iter().for_each(|event| event.wait().unwrap());
            other.run(&kernel, &[100_000], &[&second]);
            assert!(other.read(&second) == [11; 100_000]);
            large = other.read(&other.buffer(&threes));
        });
        assert_eq!(early, [2]);
        assert!(large == threes);
    });
}

/// More commands than a device queue takes at once, so that the host executor records the last of them.
#[test]
fn a_long_chain_behind_a_user_event_runs_whole_and_in_order() {
    with_cl(|cl| {
        const LINKS: u32 = 6000;
        let kernel = cl.kernel("kernel void k(global uint *n, uint term) { *n = *n * 3 + term; }", "");
        let (number, gate) = (cl.buffer(&[0u32]), user_event(cl));
        unsafe { cl.queue.enqueue_barrier_with_wait_list(&[gate.get()]) }.unwrap();
        (0..LINKS).for_each(|term| drop(cl.run(&kernel, &[1], &[&number, &term])));
        set(&gate, CL_COMPLETE);
        assert_eq!(cl.read(&number), [(0..LINKS).fold(0u32, |n, term| n.wrapping_mul(3).wrapping_add(term))]);
    });
}
