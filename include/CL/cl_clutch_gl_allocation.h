/*
 * cl_clutch_gl_allocation: GL buffers and textures that live in OpenCL's memory, so that acquiring and releasing them
 * copies nothing. docs/gl-sharing.md has the rules and an example.
 *
 * Fetch the functions with clGetExtensionFunctionAddressForPlatform.
 */

#ifndef CL_CLUTCH_GL_ALLOCATION_H
#define CL_CLUTCH_GL_ALLOCATION_H

#include <CL/cl_gl.h>

#ifdef __cplusplus
extern "C" {
#endif

#define cl_clutch_gl_allocation 1
#define CL_CLUTCH_GL_ALLOCATION_EXTENSION_NAME "cl_clutch_gl_allocation"

/* Makes a buffer, and a GL buffer with the same contents. clGetGLObjectInfo gives that one's name. */
typedef cl_mem(CL_API_CALL *clCreateGLBufferCLUTCH_fn)(cl_context context, cl_mem_flags flags, size_t size,
                                                       cl_int *errcode_ret);

/* Makes an image, and an immutable GL texture of one level. clGetGLTextureInfo gives that one's target. */
typedef cl_mem(CL_API_CALL *clCreateGLTextureCLUTCH_fn)(cl_context context, cl_mem_flags flags,
                                                        const cl_image_format *image_format,
                                                        const cl_image_desc *image_desc, cl_int *errcode_ret);

#ifdef __cplusplus
}
#endif

#endif
