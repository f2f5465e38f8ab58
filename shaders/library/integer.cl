// Integer functions, bit fields and dot products.

// Defining one overload of a built-in hides those that clang knows by itself, and this file calls the others.
#include <opencl-c.h>

#include "prelude.h"

// Vulkan counts and reverses the bits of 32-bit integers only.
HELPER int ones(uint x) { return __clutch_spirv(OpBitCount, x); }
HELPER int ones(ulong x) { return ones((uint)x) + ones((uint)(x >> 32)); }

HELPER int highest_bit(uint x) { return __clutch_glsl(FindUMsb, x); }
HELPER int highest_bit(ulong x) { return x >> 32 ? 32 + highest_bit((uint)(x >> 32)) : highest_bit((uint)x); }

// All ones, for zero.
HELPER uint lowest_bit(uint x) { return __clutch_glsl(FindILsb, x); }
HELPER uint lowest_bit(ulong x) { return (uint)x ? lowest_bit((uint)x) : 32 | lowest_bit((uint)(x >> 32)); }

HELPER uint reversed(uint x) { return __clutch_spirv(OpBitReverse, x); }
HELPER ulong reversed(ulong x) { return upsample(reversed((uint)x), reversed((uint)(x >> 32))); }

// T is the type, S and U its signed and unsigned forms, and Word the unsigned type that it is computed in.
#define INTEGER(T, S, U, Word)                                                                         \
    BUILTIN T min(T x, T y) { return y < x ? y : x; }                                                  \
    BUILTIN T max(T x, T y) { return x < y ? y : x; }                                                  \
    BUILTIN T clamp(T x, T low, T high) { return min(max(x, low), high); }                             \
    BUILTIN U abs(T x) { return x < 0 ? -(U)x : x; }                                                   \
    BUILTIN U abs_diff(T x, T y) { return (U)max(x, y) - (U)min(x, y); }                               \
    BUILTIN T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }                                      \
    BUILTIN T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }                                     \
    BUILTIN T mad_hi(T a, T b, T c) { return (U)mul_hi(a, b) + (U)c; }                                 \
    BUILTIN T popcount(T x) { return ones((Word)(U)x); }                                               \
    BUILTIN T clz(T x) { return BITS_OF(T) - 1 - highest_bit((Word)(U)x); }                            \
    BUILTIN T ctz(T x) { return min(lowest_bit((Word)(U)x), (uint)BITS_OF(T)); }                       \
    BUILTIN T bit_reverse(T x) { return reversed((Word)x) >> (BITS_OF(Word) - BITS_OF(T)); }           \
    BUILTIN T rotate(T x, T count) {                                                                   \
        uint mask = BITS_OF(T) - 1;                                                                    \
        return (Word)(U)x << ((uint)count & mask) | (Word)(U)x >> (-(uint)count & mask);               \
    }                                                                                                  \
    BUILTIN T bitfield_insert(T base, T field, uint offset, uint count) {                              \
        Word mask = count == 0 ? 0 : (Word)-1 >> (BITS_OF(Word) - count) << offset;                    \
        return (base & ~mask) | ((Word)field << offset & mask);                                        \
    }                                                                                                  \
    BUILTIN S bitfield_extract_signed(T x, uint offset, uint count) {                                  \
        return count == 0 ? 0 : (S)((Word)x << (BITS_OF(T) - offset - count)) >> (BITS_OF(T) - count); \
    }                                                                                                  \
    BUILTIN U bitfield_extract_unsigned(T x, uint offset, uint count) {                                \
        return count == 0 ? 0 : (U)((Word)x << (BITS_OF(T) - offset - count)) >> (BITS_OF(T) - count); \
    }

