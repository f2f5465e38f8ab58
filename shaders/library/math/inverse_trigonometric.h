// Inverse sine, cosine and tangent. Each finds a small angle in radians, and then reflects it in the unit of the
// result: radians, or half turns for the functions that end in `pi`.

// `quarters` quarter turns plus `radians`, in the chosen unit.
HELPER real offset_angle(real quarters, real radians, bool half_turns) {
    if (half_turns)
        return mad(radians, INV_PI, 0.5f * quarters);
    return mad(quarters, 0.5f * PI, mad(quarters, 0.5f * PI_LO, radians));
}

// asin |x| up to a half, and acos |x| beyond, where the arcsine is too steep for a polynomial.
HELPER real asin_or_acos(real x) {
    real a = fabs(x);
    bool steep = a > 0.5f;
    real square = steep ? mad(a, (real)-0.5f, (real)0.5f) : a * a;
    real t = !steep ? a : a < 1 ? root(square) : a == 1 ? 0 : REAL_NAN;
    return mad(t * square, asin_tail(square), t) * (steep ? 2 : 1);
}

HELPER real arcsine(real x, bool half_turns) {
    real small = asin_or_acos(x);
    bool steep = fabs(x) > 0.5f;
    return times_sign(offset_angle(steep, steep ? -small : small, half_turns), x);
}

HELPER real arccosine(real x, bool half_turns) {
    real small = times_sign(asin_or_acos(x), x);
    bool steep = fabs(x) > 0.5f;
    return offset_angle(!steep ? 1 : x < 0 ? 2 : 0, steep ? small : -small, half_turns);
}

HELPER real atan_reduced(real t) { return mad(t * (t * t), atan_tail(t * t), t); }

HELPER real arctangent(real x, bool half_turns) {
    bool steep = fabs(x) > 1;
    real small = atan_reduced(steep ? -reciprocal(fmin(fabs(x), two_to(SEED_RANGE))) : fabs(x));
    return times_sign(offset_angle(steep, small, half_turns), x);
}

HELPER real direction(real y, real x, bool half_turns) {
    bool steep = fabs(y) > fabs(x) && !is_zero(y);
    real rise = fabs(steep ? x : y), run = fabs(steep ? y : x);
    // Converting to half turns uses up the error that a looser division would need.
    real slope = half_turns ? divide_exactly(rise, run) : __clutch_divide(rise, run);
    // Two infinities, among others.
    slope = rise == run ? 1 : slope;
    slope = is_zero(rise) && is_zero(run) ? 0 : slope;
    real small = atan_reduced(slope);
    bool left = signbit(x);
    return times_sign(offset_angle(steep ? 1 : left ? 2 : 0, steep != left ? -small : small, half_turns), y);
}

BUILTIN real asin(real x) { return arcsine(x, false); }
BUILTIN real asinpi(real x) { return arcsine(x, true); }
BUILTIN real acos(real x) { return arccosine(x, false); }
BUILTIN real acospi(real x) { return arccosine(x, true); }
BUILTIN real atan(real x) { return arctangent(x, false); }
BUILTIN real atanpi(real x) { return arctangent(x, true); }
BUILTIN real atan2(real y, real x) { return direction(y, x, false); }
BUILTIN real atan2pi(real y, real x) { return direction(y, x, true); }
