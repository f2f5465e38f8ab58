//! Calls that share one copy of their callee.

use super::run;
use crate::harness::{Process, with_cl};

#[test]
fn arguments_that_overlap_see_each_others_writes() {
    let source = "__attribute__((noinline)) void step(int *to, const int *from) { to[0] += from[0]; to[1] += from[0]; }
    kernel void k(global int *io) {
        int a[3] = {io[0], io[1], io[2]}, b[2] = {io[3], io[4]};
        step(a, b);
        step(b, a + 1);
        step(a, a);
        step(a + 1, a + 2);
        step(io + 5, b);
        vstore3(vload3(0, a), 0, io);
        vstore2(vload2(0, b), 0, io + 3);
    }";
    let mut words = [1, 20, 300, 4000, 50_000, 6, 7];
    with_cl(|cl| {
        let found = run(cl, source, 1, &words, &[]);
        for (to, from) in [(0, 3), (3, 1), (0, 0), (1, 2), (5, 3)] {
            words[to] += words[from];
            words[to + 1] += words[from];
        }
        assert_eq!(found, words);
    });
}

#[test]
fn work_items_that_make_different_calls_still_meet_at_barriers() {
    let source = "__attribute__((noinline)) uint mix(uint x, uint by) { return (x ^ x >> 3) * by + 1; }
    kernel void k(global uint *io) {
        local uint shared[32];
        uint id = get_local_id(0), x = io[id];
        for (uint round = 0; round < io[32]; round++) {
            for (uint i = 0; i < id % 3; i++) x = mix(x, 3);
            if (id & 4) x = mix(x, 5);
            shared[id] = x;
            barrier(CLK_LOCAL_MEM_FENCE);
            x = mix(shared[31 - id], 7);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        io[id] = mix(x, 9);
    }";
    let mix = |x: u32, by: u32| (x ^ x >> 3).wrapping_mul(by).wrapping_add(1);
    let mut values: Vec<u32> = (100..132).collect();
    let input = [&values[..], &[3]].concat();
    for _ in 0..3 {
        let shared = (0..32).zip(&values).map(|(id, &x)| {
            let x = (0..id % 3).fold(x, |x, _| mix(x, 3));
            if id & 4 != 0 { mix(x, 5) } else { x }
        });
        values = shared.collect::<Vec<_>>().into_iter().rev().map(|x| mix(x, 7)).collect();
    }
    let expected: Vec<u32> = values.into_iter().map(|x| mix(x, 9)).chain([3]).collect();
    with_cl(|cl| assert_eq!(run(cl, source, 32, &input, &[]), expected));
}

#[test]
fn a_function_reads_constant_tables_and_private_arrays_alike() {
    let source = "__attribute__((noinline)) int pick(const private int *from, int at) { return from[at & 3]; }
    kernel void k(global int *io) {
        const int primes[4] = {2, 3, 5, 7}, squares[4] = {0, 1, 4, 9};
        int own[4] = {io[0], io[1], io[2], io[3]};
        io[0] = pick(primes, io[0]) * 10000 + pick(squares, io[1]) * 100 + pick(own, io[2]);
    }";
    with_cl(|cl| assert_eq!(run(cl, source, 1, &[3, 2, 3, 11], &[])[0], 70_411));
}

#[test]
fn a_tree_of_calls_too_large_to_inline_runs() {
    // Inlined, this would be 2^40 copies of the first function. Each work-item goes down one path.
    let levels = (1..=40).map(|n| {
        format!("uint f{n}(uint x) {{ return x & 8 ? f{0}(x * 3 + {n}) + 1 : f{0}(x / 3 + 77) * 5; }}\n", n - 1)
    });
    let source = format!(
        "uint f0(uint x) {{ return x; }}\n{}kernel void k(global uint *io) {{ io[get_global_id(0)] = f40(io[get_global_id(0)]); }}",
        levels.collect::<String>()
    );
    fn tree(level: u32, x: u32) -> u32 {
        match level {
            0 => x,
            _ if x & 8 != 0 => tree(level - 1, x.wrapping_mul(3).wrapping_add(level)).wrapping_add(1),
            _ => tree(level - 1, x / 3 + 77).wrapping_mul(5),
        }
    }
    let input = [1, 1000, 123_456_789];
    with_cl(|cl| assert_eq!(run(cl, &source, 3, &input, &[]), input.map(|x| tree(40, x))));
}

#[test]
fn a_large_kernel_has_one_pipeline_for_all_sizes_unless_it_can_tell_them_apart() {
    let steps = "x = x * 5 + (x >> 3);".repeat(400);
    let step = |x: u32, _| x.wrapping_mul(5).wrapping_add(x >> 3);
    for (size, pipelines) in [("0", 1), ("get_local_size(0)", 4)] {
        let source = format!(
            "kernel void k(global uint *io) {{ uint x = get_global_id(0); {steps} io[get_global_id(0)] = x + {size}; }}"
        );
        let output = Process::new().env("CLUTCH_LOG", "debug").with_cl(|cl| {
            let kernel = cl.kernel(&source, "");
            for (items, local) in [(3, 1), (21, 7), (96, 32), (200, 100)] {
                let io = cl.zeros::<u32>(256);
                cl.run_in_groups(&kernel, &[items], &[local], &[&io]);
                let added = if size == "0" { 0 } else { local as u32 };
                let mut expected: Vec<u32> =
                    (0..items as u32).map(|id| (0..400).fold(id, step).wrapping_add(added)).collect();
                expected.resize(256, 0);
                assert_eq!(cl.read(&io), expected);
            }
        });
        assert_eq!(output.stderr.matches("making a pipeline").count(), pipelines);
    }
}

#[test]
fn a_small_kernel_has_one_pipeline_for_long_rows_in_groups_of_any_size() {
    for store in ["ids[id] = id", "atomic_add(ids + id, id)"] {
        let source = format!("kernel void k(global uint *ids) {{ uint id = get_global_id(0); {store}; }}");
        let output = Process::new().env("CLUTCH_LOG", "debug").with_cl(|cl| {
            let kernel = cl.kernel(&source, "");
            let largest = cl.device.max_work_group_size().unwrap();
            let long_rows = [1, 3, 64, largest].map(|local| (3 << 16, local));
            for (items, local) in [(256, largest.min(256))].into_iter().chain(long_rows) {
                let ids = cl.zeros::<u32>(4 << 16);
                cl.run_in_groups(&kernel, &[items as usize], &[local], &[&ids]);
                assert!(cl.read(&ids).into_iter().eq((0..4 << 16).map(|id| if id < items { id } else { 0 })));
            }
        });
        assert_eq!(output.stderr.matches("making a pipeline").count(), 1, "{store}");
    }
}

#[test]
fn work_items_that_may_spin_on_a_lock_stay_in_groups_of_their_own() {
    for padding in [String::new(), "x = x * 5 + (x >> 3);".repeat(400)] {
        // Each has a lock to itself, since a long wait would meet old lavapipe's limit on loops.
        let source = format!(
            "kernel void k(volatile global uint *locks, uint x) {{
                {padding}
                while (atomic_cmpxchg(locks + get_global_id(0), 0, x + 1)) {{}}
            }}"
        );
        let output = Process::new().env("CLUTCH_LOG", "debug").with_cl(|cl| {
            let locks = cl.zeros::<u32>(1 << 16);
            cl.run_in_groups(&cl.kernel(&source, ""), &[1 << 16], &[1], &[&locks, &0u32]);
            assert!(cl.read(&locks) == [1; 1 << 16]);
        });
        assert!(output.stderr.contains("making a pipeline for the sizes [1, 1, 1]"));
    }
}
