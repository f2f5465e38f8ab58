//! A thin layer over GL. Every call goes through a [`Current`], which stands for a context bound to this thread.

mod features;
mod functions;
pub mod live;
mod names;
pub mod picked;

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

pub use features::Features;
pub use functions::{Functions, RawSync};
pub use names::constant_name;

use crate::{Error, Result};

/// The constants of extensions and of the compatibility profile that `glow` leaves out.
pub mod ext {
    pub const LIST_INDEX: u32 = 0x0B33;
    pub const TEXTURE_LUMINANCE_SIZE: u32 = 0x8060;
    pub const TEXTURE_INTENSITY_SIZE: u32 = 0x8061;
    pub const TEXTURE_SRGB_DECODE: u32 = 0x8A48;
    pub const DECODE: u32 = 0x8A49;
    pub const TEXTURE_LUMINANCE_TYPE: u32 = 0x8C14;
    pub const TEXTURE_INTENSITY_TYPE: u32 = 0x8C15;
    pub const HALF_FLOAT_OES: u32 = 0x8D61;
    pub const BGRA8: u32 = 0x93A1;
    pub const TEXTURE_TILING: u32 = 0x9580;
    pub const DEDICATED_MEMORY_OBJECT: u32 = 0x9581;
    pub const OPTIMAL_TILING: u32 = 0x9584;
    pub const HANDLE_TYPE_OPAQUE_FD: u32 = 0x9586;
    pub const LAYOUT_GENERAL: u32 = 0x958D;
    pub const NUM_DEVICE_UUIDS: u32 = 0x9596;
    pub const DEVICE_UUID: u32 = 0x9597;
    pub const DRIVER_UUID: u32 = 0x9598;
}

/// The context that is current on this thread.
#[derive(Clone, Copy)]
pub struct Current<'a> {
    functions: &'a Functions,
    pub features: &'a Features,
    this_thread: PhantomData<*const ()>,
}

impl<'a> Current<'a> {
    /// # Safety
    /// A context with at least these features must be current on this thread for as long as the result is used.
    pub unsafe fn new(functions: &'a Functions, features: &'a Features) -> Self {
        Self { functions, features, this_thread: PhantomData }
    }

    /// Fails if GL has recorded an error. This clears the error, so it is for Clutch's own contexts only.
    pub fn check(&self, what: &str) -> Result<()> {
        match self.get_error() {
            glow::NO_ERROR => Ok(()),
            error => Err(Error::Gl(format!("{} in {what}", constant_name(error)))),
        }
    }

    pub fn string(&self, name: u32) -> String {
        // SAFETY: this is what `glGetString` returned.
        unsafe { text(self.get_string(name)) }
    }

    /// False between `glBegin` and `glEnd`, where every call is an error, this one too.
    pub fn takes_commands(&self) -> bool {
        !self.get_string(glow::VERSION).is_null()
    }

    pub fn is_compiling_list(&self) -> bool {
        self.features.compatibility && self.integer(ext::LIST_INDEX) != 0
    }

