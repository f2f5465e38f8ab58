// Reads and writes texels as OpenCL specifies. A sampler's flags and an image's format are constants by the time a
// kernel is lowered, so each read or write folds down to the one path that it needs.

#include "prelude.h"

#define ADDRESSING_BITS 0xe

// The coordinates of an image: so many axes, and then perhaps a layer. They lie in one of its levels.
typedef struct {
    int axes;
    bool layered;
    int level;
} shape;

HELPER int4 widen(int x) { return (int4)(x, 0, 0, 0); }
HELPER int4 widen(int2 p) { return (int4)(p, 0, 0); }
HELPER int4 widen(int4 p) { return (int4)(p.xyz, 0); }
HELPER float4 widen(float x) { return (float4)(x, 0, 0, 0); }
HELPER float4 widen(float2 p) { return (float4)(p, 0, 0); }
HELPER float4 widen(float4 p) { return (float4)(p.xyz, 0); }

// All ones in the lanes that are axes.
HELPER int4 axis_lanes(shape s) { return (int4)(0, 1, 2, 3) < s.axes; }

HELPER int4 size_of(ulong image, shape s) {
    int4 top = __clutch_image_size(image), halved = top >> s.level;
    return s.level == 0 ? top : axis_lanes(s) ? max(halved, 1) : top;
}

// Vulkan has unnormalized samplers only for these shapes.
HELPER bool samples_unnormalized(shape s) { return s.axes < 3 && !s.layered; }

HELPER bool has_alpha(ulong image) {
    uint order = __clutch_image_order(image);
    return order != CLK_R && order != CLK_RG && order != CLK_RGB && order != CLK_LUMINANCE;
}

// The flags of the Vulkan sampler that stands for an OpenCL one. What OpenCL leaves undefined, Vulkan forbids, so it
// becomes the nearest valid state.
HELPER uint valid_flags(sampler_t sampler, bool float_coordinates, bool float_texels) {
    uint flags = __clutch_handle(sampler), addressing = flags & ADDRESSING_BITS;
    uint normalized = float_coordinates ? flags & CLK_NORMALIZED_COORDS_TRUE : 0;
    bool linear = float_coordinates && float_texels && flags & CLK_FILTER_LINEAR;
    if (!normalized && addressing > CLK_ADDRESS_CLAMP)
        addressing = CLK_ADDRESS_CLAMP_TO_EDGE;
    return normalized | addressing | (linear ? CLK_FILTER_LINEAR : CLK_FILTER_NEAREST);
}

// A multisampled image is a plain one in which each pixel is a block of its samples, as square as can be and no taller
// than wide. This is the block's extent, and 1 in the other lanes.
HELPER int4 sample_block(ulong image) {
    int samples = __clutch_image_samples(image);
    int width = samples > 16 ? 8 : samples > 4 ? 4 : samples > 1 ? 2 : 1;
    return (int4)(width, samples / width, 1, 1);
}

// OpenCL clamps the layer even where it leaves the other coordinates unchecked.
HELPER int4 clamp_layer(ulong image, shape s, int4 p) {
    if (s.layered)
        p[s.axes] = clamp(p[s.axes], 0, size_of(image, s)[s.axes] - 1);
    return p;
}

HELPER bool is_packed_short(uint type) { return type == CLK_UNORM_SHORT_565 || type == CLK_UNORM_SHORT_555; }

HELPER bool is_srgb(uint order) { return order == CLK_sRGBA || order == CLK_sBGRA; }

// Vulkan lacks these orders, and holds their channels as red, green and so on, as they lie in memory. Its swizzles cannot
// serve, since they apply only to samplers.
#define CHANNELS(T)                                                   \
    HELPER T in_place(uint order, T texel) {                          \
        return order == CLK_A           ? (T)(0, 0, 0, texel.x)       \
               : order == CLK_RA        ? (T)(texel.x, 0, 0, texel.y) \
               : order == CLK_ARGB      ? texel.yzwx                  \
               : order == CLK_ABGR      ? texel.wzyx                  \
               : order == CLK_INTENSITY ? texel.xxxx                  \
               : order == CLK_LUMINANCE ? (T)(texel.xxx, 1)           \
                                        : texel;                      \
    }                                                                 \
    HELPER T as_stored(uint order, T colour) {                        \
        return order == CLK_A      ? colour.wwww                      \
               : order == CLK_RA   ? colour.xwww                      \
               : order == CLK_ARGB ? colour.wxyz                      \
               : order == CLK_ABGR ? colour.wzyx                      \
                                   : colour;                          \
    }
CHANNELS(float4)
CHANNELS(int4)
CHANNELS(uint4)

HELPER float to_srgb(float linear) {
    return linear > 0.0031308f ? 1.055f * native_powr(min(linear, 1.0f), 1 / 2.4f) - 0.055f : 12.92f * linear;
}

