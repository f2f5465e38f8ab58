//! Partial unrolling: a counted loop gets a twin in front of it that does several trips for each test, and is left with
//! the remainder. The twin's loads can all be in flight at once, which is what a loop over global memory waits for.
//! In a few instructions of arithmetic it is the counter and its test that weigh.
//!
//! ```text
//! for (i = a; i < b; i += s)       has_room = a < b && s <= (b - a) / 4;  last = b - 4 * s;
//!     body(i);                     for (i = a; has_room && i <= last; i += 4 * s)
//!                                      body(i), body(i + s), body(i + 2 * s), body(i + 3 * s);
//!                                  for (; i < b; i += s)
//!                                      body(i);
//! ```

use clutch_ir::{Block, Cfg, Edge, IntOp, IntTest, SecondaryMap, Space, Target, Terminator, Type, Unroll, Value};

use super::loops::{Loop, Loops};
use crate::code::{Code, Effect, Op, effect};
use crate::cost;

/// The trips for each test, and the highest [`cost`] of one trip, for a loop that does not ask: one that loads, and one
/// that only computes.
const TRIPS: u32 = 4;
const SMALL: usize = 56;
const ARITHMETIC_TRIPS: u32 = 8;
const TINY: usize = 16;
/// The highest cost of the twin of a loop that does ask.
const ON_REQUEST: usize = 4000;

/// Says whether any loop got a twin. The code must then be rebuilt.
pub fn stride(target: &Target, code: &mut Code) -> bool {
    let cfg = Cfg::new(code);
    let loops = Loops::new(&cfg);
    let members = loops.members(&cfg);
    let mut is_inside = SecondaryMap::<Value, bool>::new();
    let mut changed = false;
    for &header in &loops.headers {
        let candidate = Loop::new(&cfg, &members[header]);
        let stays = |block: Block| loops.innermost[block] == Some(header);
        let mut edges = candidate.blocks[1..].iter().flat_map(|&block| code.blocks[block].terminator.edges());
        // Only the header leaves the loop, and no other loop is inside it.
        let is_simple = candidate.blocks.iter().all(|&block| stays(block)) && edges.all(|edge| stays(edge.block));
        let Some(trips) = is_simple.then(|| trips_for_each_test(target, code, &candidate)).flatten() else { continue };
        hoist(code, &candidate, &mut is_inside);
        if let Some(counter) = Counter::find(code, &candidate, &is_inside, stays) {
            add_twin(code, &candidate, &counter, trips);
            changed = true;
        }
        candidate.values(code).for_each(|value| is_inside[value] = false);
    }
    changed
}

/// A power of two.
fn trips_for_each_test(target: &Target, code: &Code, candidate: &Loop<'_>) -> Option<u32> {
    let insts = || candidate.values(code).map(|value| &code.values[value]);
    // Work-items leave the twin at different times, so they could not meet in it.
    if insts().any(|inst| matches!(inst.op, Op::Call(primitive) if primitive.is_convergent())) {
        return None;
    }
    let is_far = |pointer: Value| !matches!(code.ty(pointer).space(), Some(Space::Private | Space::Local));
    let loads = insts().any(|inst| matches!(inst.op, Op::Load(memory) if !memory.volatile && is_far(inst.args[0])));
    let only_computes = insts().all(|inst| effect(inst.op) == Effect::None);
    let size = cost::of_blocks(target, code, candidate.blocks);
    match code.blocks[candidate.blocks[0]].unroll {
        Unroll::Auto if loads && size <= SMALL => Some(TRIPS),
        // Where a driver caps the trips of all loops together, the twin's test would count as one.
        Unroll::Auto if only_computes && size <= TINY && !target.caps_loops => Some(ARITHMETIC_TRIPS),
        Unroll::By(trips) if trips > 1 && trips.is_power_of_two() => {
            (size * trips as usize <= ON_REQUEST).then_some(trips)
        }
        _ => None,
    }
}

/// Moves what does not change to the preheader, and marks the rest. The bound of a loop is often such a value.
fn hoist(code: &mut Code, candidate: &Loop<'_>, is_inside: &mut SecondaryMap<Value, bool>) {
    let writes = candidate.values(code).any(|value| effect(code.values[value].op) == Effect::Writes);
    for &block in candidate.blocks {
        code.blocks[block].params.iter().for_each(|&param| is_inside[param] = true);
        for value in std::mem::take(&mut code.blocks[block].insts) {
            let inst = &code.values[value];
            // The header runs at least once, so it is safe to do its work early. A later block may be guarded by a
            // test.
            let is_header = block == candidate.blocks[0];
            let can_move = match inst.op {
                Op::Load(_) => is_header && !writes,
                // Vulkan leaves the whole shader undefined after a division by zero, or of the least integer by -1.
                Op::Int(IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem) => {
                    is_header
                        || code.bits(inst.args[1]).is_some_and(|divisor| divisor != 0 && divisor != inst.ty.mask())
                }
                op => effect(op) == Effect::None,
            };
            is_inside[value] = !can_move || inst.args.iter().any(|&arg| is_inside[arg]);
            code.blocks[if is_inside[value] { block } else { candidate.preheader }].insts.push(value);
        }
    }
}

