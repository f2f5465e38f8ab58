// Exponents and remainders, whose results are exact.

BUILTIN real ldexp(real x, int n) {
    // The largest step comes last, so that only it can round a result that is not zero.
    int last = clamp(n, 1 - MAX_EXPONENT, MAX_EXPONENT);
    int middle = clamp(n - last, 1 - MAX_EXPONENT, MAX_EXPONENT);
    int first = clamp(n - last - middle, 1 - MAX_EXPONENT, MAX_EXPONENT);
    return x * two_to(first) * two_to(middle) * two_to(last);
}

BUILTIN real frexp(real x, int *exponent) {
    scaled parts = decompose(x);
    bool ordinary = magnitude_bits(x) - 1 < INFINITY_BITS - 1;
    *exponent = ordinary ? parts.exponent + 1 : 0;
    return ordinary ? 0.5f * parts.fraction : x;
}

BUILTIN int ilogb(real x) { return magnitude_bits(x) == 0 ? FP_ILOGB0 : isfinite(x) ? decompose(x).exponent : INT_MAX; }

BUILTIN real logb(real x) {
    return magnitude_bits(x) == 0 ? -REAL_INFINITY : isfinite(x) ? decompose(x).exponent : fabs(x);
}

// What is left of x after division by y, and the low seven bits of the quotient, which is truncated or the nearest.
HELPER real modulo(real x, real y, bool nearest, int *low_bits) {
    *low_bits = 0;
    if (!isfinite(x) || isnan(y) || is_zero(y))
        return REAL_NAN;
    scaled a = decompose(fabs(x)), b = decompose(fabs(y));
    int steps = a.exponent - b.exponent + 1;
    if (is_zero(x) || isinf(y) || steps < 0)
        return flushed(x);

    // Long division of the significands, many bits a step. Each digit is estimated in floating point to within one,
    // so the remainder fits a word although the products wrap.
    sreal rest = significand(a.fraction), divisor = 2 * significand(b.fraction);
    real inverse = reciprocal(b.fraction) * two_to(-PRECISION);
    uint count = 0;
    do {
        int bits = min(steps, PRECISION - 5);
        ureal digit = (ureal)((real)rest * inverse * two_to(bits));
        rest = ((ureal)rest << bits) - digit * divisor;
        int correction = (rest >= divisor) - (rest < 0);
        rest -= correction * divisor;
        count = ((ureal)count << bits) + digit + correction;
        steps -= bits;
    } while (steps > 0);

    if (nearest && 2 * rest + (sreal)(count & 1) > divisor) {
        rest -= divisor;
        count++;
    }
    *low_bits = (signbit(x) == signbit(y) ? 1 : -1) * (int)(count & 127);
    return times_sign(ldexp((real)rest, b.exponent - PRECISION), x);
}

BUILTIN real fmod(real x, real y) {
    int unused;
    return modulo(x, y, false, &unused);
}

BUILTIN real remainder(real x, real y) {
    int unused;
    return modulo(x, y, true, &unused);
}

BUILTIN real remquo(real x, real y, int *low_bits) { return modulo(x, y, true, low_bits); }
