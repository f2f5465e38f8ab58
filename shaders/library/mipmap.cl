// cl_khr_mipmap_image and cl_khr_mipmap_image_writes. A sampler filters within a level, and this chooses and blends them.

#include "texels.h"

HELPER shape at_level(shape s, int level) { return (shape){s.axes, s.layered, level}; }

// The level of detail, within the sampler's range and the image's levels. NaN gives the least.
HELPER float clamped(ulong image, sampler_t sampler, float detail) {
    ulong bits = __clutch_handle(sampler);
    float least = (uint)(bits >> 16 & 0xffffff) * 0x1p-16f, greatest = (uint)(~bits >> 40) * 0x1p-16f;
    return fmin(fmax(detail, least), fmin(greatest, (float)(__clutch_image_levels(image) - 1)));
}

// The level at which the longer of two steps of normalized coordinates covers one texel.
HELPER float detail_of(ulong image, shape s, float4 along_x, float4 along_y) {
    float4 size = axis_lanes(s) ? convert_float4(size_of(image, s)) : 0, x = along_x * size, y = along_y * size;
    return 0.5f * log2(fmax(dot(x, x), dot(y, y)));
}

// Integers are never blended.
#define NEAREST_LEVEL(T, suffix)                                                                            \
    HELPER T##4 levels_##suffix(ulong image, shape s, sampler_t sampler, float4 p, float detail) {          \
        int level = (int)ceil(clamped(image, sampler, detail) - 0.5f);                                      \
        return sample_##suffix(image, at_level(s, level), sampler, p);                                      \
    }
NEAREST_LEVEL(int, i)
NEAREST_LEVEL(uint, ui)

HELPER float4 levels_f(ulong image, shape s, sampler_t sampler, float4 p, float detail) {
    bool blends = __clutch_handle(sampler) >> 15 & 1;
    detail = clamped(image, sampler, detail);
    float first = blends ? floor(detail) : ceil(detail - 0.5f), weight = detail - first;
    float4 texel = sample_f(image, at_level(s, first), sampler, p);
    if (blends && weight > 0)
        texel = (1 - weight) * texel + weight * sample_f(image, at_level(s, first + 1), sampler, p);
    return texel;
}

#define SAMPLE(suffix, T, raw, finish, Image, Coordinates, Step, s)                                            \
    BUILTIN T read_image##suffix(read_only Image image, sampler_t sampler, Coordinates p, float detail) {      \
        return finish(levels_##raw(__clutch_handle(image), s, sampler, widen(p), detail));                     \
    }                                                                                                          \
    BUILTIN T read_image##suffix(read_only Image image, sampler_t sampler, Coordinates p, Step x, Step y) {    \
        return read_image##suffix(image, sampler, p, detail_of(__clutch_handle(image), s, widen(x), widen(y))); \
    }

#define WRITE(suffix, T, raw, finish, Image, Coordinates, s)                           \
    BUILTIN void write_image##suffix(Image image, Coordinates p, int level, T texel) { \
        store(__clutch_handle(image), at_level(s, level), widen(p), texel);            \
    }

#define COUNT(Image) \
    BUILTIN int get_image_num_mip_levels(Image image) { return __clutch_image_levels(__clutch_handle(image)); }

#define MIPMAPPED(Image, KINDS, lanes, Step, s)   \
    KINDS(SAMPLE, Image, float##lanes, Step, s)   \
    KINDS(WRITE, write_only Image, int##lanes, s) \
    COUNT(read_only Image) COUNT(write_only Image) COUNT(read_write Image)

MIPMAPPED(image1d_t, COLOUR, , float, SHAPE(1, false))
MIPMAPPED(image1d_array_t, COLOUR, 2, float, SHAPE(1, true))
MIPMAPPED(image2d_t, COLOUR, 2, float2, SHAPE(2, false))
MIPMAPPED(image2d_array_t, COLOUR, 4, float2, SHAPE(2, true))
MIPMAPPED(image2d_depth_t, DEPTH, 2, float2, SHAPE(2, false))
MIPMAPPED(image2d_array_depth_t, DEPTH, 4, float2, SHAPE(2, true))
MIPMAPPED(image3d_t, COLOUR, 4, float4, SHAPE(3, false))
