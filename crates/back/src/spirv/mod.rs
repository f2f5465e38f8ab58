//! Writes lowered code as a Vulkan compute shader.

mod arithmetic;
mod flow;
mod images;
mod inputs;
mod memory;
mod sync;
mod writer;

use clutch_ir::abi::{Binding, Shader};
use clutch_ir::{Block, SecondaryMap, Target, Type, Value};
use rspirv::spirv::{self, AddressingModel, Capability, ExecutionMode, ExecutionModel, MemoryModel};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::build::Launch;
use crate::code::{Code, Op, Primitive};
use crate::lower::{Array, Lowered};
use crate::structure::structure;
use inputs::Inputs;
use writer::{Id, Writer, push, string};

/// The extensions that shaders use, each with its capabilities.
const EXTENSIONS: &[(&str, &[Capability])] = &[
    ("SPV_KHR_workgroup_memory_explicit_layout", &[Capability::WorkgroupMemoryExplicitLayoutKHR]),
    ("SPV_KHR_shader_clock", &[Capability::ShaderClockKHR]),
    ("SPV_EXT_shader_atomic_float_add", &[Capability::AtomicFloat32AddEXT, Capability::AtomicFloat64AddEXT]),
    ("SPV_EXT_shader_atomic_float_min_max", &[Capability::AtomicFloat32MinMaxEXT, Capability::AtomicFloat64MinMaxEXT]),
    ("SPV_KHR_fma", &[Capability::FMAKHR]),
];

struct Emitter<'a> {
    target: &'a Target,
    launch: Launch<'a>,
    code: &'a Code,
    arrays: &'a [Array],
    out: Writer,
    /// The id of the GLSL.std.450 instruction set.
    glsl: Id,
    /// The shader uses the Vulkan memory model.
    orders_memory: bool,
    inputs: Inputs,
    scopes: flow::Scopes,
    ids: SecondaryMap<Value, Id>,
    /// The variables that hold block parameters, and values that are used outside their scope.
    variables: SecondaryMap<Value, Option<Id>>,
    flags: SecondaryMap<Block, Option<Id>>,
    array_variables: FxHashMap<u32, Id>,
    /// The descriptors in the order of their binding numbers, each with its variable.
    bindings: Vec<(Binding, Id)>,
}

pub fn emit(target: &Target, launch: Launch<'_>, lowered: &Lowered) -> Result<Shader, Error> {
    let code = &lowered.code;
    let steps = structure(code)?;
    let mut out = Writer::default();
    let mut emitter = Emitter {
        target,
        launch,
        code,
        arrays: &lowered.arrays,
        glsl: out.id(),
        orders_memory: target.memory_model && sync::orders_global_memory(code, &steps),
        inputs: Inputs::new(&mut out, target, launch, code, &steps),
        out,
        scopes: flow::Scopes::default(),
        ids: SecondaryMap::new(),
        variables: SecondaryMap::new(),
        flags: SecondaryMap::new(),
        array_variables: FxHashMap::default(),
        bindings: Vec::new(),
    };
    emitter.function(&steps)?;
    let main = emitter.out.id();
    let preamble = emitter.preamble(main)?;
    Ok(Shader {
        spirv: emitter.out.finish(main, &preamble),
        inputs: emitter.inputs.layout,
        block_bytes: emitter.inputs.bytes,
        block_in_buffer: emitter.inputs.in_buffer,
        bindings: emitter.bindings.into_iter().map(|(binding, _)| binding).collect(),
        follows_stored_pointers: lowered.follows_stored_pointers,
    })
}

fn lacking(feature: &str) -> Error {
    Error(format!("it uses {feature}, which this device lacks"))
}

