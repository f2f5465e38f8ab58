kernel void number(global float *values) {
    uint i = get_global_id(0);
    values[i] = i % 4093;
}

kernel void scale(global const float4 *input, global float4 *output, float factor) {
    size_t i = get_global_id(0);
    output[i] = input[i] * factor;
}

#define TILE 16

kernel void matrix_product(global const float *a, global const float *b, global float *product, int side) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int column = get_global_id(0), row = get_global_id(1), x = get_local_id(0), y = get_local_id(1);
    float sum = 0.0f;
    for (int start = 0; start < side; start += TILE) {
        a_tile[y][x] = a[row * side + start + x];
        b_tile[y][x] = b[(start + y) * side + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    product[row * side + column] = sum;
}

kernel void math(global const float *starts, global float *sums, int steps) {
    float start = starts[get_global_id(0)], sum = 0.0f;
    for (int i = 0; i < steps; i++) {
        float x = start + i * 0.03125f;
        sum += (sin(x) + exp(-x)) / sqrt(x + 1.0f);
    }
    sums[get_global_id(0)] = sum * 0.0625f;
}
