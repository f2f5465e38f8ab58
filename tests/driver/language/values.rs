use super::run;
use crate::harness::{Process, with_cl};

#[test]
fn signed_division_rounds_toward_zero_at_every_width() {
    let source = "kernel void k(global long4 *io) {
        long a = io[get_global_id(0)].x, b = io[get_global_id(0)].y;
        io[get_global_id(0)] = (long4)((int)a / (int)b, (int)a % (int)b, a % b, ((char2)a % (char2)b).y);
    }";
    let input = [[7, 2], [-7, 2], [7, -2], [-7, -2], [-128, 5]].map(|[a, b]: [i64; 2]| [a, b, 0, 0]);
    let expected = input.map(|[a, b, ..]| [a / b, a % b, a % b, a % b]);
    with_cl(|cl| assert_eq!(run(cl, source, 5, &input, &[]), expected));
}

#[test]
fn dividing_by_zero_does_not_trap() {
    let source = "kernel void k(global int *io) {
        int id = get_global_id(0);
        io[id] = id / id + id % id + io[id] / (id - 1) * (id == 2) + (long)id / id;
    }";
    with_cl(|cl| assert_eq!(run(cl, source, 3, &[i32::MIN, 5, 6], &[])[2], 8));
}

#[test]
fn wide_and_odd_vectors_are_arguments() {
    let source = "kernel void k(global long16 *io, char3 a, long16 b, short8 c, uchar d, float3 e) {
        *io = b.sfedcba9876543210 + convert_long16((short16)(c, c)) * d;
        io->s012 += convert_long3(a) * convert_long3(e);
    }";
    let (b, c): ([i64; 16], [i16; 8]) = (std::array::from_fn(|i| (i as i64) << 33), [1, -2, 3, -4, 5, -6, 7, -8]);
    let mut expected: Vec<i64> = (0..16).map(|i| b[15 - i] + i64::from(c[i % 8]) * 200).collect();
    expected.iter_mut().zip([-10, 40, -90]).for_each(|(lane, more)| *lane += more);
    let (a, e) = ([-1_i8, 2, -3, 0], [10.0_f32, 20.0, 30.0, 0.0]);
    with_cl(|cl| assert_eq!(run(cl, source, 1, &[0_i64; 16], &[&a, &b, &c, &200_u8, &e]), expected));
}

#[test]
fn unions_and_as_type_keep_the_bits() {
    let source = "kernel void k(global uint *io) {
        union { float f[2]; ulong l; uchar c[8]; ushort4 s; } u = {{as_float(io[0]), -2.0f}};
        u.c[3] ^= 0x80;
        io[0] = (uint)u.f[0];
        io[1] = u.s.w;
        io[2] = u.l >> 24;
        io[3] = as_uint(as_uchar8(u.l).s7632);
    }";
    let expected = [5, 0xc000, 0x40, 0xa040_00c0];
    with_cl(|cl| assert_eq!(run::<u32>(cl, source, 1, &[(-5.0_f32).to_bits(), 0, 0, 0], &[]), expected));
}

#[test]
fn separate_statements_are_never_fused() {
    let source = "kernel void k(global float *io) {
        float product = io[0] * io[0], big = io[2] + 0x1p23f;
        io[0] = product - io[1];
        io[2] = big - 0x1p23f;
    }";
    let x = 1.0 + f32::EPSILON * 1001.0;
    with_cl(|cl| assert_eq!(run(cl, source, 1, &[x, x * x, 2.75], &[]), [0.0, x * x, 3.0]));
}

#[test]
fn comparisons_with_nan_are_false_but_for_inequality() {
    let source = "kernel void k(global float *io) {
        float n = io[0], x = io[1];
        io[0] = (n == n) + 2 * (n != n) + 4 * (n < x) + 8 * !(n >= x) + 16 * (x > n) + 32 * (bool)n;
    }";
    with_cl(|cl| assert_eq!(run(cl, source, 1, &[f32::NAN, 1.0], &[])[0], 42.0));
}

#[test]
fn ids_are_64_bits_wide_and_defined_past_the_last_dimension() {
    let source = "kernel void k(global ulong *io) {
        if (get_global_id(0) - get_global_offset(0) == 5) for (uint d = 0; d < io[0]; d++) {
            io[1 + 3 * d] = get_global_id(d); io[2 + 3 * d] = get_global_size(d); io[3 + 3 * d] = get_group_id(d);
        }
    }";
    with_cl(|cl| {
        let (kernel, values) = (cl.kernel(source, ""), cl.buffer(&[4_u64; 13]));
        unsafe {
            kernel.set_arg(0, &values).unwrap();
            cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, &(1 << 40), &6, &2, &[]).unwrap();
        }
        assert_eq!(cl.read(&values)[1..], [(1 << 40) + 5, 6, 2, 0, 1, 0, 0, 1, 0, 0, 1, 0]);
    });
}

