//! Layout in layers, with every edge pointing down (Sugiyama, Tagawa and Toda, 1981). An edge passes each layer between
//! its ends at a waypoint of its own, so it never crosses a node.

use super::Edge;
use super::geometry::{Extent, Placement, point};
use crate::graph::Graph;

const MOST_WAYPOINTS: usize = 200_000;
const NODE_GAP: f64 = 22.0;
const WAYPOINT_GAP: f64 = 14.0;
const LAYER_GAP: f64 = 34.0;

/// Nodes, then waypoints.
struct Layers {
    nodes: usize,
    layer_of: Vec<usize>,
    /// For each vertex, those joined to it in the layer above and in the layer below.
    joined: [Vec<Vec<usize>>; 2],
    /// Left to right.
    rows: Vec<Vec<usize>>,
    /// The vertices of each edge.
    chains: Vec<Vec<usize>>,
}

const ABOVE: usize = 0;
const BELOW: usize = 1;

/// `None` if the edges are too long in all.
pub fn place(extents: &[Extent], edges: &[Edge]) -> Option<Placement> {
    let mut layers = Layers::new(assign_layers(extents.len(), edges), edges)?;
    layers.untangle();
    let extent = |vertex: usize| extents.get(vertex).copied().unwrap_or_default();
    let x = layers.align(&|vertex| extent(vertex).room.x);

    // Each layer's top and bottom. Edges that run far sideways get more height to do it in.
    let (mut bands, mut top) = (Vec::new(), 0.0);
    for row in &layers.rows {
        let height = 2.0 * row.iter().map(|&vertex| extent(vertex).room.y).fold(0.0, f64::max);
        let runs = row.iter().flat_map(|&upper| layers.joined[BELOW][upper].iter().map(move |&lower| (upper, lower)));
        let longest_run = runs.map(|(upper, lower)| (x[upper] - x[lower]).abs()).fold(0.0, f64::max);
        bands.push((top, top + height));
        top += height + LAYER_GAP + (0.07 * longest_run).min(120.0);
    }
    let centre = |vertex: usize| {
        point(x[vertex], f64::midpoint(bands[layers.layer_of[vertex]].0, bands[layers.layer_of[vertex]].1))
    };

    // Edges fan out along a node's side, in the order of their other ends.
    let port = |vertex: usize, side: usize, other: usize| {
        let others = &layers.joined[side][vertex];
        let Extent { body, is_diamond, .. } = extent(vertex);
        let step = (2.0 * (body.x - 9.0).max(0.0) / others.len() as f64).min(16.0);
        let rank = others.iter().filter(|&&rival| x[rival] < x[other]).count() as f64;
        let across = step * (rank - (others.len() - 1) as f64 / 2.0);
        let down = if is_diamond { body.y * (1.0 - across.abs() / body.x) } else { body.y };
        centre(vertex) + point(across, if side == BELOW { down } else { -down })
    };
    let route = |chain: &Vec<usize>| {
        let mut route = vec![port(chain[0], BELOW, chain[1])];
        for pair in chain.windows(2) {
            let (from, to) = (route[route.len() - 1], port(pair[1], ABOVE, pair[0]));
            let leaves = point(from.x, bands[layers.layer_of[pair[0]]].1);
            let arrives = point(to.x, bands[layers.layer_of[pair[1]]].0 - 8.0);
            let middle = f64::midpoint(leaves.y, arrives.y);
            route.extend([
                from,
                leaves,
                leaves,
                point(from.x, middle),
                point(to.x, middle),
                arrives,
                arrives,
                arrives,
                to,
            ]);
        }
        route
    };
    let centres = (0..extents.len()).map(centre).collect();
    Some(Placement { centres, routes: layers.chains.iter().map(route).collect() })
}

