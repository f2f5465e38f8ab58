//! Moves values into variables and back. A pass that reshapes the graph does the first before and the second after,
//! and so need not keep SSA form itself.

use clutch_ir::{Block, Body, Cfg, Memory, Op, SecondaryMap, Slot, SlotData, Space, Type, Value};
use rustc_hash::FxHashMap;

const WHOLE: Memory = Memory::aligned(1);

/// The slots that are only ever loaded and stored whole, with this type, by their own address.
pub type Variables = SecondaryMap<Slot, Option<Type>>;

/// Makes a variable, and returns its address.
pub fn add_variable<C>(body: &mut Body<C>, variables: &mut Variables, ty: Type) -> Value {
    let slot = body.slots.push(SlotData { bytes: ty.bytes().into(), align: 1 });
    variables[slot] = Some(ty);
    body.detached(Op::Slot(slot), Type::pointer(Space::Private), &[])
}

pub fn load<C>(body: &mut Body<C>, block: Block, ty: Type, address: Value) -> Value {
    body.append(block, Op::Load(WHOLE), ty, &[address])
}

pub fn store<C>(body: &mut Body<C>, block: Block, address: Value, value: Value) {
    body.append(block, Op::Store(WHOLE), Type::VOID, &[address, value]);
}

/// Passes a value through a variable wherever `crosses(its block, the block of the use)`.
pub fn demote<C>(body: &mut Body<C>, order: &[Block], crosses: impl Fn(Block, Block) -> bool) -> Variables {
    demote_in_turns(body, order, crosses, &SecondaryMap::new())
}

/// Like [`demote`], with one variable for all the values that have the same number.
pub fn demote_in_turns<C>(
    body: &mut Body<C>,
    order: &[Block],
    crosses: impl Fn(Block, Block) -> bool,
    numbers: &SecondaryMap<Value, Option<usize>>,
) -> Variables {
    let mut numbered = FxHashMap::<usize, Value>::default();
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    let mut addresses = SecondaryMap::<Value, Option<Value>>::new();
    let mut variables = Variables::new();
    for &block in order {
        let insts = std::mem::take(&mut body.blocks[block].insts);
        for &value in body.blocks[block].params.iter().chain(&insts) {
            homes[value] = Some(block);
        }
        let mut reload = |body: &mut Body<C>, value: Value| {
            if !homes[value].is_some_and(|home| crosses(home, block)) {
                return value;
            }
            let ty = body.ty(value);
            let address = *addresses[value].get_or_insert_with(|| match numbers[value] {
                Some(number) => *numbered.entry(number).or_insert_with(|| add_variable(body, &mut variables, ty)),
                None => add_variable(body, &mut variables, ty),
            });
            load(body, block, ty, address)
        };
        for value in insts {
            let args = std::mem::take(&mut body.values[value].args);
            body.values[value].args = args.into_iter().map(|arg| reload(body, arg)).collect();
            body.blocks[block].insts.push(value);
        }
        let mut terminator = std::mem::take(&mut body.blocks[block].terminator);
        terminator.map_uses(|value| reload(body, value));
        body.blocks[block].terminator = terminator;
    }
    for &block in order {
        let data = &body.blocks[block];
        let defined = data.params.iter().chain(&data.insts).filter_map(|&value| Some((addresses[value]?, value)));
        for (address, value) in defined.collect::<Vec<_>>() {
            store(body, block, address, value);
        }
    }
    variables
}

