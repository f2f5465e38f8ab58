//! How the loader finds the entry points: two exported symbols, the dispatch table, and lookup by name.

use std::sync::atomic::Ordering;

use super::entry::Unchecked;
use super::prelude::{Handle, Result, Text, c_void, entry_point};
use super::*;
use crate::runtime::platform::Platform;

/// A function of any C type.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Function(*const c_void);

// SAFETY: code is immutable.
unsafe impl Sync for Function {}

macro_rules! functions {
    ($($function:path,)*) => { [$(Function($function as *const c_void)),*] };
}

/// `cl_icd_dispatch`, in the order of its members. A comment names the member where another function serves it.
static DISPATCH: [Function; 150] = functions! {
    platform::clGetPlatformIDs,
    platform::clGetPlatformInfo,
    device::clGetDeviceIDs,
    device::clGetDeviceInfo,
    context::clCreateContext,
    context::clCreateContextFromType,
    context::clRetainContext,
    context::clReleaseContext,
    context::clGetContextInfo,
    queue::clCreateCommandQueue,
    queue::clRetainCommandQueue,
    queue::clReleaseCommandQueue,
    queue::clGetCommandQueueInfo,
    queue::clSetCommandQueueProperty,
    buffer::clCreateBuffer,
    image::clCreateImage2D,
    image::clCreateImage3D,
    memory::clRetainMemObject,
    memory::clReleaseMemObject,
    image::clGetSupportedImageFormats,
    memory::clGetMemObjectInfo,
    image::clGetImageInfo,
    sampler::clCreateSampler,
    sampler::clRetainSampler,
    sampler::clReleaseSampler,
    sampler::clGetSamplerInfo,
    program::clCreateProgramWithSource,
    program::clCreateProgramWithBinary,
    program::clRetainProgram,
    program::clReleaseProgram,
    build::clBuildProgram,
    platform::clUnloadCompiler,
    program::clGetProgramInfo,
    program::clGetProgramBuildInfo,
    kernel::clCreateKernel,
    kernel::clCreateKernelsInProgram,
    kernel::clRetainKernel,
    kernel::clReleaseKernel,
    kernel::clSetKernelArg,
    kernel_info::clGetKernelInfo,
    kernel_info::clGetKernelWorkGroupInfo,
    event::clWaitForEvents,
    event::clGetEventInfo,
    event::clRetainEvent,
    event::clReleaseEvent,
    event::clGetEventProfilingInfo,
    queue::clFlush,
    queue::clFinish,
    buffer_commands::clEnqueueReadBuffer,
    buffer_commands::clEnqueueWriteBuffer,
    buffer_commands::clEnqueueCopyBuffer,
    image_commands::clEnqueueReadImage,
    image_commands::clEnqueueWriteImage,
    image_commands::clEnqueueCopyImage,
    image_commands::clEnqueueCopyImageToBuffer,
    image_commands::clEnqueueCopyBufferToImage,
    buffer_commands::clEnqueueMapBuffer,
    image_commands::clEnqueueMapImage,
    memory::clEnqueueUnmapMemObject,
    launch::clEnqueueNDRangeKernel,
    launch::clEnqueueTask,
    launch::clEnqueueNativeKernel,
    ordering::clEnqueueMarker,
    ordering::clEnqueueWaitForEvents,
    ordering::clEnqueueBarrier,
    self::clGetExtensionFunctionAddress,
    gl_objects::clCreateFromGLBuffer,
    gl_objects::clCreateFromGLTexture2D,
    gl_objects::clCreateFromGLTexture3D,
    gl_objects::clCreateFromGLRenderbuffer,
    gl_objects::clGetGLObjectInfo,
    gl_objects::clGetGLTextureInfo,
    gl_commands::clEnqueueAcquireGLObjects,
    gl_commands::clEnqueueReleaseGLObjects,
    context_properties::clGetGLContextInfoKHR,
    absent::clAbsentCall, // clGetDeviceIDsFromD3D10KHR
    absent::clAbsentCreate3, // clCreateFromD3D10BufferKHR
    absent::clAbsentCreate4, // clCreateFromD3D10Texture2DKHR
    absent::clAbsentCreate4, // clCreateFromD3D10Texture3DKHR
    absent::clAbsentCall, // clEnqueueAcquireD3D10ObjectsKHR
    absent::clAbsentCall, // clEnqueueReleaseD3D10ObjectsKHR
    event::clSetEventCallback,
    buffer::clCreateSubBuffer,
    memory::clSetMemObjectDestructorCallback,
    event::clCreateUserEvent,
    event::clSetUserEventStatus,
    buffer_commands::clEnqueueReadBufferRect,
    buffer_commands::clEnqueueWriteBufferRect,
    buffer_commands::clEnqueueCopyBufferRect,
    absent::clCreateSubDevices, // clCreateSubDevicesEXT
    device::clRetainDevice, // clRetainDeviceEXT
    device::clReleaseDevice, // clReleaseDeviceEXT
    gl_commands::clCreateEventFromGLsyncKHR,
    absent::clCreateSubDevices,
    device::clRetainDevice,
    device::clReleaseDevice,
    image::clCreateImage,
    absent::clCreateProgramWithBuiltInKernels,
    build::clCompileProgram,
    build::clLinkProgram,
    platform::clUnloadPlatformCompiler,
    kernel_info::clGetKernelArgInfo,
    buffer_commands::clEnqueueFillBuffer,
    image_commands::clEnqueueFillImage,
    memory::clEnqueueMigrateMemObjects,
    ordering::clEnqueueMarkerWithWaitList,
    ordering::clEnqueueBarrierWithWaitList,
    self::clGetExtensionFunctionAddressForPlatform,
    gl_objects::clCreateFromGLTexture,
    absent::clAbsentCall, // clGetDeviceIDsFromD3D11KHR
    absent::clAbsentCreate3, // clCreateFromD3D11BufferKHR
    absent::clAbsentCreate4, // clCreateFromD3D11Texture2DKHR
    absent::clAbsentCreate4, // clCreateFromD3D11Texture3DKHR
    absent::clAbsentCreate5, // clCreateFromDX9MediaSurfaceKHR
    absent::clAbsentCall, // clEnqueueAcquireD3D11ObjectsKHR
    absent::clAbsentCall, // clEnqueueReleaseD3D11ObjectsKHR
    absent::clAbsentCall, // clGetDeviceIDsFromDX9MediaAdapterKHR
    absent::clAbsentCall, // clEnqueueAcquireDX9MediaSurfacesKHR
    absent::clAbsentCall, // clEnqueueReleaseDX9MediaSurfacesKHR
    egl::clCreateFromEGLImageKHR,
    egl::clEnqueueAcquireEGLObjectsKHR,
    egl::clEnqueueReleaseEGLObjectsKHR,
    egl::clCreateEventFromEGLSyncKHR,
    queue::clCreateCommandQueueWithProperties,
    pipe::clCreatePipe,
    pipe::clGetPipeInfo,
    svm::clSVMAlloc,
    svm::clSVMFree,
    svm::clEnqueueSVMFree,
    svm::clEnqueueSVMMemcpy,
    svm::clEnqueueSVMMemFill,
    svm::clEnqueueSVMMap,
    svm::clEnqueueSVMUnmap,
    sampler::clCreateSamplerWithProperties,
    kernel::clSetKernelArgSVMPointer,
    kernel::clSetKernelExecInfo,
    kernel_info::clGetKernelSubGroupInfo, // clGetKernelSubGroupInfoKHR
    kernel::clCloneKernel,
    program::clCreateProgramWithIL,
    svm::clEnqueueSVMMigrateMem,
    device::clGetDeviceAndHostTimer,
    device::clGetHostTimer,
    kernel_info::clGetKernelSubGroupInfo,
    absent::clSetDefaultDeviceCommandQueue,
    absent::clSetProgramReleaseCallback,
    program::clSetProgramSpecializationConstant,
    buffer::clCreateBufferWithProperties,
    image::clCreateImageWithProperties,
    context::clSetContextDestructorCallback,
    launch::clGetKernelSuggestedLocalWorkSizeKHR, // clGetKernelSuggestedLocalWorkSize
};

