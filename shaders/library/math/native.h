// The fast forms of the float functions.

// Old versions of llvmpipe neither flush a subnormal operand nor get its logarithm right.
HELPER float hardware_log2(float x) { return __clutch_glsl(Log2, SOFTWARE ? flushed(x) : x); }

BUILTIN float native_divide(float a, float b) { return a / b; }
BUILTIN float native_recip(float x) { return 1 / x; }
BUILTIN float native_sqrt(float x) { return __clutch_glsl(Sqrt, x); }
BUILTIN float native_rsqrt(float x) { return __clutch_glsl(InverseSqrt, x); }
BUILTIN float native_exp(float x) { return __clutch_glsl(Exp2, x * LOG2_E); }
BUILTIN float native_exp2(float x) { return __clutch_glsl(Exp2, x); }
BUILTIN float native_exp10(float x) { return __clutch_glsl(Exp2, x * LOG2_10); }
BUILTIN float native_log(float x) { return hardware_log2(x) * LN2; }
BUILTIN float native_log2(float x) { return hardware_log2(x); }
BUILTIN float native_log10(float x) { return hardware_log2(x) * LOG10_2; }
BUILTIN float native_powr(float x, float y) { return __clutch_glsl(Exp2, y * hardware_log2(x)); }
BUILTIN float native_sin(float x) { return __clutch_glsl(Sin, x); }
BUILTIN float native_cos(float x) { return __clutch_glsl(Cos, x); }
BUILTIN float native_tan(float x) { return __clutch_glsl(Sin, x) / __clutch_glsl(Cos, x); }

BUILTIN float half_sqrt(float x) { return native_sqrt(x); }
BUILTIN float half_rsqrt(float x) { return native_rsqrt(x); }
BUILTIN float half_exp(float x) { return native_exp(x); }
BUILTIN float half_exp2(float x) { return native_exp2(x); }
BUILTIN float half_exp10(float x) { return native_exp10(x); }
BUILTIN float half_recip(float x) { return native_recip(x); }
BUILTIN float half_divide(float a, float b) { return __clutch_divide(a, b); }

// The hardware's logarithm and sine have an absolute error, which near their zeros is far beyond the relative one
// that half_ functions are allowed.
HELPER float loose_log2(float x) {
    float f = x - 1;
    return fabs(f) < 0x1p-7f ? f * mad(f, -0.5f * LOG2_E, LOG2_E) : native_log2(x);
}

BUILTIN float half_log(float x) { return loose_log2(x) * LN2; }
BUILTIN float half_log2(float x) { return loose_log2(x); }
BUILTIN float half_log10(float x) { return loose_log2(x) * LOG10_2; }
BUILTIN float half_powr(float x, float y) { return powr(x, y); }
BUILTIN float half_sin(float x) { return sin(x); }
BUILTIN float half_cos(float x) { return cos(x); }
BUILTIN float half_tan(float x) { return tan(x); }

// What -cl-fast-relaxed-math selects.
#define RELAXED(name) \
    BUILTIN float __clutch_relaxed_##name(float x) { return native_##name(x); }
RELAXED(sqrt)
RELAXED(rsqrt)
RELAXED(exp2)
RELAXED(exp10)
RELAXED(log)
RELAXED(log2)
RELAXED(log10)
RELAXED(sin)
RELAXED(cos)
RELAXED(tan)

// A software exp2 uses up all the error that exp is allowed, and is a polynomial anyway.
BUILTIN float __clutch_relaxed_exp(float x) { return SOFTWARE ? exp(x) : native_exp(x); }

BUILTIN float __clutch_relaxed_fma(float a, float b, float c) { return mad(a, b, c); }
BUILTIN float __clutch_relaxed_powr(float x, float y) { return native_powr(x, y); }

BUILTIN float __clutch_relaxed_sincos(float x, float *cos_x) {
    *cos_x = native_cos(x);
    return native_sin(x);
}

BUILTIN float __clutch_relaxed_pow(float x, float y) {
    float result = y == 2 ? x * x : y == 0 ? 1 : native_powr(fabs(x), y);
    return 0.5f * y != trunc(0.5f * y) ? times_sign(result, x) : result;
}

BUILTIN float __clutch_relaxed_pown(float x, int n) { return __clutch_relaxed_pow(x, n); }
