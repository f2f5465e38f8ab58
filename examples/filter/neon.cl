constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

// From column `start` on, darkens the picture and lights its edges, which the Sobel operator finds in each channel.
kernel void neon(read_only image2d_t scene, write_only image2d_t filtered, float start) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float3 colour = read_imagef(scene, nearest, at).xyz;
    if (at.x >= start) {
        float3 across = 0, up = 0;
        for (int y = -1; y <= 1; y++) {
            for (int x = -1; x <= 1; x++) {
                float3 texel = read_imagef(scene, nearest, at + (int2)(x, y)).xyz;
                across += texel * (float)(x * (2 - y * y));
                up += texel * (float)(y * (2 - x * x));
            }
        }
        float3 edge = sqrt(across * across + up * up);
        colour = 0.12f * colour + edge * (float3)(1.3f, 1.1f, 1.5f);
    }
    write_imagef(filtered, at, (float4)(colour, 1));
}
