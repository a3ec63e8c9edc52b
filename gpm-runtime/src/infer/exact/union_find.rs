//! Disjoint sets, as a forest in which each root is its own parent.

/// The root of a node's set. It halves the path on the way.
pub fn find(parents: &mut [usize], mut node: usize) -> usize {
    while parents[node] != node {
        parents[node] = parents[parents[node]];
        node = parents[node];
    }
    node
}
