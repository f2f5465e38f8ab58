//! Finds the loops of a reducible graph. A loop is known by its header.

use clutch_ir::{Block, Cfg, SecondaryMap, Value};
use rustc_hash::FxHashMap;

use crate::code::Code;

pub struct Loops {
    /// Inner loops come before those that contain them.
    pub headers: Vec<Block>,
    /// The innermost loop of each block. A header lies in its own.
    pub innermost: SecondaryMap<Block, Option<Block>>,
    /// The loop around each loop.
    pub parent: SecondaryMap<Block, Option<Block>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Loops {
        let mut loops = Loops { headers: Vec::new(), innermost: SecondaryMap::new(), parent: SecondaryMap::new() };
        for &header in cfg.order.iter().rev() {
            let latches = cfg.predecessors[header].iter().copied().filter(|&from| cfg.retreats(from, header));
            let mut pending: Vec<Block> = latches.collect();
            if pending.is_empty() {
                continue;
            }
            loops.headers.push(header);
            loops.innermost[header] = Some(header);
            while let Some(block) = pending.pop() {
                match loops.around(block).last() {
                    Some(outermost) if outermost == header => {}
                    Some(inner) => {
                        loops.parent[inner] = Some(header);
                        pending.extend(&cfg.predecessors[inner]);
                    }
                    None => {
                        loops.innermost[block] = Some(header);
                        pending.extend(&cfg.predecessors[block]);
                    }
                }
            }
        }
        loops
    }

    /// The loops that contain a block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.innermost[block], |&header| self.parent[header])
    }

    /// The blocks of each loop, in reverse postorder.
    pub fn members(&self, cfg: &Cfg) -> SecondaryMap<Block, Vec<Block>> {
        let mut members = SecondaryMap::<Block, Vec<Block>>::new();
        for &block in &cfg.order {
            self.around(block).for_each(|header| members[header].push(block));
        }
        members
    }

    /// The blocks in an order in which each loop is in one piece, and only edges back to a header lead backward.
    pub fn nested_order(&self, cfg: &Cfg) -> Vec<Block> {
        let mut order = cfg.order.clone();
        order.sort_by_cached_key(|&block| {
            let mut path: Vec<u32> = [block].into_iter().chain(self.around(block)).map(|b| cfg.position(b)).collect();
            path.reverse();
            path
        });
        order
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.around(block).any(|around| around == header)
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }
}

/// A loop of [`Code`], which has one way in and one way back.
pub struct Loop<'a> {
    /// In reverse postorder, so the header is first.
    pub blocks: &'a [Block],
    pub preheader: Block,
    pub latch: Block,
}

impl<'a> Loop<'a> {
    pub fn new(cfg: &Cfg, blocks: &'a [Block]) -> Loop<'a> {
        let [a, b] = cfg.predecessors[blocks[0]][..] else { unreachable!("a header has two predecessors") };
        let (preheader, latch) = if cfg.retreats(a, blocks[0]) { (b, a) } else { (a, b) };
        Loop { blocks, preheader, latch }
    }

    /// The parameters and instructions of all its blocks.
    pub fn values(&self, code: &Code) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|&block| code.blocks[block].params.iter().chain(&code.blocks[block].insts)).copied()
    }

    /// Puts a copy of one trip on the edge from `from` to the header, and returns the copy's latch.
    pub fn peel(&self, code: &mut Code, from: Block) -> Block {
        let header = self.blocks[0];
        let blocks: FxHashMap<Block, Block> = self.blocks.iter().map(|&block| (block, code.add_block())).collect();
        let mut values = FxHashMap::<Value, Value>::default();
        for block in self.blocks {
            let mut data = code.blocks[*block].clone();
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let mut inst = code.values[*value].clone();
                inst.args.iter_mut().for_each(|arg| *arg = *values.get(arg).unwrap_or(arg));
                let copy = code.values.push(inst);
                values.insert(std::mem::replace(value, copy), copy);
            }
            data.terminator.map_uses(|value| *values.get(&value).unwrap_or(&value));
            for edge in data.terminator.edges_mut().iter_mut().filter(|edge| edge.block != header) {
                edge.block = *blocks.get(&edge.block).unwrap_or(&edge.block);
            }
            code.blocks[blocks[block]] = data;
        }
        code.blocks[from].terminator.edges_mut()[0].block = blocks[&header];
        blocks[&self.latch]
    }
}