// What Vulkan must store for a colour. An sRGB image is written as plain bytes. Its alpha must go to the nearest, and a
// GPU may round either way close to a half.
HELPER float4 encoded(uint order, float4 colour) {
    if (is_srgb(order))
        return (float4)(to_srgb(colour.x), to_srgb(colour.y), to_srgb(colour.z), rint(colour.w * 255) * (1 / 255.0f));
    return as_stored(order, colour);
}

// The colour of what Vulkan has read, exactly. GPUs widen channels of five and six bits to eight before they convert them.
HELPER float4 decoded(ulong image, float4 texel) {
    uint type = __clutch_image_channel_type(image);
    bool has_six = type == CLK_UNORM_SHORT_565;
    float4 levels = (float4)(31, has_six ? 63 : 31, 31, 1);
    float4 steps = (float4)(1 / 31.0f, has_six ? 1 / 63.0f : 1 / 31.0f, 1 / 31.0f, 1);
    return is_packed_short(type) ? rint(texel * levels) * steps : in_place(__clutch_image_order(image), texel);
}
HELPER int4 decoded(ulong image, int4 texel) { return in_place(__clutch_image_order(image), texel); }
HELPER uint4 decoded(ulong image, uint4 texel) { return in_place(__clutch_image_order(image), texel); }

// Linear filtering by the specification's formula, from nearest samples.
HELPER float4 filter_exactly(ulong image, shape s, uint flags, float4 p) {
    uint addressing = flags & ADDRESSING_BITS;
    int4 is_axis = axis_lanes(s);
    float4 size = convert_float4(size_of(image, s));
    float4 u = addressing == CLK_ADDRESS_REPEAT            ? p - floor(p)
               : addressing == CLK_ADDRESS_MIRRORED_REPEAT ? fabs(p - 2 * rint(0.5f * p))
                                                           : p;
    u = (flags & CLK_NORMALIZED_COORDS_TRUE ? u * size : u) - 0.5f;
    float4 first = floor(u), far = u - first, sum = 0;
#pragma unroll
    for (int corner = 0; corner < 1 << s.axes; corner++) {
        int4 is_far = (corner & (int4)(1, 2, 4, 8)) != 0;
        float4 weights = is_axis ? (is_far ? far : 1 - far) : 1;
        float4 centre = (first + (is_far ? 1.5f : 0.5f)) / size;
        uint nearest = addressing | CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_NEAREST;
        float4 texel = decoded(image, __clutch_image_sample_f(image, nearest, is_axis ? centre : p, s.level));
        sum += weights.x * weights.y * weights.z * texel;
    }
    return sum;
}

// By OpenCL's formula, a coordinate just below zero rounds to one and repeats to the first texel, where a sampler takes
// the last. Only GPUs are allowed that difference.
HELPER float4 wrapped(shape s, uint flags, float4 p) {
    bool is_exact = SOFTWARE && (flags & ADDRESSING_BITS) == CLK_ADDRESS_REPEAT && flags & CLK_FILTER_NEAREST;
    return is_exact ? (axis_lanes(s) ? p - floor(p) : p) : p;
}

// Whether a sampler's linear filter has more error than OpenCL allows. GPUs filter these formats in few bits, and
// software rounds a filtered byte to a byte again.
HELPER bool filters_coarsely(ulong image) {
    uint type = __clutch_image_channel_type(image), order = __clutch_image_order(image);
    return is_packed_short(type) || type == CLK_UNORM_INT_101010 || type == CLK_SNORM_INT8 || is_srgb(order) ||
           (SOFTWARE && type == CLK_UNORM_INT8);
}

// Whether the library must filter, and not the sampler. Normalizing a coordinate for the sampler rounds it, so that the
// centre of a texel takes a little of its neighbour. Only GPUs are allowed that error.
HELPER bool needs_own_filter(ulong image, shape s, uint flags) {
    uint type = __clutch_image_channel_type(image);
    bool is_held_as_float = type == CLK_FLOAT || __clutch_image_order(image) == CLK_DEPTH_STENCIL;
    return filters_coarsely(image) || (is_held_as_float && !__clutch_fact(CLUTCH_FACT_FILTERS_FLOATS)) ||
           (SOFTWARE && !(flags & CLK_NORMALIZED_COORDS_TRUE) && !samples_unnormalized(s));
}

