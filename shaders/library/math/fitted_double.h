// Written by tools/fit.py, which says how the polynomials are fitted. Do not edit.

// Constants as sums of parts. The product of a _SHORT part and any exponent is exact.
#define PI (0x1.921fb54442d18p+1)
#define PI_LO (0x1.1a62633145c07p-53)
#define PI_LOWEST (-0x1.f1976b7ed8fbcp-109)
#define LN2 (0x1.62e42fefa39efp-1)
#define LN2_SHORT (0x1.62e42fefa4p-1)
#define LN2_REST (-0x1.8432a1b0e2634p-43)
#define LOG10_2 (0x1.34413509f79ffp-2)
#define LOG10_2_SHORT (0x1.34413509f8p-2)
#define LOG10_2_REST (-0x1.80433b83b532ap-44)
#define LOG2_E (0x1.71547652b82fep+0)
#define LOG2_E_LO (0x1.777d0ffda0d24p-56)
#define LOG10_E (0x1.bcb7b1526e50ep-2)
#define LOG10_E_LO (0x1.95355baaafad3p-57)
#define TWO_THIRDS (0x1.5555555555555p-1)
#define TWO_THIRDS_LO (0x1.5555555555555p-55)
#define LOG_SQRT_2PI (0x1.d67f1c864beb5p-1)
#define LOG_SQRT_2PI_LO (-0x1.65b5a1b7ff5dfp-55)
#define INV_PI (0x1.45f306dc9c883p-2)
#define LN10 (0x1.26bb1bbb55516p+1)
#define LOG2_10 (0x1.a934f0979a371p+1)
#define SQRT_HALF (0x1.6a09e667f3bcdp-1)

// pi / 4, as a binary fraction.
#define QUARTER_PI_BITS 0xc90fdaa22168c234ul

// The words of 1 / (2 pi), from its integer part down.
#define TURN_BITS \
    0x0000000000000000ul, 0x28be60db9391054aul, 0x7f09d5f47d4d3770ul, 0x36d8a5664f10e410ul, \
    0x7f9458eaf7aef158ul, 0x6dc91b8e909374b8ul, 0x01924bba82746487ul, 0x3f877ac72c4a69cful, \
    0xba208d7d4baed121ul, 0x3a671c09ad17df90ul, 0x4e64758e60d4ce7dul, 0x272117e2ef7e4a0eul, \
    0xc7fe25fff7816603ul, 0xfbcbc462d6829b47ul, 0xdb4d9fb3c9f2c26dul, 0xd3d18fd9a797fa8bul, \
    0x5d49eeb1faf97c5eul, 0xcf41ce7de294a4baul, 0x9afed7ec47e35742ul, 0x1580cc11bf1edaeaul

// exp(x) = 1 + x + x^2 P(x), for x in [-0.348, 0.348].
// Relative error 2^-55.5.
HELPER real exp_tail(real x) {
    real p = 0x1.ae783330dea03p-26;
    p = mad(p, x, 0x1.28a39f790301dp-22);
    p = mad(p, x, 0x1.71de80c4f6a51p-19);
    p = mad(p, x, 0x1.a019a5b30678ep-16);
    p = mad(p, x, 0x1.a01a01782d397p-13);
    p = mad(p, x, 0x1.6c16c17f6eec6p-10);
    p = mad(p, x, 0x1.1111111118664p-7);
    p = mad(p, x, 0x1.555555555206bp-5);
    p = mad(p, x, 0x1.555555555553cp-3);
    p = mad(p, x, 0x1.0000000000005p-1);
    return p;
}

