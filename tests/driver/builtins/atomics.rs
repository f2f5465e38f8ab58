//! Atomic functions under contention.

use crate::harness::{Local, Process, with_cl};

#[test]
fn legacy_atomics_count_every_work_item() {
    with_cl(|cl| {
        let source = "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
        kernel void k(global int *words, global long *longs, global int *tickets) {
            local int arrived;
            int id = get_global_id(0);
            if (get_local_id(0) == 0)
                arrived = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (atomic_inc(&arrived) == 63)
                atomic_dec(&words[0]);
            tickets[atomic_add(&words[1], 1)] = 1;
            atomic_min(&words[2], 5 - id);
            atomic_min((global uint *)&words[3], 5 - id);
            atomic_or(&words[4], 1 << id % 8);
            atomic_xor(&words[5], id + 1);
            if (atomic_cmpxchg(&words[6], 0, 7) == 0)
                atomic_sub(&words[7], 3);
            atom_add(&longs[0], 1L << 31);
            atom_max(&longs[1], (long)id << 32);
        }";
        let (words, longs, tickets) = (cl.buffer(&[0, 0, 0, 9, 0, 0, 0, 0]), cl.zeros::<i64>(2), cl.zeros::<i32>(1024));
        cl.run_in_groups(&cl.kernel(source, ""), &[1024], &[64], &[&words, &longs, &tickets]);
        assert_eq!(cl.read(&words), [-16, 1024, -1018, 0, 255, 1024, 7, -3]);
        assert_eq!(cl.read(&longs), [1 << 41, 1023 << 32]);
        assert_eq!(cl.read(&tickets), [1; 1024]);
    });
}

#[test]
fn c11_atomics_work_through_generic_pointers() {
    with_cl(|cl| {
        let source = "void add(volatile atomic_float *sum, float value) {
            float seen = atomic_load_explicit(sum, memory_order_relaxed);
            while (!atomic_compare_exchange_weak(sum, &seen, seen + value)) {}
        }
        kernel void k(global atomic_float *total, global atomic_flag *flag, global atomic_uint *winners) {
            local atomic_float partial;
            if (get_local_id(0) == 0)
                atomic_init(&partial, 0.5f);
            barrier(CLK_LOCAL_MEM_FENCE);
            add(&partial, get_global_id(0));
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0)
                add(total, atomic_exchange(&partial, 0.0f));
            if (!atomic_flag_test_and_set(flag))
                atomic_fetch_add_explicit(winners, 1, memory_order_acq_rel, memory_scope_device);
        }";
        let (total, winners) = (cl.zeros::<f32>(1), cl.zeros::<u32>(1));
        cl.run_in_groups(&cl.kernel(source, "-cl-std=CL3.0"), &[256], &[32], &[&total, &cl.zeros::<u32>(1), &winners]);
        assert_eq!(cl.read(&total), [255.0 * 128.0 + 4.0]);
        assert_eq!(cl.read(&winners), [1]);
    });
}

