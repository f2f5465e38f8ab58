/*
 * cl_clutch_external_memory: state how imported memory was made, and export buffers and images as file descriptors.
 * docs/external-memory.md has the rules and examples.
 *
 * Fetch the function with clGetExtensionFunctionAddressForPlatform. The values are not registered with Khronos, and lie
 * far above those that are.
 */

#ifndef CL_CLUTCH_EXTERNAL_MEMORY_H
#define CL_CLUTCH_EXTERNAL_MEMORY_H

#include <CL/cl_ext.h>

#ifdef __cplusplus
extern "C" {
#endif

#define cl_clutch_external_memory 1
#define CL_CLUTCH_EXTERNAL_MEMORY_EXTENSION_NAME "cl_clutch_external_memory"

/* A property of a new buffer or image. Its value is CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR. */
#define CL_MEM_EXPORTABLE_CLUTCH 0x434C0001

/* Properties of an import. clGetMemObjectInfo gives each for an exportable object, as a cl_ulong. */
#define CL_MEM_ALLOCATION_SIZE_CLUTCH 0x434C0010   /* VkMemoryAllocateInfo::allocationSize */
#define CL_MEM_ALLOCATION_OFFSET_CLUTCH 0x434C0011 /* where the buffer or image is bound */
#define CL_MEM_MEMORY_TYPE_CLUTCH 0x434C0012       /* VkMemoryAllocateInfo::memoryTypeIndex */
#define CL_MEM_DEDICATED_CLUTCH 0x434C0013         /* CL_TRUE or CL_FALSE */
#define CL_MEM_TILING_CLUTCH 0x434C0014            /* one of the two below, which equal VkImageTiling's */
#define CL_MEM_USAGE_CLUTCH 0x434C0015             /* VkBufferUsageFlags or VkImageUsageFlags */
#define CL_MEM_CREATE_FLAGS_CLUTCH 0x434C0016      /* VkImageCreateFlags */

#define CL_TILING_OPTIMAL_CLUTCH 0
#define CL_TILING_LINEAR_CLUTCH 1

/* Properties of an image that is one plane of a multi-planar one, such as NV12. Its descriptor has the plane's size. */
#define CL_MEM_PLANAR_FORMAT_CLUTCH 0x434C0017 /* the whole's VkFormat; a dma-buf has its fourcc instead */
#define CL_MEM_PLANE_CLUTCH 0x434C0018         /* which plane, from 0 */

/* Properties of an image that is imported from a dma-buf. There are up to four planes, from 0. */
#define CL_MEM_DRM_FOURCC_CLUTCH 0x434C0020
#define CL_MEM_DRM_MODIFIER_CLUTCH 0x434C0021
#define CL_MEM_DRM_PLANE_OFFSET_CLUTCH(plane) (0x434C0022 + 2 * (plane))
#define CL_MEM_DRM_PLANE_PITCH_CLUTCH(plane) (0x434C0023 + 2 * (plane))

/* Stores a new opaque descriptor for the memory of an exportable object. The caller owns it. */
typedef cl_int(CL_API_CALL *clExportMemObjectCLUTCH_fn)(cl_mem memobj, int *fd);

#ifdef __cplusplus
}
#endif

#endif
