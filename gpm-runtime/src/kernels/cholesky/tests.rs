use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::math::{cholesky as dense_cholesky, inner};

const BUDGET: u64 = 2 << 30;

struct Example {
    widths: Vec<usize>,
    cliques: Vec<Vec<u32>>,
}

impl Example {
    fn random(nodes: u32, widths: &[usize], cliques: usize, largest: usize, random: &mut StdRng) -> Self {
        let widths = (0..nodes).map(|_| widths[random.random_range(..widths.len())]).collect();
        let mut clique = |_| (0..random.random_range(..=largest)).map(|_| random.random_range(..nodes)).collect();
        Self { widths, cliques: (0..cliques).map(&mut clique).collect() }
    }

    fn pattern(&self, budget: u64) -> Result<Pattern, TooLarge> {
        Pattern::new(&self.widths, self.cliques.iter().map(Vec::as_slice), budget)
    }

    /// The identity, plus v vᵀ for a random v on each clique.
    fn dense_matrix(&self, pattern: &Pattern, random: &mut StdRng) -> Vec<f64> {
        let side = pattern.coordinates();
        let mut matrix: Vec<_> = (0..side * side).map(|at| f64::from(at % (side + 1) == 0)).collect();
        for clique in &self.cliques {
            let places = clique.iter().flat_map(|&node| (pattern.start(node)..).take(self.widths[node as usize]));
            let entries: Vec<_> = places.map(|place| (place, random.random_range(-1.0..1.0))).collect();
            for (i, left) in &entries {
                entries.iter().for_each(|(j, right)| matrix[i * side + j] += left * right);
            }
        }
        matrix
    }

    /// The place of each entry that has a block, in the storage and in the dense matrix.
    fn entries(&self, pattern: &Pattern) -> Vec<(usize, usize)> {
        let nodes = 0..self.widths.len() as u32;
        let mut entries = Vec::new();
        for (a, b) in nodes.clone().flat_map(|a| nodes.clone().map(move |b| (a, b))) {
            let Some(block) = pattern.block(a, b) else { continue };
            for i in 0..self.widths[a as usize] {
                for j in 0..self.widths[b as usize] {
                    let in_dense = (pattern.start(a) + i) * pattern.coordinates() + pattern.start(b) + j;
                    entries.push((block.offset + i * block.row_stride + j * block.column_stride, in_dense));
                }
            }
        }
        entries
    }

    fn check_against_dense_algebra(&self, scratch: &mut Scratch, random: &mut StdRng) {
        let pattern = self.pattern(BUDGET).unwrap();
        let side = pattern.coordinates();
        let dense = self.dense_matrix(&pattern, random);
        let entries = self.entries(&pattern);
        let mut matrix = vec![0.0; pattern.len()];
        entries.iter().for_each(|&(stored, in_dense)| matrix[stored] = dense[in_dense]);
        let mut inverse = dense.clone();
        let ln_det = dense_cholesky::invert(&mut inverse, side).unwrap();
        assert!((pattern.factor(&mut matrix, scratch).unwrap() - ln_det).abs() < 1e-10);

        let vector: Vec<_> = (0..side).map(|_| random.random_range(-1.0..1.0)).collect();
        let mut solved = vector.clone();
        pattern.solve(&matrix, &mut solved, scratch);
        assert!((0..side).all(|i| (solved[i] - inner(&inverse[i * side..][..side], &vector)).abs() < 1e-12));

        // If x = C z has the covariance A⁻¹, then xᵀ A x = zᵀ z for every z.
        let mut coloured = vector.clone();
        pattern.colour(&matrix, &mut coloured, scratch);
        let form: f64 = (0..side).map(|i| coloured[i] * inner(&dense[i * side..][..side], &coloured)).sum();
        assert!((form - inner(&vector, &vector)).abs() < 1e-10);

        pattern.invert(&mut matrix, scratch);
        assert!(entries.iter().all(|&(stored, in_dense)| (matrix[stored] - inverse[in_dense]).abs() < 1e-12));
    }
}

