// What sharing needs beyond Mesa's own libamdgpu_noop_drm_shim.so, which must be preloaded after this.
#include "shim.h"

#include <amdgpu_drm.h>

enum { MOST_BUFFERS = 1 << 16, PAGE_BYTES = 4096 };

// libdrm gives RADV and radeonsi one file, so a buffer has one handle.
static struct Buffer {
    struct drm_amdgpu_gem_create_in request;
    struct drm_amdgpu_gem_metadata metadata;
    // Like the kernel, this gives every export of a buffer the same file.
    int exported;
} buffers[MOST_BUFFERS];

static struct Buffer *buffer(uint32_t handle) {
    if (handle >= MOST_BUFFERS)
        abort();
    return &buffers[handle];
}

static void signal_syncobjs(const struct drm_amdgpu_cs_in *submission) {
    for (uint32_t i = 0; i < submission->num_chunks; i++) {
        const struct drm_amdgpu_cs_chunk *chunk = POINTER(void, POINTER(uint64_t, submission->chunks)[i]);
        const struct drm_amdgpu_cs_chunk_syncobj *points = POINTER(void, chunk->chunk_data);
        const struct drm_amdgpu_cs_chunk_sem *binaries = POINTER(void, chunk->chunk_data);
        size_t bytes = chunk->length_dw * sizeof(uint32_t);
        if (chunk->chunk_id == AMDGPU_CHUNK_ID_SYNCOBJ_TIMELINE_SIGNAL)
            for (size_t n = 0; n < bytes / sizeof *points; n++)
                signal_syncobj(points[n].handle, points[n].point, host_has_seen);
        if (chunk->chunk_id == AMDGPU_CHUNK_ID_SYNCOBJ_OUT)
            for (size_t n = 0; n < bytes / sizeof *binaries; n++)
                signal_syncobj(binaries[n].handle, 0, host_has_seen);
    }
}

int vendor_ioctl(int fd, unsigned long request, void *argument) {
    struct drm_prime_handle *prime = argument;
    switch (_IOC_NR(request)) {
    case _IOC_NR(DRM_IOCTL_PRIME_HANDLE_TO_FD): {
        uint64_t pages = (buffer(prime->handle)->request.bo_size + PAGE_BYTES - 1) / PAGE_BYTES;
        if (!buffer(prime->handle)->exported)
            buffer(prime->handle)->exported = descriptor_for(prime->handle, pages * PAGE_BYTES);
        prime->fd = dup(buffer(prime->handle)->exported);
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_PRIME_FD_TO_HANDLE):
        prime->handle = handle_behind(prime->fd);
        return 0;
    case _IOC_NR(DRM_IOCTL_GEM_CLOSE): {
        struct Buffer *closed = buffer(((struct drm_gem_close *)argument)->handle);
        if (closed->exported)
            close(closed->exported);
        closed->exported = 0;
        return real_ioctl(fd, request, argument);
    }
    case _IOC_NR(DRM_IOCTL_AMDGPU_GEM_CREATE): {
        union drm_amdgpu_gem_create *create = argument;
        struct Buffer made = {.request = create->in};
        if (real_ioctl(fd, request, argument))
            return -1;
        *buffer(create->out.handle) = made;
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_AMDGPU_GEM_METADATA): {
        struct drm_amdgpu_gem_metadata *given = argument, *kept = &buffer(given->handle)->metadata;
        bool is_query = given->op == AMDGPU_GEM_METADATA_OP_GET_METADATA;
        (is_query ? given : kept)->data = (is_query ? kept : given)->data;
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_AMDGPU_GEM_OP): {
        const struct drm_amdgpu_gem_op *operation = argument;
        if (operation->op == AMDGPU_GEM_OP_GET_GEM_CREATE_INFO)
            *POINTER(struct drm_amdgpu_gem_create_in, operation->value) = buffer(operation->handle)->request;
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_AMDGPU_INFO): {
        // With a video engine of any kind, radeonsi lays its video surfaces out as a decoder needs them.
        const struct drm_amdgpu_info *query = argument;
        if (query->query != AMDGPU_INFO_HW_IP_INFO || query->query_hw_ip.type != AMDGPU_HW_IP_UVD)
            return real_ioctl(fd, request, argument);
        *POINTER(struct drm_amdgpu_info_hw_ip, query->return_pointer) = (struct drm_amdgpu_info_hw_ip){
            .hw_ip_version_major = 6, .ib_start_alignment = 64, .ib_size_alignment = 64, .available_rings = 1};
        return 0;
    }
    case _IOC_NR(DRM_IOCTL_AMDGPU_CS):
        signal_syncobjs(argument);
        return real_ioctl(fd, request, argument);
    default:
        return real_ioctl(fd, request, argument);
    }
}