/// As high as parents allow; then each node with more edges below than above sinks towards its children.
fn assign_layers(nodes: usize, edges: &[Edge]) -> Vec<usize> {
    let mut graph = Graph::new(vec![false; nodes]);
    edges.iter().for_each(|edge| graph.add_arrow(edge.from, edge.to));
    let (order, mut layer_of) = (graph.topological_order(), vec![0; nodes]);
    for &node in &order {
        layer_of[node] = graph.parents(node).iter().map(|&parent| layer_of[parent] + 1).max().unwrap_or(0);
    }
    for &node in order.iter().rev().filter(|&&node| graph.children(node).len() >= graph.parents(node).len()) {
        layer_of[node] = graph.children(node).iter().map(|&child| layer_of[child] - 1).min().unwrap_or(layer_of[node]);
    }
    layer_of
}

impl Layers {
    fn new(mut layer_of: Vec<usize>, edges: &[Edge]) -> Option<Self> {
        let nodes = layer_of.len();
        if edges.iter().map(|edge| layer_of[edge.to] - layer_of[edge.from] - 1).sum::<usize>() > MOST_WAYPOINTS {
            return None;
        }
        let chain = |edge: &Edge| {
            let first = layer_of.len();
            layer_of.extend(layer_of[edge.from] + 1..layer_of[edge.to]);
            [edge.from].into_iter().chain(first..layer_of.len()).chain([edge.to]).collect()
        };
        let chains: Vec<Vec<usize>> = edges.iter().map(chain).collect();
        let mut joined = [(); 2].map(|()| vec![Vec::new(); layer_of.len()]);
        for pair in chains.iter().flat_map(|chain| chain.windows(2)) {
            joined[BELOW][pair[0]].push(pair[1]);
            joined[ABOVE][pair[1]].push(pair[0]);
        }
        let rows = vec![Vec::new(); layer_of.iter().max().map_or(0, |last| last + 1)];
        Some(Self { nodes, layer_of, joined, rows, chains })
    }

    /// Fills the rows in the order of a depth-first walk, which draws a tree without crossings.
    fn start_from(&mut self, first: usize) {
        self.rows.iter_mut().for_each(Vec::clear);
        let mut is_placed = vec![false; self.layer_of.len()];
        let mut stack: Vec<_> = (0..self.nodes).rev().chain([first]).collect();
        while let Some(vertex) = stack.pop() {
            if !std::mem::replace(&mut is_placed[vertex], true) {
                self.rows[self.layer_of[vertex]].push(vertex);
                stack.extend(self.joined.iter().flat_map(|side| side[vertex].iter().rev()));
            }
        }
    }

    fn positions(&self) -> Vec<usize> {
        let mut positions = vec![0; self.layer_of.len()];
        for (position, &vertex) in self.rows.iter().flat_map(|row| row.iter().enumerate()) {
            positions[vertex] = position;
        }
        positions
    }

    fn crossings(&self, positions: &[usize]) -> usize {
        let in_row = |row: &Vec<usize>| {
            let (mut ends, mut crossings) = (Vec::new(), 0);
            for below in row.iter().map(|&vertex| &self.joined[BELOW][vertex]) {
                let crossed = |&lower: &usize| ends.len() - ends.partition_point(|&end| end <= positions[lower]);
                crossings += below.iter().map(crossed).sum::<usize>();
                below.iter().for_each(|&lower| {
                    ends.insert(ends.partition_point(|&end| end <= positions[lower]), positions[lower])
                });
            }
            crossings
        };
        self.rows.iter().map(in_row).sum()
    }

