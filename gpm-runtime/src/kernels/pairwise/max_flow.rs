//! The Boykov-Kolmogorov maximum flow: two search trees that are kept from one augmenting path to the next.
//!
//! One tree grows from the source and one from the sink, along arcs that can carry more. Three stages repeat:
//!
//! 1. Growth (`grow`): active nodes take in their free neighbours until the trees touch.
//! 2. Augmentation (`augment`): the path through both trees is filled. The nodes below a full arc become orphans.
//! 3. Adoption (`find_parent`, `set_free`): each orphan finds a new parent in its tree, or becomes free.
//!
//! Boykov and Kolmogorov (2004), "An experimental comparison of min-cut/max-flow algorithms for energy minimization in
//! vision". Unlike there, a path whose root runs dry goes on to the next root, and the search ends with the sink's tree.

use std::collections::VecDeque;

use super::arcs::{FlowGraph, Step};
use super::{EdgeRun, LARGE_COST};
use crate::math::smaller;
use crate::support::buffers::on_huge_pages;

/// The trees. Each is also a bit.
const NEITHER: u8 = 0;
const SOURCE: u8 = 1;
const SINK: u8 = 2;
/// In the place of the slot that leads to a node's parent.
const ROOT: u8 = u8::MAX;
const ORPHAN: u8 = u8::MAX - 1;

/// The source's tree waits while it has this many times as many active nodes as the sink's.
const MOST_IMBALANCE: usize = 32;

/// A time, and how far a node's root was then. It is an array because a vector of zeroed arrays is allocated without
/// touching its memory.
type DepthMark = [u32; 2];
const TIME: usize = 0;
const DEPTH: usize = 1;

/// What is left of a graph's capacities.
pub struct Capacities {
    /// The residuals and then the excesses. Each buffer starts and ends on small pages, which are slow to come by.
    numbers: Vec<f64>,
    arcs: usize,
}

pub struct CapacitiesMut<'a> {
    /// For each edge, what its two arcs can still carry.
    pub residuals: &'a mut [[f64; 2]],
    /// For each node: what the source can still send it or, if negative, what it can send the sink.
    pub excesses: &'a mut [f64],
}

/// The arc of an augmenting path between a node and its parent.
#[derive(Clone, Copy)]
struct PathArc {
    child: u32,
    arc: u32,
    /// What the path had carried before it came to have this arc.
    missed: f64,
}

pub struct Flow<G> {
    pub graph: G,
    pub capacities: Capacities,
    trees: Vec<u8>,
    /// For each node, the trees in whose queues it is.
    queued: Vec<u8>,
    /// A byte for each node, so that a walk to the root stays in the cache.
    parents: Vec<u8>,
    marks: Vec<DepthMark>,
    /// The nodes from which the source's tree may still grow, and the sink's.
    active: [VecDeque<u32>; 2],
    orphans: VecDeque<u32>,
    path: Vec<PathArc>,
    /// 0 until the first search.
    time: u32,
}

/// Of an arc from a node to its parent and its reverse: that which a tree's flow takes.
#[inline(always)]
fn along(tree: u8, up: usize) -> usize {
    up ^ usize::from(tree == SOURCE)
}

impl Capacities {
    #[inline(always)]
    pub fn parts(&mut self) -> CapacitiesMut<'_> {
        let (residuals, excesses) = self.numbers.split_at_mut(self.arcs);
        CapacitiesMut { residuals: residuals.as_chunks_mut().0, excesses }
    }

    #[inline(always)]
    fn residual(&self, arc: usize) -> f64 {
        self.numbers[arc]
    }

    #[inline(always)]
    fn excess(&mut self, node: usize) -> &mut f64 {
        &mut self.numbers[self.arcs + node]
    }

    /// Sends along an arc what its path has `sent` since it `missed` some. Says whether that fills it.
    #[inline(always)]
    fn send(&mut self, arc: usize, missed: f64, sent: f64) -> bool {
        let both = &mut self.numbers.as_chunks_mut::<2>().0[arc / 2];
        // Rounded as the bottleneck was, so that the narrowest arc is left with exactly 0.
        let left = (missed + both[arc % 2]) - sent;
        both[1 - arc % 2] += sent - missed;
        both[arc % 2] = left;
        left == 0.0
    }

    /// Fills the paths of one arc.
    fn fill_short_paths(&mut self, graph: &dyn FlowGraph) {
        const GROUP: usize = 8;
        let CapacitiesMut { residuals, excesses } = self.parts();
        graph.for_each_run(&mut |EdgeRun { first, count, ends: [a, b] }| {
            let arcs = &mut residuals[first..][..count];
            for (start, arcs) in (0..).step_by(GROUP).zip(arcs.chunks_mut(GROUP)) {
                if let [Some(at_a), Some(at_b)] = [a, b].map(|end| excesses[end + start..].first_chunk::<GROUP>())
                    && !at_a.iter().zip(at_b).fold(false, |any, (at_a, at_b)| any | (at_a * at_b < 0.0))
                {
                    continue;
                }
                for (i, arcs) in (start..).zip(arcs) {
                    let (at_a, at_b) = (excesses[a + i], excesses[b + i]);
                    if at_a * at_b < 0.0 {
                        let room = arcs[usize::from(at_a < 0.0)];
                        let amount = smaller(smaller(at_a.abs(), at_b.abs()), room).copysign(at_a);
                        excesses[a + i] = at_a - amount;
                        excesses[b + i] = at_b + amount;
                        *arcs = [arcs[0] - amount, arcs[1] + amount];
                    }
                }
            }
        });
    }
}

