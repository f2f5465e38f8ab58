//! External memory and semaphores, with a Vulkan program of the test's own on the other side.

mod buffers;
mod dma_bufs;
mod errors;
mod host;
mod images;
mod lent_commands;
mod lent_devices;
mod lent_objects;
mod opaque_semaphores;
mod own_image;
mod planes;
mod semaphores;
mod sync_files;
mod timelines;
mod vendors;
mod video;

use std::rc::Rc;

use clutch_test_support::own_instance_validation;
use opencl_sys::*;
use opencl3::memory::{Buffer, ClMem};
use vk_sharing::opencl::*;
use vk_sharing::{Extensions, Gpu, Lending, Ordering, Recipe, Shape, Shared, Turns, vk};

use crate::api::{code, fill, queue_with, set, status, user_event};
use crate::capture::{assert_repeats, capturing};
use crate::harness::{Cl, Process, api, devices, eventually, open_descriptors};

const DMA_BUF: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;

/// Adds to each byte something that depends on its place.
const STIR: &str = "kernel void k(global uchar *a) { size_t i = get_global_id(0); a[i] += 1 + i % 7; }";

fn stirred(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().enumerate().map(|(i, byte)| byte.wrapping_add(1 + (i % 7) as u8)).collect()
}

/// The same bytes on every run, which differ with `len`.
fn noise(len: usize) -> Vec<u8> {
    let mut generator = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| generator.u8(..)).collect()
}

fn extensions(cl: &Cl) -> Extensions {
    Extensions::of(&cl.device).unwrap()
}

pub fn timeline(cl: &Cl, properties: &[u64]) -> Semaphore {
    extensions(cl).timeline_semaphore(&cl.context, properties).unwrap()
}

/// Runs `body` with an OpenCL context, and a Vulkan device that has the same UUID.
#[track_caller]
fn with_vulkan(process: Process, body: impl FnOnce(&Cl, &Rc<Gpu>)) -> String {
    process.with_cl(|cl| body(cl, &Gpu::matching(&cl.device).unwrap())).stderr
}

/// Runs `body` with a context on the test's own Vulkan device. Validation sees if that is not left clean.
#[track_caller]
fn with_lent(process: Process, lending: Lending, body: impl FnOnce(&Cl, &Rc<Gpu>)) -> String {
    let output = validating(process).run(|| {
        let gpu = Gpu::open(&devices()[0], lending, &[], &[]).unwrap();
        body(&Cl::new(gpu.opencl_context().unwrap()), &gpu);
    });
    output.stderr
}

/// Has the validation layer watch the program's own instances too.
fn validating(process: Process) -> Process {
    own_instance_validation().into_iter().fold(process, |process, (name, value)| process.env(name, value))
}

/// A Vulkan buffer that holds `bytes`.
fn vulkan_buffer(gpu: &Rc<Gpu>, bytes: &[u8], adjust: impl FnOnce(&mut Recipe)) -> Shared {
    let mut recipe = Recipe::new(Shape::Buffer { bytes: bytes.len() as u64 });
    adjust(&mut recipe);
    let shared = Shared::new(gpu, recipe).unwrap();
    shared.write(bytes).unwrap();
    shared
}

/// Runs `body` between an acquire and a release, and waits for those.
#[track_caller]
fn acquired<T>(cl: &Cl, objects: &[cl_mem], body: impl FnOnce() -> T) -> T {
    let result = extensions(cl).with_acquired(&cl.queue, objects, body).unwrap();
    cl.queue.finish().unwrap();
    result
}

/// Runs [`STIR`] over the whole of an external buffer.
#[track_caller]
fn stir(cl: &Cl, buffer: &Buffer<u8>) {
    let kernel = cl.kernel(STIR, "");
    acquired(cl, &[buffer.get()], || cl.run(&kernel, &[buffer.size().unwrap()], &[buffer]));
}

fn is_open(fd: i32) -> bool {
    unsafe { libc::fcntl(fd, libc::F_GETFD) >= 0 }
}

/// Vulkan and a kernel take 100 turns each on one number, and neither turn can pass for the other.
fn take_turns(cl: &Cl, gpu: &Rc<Gpu>, ordering: Ordering) {
    let shared = vulkan_buffer(gpu, &[0; 12], |_| {});
    let buffer = shared.as_opencl_buffer::<u32>(&cl.context).unwrap();
    let kernel = cl.kernel("kernel void k(global uint *a) { a[0] = a[1] * 3 + a[2]; }", "");
    let mut turns = Turns::new(gpu, &cl.context, ordering).unwrap();
    let mut expected = 0u32;
    for turn in 1..=100 {
        let record = |commands| unsafe {
            let carry = vk::BufferCopy { src_offset: 0, dst_offset: 4, size: 4 };
            gpu.device.cmd_copy_buffer(commands, shared.buffer, shared.buffer, &[carry]);
            gpu.device.cmd_fill_buffer(commands, shared.buffer, 8, 4, turn);
        };
        turns.vulkan(&[&shared], Default::default(), record).unwrap();
        let run = || {
            cl.run(&kernel, &[1], &[&buffer]);
            Ok(())
        };
        turns.opencl(&cl.queue, &[buffer.get()], run).unwrap();
        expected = expected.wrapping_mul(3).wrapping_add(turn);
    }
    turns.vulkan(&[], Default::default(), |_| {}).unwrap();
    assert_eq!(shared.read().unwrap()[..4], expected.to_ne_bytes());
}
