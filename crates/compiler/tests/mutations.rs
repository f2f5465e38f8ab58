//! A program binary can hold any module that verifies. The back end must compile it or refuse it, and never panic.

use std::sync::Arc;

use clutch_back::{Library, Program};
use clutch_compiler::{Options, Stage, Target, compile, full_target};
use clutch_ir::abi::{ImageFormat, Variant};
use clutch_ir::{Block, Body, Edge, EntityRef, Memory, Op, Terminator, Value};
use fastrand::Rng;

const SOURCE: &str = "
typedef struct { char tag; long offset; float4 values[3]; } Record;
constant short table[] = {1, 2, 3, 4};
kernel void k(global int *g, local int *l, Record record, read_only image2d_t image) {
    int own[6] = {5, 4, 3, 2, 1, 0};
    local uchar bytes[8];
    int *target = g[0] ? (int *)own : g[1] ? (int *)l : (int *)g;
    for (int i = 0; i < g[2]; i++) {
        if (own[i] == 3) continue;
        switch (g[i]) { case 1: atomic_inc((local int *)bytes); case 5: bytes[i] = table[i]; break; case 9: goto end; }
        barrier(CLK_LOCAL_MEM_FENCE);
        record.values[i] += read_imagef(image, (int2)(i, get_global_id(0) % g[3]));
    }
    target[record.offset] = dot(record.values[0], record.values[1]) / bytes[1];
    end: *(global Record *)g = record;
}";

fn mutate(body: &mut Body, random: &mut Rng) {
    let [target, other] = [(); 2].map(|()| Value::new(random.usize(..body.values.len())));
    let [from, to] = [(); 2].map(|()| Block::new(random.usize(..body.blocks.len())));
    let model = body.values[other].clone();
    match (random.u8(..6), &mut body.values[target]) {
        (0, inst) => inst.op = model.op,
        (1, inst) => inst.ty = model.ty,
        (2, inst) => random.choice(&mut inst.args).into_iter().for_each(|arg| *arg = other),
        (3, inst) => match &mut inst.op {
            Op::Const(bits) => *bits = (random.u64(..) >> random.u32(..64)) & inst.ty.mask(),
            Op::Load(memory) | Op::Store(memory) | Op::Copy { memory, .. } => {
                *memory = Memory { align: 1 << random.u32(..32), volatile: random.bool() };
            }
            _ => {}
        },
        (4, _) => body.blocks[from].terminator = Terminator::Unreachable,
        _ => {
            let params = body.blocks[to].params.clone();
            let args = params.into_iter().map(|param| body.detached(Op::Undef, body.ty(param), &[])).collect();
            if let Some(edge) = random.choice(body.blocks[from].terminator.edges_mut()) {
                *edge = Edge { block: to, args };
            }
        }
    }
}

#[test]
fn mutated_modules_compile_or_are_refused() {
    let library = Box::leak(Box::new(Library::new(clutch_builtins::ARCHIVE).unwrap()));
    let options = Options::parse(b"-cl-std=CL3.0", Stage::Build).unwrap();
    let original = compile(SOURCE.as_bytes(), &[], &options, &full_target()).unwrap().binary;
    let images = vec![ImageFormat { order: 0x10B5, channel_type: 0x10DE, samples: 1, levels: 1 }];
    let mut compiled = 0;
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let mut module = (**original.module()).clone();
        for _ in 0..40 {
            let mut changed = module.clone();
            mutate(changed.functions.values_mut().find_map(|function| function.body.as_mut()).unwrap(), &mut random);
            if changed.verify().is_ok() {
                module = changed;
            }
        }
        println!("seed {seed}");
        let target = Target { explicit_local_layout: random.bool(), caps_loops: random.bool(), ..full_target() };
        let variant = Variant { images: images.clone(), plain_range: random.bool(), ..Variant::default() };
        let shader = Program::new(Arc::new(module), library, &target).and_then(|program| program.lower(0, &variant));
        compiled += usize::from(shader.is_ok());
    }
    assert!(compiled > 30, "{compiled}");
}
