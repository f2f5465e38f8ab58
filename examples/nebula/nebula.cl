#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

// Fills a cube from -1 to 1 with a ring of glowing gas. A texel has the square root of the light that its gas gives
// (xyz), which spares the dark shades from banding, and the amount of dust (w).
kernel void fill(write_only image3d_t gas, float time) {
    int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
    float3 place = (convert_float3(at.xyz) + 0.5f) * 2 / convert_float3(get_image_dim(gas).xyz) - 1;

    // Ever finer waves, each turned against the last, fold the ring into veils.
    float3 p = place, u = (float3)(1, 0, 0), v = (float3)(0, 1, 0);
    for (int wave = 0; wave < 7; wave++) {
        float frequency = 4 * native_powr(1.42f, wave), phase = (0.4f + 0.2f * wave) * time + 2.1f * wave;
        float3 w = cross(u, v), along = (float3)(dot(p, u), dot(p, v), dot(p, w));
        float3 push = (wave < 2 ? 0.2f : 0.62f) / frequency * native_sin(frequency * along + phase);
        p += push.x * v + push.y * w + push.z * u;
        float3 turned = 0.8f * v + 0.6f * w;
        v = -0.8f * u + 0.36f * v - 0.48f * w;
        u = turned;
    }
    float radius = length(p.xz), from_ring = length((float2)(radius - 0.58f, 1.3f * p.y));

    float core = native_exp(-380 * from_ring * from_ring);
    float inner = native_exp(-2500 * (from_ring - 0.13f) * (from_ring - 0.13f));
    float outer = native_exp(-2500 * (from_ring - 0.26f) * (from_ring - 0.26f));
    float3 veil = mix((float3)(0.01f, 0.26f, 0.3f), (float3)(0.04f, 0.03f, 0.22f), smoothstep(0.3f, 0.8f, radius));
    float3 light = core * (float3)(1.0f, 0.6f, 0.2f) + inner * (float3)(0.36f, 0.03f, 0.07f) + outer * veil;
    float star = 0.0012f / (dot(place, place) + 1e-4f);
    light += star * star * (float3)(0.6f, 0.8f, 1.0f) + star * (float3)(0.1f, 0.4f, 0.8f);

    // The gas thins out before the cube's faces would cut it off.
    float fade = 1 - smoothstep(0.85f, 1.0f, length(place));
    write_imagef(gas, at, (float4)(native_sqrt(fade * light), fade * (0.5f * inner + 0.3f * outer)));
}
