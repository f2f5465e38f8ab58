// The requests that all DRM drivers have. Every job is complete as soon as it is submitted, but syncobjs remember which
// jobs they would follow on a real GPU.
#include "shim.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>

enum { MOST_SYNCOBJS = 1 << 18 };

Moment host_has_seen;
static Syncobj syncobjs[MOST_SYNCOBJS];
static uint32_t last_syncobj;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t signalled = PTHREAD_COND_INITIALIZER;

Syncobj *syncobj(uint32_t handle) {
    if (handle >= MOST_SYNCOBJS)
        abort();
    return &syncobjs[handle];
}

void signal_syncobj(uint32_t handle, uint64_t point, Moment after) {
    *syncobj(handle) = (Syncobj){after, true, point};
    pthread_cond_broadcast(&signalled);
}

void advance_to(Moment *moment, const Moment *other) {
    for (int engine = 0; engine < MOST_ENGINES; engine++)
        if (moment->jobs[engine] < other->jobs[engine])
            moment->jobs[engine] = other->jobs[engine];
}

int descriptor_for(uint32_t handle, uint64_t bytes) {
    int descriptor = memfd_create("exported", MFD_CLOEXEC);
    // A sync file has no size, so the handle is the file's time.
    if (ftruncate(descriptor, bytes) < 0 || futimens(descriptor, (struct timespec[]){{handle}, {handle}}) < 0)
        abort();
    return descriptor;
}

uint32_t handle_behind(int descriptor) {
    struct statx status;
    return statx(descriptor, "", AT_EMPTY_PATH, STATX_MTIME, &status) ? 0 : status.stx_mtime.tv_sec;
}

// What descriptor_for makes passes for a dma-buf.
int fstatfs(int fd, struct statfs *status) {
    int result = syscall(SYS_fstatfs, fd, status);
    if (result == 0 && status->f_type == TMPFS_MAGIC && handle_behind(fd) < MOST_SYNCOBJS)
        status->f_type = DMA_BUF_MAGIC;
    return result;
}

int real_ioctl(int fd, unsigned long request, void *argument) {
    return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
}

static bool are_signalled(const uint32_t *handles, const uint64_t *points, uint32_t count, bool needs_all) {
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++)
        found += syncobj(handles[i])->is_signalled && syncobj(handles[i])->point >= (points ? points[i] : 0);
    return needs_all ? found == count : found > 0;
}

// Blocks only until the signals are submitted, which a driver may leave to a thread of its own.
static int wait_for(const uint32_t *handles, const uint64_t *points, uint32_t count, int64_t deadline, uint32_t flags) {
    struct timespec now, end = {deadline / 1000000000, deadline % 1000000000};
    clock_gettime(CLOCK_MONOTONIC, &now);
    while (!are_signalled(handles, points, count, flags & DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL))
        if (pthread_cond_clockwait(&signalled, &lock, CLOCK_MONOTONIC, &end)) {
            errno = ETIME;
            return -1;
        }
    // A poll would have found a real GPU busy, so only a wait that may block tells the host anything.
    bool may_block = deadline > now.tv_sec * 1000000000ll + now.tv_nsec;
    for (uint32_t i = 0; i < count && may_block && !(flags & DRM_SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE); i++)
        advance_to(&host_has_seen, &syncobj(handles[i])->signalled_after);
    return 0;
}

static int answer(int fd, unsigned long request, void *argument) {
    struct drm_syncobj_handle *exchange = argument;
    struct drm_syncobj_array *binaries = argument;
    struct drm_syncobj_timeline_array *timelines = argument;
    switch (_IOC_NR(request)) {
    case _IOC_NR(DRM_IOCTL_GET_CAP): {
        struct drm_get_cap *cap = argument;
        bool is_on = cap->capability == DRM_CAP_SYNCOBJ || cap->capability == DRM_CAP_SYNCOBJ_TIMELINE ||
                     cap->capability == DRM_CAP_ADDFB2_MODIFIERS;
        cap->value = cap->capability == DRM_CAP_PRIME ? DRM_PRIME_CAP_IMPORT | DRM_PRIME_CAP_EXPORT : is_on;
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE): {
        struct drm_syncobj_create *create = argument;
        create->handle = ++last_syncobj;
        syncobj(create->handle)->is_signalled = create->flags & DRM_SYNCOBJ_CREATE_SIGNALED;
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD): {
        // A sync file holds the present signal, and an opaque descriptor the syncobj itself.
        uint32_t exported = exchange->flags ? ++last_syncobj : exchange->handle;
        *syncobj(exported) = *syncobj(exchange->handle);
        exchange->fd = descriptor_for(exported, 0);
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE):
        if (exchange->flags)
            signal_syncobj(exchange->handle, 0, syncobj(handle_behind(exchange->fd))->signalled_after);
        else
            exchange->handle = handle_behind(exchange->fd);
        return 0;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_TRANSFER): {
        struct drm_syncobj_transfer *transfer = argument;
        signal_syncobj(transfer->dst_handle, transfer->dst_point, syncobj(transfer->src_handle)->signalled_after);
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_WAIT): {
        struct drm_syncobj_wait *wait = argument;
        return wait_for(POINTER(void, wait->handles), NULL, wait->count_handles, wait->timeout_nsec, wait->flags);
    }
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT): {
        struct drm_syncobj_timeline_wait *wait = argument;
        return wait_for(POINTER(void, wait->handles), POINTER(void, wait->points), wait->count_handles,
                        wait->timeout_nsec, wait->flags);
    }
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_QUERY):
        for (uint32_t i = 0; i < timelines->count_handles; i++)
            POINTER(uint64_t, timelines->points)[i] = syncobj(POINTER(uint32_t, timelines->handles)[i])->point;
        return 0;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_TIMELINE_SIGNAL):
        for (uint32_t i = 0; i < timelines->count_handles; i++)
            signal_syncobj(POINTER(uint32_t, timelines->handles)[i], POINTER(uint64_t, timelines->points)[i],
                           host_has_seen);
        return 0;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_SIGNAL):
        for (uint32_t i = 0; i < binaries->count_handles; i++)
            signal_syncobj(POINTER(uint32_t, binaries->handles)[i], 0, host_has_seen);
        return 0;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_RESET):
        for (uint32_t i = 0; i < binaries->count_handles; i++)
            syncobj(POINTER(uint32_t, binaries->handles)[i])->is_signalled = false;
        return 0;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_DESTROY):
        return 0;
    default:
        return vendor_ioctl(fd, request, argument);
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == DMA_BUF_IOCTL_IMPORT_SYNC_FILE) {
        const struct dma_buf_import_sync_file *fence = argument;
        bool is_submitted = syncobj(handle_behind(fence->fd))->is_signalled;
        fprintf(stderr, "shim: a dma-buf gets %s\n", is_submitted ? "the fence of a job" : "an empty fence");
        return 0;
    }
    if (_IOC_TYPE(request) != DRM_IOCTL_BASE)
        return real_ioctl(fd, request, argument);
    pthread_mutex_lock(&lock);
    int result = answer(fd, request, argument);
    pthread_mutex_unlock(&lock);
    return result;
}
