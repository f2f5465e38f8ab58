// Division, roots and fma.
//
// Vulkan promises only 2.5 ULP for a float division and 2 for a reciprocal root, over part of the range, and no more
// for double. Those two are the seeds here, and Newton steps do the rest. A software device has the CPU's IEEE
// instructions, and uses them.

// For operands between 2^-SEED_RANGE and 2^SEED_RANGE, the seeds hold and no residual underflows.
#define SEED_RANGE (REAL_BITS == 32 ? 72 : 120)

HELPER bool exponent_within(real x, int limit) { return (uint)(exponent_of(x) + limit) < 2 * limit; }

// 1 / x within 2.5 ULP, in the seeds' range.
HELPER real reciprocal(real x) {
    if (REAL_BITS == 32 || SOFTWARE)
        return 1 / x;
    real seed = 1 / (float)x;
    real error = residual(1, x, seed);
    return mad(seed, mad(error, error, error), seed);
}

// a / b in little more than one rounding, for b in the seeds' range.
HELPER real quotient(real a, real b) {
    if (SOFTWARE)
        return a / b;
    real inverse = reciprocal(b);
    real estimate = a * inverse;
    return mad(residual(a, estimate, b), inverse, estimate);
}

// a / b, correctly rounded, where no residual underflows.
HELPER real nearest_quotient(real a, real b) {
    real estimate = quotient(a, b);
    real left = residual(a, estimate, b);
    real neighbour = from_bits(to_bits(estimate) + (times_sign(left, a) < 0 ? -1 : 1));
    return fabs(residual(a, neighbour, b)) < fabs(left) ? neighbour : estimate;
}

HELPER real divide_exactly(real a, real b) {
    if (SOFTWARE || (REAL_BITS == 64 && __clutch_fact(CLUTCH_FACT_EXACT_DOUBLE_DIVISION)))
        return a / b;
    int range = REAL_BITS == 32 ? 50 : SEED_RANGE;
    if (exponent_within(a, MAX_EXPONENT - range - PRECISION - 2) && exponent_within(b, range))
        return nearest_quotient(a, b);
    if (is_nonzero_finite(a) && is_nonzero_finite(b)) {
        scaled x = decompose(a), y = decompose(b);
        real ratio = nearest_quotient(x.fraction, y.fraction);
        real left = residual(x.fraction, ratio, y.fraction);
        return compose((pair){ratio, times_sign(left, b)}, x.exponent - y.exponent);
    }
    if (isunordered(a, b) || (is_zero(a) && is_zero(b)) || (isinf(a) && isinf(b)))
        return REAL_NAN;
    return times_sign(copysign(isinf(a) || is_zero(b) ? REAL_INFINITY : 0, a), b);
}

BUILTIN real __clutch_divide(real a, real b) {
    if (REAL_BITS == 64)
        return divide_exactly(a, b);
    real factor = !SOFTWARE && fabs(b) > 0x1p126f ? 0.25f : 1;
    // Even where subnormals may be flushed. NVIDIA would flush some divisors, but not the dividend.
    if (!SOFTWARE && fabs(b) < REAL_MIN)
        factor = 0x1p24f;
    return (a * factor) / (b * factor);
}

// 1 / sqrt(x) within 2 ULP, in the seeds' range.
HELPER real reciprocal_root(real x) {
    real seed = __clutch_glsl(InverseSqrt, (float)x);
    if (REAL_BITS == 32)
        return seed;
    real error = residual(1, x, seed * seed);
    return mad(seed * error, mad(error, (real)0.375f, (real)0.5f), seed);
}

// sqrt(x) in little more than one rounding, in the seeds' range.
HELPER real root(real x) {
    if (SOFTWARE)
        return __clutch_glsl(Sqrt, x);
    real inverse = reciprocal_root(x);
    real estimate = x * inverse;
    return mad(residual(x, estimate, estimate), 0.5f * inverse, estimate);
}

// sqrt(x), correctly rounded, in the seeds' range.
HELPER real nearest_root(real x) {
    real estimate = root(x);
    // The root lies above the midpoint of two neighbours just if x exceeds their product.
    real below = from_bits(to_bits(estimate) - (residual(x, estimate, estimate) < 0));
    real above = from_bits(to_bits(below) + 1);
    return residual(x, below, above) > 0 ? above : below;
}

