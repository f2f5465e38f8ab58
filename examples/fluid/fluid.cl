// Stam's stable fluids. A cell of the flow holds its velocity in cells a second (xy), pressure (z) and divergence (w).
// Each kernel reads one image and writes the next. Places are in heights of the tank, from its centre.

constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t linear = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

#define HERE ((int2)(get_global_id(0), get_global_id(1)))
#define SIZE ((float2)(get_global_size(0), get_global_size(1)))
#define AT(image, dx, dy) read_imagef(image, nearest, HERE + (int2)(dx, dy))

#define JETS 3
constant float3 inks[JETS] = {(float3)(1.0f, 0.10f, 0.28f), (float3)(0.03f, 0.45f, 1.0f), (float3)(1.0f, 0.48f, 0.04f)};

float2 texture_coordinates(void) { return (convert_float2(HERE) + 0.5f) / SIZE; }

// How much of this cell a spot covers.
float spot(float2 centre, float radius) {
    float2 offset = (convert_float2(HERE) + 0.5f - 0.5f * SIZE) / SIZE.y - centre;
    return native_exp(-dot(offset, offset) / (radius * radius));
}

// The place (xy) and velocity (zw) of a jet. They circle the centre, and sway as they aim at it.
float4 jet(int index, float time) {
    float angle = 0.3f * time + index * (2 * M_PI_F / JETS), aim = angle + 0.7f * native_sin(1.3f * time + 2 * index);
    return (float4)(0.66f * native_cos(angle), 0.38f * native_sin(angle), -native_cos(aim), -0.7f * native_sin(aim));
}

// What the flow brings to this cell in a step.
float4 upstream(read_only image2d_t image, read_only image2d_t flow, float step) {
    float2 here = texture_coordinates(), velocity = read_imagef(flow, linear, here).xy;
    return read_imagef(image, linear, here - step * velocity / convert_float2(get_image_dim(flow)));
}

float curl(read_only image2d_t flow, int x, int y) {
    return 0.5f * (AT(flow, x + 1, y).y - AT(flow, x - 1, y).y - AT(flow, x, y + 1).x + AT(flow, x, y - 1).x);
}

kernel void clear(write_only image2d_t image) { write_imagef(image, HERE, 0); }

// Carries the velocity along itself, and applies the forces. `spoon` is the pointer, in the form of a jet.
kernel void stir(read_only image2d_t flow, write_only image2d_t next, float time, float step, float4 spoon) {
    float4 cell = upstream(flow, flow, step) * (1 - 0.2f * step);
    // The grid blurs small whirls away, so spin them up again.
    float2 across = (float2)(fabs(curl(flow, 0, 1)) - fabs(curl(flow, 0, -1)),
                             fabs(curl(flow, -1, 0)) - fabs(curl(flow, 1, 0)));
    cell.xy += 5 * step * curl(flow, 0, 0) * across / (length(across) + 1e-3f);

    for (int index = 0; index < JETS; index++)
        cell.xy = mix(cell.xy, jet(index, time).zw * SIZE.y, spot(jet(index, time).xy, 0.03f));
    cell.xy = mix(cell.xy, clamp(spoon.zw, -4.0f, 4.0f) * SIZE.y, spot(spoon.xy, 0.04f));
    write_imagef(next, HERE, cell);
}

kernel void measure(read_only image2d_t flow, write_only image2d_t next) {
    float divergence = 0.5f * (AT(flow, 1, 0).x - AT(flow, -1, 0).x + AT(flow, 0, 1).y - AT(flow, 0, -1).y);
    write_imagef(next, HERE, (float4)(AT(flow, 0, 0).xy, 0.9f * AT(flow, 0, 0).z, divergence));
}

// One Jacobi step towards the pressure that cancels the divergence.
kernel void relax(read_only image2d_t flow, write_only image2d_t next) {
    float4 cell = AT(flow, 0, 0);
    cell.z = 0.25f * (AT(flow, 1, 0).z + AT(flow, -1, 0).z + AT(flow, 0, 1).z + AT(flow, 0, -1).z - cell.w);
    write_imagef(next, HERE, cell);
}

// Lets the pressure push. Nothing flows through the walls.
kernel void project(read_only image2d_t flow, write_only image2d_t next) {
    float4 cell = AT(flow, 0, 0);
    cell.xy -= 0.5f * (float2)(AT(flow, 1, 0).z - AT(flow, -1, 0).z, AT(flow, 0, 1).z - AT(flow, 0, -1).z);
    cell.xy = HERE == 0 || HERE == get_image_dim(flow) - 1 ? 0 : cell.xy;
    write_imagef(next, HERE, cell);
}

// Carries the ink along, fades it and adds more.
kernel void dye(read_only image2d_t ink, write_only image2d_t next, read_only image2d_t flow, float time, float step,
                float4 spoon) {
    float3 colour = upstream(ink, flow, step).xyz * (1 - 0.35f * step);
    for (int index = 0; index < JETS; index++)
        colour = mix(colour, 3 * inks[index], spot(jet(index, time).xy, 0.016f));
    colour = mix(colour, (float3)(0.3f, 3.0f, 1.2f), spot(spoon.xy, 0.025f));
    write_imagef(next, HERE, (float4)(colour, 0));
}

// Lights the ink as if its amount were a height.
kernel void shade(read_only image2d_t ink, write_only image2d_t picture) {
    float slope = length(AT(ink, 1, -1).xyz) - length(AT(ink, -1, 1).xyz);
    float light = 1 + clamp(0.006f * SIZE.y * slope, -0.5f, 0.9f);
    float3 colour = 1 - native_exp(-1.6f * light * AT(ink, 0, 0).xyz - (float3)(0.008f, 0.008f, 0.025f));
    write_imagef(picture, HERE, (float4)(native_powr(colour, 0.8f), 1));
}
