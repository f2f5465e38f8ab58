//! Program binaries.

use std::fs;

use opencl3::error_codes::CL_INVALID_BINARY;
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use super::linking::{compile, link};
use super::results;
use crate::harness::{Cl, Local, Process, Value, scratch, with_cl};

const FORMAT_1: &[u8] = include_bytes!("../../../crates/front/tests/samples/stored-1.bin");

fn load(cl: &Cl, bytes: &[u8]) -> opencl3::Result<Program> {
    unsafe { Program::create_from_binary(&cl.context, &[cl.device.id()], &[bytes]) }
}

fn without_clang() -> Process {
    Process::new().env("CLUTCH_CLANG", "/no/such/clang")
}

#[test]
fn a_binary_of_the_first_format_runs_without_clang() {
    #[repr(C, align(8))]
    struct Line(i8, [u8; 7], [f32; 2]);
    without_clang().with_cl(|cl| {
        let program = Program::create_and_build_from_binary(&cl.context, &[FORMAT_1], "").unwrap();
        let (kernel, out) = (Kernel::create(&program, "stored").unwrap(), cl.zeros::<f32>(4));
        cl.run_in_groups(&kernel, &[4], &[4], &[&out, &Value(Line(2, [0; 7], [9.0, 0.5])), &Local(16)]);
        assert_eq!(cl.read(&out), [7.0, 10.5, 20.5, 34.5]);
        assert_eq!(kernel.get_arg_type_name(1).unwrap(), "Line");
    });
}

#[test]
fn saved_objects_link_in_another_process() {
    let sources = ["int f(void) { return 11; }", "int f(void); kernel void k(global int *out) { *out = f(); }"];
    let files = ["f.bin", "k.bin"].map(|name| scratch().join(name));
    with_cl(|cl| {
        for (source, file) in sources.iter().zip(&files) {
            fs::write(file, &compile(cl, source, &[], "").get_binaries().unwrap()[0]).unwrap();
        }
    });
    without_clang().with_cl(|cl| {
        let [function, main] = files.each_ref().map(|file| load(cl, &fs::read(file).unwrap()).unwrap());
        assert_eq!(results(cl, &link(cl, &[&function, &main], ""), 1), [11]);
    });
}

#[test]
fn a_damaged_binary_is_refused() {
    let output = Process::new().env("CLUTCH_LOG", "warn").with_cl(|cl| {
        for bytes in [&FORMAT_1[..FORMAT_1.len() - 1], b"\x7fELF"] {
            assert_eq!(load(cl, bytes).unwrap_err().0, CL_INVALID_BINARY);
        }
    });
    assert!(output.stderr.contains("checksum") && output.stderr.contains("not a Clutch program binary"));
}