#[test]
fn a_range_of_prime_sizes_runs_each_work_item_once() {
    let source =
        "kernel void k(global uint *counts) { atomic_add(counts + get_global_linear_id(), get_global_size(1)); }";
    with_cl(|cl| {
        let counts = cl.zeros::<u32>(2 * 37 * 11 * 3);
        cl.run(&cl.kernel(source, "-cl-std=CL3.0"), &[37, 11, 3], &[&counts]);
        assert_eq!(cl.read(&counts), [[11; 37 * 11 * 3], [0; 37 * 11 * 3]].as_flattened());
    });
}

#[test]
fn a_double_is_rounded_once_on_its_way_to_half() {
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global double *io) { io[get_global_id(0)] = as_ushort((half)io[get_global_id(0)]); }";
    let just_past_a_tie = 1.0 + 2_f64.powi(-11) + 2_f64.powi(-40);
    with_cl(|cl| assert_eq!(run(cl, source, 2, &[just_past_a_tie, f64::MIN], &[]), [0x3c01, 0xfc00].map(f64::from)));
}

#[test]
fn long_long_has_128_bits() {
    const EDGES: [i128; 8] =
        [1, -1, 67, -1000, 1 << 63, (1 << 88) + (1 << 64) + 1, -0x0123_4567_89ab_cdef_0123_4567_89ab, i128::MAX];
    let source = "typedef unsigned long long U;
    constant long long table[] = {-5, 3LL << 70};
    long long pick(long long a) { switch (a) { case -1: return table[1]; case 1LL << 63: return 7; } return table[a & 1]; }
    kernel void k(global long long *io) {
        io += 18 * get_global_id(0);
        long long a = io[0], b = io[1];
        long long results[] = {
            (U)a + b, (U)a - b, (U)a * b, a / b, a % b, (U)a / b, (U)a % b, (U)a << b, a >> b, (U)a >> b, a & ~b,
            (a < b) | ((U)a <= b) << 1 | (a != b) << 2, (int)a, (ulong)a * 6364136223846793005ULL >> 3, pick(a),
            as_uint((float)a), (long long)((long)b * 0x1p30f), __builtin_popcountll(a) + 256 * __builtin_clzll(a),
        };
        for (int i = 0; i < 18; i++) *(global long long *)((U)io + 16ULL * i) = results[i];
    }";
    let results = |a: i128, b: i128| {
        let (ua, ub, count) = (a as u128, b as u128, b & 127);
        let picked = match a {
            0x8000_0000_0000_0000 => 7,
            _ => [-5, 3 << 70][a as usize & 1],
        };
        let unsigned = [ua / ub, ua % ub, ua << count, ua >> count].map(|value| value as i128);
        let tests = i128::from(a < b) | i128::from(ua <= ub) << 1 | i128::from(a != b) << 2;
        let product = ((u128::from(a as u64) * 6_364_136_223_846_793_005) >> 3) as i128;
        let arithmetic = [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a / b, a % b];
        let bits = [a >> count, unsigned[3], a & !b, tests, (a as i32).into(), product, picked];
        let floats = [(a as f32).to_bits().into(), (b as i64 as f32 * 2f32.powi(30)) as i128];
        [&arithmetic[..], &unsigned[..3], &bits, &floats, &[(a.count_ones() + 256 * a.leading_zeros()).into()]].concat()
    };
    let pairs: Vec<_> = EDGES.into_iter().flat_map(|a| EDGES.map(|b| (a, b))).collect();
    let input: Vec<i128> = pairs.iter().flat_map(|&(a, b)| [a, b].repeat(9)).collect();
    with_cl(|cl| {
        for (found, &(a, b)) in run(cl, source, pairs.len(), &input, &[]).chunks(18).zip(&pairs) {
            assert_eq!(found, results(a, b), "{a:#x}, {b:#x}");
        }
    });
}

/// Its text, and its value for an `x`.
type Expression = (String, Box<dyn Fn(u64) -> u64>);

