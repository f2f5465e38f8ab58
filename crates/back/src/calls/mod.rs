//! Makes one body of a kernel and the functions that it calls.
//!
//! Inlining gives the best code, but a copy for each call, and those multiply from level to level. SPIR-V has calls,
//! but Mesa's drivers inline them all again. So once a kernel is past its budget, the calls of its largest functions
//! [`share`] one copy, which they enter and leave by jumps.

mod arguments;
mod live;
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

/// Inlining recurses. A longer chain of calls than this gets a thread of its own, with so much stack for each link.
const SHALLOW: usize = 16;
const STACK_BYTES_PER_CALL: usize = 32 << 10;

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
        let code = passes::simplify(context, Inliner { context, reached: &reached, plan: &asked }.flatten(entry)?);
        if cost::of_code(context.target, &code) <= budget {
            return Ok(Inlined { code, reached, plan: asked });
        }
    }
    let code = Inliner { context, reached: &reached, plan: &plan }.flatten(entry)?;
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
        let inliner = Inliner { context, reached: &self.reached, plan: &self.plan };
        let mut bodies = FxHashMap::<Symbol, SharedBody>::default();
        for symbol in self.reached.order.iter().filter(|symbol| self.plan.shared.contains(symbol)) {
            let code = passes::optimize(context, inliner.flatten(&self.reached.templates[symbol].code)?);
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
}

impl Inliner<'_> {
    /// The same code with its callees inlined, but for the shared ones.
    fn flatten(&self, code: &Code) -> Result<Code, Error> {
        let flatten = || {
            let types: Vec<Type> = code.params().iter().map(|&param| code.ty(param)).collect();
            let mut builder = Builder::new(self.context, &types);
            let (args, mut work) = (builder.code().params().to_vec(), 0);
            let result = self.run(&mut builder, code, &args, &mut work);
            check_size(work).map(|()| builder.finish(result))
        };
        let height = self.reached.templates.values().map(|template| template.height).max().unwrap_or(0);
        if height <= SHALLOW {
            return flatten();
        }
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size((height + SHALLOW) * STACK_BYTES_PER_CALL);
            let thread = thread.spawn_scoped(scope, flatten);
            let thread = thread.map_err(|cause| Error(format!("there is no room for calls {height} deep: {cause}")))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// `work` counts the instructions that have been looked at, and ends the inlining once it is past the limit.
    fn run(&self, builder: &mut Builder<'_>, code: &Code, args: &[Value], work: &mut usize) -> Option<Value> {
        replay(builder, code, args, |builder, value, args| {
            let inst = &code.values[value];
            *work += usize::from(!inst.op.is_constant());
            match inst.op {
                Op::Call(Primitive::Function(callee)) if !self.plan.shared.contains(&callee) => {
                    let result = check_size(*work)
                        .ok()
                        .and_then(|()| self.run(builder, &self.reached.templates[&callee].code, args, work));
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
