// Exponentials. Each writes its argument as n log(2) + r, with |r| at most log(2) / 2, and gives 2^n exp(r).

// Below this magnitude, exp2 gives a normal number with room to spare.
#define EXP2_NORMAL ((real)(MAX_EXPONENT - 2))

HELPER real exp_reduced(real r) { return mad(mad(exp_tail(r), r, (real)1), r, (real)1); }

// The r of x. The first step is exact.
HELPER real exp_remainder(real x, whole n) { return mad(n.value, -LN2_REST, mad(n.value, -LN2_SHORT, x)); }

// 2^n exp(r) for the argument x, in which `octave` doubles the result. n and r may be garbage far out of range.
HELPER real exp_result(real x, real octave, int n, real r) {
    real fraction = exp_reduced(r);
    if (fabs(x) < EXP2_NORMAL * octave)
        return from_bits(to_bits(fraction) + ((ureal)n << FRACTION_BITS));
    if (fabs(x) < 1.5f * EXP2_NORMAL * octave)
        return scale(fraction, n);
    return x < 0 ? 0 : x + REAL_INFINITY;
}

HELPER real exp_pair(pair x) {
    whole n = round_product(x.hi, LOG2_E);
    return exp_result(x.hi, LN2, n.integer, exp_remainder(x.hi, n) + x.lo);
}

// factor * exp(x), which may be in range though exp(x) is not. |x| must be below 1.9 EXP2_NORMAL log(2).
HELPER real times_exp(real factor, pair x) {
    whole n = round_product(x.hi, LOG2_E);
    return scale(factor * exp_reduced(exp_remainder(x.hi, n) + x.lo), n.integer);
}

BUILTIN real exp(real x) {
    if (TIGHT_HARDWARE) {
        // Past the bounds the rest grows instead of n, so exp2 deals with overflow, underflow and NaN.
        whole n = round_product(clamp(x, (1 - MAX_EXPONENT) * LN2, MAX_EXPONENT * LN2), LOG2_E);
        return __clutch_glsl(Exp2, mad(x, LOG2_E_LO, mad(x, LOG2_E, n.negated))) * two_to(n.integer);
    }
    whole n = round_product(x, LOG2_E);
    return exp_result(x, LN2, n.integer, exp_remainder(x, n));
}

BUILTIN real exp2(real x) {
    if (TIGHT_HARDWARE)
        return __clutch_glsl(Exp2, x);
    whole n = round_product(x, 1);
    return exp_result(x, 1, n.integer, (x - n.value) * LN2);
}

BUILTIN real exp10(real x) {
    whole n = round_product(x, LOG2_10);
    return exp_result(x, LOG10_2, n.integer, mad(n.value, -LOG10_2_REST, mad(n.value, -LOG10_2_SHORT, x)) * LN10);
}

BUILTIN real expm1(real x) {
    real bounded = clamp(x, (real)-PRECISION, (MAX_EXPONENT + 1.25f) * LN2);
    whole n = round_product(bounded, LOG2_E);
    real r = exp_remainder(bounded, n);
    // Half of the result, as 2^n itself may overflow.
    real power = two_to(n.integer - 1);
    real halved = mad(power * r, r * exp_tail(r), mad(power, r, power - 0.5f));
    return fabs(x) > two_to(-PRECISION - 1) ? 2 * halved : x;
}
