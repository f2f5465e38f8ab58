// The convert_ functions.

#include "prelude.h"
#include "rounding.h"

// The preprocessor cannot nest a list in itself, so the destinations have their own.
#define EACH_INTEGER_DESTINATION(M) M(char) M(uchar) M(short) M(ushort) M(int) M(uint) M(long) M(ulong)

#define INTEGER_TO_INTEGER(suffix, mode, To, From)        \
    BUILTIN To convert_##To##suffix(From x) { return x; } \
    BUILTIN To convert_##To##_sat##suffix(From x) { return saturate_##To(x); }

#define FROM_INTEGER(From, To)            \
    HELPER To saturate_##To(From x) {     \
        if (MAX_OF(From) > MAX_OF(To))    \
            x = min(x, (From)MAX_OF(To)); \
        if (MIN_OF(From) < MIN_OF(To))    \
            x = max(x, (From)MIN_OF(To)); \
        return x;                         \
    }                                     \
    EACH_ROUNDING(INTEGER_TO_INTEGER, TOWARD_ZERO, To, From)

// The name of the function that makes a number whole in each mode. The cast that follows truncates.
#define WHOLE_NEAREST_EVEN rint
#define WHOLE_TOWARD_ZERO
#define WHOLE_UPWARD ceil
#define WHOLE_DOWNWARD floor

#define REAL_TO_INTEGER(suffix, mode, To, From, Wide)                         \
    BUILTIN To convert_##To##suffix(From x) { return WHOLE_##mode((Wide)x); } \
    BUILTIN To convert_##To##_sat##suffix(From x) { return saturate_##To(WHOLE_##mode((Wide)x)); }

// fmax turns NaN into the lower limit, which is right for unsigned types. The upper limit of a large type is not
// representable, and rounds up to the first number out of range.
#define SATURATE_REAL(From, To, precision)                                           \
    HELPER To saturate_##To(From x) {                                                \
        From low = (From)MIN_OF(To), high = (From)MAX_OF(To), raised = fmax(x, low); \
        To result = BITS_OF(To) < precision ? (To)fmin(raised, high)                 \
                    : raised >= high        ? (To)MAX_OF(To)                         \
                                            : (To)raised;                            \
        return IS_SIGNED(To) && isnan(x) ? 0 : result;                               \
    }

#define TO_INTEGER(To)                                            \
    EACH_INTEGER(FROM_INTEGER, To)                                \
    SATURATE_REAL(float, To, FLT_MANT_DIG)                        \
    SATURATE_REAL(double, To, DBL_MANT_DIG)                       \
    EACH_ROUNDING(REAL_TO_INTEGER, TOWARD_ZERO, To, half, float)  \
    EACH_ROUNDING(REAL_TO_INTEGER, TOWARD_ZERO, To, float, float) \
    EACH_ROUNDING(REAL_TO_INTEGER, TOWARD_ZERO, To, double, double)
EACH_INTEGER_DESTINATION(TO_INTEGER)

// A directed conversion drops the bits that do not fit, converts exactly, and steps to the next number if need be.
#define ROUND_INTEGER(From, To, Bits, precision)                                                     \
    HELPER To round_to_##To(From x, rounding mode) {                                                 \
        if (BITS_OF(From) < precision || mode == NEAREST_EVEN)                                       \
            return x;                                                                                \
        __typeof__(abs(x)) magnitude = abs(x);                                                       \
        int dropped = max(BITS_OF(From) - (int)clz(magnitude) - precision, 0);                       \
        __typeof__(magnitude) kept = magnitude >> dropped << dropped;                                \
        To result = as_##To(as_##Bits((To)kept) + (rounds_away(mode, x < 0) & (kept != magnitude))); \
        return x < 0 ? -result : result;                                                             \
    }
EACH_INTEGER(ROUND_INTEGER, float, uint, FLT_MANT_DIG)
EACH_INTEGER(ROUND_INTEGER, double, ulong, DBL_MANT_DIG)

HELPER float round_to_float(half x, rounding mode) { return decode_half(as_ushort(x)); }
HELPER float round_to_float(float x, rounding mode) { return x; }
HELPER float round_to_float(double x, rounding mode) {
    return mode == NEAREST_EVEN ? (float)x : as_float(narrow_to_float(x, mode));
}

HELPER double round_to_double(half x, rounding mode) { return decode_half(as_ushort(x)); }
HELPER double round_to_double(float x, rounding mode) { return x; }
HELPER double round_to_double(double x, rounding mode) { return x; }

// An integer that float has to round is beyond half's range anyway.
#define INTEGER_TO_HALF(From) \
    HELPER half round_to_half(From x, rounding mode) { return as_half(encode_half((float)x, mode)); }
EACH_INTEGER(INTEGER_TO_HALF)
HELPER half round_to_half(half x, rounding mode) { return x; }
HELPER half round_to_half(float x, rounding mode) { return as_half(encode_half(x, mode)); }
HELPER half round_to_half(double x, rounding mode) { return as_half(encode_half(x, mode)); }

#define TO_REAL_IN_MODE(suffix, mode, To, From) \
    BUILTIN To convert_##To##suffix(From x) { return round_to_##To(x, mode); }
#define TO_REAL(From, To) EACH_ROUNDING(TO_REAL_IN_MODE, NEAREST_EVEN, To, From)
EACH_SCALAR(TO_REAL, half)
EACH_SCALAR(TO_REAL, float)
EACH_SCALAR(TO_REAL, double)
