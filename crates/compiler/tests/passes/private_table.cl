// An initialized array that is never written is read from the program's constants. One that is written is not.
// optimized 1: bytes, align
// optimized 1: offset(global
kernel void k(global int *a) {
    const int primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
    int squares[] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121};
    squares[a[0]] = 0;
    *a = primes[a[1]] + squares[a[2]];
}
