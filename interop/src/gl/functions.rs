//! The GL entry points that Clutch calls.
//!
//! `glow` has neither memory objects nor semaphores, so the table is our own and only the constants are its.

use std::ffi::{c_char, c_void};

use super::Current;

/// A `GLsync`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct RawSync(pub usize);

/// Declares the table, and a method of [`Current`] for each entry. An entry is `safe` if it takes no pointer.
macro_rules! functions {
    ($($safety:tt fn $method:ident = $symbol:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// GLX and EGL both promise that these addresses serve every context.
        #[derive(Clone)]
        pub struct Functions {
            $($method: Option<unsafe extern "C" fn($($type),*) $(-> $result)?>,)*
        }

        impl Functions {
            /// # Safety
            /// `lookup` must give null or the address of the GL function of that name.
            pub unsafe fn load(lookup: impl Fn(&str) -> *const c_void) -> Self {
                Self {
                    // SAFETY: the signature is the one in the GL registry, and null becomes `None`.
                    $($method: unsafe {
                        std::mem::transmute::<*const c_void, Option<unsafe extern "C" fn($($type),*) $(-> $result)?>>(
                            lookup(stringify!($symbol)),
                        )
                    },)*
                }
            }
        }

        #[allow(clippy::too_many_arguments, reason = "the signatures are GL's")]
        impl Current<'_> {
            $(functions!(@$safety $method $symbol($($argument: $type),*) $(-> $result)?);)*
        }
    };
    (@safe $($rest:tt)*) => { functions!(@method [] $($rest)*); };
    (@unsafe $($rest:tt)*) => { functions!(@method [unsafe] $($rest)*); };
    (@method [$($safety:tt)?] $method:ident $symbol:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        pub $($safety)? fn $method(&self, $($argument: $type),*) $(-> $result)? {
            let function = self.functions.$method.expect(concat!("GL lacks ", stringify!($symbol)));
            // SAFETY: a context is current, and the caller of an unsafe method vouches for its pointers.
            unsafe { function($($argument),*) }
        }
    };
}

