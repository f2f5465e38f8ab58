//! Writes structured control flow.
//!
//! Block parameters, flags and values that outlive their scope are variables, which every driver turns back into SSA.

use std::collections::BTreeSet;

use clutch_ir::{Block, SecondaryMap, Type, Unroll, Value};
use rspirv::spirv::{BuiltIn, LoopControl, Op as Spv, StorageClass};
use smallvec::SmallVec;

use super::Emitter;
use super::writer::Id;
use crate::Error;
use crate::code::{Code, Op};
use crate::structure::Step;

/// The instructions, in the order that they are written.
pub fn insts(code: &Code, steps: &[Step]) -> impl Iterator<Item = Value> {
    let blocks = steps.iter().filter_map(|step| if let Step::Run(block) = step { Some(*block) } else { None });
    blocks.flat_map(|block| code.blocks[block].insts.iter().copied())
}

/// Tracks which values can be named directly: those whose side of an if, or loop, has not ended.
#[derive(Default)]
pub struct Scopes {
    /// The scopes that are open, in ascending order, but for the function's own, which is 0.
    open: Vec<u32>,
    count: u32,
    homes: SecondaryMap<Value, u32>,
}

impl Scopes {
    fn step(&mut self, code: &Code, step: Step) {
        if let Step::Else | Step::EndIf | Step::EndLoop = step {
            self.open.pop();
        }
        if let Step::If(..) | Step::IfFlag(_) | Step::Else | Step::Loop(_) = step {
            self.count += 1;
            self.open.push(self.count);
        }
        if let (Step::Run(block), Some(&scope)) = (step, self.open.last()) {
            let data = &code.blocks[block];
            data.params.iter().chain(&data.insts).for_each(|&value| self.homes[value] = scope);
        }
    }

    /// Whether control flow has come before, so that some or all lanes may have left.
    pub fn have_begun(&self) -> bool {
        self.count > 0
    }

    fn is_visible(&self, value: Value) -> bool {
        self.homes[value] == 0 || self.open.binary_search(&self.homes[value]).is_ok()
    }
}

/// The values that are used where they are not visible.
fn outliving(code: &Code, steps: &[Step]) -> SecondaryMap<Value, bool> {
    let mut scopes = Scopes::default();
    let mut outlives = SecondaryMap::new();
    for &step in steps {
        let mut used = |scopes: &Scopes, value: Value| outlives[value] |= !scopes.is_visible(value);
        if let Step::If(condition, _) = step {
            used(&scopes, condition);
        }
        scopes.step(code, step);
        match step {
            Step::Run(block) => {
                let args = code.blocks[block].insts.iter().flat_map(|&value| &code.values[value].args);
                args.for_each(|&arg| used(&scopes, arg));
            }
            Step::Pass(block, index) => {
                code.blocks[block].terminator.edges()[index].args.iter().for_each(|&arg| used(&scopes, arg));
            }
            _ => {}
        }
    }
    outlives
}

/// The constructs that are open.
#[derive(Default)]
struct Constructs {
    /// Each if's merge block, and the position of the word that names the target for when it is not entered.
    ifs: Vec<(Id, usize)>,
    /// Each loop's header, continue target and merge block.
    loops: Vec<[Id; 3]>,
    /// The current block has ended with a break or continue.
    has_left: bool,
}

