//! Arranges a reducible graph as nested ifs and loops, which is the only control flow that SPIR-V allows.
//!
//! The graph of `if (a && b) X; else Y; Z;` has no such nesting, since Y is reached from two depths:
//!
//! ```text
//!     A                 y = false
//!    / \                A
//!   B   |               if a {
//!  / \  |                   B
//! X    Y                    if b { X } else { y = true }
//!  \  /                 } else { y = true }
//!   Z                   if y { Y }
//!                       Z
//! ```
//!
//! B and X have one predecessor, and go inside its branch. Y and Z have several, so they *follow* their dominator A, in
//! reverse postorder. An edge to a follower sets its flag and runs off the end of whatever it is in.
//!
//! A flag is tested only where something passes by that is bound elsewhere, which a count of edges tells. Three edges
//! run off the end of A's branch, and two of them are Y's, so Y needs its flag. That leaves the edge from X, and Y adds
//! one. Both are Z's, so Z needs none. Source that is structured already gets no flags at all.
//!
//! A block outside a loop that is reached from inside follows that loop, and an edge to it ends with a break. If the
//! loop has two such blocks, as a search has for "found" and "not found", their flags tell them apart.
//!
//! No block is duplicated, and each runs after all that lead to it, so work-items reconverge before every barrier. The
//! work is kept as a stack of [`Task`]s, because kernels nest deeper than a thread's stack would allow.

use clutch_ir::{Block, Cfg, SecondaryMap, Terminator, Value};

use crate::Error;
use crate::code::Code;
use crate::passes::loops::Loops;

/// Branches nested deeper than this are laid out one after the other, since drivers compile by recursion.
const FLATTEN_DEPTH: usize = 48;
pub const MAX_LOOP_DEPTH: usize = 100;

#[derive(Clone, Copy)]
pub enum Step {
    /// The block's parameters take their values, and its instructions run.
    Run(Block),
    /// The arguments of the block's edge with this index are passed.
    Pass(Block, usize),
    SetFlag(Block, bool),
    /// Enters if the condition has this value.
    If(Value, bool),
    IfFlag(Block),
    Else,
    EndIf,
    /// Starts the loop with this header. Running off its end leaves it.
    Loop(Block),
    Break,
    Continue,
    EndLoop,
}

pub fn structure(code: &Code) -> Result<Vec<Step>, Error> {
    let cfg = Cfg::new(code);
    let loops = Loops::new(&cfg);
    if loops.headers.iter().any(|&header| loops.around(header).nth(MAX_LOOP_DEPTH).is_some()) {
        return Err(Error(format!("its loops are nested more than {MAX_LOOP_DEPTH} deep")));
    }
    let mut this = Structurizer {
        code,
        cfg,
        loops,
        follows: SecondaryMap::new(),
        after_block: SecondaryMap::new(),
        after_loop: SecondaryMap::new(),
        has_flag: SecondaryMap::new(),
        steps: Vec::new(),
        tasks: vec![Task::Enter(code.entry())],
        levels: vec![Level::default()],
        depth: 0,
    };
    this.place_followers();
    while let Some(task) = this.tasks.pop() {
        this.perform(task);
    }
    this.steps.retain(|step| !matches!(*step, Step::SetFlag(block, _) if !this.has_flag[block]));
    Ok(this.steps)
}

enum Task {
    Emit(Step),
    /// Lays out a block with all that it dominates.
    Enter(Block),
    /// The same, within the block's own loop if it is a header.
    Body(Block),
    Edge(Block, usize),
    /// Lays out a follower. `before` edges were already under way when its owner began.
    Follow {
        block: Block,
        before: usize,
    },
}

/// Counts the edges to followers that have been laid out while their targets have not, within one loop.
#[derive(Default)]
struct Level {
    /// Those that run on to the current position.
    flowing: usize,
    /// Those that broke out of the loop.
    broken: usize,
}

struct Structurizer<'a> {
    code: &'a Code,
    cfg: Cfg,
    loops: Loops,
    follows: SecondaryMap<Block, bool>,
    after_block: SecondaryMap<Block, Vec<Block>>,
    after_loop: SecondaryMap<Block, Vec<Block>>,
    has_flag: SecondaryMap<Block, bool>,
    steps: Vec<Step>,
    /// What is left to do, the next task last.
    tasks: Vec<Task>,
    levels: Vec<Level>,
    depth: usize,
}

