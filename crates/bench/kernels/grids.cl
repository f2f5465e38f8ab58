kernel void stencil(global const float *input, global float *output, int side) {
    int x = get_global_id(0), y = get_global_id(1), last = side - 1;
    float around = input[y * side + max(x - 1, 0)] + input[y * side + min(x + 1, last)]
        + input[max(y - 1, 0) * side + x] + input[min(y + 1, last) * side + x];
    output[y * side + x] = 0.5f * input[y * side + x] + 0.125f * around;
}

#define TILE 16

kernel void transpose(global const float *input, global float *output, int side) {
    // The extra column spreads a tile's columns over the memory banks.
    local float tile[TILE][TILE + 1];
    int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    tile[y][x] = input[(top + y) * side + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    output[(left + y) * side + top + x] = tile[x][y];
}
