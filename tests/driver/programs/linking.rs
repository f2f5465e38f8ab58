//! Separate compilation: embedded headers, libraries and linking.

use std::ffi::CString;
use std::{fs, ptr};

use opencl3::error_codes::CL_LINK_PROGRAM_FAILURE;
use opencl3::program::*;

use super::{log, results};
use crate::harness::{Cl, api, scratch, with_cl};

#[track_caller]
pub fn compile(cl: &Cl, source: &str, headers: &[(&str, &str)], options: &str) -> Program {
    let create = |source| Program::create_from_source(&cl.context, source).unwrap();
    let texts: Vec<_> = headers.iter().map(|(_, text)| create(text)).collect();
    let names: Vec<_> = headers.iter().map(|(name, _)| CString::new(*name).unwrap()).collect();
    let (texts, mut names): (Vec<_>, Vec<_>) =
        texts.iter().zip(&names).map(|(text, name)| (text.get(), name.as_ptr())).unzip();
    let (program, options, count) = (create(source), CString::new(options).unwrap(), texts.len() as u32);
    let (texts, names) = if count == 0 { (ptr::null(), ptr::null_mut()) } else { (texts.as_ptr(), names.as_mut_ptr()) };
    let status = api().clCompileProgram(
        program.get(),
        0,
        ptr::null(),
        options.as_ptr(),
        count,
        texts,
        names,
        None,
        ptr::null_mut(),
    );
    assert_eq!(status, Some(0), "{}", log(cl, &program));
    program
}

/// The error is the log. `opencl3` cannot wrap a linked program, so the result is made anew from its binary.
fn try_link(cl: &Cl, inputs: &[&Program], options: &str) -> Result<Program, String> {
    let (inputs, options): (Vec<_>, _) =
        (inputs.iter().map(|input| input.get()).collect(), CString::new(options).unwrap());
    let (count, mut status, none) = (inputs.len() as u32, 0, ptr::null_mut());
    let linked = api()
        .clLinkProgram(
            cl.context.get(),
            0,
            ptr::null(),
            options.as_ptr(),
            count,
            inputs.as_ptr(),
            None,
            none,
            &mut status,
        )
        .unwrap();
    if status != 0 {
        assert_eq!(status, CL_LINK_PROGRAM_FAILURE);
        return Err(get_program_build_info(linked, cl.device.id(), CL_PROGRAM_BUILD_LOG).unwrap().into());
    }
    let binaries: Vec<Vec<u8>> = get_program_info(linked, CL_PROGRAM_BINARIES).unwrap().into();
    let mut program = unsafe { Program::create_from_binary(&cl.context, &[cl.device.id()], &[&binaries[0]]) }.unwrap();
    if program.get_build_binary_type(cl.device.id()).unwrap() != CL_PROGRAM_BINARY_TYPE_LIBRARY {
        program.build(&[cl.device.id()], "").unwrap();
    }
    Ok(program)
}

#[track_caller]
pub fn link(cl: &Cl, inputs: &[&Program], options: &str) -> Program {
    try_link(cl, inputs, options).unwrap_or_else(|log| panic!("{log}"))
}

#[test]
fn embedded_headers_come_before_files() {
    with_cl(|cl| {
        fs::write(scratch().join("a.h"), "#error the file was read").unwrap();
        fs::write(scratch().join("file.h"), "#define E 5").unwrap();
        std::env::set_current_dir(scratch()).unwrap();
        let headers = [
            ("a.h", "#define A 1\n#include \"my dir/b.h\""),
            ("a.h", "#error the second of one name was read"),
            ("my dir/b.h", "#define B 2\n#include \"c\\.h\""),
            ("./my dir/c\\.h", "#define C 3"),
            ("../up.h", "#define D 4"),
        ];
        let source = "#include \"a.h\"\n#include <../up.h>\n#include \"file.h\"
            kernel void k(global int *out) { out[0] = A, out[1] = B, out[2] = C, out[3] = D, out[4] = E; }";
        let object = compile(cl, source, &headers, "-I .");
        assert_eq!(results(cl, &link(cl, &[&object], ""), 5), [1, 2, 3, 4, 5]);
    });
}

#[test]
fn objects_and_libraries_link() {
    with_cl(|cl| {
        let shared =
            [("shared.h", "typedef struct { int v[3]; } Triple; Triple bump(Triple t); extern constant int rise;")];
        let functions = "#include \"shared.h\"
            static int own(void) { return 100; }
            Triple bump(Triple t) { t.v[1] += rise + own(); return t; }
            kernel void mark(global int *out) { *out = -1; }";
        let main = "#include \"shared.h\"
            static int own(void) { return 7; }
            kernel void mark(global int *out);
            kernel void k(global int *out) {
                Triple t = {{1, own(), 3}}, u = bump(t);
                out[0] = t.v[1], out[1] = u.v[1];
                mark(out + 2);
            }";
        let [functions, data, main] =
            [functions, "constant int rise = 20;", main].map(|text| compile(cl, text, &shared, ""));
        let library = link(cl, &[&functions, &data], "-create-library -enable-link-options");
        let kinds = [&main, &library].map(|program| program.get_build_binary_type(cl.device.id()).unwrap());
        assert_eq!(kinds, [CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, CL_PROGRAM_BINARY_TYPE_LIBRARY]);
        let program = link(cl, &[&main, &library], "-cl-fast-relaxed-math");
        assert_eq!((results(cl, &program, 3), program.get_num_kernels().unwrap()), (vec![7, 127, -1], 2));
    });
}

#[test]
fn a_failed_link_names_the_symbol() {
    with_cl(|cl| {
        let main = "int f(int); int g(int x) { return f(x) + 1; } kernel void k(global int *out) { *out = g(*out); }";
        let main = compile(cl, main, &[], "");
        for (other, cause) in [
            ("int g(int x) { return x; }", "'g' is defined more than once"),
            ("float f(float x) { return x; }", "'f' has conflicting types"),
            ("int g(int); int f(int x) { return x ? g(x - 1) : 0; }", "recursion"),
            ("int h(int x) { return x; }", "'f'"),
        ] {
            let log = try_link(cl, &[&main, &compile(cl, other, &[], "")], "").unwrap_err();
            assert!(log.contains(cause), "{log}");
        }
    });
}
