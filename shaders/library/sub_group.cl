// Sub-group functions and their extensions. Every sub-group of a work-group is full but the last.

#include "prelude.h"

#include "collective.h"

BUILTIN uint get_max_sub_group_size(void) { return SUB_GROUP_SIZE; }
BUILTIN uint get_sub_group_id(void) { return __clutch_work_item(CLUTCH_SUB_GROUP_ID, 0); }
BUILTIN uint get_sub_group_local_id(void) { return __clutch_work_item(CLUTCH_SUB_GROUP_LOCAL_ID, 0); }
BUILTIN uint get_num_sub_groups(void) { return (group_size() + SUB_GROUP_SIZE - 1) / SUB_GROUP_SIZE; }
BUILTIN uint get_sub_group_size(void) {
    return min(SUB_GROUP_SIZE, group_size() - get_sub_group_id() * SUB_GROUP_SIZE);
}

BUILTIN uint get_enqueued_num_sub_groups(void) {
    uint size = get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2);
    return (size + SUB_GROUP_SIZE - 1) / SUB_GROUP_SIZE;
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    __clutch_barrier(memory_scope_sub_group, flags, scope);
}
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { sub_group_barrier(flags, memory_scope_sub_group); }

// A mask of the first `count` lanes. Words past the sub-group's size fold to zero.
HELPER uint word_below(int count, int first) {
    return first >= SUB_GROUP_SIZE || count <= first ? 0 : UINT_MAX >> (32 - min(count - first, 32));
}
HELPER uint4 lanes_below(uint count) {
    return (uint4)(word_below(count, 0), word_below(count, 32), word_below(count, 64), word_below(count, 96));
}

HELPER uint lane_count(uint4 mask) { return popcount(mask.x) + popcount(mask.y) + popcount(mask.z) + popcount(mask.w); }
HELPER uint4 possible(uint4 mask) { return mask & lanes_below(SUB_GROUP_SIZE); }
HELPER uint4 active_lanes(void) { return possible(__clutch_sub_group_ballot(true)); }

BUILTIN uint4 get_sub_group_lt_mask(void) { return lanes_below(get_sub_group_local_id()); }
BUILTIN uint4 get_sub_group_le_mask(void) { return lanes_below(get_sub_group_local_id() + 1); }
BUILTIN uint4 get_sub_group_eq_mask(void) { return get_sub_group_le_mask() ^ get_sub_group_lt_mask(); }
BUILTIN uint4 get_sub_group_ge_mask(void) { return possible(~get_sub_group_lt_mask()); }
BUILTIN uint4 get_sub_group_gt_mask(void) { return possible(~get_sub_group_le_mask()); }

BUILTIN uint4 sub_group_ballot(int predicate) { return possible(__clutch_sub_group_ballot(predicate != 0)); }
BUILTIN int sub_group_ballot_bit_extract(uint4 mask, uint lane) { return mask[lane / 32] >> lane & 1; }
BUILTIN int sub_group_inverse_ballot(uint4 mask) {
    return sub_group_ballot_bit_extract(mask, get_sub_group_local_id());
}
BUILTIN uint sub_group_ballot_bit_count(uint4 mask) { return lane_count(possible(mask)); }
BUILTIN uint sub_group_ballot_inclusive_scan(uint4 mask) { return lane_count(mask & get_sub_group_le_mask()); }
BUILTIN uint sub_group_ballot_exclusive_scan(uint4 mask) { return lane_count(mask & get_sub_group_lt_mask()); }

HELPER uint first_lane(uint4 m) { return m.x ? ctz(m.x) : m.y ? 32 + ctz(m.y) : m.z ? 64 + ctz(m.z) : 96 + ctz(m.w); }
HELPER uint last_lane(uint4 m) {
    return m.w ? 127 - clz(m.w) : m.z ? 95 - clz(m.z) : m.y ? 63 - clz(m.y) : 31 - clz(m.x);
}

BUILTIN uint sub_group_ballot_find_lsb(uint4 mask) { return first_lane(possible(mask)); }
BUILTIN uint sub_group_ballot_find_msb(uint4 mask) { return last_lane(possible(mask)); }

BUILTIN int sub_group_elect(void) { return get_sub_group_local_id() == first_lane(active_lanes()); }

BUILTIN int sub_group_non_uniform_any(int predicate) {
    uint4 mask = sub_group_ballot(predicate);
    return (mask.x | mask.y | mask.z | mask.w) != 0;
}
BUILTIN int sub_group_non_uniform_all(int predicate) { return !sub_group_non_uniform_any(!predicate); }
BUILTIN int sub_group_any(int predicate) { return sub_group_non_uniform_any(predicate); }
BUILTIN int sub_group_all(int predicate) { return sub_group_non_uniform_all(predicate); }

