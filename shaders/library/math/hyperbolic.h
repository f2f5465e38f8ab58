// Hyperbolic functions and their inverses.

// Beyond this, 1 is nothing beside the square.
#define HUGE_ROOT two_to(PRECISION / 2 + 2)

// (exp |x| + sign exp -|x|) / 2.
HELPER real exp_mean(real x, real sign) {
    real halved = times_exp(0.5f, (pair){fmin(fabs(x), 1.5f * EXP2_NORMAL * LN2), 0});
    return isnan(x) ? x : halved + quotient(0.25f * sign, fmin(halved, HUGE_ROOT));
}

BUILTIN real cosh(real x) { return exp_mean(x, 1); }

BUILTIN real sinh(real x) {
    real a = fabs(x);
    return times_sign(a < 1 ? mad(a * (a * a), sinh_tail(a * a), a) : exp_mean(a, -1), x);
}

BUILTIN real tanh(real x) {
    real a = fabs(x);
    real bounded = fmin(a, (real)(PRECISION / 2));
    // The error of the exponent grows with it, but the share of this term in the result shrinks far faster.
    real growth = TIGHT_HARDWARE ? __clutch_glsl(Exp2, bounded * (2 * LOG2_E)) : times_exp(1, (pair){2 * bounded, 0});
    real far = mad((real)-2, reciprocal(growth + 1), (real)1);
    return times_sign(a >= 0.625f ? far : mad(a * (a * a), tanh_tail(a * a), a), x);
}

BUILTIN real asinh(real x) {
    real a = fabs(x);
    bool huge = a > HUGE_ROOT;
    real excess = huge ? a - 1 : a + quotient(a * a, 1 + root(mad(a, a, (real)1)));
    return times_sign(log1p(excess) + (huge ? LN2 : 0), x);
}

BUILTIN real acosh(real x) {
    real t = x - 1;
    bool huge = x > HUGE_ROOT;
    real result = log1p(huge ? t : t + root(mad(t, t, 2 * t))) + (huge ? LN2 : 0);
    return x > 1 ? result : x == 1 ? 0 : REAL_NAN;
}

BUILTIN real atanh(real x) {
    real a = fabs(x);
    real result = 0.5f * log1p(2 * (a + quotient(a * a, 1 - a)));
    return times_sign(a < 1 ? result : a == 1 ? REAL_INFINITY : REAL_NAN, x);
}
