//! The live hidden normals. Each element is a *node*, and each of its coordinates an *unknown*.
//!
//! A list of *blocks* has a square matrix for each node in turn. A coordinate that is observed, or that a `cov` of 0 settles, is
//! *fixed*: no row has a coefficient for it, and it has a precision of 1 so that its block can be inverted.

use std::ops::Range;

use crate::Error;
use crate::infer::hierarchy::conjugate::pieces::is_normal;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::query::{Element, Query};
use crate::math::{cholesky, inner};

pub struct Nodes {
    /// Parents first.
    pub elements: Vec<Element>,
    /// Where each node's unknowns start; last, their number.
    starts: Vec<usize>,
    /// For each variable and element, its first unknown.
    firsts: Vec<Vec<u32>>,
    /// For each unknown, its node.
    owners: Vec<u32>,
    /// For each unknown, the place of its diagonal entry among the blocks.
    corners: Vec<usize>,
    /// NaN where an unknown is not fixed.
    fixed: Vec<f64>,
}

impl Nodes {
    pub fn new(hierarchy: &Hierarchy<'_>) -> Result<Self, Error> {
        let query = hierarchy.query;
        let are_normal: Vec<_> = (0..query.columns.len()).map(|variable| is_normal(query, variable)).collect();
        if let Some(&(variable, _)) = hierarchy.live.iter().find(|element| !are_normal[element.0]) {
            return Err(not_normal(query, variable));
        }
        let bytes: f64 = hierarchy.live.iter().map(|element| 48.0 * (query.width(element.0) as f64).powi(2)).sum();
        if bytes > query.distribution.budget as f64 {
            return Err(query.over_budget(bytes));
        }

        let mut nodes = Self {
            elements: hierarchy.live.clone(),
            starts: vec![0],
            firsts: vec![Vec::new(); query.columns.len()],
            owners: Vec::new(),
            corners: Vec::new(),
            fixed: Vec::new(),
        };
        for (node, &(variable, element)) in (0..).zip(&hierarchy.live) {
            let width = query.width(variable);
            nodes.firsts[variable].resize(query.elements(variable), 0);
            nodes.firsts[variable][element] = nodes.fixed.len() as u32;
            let block = nodes.block_len();
            nodes.corners.extend((0..width).map(|coordinate| block + coordinate * (width + 1)));
            nodes.owners.extend(std::iter::repeat_n(node, width));
            nodes.fixed.extend_from_slice(query.reals(variable, element));
            nodes.starts.push(nodes.fixed.len());
        }
        Ok(nodes)
    }

    pub fn len(&self) -> usize {
        self.elements.len()
    }

    pub fn unknown_count(&self) -> usize {
        self.fixed.len()
    }

    /// The numbers in a list of blocks.
    pub fn block_len(&self) -> usize {
        self.corners.last().map_or(0, |corner| corner + 1)
    }

    pub fn first_unknown(&self, (variable, element): Element) -> usize {
        self.firsts[variable][element] as usize
    }

    pub fn owner(&self, unknown: usize) -> usize {
        self.owners[unknown] as usize
    }

    #[inline]
    pub fn unknowns(&self, node: usize) -> Range<usize> {
        self.starts[node]..self.starts[node + 1]
    }

    /// The block of a node starts at the corner of its first unknown.
    #[inline(always)]
    pub fn corner(&self, unknown: usize) -> usize {
        self.corners[unknown]
    }

    #[inline]
    pub fn block(&self, node: usize) -> Range<usize> {
        let unknowns = self.unknowns(node);
        self.corner(unknowns.start)..self.corner(unknowns.end - 1) + 1
    }

    #[inline]
    pub fn fixed(&self, unknown: usize) -> Option<f64> {
        Some(self.fixed[unknown]).filter(|value| !value.is_nan())
    }

    pub fn fix(&mut self, unknown: usize, value: f64) {
        self.fixed[unknown] = value;
    }

    pub fn fixed_unknowns(&self) -> impl Iterator<Item = usize> {
        (0..self.unknown_count()).filter(|&unknown| self.fixed(unknown).is_some())
    }

    /// Inverts each block, or gives the first node whose block is not positive definite.
    pub fn invert(&self, blocks: &mut [f64]) -> Result<(), usize> {
        for node in 0..self.len() {
            let is_proper = match &mut blocks[self.block(node)] {
                [number] => {
                    *number = number.recip();
                    *number > 0.0 && number.is_finite()
                }
                block => cholesky::invert(block, self.unknowns(node).len()).is_some(),
            };
            if !is_proper {
                return Err(node);
            }
        }
        Ok(())
    }

    /// product = blocks · vector
    pub fn multiply(&self, blocks: &[f64], vector: &[f64], product: &mut [f64]) {
        if blocks.len() == vector.len() {
            product.iter_mut().zip(blocks.iter().zip(vector)).for_each(|(entry, (block, x))| *entry = block * x);
            return;
        }
        for node in 0..self.len() {
            let own = self.unknowns(node);
            for (entry, line) in product[own.clone()].iter_mut().zip(blocks[self.block(node)].chunks_exact(own.len())) {
                *entry = inner(line, &vector[own.clone()]);
            }
        }
    }

    pub fn unbounded(&self, query: &Query<'_>, node: usize) -> Error {
        let name = query.name(self.elements[node]);
        Error::improper(format!("nothing bounds `{name}` in some direction; give it a narrower prior"))
    }
}

fn not_normal(query: &Query<'_>, variable: usize) -> Error {
    let name = query.model.ir().name_of(variable);
    Error::unsupported(match query.model.variables[variable].conditionals.last() {
        Some(&factor) => format!("`{name}` is hidden, and `{}` is not a `Normal`", query.model.statement(factor)),
        None => format!("`{name}` is hidden, and has no `Normal` of its own"),
    })
}
