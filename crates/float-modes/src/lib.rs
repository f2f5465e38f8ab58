//! Shields Clutch's work from the application's floating-point modes.
//!
//! A thread may round upward, or flush subnormals because some library was built with `-ffast-math`. Kernels must not
//! depend on that. The modes would reach them in two ways: through constants that are folded on the application's
//! thread, by Clutch or by the Vulkan driver, and through the threads of a software driver, which start with the modes
//! of the thread that made them.

use std::ffi::c_int;

/// Room for a `fenv_t`, which has 32 bytes at most.
type Environment = [u64; 8];

/// `FE_DFL_ENV`
const DEFAULT: *const Environment = std::ptr::without_provenance(usize::MAX);

unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// Gives the thread IEEE 754's default modes until it is dropped.
pub struct DefaultModes(Environment);

impl DefaultModes {
    pub fn enter() -> Self {
        let mut saved = Environment::default();
        // SAFETY: `saved` is large enough, and the default modes are those that Rust assumes.
        unsafe {
            fegetenv(&mut saved);
            fesetenv(DEFAULT);
        }
        Self(saved)
    }
}

impl Drop for DefaultModes {
    fn drop(&mut self) {
        // SAFETY: `fegetenv` filled it in.
        unsafe { fesetenv(&self.0) };
    }
}
