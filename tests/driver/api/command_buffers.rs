//! `cl_khr_command_buffer` and its mutable dispatch.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl3::kernel::Kernel;
use opencl3::memory::ClMem;

use super::*;
use crate::capture::timeline::{events_whose_name, tracing};
use crate::capture::{assert_repeats, capturing};
use crate::harness::{Arg, call, with_cl};

const STEP: &str = "kernel void step(global int *a, int term) { size_t i = get_global_id(0); a[i] = a[i] * 2 + term; }";

type Handle = *mut c_void;

const NONE: Handle = null_mut();

pub struct Commands(pub Handle);

impl Commands {
    pub fn new(cl: &Cl, flags: cl_command_buffer_flags_khr) -> Self {
        let (properties, mut status) = ([CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0], -1);
        let handle =
            call!("clCreateCommandBufferKHR", 1u32, &cl.queue.get(), properties.as_ptr(), &raw mut status => Handle);
        assert_eq!(status, CL_SUCCESS);
        Self(handle)
    }

    /// Returns the command.
    pub fn launch(&self, kernel: &Kernel, items: usize, args: &[&dyn Arg]) -> Handle {
        (0..).zip(args).for_each(|(index, arg)| arg.set(kernel, index).unwrap());
        let (mut command, kernel) = (NONE, kernel.get());
        let name = &raw mut command;
        assert_eq!(
            call!(
                "clCommandNDRangeKernelKHR",
                self.0,
                NONE,
                NONE,
                kernel,
                1u32,
                NONE,
                &items,
                NONE,
                0u32,
                NONE,
                NONE,
                name
            ),
            0
        );
        command
    }

    pub fn copy(&self, source: &Buffer<i32>, target: &Buffer<i32>, bytes: usize) -> cl_int {
        call!(
            "clCommandCopyBufferKHR",
            self.0,
            NONE,
            NONE,
            source.get(),
            target.get(),
            0usize,
            0usize,
            bytes,
            0u32,
            NONE,
            NONE,
            NONE
        )
    }

    fn fill(&self, target: &Buffer<i32>, pattern: [i32; 2], bytes: usize) -> cl_int {
        call!(
            "clCommandFillBufferKHR",
            self.0,
            NONE,
            NONE,
            target.get(),
            pattern.as_ptr(),
            8usize,
            0usize,
            bytes,
            0u32,
            NONE,
            NONE,
            NONE
        )
    }

    pub fn finalize(&self) -> cl_int {
        call!("clFinalizeCommandBufferKHR", self.0)
    }

    fn enqueue(&self, after: &[cl_event]) -> cl_int {
        let list = if after.is_empty() { null() } else { after.as_ptr() };
        call!("clEnqueueCommandBufferKHR", 0u32, NONE, self.0, after.len() as u32, list, NONE)
    }

    /// Gives each command its new size, and its new value for argument 1.
    fn update(&self, updates: &[(Handle, usize, &[u8])]) -> cl_int {
        let args = Vec::from_iter(updates.iter().map(|(_, _, value)| [1, value.len(), value.as_ptr().addr()]));
        let config = |((command, items, _), arg): (&(Handle, usize, &[u8]), &[usize; 3])| {
            [command.addr(), 1, 0, arg.as_ptr().addr(), 0, 0, 0, std::ptr::from_ref(items).addr(), 0]
        };
        let configs = Vec::from_iter(updates.iter().zip(&args).map(config));
        let (types, list) = (vec![0u32; configs.len()], Vec::from_iter(configs.iter().map(|config| config.as_ptr())));
        call!("clUpdateMutableCommandsKHR", self.0, list.len() as u32, types.as_ptr(), list.as_ptr())
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        assert_eq!(call!("clReleaseCommandBufferKHR", self.0), CL_SUCCESS);
    }
}

