//! The joint factor of all hidden normals.
//!
//! A component of weight n has the residual r = A · x + constant, and the expected precision P. Together they make a normal
//! with the precision J = Σ n · Aᵀ P A. Its mean is found as a step from the present one, so a large offset costs no digits:
//!
//! ```text
//! J · step = -Σ n · Aᵀ P · E r
//! ```
//!
//! If the elements are to be independent, only J's diagonal blocks are kept. The means are the same, and conjugate gradients
//! move towards them.

mod covariances;

use std::ops::Range;

use rand::Rng;

use super::expectations::Expectations;
use super::normal_law::NormalLaw;
use super::pieces::{Law, Piece, is_normal};
use crate::Error;
use crate::family::noise;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::query::{Element, Query};
use crate::kernels::cholesky::{Pattern, Scratch};
use crate::math::{add_scaled, inner};

const NONE: u32 = u32::MAX;

/// Each live hidden normal element is a *node*, whose unknowns are its missing coordinates.
pub struct NormalBlock {
    /// For each variable and element.
    nodes: Vec<Vec<u32>>,
    pub elements: Vec<Element>,
    /// Where each node's unknowns start; last, their number.
    starts: Vec<usize>,
    /// For each unknown, its coordinate in its element.
    coordinates: Vec<u32>,
    pattern: Pattern,
    is_joint: bool,
}

/// J, factored and inverted on its pattern.
#[derive(Debug, Clone, Default)]
pub struct NormalFactor {
    factor: Vec<f64>,
    inverse: Vec<f64>,
    pub ln_det: f64,
}

/// One component, as a function of its unknowns.
#[derive(Default)]
struct Linearised {
    width: usize,
    /// Each of its nodes, with the positions of its unknowns in the lists below. One may come twice.
    spans: Vec<(u32, Range<usize>)>,
    unknowns: Vec<usize>,
    /// The columns of A, and those of n · P · A.
    slopes: Vec<f64>,
    weighted: Vec<f64>,
    precision: Vec<f64>,
    residual: Vec<f64>,
}

impl Linearised {
    fn slope(&self, position: usize) -> &[f64] {
        &self.slopes[position * self.width..][..self.width]
    }

    fn weighted(&self, position: usize) -> &[f64] {
        &self.weighted[position * self.width..][..self.width]
    }

    /// vector -= n · Aᵀ P · residual
    fn pull(&self, residual: &[f64], vector: &mut [f64]) {
        for (position, &unknown) in self.unknowns.iter().enumerate() {
            vector[unknown] -= inner(self.weighted(position), residual);
        }
    }
}

/// Each normal piece, with its number.
pub fn normal_laws<'p>(pieces: &'p [Piece<'_>]) -> impl Iterator<Item = (usize, &'p NormalLaw)> {
    pieces.iter().enumerate().filter_map(|(number, piece)| match &piece.law {
        Law::Normal(law) => Some((number, law)),
        _ => None,
    })
}

