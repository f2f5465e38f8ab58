// What every file of the library starts with.
//
// Element-wise built-ins are defined for scalars only, and those that take a pointer for the generic address space
// only: the compiler derives the other overloads. docs/built-ins.md has the rules.
#ifndef CLUTCH_PRELUDE_H
#define CLUTCH_PRELUDE_H

#include "primitives.h"

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#pragma OPENCL EXTENSION cl_khr_gl_msaa_sharing : enable

// Error-free sums and products depend on each operator rounding by itself.
#pragma OPENCL FP_CONTRACT OFF

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable))

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

#define SOFTWARE __clutch_fact(CLUTCH_FACT_SOFTWARE)
#define SUB_GROUP_SIZE __clutch_fact(CLUTCH_FACT_SUB_GROUP_SIZE)

#define BITS_OF(T) (8 * (int)sizeof(T))
#define IS_SIGNED(T) ((T)-1 < 0)
#define MAX_OF(T) (ULONG_MAX >> (64 - BITS_OF(T) + IS_SIGNED(T)))
#define MIN_OF(T) (IS_SIGNED(T) ? -(long)(MAX_OF(T) & LONG_MAX) - 1 : 0)

// Each of these expands M once for each type or width, which comes before the other arguments.
#define EACH_SIGNED(M, ...) M(char, ##__VA_ARGS__) M(short, ##__VA_ARGS__) M(int, ##__VA_ARGS__) M(long, ##__VA_ARGS__)
#define EACH_UNSIGNED(M, ...) \
    M(uchar, ##__VA_ARGS__) M(ushort, ##__VA_ARGS__) M(uint, ##__VA_ARGS__) M(ulong, ##__VA_ARGS__)
#define EACH_INTEGER(M, ...) EACH_SIGNED(M, ##__VA_ARGS__) EACH_UNSIGNED(M, ##__VA_ARGS__)
#define EACH_REAL(M, ...) M(half, ##__VA_ARGS__) M(float, ##__VA_ARGS__) M(double, ##__VA_ARGS__)
#define EACH_SCALAR(M, ...) EACH_INTEGER(M, ##__VA_ARGS__) EACH_REAL(M, ##__VA_ARGS__)
#define EACH_EVEN_WIDTH(M, ...) M(2, ##__VA_ARGS__) M(4, ##__VA_ARGS__) M(8, ##__VA_ARGS__) M(16, ##__VA_ARGS__)
#define EACH_WIDTH(M, ...) M(3, ##__VA_ARGS__) EACH_EVEN_WIDTH(M, ##__VA_ARGS__)

// M(0), M(1) and so on, for each lane of a vector.
#define LANES_2(M) M(0), M(1)
#define LANES_3(M) LANES_2(M), M(2)
#define LANES_4(M) LANES_3(M), M(3)
#define LANES_8(M) LANES_4(M), M(4), M(5), M(6), M(7)
#define LANES_16(M) LANES_8(M), M(8), M(9), M(10), M(11), M(12), M(13), M(14), M(15)

// The GLSL.std.450 instructions in use.
enum {
    RoundEven = 2,
    Trunc = 3,
    FAbs = 4,
    Floor = 8,
    Ceil = 9,
    Sin = 13,
    Cos = 14,
    Exp2 = 29,
    Log2 = 30,
    Sqrt = 31,
    InverseSqrt = 32,
    FMin = 37,
    FMax = 40,
    Fma = 50,
    FindILsb = 73,
    FindUMsb = 75,
    NMin = 79,
    NMax = 80,
};

// The core SPIR-V instructions in use.
enum {
    OpBitReverse = 204,
    OpBitCount = 205,
    OpAtomicLoad = 227,
    OpAtomicStore = 228,
    OpAtomicExchange = 229,
    OpAtomicCompareExchange = 230,
    OpAtomicIAdd = 234,
    OpAtomicISub = 235,
    OpAtomicSMin = 236,
    OpAtomicUMin = 237,
    OpAtomicSMax = 238,
    OpAtomicUMax = 239,
    OpAtomicAnd = 240,
    OpAtomicOr = 241,
    OpAtomicXor = 242,
    OpGroupNonUniformShuffle = 345,
    OpGroupNonUniformShuffleXor = 346,
    OpGroupNonUniformShuffleUp = 347,
    OpGroupNonUniformShuffleDown = 348,
    OpGroupNonUniformIAdd = 349,
    OpGroupNonUniformFAdd = 350,
    OpGroupNonUniformIMul = 351,
    OpGroupNonUniformFMul = 352,
    OpGroupNonUniformSMin = 353,
    OpGroupNonUniformUMin = 354,
    OpGroupNonUniformFMin = 355,
    OpGroupNonUniformSMax = 356,
    OpGroupNonUniformUMax = 357,
    OpGroupNonUniformFMax = 358,
    OpGroupNonUniformBitwiseAnd = 359,
    OpGroupNonUniformBitwiseOr = 360,
    OpGroupNonUniformBitwiseXor = 361,
    OpAtomicFMinEXT = 5614,
    OpAtomicFMaxEXT = 5615,
    OpAtomicFAddEXT = 6035,
};

// SPIR-V's group operations.
enum { Reduce, InclusiveScan, ExclusiveScan };

// The division operator of users' programs, by default and under -cl-fp32-correctly-rounded-divide-sqrt. Inside the
// library, `/` is Vulkan's instruction.
BUILTIN half __clutch_divide(half a, half b);
BUILTIN float __clutch_divide(float a, float b);
BUILTIN double __clutch_divide(double a, double b);

// The number of work-items in this group, and this one's place among them.
HELPER uint group_size(void) { return (uint)get_local_size(0) * (uint)get_local_size(1) * (uint)get_local_size(2); }
HELPER uint group_rank(void) { return __clutch_work_item(CLUTCH_LOCAL_LINEAR_ID, 0); }

#endif
