//! Approximate minimum degree, on a graph that is a union of cliques.
//!
//! An elimination makes one new clique of the node's neighbours, which *absorbs* the node's own cliques. Each neighbour's degree
//! is then estimated by how much of each of its other cliques lies outside the new one. Nodes that are left in the same cliques
//! merge, and go together. Degrees count coordinates.
//!
//! A *hub* is in too many cliques to look through each time. It gets a lower bound instead, and is counted when that is the least.
//!
//! Amestoy, Davis and Duff (1996), "An approximate minimum degree ordering algorithm".

use std::ops::Range;

use super::degree_queue::DegreeQueue;

const NONE: u32 = u32::MAX;
/// A neighbour is a hub if it is in this many more cliques than the new clique has nodes.
const MOST_CLIQUES: usize = 32;

#[derive(Debug, Clone)]
struct GraphNode {
    /// Its coordinates and those of the nodes that have merged into it. 0 once it has gone.
    weight: u32,
    degree: u32,
    /// In [`QuotientGraph::memberships`]. Some may have been absorbed since.
    cliques: Range<usize>,
    /// The list of the nodes that go with it.
    next_merged: u32,
    last_merged: u32,
    /// The last search that met it.
    mark: u64,
}

#[derive(Debug, Clone)]
struct GraphClique {
    /// In [`QuotientGraph::members`]. Some may have merged since.
    members: Range<usize>,
    weight: u32,
    /// Itself, unless it has been absorbed.
    absorber: u32,
    /// Its weight outside the newest clique, if it touches that. Hubs count as outside.
    outside: u32,
    /// The newest clique that `outside` is for.
    outside_of: u32,
    /// The last search that met it.
    mark: u64,
}

pub struct QuotientGraph {
    nodes: Vec<GraphNode>,
    cliques: Vec<GraphClique>,
    members: Vec<u32>,
    memberships: Vec<u32>,
    queue: DegreeQueue,
    searches: u64,
    /// The neighbours that are no hubs, each after the sum of the numbers of its cliques.
    scanned: Vec<(u32, u32)>,
}

impl QuotientGraph {
    /// No clique may name a node twice, or one without coordinates.
    pub fn new(widths: &[usize], scopes: &[&[u32]]) -> Self {
        let node = |(number, &width): (u32, &usize)| GraphNode {
            weight: width as u32,
            degree: 0,
            cliques: 0..0,
            next_merged: NONE,
            last_merged: number,
            mark: 0,
        };
        let mut graph = Self {
            nodes: (0..).zip(widths).map(node).collect(),
            cliques: Vec::with_capacity(scopes.len() + widths.len()),
            members: Vec::new(),
            memberships: vec![0; scopes.iter().map(|scope| scope.len()).sum()],
            queue: DegreeQueue::new(widths.len()),
            searches: 0,
            scanned: Vec::new(),
        };
        let mut counts = vec![0; widths.len()];
        scopes.iter().copied().flatten().for_each(|&node| counts[node as usize] += 1);
        let mut start = 0;
        for (node, count) in graph.nodes.iter_mut().zip(counts) {
            node.cliques = start..start;
            start += count;
        }
        for scope in scopes {
            let clique = graph.add_clique(scope);
            for &node in *scope {
                let cliques = &mut graph.nodes[node as usize].cliques;
                graph.memberships[cliques.end] = clique;
                cliques.end += 1;
            }
        }
        let mut neighbours = Vec::new();
        for node in (0..widths.len() as u32).filter(|&node| widths[node as usize] > 0) {
            let degree = graph.find_neighbours(node, &mut neighbours);
            graph.requeue(node, degree);
        }
        graph
    }

    /// Eliminates the next node. Adds it and those that go with it to `listed`, and then all their neighbours. Gives how many go.
    pub fn eliminate_next(&mut self, neighbours: &mut Vec<u32>, listed: &mut Vec<u32>) -> Option<usize> {
        loop {
            let node = self.queue.pop()?;
            let degree = self.find_neighbours(node, neighbours);
            if degree > self.nodes[node as usize].degree {
                self.requeue(node, degree);
                continue;
            }
            let before = listed.len();
            listed.extend(self.merged(node));
            let count = listed.len() - before;
            neighbours.iter().for_each(|&neighbour| listed.extend(self.merged(neighbour)));
            self.eliminate(node, neighbours);
            return Some(count);
        }
    }

    fn merged(&self, node: u32) -> impl Iterator<Item = u32> {
        let next = |&node: &u32| Some(self.nodes[node as usize].next_merged).filter(|&next| next != NONE);
        std::iter::successors(Some(node), next)
    }

    fn add_clique(&mut self, members: &[u32]) -> u32 {
        let number = self.cliques.len() as u32;
        let weight = members.iter().map(|&node| self.nodes[node as usize].weight).sum();
        let first = self.members.len();
        self.members.extend_from_slice(members);
        let members = first..self.members.len();
        self.cliques.push(GraphClique { members, weight, absorber: number, outside: 0, outside_of: NONE, mark: 0 });
        number
    }

