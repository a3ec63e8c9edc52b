//! Givens rotations with row and column pivoting: those of [`givens`](super::givens), for variances that are far apart.
//!
//! Such a least-squares problem is *stiff*, and rotations solve it accurately only with pivoting (Powell and Reid, 1969).
//! The next unknown is the one that some equation says most about. Its equations meet in order of how large their other
//! terms are, so none takes on terms larger than its own. So that units do not matter, each unknown is measured by its
//! *scale*, the size that its values have. Numbers are [`Wide`], or have more digits still.

use super::givens::SLACK;
use super::number::Number;
use super::{Equations, LN_TWO_PI, Residuals, Wide};

/// What [`Number::cancelled`] is to an exact equation, where a remnant of rounding would pass for a constraint.
const CANCELLED_EXACTLY: f64 = 1e-11;

/// A coordinate of a factor's row.
#[derive(Debug, Clone, Copy)]
pub enum Operand {
    Column(usize),
    Value(f64),
}

/// `coefficients` · unknowns + `constant` ~ N(0, `variance`)
#[derive(Debug, Clone, PartialEq)]
pub struct Equation<N = Wide> {
    pub coefficients: Vec<N>,
    pub constant: N,
    /// An exact equation has only rounding for noise, and then this is the sum of the squares of its terms. It weighs
    /// exact equations against each other where they say the same thing.
    pub variance: N,
    pub is_exact: bool,
}

impl<N: Number> Equation<N> {
    /// Rotates `other` into this equation, whose coefficient at `column` is 1, so that the other's becomes 0.
    fn absorb(&mut self, other: &mut Self, column: usize) {
        let (zero, one) = (N::from(Wide::ZERO), N::from(Wide::ONE));
        let a = other.coefficients[column];
        let total = other.variance + a * a * self.variance;
        // self' = keep · self + take · other, and other' = other - a · self.
        let (mut keep, mut take) = (one, zero);
        if other.is_exact && !self.is_exact {
            // The exact equation takes this one's place, and the noise passes to what is left.
            keep = zero;
            take = one / a;
            let noise = self.variance;
            self.variance = other.variance / (a * a);
            other.variance = a * a * noise;
            self.is_exact = true;
            other.is_exact = false;
        } else if self.is_exact == other.is_exact && !total.is_zero() {
            keep = other.variance / total;
            take = a * self.variance / total;
            self.variance = self.variance * keep;
            other.variance = total;
        }
        let cancelled = if other.is_exact { CANCELLED_EXACTLY.into() } else { N::cancelled() };
        let sum = |a: N, b: N| {
            let sum = a + b;
            if sum.size() <= cancelled * a.size() { zero } else { sum }
        };
        for (pivot, entry) in self.coefficients.iter_mut().zip(&mut other.coefficients) {
            if !(pivot.is_zero() && entry.is_zero()) {
                let rotated = sum(keep * *pivot, take * *entry);
                *entry = sum(*entry, -(a * *pivot));
                *pivot = rotated;
            }
        }
        self.coefficients[column] = one;
        let rotated = keep * self.constant + take * other.constant;
        other.constant = other.constant - a * self.constant;
        self.constant = rotated;
    }

    /// Scales the coefficient at `column` to 1, and gives the ln of the factor that this takes out of the density.
    fn solve_for(&mut self, column: usize) -> f64 {
        let a = self.coefficients[column];
        self.coefficients.iter_mut().for_each(|coefficient| *coefficient = *coefficient / a);
        self.coefficients[column] = Wide::ONE.into();
        self.constant = self.constant / a;
        self.variance = self.variance / (a * a);
        -a.size().ln()
    }

    fn has(&self, column: usize) -> bool {
        !self.coefficients[column].is_zero()
    }

    pub fn noise(&self) -> N {
        if self.is_exact { Wide::ZERO.into() } else { self.variance }
    }

    fn convert<M>(self, convert: impl Fn(N) -> M) -> Equation<M> {
        Equation {
            coefficients: self.coefficients.into_iter().map(&convert).collect(),
            constant: convert(self.constant),
            variance: convert(self.variance),
            is_exact: self.is_exact,
        }
    }
}

/// An equation that has been solved for the unknown of one column.
#[derive(Debug, Clone, PartialEq)]
pub struct Pivot<N = Wide> {
    pub column: usize,
    pub equation: Equation<N>,
}

/// An unknown along which the density does not fall.
#[derive(Debug, Clone, Copy)]
pub struct Unbounded(pub usize);

