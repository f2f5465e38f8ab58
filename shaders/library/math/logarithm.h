// Logarithms. Each writes its argument as 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.

// f and n, for a positive finite x.
HELPER scaled log_reduce(real x) {
    bool tiny = KEEPS_SUBNORMALS && x < REAL_MIN;
    // The bits of a subnormal number, taken as the fraction of 1, give it a normal exponent.
    ureal bits = to_bits(tiny ? from_bits(to_bits(x) | to_bits(1)) - 1 : x);
    sreal n = (sreal)(bits - to_bits(SQRT_HALF)) >> FRACTION_BITS;
    return (scaled){from_bits(bits - ((ureal)n << FRACTION_BITS)) - 1, (int)n - (tiny ? MAX_EXPONENT - 1 : 0)};
}

HELPER real log_reduced(real f) { return mad(f * log_tail(f), f, f); }

// `result`, unless x has no finite logarithm.
HELPER real log_result(real x, real result) {
    if (is_positive_finite(x))
        return result;
    return is_zero(x) ? -REAL_INFINITY : x < 0 ? REAL_NAN : x;
}

BUILTIN real log(real x) {
    scaled parts = log_reduce(x);
    return log_result(x, mad((real)parts.exponent, LN2, log_reduced(parts.fraction)));
}

BUILTIN real log2(real x) {
    scaled parts = log_reduce(x);
    real f = parts.fraction;
    return log_result(x, mad(f, LOG2_E, f * mad(f * log_tail(f), LOG2_E, LOG2_E_LO)) + parts.exponent);
}

BUILTIN real log10(real x) {
    scaled parts = log_reduce(x);
    real f = parts.fraction, n = parts.exponent;
    real small = mad(n, LOG10_2_REST, f * mad(f * log_tail(f), LOG10_E, LOG10_E_LO));
    return log_result(x, mad(n, LOG10_2_SHORT, mad(f, LOG10_E, small)));
}

BUILTIN real log1p(real x) {
    scaled parts = log_reduce(1 + x);
    // f comes from x itself where 1 + x may have been rounded.
    real down = two_to(-parts.exponent);
    real f = parts.exponent > PRECISION ? parts.fraction : mad(x, down, down - 1);
    real n = parts.exponent;
    real result = mad(n, LN2_SHORT, f + mad(f * log_tail(f), f, n * LN2_REST));
    return x == 0 ? x : log_result(1 + x, result);
}

// The logarithm of a positive finite x, with enough extra bits to be multiplied up to the end of exp's range.
HELPER pair log_pair(real x) {
    // log(1 + f) = 2 atanh(s), where s = f / (2 + f).
    scaled parts = log_reduce(x);
    real f = parts.fraction, n = parts.exponent;
    pair divisor = ordered_sum(2, f);
    real inverse = reciprocal(divisor.hi);
    pair s = {f * inverse, 0};
    s.lo = mad(-s.hi, divisor.lo, residual(f, s.hi, divisor.hi)) * inverse;

    pair square = pair_product(s, s);
    pair factor = ordered_sum(TWO_THIRDS, mad(2 * square.hi, atanh_tail(square.hi), TWO_THIRDS_LO));
    pair tail = pair_product(pair_product(square, s), factor);
    // The range of float is small enough to bear the rounding errors of this term.
    if (REAL_BITS == 32)
        tail = (pair){square.hi * s.hi * factor.hi, 2 * square.hi * s.lo};

    pair head = ordered_sum(n * LN2_SHORT, 2 * s.hi);
    pair sum = ordered_sum(head.hi, tail.hi);
    return ordered_sum(sum.hi, mad(n, LN2_REST, sum.lo + head.lo + mad((real)2, s.lo, tail.lo)));
}
