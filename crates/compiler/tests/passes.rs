//! Compiles each kernel in `passes/` for a GPU and for an old software driver, and validates the SPIR-V.
//!
//! A line `// STAGE COUNT: TEXT` says how many lines of the GPU's IR after that stage contain the text. Whole listings
//! would differ between versions of clang.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use clutch_compiler::abi::{ArgKind, Shader, Variant};
use clutch_compiler::{Executable, Options, Stage, Target, compile, full_target, link};

const LOOP_MERGE: u32 = 4 << 16 | 246;

fn target(is_gpu: bool) -> Target {
    Target {
        explicit_local_layout: is_gpu,
        memory_model: is_gpu,
        read_without_format: is_gpu,
        scatters_wide_loads: is_gpu,
        unrolls_without_limit: !is_gpu,
        caps_loops: !is_gpu,
        misrounds_doubles: !is_gpu,
        ..full_target()
    }
}

fn build(source: &str, is_gpu: bool) -> (Executable, Variant) {
    let (options, target) = (Options::parse(b"-cl-std=CL3.0", Stage::Build).unwrap(), target(is_gpu));
    let object = compile(source.as_bytes(), &[], &options, &target).unwrap();
    let executable = Executable::new(&link(&[&object.binary], &options).unwrap().binary, &target).unwrap();
    let variant = Variant { plain_range: is_gpu, ..Variant::typical(&executable.kernels()[0]) };
    (executable, variant)
}

