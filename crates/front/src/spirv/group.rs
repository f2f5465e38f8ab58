//! The instructions of work-groups, sub-groups and pipes, as calls of their built-in functions.

use clutch_ir::{Cast, IntTest, Space, Type, Value};
use spirv::{GroupOperation, Op, Scope};

use super::Result;
use super::function::{Expr, Reader};
use super::words::{Id, take, take_rest};
use crate::mangle;
use crate::mangle::Sign::{self, Signed, Unsigned};

/// `CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE`
const BOTH_FENCES: u64 = 3;

/// The end of the name of the function that reduces or scans as the instruction does.
fn operation(op: Op) -> Option<(&'static str, Sign)> {
    Some(match op {
        Op::GroupIAdd | Op::GroupFAdd | Op::GroupNonUniformIAdd | Op::GroupNonUniformFAdd => ("add", Signed),
        Op::GroupSMin | Op::GroupFMin | Op::GroupNonUniformSMin | Op::GroupNonUniformFMin => ("min", Signed),
        Op::GroupSMax | Op::GroupFMax | Op::GroupNonUniformSMax | Op::GroupNonUniformFMax => ("max", Signed),
        Op::GroupUMin | Op::GroupNonUniformUMin => ("min", Unsigned),
        Op::GroupUMax | Op::GroupNonUniformUMax => ("max", Unsigned),
        Op::GroupNonUniformIMul | Op::GroupNonUniformFMul => ("mul", Signed),
        Op::GroupNonUniformBitwiseAnd => ("and", Signed),
        Op::GroupNonUniformBitwiseOr => ("or", Signed),
        Op::GroupNonUniformBitwiseXor => ("xor", Signed),
        Op::GroupNonUniformLogicalAnd => ("logical_and", Signed),
        Op::GroupNonUniformLogicalOr => ("logical_or", Signed),
        Op::GroupNonUniformLogicalXor => ("logical_xor", Signed),
        _ => return None,
    })
}

/// The end of the name of the function that takes the same operands as the instruction, and the sign of the first.
fn exchange(op: Op) -> Option<(&'static str, Sign)> {
    Some(match op {
        Op::GroupAll => ("all", Signed),
        Op::GroupAny => ("any", Signed),
        Op::GroupBroadcast => ("broadcast", Signed),
        Op::GroupNonUniformElect => ("elect", Signed),
        Op::GroupNonUniformAll => ("non_uniform_all", Signed),
        Op::GroupNonUniformAny => ("non_uniform_any", Signed),
        Op::GroupNonUniformAllEqual => ("non_uniform_all_equal", Signed),
        Op::GroupNonUniformBroadcast => ("non_uniform_broadcast", Signed),
        Op::GroupNonUniformBroadcastFirst => ("broadcast_first", Signed),
        Op::GroupNonUniformBallot => ("ballot", Signed),
        Op::GroupNonUniformInverseBallot => ("inverse_ballot", Unsigned),
        Op::GroupNonUniformBallotBitExtract => ("ballot_bit_extract", Unsigned),
        Op::GroupNonUniformBallotFindLSB => ("ballot_find_lsb", Unsigned),
        Op::GroupNonUniformBallotFindMSB => ("ballot_find_msb", Unsigned),
        Op::GroupNonUniformShuffle => ("shuffle", Signed),
        Op::GroupNonUniformShuffleXor => ("shuffle_xor", Signed),
        Op::GroupNonUniformShuffleUp => ("shuffle_up", Signed),
        Op::GroupNonUniformShuffleDown => ("shuffle_down", Signed),
        _ => return None,
    })
}

/// The function that clang calls for a pipe instruction, and whether the instruction starts with a scope.
fn pipe_function(op: Op) -> Option<(&'static str, bool)> {
    Some(match op {
        Op::ReadPipe => ("read_pipe_2", false),
        Op::WritePipe => ("write_pipe_2", false),
        Op::ReservedReadPipe => ("read_pipe_4", false),
        Op::ReservedWritePipe => ("write_pipe_4", false),
        Op::ReserveReadPipePackets | Op::GroupReserveReadPipePackets => {
            ("reserve_read_pipe", op != Op::ReserveReadPipePackets)
        }
        Op::ReserveWritePipePackets | Op::GroupReserveWritePipePackets => {
            ("reserve_write_pipe", op != Op::ReserveWritePipePackets)
        }
        Op::CommitReadPipe | Op::GroupCommitReadPipe => ("commit_read_pipe", op != Op::CommitReadPipe),
        Op::CommitWritePipe | Op::GroupCommitWritePipe => ("commit_write_pipe", op != Op::CommitWritePipe),
        Op::GetNumPipePackets => ("get_pipe_num_packets_ro", false),
        Op::GetMaxPipePackets => ("get_pipe_max_packets_ro", false),
        _ => return None,
    })
}

