//! The timeline of calls, builds and commands.

use serde_json::Value;

use super::*;
use crate::api::{fill, queue_with};

pub fn tracing(process: Process) -> Process {
    process.env("CLUTCH_TRACE", scratch().join("timeline.json"))
}

pub fn events_whose_name(fits: impl Fn(&str) -> bool) -> Vec<Value> {
    let all: Vec<Value> = serde_json::from_slice(&std::fs::read(scratch().join("timeline.json")).unwrap()).unwrap();
    all.into_iter().filter(|event| fits(event["name"].as_str().unwrap())).collect()
}

fn events(wanted: &str) -> Vec<Value> {
    events_whose_name(|name| name == wanted)
}

fn track_name(event: &Value) -> String {
    let named = events("thread_name").into_iter().find(|track| track["tid"] == event["tid"]).unwrap();
    named["args"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn calls_lie_on_their_threads_and_commands_on_their_queues() {
    tracing(Process::new()).with_cl(|cl| {
        mix_frames(cl, 3, 4);
        let (queue, mut values) = (queue_with(cl, 0), cl.zeros(4));
        let other = std::thread::Builder::new().name("a \"name\"\\".into());
        other.spawn(move || fill(&queue, &mut values, 1, &[]).wait().unwrap()).unwrap().join().unwrap();
        // As under a signal, no exit handler runs.
        unsafe { libc::_exit(0) }
    });
    let (calls, launches, fill) = (events("clEnqueueNDRangeKernel"), events("k"), events("FillBuffer").remove(0));
    assert_eq!((calls.len(), launches.len()), (3, 3));
    let time = |event: &Value| event["ts"].as_f64().unwrap();
    assert!(calls.iter().zip(&launches).all(|(call, launch)| time(call) <= time(launch)));
    assert!(launches.iter().zip(&calls[1..]).all(|(launch, next)| time(launch) <= time(next)));

    assert!(track_name(&launches[0]).starts_with("queue ") && track_name(&fill).starts_with("queue "));
    assert_ne!(launches[0]["tid"], fill["tid"]);
    assert_eq!(track_name(&events("clEnqueueFillBuffer")[0]), "a \"name\"\\");
    let compiles = [events("create a pipeline"), events("compile k in the Vulkan driver")].concat();
    assert!(
        !compiles.is_empty() && compiles.iter().all(|step| step["cat"] == "build" && time(step) < time(&launches[0]))
    );
}

#[test]
fn the_log_reads_nothing_past_the_length_of_a_source() {
    let output = Process::new().env("CLUTCH_LOG", "trace").with_cl(|cl| {
        let (source, _) = "kernel void k() {} what follows in memory".split_at(18);
        cl.build(source, "");
    });
    assert!(output.stderr.contains("clCreateProgramWithSource(") && !output.stderr.contains("what follows"));
}

#[test]
fn the_log_has_each_call_with_its_arguments_and_result() {
    let log = Process::new().env("CLUTCH_LOG", "trace").with_cl(|cl| mix_frames(cl, 2, 123)).stderr;
    let reads: Vec<_> = log.lines().filter(|line| line.contains("clEnqueueReadBuffer(")).collect();
    assert!(reads.len() == 2 && reads[0].contains("size: 492") && reads[0].contains(") = CL_SUCCESS"), "{log}");
}