#[test]
fn random_patterns_agree_with_dense_algebra() {
    let random = &mut StdRng::seed_from_u64(1);
    let scratch = &mut Scratch::default();
    for widths in [&[1][..], &[2], &[3], &[1, 1, 1, 2, 3, 5, 0]] {
        for (nodes, cliques, largest) in [(1, 0, 0), (2, 3, 2), (9, 9, 3), (40, 60, 2), (40, 40, 4), (70, 150, 3)] {
            for _ in 0..3 {
                Example::random(nodes, widths, cliques, largest, random).check_against_dense_algebra(scratch, random);
            }
        }
    }
}

#[test]
fn large_fronts_and_wide_nodes_agree_with_dense_algebra() {
    let random = &mut StdRng::seed_from_u64(2);
    let scratch = &mut Scratch::default();
    Example::random(260, &[1], 150, 20, random).check_against_dense_algebra(scratch, random);
    Example::random(12, &[1, 3, 70], 14, 3, random).check_against_dense_algebra(scratch, random);
    let crossed = (150..220).flat_map(|subject| (0..9).map(move |item| vec![subject, (subject * 7 + item * 17) % 150]));
    let cliques = crossed.chain([(0..150).collect()]).collect();
    Example { widths: vec![1; 220], cliques }.check_against_dense_algebra(scratch, random);
}

#[test]
fn no_nodes_have_a_determinant_of_one() {
    let pattern = Example { widths: Vec::new(), cliques: Vec::new() }.pattern(0).unwrap();
    assert_eq!(pattern.factor(&mut [], &mut Scratch::default()), Ok(0.0));
}

#[test]
fn differences_alone_leave_a_node_of_their_own_unbounded() {
    let pattern = Example { widths: vec![1; 4], cliques: vec![vec![1, 2]] }.pattern(BUDGET).unwrap();
    for corner in [0.1 + 1e-15, -1.0, f64::NAN, f64::INFINITY] {
        let mut matrix = vec![0.0; pattern.len()];
        for (a, b, entry) in [(0, 0, 1e-200), (3, 3, 1e200), (1, 1, 0.1), (2, 2, corner), (1, 2, -0.1)] {
            matrix[pattern.block(a, b).unwrap().offset] = entry;
        }
        assert!(matches!(pattern.factor(&mut matrix, &mut Scratch::default()), Err(Singular { node: 1 | 2 })));
    }
}

#[test]
fn a_star_and_a_chain_have_no_fill() {
    let nodes = 50_000;
    for neighbour in [|_| 0, |node| node - 1] {
        let cliques = (1..nodes).map(|node| vec![node, neighbour(node)]).collect();
        let pattern = Example { widths: vec![1; nodes as usize], cliques }.pattern(BUDGET).unwrap();
        assert!(pattern.len() <= 2 * nodes as usize + 8);
    }
}

#[test]
fn hubs_beside_a_chain_add_only_their_own_rows() {
    let cliques = (4..2000).map(|node| vec![0, 1, 2, node - 1, node]).collect();
    let pattern = Example { widths: vec![1; 2000], cliques }.pattern(BUDGET).unwrap();
    assert!(pattern.rows.len() <= 5 * 2000);
    let cliques = (4..120).map(|node| vec![node % 2, 2, node - 1, node]).collect();
    Example { widths: vec![2; 120], cliques }
        .check_against_dense_algebra(&mut Scratch::default(), &mut StdRng::seed_from_u64(4));
}

#[test]
fn a_factor_beyond_the_budget_is_refused() {
    let clique = Example { widths: vec![1; 100_000], cliques: vec![(0..100_000).collect()] };
    assert!(clique.pattern(BUDGET).unwrap_err().bytes > 4e10);
    assert!(Example { widths: vec![usize::MAX; 2], cliques: vec![vec![0, 1]] }.pattern(u64::MAX).is_err());
    assert!(Example::random(2000, &[1], 20_000, 2, &mut StdRng::seed_from_u64(3)).pattern(100_000).is_err());
}
