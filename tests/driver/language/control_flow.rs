use opencl3::error_codes::CL_OUT_OF_RESOURCES;

use super::run;
use crate::harness::with_cl;

fn each(count: u32, expected: impl Fn(u32) -> u32) -> (Vec<u32>, Vec<u32>) {
    ((0..count).collect(), (0..count).map(expected).collect())
}

#[test]
fn a_loop_can_be_entered_in_the_middle() {
    let source = "kernel void k(global uint *io) {
        uint n = io[get_global_id(0)], sum = 0, rounds = (n + 3) / 4;
        if (n) switch (n % 4) {
            case 0: do { sum += n--;
            case 3:      sum += n--;
            case 2:      sum += n--;
            case 1:      sum += n--; } while (--rounds);
        }
        io[get_global_id(0)] = sum;
    }";
    let (input, expected) = each(32, |n| n * (n + 1) / 2);
    with_cl(|cl| assert_eq!(run(cl, source, 32, &input, &[]), expected));
}

#[test]
fn goto_and_return_leave_several_loops() {
    let source = "uint factor(uint n) {
        for (uint a = 2; a < n; a++) {
            for (uint b = a;; b++) {
                if (a * b == n) return 100 * a + b;
                if (a * a > n) goto prime;
                if (a * b > n) goto next;
            }
            next:;
        }
        prime: return 0;
    }
    kernel void k(global uint *io) { io[get_global_id(0)] = factor(io[get_global_id(0)]); }";
    let (input, expected) = each(50, |n| (2..n).find(|a| n % a == 0).map_or(0, |a| 100 * a + n / a));
    with_cl(|cl| assert_eq!(run(cl, source, 50, &input, &[]), expected));
}

#[test]
fn work_items_meet_at_a_barrier_after_they_diverge() {
    let source = "kernel void k(global uint *io) {
        local uint shared[64];
        uint id = get_local_id(0), x = io[id];
        for (uint step = 1; step < get_local_size(0); step *= 2) {
            if (id % 3 == 0 || x & 1) goto write;
            for (uint i = 0; i < id; i++) if (i == x) goto write;
            x += 0 * io[id];
            write: shared[id] = x;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (id >= step && step) x += shared[id - step];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        io[id] = x;
    }";
    let (input, expected) = each(64, |n| n * (n + 1) / 2);
    with_cl(|cl| assert_eq!(run(cl, source, 64, &input, &[]), expected));
}

#[test]
fn a_barrier_orders_global_memory() {
    let source = "kernel void k(global uint *io) {
        uint id = get_local_id(0);
        for (int round = 0; round < 3; round++) {
            uint next = io[(id + 37) % 128];
            barrier(CLK_GLOBAL_MEM_FENCE);
            io[id] = next;
            barrier(CLK_GLOBAL_MEM_FENCE);
        }
    }";
    let (input, expected) = each(128, |n| (n + 111) % 128);
    with_cl(|cl| assert_eq!(run(cl, source, 128, &input, &[]), expected));
}

#[test]
fn a_hundred_early_exits_each_skip_the_rest() {
    let tests: String = (0..100).map(|n| format!("if (x == {}) goto done; passed += x;\n", 3 * n)).collect();
    let source = format!(
        "kernel void k(global int *io) {{ int x = io[get_global_id(0)], passed = 0; {tests} done: io[get_global_id(0)] = passed; }}"
    );
    with_cl(|cl| assert_eq!(run(cl, &source, 4, &[0, 30, 270, 1], &[]), [0, 30 * 10, 270 * 90, 100]));
}

#[test]
fn a_large_sparse_switch_finds_each_case() {
    let cases: String = (0..40).map(|n| format!("case {}: io[id] = {n}; break;\n", n * n - 50)).collect();
    let source = format!(
        "kernel void k(global int *io) {{ int id = get_global_id(0); switch (io[id]) {{ {cases} default: io[id] = -1; }} }}"
    );
    let input: Vec<i32> = (-52..76).collect();
    let expected: Vec<i32> = input.iter().map(|x| (0..40).find(|n| n * n - 50 == *x).unwrap_or(-1)).collect();
    with_cl(|cl| assert_eq!(run(cl, &source, 128, &input, &[]), expected));
}