// log(1 + x) = x + x^2 P(x), for x in [-0.2929, 0.4142].
// Relative error 2^-53.9.
HELPER real log_tail(real x) {
    real p = -0x1.c130191a9c416p-6;
    p = mad(p, x, 0x1.fdc12f669a55fp-5);
    p = mad(p, x, -0x1.15d959d24ea3p-4);
    p = mad(p, x, 0x1.ec3b8a9f2d9eap-5);
    p = mad(p, x, -0x1.ef99b8cc3fd4p-5);
    p = mad(p, x, 0x1.0f05e109d3807p-4);
    p = mad(p, x, -0x1.2536970825e87p-4);
    p = mad(p, x, 0x1.3b4fe2db30ab1p-4);
    p = mad(p, x, -0x1.554ed3a2b668ap-4);
    p = mad(p, x, 0x1.74598b86a9507p-4);
    p = mad(p, x, -0x1.9999b460e6d5bp-4);
    p = mad(p, x, 0x1.c71c8fa15cedfp-4);
    p = mad(p, x, -0x1.00000016efaf4p-3);
    p = mad(p, x, 0x1.249248e0058f7p-3);
    p = mad(p, x, -0x1.55555553efcf8p-3);
    p = mad(p, x, 0x1.9999999a31ea5p-3);
    p = mad(p, x, -0x1.0000000001b06p-2);
    p = mad(p, x, 0x1.55555555551aep-2);
    p = mad(p, x, -0x1.ffffffffffff1p-2);
    return p;
}

// atanh(t) = t + t x (1/3 + x P(x)), where x = t^2, for x in [0, 0.02944].
// Relative error 2^-66.2.
HELPER real atanh_tail(real x) {
    real p = 0x1.0e5947d226eefp-4;
    p = mad(p, x, 0x1.0f7d46757259dp-4);
    p = mad(p, x, 0x1.3b1f0bbbc38bcp-4);
    p = mad(p, x, 0x1.745ce92082f44p-4);
    p = mad(p, x, 0x1.c71c722fe74f2p-4);
    p = mad(p, x, 0x1.2492492455c55p-3);
    p = mad(p, x, 0x1.9999999999b45p-3);
    return p;
}

// sin(t) = t + t x P(x), where x = t^2, for x in [0, 0.6241].
// Relative error 2^-57.8.
HELPER real sin_tail(real x) {
    real p = 0x1.5d83719d1cbd4p-33;
    p = mad(p, x, -0x1.ae5e30013acfep-26);
    p = mad(p, x, 0x1.71de353164643p-19);
    p = mad(p, x, -0x1.a01a019bbe97cp-13);
    p = mad(p, x, 0x1.111111110f5c9p-7);
    p = mad(p, x, -0x1.5555555555547p-3);
    return p;
}

// cos(t) = 1 + x P(x), where x = t^2, for x in [0, 0.6241].
// Relative error 2^-63.6.
HELPER real cos_tail(real x) {
    real p = -0x1.8f925fd1c8647p-37;
    p = mad(p, x, 0x1.1ee9b39891e03p-29);
    p = mad(p, x, -0x1.27e4f7b3d63c2p-22);
    p = mad(p, x, 0x1.a01a019c34c9ap-16);
    p = mad(p, x, -0x1.6c16c16c14c2fp-10);
    p = mad(p, x, 0x1.5555555555549p-5);
    p = mad(p, x, -0x1p-1);
    return p;
}

// tan(t) = t + t x P(x), where x = t^2, for x in [0, 0.6241].
// Relative error 2^-55.8.
HELPER real tan_tail(real x) {
    real p = 0x1.65ed770cf0447p-16;
    p = mad(p, x, -0x1.88ce234200367p-15);
    p = mad(p, x, 0x1.864479050c0cbp-14);
    p = mad(p, x, -0x1.fbfeffea7a18p-16);
    p = mad(p, x, 0x1.24143a51b2c08p-13);
    p = mad(p, x, 0x1.cf94253467ba7p-13);
    p = mad(p, x, 0x1.383875b14c311p-11);
    p = mad(p, x, 0x1.7d540541b0ba1p-10);
    p = mad(p, x, 0x1.d6d9ce3c05565p-9);
    p = mad(p, x, 0x1.226e0e11454f1p-7);
    p = mad(p, x, 0x1.664f49cf8c90ap-6);
    p = mad(p, x, 0x1.ba1ba1b398103p-5);
    p = mad(p, x, 0x1.11111111194fep-3);
    p = mad(p, x, 0x1.55555555554ep-2);
    return p;
}