/// Runs a fill, two launches and a copy so many times, with a write and a read between the runs.
fn run_frames(cl: &Cl, frames: i32) {
    let (kernel, commands) = (cl.kernel(STEP, ""), Commands::new(cl, 0));
    let (mut state, copy) = (cl.buffer(&[0; 4]), cl.zeros::<i32>(6));
    assert_eq!(commands.fill(&copy, [8, 9], 24), CL_SUCCESS);
    commands.launch(&kernel, 4, &[&state, &1]);
    commands.launch(&kernel, 2, &[&state, &0]);
    assert_eq!([commands.copy(&state, &copy, 16), commands.finalize()], [CL_SUCCESS; 2]);
    // The commands keep the arguments that they were recorded with.
    100.set(&kernel, 1).unwrap();
    let mut model = [0; 4];
    for frame in 1..=frames {
        unsafe { cl.queue.enqueue_write_buffer(&mut state, CL_TRUE, 0, &[frame], &[]) }.unwrap();
        assert_eq!(commands.enqueue(&[]), CL_SUCCESS);
        model = [frame * 4 + 2, model[1] * 4 + 2, model[2] * 2 + 1, model[3] * 2 + 1];
        assert_eq!(cl.read(&copy), [&model[..], &[8, 9]].concat());
    }
}

#[test]
fn commands_are_recorded_once_and_run_many_times() {
    for process in [Process::new(), like_a_discrete_gpu()] {
        let output = process.env("CLUTCH_LOG", "debug").with_cl(|cl| run_frames(cl, 6));
        assert_eq!(output.stderr.matches("recorded 4 commands into").count(), 1);
    }
}

#[test]
fn a_capture_and_a_timeline_have_each_command() {
    capturing(Process::new(), "2..").with_cl(|cl| run_frames(cl, 4));
    assert_repeats(2..=4, 3);
    tracing(Process::new()).with_cl(|cl| run_frames(cl, 4));
    assert_eq!(
        ["step", "Fill", "Copy", "CommandBufferKHR"].map(|wanted| events_whose_name(|name| name == wanted).len()),
        [8, 4, 4, 4]
    );
}

