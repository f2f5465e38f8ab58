#define STEPS 48

// The Julia set of c, coloured by how soon each point escapes.
kernel void julia(write_only image2d_t picture, float2 c) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 size = convert_float2(get_image_dim(picture));
    float2 z = (2.0f * convert_float2(at) + 1.0f - size) * (1.2f / size.y);
    int step = 0;
    for (; step < STEPS && dot(z, z) < 64.0f; step++)
        z = (float2)(z.x * z.x - z.y * z.y, 2.0f * z.x * z.y) + c;

    float3 colour = 0.0f;
    if (step < STEPS) {
        // The overshoot smooths the bands between whole steps.
        float depth = (step + 3.0f - native_log2(native_log2(dot(z, z)))) / STEPS;
        colour = 0.5f + 0.5f * native_cos(9.0f * depth + (float3)(3.0f, 3.6f, 4.2f));
    }
    write_imagef(picture, at, (float4)(colour, 1.0f));
}
