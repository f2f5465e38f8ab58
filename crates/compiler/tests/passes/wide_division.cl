// The first division is known to fit in 32 bits. The second finds out as it runs, and the third multiplies.
// lowered 2: i32 = udiv
// lowered 1: i64 = udiv
// lowered 0: urem
kernel void k(global ulong *a, int width) {
    a[0] = get_global_id(0) / get_global_size(1);
    a[1] = get_global_id(0) / width;
    a[2] %= 1000003;
}
