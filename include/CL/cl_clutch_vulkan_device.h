/*
 * cl_clutch_vulkan_device: an OpenCL context on the application's own VkDevice, whose buffers, images and semaphores
 * become OpenCL's with no export. docs/vulkan-device.md has the rules and an example.
 *
 * Fetch the functions with clGetExtensionFunctionAddressForPlatform. The values are not registered with Khronos, and lie
 * far above those that are. No call keeps a pointer that it is given.
 */

#ifndef CL_CLUTCH_VULKAN_DEVICE_H
#define CL_CLUTCH_VULKAN_DEVICE_H

#include <CL/cl_ext.h>
#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

#define cl_clutch_vulkan_device 1
#define CL_CLUTCH_VULKAN_DEVICE_EXTENSION_NAME "cl_clutch_vulkan_device"

/* A property of a new context. Its value points to a cl_vulkan_device_clutch. */
#define CL_CONTEXT_VULKAN_DEVICE_CLUTCH 0x434C0040

/* A property of a new semaphore. Its value is a VkSemaphore of the type that CL_SEMAPHORE_TYPE_KHR states. */
#define CL_SEMAPHORE_VULKAN_HANDLE_CLUTCH 0x434C0041

typedef struct cl_vulkan_device_clutch {
    VkInstance instance; /* of the system's Vulkan loader, with an apiVersion of 1.2 or later */
    VkPhysicalDevice physical_device;
    VkDevice device;
    const VkDeviceCreateInfo *create_info; /* what the device was made with */
    uint32_t queue_family;                 /* of the lent queues; it has VK_QUEUE_COMPUTE_BIT */
    uint32_t queue_count;
    const uint32_t *queue_indices;
} cl_vulkan_device_clutch;

typedef struct cl_vulkan_buffer_clutch {
    VkBuffer buffer; /* bound to memory */
    const VkBufferCreateInfo *create_info;
    uint32_t queue_family; /* that owns it between a release and an acquire; VK_QUEUE_FAMILY_IGNORED for the lent one */
} cl_vulkan_buffer_clutch;

typedef struct cl_vulkan_image_clutch {
    VkImage image; /* bound to memory */
    const VkImageCreateInfo *create_info;
    uint32_t queue_family; /* as for a buffer */
    VkImageLayout layout;  /* in which an acquire finds it, and a release leaves it */
    uint32_t mip_level;
    uint32_t plane; /* 0 unless the format has several */
} cl_vulkan_image_clutch;

/*
 * Adds the features and extensions that Clutch needs to create_info. It writes to the feature structures in the chain,
 * and puts what is new in room, which must last as long as create_info. With no room it only gives the size of that.
 */
typedef cl_int(CL_API_CALL *clAddVulkanRequirementsCLUTCH_fn)(cl_device_id device, VkDeviceCreateInfo *create_info,
                                                              size_t room_size, void *room, size_t *room_size_ret);

/* Keep Clutch off a lent queue while this thread uses it. Make no other OpenCL call in between. */
typedef cl_int(CL_API_CALL *clLockVulkanQueueCLUTCH_fn)(cl_context context, VkQueue queue);
typedef cl_int(CL_API_CALL *clUnlockVulkanQueueCLUTCH_fn)(cl_context context, VkQueue queue);

/* These objects change hands by clEnqueueAcquireExternalMemObjectsKHR and clEnqueueReleaseExternalMemObjectsKHR. */
typedef cl_mem(CL_API_CALL *clCreateFromVulkanBufferCLUTCH_fn)(cl_context context, cl_mem_flags flags,
                                                               const cl_vulkan_buffer_clutch *buffer,
                                                               cl_int *errcode_ret);
typedef cl_mem(CL_API_CALL *clCreateFromVulkanImageCLUTCH_fn)(cl_context context, cl_mem_flags flags,
                                                              const cl_vulkan_image_clutch *image, cl_int *errcode_ret);

/*
 * Records a finalized command buffer into a primary VkCommandBuffer of the lent family, outside any render pass. Neither
 * update nor release command_buffer while Vulkan may still run target. Khronos's newer headers have that type only
 * with CL_ENABLE_BETA_EXTENSIONS.
 */
#ifdef cl_khr_command_buffer
typedef cl_int(CL_API_CALL *clRecordVulkanCommandsCLUTCH_fn)(cl_command_buffer_khr command_buffer,
                                                             VkCommandBuffer target);
#endif

#ifdef __cplusplus
}
#endif

#endif
