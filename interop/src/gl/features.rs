//! What a context can do, worked out once from its version and extensions.

use std::collections::HashSet;

use super::{Current, Functions, text};

#[derive(Clone, Debug)]
pub struct Features {
    pub es: bool,
    pub version: (u32, u32),
    /// Fences, buffer copies and 64-bit queries: what Clutch needs to do any work in a context.
    pub fences: bool,
    /// These two may come as extensions to an [old](Self::is_old) GL.
    pub sync_objects: bool,
    pub framebuffers: bool,
    /// It has display lists.
    pub compatibility: bool,
    /// Binding a name that `glGen*` did not give makes an object.
    pub picked_names: bool,
    /// Known only for OpenGL.
    pub reports_errors: bool,
    /// `GL_KHR_debug`: labels, and a switch for debug output.
    pub debug: bool,
    pub create_queries: bool,
    /// A texture can be asked for its number of immutable levels.
    pub texture_views: bool,
    pub copy_image: bool,
    pub image_load_store: bool,
    /// Compute shaders that can view any texture as another format of the same size, which OpenGL ES cannot.
    ///
    /// zink's do not serve (Mesa 25.0). What they store to an imported texture does not reach Vulkan, and after one has
    /// written a buffer in Clutch's context, mapping that in the application's may never return.
    pub compute_copy: bool,
    /// A texture can be asked for its target. Mesa 22 refuses that outside the core profile.
    pub target_query: bool,
    pub texture_buffer_range: bool,
    /// A texture has a switch for the decoding of sRGB.
    pub srgb_decode: bool,
    pub egl_images: bool,
    pub memory_objects: bool,
    /// NVIDIA's GL crashes in its exit handler if a share group still has imported memory and semaphores, and one of
    /// its contexts is current on another thread (driver 580).
    pub imports_crash_exit: bool,
    pub semaphores: bool,
    /// Mesa's drivers for Intel signal a semaphore from each of their engines in turn. The last signal replaces the
    /// others, and does not follow the work of the other engines (up to 26.2 at least).
    pub signals_early: bool,
    /// NVIDIA's `glCopyImageSubData` and `glCopyBufferSubData` take many times as long as a compute shader (driver 580).
    pub slow_copies: bool,
    /// A Mesa context holds on to the last program that it ran, and a program points to each context that has linked or
    /// run it. Destroying a context clears those pointers only in programs that have not been deleted.
    /// So one that has run in the application's context must not be deleted.
    pub programs_outlive_deletion: bool,
    /// Mesa's contexts share framebuffers, and so their names.
    pub shared_framebuffers: bool,
}

impl Features {
    /// Whether the user has asked for compute copies at the price of programs that cannot be deleted.
    pub fn leaks_programs(&self) -> bool {
        self.programs_outlive_deletion && clutch_settings::GL_COPY.text() == Some("compute")
    }

    /// A context that promises nothing beyond `glFinish`.
    pub const NONE: Self = Self {
        es: false,
        version: (0, 0),
        fences: false,
        sync_objects: false,
        framebuffers: false,
        compatibility: false,
        picked_names: false,
        reports_errors: false,
        debug: false,
        create_queries: false,
        texture_views: false,
        copy_image: false,
        image_load_store: false,
        compute_copy: false,
        target_query: false,
        texture_buffer_range: false,
        srgb_decode: false,
        egl_images: false,
        memory_objects: false,
        imports_crash_exit: false,
        semaphores: false,
        signals_early: false,
        slow_copies: false,
        programs_outlive_deletion: false,
        shared_framebuffers: false,
    };

    /// OpenGL before 3.2, which has too little for twins. Clutch reads and writes the application's objects from the host.
    pub fn is_old(&self) -> bool {
        !self.fences
    }

    pub fn is_core(&self) -> bool {
        self.fences && !self.picked_names
    }