impl<G: FlowGraph> Flow<G> {
    pub fn new(graph: G) -> Self {
        let nodes = graph.nodes().start + graph.nodes().end;
        let arcs = 2 * graph.edges();
        Self {
            capacities: Capacities { numbers: on_huge_pages(vec![0.0; arcs + nodes]), arcs },
            trees: on_huge_pages(vec![NEITHER; nodes]),
            queued: on_huge_pages(vec![NEITHER; nodes]),
            parents: on_huge_pages(vec![0; nodes]),
            marks: on_huge_pages(vec![[0; 2]; nodes]),
            active: Default::default(),
            orphans: VecDeque::new(),
            path: Vec::new(),
            time: 0,
            graph,
        }
    }

    /// Forgets the last search, and leaves no arc any capacity.
    pub fn clear(&mut self) {
        if self.time > 0 {
            self.capacities.parts().residuals.fill([0.0; 2]);
            self.marks.fill([0; 2]);
            self.queued.fill(NEITHER);
            self.active.iter_mut().for_each(VecDeque::clear);
        }
    }

    /// After `maximise`: whether each site can still reach the sink. Those that can are the smallest side of a minimum cut.
    pub fn are_with_sink(&self) -> impl Iterator<Item = bool> {
        self.trees[self.graph.nodes()].iter().map(|&tree| tree == SINK)
    }

    /// Grows the trees in turn, and augments wherever they touch. Once the sink's cannot grow, no path is left.
    pub fn maximise(&mut self) {
        self.capacities.fill_short_paths(&self.graph);
        for (tree, &mut excess) in self.trees.iter_mut().zip(self.capacities.parts().excesses) {
            *tree = SOURCE * u8::from(excess > 0.0) + SINK * u8::from(excess < 0.0);
        }
        self.parents.fill(ROOT);
        self.time = 1;
        for (tree, active) in [SOURCE, SINK].into_iter().zip(&mut self.active) {
            self.graph.list_border(&self.trees, tree, active);
            active.iter().for_each(|&node| self.queued[node as usize] = tree);
        }
        while !self.active[1].is_empty() {
            self.grow_layer(SINK);
            // A small front of the sink's is soon at its end, and the source's growth would then have been wasted.
            if self.active[0].len() <= MOST_IMBALANCE * self.active[1].len() {
                self.grow_layer(SOURCE);
            }
        }
    }

    /// Grows a tree from each of the nodes that are active now.
    fn grow_layer(&mut self, tree: u8) {
        let side = usize::from(tree == SINK);
        for _ in 0..self.active[side].len() {
            let node = self.active[side].pop_front().expect("they were counted") as usize;
            self.queued[node] &= !tree;
            if self.trees[node] == tree {
                self.grow(node);
            }
        }
    }

    #[inline(always)]
    fn activate(&mut self, node: usize, tree: u8) {
        if self.queued[node] & tree == 0 {
            self.queued[node] |= tree;
            self.active[usize::from(tree == SINK)].push_back(node as u32);
        }
    }

    #[inline(always)]
    fn orphan(&mut self, node: usize) {
        self.parents[node] = ORPHAN;
        self.orphans.push_back(node as u32);
    }

    /// Takes in a node's free neighbours, and augments through those of the other tree.
    #[inline(always)]
    fn grow(&mut self, node: usize) {
        let tree = self.trees[node];
        let other_tree = tree ^ (SOURCE | SINK);
        for slot in 0..self.graph.degree(node) {
            let Step { node: other, arc } = self.graph.follow(node, slot);
            let arc = along(tree, arc ^ 1);
            while (self.trees[other] == other_tree) & (self.capacities.residual(arc) > 0.0) {
                self.augment(if tree == SOURCE { [node, other] } else { [other, node] }, arc);
                if self.trees[node] != tree {
                    return;
                }
            }
            let [time, depth] = self.marks[node];
            let theirs = self.trees[other];
            // A neighbour in the same tree changes its parent if this one is nearer the root.
            let is_nearer = (self.marks[other][TIME] <= time) & (self.marks[other][DEPTH] > depth + 1);
            if ((theirs == NEITHER) | ((theirs == tree) & is_nearer)) & (self.capacities.residual(arc) > 0.0) {
                self.parents[other] = self.graph.slot_back(node, slot) as u8;
                self.marks[other] = [time, depth + 1];
                self.trees[other] = tree;
                if theirs == NEITHER {
                    self.activate(other, tree);
                }
            }
        }
    }

    /// Makes every mark of a depth stale.
    #[inline(always)]
    fn tick(&mut self) {
        if self.time == u32::MAX {
            self.marks.fill([0; 2]);
            self.time = 0;
        }
        self.time += 1;
    }