/// The loader starts at an exported function, so this comes before the first handle is made.
fn publish_dispatch_table() {
    handle::DISPATCH_TABLE.store(DISPATCH.as_ptr().cast_mut().cast(), Ordering::Relaxed);
}

/// The functions of extensions, and the one that loaders look up to query a platform before they trust its table.
fn find(name: &[u8]) -> *const c_void {
    match name {
        b"clIcdGetPlatformIDsKHR" => platform::clGetPlatformIDs as _,
        b"clGetPlatformInfo" => platform::clGetPlatformInfo as _,
        b"clCreateCommandQueueWithPropertiesKHR" => queue::clCreateCommandQueueWithProperties as _,
        b"clCreateProgramWithILKHR" => program::clCreateProgramWithIL as _,
        b"clGetKernelSubGroupInfoKHR" => kernel_info::clGetKernelSubGroupInfo as _,
        b"clGetKernelSuggestedLocalWorkSizeKHR" => launch::clGetKernelSuggestedLocalWorkSizeKHR as _,
        b"clSetKernelArgDevicePointerEXT" => kernel::clSetKernelArgDevicePointerEXT as _,
        b"clHostMemAllocINTEL" => usm::clHostMemAllocINTEL as _,
        b"clDeviceMemAllocINTEL" => usm::clDeviceMemAllocINTEL as _,
        b"clSharedMemAllocINTEL" => usm::clSharedMemAllocINTEL as _,
        b"clMemFreeINTEL" => usm::clMemFreeINTEL as _,
        b"clMemBlockingFreeINTEL" => usm::clMemBlockingFreeINTEL as _,
        b"clGetMemAllocInfoINTEL" => usm::clGetMemAllocInfoINTEL as _,
        b"clSetKernelArgMemPointerINTEL" => usm::clSetKernelArgMemPointerINTEL as _,
        b"clEnqueueMemcpyINTEL" => usm::clEnqueueMemcpyINTEL as _,
        b"clEnqueueMemFillINTEL" => usm::clEnqueueMemFillINTEL as _,
        b"clEnqueueMemsetINTEL" => usm::clEnqueueMemsetINTEL as _,
        b"clEnqueueMigrateMemINTEL" => usm::clEnqueueMigrateMemINTEL as _,
        b"clEnqueueMemAdviseINTEL" => usm::clEnqueueMemAdviseINTEL as _,
        b"clCreateFromGLBuffer" => gl_objects::clCreateFromGLBuffer as _,
        b"clCreateFromGLTexture" => gl_objects::clCreateFromGLTexture as _,
        b"clCreateFromGLTexture2D" => gl_objects::clCreateFromGLTexture2D as _,
        b"clCreateFromGLTexture3D" => gl_objects::clCreateFromGLTexture3D as _,
        b"clCreateFromGLRenderbuffer" => gl_objects::clCreateFromGLRenderbuffer as _,
        b"clGetGLObjectInfo" => gl_objects::clGetGLObjectInfo as _,
        b"clGetGLTextureInfo" => gl_objects::clGetGLTextureInfo as _,
        b"clCreateGLBufferCLUTCH" => gl_objects::clCreateGLBufferCLUTCH as _,
        b"clCreateGLTextureCLUTCH" => gl_objects::clCreateGLTextureCLUTCH as _,
        b"clEnqueueAcquireGLObjects" => gl_commands::clEnqueueAcquireGLObjects as _,
        b"clEnqueueReleaseGLObjects" => gl_commands::clEnqueueReleaseGLObjects as _,
        b"clCreateEventFromGLsyncKHR" => gl_commands::clCreateEventFromGLsyncKHR as _,
        b"clGetGLContextInfoKHR" => context_properties::clGetGLContextInfoKHR as _,
        b"clCreateFromEGLImageKHR" => egl::clCreateFromEGLImageKHR as _,
        b"clEnqueueAcquireEGLObjectsKHR" => egl::clEnqueueAcquireEGLObjectsKHR as _,
        b"clEnqueueReleaseEGLObjectsKHR" => egl::clEnqueueReleaseEGLObjectsKHR as _,
        b"clCreateEventFromEGLSyncKHR" => egl::clCreateEventFromEGLSyncKHR as _,
        b"clEnqueueAcquireExternalMemObjectsKHR" => external_memory::clEnqueueAcquireExternalMemObjectsKHR as _,
        b"clEnqueueReleaseExternalMemObjectsKHR" => external_memory::clEnqueueReleaseExternalMemObjectsKHR as _,
        b"clExportMemObjectCLUTCH" => external_memory::clExportMemObjectCLUTCH as _,
        b"clGetDeviceIDsFromVA_APIMediaAdapterINTEL" => va_api::clGetDeviceIDsFromVA_APIMediaAdapterINTEL as _,
        b"clCreateFromVA_APIMediaSurfaceINTEL" => va_api::clCreateFromVA_APIMediaSurfaceINTEL as _,
        b"clEnqueueAcquireVA_APIMediaSurfacesINTEL" => va_api::clEnqueueAcquireVA_APIMediaSurfacesINTEL as _,
        b"clEnqueueReleaseVA_APIMediaSurfacesINTEL" => va_api::clEnqueueReleaseVA_APIMediaSurfacesINTEL as _,
        b"clImportMemoryARM" => arm_import::clImportMemoryARM as _,
        b"clAddVulkanRequirementsCLUTCH" => vulkan_device::clAddVulkanRequirementsCLUTCH as _,
        b"clLockVulkanQueueCLUTCH" => vulkan_device::clLockVulkanQueueCLUTCH as _,
        b"clUnlockVulkanQueueCLUTCH" => vulkan_device::clUnlockVulkanQueueCLUTCH as _,
        b"clCreateFromVulkanBufferCLUTCH" => vulkan_objects::clCreateFromVulkanBufferCLUTCH as _,
        b"clCreateFromVulkanImageCLUTCH" => vulkan_objects::clCreateFromVulkanImageCLUTCH as _,
        b"clRecordVulkanCommandsCLUTCH" => vulkan_objects::clRecordVulkanCommandsCLUTCH as _,
        b"clCreateSemaphoreWithPropertiesKHR" => semaphore::clCreateSemaphoreWithPropertiesKHR as _,
        b"clRetainSemaphoreKHR" => semaphore::clRetainSemaphoreKHR as _,
        b"clReleaseSemaphoreKHR" => semaphore::clReleaseSemaphoreKHR as _,
        b"clGetSemaphoreInfoKHR" => semaphore::clGetSemaphoreInfoKHR as _,
        b"clEnqueueWaitSemaphoresKHR" => semaphore::clEnqueueWaitSemaphoresKHR as _,
        b"clEnqueueSignalSemaphoresKHR" => semaphore::clEnqueueSignalSemaphoresKHR as _,
        b"clGetSemaphoreHandleForTypeKHR" => semaphore::clGetSemaphoreHandleForTypeKHR as _,
        b"clReImportSemaphoreSyncFdKHR" => semaphore::clReImportSemaphoreSyncFdKHR as _,
        b"clCreateCommandBufferKHR" => command_buffer::clCreateCommandBufferKHR as _,
        b"clRetainCommandBufferKHR" => command_buffer::clRetainCommandBufferKHR as _,
        b"clReleaseCommandBufferKHR" => command_buffer::clReleaseCommandBufferKHR as _,
        b"clFinalizeCommandBufferKHR" => command_buffer::clFinalizeCommandBufferKHR as _,
        b"clEnqueueCommandBufferKHR" => command_buffer::clEnqueueCommandBufferKHR as _,
        b"clGetCommandBufferInfoKHR" => command_buffer::clGetCommandBufferInfoKHR as _,
        b"clCommandBarrierWithWaitListKHR" => recorded_commands::clCommandBarrierWithWaitListKHR as _,
        b"clCommandCopyBufferKHR" => recorded_commands::clCommandCopyBufferKHR as _,
        b"clCommandCopyBufferRectKHR" => recorded_commands::clCommandCopyBufferRectKHR as _,
        b"clCommandCopyBufferToImageKHR" => recorded_commands::clCommandCopyBufferToImageKHR as _,
        b"clCommandCopyImageKHR" => recorded_commands::clCommandCopyImageKHR as _,
        b"clCommandCopyImageToBufferKHR" => recorded_commands::clCommandCopyImageToBufferKHR as _,
        b"clCommandFillBufferKHR" => recorded_commands::clCommandFillBufferKHR as _,
        b"clCommandFillImageKHR" => recorded_commands::clCommandFillImageKHR as _,
        b"clCommandSVMMemcpyKHR" => recorded_commands::clCommandSVMMemcpyKHR as _,
        b"clCommandSVMMemFillKHR" => recorded_commands::clCommandSVMMemFillKHR as _,
        b"clCommandNDRangeKernelKHR" => mutable_dispatch::clCommandNDRangeKernelKHR as _,
        b"clUpdateMutableCommandsKHR" => mutable_dispatch::clUpdateMutableCommandsKHR as _,
        b"clGetMutableCommandInfoKHR" => mutable_dispatch::clGetMutableCommandInfoKHR as _,
        _ => std::ptr::null(),
    }
}

