//! Gives a kernel's parameters their values.

use clutch_ir::abi::{Addressing, ArgKind, Input, LevelChoice, SamplerState};
use clutch_ir::{Memory, SlotData, Type, Value, Values};

use super::LARGEST_ALIGN;
use crate::Error;
use crate::build::{Builder, Launch};
use crate::code::Primitive;

pub const MAX_VALUE_BYTES: u32 = 32 * 1024;

const CLK_NORMALIZED_COORDS_TRUE: u64 = 1;
const CLK_FILTER_NEAREST: u64 = 0x10;
const CLK_FILTER_LINEAR: u64 = 0x20;
/// Each mode's `CLK_ADDRESS_*` is twice its index.
const ADDRESSING: [Addressing; 5] =
    [Addressing::None, Addressing::ClampToEdge, Addressing::Clamp, Addressing::Repeat, Addressing::MirroredRepeat];

/// An image's handle is its argument's index, and a sampler's is its state, so both are constants.
pub fn arguments(builder: &mut Builder<'_>, launch: Launch<'_>, params: &[Type]) -> Result<Vec<Value>, Error> {
    let mut samplers = launch.variant.samplers.iter();
    let mut locals = 0;
    let mut values = Vec::new();
    for ((index, arg), &ty) in (0..).zip(&launch.kernel.args).zip(params) {
        values.push(match arg.kind {
            ArgKind::Value { bytes } if bytes > MAX_VALUE_BYTES => {
                return Err(Error(format!("argument {index} is larger than {MAX_VALUE_BYTES} bytes")));
            }
            ArgKind::Value { bytes } if ty.is_pointer() => private_copy(builder, index, bytes),
            ArgKind::Value { .. } => {
                let word = if ty.bits() == 64 { Type::I64 } else { Type::I32 };
                let offsets = (0..ty.bytes()).step_by(word.bytes() as usize);
                let words: Values = offsets.map(|at| read(builder, index, at, word)).collect();
                let lanes = builder.regroup(&words, ty.lane());
                builder.vector(&lanes[..ty.lanes.into()])
            }
            ArgKind::Global { .. } | ArgKind::Constant | ArgKind::Pipe { .. } => read(builder, index, 0, ty),
            ArgKind::Local => {
                locals += 1;
                builder.call(Primitive::LocalArg(locals - 1), ty, &[])
            }
            ArgKind::Image { .. } => builder.constant(ty, index.into()),
            ArgKind::Sampler => {
                let state = samplers.next().ok_or_else(|| Error(format!("sampler argument {index} has no state")))?;
                builder.constant(ty, sampler_flags(*state) | level_bits(state.levels))
            }
        });
    }
    Ok(values)
}

fn read(builder: &mut Builder<'_>, arg: u32, offset: u32, ty: Type) -> Value {
    builder.call(Primitive::Input(Input::Arg(arg), offset), ty, &[])
}

fn private_copy(builder: &mut Builder<'_>, arg: u32, bytes: u32) -> Value {
    let (_, copy) = builder.slot(SlotData { bytes: bytes.next_multiple_of(4).into(), align: LARGEST_ALIGN });
    for at in (0..bytes).step_by(4) {
        let (to, word) = (builder.offset_by(copy, at.into()), read(builder, arg, at, Type::I32));
        builder.store(Memory::aligned(4), to, word);
    }
    copy
}

fn sampler_flags(state: SamplerState) -> u64 {
    let addressing = ADDRESSING.iter().take_while(|&&mode| mode != state.addressing).count() as u64;
    let filter = if state.linear { CLK_FILTER_LINEAR } else { CLK_FILTER_NEAREST };
    if state.normalized { CLK_NORMALIZED_COORDS_TRUE | addressing << 1 | filter } else { addressing << 1 | filter }
}

/// The rest of a sampler's handle, as `__clutch_handle` describes it.
fn level_bits(levels: LevelChoice) -> u64 {
    const MOST: u64 = (1 << 24) - 1;
    let [least, greatest] = levels.range.map(|bits| ((f32::from_bits(bits) * 65536.0) as u64).min(MOST));
    u64::from(levels.linear) << 15 | least << 16 | (MOST - greatest) << 40
}

/// The state that `CLK_*` flags stand for.
pub fn sampler_state(flags: u64) -> Option<SamplerState> {
    Some(SamplerState {
        normalized: flags & CLK_NORMALIZED_COORDS_TRUE != 0,
        addressing: *ADDRESSING.get((flags >> 1 & 7) as usize)?,
        linear: flags & CLK_FILTER_LINEAR != 0,
        levels: LevelChoice::DEFAULT,
    })
}
