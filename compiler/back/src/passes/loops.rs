//! Finds the loops of a reducible graph. A loop is known by its header.

use clutch_ir::{Block, Cfg, SecondaryMap};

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

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.around(block).any(|around| around == header)
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }
}
