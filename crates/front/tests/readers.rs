//! The readers of SPIR-V and of program binaries take damaged input without panicking, and say what is wrong.

use std::process::Command;

use clutch_front::{Binary, BinaryKind, Il, Options, Stage, full_target, link};

const MODULES: [(&str, &[u8]); 4] = [
    ("tour", include_bytes!("samples/tour.spv")),
    ("picture", include_bytes!("samples/picture.spv")),
    ("extensions", include_bytes!("samples/extensions.spv")),
    ("levels", include_bytes!("samples/levels.spv")),
];
const STORED: &[u8] = include_bytes!("samples/stored-1.bin");

/// The magic number, the version and the checksum of a program binary.
const HEADER_BYTES: usize = 44;

/// Set `MUTATIONS` for a longer run.
fn rounds() -> u64 {
    std::env::var("MUTATIONS").map_or(1000, |count| count.parse().unwrap())
}

/// Changes a few items: to a neighbouring value, to another item, to an extreme, or by dropping or moving a run.
fn mutate<T: Copy>(items: &[T], seed: u64, number: impl Fn(T) -> u32, item: impl Fn(u32) -> T) -> Vec<T> {
    let (mut random, mut items) = (fastrand::Rng::with_seed(seed), items.to_vec());
    for _ in 0..random.u32(1..=3) {
        let (at, other) = (random.usize(..items.len()), random.usize(..items.len()));
        let run = at..(at + random.usize(1..6)).min(items.len());
        match random.u32(..16) {
            0..5 => items[at] = item(number(items[at]).wrapping_add_signed(random.i32(-4..=4))),
            5..10 => items[at] = items[other],
            10..12 => items[at] = item(number(items[at]) ^ 1 << random.u32(..32)),
            12 | 13 => items[at] = item(random.choice([0, 1, 64, 127, 255, 1 << 31, u32::MAX]).unwrap()),
            14 => drop(items.drain(run)),
            _ => items[at.min(other)..at.max(other)].rotate_left(run.len().min(at.abs_diff(other))),
        }
    }
    items
}

fn compile_il(bytes: &[u8]) -> Result<Binary, String> {
    let options = Options::parse(b"", Stage::Build).unwrap();
    let built = Il::parse(bytes).and_then(|il| il.compile(&[], &options, &full_target()));
    built.map(|built| built.binary).map_err(|failure| failure.log)
}

fn assemble(text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in"), text).unwrap();
    let status =
        Command::new("spirv-as").args(["--target-env", "spv1.1", "in", "-o", "out"]).current_dir(&folder).status();
    assert!(status.expect("spirv-tools should be installed").success());
    std::fs::read(folder.path().join("out")).unwrap()
}

#[test]
fn the_sample_modules_are_those_of_their_listings() {
    for (name, bytes) in MODULES {
        let listing = std::fs::read_to_string(format!("{}/tests/samples/{name}.spvasm", env!("CARGO_MANIFEST_DIR")));
        // The header names the assembler's version.
        assert!(assemble(&listing.unwrap())[20..] == bytes[20..], "{name}.spv is stale");
    }
}

#[test]
fn a_module_reads_the_same_in_either_byte_order() {
    let (_, bytes) = MODULES[0];
    let swapped: Vec<u8> = bytes.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(compile_il(&swapped).unwrap().module(), compile_il(bytes).unwrap().module());
}

#[test]
fn mutated_modules_are_read_or_refused() {
    for (name, bytes) in MODULES {
        let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let is_read = |&seed: &u64| {
            let bytes: Vec<u8> =
                mutate(&words, seed, |word| word, |word| word).into_iter().flat_map(u32::to_le_bytes).collect();
            let result =
                std::panic::catch_unwind(|| compile_il(&bytes)).unwrap_or_else(|_| panic!("{name}, seed {seed}"));
            result.inspect_err(|log| assert!(log.starts_with("error: "), "{log}")).is_ok()
        };
        let read = (0..rounds()).filter(is_read).count() as u64;
        assert!(read > 0 && read < rounds() / 2, "{read} mutations of {name} were read");
    }
}

#[test]
fn mutated_binaries_are_read_or_refused() {
    let options = Options::parse(b"-create-library", Stage::Link).unwrap();
    let other = compile_il(MODULES[1].1).unwrap();
    for bytes in [STORED.to_vec(), compile_il(MODULES[0].1).unwrap().to_bytes()] {
        let is_read = |&seed: &u64| {
            // With a right checksum, the damage reaches the decoder, the verifier and the linker.
            let contents = mutate(&bytes[HEADER_BYTES..], seed, u32::from, |number| number as u8);
            let sealed = [&bytes[..12], blake3::hash(&contents).as_bytes(), &contents].concat();
            let read = || Binary::from_bytes(&sealed).and_then(|binary| link(&[&binary, &other], &options));
            std::panic::catch_unwind(read).unwrap_or_else(|_| panic!("seed {seed}")).is_ok()
        };
        let read = (0..rounds()).filter(is_read).count() as u64;
        assert!(read > 0 && read < rounds() / 2, "{read} mutations were read");
    }
}

#[test]
fn any_damage_to_a_binary_is_noticed() {
    assert_eq!(Binary::from_bytes(STORED).unwrap().kind(), BinaryKind::Executable);
    for at in 0..STORED.len() {
        let mut flipped = STORED.to_vec();
        flipped[at] ^= 0x10;
        let cause = match at {
            0..8 => "not a Clutch program binary",
            8..12 => "format",
            _ => "checksum",
        };
        assert!(Binary::from_bytes(&flipped).unwrap_err().log.contains(cause));
        assert!(Binary::from_bytes(&STORED[..at]).is_err());
    }
}

#[test]
fn a_refused_module_names_the_cause() {
    let nested: String = (1..300).map(|level| format!("%t{level} = OpTypeStruct %t{}\n", level - 1)).collect();
    let function =
        |body: &str| format!("%f = OpFunction %void None %Plain\n%start = OpLabel\n{body}\nOpReturn\nOpFunctionEnd");
    for (rest, cause) in [
        (function("%r = OpFunctionCall %void %f"), "recursion"),
        (function("%r = OpDPdx %t0 %one"), "OpDPdx: this instruction is not supported"),
        (function("%r = OpIAdd %t0 %one %absent"), "is not a value"),
        (function("%r = OpFAdd %t0 %one %one"), "not well-formed"),
        (nested, "nest more than 255 deep"),
        ("%a = OpSpecConstantOp %t0 IAdd %a %one\n%A = OpTypeArray %t0 %a".into(), "nest more than 255 deep"),
        (
            "%A = OpTypeArray %t0 %huge\n%P = OpTypePointer CrossWorkgroup %A\n%v = OpVariable %P CrossWorkgroup"
                .into(),
            "limit",
        ),
    ] {
        let start = "OpMemoryModel Physical64 OpenCL\n%void = OpTypeVoid\n%Plain = OpTypeFunction %void\n\
            %t0 = OpTypeInt 32 0\n%one = OpConstant %t0 1\n%huge = OpConstant %t0 2000000000\n";
        let log = compile_il(&assemble(&format!("{start}{rest}"))).unwrap_err();
        assert!(log.contains(cause), "{log}");
    }
    assert!(compile_il(&assemble("OpMemoryModel Logical GLSL450")).unwrap_err().contains("Physical64"));
    assert!(compile_il(b"kernel void k() {}").unwrap_err().contains("header"));
}
