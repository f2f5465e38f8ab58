// The geometric functions of float and double.

#define real2 PASTE(real, 2)
#define real3 PASTE(real, 3)
#define real4 PASTE(real, 4)

BUILTIN real dot(real a, real b) { return a * b; }
BUILTIN real dot(real2 a, real2 b) { return mad(a.y, b.y, a.x * b.x); }
BUILTIN real dot(real3 a, real3 b) { return mad(a.z, b.z, dot(a.xy, b.xy)); }
BUILTIN real dot(real4 a, real4 b) { return mad(a.w, b.w, dot(a.xyz, b.xyz)); }

// The products are rounded alike, so that parallel vectors give exactly zero.
BUILTIN real3 cross(real3 a, real3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
BUILTIN real4 cross(real4 a, real4 b) { return (real4)(cross(a.xyz, b.xyz), 0); }

BUILTIN real length(real x) { return fabs(x); }
BUILTIN real distance(real a, real b) { return fabs(a - b); }
BUILTIN real normalize(real x) { return isnan(x) || (x == 0) ? x : times_sign(1, x); }

// The exponent of a factor that brings a vector to where its square neither overflows nor loses bits.
HELPER int rescue_exponent(real square) {
    int limit = MAX_EXPONENT - 2 * PRECISION;
    int down = REAL_BITS == 32 ? -70 : -600, up = REAL_BITS == 32 ? 90 : 600;
    return square > two_to(limit) ? down : square < two_to(-limit) ? up : 0;
}

#define GEOMETRIC(V)                                                                               \
    BUILTIN real length(V v) {                                                                     \
        real square = dot(v, v);                                                                   \
        if (in_seed_range(square))                                                                 \
            return root(square);                                                                   \
        int n = rescue_exponent(square);                                                           \
        v *= two_to(n);                                                                            \
        return sqrt(dot(v, v)) * two_to(-n);                                                       \
    }                                                                                              \
    BUILTIN real distance(V a, V b) { return length(a - b); }                                      \
    BUILTIN V normalize(V v) {                                                                     \
        real square = dot(v, v);                                                                   \
        if (in_seed_range(square))                                                                 \
            return v * reciprocal_root(square);                                                    \
        int n = rescue_exponent(square);                                                           \
        V near = v * two_to(n);                                                                    \
        if (isinf(dot(near, near))) {                                                              \
            near = copysign(fabs(v) == REAL_INFINITY ? (V)1 : (V)0, v);                            \
            n = 0;                                                                                 \
        }                                                                                          \
        square = dot(near, near);                                                                  \
        /* Scaling down comes last, or small elements would vanish on the way. */                  \
        return square == 0 ? v : (n < 0 ? v : near) * rsqrt(square) * two_to(min(n, 0));           \
    }
GEOMETRIC(real2)
GEOMETRIC(real3)
GEOMETRIC(real4)
