// Turns the three planes of a 4:2:0 frame into colours. `luma_weights` are those of red and blue.
kernel void to_rgb(read_only image2d_t luma, read_only image2d_t blue, read_only image2d_t red,
                   write_only image2d_t picture, float2 luma_weights) {
    const sampler_t smooth = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 in_chroma = (convert_float2(at) + 0.5f) / 2;

    // Luma goes from 16 to 235, and chroma from 16 to 240.
    float y = (255 * read_imagef(luma, at).x - 16) / 219;
    float2 chroma = (float2)(read_imagef(red, smooth, in_chroma).x, read_imagef(blue, smooth, in_chroma).x);
    float2 rb = y + 2 * (1 - luma_weights) * (255 * chroma - 128) / 224;
    float g = (y - dot(luma_weights, rb)) / (1 - luma_weights.x - luma_weights.y);

    // A film's first row is its top, and a texture's is its bottom.
    write_imagef(picture, (int2)(at.x, get_image_height(picture) - 1 - at.y), (float4)(rb.x, g, rb.y, 1));
}
