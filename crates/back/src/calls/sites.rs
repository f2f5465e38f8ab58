//! Groups the calls that can share a body.

use std::collections::BTreeMap;

use clutch_ir::{Block, Cfg, SecondaryMap, Value};

use crate::code::{Code, Op, Primitive, Symbol};
use crate::passes::loops::Loops;

/// The calls of each function, in groups with no barrier or sub-group operation on any path between two calls.
///
/// Sharing a body puts all that lies between its calls into a loop, which work-items go round once for each call that
/// they make. They could not meet at a barrier in there.
pub fn groups(code: &Code) -> Vec<(Symbol, Vec<Value>)> {
    let cfg = Cfg::new(code);
    let loops = Loops::new(&cfg);
    let is_convergent =
        |&value: &Value| matches!(code.values[value].op, Op::Call(primitive) if primitive.is_convergent());
    let mut has_meeting = SecondaryMap::<Block, bool>::new();
    for &block in cfg.order.iter().filter(|&&block| code.blocks[block].insts.iter().any(is_convergent)) {
        loops.around(block).for_each(|header| has_meeting[header] = true);
    }
    let mut groups = BTreeMap::<(usize, Symbol), Vec<Value>>::new();
    let (mut stretch, mut within) = (0, None);
    for block in loops.nested_order(&cfg) {
        let meeting_loop = loops.around(block).find(|&header| has_meeting[header]);
        stretch += usize::from(std::mem::replace(&mut within, meeting_loop) != meeting_loop);
        for value in &code.blocks[block].insts {
            stretch += usize::from(is_convergent(value));
            if let Op::Call(Primitive::Function(callee)) = code.values[*value].op {
                groups.entry((stretch, callee)).or_default().push(*value);
            }
        }
    }
    groups.into_iter().map(|((_, callee), calls)| (callee, calls)).collect()
}
