// The members of a packed struct have no alignment by their type, but their offsets in the array prove some.
// lowered 3: LoadElement
// lowered 3: StoreElement
// lowered 0: i8
typedef struct __attribute__((packed)) { long sum; int count; } Pair;

kernel void k(global long *a) {
    local Pair pairs[64];
    pairs[get_local_id(0)] = (Pair){a[0], a[1]};
    barrier(CLK_LOCAL_MEM_FENCE);
    *a = pairs[a[2]].sum + pairs[a[3]].count;
}
