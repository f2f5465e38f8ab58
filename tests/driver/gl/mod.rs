//! Sharing with OpenGL.

mod aliases;
mod allocation;
mod capture;
mod depth;
mod egl;
mod errors;
mod es;
mod exit;
mod failures;
mod formats;
mod import_checks;
mod lifetime;
mod matrix;
mod mipmaps;
mod old;
mod ordering;
mod random;
mod resources;
mod state;
mod texture;
mod unacquired;
mod vendors;

use std::ops::Range;
use std::ptr;

use glow::HasContext;
use opencl3::command_queue::CommandQueue;
use opencl3::event::{Event, create_user_event};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, Image};
use opencl3::types::{CL_BLOCKING, cl_event, cl_mem};

use crate::harness::gl::{Gl, Profile, System, function};
use crate::harness::{Cl, Process, api, extension};

/// Runs `body` in a process with these settings, a current GL context, and an OpenCL context that shares with it.
/// Returns the driver's log.
#[track_caller]
fn sharing(system: System, profile: Profile, settings: &[(&str, &str)], body: impl FnOnce(&Gl, &Cl)) -> String {
    let process = settings.iter().fold(process(system), |process, (name, value)| process.env(name, value));
    let run = || {
        let gl = Gl::new(system, profile);
        body(&gl, &gl.share());
        assert_eq!(unsafe { gl.get_error() }, glow::NO_ERROR);
    };
    process.run(run).stderr
}

fn process(system: System) -> Process {
    let process = Process::new().env("CLUTCH_LOG", "info");
    if system == System::Glx { process.display() } else { process }
}

/// Runs `body` under both window systems, and on each path that a copy can take between the two APIs.
#[track_caller]
fn on_every_path(body: impl Fn(&Gl, &Cl)) {
    sharing(System::Glx, Profile::Compatibility, &[], &body);
    sharing(System::Egl, Profile::Core, &[("CLUTCH_GL_COPY", "compute")], &body);
    sharing(System::Egl, Profile::Core, &[("CLUTCH_GL_CONTEXT", "own")], &body);
    sharing(System::Egl, Profile::Core, &[("CLUTCH_GL_ROUTE", "host")], &body);
}

/// The object that a creating call returns, or its error code.
fn created<T>(create: impl FnOnce(*mut i32) -> *mut T) -> Result<*mut T, i32> {
    let mut error = 1;
    let object = create(&mut error);
    assert_eq!(object.is_null(), error != 0);
    if error == 0 { Ok(object) } else { Err(error) }
}

fn try_share_texture(cl: &Cl, flags: u64, target: u32, level: i32, name: u32) -> Result<Image, i32> {
    created(|error| api().clCreateFromGLTexture(cl.context.get(), flags, target, level, name, error).unwrap())
        .map(Image::new)
}

fn try_share_renderbuffer(cl: &Cl, name: u32) -> Result<Image, i32> {
    created(|error| api().clCreateFromGLRenderbuffer(cl.context.get(), CL_MEM_READ_WRITE, name, error).unwrap())
        .map(Image::new)
}

fn try_share_buffer(cl: &Cl, name: u32) -> Result<Buffer<u8>, i32> {
    created(|error| api().clCreateFromGLBuffer(cl.context.get(), CL_MEM_READ_WRITE, name, error).unwrap())
        .map(Buffer::new)
}

/// Calls one of the entry points that acquire and release.
fn enqueue(name: &str, cl: &Cl, objects: &[cl_mem], after: &[cl_event], event: *mut cl_event) -> i32 {
    enqueue_on(name, &cl.queue, objects, after, event)
}

fn enqueue_on(name: &str, queue: &CommandQueue, objects: &[cl_mem], after: &[cl_event], event: *mut cl_event) -> i32 {
    fn list<T>(items: &[T]) -> *const T {
        if items.is_empty() { ptr::null() } else { items.as_ptr() }
    }
    let call: extern "C" fn(usize, u32, *const cl_mem, u32, *const cl_event, *mut cl_event) -> i32 = extension(name);
    call(queue.get() as usize, objects.len() as u32, list(objects), after.len() as u32, list(after), event)
}

/// Like [`enqueue`], and returns the command's event.
#[track_caller]
fn enqueue_with_event(name: &str, cl: &Cl, objects: &[cl_mem], after: &[cl_event]) -> Event {
    let mut event = ptr::null_mut();
    assert_eq!(enqueue(name, cl, objects, after, &mut event), 0, "{name}");
    Event::new(event)
}

const ACQUIRE: &str = "clEnqueueAcquireGLObjects";
const RELEASE: &str = "clEnqueueReleaseGLObjects";

/// Acquires the objects, runs `work` and releases them, with no flush or finish in either API.
#[track_caller]
fn acquired<T>(cl: &Cl, objects: &[cl_mem], work: impl FnOnce() -> T) -> T {
    assert_eq!(enqueue(ACQUIRE, cl, objects, &[], ptr::null_mut()), 0, "acquiring");
    let result = work();
    assert_eq!(enqueue(RELEASE, cl, objects, &[], ptr::null_mut()), 0, "releasing");
    result
}

