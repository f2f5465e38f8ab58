//! Names and decorations.

use std::collections::HashMap;

use spirv::{Decoration, FunctionParameterAttribute, LinkageType, Op};

use super::Result;
use super::words::{self, Id, Inst, take_rest};

/// The decorations that change what a program does. The others are promises and hints.
const MEANINGFUL: [Decoration; 8] = [
    Decoration::Alignment,
    Decoration::BuiltIn,
    Decoration::CPacked,
    Decoration::FPRoundingMode,
    Decoration::FuncParamAttr,
    Decoration::LinkageAttributes,
    Decoration::SaturatedConversion,
    Decoration::SpecId,
];

#[derive(Default)]
pub struct Annotations<'w> {
    names: HashMap<Id, &'w [u32]>,
    decorations: HashMap<(Id, Decoration), &'w [u32]>,
}

impl<'w> Annotations<'w> {
    pub fn read(insts: &[Inst<'w>]) -> Result<Self> {
        let mut annotations = Annotations::default();
        for &inst in insts {
            annotations.add(inst).map_err(|cause| inst.blame(cause))?;
        }
        Ok(annotations)
    }

    fn add(&mut self, inst: Inst<'w>) -> Result<()> {
        match inst.op {
            Op::Name => {
                let ([id], name) = take_rest(inst.words)?;
                self.names.insert(id, name);
            }
            Op::Decorate => {
                let ([id, kind], operands) = take_rest(inst.words)?;
                // A parameter may have several attributes, and only this one matters.
                let matters =
                    kind != Decoration::FuncParamAttr as u32 || operands == [FunctionParameterAttribute::ByVal as u32];
                if let Some(&kind) = MEANINGFUL.iter().find(|&&known| known as u32 == kind && matters) {
                    self.decorations.insert((id, kind), operands);
                }
            }
            Op::GroupDecorate => {
                let ([group], targets) = take_rest(inst.words)?;
                for kind in MEANINGFUL {
                    if let Some(&operands) = self.decorations.get(&(group, kind)) {
                        self.decorations.extend(targets.iter().map(|&id| ((id, kind), operands)));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.decorations.contains_key(&(id, kind))
    }

    /// The first operand of a decoration.
    pub fn number(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decorations.get(&(id, kind))?.first().copied()
    }

    pub fn is_by_value(&self, parameter: Id) -> bool {
        self.has(parameter, Decoration::FuncParamAttr)
    }

    pub fn has_packed_structs(&self) -> bool {
        self.decorations.keys().any(|&(_, kind)| kind == Decoration::CPacked)
    }

    /// The name of a function or variable, and how other modules see it.
    pub fn symbol(&self, id: Id) -> (String, Option<LinkageType>) {
        match self.decorations.get(&(id, Decoration::LinkageAttributes)).and_then(|operands| operands.split_last()) {
            Some((&kind, name)) => (words::string(name), LinkageType::from_u32(kind)),
            None => (self.names.get(&id).map_or_else(|| format!("%{id}"), |name| words::string(name)), None),
        }
    }
}
