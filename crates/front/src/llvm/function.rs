//! Reads a function's control flow, and finds the IR's value for each of LLVM's.

use std::collections::{HashMap, HashSet};

use clutch_ir::{self as ir, Body, Cast, Edge, FuncId, Op, Terminator, Type, Unroll};
use smallvec::smallvec;

use super::codes::{Opcode, ValueKind};
use super::handles::{Block, Module, Shape, Value};
use super::symbols::Symbols;
use super::{Result, types, unsupported};
use crate::builder::{Builder, Parts, Unit};

pub struct Reader<'a, 'm> {
    pub module: &'m Module,
    pub symbols: &'a mut Symbols<'m>,
    pub out: Builder<'a>,
    values: HashMap<Value<'m>, Parts>,
    blocks: HashMap<Block<'m>, ir::Block>,
    /// What the phis of the second block take from the first.
    arguments: HashMap<(Block<'m>, Block<'m>), Vec<(Value<'m>, Value<'m>)>>,
}

pub fn read<'m>(symbols: &mut Symbols<'m>, unit: &mut Unit, function: Value<'m>, id: FuncId) -> Result<Body> {
    let params = unit.module.functions[id].params.clone();
    let mut reader = Reader {
        module: symbols.module,
        symbols,
        out: Builder::new(unit, &params),
        values: HashMap::new(),
        blocks: HashMap::new(),
        arguments: HashMap::new(),
    };
    reader.parameters(function);
    // In this order every value but a phi's operand is defined before it is used.
    let order = reverse_postorder(function);
    for &block in &order {
        reader.declare_block(block)?;
    }
    let start = reader.blocks[&order[0]];
    for &block in &order {
        reader.out.block = reader.blocks[&block];
        for instruction in block.instructions() {
            reader.step(block, instruction)?;
        }
    }
    reader.out.block = reader.out.body.entry();
    reader.out.end(Terminator::Jump(start.into()));
    if function.is_noinline() {
        reader.out.body.set_noinline();
    }
    Ok(reader.out.body)
}

