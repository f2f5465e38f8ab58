// The bound is loaded once, and the loop's body appears four times in the twin and once for the remainder.
// optimized 5: fadd
// optimized 2: i32 = load
kernel void k(global const uint *starts, global float *values) {
    float sum = 0;
    for (uint i = starts[0]; i < starts[1]; i++)
        sum += values[i];
    *values = sum;
}
