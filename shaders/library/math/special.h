// The error and gamma functions.

// erfc |x|.
HELPER real erfc_magnitude(real x) {
    real a = fmin(fabs(x), REAL_BITS == 32 ? (real)10.25f : (real)27.5f);
    real ratio = quotient(erfc_ratio(quotient(a - 3, a + 3)), mad((real)2, a, (real)1));
    return times_exp(ratio, exact_product(-a, a));
}

BUILTIN real erf(real x) { return fabs(x) >= 1 ? times_sign(1 - erfc_magnitude(x), x) : x * erf_ratio(x * x); }

BUILTIN real erfc(real x) {
    real tail = erfc_magnitude(x);
    return fabs(x) > 0.25f ? (x < 0 ? 2 - tail : tail) : mad(-x, erf_ratio(x * x), (real)1);
}

// From here on, Stirling's series serves.
#define STIRLING_START 8

// log gamma(x), for large x.
HELPER pair stirling(real x) {
    real inverse = reciprocal(fmin(x, two_to(SEED_RANGE)));
    pair logarithm = log_pair(x);
    pair small = ordered_sum(LOG_SQRT_2PI, mad(inverse, stirling_tail(inverse * inverse), LOG_SQRT_2PI_LO));
    small = pair_sum(small, (pair){-0.5f * logarithm.hi, -0.5f * logarithm.lo});
    return pair_sum(pair_product((pair){x, 0}, pair_sum(logarithm, (pair){-1, 0})), small);
}

// For a small x with nearest integer n, gamma(x) is gamma(1 + x - n) times this if n is positive, and otherwise over
// x times this. Every factor is exact.
HELPER real gamma_steps(real x, real n) {
    real product = 1, step = n > 0 ? -1 : 1, last = n > 0 ? n - 1 : -n;
#pragma unroll
    for (int i = 1; i <= STIRLING_START; i++)
        product *= i <= last ? mad(step, (real)i, x) : 1;
    return product;
}

HELPER bool is_gamma_pole(real x) { return x <= 0 && x == trunc(x); }

BUILTIN real tgamma(real x) {
    if (is_zero(x))
        return times_sign(REAL_INFINITY, x);
    if (is_gamma_pole(x) || isnan(x))
        return REAL_NAN;
    if (fabs(x) < STIRLING_START) {
        real n = rint(x), f = x - n;
        real inverse = mad(f, gamma_tail(f), (real)1), steps = gamma_steps(x, n);
        return divide_exactly(n > 0 ? steps : 1, n > 0 ? inverse : inverse * steps * x);
    }
    // Past the bound, the result has overflowed or vanished. For negative x, gamma(x) gamma(-x) = -pi / (x sin(pi x)).
    real a = fmin(fabs(x), REAL_BITS == 32 ? (real)48 : (real)200);
    pair logarithm = stirling(a);
    real factor = x > 0 ? 1 : quotient(PI, a * sinpi(x));
    return times_exp(factor, (pair){times_sign(logarithm.hi, x), times_sign(logarithm.lo, x)});
}

BUILTIN real lgamma_r(real x, int *sign) {
    bool pole = is_zero(x) || is_gamma_pole(x);
    real below = 0.5f * floor(x);
    *sign = pole ? 0 : x < 0 && below != floor(below) ? -1 : 1;
    if (pole || !isfinite(x))
        return isnan(x) ? x : REAL_INFINITY;
    if (fabs(x) < STIRLING_START) {
        real n = rint(x), f = x - n;
        real steps = log(fabs(gamma_steps(x, n) * (n > 0 ? 1 : x)));
        return (n > 0 ? steps : -steps) - log1p(f * gamma_tail(f));
    }
    // The extended sum would turn an overflow into NaN.
    real logarithm = x > two_to(SEED_RANGE) ? x * (log(x) - 1) : stirling(fabs(x)).hi;
    return x > 0 ? logarithm : -log(fabs(x * sinpi(x)) * INV_PI) - logarithm;
}

BUILTIN real lgamma(real x) {
    int unused;
    return lgamma_r(x, &unused);
}