/// Bytes that differ from seed to seed, and that are ordinary numbers in every format: no NaN, no denormal, no -128.
fn pattern(seed: usize, len: usize) -> Vec<u8> {
    let byte = |index: usize| {
        let hash = (index + 1).wrapping_mul(2_654_435_761).wrapping_add(seed * 40_503) >> 7;
        0x11 + (hash % 0x5F) as u8 + (hash & 0x80) as u8
    };
    (0..len).map(byte).collect()
}

fn region(image: &Image) -> [usize; 3] {
    let [height, depth, layers] = [image.height(), image.depth(), image.array_size()].map(Result::unwrap);
    let mut sizes = [image.width().unwrap(), height, depth, layers].into_iter().filter(|&size| size != 0);
    std::array::from_fn(|_| sizes.next().unwrap_or(1))
}

fn read_image(cl: &Cl, image: &Image) -> Vec<u8> {
    let region = region(image);
    let mut bytes = vec![0; region.iter().product::<usize>() * image.element_size().unwrap()];
    let target = bytes.as_mut_ptr().cast();
    unsafe { cl.queue.enqueue_read_image(image, CL_BLOCKING, [0; 3].as_ptr(), region.as_ptr(), 0, 0, target, &[]) }
        .unwrap();
    bytes
}

fn write_image(cl: &Cl, image: &mut Image, bytes: &[u8]) {
    let (region, source) = (region(image), bytes.as_ptr().cast_mut().cast());
    unsafe { cl.queue.enqueue_write_image(image, CL_BLOCKING, [0; 3].as_ptr(), region.as_ptr(), 0, 0, source, &[]) }
        .unwrap();
}

/// Fills a whole image of a normalized format, and does not wait.
fn fill_image(cl: &Cl, image: &mut Image, color: [u8; 4]) {
    let (region, color) = (region(image), color.map(|channel| f32::from(channel) / 255.0));
    unsafe { cl.queue.enqueue_fill_image(image, color.as_ptr().cast(), [0; 3].as_ptr(), region.as_ptr(), &[]) }
        .unwrap();
}

fn copy_image(cl: &Cl, from: &Image, to: &mut Image) {
    let origin = [0; 3].as_ptr();
    unsafe { cl.queue.enqueue_copy_image(from, to, origin, origin, region(from).as_ptr(), &[]) }.unwrap();
}

/// Fills a range of a buffer, and does not wait.
fn fill_buffer(cl: &Cl, buffer: &mut Buffer<u8>, value: u8, range: Range<usize>) {
    unsafe { cl.queue.enqueue_fill_buffer(buffer, &[value], range.start, range.len(), &[]) }.unwrap();
}

fn user_event(cl: &Cl) -> Event {
    Event::new(create_user_event(cl.context.get()).unwrap())
}

/// Shares a new buffer texture of RGBA8 over a range of a buffer.
fn share_window(gl: &Gl, cl: &Cl, buffer: glow::Buffer, range: Range<usize>) -> Image {
    let attach: extern "C" fn(u32, u32, u32, usize, usize) = function(gl.system, "glTexBufferRange");
    let texture = unsafe { gl.create_texture() }.unwrap();
    unsafe { gl.bind_texture(glow::TEXTURE_BUFFER, Some(texture)) };
    attach(glow::TEXTURE_BUFFER, glow::RGBA8, buffer.0.get(), range.start, range.len());
    try_share_texture(cl, CL_MEM_READ_WRITE, glow::TEXTURE_BUFFER, 0, texture.0.get()).unwrap()
}

fn write_buffer(gl: &Gl, buffer: glow::Buffer, offset: usize, bytes: &[u8]) {
    unsafe {
        gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
        gl.buffer_sub_data_u8_slice(glow::ARRAY_BUFFER, offset as i32, bytes);
    }
}

fn new_buffer(gl: &Gl, bytes: &[u8]) -> glow::Buffer {
    unsafe {
        let buffer = gl.create_buffer().unwrap();
        gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
        gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, bytes, glow::DYNAMIC_DRAW);
        buffer
    }
}

fn read_buffer(gl: &Gl, buffer: glow::Buffer, len: usize) -> Vec<u8> {
    unsafe {
        let target = glow::ARRAY_BUFFER;
        gl.bind_buffer(target, Some(buffer));
        let mapped = gl.map_buffer_range(target, 0, len as i32, glow::MAP_READ_BIT);
        let bytes = std::slice::from_raw_parts(mapped, len).to_vec();
        gl.unmap_buffer(target);
        bytes
    }
}

fn program(gl: &Gl, stages: &[(u32, &str)], before_link: impl FnOnce(glow::Program)) -> glow::Program {
    unsafe {
        let program = gl.create_program().unwrap();
        for &(stage, source) in stages {
            let shader = gl.create_shader(stage).unwrap();
            gl.shader_source(shader, source);
            gl.compile_shader(shader);
            assert!(gl.get_shader_compile_status(shader), "{}", gl.get_shader_info_log(shader));
            gl.attach_shader(program, shader);
        }
        before_link(program);
        gl.link_program(program);
        assert!(gl.get_program_link_status(program), "{}", gl.get_program_info_log(program));
        program
    }
}
