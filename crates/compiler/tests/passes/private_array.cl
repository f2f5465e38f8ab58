// Nested loops over a private array unroll, and the array ends in registers.
// inlined 1: 64 bytes
// optimized 0: slot
// optimized 16: fmuladd
kernel void k(global float *a, int n) {
    float sums[4][4] = {0};
    for (int t = 0; t < n; t++)
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 4; j++)
                sums[i][j] += a[t + i] * a[t + n + j];
    for (int i = 0; i < 16; i++)
        a[i] = sums[i / 4][i % 4];
}