/// The product of some equations' densities and of exp(`tilt` · unknowns).
#[derive(Debug, Clone)]
pub struct System<N = Wide> {
    /// The number of the unknown in each column.
    pub unknowns: Vec<usize>,
    equations: Vec<Equation<N>>,
    tilt: Vec<N>,
    /// The constant factor, which elimination adds to.
    pub constant: Residuals,
}

impl System {
    /// Multiplies by a factor.
    pub fn add(&mut self, factor: &Equations, operands: &[Operand]) {
        for (row, variance) in factor.iter() {
            let mut coefficients = vec![Wide::ZERO; self.unknowns.len()];
            let mut constant = Wide::from(row[operands.len()]);
            let mut squares = constant.squared();
            for (&operand, &coefficient) in operands.iter().zip(row) {
                match operand {
                    Operand::Column(column) => coefficients[column] = coefficients[column] + coefficient.into(),
                    Operand::Value(value) => {
                        let term = Wide::from(coefficient) * value.into();
                        constant = constant + term;
                        squares = squares + term.squared();
                    }
                }
            }
            let is_exact = variance == 0.0;
            let variance = if is_exact { squares } else { variance.into() };
            self.equations.push(Equation { coefficients, constant, variance, is_exact });
        }
        self.constant.ln_scale += factor.ln_scale;
        for (&operand, &tilt) in operands.iter().zip(&factor.tilt) {
            match operand {
                Operand::Column(column) => self.tilt[column] = self.tilt[column] + tilt.into(),
                Operand::Value(value) => self.constant.ln_scale += tilt * value,
            }
        }
    }

    /// Counts the unknowns' terms towards the rounding of each exact equation.
    pub fn allow_for_rounding(&mut self, scales: &[Wide]) {
        for equation in self.equations.iter_mut().filter(|equation| equation.is_exact) {
            let terms = equation.coefficients.iter().zip(&self.unknowns).map(|(&a, &unknown)| a * scales[unknown]);
            equation.variance = equation.variance + terms.map(Wide::squared).sum();
        }
    }

    /// Moves each equation by a draw of its own noise.
    pub fn perturb(&mut self, mut standard_normal: impl FnMut() -> f64) {
        for equation in &mut self.equations {
            equation.constant = equation.constant + equation.noise().sqrt() * standard_normal().into();
        }
    }

    /// Moves each constant by a share of itself, as rounding the data would.
    pub fn nudge(&mut self, mut share: impl FnMut() -> f64) {
        for equation in &mut self.equations {
            equation.constant = equation.constant + equation.constant * share().into();
        }
    }

    /// Leaves the covariances as they are, and makes all means 0.
    pub fn centre(&mut self) {
        self.equations.iter_mut().for_each(|equation| equation.constant = Wide::ZERO);
        self.tilt.fill(Wide::ZERO);
    }

    /// Multiplies by the density of a reading of one column.
    pub fn observe(&mut self, column: usize, value: Wide, variance: Wide) {
        let mut coefficients = vec![Wide::ZERO; self.unknowns.len()];
        coefficients[column] = Wide::ONE;
        self.equations.push(Equation { coefficients, constant: -value, variance, is_exact: false });
    }

    pub fn count_equations(&self) -> usize {
        self.equations.len()
    }

    pub fn has_exact_equation(&self) -> bool {
        self.equations.iter().any(|equation| equation.is_exact)
    }

    pub fn with_precision<N: Number>(self) -> System<N> {
        System {
            unknowns: self.unknowns,
            equations: self.equations.into_iter().map(|equation| equation.convert(N::from)).collect(),
            tilt: self.tilt.into_iter().map(N::from).collect(),
            constant: self.constant,
        }
    }
}

impl<N: Number> System<N> {
    pub fn new(unknowns: Vec<usize>) -> Self {
        let tilt = vec![N::from(Wide::ZERO); unknowns.len()];
        Self { tilt, unknowns, equations: Vec::new(), constant: Residuals::default() }
    }

    /// Multiplies by a system over some of these unknowns, but not by its constant factor.
    pub fn merge(&mut self, other: &Self) {
        let column =
            |unknown: &usize| self.unknowns.iter().position(|known| known == unknown).expect("it is among these");
        let columns: Vec<_> = other.unknowns.iter().map(column).collect();
        for equation in &other.equations {
            let mut coefficients = vec![N::from(Wide::ZERO); self.unknowns.len()];
            for (&column, &coefficient) in columns.iter().zip(&equation.coefficients) {
                coefficients[column] = coefficient;
            }
            self.equations.push(Equation { coefficients, ..*equation });
        }
        for (&column, &tilt) in columns.iter().zip(&other.tilt) {
            self.tilt[column] = self.tilt[column] + tilt;
        }
    }

