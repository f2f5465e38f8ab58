//! What each API sees of the other's work, and when.

use std::thread;
use std::time::Duration;

use glow::HasContext;
use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::error_codes::{CL_INVALID_GL_OBJECT, CL_INVALID_OPERATION};
use opencl3::event::{CL_COMPLETE, set_user_event_status};
use opencl3::memory::*;
use vk_sharing::opencl::{SEMAPHORE_EXPORT_TYPES, SEMAPHORE_OPAQUE_FD};

use super::texture::*;
use super::*;
use crate::external::timeline;

const SIZE: [i32; 2] = [64, 32];
const TEXELS: usize = 64 * 32;

fn black(gl: &Gl) -> Texture {
    Texture::plain(gl, RGBA8, SIZE, &[0; 4 * TEXELS])
}

#[test]
fn a_thousand_frames_with_no_finish_are_never_stale() {
    on_every_path(|gl, cl| {
        let invert = cl.kernel(
            "kernel void invert(read_only image2d_t from, write_only image2d_t to) {
                int2 at = (int2)(get_global_id(0), get_global_id(1));
                write_imagef(to, at, 1.0f - read_imagef(from, at));
            }",
            "",
        );
        let (scene, filtered) = (black(gl), black(gl));
        let history = Texture::plain(gl, RGBA8, [1000, 1], &[0; 4000]);
        let (from, to) = (scene.share(cl, CL_MEM_READ_ONLY), filtered.share(cl, CL_MEM_WRITE_ONLY));
        let color = |frame: i32| [frame as u8, (frame >> 8) as u8, 77, 255];
        for frame in 0..1000 {
            scene.clear(gl, color(frame));
            acquired(cl, &[from.get(), to.get()], || cl.run(&invert, &[64, 32], &[&from, &to]));
            history.bind(gl);
            filtered.as_framebuffer(gl, 0, || unsafe {
                gl.copy_tex_sub_image_2d(glow::TEXTURE_2D, 0, frame, 0, frame % 64, frame % 32, 1, 1);
            });
        }
        assert_eq!(history.read(gl), (0..1000).flat_map(color).map(|channel| !channel).collect::<Vec<_>>());
    });
}

#[test]
fn objects_are_acquired_and_released_in_any_grouping() {
    on_every_path(|gl, cl| {
        let textures = [black(gl), black(gl)];
        let [from, mut to] = textures.map(|texture| texture.share(cl, CL_MEM_READ_WRITE));
        let (a, b) = (from.get(), to.get());
        for (round, [acquires, releases]) in (1..20).zip([[1, 2], [2, 1], [1, 1]].into_iter().cycle()) {
            textures[0].clear(gl, [round; 4]);
            [a, b].chunks(acquires).for_each(|objects| drop(enqueue_with_event(ACQUIRE, cl, objects, &[])));
            copy_image(cl, &from, &mut to);
            [a, b].chunks(releases).for_each(|objects| drop(enqueue_with_event(RELEASE, cl, objects, &[])));
            assert_eq!(textures[1].read(gl), [round; 4 * TEXELS]);
        }
    });
}

#[test]
fn a_second_acquire_keeps_what_was_written() {
    on_every_path(|gl, cl| {
        let texture = black(gl);
        let mut image = texture.share(cl, CL_MEM_READ_WRITE);
        acquired(cl, &[image.get()], || {
            fill_image(cl, &mut image, [7; 4]);
            assert_eq!(acquired(cl, &[image.get()], || read_image(cl, &image)), [7; 4 * TEXELS]);
        });
        assert_eq!(texture.read(gl), [7; 4 * TEXELS]);
    });
}

#[test]
fn an_out_of_order_queue_follows_its_wait_lists() {
    on_every_path(|gl, _| unsafe {
        let mut cl = gl.share();
        let flags = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
        cl.queue = CommandQueue::create_default_with_properties(&cl.context, flags, 0).unwrap();
        let buffer = new_buffer(gl, &[1; 64]);
        let mut shared = try_share_buffer(&cl, buffer.0.get()).unwrap();
        // A command that never starts holds up only those that wait for it.
        let gate = user_event(&cl);
        cl.queue.enqueue_marker_with_wait_list(&[gate.get()]).unwrap();
        let acquire = enqueue_with_event(ACQUIRE, &cl, &[shared.get()], &[]);
        let fill = cl.queue.enqueue_fill_buffer(&mut shared, &[2], 0, 32, &[acquire.get()]).unwrap();
        let release = enqueue_with_event(RELEASE, &cl, &[shared.get()], &[fill.get()]);
        assert_eq!(read_buffer(gl, buffer, 64), [[2; 32], [1; 32]].concat());
        release.wait().unwrap();
        assert!(release.profiling_command_end().unwrap() >= acquire.profiling_command_start().unwrap());
    });
}

