//! Captures that cannot be finished. The program goes on, and a replay never passes for whole.

use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use opencl_sys::{CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D, CL_R, CL_UNORM_INT8};
use opencl3::memory::{ClMem, Image};

use super::*;
use crate::api::images;

/// Checks that the capture replays up to its cut, and returns its frames.
fn frames_before_the_cut() -> Vec<u64> {
    let replay = Replay::with(&Options::default());
    assert!(replay.differences.is_empty() && replay.fault.as_ref().unwrap().contains("cut short"), "{replay:?}");
    replay.frames
}

#[test]
fn a_program_that_dies_leaves_all_its_whole_frames() {
    capture("..", |cl| {
        mix_frames(cl, 3, 100);
        cl.run(&cl.kernel(MIX, "-D OTHER"), &[1], &[&cl.zeros::<i32>(1), &0]);
        // As under a signal, no exit handler runs.
        unsafe { libc::_exit(0) }
    });
    isolated(|| {
        assert_eq!(frames_before_the_cut(), [1, 2, 3]);
        assert!(Replay::with(&Options::default()).fault.unwrap().contains("Its last launch, of k in frame 4, call "));
    });
}

#[test]
fn a_program_may_exit_from_a_signal_handler_and_then_release_its_objects() {
    static BUFFER: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    extern "C" fn release() {
        unsafe { cl3::memory::release_mem_object(BUFFER.load(SeqCst)) }.unwrap();
    }
    extern "C" fn exit(_: i32) {
        unsafe { libc::exit(0) }
    }
    capture("..", |cl| unsafe {
        let unreadable = libc::mmap(std::ptr::null_mut(), 4096, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        let mut buffer = cl.zeros::<u8>(4096);
        BUFFER.store(buffer.get(), SeqCst);
        libc::atexit(release);
        libc::signal(libc::SIGSEGV, exit as extern "C" fn(i32) as usize);
        // The signal comes as the capture copies the data.
        let data = std::slice::from_raw_parts(unreadable.cast(), 4096);
        let _ = cl.queue.enqueue_write_buffer(&mut buffer, 1, 0, data, &[]);
        unreachable!("the handler has ended the process");
    });
}

#[test]
fn a_full_disk_stops_only_the_capture() {
    let output = Process::new().env("CLUTCH_CAPTURE", "/dev/full").with_cl(|cl| mix_frames(cl, 3, 100));
    assert_eq!(output.stderr, "clutch: stopped capturing to /dev/full: No space left on device (os error 28)\n");
}

#[test]
fn a_limit_on_file_sizes_keeps_the_frames_that_fit() {
    const MIB: u64 = 1 << 20;
    let output = capturing(Process::new(), "2..").with_cl(|cl| {
        // Newer lavapipe keeps its memory in files, so it must allocate first. An image's contents take staging memory.
        let (format, desc) = (images::format(CL_R, CL_UNORM_INT8), images::desc(CL_MEM_OBJECT_IMAGE2D, [1; 3]));
        unsafe { Image::create(&cl.context, CL_MEM_COPY_HOST_PTR, &format, &desc, [0u8].as_mut_ptr().cast()) }.unwrap();
        mix_frames(cl, 1, 60_000);
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: MIB, rlim_max: MIB }) }, 0);
        // The first contents and three results fit, and a fourth does not.
        mix_frames(cl, 6, 60_000);
    });
    assert!(output.stderr.starts_with("clutch: stopped capturing") && output.stderr.lines().count() == 1, "{output}");
    isolated(|| assert_eq!(frames_before_the_cut(), [2, 3, 4]));
}

#[test]
fn frames_that_never_come_or_make_no_sense_are_named() {
    for (frames, cause) in [("5..", "ended after 2 frames, before frame 5"), ("x", "CLUTCH_CAPTURE_FRAMES")] {
        let output = capturing(Process::new(), frames).with_cl(|cl| mix_frames(cl, 2, 4));
        assert!(output.stderr.contains(cause), "{output}");
    }
}

#[test]
fn a_forked_child_leaves_the_file_alone() {
    capture("..", |cl| {
        mix_frames(cl, 1, 4);
        match unsafe { libc::fork() } {
            0 => std::process::exit(0),
            child => assert_eq!(unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) }, child),
        }
        mix_frames(cl, 1, 8);
    });
    assert_repeats(1..=2, 2);
}

#[test]
fn a_program_with_no_command_leaves_no_file_or_a_whole_one() {
    capture("..", |_| {});
    isolated(|| assert!(!file().exists()));
    capture("..", |cl| (0..5000).for_each(|_| drop(cl.device.name())));
    assert_repeats([], 0);
}
