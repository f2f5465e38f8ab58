//! What becomes of Clutch when its process exits or forks. No other crate registers a handler for either.
//!
//! Clutch lives in someone else's process, beside Vulkan and GL drivers that tear themselves down in exit handlers and
//! that do not survive a fork. The rest of Clutch tells this crate three things:
//!
//! - which threads may be inside a driver, by holding a [`Visit`];
//! - which work must complete before the process ends, with [`drain_at_exit`];
//! - what else must happen at exit, and at which [`Stage`], with [`at_exit`].

mod exit;
mod fork;
mod visit;

pub use exit::{Drain, DriverUses, SHADERS, SUBMISSIONS, Stage, at_exit, drain_at_exit, watch_for_exit_in_callbacks};
pub use fork::{Process, forbid_children, is_forbidden_child};
pub use visit::{Visit, is_exiting, while_blocked};

/// Runs as the library is loaded, so that no fork can come between the first call and its handlers.
#[used]
#[unsafe(link_section = ".init_array")]
static INSTALL: extern "C" fn() = {
    extern "C" fn install() {
        fork::install();
        exit::install();
    }
    install
};