impl Emitter<'_> {
    /// Writes an instruction, and returns its result. One that has none gives 0.
    fn inst(&mut self, value: Value) -> Result<Id, Error> {
        let code = self.code;
        let (op, ty, args) = (code.values[value].op, code.values[value].ty, &code.values[value].args[..]);
        match op {
            Op::Load(_) | Op::Store(_) => Ok(self.access(op, ty, args)),
            Op::Call(primitive) => self.primitive(primitive, ty, args),
            _ => Ok(self.arithmetic(op, ty, args)),
        }
    }

    fn primitive(&mut self, primitive: Primitive, ty: Type, args: &[Value]) -> Result<Id, Error> {
        use Primitive::*;
        let needs_sub_groups = matches!(
            primitive,
            SubGroupReduce
                | SubGroupShuffle
                | SubGroupBallot
                | BuiltIn(
                    spirv::BuiltIn::SubgroupId
                        | spirv::BuiltIn::SubgroupLocalInvocationId
                        | spirv::BuiltIn::NumSubgroups,
                    _
                )
        );
        match primitive {
            _ if needs_sub_groups && self.target.sub_groups.is_none() => Err(lacking("sub-groups")),
            Input(input, offset) => Ok(self.inputs.read(&mut self.out, input, offset, ty)),
            BuiltIn(built_in, lane) => Ok(self.inputs.built_in(&mut self.out, built_in, lane)),
            Specialized(constant) => Ok(self.inputs.specialized(&mut self.out, constant)),
            LoadElement { .. } | StoreElement { .. } => Ok(self.access(Op::Call(primitive), ty, args)),
            Glsl | Spirv => self.by_number(primitive, ty, args),
            Atomic | AtomicElement { .. } => self.atomic(primitive, ty, args),
            Clock => self.clock(args[0]),
            Barrier | Fence => Ok(self.barrier(primitive, args)),
            SubGroupReduce | SubGroupShuffle | SubGroupBallot => self.sub_group(primitive, ty, args),
            ImageOrder | ImageChannelType | ImageSamples | ImageLevels | ImageSize => Err(images::not_an_argument()),
            ImageRead | ImageSample | ImageWrite => self.image(primitive, ty, args),
            Fact | WorkItem | Space | Scratch | Lock | PrintfBuffer | ProgramData | Handle | LocalArg(_)
            | Function(_) => Err(Error(format!("the primitive {primitive:?} is given a bad argument"))),
        }
    }

    /// An argument that must be a constant.
    fn literal(&self, value: Value) -> Result<u32, Error> {
        self.code.bits(value).map(|bits| bits as u32).ok_or_else(|| Error("an operand must be a constant".to_owned()))
    }

    /// An argument that must be one of these opcodes.
    fn opcode(&self, value: Value, range: std::ops::RangeInclusive<spirv::Op>) -> Result<spirv::Op, Error> {
        let number = self.literal(value)?;
        let opcode = spirv::Op::from_u32(number).filter(|opcode| range.contains(opcode));
        opcode.ok_or_else(|| Error(format!("a primitive is given the opcode {number}")))
    }

    fn preamble(&mut self, main: Id) -> Result<Vec<u32>, Error> {
        let (out, target) = (&mut self.out, self.target);
        let optional = [
            (Capability::Float16, target.fp16, "half"),
            (Capability::Float64, target.fp64, "double"),
            (Capability::Int64Atomics, target.int64_atomics, "64-bit atomics"),
        ];
        if let Some((.., name)) = optional.iter().find(|&&(capability, has, _)| !has && out.requires(capability)) {
            return Err(lacking(name));
        }
        out.require(Capability::Shader);
        out.require(Capability::PhysicalStorageBufferAddresses);
        let mut words = Vec::new();
        for (name, capabilities) in EXTENSIONS {
            if capabilities.iter().any(|&capability| out.requires(capability)) {
                push(&mut words, spirv::Op::Extension, &[&string(name)]);
            }
        }
        push(&mut words, spirv::Op::ExtInstImport, &[&[self.glsl], &string("GLSL.std.450")]);
        let model = if self.orders_memory {
            out.require(Capability::VulkanMemoryModel);
            out.require(Capability::VulkanMemoryModelDeviceScope);
            MemoryModel::Vulkan
        } else {
            MemoryModel::GLSL450
        };
        push(&mut words, spirv::Op::MemoryModel, &[&[AddressingModel::PhysicalStorageBuffer64 as u32, model as u32]]);
        push(
            &mut words,
            spirv::Op::EntryPoint,
            &[&[ExecutionModel::GLCompute as u32, main], &string("main"), &out.interface],
        );
        let float_controls = [
            (
                target.preserves_special_floats,
                Capability::SignedZeroInfNanPreserve,
                ExecutionMode::SignedZeroInfNanPreserve,
            ),
            (target.preserves_denormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
            (target.rounds_to_even, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
        ];
        for (widths, capability, mode) in float_controls {
            for (_, bits) in widths.into_iter().zip([16, 32, 64]).filter(|&(is_supported, _)| is_supported) {
                out.require(capability);
                push(&mut words, spirv::Op::ExecutionMode, &[&[main, mode as u32, bits]]);
            }
        }
        Ok(words)
    }
}
