//! GL programs.

use anyhow::{Error, Result, ensure};
use gl_sharing::Gl;
use glow::HasContext;

/// Covers the viewport with one triangle, and needs no vertex data.
const COVER: &str = "#version 330
    out vec2 place;
    void main() {
        place = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0;
        gl_Position = vec4(place, 0.0, 1.0);
    }";

/// A vertex and a fragment shader, linked.
pub struct Program(glow::Program);

impl Program {
    pub fn new(gl: &Gl, vertex: &str, fragment: &str) -> Result<Self> {
        // SAFETY: the context is current, and no call takes a pointer.
        unsafe {
            let program = gl.create_program().map_err(Error::msg)?;
            for (stage, source) in [(glow::VERTEX_SHADER, vertex), (glow::FRAGMENT_SHADER, fragment)] {
                let shader = gl.create_shader(stage).map_err(Error::msg)?;
                gl.shader_source(shader, source);
                gl.compile_shader(shader);
                ensure!(gl.get_shader_compile_status(shader), gl.get_shader_info_log(shader));
                gl.attach_shader(program, shader);
                gl.delete_shader(shader);
            }
            gl.link_program(program);
            ensure!(gl.get_program_link_status(program), gl.get_program_info_log(program));
            Ok(Self(program))
        }
    }

    /// A program for [`Self::cover`]. Its fragment shader gets `in vec2 place`, which runs from -1 to 1.
    pub fn covering(gl: &Gl, fragment: &str) -> Result<Self> {
        Self::new(gl, COVER, fragment)
    }

    /// Makes this the current program, and sets its `float` uniforms.
    pub fn bind(&self, gl: &Gl, uniforms: &[(&str, f32)]) {
        // SAFETY: the context is current.
        unsafe {
            gl.use_program(Some(self.0));
            for (name, value) in uniforms {
                gl.uniform_1_f32(gl.get_uniform_location(self.0, name).as_ref(), *value);
            }
        }
    }

    /// Runs the fragment shader on every pixel of the viewport.
    pub fn cover(&self, gl: &Gl, uniforms: &[(&str, f32)]) {
        self.bind(gl, uniforms);
        // SAFETY: the context is current, and the vertex shader reads no buffer.
        unsafe { gl.draw_arrays(glow::TRIANGLES, 0, 3) };
    }
}
