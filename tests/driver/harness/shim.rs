//! AMD's and Intel's real drivers on a stand-in for the kernel, which `scripts/test-vendors` sets up. Nothing executes,
//! so a test can see what the drivers accept, report and submit, but no result.

use std::path::PathBuf;
use std::{env, fs};

use super::Process;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chip {
    /// By the name that Mesa's stand-in knows it under.
    Amd(&'static str),
    /// By its PCI device number.
    Intel(u16),
}

/// The first generation of GCN, which has no scalar layout.
pub const PITCAIRN: Chip = Chip::Amd("pitcairn");
pub const POLARIS: Chip = Chip::Amd("polaris10");
pub const RENOIR: Chip = Chip::Amd("renoir");
pub const NAVI_21: Chip = Chip::Amd("navi21");
pub const NAVI_31: Chip = Chip::Amd("navi31");
pub const KABY_LAKE: Chip = Chip::Intel(0x5916);
pub const TIGER_LAKE: Chip = Chip::Intel(0x9A49);
pub const METEOR_LAKE: Chip = Chip::Intel(0x7D55);
pub const CHIPS: [Chip; 8] = [PITCAIRN, POLARIS, RENOIR, NAVI_21, NAVI_31, KABY_LAKE, TIGER_LAKE, METEOR_LAKE];

impl Chip {
    /// A process whose only GPU is this one. `disabled` is for `CLUTCH_DISABLE`.
    pub fn process(self, disabled: &str) -> Process {
        let root = PathBuf::from(env::var_os("TEST_SHIMS").expect("scripts/test-vendors should run this test"));
        let libraries = root.join(format!("usr/lib/{}-linux-gnu", env::consts::ARCH));
        let (process, driver, preloaded) = match self {
            Self::Amd(name) => {
                let both = vec![root.join("amdgpu.so"), libraries.join("libamdgpu_noop_drm_shim.so")];
                (Process::new().env("AMDGPU_GPU_ID", name), "radeon_icd", both)
            }
            Self::Intel(number) => (
                Process::new().env("TEST_INTEL_DEVICE", format!("{number:x}")),
                "intel_icd",
                vec![root.join("i915.so")],
            ),
        };
        let mut manifests = fs::read_dir(root.join("usr/share/vulkan/icd.d")).unwrap().map(Result::unwrap);
        let manifest = manifests.find(|entry| entry.file_name().to_str().unwrap().starts_with(driver)).unwrap();
        process
            .env("VK_DRIVER_FILES", manifest.path())
            .env("LD_PRELOAD", env::join_paths(preloaded).unwrap())
            .env("LIBGL_DRIVERS_PATH", libraries.join("dri"))
            .env("LIBVA_DRIVERS_PATH", libraries.join("dri"))
            .env("GBM_BACKENDS_PATH", libraries.join("gbm"))
            .env("LD_LIBRARY_PATH", libraries)
            // With the kernel driver xe, ANV has queues that only compute and that only copy.
            .env("ANV_QUEUE_OVERRIDE", if self == METEOR_LAKE { "gc=1,c=1,b=1" } else { "gc=1" })
            .env("CLUTCH_DISABLE", format!("import-checks,{disabled}"))
    }
}
