// Work-group collectives. They share one scratch array, so each ends with a barrier after its last read.

#include "prelude.h"

#include "collective.h"

HELPER void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }

#define BROADCAST(T)                                                                                             \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y, size_t z) {                                      \
        local T *slot = __clutch_scratch();                                                                      \
        if (group_rank() == (uint)((z * get_local_size(1) + y) * get_local_size(0) + x))                         \
            *slot = value;                                                                                       \
        meet();                                                                                                  \
        value = *slot;                                                                                           \
        meet();                                                                                                  \
        return value;                                                                                            \
    }                                                                                                            \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y) { return work_group_broadcast(value, x, y, 0); } \
    BUILTIN T work_group_broadcast(T value, size_t x) { return work_group_broadcast(value, x, 0, 0); }

// `kind` is Reduce, InclusiveScan or ExclusiveScan.
#define COLLECTIVE(T, op)                                                                                   \
    /* Each sub-group publishes its total, and then combines those that it needs. */                        \
    HELPER T by_sub_groups_##op(T value, int kind) {                                                        \
        local T *totals = __clutch_scratch();                                                               \
        uint lane = get_sub_group_local_id(), index = get_sub_group_id();                                   \
        T total = ACROSS_SUB_GROUP(op, Reduce, value), others = identity_##op(value);                       \
        if (lane == 0)                                                                                      \
            totals[index] = total;                                                                          \
        meet();                                                                                             \
        for (uint i = lane; i < (kind == Reduce ? get_num_sub_groups() : index); i += get_sub_group_size()) \
            others = combine_##op(others, totals[i]);                                                       \
        meet();                                                                                             \
        others = ACROSS_SUB_GROUP(op, Reduce, others);                                                      \
        return kind == Reduce ? others : combine_##op(others, ACROSS_SUB_GROUP(op, kind, value));           \
    }                                                                                                       \
    /* An inclusive scan whose reach doubles with each round. */                                            \
    HELPER T by_doubling_##op(T value, int kind) {                                                          \
        local T *sums = __clutch_scratch();                                                                 \
        uint rank = group_rank(), size = group_size();                                                      \
        sums[rank] = value;                                                                                 \
        meet();                                                                                             \
        for (uint reach = 1; reach < size; reach *= 2) {                                                    \
            if (rank >= reach)                                                                              \
                value = combine_##op(sums[rank - reach], value);                                            \
            meet();                                                                                         \
            sums[rank] = value;                                                                             \
            meet();                                                                                         \
        }                                                                                                   \
        if (kind == Reduce)                                                                                 \
            value = sums[size - 1];                                                                         \
        if (kind == ExclusiveScan)                                                                          \
            value = rank > 0 ? sums[rank - 1] : identity_##op(value);                                       \
        meet();                                                                                             \
        return value;                                                                                       \
    }                                                                                                       \
    FORM(T, op, work_group_reduce_##op, Reduce)                                                             \
    FORM(T, op, work_group_scan_inclusive_##op, InclusiveScan)                                              \
    FORM(T, op, work_group_scan_exclusive_##op, ExclusiveScan)

#define FORM(T, op, name, kind) \
    BUILTIN T name(T value) { return SUB_GROUP_SIZE ? by_sub_groups_##op(value, kind) : by_doubling_##op(value, kind); }

#define COLLECTIVES(T) BROADCAST(T) COLLECTIVE(T, add) COLLECTIVE(T, min) COLLECTIVE(T, max)
COLLECTIVES(int)
COLLECTIVES(uint)
COLLECTIVES(long)
COLLECTIVES(ulong)
EACH_REAL(COLLECTIVES)

BUILTIN int work_group_all(int predicate) { return work_group_reduce_min((int)(predicate != 0)); }
BUILTIN int work_group_any(int predicate) { return work_group_reduce_max((int)(predicate != 0)); }
