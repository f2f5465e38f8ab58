//! Generated kernels give the same results on Clutch as on another OpenCL driver, with every call inlined and with
//! none.
//!
//! `TEST_SEEDS=100..600` asks for a longer run, and `TEST_REFERENCE_ICD` for a driver other than PoCL.

use std::env;
use std::time::Duration;

use super::generator::{GROUP, WORDS, program};
use crate::harness::{Cl, Local, Process};

const ITEMS: usize = 3 * GROUP;

/// Runs a seed's kernel in a driver, and returns each work-item's words as a line.
fn results(driver: Process, options: &str, seed: u64) -> String {
    let run = |cl: &Cl| {
        let mut random = fastrand::Rng::with_seed(seed);
        let words = cl.buffer(&(0..ITEMS * WORDS).map(|_| random.u32(..)).collect::<Vec<_>>());
        let kernel = cl.kernel(&program(seed), options);
        cl.run_in_groups(&kernel, &[ITEMS], &[GROUP], &[&words, &Local(32 * GROUP)]);
        cl.read(&words).chunks(WORDS).for_each(|item| println!("{item:x?}"));
    };
    driver.limit(Duration::from_secs(300)).with_cl(run).stdout
}

#[test]
fn generated_kernels_agree_with_pocl() {
    let reference = env::var("TEST_REFERENCE_ICD").unwrap_or("/etc/OpenCL/vendors/pocl.icd".to_owned());
    let doubles = Process::new()
        .with_cl(|cl| print!("{}", if cl.has_extension("cl_khr_fp64") { "" } else { "-DNO_DOUBLES" }))
        .stdout;
    for seed in super::seeds(2) {
        let expected =
            results(Process::new().env("OCL_ICD_VENDORS", &reference), &format!("-w -DREFERENCE {doubles}"), seed);
        assert_eq!(expected.lines().count(), ITEMS);
        for (budget, attribute) in [("2000000", ""), ("0", "-DCALLED=__attribute__((noinline))")] {
            let clutch = Process::new().env("CLUTCH_INLINE_BUDGET", budget);
            let found = results(clutch, &format!("-w -cl-std=CL3.0 {doubles} {attribute}"), seed);
            assert!(found == expected, "seed {seed} differs with a budget of {budget}:\n{}", program(seed));
        }
    }
}
