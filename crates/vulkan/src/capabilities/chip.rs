//! The figures of the hardware that programs tune by. Vulkan tells few of them, so the rest come from the kernel.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use ash::vk;

use super::driver::{Driver, Radeon};
use super::render_node::RenderNode;

/// Each figure is `None` where nothing tells it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chip {
    /// NVIDIA's multiprocessors, AMD's compute units, Intel's execution units, or a CPU's threads.
    pub compute_units: Option<u32>,
    /// The most work-items that one compute unit holds at once.
    pub items_per_compute_unit: Option<u32>,
    pub max_clock_mhz: Option<u32>,
    /// The cache that all compute units share: a Radeon's L2, or a CPU's last level.
    pub cache_bytes: Option<u32>,
    pub cache_line_bytes: Option<u32>,
}

impl Chip {
    /// `compute_units` is what a vendor's extension has told, or 0.
    pub(super) fn of_gpu(driver: &Driver, compute_units: u32, drm: &vk::PhysicalDeviceDrmPropertiesEXT<'_>) -> Self {
        let node = || (drm.has_render == vk::TRUE).then(|| RenderNode::open(drm.render_minor)).flatten();
        let told = Self { compute_units: positive(compute_units), ..Self::default() };
        match driver {
            Driver::Nvidia => Self { cache_line_bytes: Some(128), ..told },
            Driver::Radv { chip, generation } => {
                let info = node().and_then(|node| node.amdgpu_info());
                let cache_kib = info.as_ref().and_then(|info| {
                    positive(info.cache_kib).or_else(|| positive(info.cache_blocks * radeon_cache_block_kib(chip)))
                });
                Self {
                    max_clock_mhz: info.and_then(|info| positive(info.max_clock_khz / 1000)),
                    cache_bytes: cache_kib.map(|kib| kib << 10),
                    cache_line_bytes: Some(if *generation >= Radeon::Gfx10 { 128 } else { 64 }),
                    ..told
                }
            }
            Driver::Anv => {
                // The first file is i915's, and the second xe's.
                let card = format!("/sys/dev/char/{}:{}", drm.primary_major, drm.primary_minor);
                let mut clocks = ["gt_max_freq_mhz", "device/tile0/gt0/freq0/max_freq"].into_iter();
                Self {
                    compute_units: node().and_then(|node| node.execution_units()).and_then(positive),
                    // Up to 10 threads of up to 32 lanes.
                    items_per_compute_unit: Some(320),
                    max_clock_mhz: clocks.find_map(|file| number_in(&format!("{card}/{file}"))),
                    cache_bytes: None,
                    cache_line_bytes: Some(64),
                }
            }
            Driver::Lavapipe(_) | Driver::Other => told,
        }
    }

    pub(super) fn of_cpu() -> Self {
        let cpu = "/sys/devices/system/cpu/cpu0";
        let last_cache = (0..8).rev().find_map(|index| number_in(&format!("{cpu}/cache/index{index}/size")));
        let governed_clock = number_in(&format!("{cpu}/cpufreq/cpuinfo_max_freq")).map(|khz| khz / 1000);
        Self {
            compute_units: std::thread::available_parallelism().ok().map(|threads| threads.get() as u32),
            items_per_compute_unit: None,
            max_clock_mhz: governed_clock.or_else(fixed_cpu_clock),
            cache_bytes: last_cache.and_then(|kib| kib.checked_mul(1024)),
            cache_line_bytes: number_in(&format!("{cpu}/cache/index0/coherency_line_size")),
        }
    }
}

/// The size of one block of the L2 cache, on a chip whose kernel driver tells only their number.
fn radeon_cache_block_kib(chip: &str) -> u32 {
    match chip {
        "HAWAII" | "KABINI" | "RAVEN2" | "STONEY" | "TONGA" => 64,
        "BONAIRE" | "CARRIZO" | "FIJI" | "ICELAND" | "KAVERI" | "POLARIS12" | "RAPHAEL_MENDOCINO" | "VEGAM" => 128,
        "PHOENIX" | "REMBRANDT" => 512,
        _ => 256,
    }
}

/// That of a CPU with no frequency scaling, as in a virtual machine.
fn fixed_cpu_clock() -> Option<u32> {
    let mut lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    leading_number(lines.find(|line| line.starts_with("cpu MHz"))?.split_once(':')?.1)
}

fn number_in(path: &str) -> Option<u32> {
    leading_number(&fs::read_to_string(path).ok()?)
}

/// The whole number at the start of a text such as `32768K` or `2249.998`.
fn leading_number(text: &str) -> Option<u32> {
    positive(text.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?)
}

fn positive(number: u32) -> Option<u32> {
    (number > 0).then_some(number)
}