    /// Fills the path through an arc from the source's tree to the sink's, and mends the trees.
    ///
    /// Most paths end by draining a root, whose new parent then leads to another. So the path is kept and lengthened, and its
    /// arcs are brought up to date only at the end.
    fn augment(&mut self, mut ends: [usize; 2], bridge: usize) {
        let mut bottleneck = self.capacities.residual(bridge);
        let mut sent = 0.0;
        self.path.clear();
        while self.orphans.is_empty() {
            for (node, tree) in ends.iter_mut().zip([SOURCE, SINK]) {
                while self.parents[*node] != ROOT {
                    let up = self.graph.follow(*node, self.parents[*node].into());
                    let arc = along(tree, up.arc);
                    self.path.push(PathArc { child: *node as u32, arc: arc as u32, missed: sent });
                    bottleneck = smaller(bottleneck, sent + self.capacities.residual(arc));
                    *node = up.node;
                }
            }
            let [supply, demand] = ends.map(|root| self.capacities.excess(root).abs());
            let amount = smaller(smaller(supply, demand), bottleneck - sent);
            sent = if amount == bottleneck - sent { bottleneck } else { smaller(sent + amount, bottleneck) };
            *self.capacities.excess(ends[0]) -= amount;
            *self.capacities.excess(ends[1]) += amount;
            // Beside a large sum, the capacity of a further arc would be rounded away.
            let goes_on = sent < smaller(bottleneck, LARGE_COST);
            self.tick();
            for root in ends {
                if *self.capacities.excess(root) == 0.0 {
                    self.parents[root] = ORPHAN;
                    if !(goes_on && self.find_parent(root)) {
                        self.orphan(root);
                    }
                }
            }
            if !goes_on {
                break;
            }
        }

        self.capacities.send(bridge, 0.0, sent);
        self.tick();
        // Orphans nearest a root go first, so that the others can find a way through them.
        for &PathArc { child, arc, missed } in self.path.iter().rev() {
            if self.capacities.send(arc as usize, missed, sent) {
                self.parents[child as usize] = ORPHAN;
                self.orphans.push_back(child);
            }
        }
        while let Some(orphan) = self.orphans.pop_front() {
            if !self.find_parent(orphan as usize) {
                self.set_free(orphan as usize);
            }
        }
    }

    /// How far a node is from a root, if it still has one. The way there is marked, so it is walked once.
    #[inline(always)]
    fn depth(&mut self, start: usize) -> Option<u32> {
        let mut node = start;
        let mut steps = 0;
        let depth = loop {
            match (self.marks[node], self.parents[node]) {
                ([time, depth], _) if time == self.time => break steps + depth,
                (_, ROOT) => break steps,
                (_, ORPHAN) => return None,
                (_, slot) => {
                    node = self.graph.follow(node, slot.into()).node;
                    steps += 1;
                }
            }
        };
        self.marks[node] = [self.time, depth - steps];
        node = start;
        for step in 0..steps {
            self.marks[node] = [self.time, depth - step];
            node = self.graph.follow(node, self.parents[node].into()).node;
        }
        Some(depth)
    }

    /// Gives an orphan the parent that is nearest a root, and says whether there was one.
    #[inline(always)]
    fn find_parent(&mut self, node: usize) -> bool {
        let tree = self.trees[node];
        let is_open = |flow: &Self, Step { node: other, arc }| {
            (flow.trees[other] == tree) & (flow.capacities.residual(along(tree, arc)) > 0.0)
        };
        // A root beside it is the nearest, and takes no walk to find.
        for slot in 0..self.graph.degree(node) {
            let step = self.graph.follow(node, slot);
            if (self.parents[step.node] == ROOT) & is_open(self, step) {
                self.parents[node] = slot as u8;
                self.marks[step.node] = [self.time, 0];
                self.marks[node] = [self.time, 1];
                return true;
            }
        }
        let mut nearest = u32::MAX;
        let mut parent = ORPHAN;
        for slot in 0..self.graph.degree(node) {
            let step = self.graph.follow(node, slot);
            if is_open(self, step)
                && let Some(depth) = self.depth(step.node)
                && depth < nearest
            {
                nearest = depth;
                parent = slot as u8;
            }
        }
        if parent != ORPHAN {
            self.parents[node] = parent;
            self.marks[node] = [self.time, nearest + 1];
        }
        parent != ORPHAN
    }

    /// Takes an orphan out of its tree. Its children become orphans, and its neighbours may take it in again.
    #[inline(always)]
    fn set_free(&mut self, node: usize) {
        let tree = std::mem::replace(&mut self.trees[node], NEITHER);
        for slot in 0..self.graph.degree(node) {
            let Step { node: other, arc } = self.graph.follow(node, slot);
            if self.trees[other] == tree {
                if self.capacities.residual(along(tree, arc)) > 0.0 {
                    self.activate(other, tree);
                }
                if usize::from(self.parents[other]) == self.graph.slot_back(node, slot) {
                    self.orphan(other);
                }
            }
        }
    }
}
