// The floating-point type `real` and its encoding. Code written against this file serves half, float and double:
// the including file picks one by defining REAL_BITS.

// Defining one overload of a built-in hides those that clang knows by itself, and these files call the others.
#include <opencl-c.h>

#include "prelude.h"

#if REAL_BITS == 16
#define real half
#define sreal short
#define ureal ushort
#define PRECISION 11
#elif REAL_BITS == 32
#define real float
#define sreal int
#define ureal uint
#define PRECISION 24
#else
#define real double
#define sreal long
#define ureal ulong
#define PRECISION 53
#endif

#define FRACTION_BITS (PRECISION - 1)
// The largest exponent, which is also the bias.
#define MAX_EXPONENT ((1 << (REAL_BITS - PRECISION - 1)) - 1)
#define SIGN_BIT ((ureal)((ureal)1 << (REAL_BITS - 1)))
#define IMPLICIT_BIT ((ureal)((ureal)1 << FRACTION_BITS))
#define INFINITY_BITS ((ureal)(SIGN_BIT - IMPLICIT_BIT))

#define to_bits(x) __builtin_astype((real)(x), ureal)
#define from_bits(bits) __builtin_astype((ureal)(bits), real)
#define magnitude_bits(x) ((ureal)(to_bits(x) & ~SIGN_BIT))

#define REAL_INFINITY from_bits(INFINITY_BITS)
#define REAL_NAN from_bits(INFINITY_BITS | IMPLICIT_BIT >> 1)
#define REAL_MIN from_bits(IMPLICIT_BIT)

// OpenCL lets only float flush its subnormal numbers.
#define KEEPS_SUBNORMALS (REAL_BITS != 32 || __clutch_fact(CLUTCH_FACT_KEEPS_SUBNORMAL_FLOATS))

#if REAL_BITS == 64
#define FUSED_FMA __clutch_fact(CLUTCH_FACT_FUSED_DOUBLE_FMA)
#else
#define FUSED_FMA __clutch_fact(CLUTCH_FACT_FUSED_FMA)
#endif

// The hardware's own exp2 and sqrt of this type are within 2 ULP. The code that uses them needs exact products too.
#define TIGHT_HARDWARE (REAL_BITS == 32 && FUSED_FMA && __clutch_fact(CLUTCH_FACT_TIGHT_FLOAT_FUNCTIONS))

// 2^n, for the exponent of a normal number.
HELPER real two_to(int n) { return from_bits((ureal)(n + MAX_EXPONENT) << FRACTION_BITS); }

// The exponent field, unbiased.
HELPER int exponent_of(real x) { return (int)(magnitude_bits(x) >> FRACTION_BITS) - MAX_EXPONENT; }

// x, negated if y is negative.
HELPER real times_sign(real x, real y) { return from_bits(to_bits(x) ^ (to_bits(y) & SIGN_BIT)); }

HELPER bool is_zero(real x) { return KEEPS_SUBNORMALS ? x == 0 : fabs(x) < REAL_MIN; }

// x as arithmetic sees it: zero, if it is subnormal and the device flushes those.
HELPER real flushed(real x) { return is_zero(x) ? times_sign(0, x) : x; }

HELPER bool is_positive_finite(real x) { return (KEEPS_SUBNORMALS ? x > 0 : x >= REAL_MIN) & (x < REAL_INFINITY); }

HELPER bool is_nonzero_finite(real x) { return is_positive_finite(fabs(x)); }