    /// The column that some equation says most about. An exact equation says more than any other.
    fn choose_column(&self, columns: &[usize], scales: &[Wide]) -> Option<usize> {
        let mut best = None;
        let mut best_rank = (false, Wide::ZERO);
        for equation in &self.equations {
            let term = |column: usize| equation.coefficients[column].size() * scales[self.unknowns[column]];
            let present = columns.iter().copied().filter(|&column| equation.has(column));
            let Some(column) = present.reduce(|a, b| if term(b) > term(a) { b } else { a }) else { continue };
            let information = if equation.variance.is_zero() {
                Wide::ZERO
            } else {
                term(column).squared() / equation.variance.rounded()
            };
            if best.is_none() || (equation.is_exact, information) > best_rank {
                best = Some(column);
                best_rank = (equation.is_exact, information);
            }
        }
        best
    }

    /// Takes out one equation that stands for all the exact ones with this column. They meet in their own order: of those
    /// that say the same thing, the last is then the one that has no density, as in a filter.
    fn take_exact(&mut self, column: usize) -> Option<Equation<N>> {
        let is_involved = |equation: &Equation<N>| equation.is_exact && equation.has(column);
        let mut first = self.equations.remove(self.equations.iter().position(is_involved)?);
        self.constant.ln_scale += first.solve_for(column);
        for other in self.equations.iter_mut().filter(|other| is_involved(other)) {
            first.absorb(other, column);
        }
        Some(first)
    }

    /// Takes out one equation for a column that has some, and clears the column from all the others.
    fn take_pivot(&mut self, column: usize, scales: &[Wide]) -> Pivot<N> {
        let mut involved = Vec::from_iter(self.take_exact(column));
        involved.extend(self.equations.extract_if(.., |equation| equation.has(column)));
        let ln_size = |equation: &Equation<N>| {
            let terms =
                equation.coefficients.iter().zip(&self.unknowns).map(|(a, &unknown)| a.size() * scales[unknown]);
            ((terms.sum::<Wide>() + equation.constant.size()) / equation.coefficients[column].size()).ln()
        };
        let mut sized: Vec<_> = involved.into_iter().map(|equation| (ln_size(&equation), equation)).collect();
        sized.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut others = sized.into_iter().map(|(_, equation)| equation);
        let mut equation = others.next().expect("the column has an equation");
        self.constant.ln_scale += equation.solve_for(column);
        for mut other in others {
            equation.absorb(&mut other, column);
            self.equations.push(other);
        }
        Pivot { column, equation }
    }

    /// Takes out a pivot for each of these columns that has any equation.
    fn triangulate(&mut self, columns: &[usize], scales: &[Wide]) -> Vec<Pivot<N>> {
        let mut left = columns.to_vec();
        let mut pivots = Vec::new();
        while let Some(column) = self.choose_column(&left, scales) {
            pivots.push(self.take_pivot(column, scales));
            left.retain(|&other| other != column);
        }
        pivots
    }

    /// Integrates the unknowns of these columns out, and gives the conditional of each on the later ones.
    fn eliminate(&mut self, columns: &[usize], scales: &[Wide]) -> Result<Vec<Pivot<N>>, Unbounded> {
        let mut pivots = self.triangulate(columns, scales);
        if let Some(&column) = columns.iter().find(|&&column| pivots.iter().all(|pivot| pivot.column != column)) {
            return Err(Unbounded(self.unknowns[column]));
        }
        // exp(h · x) moves the mean of x by h times its variance, and the rest of it passes to the later unknowns.
        for Pivot { column, equation } in &mut pivots {
            let h = self.tilt[*column];
            for (tilt, &coefficient) in self.tilt.iter_mut().zip(&equation.coefficients) {
                *tilt = *tilt - h * coefficient;
            }
            let shift = h * equation.noise();
            self.constant.ln_scale += (h * (N::from(0.5.into()) * shift - equation.constant)).rounded().to_f64();
            equation.constant = equation.constant - shift;
        }
        Ok(pivots)
    }

