//! `clutch build`.

use std::fs;

use clutch_test_support::run;

use crate::Build;

const SOURCE: &str =
    "#include \"factor.h\"\nkernel void scale(global float *a) { a[get_global_id(0)] *= FACTOR * MORE; }\n";

fn with_source() -> Build {
    let build = Build::new();
    fs::create_dir(build.file("my kernels")).unwrap();
    fs::write(build.file("my kernels/factor.h"), "#define FACTOR 2.0f\n").unwrap();
    fs::write(build.file("my kernels/scale.cl"), SOURCE).unwrap();
    build
}

#[test]
fn a_binary_lands_beside_its_source_and_needs_no_clang() {
    let build = with_source();
    run(&mut build.clutch(&["build", "my kernels/scale.cl", "--options", "-D MORE=3"])).success();
    let mut print = build.clutch(&["build", "my kernels/scale.bin", "--print", "spirv"]);
    assert!(run(print.env("CLUTCH_CLANG", "/no/such/clang")).success().stdout.contains("OpFMul"));
    assert!(run(&mut build.clutch(&["build", "my kernels/scale.bin"])).stderr.contains("would replace"));
}

#[test]
fn each_stage_prints() {
    let build = with_source();
    for (stage, text) in [
        ("source", "*= 2.0f * 3;"),
        ("clang", "alloca"),
        ("llvm", "fmul float"),
        ("ir", "\"scale\": kernel"),
        ("passes", "; kernel scale, after"),
        ("spirv", "OpEntryPoint GLCompute"),
    ] {
        let output = run(&mut build.clutch(&["build", "my kernels/scale.cl", "--options=-DMORE=3", "--print", stage]));
        assert!(output.success().stdout.contains(text), "{stage}");
    }
    assert!(!build.file("my kernels/scale.bin").exists());
}

#[test]
fn an_error_names_the_file_and_the_line() {
    let build = with_source();
    for (options, cause) in [("", "undeclared identifier 'MORE'"), ("-DMORE=(double)3", "cl_khr_fp64")] {
        let output =
            run(&mut build.clutch(&["build", "my kernels/scale.cl", "--without", "fp64", "--options", options]));
        assert_eq!(output.status.code(), Some(1));
        assert!(output.stderr.starts_with("my kernels/scale.cl:2:") && output.stderr.contains(cause), "{output}");
    }
}
