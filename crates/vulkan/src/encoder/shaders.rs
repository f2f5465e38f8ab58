//! The shaders for what Vulkan's transfer commands do slowly or not at all. Each invocation handles one unit of memory.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Operand};
use rspirv::spirv::{self, Capability, Decoration, StorageClass, Word};

use crate::{Device, Pipeline, PipelineBuilder, PipelineSource, Result};

/// The least that every device has.
pub const GROUP_ITEMS: u32 = 128;

/// A program that reads only a result or two would lose more by building a pipeline than it gains.
const FEW_SMALL_COPIES: u64 = 2;

/// The push constants. The first is the number of units.
pub type Inputs = [u64; 9];

#[derive(Clone, Copy)]
pub enum Shader {
    /// Copies a box between buffers, in units of 1, 4 or 16 bytes. A GPU's copy engine takes a microsecond or so for
    /// each row, however short. The inputs are the count, the box's width in units and its height, and then for the
    /// source and for the target, the address and the two pitches.
    CopyRows { unit: u32 },
    /// Sets those bits of the third buffer in which the first two differ to the second's, in units of 4 bytes. The
    /// inputs are the count and the three addresses.
    Merge,
}

#[derive(Default)]
pub struct Shaders {
    pipelines: [OnceLock<Arc<Pipeline>>; 4],
    small_copies: AtomicU64,
}

impl Shaders {
    /// Returns whether the program makes enough of them to be worth a pipeline.
    pub fn count_small_copy(&self) -> bool {
        self.small_copies.fetch_add(1, Ordering::Relaxed) >= FEW_SMALL_COPIES
    }

    pub fn pipeline(&self, device: &Arc<Device>, shader: Shader) -> Result<Arc<Pipeline>> {
        let cell = match shader {
            Shader::CopyRows { unit } => &self.pipelines[unit.ilog(4) as usize],
            Shader::Merge => &self.pipelines[3],
        };
        if let Some(pipeline) = cell.get() {
            return Ok(pipeline.clone());
        }
        let spirv = match shader {
            Shader::CopyRows { unit } => build(unit, copy_rows),
            Shader::Merge => build(4, merge),
        };
        let spirv = spirv.expect("every instruction is within a block");
        let source = PipelineSource { spirv: &spirv, constants: &[GROUP_ITEMS, 1, 1], bindings: &[] };
        // SAFETY: these shaders need only what every device has, and have no descriptors.
        let mut builder = unsafe { PipelineBuilder::new(device, source) }?;
        let code = builder.compile()?;
        // SAFETY: the code is the builder's own.
        let pipeline = unsafe { builder.finish(&code) }?;
        Ok(cell.get_or_init(|| pipeline).clone())
    }
}

type Built<T> = std::result::Result<T, Error>;

fn copy_rows(body: &mut Body) -> Built<()> {
    let (word, id, [width, height]) = (body.word, body.id, [body.small_input(1)?, body.small_input(2)?]);
    let b = &mut body.builder;
    let (x, row) = (b.u_mod(word, None, id, width)?, b.u_div(word, None, id, width)?);
    let (y, z) = (b.u_mod(word, None, row, height)?, b.u_div(word, None, row, height)?);
    let mut pointer = |first: u32| {
        let steps = [(x, body.unit_size), (y, body.input(first + 1)?), (z, body.input(first + 2)?)];
        body.pointer(first, &steps)
    };
    let (source, target) = (pointer(3)?, pointer(6)?);
    let value = body.load(source)?;
    body.store(target, value)
}

fn merge(body: &mut Body) -> Built<()> {
    let steps = [(body.id, body.unit_size)];
    let [original, changed, target] = [body.pointer(1, &steps)?, body.pointer(2, &steps)?, body.pointer(3, &steps)?];
    let [original, changed, old] = [body.load(original)?, body.load(changed)?, body.load(target)?];
    let (b, word) = (&mut body.builder, body.word);
    let (mask, difference) = (b.bitwise_xor(word, None, original, changed)?, b.bitwise_xor(word, None, old, changed)?);
    let flipped = b.bitwise_and(word, None, mask, difference)?;
    let merged = b.bitwise_xor(word, None, old, flipped)?;
    body.store(target, merged)
}

/// The code for one unit, and the types and values that it starts from.
struct Body {
    builder: Builder,
    word: Word,
    long: Word,
    unit: Word,
    unit_bytes: u32,
    unit_size: Word,
    inputs: Word,
    id: Word,
}

