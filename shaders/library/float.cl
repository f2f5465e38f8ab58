// The functions of float.

#define REAL_BITS 32
#include "real.h"

#include "common.h"
#include "relational.h"

#include "math/fitted_float.h"

#include "math/all.h"
#include "math/native.h"

#include "geometric.h"

// What -cl-fp32-correctly-rounded-divide-sqrt selects.
BUILTIN float __clutch_rounded_divide(float a, float b) { return divide_exactly(a, b); }
BUILTIN float __clutch_rounded_sqrt(float x) { return square_root(x, true); }

#define FAST_GEOMETRIC(V)                                                            \
    BUILTIN float fast_length(V v) { return half_sqrt(dot(v, v)); }                  \
    BUILTIN float fast_distance(V a, V b) { return fast_length(a - b); }             \
    BUILTIN V fast_normalize(V v) {                                                  \
        float square = dot(v, v);                                                    \
        return v * (square < FLT_MIN ? 1 : half_rsqrt(square));                      \
    }                                                                                \
    BUILTIN float __clutch_relaxed_length(V v) { return fast_length(v); }            \
    BUILTIN float __clutch_relaxed_distance(V a, V b) { return fast_length(a - b); } \
    BUILTIN V __clutch_relaxed_normalize(V v) { return fast_normalize(v); }
FAST_GEOMETRIC(float)
FAST_GEOMETRIC(float2)
FAST_GEOMETRIC(float3)
FAST_GEOMETRIC(float4)
