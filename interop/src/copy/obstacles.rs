//! The state of the application's context that would defeat a compute copy there, or that the copy would disturb.

use std::ptr;

use crate::gl::Current;

/// Whether a dispatch would run in the application's context, and its program could be put back as it was.
pub fn may_dispatch(gl: &Current<'_>) -> bool {
    let program = gl.integer(glow::CURRENT_PROGRAM) as u32;
    let obstacle = if gl.features.programs_outlive_deletion && !gl.features.leaks_programs() {
        "a program that has run there could not be deleted"
    } else if gl.integer(glow::TRANSFORM_FEEDBACK_ACTIVE) != 0 {
        "transform feedback is active"
    } else if program != 0 && !survives_switch(gl, program) {
        "the current program would not survive a switch"
    } else if gl.integer(glow::PROGRAM_PIPELINE_BINDING) != 0 {
        "a program pipeline is bound"
    } else if !(gl.features.reports_errors && gl.features.create_queries && gl.features.debug) {
        "the context cannot show whether it is rendering conditionally"
    } else if is_rendering_conditionally(gl) {
        "the context is rendering conditionally"
    } else {
        return true;
    };
    tracing::debug!("copying in Clutch's GL context: {obstacle}");
    false
}

/// Switching programs destroys one that is pending deletion, cannot return to one whose last link failed, and forgets
/// which subroutines were selected.
fn survives_switch(gl: &Current<'_>, program: u32) -> bool {
    let subroutines = [
        glow::VERTEX_SUBROUTINE,
        glow::TESS_CONTROL_SUBROUTINE,
        glow::TESS_EVALUATION_SUBROUTINE,
        glow::GEOMETRY_SUBROUTINE,
        glow::FRAGMENT_SUBROUTINE,
        glow::COMPUTE_SUBROUTINE,
    ];
    gl.program_parameter(program, glow::DELETE_STATUS) == 0
        && gl.program_parameter(program, glow::LINK_STATUS) != 0
        && subroutines.into_iter().all(|kind| gl.program_resources(program, kind) == 0)
}

/// GL has no query for this. But conditions do not nest, so beginning one fails just if the application has begun one.
fn is_rendering_conditionally(gl: &Current<'_>) -> bool {
    let _errors = SavedErrors::take(gl);
    let mut query = 0;
    // SAFETY: the call writes one name.
    unsafe { gl.create_queries(glow::SAMPLES_PASSED, 1, &mut query) };
    gl.begin_conditional_render(query, glow::QUERY_NO_WAIT);
    let is_refused = gl.get_error() != glow::NO_ERROR;
    if !is_refused {
        gl.end_conditional_render();
    }
    // SAFETY: the call reads one name.
    unsafe { gl.delete_queries(1, &query) };
    is_refused
}

/// Keeps the application's unread errors, and its debug callback, apart from what Clutch does until this is dropped.
struct SavedErrors<'a> {
    gl: Current<'a>,
    errors: Vec<u32>,
    had_debug_output: bool,
}

impl<'a> SavedErrors<'a> {
    fn take(gl: &Current<'a>) -> Self {
        /// GL may keep a flag for each kind of error, and a lost context may never clear its own.
        const KINDS: usize = 8;
        let had_debug_output = gl.integer(glow::DEBUG_OUTPUT) != 0;
        if had_debug_output {
            gl.disable(glow::DEBUG_OUTPUT);
        }
        let errors = (0..KINDS).map(|_| gl.get_error()).take_while(|&error| error != glow::NO_ERROR).collect();
        Self { gl: *gl, errors, had_debug_output }
    }
}

impl Drop for SavedErrors<'_> {
    fn drop(&mut self) {
        self.errors.iter().for_each(|&error| raise(&self.gl, error));
        if self.had_debug_output {
            self.gl.enable(glow::DEBUG_OUTPUT);
        }
    }
}

/// Sets an error flag, by a call that is wrong in just that way and so has no other effect. An error that no call is
/// sure to cause, such as `GL_OUT_OF_MEMORY`, becomes `GL_INVALID_OPERATION`.
fn raise(gl: &Current<'_>, error: u32) {
    let depth = || gl.integer(glow::DEBUG_GROUP_STACK_DEPTH);
    // SAFETY: the calls that take a pointer to write to fail before they do, and the group's message is empty.
    unsafe {
        match error {
            glow::INVALID_ENUM => _ = gl.get_string(glow::NONE),
            glow::INVALID_VALUE => gl.delete_queries(-1, ptr::null()),
            glow::INVALID_FRAMEBUFFER_OPERATION => {
                let mut empty = 0;
                gl.gen_framebuffers(1, &mut empty);
                let bound = gl.bind(glow::READ_FRAMEBUFFER, empty);
                gl.read_pixels(0, 0, 0, 0, glow::RGBA, glow::UNSIGNED_BYTE, ptr::null_mut());
                drop(bound);
                gl.delete_framebuffers(1, &empty);
            }
            glow::STACK_UNDERFLOW if depth() == 1 => gl.pop_debug_group(),
            glow::STACK_OVERFLOW => {
                let room = gl.integer(glow::MAX_DEBUG_GROUP_STACK_DEPTH) - depth();
                (0..=room).for_each(|_| gl.push_debug_group(glow::DEBUG_SOURCE_THIRD_PARTY, 0, 0, c"".as_ptr()));
                (0..room).for_each(|_| gl.pop_debug_group());
            }
            _ => gl.get_query_object(0, glow::QUERY_RESULT_AVAILABLE, &mut 0),
        }
    }
}
