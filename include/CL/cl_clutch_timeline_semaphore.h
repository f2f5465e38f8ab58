/*
 * cl_clutch_timeline_semaphore: Vulkan's timeline semaphores, through the functions of cl_khr_semaphore and
 * cl_khr_external_semaphore. A wait or a signal takes its value from sema_payload_list, and CL_SEMAPHORE_PAYLOAD_KHR
 * gives the counter. docs/external-memory.md has the rules.
 *
 * The values are not registered with Khronos, and lie far above those that are.
 */

#ifndef CL_CLUTCH_TIMELINE_SEMAPHORE_H
#define CL_CLUTCH_TIMELINE_SEMAPHORE_H

#include <CL/cl_ext.h>

#define cl_clutch_timeline_semaphore 1
#define CL_CLUTCH_TIMELINE_SEMAPHORE_EXTENSION_NAME "cl_clutch_timeline_semaphore"

/* A value of CL_SEMAPHORE_TYPE_KHR. */
#define CL_SEMAPHORE_TYPE_TIMELINE_CLUTCH 0x434C0030

/* A property of a new timeline semaphore that is neither imported nor lent. The default is 0. */
#define CL_SEMAPHORE_INITIAL_VALUE_CLUTCH 0x434C0031

/*
 * A property of any timeline semaphore. With CL_TRUE, the application promises to enqueue a wait only once its signal is
 * submitted to Vulkan or enqueued in OpenCL. Waits and signals then go straight to the device, within their calls.
 */
#define CL_SEMAPHORE_SIGNALS_COME_FIRST_CLUTCH 0x434C0032

#endif