impl Body {
    fn input(&mut self, index: u32) -> Built<Word> {
        self.builder.composite_extract(self.long, None, self.inputs, [index])
    }

    fn small_input(&mut self, index: u32) -> Built<Word> {
        let input = self.input(index)?;
        self.builder.u_convert(self.word, None, input)
    }

    /// The unit at the address in an input, plus each 32-bit coordinate times its pitch.
    fn pointer(&mut self, input: u32, steps: &[(Word, Word)]) -> Built<Word> {
        let mut address = self.input(input)?;
        let (b, long) = (&mut self.builder, self.long);
        for &(coordinate, pitch) in steps {
            let coordinate = b.u_convert(long, None, coordinate)?;
            let offset = b.i_mul(long, None, coordinate, pitch)?;
            address = b.i_add(long, None, address, offset)?;
        }
        let pointer = b.type_pointer(None, StorageClass::PhysicalStorageBuffer, self.unit);
        b.convert_u_to_ptr(pointer, None, address)
    }

    fn load(&mut self, pointer: Word) -> Built<Word> {
        let alignment = [Operand::LiteralBit32(self.unit_bytes)];
        self.builder.load(self.unit, None, pointer, Some(spirv::MemoryAccess::ALIGNED), alignment)
    }

    fn store(&mut self, pointer: Word, value: Word) -> Built<()> {
        self.builder.store(pointer, value, Some(spirv::MemoryAccess::ALIGNED), [Operand::LiteralBit32(self.unit_bytes)])
    }
}

/// A shader that runs `each_unit` in the invocations below the count.
fn build(unit_bytes: u32, each_unit: fn(&mut Body) -> Built<()>) -> Built<Vec<u32>> {
    let mut b = Builder::new();
    b.set_version(1, 5);
    for capability in [Capability::Shader, Capability::Int64, Capability::PhysicalStorageBufferAddresses] {
        b.capability(capability);
    }
    b.memory_model(spirv::AddressingModel::PhysicalStorageBuffer64, spirv::MemoryModel::GLSL450);
    let (void, boolean, word, long) = (b.type_void(), b.type_bool(), b.type_int(32, 0), b.type_int(64, 0));
    let unit = match unit_bytes {
        1 => {
            b.capability(Capability::StorageBuffer8BitAccess);
            b.type_int(8, 0)
        }
        4 => word,
        _ => b.type_vector(word, unit_bytes / 4),
    };

    let input_count = Inputs::default().len();
    let block = b.type_struct(vec![long; input_count]);
    b.decorate(block, Decoration::Block, []);
    for member in 0..input_count as u32 {
        b.member_decorate(block, member, Decoration::Offset, [Operand::LiteralBit32(member * 8)]);
    }
    let ids = b.type_vector(word, 3);
    let interface = [(StorageClass::PushConstant, block), (StorageClass::Input, ids)].map(|(class, ty)| {
        let pointer = b.type_pointer(None, class, ty);
        b.variable(pointer, None, class, None)
    });
    b.decorate(interface[1], Decoration::BuiltIn, [Operand::BuiltIn(spirv::BuiltIn::GlobalInvocationId)]);
    let (signature, unit_size) = (b.type_function(void, []), b.constant_bit64(long, unit_bytes.into()));

    let main = b.begin_function(void, None, spirv::FunctionControl::NONE, signature)?;
    b.begin_block(None)?;
    let (inputs, id) = (b.load(block, None, interface[0], None, [])?, b.load(ids, None, interface[1], None, [])?);
    let id = b.composite_extract(word, None, id, [0])?;
    let mut body = Body { builder: b, word, long, unit, unit_bytes, unit_size, inputs, id };
    let count = body.small_input(0)?;
    let b = &mut body.builder;
    let (is_inside, inside, end) = (b.u_less_than(boolean, None, id, count)?, b.id(), b.id());
    b.selection_merge(end, spirv::SelectionControl::NONE)?;
    b.branch_conditional(is_inside, inside, end, [])?;
    b.begin_block(Some(inside))?;
    each_unit(&mut body)?;

    let mut b = body.builder;
    b.branch(end)?;
    b.begin_block(Some(end))?;
    b.ret()?;
    b.end_function()?;
    b.entry_point(spirv::ExecutionModel::GLCompute, main, "main", interface);
    b.execution_mode(main, spirv::ExecutionMode::LocalSize, [GROUP_ITEMS, 1, 1]);
    Ok(b.module().assemble())
}
