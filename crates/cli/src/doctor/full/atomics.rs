//! 64-bit atomics under contention. On local memory they take a lock where the GPU lacks them, as Intel's do.

use anyhow::{Result, ensure};
use gl_sharing::Cl;
use vk_sharing::opencl::has_extension;

use super::NOT_TRIED;

const SOURCE: &str = "
    kernel void count(global ulong *total) {
        local ulong sum;
        if (get_local_id(0) == 0)
            sum = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        // Each item finds another multiple of the step, which carries into the high half.
        ulong before = atom_add(&sum, 3ul << 31);
        atom_add(total, before);
    }";

const GROUPS: usize = 256;
const ITEMS: usize = 100;

pub fn atomics() -> Result<String> {
    let cl = Cl::first()?;
    if !has_extension(&cl.device, "cl_khr_int64_base_atomics") {
        return Ok(format!("{NOT_TRIED}, as the device has no 64-bit atomics"));
    }
    let ([count], total) = (cl.kernels(SOURCE, ["count"])?, cl.buffer(&[0u64])?);
    cl.run(&count, [GROUPS * ITEMS], Some([ITEMS]), &[&total])?;
    let (found, expected) = (cl.read(&total)?[0], (GROUPS * ITEMS * (ITEMS - 1) / 2) as u64 * (3 << 31));
    ensure!(found == expected, "the sum is {found}, and not {expected}");
    Ok(format!("{} 64-bit additions to local and to global memory", GROUPS * ITEMS))
}