#[test]
fn float_atomics_lose_no_update() {
    // All the sums are exact in a half. Neighbours are updated at once, which matters for halves.
    let source = "#ifdef cl_khr_fp16
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    #endif
    T update(volatile A *cells, int id) {
        atomic_fetch_sub_explicit(&cells[1], (T)0.5f, memory_order_relaxed);
        atomic_fetch_min(&cells[2], id == 7 ? (T)NAN : (T)(20 - id));
        atomic_fetch_max_explicit(&cells[3], (T)(id - 100), memory_order_acq_rel, memory_scope_device);
        return atomic_fetch_add(&cells[0], (T)1);
    }
    kernel void k(global A *cells, global float *out, global int *tickets) {
        local A shared[4];
        int id = get_global_id(0);
        if (id < 4)
            atomic_store(&shared[id], (T)0);
        barrier(CLK_LOCAL_MEM_FENCE);
        tickets[(int)update(cells, id)] = 1;
        tickets[128 + (int)update(shared, id)] = 1;
        // Only the device knows where this pointer leads.
        atomic_fetch_add(id % 4 ? (volatile A *)&cells[1] : (volatile A *)&shared[1], (T)2);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (id < 4) {
            out[id] = atomic_load(&cells[id]);
            out[4 + id] = atomic_exchange(&shared[id], (T)9);
        }
    }";
    with_cl(|cl| {
        let has_doubles = cl.has_extension("cl_khr_fp64") && cl.has_extension("cl_khr_int64_base_atomics");
        let types = [("half", cl.has_extension("cl_khr_fp16")), ("float", true), ("double", has_doubles)];
        for (ty, _) in types.into_iter().filter(|&(_, is_offered)| is_offered) {
            let kernel = cl.kernel(source, &format!("-cl-std=CL3.0 -DT={ty} -DA=atomic_{ty}"));
            let (out, tickets) = (cl.zeros::<f32>(8), cl.zeros::<i32>(256));
            cl.run_in_groups(&kernel, &[128], &[128], &[&cl.zeros::<f64>(4), &out, &tickets]);
            assert_eq!(cl.read(&out), [128.0, 128.0, -107.0, 27.0, 128.0, 0.0, -107.0, 27.0], "{ty}");
            assert_eq!(cl.read(&tickets), [1; 256], "{ty}");
        }
    });
}

/// Intel's devices have 64-bit atomics only in buffers.
#[test]
fn long_atomics_count_every_item_in_local_memory_with_or_without_the_devices_own() {
    for disabled in ["", "local-int64-atomics", "local-int64-atomics,local-layout"] {
        Process::new().env("CLUTCH_DISABLE", disabled).with_cl(|cl| {
            let source =
                "kernel void k(global long *out, global long *tickets, local long *given, global atomic_long *far) {
                local long cells[8];
                long id = get_local_id(0);
                if (id < 8)
                    cells[id] = given[id] = id == 5 ? -1 : 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                atom_inc(&tickets[atom_add(&cells[0], 3L << 31) / (3L << 31)]);
                atom_min(&cells[1], (5 - id) << 32);
                atom_max((local ulong *)&cells[2], (ulong)(5 - id) << 32);
                atom_or(&cells[3], 1L << id % 60);
                if (atom_cmpxchg(&cells[4], 0, 7L << 40) == 0)
                    atom_sub(&cells[6], 3);
                atom_and(&cells[5], ~(1L << id % 40));
                atom_xor(&cells[7], (id + 1) << 30);
                atomic_fetch_add(id % 4 ? (atomic_long *)given : (atomic_long *)far, 1L << 32);
                barrier(CLK_LOCAL_MEM_FENCE);
                if (id < 9)
                    out[get_group_id(0) * 9 + id] = id < 8 ? cells[id] : *given;
            }";
            let (out, tickets, far) = (cl.zeros::<i64>(18), cl.zeros::<i64>(100), cl.zeros::<i64>(1));
            cl.run_in_groups(&cl.kernel(source, "-cl-std=CL3.0"), &[200], &[100], &[&out, &tickets, &Local(64), &far]);
            let group = [300 << 31, -94 << 32, -1 << 32, (1 << 60) - 1, 7 << 40, -1 << 40, -3, 100 << 30, 75 << 32];
            assert_eq!(cl.read(&out), group.repeat(2));
            assert_eq!((cl.read(&tickets), cl.read(&far)), (vec![2; 100], vec![50 << 32]));
        });
    }
}

#[test]
fn an_atomic_minimum_keeps_a_subnormal_double() {
    with_cl(|cl| {
        if cl.has_extension("cl_khr_fp64") && cl.has_extension("cl_khr_int64_base_atomics") {
            let source = "kernel void k(global atomic_double *a, double value) { atomic_fetch_min(a, value); }";
            let least = cl.buffer(&[1f64.to_bits()]);
            cl.run(&cl.kernel(source, "-cl-std=CL3.0"), &[1], &[&least, &f64::from_bits(1)]);
            assert_eq!(cl.read(&least), [1]);
        }
    });
}
