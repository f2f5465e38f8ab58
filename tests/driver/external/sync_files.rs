//! Semaphores that are shared as sync files. `.ci/run` runs these on Mesa 26, and in the guest.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};

use super::*;
use crate::harness::with_cl;

fn signalled(cl: &Cl) -> Semaphore {
    extensions(cl).semaphore(&cl.context, &[SEMAPHORE_SYNC_FD, -1i64 as u64]).unwrap()
}

#[test]
#[ignore = "needs Vulkan semaphores with sync files"]
fn importing_minus_one_again_and_again_always_completes() {
    with_cl(|cl| {
        let (semaphore, count) = (signalled(cl), cl.buffer(&[0]));
        let kernel = cl.kernel("kernel void k(global int *a) { *a += 1; }", "");
        for round in 0..2000 {
            assert_eq!(semaphore.payload().unwrap(), 1);
            let wait = semaphore.wait(&cl.queue, &[]).unwrap();
            assert_eq!(semaphore.payload().unwrap(), 0);
            cl.run(&kernel, &[1], &[&count]);
            if round % 3 == 0 {
                wait.wait().unwrap();
            }
            semaphore.reimport(-1).unwrap();
        }
        assert_eq!(cl.read(&count), [2000]);
    });
}

#[test]
#[ignore = "needs Vulkan semaphores with sync files"]
fn vulkan_and_kernels_take_turns() {
    with_vulkan(Process::new(), |cl, gpu| {
        take_turns(cl, gpu, Ordering::SyncFiles);
        let before = open_descriptors();
        take_turns(cl, gpu, Ordering::SyncFiles);
        eventually(|| open_descriptors() <= before);
    });
}

#[test]
#[ignore = "needs Vulkan semaphores with sync files"]
fn an_export_takes_a_signal_that_can_come() {
    with_cl(|cl| {
        let semaphore = extensions(cl).semaphore(&cl.context, &[SEMAPHORE_EXPORT_TYPES, SEMAPHORE_SYNC_FD, 0]).unwrap();
        let (export, gate) = (|| semaphore.export(&cl.device, SEMAPHORE_SYNC_FD), user_event(cl));
        assert_eq!(code(export()), CL_INVALID_OPERATION);
        let mut value = cl.zeros(1);
        fill(&cl.queue, &mut value, 7, &[&gate]);
        semaphore.signal(&cl.queue, &[]).unwrap();
        assert_eq!(code(export()), CL_INVALID_OPERATION);
        set(&gate, CL_COMPLETE);

        let importer = signalled(cl);
        importer.reimport(export().unwrap()).unwrap();
        assert_eq!(code(export()), CL_INVALID_OPERATION);
        let (other, mut seen) = (queue_with(cl, 0), [0]);
        importer.wait(&other, &[]).unwrap();
        unsafe { other.enqueue_read_buffer(&value, CL_BLOCKING, 0, &mut seen, &[]) }.unwrap();
        assert_eq!(seen, [7]);
    });
}

#[test]
#[ignore = "needs Vulkan semaphores with sync files"]
fn what_is_no_sync_file_is_refused_and_left_open() {
    with_cl(|cl| {
        let (semaphore, (pipe, _writer)) = (signalled(cl), std::io::pipe().unwrap());
        let file = File::open(std::env::current_exe().unwrap()).unwrap();
        for fd in [-2, 999, pipe.as_raw_fd(), file.as_raw_fd()] {
            assert_eq!(code(semaphore.reimport(fd)), CL_INVALID_VALUE);
            assert_eq!(code(extensions(cl).semaphore(&cl.context, &[SEMAPHORE_SYNC_FD, fd as u64])), CL_INVALID_VALUE);
        }
        assert!(is_open(pipe.as_raw_fd()) && is_open(file.as_raw_fd()));
        assert_eq!(semaphore.payload().unwrap(), 1);
    });
}

/// Only a kernel driver makes sync files. lavapipe merely polls one, so an eventfd can stand in.
#[test]
#[ignore = "needs lavapipe with sync files"]
fn commands_wait_for_a_file_that_is_not_yet_signalled() {
    Process::new().env("CLUTCH_DEVICES", "llvmpipe").with_cl(|cl| {
        let (semaphore, mut file) = (signalled(cl), unsafe { File::from_raw_fd(libc::eventfd(0, 0)) });
        let (values, kernel) = (cl.buffer(&[1]), cl.kernel("kernel void k(global int *a) { *a += 1; }", ""));
        let given = unsafe { libc::dup(file.as_raw_fd()) };
        semaphore.reimport(given).unwrap();
        assert!(!is_open(given));
        assert_eq!(semaphore.payload().unwrap(), 0);
        semaphore.wait(&cl.queue, &[]).unwrap();
        let behind = cl.run(&kernel, &[1], &[&values]);
        cl.queue.flush().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(200));
        assert!(status(&behind) > CL_COMPLETE);
        file.write_all(&1u64.to_ne_bytes()).unwrap();
        assert_eq!(cl.read(&values), [2]);
    });
}
