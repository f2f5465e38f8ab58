//! Random frames against a model, in which each GL object is a list of bytes that OpenCL works on in place.
//!
//! The model has one more rule: a frame whose release does not run leaves no trace. Set `TEST_SEEDS` for a longer run.

use std::ops::Range;
use std::thread;

use fastrand::Rng;
use glow::HasContext;
use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::CL_INVALID_OPERATION;
use opencl3::event::{CL_COMPLETE, set_user_event_status};
use opencl3::kernel::Kernel;
use opencl3::memory::*;

use super::state::{compile_list, render_conditionally};
use super::texture::*;
use super::*;

/// Everything is done in rows of 64 texels.
const ROW: usize = 256;
const ROWS: usize = 40;
const FRAMES: usize = 60;

enum Object {
    Buffer(glow::Buffer),
    Texture(Texture),
}

/// A memory object over some rows of a GL object.
struct View {
    object: usize,
    rows: Range<usize>,
    memory: Memory,
}

enum Memory {
    Buffer(Buffer<u8>),
    Image(Image),
}

struct World<'a> {
    gl: &'a Gl,
    cl: &'a Cl,
    increment: &'a Kernel,
    objects: Vec<Object>,
    views: Vec<View>,
    /// The byte that fills each row of each object.
    model: Vec<[u8; ROWS]>,
    random: Rng,
}

fn bytes(rows: &[u8]) -> Vec<u8> {
    rows.iter().flat_map(|&value| [value; ROW]).collect()
}

#[track_caller]
fn check(found: &[u8], rows: &[u8], what: &str, index: usize) {
    let firsts: Vec<_> = found.iter().step_by(ROW).collect();
    assert!(found == bytes(rows), "{what} {index} has\n{firsts:?} and not\n{rows:?}");
}

impl View {
    fn handle(&self) -> cl_mem {
        match &self.memory {
            Memory::Buffer(buffer) => buffer.get(),
            Memory::Image(image) => image.get(),
        }
    }

    /// Fills rows, counted from the view's first, and does not wait.
    fn fill(&self, queue: &CommandQueue, rows: Range<usize>, value: u8) {
        let (queue, handle, none) = (queue.get(), self.handle(), ptr::null());
        let result = match &self.memory {
            Memory::Buffer(_) => {
                let (pattern, offset, size) = ((&raw const value).cast(), rows.start * ROW, rows.len() * ROW);
                api().clEnqueueFillBuffer(queue, handle, pattern, 1, offset, size, 0, none, ptr::null_mut())
            }
            Memory::Image(image) => {
                let (origin, size) = match region(image) {
                    [_, 1, 1] => ([rows.start * ROW / 4, 0, 0], [rows.len() * ROW / 4, 1, 1]),
                    _ => ([0, rows.start, 0], [ROW / 4, rows.len(), 1]),
                };
                let color = [f32::from(value) / 255.0; 4];
                let (color, origin, size) = (color.as_ptr().cast(), origin.as_ptr(), size.as_ptr());
                api().clEnqueueFillImage(queue, handle, color, origin, size, 0, none, ptr::null_mut())
            }
        };
        assert_eq!(result, Some(0));
    }
}

impl<'a> World<'a> {
    fn new(gl: &'a Gl, cl: &'a Cl, increment: &'a Kernel, seed: u64) -> Self {
        let zeros = bytes(&[0; ROWS]);
        let buffer = new_buffer(gl, &zeros);
        let [sized, unsized_] = [RGBA8, UNSIZED].map(|format| Texture::plain(gl, format, [64, ROWS as i32], &zeros));
        let whole =
            || View { object: 0, rows: 0..ROWS, memory: Memory::Buffer(try_share_buffer(cl, buffer.0.get()).unwrap()) };
        let window = |rows: Range<usize>| View {
            object: 0,
            memory: Memory::Image(share_window(gl, cl, buffer, rows.start * ROW..rows.end * ROW)),
            rows,
        };
        let image = |object, texture: Texture| View {
            object,
            rows: 0..ROWS,
            memory: Memory::Image(texture.share(cl, CL_MEM_READ_WRITE)),
        };
        let views =
            vec![whole(), whole(), image(1, sized), image(1, sized), window(3..25), window(20..39), image(2, unsized_)];
        let objects = vec![Object::Buffer(buffer), Object::Texture(sized), Object::Texture(unsized_)];
        Self { gl, cl, increment, objects, views, model: vec![[0; ROWS]; 3], random: Rng::with_seed(seed) }
    }

