//! Works out what the API reports of each kernel, without compiling any.

use clutch_ir::abi::{ArgKind, Kernel};
use clutch_ir::{Body, Cast, Cfg, FuncId, Op, Space, Target, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::code::{self, Effect, Grouping, Primitive, Symbol, Unit, effect};
use crate::link::{Builtin, Linked, Node};
use crate::lower::{LOCK_BYTES, SCRATCH_BYTES_PER_ITEM};
use crate::passes::Sources;
use crate::variables::Variables;

/// The work-group size for which scratch memory is reported, unless the kernel requires another.
const LARGEST_WORK_GROUP: u64 = 1024;

/// A kernel of this many instructions takes a Vulkan driver a tenth of a second, and may want over 64 registers.
const LARGE_KERNEL: u64 = 1000;
/// The most that a call of a built-in counts for. Most of a large one folds away.
const LARGEST_BUILTIN: u64 = 24;

/// A function together with its callees.
struct Usage {
    /// For each parameter, whether memory may be written through it.
    writes: Vec<bool>,
    needs: Needs,
    private_bytes: u64,
    /// With every call inlined.
    instructions: u64,
}

/// What is left of a function without its dead code. Programs often pass the local id to a function that ignores it.
struct Needs {
    /// For each parameter, whether anything depends on it.
    params: Vec<bool>,
    has_effects: bool,
    observes_work_groups: bool,
}

enum Callee<'a> {
    Function(&'a Usage),
    Primitive(Primitive),
}

pub fn describe_kernels(linked: &Linked, variables: &Variables, target: &Target) -> Result<Vec<Kernel>, Error> {
    let mut usages = FxHashMap::<Symbol, Usage>::default();
    for symbol in linked.callees_first(&linked.kernels().collect::<Vec<_>>())? {
        let (node, body) = (linked.node(symbol), linked.body(symbol));
        let resolve = |callee: FuncId| match node.builtins.get(&callee) {
            None => Callee::Function(&usages[&(symbol.0, callee)]),
            Some(Builtin::Primitive(primitive)) => Callee::Primitive(*primitive),
            Some(Builtin::Whole(function) | Builtin::Lanes { function, .. }) => {
                Callee::Function(&usages[&(Unit::Library, *function)])
            }
        };
        let writes = written_params(body, |callee, index| match resolve(callee) {
            Callee::Function(usage) => usage.writes[index],
            Callee::Primitive(primitive) => primitive != Primitive::Space,
        });
        let deepest = node.callees.iter().map(|callee| usages[callee].private_bytes).max().unwrap_or(0);
        let private_bytes = body.slots.values().fold(deepest, |sum, slot| sum.saturating_add(slot.bytes));
        let size = |&value: &Value| match body.values[value].op {
            Op::Call(callee) if let Callee::Function(usage) = resolve(callee) => {
                usage.instructions.min(if node.builtins.contains_key(&callee) { LARGEST_BUILTIN } else { u64::MAX })
            }
            _ => 1,
        };
        let instructions = body.blocks.values().flat_map(|block| &block.insts).map(size).fold(0, u64::saturating_add);
        usages.insert(symbol, Usage { writes, needs: needs(node, body, resolve), private_bytes, instructions });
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
        observes_work_groups: has_local_memory || usage.needs.observes_work_groups,
        is_large: usage.instructions >= LARGE_KERNEL,
        has_scopes: nodes.iter().any(|node| node.has_atomics_or_fences),
        may_lock: nodes.iter().any(|node| node.has_atomic_exchanges),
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

fn needs<'a>(node: &Node, body: &Body, resolve: impl Fn(FuncId) -> Callee<'a>) -> Needs {
    let order = Cfg::new(body).order;
    let (mut roots, mut observers, mut needed_args) = (Vec::new(), Vec::new(), FxHashMap::<Value, Values>::default());
    for &value in order.iter().flat_map(|&block| &body.blocks[block].insts) {
        let inst = &body.values[value];
        let (has_effects, observes) = match inst.op.without_call().map_err(&resolve) {
            Ok(op) => (effect(op) == Effect::Writes, false),
            Err(Callee::Primitive(primitive)) => {
                (effect(code::Op::Call(primitive)) == Effect::Writes, node.grouping_of(body, inst) > Grouping::Unseen)
            }
            Err(Callee::Function(Usage { needs, .. })) => {
                let args = inst.args.iter().zip(&needs.params).filter(|(_, is_needed)| **is_needed);
                needed_args.insert(value, args.map(|(&arg, _)| arg).collect());
                (needs.has_effects, needs.observes_work_groups)
            }
        };
        roots.extend(has_effects.then_some(value));
        observers.extend(observes.then_some(value));
    }
    let has_effects = !roots.is_empty();
    roots.extend(order.iter().filter_map(|&block| body.blocks[block].terminator.operand()));
    let operands = |value: Value| &needed_args.get(&value).unwrap_or(&body.values[value].args)[..];
    let is_live = Sources::new(body, &order).mark(roots, operands);
    Needs {
        params: body.params().iter().map(|&param| is_live[param]).collect(),
        has_effects,
        observes_work_groups: observers.into_iter().any(|value| is_live[value]),
    }
}