    /// # Safety
    /// A context must be current on this thread.
    pub unsafe fn query(functions: &Functions) -> Self {
        // SAFETY: the caller's promise.
        let gl = unsafe { Current::new(functions, &Self::NONE) };
        let (es, version) = parse_version(&gl.string(glow::VERSION));
        let extensions: HashSet<String> = match version < (3, 0) {
            true => gl.string(glow::EXTENSIONS).split(' ').map(str::to_owned).collect(),
            false => (0..gl.integer(glow::NUM_EXTENSIONS) as u32)
                // SAFETY: this is what `glGetStringi` returned.
                .map(|index| unsafe { text(gl.get_string_indexed(glow::EXTENSIONS, index)) })
                .collect(),
        };
        let has = |name: &str| extensions.contains(name);
        let desktop = |since: (u32, u32), name: &str| !es && (version >= since || has(name));
        let embedded = |since: (u32, u32)| es && version >= since;
        let image_load_store = desktop((4, 2), "GL_ARB_shader_image_load_store") || embedded((3, 1));
        let is_mesa = gl.string(glow::VERSION).contains("Mesa");
        if version < if es { (3, 0) } else { (3, 2) } {
            return Self {
                es,
                version,
                sync_objects: has("GL_ARB_sync"),
                framebuffers: desktop((3, 0), "GL_ARB_framebuffer_object"),
                picked_names: version < (3, 1) || has("GL_ARB_compatibility"),
                debug: desktop((4, 3), "GL_KHR_debug"),
                egl_images: has("GL_OES_EGL_image"),
                shared_framebuffers: is_mesa,
                ..Self::NONE
            };
        }
        let is_core = || gl.integer(glow::CONTEXT_PROFILE_MASK) as u32 & glow::CONTEXT_CORE_PROFILE_BIT != 0;
        let compatibility = !(es || is_core());
        Self {
            es,
            version,
            fences: true,
            sync_objects: true,
            framebuffers: true,
            srgb_decode: has("GL_EXT_texture_sRGB_decode"),
            compatibility,
            picked_names: compatibility || es,
            reports_errors: !es && gl.integer(glow::CONTEXT_FLAGS) as u32 & glow::CONTEXT_FLAG_NO_ERROR_BIT == 0,
            debug: desktop((4, 3), "GL_KHR_debug") || embedded((3, 2)),
            create_queries: desktop((4, 5), "GL_ARB_direct_state_access"),
            texture_views: desktop((4, 3), "GL_ARB_texture_view") || es,
            copy_image: desktop((4, 3), "GL_ARB_copy_image") || embedded((3, 2)),
            image_load_store,
            compute_copy: image_load_store
                && !gl.string(glow::RENDERER).starts_with("zink")
                && desktop((4, 3), "GL_ARB_compute_shader")
                && desktop((4, 3), "GL_ARB_shader_storage_buffer_object")
                && desktop((4, 3), "GL_ARB_program_interface_query"),
            target_query: !es && version >= (4, 5) && !(is_mesa && compatibility),
            texture_buffer_range: desktop((4, 3), "GL_ARB_texture_buffer_range") || embedded((3, 2)),
            egl_images: has("GL_OES_EGL_image"),
            memory_objects: has("GL_EXT_memory_object_fd"),
            imports_crash_exit: gl.string(glow::VENDOR).starts_with("NVIDIA"),
            semaphores: has("GL_EXT_semaphore_fd"),
            signals_early: is_mesa && gl.string(glow::VENDOR).starts_with("Intel"),
            slow_copies: gl.string(glow::VENDOR).starts_with("NVIDIA"),
            programs_outlive_deletion: is_mesa,
            shared_framebuffers: is_mesa,
        }
    }
}

/// Whether a `GL_VERSION` string is that of OpenGL ES, and its major and minor numbers.
fn parse_version(text: &str) -> (bool, (u32, u32)) {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    (text.starts_with("OpenGL ES"), (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::parse_version;

    #[test]
    fn versions_are_read_as_drivers_write_them() {
        assert_eq!(parse_version("4.6.0 NVIDIA 580.65.06"), (false, (4, 6)));
        assert_eq!(parse_version("3.3 (Core Profile) Mesa 22.3.6"), (false, (3, 3)));
        assert_eq!(parse_version("OpenGL ES 3.2 Mesa 22.3.6"), (true, (3, 2)));
        assert_eq!(parse_version("OpenGL ES-CM 1.1"), (true, (1, 1)));
        assert_eq!(parse_version(""), (false, (0, 0)));
    }
}