    /// The value of state that is one integer.
    pub fn integer(&self, name: u32) -> i32 {
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_integers(name, values) })
    }

    pub fn integer_at(&self, name: u32, index: u32) -> i32 {
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_integers_indexed(name, index, values) })
    }

    pub fn long_at(&self, name: u32, index: u32) -> i64 {
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_longs_indexed(name, index, values) })
    }

    pub fn texture_parameter(&self, target: u32, name: u32) -> i32 {
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_tex_parameters(target, name, values) })
    }

    /// The target that a texture was first bound to. Needs [`Features::target_query`].
    pub fn texture_target(&self, texture: u32) -> u32 {
        // SAFETY: see `query`.
        query::<i32>(|values| unsafe { self.get_texture_parameters(texture, glow::TEXTURE_TARGET, values) }) as u32
    }

    pub fn level_parameter(&self, target: u32, level: i32, name: u32) -> i32 {
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_tex_level_parameters(target, level, name, values) })
    }

    /// Where to bind a buffer with the least effect.
    pub fn buffer_target(&self) -> u32 {
        if self.features.is_old() { glow::ARRAY_BUFFER } else { glow::COPY_READ_BUFFER }
    }

    pub fn buffer_parameter(&self, target: u32, name: u32) -> i64 {
        if self.features.is_old() {
            // SAFETY: see `query`.
            return query::<i32>(|values| unsafe { self.get_narrow_buffer_parameters(target, name, values) }).into();
        }
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_buffer_parameters(target, name, values) })
    }

    pub fn renderbuffer_parameter(&self, name: u32) -> i32 {
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_renderbuffer_parameters(glow::RENDERBUFFER, name, values) })
    }

    pub fn program_parameter(&self, program: u32, name: u32) -> i32 {
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_program_parameters(program, name, values) })
    }

    /// How many resources of this kind the program has.
    pub fn program_resources(&self, program: u32, kind: u32) -> i32 {
        // SAFETY: see `query`.
        query(|values| unsafe { self.get_program_interface(program, kind, glow::ACTIVE_RESOURCES, values) })
    }

    /// Binds an object until the guard is dropped, which brings back the one before.
    #[must_use]
    pub fn bind(&self, target: u32, name: u32) -> Bound<'a> {
        let (binding, bind): (u32, Binder<'a>) = match target {
            glow::ARRAY_BUFFER => (glow::ARRAY_BUFFER_BINDING, Self::bind_buffer),
            glow::COPY_READ_BUFFER => (glow::COPY_READ_BUFFER_BINDING, Self::bind_buffer),
            glow::COPY_WRITE_BUFFER => (glow::COPY_WRITE_BUFFER_BINDING, Self::bind_buffer),
            glow::PIXEL_PACK_BUFFER => (glow::PIXEL_PACK_BUFFER_BINDING, Self::bind_buffer),
            glow::PIXEL_UNPACK_BUFFER => (glow::PIXEL_UNPACK_BUFFER_BINDING, Self::bind_buffer),
            glow::READ_FRAMEBUFFER => (glow::READ_FRAMEBUFFER_BINDING, Self::bind_framebuffer),
            glow::RENDERBUFFER => (glow::RENDERBUFFER_BINDING, Self::bind_renderbuffer),
            glow::TEXTURE_1D => (glow::TEXTURE_BINDING_1D, Self::bind_texture),
            glow::TEXTURE_1D_ARRAY => (glow::TEXTURE_BINDING_1D_ARRAY, Self::bind_texture),
            glow::TEXTURE_2D => (glow::TEXTURE_BINDING_2D, Self::bind_texture),
            glow::TEXTURE_2D_ARRAY => (glow::TEXTURE_BINDING_2D_ARRAY, Self::bind_texture),
            glow::TEXTURE_2D_MULTISAMPLE => (glow::TEXTURE_BINDING_2D_MULTISAMPLE, Self::bind_texture),
            glow::TEXTURE_2D_MULTISAMPLE_ARRAY => (glow::TEXTURE_BINDING_2D_MULTISAMPLE_ARRAY, Self::bind_texture),
            glow::TEXTURE_3D => (glow::TEXTURE_BINDING_3D, Self::bind_texture),
            glow::TEXTURE_BUFFER => (glow::TEXTURE_BINDING_BUFFER, Self::bind_texture),
            glow::TEXTURE_CUBE_MAP => (glow::TEXTURE_BINDING_CUBE_MAP, Self::bind_texture),
            glow::TEXTURE_RECTANGLE => (glow::TEXTURE_BINDING_RECTANGLE, Self::bind_texture),
            _ => unreachable!("{target:#x} is not a binding point"),
        };
        let before = self.integer(binding) as u32;
        bind(self, target, name);
        Bound { gl: *self, bind, target, before }
    }

    /// Reads a range of a buffer of Clutch's that is bound to `target`. OpenGL ES has no `glGetBufferSubData`.
    ///
    /// # Safety
    /// `host` must have room for `bytes`.
    pub unsafe fn read_buffer(&self, target: u32, offset: isize, bytes: isize, host: *mut c_void) -> Result<()> {
        let mapped = self.map_buffer_range(target, offset, bytes, glow::MAP_READ_BIT);
        if mapped.is_null() {
            return Err(Error::Gl("GL cannot map a buffer of Clutch's".into()));
        }
        // SAFETY: the caller's promise, and the mapping is not used after it ends.
        unsafe {
            host.copy_from_nonoverlapping(mapped, bytes as usize);
            self.unmap_buffer(target);
        }
        Ok(())
    }

    /// A fence behind all that this context has been given, flushed so that other contexts can wait for it.
    pub fn fence(&self) -> RawSync {
        let sync = self.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0);
        self.flush();
        sync
    }

    /// Waits up to `nanoseconds` for a fence. A failed wait counts as the end, since waiting again would not help.
    pub fn has_passed(&self, sync: RawSync, nanoseconds: u64) -> bool {
        self.client_wait_sync(sync, 0, nanoseconds) != glow::TIMEOUT_EXPIRED
    }

    /// Blocks until a fence has passed.
    pub fn block_on(&self, sync: RawSync) {
        while !self.has_passed(sync, 1_000_000_000) {}
    }

    /// Orders this context's later commands behind another context's fence.
    pub fn follow(&self, sync: RawSync) {
        // A driver with no semaphores may assume that its contexts run in order, and ignore `glWaitSync`.
        if self.features.semaphores { self.wait_sync(sync, 0, glow::TIMEOUT_IGNORED) } else { self.block_on(sync) }
    }

    /// Makes the writes of shaders visible to every later use.
    pub fn barrier(&self) {
        if self.features.image_load_store {
            self.memory_barrier(glow::ALL_BARRIER_BITS);
        }
    }
}

type Binder<'a> = fn(&Current<'a>, u32, u32);

/// Restores a binding when dropped.
pub struct Bound<'a> {
    gl: Current<'a>,
    bind: Binder<'a>,
    target: u32,
    before: u32,
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        (self.bind)(&self.gl, self.target, self.before);
    }
}

/// The first value that `get` writes. It is given room for a matrix, the longest answer of any query made here.
fn query<T: Copy + Default>(get: impl FnOnce(*mut T)) -> T {
    let mut values = [T::default(); 16];
    get(values.as_mut_ptr());
    values[0]
}

/// # Safety
/// `string` must be null or a C string.
unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}
