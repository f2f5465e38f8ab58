//! Turns stored functions into [`Code`] by inlining every call.
//!
//! A callee is imported and simplified once, bottom-up, and then replayed at each call, where its arguments prune it.

use std::sync::Arc;

use clutch_ir::{Cast, FuncId, Inst, MAX_INSTRUCTIONS, Op, Space, Type, Value, Values};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::build::{Builder, Context, inline, replay};
use crate::code::Code;
use crate::link::{Builtin, Linked, Operator, Symbol};
use crate::variables::Unit;
use crate::{Error, passes};

/// The callees that have been imported so far.
#[derive(Default)]
pub struct Imports(Mutex<FxHashMap<Symbol, Arc<Code>>>);

pub struct Importer<'a> {
    pub linked: &'a Linked,
    pub imports: &'a Imports,
}

impl Importer<'_> {
    /// Runs a kernel or constructor at the builder's position.
    pub fn run(&self, builder: &mut Builder<'_>, root: Symbol, args: &[Value]) -> Result<(), Error> {
        let shared = Context { launch: None, ..builder.context };
        let is_imported = |symbol| symbol != root && self.imports.0.lock().contains_key(&symbol);
        for symbol in self.linked.callees_first(&[root], is_imported)?.into_iter().filter(|&symbol| symbol != root) {
            let mut builder = Builder::new(shared, &self.linked.function(symbol).params);
            let args = builder.code().params().to_vec();
            let result = self.expand(&mut builder, symbol, &args)?;
            let code = passes::simplify(shared, builder.finish(result));
            self.imports.0.lock().insert(symbol, Arc::new(code));
        }
        self.expand(builder, root, args).map(drop)
    }

    fn expand(&self, builder: &mut Builder<'_>, symbol: Symbol, args: &[Value]) -> Result<Option<Value>, Error> {
        let (node, body) = (self.linked.node(symbol), self.linked.body(symbol));
        let reduced = passes::make_reducible(body);
        let body = reduced.as_ref().unwrap_or(body);
        let variables = builder.context.variables;
        let tables = passes::Tables::new(body, |id| variables.get(variables.id(symbol.0, id)).align);
        let result = replay(builder, body, args, |builder, value, args| {
            let Inst { op, ty, .. } = body.values[value];
            if let Some(id) = tables.constant(value) {
                return Some(match op {
                    Op::Slot(_) => {
                        builder.inst(Op::Global(variables.id(symbol.0, id)), Type::pointer(Space::Constant), &[])
                    }
                    Op::Offset => builder.offset(args[0], args[1]),
                    // A cast of the pointer, or the copy.
                    _ => args[0],
                });
            }
            match op {
                Op::Global(id) => Some(builder.inst(Op::Global(variables.id(symbol.0, id)), ty, &[])),
                Op::Call(callee) => Some(match node.builtins.get(&callee) {
                    None => self.call(builder, (symbol.0, callee), ty, args),
                    Some(Builtin::Primitive(primitive)) => builder.call(*primitive, ty, args),
                    Some(Builtin::Whole(function)) => self.call(builder, (Unit::Library, *function), ty, args),
                    Some(Builtin::Lanes { function, strides }) => {
                        self.call_lanes(builder, *function, strides, ty, args)
                    }
                }),
                _ => {
                    let definition = node.operators.get(&Operator::of(body, &body.values[value])?)?;
                    Some(self.call_lanes(builder, *definition, &[0, 0], ty, args))
                }
            }
        });
        if is_full(builder) {
            return Err(Error(format!("it has more than {MAX_INSTRUCTIONS} instructions once calls are inlined")));
        }
        Ok(result)
    }

    fn call(&self, builder: &mut Builder<'_>, callee: Symbol, ty: Type, args: &[Value]) -> Value {
        let code = Arc::clone(&self.imports.0.lock()[&callee]);
        let args: Values = args.iter().zip(code.params()).map(|(&arg, &to)| adapt(builder, arg, code.ty(to))).collect();
        match (!is_full(builder)).then(|| inline(builder, &code, &args)).flatten() {
            Some(result) => adapt(builder, result, ty),
            None if ty == Type::VOID => builder.nothing(),
            None => builder.undef(ty),
        }
    }

    fn call_lanes(
        &self,
        builder: &mut Builder<'_>,
        callee: FuncId,
        strides: &[u64],
        ty: Type,
        args: &[Value],
    ) -> Value {
        let call = |lane: u8| {
            let pick = |(&arg, &stride): (&Value, &u64)| match stride {
                0 => builder.lane(arg, lane),
                _ => builder.offset_by(arg, stride * u64::from(lane)),
            };
            let args: Values = args.iter().zip(strides).map(pick).collect();
            self.call(builder, (Unit::Library, callee), ty.lane(), &args)
        };
        let lanes: Values = (0..ty.lanes).map(call).collect();
        builder.vector(&lanes)
    }
}

fn is_full(builder: &Builder<'_>) -> bool {
    builder.code().values.len() > MAX_INSTRUCTIONS
}

/// Passes a value between a built-in's declaration and its definition, which may differ in address space or width.
fn adapt(builder: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    let from = builder.ty(value);
    if from.is_int() && ty.is_int() && from.lanes == ty.lanes {
        builder.resize(if from.lane() == Type::BOOL { Cast::ZExt } else { Cast::SExt }, value, ty)
    } else {
        builder.cast(Cast::Bits, value, ty)
    }
}
