//! Writes barriers, atomics, clocks and sub-group operations.

use clutch_ir::{Type, Value};
use rspirv::spirv::{Capability, GroupOperation, MemorySemantics, Op as Spv, Scope};

use super::flow::insts;
use super::memory::global_pointer;
use super::writer::Id;
use super::{Emitter, lacking};
use crate::Error;
use crate::code::{CLK_LOCAL_MEM_FENCE, Code, Op, Primitive, memory_order, memory_scope};
use crate::structure::Step;

const CLK_GLOBAL_MEM_FENCE: u64 = 2;
const CLK_IMAGE_MEM_FENCE: u64 = 4;

/// Whether work-items may talk through plain accesses to global memory or images. Only the Vulkan memory model
/// promises that this works, while the older one leaves the driver freer with all other kernels.
pub fn orders_global_memory(code: &Code, steps: &[Step]) -> bool {
    let is_beyond_local = |flags: Value| code.bits(flags).is_none_or(|flags| flags & !CLK_LOCAL_MEM_FENCE != 0);
    insts(code, steps).map(|value| &code.values[value]).any(|inst| match inst.op {
        Op::Load(memory) | Op::Store(memory) => memory.volatile,
        Op::Call(Primitive::Barrier) => is_beyond_local(inst.args[1]),
        Op::Call(Primitive::Fence) => is_beyond_local(inst.args[0]),
        Op::Call(Primitive::Atomic | Primitive::AtomicElement { .. }) => {
            code.bits(inst.args[4]) != Some(memory_order::RELAXED)
        }
        _ => false,
    })
}

/// Which ways an operation orders other accesses.
#[derive(Clone, Copy)]
struct Order {
    acquire: bool,
    release: bool,
}

const BOTH: Order = Order { acquire: true, release: true };

impl Order {
    fn new(order: Option<u64>) -> Order {
        Order {
            acquire: !matches!(order, Some(memory_order::RELAXED | memory_order::RELEASE)),
            release: !matches!(order, Some(memory_order::RELAXED | memory_order::ACQUIRE)),
        }
    }
}

