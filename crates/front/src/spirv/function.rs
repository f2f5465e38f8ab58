//! Reads a function's control flow and calls, and finds the IR's value for each id.

use std::collections::HashMap;
use std::rc::Rc;

use clutch_ir::{self as ir, Block, Body, Edge, Memory, Terminator, Type, Unroll, Value};
use smallvec::smallvec;
use spirv::{LoopControl, Op};

use super::declarations::{Callee, Constant, Declarations};
use super::types::Ty;
use super::words::{self, Id, Inst, take, take_rest};
use super::{MAX_DEPTH, Result};
use crate::builder::{Builder, Parts, Unit};

/// A value, whose number of parts is always that of its type.
#[derive(Clone)]
pub struct Operand {
    pub ty: Rc<Ty>,
    pub parts: Parts,
}

/// An instruction that has a result.
pub struct Expr<'w> {
    pub op: Op,
    pub ty: Rc<Ty>,
    pub id: Id,
    pub args: &'w [u32],
}

pub struct Reader<'a> {
    pub declared: &'a Declarations<'a>,
    pub out: Builder<'a>,
    values: HashMap<Id, Operand>,
    /// How many constants are being translated, each inside the last.
    depth: u32,
}

/// The blocks of a function, by their labels.
#[derive(Default)]
struct Flow {
    blocks: HashMap<Id, Block>,
    /// Where each block ends, which is another block of the IR if an instruction brought its own control flow.
    exits: Vec<(Id, Block)>,
    /// What the phis of a block take from the predecessor with this label.
    arguments: HashMap<(Id, Block), Vec<Id>>,
}

/// Reads what follows an `OpFunction`. A declaration has no body.
pub fn read(declared: &Declarations<'_>, unit: &mut Unit, callee: &Callee, insts: &[Inst<'_>]) -> Result<Option<Body>> {
    let Some(start) = insts.iter().position(|inst| inst.op == Op::Label) else { return Ok(None) };
    let params = unit.module.functions[callee.id].params.clone();
    let mut reader = Reader::new(declared, unit, &params);
    let parameters = insts[..start].iter().filter(|inst| inst.op == Op::FunctionParameter);
    for (index, (inst, ty)) in parameters.zip(&callee.params).enumerate() {
        reader.parameter(take::<2>(inst.words)?[1], ty, reader.out.body.params()[index])?;
    }
    let (mut flow, mut unread) = (Flow::default(), HashMap::new());
    for insts in insts[start..].chunk_by(|_, next| next.op != Op::Label) {
        let ([label], block) = (take(insts[0].words)?, reader.out.body.add_block());
        flow.blocks.insert(label, block);
        unread.insert(block, (label, &insts[1..]));
    }
    // The entry block holds only what parameters and constants need.
    let first = flow.edge(insts[start].words[0])?;
    let mut pending = vec![first.block];
    reader.out.end(Terminator::Jump(first));
    // Following the edges meets each definition before its uses, which the order in the module does not always do.
    while let Some(block) = pending.pop() {
        let Some((label, insts)) = unread.remove(&block) else { continue };
        let (&last, others) = insts.split_last().ok_or("a block is empty")?;
        reader.out.block = block;
        for &inst in others {
            reader.step(&mut flow, block, inst).map_err(|cause| inst.blame(cause))?;
        }
        let terminator = reader.terminator(&flow, callee, last).map_err(|cause| last.blame(cause))?;
        pending.extend(terminator.edges().iter().map(|edge| edge.block));
        reader.out.end(terminator);
        flow.exits.push((label, reader.out.block));
    }
    reader.pass_arguments(&flow)?;
    Ok(Some(reader.out.body))
}

impl Flow {
    fn edge(&self, label: Id) -> Result<Edge> {
        self.blocks.get(&label).map(|&block| block.into()).ok_or_else(|| format!("%{label} is not a label"))
    }
}

impl<'a> Reader<'a> {
    pub fn new(declared: &'a Declarations<'a>, unit: &'a mut Unit, params: &[Type]) -> Self {
        Reader { declared, out: Builder::new(unit, params), values: HashMap::new(), depth: 0 }
    }

    fn parameter(&mut self, id: Id, ty: &Rc<Ty>, value: Value) -> Result<()> {
        let parts = if ty.is_aggregate() {
            self.load(ty, value, Memory::aligned(ty.align))?
        } else if self.declared.annotations.is_by_value(id) {
            let pointee = self.declared.types.pointee(ty)?;
            smallvec![self.out.private_copy(value, pointee.bytes, pointee.align)]
        } else {
            smallvec![value]
        };
        self.define(id, ty.clone(), parts).map(drop)
    }

