//! Expands the primitives whose answers the target or the launch gives.

use clutch_ir::abi::{ArgKind, ImageFormat, ImageShape, Input};
use clutch_ir::primitives::{Fact, Pointee, Query};
use clutch_ir::{Cast, IntOp, IntTest, Space, Type, Value};
use rspirv::spirv::{self, BuiltIn};

use super::{Builder, Launch};
use crate::code::{Primitive, memory_order, memory_scope};

/// No device has work-groups this large.
const WORK_GROUP_LIMIT: u64 = 1 << 16;

impl Launch<'_> {
    /// The format of the image that is the kernel's argument number `arg`.
    pub fn image_format(self, arg: u64) -> Option<ImageFormat> {
        let images = (0..).zip(&self.kernel.args).filter(|(_, arg)| matches!(arg.kind, ArgKind::Image { .. }));
        images.zip(&self.variant.images).find(|((index, _), _)| *index == arg).map(|(_, format)| *format)
    }

    /// The size of every work-group in the dispatch, where the source fixes it.
    fn fixed_size(self) -> Option<[u32; 3]> {
        self.kernel.required_work_group_size.filter(|_| self.kernel.uniform_work_groups || self.variant.plain_range)
    }
}

/// The value of `__clutch_space`.
pub fn space_number(space: Space) -> u64 {
    match space {
        Space::Private => Pointee::Private as u64,
        Space::Local => Pointee::Local as u64,
        Space::Global | Space::Constant | Space::Generic => Pointee::Global as u64,
    }
}