functions! {
    safe fn get_error = glGetError() -> u32;
    safe fn get_string = glGetString(name: u32) -> *const c_char;
    safe fn get_string_indexed = glGetStringi(name: u32, index: u32) -> *const c_char;
    unsafe fn get_integers = glGetIntegerv(name: u32, values: *mut i32);
    unsafe fn get_integers_indexed = glGetIntegeri_v(name: u32, index: u32, values: *mut i32);
    unsafe fn get_longs_indexed = glGetInteger64i_v(name: u32, index: u32, values: *mut i64);
    safe fn enable = glEnable(capability: u32);
    safe fn disable = glDisable(capability: u32);
    safe fn flush = glFlush();
    safe fn finish = glFinish();
    safe fn memory_barrier = glMemoryBarrier(barriers: u32);

    safe fn fence_sync = glFenceSync(condition: u32, flags: u32) -> RawSync;
    safe fn is_sync = glIsSync(sync: RawSync) -> u8;
    safe fn client_wait_sync = glClientWaitSync(sync: RawSync, flags: u32, nanoseconds: u64) -> u32;
    safe fn wait_sync = glWaitSync(sync: RawSync, flags: u32, timeout: u64);
    safe fn delete_sync = glDeleteSync(sync: RawSync);

    unsafe fn object_label = glObjectLabel(kind: u32, name: u32, length: i32, label: *const c_char);
    unsafe fn get_object_label = glGetObjectLabel(
        kind: u32, name: u32, capacity: i32, length: *mut i32, label: *mut c_char
    );
    unsafe fn push_debug_group = glPushDebugGroup(source: u32, id: u32, length: i32, message: *const c_char);
    safe fn pop_debug_group = glPopDebugGroup();

    unsafe fn create_queries = glCreateQueries(target: u32, count: i32, names: *mut u32);
    unsafe fn delete_queries = glDeleteQueries(count: i32, names: *const u32);
    unsafe fn get_query_object = glGetQueryObjectuiv(query: u32, name: u32, values: *mut u32);
    safe fn begin_conditional_render = glBeginConditionalRender(query: u32, mode: u32);
    safe fn end_conditional_render = glEndConditionalRender();

    unsafe fn gen_buffers = glGenBuffers(count: i32, names: *mut u32);
    unsafe fn delete_buffers = glDeleteBuffers(count: i32, names: *const u32);
    safe fn is_buffer = glIsBuffer(name: u32) -> u8;
    safe fn bind_buffer = glBindBuffer(target: u32, name: u32);
    safe fn bind_buffer_base = glBindBufferBase(target: u32, index: u32, name: u32);
    safe fn bind_buffer_range = glBindBufferRange(target: u32, index: u32, name: u32, offset: isize, size: isize);
    unsafe fn buffer_data = glBufferData(target: u32, size: isize, data: *const c_void, usage: u32);
    unsafe fn buffer_sub_data = glBufferSubData(target: u32, offset: isize, size: isize, data: *const c_void);
    unsafe fn get_buffer_parameters = glGetBufferParameteri64v(target: u32, name: u32, values: *mut i64);
    unsafe fn get_narrow_buffer_parameters = glGetBufferParameteriv(target: u32, name: u32, values: *mut i32);
    unsafe fn get_buffer_sub_data = glGetBufferSubData(target: u32, offset: isize, size: isize, data: *mut c_void);
    safe fn map_buffer_range = glMapBufferRange(target: u32, offset: isize, size: isize, access: u32) -> *mut c_void;
    unsafe fn unmap_buffer = glUnmapBuffer(target: u32) -> u8;
    safe fn copy_buffer_sub_data = glCopyBufferSubData(read: u32, write: u32, from: isize, to: isize, size: isize);

    unsafe fn gen_textures = glGenTextures(count: i32, names: *mut u32);
    unsafe fn delete_textures = glDeleteTextures(count: i32, names: *const u32);
    safe fn is_texture = glIsTexture(name: u32) -> u8;
    safe fn bind_texture = glBindTexture(target: u32, name: u32);
    safe fn tex_parameter = glTexParameteri(target: u32, name: u32, value: i32);
    unsafe fn get_tex_parameters = glGetTexParameteriv(target: u32, name: u32, values: *mut i32);
    unsafe fn get_texture_parameters = glGetTextureParameteriv(texture: u32, name: u32, values: *mut i32);
    unsafe fn get_tex_level_parameters = glGetTexLevelParameteriv(target: u32, level: i32, name: u32, values: *mut i32);
    safe fn tex_storage_1d = glTexStorage1D(target: u32, levels: i32, format: u32, width: i32);
    safe fn tex_storage_2d = glTexStorage2D(target: u32, levels: i32, format: u32, width: i32, height: i32);
    safe fn tex_storage_3d = glTexStorage3D(target: u32, levels: i32, format: u32, width: i32, height: i32, depth: i32);
    safe fn tex_storage_multisample = glTexStorage2DMultisample(
        target: u32, samples: i32, format: u32, width: i32, height: i32, fixed: u8
    );
    safe fn tex_image_multisample = glTexImage2DMultisample(
        target: u32, samples: i32, format: u32, width: i32, height: i32, fixed: u8
    );
    unsafe fn tex_image_2d = glTexImage2D(
        target: u32, level: i32, internal: u32, width: i32, height: i32, border: i32, format: u32, kind: u32,
        pixels: *const c_void
    );
    safe fn pixel_store = glPixelStorei(name: u32, value: i32);
    unsafe fn get_tex_image = glGetTexImage(target: u32, level: i32, format: u32, kind: u32, pixels: *mut c_void);
    unsafe fn tex_sub_image_1d = glTexSubImage1D(
        target: u32, level: i32, x: i32, width: i32, format: u32, kind: u32, pixels: *const c_void
    );
    unsafe fn tex_sub_image_2d = glTexSubImage2D(
        target: u32, level: i32, x: i32, y: i32, width: i32, height: i32, format: u32, kind: u32, pixels: *const c_void
    );
    unsafe fn tex_sub_image_3d = glTexSubImage3D(
        target: u32, level: i32, x: i32, y: i32, z: i32, width: i32, height: i32, depth: i32, format: u32, kind: u32,
        pixels: *const c_void
    );
    safe fn copy_image_sub_data = glCopyImageSubData(
        from: u32, from_target: u32, from_level: i32, from_x: i32, from_y: i32, from_z: i32,
        to: u32, to_target: u32, to_level: i32, to_x: i32, to_y: i32, to_z: i32, width: i32, height: i32, depth: i32
    );
    safe fn bind_image_texture = glBindImageTexture(
        unit: u32, texture: u32, level: i32, layered: u8, layer: i32, access: u32, format: u32
    );
    unsafe fn egl_image_target_texture = glEGLImageTargetTexture2DOES(target: u32, image: *mut c_void);

    safe fn is_renderbuffer = glIsRenderbuffer(name: u32) -> u8;
    safe fn bind_renderbuffer = glBindRenderbuffer(target: u32, name: u32);
    unsafe fn get_renderbuffer_parameters = glGetRenderbufferParameteriv(target: u32, name: u32, values: *mut i32);

    unsafe fn gen_framebuffers = glGenFramebuffers(count: i32, names: *mut u32);
    unsafe fn delete_framebuffers = glDeleteFramebuffers(count: i32, names: *const u32);
    safe fn is_framebuffer = glIsFramebuffer(name: u32) -> u8;
    safe fn bind_framebuffer = glBindFramebuffer(target: u32, name: u32);
    safe fn framebuffer_renderbuffer = glFramebufferRenderbuffer(target: u32, attachment: u32, kind: u32, name: u32);
    safe fn framebuffer_texture_1d = glFramebufferTexture1D(target: u32, point: u32, kind: u32, name: u32, level: i32);
    safe fn framebuffer_texture_2d = glFramebufferTexture2D(target: u32, point: u32, kind: u32, name: u32, level: i32);
    safe fn framebuffer_layer = glFramebufferTextureLayer(target: u32, point: u32, name: u32, level: i32, layer: i32);
    safe fn check_framebuffer_status = glCheckFramebufferStatus(target: u32) -> u32;
    safe fn blit_framebuffer = glBlitFramebuffer(
        from_x0: i32, from_y0: i32, from_x1: i32, from_y1: i32, to_x0: i32, to_y0: i32, to_x1: i32, to_y1: i32,
        mask: u32, filter: u32
    );
    unsafe fn read_pixels = glReadPixels(
        x: i32, y: i32, width: i32, height: i32, format: u32, kind: u32, pixels: *mut c_void
    );

    safe fn create_shader = glCreateShader(stage: u32) -> u32;
    unsafe fn shader_source = glShaderSource(shader: u32, count: i32, texts: *const *const c_char, lengths: *const i32);
    safe fn compile_shader = glCompileShader(shader: u32);
    unsafe fn get_shader_info_log = glGetShaderInfoLog(shader: u32, capacity: i32, length: *mut i32, log: *mut c_char);
    safe fn delete_shader = glDeleteShader(shader: u32);
    safe fn create_program = glCreateProgram() -> u32;
    safe fn attach_shader = glAttachShader(program: u32, shader: u32);
    safe fn link_program = glLinkProgram(program: u32);
    unsafe fn get_program_parameters = glGetProgramiv(program: u32, name: u32, values: *mut i32);
    unsafe fn get_program_interface = glGetProgramInterfaceiv(program: u32, kind: u32, name: u32, values: *mut i32);
    safe fn use_program = glUseProgram(program: u32);
    safe fn delete_program = glDeleteProgram(program: u32);
    safe fn dispatch_compute = glDispatchCompute(x: u32, y: u32, z: u32);

    unsafe fn gen_vertex_arrays = glGenVertexArrays(count: i32, names: *mut u32);
    unsafe fn delete_vertex_arrays = glDeleteVertexArrays(count: i32, names: *const u32);
    safe fn bind_vertex_array = glBindVertexArray(name: u32);
    safe fn viewport = glViewport(x: i32, y: i32, width: i32, height: i32);
    safe fn draw_arrays = glDrawArrays(mode: u32, first: i32, count: i32);

    unsafe fn get_bytes = glGetUnsignedBytevEXT(name: u32, bytes: *mut u8);
    unsafe fn get_bytes_indexed = glGetUnsignedBytei_vEXT(name: u32, index: u32, bytes: *mut u8);
    unsafe fn create_memory_objects = glCreateMemoryObjectsEXT(count: i32, names: *mut u32);
    unsafe fn delete_memory_objects = glDeleteMemoryObjectsEXT(count: i32, names: *const u32);
    unsafe fn memory_object_parameters = glMemoryObjectParameterivEXT(memory: u32, name: u32, values: *const i32);
    unsafe fn import_memory_fd = glImportMemoryFdEXT(memory: u32, size: u64, kind: u32, fd: i32);
    safe fn buffer_storage_mem = glBufferStorageMemEXT(target: u32, size: isize, memory: u32, offset: u64);
    safe fn tex_storage_mem_1d = glTexStorageMem1DEXT(
        target: u32, levels: i32, format: u32, width: i32, memory: u32, offset: u64
    );
    safe fn tex_storage_mem_2d = glTexStorageMem2DEXT(
        target: u32, levels: i32, format: u32, width: i32, height: i32, memory: u32, offset: u64
    );
    safe fn tex_storage_mem_3d = glTexStorageMem3DEXT(
        target: u32, levels: i32, format: u32, width: i32, height: i32, depth: i32, memory: u32, offset: u64
    );

    unsafe fn gen_semaphores = glGenSemaphoresEXT(count: i32, names: *mut u32);
    unsafe fn delete_semaphores = glDeleteSemaphoresEXT(count: i32, names: *const u32);
    unsafe fn import_semaphore_fd = glImportSemaphoreFdEXT(semaphore: u32, kind: u32, fd: i32);
    unsafe fn signal_semaphore = glSignalSemaphoreEXT(
        semaphore: u32, buffer_count: u32, buffers: *const u32, texture_count: u32, textures: *const u32,
        layouts: *const u32
    );
    unsafe fn wait_semaphore = glWaitSemaphoreEXT(
        semaphore: u32, buffer_count: u32, buffers: *const u32, texture_count: u32, textures: *const u32,
        layouts: *const u32
    );
}
