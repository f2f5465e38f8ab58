// A loop that counts with a pointer is unrolled too, which moves the array into registers.
// lowered 0: Element
kernel void k(global int *io) {
    int values[4] = {io[0], io[1], io[2], io[3]}, product = 1;
    for (int *at = values; at != values + 4; at++)
        product *= *at;
    io[0] = product;
}
