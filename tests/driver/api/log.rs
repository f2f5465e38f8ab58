//! What `CLUTCH_LOG` says, and what it leaves out.

use std::ptr;

use super::*;
use crate::harness::api;

fn log_of(level: &str, body: impl FnOnce(&Cl)) -> String {
    Process::new().env("CLUTCH_LOG", level).with_cl(body).stderr
}

#[test]
fn a_probe_is_no_error_and_is_named_in_words() {
    let probe = |cl: &Cl| {
        assert_eq!(cl.device.board_name_amd().unwrap_err().0, CL_INVALID_VALUE);
        assert!(
            cl3::device::get_device_ids(cl.device.platform().unwrap(), CL_DEVICE_TYPE_ACCELERATOR).unwrap().is_empty()
        );
        let event = cl.run(&cl.kernel(INCREMENT, ""), &[1], &[&cl.buffer(&[1])]);
        assert_eq!(event.profiling_command_end().unwrap_err().0, CL_PROFILING_INFO_NOT_AVAILABLE);
    };
    assert_eq!(log_of("warn", probe), "");
    let log = log_of("debug", probe);
    assert!(log.contains("name: CL_DEVICE_BOARD_NAME_AMD") && log.contains("name: CL_PROFILING_COMMAND_END"), "{log}");
}

#[test]
fn an_error_names_its_format_in_words_and_is_said_once() {
    let log = log_of("error", |cl| {
        for image_channel_data_type in [CL_FLOAT, CL_FLOAT, CL_HALF_FLOAT, CL_FLOAT] {
            let mut format = cl_image_format { image_channel_order: CL_BGRA, image_channel_data_type };
            let (context, mut status) = (cl.context.get(), 0);
            api().clCreateImage2D(context, 0, &mut format, 4, 4, 0, ptr::null_mut(), &mut status);
            assert_eq!(status, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
        }
    });
    let lines = Vec::from_iter(log.lines().map(|line| line.rsplit(": ").next().unwrap()));
    assert_eq!(lines, ["CL_BGRA with CL_FLOAT is not a format", "CL_BGRA with CL_HALF_FLOAT is not a format"]);
}

#[test]
fn each_step_of_compiling_is_logged_once_with_its_time() {
    let log = log_of("debug", |cl| {
        let (kernel, values) = (cl.kernel(INCREMENT, ""), cl.buffer(&[1]));
        (0..3).for_each(|_| cl.run(&kernel, &[1], &[&values]).wait().unwrap());
        eprintln!("{}", cl.device.name().unwrap());
    });
    let steps = log.lines().filter_map(|line| line.split_once("the compiler took ")?.1.split_once(" to "));
    let steps = Vec::from_iter(steps.map(|(_, step)| step));
    // Only lavapipe has the last.
    let all = ["build", "generate k", "create a pipeline", "compile k in the Vulkan driver"];
    assert!(steps == all || (steps == all[..3] && !log.contains("llvmpipe")), "{log}");
}