    fn step(&mut self, flow: &mut Flow, block: Block, inst: Inst<'_>) -> Result<()> {
        match inst.op {
            Op::Phi => self.phi(flow, block, inst.words),
            Op::LoopMerge => {
                let control = LoopControl::from_bits_retain(take::<3>(inst.words)?[2]);
                self.out.body.blocks[block].unroll = match control {
                    _ if control.contains(LoopControl::DONT_UNROLL) => Unroll::Never,
                    _ if control.contains(LoopControl::UNROLL) => Unroll::Full,
                    _ => Unroll::Auto,
                };
                Ok(())
            }
            _ => self.statement(inst),
        }
    }

    fn terminator(&mut self, flow: &Flow, function: &Callee, inst: Inst<'_>) -> Result<Terminator> {
        Ok(match inst.op {
            Op::Unreachable => Terminator::Unreachable,
            Op::Return => Terminator::Return(None),
            Op::ReturnValue => self.return_value(function, take::<1>(inst.words)?[0])?,
            Op::Branch => Terminator::Jump(flow.edge(take::<1>(inst.words)?[0])?),
            Op::BranchConditional => {
                let [condition, if_true, if_false] = take(inst.words)?;
                Terminator::Branch {
                    condition: self.single(condition)?,
                    edges: [flow.edge(if_true)?, flow.edge(if_false)?],
                }
            }
            Op::Switch => self.switch(flow, inst.words)?,
            _ => return Err("a block cannot end with this instruction".into()),
        })
    }

    fn return_value(&mut self, function: &Callee, id: Id) -> Result<Terminator> {
        if !function.result.is_aggregate() {
            return Ok(Terminator::Return(Some(self.single(id)?)));
        }
        let (value, place) = (self.operand(id)?, self.out.body.params()[function.params.len()]);
        self.store(&value, place, Memory::aligned(function.result.align))?;
        Ok(Terminator::Return(None))
    }

    fn switch(&mut self, flow: &Flow, operands: &[u32]) -> Result<Terminator> {
        let ([selector, default], targets) = take_rest(operands)?;
        let selector = self.single(selector)?;
        let (ty, mut cases, mut edges) = (self.out.ty(selector), Vec::new(), Vec::new());
        let literal_words = if ty.bits() > 32 { 2 } else { 1 };
        for target in targets.chunks_exact(literal_words + 1) {
            cases.push(words::number(&target[..literal_words]) & ty.mask());
            edges.push(flow.edge(target[literal_words])?);
        }
        edges.push(flow.edge(default)?);
        Ok(Terminator::Switch { selector, cases, edges })
    }

    fn phi(&mut self, flow: &mut Flow, block: Block, operands: &[u32]) -> Result<()> {
        let ([ty, id], incoming) = take_rest(operands)?;
        let ty = self.declared.types.get(ty)?;
        let params = ty.leaves()?.into_iter().map(|(_, ty)| self.out.body.add_param(block, ty)).collect();
        // Some compilers list a predecessor once for each edge from it.
        let incoming: HashMap<Id, Id> = incoming.as_chunks().0.iter().map(|&[value, from]| (from, value)).collect();
        for (from, value) in incoming {
            flow.arguments.entry((from, block)).or_default().push(value);
        }
        self.define(id, ty, params).map(drop)
    }

    fn pass_arguments(&mut self, flow: &Flow) -> Result<()> {
        for &(label, block) in &flow.exits {
            let mut terminator = std::mem::take(&mut self.out.body.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                for &id in flow.arguments.get(&(label, edge.block)).into_iter().flatten() {
                    edge.args.extend(self.operand(id)?.parts);
                }
            }
            self.out.body.blocks[block].terminator = terminator;
        }
        Ok(())
    }

    fn statement(&mut self, inst: Inst<'_>) -> Result<()> {
        match inst.op {
            Op::SelectionMerge | Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR => Ok(()),
            Op::Store | Op::CopyMemory | Op::CopyMemorySized => self.write_memory(inst),
            Op::ImageWrite => self.write_image(inst.words),
            Op::ControlBarrier | Op::MemoryBarrier | Op::AtomicStore | Op::AtomicFlagClear => self.synchronize(inst),
            Op::GroupWaitEvents => self.wait_for_copies(),
            Op::CommitReadPipe | Op::CommitWritePipe | Op::GroupCommitReadPipe | Op::GroupCommitWritePipe => {
                self.pipe(inst.op, Type::VOID, inst.words).map(drop)
            }
            op => {
                let ([ty, id], args) = take_rest(inst.words)?;
                let ty = self
                    .declared
                    .types
                    .get(ty)
                    .map_err(|cause| format!("{cause}, or the instruction is not supported"))?;
                let expr = Expr { op, ty, id, args };
                let parts = self.expression(&expr)?;
                self.define(id, expr.ty, parts).map(drop)
            }
        }
    }

