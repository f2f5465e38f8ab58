//! The application's GL state neither disturbs sharing nor is disturbed by it.

use glow::HasContext;
use opencl3::memory::*;

use super::texture::*;
use super::*;

const VERTEX_SHADER: (u32, &str) =
    (glow::VERTEX_SHADER, "#version 330\nout float x; void main() { x = 1.0; gl_Position = vec4(0.0); }");

#[test]
fn the_named_texture_is_shared_and_not_the_bound_one() {
    sharing(System::Glx, Profile::Compatibility, &[], |gl, cl| {
        let a = Texture::plain(gl, RGBA8, [5, 3], &pattern(1, 60));
        Texture::plain(gl, RGBA8, [16, 16], &pattern(2, 1024)).bind(gl);
        assert_eq!(region(&a.share(cl, CL_MEM_READ_ONLY)), [5, 3, 1]);
    });
}

/// Everything that a copy might touch.
fn snapshot(gl: &Gl) -> Vec<i32> {
    use glow::*;
    let plain = [
        ACTIVE_TEXTURE,
        TEXTURE_BINDING_2D,
        CURRENT_PROGRAM,
        ARRAY_BUFFER_BINDING,
        COPY_READ_BUFFER_BINDING,
        COPY_WRITE_BUFFER_BINDING,
        PIXEL_PACK_BUFFER_BINDING,
        PIXEL_UNPACK_BUFFER_BINDING,
        READ_FRAMEBUFFER_BINDING,
        DRAW_FRAMEBUFFER_BINDING,
        RENDERBUFFER_BINDING,
        VERTEX_ARRAY_BINDING,
        PACK_ALIGNMENT,
        UNPACK_ALIGNMENT,
        PACK_ROW_LENGTH,
        UNPACK_ROW_LENGTH,
        SHADER_STORAGE_BUFFER_BINDING,
        SCISSOR_TEST,
        RASTERIZER_DISCARD,
        FRAMEBUFFER_SRGB,
    ];
    let indexed = [
        IMAGE_BINDING_NAME,
        IMAGE_BINDING_LEVEL,
        IMAGE_BINDING_LAYERED,
        IMAGE_BINDING_LAYER,
        IMAGE_BINDING_ACCESS,
        IMAGE_BINDING_FORMAT,
        SHADER_STORAGE_BUFFER_BINDING,
        SHADER_STORAGE_BUFFER_START,
        SHADER_STORAGE_BUFFER_SIZE,
    ];
    let units = (0..4).flat_map(|unit| indexed.map(|name| unsafe { gl.get_parameter_indexed_i32(name, unit) }));
    plain.into_iter().map(|name| unsafe { gl.get_parameter_i32(name) }).chain(units).collect()
}

/// Shares a sized texture, an unsized one and a buffer, each in a call of its own, between `enter` and `leave`.
fn share_during<T>(gl: &Gl, cl: &Cl, enter: impl FnOnce() -> T, leave: impl FnOnce(T)) {
    let (before, after) = (pattern(1, 4 * 35 * 31), pattern(2, 4 * 35 * 31));
    let textures = [RGBA8, UNSIZED].map(|format| Texture::plain(gl, format, [35, 31], &[0; 4 * 35 * 31]));
    let buffer = new_buffer(gl, &before);
    // Shared while they hold something else, so that only acquiring can bring the right texels.
    let images = textures.map(|texture| texture.share(cl, CL_MEM_READ_WRITE));
    textures.iter().for_each(|texture| texture.write(gl, &before));

    let entered = enter();
    drop(textures[0].share(cl, CL_MEM_READ_ONLY));
    images.into_iter().for_each(|image| exchange(cl, image, RGBA8, &before, &after, "a texture"));
    let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
    acquired(cl, &[shared.get()], || {
        assert_eq!(cl.read(&shared), before);
        unsafe { cl.queue.enqueue_write_buffer(&mut shared, CL_BLOCKING, 0, &after, &[]) }.unwrap();
    });
    cl.queue.finish().unwrap();
    leave(entered);

    textures.iter().for_each(|texture| assert_eq!(texture.read(gl), after));
    assert_eq!(read_buffer(gl, buffer, after.len()), after);
}

