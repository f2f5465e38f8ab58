//! Chooses the functions whose calls share one body. All others are inlined.
//!
//! Say that a kernel calls `update` 10 times, and `update`, of 200 instructions, calls `transform`, of 2,000, twice.
//! Inlined, that is 42,000 instructions. Sharing `update` saves nine copies of 4,200, and sharing `transform` 19 of
//! 2,000, less what the calls cost. The choice that saves most is made, again and again, until the kernel fits its
//! budget.

use rustc_hash::{FxHashMap, FxHashSet};

use super::templates::Reached;
use crate::code::{Symbol, Unit};
use crate::cost;

/// Each shared body may nest the kernel's loops one deeper, and drivers take only so many.
pub const MAX_SHARED: usize = 32;

/// A smaller function is not worth the time that a call takes.
const LEAST_SHARED_COST: f64 = 200.0;

#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    pub shared: FxHashSet<Symbol>,
}

/// A function under some plan. Floats, since these grow exponentially with the depth of calls.
#[derive(Clone, Copy, Default)]
struct Estimate {
    /// The cost of one copy, with the callees that are inlined into it.
    cost: f64,
    /// How often the kernel calls it, once the callers are inlined.
    calls: f64,
}

impl Plan {
    /// Shares the functions that ask for it.
    pub fn as_asked(reached: &Reached, roots: &[Symbol]) -> Plan {
        let mut plan = Plan::default();
        while plan.share_one(reached, roots, |symbol, _| reached.templates[&symbol].is_noinline) {}
        plan
    }

    /// Shares more, until the kernel costs no more than `budget` or nothing is left that is worth it.
    pub fn within(mut self, reached: &Reached, roots: &[Symbol], budget: usize) -> Plan {
        let least = LEAST_SHARED_COST.min(budget as f64);
        while self.cost(reached, roots) > budget as f64 && self.share_one(reached, roots, |_, cost| cost >= least) {}
        self
    }

    /// The kernel's cost if nothing is folded.
    pub fn cost(&self, reached: &Reached, roots: &[Symbol]) -> f64 {
        let estimates = self.estimate(reached, roots);
        let bodies = reached.order.iter().filter(|symbol| roots.contains(symbol) || self.shared.contains(symbol));
        bodies.map(|symbol| estimates[symbol].cost).sum()
    }

    /// Shares the function that saves most, of those that `is_eligible` accepts with their cost.
    fn share_one(&mut self, reached: &Reached, roots: &[Symbol], is_eligible: impl Fn(Symbol, f64) -> bool) -> bool {
        let estimates = self.estimate(reached, roots);
        let candidates = reached.order.iter().filter_map(|&symbol| {
            let (template, Estimate { cost, calls }) = (&reached.templates[&symbol], estimates[&symbol]);
            let can_share = symbol.0 == Unit::Program && !template.uses_images && !template.is_convergent;
            let saving = (calls - 1.0) * cost - calls * cost::CALL as f64;
            (can_share && calls > 1.0 && !self.shared.contains(&symbol) && is_eligible(symbol, cost))
                .then_some((saving, symbol))
        });
        let best = candidates.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| self.shared.len() < MAX_SHARED);
        best.is_some_and(|(_, symbol)| self.shared.insert(symbol))
    }

    fn estimate(&self, reached: &Reached, roots: &[Symbol]) -> FxHashMap<Symbol, Estimate> {
        /// Keeps products finite.
        const HUGE: f64 = 1e150;
        let mut estimates = FxHashMap::<Symbol, Estimate>::default();
        for &symbol in &reached.order {
            let template = &reached.templates[&symbol];
            let inlined =
                template.calls.iter().filter(|(callee, _)| callee.0 == Unit::Program && !self.shared.contains(callee));
            let added = inlined.map(|(callee, &count)| count as f64 * (estimates[callee].cost - cost::CALL as f64));
            let cost = (template.cost as f64 + added.sum::<f64>()).min(HUGE);
            estimates.insert(symbol, Estimate { cost, calls: roots.contains(&symbol).into() });
        }
        for symbol in reached.order.iter().rev() {
            let calls = estimates[symbol].calls;
            let copies = if self.shared.contains(symbol) { calls.min(1.0) } else { calls };
            for (callee, &count) in &reached.templates[symbol].calls {
                let estimate = estimates.entry(*callee).or_default();
                estimate.calls = (estimate.calls + copies * count as f64).min(HUGE);
            }
        }
        estimates
    }
}
