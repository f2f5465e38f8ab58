//! Makes every pointer an integer, and every private or local access one of an array's elements.
//!
//! A global pointer is a device address. Any other has a tag for its space in the top byte, its region's number below
//! that, and its offset in the region in the low 32 bits. So casts change nothing, null is zero everywhere, and an
//! access tests the tag only if its pointer's origin leaves a choice.

use clutch_ir::abi::{FIRST_LOCAL_SIZE_CONSTANT, Input};
use clutch_ir::{Cast, IntOp, IntTest, Memory, Space, Type, Value, Values};
use rspirv::spirv::{self, BuiltIn};

use super::access::{Access, without_pointers};
use super::origins::Object;
use super::regions::{Destination, Position, Regions};
use super::wide_loads;
use super::{Dynamic, Lowered, SCRATCH_BYTES_PER_ITEM, Storage};
use crate::Error;
use crate::build::{Builder, Context, rewrite, space_number};
use crate::code::{Code, Op, Primitive, int_like};

const TAG_SHIFT: u64 = 56;
const REGION_SHIFT: u64 = 33;

/// Device addresses have at most 57 bits, extended with zeros or ones, so none has these top bytes.
fn tag(space: Space) -> u64 {
    if space == Space::Local { 0x10 } else { 0x20 }
}

pub fn lower_memory(context: Context<'_>, code: &Code) -> Result<Lowered, Error> {
    let mut regions = Regions::new(context, code)?;
    let tied = if context.target.scatters_wide_loads { wide_loads::find(code) } else { Default::default() };
    let lowered = rewrite(context, code, |builder, value, args| {
        let inst = &code.values[value];
        if let Some(access) = Access::of(code, value) {
            let destinations = regions.destinations(access.pointer, !access.is_atomic);
            let lowering = Lowering { regions: &regions, access, op: inst.op, args, is_tied: tied.contains(&value) };
            return Some(lowering.dispatch(builder, &destinations));
        }
        if let Some(object) = Object::of(inst) {
            return Some(address(builder, &regions, object));
        }
        Some(match inst.op {
            Op::Global(id) => {
                let data = builder.call(Primitive::Input(Input::ProgramData, 0), Type::I64, &[]);
                builder.int_by(IntOp::Add, data, context.variables.get(id).offset.unwrap_or_default())
            }
            Op::Offset => builder.int(IntOp::Add, args[0], args[1]),
            Op::Call(Primitive::Space) => {
                let destinations = regions.destinations(inst.args[0], true);
                let global = builder.constant(inst.ty, space_number(Space::Global));
                destinations.iter().fold(global, |otherwise, &destination| {
                    let Destination::Region(region) = destination else { return otherwise };
                    let space = regions.regions[region].space;
                    let (is_there, number) =
                        (is_in(builder, args[0], space), builder.constant(inst.ty, space_number(space)));
                    builder.select(is_there, number, otherwise)
                })
            }
            op if inst.ty.is_pointer() => builder.inst(op, without_pointers(inst.ty), args),
            _ => return None,
        })
    });
    Ok(Lowered { code: lowered, arrays: regions.arrays, follows_stored_pointers: regions.follows_stored_pointers })
}

fn is_in(builder: &mut Builder<'_>, address: Value, space: Space) -> Value {
    let top = builder.int_by(IntOp::LShr, address, TAG_SHIFT);
    builder.test_by(IntTest::Eq, top, tag(space))
}

fn address(builder: &mut Builder<'_>, regions: &Regions, object: Object) -> Value {
    let (index, position) = regions.places[&object];
    let region = &regions.regions[index];
    let base = tag(region.space) << TAG_SHIFT | (index as u64 + 1) << REGION_SHIFT;
    let before = match position {
        Position::Fixed(offset) => return builder.constant(Type::I64, base + offset),
        Position::Dynamic(count) => &region.size.dynamic[..count],
    };
    let align = u64::from(region.size.align);
    let start = builder.constant(Type::I64, base + region.size.fixed.next_multiple_of(align));
    before.iter().fold(start, |start, &dynamic| {
        let bytes = dynamic_bytes(builder, dynamic);
        let padded = builder.int_by(IntOp::Add, bytes, align - 1);
        let rounded = builder.int_by(IntOp::And, padded, !(align - 1));
        let wide = builder.cast(Cast::ZExt, rounded, Type::I64);
        builder.int(IntOp::Add, start, wide)
    })
}

