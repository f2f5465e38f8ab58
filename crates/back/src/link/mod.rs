//! Joins a program to the built-in library: finds what each call calls, and reports what cannot be compiled.

mod library;
mod mangling;

use std::collections::BTreeSet;
use std::sync::Arc;

use clutch_ir::primitives::Query;
use clutch_ir::{Body, FuncId, Function, GlobalId, Inst, Module, Op, Target, Type};
use rspirv::spirv;
use rustc_hash::{FxHashMap, FxHashSet};

pub use library::{Builtin, Library, Operator};

use crate::Error;
use crate::code::{Grouping, Primitive, Symbol, Unit};
use crate::variables::Variables;

/// A function that some kernel or constructor reaches.
#[derive(Default)]
pub struct Node {
    /// The body, if it had to be decoded from the library.
    decoded: Option<Body>,
    /// What each declaration that it calls stands for.
    pub builtins: FxHashMap<FuncId, Builtin>,
    /// The library function that stands in for each operator.
    pub operators: FxHashMap<Operator, FuncId>,
    pub callees: BTreeSet<Symbol>,
    pub variables: BTreeSet<(Unit, GlobalId)>,
    pub uses_scratch: bool,
    pub has_atomics_or_fences: bool,
    pub has_int64_atomics: bool,
    pub has_atomic_exchanges: bool,
    pub grouping: Grouping,
}

pub struct Linked {
    program: Arc<Module>,
    library: &'static Library,
    nodes: FxHashMap<Symbol, Node>,
}

/// The constants of a body, and the instructions that lie in its blocks.
fn instructions(body: &Body) -> impl Iterator<Item = &Inst> {
    let placed = body.blocks.values().flat_map(|block| &block.insts).map(|&value| &body.values[value]);
    body.values.values().filter(|inst| inst.op.is_constant()).chain(placed)
}

impl Node {
    fn is_atomic_exchange(&self, body: &Body, inst: &Inst) -> bool {
        let exchanges = spirv::Op::AtomicExchange as u64..=spirv::Op::AtomicCompareExchangeWeak as u64;
        matches!(inst.op, Op::Call(callee) if matches!(self.builtins.get(&callee), Some(Builtin::Primitive(Primitive::Atomic))))
            && body.bits(inst.args[1]).is_some_and(|opcode| exchanges.contains(&opcode))
    }

    /// How much an instruction of the function sees of the grouping of work-items, if it is a primitive.
    pub fn grouping_of(&self, body: &Body, inst: &Inst) -> Grouping {
        use Primitive::*;
        let Op::Call(callee) = inst.op else { return Grouping::Unseen };
        match self.builtins.get(&callee) {
            Some(Builtin::Primitive(WorkItem)) => {
                body.bits(inst.args[0]).and_then(Query::from_number).map_or(Grouping::SubGroups, Grouping::of_query)
            }
            Some(Builtin::Primitive(Barrier)) => Grouping::WorkGroups,
            Some(Builtin::Primitive(SubGroupReduce | SubGroupShuffle | SubGroupBallot)) => Grouping::SubGroups,
            _ => Grouping::Unseen,
        }
    }
}

impl Linked {
    pub fn new(program: Arc<Module>, library: &'static Library, target: &Target) -> Result<(Self, Variables), Error> {
        let mut linked = Linked { program, library, nodes: FxHashMap::default() };
        let mut errors = BTreeSet::new();
        let mut pending = linked.roots();
        while let Some(symbol) = pending.pop() {
            if !linked.nodes.contains_key(&symbol) {
                let node = linked.visit(symbol, target, &mut errors)?;
                pending.extend(&node.callees);
                linked.nodes.insert(symbol, node);
            }
        }
        errors.extend(linked.callees_first(&linked.roots()).err().map(|error| error.0));
        if !errors.is_empty() {
            return Err(Error(Vec::from_iter(errors).join("\n")));
        }
        let used: BTreeSet<_> = linked.nodes.values().flat_map(|node| &node.variables).copied().collect();
        let variables = Variables::new(&linked.program, &library.archive.module, used.into_iter().collect())?;
        Ok((linked, variables))
    }

    pub fn kernels(&self) -> impl Iterator<Item = Symbol> {
        let kernels = self.program.functions.iter().filter(|(_, f)| f.kernel.is_some() && f.body.is_some());
        kernels.map(|(id, _)| (Unit::Program, id))
    }

    pub fn constructors(&self) -> impl Iterator<Item = Symbol> {
        let defined = self.program.constructors.iter().filter(|&&id| self.program.functions[id].body.is_some());
        defined.map(|&id| (Unit::Program, id))
    }

    fn roots(&self) -> Vec<Symbol> {
        self.kernels().chain(self.constructors()).collect()
    }

    pub fn function(&self, (unit, id): Symbol) -> &Function {
        match unit {
            Unit::Program => &self.program.functions[id],
            Unit::Library => &self.library.archive.module.functions[id],
        }
    }

