// An integrated Intel GPU with the PCI device number in TEST_INTEL_DEVICE. Its render node is a file in memory, in
// which each buffer has a range of its own.
//
// After one driver has written to a buffer that it imported, this prints whether the other's next job follows that
// write. Only syncobjs and the host's waits count, since nothing else orders the two on the newer kernel driver, xe.
//
// With TEST_INTEL_LAYOUTS, it also prints the layout that each job's surface states give the last shared buffer.
#include "shim.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <i915_drm.h>
#include <xf86drm.h>

#define NODE "/dev/dri/renderD128"
enum { SUB_SLICES = 3, UNITS_PER_SUB_SLICE = 8, MOST_BUFFERS = 1 << 18 };

static struct Buffer {
    uint64_t offset, bytes;
    bool is_imported, holds_states;
} buffers[MOST_BUFFERS];
static uint32_t last_buffer, last_context;
static int memory, device_number;

// One engine as one context sees it: its jobs run in order.
static struct Engine {
    uint32_t context, index;
    Moment now;
} engines[MOST_ENGINES];
static int engine_count;
// The last jobs that wrote to an imported buffer, and the file through which they came.
static Moment imports_written;
static int importer = -1;
static uint32_t last_exported, last_imported;

__attribute__((constructor)) static void start(void) {
    device_number = strtol(getenv("TEST_INTEL_DEVICE"), NULL, 16);
    memory = memfd_create("shim memory", MFD_CLOEXEC);
    if (ftruncate(memory, 1ull << 42) < 0)
        abort();
}

static int open_file(const char *path, int flags, va_list rest) {
    char own[32];
    snprintf(own, sizeof own, "/proc/self/fd/%d", memory);
    return openat(AT_FDCWD, strcmp(path, NODE) ? path : own, flags, va_arg(rest, int));
}

#define OPEN(name)                             \
    int name(const char *path, int flags, ...) { \
        va_list rest;                          \
        va_start(rest, flags);                 \
        int fd = open_file(path, flags, rest); \
        va_end(rest);                          \
        return fd;                             \
    }
OPEN(open)
OPEN(open64)

int stat64(const char *path, struct stat64 *status) {
    if (strcmp(path, NODE))
        return fstatat64(AT_FDCWD, path, status, 0);
    *status = (struct stat64){.st_mode = S_IFCHR | 0666, .st_rdev = makedev(226, 128)};
    return 0;
}

// libdrm would look these up in /sys.

int drmGetDevice2(int fd, uint32_t flags, drmDevicePtr *found) {
    static char *nodes[DRM_NODE_MAX] = {[DRM_NODE_PRIMARY] = "", [DRM_NODE_RENDER] = NODE};
    static drmPciBusInfo bus = {.dev = 2};
    static drmPciDeviceInfo chip = {.vendor_id = 0x8086};
    static drmDevice device = {nodes, 1 << DRM_NODE_RENDER, DRM_BUS_PCI, {.pci = &bus}, {.pci = &chip}};
    chip.device_id = device_number;
    *found = &device;
    return 0;
}

int drmGetDevices2(uint32_t flags, drmDevicePtr found[], int room) {
    if (found && room > 0)
        drmGetDevice2(-1, flags, found);
    return 1;
}

void drmFreeDevice(drmDevicePtr *device) {}
void drmFreeDevices(drmDevicePtr devices[], int count) {}
int drmGetNodeTypeFromFd(int fd) { return DRM_NODE_RENDER; }
char *drmGetRenderDeviceNameFromFd(int fd) { return strdup(NODE); }

static void give_text(const char *text, char *room, __kernel_size_t *length) {
    if (room)
        strncpy(room, text, *length);
    *length = strlen(text);
}

static int parameter(int name) {
    switch (name) {
    case I915_PARAM_CHIPSET_ID: return device_number;
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY: return 19200000;
    case I915_PARAM_EU_TOTAL: return SUB_SLICES * UNITS_PER_SUB_SLICE;
    case I915_PARAM_MMAP_GTT_VERSION: return 4;
    case I915_PARAM_PERF_REVISION: return 0;
    // The rest ask whether the kernel has something.
    default: return 1;
    }
}

