// A rotation is two shifts of pairs of words, and a division by a power of two is a product.
// lowered 2: , 9)
// lowered 0: , 23)
// lowered 0: fdiv
kernel void k(global ulong *a, global double *b) {
    ulong x = *a + 5;
    *a = x >> 41 | x << 23;
    *b /= 16;
}