#[test]
fn unrolling_keeps_early_exits_and_remainders() {
    let source = "kernel void k(global uint *io) {
        uint n = io[get_global_id(0)], sum = 0, i;
        #pragma unroll
        for (i = 0; i < 12; i++) { if (i == n) break; if (i % 2) continue; sum += i; }
        #pragma unroll 4
        for (uint j = 0; j < n; j++) sum += 1000;
        #pragma unroll 1
        for (uint j = 0; j < 3; j++) sum += 100000 * i;
        io[get_global_id(0)] = sum;
    }";
    let (input, expected) = each(16, |n| (0..n.min(12)).step_by(2).sum::<u32>() + 1000 * n + 300_000 * n.min(12));
    with_cl(|cl| assert_eq!(run(cl, source, 16, &input, &[]), expected));
}

#[test]
fn a_loop_that_is_too_long_to_unroll_on_request_stays_a_loop() {
    let source = "kernel void k(global uint *io) {
        uint n = io[get_global_id(0)], x = n;
        #pragma unroll
        for (uint i = 0; i < min(n, 50000u); i++) x = x * x % 1009 + i;
        io[get_global_id(0)] = x;
    }";
    let (input, expected) = each(16, |n| (0..n).fold(n, |x, i| x * x % 1009 + i));
    with_cl(|cl| assert_eq!(run(cl, source, 16, &input, &[]), expected));
}

#[test]
fn a_long_loop_is_right_or_fails_the_command() {
    let source = "kernel void k(global uint *io, uint n) { uint x = *io; while (n--) x = x * 1664525 + 1; *io = x; }";
    with_cl(|cl| {
        let kernel = cl.kernel(source, "");
        for trips in [60_000_u32, 200_000] {
            let value = cl.buffer(&[1_u32]);
            let event = cl.run(&kernel, &[1], &[&value, &trips]);
            if event.wait().is_ok() {
                assert_eq!(cl.read(&value), [(0..trips).fold(1_u32, |x, _| x.wrapping_mul(1_664_525).wrapping_add(1))]);
            } else {
                assert_eq!((trips, event.command_execution_status().unwrap().0), (200_000, CL_OUT_OF_RESOURCES));
            }
        }
    });
}

#[test]
fn every_missing_function_is_named_in_the_log() {
    with_cl(|cl| {
        let source = "int first(int); int second(int); kernel void k(global int *p) { *p = first(1) + second(2); }";
        let log = cl.try_build(source, "").unwrap_err();
        assert!(log.contains("'first'") && log.contains("'second'"), "{log}");
    });
}

#[test]
fn counted_loops_stop_at_their_bound_whatever_the_step() {
    let source = "kernel void k(global int4 *io) {
        global int4 *own = io + get_global_id(0);
        int4 range = *own;
        int signed_sum = 0, unsigned_sum = 0;
        for (int i = range.x; i < own->y; i += range.z) signed_sum = 3 * signed_sum + ((global int *)own)[i & 1];
        for (uint i = range.x; i <= (uint)range.w; i += 2) unsigned_sum = 3 * unsigned_sum + ((global int *)own)[i & 2];
        own->zw = (int2)(signed_sum, unsigned_sum);
    }";
    let starts = [0, -9, i32::MAX - 40, i32::MIN];
    let ranges = |x: i32| (0..16).map(move |n| [x, x.saturating_add(2 * n - 3), 1 + n % 3, x + n / 2]);
    let input: Vec<[i32; 4]> = starts.into_iter().flat_map(ranges).collect();
    let expected = input.iter().map(|&own @ [x, y, z, w]| {
        let add = |sum: i32, index: u32| sum.wrapping_mul(3).wrapping_add(own[index as usize]);
        let signed = (x..y).step_by(z as usize).map(|i| i as u32 & 1).fold(0, add);
        [x, y, signed, (x as u32..=w as u32).step_by(2).map(|i| i & 2).fold(0, add)]
    });
    with_cl(|cl| assert_eq!(run(cl, source, 64, &input, &[]), expected.collect::<Vec<_>>()));
}