fn is_valid(shader: &Shader) -> bool {
    let mut validator = Command::new("spirv-val")
        .args(["--target-env", "vulkan1.2", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .expect("spirv-tools should be installed");
    let bytes: Vec<u8> = shader.spirv.iter().flat_map(|word| word.to_le_bytes()).collect();
    validator.stdin.take().unwrap().write_all(&bytes).unwrap();
    validator.wait().unwrap().success()
}

#[test]
fn each_stage_does_what_the_files_say() {
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes")).unwrap() {
        let path = entry.unwrap().path();
        let source = fs::read_to_string(&path).unwrap();
        let builds = [true, false].map(|is_gpu| build(&source, is_gpu));
        for (executable, variant) in &builds {
            assert!(is_valid(&executable.lower(0, variant).unwrap()), "{path:?}");
        }
        let stages = builds[0].0.stages(0, &builds[0].1).unwrap();
        let mut checks = 0;
        for (stage, listing) in &stages {
            for check in source.lines().filter_map(|line| line.strip_prefix(&format!("// {stage} "))) {
                let (count, text) = check.split_once(": ").unwrap();
                let found = listing.lines().filter(|line| line.contains(text)).count();
                assert_eq!(found.to_string(), count, "{path:?}: {text:?} in\n{listing}");
                checks += 1;
            }
        }
        assert!(checks > 0, "{path:?} checks nothing");
    }
}

#[test]
fn an_argument_is_read_only_unless_it_may_be_written() {
    let source = "void put(int *p) { *p = 1; }
    kernel void k(global int *read, global float *loaded, global int *chosen, global int *counted, global float *output,
                  global int *stored, global ulong *holder) {
        int own;
        put(*read ? (int *)chosen + 1 : &own);
        atomic_inc(counted);
        *holder = (ulong)stored + own + sincos(vload2(0, loaded).y, output);
    }";
    let (executable, _) = build(source, true);
    let args = executable.kernels()[0].args.iter().map(|arg| arg.kind == ArgKind::Global { read_only: true });
    assert_eq!(args.collect::<Vec<_>>(), [true, true, false, false, false, false, false]);
}

#[test]
fn a_kernel_observes_work_groups_only_if_something_depends_on_them() {
    let helpers = "#define CALLED __attribute__((noinline))
    CALLED size_t second(size_t a, size_t b) { return b; }
    CALLED size_t lane(void) { return get_local_id(0); }
    CALLED void wait(void) { barrier(CLK_GLOBAL_MEM_FENCE); }
    CALLED void put(global int *p, size_t at) { if (at) *p = 1; }";
    let bodies = [
        ("*p = second(lane(), get_global_id(0));", false),
        ("*p = second(0, lane());", true),
        ("put(p, second(0, get_group_id(0)));", true),
        ("wait();", true),
    ];
    for (body, expected) in bodies {
        let (executable, _) = build(&format!("{helpers} kernel void k(global int *p) {{ {body} }}"), true);
        assert_eq!(executable.kernels()[0].observes_work_groups, expected, "{body}");
    }
}

#[test]
fn only_a_pointer_from_memory_counts_as_stored() {
    for (body, expected) in [("p[p[0]] = 1;", false), ("*(global int *)p[0] = 1;", true)] {
        let (executable, variant) = build(&format!("kernel void k(global ulong *p) {{ {body} }}"), true);
        assert_eq!(executable.lower(0, &variant).unwrap().follows_stored_pointers, expected);
    }
}

#[test]
fn branches_nest_no_deeper_than_drivers_can_take() {
    const SELECTION_MERGE: u32 = 3 << 16 | 247;
    const LABEL: u32 = 2 << 16 | 248;
    let tests: String = (0..1100).map(|n| format!("if (p[0] == {n}) return; p[1] = {n};\n")).collect();
    let (executable, variant) = build(&format!("kernel void k(global int *p) {{ {tests} }}"), true);
    let (mut merges, mut deepest) = (Vec::new(), 0);
    for pair in executable.lower(0, &variant).unwrap().spirv.windows(2) {
        match pair[0] {
            SELECTION_MERGE => merges.push(pair[1]),
            LABEL => merges.retain(|&merge| merge != pair[1]),
            _ => {}
        }
        deepest = deepest.max(merges.len());
    }
    assert!((2..64).contains(&deepest), "{deepest}");
}

#[test]
fn folding_ignores_the_rounding_mode_of_the_thread() {
    unsafe extern "C" {
        safe fn fegetround() -> i32;
        safe fn fesetround(mode: i32) -> i32;
    }
    const FE_TOWARDZERO: i32 = if cfg!(target_arch = "aarch64") { 0xc0_0000 } else { 0xc00 };
    // Clang and LLVM know nothing of `convert_float`, so the back end folds this. The source is new to the cache.
    let source = format!("kernel void k{}(global float *p) {{ *p = convert_float(16777219); }}", std::process::id());
    let (executable, variant) = build(&source, true);
    assert_eq!(fesetround(FE_TOWARDZERO), 0);
    let shader = executable.lower(0, &variant);
    assert_eq!((fegetround(), fesetround(0)), (FE_TOWARDZERO, 0));
    assert!(shader.unwrap().spirv.contains(&16_777_220_f32.to_bits()));
}

#[test]
fn noinline_gives_way_where_sharing_would_nest_loops_too_deep() {
    let loops = "while (p[0]--) ".repeat(100);
    let source = format!(
        "__attribute__((noinline)) void count(global int *p) {{ {loops} p[1]++; }}
        kernel void k(global int *p) {{ count(p); count(p + 2); }}"
    );
    let (executable, variant) = build(&source, true);
    assert_eq!(executable.lower(0, &variant).unwrap().spirv.iter().filter(|&&word| word == LOOP_MERGE).count(), 200);
}

#[test]
fn a_driver_that_knows_no_limit_is_not_asked_to_unroll() {
    const UNROLL: u32 = 1;
    for end in ["min(n, 256u)", "50000"] {
        let source = format!(
            "kernel void k(global uint *p, uint n) {{
                #pragma unroll
                for (uint i = 0; i < {end}; i++) p[p[i]] += i;
            }}"
        );
        let is_asked = [true, false].map(|is_gpu| {
            let (executable, variant) = build(&source, is_gpu);
            executable.lower(0, &variant).unwrap().spirv.windows(4).any(|op| op[0] == LOOP_MERGE && op[3] == UNROLL)
        });
        assert_eq!(is_asked, [true, false], "{end}");
    }
}

#[test]
fn a_shader_grows_no_faster_than_its_calls() {
    let words = |calls: usize| {
        let call =
            |n| format!("{{ uint pair[2] = {{x, {n}}}, kept = x * p[{n}]; x = mix(x, pair) + kept + pair[1]; }}\n");
        let source = format!(
            "__attribute__((noinline)) uint mix(uint x, uint *pair) {{ pair[1] *= pair[0]; return x ^ x >> 5; }}
            kernel void k(global uint *p) {{ uint x = *p; {} *p = x; }}",
            (0..calls).map(call).collect::<String>()
        );
        let (executable, variant) = build(&source, true);
        executable.lower(0, &variant).unwrap().spirv.len()
    };
    assert!(words(80) < 5 * words(20));
}
