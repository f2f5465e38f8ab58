// Neighbouring items leave the loop at very different times.
kernel void collatz(global uint *lengths) {
    uint count = 1;
    for (ulong n = get_global_id(0) + 1; n > 1; count++)
        n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    lengths[get_global_id(0)] = count;
}