impl NormalBlock {
    pub fn new(hierarchy: &Hierarchy<'_>, pieces: &[Piece<'_>], is_joint: bool) -> Result<Self, Error> {
        let query = hierarchy.query;
        let are_normal: Vec<_> = (0..query.columns.len()).map(|variable| is_normal(query, variable)).collect();
        let elements: Vec<_> = hierarchy.live.iter().copied().filter(|&(variable, _)| are_normal[variable]).collect();
        let mut nodes = vec![Vec::new(); query.columns.len()];
        let (mut starts, mut coordinates) = (vec![0], Vec::new());
        for (node, &(variable, element)) in elements.iter().enumerate() {
            nodes[variable].resize(query.elements(variable), NONE);
            nodes[variable][element] = node as u32;
            let values = query.reals(variable, element);
            coordinates.extend((0..values.len() as u32).filter(|&coordinate| values[coordinate as usize].is_nan()));
            starts.push(coordinates.len());
        }

        let (mut members, mut ends) = (Vec::new(), vec![0]);
        for (_, law) in normal_laws(pieces).filter(|_| is_joint) {
            for component in 0..law.components.len() {
                let inputs = law.inputs(component).iter();
                let mut clique: Vec<_> = inputs.filter_map(|input| node_of(&nodes, input.element())).collect();
                clique.sort_unstable();
                clique.dedup();
                if clique.len() > 1 {
                    members.extend(clique);
                    ends.push(members.len());
                }
            }
        }
        let widths: Vec<_> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let cliques = ends.windows(2).map(|pair| &members[pair[0]..pair[1]]);
        let pattern = Pattern::new(&widths, cliques, query.distribution.budget).map_err(|too_large| {
            let names = (0..nodes.len()).filter(|&variable| !nodes[variable].is_empty());
            let names = names.map(|variable| query.model.ir().variables[variable].name.clone()).collect();
            Error::intractable(too_large.bytes / 8.0, too_large.bytes, query.distribution.budget, names)
        })?;
        Ok(Self { nodes, elements, starts, coordinates, pattern, is_joint })
    }

    #[inline]
    pub fn node(&self, element: Element) -> Option<u32> {
        node_of(&self.nodes, element)
    }

    /// The number of unknowns.
    pub fn len(&self) -> usize {
        self.coordinates.len()
    }

    #[inline]
    pub fn unknowns(&self, node: u32) -> Range<usize> {
        self.starts[node as usize]..self.starts[node as usize + 1]
    }

    /// Fills in all but what depends on the expectations.
    fn linearise(&self, law: &NormalLaw, component: usize, local: &mut Linearised) {
        let set = law.set(component);
        local.width = law.width;
        local.spans.clear();
        local.unknowns.clear();
        local.slopes.clear();
        for &input in law.inputs(component) {
            let Some(node) = self.node(input.element()) else { continue };
            let first = local.unknowns.len();
            for unknown in self.unknowns(node) {
                local.unknowns.push(unknown);
                let coordinate = self.coordinates[unknown] as usize;
                local.slopes.extend((0..law.width).map(|row| set.slope(row, input, coordinate)));
            }
            local.spans.push((node, first..local.unknowns.len()));
        }
    }

    /// Visits each component that has a weight and an unknown.
    fn for_each_component(
        &self,
        query: &Query<'_>,
        pieces: &[Piece<'_>],
        expectations: &Expectations,
        mut visit: impl FnMut(&Linearised),
    ) {
        let mut local = Linearised::default();
        for (piece, law) in normal_laws(pieces) {
            let counts = &expectations.counts[piece];
            local.precision.resize(law.width * law.width, 0.0);
            local.residual.resize(law.width, 0.0);
            for (component, &weight) in counts.weights.iter().enumerate().filter(|&(_, &weight)| weight > 0.0) {
                self.linearise(law, component, &mut local);
                if local.spans.is_empty() {
                    continue;
                }
                law.precision(query, expectations, component, &mut local.precision);
                law.residual(query, expectations, counts, component, &mut local.residual);
                local.weighted.clear();
                for slope in local.slopes.chunks_exact(law.width) {
                    local
                        .weighted
                        .extend(local.precision.chunks_exact(law.width).map(|row| weight * inner(row, slope)));
                }
                visit(&local);
            }
        }
    }

    /// matrix += n · Aᵀ P A, as far as the pattern has its blocks.
    fn add_precision(&self, local: &Linearised, matrix: &mut [f64]) {
        for (first, rows) in &local.spans {
            // A block and its transpose are stored once.
            for (second, columns) in local.spans.iter().filter(|(second, _)| second >= first) {
                let Some(block) = self.pattern.block(*first, *second) else { continue };
                for (i, row) in rows.clone().enumerate() {
                    for (j, column) in columns.clone().enumerate() {
                        let at = block.offset + i * block.row_stride + j * block.column_stride;
                        matrix[at] += inner(local.slope(row), local.weighted(column));
                    }
                }
            }
        }
    }

    /// Factors J, and moves the means to its solution. Gives the step.
    pub fn solve(
        &self,
        query: &Query<'_>,
        pieces: &[Piece<'_>],
        expectations: &mut Expectations,
        normal: &mut NormalFactor,
    ) -> Result<Vec<f64>, Error> {
        let mut step = vec![0.0; self.len()];
        normal.factor.clear();
        normal.factor.resize(self.pattern.len(), 0.0);
        self.for_each_component(query, pieces, expectations, |local| {
            self.add_precision(local, &mut normal.factor);
            local.pull(&local.residual, &mut step);
        });
        let mut scratch = Scratch::default();
        let factored = self.pattern.factor(&mut normal.factor, &mut scratch);
        normal.ln_det = factored.map_err(|singular| unbounded(query, self.elements[singular.node as usize]))?;
        match self.is_joint {
            true => self.pattern.solve(&normal.factor, &mut step, &mut scratch),
            false => step = self.conjugate_gradients(query, pieces, expectations, normal, step),
        }
        self.move_means(query, &step, expectations);
        Ok(step)
    }

    /// Takes one more step with the same factor, which mends the rounding of a long one.
    pub fn refine(
        &self,
        query: &Query<'_>,
        pieces: &[Piece<'_>],
        expectations: &mut Expectations,
        normal: &NormalFactor,
    ) {
        if !self.is_joint {
            return;
        }
        let mut step = vec![0.0; self.len()];
        self.for_each_component(query, pieces, expectations, |local| local.pull(&local.residual, &mut step));
        self.pattern.solve(&normal.factor, &mut step, &mut Scratch::default());
        self.move_means(query, &step, expectations);
    }

    /// Part of the way to J⁻¹ · gradient, with the diagonal blocks as the preconditioner. Each round raises the bound.
    fn conjugate_gradients(
        &self,
        query: &Query<'_>,
        pieces: &[Piece<'_>],
        expectations: &Expectations,
        diagonal: &NormalFactor,
        mut gradient: Vec<f64>,
    ) -> Vec<f64> {
        const MOST_ROUNDS: usize = 30;
        const ENOUGH: f64 = 1e-8;
        let mut scratch = Scratch::default();
        let mut step = vec![0.0; self.len()];
        let mut direction = step.clone();
        let (mut first_size, mut last_size) = (None, f64::INFINITY);
        for _ in 0..MOST_ROUNDS {
            let mut scaled = gradient.clone();
            self.pattern.solve(&diagonal.factor, &mut scaled, &mut scratch);
            let size = inner(&gradient, &scaled);
            if size <= ENOUGH * *first_size.get_or_insert(size) {
                break;
            }
            direction.iter_mut().zip(&scaled).for_each(|(old, new)| *old = new + size / last_size * *old);
            last_size = size;

            // -J · direction
            let mut change = vec![0.0; self.len()];
            let mut moved = Vec::new();
            self.for_each_component(query, pieces, expectations, |local| {
                moved.clear();
                moved.resize(local.width, 0.0);
                for (position, &unknown) in local.unknowns.iter().enumerate() {
                    add_scaled(&mut moved, direction[unknown], local.slope(position));
                }
                local.pull(&moved, &mut change);
            });
            let length = -size / inner(&direction, &change);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            add_scaled(&mut step, length, &direction);
            add_scaled(&mut gradient, length, &change);
        }
        step
    }

    fn move_means(&self, query: &Query<'_>, step: &[f64], expectations: &mut Expectations) {
        for (node, &(variable, element)) in self.elements.iter().enumerate() {
            let mean = &mut expectations.means[variable][element * query.width(variable)..];
            self.unknowns(node as u32).for_each(|unknown| mean[self.coordinates[unknown] as usize] += step[unknown]);
        }
    }

    /// Moves the means to a draw from the factor.
    pub fn draw(
        &self,
        query: &Query<'_>,
        normal: &NormalFactor,
        expectations: &mut Expectations,
        random: &mut dyn Rng,
    ) {
        let mut deviation: Vec<_> = (0..self.len()).map(|_| noise(1.0, random)).collect();
        self.pattern.colour(&normal.factor, &mut deviation, &mut Scratch::default());
        self.move_means(query, &deviation, expectations);
    }

    /// The longest move of a step, in standard deviations. What rounding alone could cause does not count.
    pub fn size_of_step(
        &self,
        query: &Query<'_>,
        normal: &NormalFactor,
        expectations: &Expectations,
        step: &[f64],
    ) -> f64 {
        let mut longest = 0.0_f64;
        for (node, &element) in (0..).zip(&self.elements) {
            let block = self.pattern.block(node, node).expect("each node has its own block");
            let mean = expectations.mean(query, element);
            for (i, unknown) in self.unknowns(node).enumerate() {
                let variance = normal.inverse[block.offset + i * (block.row_stride + block.column_stride)];
                let rounding = 8.0 * f64::EPSILON * mean[self.coordinates[unknown] as usize].abs();
                longest = longest.max((step[unknown].abs() - rounding) / variance.sqrt());
            }
        }
        longest
    }
}

#[inline]
fn node_of(nodes: &[Vec<u32>], (variable, element): Element) -> Option<u32> {
    nodes[variable].get(element).copied().filter(|&node| node != NONE)
}

fn unbounded(query: &Query<'_>, element: Element) -> Error {
    let name = query.name(element);
    Error::improper(format!(
        "nothing bounds `{name}` in some direction, or its prior is over 1e13 times wider than its noise; give it a narrower prior"
    ))
}
