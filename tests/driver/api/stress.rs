//! Random command graphs from many threads, and long runs.

use std::sync::Mutex;
use std::time::Duration;
use std::{fs, ptr, thread};

use opencl3::kernel::Kernel;

use super::*;
use crate::harness::{Arg, eventually, open_descriptors, with_cl};

const BUFFERS: usize = 6;
const WORDS: usize = 16;
const MIX: &str = "kernel void mix_in(global int *to, global const int *from, int salt) {
    size_t i = get_global_id(0);
    to[i] = (uint)to[i] * 31 + (uint)from[(i + 1) % get_global_size(0)] + salt;
}";

/// A seeded linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

/// A buffer, what it holds once all commands so far have run one after another, and the commands that used it last.
struct Tracked {
    buffer: Buffer<i32>,
    model: [i32; WORDS],
    users: Vec<Event>,
}

/// Enqueues one random command after those that it conflicts with, and applies it to the model. A read returns where
/// its result will be, and what that must be.
unsafe fn step(
    random: &mut Random,
    queue: &CommandQueue,
    kernel: &Kernel,
    gate: Option<&Event>,
    to: &mut Tracked,
    from: &mut Tracked,
    host: &mut Vec<(Box<[i32; WORDS]>, [i32; WORDS])>,
) {
    let after: Vec<_> = to.users.iter().chain(from.users.first()).chain(gate).map(Event::get).collect();
    let (salt, bytes) = (random.below(1000) as i32, WORDS * 4);
    let event = unsafe {
        match random.below(6) {
            0 => {
                to.model = [salt; WORDS];
                queue.enqueue_fill_buffer(&mut to.buffer, &[salt], 0, bytes, &after)
            }
            1 => {
                to.model = from.model;
                queue.enqueue_copy_buffer(&from.buffer, &mut to.buffer, 0, 0, bytes, &after)
            }
            2 => {
                to.model = std::array::from_fn(|index| salt + index as i32);
                let (source, _) = host.push_mut((Box::new(to.model), to.model));
                queue.enqueue_write_buffer(&mut to.buffer, CL_NON_BLOCKING, 0, &source[..], &after)
            }
            3 => {
                let (target, _) = host.push_mut((Box::new([0; WORDS]), to.model));
                queue.enqueue_read_buffer(&to.buffer, CL_NON_BLOCKING, 0, &mut target[..], &after)
            }
            _ => {
                let mixed = |i: usize| {
                    to.model[i].wrapping_mul(31).wrapping_add(from.model[(i + 1) % WORDS]).wrapping_add(salt)
                };
                to.model = std::array::from_fn(mixed);
                (0..)
                    .zip([&to.buffer as &dyn Arg, &from.buffer, &salt])
                    .for_each(|(index, arg)| arg.set(kernel, index).unwrap());
                queue.enqueue_nd_range_kernel(kernel.get(), 1, ptr::null(), &WORDS, ptr::null(), &after)
            }
        }
    }
    .unwrap();
    unsafe { cl3::event::retain_event(event.get()) }.unwrap();
    from.users.push(Event::new(event.get()));
    to.users = vec![event];
}

#[test]
fn random_graphs_from_eight_threads_match_a_sequential_model() {
    with_both_memory_paths(|cl| {
        let program = cl.build(MIX, "");
        let queues = [
            0,
            0,
            0,
            CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
            CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE,
        ];
        let queues = queues.map(|flags| queue_with(cl, flags));
        let tracked = [(); BUFFERS].map(|()| {
            let mut buffer = cl.zeros(WORDS);
            Mutex::new(Tracked { users: vec![fill(&cl.queue, &mut buffer, 0, &[])], buffer, model: [0; WORDS] })
        });

        let run = |seed: u64| {
            let (mut random, kernel) = (Random(seed), Kernel::create(&program, "mix_in").unwrap());
            let (mut host, mut gates) = (Vec::new(), Vec::<Event>::new());
            for _ in 0..400 {
                let (first, distance) = (random.below(BUFFERS), 1 + random.below(BUFFERS - 1));
                let second = (first + distance) % BUFFERS;
                let [mut low, mut high] =
                    [first.min(second), first.max(second)].map(|index| tracked[index].lock().unwrap());
                let (to, from) = if first < second { (&mut low, &mut high) } else { (&mut high, &mut low) };
                let queue = &queues[random.below(queues.len())];
                let gate = (random.below(20) == 0).then(|| &*gates.push_mut(user_event(cl)));
                unsafe { step(&mut random, queue, &kernel, gate, to, from, &mut host) };
                drop((low, high));

                let choice = random.below(40);
                if choice < 8 {
                    gates.drain(..).for_each(|gate| set(&gate, CL_COMPLETE));
                }
                match choice {
                    0 => queue.finish().unwrap(),
                    1 | 8 => queue.flush().unwrap(),
                    9 => drop(unsafe { queue.enqueue_barrier_with_wait_list(&[]) }.unwrap()),
                    _ => {}
                }
            }
            gates.iter().for_each(|gate| set(gate, CL_COMPLETE));
            queues.iter().for_each(|queue| queue.finish().unwrap());
            host.iter().for_each(|(actual, expected)| assert_eq!(**actual, *expected, "seed {seed}"));
        };
        on_threads(0..8, run);

        for tracked in tracked.map(|tracked| tracked.into_inner().unwrap()) {
            assert_eq!(cl.read(&tracked.buffer), tracked.model);
        }
    });
}

