//! Clang's own `__builtin_*`, `__sync_*` and `__atomic_*` functions, which code that is shared with the host uses.

use std::num::FpCategory;

use crate::harness::with_cl;

#[test]
fn overflow_checks_match_exact_arithmetic() {
    const EDGES: [i64; 10] = [0, 1, -1, 3, 46_341, 0x7fff_ffff, -0x8000_0000, 0xffff_ffff, i64::MAX, i64::MIN];
    let source = "#define CHECK(op, A, B, R) { R r; *out++ = __builtin_##op##_overflow((A)a, (B)b, &r); *out++ = r; }
        #define ALL(...) CHECK(add, __VA_ARGS__) CHECK(sub, __VA_ARGS__) CHECK(mul, __VA_ARGS__)
        kernel void k(global long *edges, global long *out) {
            long a = edges[get_global_id(0) / 10], b = edges[get_global_id(0) % 10];
            out += 30 * get_global_id(0);
            ALL(int, int, int) ALL(uint, uint, uint) ALL(long, long, long) ALL(ulong, ulong, ulong) ALL(int, uint, short)
        }";
    type Cast = fn(i128) -> i128;
    let [short, int, uint, long, ulong]: [Cast; 5] =
        [|n| n as i16 as _, |n| n as i32 as _, |n| n as u32 as _, |n| n as i64 as _, |n| n as u64 as _];
    let mut expected = Vec::new();
    for (a, b) in EDGES.into_iter().flat_map(|a| EDGES.map(|b| (a.into(), b.into()))) {
        for [left, right, result] in [[int; 3], [uint; 3], [long; 3], [ulong; 3], [int, uint, short]] {
            let (a, b) = (left(a), right(b));
            for (exact, is_huge) in [(a + b, false), (a - b, false), a.overflowing_mul(b)] {
                expected.extend([(is_huge || result(exact) != exact).into(), result(exact) as i64]);
            }
        }
    }
    with_cl(|cl| {
        let out = cl.zeros::<i64>(expected.len());
        cl.run(&cl.kernel(source, ""), &[100], &[&cl.buffer(&EDGES), &out]);
        assert_eq!(cl.read(&out), expected);
    });
}

#[test]
fn floats_are_classified() {
    let magnitudes = [0, 1, 0x7f_ffff, 0x80_0000, 0x7f7f_ffff, 0x7f80_0000, 0x7f80_0001, 0x7fc0_0000, 0x7fff_ffff];
    let values = [magnitudes, magnitudes.map(|bits| bits | 1 << 31)].concat();
    let source = "kernel void k(global float *in, global int4 *out) {
        float x = in[get_global_id(0)];
        out[get_global_id(0)] = (int4)(__builtin_isnan(x), __builtin_isinf(x), __builtin_isfinite(x), __builtin_isnormal(x));
    }";
    let classes =
        |x: f32| [x.is_nan(), x.is_infinite(), x.is_finite(), x.classify() == FpCategory::Normal].map(i32::from);
    with_cl(|cl| {
        let out = cl.zeros::<[i32; 4]>(values.len());
        cl.run(&cl.kernel(source, ""), &[values.len()], &[&cl.buffer(&values), &out]);
        assert_eq!(cl.read(&out), values.iter().map(|&bits| classes(f32::from_bits(bits))).collect::<Vec<_>>());
    });
}

#[test]
fn math_reductions_and_queries_give_their_values() {
    let cases = [
        ("rint(__builtin_cbrtf(v.x * 9))", 3),
        ("rint(__builtin_hypotf(v.x, v.z))", 5),
        ("__builtin_lroundf(v.w * 0.5f) * 10 + __builtin_lrintf(v.w * 0.5f)", 32),
        ("(__builtin_frexpf(v.x * 16, &exponent) == 0.75f) * exponent", 6),
        ("__builtin_reduce_add(v) * 100 + __builtin_reduce_mul(v)", 500 - 420),
        ("__builtin_reduce_min(v) * 10 + __builtin_reduce_max(v)", -65),
        ("__builtin_reduce_max(as_uint4(v))", -7),
        ("__builtin_elementwise_add_sat(v, (int4)INT_MAX).x", i32::MAX),
        ("__builtin_elementwise_sub_sat(as_uint4(v), (uint4)4).x", 0),
        ("__builtin_constant_p(v.x) * 10 + __builtin_constant_p(7)", 1),
        ("__builtin_object_size(out, 0) - __builtin_object_size(out, 2)", -1),
        ("__builtin_ffs(v.z) * 10 + __builtin_parity(v.x)", 30),
    ];
    let statements: String = cases.iter().map(|(expression, _)| format!("*out++ = {expression};\n")).collect();
    with_cl(|cl| {
        let kernel = cl.kernel(&format!("kernel void k(int4 v, global int *out) {{ int exponent; {statements} }}"), "");
        let out = cl.zeros::<i32>(cases.len());
        cl.run(&kernel, &[1], &[&[3, -7, 4, 5], &out]);
        assert_eq!(cl.read(&out), cases.map(|(_, expected)| expected));
    });
}

#[test]
fn atomics_count_every_work_item() {
    let source = "kernel void k(global int *words, global long *wide, global float *sum) {
        local int arrived;
        if (get_local_id(0) == 0)
            __atomic_store_n(&arrived, 0, __ATOMIC_RELEASE);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (__sync_add_and_fetch(&arrived, 1) == 32)
            __sync_fetch_and_sub(&words[0], __atomic_load_n(&arrived, __ATOMIC_ACQUIRE));
        __sync_synchronize();
        __sync_fetch_and_or(&words[1], 1 << get_global_id(0) % 8);
        if (get_global_id(0) > 0)
            __sync_fetch_and_nand(&words[2], -1);
        if (__sync_bool_compare_and_swap(&words[3], 0, 7))
            __sync_fetch_and_add(&words[4], 1);
        __sync_fetch_and_add(&words[5], !__sync_lock_test_and_set(&words[6], 1));
        __atomic_fetch_min(&words[7], 5 - (int)get_global_id(0), __ATOMIC_RELAXED);
        __sync_fetch_and_add(wide, 1L << 31);
        __atomic_fetch_add(sum, 0.5f, __ATOMIC_RELAXED);
    }";
    with_cl(|cl| {
        let (words, wide, sum) = (cl.buffer(&[0, 0, 5, 0, 0, 0, 0, 0]), cl.zeros::<i64>(1), cl.zeros::<f32>(1));
        cl.run_in_groups(&cl.kernel(source, "-w"), &[128], &[32], &[&words, &wide, &sum]);
        assert_eq!(cl.read(&words), [-128, 255, !5, 7, 1, 1, 1, -122]);
        assert_eq!((cl.read(&wide), cl.read(&sum)), (vec![1 << 38], vec![64.0]));
    });
}
