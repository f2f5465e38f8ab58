// Written by tools/fit.py, which says how the polynomials are fitted. Do not edit.

// Constants as sums of parts. The product of a _SHORT part and any exponent is exact.
#define PI (0x1.921fb6p+1f)
#define PI_LO (-0x1.777a5cp-24f)
#define PI_LOWEST (-0x1.ee59dap-49f)
#define LN2 (0x1.62e43p-1f)
#define LN2_SHORT (0x1.62e4p-1f)
#define LN2_REST (0x1.7f7d1cp-20f)
#define LOG10_2 (0x1.344136p-2f)
#define LOG10_2_SHORT (0x1.344p-2f)
#define LOG10_2_REST (0x1.3509f8p-18f)
#define LOG2_E (0x1.715476p+0f)
#define LOG2_E_LO (0x1.4ae0cp-26f)
#define LOG10_E (0x1.bcb7b2p-2f)
#define LOG10_E_LO (-0x1.5b235ep-27f)
#define TWO_THIRDS (0x1.555556p-1f)
#define TWO_THIRDS_LO (-0x1.555556p-26f)
#define LOG_SQRT_2PI (0x1.d67f1cp-1f)
#define LOG_SQRT_2PI_LO (0x1.0c97d6p-26f)
#define INV_PI (0x1.45f306p-2f)
#define LN10 (0x1.26bb1cp+1f)
#define LOG2_10 (0x1.a934fp+1f)
#define SQRT_HALF (0x1.6a09e6p-1f)

// pi / 4, as a binary fraction.
#define QUARTER_PI_BITS 0xc90fdaa2u

// The words of 1 / (2 pi), from its integer part down.
#define TURN_BITS \
    0x00000000u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, \
    0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau

// exp(x) = 1 + x + x^2 P(x), for x in [-0.348, 0.348].
// Relative error 2^-26.1.
HELPER real exp_tail(real x) {
    real p = 0x1.6b67dep-10f;
    p = mad(p, x, 0x1.122a98p-7f);
    p = mad(p, x, 0x1.555722p-5f);
    p = mad(p, x, 0x1.5554acp-3f);
    p = mad(p, x, 0x1.fffffep-2f);
    return p;
}

// log(1 + x) = x + x^2 P(x), for x in [-0.2929, 0.4142].
// Relative error 2^-24.8.
HELPER real log_tail(real x) {
    real p = 0x1.5c710ep-4f;
    p = mad(p, x, -0x1.22c258p-3f);
    p = mad(p, x, 0x1.3231b2p-3f);
    p = mad(p, x, -0x1.53b8c8p-3f);
    p = mad(p, x, 0x1.98cb16p-3f);
    p = mad(p, x, -0x1.00028ap-2f);
    p = mad(p, x, 0x1.555702p-2f);
    p = mad(p, x, -0x1p-1f);
    return p;
}

// atanh(t) = t + t x (1/3 + x P(x)), where x = t^2, for x in [0, 0.02944].
// Relative error 2^-36.7.
HELPER real atanh_tail(real x) {
    real p = 0x1.dfbc7p-4f;
    p = mad(p, x, 0x1.2451d6p-3f);
    p = mad(p, x, 0x1.999a02p-3f);
    return p;
}

// sin(t) = t + t x P(x), where x = t^2, for x in [0, 0.6241].
// Relative error 2^-27.8.
HELPER real sin_tail(real x) {
    real p = -0x1.992462p-13f;
    p = mad(p, x, 0x1.1106d6p-7f);
    p = mad(p, x, -0x1.555544p-3f);
    return p;
}

// cos(t) = 1 + x P(x), where x = t^2, for x in [0, 0.6241].
// Relative error 2^-32.9.
HELPER real cos_tail(real x) {
    real p = 0x1.99e334p-16f;
    p = mad(p, x, -0x1.6c0c1ep-10f);
    p = mad(p, x, 0x1.55554ap-5f);
    p = mad(p, x, -0x1p-1f);
    return p;
}

// tan(t) = t + t x P(x), where x = t^2, for x in [0, 0.6241].
// Relative error 2^-25.5.
HELPER real tan_tail(real x) {
    real p = 0x1.3650bp-7f;
    p = mad(p, x, 0x1.86e632p-9f);
    p = mad(p, x, 0x1.919cdep-6f);
    p = mad(p, x, 0x1.b55d06p-5f);
    p = mad(p, x, 0x1.112f18p-3f);
    p = mad(p, x, 0x1.5554d8p-2f);
    return p;
}

