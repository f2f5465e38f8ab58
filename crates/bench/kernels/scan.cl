#define GROUP 256

// Inclusive sums within each work-group, and each group's total.
kernel void scan_groups(global const uint *values, global uint *sums, global uint *totals) {
    local uint partial[2][GROUP];
    uint me = get_local_id(0), side = 0, sum = values[get_global_id(0)];
    for (uint distance = 1; distance < GROUP; distance *= 2) {
        partial[side][me] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me >= distance)
            sum += partial[side][me - distance];
        side ^= 1;
    }
    sums[get_global_id(0)] = sum;
    if (me == GROUP - 1)
        totals[get_group_id(0)] = sum;
}

kernel void add_totals(global uint *sums, global const uint *totals) {
    if (get_group_id(0) > 0)
        sums[get_global_id(0)] += totals[get_group_id(0) - 1];
}
