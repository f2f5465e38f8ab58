// One pass of a bitonic sort: orders pairs that lie `distance` apart, in runs of alternating direction.
kernel void compare_and_swap(global const uint *input, global uint *output, uint run, uint distance) {
    uint pair = get_global_id(0);
    uint low = 2 * pair - (pair & (distance - 1)), high = low + distance;
    uint a = input[low], b = input[high];
    bool rising = (low & run) == 0;
    output[low] = rising ? min(a, b) : max(a, b);
    output[high] = rising ? max(a, b) : min(a, b);
}
