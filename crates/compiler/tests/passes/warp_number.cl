// A loop with a barrier gets its bound from the group's id, where that says the same.
// optimized 0: WorkgroupId
// lowered 1: WorkgroupId
// lowered 1: select
kernel void k(global const int *counts, global int *out) {
    for (int i = 0; i < counts[get_global_id(0) / 32]; i++) {
        out[get_global_id(0)] += i;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
