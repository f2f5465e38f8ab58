//! Questions to a GPU's kernel driver, by way of its DRM render node. None of them changes anything.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsRawFd;

/// The requests of `drm.h`, `amdgpu_drm.h`, `i915_drm.h` and `xe_drm.h`, as x86, Arm and RISC-V encode them.
const VERSION: u32 = 0xC040_6400;
const AMDGPU_INFO: u32 = 0x4020_6445;
const I915_GETPARAM: u32 = 0xC010_6446;
const XE_DEVICE_QUERY: u32 = 0xC028_6440;

pub(super) struct RenderNode {
    file: File,
    /// The kernel driver's name. Each driver gives the same request numbers its own meanings.
    driver: Vec<u8>,
}

/// Some members of `drm_amdgpu_info_device`.
pub(super) struct AmdgpuInfo {
    pub max_clock_khz: u32,
    pub cache_blocks: u32,
    /// 0 before RDNA 3, and on old kernels.
    pub cache_kib: u32,
}

impl RenderNode {
    pub fn open(minor: i64) -> Option<Self> {
        let file = File::open(format!("/dev/dri/renderD{minor}")).ok()?;
        let (mut node, mut name) = (Self { file, driver: Vec::new() }, [0u8; 16]);
        // A `drm_version` has three numbers, and then a length and an address for each of three texts.
        let mut version = [0, 0, name.len() as u64, name.as_mut_ptr() as u64, 0, 0, 0, 0];
        // SAFETY: the one text that is asked for is given with its length.
        unsafe { node.ask(VERSION, &mut version) }?;
        node.driver = name.get(..version[2] as usize)?.into();
        Some(node)
    }

    /// # Safety
    /// `argument` must be the request's structure, and its addresses must have room for the answer.
    unsafe fn ask<T>(&self, request: u32, argument: &mut T) -> Option<()> {
        // SAFETY: the caller's promise.
        (unsafe { libc::ioctl(self.file.as_raw_fd(), request as _, std::ptr::from_mut(argument)) } == 0).then_some(())
    }

    pub fn amdgpu_info(&self) -> Option<AmdgpuInfo> {
        const DEV_INFO: u32 = 0x16;
        #[repr(C)]
        struct Query {
            answer: u64,
            bytes: u32,
            topic: u32,
            details: [u32; 4],
        }
        (self.driver == b"amdgpu").then_some(())?;
        let mut words = [0u32; 128];
        let (answer, bytes) = (words.as_mut_ptr() as u64, size_of_val(&words) as u32);
        // SAFETY: the answer's room is given with its size.
        unsafe { self.ask(AMDGPU_INFO, &mut Query { answer, bytes, topic: DEV_INFO, details: [0; 4] }) }?;
        // These are the offsets of `max_engine_clock`, `num_tcc_blocks` and `gl2c_cache_size`.
        let [max_clock_khz, cache_blocks, cache_kib] = [32, 252, 404].map(|offset| words[offset / 4]);
        Some(AmdgpuInfo { max_clock_khz, cache_blocks, cache_kib })
    }

    /// The number of an Intel GPU's execution units.
    pub fn execution_units(&self) -> Option<u32> {
        match &self.driver[..] {
            b"i915" => self.i915_execution_units(),
            b"xe" => Some(count_xe_execution_units(&self.xe_topology()?)),
            _ => None,
        }
    }

    fn i915_execution_units(&self) -> Option<u32> {
        const EU_TOTAL: c_int = 34;
        #[repr(C)]
        struct Query {
            parameter: c_int,
            answer: *mut u32,
        }
        let mut units = 0;
        // SAFETY: the answer is one integer.
        unsafe { self.ask(I915_GETPARAM, &mut Query { parameter: EU_TOTAL, answer: &mut units }) }?;
        Some(units)
    }

    fn xe_topology(&self) -> Option<Vec<u8>> {
        const GT_TOPOLOGY: u32 = 5;
        #[repr(C)]
        #[derive(Default)]
        struct Query {
            extensions: u64,
            topic: u32,
            bytes: u32,
            answer: u64,
            reserved: [u64; 2],
        }
        let mut query = Query { topic: GT_TOPOLOGY, ..Query::default() };
        // SAFETY: with a size of 0, the kernel only tells the size.
        unsafe { self.ask(XE_DEVICE_QUERY, &mut query) }?;
        let mut topology = vec![0; query.bytes as usize];
        query.answer = topology.as_mut_ptr() as u64;
        // SAFETY: the answer's room is given with its size.
        unsafe { self.ask(XE_DEVICE_QUERY, &mut query) }.map(|()| topology)
    }
}

/// `topology` is a run of `drm_xe_query_topology_mask`: a part of the GPU, a type, a length, and a mask of that length.
/// Part 0 is the one that runs shaders.
fn count_xe_execution_units(mut topology: &[u8]) -> u32 {
    const COMPUTE_SUB_SLICES: u16 = 2;
    const GEOMETRY_SUB_SLICES: u16 = 1;
    const UNITS_PER_SUB_SLICE: u16 = 4;
    const WIDE_UNITS_PER_SUB_SLICE: u16 = 5;
    let (mut sub_slices, mut units) = (0, 0);
    while let Some((&[part_0, part_1, type_0, type_1, length @ ..], rest)) = topology.split_first_chunk::<8>()
        && let Some((mask, rest)) = rest.split_at_checked(u32::from_ne_bytes(length) as usize)
    {
        let count = mask.iter().map(|byte| byte.count_ones()).sum();
        match [[part_0, part_1], [type_0, type_1]].map(u16::from_ne_bytes) {
            [0, GEOMETRY_SUB_SLICES | COMPUTE_SUB_SLICES] => sub_slices = u32::max(sub_slices, count),
            [0, UNITS_PER_SUB_SLICE | WIDE_UNITS_PER_SUB_SLICE] => units = u32::max(units, count),
            _ => {}
        }
        topology = rest;
    }
    sub_slices * units
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_battlemage_has_twenty_cores_of_eight_units() {
        let entry = |part: u16, kind: u16, mask: u64| {
            [&part.to_ne_bytes()[..], &kind.to_ne_bytes(), &8u32.to_ne_bytes(), &mask.to_le_bytes()].concat()
        };
        let cores = (1 << 20) - 1;
        let topology = [entry(0, 1, cores), entry(0, 2, cores), entry(0, 3, !0), entry(0, 5, 0xFF), entry(1, 4, !0)];
        assert_eq!(super::count_xe_execution_units(&topology.concat()), 160);
    }
}
