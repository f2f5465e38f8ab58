// Sine, cosine and tangent. Each reduces |x| to a number of quarter turns and a rest of at most an eighth.

typedef struct {
    uint quarters;
    real rest;
} angle;

static constant ureal turn_bits[] = {TURN_BITS};

// The word at bit `offset` of the table.
HELPER ureal turn_word(uint offset) {
    uint index = offset / REAL_BITS, shift = offset % REAL_BITS;
    return turn_bits[index] << shift | turn_bits[index + 1] >> 1 >> (REAL_BITS - 1 - shift);
}

// Reduces any x of at least a half, by multiplying it with 1 / (2 pi) in fixed point. The bits of that constant which
// give only whole turns are skipped. Two words of fraction are enough: no number comes so close to a multiple of
// pi / 2 that all of the first word cancels.
HELPER angle reduce_exactly(real x) {
    ureal m = significand(x);
    uint offset = exponent_of(x) - FRACTION_BITS + REAL_BITS;
    ureal middle = turn_word(offset + REAL_BITS);
    ureal lo = m * middle + mul_hi(m, turn_word(offset + 2 * REAL_BITS));
    ureal hi = m * turn_word(offset) + mul_hi(m, middle) + (lo < m * middle);
    uint quarters = (hi + (SIGN_BIT >> 2)) >> (REAL_BITS - 2);

    ureal negative = (sreal)(hi << 2) >> (REAL_BITS - 1);
    hi = (hi << 2 | lo >> (REAL_BITS - 2)) ^ negative;
    lo = lo << 2 ^ negative;
    int zeros = clz(hi);
    ureal radians = mul_hi(hi << zeros | lo >> (REAL_BITS - zeros), QUARTER_PI_BITS);
    real rest = (real)radians * two_to(1 - REAL_BITS - zeros);
    return (angle){quarters, isfinite(x) ? times_sign(rest, from_bits(negative)) : REAL_NAN};
}

HELPER angle reduce_radians(real x) {
    x = fabs(x);
    whole n = round_product(x, 2 * INV_PI);
    real rest = mad(n.value, -0.5f * PI_LOWEST, mad(n.value, -0.5f * PI_LO, mad(n.value, -0.5f * PI, x)));
    angle a = {n.low_bits, rest};
    // Subtracting the multiple of pi / 2 piece by piece needs exact products.
    if (x >= (FUSED_FMA ? two_to(PRECISION - 8) : 0.78f))
        a = reduce_exactly(x);
    return a;
}

HELPER angle reduce_half_turns(real x) {
    // Larger numbers are all even.
    x = fabs(x) < two_to(PRECISION) ? fabs(x) : isfinite(x) ? 0 : REAL_NAN;
    real quarters = rint(2 * x);
    real rest = x - 0.5f * quarters;
    return (angle){(uint)(ureal)quarters, mad(rest, PI, rest * PI_LO)};
}

HELPER real sine(angle a) {
    real square = a.rest * a.rest;
    real sin_rest = mad(a.rest * square, sin_tail(square), a.rest), cos_rest = mad(square, cos_tail(square), (real)1);
    return times_sign(a.quarters & 1 ? cos_rest : sin_rest, from_bits((ureal)a.quarters << (REAL_BITS - 2)));
}

HELPER real cosine(angle a) { return sine((angle){a.quarters + 1, a.rest}); }

HELPER real tangent(angle a) {
    real square = a.rest * a.rest;
    real value = mad(a.rest * square, tan_tail(square), a.rest);
    return a.quarters & 1 ? quotient(-1, value) : value;
}

HELPER real without_negative_zero(real x) { return from_bits(to_bits(x) == SIGN_BIT ? 0 : to_bits(x)); }

BUILTIN real sin(real x) { return times_sign(sine(reduce_radians(x)), x); }
BUILTIN real cos(real x) { return cosine(reduce_radians(x)); }
BUILTIN real tan(real x) { return times_sign(tangent(reduce_radians(x)), x); }

BUILTIN real sincos(real x, real *cos_x) {
    angle a = reduce_radians(x);
    *cos_x = cosine(a);
    return times_sign(sine(a), x);
}

BUILTIN real sinpi(real x) { return times_sign(without_negative_zero(sine(reduce_half_turns(x))), x); }
BUILTIN real cospi(real x) { return without_negative_zero(cosine(reduce_half_turns(x))); }

BUILTIN real tanpi(real x) {
    angle a = reduce_half_turns(x);
    real on_axis = from_bits((a.quarters & 1 ? INFINITY_BITS : 0) | (a.quarters & 2 ? SIGN_BIT : 0));
    return times_sign(a.rest == 0 ? on_axis : tangent(a), x);
}
