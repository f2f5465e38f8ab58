// The first division is known to fit in 32 bits. The second finds out as it runs.
// lowered 2: i32 = udiv
// lowered 1: i64 = udiv
kernel void k(global ulong *a, int width) {
    a[0] = get_global_id(0) / get_global_size(1);
    a[1] = get_global_id(0) / width;
}
