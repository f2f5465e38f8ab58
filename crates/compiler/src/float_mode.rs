//! Shields the folding of constants from the application's floating-point modes.
//!
//! A thread may round upward, or flush subnormals because some library was built with `-ffast-math`. A shader must not
//! depend on that, least of all one that goes into the cache.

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