/// Checks what `expressions` give for many values of a `ulong x`, in a CPU's code and in a GPU's.
fn check_on_wide_integers(expressions: &[Expression], edges: &[u64]) {
    let count = expressions.len();
    let stores: String = expressions.iter().zip(0..).map(|((text, _), at)| format!("io[{at}] = {text};\n")).collect();
    let source =
        format!("kernel void k(global ulong *io) {{ io += get_global_id(0) * {count}; ulong x = *io; {stores} }}");
    let mut generator = fastrand::Rng::with_seed(16);
    let near_edges = edges.iter().flat_map(|edge| [edge.wrapping_sub(1), *edge, edge.wrapping_add(1)]);
    let values: Vec<u64> = near_edges.chain((0..256).map(|n| generator.u64(..) >> (n % 64))).collect();
    let input: Vec<u64> = values.iter().flat_map(|&x| vec![x; count]).collect();
    for disabled in ["", "cpu-arithmetic"] {
        Process::new().env("CLUTCH_DISABLE", disabled).with_cl(|cl| {
            let io = cl.buffer(&input);
            cl.run(&cl.kernel(&source, ""), &[values.len()], &[&io]);
            for (results, &x) in cl.read(&io).chunks(count).zip(&values) {
                for (&result, (text, expected)) in results.iter().zip(expressions) {
                    assert_eq!(result, expected(x), "{text} for {x}");
                }
            }
        });
    }
}

#[test]
fn wide_integers_divide_by_constants() {
    let divisors = [3, 7, 8, 641, (1 << 31) - 1, (1 << 32) + 1, 10_u64.pow(18), 1 << 63, (1 << 63) + 1, !7, !6, !0];
    let mut expressions = Vec::<Expression>::new();
    for d in divisors {
        expressions.push((format!("x / {d}UL"), Box::new(move |x| x / d)));
        expressions.push((format!("x % {d}UL"), Box::new(move |x| x % d)));
        // The least integer has no quotient by -1.
        if d != !0 {
            expressions.push((format!("(long)x / (long){d}UL"), Box::new(move |x| (x as i64 / d as i64) as u64)));
            expressions.push((format!("(long)x % (long){d}UL"), Box::new(move |x| (x as i64 % d as i64) as u64)));
        }
    }
    let multiples = divisors.map(|d| [d, u64::MAX / d * d, i64::MAX as u64 / d * d]);
    check_on_wide_integers(&expressions, multiples.as_flattened());
}

#[test]
fn wide_integers_rotate_by_constants() {
    let mut expressions = Vec::<Expression>::new();
    for n in [1, 14, 31, 32, 33, 63] {
        expressions.push((format!("rotate(x, {n}UL)"), Box::new(move |x| x.rotate_left(n))));
        expressions.push((format!("(x << 64 - {n}) + (x >> {n})"), Box::new(move |x| x.rotate_right(n))));
        expressions.push((format!("rotate(x + 5, {n}UL)"), Box::new(move |x| x.wrapping_add(5).rotate_left(n))));
        expressions.push((format!("x >> {n} ^ x << 63 - {n}"), Box::new(move |x| x >> n ^ x << (63 - n))));
    }
    check_on_wide_integers(&expressions, &[0, 1 << 32, 1 << 63]);
}

#[test]
fn a_majority_is_that_of_each_bit() {
    let majority = |x: u64| x & x >> 3 | x & x << 5 | x >> 3 & x << 5;
    let forms = ["(x & x >> 3) | (x << 5 & (x ^ x >> 3))", "((x >> 3 ^ x) & x << 5) | (x & x >> 3)"];
    check_on_wide_integers(&forms.map(|form| -> Expression { (form.to_owned(), Box::new(majority)) }), &[0]);
}

#[test]
fn a_division_of_subnormals_flushes_both_or_neither() {
    let source = "kernel void k(global float2 *io) {
        float2 x = io[get_global_id(0)];
        io[get_global_id(0)] = (float2)(x.x / x.y, half_divide(x.x, x.y));
    }";
    let input = [1, 0x40_0000, 0x7f_fff0, 0x7f_ffff].map(|bits| [f32::from_bits(bits); 2]);
    for disabled in ["", "cpu-arithmetic"] {
        Process::new().env("CLUTCH_DISABLE", disabled).with_cl(|cl| {
            for quotient in run(cl, source, input.len(), &input, &[]).into_flattened() {
                assert!(quotient.is_nan() || (quotient - 1.0).abs() <= 2.0 * f32::EPSILON, "{quotient}");
            }
        });
    }
}

#[test]
fn dividing_by_a_power_of_two_is_exact() {
    let source = "kernel void k(global float4 *io) {
        io[0] /= (float4)(-8, 0x1p-126f, 0x1p126f, 0.5f);
        io[1] /= 0x1p127f;
    }";
    let input = [3.3, 1e-30, 7e30, -0.0, f32::MAX, f32::INFINITY, 0.0, -3e38];
    let divisors = [3, -126, 126, -1, 127, 127, 127, 127].map(|exponent| 2_f64.powi(exponent));
    let mut expected: Vec<f32> = input.iter().zip(divisors).map(|(&x, by)| (f64::from(x) / by) as f32).collect();
    expected[0] *= -1.0;
    let bits = |values: &[f32]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    with_cl(|cl| assert_eq!(bits(&run(cl, source, 1, &input, &[])), bits(&expected)));
}
