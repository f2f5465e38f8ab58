// The source of stored-1.bin, a program binary of format 1 that every later release must run. Never rebuild that file.

typedef struct { char scale; float2 offset; } Line;

constant int primes[4] = {2, 3, 5, 7};
constant int *constant last = &primes[3];

kernel void stored(global float *out, Line line, local int *shared) {
    size_t id = get_local_id(0);
    shared[id] = primes[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    int sum = 0;
    for (size_t i = 0; i <= id; i++)
        sum += shared[i];
    out[id] = fmax(line.scale * sum + line.offset.y, (float)*last);
}
