// With its sampler and format known, reading an image is one instruction and no branch.
// lowered 1: ImageSample
// lowered 1: ImageRead
// lowered 1: ImageWrite
// lowered 0: branch
kernel void k(read_only image2d_t from, read_write image2d_t to) {
    const sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(to, at) + read_imagef(from, smooth, convert_float2(at) * 0.125f));
}
