//! The IR as text, for people and for tests.

use std::fmt::{self, Debug, Display, Formatter};

use crate::{Body, Cfg, Edge, Memory, Module, Op, Scalar, Terminator, Type, Unroll, Value};

fn lower(name: impl Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(", ")
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.scalar {
            Scalar::Ptr(space) => write!(f, "{}*", lower(space))?,
            scalar => f.write_str(&lower(scalar))?,
        }
        if self.is_vector() { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

impl Display for Memory {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "align{}{}", self.align, if self.volatile { ".volatile" } else { "" })
    }
}

impl<C: Debug> Display for Op<C> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Op::Const(bits) => write!(f, "{bits:#x}"),
            Op::Slot(slot) => write!(f, "{slot}"),
            Op::Global(global) => write!(f, "{global}"),
            Op::Int(op) => f.write_str(&lower(op)),
            Op::Float { op, relaxed } => write!(f, "f{}{}", lower(op), if *relaxed { ".relaxed" } else { "" }),
            Op::IntTest(test) => f.write_str(&lower(test)),
            Op::FloatTest(test) => {
                let outcomes =
                    [(test.less, ".lt"), (test.equal, ".eq"), (test.greater, ".gt"), (test.unordered, ".nan")];
                write!(f, "ftest{}", outcomes.iter().filter(|o| o.0).map(|o| o.1).collect::<String>())
            }
            Op::Cast(cast) => f.write_str(&lower(cast)),
            Op::Load(memory) => write!(f, "load.{memory}"),
            Op::Store(memory) => write!(f, "store.{memory}"),
            Op::Copy { memory, may_overlap } => write!(f, "{}.{memory}", if *may_overlap { "move" } else { "copy" }),
            Op::Fill(memory) => write!(f, "fill.{memory}"),
            Op::Call(callee) => write!(f, "call {callee:?}"),
            other => f.write_str(&lower(other)),
        }
    }
}

impl<C: Debug> Body<C> {
    /// Constants are written in place.
    fn operand(&self, value: Value) -> String {
        let inst = &self.values[value];
        match inst.op {
            Op::Const(bits) if inst.ty == Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Op::Const(bits) if inst.ty == Type::F64 => format!("{:?}", f64::from_bits(bits)),
            Op::Const(bits) if bits < 0x10000 && inst.ty.is_int() => bits.to_string(),
            _ if inst.op.is_constant() => inst.op.to_string(),
            _ => value.to_string(),
        }
    }

    fn edge(&self, edge: &Edge) -> String {
        format!("{}({})", edge.block, list(&edge.args, |&arg| self.operand(arg)))
    }
}

impl<C: Debug> Display for Body<C> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (slot, data) in self.slots.iter() {
            writeln!(f, "  {slot}: {} bytes, align {}", data.bytes, data.align)?;
        }
        for block in Cfg::new(self).order {
            let data = &self.blocks[block];
            write!(f, "  {block}({}):", list(&data.params, |&param| format!("{param}: {}", self.ty(param))))?;
            if data.unroll != Unroll::Auto {
                write!(f, " unroll {}", lower(data.unroll))?;
            }
            for &value in &data.insts {
                let inst = &self.values[value];
                write!(f, "\n    ")?;
                if inst.ty != Type::VOID {
                    write!(f, "{value}: {} = ", inst.ty)?;
                }
                write!(f, "{}({})", inst.op, list(&inst.args, |&arg| self.operand(arg)))?;
            }
            let name = match &data.terminator {
                Terminator::Unreachable => "unreachable".to_owned(),
                Terminator::Return(_) => "return".to_owned(),
                Terminator::Jump(_) => "jump".to_owned(),
                Terminator::Branch { .. } => "branch".to_owned(),
                Terminator::Switch { cases, .. } => format!("switch {cases:?}"),
            };
            write!(f, "\n    {name}")?;
            let operand = data.terminator.operand().map(|value| self.operand(value));
            for part in operand.into_iter().chain(data.terminator.edges().iter().map(|edge| self.edge(edge))) {
                write!(f, " {part}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (id, global) in self.globals.iter() {
            let (linkage, space) = (lower(global.linkage), lower(global.space));
            write!(f, "{id} {:?}: {linkage} {space}, {} bytes, align {}", global.name, global.bytes, global.align)?;
            if let Some(initializer) = &global.initializer {
                write!(f, " = \"{}\"", initializer.bytes.escape_ascii())?;
                for relocation in &initializer.relocations {
                    write!(f, ", at {} {}{:+}", relocation.offset, relocation.target, relocation.addend)?;
                }
            }
            writeln!(f)?;
        }
        for (id, function) in self.functions.iter() {
            let kind = if function.kernel.is_some() { "kernel".to_owned() } else { lower(function.linkage) };
            let params = list(&function.params, Type::to_string);
            writeln!(f, "{id} {:?}: {kind} ({params}) -> {}", function.name, function.result)?;
            if let Some(body) = &function.body {
                write!(f, "{body}")?;
            }
        }
        self.constructors.iter().try_for_each(|constructor| writeln!(f, "constructor {constructor}"))
    }
}