// asin(t) = t + t x P(x), where x = t^2, for x in [0, 0.25].
// Relative error 2^-55.8.
HELPER real asin_tail(real x) {
    real p = 0x1.04975b2137fa3p-5;
    p = mad(p, x, -0x1.075a90079030dp-6);
    p = mad(p, x, 0x1.3e5cdb40af60fp-6);
    p = mad(p, x, 0x1.ae2946e15bc09p-8);
    p = mad(p, x, 0x1.8e7ce740fc94ep-7);
    p = mad(p, x, 0x1.c70876a6feda2p-7);
    p = mad(p, x, 0x1.1c6b575742861p-6);
    p = mad(p, x, 0x1.6e89fd4d337c6p-6);
    p = mad(p, x, 0x1.f1c72bdb3836fp-6);
    p = mad(p, x, 0x1.6db6db438bf1dp-5);
    p = mad(p, x, 0x1.333333336d0c6p-4);
    p = mad(p, x, 0x1.5555555555399p-3);
    return p;
}

// atan(t) = t + t x P(x), where x = t^2, for x in [0, 1].
// Relative error 2^-54.7.
HELPER real atan_tail(real x) {
    real p = -0x1.4a2bb05843febp-16;
    p = mad(p, x, 0x1.c824eb3657937p-13);
    p = mad(p, x, -0x1.2aced437a67e3p-10);
    p = mad(p, x, 0x1.f0e78059cda5ep-9);
    p = mad(p, x, -0x1.291161f6fd573p-7);
    p = mad(p, x, 0x1.1397e6863be52p-6);
    p = mad(p, x, -0x1.a499fbade7921p-6);
    p = mad(p, x, 0x1.16206c65d806dp-5);
    p = mad(p, x, -0x1.4eb75e17df564p-5);
    p = mad(p, x, 0x1.7ea4ed9c4deffp-5);
    p = mad(p, x, -0x1.ad1d3c54bf2d9p-5);
    p = mad(p, x, 0x1.e17286e0dc9d3p-5);
    p = mad(p, x, -0x1.1108135f59fabp-4);
    p = mad(p, x, 0x1.3b129f8d3ac9fp-4);
    p = mad(p, x, -0x1.745d00489bd71p-4);
    p = mad(p, x, 0x1.c71c707e39cbdp-4);
    p = mad(p, x, -0x1.2492491f00d45p-3);
    p = mad(p, x, 0x1.9999999980c54p-3);
    p = mad(p, x, -0x1.555555555541ap-2);
    return p;
}

// sinh(t) = t + t x P(x), where x = t^2, for x in [0, 1].
// Relative error 2^-61.5.
HELPER real sinh_tail(real x) {
    real p = 0x1.b52ea7510497dp-41;
    p = mad(p, x, 0x1.6118dfb2fe615p-33);
    p = mad(p, x, 0x1.ae646b4cd4e38p-26);
    p = mad(p, x, 0x1.71de3a4056daap-19);
    p = mad(p, x, 0x1.a01a01a0318d3p-13);
    p = mad(p, x, 0x1.111111111104p-7);
    p = mad(p, x, 0x1.5555555555556p-3);
    return p;
}

// tanh(t) = t + t x P(x), where x = t^2, for x in [0, 0.3906].
// Relative error 2^-56.3.
HELPER real tanh_tail(real x) {
    real p = -0x1.0d1ca4041bdf4p-16;
    p = mad(p, x, 0x1.4345fb3785c34p-14);
    p = mad(p, x, -0x1.df32372eccf59p-13);
    p = mad(p, x, 0x1.3361643c7a234p-11);
    p = mad(p, x, -0x1.7d67dd1e84383p-10);
    p = mad(p, x, 0x1.d6cf12fb7eabfp-9);
    p = mad(p, x, -0x1.226e157319413p-7);
    p = mad(p, x, 0x1.664f4772eeaap-6);
    p = mad(p, x, -0x1.ba1ba1b4d37dep-5);
    p = mad(p, x, 0x1.111111110a79dp-3);
    p = mad(p, x, -0x1.55555555554f9p-2);
    return p;
}

