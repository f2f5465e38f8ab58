// Rounding modes, and conversions among the encodings of floating-point types.

typedef enum { NEAREST_EVEN, TOWARD_ZERO, UPWARD, DOWNWARD } rounding;

// Expands M with each suffix that names a mode, and the mode. `plain` is the mode of no suffix.
#define EACH_ROUNDING(M, plain, ...)                                                             \
    M(, plain, __VA_ARGS__) M(_rte, NEAREST_EVEN, __VA_ARGS__) M(_rtz, TOWARD_ZERO, __VA_ARGS__) \
    M(_rtp, UPWARD, __VA_ARGS__) M(_rtn, DOWNWARD, __VA_ARGS__)

HELPER bool rounds_away(rounding mode, bool negative) { return mode == (negative ? DOWNWARD : UPWARD); }

// Defines the encoding of a number in a narrower type, with so many fraction bits. Integer arithmetic does it in any
// mode, and whatever the device does with subnormal numbers.
#define NARROWING(name, From, Bits, from_fraction, To, to_fraction)                                           \
    HELPER To name(From x, rounding mode) {                                                                   \
        const int from_bias = MAX_OF(Bits) >> (from_fraction + 2), to_bias = MAX_OF(To) >> (to_fraction + 2); \
        const Bits from_infinity = (Bits)(2 * from_bias + 1) << from_fraction;                                \
        const To infinity = (To)(2 * to_bias + 1) << to_fraction;                                             \
        bool negative = as_##Bits(x) >> (BITS_OF(Bits) - 1), away = rounds_away(mode, negative);              \
        Bits magnitude = as_##Bits(x) << 1 >> 1;                                                              \
        int field = max((int)(magnitude >> from_fraction), 1), bias_change = from_bias - to_bias;             \
        /* A subnormal result keeps the implicit bit, and drops more of the fraction. */                      \
        Bits rebased = magnitude - ((Bits)min(field - 1, bias_change) << from_fraction);                      \
        int dropped = from_fraction - to_fraction + clamp(bias_change + 1 - field, 0, to_fraction + 2);       \
        Bits mask = ((Bits)1 << dropped) - 1;                                                                 \
        Bits nudge = mode == NEAREST_EVEN ? (mask >> 1) + (rebased >> dropped & 1) : away ? mask : 0;         \
        bool may_overflow = (mode == NEAREST_EVEN) | away | (magnitude == from_infinity);                     \
        To result = min((rebased + nudge) >> dropped, (Bits)(infinity - !may_overflow));                      \
        if (magnitude > from_infinity)                                                                        \
            result = infinity | (To)1 << (to_fraction - 1);                                                   \
        return result | (To)negative << (BITS_OF(To) - 1);                                                    \
    }
NARROWING(narrow_to_half, float, uint, 23, ushort, 10)
NARROWING(narrow_to_half, double, ulong, 52, ushort, 10)
NARROWING(narrow_to_float, double, ulong, 52, uint, 23)

// The device's conversions between half and float are IEEE's.
#define EXACT_HALF __clutch_fact(CLUTCH_FACT_IEEE_HALVES)

// These work on devices without half arithmetic too.
HELPER ushort encode_half(float x, rounding mode) {
    if (EXACT_HALF && mode == NEAREST_EVEN)
        return as_ushort((half)x);
    return narrow_to_half(x, mode);
}

HELPER ushort encode_half(double x, rounding mode) { return narrow_to_half(x, mode); }

HELPER float decode_half(ushort bits) {
    if (EXACT_HALF)
        return as_half(bits);
    uint magnitude = bits & 0x7fff;
    uint wide = (magnitude << 13) + ((magnitude >= 0x7c00 ? 255 - 31 : 127 - 15) << 23);
    return as_float((magnitude < 0x400 ? as_uint(magnitude * 0x1p-24f) : wide) | (uint)(bits >> 15) << 31);
}