impl Builder<'_> {
    pub(super) fn expand(&mut self, primitive: Primitive, ty: Type, args: &[Value]) -> Option<Value> {
        let first = args.first().and_then(|&arg| self.code.bits(arg));
        let format = || self.context.launch?.image_format(first?);
        let bits = match primitive {
            Primitive::Handle => return Some(args[0]),
            Primitive::PrintfBuffer => return Some(self.global_input(Input::PrintfBuffer, ty)),
            Primitive::ProgramData => return Some(self.global_input(Input::ProgramData, ty)),
            Primitive::WorkItem => {
                return Some(self.work_item(self.context.launch?, Query::from_number(first?)?, args[1]));
            }
            Primitive::ImageSize => return self.image_size(first?.try_into().ok()?),
            Primitive::Fact => self.fact(Fact::from_number(first?)?),
            Primitive::Space => {
                let space = self.ty(self.before_generic(args[0]).unwrap_or(args[0])).space();
                space_number(space.filter(|&space| space != Space::Generic)?)
            }
            Primitive::ImageOrder => format()?.order.into(),
            Primitive::ImageChannelType => format()?.channel_type.into(),
            Primitive::ImageSamples => format()?.samples.into(),
            Primitive::ImageLevels => format()?.levels.into(),
            _ => return None,
        };
        Some(self.constant(ty, bits))
    }

    /// An `Atomic` or `AtomicElement` that orders nothing else, and whose result is not needed.
    pub fn relaxed_atomic(&mut self, primitive: Primitive, place: Value, opcode: spirv::Op, value: Value) {
        let [opcode, order, scope] =
            [opcode as u64, memory_order::RELAXED, memory_scope::DEVICE].map(|bits| self.constant(Type::I32, bits));
        self.call(primitive, self.ty(value), &[place, opcode, value, value, order, scope]);
    }

    fn global_input(&mut self, input: Input, ty: Type) -> Value {
        let address = self.call(Primitive::Input(input, 0), Type::pointer(Space::Global), &[]);
        self.cast(Cast::Bits, address, ty)
    }

    /// The size comes with the arguments. Asking the image costs a texture operation on a GPU, and on Mesa's software
    /// driver a compilation for each new image.
    fn image_size(&mut self, arg: u32) -> Option<Value> {
        let ArgKind::Image { shape, .. } = self.context.launch?.kernel.args.get(arg as usize)?.kind else {
            return None;
        };
        let sides: &[u32] = match shape {
            ImageShape::D1 | ImageShape::D1Buffer => &[0],
            ImageShape::D1Array => &[0, 2],
            ImageShape::D2 => &[0, 1],
            ImageShape::D2Array | ImageShape::D3 => &[0, 1, 2],
        };
        let lanes = [0, 1, 2, 3].map(|lane| match sides.get(lane) {
            Some(side) => self.call(Primitive::Input(Input::ImageSize(arg), 4 * side), Type::I32, &[]),
            None => self.constant(Type::I32, 1),
        });
        Some(self.vector(&lanes))
    }

    fn fact(&self, fact: Fact) -> u64 {
        let target = self.context.target;
        u64::from(match fact {
            Fact::FusedFma => target.fused_fma,
            Fact::FusedDoubleFma => target.fused_double_fma,
            Fact::TightFloatFunctions => target.tight_float_functions,
            Fact::ExactDoubleDivision => target.exact_double_division,
            Fact::Software => target.exact_arithmetic,
            Fact::SubGroupSize => return target.sub_groups.map_or(0, |sub_groups| sub_groups.size.into()),
            Fact::FloatAtomics => {
                let bits = target.float_atomics.iter().flat_map(|atomics| [atomics.add, atomics.min_max]).flatten();
                return bits.rev().fold(0, |mask, bit| mask << 1 | u64::from(bit));
            }
            Fact::FiltersFloats => target.filters_floats,
            Fact::MisroundsDoubles => target.misrounds_doubles,
            Fact::KeepsSubnormalFloats => target.preserves_denormals[1],
            Fact::IeeeHalves => {
                let controls = [target.preserves_denormals, target.preserves_special_floats, target.rounds_to_even];
                target.fp16 && controls.iter().all(|[half, ..]| *half)
            }
        })
    }

    /// No value of a built-in variable is above this.
    pub(super) fn built_in_limit(&self, built_in: BuiltIn, lane: u8) -> u64 {
        let required = self.context.launch.and_then(|launch| launch.kernel.required_work_group_size);
        match (built_in, required) {
            (BuiltIn::LocalInvocationId, Some(size)) => size[usize::from(lane)].saturating_sub(1).into(),
            // Only a plain range uses this one.
            (BuiltIn::GlobalInvocationId, _) => i32::MAX as u64,
            (BuiltIn::WorkgroupId, _) => u32::MAX.into(),
            _ => WORK_GROUP_LIMIT - 1,
        }
    }

    fn work_item(&mut self, launch: Launch<'_>, query: Query, dimension: Value) -> Value {
        if query as u64 >= Query::WorkDim as u64 {
            return self.along(launch, query, 0);
        }
        let is_size =
            matches!(query, Query::GlobalSize | Query::LocalSize | Query::EnqueuedLocalSize | Query::GroupCount);
        let mut result = self.constant(Type::I64, is_size.into());
        for lane in 0..3 {
            let is_chosen = self.test_by(IntTest::Eq, dimension, lane.into());
            if self.code.bits(is_chosen) != Some(0) {
                let value = self.along(launch, query, lane);
                result = self.select(is_chosen, value, result);
            }
        }
        result
    }

    /// Whether the work-item belongs to the range, and is not one that fills up a last work-group.
    pub fn is_in_range(&mut self, launch: Launch<'_>) -> Value {
        let always = self.constant(Type::BOOL, 1);
        (0..3).filter(|_| launch.variant.guarded).fold(always, |so_far, lane| {
            let [id, offset, size] =
                [Query::GlobalId, Query::GlobalOffset, Query::GlobalSize].map(|query| self.along(launch, query, lane));
            let index = self.int(IntOp::Sub, id, offset);
            let is_inside = self.test(IntTest::ULt, index, size);
            self.int(IntOp::And, so_far, is_inside)
        })
    }

    fn widened(&mut self, primitive: Primitive) -> Value {
        let value = self.call(primitive, Type::I32, &[]);
        self.cast(Cast::ZExt, value, Type::I64)
    }

    fn along(&mut self, launch: Launch<'_>, query: Query, lane: u8) -> Value {
        let built_in = |built_in| Primitive::BuiltIn(built_in, lane);
        let input =
            |builder: &mut Self, input| builder.call(Primitive::Input(input, 8 * u32::from(lane)), Type::I64, &[]);
        match (query, launch.variant.plain_range) {
            (Query::LocalId, _) if launch.is_one_row => {
                let index = self.widened(Primitive::BuiltIn(BuiltIn::LocalInvocationIndex, 0));
                let rows = (0..lane).fold(index, |rows, lower| {
                    let size = self.along(launch, Query::LocalSize, lower);
                    self.int(IntOp::UDiv, rows, size)
                });
                let size = self.along(launch, Query::LocalSize, lane);
                self.int(IntOp::URem, rows, size)
            }
            (Query::LocalId, _) => self.widened(built_in(BuiltIn::LocalInvocationId)),
            (Query::LocalSize, _) => match launch.fixed_size() {
                Some(size) => self.constant(Type::I64, size[usize::from(lane)].into()),
                None => self.widened(built_in(BuiltIn::WorkgroupSize)),
            },
            (Query::EnqueuedLocalSize, false) => {
                self.widened(Primitive::Input(Input::EnqueuedLocalSize, 4 * u32::from(lane)))
            }
            (Query::EnqueuedLocalSize, true) => self.along(launch, Query::LocalSize, lane),
            (Query::GlobalId, true) if !launch.is_one_row => self.widened(built_in(BuiltIn::GlobalInvocationId)),
            (Query::GroupId, true) => self.widened(built_in(BuiltIn::WorkgroupId)),
            // Vulkan's own count is that of one dispatch, and a long launch is cut into several.
            (Query::GroupCount, true) => self.widened(Primitive::Input(Input::GroupCount, 8 * u32::from(lane))),
            (Query::GlobalOffset, true) => self.constant(Type::I64, 0),
            (Query::GlobalSize, true) if launch.variant.guarded => {
                self.widened(Primitive::Input(Input::GlobalSize, 8 * u32::from(lane)))
            }
            (Query::GlobalSize, true) => {
                let [count, size] = [Query::GroupCount, Query::LocalSize].map(|query| {
                    let value = self.along(launch, query, lane);
                    self.cast(Cast::Trunc, value, Type::I32)
                });
                let product = self.int(IntOp::Mul, count, size);
                self.cast(Cast::ZExt, product, Type::I64)
            }
            (Query::GlobalId, _) => {
                let [group, size, local, offset] =
                    [Query::GroupId, Query::EnqueuedLocalSize, Query::LocalId, Query::GlobalOffset]
                        .map(|query| self.along(launch, query, lane));
                let first = self.int(IntOp::Mul, group, size);
                let id = self.int(IntOp::Add, first, local);
                self.int(IntOp::Add, id, offset)
            }
            (Query::GroupId, false) => {
                let (first, id) = (input(self, Input::FirstGroup), self.widened(built_in(BuiltIn::WorkgroupId)));
                self.int(IntOp::Add, first, id)
            }
            (Query::GroupCount, false) => input(self, Input::GroupCount),
            (Query::GlobalOffset, false) => input(self, Input::GlobalOffset),
            (Query::GlobalSize, false) => input(self, Input::GlobalSize),
            (Query::WorkDim, _) => self.widened(Primitive::Input(Input::WorkDim, 0)),
            (Query::LocalLinearId, _) => self.widened(built_in(BuiltIn::LocalInvocationIndex)),
            (Query::SubGroupId, _) => self.widened(built_in(BuiltIn::SubgroupId)),
            (Query::SubGroupLocalId, _) => self.widened(built_in(BuiltIn::SubgroupLocalInvocationId)),
            (Query::SubGroupCount, _) => self.widened(built_in(BuiltIn::NumSubgroups)),
        }
    }
}
