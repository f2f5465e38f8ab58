//! The barriers, waits and batches that commands get. A software device gives right results without most of them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ash::vk;
use parking_lot::Mutex;

use super::*;
use crate::device::Owned;
use crate::families::QueueGroup;
use crate::image_desc::Part;
use crate::memory::Memory;
use crate::terms::{Share, Terms};
use crate::{Buffer, Extent, Layout, Place, Placement, Semaphore, SemaphoreValue, Use, adapters};

const TINY: Duration = Duration::from_micros(2);
const LONG: Duration = Duration::from_millis(5);

/// Five compute queues and two transfer queues, of which nothing completes before [`Stalled::resume`].
struct Stalled {
    gpu: Arc<Gpu>,
    gate: Owned<vk::Semaphore>,
    heard: Arc<Mutex<Vec<usize>>>,
}

/// Stands for an event.
struct Command {
    number: usize,
    is_watched: AtomicBool,
    heard: Arc<Mutex<Vec<usize>>>,
}

impl Observer for Command {
    fn reached(&self, result: Result<()>) -> bool {
        result.unwrap();
        self.heard.lock().push(self.number);
        false
    }

    fn is_watched(&self) -> bool {
        self.is_watched.load(Relaxed)
    }
}

impl Stalled {
    fn new() -> Self {
        let adapter = &adapters().unwrap()[0];
        let families @ Families { compute, transfer, .. } = adapter.capabilities().families;
        let (compute, transfer) =
            (QueueGroup { count: 5, hardware: 1, ..compute }, QueueGroup { count: 2, ..transfer });
        let gpu = Gpu::new(Device::new(adapter).unwrap(), Families { compute, transfer, ..families }).unwrap();
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let (device, info) = (gpu.device(), vk::SemaphoreCreateInfo::default().push_next(&mut kind));
        // SAFETY: the device has timeline semaphores.
        let gate = device.own(unsafe { device.raw.create_semaphore(&info, None) }.unwrap());
        let (gates, stages) = ([gate.raw], [vk::PipelineStageFlags::ALL_COMMANDS]);
        for queue in &gpu.queues {
            let mut value = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[1]);
            let info =
                vk::SubmitInfo::default().wait_semaphores(&gates).wait_dst_stage_mask(&stages).push_next(&mut value);
            // SAFETY: the queue is locked, and the gate outlives the wait.
            queue.raw.with(|raw| unsafe { device.raw.queue_submit(raw, &[info], vk::Fence::null()) }).unwrap();
        }
        Self { gpu, gate, heard: Arc::default() }
    }

    fn resume(&self) {
        let info = vk::SemaphoreSignalInfo::default().semaphore(self.gate.raw).value(1);
        // SAFETY: a test resumes once, so the gate is at 0.
        unsafe { self.gpu.device().raw.signal_semaphore(&info) }.unwrap();
        self.gpu.finish().unwrap();
    }

    fn run(&self, demand: Demand<'_>, cost: Duration, is_watched: bool) -> Ticket {
        let queue = self.gpu.queue_for(demand).unwrap();
        queue.reserve(cost).unwrap();
        let number = self.gpu.queues.iter().map(|queue| queue.commands.load(Relaxed) as usize).sum();
        queue
            .observe(Arc::new(Command { number, is_watched: is_watched.into(), heard: self.heard.clone() }), false)
            .unwrap()
    }

    fn command(&self, client: usize, after: &[Ticket], cost: Duration) -> Ticket {
        self.run(Demand { after, client, ..Demand::default() }, cost, false)
    }

    /// The points that the queue of `ticket` has waited for, up to that, each as a queue and a serial.
    fn waits(&self, ticket: Ticket) -> Vec<(usize, u64)> {
        let state = self.gpu.queues[ticket.queue].state.lock();
        let batches = state.in_flight.iter().chain(&state.open).filter(|batch| batch.serial <= ticket.serial);
        batches.flat_map(|batch| &batch.waits).map(|(ticket, _)| (ticket.queue, ticket.serial)).collect()
    }

    fn buffers<const N: usize>(&self) -> [Place; N] {
        [(); N]
            .map(|()| Buffer::new(self.gpu.device(), 64, Placement::Device).unwrap())
            .map(|buffer| Place::Buffer(buffer, Layout::packed(0, Extent::linear(64))))
    }
}

