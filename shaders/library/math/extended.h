// Arithmetic beyond the precision and range of `real`.

// The unevaluated sum hi + lo.
typedef struct {
    real hi, lo;
} pair;

// fraction * 2^exponent.
typedef struct {
    real fraction;
    int exponent;
} scaled;

// An integer in several forms.
typedef struct {
    real value;
    // NVIDIA spends an instruction on `-value`.
    real negated;
    int integer;
    // Right only below FRACTION_BITS - 1, but an instruction cheaper.
    uint low_bits;
} whole;

// An integer nearest to x * y, which must be well below 2^FRACTION_BITS. Adding the shift leaves it in the low bits
// of the sum, which saves a rounding and a conversion: both are slow on GPUs.
HELPER whole round_product(real x, real y) {
    real shift = 1.5f * two_to(FRACTION_BITS);
    real sum = mad(x, y, shift);
    return (whole){sum - shift, shift - sum, (int)(to_bits(sum) - to_bits(shift)), (uint)to_bits(sum)};
}

// a + b exactly, where a is zero or its exponent is no less than b's.
HELPER pair ordered_sum(real a, real b) {
    real sum = a + b;
    return (pair){sum, b - (sum - a)};
}

// a + b exactly.
HELPER pair exact_sum(real a, real b) {
    real sum = a + b;
    real from_b = sum - a;
    return (pair){sum, (a - (sum - from_b)) + (b - from_b)};
}

// x as two parts so short that their products are exact.
HELPER pair split(real x) {
    ureal unit = (ureal)1 << (PRECISION + 1) / 2;
    real hi = from_bits((to_bits(x) + unit / 2) & -unit);
    return (pair){hi, x - hi};
}

// a * b exactly.
HELPER pair exact_product(real a, real b) {
    real product = a * b;
    if (FUSED_FMA)
        return (pair){product, __clutch_glsl(Fma, a, b, -product)};
    pair x = split(a), y = split(b);
    return (pair){product, x.hi * y.hi - product + x.hi * y.lo + x.lo * y.hi + x.lo * y.lo};
}

// a - b * c with one rounding, where b * c is close to a.
HELPER real residual(real a, real b, real c) {
    if (FUSED_FMA)
        return __clutch_glsl(Fma, -b, c, a);
    pair product = exact_product(b, c);
    return a - product.hi - product.lo;
}

HELPER pair pair_sum(pair a, pair b) {
    pair sum = exact_sum(a.hi, b.hi);
    return ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}

HELPER pair pair_product(pair a, pair b) {
    pair product = exact_product(a.hi, b.hi);
    return (pair){product.hi, mad(a.hi, b.lo, mad(a.lo, b.hi, product.lo))};
}

// A finite x other than zero, with the magnitude of its fraction in [1, 2).
HELPER scaled decompose(real x) {
    int offset = 0;
    if (magnitude_bits(x) < IMPLICIT_BIT) {
        x = times_sign((real)magnitude_bits(x), x);
        offset = 1 - MAX_EXPONENT - FRACTION_BITS;
    }
    return (scaled){from_bits((to_bits(x) & ~INFINITY_BITS) | to_bits(1)), exponent_of(x) + offset};
}

// The significand of a normal number, as an integer.
HELPER ureal significand(real x) { return (to_bits(x) & (IMPLICIT_BIT - 1)) | IMPLICIT_BIT; }

// x * 2^n, correctly rounded. x.hi is x rounded to a normal number, and the sign of x.lo breaks the tie if the result
// is subnormal and has to be rounded again.
HELPER real compose(pair x, int n) {
    int field = exponent_of(x.hi) + n + MAX_EXPONENT;
    ureal bits = field > 2 * MAX_EXPONENT ? INFINITY_BITS : magnitude_bits(x.hi) + ((ureal)n << FRACTION_BITS);
    if (field < 1) {
        real excess = times_sign(x.lo, x.hi);
        ureal wide = 4 * significand(x.hi) + (excess > 0) - (excess < 0);
        int shift = min(3 - field, PRECISION + 3);
        bits = (wide + ((ureal)1 << (shift - 1)) - 1 + (wide >> shift & 1)) >> shift;
    }
    return times_sign(from_bits(bits), x.hi);
}

// x * 2^n, for |n| up to twice the largest exponent less two.
HELPER real scale(real x, int n) { return x * two_to(n >> 1) * two_to(n - (n >> 1)); }

// x if it is representable, else its neighbour with an odd significand. Rounding that again, to a coarser step, gives
// the same as rounding x.
HELPER real round_to_odd(pair x) {
    ureal towards_zero = to_bits(x.hi) - (times_sign(x.lo, x.hi) < 0);
    return from_bits(towards_zero | (fabs(x.lo) > 0));
}
