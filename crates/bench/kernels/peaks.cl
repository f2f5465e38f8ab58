// The job defines the types T and V, which is WIDTH of T, and the number of PAIRS.

typedef union {
    V all;
    T each[WIDTH];
} Lanes;

T total(V value) {
    Lanes lanes = {value};
    T sum = 0;
    for (int i = 0; i < WIDTH; i++)
        sum += lanes.each[i];
    return sum;
}

kernel void number(global T *values) {
    uint i = get_global_id(0);
    values[i] = i % 251;
}

kernel void gather(global const V *values, global T *sums) {
    uint i = get_global_id(0), stride = get_global_size(0);
    V sum = 0;
    for (uint step = 0; step < 16; step++)
        sum += values[i + step * stride];
    sums[i] = total(sum);
}

#define FOUR_TIMES(code) code code code code

// Real numbers go round an ellipse, so they stay small, and each step shows in the result.
kernel void multiply_add(global T *sums, uint numerator, uint denominator) {
    Lanes start;
    for (int i = 0; i < WIDTH; i++)
        start.each[i] = get_global_id(0) % 7 + i;
    T a = (T)numerator / (T)denominator, b = -a;
    V x = start.all, y = 1;
    for (int i = 0; i < PAIRS / 16; i++) {
        FOUR_TIMES(FOUR_TIMES(x = a * y + x; y = b * x + y;))
    }
    sums[get_global_id(0)] = total(x);
}
