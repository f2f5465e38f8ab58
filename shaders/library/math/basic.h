// Functions of the sign, order and integer part. These serve half as well.

BUILTIN real fabs(real x) { return __clutch_glsl(FAbs, x); }

#define MISROUNDS (REAL_BITS == 64 && __clutch_fact(CLUTCH_FACT_MISROUNDS_DOUBLES))

BUILTIN real trunc(real x) {
    if (!MISROUNDS)
        return __clutch_glsl(Trunc, x);
    int exponent = (int)(magnitude_bits(x) >> FRACTION_BITS) - MAX_EXPONENT;
    ureal fraction = exponent < 0 ? ~SIGN_BIT : (IMPLICIT_BIT - 1) >> min(exponent, FRACTION_BITS);
    return from_bits(to_bits(x) & ~fraction);
}

BUILTIN real floor(real x) {
    if (!MISROUNDS)
        return __clutch_glsl(Floor, x);
    return to_bits(x) >= SIGN_BIT && to_bits(trunc(x)) != to_bits(x) ? trunc(x) - 1 : trunc(x);
}

BUILTIN real ceil(real x) {
    if (!MISROUNDS)
        return __clutch_glsl(Ceil, x);
    return to_bits(x) < SIGN_BIT && to_bits(trunc(x)) != to_bits(x) ? trunc(x) + 1 : trunc(x);
}

BUILTIN real rint(real x) {
    if (!MISROUNDS)
        return __clutch_glsl(RoundEven, x);
    // From this number on, all are integers.
    real whole = IMPLICIT_BIT;
    return fabs(x) < whole ? copysign(fabs(x) + whole - whole, x) : x;
}

// A CPU that flushes takes two subnormal numbers for equal, yet passes one of them on whole.
HELPER real chosen(real x) { return SOFTWARE && REAL_BITS == 32 ? flushed(x) : x; }

BUILTIN real fmin(real x, real y) { return chosen(__clutch_glsl(NMin, x, y)); }
BUILTIN real fmax(real x, real y) { return chosen(__clutch_glsl(NMax, x, y)); }

BUILTIN real mad(real a, real b, real c) { return __clutch_glsl(Fma, a, b, c); }

BUILTIN real copysign(real x, real y) { return from_bits(magnitude_bits(x) | (to_bits(y) & SIGN_BIT)); }

BUILTIN real nan(ureal code) { return from_bits(to_bits(REAL_NAN) | (code & ~SIGN_BIT)); }

// The addend is the last number below a half, so that this one does not itself round up to 1.
BUILTIN real round(real x) { return copysign(trunc(fabs(x) + from_bits(to_bits(0.5f) - 1)), x); }

BUILTIN real fdim(real x, real y) { return x <= y ? (real)0 : x - y; }

BUILTIN real maxmag(real x, real y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); }
BUILTIN real minmag(real x, real y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); }

BUILTIN real modf(real x, real *integer) {
    *integer = trunc(x);
    return copysign(isinf(x) ? (real)0 : x - trunc(x), x);
}

BUILTIN real fract(real x, real *integer) {
    *integer = floor(x);
    real fraction = fmin(x - floor(x), from_bits(to_bits(1) - 1));
    return is_nonzero_finite(x) ? fraction : isnan(x) ? x : times_sign(0, x);
}

BUILTIN real nextafter(real x, real y) {
    // Comparing integers keeps subnormal numbers apart where the device flushes them.
    sreal from = signbit(x) ? -magnitude_bits(x) : to_bits(x);
    sreal to = signbit(y) ? -magnitude_bits(y) : to_bits(y);
    if (isunordered(x, y))
        return REAL_NAN;
    if (from == to)
        return y;
    return from == 0 ? times_sign(from_bits(1), y) : from_bits(to_bits(x) + ((from < to) == (from > 0) ? 1 : -1));
}