    fn rows_within(&mut self, count: usize) -> Range<usize> {
        let start = self.random.usize(..count);
        start..self.random.usize(start + 1..=count)
    }

    /// One or more of the views, in any order.
    fn some_views(&mut self) -> Vec<usize> {
        let mut views: Vec<_> = (0..self.views.len()).collect();
        self.random.shuffle(&mut views);
        views.truncate(self.random.usize(1..=views.len()));
        views
    }

    fn handles(&self, views: &[usize]) -> Vec<cl_mem> {
        views.iter().map(|&view| self.views[view].handle()).collect()
    }

    fn draw(&mut self) {
        let (object, rows, value) = (self.random.usize(..3), self.rows_within(ROWS), self.random.u8(..));
        println!("GL fills rows {rows:?} of object {object} with {value}");
        self.model[object][rows.clone()].fill(value);
        match &self.objects[object] {
            Object::Buffer(buffer) => {
                write_buffer(self.gl, *buffer, rows.start * ROW, &bytes(&self.model[object][rows]))
            }
            Object::Texture(texture) => texture.write(self.gl, &bytes(&self.model[object])),
        }
    }

    fn check_gl(&self) {
        for (index, (object, rows)) in self.objects.iter().zip(&self.model).enumerate() {
            let found = match object {
                Object::Buffer(buffer) => read_buffer(self.gl, *buffer, ROWS * ROW),
                Object::Texture(texture) => texture.read(self.gl),
            };
            check(&found, rows, "GL object", index);
        }
    }

    /// Enqueues a few commands on these views.
    fn compute(&mut self, views: &[usize], may_block: bool) {
        for _ in 0..self.random.usize(..5) {
            let index = views[self.random.usize(..views.len())];
            let (rows, value) = (self.rows_within(self.views[index].rows.len()), self.random.u8(..));
            let view = &self.views[index];
            let model = &mut self.model[view.object][view.rows.clone()];
            let kind = self.random.u8(..3);
            println!("command {kind} on view {index}, rows {rows:?}, value {value}");
            match (kind, &view.memory) {
                (0, Memory::Buffer(buffer)) => {
                    self.cl.run(self.increment, &[rows.end * ROW], &[buffer]);
                    model[..rows.end].iter_mut().for_each(|value| *value = value.wrapping_add(1));
                }
                (1, Memory::Buffer(buffer)) if may_block => check(&self.cl.read(buffer), model, "view", index),
                (1, Memory::Image(image)) if may_block => check(&read_image(self.cl, image), model, "view", index),
                _ => {
                    view.fill(&self.cl.queue, rows.clone(), value);
                    model[rows].fill(value);
                }
            }
        }
    }

    /// Acquires and releases in any grouping, and also uses views that are not acquired.
    fn good_frame(&mut self) {
        let (mut views, all) = (self.some_views(), (0..self.views.len()).collect::<Vec<_>>());
        for name in [ACQUIRE, RELEASE] {
            self.random.shuffle(&mut views);
            for group in views.chunks(self.random.usize(1..=views.len())) {
                println!("{name} of views {group:?}");
                match self.random.bool() {
                    true => drop(enqueue_with_event(name, self.cl, &self.handles(group), &[])),
                    false => assert_eq!(enqueue(name, self.cl, &self.handles(group), &[], ptr::null_mut()), 0),
                }
                let used = if name == ACQUIRE && self.random.u8(..4) > 0 { group } else { &all };
                self.compute(used, true);
            }
        }
    }