impl Emitter<'_> {
    /// A driver that runs a fence as a barrier loses the work of items that pass more fences than others. Its
    /// sub-groups run in lockstep, and lowering has put atomics where more order is needed.
    fn avoids_fences(&self) -> bool {
        self.target.waits_at_fences
    }

    fn scope(&mut self, scope: Value) -> Id {
        let scope = match self.code.bits(scope) {
            // The work-items of one of the application's groups may lie in several of Vulkan's.
            _ if self.launch.variant.guarded => Scope::Device,
            Some(memory_scope::SUB_GROUP) => Scope::Subgroup,
            // Vulkan lets nothing be ordered within one invocation's scope.
            Some(memory_scope::WORK_ITEM | memory_scope::WORK_GROUP) => Scope::Workgroup,
            _ => Scope::Device,
        };
        self.out.word(scope as u32)
    }

    /// Returns nothing if nothing is ordered.
    fn semantics(&self, order: Order, flags: u64) -> Option<u32> {
        let mut storage = MemorySemantics::RELAXED;
        storage.set(MemorySemantics::WORKGROUP_MEMORY, flags & CLK_LOCAL_MEM_FENCE != 0);
        storage.set(MemorySemantics::UNIFORM_MEMORY, flags & CLK_GLOBAL_MEM_FENCE != 0);
        storage.set(MemorySemantics::IMAGE_MEMORY, flags & CLK_IMAGE_MEM_FENCE != 0);
        let mut semantics = match (order.acquire, order.release) {
            (true, true) => MemorySemantics::ACQUIRE_RELEASE,
            (true, false) => MemorySemantics::ACQUIRE,
            (false, true) => MemorySemantics::RELEASE,
            (false, false) => return None,
        };
        semantics.set(MemorySemantics::MAKE_VISIBLE, self.orders_memory && order.acquire);
        semantics.set(MemorySemantics::MAKE_AVAILABLE, self.orders_memory && order.release);
        (!storage.is_empty()).then_some((semantics | storage).bits())
    }

    fn semantics_id(&mut self, order: Order, flags: u64) -> Id {
        self.out.word(self.semantics(order, flags).unwrap_or_default())
    }

    fn fence(&mut self, scope: Id, order: Order, flags: u64) {
        if let Some(semantics) = self.semantics(order, flags).filter(|_| !self.avoids_fences()) {
            let semantics = self.out.word(semantics);
            self.out.statement(Spv::MemoryBarrier, &[scope, semantics]);
        }
    }

    /// A `Barrier` or `Fence`.
    pub(super) fn barrier(&mut self, primitive: Primitive, args: &[Value]) -> Id {
        let [first, second] = [args[0], args[1]].map(|arg| self.code.bits(arg));
        let scope = self.scope(args[2]);
        if primitive == Primitive::Fence {
            self.fence(scope, Order::new(second), first.unwrap_or(u64::MAX));
        } else if first != Some(memory_scope::SUB_GROUP) || !self.avoids_fences() {
            let waiting = if first == Some(memory_scope::SUB_GROUP) { Scope::Subgroup } else { Scope::Workgroup };
            let operands = [self.out.word(waiting as u32), scope, self.semantics_id(BOTH, second.unwrap_or(u64::MAX))];
            self.out.statement(Spv::ControlBarrier, &operands);
        }
        0
    }

    pub(super) fn atomic(&mut self, primitive: Primitive, ty: Type, args: &[Value]) -> Result<Id, Error> {
        const FLAGS: u64 = CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE;
        let opcode = match ty.is_float() {
            true => self.float_update(primitive, ty, args[1])?,
            false => self.opcode(args[1], Spv::AtomicLoad..=Spv::AtomicXor)?,
        };
        if ty == Type::I64 {
            self.out.require(Capability::Int64Atomics);
        }
        let [place, value, comparator] = [args[0], args[2], args[3]].map(|arg| self.operand(arg));
        let (pointer, scope) = match primitive {
            Primitive::AtomicElement { array } => {
                (self.element_pointer(array, place), self.out.word(Scope::Workgroup as u32))
            }
            _ => (global_pointer(&mut self.out, ty, place), self.scope(args[5])),
        };
        let stated = self.code.bits(args[4]);
        if stated.is_none_or(|order| order > memory_order::ACQ_REL) {
            // Vulkan has no sequential consistency, but a full fence before each such operation gives it.
            self.fence(scope, BOTH, FLAGS);
        }
        let order = Order::new(if self.avoids_fences() { Some(memory_order::RELAXED) } else { stated });
        let [both, reading, writing] = [order, Order { release: false, ..order }, Order { acquire: false, ..order }]
            .map(|order| self.semantics_id(order, FLAGS));
        Ok(match opcode {
            Spv::AtomicLoad => self.out.value(opcode, ty, &[pointer, scope, reading]),
            Spv::AtomicStore => {
                self.out.statement(opcode, &[pointer, scope, writing, value]);
                value
            }
            Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak => {
                self.out.value(Spv::AtomicCompareExchange, ty, &[pointer, scope, both, reading, value, comparator])
            }
            Spv::AtomicIIncrement | Spv::AtomicIDecrement => self.out.value(opcode, ty, &[pointer, scope, both]),
            _ => self.out.value(opcode, ty, &[pointer, scope, both, value]),
        })
    }

    /// The instruction of an atomic on a float, whose capability the shader now needs.
    fn float_update(&mut self, primitive: Primitive, ty: Type, opcode: Value) -> Result<Spv, Error> {
        let (width, place) = (usize::from(ty == Type::F64), usize::from(primitive != Primitive::Atomic));
        let offered = self.target.float_atomics[width];
        let (opcode, is_offered, capabilities) = match self.opcode(opcode, Spv::AtomicFMinEXT..=Spv::AtomicFMaxEXT) {
            Ok(opcode) => {
                (opcode, offered.min_max, [Capability::AtomicFloat32MinMaxEXT, Capability::AtomicFloat64MinMaxEXT])
            }
            Err(_) => (
                self.opcode(opcode, Spv::AtomicFAddEXT..=Spv::AtomicFAddEXT)?,
                offered.add,
                [Capability::AtomicFloat32AddEXT, Capability::AtomicFloat64AddEXT],
            ),
        };
        self.out.require(capabilities[width]);
        is_offered[place].then_some(opcode).ok_or_else(|| lacking("an atomic instruction for floats"))
    }

    /// Vulkan has no clock for a work-group, and the device's serves.
    pub(super) fn clock(&mut self, scope: Value) -> Result<Id, Error> {
        let scope = match self.code.bits(scope) {
            Some(memory_scope::SUB_GROUP) if self.target.sub_group_clock => Scope::Subgroup,
            _ if self.target.device_clock => Scope::Device,
            _ => return Err(lacking("a clock of that scope")),
        };
        self.out.require(Capability::ShaderClockKHR);
        let scope = self.out.word(scope as u32);
        Ok(self.out.value(Spv::ReadClockKHR, Type::I64, &[scope]))
    }

    pub(super) fn sub_group(&mut self, primitive: Primitive, ty: Type, args: &[Value]) -> Result<Id, Error> {
        let mut operands = vec![self.out.word(Scope::Subgroup as u32)];
        let (opcode, capability) = match primitive {
            Primitive::SubGroupReduce => {
                let operation = self.literal(args[1])?;
                operands.extend([operation, self.operand(args[2])]);
                let capability = if operation == GroupOperation::ClusteredReduce as u32 {
                    operands.push(self.out.word(self.literal(args[3])?));
                    Capability::GroupNonUniformClustered
                } else {
                    Capability::GroupNonUniformArithmetic
                };
                (self.opcode(args[0], Spv::GroupNonUniformIAdd..=Spv::GroupNonUniformLogicalXor)?, capability)
            }
            Primitive::SubGroupShuffle => {
                operands.extend(self.operands(&args[1..]));
                match self.opcode(args[0], Spv::GroupNonUniformShuffle..=Spv::GroupNonUniformShuffleDown)? {
                    opcode @ (Spv::GroupNonUniformShuffle | Spv::GroupNonUniformShuffleXor) => {
                        (opcode, Capability::GroupNonUniformShuffle)
                    }
                    opcode => (opcode, Capability::GroupNonUniformShuffleRelative),
                }
            }
            _ => {
                operands.push(self.operand(args[0]));
                (Spv::GroupNonUniformBallot, Capability::GroupNonUniformBallot)
            }
        };
        self.out.require(Capability::GroupNonUniform);
        self.out.require(capability);
        Ok(self.out.value(opcode, ty, &operands))
    }
}