#define BOTH_SIGNS(S, U, Word)                                                     \
    INTEGER(S, S, U, Word)                                                         \
    INTEGER(U, S, U, Word)                                                         \
    BUILTIN U add_sat(U x, U y) { return x + min(y, (U)~x); }                      \
    BUILTIN U sub_sat(U x, U y) { return x - min(x, y); }                          \
    BUILTIN S add_sat(S x, S y) {                                                  \
        S sum = (U)x + (U)y;                                                       \
        return (S)((sum ^ x) & (sum ^ y)) < 0 ? (S)((U)MAX_OF(S) + (x < 0)) : sum; \
    }                                                                              \
    BUILTIN S sub_sat(S x, S y) {                                                  \
        S rest = (U)x - (U)y;                                                      \
        return (S)((rest ^ x) & (x ^ y)) < 0 ? (S)((U)MAX_OF(S) + (x < 0)) : rest; \
    }
BOTH_SIGNS(char, uchar, uint)
BOTH_SIGNS(short, ushort, uint)
BOTH_SIGNS(int, uint, uint)
BOTH_SIGNS(long, ulong, ulong)

// For the types that have one of twice the size.
#define WIDENING(T, U, Wide)                                                                      \
    BUILTIN T mul_hi(T a, T b) { return (Wide)a * (Wide)b >> BITS_OF(T); }                        \
    BUILTIN T mad_sat(T a, T b, T c) { return convert_##T##_sat((Wide)((Wide)a * (Wide)b + c)); } \
    BUILTIN Wide upsample(T hi, U lo) { return (Wide)(U)hi << BITS_OF(T) | lo; }
WIDENING(char, uchar, short)
WIDENING(uchar, uchar, ushort)
WIDENING(short, ushort, int)
WIDENING(ushort, ushort, uint)
WIDENING(int, uint, long)
WIDENING(uint, uint, ulong)

BUILTIN ulong mul_hi(ulong a, ulong b) {
    ulong a_lo = (uint)a, a_hi = a >> 32, b_lo = (uint)b, b_hi = b >> 32;
    ulong first = a_hi * b_lo + (a_lo * b_lo >> 32);
    ulong second = a_lo * b_hi + (uint)first;
    return a_hi * b_hi + (first >> 32) + (second >> 32);
}

BUILTIN long mul_hi(long a, long b) { return mul_hi((ulong)a, (ulong)b) - (a >> 63 & b) - (b >> 63 & a); }

BUILTIN ulong mad_sat(ulong a, ulong b, ulong c) { return mul_hi(a, b) ? ULONG_MAX : add_sat(a * b, c); }

BUILTIN long mad_sat(long a, long b, long c) {
    ulong lo = (ulong)a * (ulong)b + c;
    long hi = mul_hi(a, b) + (c >> 63) + (lo < (ulong)c);
    return hi == (long)lo >> 63 ? (long)lo : hi < 0 ? LONG_MIN : LONG_MAX;
}

// Vulkan has no 24-bit multiplication, and the results agree wherever OpenCL defines one.
#define NARROW_MULTIPLY(T)                            \
    BUILTIN T mul24(T a, T b) { return (uint)a * b; } \
    BUILTIN T mad24(T a, T b, T c) { return (uint)a * b + c; }
NARROW_MULTIPLY(int)
NARROW_MULTIPLY(uint)

#define DOT_PRODUCT(T, A, B, signs)                                                             \
    BUILTIN T dot(A a, B b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }           \
    BUILTIN T dot_acc_sat(A a, B b, T sum) { return add_sat(dot(a, b), sum); }                  \
    BUILTIN T dot_4x8packed_##signs##_##T(uint a, uint b) { return dot(as_##A(a), as_##B(b)); } \
    BUILTIN T dot_acc_sat_4x8packed_##signs##_##T(uint a, uint b, T sum) {                      \
        return dot_acc_sat(as_##A(a), as_##B(b), sum);                                          \
    }
DOT_PRODUCT(uint, uchar4, uchar4, uu)
DOT_PRODUCT(int, char4, char4, ss)
DOT_PRODUCT(int, uchar4, char4, us)
DOT_PRODUCT(int, char4, uchar4, su)
