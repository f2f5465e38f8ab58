// Powers, as exp(y log x) in extended precision.

// |x|^y, with the special cases of pow.
HELPER real magnitude_power(real x, pair y) {
    real base = fabs(x);
    real result;
    if (is_positive_finite(base))
        result = exp_pair(pair_product(log_pair(base), y));
    else
        result = isunordered(base, y.hi) ? REAL_NAN : is_zero(base) == (y.hi < 0) ? REAL_INFINITY : 0;
    return base == 1 || y.hi == 0 ? 1 : result;
}

// n exactly.
HELPER pair integer_pair(int n) { return REAL_BITS == 32 ? ordered_sum(n & ~0xff, n & 0xff) : (pair){n, 0}; }

BUILTIN real pow(real x, real y) {
    // Programs often square this way, and the test folds away when y is a constant.
    if (y == 2)
        return x * x;
    real result = magnitude_power(x, (pair){y, 0});
    if (y != trunc(y))
        return is_positive_finite(-x) ? REAL_NAN : result;
    return 0.5f * y != trunc(0.5f * y) ? times_sign(result, x) : result;
}

BUILTIN real powr(real x, real y) {
    bool undefined = x < 0 || isunordered(x, y) || (y == 0 && !is_nonzero_finite(x)) || (x == 1 && isinf(y));
    return undefined ? REAL_NAN : magnitude_power(x, (pair){y, 0});
}

BUILTIN real pown(real x, int n) {
    if (n == 2)
        return x * x;
    real result = magnitude_power(x, integer_pair(n));
    return n & 1 ? times_sign(result, x) : result;
}

BUILTIN real rootn(real x, int n) {
    pair degree = integer_pair(n);
    real inverse = reciprocal(degree.hi);
    real error = mad(-inverse, degree.lo, residual(1, inverse, degree.hi));
    real result = magnitude_power(x, (pair){inverse, error * inverse});
    return n & 1 ? times_sign(result, x) : n == 0 || x < 0 ? REAL_NAN : result;
}
