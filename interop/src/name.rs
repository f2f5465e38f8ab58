//! Ownership of the GL objects that Clutch makes in a share group.

use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};

use clutch_vulkan::ExportedMemory;

pub use crate::gl::live::Kind;
use crate::gl::{ext, picked};
use crate::worker::{Mailbox, Own};
use crate::{Error, Result};

/// A GL object. It may be dropped on any thread: Clutch's GL thread then deletes it, in the order of the drops.
pub struct Name {
    pub id: u32,
    kind: Kind,
    mailbox: Mailbox,
}

impl Name {
    pub fn new(own: &Own<'_>, kind: Kind) -> Self {
        let mut id = 0;
        // SAFETY: each call writes one name.
        unsafe {
            match kind {
                Kind::Buffer if own.features.picked_names => id = picked::take(|name| own.is_buffer(name) != 0),
                Kind::Texture if own.features.picked_names => id = picked::take(|name| own.is_texture(name) != 0),
                Kind::Buffer => own.gen_buffers(1, &mut id),
                Kind::Texture => own.gen_textures(1, &mut id),
                Kind::Memory => own.create_memory_objects(1, &mut id),
                Kind::Semaphore => own.gen_semaphores(1, &mut id),
                Kind::Program => id = own.create_program(),
            }
        }
        own.objects.add(kind, id);
        Self { id, kind, mailbox: own.mailbox.clone() }
    }

    /// The memory object for a dedicated allocation that Vulkan exported.
    pub fn import_memory(own: &Own<'_>, ExportedMemory { fd, bytes }: ExportedMemory) -> Result<Self> {
        let memory = Self::new(own, Kind::Memory);
        // SAFETY: the parameter is one integer, and GL takes over the descriptor only if the import succeeds.
        unsafe {
            own.memory_object_parameters(memory.id, ext::DEDICATED_MEMORY_OBJECT, &1);
            own.import_memory_fd(memory.id, bytes, ext::HANDLE_TYPE_OPAQUE_FD, fd.as_raw_fd());
        }
        hand_over(own, fd, "glImportMemoryFdEXT").map(|()| memory)
    }

    /// The semaphore object for a binary semaphore that Vulkan exported.
    pub fn import_semaphore(own: &Own<'_>, fd: OwnedFd) -> Result<Self> {
        let semaphore = Self::new(own, Kind::Semaphore);
        // SAFETY: GL takes over the descriptor only if the import succeeds.
        unsafe { own.import_semaphore_fd(semaphore.id, ext::HANDLE_TYPE_OPAQUE_FD, fd.as_raw_fd()) };
        hand_over(own, fd, "glImportSemaphoreFdEXT").map(|()| semaphore)
    }

    /// A 2D texture whose storage is that of an `EGLImage`, which it keeps alive.
    pub fn texture_of_egl_image(own: &Own<'_>, image: usize) -> Result<Self> {
        if !own.features.egl_images {
            return Err(Error::Format("this GL lacks GL_OES_EGL_image".into()));
        }
        // NVIDIA reports this as it does an image of an unusable format.
        if image == 0 {
            return Err(Error::Object("the EGL image is EGL_NO_IMAGE".into()));
        }
        let (texture, target) = (Self::new(own, Kind::Texture), glow::TEXTURE_2D);
        let _bound = own.bind(target, texture.id);
        own.tex_parameter(target, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
        own.tex_parameter(target, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
        // SAFETY: EGL checks the handle.
        unsafe { own.egl_image_target_texture(target, image as *mut _) };
        match own.get_error() {
            glow::NO_ERROR => Ok(texture),
            glow::INVALID_VALUE => Err(Error::Object(format!("{image:#x} is not an EGL image"))),
            _ => Err(Error::Format("GL cannot use this EGL image as a 2D texture".into())),
        }
    }

    /// Compiles and links a program from the source of each stage.
    pub fn program(own: &Own<'_>, stages: &[(u32, &str)]) -> Result<Self> {
        let program = Self::new(own, Kind::Program);
        let mut log = String::new();
        for &(stage, source) in stages {
            let shader = own.create_shader(stage);
            let (mut message, mut length) = ([0u8; 1024], 0);
            // SAFETY: both texts are given with their lengths.
            unsafe {
                own.shader_source(shader, 1, &source.as_ptr().cast(), &(source.len() as i32));
                own.compile_shader(shader);
                own.get_shader_info_log(shader, message.len() as i32, &mut length, message.as_mut_ptr().cast());
            }
            log += &String::from_utf8_lossy(&message[..length as usize]);
            own.attach_shader(program.id, shader);
            own.delete_shader(shader);
        }
        own.link_program(program.id);
        own.check("building a copy shader")?;
        match own.program_parameter(program.id, glow::LINK_STATUS) {
            0 => Err(Error::Gl(format!("the copy shader does not build: {}", log.trim()))),
            _ => Ok(program),
        }
    }
}

/// Gives up the descriptor if the import that was just made has succeeded, and closes it otherwise.
fn hand_over(own: &Own<'_>, fd: OwnedFd, call: &str) -> Result<()> {
    own.check(call)?;
    let _ = fd.into_raw_fd();
    Ok(())
}

impl Drop for Name {
    fn drop(&mut self) {
        let (id, kind) = (self.id, self.kind);
        self.mailbox.post(move |own| {
            own.objects.remove(kind, id);
            // SAFETY: each call reads one name.
            unsafe {
                match kind {
                    Kind::Buffer => own.delete_buffers(1, &id),
                    Kind::Texture => own.delete_textures(1, &id),
                    Kind::Memory => {
                        // llvmpipe unmaps the memory at once, whatever is still drawing to it.
                        own.finish();
                        own.delete_memory_objects(1, &id);
                    }
                    Kind::Semaphore => own.delete_semaphores(1, &id),
                    // Left to the share group, or the application's context would use Clutch's after its end.
                    Kind::Program if own.features.leaks_programs() => {}
                    Kind::Program => own.delete_program(id),
                }
            }
            own.flush();
            if own.features.picked_names && matches!(kind, Kind::Buffer | Kind::Texture) {
                picked::give_back(id);
            }
        });
    }
}