impl Structurizer<'_> {
    fn forward_edges(&self, block: Block) -> usize {
        self.cfg.predecessors[block].iter().filter(|&&from| !self.cfg.retreats(from, block)).count()
    }

    /// The loop in whose body a block, or the loop that it heads, lies.
    fn home(&self, block: Block) -> Option<Block> {
        if self.loops.is_header(block) { self.loops.parent[block] } else { self.loops.innermost[block] }
    }

    fn leaves_loop(&self, from: Block, to: Block) -> bool {
        !self.cfg.retreats(from, to) && self.loops.innermost[from] != self.home(to)
    }

    fn place_followers(&mut self) {
        let dominators = self.cfg.dominators();
        for &block in &self.cfg.order[1..] {
            let (dominator, home) = (dominators.parent(block), self.home(block));
            match self.loops.around(dominator).take_while(|&header| Some(header) != home).last() {
                Some(left) => self.after_loop[left].push(block),
                None if self.forward_edges(block) > 1 => self.after_block[dominator].push(block),
                None => continue,
            }
            self.follows[block] = true;
        }
    }

    fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("the function is the outermost level")
    }

    fn then(&mut self, tasks: impl IntoIterator<Item = Task, IntoIter: DoubleEndedIterator>) {
        self.tasks.extend(tasks.into_iter().rev());
    }

    fn emit(&mut self, step: Step) {
        match step {
            Step::If(..) | Step::IfFlag(_) => self.depth += 1,
            Step::EndIf => self.depth -= 1,
            Step::Loop(_) => self.levels.push(Level::default()),
            Step::EndLoop => {
                let inner = self.levels.pop().unwrap_or_default();
                self.level().flowing += inner.flowing + inner.broken;
            }
            _ => {}
        }
        self.steps.push(step);
    }

    /// Clears the followers' flags now, and lays them out after the tasks that are added next.
    fn await_followers(&mut self, followers: Vec<Block>) {
        let before = self.level().flowing;
        self.steps.extend(followers.iter().map(|&block| Step::SetFlag(block, false)));
        self.then(followers.into_iter().map(|block| Task::Follow { block, before }));
    }

    fn perform(&mut self, task: Task) {
        match task {
            Task::Emit(step) => self.emit(step),
            Task::Enter(header) if self.loops.is_header(header) => {
                let followers = std::mem::take(&mut self.after_loop[header]);
                self.await_followers(followers);
                self.then([Task::Emit(Step::Loop(header)), Task::Body(header), Task::Emit(Step::EndLoop)]);
            }
            Task::Enter(block) | Task::Body(block) => self.body(block),
            Task::Edge(from, index) => self.edge(from, index),
            Task::Follow { block, before } => {
                let arriving = self.forward_edges(block);
                self.level().flowing -= arriving;
                if self.level().flowing == before {
                    self.then([Task::Enter(block)]);
                } else {
                    self.has_flag[block] = true;
                    self.then([Task::Emit(Step::IfFlag(block)), Task::Enter(block), Task::Emit(Step::EndIf)]);
                }
            }
        }
    }

    fn body(&mut self, block: Block) {
        let followers = if self.depth >= FLATTEN_DEPTH {
            self.flatten(block)
        } else {
            std::mem::take(&mut self.after_block[block])
        };
        self.await_followers(followers);
        self.emit(Step::Run(block));
        let (edge, end) = (|side: usize| Task::Edge(block, side), Task::Emit(Step::EndIf));
        match &self.code.blocks[block].terminator {
            Terminator::Jump(_) => self.then([edge(0)]),
            Terminator::Branch { condition, edges } => {
                let open = |side: usize| Task::Emit(Step::If(*condition, side == 0));
                match edges.iter().position(|edge| self.leaves_loop(block, edge.block)) {
                    // Nothing returns from a break, so the other side need not be nested.
                    Some(side) => self.then([open(side), edge(side), end, edge(1 - side)]),
                    None => self.then([open(0), edge(0), Task::Emit(Step::Else), edge(1), end]),
                }
            }
            _ => {}
        }
    }

    fn edge(&mut self, from: Block, index: usize) {
        let to = self.code.blocks[from].terminator.edges()[index].block;
        self.emit(Step::Pass(from, index));
        if self.cfg.retreats(from, to) {
            self.emit(Step::Continue);
        } else if !self.follows[to] {
            self.then([Task::Enter(to)]);
        } else if self.leaves_loop(from, to) {
            self.steps.extend([Step::SetFlag(to, true), Step::Break]);
            self.level().broken += 1;
        } else {
            self.emit(Step::SetFlag(to, true));
            self.level().flowing += 1;
        }
    }

    /// Makes followers of `root` out of all that would be nested in it, short of the insides of loops.
    fn flatten(&mut self, root: Block) -> Vec<Block> {
        let mut found = vec![root];
        let mut next = 0;
        while let Some(&block) = found.get(next) {
            next += 1;
            if block != root && self.loops.is_header(block) {
                found.append(&mut self.after_loop[block]);
                continue;
            }
            found.append(&mut self.after_block[block]);
            for edge in self.code.blocks[block].terminator.edges() {
                if !self.cfg.retreats(block, edge.block) && !std::mem::replace(&mut self.follows[edge.block], true) {
                    found.push(edge.block);
                }
            }
        }
        found.swap_remove(0);
        found.sort_unstable_by_key(|&block| self.cfg.position(block));
        found
    }
}