    /// A frame whose acquire or release waits for a user event, which may then cancel it.
    fn gated_frame(&mut self) {
        let (views, gate, before) = (self.some_views(), user_event(self.cl), self.model.clone());
        let gated = if self.random.bool() { ACQUIRE } else { RELEASE };
        let call = |world: &Self, name| {
            enqueue_with_event(name, world.cl, &world.handles(&views), &[gate.get()][..usize::from(name == gated)])
        };
        call(self, ACQUIRE);
        self.compute(&views, gated == RELEASE);
        call(self, RELEASE);
        let is_cancelled = self.random.bool();
        println!("{gated} of views {views:?} waited; cancelled: {is_cancelled}");
        set_user_event_status(gate.get(), if is_cancelled { -1 } else { CL_COMPLETE }).unwrap();
        if is_cancelled {
            self.model = before;
        }
    }

    /// A frame whose release fails, since GL has mapped the buffer.
    fn failed_frame(&mut self) {
        println!("a frame that fails");
        let (handles, before) = (self.handles(&[0]), self.model.clone());
        enqueue_with_event(ACQUIRE, self.cl, &handles, &[]);
        self.views[0].fill(&self.cl.queue, 0..ROWS, 99);
        self.model[0].fill(99);
        self.compute(&[0], true);
        let Object::Buffer(buffer) = self.objects[0] else { unreachable!() };
        unsafe {
            self.gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
            self.gl.map_buffer_range(glow::ARRAY_BUFFER, 0, 1, glow::MAP_READ_BIT);
            assert_eq!(enqueue(RELEASE, self.cl, &handles, &[], ptr::null_mut()), CL_INVALID_OPERATION);
            self.gl.unmap_buffer(glow::ARRAY_BUFFER);
        }
        self.model = before;
    }

    /// Two threads with no GL context and a queue each work on the two halves of an object at once.
    fn threaded_frames(&mut self) {
        let views = [[0, 0], [0, 1], [2, 2], [2, 3]][self.random.usize(..4)];
        println!("threads on views {views:?}");
        let (cl, first_value) = (self.cl, self.random.u8(..250));
        unsafe { self.gl.finish() };
        thread::scope(|scope| {
            for (half, view) in views.map(|view| &self.views[view]).into_iter().enumerate() {
                let start = half * ROWS / 2;
                (0..3).for_each(|step| {
                    self.model[view.object][start + step..start + ROWS / 2].fill(first_value + step as u8)
                });
                scope.spawn(move || {
                    let queue = CommandQueue::create_default_with_properties(&cl.context, 0, 0).unwrap();
                    for step in 0..3 {
                        assert_eq!(enqueue_on(ACQUIRE, &queue, &[view.handle()], &[], ptr::null_mut()), 0);
                        view.fill(&queue, start + step..start + ROWS / 2, first_value + step as u8);
                        assert_eq!(enqueue_on(RELEASE, &queue, &[view.handle()], &[], ptr::null_mut()), 0);
                    }
                    queue.finish().unwrap();
                });
            }
        });
    }

    fn step(&mut self) {
        (0..self.random.usize(..3)).for_each(|_| self.draw());
        let frame = match self.random.u8(..8) {
            0 => Self::failed_frame,
            1 => Self::threaded_frames,
            2 | 3 => Self::gated_frame,
            _ => Self::good_frame,
        };
        let gl = self.gl;
        match self.random.u8(..6) {
            0 => render_conditionally(gl, || frame(self)),
            1 if gl.profile == Profile::Compatibility => compile_list(gl, || frame(self)),
            2 => unsafe {
                gl.line_width(-1.0);
                frame(self);
                assert_eq!(gl.get_error(), glow::INVALID_VALUE);
            },
            _ => frame(self),
        }
        assert_eq!(unsafe { gl.get_error() }, glow::NO_ERROR);
        if self.random.bool() {
            self.check_gl();
        }
    }
}

// SAFETY: OpenCL's handles may be used on any thread.
unsafe impl Sync for View {}

#[test]
fn random_frames_match_the_model() {
    on_every_path(|gl, cl| {
        let increment = cl.kernel("kernel void k(global uchar *a) { a[get_global_id(0)]++; }", "");
        for seed in crate::harness::seeds(2) {
            println!("seed {seed}");
            let mut world = World::new(gl, cl, &increment, seed);
            (0..FRAMES).for_each(|_| world.step());
            world.check_gl();
        }
    });
}
