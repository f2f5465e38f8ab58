// Each tile is an array of floats of its own, indexed with no shift, mask or 64-bit arithmetic.
// lowered 2: f32 = call LoadElement { array: 1
// lowered 1: f32 = call LoadElement { array: 0
// lowered 0: shr(
// lowered 0: and(
// lowered 0: trunc(
kernel void k(global float *a) {
    local float rows[16][17], columns[16][16];
    size_t x = get_local_id(0), y = get_local_id(1);
    rows[y][x] = columns[x][y] = *a;
    barrier(CLK_LOCAL_MEM_FENCE);
    *a = rows[x][y] + rows[x][y + 1] * columns[y][x];
}
