//! A mean and a covariance in square-root form: x = mean + L z, with L lower triangular and z of unit covariance.
//!
//! The covariance L Lᵀ is never stored. So no variance can come out negative, and a precise sum of vague terms keeps its
//! digits. One more source of variance, a column v, joins L by Givens rotations: `[L v] → [L' 0]`.
//!
//! Golub and Van Loan, *Matrix Computations*, section 6.5.4.

use super::Ldl;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RootMoments {
    pub means: Vec<f64>,
    /// The rows of L, each up to its diagonal.
    lower: Vec<f64>,
}

fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl RootMoments {
    /// With no variance.
    pub fn certain(means: Vec<f64>) -> Self {
        Self { lower: vec![0.0; row_start(means.len())], means }
    }

    pub fn len(&self) -> usize {
        self.means.len()
    }

    /// A row of L, up to its diagonal.
    pub fn row(&self, coordinate: usize) -> &[f64] {
        &self.lower[row_start(coordinate)..row_start(coordinate + 1)]
    }

    /// Adds v vᵀ to the covariance of the last coordinates, of which there are as many as v has. It overwrites v.
    pub fn add_source(&mut self, source: &mut [f64]) {
        let first = self.len() - source.len();
        for pivot in 0..source.len() {
            if source[pivot] == 0.0 {
                continue;
            }
            let column = first + pivot;
            let diagonal = &mut self.lower[row_start(column) + column];
            let length = diagonal.hypot(source[pivot]);
            let cosine = *diagonal / length;
            let sine = source[pivot] / length;
            *diagonal = length;
            for (row, other) in (first..).zip(source.iter_mut()).skip(pivot + 1) {
                let entry = &mut self.lower[row_start(row) + column];
                (*entry, *other) = (cosine * *entry + sine * *other, cosine * *other - sine * *entry);
            }
        }
    }

    /// Adds a covariance, which may be singular, to that of the last `size` coordinates.
    pub fn add_cov(&mut self, cov: &[f64], size: usize) {
        if let [variance] = cov {
            return self.add_source(&mut [variance.sqrt()]);
        }
        let (ldl, _) = Ldl::factor(cov, size);
        let mut source = vec![0.0; size];
        for column in 0..ldl.rank() {
            let deviation = ldl.diagonal[column].sqrt();
            for (row, &coordinate) in ldl.order.iter().enumerate() {
                source[coordinate] = ldl.lower[row * size + column] * deviation;
            }
            self.add_source(&mut source);
        }
    }

    /// Appends the coordinate `mean` + `loadings` · z. It has no loading on sources beyond those that are listed.
    pub fn push(&mut self, mean: f64, loadings: &[f64]) {
        self.means.push(mean);
        self.lower.extend_from_slice(loadings);
        self.lower.resize(row_start(self.len()), 0.0);
    }

    /// Integrates one coordinate out.
    pub fn remove(&mut self, coordinate: usize) {
        let mut source = Vec::with_capacity(self.len() - coordinate);
        let mut end = row_start(coordinate);
        for row in coordinate + 1..self.len() {
            let start = row_start(row);
            source.push(self.lower[start + coordinate]);
            self.lower.copy_within(start..start + coordinate, end);
            self.lower.copy_within(start + coordinate + 1..=start + row, end + coordinate);
            end += row;
        }
        self.lower.truncate(end);
        self.means.remove(coordinate);
        self.add_source(&mut source);
    }

    /// The moments of a mixture of this and another, whose shares a and b add up to 1:
    /// `cov = a · cov + b · other cov + a b · (difference of means)(difference of means)ᵀ`.
    pub fn mix(&mut self, own_share: f64, other: &Self, other_share: f64) {
        let own_scale = own_share.sqrt();
        let other_scale = other_share.sqrt();
        self.lower.iter_mut().for_each(|entry| *entry *= own_scale);
        let mut source = Vec::with_capacity(self.len());
        for column in 0..self.len() {
            source.clear();
            source.extend((column..self.len()).map(|row| other_scale * other.row(row)[column]));
            self.add_source(&mut source);
        }
        source.clear();
        for (mean, &other_mean) in self.means.iter_mut().zip(&other.means) {
            let difference = other_mean - *mean;
            source.push(own_scale * other_scale * difference);
            // From the heavier side, or a far mean of tiny weight would leave its rounding behind.
            *mean =
                if other_share > 0.5 { other_mean - own_share * difference } else { *mean + other_share * difference };
        }
        self.add_source(&mut source);
    }
}
