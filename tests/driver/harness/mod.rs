//! What the driver's tests share.
//!
//! ```ignore
//! #[test]
//! fn squares() {
//!     with_cl(|cl| {
//!         let kernel = cl.kernel("kernel void k(global int *a) { a[get_global_id(0)] *= a[get_global_id(0)]; }", "");
//!         let values = cl.buffer(&[1, 2, 3]);
//!         cl.run(&kernel, &[3], &[&values]);
//!         assert_eq!(cl.read(&values), [1, 4, 9]);
//!     });
//! }
//! ```

mod cl;
pub mod dma_buf;
mod extension;
pub mod gl;
mod isolation;
pub mod shim;
pub mod usm;
pub mod va;

use std::ops::Range;
use std::time::{Duration, Instant};

pub use cl::{Arg, Cl, Local, Value, api, devices, platform};
pub(crate) use extension::{call, extension};
pub use isolation::{Process, scratch, slowness};

/// Runs `body` in a process of its own, with a context and a queue on the first device.
#[track_caller]
pub fn with_cl(body: impl FnOnce(&Cl)) {
    Process::new().with_cl(body);
}

/// Runs `body` in a process of its own, before any OpenCL call has been made there.
#[track_caller]
pub fn isolated(body: impl FnOnce()) {
    Process::new().run(body);
}

/// The seeds of a random test: the first `count`, unless `TEST_SEEDS=100..600` asks for others.
pub fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("TEST_SEEDS") else { return 0..count };
    let (first, end) = range.split_once("..").expect("TEST_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Waits, making no OpenCL call of its own, until another thread has made `condition` true.
#[track_caller]
pub fn eventually(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn open_descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}
