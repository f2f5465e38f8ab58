// The first loop is too long to unroll unasked, and the second is short enough but forbids it.
// optimized 200: xor(
// optimized 1: unroll never
kernel void k(global uint *a) {
    uint x = *a;
#pragma unroll
    for (int i = 1; i <= 200; i++)
        x = x * x ^ i;
#pragma unroll 1
    for (int i = 0; i < 2; i++)
        x *= x;
    *a = x;
}
