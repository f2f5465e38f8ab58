//! Room for recursion.

use clutch_float_modes::DefaultModes;

use crate::Failure;

/// Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on a large stack. LLVM and the readers recurse over types and constants, and the application's thread
/// may have little room.
pub fn run<T: Send>(work: impl FnOnce() -> Result<T, Failure> + Send) -> Result<T, Failure> {
    // The new thread inherits these modes, and folds constants with them.
    let _modes = DefaultModes::enter();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("clutch-compile".into()).stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, work);
        let thread = thread.map_err(|error| Failure::error(format_args!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
