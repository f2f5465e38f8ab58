//! OpenCL C source, its options and its errors.

use std::{fs, thread};

use opencl3::error_codes::CL_INVALID_BUILD_OPTIONS;
use opencl3::kernel::{CL_KERNEL_ARG_TYPE_CONST, CL_KERNEL_ARG_TYPE_RESTRICT, CL_KERNEL_ARG_TYPE_VOLATILE};
use opencl3::program::Program;

use super::{evaluate, log, results};
use crate::harness::{Process, scratch, with_cl};

#[test]
fn definitions_arrive_intact() {
    with_cl(|cl| {
        for (options, expression, expected) in [
            ("-D F(x)=((x)*(1+2)) -DON", "F(4 + ON)", 15),
            (r#"-DTEXT="a b$(c);#" -D LETTER='x'"#, "sizeof(TEXT) * 1000 + LETTER", 10_120),
            (r#"-DTEXT=\"ab\" "-DTYPE=unsigned char""#, "sizeof(TEXT) + (TYPE)-1", 258),
            (r#"-DN="4" -DTEXT="four""#, "N + sizeof(TEXT)", 9),
            (r#"-DTYPE="char""#, "(TYPE)257", 1),
            (r#"-DON="false""#, "ON ? 1 : 2", 2),
            (r#"-DSUM="M_PI_F+1""#, "SUM", 4),
            (
                r#"-DON="false" -DTEXT="four" -DTYPE="unsigned char""#,
                "(ON ? 100 : 200) + sizeof(TEXT) + (TYPE)257",
                206,
            ),
            (r#"-DON="false" -DEMPTY="""#, "(ON ? 100 : 200) + sizeof(EMPTY)", 201),
            (r#"-DA=\"true\" -DB='"true"' -DC=""1 + 1"""#, "sizeof(A) * 100 + sizeof(B) * 10 + sizeof(C)", 556),
            ("-DA=1 -UA -DA=2", "A", 2),
            (r#"-D TYPE="unsigned short""#, "(TYPE)-1", 65535),
        ] {
            assert_eq!(evaluate(cl, "", expression, options), expected, "{options}");
        }
    });
}

#[test]
fn folders_with_spaces_are_searched() {
    with_cl(|cl| {
        let folder = scratch().join("it's my folder");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("value.h"), "#define VALUE 42\n").unwrap();
        for options in [format!("-I \"{}\"", folder.display()), format!("-I{} -w", folder.display())] {
            assert_eq!(evaluate(cl, "#include <value.h>", "VALUE", &options), 42);
        }
        std::env::set_current_dir(folder).unwrap();
        assert_eq!(evaluate(cl, "#include \"value.h\"", "VALUE", ""), 42);
    });
}

#[test]
fn options_choose_the_language() {
    with_cl(|cl| {
        for (options, version) in [("", 120), ("-cl-std=CL1.1", 110), ("-cl-std=CL2.0", 200), ("-cl-std=CL3.0", 300)] {
            assert_eq!(
                evaluate(cl, "", "__OPENCL_C_VERSION__ + __OPENCL_VERSION__ * 1000", options),
                if cl.device.max_num_sub_groups().unwrap() > 0 { 310_000 } else { 300_000 } + version
            );
        }
        if cl.has_extension("cl_khr_subgroup_ballot") {
            for options in ["-cl-std=CL2.0", "-cl-std=CLC++"] {
                assert_eq!(evaluate(cl, "", "sub_group_reduce_add(6)", options), 6);
            }
        }
        assert_eq!(evaluate(cl, "", "__FAST_RELAXED_MATH__", "-cl-fast-relaxed-math"), 1);
        assert_eq!(evaluate(cl, "", "sizeof(1.0)", "-cl-single-precision-constant"), 4);
    });
}

#[test]
fn macros_name_exactly_the_extensions_of_the_device() {
    Process::new().env("CLUTCH_DISABLE", "fp64").with_cl(|cl| {
        let names =
            ["cl_khr_fp64", "cl_khr_fp16", "cl_khr_subgroup_ballot", "cl_khr_kernel_clock", "cl_khr_depth_images"];
        let tests = (0..).zip(names).map(|(index, name)| format!("#ifdef {name}\nout[{index}] = 1;\n#endif\n"));
        let source = format!("kernel void k(global int *out) {{\n{}}}", tests.collect::<String>());
        for options in ["", "-cl-std=CL3.0"] {
            let expected = names.map(|name| i32::from(cl.has_extension(name)));
            assert_eq!(results(cl, &cl.build(&source, options), names.len()), expected);
        }
    });
}

#[test]
fn an_option_of_another_driver_is_noted_and_an_unknown_one_refused() {
    with_cl(|cl| {
        assert!(
            log(cl, &cl.build("kernel void k() {}", "-cl-nv-verbose")).contains("ignored the option -cl-nv-verbose")
        );
        let mut program = Program::create_from_source(&cl.context, "kernel void k() {}").unwrap();
        assert_eq!(program.build(&[cl.device.id()], "-cl-faster").unwrap_err().0, CL_INVALID_BUILD_OPTIONS);
        assert!(log(cl, &program).contains("-cl-faster"));
    });
}

#[test]
fn warnings_are_logged_silenced_or_fatal() {
    with_cl(|cl| {
        let source = "kernel void k() {}\n#warning mind this\n";
        assert!(log(cl, &cl.build(source, "")).contains(":2:2: warning: mind this"));
        assert_eq!(log(cl, &cl.build(source, "-w")), "");
        assert!(cl.try_build(source, "-Werror").unwrap_err().contains(":2:2: error: mind this"));
    });
}

#[test]
fn the_pragma_of_an_unknown_extension_is_a_warning_like_any_other() {
    with_cl(|cl| {
        let enabling = |name: &str| format!("#pragma OPENCL EXTENSION {name} : enable\nkernel void k() {{}}");
        assert!(log(cl, &cl.build(&enabling("cl_khr_fp46"), "")).contains(":1:26: warning: "));
        assert!(cl.try_build(&enabling("cl_khr_fp46"), "-Werror").unwrap_err().contains("'cl_khr_fp46'"));
        let known =
            ["cl_khr_byte_addressable_store", "cl_khr_gl_sharing", "cl_khr_expect_assume", "cl_khr_depth_images"];
        for standard in ["CL1.2", "CL3.0"] {
            let source = known.map(enabling).map(|source| source.replace("kernel void k() {}", "")).concat();
            assert_eq!(log(cl, &cl.build(&source, &format!("-Werror -cl-std={standard}"))), "");
        }
    });
}

#[test]
fn a_failed_build_names_the_cause() {
    let doubling = (1..40).map(|n| format!("int f{n}(int x) {{ return f{0}(x) * f{0}(x + {n}); }}\n", n - 1));
    let doubling = format!("int f0(int x) {{ barrier(0); return x; }}\n{}", doubling.collect::<String>());
    with_cl(|cl| {
        for (prelude, statement, cause) in [
            ("\n", "*out = absent", ":3:41: error: use of undeclared identifier 'absent'"),
            (
                "int g(int); int f(int n) { return n ? g(n - 1) : 1; } int g(int n) { return f(n); }",
                "*out = f(*out)",
                "recursion: f -> g -> f",
            ),
            ("int lost(int);", "*out = lost(1)", "lost"),
            ("extern constant int gone;", "*out = gone", "'gone' is never defined"),
            ("", "__asm__ volatile(\"nop\")", "inline assembly"),
            (
                "constant char big[1L << 32] = {1};",
                "*out = big[*out]",
                "in 'big': a variable needs 4294967296 bytes, and the limit is",
            ),
            (
                "extern constant char big[]; constant char *constant first = big; constant char big[1L << 32] = {1};",
                "*out = first[*out]",
                "in 'big': a variable needs",
            ),
            (&doubling, "*out = f39(*out)", "instructions once calls are inlined"),
            ("", "int own[5 << 20]; own[out[0]] = 1; *out = own[out[1]]", "private variables take more than"),
            ("", &("while (out[0]--) ".repeat(101) + "out[1]++"), "nested more than 100 deep"),
            ("typedef struct { int a[9000]; } S; kernel void big(S s) {}", "", "argument 0 is larger than"),
            ("", "__sync_fetch_and_add((global short *)out, 1)", "an atomic of 16 bits"),
        ] {
            let source = format!("{prelude}\nkernel void k(global int *out) {{ {statement}; }}");
            let error = cl.try_build(&source, "").unwrap_err();
            assert!(error.starts_with("CL_BUILD_PROGRAM_FAILURE") && error.contains(cause), "{error}");
        }
    });
}

#[test]
fn source_as_editors_save_it_builds() {
    with_cl(|cl| {
        std::env::set_current_dir(scratch()).unwrap();
        fs::write("latin.h", b"\xef\xbb\xbf// caf\xe9\r\n#define ONE 1").unwrap();
        assert_eq!(evaluate(cl, "\u{feff}#include \"latin.h\"\r\n#define TWO \\\r\n 2\r", "ONE + TWO", ""), 3);
    });
}

#[test]
fn builds_work_when_the_application_ignores_its_children() {
    with_cl(|cl| {
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        }
        assert_eq!(evaluate(cl, "", "7", ""), 7);
        let long = format!("#include \"absent.h\"\n{}", "// padding\n".repeat(50_000));
        assert!(cl.try_build(&long, "").unwrap_err().contains("'absent.h' file not found"));
    });
}

#[test]
fn threads_with_small_stacks_build_at_once() {
    with_cl(|cl| {
        let nested: String = (1..250).map(|n| format!("typedef struct {{ S{} s; }} S{n};\n", n - 1)).collect();
        let prelude = format!("typedef int S0;\n{nested}constant S249 deep[2] = {{5, 6}};");
        thread::scope(|scope| {
            for index in 0..2 {
                let (prelude, expression) = (&prelude, format!("((constant int *)deep)[*out + {index}]"));
                let build = move || assert_eq!(evaluate(cl, prelude, &expression, "-w"), 5 + index);
                thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, build).unwrap();
            }
        });
    });
}

/// LLVM takes these apart into integers of odd widths and vectors of many lanes.
#[test]
fn unions_and_packed_structs_keep_their_bytes() {
    with_cl(|cl| {
        let source = "typedef struct __attribute__((packed)) { uchar a; int b; ushort c; } Packed;
            kernel void k(global int *out) {
                union { long4 wide; uchar bytes[32]; } u = {(long4)(*out + 0x0807060504030201)};
                u.bytes[9] = 0xff;
                out[0] = u.wide.y;
                out[1] = u.bytes[30];
                union { ulong whole; Packed parts; uchar3 start; } v = {u.wide.y};
                v.parts.a = 0x70;
                out[2] = v.parts.b;
                out[3] = v.whole;
                out[4] = __builtin_bswap32(out[0]);
            }";
        assert_eq!(results(cl, &cl.build(source, ""), 5), [0x0403_ff01, 7, 0x0504_03ff, 0x0403_ff70, 0x01ff_0304]);
    });
}

#[test]
fn bit_fields_work_after_the_pragma_that_allows_them() {
    with_cl(|cl| {
        let prelude = "#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
            typedef struct __attribute__((packed)) { int low : 5; int high : 19; } Bits;
            int round_trip(global Bits *bits) { bits->low = -3; bits->high = -70000; return bits->low + bits->high; }";
        let source =
            format!("{prelude} kernel void k(global int *out) {{ out[0] = round_trip((global Bits *)(out + 1)); }}");
        assert_eq!(results(cl, &cl.build(&source, ""), 2), [-70_003, (-70_000 << 5 | 29) & 0xff_ffff]);
    });
}

#[test]
fn arguments_and_attributes_are_described() {
    with_cl(|cl| {
        let source = "typedef struct { int x; } Point;
            __attribute__((reqd_work_group_size(2, 3, 1), vec_type_hint(uchar4)))
            kernel void k(global const unsigned int *restrict in, local volatile float4 *tile, Point p, image2d_t i) {}";
        let kernel = cl.kernel(source, "-cl-kernel-arg-info");
        let describe = |index| {
            let (name, ty) = (kernel.get_arg_name(index).unwrap(), kernel.get_arg_type_name(index).unwrap());
            (format!("{ty} {name}"), kernel.get_arg_type_qualifier(index).unwrap() as u32)
        };
        assert_eq!(describe(0), ("uint* in".into(), CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT));
        assert_eq!(describe(1), ("float4* tile".into(), CL_KERNEL_ARG_TYPE_VOLATILE));
        assert_eq!([describe(2), describe(3)], [("Point p".into(), 0), ("image2d_t i".into(), 0)]);
        assert_eq!(kernel.attributes().unwrap(), "reqd_work_group_size(2,3,1) vec_type_hint(uchar4)");
        assert_eq!(kernel.get_compile_work_group_size(cl.device.id()).unwrap(), [2, 3, 1]);
    });
}

#[test]
fn a_type_qualifier_fills_its_64_bits() {
    use opencl3::kernel::{CL_KERNEL_ARG_TYPE_CONST, CL_KERNEL_ARG_TYPE_QUALIFIER, get_kernel_arg_data};
    with_cl(|cl| {
        let kernel = cl.kernel("kernel void k(global const int *in) {}", "");
        let bytes = get_kernel_arg_data(kernel.get(), 0, CL_KERNEL_ARG_TYPE_QUALIFIER).unwrap();
        assert_eq!(bytes, u64::from(CL_KERNEL_ARG_TYPE_CONST).to_ne_bytes());
    });
}
