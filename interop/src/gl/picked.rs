//! Names for Clutch's objects that an application will not pick for its own.
//!
//! Outside the core profile, binding an unused name makes an object, and some programs number theirs from 1 without
//! asking GL. `glGen*` would give Clutch just the name that such a program takes next, so Clutch picks high ones.

use parking_lot::Mutex;

/// Names count down from here, since Mesa before 24.2 goes on from the highest name in use. Mesa also keeps a bit for
/// every lower name, which is why this is no higher.
const FIRST: u32 = 0x00C1_7C00;

struct Pool {
    next: u32,
    free: Vec<u32>,
}

/// One for the process, since several OpenCL contexts may have joined one share group.
static POOL: Mutex<Pool> = Mutex::new(Pool { next: FIRST, free: Vec::new() });

pub fn take(is_in_use: impl Fn(u32) -> bool) -> u32 {
    let mut pool = POOL.lock();
    loop {
        let name = pool.free.pop().unwrap_or_else(|| {
            pool.next -= 1;
            pool.next + 1
        });
        if !is_in_use(name) {
            return name;
        }
    }
}

/// Takes back the name of an object that is deleted.
pub fn give_back(name: u32) {
    POOL.lock().free.push(name);
}
