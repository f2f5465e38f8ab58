//! Makes a graph reducible. A cycle with several entries gets a new header, which dispatches to the entry that was meant.

use clutch_ir::{Block, Body, Cfg, Edge, SecondaryMap, Terminator, Type, Unroll, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ssa::{self, Variables};

/// Returns nothing for a body that is reducible already.
pub fn make_reducible<C: Clone>(body: &Body<C>) -> Option<Body<C>> {
    let cfg = Cfg::new(body);
    let dominators = cfg.dominators();
    let is_natural = |&block: &Block| {
        cfg.predecessors[block].iter().all(|&from| !cfg.retreats(from, block) || dominators.dominates(block, from))
    };
    if cfg.order.iter().all(is_natural) {
        return None;
    }
    let mut body = body.clone();
    let variables = ssa::demote(&mut body, &cfg.order, |home, user| home != user);
    let mut graph = Graph { body, predecessors: SecondaryMap::new(), variables, carriers: FxHashMap::default() };
    for &block in &cfg.order {
        graph.predecessors[block] = cfg.predecessors[block].to_vec();
    }
    let mut regions = vec![cfg.order];
    while let Some(region) = regions.pop() {
        for mut cycle in graph.cycles(&region) {
            let members: FxHashSet<Block> = cycle.iter().copied().collect();
            let is_entry = |block: &Block| graph.predecessors[*block].iter().any(|from| !members.contains(from));
            match cycle.iter().copied().filter(is_entry).collect::<Vec<_>>()[..] {
                [header] => cycle.retain(|&block| block != header),
                ref entries => graph.dispatch(entries),
            }
            regions.push(cycle);
        }
    }
    ssa::promote(&mut graph.body, &graph.variables);
    Some(graph.body)
}

struct Graph<C> {
    body: Body<C>,
    predecessors: SecondaryMap<Block, Vec<Block>>,
    variables: Variables,
    /// The address of the variable that carries an entry's n-th argument of a type. All entries share these.
    carriers: FxHashMap<(Type, usize), Value>,
}

impl<C> Graph<C> {
    /// The strongly connected components of a region that have several blocks, by Kosaraju's algorithm.
    fn cycles(&self, region: &[Block]) -> Vec<Vec<Block>> {
        let edges = |block: Block| self.body.blocks[block].terminator.edges().iter();
        let mut unseen: FxHashSet<Block> = region.iter().copied().collect();
        let mut postorder = Vec::new();
        for &root in region {
            let mut stack = Vec::from_iter(unseen.remove(&root).then(|| (root, edges(root))));
            while let Some((block, rest)) = stack.last_mut() {
                match rest.find(|edge| unseen.remove(&edge.block)) {
                    Some(edge) => stack.push((edge.block, edges(edge.block))),
                    None => {
                        postorder.push(*block);
                        stack.pop();
                    }
                }
            }
        }
        unseen.extend(region);
        let mut cycles = Vec::new();
        for root in postorder.into_iter().rev() {
            let mut cycle = Vec::from_iter(unseen.remove(&root).then_some(root));
            let mut done = 0;
            while let Some(&block) = cycle.get(done) {
                cycle.extend(self.predecessors[block].iter().filter(|from| unseen.remove(from)));
                done += 1;
            }
            cycles.extend((cycle.len() > 1).then_some(cycle));
        }
        cycles
    }

    /// Sends every edge into `entries` through one new block. The edges' arguments go by way of variables.
    fn dispatch(&mut self, entries: &[Block]) {
        let header = self.body.add_block();
        // Unrolling would duplicate the blocks after all.
        self.body.blocks[header].unroll = Unroll::Never;
        let selector = self.body.add_param(header, Type::I32);
        let mut targets = FxHashMap::<Block, (u64, Vec<Value>)>::default();
        let mut sources = Vec::new();
        let mut edges = Vec::new();
        for (case, &entry) in (0..).zip(entries) {
            let mut edge = Edge::from(entry);
            let mut addresses = Vec::new();
            let mut counts = FxHashMap::<Type, usize>::default();
            for param in self.body.blocks[entry].params.clone() {
                let ty = self.body.ty(param);
                let carrier = self.carriers.entry((ty, *counts.entry(ty).and_modify(|count| *count += 1).or_default()));
                let address = *carrier.or_insert_with(|| ssa::add_variable(&mut self.body, &mut self.variables, ty));
                edge.args.push(ssa::load(&mut self.body, header, ty, address));
                addresses.push(address);
            }
            edges.push(edge);
            targets.insert(entry, (case, addresses));
            sources.extend(std::mem::replace(&mut self.predecessors[entry], vec![header]));
        }
        let cases = (0..entries.len() as u64 - 1).collect();
        self.body.blocks[header].terminator = Terminator::Switch { selector, cases, edges };
        sources.sort_unstable();
        sources.dedup();
        for source in sources {
            let mut terminator = std::mem::take(&mut self.body.blocks[source].terminator);
            for edge in terminator.edges_mut() {
                let Some((case, addresses)) = targets.get(&edge.block) else { continue };
                let detour = self.body.add_block();
                for (&address, &arg) in addresses.iter().zip(&edge.args) {
                    ssa::store(&mut self.body, detour, address, arg);
                }
                let args = [self.body.constant(Type::I32, *case)].into_iter().collect();
                self.body.blocks[detour].terminator = Terminator::Jump(Edge { block: header, args });
                *edge = detour.into();
            }
            self.body.blocks[source].terminator = terminator;
        }
    }
}