    fn expression(&mut self, expr: &Expr<'_>) -> Result<Parts> {
        match expr.op {
            Op::FunctionCall => return self.call(expr),
            Op::ExtInst => return self.extended(expr),
            Op::Undef => return self.filled(&expr.ty, None),
            Op::Load => return self.read_memory(expr),
            _ => {}
        }
        if let Some(parts) = self.composite(expr)? {
            return Ok(parts);
        }
        let topics = [Self::arithmetic, Self::integer, Self::address, Self::image, Self::atomic, Self::group];
        for topic in topics {
            if let Some(value) = topic(self, expr)? {
                return Ok(smallvec![value]);
            }
        }
        Err("this instruction is not supported".into())
    }

    fn call(&mut self, expr: &Expr<'_>) -> Result<Parts> {
        let ([function], ids) = take_rest(expr.args)?;
        let callee = self.declared.functions.get(&function).ok_or_else(|| format!("%{function} is not a function"))?;
        let mut args = Vec::new();
        for &id in ids {
            let arg = self.operand(id)?;
            args.push(if arg.ty.is_aggregate() { self.spill(&arg)? } else { self.single(id)? });
        }
        let result = &callee.result;
        if !result.is_aggregate() {
            return Ok(smallvec![self.out.emit(ir::Op::Call(callee.id), result.single()?, &args)]);
        }
        let place = self.out.slot(result.bytes, result.align);
        self.out.emit(ir::Op::Call(callee.id), Type::VOID, &[&args[..], &[place]].concat());
        self.load(result, place, Memory::aligned(result.align))
    }

    fn define(&mut self, id: Id, ty: Rc<Ty>, mut parts: Parts) -> Result<Operand> {
        parts.retain(|part| self.out.ty(*part) != Type::VOID);
        if !parts.iter().map(|&part| self.out.ty(part)).eq(ty.leaves()?.into_iter().map(|(_, ty)| ty)) {
            return Err(format!("the type of %{id} does not fit its operands"));
        }
        let operand = Operand { ty, parts };
        self.values.insert(id, operand.clone());
        Ok(operand)
    }

    pub fn operand(&mut self, id: Id) -> Result<Operand> {
        if let Some(operand) = self.values.get(&id) {
            return Ok(operand.clone());
        }
        let (ty, constant) = self.declared.constants.get(&id).ok_or_else(|| format!("%{id} is not a value"))?;
        if self.depth == MAX_DEPTH {
            return Err(format!("constants nest more than {MAX_DEPTH} deep"));
        }
        let entry = self.out.body.entry();
        let current = std::mem::replace(&mut self.out.block, entry);
        self.depth += 1;
        let parts = self.constant(id, ty, constant)?;
        self.depth -= 1;
        self.out.block = current;
        self.define(id, ty.clone(), parts)
    }

    fn constant(&mut self, id: Id, ty: &Rc<Ty>, constant: &Constant<'_>) -> Result<Parts> {
        match *constant {
            Constant::Bits(bits) => Ok(smallvec![self.out.constant(ty.single()?, bits)]),
            Constant::Null => self.filled(ty, Some(0)),
            Constant::Undefined => self.filled(ty, None),
            Constant::Composite(args) => {
                self.expression(&Expr { op: Op::CompositeConstruct, ty: ty.clone(), id, args })
            }
            Constant::Computed(op, args) => self.expression(&Expr { op, ty: ty.clone(), id, args }),
            Constant::Variable(global) => Ok(smallvec![self.out.detached(ir::Op::Global(global), ty.single()?)]),
            Constant::BuiltIn(built_in) => {
                let ty = self.declared.types.pointee(ty)?;
                let parts = smallvec![self.built_in(built_in, ty.single()?)?];
                Ok(smallvec![self.spill(&Operand { ty, parts })?])
            }
        }
    }

    /// A value with the same bits in every lane, or an undefined one.
    fn filled(&mut self, ty: &Ty, bits: Option<u64>) -> Result<Parts> {
        let part = |(_, ty)| match bits {
            Some(bits) => self.out.constant(ty, bits),
            None => self.out.detached(ir::Op::Undef, ty),
        };
        Ok(ty.leaves()?.into_iter().map(part).collect())
    }

    /// A value that has one part.
    pub fn single(&mut self, id: Id) -> Result<Value> {
        match self.operand(id)?.parts[..] {
            [only] => Ok(only),
            _ => Err(format!("%{id} is not a scalar, vector or pointer")),
        }
    }

    pub fn singles(&mut self, ids: &[Id]) -> Result<Vec<Value>> {
        ids.iter().map(|&id| self.single(id)).collect()
    }

    /// The first `N` operands.
    pub fn first<const N: usize>(&mut self, ids: &[Id]) -> Result<[Value; N]> {
        let values = self.singles(&take::<N>(ids)?)?;
        Ok(std::array::from_fn(|index| values[index]))
    }

    /// The value of an operand that is a plain integer constant.
    pub fn known(&mut self, id: Id) -> Result<Option<u32>> {
        self.single(id).map(|value| self.out.body.bits(value).map(|bits| bits as u32))
    }
}
