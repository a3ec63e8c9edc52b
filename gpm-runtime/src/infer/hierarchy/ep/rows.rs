//! Affine functions of the hidden normals, each with a quadratic that stands for its factor.

use std::ops::Range;

use super::nodes::Nodes;
use crate::math::{add_outer_product, by_width, inner};

/// For each row, s = constant + Σ coefficient · unknown. All rows have their terms in the same *legs*: a leg is the
/// coordinates of one node. No node has coefficients in two legs of a row.
#[derive(Debug, Default)]
pub struct AffineRows {
    /// Among the terms of a row.
    pub legs: Vec<Range<usize>>,
    /// The terms in a row.
    pub width: usize,
    pub unknowns: Vec<u32>,
    pub coefficients: Vec<f64>,
    pub constants: Vec<f64>,
    /// How many instances each row stands for.
    pub counts: Vec<f64>,
    /// s at the present means.
    pub values: Vec<f64>,
    /// The quadratic is slope · d - precision · d² / 2, for the distance d from that value.
    pub slopes: Vec<f64>,
    pub precisions: Vec<f64>,
}

/// Σ coefficient · vector[unknown]
#[inline(always)]
fn project(unknowns: &[u32], coefficients: &[f64], vector: &[f64]) -> f64 {
    unknowns.iter().zip(coefficients).map(|(&unknown, coefficient)| coefficient * vector[unknown as usize]).sum()
}

/// vector[unknown] += factor · coefficient
#[inline(always)]
fn scatter(unknowns: &[u32], coefficients: &[f64], factor: f64, vector: &mut [f64]) {
    for (&unknown, coefficient) in unknowns.iter().zip(coefficients) {
        vector[unknown as usize] += factor * coefficient;
    }
}

impl AffineRows {
    /// With legs of these widths.
    pub fn new(widths: impl Iterator<Item = usize>) -> Self {
        let mut rows = Self::default();
        for width in widths {
            rows.legs.push(rows.width..rows.width + width);
            rows.width += width;
        }
        rows
    }

    pub fn len(&self) -> usize {
        self.constants.len()
    }

    /// Adds a row, given the first unknown of each leg. A leg that repeats a node hands its coefficients to the earlier one.
    pub fn push(&mut self, firsts: &[usize], coefficients: &mut [f64], constant: f64, count: f64) {
        for (number, leg) in self.legs.iter().enumerate() {
            if let Some(earlier) = firsts[..number].iter().position(|&first| first == firsts[number]) {
                for (to, from) in self.legs[earlier].clone().zip(leg.clone()) {
                    coefficients[to] += std::mem::take(&mut coefficients[from]);
                }
            }
            self.unknowns.extend((firsts[number]..).take(leg.len()).map(|unknown| unknown as u32));
        }
        self.coefficients.extend_from_slice(coefficients);
        self.constants.push(constant);
        self.counts.push(count);
        self.values.push(constant);
        self.slopes.push(0.0);
        self.precisions.push(0.0);
    }

    /// The unknowns and the coefficients of each row.
    #[inline(always)]
    fn terms(&self, width: usize) -> impl Iterator<Item = (&[u32], &[f64])> {
        self.unknowns.chunks_exact(width).zip(self.coefficients.chunks_exact(width))
    }

    /// The first unknown of one leg of a row, and its coefficients.
    #[inline(always)]
    pub fn leg(&self, row: usize, leg: &Range<usize>) -> (usize, &[f64]) {
        let start = row * self.width + leg.start;
        (self.unknowns[start] as usize, &self.coefficients[start..start + leg.len()])
    }

    /// Moves the terms of fixed unknowns into the constant of a row.
    pub fn fold_fixed(&mut self, row: usize, nodes: &Nodes) {
        for term in row * self.width..(row + 1) * self.width {
            if let Some(value) = nodes.fixed(self.unknowns[term] as usize) {
                self.constants[row] += std::mem::take(&mut self.coefficients[term]) * value;
            }
        }
        self.values[row] = self.constants[row];
    }

    /// Works the values out afresh.
    pub fn evaluate(&mut self, means: &[f64]) {
        let terms = self.terms(self.width).zip(&self.constants);
        self.values = terms.map(|((unknowns, row), constant)| constant + project(unknowns, row, means)).collect();
    }

    /// Follows a step of the means. The quadratics stay the same functions of s.
    pub fn follow(&mut self, step: &[f64]) {
        let Self { unknowns, coefficients, values, slopes, precisions, .. } = self;
        by_width!(self.width, |width| {
            let terms = unknowns.chunks_exact(width).zip(coefficients.chunks_exact(width));
            for (((unknowns, row), precision), (value, slope)) in
                terms.zip(&*precisions).zip(values.iter_mut().zip(slopes))
            {
                let distance = project(unknowns, row, step);
                *value += distance;
                *slope -= precision * distance;
            }
        });
    }

    /// Adds the gradient of the quadratics at the means.
    pub fn add_gradient(&self, gradient: &mut [f64]) {
        by_width!(self.width, |width| {
            for ((unknowns, row), (count, slope)) in self.terms(width).zip(self.counts.iter().zip(&self.slopes)) {
                scatter(unknowns, row, count * slope, gradient);
            }
        });
    }

    /// Adds the product of their precision matrix with a vector.
    pub fn add_product(&self, vector: &[f64], product: &mut [f64]) {
        by_width!(self.width, |width| {
            for ((unknowns, row), (count, precision)) in self.terms(width).zip(self.counts.iter().zip(&self.precisions))
            {
                scatter(unknowns, row, count * precision * project(unknowns, row, vector), product);
            }
        });
    }

    /// For the coefficients a of one leg, writes aᵀ · block · a for each row from `first` on.
    #[inline(always)]
    pub fn project_blocks(&self, leg: &Range<usize>, first: usize, nodes: &Nodes, blocks: &[f64], forms: &mut [f64]) {
        let terms = self.terms(self.width).skip(first);
        if leg.len() == 1 {
            for (form, (unknowns, row)) in forms.iter_mut().zip(terms) {
                *form = row[leg.start] * row[leg.start] * blocks[nodes.corner(unknowns[leg.start] as usize)];
            }
            return;
        }
        for (form, (unknowns, row)) in forms.iter_mut().zip(terms) {
            let row = &row[leg.clone()];
            let lines = blocks[nodes.corner(unknowns[leg.start] as usize)..].chunks_exact(row.len());
            *form = row.iter().zip(lines).map(|(entry, line)| entry * inner(line, row)).sum();
        }
    }

    /// Adds count · weight · a aᵀ to the blocks, for one leg of each row.
    pub fn add_to_blocks(&self, leg: &Range<usize>, weights: &[f64], nodes: &Nodes, blocks: &mut [f64]) {
        let terms = self.terms(self.width).zip(self.counts.iter().zip(weights));
        if leg.len() == 1 {
            for ((unknowns, row), (count, weight)) in terms {
                blocks[nodes.corner(unknowns[leg.start] as usize)] += count * weight * row[leg.start] * row[leg.start];
            }
            return;
        }
        for ((unknowns, row), (count, weight)) in terms {
            add_outer_product(
                &mut blocks[nodes.corner(unknowns[leg.start] as usize)..],
                count * weight,
                &row[leg.clone()],
            );
        }
    }
}
