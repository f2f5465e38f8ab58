//! The constants of `cl_intel_va_api_media_sharing`, which `opencl_sys` lacks.

use opencl_sys::{cl_context_properties, cl_int, cl_uint};

pub const CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL: cl_int = -1098;
pub const CL_INVALID_VA_API_MEDIA_SURFACE_INTEL: cl_int = -1099;
pub const CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL: cl_int = -1100;
pub const CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL: cl_int = -1101;

pub const CL_VA_API_DISPLAY_INTEL: cl_uint = 0x4094;
pub const CL_PREFERRED_DEVICES_FOR_VA_API_INTEL: cl_uint = 0x4095;
pub const CL_ALL_DEVICES_FOR_VA_API_INTEL: cl_uint = 0x4096;
pub const CL_CONTEXT_VA_API_DISPLAY_INTEL: cl_context_properties = 0x4097;
pub const CL_MEM_VA_API_MEDIA_SURFACE_INTEL: cl_uint = 0x4098;
pub const CL_IMAGE_VA_API_PLANE_INTEL: cl_uint = 0x4099;
pub const CL_COMMAND_ACQUIRE_VA_API_MEDIA_SURFACES_INTEL: cl_uint = 0x409A;
pub const CL_COMMAND_RELEASE_VA_API_MEDIA_SURFACES_INTEL: cl_uint = 0x409B;
