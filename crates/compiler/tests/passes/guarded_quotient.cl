// A division stays behind the test of its divisor, so each of the loop's five copies has its own.
// optimized 5: udiv(
kernel void k(global uint *counts, uint length, uint total, uint parts) {
    uint sum = 0;
    for (uint i = 1; i < length; i++)
        if (parts)
            sum += counts[i] + total / parts;
    counts[0] = sum;
}
