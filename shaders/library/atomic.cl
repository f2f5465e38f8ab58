// The atomic functions of OpenCL 1, and those modelled on C11.

#include "prelude.h"

// Each type's atomics are those of the unsigned integer of its size.
#define ON_BITS(T, U)                                                                               \
    HELPER T apply(volatile void *p, int opcode, T value, T comparator, int order, int scope) {     \
        return as_##T(__clutch_atomic(p, opcode, as_##U(value), as_##U(comparator), order, scope)); \
    }
ON_BITS(int, uint)
ON_BITS(uint, uint)
ON_BITS(float, uint)
ON_BITS(long, ulong)
ON_BITS(ulong, ulong)
ON_BITS(double, ulong)

#define MIN_OPCODE(T) (IS_SIGNED(T) ? OpAtomicSMin : OpAtomicUMin)
#define MAX_OPCODE(T) (IS_SIGNED(T) ? OpAtomicSMax : OpAtomicUMax)

#define LEGACY_UPDATE(name, T, opcode)                                                    \
    BUILTIN T name(volatile T *p, T value) {                                              \
        return apply(p, opcode, value, value, memory_order_relaxed, memory_scope_device); \
    }

#define LEGACY(prefix, T)                                                                                     \
    LEGACY_UPDATE(prefix##_add, T, OpAtomicIAdd)                                                              \
    LEGACY_UPDATE(prefix##_sub, T, OpAtomicISub)                                                              \
    LEGACY_UPDATE(prefix##_xchg, T, OpAtomicExchange)                                                         \
    LEGACY_UPDATE(prefix##_min, T, MIN_OPCODE(T))                                                             \
    LEGACY_UPDATE(prefix##_max, T, MAX_OPCODE(T))                                                             \
    LEGACY_UPDATE(prefix##_and, T, OpAtomicAnd)                                                               \
    LEGACY_UPDATE(prefix##_or, T, OpAtomicOr)                                                                 \
    LEGACY_UPDATE(prefix##_xor, T, OpAtomicXor)                                                               \
    BUILTIN T prefix##_inc(volatile T *p) { return prefix##_add(p, (T)1); }                                   \
    BUILTIN T prefix##_dec(volatile T *p) { return prefix##_sub(p, (T)1); }                                   \
    BUILTIN T prefix##_cmpxchg(volatile T *p, T expected, T value) {                                          \
        return apply(p, OpAtomicCompareExchange, value, expected, memory_order_relaxed, memory_scope_device); \
    }
LEGACY(atomic, int)
LEGACY(atomic, uint)
LEGACY(atom, int)
LEGACY(atom, uint)
LEGACY(atom, long)
LEGACY(atom, ulong)
LEGACY_UPDATE(atomic_xchg, float, OpAtomicExchange)

#define UNPACK(...) __VA_ARGS__

// Defines the three forms of a function: with an order and a scope, with an order, and with neither.
#define FORMS(Result, name, parameters, expression)                                             \
    BUILTIN Result name##_explicit(UNPACK parameters, memory_order order, memory_scope scope) { \
        return (Result)(expression);                                                            \
    }                                                                                           \
    BUILTIN Result name##_explicit(UNPACK parameters, memory_order order) {                     \
        const memory_scope scope = memory_scope_device;                                         \
        return (Result)(expression);                                                            \
    }                                                                                           \
    BUILTIN Result name(UNPACK parameters) {                                                    \
        const memory_order order = memory_order_seq_cst;                                        \
        const memory_scope scope = memory_scope_device;                                         \
        return (Result)(expression);                                                            \
    }

#define UPDATE(name, T, Operand, opcode) \
    FORMS(T, name, (volatile atomic_##T * p, Operand value), apply(p, opcode, (T)value, (T)value, order, scope))

// The order on failure may be no stronger than that on success, so the latter serves for both.
#define COMPARE_EXCHANGE(name, T, U)                                                                            \
    BUILTIN bool name##_explicit(volatile atomic_##T *p, T *expected, T value, memory_order success,            \
                                 memory_order failure, memory_scope scope) {                                    \
        T comparator = *expected, found = apply(p, OpAtomicCompareExchange, value, comparator, success, scope); \
        if (as_##U(found) == as_##U(comparator))                                                                \
            return true;                                                                                        \
        *expected = found;                                                                                      \
        return false;                                                                                           \
    }                                                                                                           \
    BUILTIN bool name##_explicit(volatile atomic_##T *p, T *expected, T value, memory_order success,            \
                                 memory_order failure) {                                                        \
        return name##_explicit(p, expected, value, success, failure, memory_scope_device);                      \
    }                                                                                                           \
    BUILTIN bool name(volatile atomic_##T *p, T *expected, T value) {                                           \
        return name##_explicit(p, expected, value, memory_order_seq_cst, memory_order_seq_cst);                 \
    }

#define ANY_TYPE(T, U)                                                                                                 \
    BUILTIN void atomic_init(volatile atomic_##T *p, T value) { *(volatile T *)p = value; }                            \
    FORMS(T, atomic_load, (volatile atomic_##T * p), apply(p, OpAtomicLoad, (T)0, (T)0, order, scope))                 \
    FORMS(void, atomic_store, (volatile atomic_##T * p, T value), apply(p, OpAtomicStore, value, value, order, scope)) \
    UPDATE(atomic_exchange, T, T, OpAtomicExchange)                                                                    \
    COMPARE_EXCHANGE(atomic_compare_exchange_strong, T, U)                                                             \
    COMPARE_EXCHANGE(atomic_compare_exchange_weak, T, U)

#define INTEGER(T, U)                             \
    ANY_TYPE(T, U)                                \
    UPDATE(atomic_fetch_add, T, T, OpAtomicIAdd)  \
    UPDATE(atomic_fetch_sub, T, T, OpAtomicISub)  \
    UPDATE(atomic_fetch_min, T, T, MIN_OPCODE(T)) \
    UPDATE(atomic_fetch_max, T, T, MAX_OPCODE(T)) \
    UPDATE(atomic_fetch_and, T, T, OpAtomicAnd)   \
    UPDATE(atomic_fetch_or, T, T, OpAtomicOr)     \
    UPDATE(atomic_fetch_xor, T, T, OpAtomicXor)
INTEGER(int, uint)
INTEGER(uint, uint)
INTEGER(long, ulong)
INTEGER(ulong, ulong)
ANY_TYPE(float, uint)
ANY_TYPE(double, ulong)

// atomic_uintptr_t with a ptrdiff_t.
UPDATE(atomic_fetch_add, ulong, long, OpAtomicIAdd)
UPDATE(atomic_fetch_sub, ulong, long, OpAtomicISub)

FORMS(bool, atomic_flag_test_and_set, (volatile atomic_flag * p), apply(p, OpAtomicExchange, 1, 1, order, scope))
FORMS(void, atomic_flag_clear, (volatile atomic_flag * p), apply(p, OpAtomicStore, 0, 0, order, scope))

// cl_ext_float_atomics. The compiler calls __clutch_update_T for SPIR-V's and LLVM's instructions too.

// The result of an update. Minima and maxima go by the bits, so they are exact on a device that flushes subnormals:
// with its magnitude inverted if it is negative, a float orders as the signed integer S does.
#define UPDATED(T, S)                                                                                   \
    HELPER S rank(T x) { return as_##S(x) < 0 ? as_##S(x) ^ (S)MAX_OF(S) : as_##S(x); }                 \
    HELPER T updated(int opcode, T old, T value) {                                                      \
        if (opcode != OpAtomicFMinEXT && opcode != OpAtomicFMaxEXT)                                     \
            return opcode == OpAtomicFAddEXT ? old + value : value;                                     \
        bool is_beyond = opcode == OpAtomicFMinEXT ? rank(value) < rank(old) : rank(value) > rank(old); \
        return isnan(old) || (is_beyond && !isnan(value)) ? value : old;                                \
    }
UPDATED(half, short)
UPDATED(float, int)
UPDATED(double, long)

HELPER bool has_instruction(bool is_double, int opcode, bool is_local) {
    return __clutch_fact(CLUTCH_FACT_FLOAT_ATOMICS) >> (4 * is_double + 2 * (opcode != OpAtomicFAddEXT) + is_local) & 1;
}

// Without an instruction, it tries again until nothing has come between its read and its write.
#define FLOAT_UPDATE(T, U)                                                                                   \
    T __clutch_update_##T(volatile void *p, int opcode, T value, int order, int scope) {                     \
        bool is_local = __clutch_space((const void *)p) == CLUTCH_SPACE_LOCAL;                               \
        if (has_instruction(sizeof(T) == 8, opcode, true) && is_local)                                       \
            return __clutch_atomic((volatile local void *)p, opcode, value, value, order, scope);            \
        if (has_instruction(sizeof(T) == 8, opcode, false) && !is_local)                                     \
            return __clutch_atomic((volatile global void *)p, opcode, value, value, order, scope);           \
        U expected, found = apply(p, OpAtomicLoad, (U)0, (U)0, memory_order_relaxed, scope);                 \
        do {                                                                                                 \
            expected = found;                                                                                \
            T changed = updated(opcode, as_##T(expected), value);                                            \
            found = apply(p, OpAtomicCompareExchange, as_##U(changed), expected, order, scope);              \
        } while (found != expected);                                                                         \
        return as_##T(found);                                                                                \
    }
FLOAT_UPDATE(float, uint)
FLOAT_UPDATE(double, ulong)

// Vulkan has no comparison of 16 bits, so this works on the word that the half lies in. It loads, stores and exchanges
// too.
half __clutch_update_half(volatile void *p, int opcode, half value, int order, int scope) {
    uint offset = (uintptr_t)p & 2, shift = 8 * offset;
    volatile char *word = (volatile char *)p - offset;
    uint expected, found = apply(word, OpAtomicLoad, 0u, 0u, opcode == OpAtomicLoad ? order : memory_order_relaxed, scope);
    if (opcode != OpAtomicLoad) {
        do {
            expected = found;
            half changed = updated(opcode, as_half((ushort)(expected >> shift)), value);
            uint merged = (expected & ~(0xffffu << shift)) | (uint)as_ushort(changed) << shift;
            found = apply(word, OpAtomicCompareExchange, merged, expected, order, scope);
        } while (found != expected);
    }
    return as_half((ushort)(found >> shift));
}

#define FLOAT_FORMS(Result, name, T, opcode, operand) \
    FORMS(Result, name, (volatile atomic_##T * p, T value), __clutch_update_##T(p, opcode, operand, order, scope))

#define FLOAT_ARITHMETIC(T)                                      \
    FLOAT_FORMS(T, atomic_fetch_add, T, OpAtomicFAddEXT, value)  \
    FLOAT_FORMS(T, atomic_fetch_sub, T, OpAtomicFAddEXT, -value) \
    FLOAT_FORMS(T, atomic_fetch_min, T, OpAtomicFMinEXT, value)  \
    FLOAT_FORMS(T, atomic_fetch_max, T, OpAtomicFMaxEXT, value)
EACH_REAL(FLOAT_ARITHMETIC)

FORMS(half, atomic_load, (volatile atomic_half * p), __clutch_update_half(p, OpAtomicLoad, 0, order, scope))
FLOAT_FORMS(void, atomic_store, half, OpAtomicStore, value)
FLOAT_FORMS(half, atomic_exchange, half, OpAtomicExchange, value)