// erf(t) = t P(x), where x = t^2, for x in [0, 1].
// Relative error 2^-56.0.
HELPER real erf_ratio(real x) {
    real p = -0x1.aadfed8c5cab7p-31;
    p = mad(p, x, 0x1.d6d1129df1c7dp-27);
    p = mad(p, x, -0x1.5bfb9f8386962p-23);
    p = mad(p, x, 0x1.b97dc7cd14904p-20);
    p = mad(p, x, -0x1.f4ca130bd4b37p-17);
    p = mad(p, x, 0x1.f9a2b66c1a28p-14);
    p = mad(p, x, -0x1.c02db00a4932ep-11);
    p = mad(p, x, 0x1.565bccf79918cp-8);
    p = mad(p, x, -0x1.b82ce311eba5fp-6);
    p = mad(p, x, 0x1.ce2f21a04082ep-4);
    p = mad(p, x, -0x1.812746b0379b1p-2);
    p = mad(p, x, 0x1.20dd750429b6dp+0);
    return p;
}

// erfc(t) = exp(-t^2) P(x) / (1 + 2t), where x = (t - 3) / (t + 3), for x in [-1, 0.8021].
// Relative error 2^-52.2.
HELPER real erfc_ratio(real x) {
    real p = 0x1.9079f0693b987p-31;
    p = mad(p, x, 0x1.9735b9c5fd5e4p-26);
    p = mad(p, x, 0x1.0497ad0dc9578p-24);
    p = mad(p, x, -0x1.110b5e9b41003p-23);
    p = mad(p, x, -0x1.2c795311721f6p-21);
    p = mad(p, x, 0x1.7e0a4ec39ea1dp-22);
    p = mad(p, x, 0x1.cbf4d2ed1f2b5p-19);
    p = mad(p, x, -0x1.8c10b4d3ffd9fp-21);
    p = mad(p, x, -0x1.50da097e4774ap-16);
    p = mad(p, x, 0x1.4c7a4389cfebep-18);
    p = mad(p, x, 0x1.065653b4afe08p-13);
    p = mad(p, x, -0x1.b9145cb92c5e3p-14);
    p = mad(p, x, -0x1.98db1e87b219ap-11);
    p = mad(p, x, 0x1.ef1be366bd037p-10);
    p = mad(p, x, 0x1.4b884cb3075a5p-9);
    p = mad(p, x, -0x1.8574c416a71f3p-6);
    p = mad(p, x, 0x1.17ca2878cfb3bp-4);
    p = mad(p, x, -0x1.e88b803a22fd2p-4);
    p = mad(p, x, 0x1.098366a5b0ce7p-3);
    p = mad(p, x, -0x1.85a15c58abfcdp-5);
    p = mad(p, x, -0x1.15c084bb9e862p-3);
    p = mad(p, x, 0x1.40c522d7e4988p+0);
    return p;
}

// 1 / gamma(1 + x) = 1 + x P(x), for x in [-0.5, 0.5].
// Relative error 2^-54.2.
HELPER real gamma_tail(real x) {
    real p = -0x1.af6155e2bd02bp-23;
    p = mad(p, x, 0x1.316bfa7e7fef6p-20);
    p = mad(p, x, -0x1.5028bc6785cecp-20);
    p = mad(p, x, -0x1.51d53619659b8p-16);
    p = mad(p, x, 0x1.0c8aa84738adep-13);
    p = mad(p, x, -0x1.c364db768fa02p-13);
    p = mad(p, x, -0x1.3171136ad5845p-10);
    p = mad(p, x, 0x1.d919c510859aap-8);
    p = mad(p, x, -0x1.3b4af28379cb7p-7);
    p = mad(p, x, -0x1.59af103c16cfap-5);
    p = mad(p, x, 0x1.5512320b43977p-3);
    p = mad(p, x, -0x1.5815e8fa27684p-5);
    p = mad(p, x, -0x1.4fcf4026afa2bp-1);
    p = mad(p, x, 0x1.2788cfc6fb619p-1);
    return p;
}

// lgamma(t) = (t - 1/2) log(t) - t + log(2 pi) / 2 + P(x) / t, where x = 1 / t^2, for x in [0, 0.01562].
// Relative error 2^-58.6.
HELPER real stirling_tail(real x) {
    real p = -0x1.ac0c4c929c19cp-10;
    p = mad(p, x, 0x1.b6883e8f6574bp-11);
    p = mad(p, x, -0x1.380cf3da887b3p-11);
    p = mad(p, x, 0x1.a019fa0fae01ep-11);
    p = mad(p, x, -0x1.6c16c16b25907p-9);
    p = mad(p, x, 0x1.5555555555544p-4);
    return p;
}
