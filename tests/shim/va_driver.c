// A VA-API driver with no codecs, whose surfaces are dma-bufs of the kernel's system heap. It serves one thread.
//
// It is as strict as real ones may be. What vaPutImage writes reaches the surface only at vaSyncSurface, like the work of
// a decoder. It leaves no fences and waits for none. vaBeginPicture gives a surface new memory.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/dma-heap.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <va/va_backend.h>
#include <va/va_drmcommon.h>

enum { MOST = 256, PITCH_UNIT = 128, PLANE_UNIT = 4096 };

static const VAImageFormat formats[] = {{VA_FOURCC_NV12, VA_LSB_FIRST, 12}, {VA_FOURCC_P010, VA_LSB_FIRST, 24}};

// A surface or an image, with a plane of luma and one of chroma. An image's buffer has the image's number.
static struct Frame {
    uint32_t fourcc, width, height, pitch, chroma_offset, bytes;
    char *memory;
    // Only a surface has these.
    int dma_buf;
    char *pending;
} frames[MOST];

static uint32_t round_up(uint32_t value, uint32_t unit) { return (value + unit - 1) / unit * unit; }

static uint32_t row_bytes(const struct Frame *frame) {
    return round_up(frame->width, 2) * (frame->fourcc == VA_FOURCC_P010 ? 2 : 1);
}

static struct Frame *find(uint32_t id) { return id < MOST && frames[id].memory ? &frames[id] : NULL; }

static uint32_t new_frame(uint32_t fourcc, uint32_t width, uint32_t height, uint32_t pitch_unit, uint32_t plane_unit) {
    uint32_t id = 0;
    while (find(id))
        id++;
    if (id == MOST)
        abort();
    struct Frame *frame = &frames[id];
    *frame = (struct Frame){fourcc, width, height};
    frame->pitch = round_up(row_bytes(frame), pitch_unit);
    frame->chroma_offset = round_up(frame->pitch * height, plane_unit);
    frame->bytes = frame->chroma_offset + round_up(frame->pitch * ((height + 1) / 2), plane_unit);
    return id;
}

static void allocate(struct Frame *surface) {
    struct dma_heap_allocation_data request = {.len = surface->bytes, .fd_flags = O_RDWR | O_CLOEXEC};
    int heap = open("/dev/dma_heap/system", O_RDONLY);
    if (ioctl(heap, DMA_HEAP_IOCTL_ALLOC, &request))
        abort();
    close(heap);
    surface->dma_buf = request.fd;
    surface->memory = mmap(NULL, surface->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, request.fd, 0);
}

static void deallocate(struct Frame *surface) {
    munmap(surface->memory, surface->bytes);
    close(surface->dma_buf);
    free(surface->pending);
    surface->memory = surface->pending = NULL;
}

static void copy(const struct Frame *to, const struct Frame *from) {
    for (uint32_t row = 0; row < to->height; row++)
        memcpy(to->memory + row * to->pitch, from->memory + row * from->pitch, row_bytes(to));
    for (uint32_t row = 0; row < (to->height + 1) / 2; row++)
        memcpy(to->memory + to->chroma_offset + row * to->pitch, from->memory + from->chroma_offset + row * from->pitch,
               row_bytes(to));
}

static VAStatus create_surfaces(VADriverContextP context, unsigned format, unsigned width, unsigned height,
                                VASurfaceID *ids, unsigned count, VASurfaceAttrib *attributes, unsigned attribute_count) {
    uint32_t fourcc = format == VA_RT_FORMAT_YUV420      ? VA_FOURCC_NV12
                      : format == VA_RT_FORMAT_YUV420_10 ? VA_FOURCC_P010
                                                         : VA_FOURCC_YUY2;
    for (unsigned i = 0; i < count; i++)
        allocate(&frames[ids[i] = new_frame(fourcc, width, height, PITCH_UNIT, PLANE_UNIT)]);
    return VA_STATUS_SUCCESS;
}

static VAStatus destroy_surfaces(VADriverContextP context, VASurfaceID *ids, int count) {
    for (int i = 0; i < count; i++)
        deallocate(&frames[ids[i]]);
    return VA_STATUS_SUCCESS;
}

static VAStatus begin_picture(VADriverContextP context, VAContextID decoder, VASurfaceID id) {
    deallocate(&frames[id]);
    allocate(&frames[id]);
    return VA_STATUS_SUCCESS;
}

static VAStatus sync_surface(VADriverContextP context, VASurfaceID id) {
    struct Frame *surface = find(id);
    if (!surface)
        return VA_STATUS_ERROR_INVALID_SURFACE;
    if (surface->pending)
        memcpy(surface->memory, surface->pending, surface->bytes);
    free(surface->pending);
    surface->pending = NULL;
    return VA_STATUS_SUCCESS;
}