fn reverse_postorder(function: Value<'_>) -> Vec<Block<'_>> {
    let mut path: Vec<_> = function.blocks().take(1).map(|entry| (entry, entry.successors())).collect();
    let (mut seen, mut order) = (HashSet::new(), Vec::new());
    while let Some((block, successors)) = path.last_mut() {
        match successors.next_back() {
            Some(next) if seen.insert(next) => path.push((next, next.successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl<'m> Reader<'_, 'm> {
    fn parameters(&mut self, function: Value<'m>) {
        for (index, parameter) in function.parameters().enumerate() {
            let mut value = self.out.body.params()[index];
            // A kernel gets a copy from the back end too, but it may also be called as a function.
            if let Some((ty, align)) = function.by_value(index) {
                let align = align.unwrap_or_else(|| self.module.align_of(ty));
                value = self.out.private_copy(value, self.module.size_of(ty), align);
            }
            self.values.insert(parameter, smallvec![value]);
        }
    }

    fn declare_block(&mut self, block: Block<'m>) -> Result<()> {
        let id = self.out.body.add_block();
        self.blocks.insert(block, id);
        for phi in block.instructions().take_while(|instruction| instruction.opcode() == Opcode::Phi) {
            let params = self.part_types(phi.ty())?.into_iter().map(|ty| self.out.body.add_param(id, ty)).collect();
            self.values.insert(phi, params);
            for (from, value) in phi.incoming() {
                // A phi lists a block once for each edge from it.
                let arguments = self.arguments.entry((from, block)).or_default();
                if arguments.last().is_none_or(|&(last, _)| last != phi) {
                    arguments.push((phi, value));
                }
            }
        }
        Ok(())
    }

    fn step(&mut self, block: Block<'m>, instruction: Value<'m>) -> Result<()> {
        let terminator = match instruction.opcode() {
            Opcode::Phi => return Ok(()),
            Opcode::Unreachable => Terminator::Unreachable,
            Opcode::Return => Terminator::Return(instruction.operands().next().map(|v| self.single(v)).transpose()?),
            Opcode::Branch => match <[Edge; 2]>::try_from(self.edges(block, instruction)?) {
                Ok(edges) => Terminator::Branch { condition: self.single(instruction.operand(0))?, edges },
                Err(mut only) => Terminator::Jump(only.remove(0)),
            },
            Opcode::Switch => {
                let mut edges = self.edges(block, instruction)?;
                let (selector, cases) = if types::is_wide(instruction.operand(0).ty()) {
                    (self.wide_case(instruction, edges.len())?, (1..edges.len() as u64).collect())
                } else {
                    let cases = (1..edges.len()).map(|successor| instruction.case(successor).integer());
                    (self.single(instruction.operand(0))?, cases.collect())
                };
                edges.rotate_left(1);
                Terminator::Switch { selector, cases, edges }
            }
            _ => {
                let parts = self.instruction(instruction)?;
                self.values.insert(instruction, parts);
                return Ok(());
            }
        };
        self.out.end(terminator);
        Ok(())
    }

    fn edges(&mut self, from: Block<'m>, terminator: Value<'m>) -> Result<Vec<Edge>> {
        let unroll = self.unroll(terminator);
        let edge = |to: Block<'m>| {
            let mut edge = Edge::from(self.blocks[&to]);
            for (_, value) in self.arguments.get(&(from, to)).cloned().unwrap_or_default() {
                edge.args.extend(self.parts(value)?);
            }
            // Blocks are numbered in reverse postorder, so this is the edge back to the loop's header.
            if let Some(unroll) = unroll.filter(|_| edge.block <= self.blocks[&from]) {
                self.out.body.blocks[edge.block].unroll = unroll;
            }
            Ok(edge)
        };
        from.successors().map(edge).collect()
    }

    /// What is left of a `#pragma unroll` on the loop that `terminator` closes.
    fn unroll(&self, terminator: Value<'m>) -> Option<Unroll> {
        let properties = self.module.instruction_metadata(terminator, "llvm.loop")?;
        properties.iter().skip(1).find_map(|property| match &property.node_operands()?[..] {
            [name] if name.string() == "llvm.loop.unroll.disable" => Some(Unroll::Never),
            [name] if matches!(&*name.string(), "llvm.loop.unroll.enable" | "llvm.loop.unroll.full") => {
                Some(Unroll::Full)
            }
            [name, count] if name.string() == "llvm.loop.unroll.count" => Some(Unroll::By(count.integer() as u32)),
            _ => None,
        })
    }

    pub fn part_types(&self, ty: super::handles::Type<'m>) -> Result<Vec<Type>> {
        types::leaves(self.module, ty)?.into_iter().map(|(_, leaf)| types::single(leaf)).collect()
    }

    /// A value that has one part.
    pub fn single(&mut self, value: Value<'m>) -> Result<ir::Value> {
        match self.parts(value)?[..] {
            [only] => Ok(only),
            _ => unsupported(format_args!("arithmetic on a value of type {}", value.ty())),
        }
    }

    pub fn parts(&mut self, value: Value<'m>) -> Result<Parts> {
        if let Some(parts) = self.values.get(&value) {
            return Ok(parts.clone());
        }
        // The entry block holds nothing but what constants need, so they may be used anywhere.
        let entry = self.out.body.entry();
        let current = std::mem::replace(&mut self.out.block, entry);
        let parts = self.constant(value)?;
        self.out.block = current;
        self.values.insert(value, parts.clone());
        Ok(parts)
    }

    fn constant(&mut self, value: Value<'m>) -> Result<Parts> {
        let part = match value.kind() {
            ValueKind::Expression => return self.instruction(value),
            ValueKind::Undefined => {
                return Ok(self
                    .part_types(value.ty())?
                    .into_iter()
                    .map(|ty| self.out.detached(Op::Undef, ty))
                    .collect());
            }
            ValueKind::Zero => {
                return Ok(self.part_types(value.ty())?.into_iter().map(|ty| self.out.constant(ty, 0)).collect());
            }
            ValueKind::Int if types::is_wide(value.ty()) => {
                let halves = value.halves().map(|half| self.out.constant(Type::I64, half));
                self.out.vector(types::WIDE, &halves)
            }
            ValueKind::Int | ValueKind::Float if !matches!(value.ty().shape(), Shape::Vector(..)) => {
                self.out.constant(types::single(value.ty())?, self.symbols.bits(value)?)
            }
            ValueKind::Int | ValueKind::Float | ValueKind::Elements => {
                let mut parts = Parts::new();
                for element in (0..types::length(value.ty()) as u32).filter_map(|index| value.constant_element(index)) {
                    parts.extend(self.parts(element)?);
                }
                return self.join(value.ty(), parts);
            }
            ValueKind::Global => {
                let id = self.symbols.global(self.out.unit, value)?;
                let address = self.out.detached(Op::Global(id), Type::pointer(self.out.unit.module.globals[id].space));
                self.out.cast(Cast::Bits, address, types::single(value.ty())?)
            }
            ValueKind::Function => return unsupported(format_args!("a pointer to the function '{}'", value.name())),
            _ => return unsupported(format_args!("the value {value}")),
        };
        Ok(smallvec![part])
    }

    /// A value of an aggregate or vector type, from the parts of its elements.
    pub fn join(&mut self, ty: super::handles::Type<'m>, elements: Parts) -> Result<Parts> {
        if types::is_split(ty) { Ok(elements) } else { Ok(smallvec![self.out.vector(types::single(ty)?, &elements)]) }
    }
}
