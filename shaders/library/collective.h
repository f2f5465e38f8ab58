// The operations that sub-groups and work-groups reduce and scan with. For each `op` and type there are
// combine_op(a, b), identity_op(any value) and opcode_op(any value).

#define OPERATION(T, op, expression, identity, opcode)     \
    HELPER T combine_##op(T a, T b) { return expression; } \
    HELPER T identity_##op(T type) { return identity; }    \
    HELPER int opcode_##op(T type) { return opcode; }

#define INTEGER_OPERATIONS(T)                                                                                \
    OPERATION(T, add, a + b, 0, OpGroupNonUniformIAdd)                                                       \
    OPERATION(T, mul, a * b, 1, OpGroupNonUniformIMul)                                                       \
    OPERATION(T, min, min(a, b), (T)MAX_OF(T), IS_SIGNED(T) ? OpGroupNonUniformSMin : OpGroupNonUniformUMin) \
    OPERATION(T, max, max(a, b), (T)MIN_OF(T), IS_SIGNED(T) ? OpGroupNonUniformSMax : OpGroupNonUniformUMax) \
    OPERATION(T, and, a & b, (T)-1, OpGroupNonUniformBitwiseAnd)                                             \
    OPERATION(T, or, a | b, 0, OpGroupNonUniformBitwiseOr)                                                   \
    OPERATION(T, xor, a ^ b, 0, OpGroupNonUniformBitwiseXor)
EACH_INTEGER(INTEGER_OPERATIONS)

#define REAL_OPERATIONS(T)                                         \
    OPERATION(T, add, a + b, 0, OpGroupNonUniformFAdd)             \
    OPERATION(T, mul, a * b, 1, OpGroupNonUniformFMul)             \
    OPERATION(T, min, fmin(a, b), INFINITY, OpGroupNonUniformFMin) \
    OPERATION(T, max, fmax(a, b), -INFINITY, OpGroupNonUniformFMax)
EACH_REAL(REAL_OPERATIONS)

// A Reduce, InclusiveScan or ExclusiveScan over the active work-items of the sub-group.
#define ACROSS_SUB_GROUP(op, kind, value) __clutch_sub_group_reduce(opcode_##op(value), kind, value, 0)
