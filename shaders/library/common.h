// The common functions of `real`.

BUILTIN real min(real x, real y) { return fmin(x, y); }
BUILTIN real max(real x, real y) { return fmax(x, y); }
BUILTIN real clamp(real x, real low, real high) { return fmin(fmax(x, low), high); }

BUILTIN real degrees(real radians) { return radians * (real)(180 / M_PI); }
BUILTIN real radians(real degrees) { return degrees * (real)(M_PI / 180); }

BUILTIN real mix(real x, real y, real weight) { return mad(y - x, weight, x); }
BUILTIN real step(real edge, real x) { return x < edge ? (real)0 : (real)1; }

BUILTIN real smoothstep(real start, real end, real x) {
    real t = clamp(__clutch_divide(x - start, end - start), (real)0, (real)1);
    return t * t * mad(t, (real)-2, (real)3);
}

BUILTIN real sign(real x) { return isnan(x) ? (real)0 : times_sign(x == 0 ? (real)0 : (real)1, x); }