#[test]
fn bindings_and_the_pending_error_stay() {
    on_every_path(|gl, cl| unsafe {
        let enter = || {
            gl.active_texture(glow::TEXTURE3);
            let other = Texture::odd(gl, glow::TEXTURE_2D_ARRAY, RGBA8, true, &texels(RGBA8, 0));
            gl.bind_image_texture(0, Some(other.name), 0, false, 2, glow::WRITE_ONLY, glow::R32F);
            gl.bind_image_texture(1, Some(other.name), 0, true, 0, glow::READ_WRITE, glow::RGBA8);
            Texture::plain(gl, RGBA8, [1, 1], &[0; 4]);
            gl.use_program(Some(program(gl, &[VERTEX_SHADER], drop)));
            for target in
                [glow::COPY_READ_BUFFER, glow::COPY_WRITE_BUFFER, glow::PIXEL_PACK_BUFFER, glow::PIXEL_UNPACK_BUFFER]
            {
                gl.bind_buffer(target, Some(new_buffer(gl, &[0; 4])));
            }
            gl.bind_buffer_base(glow::SHADER_STORAGE_BUFFER, 0, Some(new_buffer(gl, &[0; 16])));
            gl.bind_buffer_range(glow::SHADER_STORAGE_BUFFER, 1, Some(new_buffer(gl, &[0; 512])), 256, 64);
            gl.bind_buffer(glow::SHADER_STORAGE_BUFFER, Some(new_buffer(gl, &[0; 16])));
            gl.bind_framebuffer(glow::FRAMEBUFFER, gl.create_framebuffer().ok());
            gl.bind_renderbuffer(glow::RENDERBUFFER, gl.create_renderbuffer().ok());
            for name in [glow::PACK_ALIGNMENT, glow::UNPACK_ALIGNMENT, glow::PACK_ROW_LENGTH, glow::UNPACK_ROW_LENGTH] {
                gl.pixel_store_i32(name, 8);
            }
            gl.scissor(0, 0, 1, 1);
            [glow::SCISSOR_TEST, glow::RASTERIZER_DISCARD, glow::FRAMEBUFFER_SRGB]
                .into_iter()
                .for_each(|cap| gl.enable(cap));
            assert_eq!(gl.get_error(), glow::NO_ERROR);
            gl.line_width(-1.0);
            snapshot(gl)
        };
        share_during(gl, cl, enter, |before| {
            assert!(gl.is_current());
            assert_eq!(snapshot(gl), before);
            assert_eq!([gl.get_error(), gl.get_error()], [glow::INVALID_VALUE, glow::NO_ERROR]);
            gl.bind_buffer(glow::PIXEL_PACK_BUFFER, None);
            gl.pixel_store_i32(glow::PACK_ROW_LENGTH, 0);
        });
    });
}

/// Begins a condition under which GL draws nothing. Its query is the only one, and has a high name.
fn begin_condition(gl: &Gl) -> impl FnOnce() {
    let begin: extern "C" fn(u32, u32) = function(gl.system, "glBeginConditionalRender");
    let end: extern "C" fn() = function(gl.system, "glEndConditionalRender");
    unsafe {
        let mut queries: Vec<_> = (0..200).map(|_| gl.create_query().unwrap()).collect();
        let nothing_drawn = queries.pop().unwrap();
        queries.into_iter().for_each(|query| gl.delete_query(query));
        gl.begin_query(glow::SAMPLES_PASSED, nothing_drawn);
        gl.end_query(glow::SAMPLES_PASSED);
        begin(nothing_drawn.0.get(), glow::QUERY_WAIT);
        move || {
            end();
            gl.delete_query(nothing_drawn);
        }
    }
}

pub fn render_conditionally(gl: &Gl, work: impl FnOnce()) {
    let end = begin_condition(gl);
    work();
    end();
}

/// Opens display list 1.
fn begin_list(gl: &Gl) -> impl FnOnce() {
    function::<extern "C" fn(u32, u32)>(gl.system, "glNewList")(1, 0x1300);
    || function::<extern "C" fn()>(gl.system, "glEndList")()
}

pub fn compile_list(gl: &Gl, work: impl FnOnce()) {
    let end = begin_list(gl);
    work();
    end();
}

#[test]
fn conditional_rendering_skips_no_copy() {
    on_every_path(|gl, cl| share_during(gl, cl, || begin_condition(gl), |end| end()));
}

#[test]
fn a_compute_shaders_test_for_a_condition_leaves_no_trace() {
    let settings = [("CLUTCH_GL_COPY", "compute"), ("CLUTCH_LOG", "debug")];
    let log = sharing(System::Egl, Profile::Compatibility, &settings, |gl, cl| unsafe {
        let frame = || round_trip(gl, cl, glow::TEXTURE_2D, RGBA8, true);
        for (kind, is_logged) in [(glow::DONT_CARE, false), (glow::DEBUG_TYPE_ERROR, true)] {
            gl.debug_message_control(glow::DONT_CARE, kind, glow::DONT_CARE, &[], is_logged);
        }
        gl.enable(glow::DEBUG_OUTPUT);
        render_conditionally(gl, frame);
        assert_eq!(gl.get_parameter_i32(glow::DEBUG_OUTPUT), 1);
        assert_eq!(gl.get_parameter_i32(glow::DEBUG_LOGGED_MESSAGES), 0);

        let image = Texture::plain(gl, RGBA8, [1, 1], &[1; 4]).share(cl, CL_MEM_READ_ONLY);
        let push_matrix: extern "C" fn() = function(gl.system, "glPushMatrix");
        let mistakes: [(u32, &dyn Fn()); 6] = [
            (glow::INVALID_ENUM, &|| gl.enable(1)),
            (glow::INVALID_VALUE, &|| gl.line_width(-1.0)),
            (glow::INVALID_OPERATION, &|| gl.end_query(glow::SAMPLES_PASSED)),
            (glow::INVALID_FRAMEBUFFER_OPERATION, &|| gl.clear(glow::COLOR_BUFFER_BIT)),
            (glow::STACK_UNDERFLOW, &|| gl.pop_debug_group()),
            (glow::STACK_OVERFLOW, &|| (0..1000).for_each(|_| push_matrix())),
        ];
        gl.bind_framebuffer(glow::FRAMEBUFFER, gl.create_framebuffer().ok());
        for (error, make) in mistakes {
            make();
            acquired(cl, &[image.get()], || ());
            assert_eq!([gl.get_error(), gl.get_error()], [error, glow::NO_ERROR]);
        }
    });
    // The query objects and the errors are no reason to leave the program's context.
    assert_eq!(log.matches("copying in Clutch's GL context").count(), 2, "{log}");
}