#[entry_point(clGetExtensionFunctionAddress)]
fn get_extension_function_address(name: Text) -> Result<Unchecked<*const c_void>> {
    Ok(Unchecked(find(name.get().unwrap_or_default())))
}

#[entry_point(clGetExtensionFunctionAddressForPlatform)]
fn get_extension_function_address_for_platform(
    platform: Handle<Platform>,
    name: Text,
) -> Result<Unchecked<*const c_void>> {
    platform.get()?;
    get_extension_function_address(name)
}

/// The exported symbols are functions of their own. The loader exports the same names, so a table entry that referred
/// to an exported function could be bound to the loader's.
mod exported {
    use super::*;

    #[unsafe(no_mangle)]
    unsafe extern "C" fn clGetExtensionFunctionAddress(name: Text) -> *const c_void {
        publish_dispatch_table();
        // SAFETY: the caller's duties are the same.
        unsafe { super::clGetExtensionFunctionAddress(name) }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn clIcdGetPlatformIDsKHR(
        capacity: u32,
        platforms: *mut Handle<Platform>,
        count: *mut u32,
    ) -> i32 {
        publish_dispatch_table();
        // SAFETY: the caller's duties are the same.
        unsafe { platform::clGetPlatformIDs(capacity, platforms, count) }
    }
}
