// The body appears eight times in the twin and once for the remainder. The twin works out no distance for its test.
// optimized 9: xor(
// optimized 1: sub(
kernel void k(global uint *values, uint first, uint end) {
    uint value = *values;
    for (uint i = first; i < end; i++)
        value = (value ^ i) * 5;
    *values = value;
}