fn dynamic_bytes(builder: &mut Builder<'_>, dynamic: Dynamic) -> Value {
    match dynamic {
        Dynamic::Arg(index) => builder.call(Primitive::Specialized(FIRST_LOCAL_SIZE_CONSTANT + index), Type::I32, &[]),
        Dynamic::Scratch => {
            let per_item = builder.constant(Type::I32, SCRATCH_BYTES_PER_ITEM);
            (0..3).fold(per_item, |bytes, lane| {
                let side = builder.call(Primitive::BuiltIn(BuiltIn::WorkgroupSize, lane), Type::I32, &[]);
                builder.int(IntOp::Mul, bytes, side)
            })
        }
    }
}

/// One access, with its lowered arguments.
struct Lowering<'a> {
    regions: &'a Regions,
    access: Access,
    op: Op,
    args: &'a [Value],
    /// It is a load whose chunks must stay together.
    is_tied: bool,
}

impl Lowering<'_> {
    /// There are at most three destinations.
    fn dispatch(&self, builder: &mut Builder<'_>, destinations: &[Destination]) -> Value {
        match *destinations {
            [] if matches!(self.op, Op::Store(_)) => builder.nothing(),
            [] => builder.undef(self.access.ty),
            [first @ Destination::Region(region), _, ..] => {
                let is_there = is_in(builder, self.args[0], self.regions.regions[region].space);
                builder.choose(is_there, |builder, is_there| match is_there {
                    true => self.go_to(builder, first),
                    false => self.dispatch(builder, &destinations[1..]),
                })
            }
            [only, ..] => self.go_to(builder, only),
        }
    }

    fn go_to(&self, builder: &mut Builder<'_>, destination: Destination) -> Value {
        let Access { ty, memory, .. } = self.access;
        if self.access.is_atomic {
            return self.atomic(builder, destination);
        }
        let stored = self.args.get(1).map(|&value| {
            let lanes = builder.lanes(value);
            builder.regroup(&lanes, self.access.unit())
        });
        let mut loaded = Values::new();
        let mut done = 0;
        for chunk in self.access.chunks(destination == Destination::Global && builder.context.target.scalar_layout) {
            let offset = (done as u64) * u64::from(chunk.lane().bytes());
            let address = builder.int_by(IntOp::Add, self.args[0], offset);
            let stored = stored.as_ref().map(|lanes| &lanes[done..][..chunk.lanes.into()]);
            loaded.extend(match destination {
                Destination::Global => global_chunk(builder, memory.at(offset), chunk, address, stored),
                Destination::Region(region) => self.array_chunk(builder, region, chunk, address, stored),
            });
            done += usize::from(chunk.lanes);
        }
        if stored.is_some() {
            return builder.nothing();
        }
        if self.is_tied && destination == Destination::Global {
            wide_loads::tie(builder, self.args[0], &mut loaded);
        }
        let lanes = builder.regroup(&loaded, ty.lane());
        builder.vector(&lanes)
    }

    fn atomic(&self, builder: &mut Builder<'_>, destination: Destination) -> Value {
        let ty = self.access.ty;
        let mut args = Values::from_slice(self.args);
        let primitive = match destination {
            Destination::Global => {
                args[0] = builder.cast(Cast::Bits, args[0], Type::pointer(Space::Global));
                Primitive::Atomic
            }
            Destination::Region(region) => {
                args[0] = builder.scale_down(args[0], ty.bytes().ilog2());
                Primitive::AtomicElement { array: self.regions.array(region, ty) as u32 }
            }
        };
        builder.call(primitive, ty, &args)
    }

    /// Stores the lanes of a chunk, or returns them if there are none to store.
    fn array_chunk(
        &self,
        builder: &mut Builder<'_>,
        region: usize,
        chunk: Type,
        address: Value,
        stored: Option<&[Value]>,
    ) -> Values {
        let index = self.regions.array(region, chunk);
        let array = &self.regions.arrays[index];
        let is_shared = array.storage != Storage::Private;
        let elements = Elements {
            array: index as u32,
            ty: array.element,
            volatile: self.access.memory.volatile && is_shared,
            is_shared,
        };
        if chunk.bits() >= elements.ty.bits() {
            return elements.whole(builder, chunk, address, stored);
        }
        let access_lane = |lane: u8| {
            let address = builder.int_by(IntOp::Add, address, (u32::from(lane) * chunk.lane().bytes()).into());
            elements.part(builder, chunk.lane(), address, stored.map(|lanes| lanes[usize::from(lane)]))
        };
        (0..chunk.lanes).filter_map(access_lane).collect()
    }
}