/// Turns variables into SSA values, with parameters at the iterated dominance frontiers of their stores.
pub fn promote<C>(body: &mut Body<C>, variables: &Variables) {
    let cfg = Cfg::new(body);
    let dominators = cfg.dominators();
    let mut frontiers = SecondaryMap::<Block, Vec<Block>>::new();
    let mut children = SecondaryMap::<Block, Vec<Block>>::new();
    for &block in &cfg.order[1..] {
        children[dominators.parent(block)].push(block);
        for mut runner in cfg.predecessors[block].iter().copied() {
            while runner != dominators.parent(block) && frontiers[runner].last() != Some(&block) {
                frontiers[runner].push(block);
                runner = dominators.parent(runner);
            }
        }
    }
    let merges = add_params(body, variables, &cfg, &frontiers);

    let mut current = SecondaryMap::<Slot, Option<Value>>::new();
    let mut replacements = SecondaryMap::<Value, Option<Value>>::new();
    let mut undo = Vec::new();
    // Each block with the length of `undo` at the end of its dominator.
    let mut pending = vec![(body.entry(), 0)];
    while let Some((block, mark)) = pending.pop() {
        undo.drain(mark..).rev().for_each(|(slot, value)| current[slot] = value);
        for &(slot, param) in &merges[block] {
            undo.push((slot, current[slot].replace(param)));
        }
        for value in std::mem::take(&mut body.blocks[block].insts) {
            body.values[value].args.iter_mut().for_each(|arg| *arg = replacements[*arg].unwrap_or(*arg));
            match access(body, variables, value) {
                Some((slot, Some(stored))) => undo.push((slot, current[slot].replace(stored))),
                Some((slot, None)) => replacements[value] = Some(or_undef(body, current[slot], body.ty(value))),
                None => body.blocks[block].insts.push(value),
            }
        }
        let mut terminator = std::mem::take(&mut body.blocks[block].terminator);
        terminator.map_uses(|value| replacements[value].unwrap_or(value));
        for edge in terminator.edges_mut() {
            edge.args
                .extend(merges[edge.block].iter().map(|&(slot, param)| or_undef(body, current[slot], body.ty(param))));
        }
        body.blocks[block].terminator = terminator;
        pending.extend(children[block].iter().map(|&child| (child, undo.len())));
    }
}

fn or_undef<C>(body: &mut Body<C>, value: Option<Value>, ty: Type) -> Value {
    value.unwrap_or_else(|| body.detached(Op::Undef, ty, &[]))
}

/// The variable that an instruction loads or stores, and the value that it stores.
fn access<C>(body: &Body<C>, variables: &Variables, value: Value) -> Option<(Slot, Option<Value>)> {
    let inst = &body.values[value];
    let (Op::Load(_) | Op::Store(_)) = inst.op else { return None };
    let Op::Slot(slot) = body.values[inst.args[0]].op else { return None };
    variables[slot].map(|_| (slot, inst.args.get(1).copied()))
}

/// The blocks that use one variable.
#[derive(Clone, Default)]
struct Users {
    store: Vec<Block>,
    /// Those that load it before they store it.
    load_first: Vec<Block>,
}

/// Returns the new parameters of each block, with their variables. A block gets one only where its value is needed.
fn add_params<C>(
    body: &mut Body<C>,
    variables: &Variables,
    cfg: &Cfg,
    frontiers: &SecondaryMap<Block, Vec<Block>>,
) -> SecondaryMap<Block, Vec<(Slot, Value)>> {
    let mut users = SecondaryMap::<Slot, Users>::new();
    for &block in &cfg.order {
        for (slot, stored) in body.blocks[block].insts.iter().filter_map(|&value| access(body, variables, value)) {
            match stored {
                _ if users[slot].store.last() == Some(&block) => {}
                Some(_) => users[slot].store.push(block),
                None => users[slot].load_first.push(block),
            }
        }
    }
    let mut merges = SecondaryMap::<Block, Vec<(Slot, Value)>>::new();
    // Each holds the latest variable for which it is true of a block.
    let [mut stores, mut is_live] = [(); 2].map(|()| SecondaryMap::<Block, Option<Slot>>::new());
    for (slot, ty) in variables.iter().filter_map(|(slot, &ty)| Some((slot, ty?))) {
        let Users { mut store, load_first: mut live } = std::mem::take(&mut users[slot]);
        if store.iter().all(|&block| frontiers[block].is_empty()) {
            continue;
        }
        store.iter().for_each(|&block| stores[block] = Some(slot));
        while let Some(block) = live.pop() {
            if is_live[block].replace(slot) != Some(slot) {
                live.extend(cfg.predecessors[block].iter().filter(|&&from| stores[from] != Some(slot)));
            }
        }
        while let Some(block) = store.pop() {
            for &merge in &frontiers[block] {
                if is_live[merge].take_if(|live| *live == slot).is_some() {
                    merges[merge].push((slot, body.add_param(merge, ty)));
                    store.push(merge);
                }
            }
        }
    }
    merges
}
