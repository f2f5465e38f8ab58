//! Each way in which a program is made.

use std::fs;

use clutch_capture_format::{Id, Object, Step};
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use super::*;

fn run_once(cl: &Cl, program: &Program) -> i32 {
    let value = cl.zeros::<i32>(1);
    cl.run(&Kernel::create(program, "k").unwrap(), &[1], &[&value]);
    cl.read(&value)[0]
}

#[test]
fn included_files_and_definitions_travel_with_the_source() {
    capture("..", |cl| {
        let folder = scratch().join("my headers");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("outer.h"), b"\xEF\xBB\xBF#include \"inner.h\"\r\n/* caf\xE9 */\r\n#define A (B + 1)")
            .unwrap();
        fs::write(folder.join("inner.h"), "#pragma once\nconstant int B = C * 10;\n").unwrap();
        let source = "\u{FEFF}#include <outer.h>\r\n#include <inner.h>\r\n// ??/ \" */\r\n\
            kernel void k(global int *a) { *a = A + sizeof(TEXT); }";
        let options = format!(r#"-I "{}" -D "C=(1 + 3)" -D 'TEXT="a\n"' -cl-nv-verbose"#, folder.display());
        assert_eq!(run_once(cl, &cl.build(source, &options)), 44);
        fs::remove_dir_all(folder).unwrap();
    });
    assert_repeats([1], 1);
}

#[test]
fn linked_programs_and_binaries_are_repeated() {
    capture("..", |cl| {
        let (context, device) = (&cl.context, &[cl.device.id()]);
        let header = Program::create_from_source(context, "int twice(int);").unwrap();
        let sources = [
            "#include \"twice.h\"\nkernel void k(global int *a) { *a = twice(21); }",
            "int twice(int a) { return 2 * a; }",
        ];
        let objects = sources.map(|source| {
            let mut object = Program::create_from_source(context, source).unwrap();
            object.compile(device, "", &[header.get()], &[c"twice.h"]).unwrap();
            object
        });
        let inputs = objects.each_ref().map(Program::get);
        let linked =
            unsafe { cl3::program::link_program(context.get(), device, c"", &inputs, None, std::ptr::null_mut()) };
        let binary = cl3::program::get_program_info(linked.unwrap(), opencl_sys::CL_PROGRAM_BINARIES).unwrap();
        let (kernel, value) = (cl3::kernel::create_kernel(linked.unwrap(), c"k").unwrap(), cl.zeros::<i32>(1));
        cl.run(&Kernel::new(kernel), &[1], &[&value]);
        assert_eq!(cl.read(&value), [42]);

        let binary = Vec::<Vec<u8>>::from(binary).remove(0);
        assert_eq!(run_once(cl, &Program::create_and_build_from_binary(context, &[&binary], "").unwrap()), 42);
    });
    assert_repeats(1..=2, 2);
}

#[test]
fn a_build_that_failed_does_not_stop_the_replay() {
    capture("..", |cl| {
        cl.try_build("kernel void k() { mistake; }", "").unwrap_err();
        mix_frames(cl, 1, 4);
    });
    isolated(|| {
        assert_eq!(Replay::with(&Options::default()), Replay { frames: vec![1], reads: 1, ..Replay::default() })
    });
}

/// The differences that a replay finds if the capture's one program has this source.
fn differences_with(source: &str, tolerance: Option<f64>) -> Vec<String> {
    let mut reader = Reader::open(&file()).unwrap();
    let program: Option<Id> = std::iter::from_fn(|| reader.step().unwrap()).find_map(|step| match step {
        Step::Create(id, Object::Program(_)) => Some(id),
        _ => None,
    });
    Replay::with(&Options { tolerance, sources: [(program.unwrap(), source.into())].into(), ..Options::default() })
        .differences
}

#[test]
fn the_tolerance_follows_typedefs_and_sub_buffers() {
    let source = |real: &str, pixel: &str, count: &str| {
        format!(
            "typedef float2 real; typedef uint pixel;
            kernel void k(global int *a, global pixel *b, global real *c) {{ *a = {count}; *b = {pixel}; *c = {real}; }}"
        )
    };
    capture("..", |cl| {
        let whole = cl.zeros::<u32>(768);
        let parts = [0, 256, 512].map(|start| unsafe { whole.create_sub_buffer(0, start, 256) }.unwrap());
        cl.run(&cl.kernel(&source("NAN", "0x3f800000", "7"), ""), &[1], &[&parts[0], &parts[1], &parts[2]]);
        parts.iter().for_each(|part| drop(cl.read(part)));
    });
    isolated(|| {
        let differing = |source: String| differences_with(&source, Some(1e-4)).len();
        // Only as floats are these two the same.
        assert_eq!(differing(source("as_float(0x7fc01234)", "0x3f800000", "7")), 0);
        assert_eq!(differing(source("1.0f", "0x3f800001", "8")), 3);
    });
}

#[test]
fn an_altered_kernel_differs_unless_floats_are_within_the_tolerance() {
    let source = |factor: &str| format!("kernel void k(global float *a) {{ a[get_global_id(0)] *= {factor}; }}");
    capture("..", |cl| {
        let values = cl.buffer(&[0f32, 0.0, 1000.0, 3.0]);
        cl.run(&cl.kernel(&source("2.0f"), ""), &[4], &[&values]);
        cl.read(&values);
    });
    isolated(|| {
        let differences = |tolerance| differences_with(&source("2.125f"), tolerance).concat();
        let exact = differences(None);
        assert!(exact.starts_with("frame 1, call ") && exact.contains("(clEnqueueReadBuffer): element 2,"), "{exact}");
        assert!(exact.ends_with("is 2125.0, and was 2000.0; 2 of 4 differ"), "{exact}");
        assert_eq!((differences(Some(0.06)), differences(Some(0.07))), (exact, String::new()));
    });
}

#[test]
fn a_binary_is_captured_as_its_source_while_that_still_builds_to_it() {
    let (binary, header) = (scratch().join("binary"), scratch().join("term.h"));
    let source = format!("#include \"{}\"\nkernel void k(global int *a) {{ *a = TERM * FACTOR; }}", header.display());
    crate::harness::with_cl(|cl| {
        fs::write(&header, "#define TERM 21").unwrap();
        fs::write(&binary, &cl.build(&source, "-DFACTOR=2").get_binaries().unwrap()[0]).unwrap();
    });
    for (term, is_known) in [(21, true), (22, false)] {
        capture("..", |cl| {
            fs::write(&header, format!("#define TERM {term}")).unwrap();
            let program = Program::create_and_build_from_binary(&cl.context, &[&fs::read(&binary).unwrap()], "");
            assert_eq!(run_once(cl, &program.unwrap()), 42);
        });
        isolated(|| {
            let mut reader = Reader::open(&file()).unwrap();
            let program = std::iter::from_fn(|| reader.step().unwrap()).find_map(|step| match step {
                Step::Create(id, Object::Program(program)) => Some((id, program.input)),
                _ => None,
            });
            let (id, input) = program.unwrap();
            assert_eq!(matches!(input, clutch_capture_format::Input::Source(_)), is_known);
            assert_eq!(Replay::with(&Options::default()), Replay { frames: vec![1], reads: 1, ..Replay::default() });
            // The user may know the source too.
            let sources = [(id, b"kernel void k(global int *a) { *a = 43; }".to_vec())].into();
            assert!(
                Replay::with(&Options { sources, ..Options::default() }).differences[0].contains("is 43, and was 42")
            );
            fs::remove_file(file()).unwrap();
        });
    }
}