#[test]
fn an_open_display_list_takes_no_copy() {
    for copy in ["copy-image", "compute"] {
        sharing(System::Egl, Profile::Compatibility, &[("CLUTCH_GL_COPY", copy)], |gl, cl| {
            share_during(gl, cl, || begin_list(gl), |end| end());
            let before = snapshot(gl);
            function::<extern "C" fn(u32)>(gl.system, "glCallList")(1);
            assert_eq!(snapshot(gl), before);
        });
    }
}

#[test]
fn a_call_between_begin_and_end_fails() {
    sharing(System::Egl, Profile::Compatibility, &[], |gl, cl| unsafe {
        let texture = Texture::plain(gl, RGBA8, [1, 1], &[1; 4]);
        let shared = try_share_buffer(cl, new_buffer(gl, &[1; 4]).0.get()).unwrap();
        texture.as_framebuffer(gl, 0, || {
            function::<extern "C" fn(u32)>(gl.system, "glBegin")(glow::POINTS);
            let result = enqueue(ACQUIRE, cl, &[shared.get()], &[], ptr::null_mut());
            function::<extern "C" fn()>(gl.system, "glEnd")();
            assert_eq!((result, gl.get_error()), (opencl3::error_codes::CL_INVALID_OPERATION, glow::INVALID_OPERATION));
        });
        assert_eq!(acquired(cl, &[shared.get()], || cl.read(&shared)), [1; 4]);
    });
}

#[test]
fn transform_feedback_goes_on() {
    on_every_path(|gl, cl| unsafe {
        let enter = || {
            let capture = |program| gl.transform_feedback_varyings(program, &["x"], glow::INTERLEAVED_ATTRIBS);
            gl.use_program(Some(program(gl, &[VERTEX_SHADER], capture)));
            gl.bind_buffer_base(glow::TRANSFORM_FEEDBACK_BUFFER, 0, Some(new_buffer(gl, &[0; 16])));
            gl.begin_transform_feedback(glow::POINTS);
        };
        share_during(gl, cl, enter, |()| {
            assert_eq!(gl.get_parameter_i32(glow::TRANSFORM_FEEDBACK_ACTIVE), 1);
            gl.end_transform_feedback();
        });
    });
}

#[test]
fn a_deleted_program_stays_in_use() {
    on_every_path(|gl, cl| unsafe {
        let enter = || {
            let program = program(gl, &[VERTEX_SHADER], drop);
            gl.use_program(Some(program));
            gl.delete_program(program);
            program
        };
        share_during(gl, cl, enter, |program| {
            assert!(gl.is_program(program));
            assert_eq!(gl.get_parameter_program(glow::CURRENT_PROGRAM), Some(program));
        });
    });
}

#[test]
fn a_persistently_mapped_buffer_is_shared() {
    on_every_path(|gl, cl| unsafe {
        let flags = glow::MAP_READ_BIT | glow::MAP_WRITE_BIT | glow::MAP_PERSISTENT_BIT | glow::MAP_COHERENT_BIT;
        let buffer = gl.create_buffer().unwrap();
        gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
        gl.buffer_storage(glow::ARRAY_BUFFER, 256, None, flags);
        let mapped = gl.map_buffer_range(glow::ARRAY_BUFFER, 0, 256, flags).cast::<[u8; 256]>();
        let mut shared = try_share_buffer(cl, buffer.0.get()).unwrap();
        mapped.write_volatile([7; 256]);
        acquired(cl, &[shared.get()], || {
            assert_eq!(cl.read(&shared), [7; 256]);
            cl.queue.enqueue_fill_buffer(&mut shared, &[9], 0, 256, &[]).unwrap();
        });
        cl.queue.finish().unwrap();
        assert_eq!(mapped.read_volatile(), [9; 256]);
    });
}
