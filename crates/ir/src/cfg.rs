//! Block order, predecessors and dominators.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::{Block, Body};

/// The shape of the reachable part of a body.
pub struct Cfg {
    /// The blocks in reverse postorder.
    pub order: Vec<Block>,
    /// The source of each edge into a block.
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    position: SecondaryMap<Block, u32>,
}

impl Cfg {
    pub fn new<C>(body: &Body<C>) -> Cfg {
        let mut order = Vec::with_capacity(body.blocks.len());
        let mut predecessors = SecondaryMap::<Block, SmallVec<_>>::with_capacity(body.blocks.len());
        let mut stack = vec![(body.entry(), body.blocks[body.entry()].terminator.edges().iter())];
        while let Some((block, edges)) = stack.last_mut() {
            // The last edge is followed first, which puts the first edge's target first in the result.
            if let Some(edge) = edges.next_back() {
                predecessors[edge.block].push(*block);
                if predecessors[edge.block].len() == 1 && edge.block != body.entry() {
                    stack.push((edge.block, body.blocks[edge.block].terminator.edges().iter()));
                }
            } else {
                order.push(*block);
                stack.pop();
            }
        }
        order.reverse();
        let mut position = SecondaryMap::with_default(u32::MAX);
        for (index, &block) in (0..).zip(&order) {
            position[block] = index;
        }
        Cfg { order, predecessors, position }
    }

    /// A block's index in [`Cfg::order`].
    pub fn position(&self, block: Block) -> u32 {
        self.position[block]
    }

    /// Whether an edge leads against the order. In a reducible graph these are the back edges of loops.
    pub fn retreats(&self, from: Block, to: Block) -> bool {
        self.position[to] <= self.position[from]
    }

    pub fn dominators(&self) -> DominatorTree {
        // Each round bounds a block's dominator by what the last round found. A reducible graph needs only one.
        let mut previous: Option<DominatorTree> = None;
        loop {
            let mut tree = DominatorTree::default();
            for &block in &self.order[1..] {
                let forward = self.predecessors[block].iter().copied().filter(|&from| !self.retreats(from, block));
                let mut parent = forward.reduce(|a, b| tree.common(a, b)).unwrap_or(self.order[0]);
                if let Some(previous) = &previous {
                    let all = self.predecessors[block].iter().copied();
                    let bound = all.fold(previous.parent(block), |a, b| previous.common(a, b));
                    parent = tree.common(parent, bound);
                }
                tree.attach(block, parent);
            }
            let holds =
                |&block: &Block| self.predecessors[block].iter().all(|&p| tree.dominates(tree.parent(block), p));
            if self.order.iter().all(holds) {
                return tree;
            }
            previous = Some(tree);
        }
    }
}

#[derive(Clone, Copy)]
struct Node {
    parent: Block,
    /// A farther ancestor, spaced so that any ancestor is a logarithmic number of steps away.
    skip: Block,
    depth: u32,
}

/// A dominator tree that can grow at its leaves. The entry block is its root, and its own parent.
pub struct DominatorTree {
    nodes: SecondaryMap<Block, Node>,
}

impl Default for DominatorTree {
    fn default() -> Self {
        let root = Block::new(0);
        DominatorTree { nodes: SecondaryMap::with_default(Node { parent: root, skip: root, depth: 0 }) }
    }
}

impl DominatorTree {
    pub fn attach(&mut self, block: Block, parent: Block) {
        let near = self.nodes[parent];
        let far = self.nodes[near.skip];
        let even = near.depth - far.depth == far.depth - self.nodes[far.skip].depth;
        self.nodes[block] = Node { parent, skip: if even { far.skip } else { parent }, depth: near.depth + 1 };
    }

    pub fn parent(&self, block: Block) -> Block {
        self.nodes[block].parent
    }

    pub fn dominates(&self, a: Block, b: Block) -> bool {
        a == b || self.ancestor(b, self.nodes[a].depth) == a
    }

    /// The nearest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Block {
        let (mut a, mut b) = (self.ancestor(a, self.nodes[b].depth), self.ancestor(b, self.nodes[a].depth));
        while a != b {
            let (x, y) = (self.nodes[a], self.nodes[b]);
            (a, b) = if x.skip == y.skip { (x.parent, y.parent) } else { (x.skip, y.skip) };
        }
        a
    }

    fn ancestor(&self, mut block: Block, depth: u32) -> Block {
        while self.nodes[block].depth > depth {
            let node = self.nodes[block];
            block = if self.nodes[node.skip].depth >= depth { node.skip } else { node.parent };
        }
        block
    }
}
