//! What a shader gets from outside: the input block, built-in variables and specialization constants.

use clutch_ir::abi::{ArgKind, Input};
use clutch_ir::{Target, Type};
use rspirv::spirv::{BuiltIn, Capability, Decoration, MemoryAccess, Op as Spv, StorageClass};
use rustc_hash::FxHashMap;

use super::flow::insts;
use super::writer::{Id, Writer};
use crate::build::Launch;
use crate::code::{Code, Op, Primitive};
use crate::structure::Step;

const UINT3: Type = Type::I32.with_lanes(3);

pub struct Inputs {
    /// Only the inputs that the shader reads, each with its offset.
    pub layout: Vec<(u32, Input)>,
    pub bytes: u32,
    pub in_buffer: bool,
    /// The first side of Vulkan's work-group.
    pub row_length: Id,
    offsets: FxHashMap<Input, u32>,
    /// The index of the push constant at each offset.
    members: FxHashMap<u32, u32>,
    push_constants: Id,
    built_ins: FxHashMap<BuiltIn, Id>,
    specialized: FxHashMap<u32, Id>,
}

fn input_bytes(launch: Launch<'_>, input: Input) -> u32 {
    match input {
        Input::Arg(index) => match launch.kernel.args[index as usize].kind {
            ArgKind::Value { bytes } => bytes.next_multiple_of(4),
            _ => 8,
        },
        Input::WorkDim => 4,
        Input::EnqueuedLocalSize | Input::ImageSize(_) | Input::SliceStart => 12,
        Input::GlobalOffset | Input::GlobalSize | Input::GroupCount | Input::FirstGroup => 24,
        Input::ProgramData | Input::PrintfBuffer | Input::Status => 8,
    }
}

impl Inputs {
    pub fn new(out: &mut Writer, target: &Target, launch: Launch<'_>, code: &Code, steps: &[Step]) -> Inputs {
        let mut reads: Vec<(Input, u32, Type)> = insts(code, steps)
            .filter_map(|value| match code.values[value].op {
                Op::Call(Primitive::Input(input, at)) => Some((input, at, code.ty(value))),
                Op::Call(Primitive::BuiltIn(BuiltIn::WorkgroupId | BuiltIn::GlobalInvocationId, lane)) => {
                    Some((Input::SliceStart, 4 * u32::from(lane), Type::I32))
                }
                _ => None,
            })
            .collect();
        // All reads of one input have the same width. With the wide ones first, none needs padding.
        reads.sort_by_key(|&(.., ty)| std::cmp::Reverse(ty.bits()));
        let (mut layout, mut offsets, mut members) = (Vec::new(), FxHashMap::default(), Vec::new());
        let mut bytes = 0_u32;
        for (input, at, ty) in reads {
            let start = *offsets.entry(input).or_insert_with(|| {
                let start = bytes.next_multiple_of(ty.bytes());
                layout.push((start, input));
                bytes = start + input_bytes(launch, input);
                start
            });
            members.push((out.ty(ty), start + at));
        }
        let in_buffer = bytes > target.max_push_constant_bytes;
        if in_buffer {
            members = vec![(out.ty(Type::I64), 0)];
        }
        members.sort_unstable_by_key(|&(_, offset)| offset);
        members.dedup();
        let mut push_constants = 0;
        if !members.is_empty() {
            let block = out.block(&members);
            push_constants = out.variable(StorageClass::PushConstant, block);
        }
        let members = members.into_iter().map(|(_, offset)| offset).zip(0..).collect();
        let (built_ins, specialized) = Default::default();
        let mut inputs = Inputs {
            layout,
            bytes,
            in_buffer,
            row_length: 0,
            offsets,
            members,
            push_constants,
            built_ins,
            specialized,
        };
        inputs.declare_work_group_size(out, launch);
        inputs
    }

    fn declare_work_group_size(&mut self, out: &mut Writer, launch: Launch<'_>) {
        let default = launch.kernel.required_work_group_size.unwrap_or([1; 3]);
        let mut sides = [0, 1, 2].map(|lane| self.declare_constant(out, lane, default[lane as usize]));
        if launch.is_one_row {
            let area = out.constant_op(Spv::IMul, sides[0], sides[1]);
            sides = [out.constant_op(Spv::IMul, area, sides[2]), out.word(1), out.word(1)];
        }
        self.row_length = sides[0];
        let ty = out.ty(UINT3);
        let size = out.declare_new(Spv::SpecConstantComposite, Some(ty), &sides);
        out.decorate(size, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
    }

    fn declare_constant(&mut self, out: &mut Writer, number: u32, default: u32) -> Id {
        *self.specialized.entry(number).or_insert_with(|| {
            let ty = out.ty(Type::I32);
            let id = out.declare_new(Spv::SpecConstant, Some(ty), &[default]);
            out.decorate(id, Decoration::SpecId, &[number]);
            id
        })
    }

    pub fn specialized(&mut self, out: &mut Writer, number: u32) -> Id {
        self.declare_constant(out, number, 1)
    }

    pub fn read(&self, out: &mut Writer, input: Input, at: u32, ty: Type) -> Id {
        let offset = self.offsets[&input] + at;
        if !self.in_buffer {
            return self.push_constant(out, offset, ty);
        }
        let (block, offset) = (self.push_constant(out, 0, Type::I64), out.constant(Type::I64, offset.into()));
        let address = out.value(Spv::IAdd, Type::I64, &[block, offset]);
        let pointer = super::memory::global_pointer(out, ty, address);
        out.value(Spv::Load, ty, &[pointer, MemoryAccess::ALIGNED.bits(), ty.bytes()])
    }

    fn push_constant(&self, out: &mut Writer, offset: u32, ty: Type) -> Id {
        let (pointee, member) = (out.ty(ty), out.word(self.members[&offset]));
        let pointer_type = out.pointer(StorageClass::PushConstant, pointee);
        let pointer = out.value_of(Spv::AccessChain, pointer_type, &[self.push_constants, member]);
        out.value(Spv::Load, ty, &[pointer])
    }

    pub fn built_in(&mut self, out: &mut Writer, built_in: BuiltIn, lane: u8) -> Id {
        let ty = match built_in {
            BuiltIn::WorkgroupSize => return self.specialized(out, lane.into()),
            BuiltIn::LocalInvocationIndex => Type::I32,
            BuiltIn::SubgroupId | BuiltIn::SubgroupLocalInvocationId | BuiltIn::NumSubgroups => {
                out.require(Capability::GroupNonUniform);
                Type::I32
            }
            _ => UINT3,
        };
        let variable = *self.built_ins.entry(built_in).or_insert_with(|| {
            let pointee = out.ty(ty);
            let variable = out.variable(StorageClass::Input, pointee);
            out.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
            variable
        });
        let value = out.value(Spv::Load, ty, &[variable]);
        let value =
            if ty.is_vector() { out.value(Spv::CompositeExtract, Type::I32, &[value, lane.into()]) } else { value };
        if !matches!(built_in, BuiltIn::WorkgroupId | BuiltIn::GlobalInvocationId) {
            return value;
        }
        // `vkCmdDispatchBase` would add this too, but a pipeline that allows it costs NVIDIA 0.3 microseconds a launch.
        let mut start = self.read(out, Input::SliceStart, 4 * u32::from(lane), Type::I32);
        if built_in == BuiltIn::GlobalInvocationId {
            let size = self.specialized(out, lane.into());
            start = out.value(Spv::IMul, Type::I32, &[start, size]);
        }
        out.value(Spv::IAdd, Type::I32, &[value, start])
    }
}
