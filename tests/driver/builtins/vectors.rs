//! Vector forms, geometric and common functions, vector loads and stores, and asynchronous copies.

use std::fmt::Write;

use super::scalars::{assert_no_faults, has_types_of};
use crate::harness::{Cl, with_cl};

/// Checks that each condition holds. `one`, `f` = (1, 2, 3, 4) and `n` = (1, -2, 3, -4) come as arguments, so that the
/// device computes what depends on them.
fn check(cl: &Cl, declarations: &str, conditions: &[&str]) {
    let conditions: Vec<_> = conditions.iter().filter(|condition| has_types_of(cl, condition)).collect();
    let mut source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        #define NEAR(value, exact) (fabs((value) - (exact)) <= 1e-6f * fabs(exact))
        kernel void k(global int *out, float one, float4 f, int4 n) {{ {declarations}\n"
    );
    for (index, condition) in conditions.iter().enumerate() {
        writeln!(source, "out[{index}] = ({condition});").unwrap();
    }
    let results = cl.zeros::<i32>(conditions.len());
    cl.run(&cl.kernel(&(source + "}"), ""), &[1], &[&results, &1f32, &[1f32, 2.0, 3.0, 4.0], &[1, -2, 3, -4]]);
    assert_no_faults(
        conditions.iter().zip(cl.read(&results)).filter(|(_, holds)| *holds != 1).map(|(c, _)| c.to_string()),
    );
}

#[test]
fn vectors_are_true_with_all_bits_and_select_by_the_top_one() {
    with_cl(|cl| {
        let conditions = [
            "isless(one, 2.0f) == 1",
            "all(isless(f, (float4)2.5f) == (int4)(-1, -1, 0, 0))",
            "all(isnan(sqrt(convert_double4(n))) == (long4)(0, -1, 0, -1))",
            "all(signbit(convert_half4(n)) == (short4)(0, -1, 0, -1))",
            "all(isnormal((float3)(0, one, INFINITY * one)) == (int3)(0, -1, 0))",
            "isnotequal(NAN * one, NAN * one) && !islessgreater(NAN * one, one) && isunordered(NAN * one, one)",
            "select(5, 6, n.x) == 6",
            "all(select(f, -f, n) == (float4)(1, -2, 3, -4))",
            "all(select(f, -f, as_uint4(n)) == (float4)(1, -2, 3, -4))",
            "all(bitselect(f, convert_float4(n), (float4)-0.0f) == (float4)(1, -2, 3, -4))",
            "any(n) && !all(n) && all(n.yw) && !any(n.xzx) && !any(n.x)",
        ];
        check(cl, "", &conditions);
    });
}

#[test]
fn vector_forms_broadcast_scalars_and_store_each_lane() {
    with_cl(|cl| {
        let conditions = [
            "all(clamp(n, -3, 2) == (int4)(1, -2, 2, -3))",
            "all(fmax(f, 2.5f) == (float4)(2.5f, 2.5f, 3, 4))",
            "all(ldexp(f, 2) == (float4)(4, 8, 12, 16))",
            "all(ldexp(f, n) == (float4)(2, 0.5f, 24, 0.25f))",
            "all(step(2.0f, f) == (float4)(0, 1, 1, 1))",
            "all(mix(f, 3 * f, 0.5f) == 2 * f)",
            "all(NEAR(smoothstep(1.0f, 5.0f, f), (float4)(0, 0.15625f, 0.5f, 0.84375f)))",
            "NEAR(degrees(M_PI_F * one), 180.0f) && NEAR(radians(90 * one), M_PI_2_F)",
            "all(frexp(f, &exponents) == (float4)(0.5f, 0.5f, 0.75f, 0.5f)) && all(exponents == (int4)(1, 2, 2, 3))",
            "all(fract(f.xyz * -0.75f, &floors) == (float3)(0.25f, 0.5f, 0.75f)) && all(floors == (float3)(-1, -2, -3))",
            "fract(-1e-30f * one, &whole) == 0x1.fffffep-1f && fract(INFINITY * one, &whole) == 0",
            "(lgamma_r(f - 3.5f, &exponents), all(exponents == (int4)(-1, 1, -1, 1)))",
            "all(ilogb((float4)(0, 5, INFINITY, NAN) * one) == (int4)(FP_ILOGB0, 2, INT_MAX, FP_ILOGBNAN))",
            "all(nextafter(f.xx, f.yx - 0.5f) == (float2)(0x1.000002p0f, 0x1.fffffep-1f))",
            "as_ulong(nextafter(0.0, (double)-one)) == 0x8000000000000001",
            "isnan(nan((uint)n.x))",
            "all(upsample(convert_short2(n.xy), (ushort2)7) == (int2)(0x10007, -0x1fff9))",
            "all(mad24(n, n, n) == (int4)(2, 2, 12, 12))",
            "all(convert_uchar16_sat_rte((float16)(f * 100, -f, f / 2, f)).s0258 == (uchar4)(100, 255, 0, 0))",
            "all(shuffle(f, as_uint8((int8)(n, n + 1))) == (float8)(2, 3, 4, 1, 3, 4, 1, 2))",
            "all(shuffle2(f, -f, as_uint4(n)) == (float4)(2, -3, 4, -1))",
            "all(shuffle2(n.xy, n.zw, (uint4)(3, 0, 6, 1)) == (int4)(-4, 1, 3, -2))",
        ];
        check(cl, "int4 exponents; float3 floors; float whole;", &conditions);
    });
}

#[test]
fn geometric_functions_neither_overflow_nor_vanish() {
    with_cl(|cl| {
        let conditions = [
            "dot(f, f) == 30 && dot(f.xyz, f.wzy) == 16 && dot(convert_half2(f.xy), (half2)3) == 9",
            "all(cross(f, f.wzyx) == (float4)(-5, 10, -5, 0))",
            "NEAR(length(f.zw), 5.0f) && NEAR(distance(f, f + 1), 2.0f) && length(-one) == 1 && length(0 * f) == 0",
            "NEAR(length(f.zw * 1e37f), 5e37f) && NEAR(length(f.zw * 1e-37f), 5e-37f)",
            "NEAR(length(convert_double2(f.zw) * 1e300), 5e300) && NEAR(length(convert_double2(f.zw) * 1e-300), 5e-300)",
            "length(convert_half2(f.zw * 1000)) == 5000",
            "all(NEAR(normalize(f.zw), (float2)(0.6f, 0.8f)))",
            "all(NEAR(normalize(f.zw * 1e37f), (float2)(0.6f, 0.8f)))",
            "all(NEAR(normalize(f.zw * 1e-37f), (float2)(0.6f, 0.8f)))",
            "all(NEAR(normalize((float3)(-INFINITY, 7, INFINITY) * one), (float3)(-M_SQRT1_2_F, 0, M_SQRT1_2_F)))",
            "all(NEAR(normalize((float2)(0x1p-60f, 0x1p60f) * one), (float2)(0x1p-120f, 1)))",
            "NEAR(length((float2)(0x1p-64f, 0x1p-56f) * one), 0x1.00008p-56f)",
            "all(normalize(0 * f) == 0) && all(isnan(normalize((float2)(NAN, one))))",
            "fabs(fast_length(f.zw) - 5) < 0.01f && fabs(fast_normalize(f.zw).y - 0.8f) < 0.001f",
        ];
        check(cl, "", &conditions);
    });
}

#[test]
fn vector_loads_and_stores_need_only_their_elements_aligned() {
    with_cl(|cl| {
        let source = "kernel void k(constant uchar *in, global uchar *out, global half *halves) {
            local uchar shared[32];
            uchar own[32];
            vstore16(vload16(1, in + 1), 0, shared + 3);
            vstore8(vload8(1, shared + 2), 1, own + 1);
            vstore3(vload3(1, own + 7), 2, out + 1);
            vstorea_half3((float3)(1, 2, 3), 1, halves);
            vstore_half3(vloada_half3(1, halves) * 2, 0, halves);
        }";
        let (bytes, halves) = (cl.buffer(&[9u8; 12]), cl.buffer(&[7u16; 8]));
        cl.run(&cl.kernel(source, ""), &[1], &[&cl.buffer(&Vec::from_iter(0..40u8)), &bytes, &halves]);
        assert_eq!(cl.read(&bytes), [9, 9, 9, 9, 9, 9, 9, 25, 26, 27, 9, 9]);
        assert_eq!(cl.read(&halves), [0x4000, 0x4400, 0x4600, 7, 0x3c00, 0x4000, 0x4200, 7]);
    });
}

#[test]
fn asynchronous_copies_gather_and_scatter() {
    with_cl(|cl| {
        let source = "kernel void k(global const short *in, global short *out) {
            local short tile[50];
            event_t event = async_work_group_strided_copy(tile, in + get_group_id(0), 50, 2, 0);
            wait_group_events(1, &event);
            event = async_work_group_copy(out + 50 * get_group_id(0), tile, 50, 0);
            wait_group_events(1, &event);
        }";
        let out = cl.zeros::<i16>(100);
        cl.run_in_groups(&cl.kernel(source, ""), &[6, 5], &[3, 5], &[&cl.buffer(&Vec::from_iter(0..100i16)), &out]);
        assert_eq!(cl.read(&out), Vec::from_iter((0..100).step_by(2).chain((1..100).step_by(2))));
    });
}