impl Reader<'_> {
    pub fn group(&mut self, expr: &Expr<'_>) -> Result<Option<Value>> {
        let ty = expr.ty.single()?;
        Ok(Some(match expr.op {
            op if let Some((name, sign)) = exchange(op) => {
                let ([scope], operands) = take_rest(expr.args)?;
                self.group_call(scope, name, sign, ty, operands)?
            }
            op if let Some((name, sign)) = operation(op) => {
                let ([scope, kind], operands) = take_rest(expr.args)?;
                let family = if op as u32 >= Op::GroupNonUniformElect as u32 { "non_uniform_" } else { "" };
                let name = match GroupOperation::from_u32(kind) {
                    Some(GroupOperation::Reduce) => format!("{family}reduce_{name}"),
                    Some(GroupOperation::InclusiveScan) => format!("{family}scan_inclusive_{name}"),
                    Some(GroupOperation::ExclusiveScan) => format!("{family}scan_exclusive_{name}"),
                    Some(GroupOperation::ClusteredReduce) => format!("clustered_reduce_{name}"),
                    _ => return Err("its group operation is not supported".into()),
                };
                self.group_call(scope, &name, sign, ty, operands)?
            }
            Op::GroupNonUniformBallotBitCount => {
                let ([scope, kind], operands) = take_rest(expr.args)?;
                let names = ["ballot_bit_count", "ballot_inclusive_scan", "ballot_exclusive_scan"];
                let name = names.get(kind as usize).ok_or("its group operation is not supported")?;
                self.group_call(scope, name, Unsigned, ty, operands)?
            }
            Op::GroupNonUniformRotateKHR => {
                let mut args = self.singles(take_rest::<1>(expr.args)?.1)?;
                for count in args.iter_mut().skip(1) {
                    *count = self.out.resize(*count, Type::I32, Unsigned);
                }
                let name = if args.len() > 2 { "sub_group_clustered_rotate" } else { "sub_group_rotate" };
                self.out.call_with_signs(name, &[Signed, Signed, Unsigned], ty, &args)
            }
            Op::GroupAsyncCopy => {
                let ([_, to, from, count, stride, event], size) =
                    (take(expr.args)?, mangle::value(Type::I64, Unsigned));
                let parameters = [
                    self.mangled(to, Signed)?,
                    self.mangled(from, Signed)?,
                    size.clone(),
                    size,
                    mangle::named("ocl_event"),
                ];
                let mut args = self.singles(&[to, from, count, stride, event])?;
                for size in &mut args[2..4] {
                    *size = self.out.resize(*size, Type::I64, Unsigned);
                }
                self.out.call(&mangle::function("async_work_group_strided_copy", parameters), ty, &args)
            }
            Op::IsValidReserveId => {
                let symbol = mangle::function("is_valid_reserve_id", [mangle::named("ocl_reserveid")]);
                self.first::<1>(expr.args).map(|args| self.out.call(&symbol, ty, &args))?
            }
            op if pipe_function(op).is_some() => self.pipe(op, ty, expr.args)?,
            _ => return Ok(None),
        }))
    }

    /// The library's copies are complete when they return, so all that is left is to see what the others copied.
    pub fn wait_for_copies(&mut self) -> Result<()> {
        let flags = self.out.constant(Type::I32, BOTH_FENCES);
        self.out.call_overload("barrier", Unsigned, Type::VOID, &[flags]);
        Ok(())
    }

    pub fn pipe(&mut self, op: Op, result: Type, operands: &[Id]) -> Result<Value> {
        let (name, has_scope) = pipe_function(op).ok_or("it is not a pipe instruction")?;
        let (prefix, operands) = match operands {
            [scope, rest @ ..] if has_scope => (self.scope_prefix(*scope)?, rest),
            _ => ("", operands),
        };
        let mut args = self.singles(operands)?;
        for packet in &mut args {
            if self.out.ty(*packet).is_pointer() {
                *packet = self.out.cast(Cast::Bits, *packet, Type::pointer(Space::Generic));
            }
        }
        Ok(self.out.call(&format!("__{prefix}{name}"), result, &args))
    }

    fn scope_prefix(&mut self, scope: Id) -> Result<&'static str> {
        match self.known(scope)?.and_then(Scope::from_u32) {
            Some(Scope::Workgroup) => Ok("work_group_"),
            Some(Scope::Subgroup) => Ok("sub_group_"),
            _ => Err("its scope is neither Workgroup nor Subgroup".into()),
        }
    }

    /// Calls a function of a value and of ids or sizes. Where SPIR-V has a truth value, OpenCL C has an `int`.
    fn group_call(&mut self, scope: Id, name: &str, sign: Sign, ty: Type, operands: &[Id]) -> Result<Value> {
        let prefix = self.scope_prefix(scope)?;
        let as_int = |ty: Type| if ty == Type::BOOL { Type::I32 } else { ty };
        let id_type = if prefix == "work_group_" { Type::I64 } else { Type::I32 };
        let (mut args, mut parameters) = (Vec::new(), Vec::new());
        for (position, operand) in self.singles(operands)?.into_iter().enumerate() {
            let (lanes, ty, sign) = match position {
                0 => (vec![operand], as_int(self.out.ty(operand)), sign),
                _ => (self.out.lanes(operand), id_type, Unsigned),
            };
            for lane in lanes {
                args.push(self.out.resize(lane, ty, Unsigned));
                parameters.push(mangle::value(ty, sign));
            }
        }
        let result = self.out.call(&mangle::function(&format!("{prefix}{name}"), parameters), as_int(ty), &args);
        if ty != Type::BOOL {
            return Ok(result);
        }
        let zero = self.out.constant(Type::I32, 0);
        Ok(self.out.test(IntTest::Ne, result, zero))
    }
}
