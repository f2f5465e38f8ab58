//! What is advertised, and what is refused.

use std::ffi::{CStr, CString, c_char, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::ptr;
use std::sync::Mutex;

use opencl3::context::Context;

use super::*;
use crate::harness::{isolated, platform, scratch, with_cl};

static LAST_MESSAGE: Mutex<String> = Mutex::new(String::new());

extern "C" fn note(message: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
    *LAST_MESSAGE.lock().unwrap() = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
}

#[test]
fn a_bad_descriptor_is_named_and_left_open() {
    with_vulkan(Process::new(), |cl, gpu| {
        let context = Context::from_devices(&[cl.device.id()], &[], Some(note), ptr::null_mut()).unwrap();
        let refuses = |fd: i32, stated: &[u64], len: usize, cause: &str| {
            let (was_open, before) = (is_open(fd), open_descriptors());
            let properties = [&[MEMORY_OPAQUE_FD, fd as u64], stated].concat();
            assert_eq!(code(buffer::<u8>(&context, &properties, 0, len)), CL_INVALID_VALUE);
            let message = LAST_MESSAGE.lock().unwrap().clone();
            assert!(message.contains(cause), "{message}");
            assert_eq!((is_open(fd), open_descriptors()), (was_open, before));
        };
        let (pipe, _writer) = std::io::pipe().unwrap();
        let (socket, _peer) = UnixStream::pair().unwrap();
        std::fs::write(scratch().join("file"), noise(8192)).unwrap();
        let (file, folder) = (File::open(scratch().join("file")).unwrap(), File::open(scratch()).unwrap());
        refuses(-64, &[], 16, "descriptor -64 is not open");
        refuses(999, &[], 16, "descriptor 999 is not open");
        refuses(pipe.as_raw_fd(), &[], 16, "is a pipe");
        refuses(socket.as_raw_fd(), &[], 16, "is a socket");
        refuses(folder.as_raw_fd(), &[], 16, "is a directory");
        refuses(file.as_raw_fd(), &[], 16, "Vulkan refuses descriptor");
        refuses(unsafe { libc::eventfd(0, 0) }, &[], 16, "descriptor");

        let memory = vulkan_buffer(gpu, &[9; 4096], |_| {}).export().unwrap().into_raw_fd();
        refuses(memory, &[ALLOCATION_SIZE, 4096], 8192, "8192 bytes are needed");
        refuses(memory, &[ALLOCATION_OFFSET, u64::MAX], 16, "bytes are needed");
        refuses(memory, &[MEMORY_TYPE, 31], 16, "memory type");
        refuses(memory, &[DEDICATED, 1, ALLOCATION_OFFSET, 256], 16, "dedicated");
        let imported = buffer::<u8>(&cl.context, &[MEMORY_OPAQUE_FD, memory as u64], 0, 4096).unwrap();
        assert_eq!(acquired(cl, &[imported.get()], || cl.read(&imported)), [9; 4096]);
    });
}

#[test]
fn contradictory_properties_are_refused() {
    with_vulkan(Process::new(), |cl, gpu| {
        let memory = vulkan_buffer(gpu, &[0; 4096], |_| {}).export().unwrap();
        let (fd, device) = (memory.as_raw_fd() as u64, cl.device.id() as u64);
        let described = Shape::Image { size: [4, 4, 1], tiling: vk::ImageTiling::LINEAR }.for_opencl();
        let is_no_dma_buf =
            if cl.has_extension("cl_khr_external_memory_dma_buf") { CL_INVALID_VALUE } else { CL_INVALID_DEVICE };
        let cases: [(&[u64], _, _); 13] = [
            (&[MEMORY_OPAQUE_FD, fd], CL_MEM_ALLOC_HOST_PTR, CL_INVALID_VALUE),
            (&[MEMORY_OPAQUE_FD, fd, MEMORY_OPAQUE_FD, fd], 0, CL_INVALID_PROPERTY),
            (&[MEMORY_OPAQUE_FD, fd, MEMORY_DMA_BUF, fd], 0, CL_INVALID_PROPERTY),
            (&[MEMORY_OPAQUE_FD, fd, EXPORTABLE, MEMORY_OPAQUE_FD], 0, CL_INVALID_PROPERTY),
            (&[MEMORY_OPAQUE_FD, fd, DRM_MODIFIER, 0], 0, CL_INVALID_PROPERTY),
            (&[MEMORY_OPAQUE_FD, fd, USAGE, 1 << 32], 0, CL_INVALID_PROPERTY),
            (&[MEMORY_OPAQUE_FD, fd, CL_MEM_DEVICE_HANDLE_LIST_KHR, 0], 0, CL_INVALID_DEVICE),
            (&[MEMORY_OPAQUE_FD, fd, CL_MEM_DEVICE_HANDLE_LIST_KHR, device, 8, 0], 0, CL_INVALID_DEVICE),
            (&[MEMORY_DMA_BUF, fd], 0, is_no_dma_buf),
            (&[CL_MEM_DEVICE_HANDLE_LIST_KHR, device, 0], 0, CL_INVALID_PROPERTY),
            (&[ALLOCATION_SIZE, 4096], 0, CL_INVALID_PROPERTY),
            (&[EXPORTABLE, MEMORY_DMA_BUF], 0, CL_INVALID_PROPERTY),
            (&[0x2061, fd], 0, CL_INVALID_PROPERTY),
        ];
        for (properties, flags, expected) in cases {
            assert_eq!(code(buffer::<u8>(&cl.context, properties, flags, 16)), expected, "{properties:x?}");
            assert_eq!(code(image(&cl.context, properties, flags, &described)), expected, "{properties:x?}");
        }

        let try_image = |stated: [u64; 2], image_row_pitch| {
            let described = (described.0, cl_image_desc { image_row_pitch, ..described.1 });
            code(image(&cl.context, &[MEMORY_OPAQUE_FD, fd, stated[0], stated[1]], 0, &described))
        };
        assert_eq!(try_image([TILING, 2], 0), CL_INVALID_PROPERTY);
        assert_eq!(try_image([TILING, 0], 64), CL_INVALID_IMAGE_DESCRIPTOR);
        assert_eq!(try_image([TILING, 1], 12), CL_INVALID_IMAGE_DESCRIPTOR);
        assert_eq!(try_image([USAGE, vk::ImageUsageFlags::STORAGE.as_raw().into()], 0), CL_INVALID_VALUE);
        assert_eq!(
            try_image([CREATE_FLAGS, vk::ImageCreateFlags::SPARSE_BINDING.as_raw().into()], 0),
            CL_INVALID_VALUE
        );
        assert!(is_open(memory.as_raw_fd()));
    });
}

#[test]
fn only_external_objects_are_acquired_or_exported() {
    with_cl(|cl| {
        let (plain, gate, extensions) = (cl.buffer(&[0u8; 4]), user_event(cl), extensions(cl));
        assert_eq!(code(extensions.acquire(&cl.queue, &[plain.get()], &[])), CL_INVALID_MEM_OBJECT);
        assert_eq!(code(extensions.release(&cl.queue, &[ptr::null_mut()], &[])), CL_INVALID_MEM_OBJECT);
        assert_eq!(code(extensions.export(plain.get())), CL_INVALID_MEM_OBJECT);

        // An empty list still waits for its events.
        let nothing = extensions.acquire(&cl.queue, &[], &[gate.get()]).unwrap();
        assert_eq!(nothing.command_type().unwrap().0, CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR);
        assert_eq!(status(&nothing), CL_QUEUED);
        set(&gate, -1);
        assert!(status(&nothing) < 0);
        assert_eq!(
            code(extensions.release(&cl.queue, &[], &[gate.get()])),
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        );
    });
}

#[test]
fn the_handle_types_agree_with_the_extensions() {
    with_cl(|cl| {
        let words = |bytes: Vec<u8>| bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word).into()).collect();
        let of_device = |name| -> Vec<u64> { words(cl.device.get_data(name).unwrap()) };
        let of_platform = |name| -> Vec<u64> { words(platform().get_data(name).unwrap()) };
        let dma_buf = cl.has_extension("cl_khr_external_memory_dma_buf").then_some(MEMORY_DMA_BUF);
        let listed = [&[MEMORY_OPAQUE_FD], dma_buf.as_slice()].concat();
        assert_eq!(of_device(CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR), listed);
        assert_eq!(of_device(CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR), listed);
        let common = of_platform(CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR);
        assert!(common == listed || devices().len() > 1 && common == [MEMORY_OPAQUE_FD]);
        assert_eq!(of_platform(CL_PLATFORM_SEMAPHORE_TYPES_KHR), [1, SEMAPHORE_TYPE_TIMELINE]);

        let has = |kind: &str| cl.has_extension(&format!("cl_khr_external_semaphore{kind}"));
        let kinds = [(SEMAPHORE_OPAQUE_FD, has("_opaque_fd")), (SEMAPHORE_SYNC_FD, has("_sync_fd"))];
        let listed = Vec::from_iter(kinds.iter().filter(|(_, is_listed)| *is_listed).map(|&(kind, _)| kind));
        assert_eq!(has(""), !listed.is_empty());
        for query in [CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR, CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR] {
            assert_eq!(of_device(query), listed);
        }
        for (kind, is_listed) in kinds {
            let made = extensions(cl).semaphore(&cl.context, &[SEMAPHORE_EXPORT_TYPES, kind, 0]);
            assert_eq!(made.err().map(|error| error.0), (!is_listed).then_some(CL_INVALID_DEVICE));
        }
    });
}

/// The loader's own `clGetExtensionFunctionAddress` forwards only names that end with a platform's suffix.
#[test]
fn both_lookups_find_every_function() {
    isolated(|| unsafe {
        let driver = libloading::Library::new(clutch_test_support::library()).unwrap();
        let find = driver.get::<extern "C" fn(*const c_char) -> *mut c_void>(b"clGetExtensionFunctionAddress").unwrap();
        let names = "clEnqueueAcquireExternalMemObjectsKHR clEnqueueReleaseExternalMemObjectsKHR clExportMemObjectCLUTCH \
            clImportMemoryARM clCreateSemaphoreWithPropertiesKHR clRetainSemaphoreKHR clReleaseSemaphoreKHR \
            clGetSemaphoreInfoKHR clEnqueueWaitSemaphoresKHR clEnqueueSignalSemaphoresKHR clGetSemaphoreHandleForTypeKHR \
            clReImportSemaphoreSyncFdKHR";
        for name in names.split(' ').map(|name| CString::new(name).unwrap()) {
            let for_platform = api().clGetExtensionFunctionAddressForPlatform(platform().id(), name.as_ptr()).unwrap();
            assert!(!for_platform.is_null() && find(name.as_ptr()) == for_platform, "{name:?}");
        }
    });
}
