// Constant tables, required sizes and pointer outputs of built-ins fold away.
// optimized 0: slot
// optimized 0: load
// optimized 1: , 70)
constant int table[] = {2, 3, 5, 7};

__attribute__((reqd_work_group_size(10, 1, 1))) kernel void k(global int *a) {
    int exponent;
    frexp(as_float((uint)get_global_id(0)), &exponent);
    a[exponent] = table[3] * get_local_size(0) + get_local_id(1);
}
