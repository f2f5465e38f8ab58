// The chunks of a wide load are tied together, unless some are unused.
// lowered 5: f32x4 = load.align
// lowered 1: , 63)
// lowered 7: = or(
kernel void k(global const float16 *whole, global const float16 *part, global float16 *out) {
    size_t i = get_global_id(0);
    out[i] = whole[i] * part[i].s1;
}