    /// The message to those unknowns that are `kept`, with at most one equation for each.
    pub fn marginalise(mut self, kept: &[usize], scales: &[Wide]) -> Result<Self, Unbounded> {
        let is_kept = |&column: &usize| kept.contains(&self.unknowns[column]);
        let (kept_columns, dropped_columns): (Vec<_>, Vec<_>) = (0..self.unknowns.len()).partition(is_kept);
        self.eliminate(&dropped_columns, scales)?;
        let pivots = self.triangulate(&kept_columns, scales);

        let mut constant = self.constant;
        for leftover in &self.equations {
            let residual = leftover.constant.size();
            let variance = leftover.variance.rounded();
            if !leftover.is_exact {
                constant.ln_scale -= 0.5 * (LN_TWO_PI + variance.ln());
                constant.squares += (residual.squared() / variance).to_f64();
            } else if residual <= Wide::from(SLACK) * variance.sqrt() {
                constant.is_degenerate = true;
            } else {
                constant.squares = f64::INFINITY;
            }
        }
        let narrowed = |all: &[N]| kept_columns.iter().map(|&column| all[column]).collect();
        let equation =
            |Pivot::<N> { equation, .. }| Equation { coefficients: narrowed(&equation.coefficients), ..equation };
        Ok(Self {
            unknowns: kept_columns.iter().map(|&column| self.unknowns[column]).collect(),
            equations: pivots.into_iter().map(equation).collect(),
            tilt: narrowed(&self.tilt),
            constant,
        })
    }

    /// The distribution that this is proportional to.
    pub fn normalise(mut self, scales: &[Wide]) -> Result<Pivoted, Unbounded> {
        let columns: Vec<_> = (0..self.unknowns.len()).collect();
        let rounded = |Pivot::<N> { column, equation }| Pivot { column, equation: equation.convert(N::rounded) };
        Ok(Pivoted { pivots: self.eliminate(&columns, scales)?.into_iter().map(rounded).collect() })
    }
}

/// A Gaussian over some columns, as the conditional of each on those whose pivots come later.
#[derive(Debug, Clone, PartialEq)]
pub struct Pivoted {
    pub pivots: Vec<Pivot>,
}

impl Pivoted {
    /// Back substitution through the leading `count` pivots. Their own `values` hold the right-hand sides at first.
    fn substitute(&self, count: usize, values: &mut [Wide]) {
        for Pivot { column, equation } in self.pivots[..count].iter().rev() {
            let right_side = std::mem::take(&mut values[*column]);
            let others: Wide = equation.coefficients.iter().zip(&*values).map(|(&a, &value)| a * value).sum();
            values[*column] = right_side - others;
        }
    }

    pub fn means(&self) -> Vec<Wide> {
        let mut means = vec![Wide::ZERO; self.pivots.len()];
        for pivot in &self.pivots {
            means[pivot.column] = -pivot.equation.constant;
        }
        self.substitute(self.pivots.len(), &mut means);
        means
    }

    /// For each pivot that has noise: its variance, and how the unknowns respond to it.
    pub fn responses(&self) -> impl Iterator<Item = (Wide, Vec<Wide>)> {
        self.pivots.iter().enumerate().filter(|(_, pivot)| !pivot.equation.is_exact).map(|(position, pivot)| {
            let mut response = vec![Wide::ZERO; self.pivots.len()];
            response[pivot.column] = Wide::ONE;
            self.substitute(position, &mut response);
            (pivot.equation.variance, response)
        })
    }

    /// Σ variance · d · dᵀ, over the responses d. No variance is a difference.
    pub fn cov(&self) -> Vec<Wide> {
        let size = self.pivots.len();
        let mut cov = vec![Wide::ZERO; size * size];
        for (variance, response) in self.responses() {
            for (row, &a) in cov.chunks_exact_mut(size).zip(&response).filter(|(_, a)| !a.is_zero()) {
                for (entry, &b) in row.iter_mut().zip(&response) {
                    *entry = *entry + variance * (a * b);
                }
            }
        }
        cov
    }

    /// Moves each coefficient by a share of itself. Afterwards this is only good for [`Self::to_system`].
    pub fn nudge(&mut self, mut share: impl FnMut() -> f64) {
        for coefficient in self.pivots.iter_mut().flat_map(|pivot| &mut pivot.equation.coefficients) {
            *coefficient = *coefficient + *coefficient * share().into();
        }
    }

    /// The same over these unknowns.
    pub fn to_system(&self, unknowns: Vec<usize>) -> System {
        System { equations: self.pivots.iter().map(|pivot| pivot.equation.clone()).collect(), ..System::new(unknowns) }
    }
}
