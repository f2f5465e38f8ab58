//! A kernel moves a million stars in a GL vertex buffer, and GL draws them. The pointer pushes them aside.

use anyhow::{Error, Result};
use demo_window::{Demo, Frame, Program};
use gl_sharing::{Cl, Gl};
use glow::HasContext;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};

const VERTEX_SHADER: &str = "#version 330
    layout(location = 0) in vec3 position_and_size;
    layout(location = 1) in vec3 colour;
    uniform float aspect, exposure;
    out vec3 light;
    void main() {
        gl_Position = vec4(position_and_size.x / aspect, position_and_size.y, 0.0, 1.0);
        gl_PointSize = position_and_size.z;
        light = colour * (gl_PointSize > 1.0 ? 1.0 : exposure);
    }";

const FRAGMENT_SHADER: &str = "#version 330
    in vec3 light;
    out vec4 pixel;
    void main() { pixel = vec4(light, 1.0); }";

/// The haze of the stars that are too faint to draw.
const GLOW_SHADER: &str = "#version 330
    uniform float aspect;
    in vec2 place;
    out vec4 pixel;
    void main() {
        float radius = length(mat2(0.96, -0.5, 0.3, 1.6) * vec2(place.x * aspect, place.y));
        vec3 core = vec3(1.3, 1.0, 0.75) * exp(-5.0 * radius), halo = vec3(0.12, 0.14, 0.36) * exp(-radius * radius);
        pixel = vec4(core + halo + vec3(0.01, 0.01, 0.03), 1.0);
    }";

/// The sizes of `Vertex` and `Star` in `galaxy.cl`.
type Vertex = [u8; 16];
type Star = [u8; 32];

struct Particles {
    count: usize,
    points: Program,
    glow: Program,
    /// The GL buffer, as OpenCL sees it.
    vertices: Buffer<Vertex>,
    stars: Buffer<Star>,
    advance: Kernel,
}

impl Demo for Particles {
    const NAME: &str = "particles";

    fn new(gl: &Gl, cl: &Cl, _: [u32; 2]) -> Result<Self> {
        let count = if demo_window::is_software(gl, cl)? { 1 << 17 } else { 1 << 20 };
        println!("{count} particles");
        let stride = size_of::<Vertex>() as i32;
        // SAFETY: the context is current, and the attributes lie within a vertex.
        let buffer = unsafe {
            let buffer = gl.create_buffer().map_err(Error::msg)?;
            gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer));
            gl.buffer_data_size(glow::ARRAY_BUFFER, count as i32 * stride, glow::DYNAMIC_DRAW);
            gl.vertex_attrib_pointer_f32(0, 3, glow::FLOAT, false, stride, 0);
            gl.vertex_attrib_pointer_f32(1, 3, glow::UNSIGNED_BYTE, true, stride, 12);
            gl.enable_vertex_attrib_array(0);
            gl.enable_vertex_attrib_array(1);
            gl.enable(glow::PROGRAM_POINT_SIZE);
            // Light adds up, ever more slowly as a pixel nears white.
            gl.enable(glow::BLEND);
            gl.blend_func(glow::ONE, glow::ONE_MINUS_SRC_COLOR);
            buffer
        };

        let (vertices, stars) = (cl.share_buffer(buffer, CL_MEM_READ_WRITE)?, cl.room(count)?);
        let [scatter, advance] = cl.kernels(include_str!("galaxy.cl"), ["scatter", "advance"])?;
        cl.with_gl_objects(&[vertices.get()], || cl.run(&scatter, [count], None, &[&stars, &vertices]))?;
        let (points, glow) = (Program::new(gl, VERTEX_SHADER, FRAGMENT_SHADER)?, Program::covering(gl, GLOW_SHADER)?);
        Ok(Self { count, points, glow, vertices, stars, advance })
    }

    fn draw(&mut self, gl: &Gl, cl: &Cl, frame: &Frame<'_>) -> Result<()> {
        let [width, height] = frame.canvas.size.map(|side| side as f32);
        let aspect = width / height;
        let pointer = frame.pointer.map_or([1e3; 2], |[x, y]| [(2.0 * x - 1.0) * aspect, 2.0 * y - 1.0]);

        // Acquire and release are all the ordering there is: no glFinish, no clFinish.
        cl.with_gl_objects(&[self.vertices.get()], || {
            cl.run(
                &self.advance,
                [self.count],
                None,
                &[&self.stars, &self.vertices, &frame.time, &frame.step, &pointer],
            )
        })?;

        frame.canvas.bind(gl);
        // The galaxy is as bright with few stars as with many, and in any window.
        let exposure = (0.33 * height * height / self.count as f32).clamp(0.02, 1.0);
        self.points.bind(gl, &[("aspect", aspect), ("exposure", exposure)]);
        // SAFETY: the context is current, and the buffer holds `count` vertices.
        unsafe {
            gl.clear(glow::COLOR_BUFFER_BIT);
            gl.draw_arrays(glow::POINTS, 0, self.count as i32);
        }
        self.glow.cover(gl, &[("aspect", aspect)]);
        Ok(())
    }
}

fn main() -> Result<()> {
    demo_window::run::<Particles>()
}
