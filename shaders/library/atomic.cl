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
