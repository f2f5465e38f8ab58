// Image functions.

#include "texels.h"

#define READ(suffix, T, raw, finish, Image, Coordinates, s)              \
    BUILTIN T read_image##suffix(Image image, Coordinates p) {           \
        return finish(fetch_##raw(__clutch_handle(image), s, widen(p))); \
    }

#define SAMPLE(suffix, T, raw, finish, Image, Coordinates, s)                      \
    BUILTIN T read_image##suffix(Image image, sampler_t sampler, Coordinates p) {  \
        return finish(sample_##raw(__clutch_handle(image), s, sampler, widen(p))); \
    }

#define READ_SAMPLE(suffix, T, raw, finish, Image, Coordinates, s)                      \
    BUILTIN T read_image##suffix(Image image, Coordinates p, int sample) {              \
        return finish(fetch_sample_##raw(__clutch_handle(image), s, widen(p), sample)); \
    }

#define WRITE(suffix, T, raw, finish, Image, Coordinates, s)                \
    BUILTIN void write_image##suffix(Image image, Coordinates p, T texel) { \
        store(__clutch_handle(image), s, widen(p), texel);                  \
    }

#define UNSAMPLED(Image, KINDS, lanes, s)         \
    KINDS(READ, read_only Image, int##lanes, s)   \
    KINDS(READ, read_write Image, int##lanes, s)  \
    KINDS(WRITE, write_only Image, int##lanes, s) \
    KINDS(WRITE, read_write Image, int##lanes, s)

#define SAMPLED(Image, KINDS, lanes, s)           \
    UNSAMPLED(Image, KINDS, lanes, s)             \
    KINDS(SAMPLE, read_only Image, int##lanes, s) \
    KINDS(SAMPLE, read_only Image, float##lanes, s)

#define MULTISAMPLED(Image, KINDS, lanes, s)            \
    CLUTCH_HANDLES(Image)                               \
    KINDS(READ_SAMPLE, read_only Image, int##lanes, s)  \
    KINDS(READ_SAMPLE, read_write Image, int##lanes, s) \
    QUERY(Image, int, get_image_num_samples, __clutch_image_samples(handle))

#define QUERY_WITH(Image, T, name, answer)     \
    BUILTIN T name(Image image) {              \
        ulong handle = __clutch_handle(image); \
        return answer;                         \
    }
#define QUERY(Image, ...)                                                              \
    QUERY_WITH(read_only Image, __VA_ARGS__) QUERY_WITH(write_only Image, __VA_ARGS__) \
    QUERY_WITH(read_write Image, __VA_ARGS__)

UNSAMPLED(image1d_buffer_t, COLOUR, , SHAPE(1, false))
SAMPLED(image1d_t, COLOUR, , SHAPE(1, false))
SAMPLED(image1d_array_t, COLOUR, 2, SHAPE(1, true))
SAMPLED(image2d_t, COLOUR, 2, SHAPE(2, false))
SAMPLED(image2d_array_t, COLOUR, 4, SHAPE(2, true))
SAMPLED(image2d_depth_t, DEPTH, 2, SHAPE(2, false))
SAMPLED(image2d_array_depth_t, DEPTH, 4, SHAPE(2, true))
SAMPLED(image3d_t, COLOUR, 4, SHAPE(3, false))
MULTISAMPLED(image2d_msaa_t, COLOUR, 2, SHAPE(2, false))
MULTISAMPLED(image2d_array_msaa_t, COLOUR, 4, SHAPE(2, true))
MULTISAMPLED(image2d_msaa_depth_t, DEPTH, 2, SHAPE(2, false))
MULTISAMPLED(image2d_array_msaa_depth_t, DEPTH, 4, SHAPE(2, true))

#define LINE_QUERIES(Image)                                                             \
    QUERY(Image, int, get_image_channel_order, __clutch_image_order(handle))            \
    QUERY(Image, int, get_image_channel_data_type, __clutch_image_channel_type(handle)) \
    QUERY(Image, int, get_image_width, __clutch_image_size(handle).x)

#define PLANE_QUERIES(Image)                                           \
    LINE_QUERIES(Image)                                                \
    QUERY(Image, int, get_image_height, __clutch_image_size(handle).y) \
    QUERY(Image, int2, get_image_dim, __clutch_image_size(handle).xy)

#define PLANE_AND_ARRAY_QUERIES(kind)   \
    PLANE_QUERIES(image2d_##kind)       \
    PLANE_QUERIES(image2d_array_##kind) \
    QUERY(image2d_array_##kind, size_t, get_image_array_size, __clutch_image_size(handle).z)

LINE_QUERIES(image1d_t)
LINE_QUERIES(image1d_buffer_t)
LINE_QUERIES(image1d_array_t)
QUERY(image1d_array_t, size_t, get_image_array_size, __clutch_image_size(handle).y)
PLANE_AND_ARRAY_QUERIES(t)
PLANE_AND_ARRAY_QUERIES(depth_t)
PLANE_AND_ARRAY_QUERIES(msaa_t)
PLANE_AND_ARRAY_QUERIES(msaa_depth_t)
LINE_QUERIES(image3d_t)
QUERY(image3d_t, int, get_image_height, __clutch_image_size(handle).y)
QUERY(image3d_t, int, get_image_depth, __clutch_image_size(handle).z)
QUERY(image3d_t, int4, get_image_dim, (int4)(__clutch_image_size(handle).xyz, 0))
