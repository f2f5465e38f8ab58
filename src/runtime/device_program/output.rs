//! What a shader leaves for the host: `printf` records, and word that its results are wrong.

use clutch_compiler::Executable;
use clutch_compiler::abi::STATUS_LOOP_CAPPED;
use clutch_vulkan::{Gpu, Staging, Use};
use opencl_sys::CL_OUT_OF_RESOURCES;

use super::variant::ShaderVariant;
use crate::runtime::device::PRINTF_BUFFER_BYTES;
use crate::runtime::error::{Result, ensure};

/// The count of bytes claimed, and the capacity.
const PRINTF_HEADER_BYTES: u64 = 8;

#[derive(Default)]
pub struct Output {
    printf: Option<Staging>,
    status: Option<Staging>,
}

impl Output {
    pub(super) fn new(gpu: &Gpu, variant: &ShaderVariant) -> clutch_vulkan::Result<Self> {
        let zeroed = |is_read: bool, bytes: u64| {
            is_read.then(|| gpu.staging(bytes).inspect(|staging| staging.memory().fill(&[0]))).transpose()
        };
        let printf = zeroed(variant.prints, PRINTF_HEADER_BYTES + u64::from(PRINTF_BUFFER_BYTES))?;
        printf.iter().for_each(|printf| printf.memory().write(4, &PRINTF_BUFFER_BYTES.to_ne_bytes()));
        Ok(Self { printf, status: zeroed(variant.has_status, 4)? })
    }

    pub fn uses(&self) -> impl Iterator<Item = Use<'_>> + Clone {
        self.printf.iter().chain(&self.status).map(|staging| staging.used(true))
    }

    /// The memory that it holds for `printf`.
    pub fn printf_bytes(&self) -> u64 {
        self.printf.as_ref().map_or(0, |printf| printf.memory().bytes())
    }

    pub fn printf_address(&self) -> u64 {
        self.printf.as_ref().map_or(0, Staging::address)
    }

    pub fn status_address(&self) -> u64 {
        self.status.as_ref().map_or(0, Staging::address)
    }

    /// Prints and checks, once the shader called `name` has run.
    pub fn deliver(self, executable: &Executable, name: &str) -> Result<()> {
        if let Some(printf) = &self.printf {
            let claimed = first_word(printf);
            if claimed > PRINTF_BUFFER_BYTES {
                tracing::warn!("{name} printed more than the {PRINTF_BUFFER_BYTES} bytes that a launch can hold");
            }
            let mut records = vec![0; claimed.min(PRINTF_BUFFER_BYTES) as usize];
            printf.memory().read(PRINTF_HEADER_BYTES, &mut records);
            print(&executable.format_printf(&records));
        }
        ensure!(
            self.status.as_ref().map_or(0, first_word) & STATUS_LOOP_CAPPED == 0,
            CL_OUT_OF_RESOURCES,
            "{name}: this Mesa ends a work-item's loops after 65,535 iterations in all, so the results are wrong. \
             Mesa 25 and later have no such limit"
        );
        Ok(())
    }
}

fn first_word(staging: &Staging) -> u32 {
    let mut word = [0; 4];
    staging.memory().read(0, &mut word);
    u32::from_ne_bytes(word)
}

/// Writes through C's `stdout`, which keeps the text in order with the application's own.
fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: `stdout` is C's stream, which locks itself, and `text` is readable.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}
