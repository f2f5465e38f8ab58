// Work-item functions, barriers, fences and address spaces.

#include "prelude.h"

#define QUERY(name, query) \
    BUILTIN size_t name(uint dimension) { return __clutch_work_item(query, dimension); }
QUERY(get_global_id, CLUTCH_GLOBAL_ID)
QUERY(get_local_id, CLUTCH_LOCAL_ID)
QUERY(get_group_id, CLUTCH_GROUP_ID)
QUERY(get_global_offset, CLUTCH_GLOBAL_OFFSET)
QUERY(get_global_size, CLUTCH_GLOBAL_SIZE)
QUERY(get_local_size, CLUTCH_LOCAL_SIZE)
QUERY(get_enqueued_local_size, CLUTCH_ENQUEUED_LOCAL_SIZE)
QUERY(get_num_groups, CLUTCH_NUM_GROUPS)

BUILTIN uint get_work_dim(void) { return __clutch_work_item(CLUTCH_WORK_DIM, 0); }
BUILTIN size_t get_local_linear_id(void) { return group_rank(); }

HELPER size_t position(uint dimension) { return get_global_id(dimension) - get_global_offset(dimension); }

BUILTIN size_t get_global_linear_id(void) {
    return (position(2) * get_global_size(1) + position(1)) * get_global_size(0) + position(0);
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    __clutch_barrier(memory_scope_work_group, flags, scope);
}
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { work_group_barrier(flags, memory_scope_work_group); }
BUILTIN void barrier(cl_mem_fence_flags flags) { work_group_barrier(flags); }

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    __clutch_fence(flags, order, scope);
}

// OpenCL 1 has no wider fence than these, so its programs use them to publish global memory to other work-groups.
HELPER void legacy_fence(cl_mem_fence_flags flags) {
    __clutch_fence(flags, memory_order_acq_rel,
                   flags & CLK_GLOBAL_MEM_FENCE ? memory_scope_device : memory_scope_work_group);
}
BUILTIN void mem_fence(cl_mem_fence_flags flags) { legacy_fence(flags); }
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { legacy_fence(flags); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { legacy_fence(flags); }

BUILTIN cl_mem_fence_flags get_fence(const void *pointer) {
    return __clutch_space(pointer) == CLUTCH_SPACE_LOCAL ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

// clang turns to_global and its kin into calls of these.
global void *__to_global(void *pointer) {
    return __clutch_space(pointer) == CLUTCH_SPACE_GLOBAL ? (global void *)pointer : (global void *)0;
}
local void *__to_local(void *pointer) {
    return __clutch_space(pointer) == CLUTCH_SPACE_LOCAL ? (local void *)pointer : (local void *)0;
}
private void *__to_private(void *pointer) {
    return __clutch_space(pointer) == CLUTCH_SPACE_PRIVATE ? (private void *)pointer : (private void *)0;
}
