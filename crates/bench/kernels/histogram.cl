// A work-group has as many items as there are bins.
kernel void histogram(global const uchar4 *bytes, global uint *bins, uint count) {
    local uint ours[256];
    ours[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0)) {
        uchar4 four = bytes[i];
        atomic_inc(&ours[four.x]);
        atomic_inc(&ours[four.y]);
        atomic_inc(&ours[four.z]);
        atomic_inc(&ours[four.w]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[get_local_id(0)], ours[get_local_id(0)]);
}