static void query(struct drm_i915_query_item *item) {
    union {
        struct drm_i915_query_topology_info topology;
        struct drm_i915_query_engine_info engines;
        struct drm_i915_query_memory_regions memory;
        char room[512];
    } answer;
    memset(&answer, 0, sizeof answer);
    switch (item->query_id) {
    case DRM_I915_QUERY_TOPOLOGY_INFO:
    case DRM_I915_QUERY_GEOMETRY_SUBSLICES:
        answer.topology = (struct drm_i915_query_topology_info){
            .max_slices = 1, .max_subslices = SUB_SLICES, .max_eus_per_subslice = UNITS_PER_SUB_SLICE,
            .subslice_offset = 1, .subslice_stride = 1, .eu_offset = 2, .eu_stride = 1};
        answer.topology.data[0] = 1;
        answer.topology.data[1] = (1 << SUB_SLICES) - 1;
        memset(&answer.topology.data[2], (1 << UNITS_PER_SUB_SLICE) - 1, SUB_SLICES);
        break;
    case DRM_I915_QUERY_ENGINE_INFO:
        answer.engines.num_engines = 3;
        answer.engines.engines[0].engine.engine_class = I915_ENGINE_CLASS_RENDER;
        answer.engines.engines[1].engine.engine_class = I915_ENGINE_CLASS_COPY;
        answer.engines.engines[2].engine.engine_class = I915_ENGINE_CLASS_COMPUTE;
        break;
    case DRM_I915_QUERY_MEMORY_REGIONS:
        answer.memory.num_regions = 1;
        answer.memory.regions[0].probed_size = answer.memory.regions[0].unallocated_size = 16ull << 30;
        break;
    default:
        item->length = -EINVAL;
        return;
    }
    if (item->length)
        memcpy(POINTER(void, item->data_ptr), &answer, sizeof answer);
    item->length = sizeof answer;
}

static uint32_t new_buffer(uint64_t bytes) {
    const struct Buffer *last = &buffers[last_buffer];
    if (++last_buffer == MOST_BUFFERS)
        abort();
    buffers[last_buffer] = (struct Buffer){(last->offset + last->bytes + 0xFFFF) & ~0xFFFFull, bytes};
    return last_buffer;
}

static int engine_of(const struct drm_i915_gem_execbuffer2 *job) {
    struct Engine wanted = {.context = job->rsvd1, .index = job->flags & I915_EXEC_RING_MASK};
    for (int i = 0; i < engine_count; i++)
        if (engines[i].context == wanted.context && engines[i].index == wanted.index)
            return i;
    if (engine_count == MOST_ENGINES)
        abort();
    engines[engine_count] = wanted;
    return engine_count++;
}

// Looks for each RENDER_SURFACE_STATE in `holder` whose surface lies in `shared`, and makes it one that is not found
// again. The fields lie alike from Skylake to Meteor Lake. A driver may copy an array as a tall image for each layer.
static void print_layouts(struct Buffer *holder, const struct drm_i915_gem_exec_object2 *shared) {
    enum { STATE_WORDS = 16, PAGE_STATES = 64, TYPE_3D = 2 };
    const char *whose = shared->handle == last_exported ? "exporter" : "importer";
    uint32_t page[PAGE_STATES][STATE_WORDS];
    for (off_t at = holder->offset; (at = lseek(memory, at, SEEK_DATA)) >= 0; at += sizeof page) {
        if (at >= holder->offset + holder->bytes || pread(memory, page, sizeof page, at) < 0)
            return;
        for (int i = 0; i < PAGE_STATES; i++) {
            uint32_t *state = page[i];
            // Addresses have 48 bits.
            uint64_t offset = (((uint64_t)state[9] << 32 | state[8]) - shared->offset) << 16 >> 16;
            uint32_t pitch = (state[3] & 0x3FFFF) + 1, rows = (state[2] >> 16 & 0x3FFF) + 1;
            // Commands hold addresses too, but no pitch beside them.
            if (state[0] >> 29 > TYPE_3D || offset >= buffers[shared->handle].bytes || pitch % 16 || offset % pitch)
                continue;
            fprintf(stderr, "shim: the %s's layout: tiling %u.%u, pitch %u\n", whose, state[0] >> 12 & 3,
                    state[5] >> 18 & 3, pitch);
            bool has_layers = state[3] >> 21;
            if (has_layers)
                fprintf(stderr, "shim: the %s's layout: %u rows to a layer\n", whose, (state[1] & 0x7FFF) * 4);
            else
                fprintf(stderr, "shim: the %s's layer ends at row %u\n", whose, (uint32_t)(offset / pitch) + rows);
            holder->holds_states = true;
            state[8] = state[9] = 0;
            if (pwrite(memory, state, sizeof page[i], at + i * sizeof page[i]) < 0)
                abort();
        }
    }
}

// Old states may describe a surface that once had a new buffer's address. No driver reads them again.
static void forget_states(void) {
    for (const struct Buffer *buffer = buffers; buffer <= &buffers[last_buffer]; buffer++)
        if (buffer->holds_states)
            fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, buffer->offset, buffer->bytes);
}

