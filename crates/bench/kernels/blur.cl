constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant float weights[7] = {1 / 64.0f, 6 / 64.0f, 15 / 64.0f, 20 / 64.0f, 15 / 64.0f, 6 / 64.0f, 1 / 64.0f};

kernel void blur(read_only image2d_t input, global float4 *output) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0.0f;
    for (int y = -3; y <= 3; y++)
        for (int x = -3; x <= 3; x++)
            sum += weights[y + 3] * weights[x + 3] * read_imagef(input, nearest, at + (int2)(x, y));
    output[at.y * get_image_width(input) + at.x] = sum;
}
