//! The library has every function that clang's header declares, and needs nothing that the device lacks.

use std::collections::BTreeMap;
use std::fmt::Write;

use clutch_compiler::abi::{ArgKind, ImageFormat, Variant};
use clutch_compiler::{Executable, Options, Stage, Step, Target, compile, full_target, link, show};

struct Prototype {
    result: String,
    name: String,
    params: Vec<String>,
}

/// A parameter's type, without its name.
fn type_of(param: &str) -> String {
    let is_qualifier = |word: &str| {
        word.starts_with("__") || ["const", "volatile", "read_only", "write_only", "read_write"].contains(&word)
    };
    let words: Vec<_> = param.split(['*', ' ']).filter(|word| !word.is_empty()).collect();
    let base = words.iter().position(|word| !is_qualifier(word)).unwrap();
    words[..=base].join(" ") + if param.contains('*') { " *" } else { "" }
}

/// What `opencl-c.h` declares for a device.
fn prototypes(options: &Options, target: &Target) -> Vec<Prototype> {
    const MARK: &str = "__attribute__((overloadable))";
    let header = show(b"#include <opencl-c.h>", options, target, Step::Preprocessed).unwrap();
    let code: String = header.lines().filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join(" ");
    let parse = |declaration: &str| {
        let mut text = declaration.replace(MARK, "");
        for attribute in ["const", "pure", "convergent"] {
            text = text.replace(&format!("__attribute__(({attribute}))"), "");
        }
        let (head, params) = text.split_once('(').unwrap();
        let (result, name) = head.trim().rsplit_once(' ').unwrap();
        let params = params.split_once(')').unwrap().0.split(',').map(str::trim);
        let params = params.filter(|param| !["", "void"].contains(param)).map(type_of).collect();
        Prototype { result: result.trim().into(), name: name.into(), params }
    };
    // The header lets a kernel name a level of a `read_write` image. Neither the specification nor clang's table does.
    let is_specified =
        |declaration: &&str| !(declaration.contains("read_write") && declaration.matches(',').count() >= 3);
    code.split(';').filter(|declaration| declaration.contains(MARK)).filter(is_specified).map(parse).collect()
}

/// Builds a program that calls each function, in a kernel for each of their names and image types.
fn build(prototypes: &[Prototype], options: &Options, target: &Target) -> Executable {
    let mut kernels = BTreeMap::<(&str, &str), String>::new();
    for Prototype { result, name, params } in prototypes {
        let argument = |param: &String| match param.as_str() {
            _ if param.contains("image") => "image".to_owned(),
            "sampler_t" => "sampler".into(),
            "event_t" => "0".into(),
            "reserve_id_t" => "CLK_NULL_RESERVE_ID".into(),
            _ if param.contains("__local") => format!("({param})shared"),
            _ if param.contains("__private") => format!("({param})own"),
            _ if param.contains("__constant") => format!("({param})table"),
            _ if param.contains('*') => format!("({param})memory"),
            _ => format!("*(global {param} *)memory"),
        };
        let arguments = params.iter().map(argument).collect::<Vec<_>>().join(", ");
        let image = params.first().filter(|param| param.contains("image")).map_or("int", String::as_str);
        let body = kernels.entry((name, image)).or_default();
        if !["void", "event_t"].contains(&result.as_str()) {
            write!(body, "*(volatile global {result} *)memory = ").unwrap();
        }
        writeln!(body, "{name}({arguments});").unwrap();
    }

    let mut source = String::from(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        constant sampler_t sampler = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;\n",
    );
    for (index, ((name, image), body)) in kernels.iter().enumerate() {
        writeln!(source, "kernel void {name}_{index}({image} image, global void *memory, constant void *table) {{")
            .unwrap();
        writeln!(source, "local long shared[32]; long own[32];\n{body}}}").unwrap();
    }
    let object = compile(source.as_bytes(), &[], options, target).unwrap_or_else(|failure| panic!("{failure}"));
    let linked = link(&[&object.binary], options).unwrap();
    Executable::new(&linked.binary, target).unwrap_or_else(|failure| panic!("{failure}"))
}

fn options() -> Options {
    Options::parse(b"-cl-std=CL3.0 -w", Stage::Build).unwrap()
}

#[test]
fn every_declared_function_is_defined() {
    let (options, target) = (options(), full_target());
    let prototypes = prototypes(&options, &target);
    assert!(prototypes.len() > 10_000, "only {} declarations were understood", prototypes.len());
    build(&prototypes, &options, &target);
}

#[test]
fn a_device_without_half_and_double_gets_neither() {
    let target = Target { fp16: false, fp64: false, int64_atomics: false, sub_groups: None, ..full_target() };
    let options = options();
    let mut prototypes = prototypes(&options, &target);
    // The first overload of each name stands for the rest, and so does each conversion of a float.
    prototypes.dedup_by(|next, first| next.name == first.name && next.params != ["float"]);
    prototypes.retain(|function| !function.name.starts_with("convert_") || function.params == ["float"]);
    let executable = build(&prototypes, &options, &target);

    for (index, kernel) in executable.kernels().iter().enumerate() {
        // CL_RGBA with CL_FLOAT.
        let format = ImageFormat { order: 0x10B5, channel_type: 0x10DE, samples: 1, levels: 1 };
        let images = kernel.args.iter().filter(|arg| matches!(arg.kind, ArgKind::Image { .. })).map(|_| format);
        let variant = Variant { images: images.collect(), ..Variant::default() };
        let shader = executable.lower(index, &variant).unwrap_or_else(|failure| panic!("{}: {failure}", kernel.name));
        // `OpTypeFloat`, with its width last.
        let is_float_type = |words: &[u32]| words[0] == 0x3_0016 && words[2] != 32;
        assert!(!shader.spirv.windows(3).any(is_float_type), "{} needs half or double", kernel.name);
    }
}