/// How many barriers `commands` records.
fn barriers_in(encoder: &mut Encoder, commands: impl FnOnce(&mut Encoder)) -> usize {
    let before = encoder.barriers;
    commands(encoder);
    encoder.barriers - before
}

fn copy(encoder: &mut Encoder, source: &Place, target: &Place) -> usize {
    barriers_in(encoder, |encoder| encoder.copy(source, target, Extent::linear(64)).unwrap())
}

#[test]
fn a_barrier_stands_between_commands_that_conflict_and_nowhere_else() {
    let device = Stalled::new();
    let [a, b, c, d] = &device.buffers();
    let launch = |encoder: &mut Encoder, uses: &[Use<'_>], anywhere| {
        barriers_in(encoder, |encoder| _ = encoder.launch(uses.iter().copied(), anywhere))
    };
    let record = |encoder: &mut Encoder| {
        assert_eq!([copy(encoder, a, b), copy(encoder, a, c)], [0, 0], "two reads");
        assert_eq!(copy(encoder, b, d), 1, "a read after a write");
        assert_eq!(copy(encoder, c, a), 0, "a barrier lies in between already");
        assert_eq!(launch(encoder, &[b.used(true)], false), 1, "a write after a read");
        assert_eq!(launch(encoder, &[b.used(true)], false), 1, "two writes");
        assert_eq!([launch(encoder, &[], true), copy(encoder, c, d)], [1, 1], "a kernel that may reach anything");
        Result::Ok(())
    };
    device.gpu.spare_queue().record(record).unwrap();
    device.resume();
}

#[test]
fn a_recording_conflicts_as_the_sum_of_its_commands() {
    let device = Stalled::new();
    let [a, b, c, d] = &device.buffers();
    let recording = device.gpu.recording(|encoder| {
        assert_eq!([copy(encoder, a, b), copy(encoder, b, c)], [0, 1]);
        Result::Ok(())
    });
    let execute = |encoder: &mut Encoder| barriers_in(encoder, |encoder| encoder.execute(recording.as_ref().unwrap()));
    let record = |encoder: &mut Encoder| {
        assert_eq!([copy(encoder, a, d), execute(encoder), execute(encoder), copy(encoder, c, d)], [0, 0, 1, 1]);
        Result::Ok(())
    };
    device.gpu.spare_queue().record(record).unwrap();
    device.resume();
}

#[test]
fn a_batch_behind_an_unfinished_one_has_one_barrier_between_their_commands() {
    let device = Stalled::new();
    let ([a, b, c], queue) = (&device.buffers(), device.gpu.queue(0, 0));
    queue.record_plain(|encoder| assert_eq!(copy(encoder, a, b), 0)).unwrap();
    queue.submit_open();
    let at_the_end = device.gpu.queues[0].state.lock().in_flight[0].encoder.barriers;
    queue.record_plain(|encoder| assert_eq!(at_the_end + copy(encoder, b, c), 1)).unwrap();
    device.resume();
}

#[test]
fn chains_keep_to_their_queues_and_independent_work_spreads() {
    let device = Stalled::new();
    let firsts = [1, 2, 3, 4].map(|client| device.command(client, &[], LONG));
    assert_eq!(firsts.map(|ticket| ticket.queue), [0, 1, 2, 3]);
    let seconds = [1, 2, 3, 4].map(|client| device.command(client, &[firsts[client - 1]], LONG));
    assert_eq!(seconds.map(|ticket| (ticket.queue, device.waits(ticket).len())), [(0, 0), (1, 0), (2, 0), (3, 0)]);

    let urgent = device.run(Demand { client: 5, priority: Priority::High, ..Demand::default() }, TINY, false);
    let copies =
        [6, 7].map(|client| device.run(Demand { client, is_transfer: true, ..Demand::default() }, LONG, false));
    assert_eq!([urgent.queue, copies[0].queue, copies[1].queue], [4, 5, 6]);
    device.resume();
}

