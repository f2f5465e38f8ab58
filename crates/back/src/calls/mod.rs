//! Makes one body of a kernel and the functions that it calls.
//!
//! Inlining gives the best code, but a copy for each call, and those multiply from level to level. SPIR-V has calls,
//! but Mesa's drivers inline them all again. So once a kernel is past its budget, the calls of its largest functions
//! [`share`] one copy, which they enter and leave by jumps.

mod plan;
mod pointers;
mod share;
mod sites;
mod templates;

use clutch_ir::{Type, Value};
use rustc_hash::FxHashMap;

pub use plan::MAX_SHARED;
pub use templates::Templates;

use crate::build::{Builder, Context, replay};
use crate::code::{Code, Op, Primitive, Symbol};
use crate::link::Linked;
use crate::{Error, cost, passes};
use plan::Plan;
use pointers::Pointers;
use share::SharedBody;
use templates::{Reached, check_size};

/// Constant arguments can fold most of a callee away. So a kernel that seems to be past its budget by no more than this
/// factor is inlined on trial.
const TRIAL_FACTOR: f64 = 4.0;

/// Inlining recurses, so a chain of calls is flattened in pieces of this length.
const MAX_RECURSION: usize = 32;

/// A kernel in which the only calls left are those that will share a body.
pub struct Inlined {
    pub code: Code,
    reached: Reached,
    plan: Plan,
}

/// Inlines into `entry`, which calls `roots`, as much as the target's budget allows; or everything, unless `may_share`.
pub fn inline_calls(
    context: Context<'_>,
    linked: &Linked,
    templates: &Templates,
    entry: &Code,
    roots: &[Symbol],
    may_share: bool,
) -> Result<Inlined, Error> {
    let reached = templates.reach(context, linked, roots)?;
    let budget = context.target.inline_budget as usize;
    let asked = if may_share { Plan::as_asked(&reached, roots) } else { Plan::default() };
    let plan = if may_share { asked.clone().within(&reached, roots, budget) } else { Plan::default() };
    // Finding this out by inlining would take many seconds.
    check_size((plan.cost(&reached, roots) / TRIAL_FACTOR) as usize)?;
    if plan != asked && asked.cost(&reached, roots) <= TRIAL_FACTOR * budget as f64 {
        let code = passes::simplify(context, Inliner::new(context, &reached, &asked)?.flatten(entry)?);
        if cost::of_code(context.target, &code) <= budget {
            return Ok(Inlined { code, reached, plan: asked });
        }
    }
    let code = Inliner::new(context, &reached, &plan)?.flatten(entry)?;
    Ok(Inlined { code, reached, plan })
}

impl Inlined {
    pub fn shares(&self) -> bool {
        !self.plan.shared.is_empty()
    }

    /// Optimizes the kernel and each shared function on its own, while their loops are whole, and then joins them.
    pub fn optimize(self, context: Context<'_>) -> Result<Code, Error> {
        let code = passes::optimize(context, self.code);
        if self.plan.shared.is_empty() {
            return Ok(code);
        }
        let inliner = Inliner::new(context, &self.reached, &self.plan)?;
        let mut bodies = FxHashMap::<Symbol, SharedBody>::default();
        for symbol in self.reached.order.iter().filter(|symbol| self.plan.shared.contains(symbol)) {
            let code = passes::optimize(context, inliner.flatten(inliner.code(*symbol))?);
            let params = Pointers::new(&code, |callee| &bodies[&callee].params).of_params(&code);
            bodies.insert(*symbol, SharedBody { code, params, height: self.reached.templates[symbol].height });
        }
        share::join(context, code, &bodies)
    }
}

struct Inliner<'a> {
    context: Context<'a>,
    reached: &'a Reached,
    plan: &'a Plan,
    /// The functions at which long chains of calls are cut.
    flattened: FxHashMap<Symbol, Code>,
}

impl<'a> Inliner<'a> {
    fn new(context: Context<'a>, reached: &'a Reached, plan: &'a Plan) -> Result<Self, Error> {
        let mut inliner = Inliner { context, reached, plan, flattened: FxHashMap::default() };
        let mut depths = FxHashMap::<Symbol, usize>::default();
        for &symbol in &reached.order {
            let template = &reached.templates[&symbol];
            let inlined = template.calls.keys().filter(|callee| !plan.shared.contains(callee));
            let depth = inlined.map(|callee| depths[callee] + 1).max().unwrap_or(0) % MAX_RECURSION;
            if depth == 0 && template.calls.keys().any(|callee| !plan.shared.contains(callee)) {
                let code = passes::simplify(context, inliner.flatten(&template.code)?);
                inliner.flattened.insert(symbol, code);
            }
            depths.insert(symbol, depth);
        }
        Ok(inliner)
    }

    fn code(&self, symbol: Symbol) -> &Code {
        self.flattened.get(&symbol).unwrap_or(&self.reached.templates[&symbol].code)
    }

    /// The same code with its callees inlined, but for the shared ones.
    fn flatten(&self, code: &Code) -> Result<Code, Error> {
        let types: Vec<Type> = code.params().iter().map(|&param| code.ty(param)).collect();
        let mut builder = Builder::new(self.context, &types);
        let args = builder.code().params().to_vec();
        let mut work = 0;
        let result = self.run(&mut builder, code, &args, &mut work);
        check_size(work).map(|()| builder.finish(result))
    }

    /// `work` counts the instructions that have been looked at, and ends the inlining once it is past the limit.
    fn run(&self, builder: &mut Builder<'_>, code: &Code, args: &[Value], work: &mut usize) -> Option<Value> {
        replay(builder, code, args, |builder, value, args| {
            let inst = &code.values[value];
            *work += usize::from(!inst.op.is_constant());
            match inst.op {
                Op::Call(Primitive::Function(callee)) if !self.plan.shared.contains(&callee) => {
                    let result = check_size(*work).ok().and_then(|()| self.run(builder, self.code(callee), args, work));
                    Some(result.unwrap_or_else(|| {
                        if inst.ty == Type::VOID { builder.nothing() } else { builder.undef(inst.ty) }
                    }))
                }
                Op::Call(_) => Some(builder.inst(inst.op, inst.ty, args)),
                _ => None,
            }
        })
    }
}