HELPER bool in_seed_range(real x) {
    return to_bits(x) - to_bits(two_to(-SEED_RANGE)) < to_bits(two_to(SEED_RANGE)) - to_bits(two_to(-SEED_RANGE));
}

// A positive finite x, with a fraction in [1, 4) and an even exponent.
HELPER scaled decompose_square(real x) {
    scaled parts = decompose(x);
    return (scaled){parts.fraction * two_to(parts.exponent & 1), parts.exponent & ~1};
}

HELPER real square_root(real x, bool exactly) {
    if (SOFTWARE)
        return __clutch_glsl(Sqrt, x);
    if (in_seed_range(x))
        return exactly ? nearest_root(x) : root(x);
    if (!is_positive_finite(x))
        return flushed(x) < 0 ? REAL_NAN : flushed(x);
    scaled parts = decompose_square(x);
    return (exactly ? nearest_root(parts.fraction) : root(parts.fraction)) * two_to(parts.exponent >> 1);
}

BUILTIN real sqrt(real x) { return TIGHT_HARDWARE ? __clutch_glsl(Sqrt, x) : square_root(x, REAL_BITS == 64); }

BUILTIN real rsqrt(real x) {
    if (REAL_BITS == 32) {
        bool tiny = KEEPS_SUBNORMALS && fabs(x) < REAL_MIN;
        return __clutch_glsl(InverseSqrt, (float)x * (tiny ? 0x1p24f : 1)) * (tiny ? 0x1p12f : 1);
    }
    if (in_seed_range(x))
        return reciprocal_root(x);
    if (!is_positive_finite(x))
        return is_zero(x) ? times_sign(REAL_INFINITY, x) : x > 0 ? 0 : REAL_NAN;
    scaled parts = decompose_square(x);
    return reciprocal_root(parts.fraction) * two_to(-parts.exponent >> 1);
}

BUILTIN real cbrt(real x) {
    scaled parts = decompose(fabs(x));
    int third = (uint)(parts.exponent + 3 * MAX_EXPONENT) / 3 - MAX_EXPONENT;
    real cube = parts.fraction * two_to(parts.exponent - 3 * third);
    real y = __clutch_glsl(Exp2, __clutch_glsl(Log2, (float)cube) * (1 / 3.0f));
    if (REAL_BITS == 64)
        y = mad(mad(-y * y, y, cube), reciprocal(3 * y * y), y);
    pair square = exact_product(y, y);
    y = mad(mad(-square.lo, y, residual(cube, square.hi, y)), reciprocal(3 * square.hi), y);
    return is_nonzero_finite(x) ? times_sign(y * two_to(third), x) : flushed(x);
}

BUILTIN real hypot(real x, real y) {
    int exponent = clamp(max(exponent_of(x), exponent_of(y)), 1 - MAX_EXPONENT, MAX_EXPONENT - 1);
    real a = x * two_to(-exponent), b = y * two_to(-exponent);
    real sum = mad(a, a, b * b);
    real length = sum == 0 ? 0 : root(sum) * two_to(exponent);
    return isinf(x) || isinf(y) ? REAL_INFINITY : length;
}

BUILTIN real fma(real a, real b, real c) {
    if (FUSED_FMA)
        return __clutch_glsl(Fma, a, b, c);
    if (!is_nonzero_finite(a) || !is_nonzero_finite(b))
        return flushed(a) * flushed(b) + c;
    scaled x = decompose(a), y = decompose(b), z = decompose(c);
    int exponent = x.exponent + y.exponent;
    int lead = z.exponent - exponent;
    if (!isfinite(c) || (!is_zero(c) && lead > PRECISION + 3))
        return c;

    // An addend below the product's last bit matters only by its sign, so it need not be scaled all the way down.
    real addend = is_zero(c) ? 0 : z.fraction * two_to(max(lead, -2 * PRECISION - 2));
    pair product = exact_product(x.fraction, y.fraction);
    pair head = exact_sum(addend, product.hi);
    pair sum = exact_sum(head.hi, round_to_odd(exact_sum(head.lo, product.lo)));
    return sum.hi == 0 ? 0 : compose(sum, exponent);
}
