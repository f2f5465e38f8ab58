//! Turns each stored function into [`Code`] and cleans it up, once for all the kernels that reach it.
//!
//! Built-ins are inlined here, where their arguments prune them. Calls of the program's functions stay calls, and so do
//! those of image functions, which are large until a launch tells the formats.

use std::collections::BTreeMap;
use std::sync::Arc;

use clutch_ir::{Cast, Cfg, FloatOp, FuncId, Inst, Op, Space, Type, Value, Values};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::pointers::{Footprint, Pointers};
use crate::build::{Builder, Context, inline, replay};
use crate::code::{Code, MAX_INSTRUCTIONS, Primitive, Symbol, Unit};
use crate::link::{Builtin, Linked, Operator};
use crate::{Error, cost, passes};

/// A function, ready to be copied into kernels.
pub struct Template {
    pub code: Code,
    pub cost: usize,
    /// How many calls of each function are left.
    pub calls: BTreeMap<Symbol, usize>,
    /// The length of the longest chain of such calls.
    pub height: usize,
    pub is_noinline: bool,
    /// It or a callee uses an image.
    pub uses_images: bool,
    /// It or a callee has an operation that work-items must reach together.
    pub is_convergent: bool,
    /// What it does through each parameter.
    params: Vec<Footprint>,
}

/// The functions that one kernel reaches.
#[derive(Default)]
pub struct Reached {
    /// Each function comes after those that it calls.
    pub order: Vec<Symbol>,
    pub templates: FxHashMap<Symbol, Arc<Template>>,
}

/// The templates that have been made so far.
#[derive(Default)]
pub struct Templates(Mutex<FxHashMap<Symbol, Arc<Template>>>);

impl Templates {
    pub fn reach(&self, context: Context<'_>, linked: &Linked, roots: &[Symbol]) -> Result<Reached, Error> {
        let mut reached = Reached { order: linked.callees_first(roots)?, ..Reached::default() };
        for &symbol in &reached.order {
            let known = self.0.lock().get(&symbol).cloned();
            let importer = Importer { linked, templates: &reached.templates };
            let template = match known {
                Some(template) => template,
                None => Arc::new(importer.import(Context { launch: None, ..context }, symbol)?),
            };
            self.0.lock().insert(symbol, template.clone());
            reached.templates.insert(symbol, template);
        }
        Ok(reached)
    }
}

struct Importer<'a> {
    linked: &'a Linked,
    templates: &'a FxHashMap<Symbol, Arc<Template>>,
}

impl Importer<'_> {
    fn import(&self, context: Context<'_>, symbol: Symbol) -> Result<Template, Error> {
        let mut builder = Builder::new(context, &self.linked.function(symbol).params);
        let args = builder.code().params().to_vec();
        let result = self.expand(&mut builder, symbol, &args)?;
        let code = passes::simplify(context, builder.finish(result));
        let mut template = Template {
            cost: cost::of_code(context.target, &code),
            calls: BTreeMap::new(),
            height: 0,
            is_noinline: self.linked.body(symbol).is_noinline(),
            uses_images: false,
            is_convergent: false,
            params: Pointers::new(&code, |callee| &self.templates[&callee].params).of_params(&code),
            code,
        };
        let code = &template.code;
        for &value in Cfg::new(code).order.iter().flat_map(|&block| &code.blocks[block].insts) {
            let Op::Call(primitive) = code.values[value].op else { continue };
            template.uses_images |= primitive.takes_image();
            template.is_convergent |= primitive.is_convergent();
            if let Primitive::Function(symbol) = primitive {
                let callee = &self.templates[&symbol];
                *template.calls.entry(symbol).or_default() += 1;
                template.height = template.height.max(callee.height + 1);
                template.uses_images |= callee.uses_images;
                template.is_convergent |= callee.is_convergent;
            }
        }
        Ok(template)
    }

    fn expand(&self, builder: &mut Builder<'_>, symbol: Symbol, args: &[Value]) -> Result<Option<Value>, Error> {
        let (node, body) = (self.linked.node(symbol), self.linked.body(symbol));
        let reduced = passes::make_reducible(body);
        let body = reduced.as_ref().unwrap_or(body);
        let variables = builder.context.variables;
        let only_reads = |callee: FuncId, index: usize| {
            !node.builtins.contains_key(&callee) && self.templates[&(symbol.0, callee)].params[index].is_only_read()
        };
        let tables = passes::Tables::new(body, |id| variables.get(variables.id(symbol.0, id)).align, only_reads);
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
                    let product = as_product(builder, op, ty, args);
                    Some(product.unwrap_or_else(|| self.call_lanes(builder, *definition, &[0, 0], ty, args)))
                }
            }
        });
        check_size(builder.code().values.len()).map(|()| result)
    }

    fn call(&self, builder: &mut Builder<'_>, callee: Symbol, ty: Type, args: &[Value]) -> Value {
        let Template { code, uses_images, .. } = &*self.templates[&callee];
        let args: Values = args.iter().zip(code.params()).map(|(&arg, &to)| adapt(builder, arg, code.ty(to))).collect();
        let result = if callee.0 == Unit::Program || *uses_images {
            Some(builder.call(Primitive::Function(callee), self.linked.function(callee).result, &args))
        } else {
            check_size(builder.code().values.len()).ok().and_then(|()| inline(builder, code, &args))
        };
        match result {
            _ if ty == Type::VOID => builder.nothing(),
            Some(result) => adapt(builder, result, ty),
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

/// A division by powers of two.
fn as_product(builder: &mut Builder<'_>, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    let Op::Float { op: FloatOp::Div, relaxed } = op else { return None };
    let factors = builder.lanes(args[1]).into_iter().map(|lane| builder.exact_reciprocal(lane));
    let factors: Values = factors.collect::<Option<_>>()?;
    let factor = builder.vector(&factors);
    Some(builder.inst(Op::Float { op: FloatOp::Mul, relaxed }, ty, &[args[0], factor]))
}

pub fn check_size(instructions: usize) -> Result<(), Error> {
    if instructions > MAX_INSTRUCTIONS {
        return Err(Error(format!("it has more than {MAX_INSTRUCTIONS} instructions once calls are inlined")));
    }
    Ok(())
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