#[test]
fn access_flags_restrict_only_kernels() {
    on_every_path(|gl, cl| {
        let dot =
            cl.kernel("kernel void dot_at(write_only image2d_t to) { write_imagef(to, (int2)(1, 0), 1.0f); }", "");
        let texture = black(gl);
        let write_only = texture.share(cl, CL_MEM_WRITE_ONLY);
        let mut expected = pattern(1, 4 * TEXELS);
        texture.write(gl, &expected);
        acquired(cl, &[write_only.get()], || cl.run(&dot, &[1], &[&write_only]));
        expected[4..8].fill(255);
        assert_eq!(texture.read(gl), expected);

        let mut read_only = texture.share(cl, CL_MEM_READ_ONLY);
        acquired(cl, &[read_only.get()], || fill_image(cl, &mut read_only, [1, 2, 3, 4]));
        assert_eq!(texture.read(gl), [1, 2, 3, 4].repeat(TEXELS));
    });
}

/// Changing an acquired object in GL is how to tell, though no program may count on the outcome.
#[test]
fn nothing_is_copied_back_unless_a_command_wrote() {
    on_every_path(|gl, cl| {
        let texture = black(gl);
        let mut image = texture.share(cl, CL_MEM_READ_WRITE);
        acquired(cl, &[image.get()], || fill_image(cl, &mut image, [1; 4]));
        acquired(cl, &[image.get()], || {
            assert_eq!(read_image(cl, &image), [1; 4 * TEXELS]);
            texture.clear(gl, [2; 4]);
        });
        assert_eq!(texture.read(gl), [2; 4 * TEXELS]);
    });
}

#[test]
fn writes_through_a_sub_buffer_or_a_mapping_reach_gl() {
    on_every_path(|gl, cl| unsafe {
        let buffer = new_buffer(gl, &[1; 2048]);
        let shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        let mut half = shared.create_sub_buffer(CL_MEM_READ_WRITE, 1024, 1024).unwrap();
        acquired(cl, &[shared.get()], || cl.queue.enqueue_fill_buffer(&mut half, &[2], 0, 1024, &[]).unwrap());
        assert_eq!(read_buffer(gl, buffer, 2048), [[1; 1024], [2; 1024]].concat());
        acquired(cl, &[shared.get()], || {
            let mut mapped = ptr::null_mut();
            cl.queue.enqueue_map_buffer(&shared, CL_BLOCKING, CL_MAP_WRITE, 0, 1024, &mut mapped, &[]).unwrap();
            mapped.cast::<u8>().write_bytes(3, 1024);
            cl.queue.enqueue_unmap_mem_object(shared.get(), mapped, &[]).unwrap();
        });
        assert_eq!(read_buffer(gl, buffer, 2048), [[3; 1024], [2; 1024]].concat());
    });
}

#[test]
fn a_thread_with_no_gl_context_can_share() {
    on_every_path(|gl, cl| {
        let texture = black(gl);
        for round in 1..4 {
            texture.clear(gl, [round; 4]);
            unsafe { gl.finish() };
            let work = || {
                let image = texture.share(cl, CL_MEM_READ_WRITE);
                exchange(cl, image, RGBA8, &[round; 4 * TEXELS], &[100 + round; 4 * TEXELS], "no context");
                cl.queue.finish().unwrap();
            };
            thread::scope(|scope| scope.spawn(work).join().unwrap());
            assert_eq!(texture.read(gl), [100 + round; 4 * TEXELS]);
        }
    });
}

#[test]
fn another_context_of_the_share_group_is_ordered_too() {
    on_every_path(|gl, cl| {
        let texture = black(gl);
        let image = texture.share(cl, CL_MEM_READ_WRITE);
        let other = gl.sibling()();
        texture.clear(&other, [5; 4]);
        exchange(cl, image, RGBA8, &[5; 4 * TEXELS], &[6; 4 * TEXELS], "another context");
        assert_eq!(texture.read(&other), [6; 4 * TEXELS]);
        gl.bind();
    });
}

#[test]
fn a_complete_release_has_taken_effect_for_other_threads() {
    on_every_path(|gl, cl| {
        let texture = black(gl);
        let mut image = texture.share(cl, CL_MEM_READ_WRITE);
        let acquire = enqueue_with_event(ACQUIRE, cl, &[image.get()], &[]);
        fill_image(cl, &mut image, [8; 4]);
        let release = enqueue_with_event(RELEASE, cl, &[image.get()], &[]);
        release.wait().unwrap();
        assert_eq!([&acquire, &release].map(|event| event.command_type().unwrap().0), [0x11FF, 0x1200]);
        let sibling = gl.sibling();
        let read = move || {
            let other = sibling();
            (texture.read(&other), other.destroy_context()).0
        };
        assert_eq!(thread::spawn(read).join().unwrap(), [8; 4 * TEXELS]);
    });
}

