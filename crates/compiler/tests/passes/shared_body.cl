// Three calls share one copy of the function. The arrays are copied in and out, so none of them stays in memory.
// inlined 3: call Function
// optimized 0: call Function
// optimized 1: udiv(
// lowered 0: Element
__attribute__((noinline)) void reduce(uint *pair, uint by) {
    pair[0] = pair[1] / by;
    pair[1] ^= by;
}

kernel void k(global uint *io) {
    uint a[2] = {io[0], io[1]}, b[2] = {io[2], io[3]};
    reduce(a, io[4]);
    reduce(b, a[0]);
    reduce(a, b[0]);
    io[0] = a[0] + a[1] + b[1];
}
