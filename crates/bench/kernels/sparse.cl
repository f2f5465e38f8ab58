// The matrix is in compressed rows: row r has the entries from starts[r] to starts[r + 1].
kernel void multiply(global const uint *starts, global const uint *columns, global const float *values,
                     global const float *vector, global float *output) {
    uint row = get_global_id(0);
    float sum = 0.0f;
    for (uint entry = starts[row]; entry < starts[row + 1]; entry++)
        sum += values[entry] * vector[columns[entry]];
    output[row] = sum;
}