#define TEXELS(T, suffix, float_texels)                                                                            \
    HELPER T##4 fetch_##suffix(ulong image, shape s, int4 p) {                                                     \
        return decoded(image, __clutch_image_read_##suffix(image, clamp_layer(image, s, p), s.level));             \
    }                                                                                                              \
                                                                                                                   \
    /* The alpha of a border differs among drivers when the format has none. */                                    \
    HELPER T##4 with_border_alpha(ulong image, uint flags, T##4 texel) {                                           \
        return (flags & ADDRESSING_BITS) == CLK_ADDRESS_CLAMP && !has_alpha(image) ? (T##4)(texel.xyz, 1) : texel; \
    }                                                                                                              \
                                                                                                                   \
    HELPER T##4 nearest_##suffix(ulong image, shape s, uint flags, int4 p) {                                       \
        uint addressing = flags & ADDRESSING_BITS;                                                                 \
        if (addressing == CLK_ADDRESS_NONE)                                                                        \
            return fetch_##suffix(image, s, p);                                                                    \
        if (samples_unnormalized(s))                                                                               \
            return decoded(image, __clutch_image_sample_##suffix(image, flags, convert_float4(p), s.level));       \
        int4 inside = clamp(p, (int4)0, size_of(image, s) - 1);                                                    \
        T##4 texel = decoded(image, __clutch_image_read_##suffix(image, inside, s.level));                         \
        return addressing == CLK_ADDRESS_CLAMP && any((inside != p) & axis_lanes(s)) ? (T##4)0 : texel;            \
    }                                                                                                              \
                                                                                                                   \
    HELPER T##4 sample_##suffix(ulong image, shape s, sampler_t sampler, int4 p) {                                 \
        uint flags = valid_flags(sampler, false, float_texels);                                                    \
        return with_border_alpha(image, flags, nearest_##suffix(image, s, flags, p));                              \
    }                                                                                                              \
                                                                                                                   \
    HELPER T##4 sample_##suffix(ulong image, shape s, sampler_t sampler, float4 p) {                               \
        uint flags = valid_flags(sampler, true, float_texels);                                                     \
        if (s.layered)                                                                                             \
            p[s.axes] = rint(p[s.axes]);                                                                           \
        p = wrapped(s, flags, p);                                                                                  \
        if (float_texels && flags & CLK_FILTER_LINEAR && needs_own_filter(image, s, flags))                        \
            return with_border_alpha(image, flags, as_##T##4(filter_exactly(image, s, flags, p)));                 \
        if (!(flags & CLK_NORMALIZED_COORDS_TRUE) && !samples_unnormalized(s)) {                                   \
            if (flags & CLK_FILTER_NEAREST)                                                                        \
                return sample_##suffix(image, s, sampler, convert_int4(floor(clamp(p, -1.0f, 0x1p30f))));          \
            p = axis_lanes(s) ? p / convert_float4(size_of(image, s)) : p;                                         \
            flags |= CLK_NORMALIZED_COORDS_TRUE;                                                                   \
        }                                                                                                          \
        T##4 texel = decoded(image, __clutch_image_sample_##suffix(image, flags, p, s.level));                     \
        return with_border_alpha(image, flags, texel);                                                             \
    }                                                                                                              \
                                                                                                                   \
    HELPER T##4 fetch_sample_##suffix(ulong image, shape s, int4 p, uint sample) {                                 \
        int4 block = sample_block(image);                                                                          \
        return fetch_##suffix(image, s, p * block + (int4)(sample % block.x, sample / block.x, 0, 0));             \
    }
TEXELS(float, f, true)
TEXELS(int, i, false)
TEXELS(uint, ui, false)

// OpenCL saturates an integer that a channel cannot hold, and Vulkan leaves it undefined.
HELPER void store(ulong image, shape s, int4 p, int4 texel) {
    uint type = __clutch_image_channel_type(image);
    int high = type == CLK_SIGNED_INT8 ? CHAR_MAX : SHRT_MAX;
    texel = type == CLK_SIGNED_INT32 ? texel : clamp(texel, -high - 1, high);
    __clutch_image_write_i(image, clamp_layer(image, s, p), as_stored(__clutch_image_order(image), texel), s.level);
}

HELPER void store(ulong image, shape s, int4 p, uint4 texel) {
    uint type = __clutch_image_channel_type(image);
    uint high = type == CLK_UNSIGNED_INT8 ? UCHAR_MAX : USHRT_MAX;
    texel = type == CLK_UNSIGNED_INT32 ? texel : min(texel, high);
    __clutch_image_write_ui(image, clamp_layer(image, s, p), as_stored(__clutch_image_order(image), texel), s.level);
}

HELPER void store(ulong image, shape s, int4 p, float4 texel) {
    // GPUs write a NaN to a normalized channel as 0, and lavapipe as 1.
    uint type = __clutch_image_channel_type(image);
    if (SOFTWARE && type != CLK_FLOAT && type != CLK_HALF_FLOAT)
        texel = isnan(texel) ? 0 : texel;
    __clutch_image_write_f(image, clamp_layer(image, s, p), encoded(__clutch_image_order(image), texel), s.level);
}
HELPER void store(ulong image, shape s, int4 p, half4 texel) { store(image, s, p, convert_float4(texel)); }
HELPER void store(ulong image, shape s, int4 p, float depth) { store(image, s, p, (float4)(depth, 0, 0, 1)); }

// The kinds of texel: M gets the built-in's suffix and type, the suffix of the primitive, and how to finish its result.
#define COLOUR(M, ...)                                                        \
    M(f, float4, f, , __VA_ARGS__) M(h, half4, f, convert_half4, __VA_ARGS__) \
    M(i, int4, i, , __VA_ARGS__) M(ui, uint4, ui, , __VA_ARGS__)
#define RED(texel) (texel).x
#define DEPTH(M, ...) M(f, float, f, RED, __VA_ARGS__)

#define SHAPE(axes, layered) ((shape){axes, layered, 0})
