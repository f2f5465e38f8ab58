//! Reads OpenCL's flavour of SPIR-V, for `clCreateProgramWithIL`.
//!
//! Instructions that stand for built-in functions become calls of the library functions that OpenCL C would call. The
//! input is untrusted: the reader checks what it needs to go on, and the IR's verifier checks the rest.

mod annotations;
mod arithmetic;
mod composite;
mod declarations;
mod evaluate;
mod extended;
mod function;
mod group;
mod image;
mod integer;
mod memory;
mod module;
mod offer;
mod synchronization;
mod types;
mod words;

use std::collections::HashMap;

use clutch_ir::Target;
use spirv::{AddressingModel, Decoration, MemoryModel, Op};

use self::annotations::Annotations;
pub use self::offer::IlOffer;
use self::words::{Id, Inst, take};
use crate::{Binary, BinaryKind, Built, Failure, Options, il_versions, stack};

const HEADER_WORDS: usize = 5;

/// How deeply types and constants may nest. It is SPIR-V's own limit for structs.
const MAX_DEPTH: u32 = 255;

/// The error says what is wrong, without saying where.
type Result<T> = std::result::Result<T, String>;

/// A SPIR-V module.
#[derive(Clone, Debug)]
pub struct Il {
    /// The instructions, in the host's byte order.
    words: Vec<u32>,
    /// The size of each specialization constant, by its `SpecId`.
    constant_sizes: HashMap<u32, usize>,
}

impl Il {
    /// Checks the module's outline. A failure stands for `CL_INVALID_VALUE`.
    pub fn parse(bytes: &[u8]) -> std::result::Result<Il, Failure> {
        Il::outline(bytes).map_err(|cause| Failure::error(format_args!("invalid SPIR-V: {cause}")))
    }

    /// The size that a value for a specialization constant must have, if there is one with this id.
    pub fn constant_size(&self, id: u32) -> Option<usize> {
        self.constant_sizes.get(&id).copied()
    }

    /// Translates the module to an object. Of several values for one constant, the last counts.
    pub fn compile(
        &self,
        constants: &[(u32, Vec<u8>)],
        options: &Options,
        target: &Target,
    ) -> std::result::Result<Built, Failure> {
        let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let constants = constants.iter().map(|(id, bytes)| (*id, bits(bytes))).collect();
        let read = || {
            let module = words::split(&self.words).and_then(|insts| module::read(&insts, &constants, options, target));
            module.map_err(|cause| Failure::error(format_args!("cannot compile the SPIR-V: {cause}")))
        };
        Ok(Built { binary: Binary::new(BinaryKind::Object, stack::run(read)?)?, log: options.notes.clone() })
    }

    fn outline(bytes: &[u8]) -> Result<Il> {
        let (chunks, tail) = bytes.as_chunks();
        let is_swapped = chunks.first() == Some(&spirv::MAGIC_NUMBER.to_be_bytes());
        let mut all =
            chunks.iter().map(|&word| if is_swapped { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) });
        let [spirv::MAGIC_NUMBER, version, _, _, _] = all.by_ref().take(HEADER_WORDS).collect::<Vec<_>>()[..] else {
            return Err("it does not start with a SPIR-V header".into());
        };
        let (major, minor) = (version >> 16, version >> 8 & 0xff);
        if !il_versions().contains(&(major, minor)) {
            return Err(format!("version {major}.{minor} is not among those in CL_DEVICE_IL_VERSION"));
        }
        if !tail.is_empty() {
            return Err("its length is not a multiple of four bytes".into());
        }
        let words: Vec<u32> = all.collect();
        let insts = words::split(&words)?;
        let model = insts.iter().find(|inst| inst.op == Op::MemoryModel).ok_or("it has no OpMemoryModel")?;
        if take(model.words)? != [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32] {
            return Err("its memory model is not Physical64 OpenCL".into());
        }
        let count = |op| insts.iter().filter(|inst| inst.op == op).count();
        if count(Op::Function) != count(Op::FunctionEnd) {
            return Err("it ends inside a function".into());
        }
        Ok(Il { constant_sizes: constant_sizes(&insts)?, words })
    }
}

fn constant_sizes(insts: &[Inst<'_>]) -> Result<HashMap<u32, usize>> {
    let annotations = Annotations::read(insts)?;
    let (mut type_sizes, mut sizes) = (HashMap::<Id, usize>::new(), HashMap::new());
    for inst in insts {
        match (inst.op, inst.words) {
            (Op::TypeBool, &[id]) => drop(type_sizes.insert(id, 1)),
            (Op::TypeInt | Op::TypeFloat, &[id, bits, ..]) => drop(type_sizes.insert(id, bits as usize / 8)),
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, &[ty, id, ..]) => {
                sizes.extend(annotations.number(id, Decoration::SpecId).zip(type_sizes.get(&ty).copied()));
            }
            _ => {}
        }
    }
    Ok(sizes)
}