#define SHUFFLE(T, name, opcode) \
    BUILTIN T name(T value, uint lane) { return __clutch_sub_group_shuffle(opcode, value, lane); }

#define EXCHANGES(T)                                                                                              \
    SHUFFLE(T, sub_group_shuffle, OpGroupNonUniformShuffle)                                                       \
    SHUFFLE(T, sub_group_shuffle_xor, OpGroupNonUniformShuffleXor)                                                \
    SHUFFLE(T, sub_group_shuffle_up, OpGroupNonUniformShuffleUp)                                                  \
    SHUFFLE(T, sub_group_shuffle_down, OpGroupNonUniformShuffleDown)                                              \
    SHUFFLE(T, sub_group_broadcast, OpGroupNonUniformShuffle)                                                     \
    SHUFFLE(T, sub_group_non_uniform_broadcast, OpGroupNonUniformShuffle)                                         \
    BUILTIN T sub_group_broadcast_first(T value) { return sub_group_shuffle(value, first_lane(active_lanes())); } \
    BUILTIN int sub_group_non_uniform_all_equal(T value) {                                                        \
        return sub_group_non_uniform_all(value == sub_group_broadcast_first(value));                              \
    }                                                                                                             \
    BUILTIN T sub_group_clustered_rotate(T value, int delta, uint size) {                                         \
        uint lane = get_sub_group_local_id();                                                                     \
        return sub_group_shuffle(value, (lane & -size) | ((lane + delta) & (size - 1)));                          \
    }                                                                                                             \
    BUILTIN T sub_group_rotate(T value, int delta) { return sub_group_clustered_rotate(value, delta, SUB_GROUP_SIZE); }
EACH_SCALAR(EXCHANGES)

#define SCANS(T, prefix, op)                                                                               \
    BUILTIN T prefix##_reduce_##op(T value) { return ACROSS_SUB_GROUP(op, Reduce, value); }                \
    BUILTIN T prefix##_scan_inclusive_##op(T value) { return ACROSS_SUB_GROUP(op, InclusiveScan, value); } \
    BUILTIN T prefix##_scan_exclusive_##op(T value) { return ACROSS_SUB_GROUP(op, ExclusiveScan, value); }

// Vulkan's clustered operations are optional, so shuffles stand in: a butterfly when every lane takes part, and
// otherwise a visit to each lane of the cluster.
#define NON_UNIFORM(T, op)                                                       \
    SCANS(T, sub_group_non_uniform, op)                                          \
    BUILTIN T sub_group_clustered_reduce_##op(T value, uint size) {              \
        uint4 active = active_lanes();                                           \
        if (lane_count(active) == SUB_GROUP_SIZE) {                              \
            for (uint step = 1; step < size; step *= 2)                          \
                value = combine_##op(value, sub_group_shuffle_xor(value, step)); \
            return value;                                                        \
        }                                                                        \
        T result = identity_##op(value);                                         \
        for (uint i = 0; i < size; i++) {                                        \
            uint lane = (get_sub_group_local_id() & -size) + i;                  \
            T other = sub_group_shuffle(value, lane);                            \
            if (sub_group_ballot_bit_extract(active, lane))                      \
                result = combine_##op(result, other);                            \
        }                                                                        \
        return result;                                                           \
    }

EACH_SCALAR(SCANS, sub_group, add)
EACH_SCALAR(SCANS, sub_group, min)
EACH_SCALAR(SCANS, sub_group, max)
EACH_SCALAR(NON_UNIFORM, add)
EACH_SCALAR(NON_UNIFORM, mul)
EACH_SCALAR(NON_UNIFORM, min)
EACH_SCALAR(NON_UNIFORM, max)
EACH_INTEGER(NON_UNIFORM, and)
EACH_INTEGER(NON_UNIFORM, or)
EACH_INTEGER(NON_UNIFORM, xor)

#define LOGICAL_SCAN(name, op) \
    BUILTIN int name##_logical_##op(int predicate) { return name##_##op((int)(predicate != 0)) & 1; }

#define LOGICAL(op)                                                                 \
    LOGICAL_SCAN(sub_group_non_uniform_reduce, op)                                  \
    LOGICAL_SCAN(sub_group_non_uniform_scan_inclusive, op)                          \
    LOGICAL_SCAN(sub_group_non_uniform_scan_exclusive, op)                          \
    BUILTIN int sub_group_clustered_reduce_logical_##op(int predicate, uint size) { \
        return sub_group_clustered_reduce_##op((int)(predicate != 0), size);        \
    }
LOGICAL(and)
LOGICAL(or)
LOGICAL(xor)