static VAStatus export_surface(VADriverContextP context, VASurfaceID id, uint32_t type, uint32_t flags, void *result) {
    const struct Frame *surface = find(id);
    if (!surface)
        return VA_STATUS_ERROR_INVALID_SURFACE;
    if (type != VA_SURFACE_ATTRIB_MEM_TYPE_DRM_PRIME_2 || !(flags & VA_EXPORT_SURFACE_SEPARATE_LAYERS))
        return VA_STATUS_ERROR_UNSUPPORTED_MEMORY_TYPE;
    int is_deep = surface->fourcc == VA_FOURCC_P010;
    uint32_t luma = is_deep ? VA_FOURCC('R', '1', '6', ' ') : VA_FOURCC('R', '8', ' ', ' ');
    uint32_t chroma = is_deep ? VA_FOURCC('G', 'R', '3', '2') : VA_FOURCC('G', 'R', '8', '8');
    *(VADRMPRIMESurfaceDescriptor *)result = (VADRMPRIMESurfaceDescriptor){
        surface->fourcc, surface->width, surface->height,
        .num_objects = 1, .objects = {{dup(surface->dma_buf), surface->bytes}},
        .num_layers = 2, .layers = {{luma, 1, .pitch = {surface->pitch}},
                                    {chroma, 1, .offset = {surface->chroma_offset}, .pitch = {surface->pitch}}}};
    return VA_STATUS_SUCCESS;
}

static VAStatus query_image_formats(VADriverContextP context, VAImageFormat *list, int *count) {
    memcpy(list, formats, sizeof formats);
    *count = context->max_image_formats;
    return VA_STATUS_SUCCESS;
}

static VAStatus create_image(VADriverContextP context, VAImageFormat *format, int width, int height, VAImage *image) {
    uint32_t id = new_frame(format->fourcc, width, height, 1, 1);
    struct Frame *frame = &frames[id];
    frame->memory = calloc(frame->bytes, 1);
    *image = (VAImage){id, *format, id, width, height, frame->bytes, .num_planes = 2,
                       .pitches = {frame->pitch, frame->pitch}, .offsets = {0, frame->chroma_offset}};
    return VA_STATUS_SUCCESS;
}

static VAStatus destroy_image(VADriverContextP context, VAImageID id) {
    free(frames[id].memory);
    frames[id].memory = NULL;
    return VA_STATUS_SUCCESS;
}

static VAStatus map_buffer(VADriverContextP context, VABufferID id, void **memory) {
    *memory = frames[id].memory;
    return VA_STATUS_SUCCESS;
}

static VAStatus get_image(VADriverContextP context, VASurfaceID surface, int x, int y, unsigned width, unsigned height,
                          VAImageID image) {
    sync_surface(context, surface);
    copy(&frames[image], &frames[surface]);
    return VA_STATUS_SUCCESS;
}

static VAStatus put_image(VADriverContextP context, VASurfaceID id, VAImageID image, int x, int y, unsigned width,
                          unsigned height, int to_x, int to_y, unsigned to_width, unsigned to_height) {
    struct Frame later = frames[id];
    free(later.pending);
    frames[id].pending = later.memory = calloc(later.bytes, 1);
    copy(&later, &frames[image]);
    return VA_STATUS_SUCCESS;
}

static VAStatus succeed(void) { return VA_STATUS_SUCCESS; }
static VAStatus refuse(void) { return VA_STATUS_ERROR_UNIMPLEMENTED; }

VAStatus __vaDriverInit_1_0(VADriverContextP context) {
    context->max_profiles = context->max_entrypoints = context->max_attributes = context->max_subpic_formats = 1;
    context->max_display_attributes = 1;
    context->max_image_formats = sizeof formats / sizeof *formats;
    context->str_vendor = "Clutch's stand-in";
    // libva insists on all the functions that come before the optional ones.
    struct VADriverVTable *table = context->vtable;
    for (void **entry = (void **)table; entry <= (void **)&table->vaSetDisplayAttributes; entry++)
        *entry = refuse;
    table->vaTerminate = (void *)succeed;
    table->vaUnmapBuffer = (void *)succeed;
    table->vaCreateSurfaces2 = create_surfaces;
    table->vaDestroySurfaces = destroy_surfaces;
    table->vaBeginPicture = begin_picture;
    table->vaSyncSurface = sync_surface;
    table->vaExportSurfaceHandle = export_surface;
    table->vaQueryImageFormats = query_image_formats;
    table->vaCreateImage = create_image;
    table->vaDestroyImage = destroy_image;
    table->vaMapBuffer = map_buffer;
    table->vaGetImage = get_image;
    table->vaPutImage = put_image;
    return VA_STATUS_SUCCESS;
}