    pub fn node(&self, symbol: Symbol) -> &Node {
        &self.nodes[&symbol]
    }

    pub fn body(&self, symbol: Symbol) -> &Body {
        self.node(symbol).decoded.as_ref().or(self.function(symbol).body.as_ref()).expect("a node has a body")
    }

    fn name(&self, symbol: Symbol) -> &str {
        mangling::split(&self.function(symbol).name).0
    }

    fn visit(&self, symbol: Symbol, target: &Target, errors: &mut BTreeSet<String>) -> Result<Node, Error> {
        let (unit, id) = symbol;
        let function = self.function(symbol);
        let archive = &self.library.archive;
        let decoded = (unit == Unit::Library).then(|| archive.body(id)).transpose().map_err(Library::damaged)?;
        let mut node = Node::default();
        let mut seen = FxHashSet::default();
        let body = decoded.as_ref().or(function.body.as_ref()).expect("only definitions are visited");
        for inst in instructions(body) {
            match inst.op {
                Op::Global(variable) => _ = node.variables.insert((unit, variable)),
                Op::Call(callee) if seen.insert(callee) && !self.link_call(&mut node, function, (unit, callee)) => {
                    let (name, symbol) = (self.name((unit, callee)), &self.function((unit, callee)).name);
                    let detail = if name == symbol { String::new() } else { format!(" ({symbol})") };
                    errors.insert(format!("the function '{name}'{detail} is called but not defined"));
                }
                _ => {}
            }
            if let Some(operator) = Operator::of(body, inst).filter(|_| unit == Unit::Program)
                && !node.operators.contains_key(&operator)
                && let Some(definition) = self.library.operator(operator, function.math)
            {
                node.operators.insert(operator, definition);
                node.callees.insert((Unit::Library, definition));
            }
            let lacks = [(Type::F64, target.fp64, "double"), (Type::F16, target.fp16, "half")];
            if let (Unit::Program, Op::Float { .. }) = (unit, inst.op)
                && let Some((.., name)) = lacks.iter().find(|&&(ty, has, _)| ty == inst.ty.lane() && !has)
            {
                errors.insert(format!("'{}' computes with {name}, which this device lacks", self.name(symbol)));
            }
        }
        node.has_atomic_exchanges = instructions(body).any(|inst| node.is_atomic_exchange(body, inst));
        node.grouping = instructions(body).map(|inst| node.grouping_of(body, inst)).max().unwrap_or_default();
        Ok(Node { decoded, ..node })
    }

    /// Returns whether the callee exists.
    fn link_call(&self, node: &mut Node, caller: &Function, callee: Symbol) -> bool {
        let is_defined = match callee {
            (Unit::Program, _) => self.function(callee).body.is_some(),
            (Unit::Library, id) => self.library.archive.defines(id),
        };
        if is_defined {
            node.callees.insert(callee);
            return true;
        }
        let Some(builtin) = self.library.resolve(self.function(callee), caller.math) else { return false };
        match builtin {
            Builtin::Primitive(primitive) => {
                node.uses_scratch |= primitive == Primitive::Scratch;
                node.has_atomics_or_fences |= matches!(primitive, Primitive::Atomic | Primitive::Fence);
                node.has_int64_atomics |= primitive == Primitive::Atomic && self.function(callee).result.bits() == 64;
            }
            Builtin::Whole(function) | Builtin::Lanes { function, .. } => {
                node.callees.insert((Unit::Library, function));
            }
        }
        node.builtins.insert(callee.1, builtin);
        true
    }

    /// How much a function, with all that it calls, sees of the grouping of work-items.
    pub fn grouping(&self, symbol: Symbol) -> Result<Grouping, Error> {
        let all = self.callees_first(&[symbol])?;
        Ok(all.into_iter().map(|symbol| self.node(symbol).grouping).max().unwrap_or_default())
    }

    /// The roots and all that they call, each after its callees.
    pub fn callees_first(&self, roots: &[Symbol]) -> Result<Vec<Symbol>, Error> {
        let mut order = Vec::new();
        let mut is_open = FxHashMap::<Symbol, bool>::default();
        let mut stack: Vec<(Symbol, bool)> = roots.iter().map(|&root| (root, false)).collect();
        while let Some((symbol, is_leaving)) = stack.pop() {
            match is_open.get(&symbol) {
                _ if is_leaving => {
                    is_open.insert(symbol, false);
                    order.push(symbol);
                }
                Some(true) => {
                    return Err(Error(format!("'{}' is recursive, which OpenCL does not allow", self.name(symbol))));
                }
                None => {
                    is_open.insert(symbol, true);
                    stack.push((symbol, true));
                    stack.extend(self.node(symbol).callees.iter().map(|&callee| (callee, false)));
                }
                Some(false) => {}
            }
        }
        Ok(order)
    }
}