    /// Sorts each row by the mean position of its neighbours on one side, then swaps pairs where that helps.
    fn sweep(&mut self, side: usize, positions: &mut [usize]) {
        for step in 0..self.rows.len() {
            let layer = if side == ABOVE { step } else { self.rows.len() - 1 - step };
            let (row, joined) = (&mut self.rows[layer], &self.joined);
            let mean = |vertex: usize| {
                joined[side][vertex].iter().map(|&other| positions[other] as f64).sum::<f64>()
                    / joined[side][vertex].len() as f64
            };
            let is_tied = |vertex: usize| !joined[side][vertex].is_empty();
            let mut tied: Vec<_> =
                row.iter().filter(|&&vertex| is_tied(vertex)).map(|&vertex| (mean(vertex), vertex)).collect();
            tied.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (place, (_, vertex)) in row.iter_mut().filter(|vertex| is_tied(**vertex)).zip(tied) {
                *place = vertex;
            }

            let crossed = |left: usize, right: usize| -> usize {
                let pairs = joined
                    .iter()
                    .flat_map(|side| side[left].iter().flat_map(move |a| side[right].iter().map(move |b| (*a, *b))));
                pairs.filter(|&(a, b)| positions[a] > positions[b]).count()
            };
            for left in (1..row.len()).chain((1..row.len()).rev()).map(|right| right - 1) {
                if crossed(row[left + 1], row[left]) < crossed(row[left], row[left + 1]) {
                    row.swap(left, left + 1);
                }
            }
            row.iter().enumerate().for_each(|(position, &vertex)| positions[vertex] = position);
        }
    }

    /// Keeps the order with the fewest crossings, over sweeps from several starts.
    fn untangle(&mut self) {
        let starts = (4000 / self.layer_of.len().max(1)).clamp(1, 24).min(self.nodes);
        let mut best = (usize::MAX, Vec::new());
        for start in 0..starts {
            self.start_from(start * self.nodes / starts);
            let mut positions = self.positions();
            for sweep in 0..12 {
                let crossings = self.crossings(&positions);
                if crossings < best.0 {
                    best = (crossings, self.rows.clone());
                }
                if best.0 > 0 {
                    self.sweep(sweep % 2, &mut positions);
                }
            }
        }
        self.rows = best.1;
    }

    /// Horizontal positions. Each row in turn moves as near to its neighbours as its order and gaps allow.
    fn align(&self, half_width: &dyn Fn(usize) -> f64) -> Vec<f64> {
        let mut x = vec![0.0; self.layer_of.len()];
        let rounds = (400_000 / x.len().max(1)).clamp(4, 200);
        for row in (0..rounds).flat_map(|_| self.rows.iter().chain(self.rows.iter().rev())) {
            // Less the gaps before it, a position must only not decrease along the row: isotonic regression, solved by
            // pooling adjacent violators. A pool is (weighted sum of wishes, weight, length).
            let (mut pools, mut offsets) = (Vec::<(f64, f64, usize)>::new(), vec![0.0; row.len()]);
            for (position, &vertex) in row.iter().enumerate() {
                if let Some(&left) = row[..position].last() {
                    let gap = if left.max(vertex) < self.nodes { NODE_GAP } else { WAYPOINT_GAP };
                    offsets[position] = offsets[position - 1] + half_width(left) + gap + half_width(vertex);
                }
                // Long edges pull harder, which keeps them straight.
                let pull = |other: usize| {
                    [1.0, 2.0, 12.0][usize::from(vertex >= self.nodes) + usize::from(other >= self.nodes)]
                };
                let neighbours = self.joined.iter().flat_map(|side| &side[vertex]);
                let wishes = neighbours.map(|&other| (x[other], pull(other))).chain([(0.0, 0.002)]);
                let mut pool = wishes.fold((0.0, 0.0, 1), |pool, (wish, pull)| {
                    (pool.0 + pull * (wish - offsets[position]), pool.1 + pull, 1)
                });
                while let Some(left) = pools.pop_if(|left| left.0 / left.1 > pool.0 / pool.1) {
                    pool = (left.0 + pool.0, left.1 + pool.1, left.2 + pool.2);
                }
                pools.push(pool);
            }
            let bases = pools.into_iter().flat_map(|(sum, weight, length)| std::iter::repeat_n(sum / weight, length));
            row.iter().zip(bases).zip(offsets).for_each(|((&vertex, base), offset)| x[vertex] = base + offset);
        }
        x
    }
}