#[test]
fn each_run_prints() {
    let output = Process::new().with_cl(|cl| {
        let commands = Commands::new(cl, 0);
        commands.launch(
            &cl.kernel(r#"kernel void k(global int *n) { printf("%d ", ++*n); }"#, ""),
            1,
            &[&cl.zeros::<i32>(1)],
        );
        assert_eq!(commands.finalize(), CL_SUCCESS);
        (0..4).for_each(|_| assert_eq!(commands.enqueue(&[]), CL_SUCCESS));
        cl.queue.finish().unwrap();
    });
    assert_eq!(output.stdout, "1 2 3 4 ");
}

#[test]
fn many_launches_that_print_share_a_few_staging_blocks() {
    let output = Process::new().env("CLUTCH_LOG", "debug").with_cl(|cl| {
        let (commands, kernel) = (Commands::new(cl, 0), cl.kernel(r#"kernel void k(int n) { printf("%d ", n); }"#, ""));
        (0..120).for_each(|index: i32| _ = commands.launch(&kernel, 1, &[&index]));
        assert_eq!([commands.finalize(), commands.enqueue(&[])], [CL_SUCCESS; 2]);
        cl.queue.finish().unwrap();
    });
    assert_eq!(output.stdout, String::from_iter((0..120).map(|index| format!("{index} "))));
    assert!(output.stderr.matches("made a staging block").count() <= 16);
}

#[test]
fn a_recording_ties_up_no_staging_block() {
    let output = like_a_discrete_gpu().env("CLUTCH_LOG", "debug").with_cl(|cl| {
        let (target, large) = (cl.zeros::<i32>(2), cl.zeros::<i32>(1 << 20));
        let record = |index: i32| {
            let commands = Commands::new(cl, 0);
            assert_eq!([commands.fill(&target, [index, -1], 8), commands.finalize()], [CL_SUCCESS; 2]);
            (0..2).for_each(|_| assert_eq!((commands.enqueue(&[]), cl.read(&target)), (CL_SUCCESS, vec![index, -1])));
            // This moves on to another block.
            cl.read(&large);
            commands
        };
        let first = &Vec::from_iter((0..16).map(record))[0];
        assert_eq!((first.enqueue(&[]), cl.read(&target)), (CL_SUCCESS, vec![0, -1]));
    });
    assert_eq!(output.stderr.matches("recorded 1 commands into").count(), 16);
    assert!(output.stderr.matches("made a staging block").count() < 8);
}

#[test]
fn a_launch_keeps_its_arguments_while_it_is_empty_or_incomplete() {
    let output = Process::new().with_cl(|cl| {
        let source = r#"kernel void k(global int *a, int term) { printf("%d ", *a + term); }"#;
        let commands = Commands::new(cl, CL_COMMAND_BUFFER_MUTABLE_KHR);
        let emptied = commands.launch(&cl.kernel(source, ""), 1, &[&cl.buffer(&[10]), &0]);
        let incomplete = commands.launch(&cl.kernel(source, ""), 1, &[&cl.buffer(&[20])]);
        assert_eq!([commands.finalize(), commands.update(&[(emptied, 0, &[0; 4])])], [CL_SUCCESS; 2]);
        let one = 1i32.to_ne_bytes();
        assert_eq!(
            [commands.update(&[(emptied, 1, &one), (incomplete, 1, &one)]), commands.enqueue(&[])],
            [CL_SUCCESS; 2]
        );
        cl.queue.finish().unwrap();
    });
    assert_eq!(output.stdout, "11 21 ");
}

#[test]
fn an_update_changes_later_runs_only_and_all_or_nothing() {
    with_both_memory_paths(|cl| {
        let commands = Commands::new(cl, CL_COMMAND_BUFFER_MUTABLE_KHR | CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR);
        let (kernel, values, gate) = (cl.kernel(STEP, ""), cl.zeros::<i32>(3), user_event(cl));
        let launch = commands.launch(&kernel, 1, &[&values]);
        assert_eq!(
            [commands.finalize(), commands.enqueue(&[])],
            [CL_SUCCESS, CL_INVALID_OPERATION],
            "it lacks an argument"
        );
        for (items, term) in [(1, 1i32), (2, 10)] {
            assert_eq!(
                [commands.update(&[(launch, items, &term.to_ne_bytes())]), commands.enqueue(&[gate.get()])],
                [0; 2]
            );
        }
        assert_eq!(commands.update(&[(launch, 3, &[0; 4]), (launch, 3, &[0; 2])]), CL_INVALID_ARG_SIZE);
        assert_eq!(commands.enqueue(&[]), CL_SUCCESS);
        drop(commands);
        set(&gate, CL_COMPLETE);
        assert_eq!(cl.read(&values), [34, 30, 0]);
    });
}

#[test]
fn calls_in_the_wrong_state_are_refused() {
    with_cl(|cl| {
        let (commands, [a, b]) = (Commands::new(cl, 0), [(); 2].map(|()| cl.zeros::<i32>(2)));
        let launch = commands.launch(&cl.kernel(STEP, ""), 1, &[&a, &0]);
        assert_eq!([commands.copy(&a, &b, 12), commands.copy(&a, &a, 8)], [CL_INVALID_VALUE, CL_MEM_COPY_OVERLAP]);
        let after =
            |point: u32| call!("clCommandBarrierWithWaitListKHR", commands.0, NONE, NONE, 1u32, &point, NONE, NONE);
        assert_eq!([after(2), after(1), after(2)], [CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, CL_SUCCESS, CL_SUCCESS]);
        assert_eq!([commands.enqueue(&[]), commands.finalize()], [CL_INVALID_OPERATION, CL_SUCCESS]);
        let refused = [commands.finalize(), commands.copy(&a, &b, 8), commands.update(&[(launch, 1, &[0; 4])])];
        assert_eq!(refused, [CL_INVALID_OPERATION; 3]);
        assert_eq!(call!("clFinalizeCommandBufferKHR", cl.queue.get()), CL_INVALID_COMMAND_BUFFER_KHR);
    });
}