#[test]
fn two_clients_that_take_turns_end_up_in_one_queue() {
    let device = Stalled::new();
    let (a, b) = (device.command(1, &[], LONG), device.command(2, &[], LONG));
    let b = device.command(2, &[b, a], TINY);
    let a_again = device.command(1, &[a, b], TINY);
    let b_again = device.command(2, &[b, a_again], TINY);
    assert_eq!([b, a_again, b_again].map(|ticket| ticket.queue), [1; 3]);
    assert_eq!(device.waits(b_again), [(a.queue, a.serial)]);
    device.resume();
}

#[test]
fn a_wait_across_queues_is_for_a_submitted_batch_and_is_retired_after_it() {
    let device = Stalled::new();
    let first = device.run(Demand { client: 1, ..Demand::default() }, TINY, true);
    let long = device.command(1, &[first], LONG);
    let other = device.command(2, &[first], TINY);
    assert!(long.queue == first.queue && long.serial > first.serial, "the long kernel has a batch of its own");
    assert_eq!((other.queue, device.waits(other)), (1, vec![(first.queue, first.serial)]));
    assert!(device.gpu.queues[first.queue].submitted.load(Relaxed) >= first.serial);

    device.resume();
    device.gpu.wait_and_retire(other);
    let heard: Vec<_> = device.heard.lock().iter().copied().filter(|&number| number != 1).collect();
    assert_eq!(heard, [0, 2]);
}

#[test]
fn a_wait_for_a_binary_semaphore_is_submitted_after_the_waits_for_other_queues() {
    let device = Stalled::new();
    device.resume();
    let (first, second) = (device.gpu.queue(0, 0), device.gpu.queue(1, 0));
    // A thread of the queues' would retire the signal, or submit a lingering batch.
    device.gpu.queues.iter().for_each(|queue| queue.state.lock().thread = queue::Thread::Looking);
    // SAFETY: the structure is complete.
    let raw = unsafe { device.gpu.device().raw.create_semaphore(&Default::default(), None) }.unwrap();
    let semaphore = Arc::new(Semaphore { handle: device.gpu.device().own(raw), signals: None });
    let submitted_before_the_wait = [first, second].map(|queue| {
        let signal = first.record_plain(|encoder| encoder.signal(&semaphore)).unwrap();
        queue.after(&[signal]).and_then(|()| queue.reserve(TINY)).unwrap();
        let before = queue.queue.submitted.load(Relaxed);
        queue.wait_for_values(&[SemaphoreValue { semaphore: semaphore.clone(), value: 0 }]).unwrap();
        assert!(queue.queue.has_open_batch(), "the batch behind the wait is still to come");
        queue.queue.submitted.load(Relaxed) - before
    });
    assert_eq!(submitted_before_the_wait, [0, 1]);
    device.gpu.finish().unwrap();
}

#[test]
fn a_timelines_signal_follows_its_last_one_in_any_queue() {
    let device = Stalled::new();
    let [a, b] = [(); 2].map(|()| Semaphore::timeline(device.gpu.device(), 0, false).unwrap());
    let signal = |index, semaphores: &[&Arc<Semaphore>], value| {
        let queue = device.gpu.queue(index, 0);
        let values = semaphores.iter().map(|&semaphore| SemaphoreValue { semaphore: semaphore.clone(), value });
        queue.signal_values(&Vec::from_iter(values)).map(|()| device.waits(queue.end()))
    };
    assert_eq!([signal(0, &[&a], 1).unwrap(), signal(1, &[&b], 2).unwrap()], [[], []]);
    assert_eq!(signal(2, &[&a], 3).unwrap(), [(0, 1)]);
    assert!(signal(2, &[&b, &a], 3).is_err());
    let mut waits = signal(3, &[&b, &a], 4).unwrap();
    waits.sort();
    assert_eq!(waits, [(1, 1), (2, 1)]);
    device.resume();
}

