// A chain of short branches becomes selects.
// optimized 0: branch
kernel void k(global uint *io) {
    uint a = io[0], b = io[1], by = io[2] & 3, aligned = b;
    if (by == 1) aligned = a << 24 | b >> 8;
    else if (by == 2) aligned = a << 16 | b >> 16;
    else if (by == 3) aligned = a << 8 | b >> 24;
    io[0] = aligned;
}
