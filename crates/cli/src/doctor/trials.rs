//! The doctor's trials. Each is a small program on the public APIs, which checks every value that it gets.

use anyhow::{Context, Result, ensure};
use gl_sharing::{Cl, Gl, RenderTarget};
use glow::HasContext;
use opencl3::memory::{CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, ClMem};
use vk_sharing::{Extensions, Gpu, Recipe, Shape, Shared, opencl};

use super::full;

const SOURCE: &str = "
    kernel void square(global uint *values) { values[get_global_id(0)] *= values[get_global_id(0)]; }

    kernel void stamp(read_only image2d_t from, write_only image2d_t to) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(to, at, (float4)(convert_float2(at) / 255, read_imagef(from, at).xy));
    }";

const VALUES: u32 = 1024;
const SIDE: u8 = 64;

/// Two causes that a failed trial of GL can name.
const NO_CONTEXT: &str = "there is no GL context";
const TOO_OLD: &str = "this trial needs OpenGL 3.0";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Trial {
    Kernel,
    Glx,
    EglX11,
    EglWayland,
    EglHeadless,
    VulkanImport,
    Arithmetic,
    Atomics,
    Textures,
    GlOrdering,
    VulkanOrdering,
    DmaBuf,
    LongKernel,
}

impl Trial {
    /// Whether only `--full` runs it.
    pub fn is_long(self) -> bool {
        !matches!(
            self,
            Self::Kernel | Self::Glx | Self::EglX11 | Self::EglWayland | Self::EglHeadless | Self::VulkanImport
        )
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Kernel => "Kernel",
            Self::Glx => "GLX",
            Self::EglX11 => "EGL on X11",
            Self::EglWayland => "EGL on Wayland",
            Self::EglHeadless => "EGL headless",
            Self::VulkanImport => "Vulkan import",
            Self::Arithmetic => "Arithmetic",
            Self::Atomics => "Atomics",
            Self::Textures => "Textures",
            Self::GlOrdering => "GL ordering",
            Self::VulkanOrdering => "Vulkan ordering",
            Self::DmaBuf => "dma-buf",
            Self::LongKernel => "Long kernel",
        }
    }

    /// The variable that names the display which it needs.
    pub fn display(self) -> Option<&'static str> {
        match self {
            Self::Glx | Self::EglX11 => Some("DISPLAY"),
            Self::EglWayland => Some("WAYLAND_DISPLAY"),
            _ => None,
        }
    }

    pub fn uses_gl(self) -> bool {
        matches!(
            self,
            Self::Glx | Self::EglX11 | Self::EglWayland | Self::EglHeadless | Self::Textures | Self::GlOrdering
        )
    }

    /// What to do when it fails with this `complaint`, and no setting helps.
    pub fn advice(self, complaint: &str) -> &'static str {
        match self {
            _ if complaint.contains(TOO_OLD) => {
                "Update the GL driver, and unset MESA_GL_VERSION_OVERRIDE if it is set."
            }
            _ if self.uses_gl() && !self.is_long() && !complaint.contains(NO_CONTEXT) => {
                "GL itself works, so this is a fault of Clutch's or of the GL driver. Please report it."
            }
            Self::Kernel => "Set CLUTCH_DEVICES to another device of `clutch info`, or CLUTCH_CLANG to another clang.",
            Self::Glx => "Check DISPLAY. Install libgl1, and libgl1-mesa-dri or your GPU vendor's GL driver.",
            Self::EglX11 => "Check DISPLAY. Install libegl1, and libegl-mesa0 or your GPU vendor's EGL driver.",
            Self::EglWayland => {
                "Check WAYLAND_DISPLAY. Install libegl1, and libegl-mesa0 or, for NVIDIA, libnvidia-egl-wayland1."
            }
            Self::EglHeadless => "Install libegl1, and libegl-mesa0 and libgl1-mesa-dri or your GPU vendor's driver.",
            Self::VulkanImport => "Install a newer Vulkan driver, or set CLUTCH_DEVICES to another device.",
            _ => "If the trials above pass, this is a fault of Clutch's or of the GPU's driver. Please report it.",
        }
    }

    /// Returns what it has seen to work.
    pub fn run(self) -> Result<String> {
        let gl = match self {
            Self::Kernel => return kernel(),
            Self::VulkanImport => return vulkan_import(),
            Self::Arithmetic => return full::arithmetic(),
            Self::Atomics => return full::atomics(),
            Self::DmaBuf => return full::dma_buf(),
            Self::Textures => return full::textures(),
            Self::GlOrdering => return full::gl_ordering(),
            Self::VulkanOrdering => return full::vulkan_ordering(),
            Self::LongKernel => return full::long_kernel(),
            Self::Glx => Gl::hidden_glx(),
            Self::EglX11 => Gl::x11_egl(),
            Self::EglWayland => Gl::wayland_egl(),
            Self::EglHeadless => Gl::headless_egl(),
        };
        let gl = gl.context(NO_CONTEXT)?;
        let glow::Version { major, minor, .. } = *gl.version();
        ensure!(major >= 3, "{TOO_OLD}, and {} has {major}.{minor}", gl.renderer());
        gl_round_trip(&gl)
    }
}