fn global_chunk(
    builder: &mut Builder<'_>,
    memory: Memory,
    ty: Type,
    address: Value,
    stored: Option<&[Value]>,
) -> Values {
    let pointer = builder.cast(Cast::Bits, address, Type::pointer(Space::Global));
    let Some(lanes) = stored else {
        let value = builder.load(memory, ty, pointer);
        return builder.lanes(value);
    };
    let value = builder.vector(lanes);
    builder.store(memory, pointer, value);
    Values::new()
}

/// The elements of one array.
struct Elements {
    array: u32,
    ty: Type,
    volatile: bool,
    is_shared: bool,
}

impl Elements {
    fn load(&self, builder: &mut Builder<'_>, index: Value) -> Value {
        builder.call(Primitive::LoadElement { array: self.array, volatile: self.volatile }, self.ty, &[index])
    }

    fn store(&self, builder: &mut Builder<'_>, index: Value, value: Value) {
        builder.call(
            Primitive::StoreElement { array: self.array, volatile: self.volatile },
            Type::VOID,
            &[index, value],
        );
    }

    /// Accesses a chunk that covers one element or several.
    fn whole(&self, builder: &mut Builder<'_>, chunk: Type, address: Value, stored: Option<&[Value]>) -> Values {
        let first = builder.scale_down(address, self.ty.bytes().ilog2());
        let stored = stored.map(|lanes| builder.regroup(lanes, self.ty.lane()));
        let mut loaded = Values::new();
        for step in 0..(chunk.bytes() / self.ty.bytes()) as usize {
            let index = builder.int_by(IntOp::Add, first, step as u64);
            if let Some(lanes) = &stored {
                let count = usize::from(self.ty.lanes);
                let value = builder.vector(&lanes[step * count..][..count]);
                self.store(builder, index, value);
            } else {
                let value = self.load(builder, index);
                loaded.extend(builder.lanes(value));
            }
        }
        if stored.is_some() { loaded } else { builder.regroup(&loaded, chunk.lane()) }
    }

    /// Accesses a scalar that is part of one integer element.
    fn part(&self, builder: &mut Builder<'_>, ty: Type, address: Value, stored: Option<Value>) -> Option<Value> {
        let offset = builder.cast(Cast::Trunc, address, Type::I32);
        let index = builder.int_by(IntOp::LShr, offset, self.ty.bytes().ilog2().into());
        let byte = builder.int_by(IntOp::And, offset, (self.ty.bytes() - 1).into());
        let bit = builder.int_by(IntOp::Shl, byte, 3);
        let shift = builder.resize(Cast::ZExt, bit, self.ty);
        let Some(value) = stored else {
            let element = self.load(builder, index);
            let shifted = builder.int(IntOp::LShr, element, shift);
            return Some(builder.bits_at(shifted, 0, ty));
        };
        let int = builder.cast(Cast::Bits, value, int_like(ty));
        let [bits, mask] = [builder.cast(Cast::ZExt, int, self.ty), builder.constant(self.ty, ty.mask())]
            .map(|low| builder.int(IntOp::Shl, low, shift));
        let others = builder.int_by(IntOp::Xor, mask, u64::MAX);
        if self.is_shared {
            // Other work-items may be storing to the rest of the element.
            for (opcode, operand) in [(spirv::Op::AtomicAnd, others), (spirv::Op::AtomicOr, bits)] {
                builder.relaxed_atomic(Primitive::AtomicElement { array: self.array }, index, opcode, operand);
            }
        } else {
            let old = self.load(builder, index);
            let kept = builder.int(IntOp::And, old, others);
            let new = builder.int(IntOp::Or, kept, bits);
            self.store(builder, index, new);
        }
        None
    }
}
