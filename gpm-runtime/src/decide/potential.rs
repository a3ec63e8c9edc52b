//! Tables over a few nodes of a diagram, and the one loop that combines them.

use gpm_core::family::{advance, entries};

/// A position in a diagram's list of nodes.
pub type NodeId = usize;

/// No table has over 2³⁰ entries, so no loop nest is deeper, once nodes of one state are left out.
const MOST_LOOPS: usize = 32;

/// A probability or a utility for each joint state of some nodes, the last changing fastest.
#[derive(Debug, Clone)]
pub struct Potential {
    pub scope: Vec<NodeId>,
    pub values: Vec<f64>,
}

/// How many joint states some nodes have, which may be too many for an integer.
pub fn joint_states(cards: &[usize], scope: &[NodeId]) -> f64 {
    scope.iter().map(|&node| cards[node] as f64).product()
}

/// The number of a joint state.
pub fn position(cards: &[usize], scope: &[NodeId], state_of: impl Fn(NodeId) -> usize) -> usize {
    scope.iter().fold(0, |position, &node| position * cards[node] + state_of(node))
}

/// For each joint state of `over`, where it lies in a table over `scope` while all other nodes are in their first state.
pub fn offsets(cards: &[usize], over: &[NodeId], scope: &[NodeId]) -> Vec<usize> {
    let lengths: Vec<_> = over.iter().map(|&node| cards[node]).collect();
    let strides: Vec<_> = over.iter().map(|&node| position(cards, scope, |other| usize::from(other == node))).collect();
    let mut states = vec![0; over.len()];
    let next = |_| {
        let offset = states.iter().zip(&strides).map(|(state, stride)| state * stride).sum();
        advance(&mut states, &lengths);
        offset
    };
    (0..entries(&lengths)).map(next).collect()
}

/// One level of a loop nest, and how far a step moves in the result and in each of the two operands.
#[derive(Clone, Copy, Default)]
struct LoopLevel {
    node: u32,
    length: u32,
    strides: [u32; 3],
}

/// The loops over every joint state of three scopes. The first is the innermost.
struct Nest {
    loops: [LoopLevel; MOST_LOOPS],
    depth: usize,
}

impl Nest {
    fn new(cards: &[usize], scopes: [&[NodeId]; 3]) -> Self {
        let mut nest = Self { loops: [LoopLevel::default(); MOST_LOOPS], depth: 0 };
        for (operand, scope) in scopes.into_iter().enumerate() {
            let mut stride = 1;
            for &node in scope.iter().rev().filter(|&&node| cards[node] > 1) {
                let length = cards[node] as u32;
                let level = nest.loops[..nest.depth].iter().position(|level| level.node == node as u32);
                let level = level.unwrap_or(nest.depth);
                nest.depth = nest.depth.max(level + 1);
                nest.loops[level].node = node as u32;
                nest.loops[level].length = length;
                nest.loops[level].strides[operand] = stride;
                stride *= length;
            }
        }
        nest.fuse();
        nest
    }

    /// Joins loops that follow each other in all three tables, and puts the longest inside.
    fn fuse(&mut self) {
        if self.depth == 0 {
            self.loops[0].length = 1;
        }
        let mut last = 0;
        for level in 1..self.depth {
            let inner = self.loops[last];
            let outer = self.loops[level];
            if outer.strides == inner.strides.map(|stride| stride * inner.length) {
                self.loops[last].length *= outer.length;
            } else {
                last += 1;
                self.loops[last] = outer;
            }
        }
        self.depth = last + 1;
        let longest = (0..self.depth).rev().max_by_key(|&level| self.loops[level].length).unwrap_or(0);
        self.loops[..=longest].rotate_right(1);
    }

    /// Calls `run` with the three positions at which each pass of the innermost loop starts.
    #[inline(always)]
    fn for_each_run(&self, mut run: impl FnMut([usize; 3])) {
        let mut counts = [0_u32; MOST_LOOPS];
        let mut starts = [0_u32; 3];
        'runs: loop {
            run(starts.map(|start| start as usize));
            for (level, count) in self.loops[1..self.depth].iter().zip(&mut counts) {
                *count += 1;
                if *count < level.length {
                    (0..3).for_each(|operand| starts[operand] += level.strides[operand]);
                    continue 'runs;
                }
                *count = 0;
                (0..3).for_each(|operand| starts[operand] -= level.strides[operand] * (level.length - 1));
            }
            return;
        }
    }
}

impl Potential {
    pub fn constant(value: f64) -> Self {
        Self { scope: Vec::new(), values: vec![value] }
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.scope.contains(&node)
    }

    /// At each joint state of the three scopes, replaces its own entry by `combine(entry, a, b)`. An entry is visited once
    /// for each state of the nodes that it lacks, which is how they are summed out.
    pub fn update(&mut self, cards: &[usize], a: &Self, b: &Self, combine: impl Fn(f64, f64, f64) -> f64) {
        let nest = Nest::new(cards, [&self.scope, &a.scope, &b.scope]);
        run(&nest, &mut self.values, &a.values, &b.values, combine);
    }

    /// The same with one operand.
    pub fn absorb(&mut self, cards: &[usize], a: &Self, combine: impl Fn(f64, f64) -> f64) {
        let nest = Nest::new(cards, [&self.scope, &a.scope, &[]]);
        run(&nest, &mut self.values, &a.values, &[0.0], |entry, a, _| combine(entry, a));
    }

    pub fn add(&mut self, cards: &[usize], a: &Self) {
        self.absorb(cards, a, |entry, a| entry + a);
    }

    pub fn multiply(&mut self, cards: &[usize], a: &Self) {
        self.absorb(cards, a, |entry, a| entry * a);
    }

    /// Adds Σ a · b, over the nodes that it lacks.
    pub fn add_product(&mut self, cards: &[usize], a: &Self, b: &Self) {
        self.update(cards, a, b, |entry, a, b| entry + a * b);
    }
}

/// The common strides have loops of their own, which the compiler turns into vector code.
fn run(nest: &Nest, out: &mut [f64], a: &[f64], b: &[f64], combine: impl Fn(f64, f64, f64) -> f64) {
    let length = nest.loops[0].length as usize;
    match nest.loops[0].strides.map(|stride| stride as usize) {
        [1, 1, 1] => nest.for_each_run(|[o, i, j]| {
            let operands = a[i..][..length].iter().zip(&b[j..][..length]);
            out[o..][..length].iter_mut().zip(operands).for_each(|(entry, (&a, &b))| *entry = combine(*entry, a, b));
        }),
        [1, 1, 0] => nest.for_each_run(|[o, i, j]| {
            let b = b[j];
            out[o..][..length].iter_mut().zip(&a[i..][..length]).for_each(|(entry, &a)| *entry = combine(*entry, a, b));
        }),
        [1, 0, 1] => nest.for_each_run(|[o, i, j]| {
            let a = a[i];
            out[o..][..length].iter_mut().zip(&b[j..][..length]).for_each(|(entry, &b)| *entry = combine(*entry, a, b));
        }),
        [out_stride, a_stride, b_stride] => nest.for_each_run(|[o, i, j]| {
            for step in 0..length {
                let entry = &mut out[o + step * out_stride];
                *entry = combine(*entry, a[i + step * a_stride], b[j + step * b_stride]);
            }
        }),
    }
}