fn check_squares(values: impl Iterator<Item = u32>) -> Result<()> {
    ensure!(values.eq((0..VALUES).map(|value| value * value)), "the kernel's results are wrong");
    Ok(())
}

fn kernel() -> Result<String> {
    let cl = Cl::first()?;
    let ([square], values) = (cl.kernels(SOURCE, ["square"])?, cl.buffer(&Vec::from_iter(0..VALUES))?);
    cl.run(&square, [VALUES as usize], None, &[&values])?;
    check_squares(cl.read(&values)?.into_iter())?;
    Ok("built from source and run".into())
}

/// GL paints a texture, a kernel makes a second from it, and GL reads that.
fn gl_round_trip(gl: &Gl) -> Result<String> {
    let cl = Cl::sharing(gl).context("OpenCL cannot share with the GL context")?;
    let [painted, stamped] = [RenderTarget::new(gl, [SIDE.into(); 2])?, RenderTarget::new(gl, [SIDE.into(); 2])?];
    let (from, to) = (cl.share_texture(&painted, CL_MEM_READ_ONLY)?, cl.share_texture(&stamped, CL_MEM_WRITE_ONLY)?);
    let [stamp] = cl.kernels(SOURCE, ["stamp"])?;
    // A stale frame shows only from the second on.
    for [red, green] in [[10, 200], [150, 30]] {
        painted.bind(gl);
        // SAFETY: the context is current.
        unsafe {
            gl.clear_color(f32::from(red) / 255.0, f32::from(green) / 255.0, 0.0, 0.0);
            gl.clear(glow::COLOR_BUFFER_BIT);
        }
        cl.with_gl_objects(&[from.get(), to.get()], || cl.run(&stamp, [SIDE.into(); 2], None, &[&from, &to]))?;
        let expected = (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| [x, y, red, green]));
        ensure!(stamped.read(gl).into_iter().eq(expected), "the pixels that came back to GL are wrong");
    }
    cl.finish()?;
    Ok(format!("a texture from {} and back", gl.renderer()))
}

/// Vulkan fills a buffer, a kernel changes it in place, and Vulkan reads it.
fn vulkan_import() -> Result<String> {
    let cl = Cl::first()?;
    let imports = opencl::has_extension(&cl.device, "cl_khr_external_memory_opaque_fd");
    ensure!(imports, "the Vulkan driver lacks VK_KHR_external_memory_fd");
    let bytes: Vec<_> = (0..VALUES).flat_map(u32::to_ne_bytes).collect();
    let shared = Shared::new(&Gpu::matching(&cl.device)?, Recipe::new(Shape::Buffer { bytes: bytes.len() as u64 }))?;
    shared.write(&bytes)?;

    let values = shared.as_opencl_buffer::<u32>(&cl.context).context("OpenCL cannot import the buffer")?;
    let [square] = cl.kernels(SOURCE, ["square"])?;
    let enqueue = || cl.run(&square, [VALUES as usize], None, &[&values]);
    Extensions::of(&cl.device)?.with_acquired(&cl.queue, &[values.get()], enqueue)??;
    cl.finish()?;
    check_squares(shared.read()?.as_chunks().0.iter().copied().map(u32::from_ne_bytes))?;
    Ok("a buffer from Vulkan, changed in place".into())
}
