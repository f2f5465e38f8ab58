// Words that are read by bytes go round the loop as words.
// optimized 0: : i8, 
// optimized 0: slot
kernel void k(global ulong *a, global uchar *bytes, int rounds) {
    ulong state[2] = {a[0], a[1]};
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < 16; i++)
            bytes[16 * round + i] = ((uchar *)state)[i ^ 7];
        state[0] += state[1];
        state[1] *= state[0];
    }
}