/// The loop goes on while `test(parameter number index, bound)`, and adds `step` to that parameter.
struct Counter {
    index: usize,
    test: IntTest,
    bound: Value,
    step: Value,
}

impl Counter {
    fn find(
        code: &Code,
        candidate: &Loop<'_>,
        is_inside: &SecondaryMap<Value, bool>,
        stays: impl Fn(Block) -> bool,
    ) -> Option<Counter> {
        let header = &code.blocks[candidate.blocks[0]];
        let Terminator::Branch { condition, edges } = &header.terminator else { return None };
        let (Op::IntTest(test), &[counter, bound]) = (code.values[*condition].op, &code.values[*condition].args[..])
        else {
            return None;
        };
        let index = header.params.iter().position(|&param| param == counter)?;
        let next = &code.values[code.blocks[candidate.latch].terminator.edges()[0].args[index]];
        let (Op::Int(IntOp::Add), &[from, step]) = (next.op, &next.args[..]) else { return None };
        let counts =
            from == counter && !is_inside[step] && !is_inside[bound] && !matches!(test, IntTest::Eq | IntTest::Ne);
        (counts && stays(edges[0].block) && !stays(edges[1].block)).then_some(Counter { index, test, bound, step })
    }

    /// Works out whether the loop has `trips` trips at all, and if so the last position from which that many follow.
    fn last_start(&self, code: &mut Code, preheader: Block, trips: u32) -> (Value, Value) {
        let (start, ty) = (code.blocks[preheader].terminator.edges()[0].args[self.index], code.ty(self.bound));
        let shift = code.constant(ty, trips.ilog2().into());
        let mut append = |op, ty, args: [Value; 2]| code.append(preheader, op, ty, &args);
        // A step that fits `trips` times into the distance cannot pass the bound, nor wrap around.
        let begins = append(Op::IntTest(self.test), Type::BOOL, [start, self.bound]);
        let distance = append(Op::Int(IntOp::Sub), ty, [self.bound, start]);
        let share = append(Op::Int(IntOp::LShr), ty, [distance, shift]);
        let fits = append(Op::IntTest(IntTest::ULe), Type::BOOL, [self.step, share]);
        let reach = append(Op::Int(IntOp::Shl), ty, [self.step, shift]);
        (append(Op::Int(IntOp::And), Type::BOOL, [begins, fits]), append(Op::Int(IntOp::Sub), ty, [self.bound, reach]))
    }
}

fn add_twin(code: &mut Code, candidate: &Loop<'_>, counter: &Counter, trips: u32) {
    let header = candidate.blocks[0];
    let [twin, first, rest] = [(); 3].map(|()| code.add_block());
    let mut onward = Edge::from(header);
    for param in code.blocks[header].params.clone() {
        onward.args.push(code.add_param(twin, code.ty(param)));
    }
    let (has_room, last) = counter.last_start(code, candidate.preheader, trips);
    let up_to = if matches!(counter.test, IntTest::SLt | IntTest::SLe) { IntTest::SLe } else { IntTest::ULe };
    let goes_on = code.append(twin, Op::IntTest(up_to), Type::BOOL, &[onward.args[counter.index], last]);
    let condition = code.append(twin, Op::Int(IntOp::And), Type::BOOL, &[has_room, goes_on]);
    code.blocks[twin].terminator = Terminator::Branch { condition, edges: [first.into(), rest.into()] };
    code.blocks[first].terminator = Terminator::Jump(onward.clone());
    code.blocks[rest].terminator = Terminator::Jump(onward);
    code.blocks[header].unroll = Unroll::Never;
    let latch = (0..trips).fold(first, |from, _| {
        let latch = candidate.peel(code, from);
        let copy = code.blocks[from].terminator.edges()[0].block;
        code.blocks[copy].terminator = Terminator::Jump(code.blocks[copy].terminator.edges()[0].clone());
        latch
    });
    for from in [candidate.preheader, latch] {
        code.blocks[from].terminator.edges_mut()[0].block = twin;
    }
}