/// The ranges are empty, shorter than one round of the unrolled loop and several rounds long, next to where numbers wrap.
#[test]
fn loops_of_arithmetic_make_each_trip_once() {
    let source = "kernel void k(global int4 *io) {
        int4 range = io[get_global_id(0)];
        uint4 sums = 1;
        for (int i = range.x; i < range.y; i += range.z) sums.x = 3 * sums.x + i;
        for (int i = range.x; i <= range.y; i += range.z) sums.y = 3 * sums.y + i;
        for (uint i = range.x; i < (uint)range.w; i += range.z) sums.z = 3 * sums.z + i;
        for (long i = range.x; i < range.y; i++) sums.w = 3 * sums.w + i;
        io[get_global_id(0)] = as_int4(sums);
    }";
    let sum = |trips: &mut dyn Iterator<Item = i32>| trips.fold(1i32, |sum, i| sum.wrapping_mul(3).wrapping_add(i));
    let range = |x: i32, n: i32| [x, x.saturating_add(n - 3), 1 + n % 3, x.wrapping_add(n)];
    let input = Vec::from_iter(
        [0, -70, i32::MAX - 65, i32::MIN].into_iter().flat_map(|x| (0..64).step_by(2).map(move |n| range(x, n))),
    );
    let expected = input.iter().map(|&[x, y, z, w]| {
        let (step, unsigned) = (z as usize, (x as u32..w as u32).map(|i| i as i32));
        [
            sum(&mut (x..y).step_by(step)),
            sum(&mut (x..=y).step_by(step)),
            sum(&mut unsigned.step_by(step)),
            sum(&mut (x..y)),
        ]
    });
    with_cl(|cl| assert_eq!(run(cl, source, input.len(), &input, &[]), expected.collect::<Vec<_>>()));
}

#[test]
fn work_items_that_leave_a_loop_early_keep_their_results() {
    // Each work-item follows its own list, which ends at the index of its id, and then marks that end.
    let source = "kernel void k(global int *lists) {
        global int *next = lists + 8 * get_global_id(0);
        int at = 0, link;
        while (next[at] >= 0) at = next[at];
        next[at] = -100;
        at = 0;
        do link = next[at++]; while (link >= 0);
        next[7] = link - at;
    }";
    let list =
        |end: i32, mark: i32| std::array::from_fn::<_, 8, _>(|at| if at as i32 == end { mark } else { at as i32 + 1 });
    let lists: Vec<_> = (0..7).map(|end| list(end, -1)).collect();
    let mut expected: Vec<_> = (0..7).map(|end| list(end, -100)).collect();
    (1..).zip(&mut expected).for_each(|(length, list)| list[7] = -100 - length);
    with_cl(|cl| {
        assert_eq!(run(cl, source, 7, &lists, &[]), expected);
        assert_eq!(run(cl, source, 1, &lists[3..4], &[]), expected[3..4]);
    });
}

#[test]
fn a_warp_number_is_right_in_groups_of_any_size() {
    let source = "kernel void k(global uint4 *out) {
        uint id = get_global_id(0), local_id = get_local_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = (uint4)(get_global_id(0) / 32, id & ~15, local_id / 32, local_id & ~7);
    }";
    with_cl(|cl| {
        let kernel = cl.kernel(source, "");
        for size in [1, 8, 12, 16, 24, 32, 64, 96] {
            let out = cl.zeros::<[u32; 4]>(192);
            cl.run_in_groups(&kernel, &[192], &[size as usize], &[&out]);
            let expected = (0..192).map(|id| [id / 32, id & !15, id % size / 32, (id % size) & !7]);
            assert_eq!(cl.read(&out), Vec::from_iter(expected), "in groups of {size}");
        }
    });
}
