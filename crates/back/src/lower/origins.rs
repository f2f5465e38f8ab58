//! Finds what each pointer may point into.
//!
//! Private and local objects that one pointer may point into form a class, and will share an array. A pointer that is
//! stored or made an integer escapes; one that is loaded or made from an integer may point into any escaped object.

use clutch_ir::{Block, Cast, Cfg, GlobalId, SecondaryMap, Slot, Space, Value};
use rustc_hash::FxHashMap;

use crate::code::{Code, Inst, Op, Primitive};

/// Something in private or local memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    Slot(Slot),
    Variable(GlobalId),
    LocalArg(u32),
    Scratch,
    Lock,
}

impl Object {
    /// The object whose address an instruction gives.
    pub fn of(inst: &Inst) -> Option<Object> {
        match inst.op {
            Op::Slot(slot) => Some(Object::Slot(slot)),
            Op::Global(id) if inst.ty.space() == Some(Space::Local) => Some(Object::Variable(id)),
            Op::Call(Primitive::LocalArg(index)) => Some(Object::LocalArg(index)),
            Op::Call(Primitive::Scratch) => Some(Object::Scratch),
            Op::Call(Primitive::Lock) => Some(Object::Lock),
            _ => None,
        }
    }
}

/// A node in the union-find forest of objects.
pub type Class = usize;

pub const ESCAPED_LOCAL: Class = 0;
const ESCAPED_PRIVATE: Class = 1;

/// The default is the origin of null.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Origin {
    /// Global or constant memory.
    pub global: bool,
    /// Global memory that may be neither an argument's nor the program's.
    pub stored: bool,
    pub local: Option<Class>,
    pub private: Option<Class>,
}

const GLOBAL: Origin = Origin { global: true, stored: false, local: None, private: None };
const UNKNOWN: Origin =
    Origin { global: true, stored: true, local: Some(ESCAPED_LOCAL), private: Some(ESCAPED_PRIVATE) };

impl Origin {
    fn within(self, space: Space) -> Origin {
        match space {
            Space::Generic => self,
            Space::Global | Space::Constant => Origin { local: None, private: None, ..self },
            Space::Local => Origin { local: self.local, ..Origin::default() },
            Space::Private => Origin { private: self.private, ..Origin::default() },
        }
    }
}

pub struct Origins {
    pub of: SecondaryMap<Value, Origin>,
    /// In the order of their first use.
    pub objects: Vec<(Object, Class)>,
    classes: FxHashMap<Object, Class>,
    parents: Vec<Class>,
}

impl Origins {
    pub fn new(code: &Code, cfg: &Cfg) -> Origins {
        let mut origins = Origins {
            of: SecondaryMap::new(),
            objects: Vec::new(),
            classes: FxHashMap::default(),
            parents: vec![ESCAPED_LOCAL, ESCAPED_PRIVATE],
        };
        while cfg.order.iter().fold(false, |changed, &block| origins.visit(code, block) | changed) {}
        origins
    }

    /// The class that stands for all that were merged with this one.
    pub fn root(&mut self, mut class: Class) -> Class {
        while self.parents[class] != class {
            self.parents[class] = self.parents[self.parents[class]];
            class = self.parents[class];
        }
        class
    }

    pub fn unite(&mut self, a: Option<Class>, b: Option<Class>) -> Option<Class> {
        if let (Some(a), Some(b)) = (a, b) {
            let (a, b) = (self.root(a), self.root(b));
            self.parents[a.max(b)] = a.min(b);
        }
        a.or(b)
    }

    fn merge(&mut self, a: Origin, b: Origin) -> Origin {
        let (local, private) = (self.unite(a.local, b.local), self.unite(a.private, b.private));
        Origin { global: a.global || b.global, stored: a.stored || b.stored, local, private }
    }

    /// Returns whether the origin of a block parameter grew.
    fn visit(&mut self, code: &Code, block: Block) -> bool {
        for &value in &code.blocks[block].insts {
            let inst = &code.values[value];
            let derives = inst.ty.is_pointer() && matches!(inst.op, Op::Offset | Op::Select | Op::Cast(Cast::Bits));
            let harmless = match inst.op {
                Op::Load(_) | Op::Store(_) | Op::Call(Primitive::Atomic | Primitive::Space) => 1,
                Op::IntTest(_) => 2,
                _ => 0,
            };
            let mut derived = None;
            for (index, &arg) in inst.args.iter().enumerate().filter(|&(_, &arg)| code.ty(arg).is_pointer()) {
                let origin = self.used(code, arg);
                if derives && inst.op == Op::Offset && code.bits(arg) == Some(0) {
                    // An offset from null is how some code spells an integer's cast to a pointer.
                    derived = Some(inst.ty.space().map_or(UNKNOWN, |space| UNKNOWN.within(space)));
                } else if derives {
                    derived = Some(self.merge(derived.unwrap_or_default(), origin));
                } else if index >= harmless {
                    self.merge(origin, UNKNOWN);
                }
            }
            if let Some(space) = inst.ty.space() {
                self.of[value] = match derived {
                    // A private pointer may have been cast from a constant table.
                    Some(origin) if space == Space::Private => Origin { local: None, ..origin },
                    _ => derived.unwrap_or_else(|| self.source(inst)).within(space),
                };
            }
        }
        let mut grew = false;
        for edge in code.blocks[block].terminator.edges() {
            let pairs = code.blocks[edge.block].params.iter().zip(&edge.args);
            for (&param, &arg) in pairs.filter(|&(&param, _)| code.ty(param).is_pointer()) {
                let origin = self.used(code, arg);
                let merged = self.merge(self.of[param], origin);
                grew |= std::mem::replace(&mut self.of[param], merged) != merged;
            }
        }
        grew
    }

    /// Constants lie in no block, so they get their origin when they are used.
    fn used(&mut self, code: &Code, pointer: Value) -> Origin {
        let inst = &code.values[pointer];
        if let Some(space) = inst.ty.space().filter(|_| inst.op.is_constant()) {
            self.of[pointer] = self.source(inst).within(space);
        }
        self.of[pointer]
    }

    /// The origin of a pointer that does not come from another.
    fn source(&mut self, inst: &Inst) -> Origin {
        if let Some(object) = Object::of(inst) {
            let class = *self.classes.entry(object).or_insert_with(|| {
                self.objects.push((object, self.parents.len()));
                self.parents.push(self.parents.len());
                self.parents.len() - 1
            });
            return Origin { local: Some(class), private: Some(class), ..Origin::default() };
        }
        match inst.op {
            Op::Undef | Op::Const(0) => Origin::default(),
            Op::Global(_) | Op::Call(Primitive::Input(..)) => GLOBAL,
            _ => UNKNOWN,
        }
    }
}