pub fn process_status(name: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// The resident KiB, the threads and the open file descriptors of this process.
fn footprint() -> [usize; 3] {
    [process_status("VmRSS:"), process_status("Threads:"), open_descriptors()]
}

/// How often Clutch's own threads have been put on a core.
fn wake_ups() -> usize {
    let tasks = fs::read_dir("/proc/self/task")
        .unwrap()
        .map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
    let switches = |status: String| -> usize {
        let counts = status.lines().filter(|line| line.contains("ctxt_switches:"));
        counts.map(|line| line.split_whitespace().last().unwrap().parse::<usize>().unwrap()).sum()
    };
    tasks.filter(|status| status.starts_with("Name:\tclutch-")).map(switches).sum()
}

#[test]
fn an_idle_context_leaves_its_threads_asleep() {
    crate::harness::with_cl(|cl| {
        let mut buffer = cl.zeros(1);
        fill(&cl.queue, &mut buffer, 1, &[]).wait().unwrap();
        eventually(|| {
            let before = wake_ups();
            thread::sleep(Duration::from_millis(500));
            before > 0 && wake_ups() == before
        });
    });
}

#[test]
fn writes_that_outrun_the_device_do_not_pile_up_in_staging_memory() {
    Process::new().env("CLUTCH_DISABLE", "mapped-memory").with_cl(|cl| {
        let (values, mut buffer, mut copy) = (vec![7; 1 << 20], cl.zeros::<i32>(1 << 20), vec![0; 1 << 20]);
        let (gate, before) = (user_event(cl), footprint()[0]);
        unsafe {
            // The read ends on the stream's thread, which then has the writes to start and cannot retire them.
            cl.queue.enqueue_read_buffer(&buffer, CL_NON_BLOCKING, 0, &mut copy, &[gate.get()]).unwrap();
            (0..200).for_each(|_| {
                drop(cl.queue.enqueue_write_buffer(&mut buffer, CL_NON_BLOCKING, 0, &values, &[]).unwrap())
            });
        }
        set(&gate, CL_COMPLETE);
        assert!(cl.read(&buffer) == values);
        let grown_mib = process_status("VmHWM:").saturating_sub(before) >> 10;
        assert!(grown_mib < 400, "800 MiB of writes took {grown_mib} MiB");
    });
}

/// Temporary buffers are served from the memory of earlier ones, which must not outlast the work.
#[test]
fn an_idle_device_gives_back_the_memory_of_released_buffers() {
    const LEN: usize = 16 << 20;
    with_cl(|cl| {
        let kernel = cl.kernel(INCREMENT, "");
        let round = |value: i32, len: usize| {
            let mut buffer = unsafe { Buffer::<i32>::create(&cl.context, 0, len, ptr::null_mut()) }.unwrap();
            fill(&cl.queue, &mut buffer, value, &[]);
            cl.run(&kernel, &[WORDS], &[&buffer]);
            let mut first = [0];
            unsafe { cl.queue.enqueue_read_buffer(&buffer, CL_TRUE, 0, &mut first, &[]) }.unwrap();
            assert_eq!(first, [value + 1]);
        };
        round(0, WORDS);
        let [before, ..] = footprint();
        (0..8).for_each(|value| round(value, LEN + value as usize % 2 * 1024));
        eventually(|| footprint()[0] < before + LEN * 4 / 1024 / 2);
    });
}

#[test]
#[ignore = "takes a minute or more"]
fn a_million_commands_leave_the_footprint_flat() {
    // The validation layer keeps records of its own.
    let process = Process::new().env("CLUTCH_VALIDATE", "0").limit(Duration::from_secs(1200));
    process.with_cl(|cl| {
        let (kernel, queue) = (
            cl.kernel(INCREMENT, ""),
            queue_with(cl, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE),
        );
        let hundred_thousand = || {
            for round in 0..5_000 {
                let (gate, mut buffer) = (user_event(cl), cl.zeros::<i32>(WORDS));
                let filled = fill(&queue, &mut buffer, round, &[&gate]);
                unsafe { cl.queue.enqueue_barrier_with_wait_list(&[filled.get()]) }.unwrap();
                set(&gate, CL_COMPLETE);
                (0..17).for_each(|_| drop(cl.run(&kernel, &[WORDS], &[&buffer])));
                assert_eq!(cl.read(&buffer), [round + 17; WORDS]);
            }
            footprint()
        };
        let footprints = [(); 10].map(|()| hundred_thousand());
        println!("resident KiB, threads and descriptors after each 100,000 commands: {footprints:?}");
        let (early, last) = (footprints[1], footprints[9]);
        assert!(last[0] < early[0] + 4096 && last[1..] == early[1..]);
    });
}
