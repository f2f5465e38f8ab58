//! What a module declares outside its functions.

use std::collections::HashMap;
use std::rc::Rc;

use clutch_ir::{FuncId, GlobalId};
use spirv::{BuiltIn, Decoration, Op};

use super::annotations::Annotations;
use super::types::{Ty, Types};
use super::words::Id;

/// A value that is declared outside functions.
pub enum Constant<'w> {
    /// A scalar, with any specialization applied.
    Bits(u64),
    Null,
    Undefined,
    Composite(&'w [Id]),
    /// An instruction and its operands.
    Computed(Op, &'w [u32]),
    Variable(GlobalId),
    BuiltIn(BuiltIn),
}

/// An extended instruction set.
pub enum Set {
    OpenCl,
    Debugging,
}

pub struct Callee {
    pub id: FuncId,
    pub result: Rc<Ty>,
    pub params: Vec<Rc<Ty>>,
}

/// All that the instructions of a function may refer to.
pub struct Declarations<'w> {
    pub annotations: Annotations<'w>,
    pub types: Types,
    pub constants: HashMap<Id, (Rc<Ty>, Constant<'w>)>,
    pub functions: HashMap<Id, Callee>,
    pub sets: HashMap<Id, Set>,
    pub has_packed_structs: bool,
}

impl Declarations<'_> {
    /// The alignment of the variable `id`, which holds a `ty`.
    pub fn alignment(&self, id: Id, ty: &Ty) -> u32 {
        self.annotations.number(id, Decoration::Alignment).unwrap_or(1).max(ty.align)
    }
}
