kernel void reduce(global const uint *values, global uint *sums, uint count) {
    local uint partial[256];
    uint me = get_local_id(0), sum = 0;
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        sum += values[i];
    partial[me] = sum;
    for (uint distance = get_local_size(0) / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < distance)
            partial[me] += partial[me + distance];
    }
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}
