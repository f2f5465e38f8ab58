// The operators of 128-bit integers. In OpenCL C, clang gives that width to `long long`, and so to any expression with
// a literal such as 1ULL. The front end holds one as its low and high halves, and calls these. Most operands are
// extended from 64 bits and most results are cut to them, so the work on the high half usually folds away.

#include "prelude.h"

typedef ulong2 wide;

wide __clutch_wide_add(wide a, wide b) { return (wide)(a.x + b.x, a.y + b.y + (a.x + b.x < a.x)); }
wide __clutch_wide_sub(wide a, wide b) { return (wide)(a.x - b.x, a.y - b.y - (a.x < b.x)); }
wide __clutch_wide_mul(wide a, wide b) { return (wide)(a.x * b.x, mul_hi(a.x, b.x) + a.x * b.y + a.y * b.x); }

// OpenCL C takes the count of a 64-bit shift modulo 64. Bits cross in two steps, so that a count of zero moves none.
wide __clutch_wide_shl(wide a, wide count) {
    uint n = count.x;
    return n & 64 ? (wide)(0, a.x << n) : (wide)(a.x << n, a.y << n | a.x >> 1 >> ~n);
}

HELPER wide shifted_down(wide a, uint n, ulong high, ulong fill) {
    return n & 64 ? (wide)(high, fill) : (wide)(a.x >> n | a.y << 1 << ~n, high);
}
wide __clutch_wide_lshr(wide a, wide n) { return shifted_down(a, n.x, a.y >> n.x, 0); }
wide __clutch_wide_ashr(wide a, wide n) { return shifted_down(a, n.x, (long)a.y >> n.x, (long)a.y >> 63); }

int __clutch_wide_equal(wide a, wide b) { return (a.x == b.x) & (a.y == b.y); }
int __clutch_wide_below(wide a, wide b) { return a.y == b.y ? a.x < b.x : a.y < b.y; }
int __clutch_wide_less(wide a, wide b) { return a.y == b.y ? a.x < b.x : (long)a.y < (long)b.y; }

wide __clutch_wide_ctpop(wide a) { return (wide)(popcount(a.x) + popcount(a.y), 0); }
wide __clutch_wide_ctlz(wide a) { return (wide)(a.y ? clz(a.y) : 64 + clz(a.x), 0); }
wide __clutch_wide_cttz(wide a) { return (wide)(a.x ? ctz(a.x) : 64 + ctz(a.y), 0); }

// The quotient, and then the remainder.
HELPER ulong4 divided(wide a, wide b) {
    if ((a.y | b.y) == 0)
        return (ulong4)(a.x / b.x, 0, a.x % b.x, 0);
    // The quotient's bits enter `a` from below, as the dividend's leave it for the remainder.
    wide rest = 0;
#pragma unroll 1
    for (int i = 0; i < 128; i++) {
        rest = __clutch_wide_shl(rest, 1) | (wide)(a.y >> 63, 0);
        a = __clutch_wide_shl(a, 1);
        if (!__clutch_wide_below(rest, b)) {
            rest = __clutch_wide_sub(rest, b);
            a.x |= 1;
        }
    }
    return (ulong4)(a, rest);
}

HELPER bool is_negative(wide a) { return (long)a.y < 0; }
HELPER wide negated_if(bool condition, wide a) { return condition ? __clutch_wide_sub(0, a) : a; }
HELPER wide magnitude(wide a) { return negated_if(is_negative(a), a); }

wide __clutch_wide_udiv(wide a, wide b) { return divided(a, b).lo; }
wide __clutch_wide_urem(wide a, wide b) { return divided(a, b).hi; }
wide __clutch_wide_sdiv(wide a, wide b) { return negated_if(is_negative(a ^ b), divided(magnitude(a), magnitude(b)).lo); }
wide __clutch_wide_srem(wide a, wide b) { return negated_if(is_negative(a), divided(magnitude(a), magnitude(b)).hi); }

// The top 64 bits round as the whole does, if the last of them also says whether any below it are set.
#define CONVERSIONS(T)                                                                  \
    T __clutch_wide_unsigned_to_##T(wide a) {                                           \
        uint n = 64 - clz(a.y);                                                         \
        ulong top = __clutch_wide_lshr(a, n).x | (a.y != 0 && a.x << (64 - n) != 0);    \
        return ldexp((T)top, n);                                                        \
    }                                                                                   \
    T __clutch_wide_signed_to_##T(wide a) {                                             \
        T result = __clutch_wide_unsigned_to_##T(magnitude(a));                         \
        return is_negative(a) ? -result : result;                                       \
    }                                                                                   \
    wide __clutch_wide_from_##T(T x) {                                                  \
        T high = trunc(fabs(x) * (T)0x1p-64f), low = fabs(x) - high * (T)0x1p64f;       \
        return negated_if(x < 0, (wide)((ulong)low, (ulong)high));                      \
    }
CONVERSIONS(float)
CONVERSIONS(double)