impl Emitter<'_> {
    pub(super) fn function(&mut self, steps: &[Step]) -> Result<(), Error> {
        let outlives = outliving(self.code, steps);
        let mut open = Constructs::default();
        for (index, &step) in steps.iter().enumerate() {
            self.scopes.step(self.code, step);
            match step {
                Step::Loop(_) if self.target.clobbers_loop_results => {
                    self.construct(&mut open, step);
                    self.false_exit(&mut open, &steps[index..], &outlives);
                }
                Step::Run(block) => self.run(block, &outlives)?,
                Step::Pass(block, index) => self.pass(block, index),
                Step::SetFlag(block, is_set) => {
                    let (flag, value) = (self.flag(block), self.out.constant(Type::BOOL, is_set.into()));
                    self.out.statement(Spv::Store, &[flag, value]);
                }
                _ => self.construct(&mut open, step),
            }
        }
        self.out.statement(Spv::Return, &[]);
        Ok(())
    }

    /// Starts the loop that `steps` begin with by an exit that no work-item takes, on which all its results are zero.
    ///
    /// Old lavapipe runs a loop for all lanes until the last has left it, and masks only its writes to phis. In
    /// `while (next[p] >= 0) p = next[p];`, a lane that is done then loads 0 for `next[p]`, and the address that it
    /// uses after the loop is lost. With a second exit, nothing inside the loop dominates what follows, so every result
    /// must leave through a phi.
    ///
    /// The lanes that pad a row of the work-group to a whole vector do take it. They load zeros too, and would keep
    /// such a loop going until the driver cuts it short.
    fn false_exit(&mut self, open: &mut Constructs, steps: &[Step], outlives: &SecondaryMap<Value, bool>) {
        let (code, mut depth) = (self.code, 0);
        let mut results = BTreeSet::<Value>::new();
        for &step in steps {
            match step {
                Step::Loop(_) => depth += 1,
                Step::EndLoop if depth == 1 => break,
                Step::EndLoop => depth -= 1,
                Step::Pass(block, index) => {
                    results.extend(&code.blocks[code.blocks[block].terminator.edges()[index].block].params)
                }
                Step::Run(block) => {
                    let data = &code.blocks[block];
                    data.params.iter().filter(|&&param| !outlives[param]).for_each(|param| _ = results.remove(param));
                    results.extend(data.params.iter().chain(&data.insts).filter(|&&value| outlives[value]));
                }
                _ => {}
            }
        }
        // In a row of one, the driver takes the local id for zero in every lane.
        let is_past_row = [BuiltIn::LocalInvocationId, BuiltIn::SubgroupLocalInvocationId].map(|built_in| {
            let operands = [self.inputs.built_in(&mut self.out, built_in, 0), self.inputs.row_length];
            self.out.value(Spv::UGreaterThanEqual, Type::BOOL, &operands)
        });
        let is_padding = self.out.value(Spv::LogicalOr, Type::BOOL, &is_past_row);
        open.ifs.push(self.start_if(is_padding, true));
        for value in results {
            let (variable, ty) = (self.variable(value), self.out.ty(code.ty(value)));
            let zero = self.out.declare(Spv::ConstantNull, Some(ty), &[]);
            self.out.statement(Spv::Store, &[variable, zero]);
        }
        self.construct(open, Step::Break);
        self.construct(open, Step::EndIf);
    }

    pub(super) fn operand(&mut self, value: Value) -> Id {
        let ty = self.code.ty(value);
        match self.code.values[value].op {
            Op::Const(bits) => self.out.constant(ty, bits),
            Op::Undef => {
                let ty = self.out.ty(ty);
                self.out.declare(Spv::Undef, Some(ty), &[])
            }
            _ if self.scopes.is_visible(value) => self.ids[value],
            _ => self.reload(value),
        }
    }

    pub(super) fn operands(&mut self, values: &[Value]) -> SmallVec<[Id; 6]> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn variable(&mut self, value: Value) -> Id {
        *self.variables[value].get_or_insert_with(|| {
            let ty = self.out.ty(self.code.ty(value));
            self.out.variable(StorageClass::Function, ty)
        })
    }

    fn reload(&mut self, value: Value) -> Id {
        let variable = self.variable(value);
        self.out.value(Spv::Load, self.code.ty(value), &[variable])
    }

    fn flag(&mut self, block: Block) -> Id {
        *self.flags[block].get_or_insert_with(|| {
            let ty = self.out.ty(Type::BOOL);
            self.out.variable(StorageClass::Function, ty)
        })
    }

    fn run(&mut self, block: Block, outlives: &SecondaryMap<Value, bool>) -> Result<(), Error> {
        let data = &self.code.blocks[block];
        for &param in &data.params {
            self.ids[param] = self.reload(param);
        }
        for &value in &data.insts {
            self.ids[value] = self.inst(value)?;
            if outlives[value] {
                let variable = self.variable(value);
                self.out.statement(Spv::Store, &[variable, self.ids[value]]);
            }
        }
        Ok(())
    }

    fn pass(&mut self, block: Block, index: usize) {
        let edge = &self.code.blocks[block].terminator.edges()[index];
        for (&param, id) in self.code.blocks[edge.block].params.iter().zip(self.operands(&edge.args)) {
            let variable = self.variable(param);
            self.out.statement(Spv::Store, &[variable, id]);
        }
    }

    fn construct(&mut self, open: &mut Constructs, step: Step) {
        match (step, open.ifs.last().copied(), open.loops.last().copied()) {
            (Step::If(condition, expected), ..) => {
                let condition = self.operand(condition);
                open.ifs.push(self.start_if(condition, expected));
            }
            (Step::IfFlag(block), ..) => {
                let flag = self.flag(block);
                let condition = self.out.value(Spv::Load, Type::BOOL, &[flag]);
                open.ifs.push(self.start_if(condition, true));
            }
            (Step::Else, Some((merge, otherwise)), _) => {
                let label = self.out.id();
                self.out.code[otherwise] = label;
                self.next_block(open, merge, label);
            }
            (Step::EndIf, Some((merge, _)), _) => {
                self.next_block(open, merge, merge);
                open.ifs.pop();
            }
            (Step::Loop(block), ..) => {
                let [header, body, next, merge] = [(); 4].map(|()| self.out.id());
                self.next_block(open, header, header);
                let control = match self.code.blocks[block].unroll {
                    Unroll::Auto => vec![LoopControl::NONE.bits()],
                    Unroll::Never | Unroll::By(0 | 1) => vec![LoopControl::DONT_UNROLL.bits()],
                    // What is left to unroll has no constant trip count, or is over our budget.
                    Unroll::Full if self.target.unrolls_without_limit => vec![LoopControl::NONE.bits()],
                    Unroll::Full => vec![LoopControl::UNROLL.bits()],
                    Unroll::By(count) => vec![LoopControl::PARTIAL_COUNT.bits(), count],
                };
                self.out.statement(Spv::LoopMerge, &[&[merge, next], &control[..]].concat());
                self.next_block(open, body, body);
                open.loops.push([header, next, merge]);
            }
            (Step::Break, _, Some([_, _, target])) | (Step::Continue, _, Some([_, target, _])) => {
                self.out.statement(Spv::Branch, &[target]);
                open.has_left = true;
            }
            (Step::EndLoop, _, Some([header, next, merge])) => {
                self.next_block(open, merge, next);
                self.next_block(open, header, merge);
                open.loops.pop();
            }
            _ => unreachable!("steps are properly nested"),
        }
    }

    fn start_if(&mut self, condition: Id, expected: bool) -> (Id, usize) {
        let (inside, merge) = (self.out.id(), self.out.id());
        let [yes, no] = if expected { [inside, merge] } else { [merge, inside] };
        self.out.statement(Spv::SelectionMerge, &[merge, 0]);
        self.out.statement(Spv::BranchConditional, &[condition, yes, no]);
        let otherwise = self.out.code.len() - if expected { 1 } else { 2 };
        self.out.statement(Spv::Label, &[inside]);
        (merge, otherwise)
    }

    /// Ends the current block with a branch to `target`, unless it has ended, and starts the block `label`.
    fn next_block(&mut self, open: &mut Constructs, target: Id, label: Id) {
        if !std::mem::take(&mut open.has_left) {
            self.out.statement(Spv::Branch, &[target]);
        }
        self.out.statement(Spv::Label, &[label]);
    }
}
