//! Works out what the API reports of each kernel, without compiling any.

use clutch_ir::abi::{ArgKind, Kernel};
use clutch_ir::{Body, Cast, Cfg, FuncId, Op, Space, Target, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::code::{Grouping, Primitive, Symbol, Unit};
use crate::link::{Builtin, Linked};
use crate::lower::{LOCK_BYTES, SCRATCH_BYTES_PER_ITEM};
use crate::passes::Sources;
use crate::variables::Variables;

/// The work-group size for which scratch memory is reported, unless the kernel requires another.
const LARGEST_WORK_GROUP: u64 = 1024;

/// A function together with its callees.
struct Usage {
    /// For each parameter, whether memory may be written through it.
    writes: Vec<bool>,
    private_bytes: u64,
}

pub fn describe_kernels(linked: &Linked, variables: &Variables, target: &Target) -> Result<Vec<Kernel>, Error> {
    let mut usages = FxHashMap::<Symbol, Usage>::default();
    for symbol in linked.callees_first(&linked.kernels().collect::<Vec<_>>())? {
        let (node, body) = (linked.node(symbol), linked.body(symbol));
        let writes = written_params(body, |callee, index| match node.builtins.get(&callee) {
            None => usages[&(symbol.0, callee)].writes[index],
            Some(Builtin::Primitive(primitive)) => *primitive != Primitive::Space,
            Some(Builtin::Whole(function) | Builtin::Lanes { function, .. }) => {
                usages[&(Unit::Library, *function)].writes[index]
            }
        });
        let deepest = node.callees.iter().map(|callee| usages[callee].private_bytes).max().unwrap_or(0);
        let private_bytes = body.slots.values().fold(deepest, |sum, slot| sum.saturating_add(slot.bytes));
        usages.insert(symbol, Usage { writes, private_bytes });
    }
    linked.kernels().map(|symbol| describe(linked, variables, target, symbol, &usages[&symbol])).collect()
}

fn describe(
    linked: &Linked,
    variables: &Variables,
    target: &Target,
    symbol: Symbol,
    usage: &Usage,
) -> Result<Kernel, Error> {
    let function = linked.function(symbol);
    let info = function.kernel.clone().expect("the symbol is a kernel's");
    let mut args = info.args;
    for (arg, &writes) in args.iter_mut().zip(&usage.writes) {
        if let ArgKind::Global { read_only } = &mut arg.kind {
            *read_only = !writes;
        }
    }
    let nodes: Vec<_> = linked.callees_first(&[symbol])?.into_iter().map(|s| linked.node(s)).collect();
    let used: FxHashSet<_> = nodes.iter().flat_map(|node| &node.variables).collect();
    let used = used.into_iter().map(|&(unit, id)| variables.get(variables.id(unit, id)));
    let items = info.required_work_group_size.map_or(LARGEST_WORK_GROUP, |size| {
        size.into_iter().fold(1, |product: u64, side| product.saturating_mul(side.into()))
    });
    let scratch = nodes.iter().any(|node| node.uses_scratch).then(|| items.saturating_mul(SCRATCH_BYTES_PER_ITEM));
    let local = used.filter(|variable| variable.space == Space::Local).map(|variable| variable.bytes).chain(scratch);
    let local_bytes = local.fold(0, u64::saturating_add);
    let has_local_memory = local_bytes > 0 || args.iter().any(|arg| arg.kind == ArgKind::Local);
    let has_lock = has_local_memory && !target.local_int64_atomics && nodes.iter().any(|node| node.has_int64_atomics);
    Ok(Kernel {
        name: function.name.clone(),
        args,
        attributes: info.attributes,
        required_work_group_size: info.required_work_group_size,
        uniform_work_groups: info.uniform_work_groups,
        observes_work_groups: has_local_memory || nodes.iter().any(|node| node.grouping > Grouping::Unseen),
        local_bytes: local_bytes.saturating_add(if has_lock { LOCK_BYTES } else { 0 }),
        private_bytes: usage.private_bytes,
    })
}

/// A device has one size of sub-groups, and a kernel that was written for another would compute nonsense.
pub fn check_sub_group_size(kernel: &Kernel, target: &Target) -> Result<(), Error> {
    let offered = target.sub_groups.map(|sub_groups| sub_groups.size);
    let Some(required) = kernel.attribute(Kernel::SUB_GROUP_SIZE).filter(|&size| Some(size) != offered) else {
        return Ok(());
    };
    let (name, offered) = (&kernel.name, offered.map_or("none".to_owned(), |size| format!("only those of {size}")));
    Err(Error(format!("the kernel '{name}' requires sub-groups of {required}, and this device has {offered}")))
}

/// A pointer counts as written as soon as it goes anywhere that this cannot follow.
fn written_params(body: &Body, callee_writes: impl Fn(FuncId, usize) -> bool) -> Vec<bool> {
    let derives = |value: Value| {
        let inst = &body.values[value];
        inst.ty.is_pointer() && matches!(inst.op, Op::Offset | Op::Select | Op::Cast(Cast::Bits))
    };
    let order = Cfg::new(body).order;
    let mut written = Vec::new();
    for data in order.iter().map(|&block| &body.blocks[block]) {
        for &value in data.insts.iter().filter(|&&value| !derives(value)) {
            let inst = &body.values[value];
            let writes = |index: usize| match inst.op {
                Op::Load(_) | Op::IntTest(_) => false,
                Op::Copy { .. } => index == 0,
                Op::Call(callee) => callee_writes(callee, index),
                _ => true,
            };
            written.extend(inst.args.iter().enumerate().filter(|&(index, _)| writes(index)).map(|(_, &arg)| arg));
        }
        written.extend(data.terminator.operand());
    }
    let operands = |value: Value| if derives(value) { &body.values[value].args[..] } else { &[] };
    let marked = Sources::new(body, &order).mark(written, operands);
    body.params().iter().map(|&param| marked[param]).collect()
}