// asin(t) = t + t x P(x), where x = t^2, for x in [0, 0.25].
// Relative error 2^-27.6.
HELPER real asin_tail(real x) {
    real p = 0x1.58f46p-5f;
    p = mad(p, x, 0x1.8caecep-6f);
    p = mad(p, x, 0x1.747212p-5f);
    p = mad(p, x, 0x1.330246p-4f);
    p = mad(p, x, 0x1.5555c8p-3f);
    return p;
}

// atan(t) = t + t x P(x), where x = t^2, for x in [0, 1].
// Relative error 2^-25.6.
HELPER real atan_tail(real x) {
    real p = 0x1.747062p-9f;
    p = mad(p, x, -0x1.06f59p-6f);
    p = mad(p, x, 0x1.5dbd24p-5f);
    p = mad(p, x, -0x1.338896p-4f);
    p = mad(p, x, 0x1.b40856p-4f);
    p = mad(p, x, -0x1.22ef6ap-3f);
    p = mad(p, x, 0x1.99759cp-3f);
    p = mad(p, x, -0x1.5554cap-2f);
    return p;
}

// sinh(t) = t + t x P(x), where x = t^2, for x in [0, 1].
// Relative error 2^-25.3.
HELPER real sinh_tail(real x) {
    real p = 0x1.ab3fdp-13f;
    p = mad(p, x, 0x1.10f768p-7f);
    p = mad(p, x, 0x1.555598p-3f);
    return p;
}

// tanh(t) = t + t x P(x), where x = t^2, for x in [0, 0.3906].
// Relative error 2^-27.7.
HELPER real tanh_tail(real x) {
    real p = -0x1.7567ecp-8f;
    p = mad(p, x, 0x1.52095ep-6f);
    p = mad(p, x, -0x1.b8378p-5f);
    p = mad(p, x, 0x1.1106fep-3f);
    p = mad(p, x, -0x1.555532p-2f);
    return p;
}

// erf(t) = t P(x), where x = t^2, for x in [0, 1].
// Relative error 2^-24.2.
HELPER real erf_ratio(real x) {
    real p = -0x1.2652d4p-11f;
    p = mad(p, x, 0x1.41f6bep-8f);
    p = mad(p, x, -0x1.b58fc4p-6f);
    p = mad(p, x, 0x1.ce072ep-4f);
    p = mad(p, x, -0x1.81265ep-2f);
    p = mad(p, x, 0x1.20dd74p+0f);
    return p;
}

// erfc(t) = exp(-t^2) P(x) / (1 + 2t), where x = (t - 3) / (t + 3), for x in [-1, 0.5477].
// Relative error 2^-23.5.
HELPER real erfc_ratio(real x) {
    real p = 0x1.506adap-9f;
    p = mad(p, x, 0x1.2d375ap-9f);
    p = mad(p, x, -0x1.8cbc14p-6f);
    p = mad(p, x, 0x1.17a562p-4f);
    p = mad(p, x, -0x1.e82d0cp-4f);
    p = mad(p, x, 0x1.098a86p-3f);
    p = mad(p, x, -0x1.85ae3cp-5f);
    p = mad(p, x, -0x1.15c0dep-3f);
    p = mad(p, x, 0x1.40c524p+0f);
    return p;
}

// 1 / gamma(1 + x) = 1 + x P(x), for x in [-0.5, 0.5].
// Relative error 2^-26.8.
HELPER real gamma_tail(real x) {
    real p = -0x1.209eecp-10f;
    p = mad(p, x, 0x1.d1d40cp-8f);
    p = mad(p, x, -0x1.3b9d0cp-7f);
    p = mad(p, x, -0x1.598a68p-5f);
    p = mad(p, x, 0x1.551268p-3f);
    p = mad(p, x, -0x1.5817bep-5f);
    p = mad(p, x, -0x1.4fcf4p-1f);
    p = mad(p, x, 0x1.2788dp-1f);
    return p;
}

// lgamma(t) = (t - 1/2) log(t) - t + log(2 pi) / 2 + P(x) / t, where x = 1 / t^2, for x in [0, 0.01562].
// Relative error 2^-29.3.
HELPER real stirling_tail(real x) {
    real p = -0x1.6a1b3cp-9f;
    p = mad(p, x, 0x1.555546p-4f);
    return p;
}
