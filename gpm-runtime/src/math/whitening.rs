//! Whitening: a change of basis under which the inputs that some weights multiply are uncorrelated.
//!
//! Inputs that share a large offset are nearly parallel, so the objective is a narrow valley in their weights w. Modified
//! Gram-Schmidt on the matrix X of inputs gives X = Q R, and never forms XᵀX, which would lose half the digits. Then
//!
//! ```text
//! w = U⁻¹ z,  where U = diag(1 / |Xⱼ|) · R
//! ```
//!
//! makes z the weights of the orthogonal inputs Qⱼ · |Xⱼ|. Each is as long as the input that it replaces, so a guess at the
//! curvature or the unit of wⱼ serves for zⱼ too.
//!
//! Björck (1967), "Solving linear least squares problems by Gram-Schmidt orthogonalization".

use std::borrow::Cow;
use std::sync::Arc;

use super::{add_scaled, inner};

/// An input that others explain to this share of the terms of that sum differs from them only by rounding.
const DEPENDENT: f64 = 1e-11;

/// The basis for all coordinates. One that is in no block stays as it is.
#[derive(Debug, Clone, Default)]
pub struct Whitening {
    blocks: Vec<Block>,
}

/// Weights whose inputs are whitened together.
#[derive(Debug, Clone)]
struct Block {
    coordinates: Vec<usize>,
    /// The columns of R for all of them, which have the same lengths and angles as the inputs.
    inputs: Arc<[Vec<f64>]>,
    /// Those of the coordinates that take part at present.
    members: Vec<usize>,
    /// The columns of U for the members, each down to its diagonal.
    upper: Arc<[Vec<f64>]>,
}

/// The columns of R, each down to its diagonal. That is 0 for an input that depends on earlier ones.
fn gram_schmidt(inputs: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let mut orthonormal: Vec<Vec<f64>> = Vec::new();
    // For each of those, the size of the terms that cancelled to make it.
    let mut magnifications: Vec<f64> = Vec::new();
    let mut columns = Vec::new();
    for mut input in inputs {
        let mut terms = length(&input);
        let mut column = Vec::new();
        for (earlier, magnification) in orthonormal.iter().zip(&magnifications) {
            let projection = inner(earlier, &input);
            add_scaled(&mut input, -projection, earlier);
            terms = terms.max(projection.abs() * magnification);
            column.push(projection);
        }
        let residual = length(&input);
        if residual > DEPENDENT * terms && residual.is_normal() {
            input.iter_mut().for_each(|entry| *entry /= residual);
            magnifications.push(terms / residual);
            column.push(residual);
        } else {
            input.fill(0.0);
            magnifications.push(0.0);
            column.push(0.0);
        }
        orthonormal.push(input);
        columns.push(column);
    }
    columns
}

fn length(vector: &[f64]) -> f64 {
    inner(vector, vector).sqrt()
}

/// The columns of U from those of R. An input that depends on others is left alone.
fn upper_of(columns: &[Vec<f64>]) -> Arc<[Vec<f64>]> {
    let lengths: Vec<_> = columns.iter().map(|column| length(column)).collect();
    let scaled = |(j, column): (usize, &Vec<f64>)| {
        if column[j] == 0.0 {
            let mut unit = vec![0.0; j + 1];
            unit[j] = 1.0;
            return unit;
        }
        let entries = column.iter().zip(&lengths);
        entries.map(|(&entry, length)| if entry == 0.0 { 0.0 } else { entry / length }).collect()
    };
    columns.iter().enumerate().map(scaled).collect()
}

impl Whitening {
    /// Adds sets of weights that all multiply these inputs, each of which has its value in every row.
    pub fn add(&mut self, inputs: Vec<Vec<f64>>, sets: impl IntoIterator<Item = Vec<usize>>) {
        let mut columns = gram_schmidt(inputs);
        let upper = upper_of(&columns);
        let count = columns.len();
        columns.iter_mut().for_each(|column| column.resize(count, 0.0));
        let inputs: Arc<[Vec<f64>]> = columns.into();
        for coordinates in sets {
            let members = coordinates.clone();
            self.blocks.push(Block { coordinates, inputs: inputs.clone(), members, upper: upper.clone() });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The coordinates that take part at present.
    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().flat_map(|block| block.members.iter().copied())
    }

    /// From now on, mixes only the coordinates that are free, and leaves the others as they are.
    pub fn restrict(&mut self, is_free: impl Fn(usize) -> bool) {
        for block in &mut self.blocks {
            let free = block.coordinates.iter().zip(&*block.inputs).filter(|&(&at, _)| is_free(at));
            let members: Vec<_> = free.clone().map(|(&at, _)| at).collect();
            if members != block.members {
                block.upper = upper_of(&gram_schmidt(free.map(|(_, input)| input.clone()).collect()));
                block.members = members;
            }
        }
    }

    /// Calls `change(the columns of U, a block's part of the vector)` for each block.
    fn change_blocks(&self, vector: &mut [f64], change: impl Fn(&[Vec<f64>], &mut [f64])) {
        let mut part = Vec::new();
        for block in &self.blocks {
            part.clear();
            part.extend(block.members.iter().map(|&at| vector[at]));
            change(&block.upper, &mut part);
            block.members.iter().zip(&part).for_each(|(&at, &entry)| vector[at] = entry);
        }
    }

    /// z = U w, for a point or a step.
    pub fn whitened<'a>(&self, weights: &'a [f64]) -> Cow<'a, [f64]> {
        if self.is_empty() {
            return Cow::Borrowed(weights);
        }
        let mut whitened = weights.to_vec();
        self.change_blocks(&mut whitened, |upper, part| {
            for (j, column) in upper.iter().enumerate() {
                let weight = std::mem::take(&mut part[j]);
                add_scaled(&mut part[..=j], weight, column);
            }
        });
        Cow::Owned(whitened)
    }

    /// w = U⁻¹ z, in place.
    pub fn unwhiten(&self, vector: &mut [f64]) {
        self.change_blocks(vector, |upper, part| {
            for (j, column) in upper.iter().enumerate().rev() {
                let weight = part[j] / column[j];
                part[j] = weight;
                add_scaled(&mut part[..j], -weight, &column[..j]);
            }
        });
    }

    /// Turns a gradient by w into that by z, in place: U⁻ᵀ g.
    pub fn whiten_gradient(&self, gradient: &mut [f64]) {
        self.change_blocks(gradient, |upper, part| {
            for (j, column) in upper.iter().enumerate() {
                part[j] = (part[j] - inner(&column[..j], &part[..j])) / column[j];
            }
        });
    }

    /// The same, as a copy if anything changes.
    pub fn whitened_gradient<'a>(&self, gradient: &'a [f64]) -> Cow<'a, [f64]> {
        let mut whitened = Cow::Borrowed(gradient);
        if !self.is_empty() {
            self.whiten_gradient(whitened.to_mut());
        }
        whitened
    }
}