#[test]
fn both_calls_can_wait_behind_a_user_event() {
    on_every_path(|gl, cl| {
        let (source, target) = (black(gl), black(gl));
        let (from, mut to) = (source.share(cl, CL_MEM_READ_ONLY), target.share(cl, CL_MEM_WRITE_ONLY));
        let gate = user_event(cl);
        let objects = [from.get(), to.get()];
        enqueue_with_event(ACQUIRE, cl, &objects, &[gate.get()]);
        copy_image(cl, &from, &mut to);
        let release = enqueue_with_event(RELEASE, cl, &objects, &[]);
        // The objects are GL's until the acquire runs.
        source.clear(gl, [42; 4]);
        unsafe { gl.finish() };
        assert!(release.command_execution_status().unwrap().0 > CL_COMPLETE);
        // GL's work on this thread follows the release from here on.
        set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
        assert_eq!(target.read(gl), [42; 4 * TEXELS]);
    });
}

/// Has the queue wait for a timeline semaphore. Returns what signals it from another context, 200 ms after its call.
fn wait_for_other_side(cl: &Cl) -> impl FnOnce() -> thread::JoinHandle<()> {
    let own = timeline(cl, &[SEMAPHORE_EXPORT_TYPES, SEMAPHORE_OPAQUE_FD, 0]);
    let fd = own.export(&cl.device, SEMAPHORE_OPAQUE_FD).unwrap();
    own.wait_for(&cl.queue, 1).unwrap();
    move || {
        thread::spawn(move || {
            let other = Cl::first();
            thread::sleep(Duration::from_millis(200));
            timeline(&other, &[SEMAPHORE_OPAQUE_FD, fd as u64]).signal_value(&other.queue, 1).unwrap();
            other.queue.finish().unwrap();
        })
    }
}

#[test]
#[ignore = "needs Vulkan semaphores with opaque descriptors"]
fn a_release_waits_for_a_timeline_that_the_other_side_signals() {
    on_every_path(|gl, cl| {
        let texture = black(gl);
        let mut image = texture.share(cl, CL_MEM_READ_WRITE);
        let other_side = acquired(cl, &[image.get()], || {
            let signal = wait_for_other_side(cl);
            fill_image(cl, &mut image, [42; 4]);
            signal()
        });
        assert_eq!(texture.read(gl), [42; 4 * TEXELS]);
        other_side.join().unwrap();
    });
}

#[test]
#[ignore = "needs Vulkan semaphores with opaque descriptors"]
fn a_command_whose_release_would_wait_in_vain_is_not_enqueued() {
    sharing(System::Egl, Profile::Core, &[], |gl, cl| {
        let buffer = new_buffer(gl, &[1; 64]);
        let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        let signal = wait_for_other_side(cl);
        let fill = unsafe { cl.queue.enqueue_fill_buffer(&mut shared, &[2], 0, 64, &[]) };
        assert_eq!(fill.unwrap_err().0, CL_INVALID_OPERATION);
        signal().join().unwrap();
        assert_eq!((cl.read(&shared), read_buffer(gl, buffer, 64)), (vec![1; 64], vec![1; 64]));
    });
}

#[test]
fn a_gl_fence_orders_another_threads_acquire() {
    on_every_path(|gl, cl| {
        let from_sync: extern "C" fn(usize, usize, *mut i32) -> cl_event = extension("clCreateEventFromGLsyncKHR");
        let event_of = |sync| created(|error| from_sync(cl.context.get() as usize, sync, error)).map(Event::new);
        let texture = black(gl);
        for round in 1..20 {
            texture.clear(gl, [round; 4]);
            let sync = unsafe { gl.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) }.unwrap();
            let fence = event_of(sync.0 as usize).unwrap();
            unsafe { gl.delete_sync(sync) };
            assert_eq!((fence.command_type().unwrap().0, fence.command_queue().unwrap()), (0x200D, ptr::null_mut()));
            unsafe { cl.queue.enqueue_marker_with_wait_list(&[fence.get()]) }.unwrap();
            assert_eq!(api().clEnqueueWaitForEvents(cl.queue.get(), 1, &mut fence.get()), Some(0));
            let handle = fence.get() as usize;
            let work = || {
                let image = texture.share(cl, CL_MEM_READ_ONLY);
                enqueue_with_event(ACQUIRE, cl, &[image.get()], &[handle as cl_event]);
                assert_eq!(read_image(cl, &image), [round; 4 * TEXELS]);
                enqueue_with_event(RELEASE, cl, &[image.get()], &[]).wait().unwrap();
            };
            thread::scope(|scope| scope.spawn(work).join().unwrap());
            assert_eq!(fence.command_execution_status().unwrap().0, CL_COMPLETE);
        }
        assert_eq!(event_of(0).err(), Some(CL_INVALID_GL_OBJECT));
    });
}
