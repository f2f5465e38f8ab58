// The functions of half. Most compute in float, whose error is a small part of a half's last place.

#define REAL_BITS 16
#include "real.h"

#include "common.h"
#include "relational.h"

#include "math/basic.h"

#define UNARY(name, in_float) \
    BUILTIN half name(half x) { return in_float((float)x); }
#define SAME_UNARY(name) UNARY(name, name)
#define BINARY(name, Y, WideY) \
    BUILTIN half name(half x, Y y) { return name((float)x, (WideY)y); }
#define WITH_INTEGER_RESULT(name) \
    BUILTIN half name(half x, int *second) { return name((float)x, second); }

// The hardware's forms of these are close enough.
UNARY(exp, native_exp)
UNARY(exp2, native_exp2)
UNARY(exp10, native_exp10)
UNARY(log, half_log)
UNARY(log2, half_log2)
UNARY(log10, half_log10)
UNARY(rsqrt, native_rsqrt)

SAME_UNARY(acos)
SAME_UNARY(acosh)
SAME_UNARY(acospi)
SAME_UNARY(asin)
SAME_UNARY(asinh)
SAME_UNARY(asinpi)
SAME_UNARY(atan)
SAME_UNARY(atanh)
SAME_UNARY(atanpi)
SAME_UNARY(cbrt)
SAME_UNARY(cos)
SAME_UNARY(cosh)
SAME_UNARY(cospi)
SAME_UNARY(erf)
SAME_UNARY(erfc)
SAME_UNARY(expm1)
SAME_UNARY(lgamma)
SAME_UNARY(log1p)
SAME_UNARY(logb)
SAME_UNARY(sin)
SAME_UNARY(sinh)
SAME_UNARY(sinpi)
SAME_UNARY(sqrt)
SAME_UNARY(tan)
SAME_UNARY(tanh)
SAME_UNARY(tanpi)
SAME_UNARY(tgamma)

BINARY(atan2, half, float)
BINARY(atan2pi, half, float)
BINARY(fmod, half, float)
BINARY(hypot, half, float)
BINARY(pow, half, float)
BINARY(powr, half, float)
BINARY(remainder, half, float)
BINARY(ldexp, int, int)
BINARY(pown, int, int)
BINARY(rootn, int, int)

WITH_INTEGER_RESULT(frexp)
WITH_INTEGER_RESULT(lgamma_r)

BUILTIN int ilogb(half x) { return ilogb((float)x); }
BUILTIN half remquo(half x, half y, int *low_bits) { return remquo((float)x, (float)y, low_bits); }

BUILTIN half sincos(half x, half *cos_x) {
    float cosine, sine = sincos((float)x, &cosine);
    *cos_x = cosine;
    return sine;
}

BUILTIN half __clutch_divide(half a, half b) {
    float inverse = 1 / (float)b, estimate = a * inverse;
    // A Newton step keeps the float on the right side of every midpoint between halves.
    float left = mad(-estimate, (float)b, (float)a);
    return fabs(left) > 0 ? mad(left, inverse, estimate) : estimate;
}

BUILTIN half fma(half a, half b, half c) {
    if (FUSED_FMA && !SOFTWARE)
        return __clutch_glsl(Fma, a, b, c);
    // The product is exact in float. The sum is rounded to odd, so that rounding it again does no harm.
    float product = (float)a * (float)b, sum = product + c;
    float from_c = sum - product;
    float error = (product - (sum - from_c)) + (c - from_c);
    return as_float((as_uint(sum) - (error * sum < 0)) | (fabs(error) > 0));
}

#define GEOMETRIC(V, widen, narrow)                                              \
    BUILTIN half dot(V a, V b) { return dot(widen(a), widen(b)); }               \
    BUILTIN half length(V v) { return sqrt(dot(widen(v), widen(v))); }           \
    BUILTIN half distance(V a, V b) { return fast_length(widen(a) - widen(b)); } \
    BUILTIN V normalize(V v) { return narrow(normalize(widen(v))); }
GEOMETRIC(half, convert_float, convert_half)
GEOMETRIC(half2, convert_float2, convert_half2)
GEOMETRIC(half3, convert_float3, convert_half3)
GEOMETRIC(half4, convert_float4, convert_half4)

BUILTIN half3 cross(half3 a, half3 b) { return convert_half3(cross(convert_float3(a), convert_float3(b))); }
BUILTIN half4 cross(half4 a, half4 b) { return (half4)(cross(a.xyz, b.xyz), 0); }
