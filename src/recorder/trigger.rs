//! `CLUTCH_CAPTURE_SIGNAL`: waiting for the signal that starts a capture.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use clutch_capture_format::Signal;

static HAS_COME: AtomicBool = AtomicBool::new(false);

/// Fails if the program has a use of its own for the signal.
pub fn listen(signal: Signal) -> io::Result<()> {
    extern "C" fn note(_: libc::c_int) {
        HAS_COME.store(true, Relaxed);
    }
    // SAFETY: zeroes are a valid action, the handler only stores a flag, and the library is never unloaded.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.number(), std::ptr::null(), &mut action);
        if ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction) {
            return Err(io::Error::other(format!("the program handles {signal} itself, so name the other signal")));
        }
        (action.sa_sigaction, action.sa_flags) = (note as *const () as usize, libc::SA_RESTART);
        libc::sigaction(signal.number(), &action, std::ptr::null_mut());
    }
    Ok(())
}

pub fn has_come() -> bool {
    HAS_COME.load(Relaxed)
}