    fn requeue(&mut self, node: u32, degree: u32) {
        self.nodes[node as usize].degree = degree;
        self.queue.put(node, degree);
    }

    /// Replaces each of a node's cliques by what has absorbed it, and lists that once. Gives where they are.
    fn refresh_cliques(&mut self, node: u32) -> Range<usize> {
        self.searches += 1;
        let listed = self.nodes[node as usize].cliques.clone();
        let mut end = listed.start;
        for at in listed.clone() {
            let mut clique = self.memberships[at] as usize;
            while self.cliques[clique].absorber as usize != clique {
                // Path halving, as in union-find.
                self.cliques[clique].absorber = self.cliques[self.cliques[clique].absorber as usize].absorber;
                clique = self.cliques[clique].absorber as usize;
            }
            if std::mem::replace(&mut self.cliques[clique].mark, self.searches) != self.searches {
                self.memberships[end] = clique as u32;
                end += 1;
            }
        }
        self.nodes[node as usize].cliques.end = end;
        listed.start..end
    }

    /// Gives their weight, which is the node's exact degree.
    fn find_neighbours(&mut self, node: u32, neighbours: &mut Vec<u32>) -> u32 {
        let cliques = self.refresh_cliques(node);
        self.nodes[node as usize].mark = self.searches;
        neighbours.clear();
        let mut degree = 0;
        for &clique in &self.memberships[cliques] {
            for &other in &self.members[self.cliques[clique as usize].members.clone()] {
                let GraphNode { weight, mark, .. } = &mut self.nodes[other as usize];
                if *weight > 0 && std::mem::replace(mark, self.searches) != self.searches {
                    neighbours.push(other);
                    degree += *weight;
                }
            }
        }
        degree
    }

    fn eliminate(&mut self, node: u32, neighbours: &[u32]) {
        let gone = std::mem::take(&mut self.nodes[node as usize].weight);
        let newest = self.add_clique(neighbours);
        for &clique in &self.memberships[self.nodes[node as usize].cliques.clone()] {
            self.cliques[clique as usize].absorber = newest;
        }
        let total = self.cliques[newest as usize].weight;
        let mut scanned = std::mem::take(&mut self.scanned);
        scanned.clear();
        let mut of_hubs = 0;
        for &neighbour in neighbours {
            let GraphNode { weight, degree, ref cliques, .. } = self.nodes[neighbour as usize];
            if cliques.len() > MOST_CLIQUES + neighbours.len() {
                of_hubs += weight;
                self.requeue(neighbour, degree.saturating_sub(gone).max(total - weight));
            } else {
                self.take_off_outsides(neighbour, newest);
                scanned.push((0, neighbour));
            }
        }
        for (sum, neighbour) in &mut scanned {
            let cliques = self.refresh_cliques(*neighbour);
            *sum = self.memberships[cliques].iter().fold(0, |sum: u32, &clique| sum.wrapping_add(clique));
        }
        self.merge_twins(&mut scanned);
        for &(_, neighbour) in &scanned {
            let GraphNode { weight, degree, ref cliques, .. } = self.nodes[neighbour as usize];
            if weight > 0 {
                // The hubs of the newest clique are taken to be in the others too. A degree that is too low is found out in time.
                let others = self.memberships[cliques.clone()].iter().filter(|&&clique| clique != newest);
                let outsides = others.map(|&clique| self.cliques[clique as usize].outside.saturating_sub(of_hubs));
                let outside = outsides.fold(0, u32::saturating_add).min(degree.saturating_sub(gone));
                self.requeue(neighbour, (total - weight).saturating_add(outside));
            }
        }
        self.scanned = scanned;
    }

    /// Counts a node of the newest clique out of its other cliques. One that has nothing left is absorbed.
    fn take_off_outsides(&mut self, node: u32, newest: u32) {
        for at in self.refresh_cliques(node) {
            let clique = &mut self.cliques[self.memberships[at] as usize];
            if std::mem::replace(&mut clique.outside_of, newest) != newest {
                clique.outside = clique.weight;
            }
            clique.outside -= self.nodes[node as usize].weight;
            if clique.outside == 0 {
                clique.absorber = newest;
            }
        }
    }

    /// Merges nodes that are in the same cliques. Only those with equal sums can be, and each is compared with the first of those.
    fn merge_twins(&mut self, scanned: &mut [(u32, u32)]) {
        scanned.sort_unstable();
        for alike in scanned.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            let first = alike[0].1 as usize;
            let count = self.refresh_cliques(first as u32).len();
            for &(_, other) in &alike[1..] {
                let cliques = &self.memberships[self.nodes[other as usize].cliques.clone()];
                let is_shared = |&clique: &u32| self.cliques[clique as usize].mark == self.searches;
                if cliques.len() == count && cliques.iter().all(is_shared) {
                    self.queue.remove(other);
                    self.nodes[first].weight += std::mem::take(&mut self.nodes[other as usize].weight);
                    let last = self.nodes[first].last_merged;
                    self.nodes[last as usize].next_merged = other;
                    self.nodes[first].last_merged = self.nodes[other as usize].last_merged;
                }
            }
        }
    }
}
