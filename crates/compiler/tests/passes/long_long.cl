// A 128-bit literal costs nothing when the result is cut to 64 bits.
// lowered 2: mul(
// lowered 0: branch
kernel void k(global ulong *state) {
    size_t id = get_global_id(0);
    state[id] = (state[id] * 6364136223846793005ULL + 1ULL) & 0xffffffffffULL;
}
