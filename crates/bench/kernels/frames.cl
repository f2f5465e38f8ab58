constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void soften_and_invert(read_only image2d_t input, write_only image2d_t output) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 around = read_imagef(input, nearest, at + (int2)(-1, 0)) + read_imagef(input, nearest, at + (int2)(1, 0))
        + read_imagef(input, nearest, at + (int2)(0, -1)) + read_imagef(input, nearest, at + (int2)(0, 1));
    write_imagef(output, at, 1.0f - 0.25f * around);
}

kernel void advance(global float4 *vertices) {
    vertices[get_global_id(0)] += 1.0f;
}