#[test]
fn the_shares_of_a_lent_object_change_hands_in_order() {
    let device = Stalled::new();
    let original = Buffer::new(device.gpu.device(), 64, Placement::Device).unwrap();
    let share = |family| {
        let (device, raw) = (device.gpu.device(), original.handle.raw);
        let share = Share::of(device, raw, Part::WHOLE);
        let terms = Terms { family, layout: vk::ImageLayout::GENERAL, has_texel_usage: false, share };
        [Resource::Buffer(Arc::new(Buffer::assemble(device.borrow(raw), Memory::Lent(terms), 64).unwrap()))]
    };
    let hand_over = |index, share: &[Resource], is_acquire| {
        let queue = device.gpu.queue(index, 0);
        queue.hand_over(share, is_acquire).unwrap();
        Vec::from_iter(device.waits(queue.end()).into_iter().map(|(queue, _)| queue))
    };
    let [a, b] = [Some(vk::QUEUE_FAMILY_EXTERNAL); 2].map(share);
    assert_eq!(hand_over(0, &a, true), []);
    assert_eq!([hand_over(1, &b, true), hand_over(2, &a, false), hand_over(3, &b, false)], [[0], [1], [2]]);
    assert_eq!(hand_over(4, &share(None), true), [], "one that needs no barrier");

    let neighbour = Gpu::new(device.gpu.device().clone(), device.gpu.families).unwrap();
    neighbour.queue(0, 0).hand_over(&a, true).unwrap();
    let state = neighbour.queues[0].state.lock();
    let waits = state.in_flight.iter().chain(&state.open).flat_map(|batch| &batch.encoder.waits);
    assert_eq!(Vec::from_iter(waits.map(|wait| wait.value)), [device.gpu.queues[3].submitted.load(Relaxed)]);
    drop(state);
    device.resume();
    neighbour.finish().unwrap();
}

#[test]
fn the_batches_of_a_long_run_grow_for_a_device_that_keeps_up() {
    let device = Stalled::new();
    device.resume();
    let (queue, mut sizes) = (device.gpu.queue(0, 0), Vec::new());
    // A thread of the queue's would submit a lingering batch in between.
    queue.queue.state.lock().thread = queue::Thread::Looking;
    for run in [256, 32] {
        for _ in 0..run {
            let ticket = queue.record_plain(|_| ()).and_then(|_| queue.mark()).unwrap();
            if !queue.queue.has_open_batch() {
                while !queue.block_for(ticket.serial, LONG).unwrap() {}
                sizes.push(queue.queue.state.lock().in_flight.back().unwrap().commands);
            }
        }
        device.gpu.wait_and_retire(queue.end());
    }
    assert_eq!(sizes, [32, 32, 32, 32, 64, 64, 32]);
}

#[test]
fn no_batch_is_expected_to_run_for_long() {
    let device = Stalled::new();
    let mut last = device.command(1, &[], LONG);
    (0..40).for_each(|_| last = device.command(1, &[last], Duration::from_millis(7)));
    let state = device.gpu.queues[last.queue].state.lock();
    let costs: Vec<_> = state.in_flight.iter().chain(&state.open).map(|batch| batch.cost).collect();
    drop(state);
    assert_eq!(costs.iter().sum::<Duration>(), Duration::from_millis(285));
    assert!(costs.iter().all(|&cost| cost <= MAX_BATCH_COST), "{costs:?}");
    device.resume();
}
