// A chain of steps of which each needs the last, so its time depends on `rounds` alone. A seed of 0 goes on from the
// values that are there.
kernel void churn(global uint *values, uint seed, uint rounds) {
    uint id = get_global_id(0), value = seed ? seed + id : values[id];
    for (uint round = 0; round < rounds; round++)
        value = (value ^ value >> 15) * 2654435761u + 1;
    values[id] = value;
}
