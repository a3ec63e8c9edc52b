//! Finding the roots of a forest, and an order of its branches from the roots down.

use super::{Branch, Forest};

/// What is left of a node's edges while leaves are being taken off.
#[derive(Debug, Clone, Copy, Default)]
struct Remaining {
    count: u32,
    /// The exclusive or of their numbers. With one edge left, that is its number.
    edges: u32,
}

impl Forest {
    /// Any end of an edge may come first. `None` if the edges make a cycle, as two that join the same nodes do.
    pub fn of(nodes: usize, edges: Vec<Branch>) -> Option<Self> {
        match roots_if_in_order(nodes, &edges) {
            Some(roots) => Some(Self { branches: edges, roots }),
            None => peel(nodes, &edges),
        }
    }
}

/// The roots, if the children are in rising order and each has a higher number than its parent.
fn roots_if_in_order(nodes: usize, edges: &[Branch]) -> Option<Vec<u32>> {
    let mut roots = Vec::new();
    let mut next = 0;
    for edge in edges {
        if edge.child < next || edge.parent >= edge.child {
            return None;
        } else if edge.child > next {
            roots.extend(next..edge.child);
        }
        next = edge.child + 1;
    }
    roots.extend(next..nodes as u32);
    Some(roots)
}

/// Takes leaves off until none is left. Each was the child of its last edge.
fn peel(nodes: usize, edges: &[Branch]) -> Option<Forest> {
    let mut remaining = vec![Remaining::default(); nodes];
    for (number, edge) in edges.iter().enumerate() {
        for end in [edge.parent, edge.child] {
            remaining[end as usize].count += 1;
            remaining[end as usize].edges ^= number as u32;
        }
    }

    // The queue of leaves is written without branches, whose outcomes would be as random as the numbering.
    let mut leaves = vec![0; nodes + 1];
    let mut queued = 0;
    let mut roots = Vec::new();
    for (node, Remaining { count, .. }) in remaining.iter().enumerate() {
        leaves[queued] = node as u32;
        queued += usize::from(*count <= 1);
    }
    let mut branches = Vec::with_capacity(edges.len());
    let mut next = 0;
    while next < queued {
        let child = leaves[next];
        next += 1;
        let Remaining { count, edges: number } = remaining[child as usize];
        if count == 0 {
            roots.push(child);
            continue;
        }
        let edge = edges[number as usize];
        let parent = edge.parent ^ edge.child ^ child;
        branches.push(Branch { parent, child, matrix: edge.matrix ^ u32::from(edge.child != child) });
        let of_parent = &mut remaining[parent as usize];
        of_parent.count -= 1;
        of_parent.edges ^= number;
        leaves[queued] = parent;
        queued += usize::from(of_parent.count == 1);
    }
    branches.reverse();
    (branches.len() == edges.len()).then_some(Forest { branches, roots })
}