static void print_shared_layouts(const struct drm_i915_gem_exec_object2 *objects, uint32_t count) {
    for (uint32_t shared = 0; shared < count; shared++) {
        uint32_t handle = objects[shared].handle;
        for (uint32_t i = 0; i < count && (handle == last_exported || handle == last_imported); i++)
            print_layouts(&buffers[objects[i].handle], &objects[shared]);
    }
}

static void submit(int fd, const struct drm_i915_gem_execbuffer2 *job) {
    const struct drm_i915_gem_exec_fence *fences = POINTER(void, job->cliprects_ptr);
    const uint64_t *points = NULL;
    uint64_t fence_count = job->num_cliprects;
    if (job->flags & I915_EXEC_USE_EXTENSIONS) {
        const struct drm_i915_gem_execbuffer_ext_timeline_fences *list = POINTER(void, job->cliprects_ptr);
        fences = POINTER(void, list->handles_ptr), points = POINTER(void, list->values_ptr);
        fence_count = list->fence_count;
    }

    int engine = engine_of(job);
    Moment *now = &engines[engine].now;
    advance_to(now, &host_has_seen);
    for (uint64_t i = 0; i < fence_count; i++)
        if (fences[i].flags & I915_EXEC_FENCE_WAIT)
            advance_to(now, &syncobj(fences[i].handle)->signalled_after);
    if (importer >= 0 && fd != importer) {
        Moment both = *now;
        advance_to(&both, &imports_written);
        fprintf(stderr, "shim: a job %s the write\n", memcmp(&both, now, sizeof both) ? "overtakes" : "follows");
        importer = -1;
    }

    now->jobs[engine]++;
    const struct drm_i915_gem_exec_object2 *objects = POINTER(void, job->buffers_ptr);
    if (getenv("TEST_INTEL_LAYOUTS"))
        print_shared_layouts(objects, job->buffer_count);
    for (uint32_t i = 0; i < job->buffer_count; i++)
        if (buffers[objects[i].handle].is_imported && objects[i].flags & EXEC_OBJECT_WRITE)
            imports_written.jobs[engine] = now->jobs[engine], importer = fd;
    for (uint64_t i = 0; i < fence_count; i++)
        if (fences[i].flags & I915_EXEC_FENCE_SIGNAL)
            signal_syncobj(fences[i].handle, points ? points[i] : 0, *now);
}

int vendor_ioctl(int fd, unsigned long request, void *argument) {
    struct drm_prime_handle *prime = argument;
    switch (_IOC_NR(request)) {
    case _IOC_NR(DRM_IOCTL_VERSION): {
        struct drm_version *version = argument;
        give_text("i915", version->name, &version->name_len);
        give_text("0", version->date, &version->date_len);
        give_text("stand-in", version->desc, &version->desc_len);
        break;
    }
    case _IOC_NR(DRM_IOCTL_PRIME_HANDLE_TO_FD):
        prime->fd = descriptor_for(prime->handle, buffers[prime->handle].bytes);
        last_exported = prime->handle;
        forget_states();
        break;
    case _IOC_NR(DRM_IOCTL_PRIME_FD_TO_HANDLE): {
        struct Buffer original = buffers[handle_behind(prime->fd)];
        last_imported = prime->handle = new_buffer(original.bytes);
        buffers[prime->handle].is_imported = true;
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_GETPARAM): {
        const struct drm_i915_getparam *question = argument;
        *question->value = parameter(question->param);
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_QUERY): {
        const struct drm_i915_query *list = argument;
        for (uint32_t i = 0; i < list->num_items; i++)
            query(&POINTER(struct drm_i915_query_item, list->items_ptr)[i]);
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE):
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE_EXT): {
        struct drm_i915_gem_create *create = argument;
        create->handle = new_buffer(create->size);
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_GEM_USERPTR): {
        struct drm_i915_gem_userptr *pages = argument;
        pages->handle = new_buffer(pages->user_size);
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_GEM_MMAP_OFFSET): {
        struct drm_i915_gem_mmap_offset *mapping = argument;
        mapping->offset = buffers[mapping->handle].offset;
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_CREATE):
        ((struct drm_i915_gem_context_create *)argument)->ctx_id = ++last_context;
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM): {
        struct drm_i915_gem_context_param *question = argument;
        question->value = question->param == I915_CONTEXT_PARAM_GTT_SIZE ? 1ull << 48 : 0;
        break;
    }
    case _IOC_NR(DRM_IOCTL_I915_GEM_GET_APERTURE):
        *(struct drm_i915_gem_get_aperture *)argument = (struct drm_i915_gem_get_aperture){4ull << 30, 4ull << 30};
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_EXECBUFFER2):
        submit(fd, argument);
        break;
    }
    // All other requests succeed, and leave their argument as it is.
    return 0;
}
