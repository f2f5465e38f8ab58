#define ARGUMENTS(T) global const T *input, global float *output, constant float *weights

typedef struct __attribute__((aligned(16))) {
    uint next, a, b, c;
} Node;

kernel void links(ARGUMENTS(Node)) {
    uint at = get_global_id(0) % (get_global_size(0) / 4), sum = 0;
    for (int hop = 0; hop < 32; hop++) {
        Node node = input[at];
        sum += node.a * node.b ^ node.c;
        at = node.next % (get_global_size(0) / 4);
    }
    output[get_global_id(0)] = sum >> 16;
}

kernel void filter(ARGUMENTS(uint)) {
    size_t first = get_global_id(0) / 2;
    float sum = 0;
    for (int tap = 0; tap < 129; tap++)
        sum += (input[first + tap] & 255) * weights[tap];
    output[get_global_id(0)] = sum;
}

kernel void table(ARGUMENTS(uint)) {
    uint words[64], x = input[get_global_id(0)];
    for (uint i = 0; i < 64; i++)
        words[i] = x * i + i;
    for (uint i = 0; i < 256; i++) {
        x = x * 5 + words[x >> 26];
        words[x & 63] += i;
    }
    output[get_global_id(0)] = x >> 16;
}

#define SERIES(name, T, term)                                       \
    kernel void name(ARGUMENTS(uint)) {                             \
        T x = 1 + (input[get_global_id(0)] & 255) / 256.f, sum = 0; \
        for (int i = 0; i < 64; i++, x += 1 / 16.f)                 \
            sum += term;                                            \
        output[get_global_id(0)] = sum;                             \
    }

SERIES(slow_math, float, pow(x, 1.25f) + log(x) + atan2(x, 3.f) + tanh(x))
SERIES(quick_math, float, sin(x) + exp(-x) + sqrt(x) + 3 / x)
#ifdef cl_khr_fp64
SERIES(double_math, double, sin(x) + exp(-x) + log(x) + sqrt(x) + 3 / x)
#endif

// Parallel rays through a cube of 64 texels a side, in steps of a quarter of a texel.
kernel void march(read_only image3d_t volume, global float *output) {
    const sampler_t sampler = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    size_t x = get_global_id(0), y = get_global_id(1), side = get_global_size(0);
    float4 position = (float4)(x * 32.f / side + 1, y * 32.f / side + 1, 1, 0);
    float light = 0;
    for (int step = 0; step < 240; step++, position += (float4)(0.125f, 0.0625f, 0.25f, 0))
        light += (1 - light) * read_imagef(volume, sampler, position).x / 64;
    output[y * side + x] = light;
}
