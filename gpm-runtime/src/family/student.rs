//! Student's t: a normal whose covariance is divided by u ~ Gamma(dof / 2, rate dof / 2).
//!
//! For k known coordinates with residual r, and squares = rᵀ · cov⁻¹ · r:
//!
//! ```text
//! density = Γ((dof + k) / 2) / (Γ(dof / 2) · √det(π · dof · cov)) · (1 + squares / dof)^(-(dof + k) / 2)
//! ```
//!
//! The M step is least squares with each row weighted by E u = (dof + k) / (dof + squares), and then a step for dof on the
//! likelihood itself. See Liu and Rubin, "ML estimation of the t distribution using EM and its extensions, ECM and ECME",
//! Statistica Sinica 5, 1995.

use ndarray::{Array1, Array2};
use rand::Rng;
use rand_distr::{ChiSquared, Distribution};

use super::linear::LinearGaussian;
use super::normal::NormalRule;
use super::regression::Regression;
use super::{
    Constraints, CoordinateScale, Density, Dimensions, Field, Fields, Gathered, Maximised, Normal, Parameters, Rule,
    differences, noise,
};
use crate::evidence::cells::Cells;
use crate::math::{Batch, Lane, Moments};
use crate::support::parallel::Random;

/// Learning keeps the degrees of freedom within these. At the upper end, the density is a normal's to six digits.
const LEAST_DOF: f64 = 0.05;
pub const MOST_DOF: f64 = 1e6;

/// A [`Normal`] with heavy tails, which outliers pull on far less.
#[derive(Clone, PartialEq)]
pub struct StudentT {
    /// The location.
    pub mean: Array1<f64>,
    /// As in [`Normal`].
    pub weights: Array2<f64>,
    /// The scale matrix, which must not be singular. The covariance is `dof / (dof - 2)` times this.
    pub cov: Array2<f64>,
    /// The degrees of freedom. The fewer, the heavier the tails.
    pub dof: f64,
}

impl StudentT {
    /// As [`Normal::new`].
    pub fn new(mean: impl Cells<f64>, cov: impl Cells<f64>, dof: f64) -> Self {
        Self::of(Normal::new(mean, cov), dof)
    }

    /// The same under real parents.
    #[must_use]
    pub fn with_weights(self, weights: impl Cells<f64>) -> Self {
        Self { weights: super::fields::weights_of(&weights, self.mean.len()), ..self }
    }

    fn of(Normal { mean, weights, cov }: Normal, dof: f64) -> Self {
        Self { mean, weights, cov, dof }
    }
}

impl Parameters for StudentT {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::StudentT;

    fn read(dimensions: Dimensions, set: &[f64]) -> Self {
        Self::of(Normal::read(dimensions, set), set[set.len() - 1])
    }

    fn to_fields(&self) -> Fields {
        let located = Fields::default().with("mean", &self.mean).with("weights", &self.weights);
        located.with("cov", &self.cov).with("dof", &self.dof)
    }
}

struct StudentDensity {
    gaussian: LinearGaussian,
    dof: f64,
}

/// What the density of `known` coordinates has at its centre beyond the normal's.
fn ln_peak_ratio(dof: f64, known: f64) -> f64 {
    let (a, h) = (0.5 * dof, 0.5 * known);
    if a < 1e3 {
        return libm::lgamma(a + h) - libm::lgamma(a) - h * a.ln();
    }
    // Stirling's series, since the difference of two large ln Γ would be mostly rounding.
    let tail = |x: f64| 1.0 / (12.0 * x) - 1.0 / (360.0 * x * x * x);
    (a + h - 0.5) * (h / a).ln_1p() - h + (tail(a + h) - tail(a))
}

/// The ln density of one coordinate at its centre.
pub fn ln_student_peak(cov: f64, dof: f64) -> f64 {
    ln_peak_ratio(dof, 1.0) - 0.5 * (crate::math::LN_TWO_PI + cov.ln())
}

/// The derivative of [`ln_peak_ratio`] by dof: ½ (ψ(a + h) - ψ(a) - h / a), for the digamma function ψ.
fn slope_of_ln_peak_ratio(dof: f64, known: f64) -> f64 {
    let (mut a, h) = (0.5 * dof, 0.5 * known);
    let mut slope = -h / a;
    // ψ(x) = ψ(x + 1) - 1 / x leads up to where the series ψ(x) = ln x - 1 / (2 x) + tail(x) holds.
    while a < 20.0 {
        slope += h / (a * (a + h));
        a += 1.0;
    }
    let tail = |x: f64| -x.powi(-2) / 12.0 + x.powi(-4) / 120.0 - x.powi(-6) / 252.0 + x.powi(-8) / 240.0;
    0.5 * (slope + (h / a).ln_1p() + 0.5 * h / (a * (a + h)) + (tail(a + h) - tail(a)))
}

/// How far the ln density is below its peak.
fn ln_tail(dof: f64, known: f64, squares: f64) -> f64 {
    -0.5 * (dof + known) * (squares / dof).ln_1p()
}

impl StudentDensity {
    fn new(dimensions: Dimensions, set: &[f64]) -> Result<Self, String> {
        let gaussian = LinearGaussian::new(dimensions, set, false)?;
        let dof = set[set.len() - 1];
        if dof <= 0.0 {
            return Err(format!("`dof` must be above 0, not {dof}"));
        }
        if gaussian.is_singular() {
            return Err("the `cov` of a `StudentT` must not be singular".to_owned());
        }
        Ok(Self { gaussian, dof })
    }

    /// How many of the child's coordinates are known.
    fn known(&self, row: &[f64]) -> f64 {
        row[self.gaussian.dimensions.inputs..].iter().filter(|x| !x.is_nan()).count() as f64
    }

    /// The E step: the moments with each row weighted by its expected u, and the rows' own total weight.
    fn moments(&self, gathered: &Gathered) -> (Moments, f64) {
        let Dimensions { inputs, outputs } = self.gaussian.dimensions;
        let mut moments = Regression::empty_moments(self.gaussian.dimensions, false);
        let mut total = 0.0;
        let mut filled = Vec::new();
        let mut cov = vec![0.0; outputs * outputs];
        for (row, weight) in gathered.weighted(inputs + outputs) {
            let conditioned = self.gaussian.condition(row);
            row.clone_into(&mut filled);
            if !conditioned.gaps.is_empty() {
                conditioned.fill(&mut filled[inputs..], |_| 0.0);
                conditioned.spread(1.0, &mut cov);
                let places: Vec<_> = conditioned.gaps.iter().map(|&i| (inputs + i, i)).collect();
                moments.add_spread(&places, |i, j| cov[i * outputs + j], weight);
            }
            moments.add(&filled, weight * (self.dof + self.known(row)) / (self.dof + conditioned.residuals.squares));
            total += weight;
        }
        (moments, total)
    }

    /// The rows' ln density as a function of ln dof, up to a constant.
    fn profile(&self, gathered: &Gathered) -> impl Fn(f64) -> f64 + use<> {
        let Dimensions { inputs, outputs } = self.gaussian.dimensions;
        // The total weight of the rows that have each number of known coordinates.
        let mut by_known = vec![0.0; outputs + 1];
        let mut rows = Vec::new();
        for (row, weight) in gathered.weighted(inputs + outputs) {
            by_known[self.known(row) as usize] += weight;
            rows.push((weight, self.known(row), self.gaussian.condition(row).residuals.squares));
        }
        move |ln_dof| {
            let dof = ln_dof.exp();
            let peaks = by_known.iter().enumerate().map(|(known, weight)| weight * ln_peak_ratio(dof, known as f64));
            peaks.chain(rows.iter().map(|&(weight, known, squares)| weight * ln_tail(dof, known, squares))).sum()
        }
    }

    /// The derivative of the rows' ln density by dof.
    fn slope_in_dof(&self, gathered: &Gathered) -> f64 {
        let Dimensions { inputs, outputs } = self.gaussian.dimensions;
        let dof = self.dof;
        let of_peaks: Vec<_> = (0..=outputs).map(|known| slope_of_ln_peak_ratio(dof, known as f64)).collect();
        let of_row = |(row, weight): (&[f64], f64)| {
            let known = self.known(row);
            let squares = self.gaussian.condition(row).residuals.squares;
            let of_tail = 0.5 * ((dof + known) / dof * squares / (dof + squares) - (squares / dof).ln_1p());
            weight * (of_peaks[known as usize] + of_tail)
        };
        gathered.weighted(inputs + outputs).map(of_row).sum()
    }

    /// A Newton step on ln dof, halved until the likelihood rises. `None` if it never does.
    fn better_dof(&self, gathered: &Gathered) -> Option<f64> {
        let profile = self.profile(gathered);
        let ln_dof = self.dof.ln();
        let (slope, curvature) = differences(&profile, ln_dof, 1e-3);
        let step = if curvature > 0.0 { (slope / curvature).clamp(-1.0, 1.0) } else { slope.signum() };
        let here = profile(ln_dof);
        for halvings in 0..8 {
            let there = (ln_dof + step / f64::from(1 << halvings)).clamp(LEAST_DOF.ln(), MOST_DOF.ln());
            if profile(there) > here {
                return Some(there.exp());
            }
        }
        None
    }
}

impl Density for StudentDensity {
    fn ln_density(&self, row: &[f64]) -> f64 {
        let residuals = self.gaussian.condition(row).residuals;
        let known = self.known(row);
        residuals.ln_scale + ln_peak_ratio(self.dof, known) + ln_tail(self.dof, known, residuals.squares)
    }

    fn ln_densities(&self, batch: &Batch, ln_densities: &mut Lane) {
        let known = self.gaussian.dimensions.outputs as f64;
        let ln_peak = self.gaussian.ln_peak + ln_peak_ratio(self.dof, known);
        self.gaussian.squares(batch, ln_densities);
        ln_densities[..batch.count].iter_mut().for_each(|entry| *entry = ln_peak + ln_tail(self.dof, known, *entry));
    }

    /// The gaps are Student's t again, with dof + known degrees of freedom. With 2 or fewer, the variance is infinite.
    fn expect(&self, row: &mut [f64], cov: &mut [f64]) {
        let conditioned = self.gaussian.condition(row);
        let dof = self.dof + self.known(row);
        conditioned.fill(&mut row[self.gaussian.dimensions.inputs..], |_| 0.0);
        conditioned.spread((self.dof + conditioned.residuals.squares) / (dof - 2.0).max(0.0), cov);
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        let conditioned = self.gaussian.condition(row);
        let dof = self.dof + self.known(row);
        // With very many degrees of freedom, χ² equals them to the last digit. With very few it underflows to 0, and
        // the draw is out of range.
        let chi_squared = if dof > 1e40 {
            dof
        } else {
            ChiSquared::new(dof.max(f64::MIN_POSITIVE)).map_or(0.0, |law| law.sample(random))
        };
        let scale = (self.dof + conditioned.residuals.squares) / chi_squared;
        conditioned.fill(&mut row[self.gaussian.dimensions.inputs..], |variance| noise(scale * variance, random));
    }
}

pub(super) struct StudentRule;

fn prepared(dimensions: Dimensions, set: &[f64]) -> StudentDensity {
    StudentDensity::new(dimensions, set).expect("the set was checked, and learning keeps it valid")
}

impl Rule for StudentRule {
    fn name(&self) -> &'static str {
        "StudentT"
    }

    fn fields(&self, dimensions: Dimensions) -> Vec<Field> {
        [NormalRule { is_diagonal: false }.fields(dimensions), vec![Field::new("dof", &[], 10.0)]].concat()
    }

    fn prepare(&self, dimensions: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(StudentDensity::new(dimensions, set)?))
    }

    fn initialise(
        &self,
        dimensions: Dimensions,
        row: &[CoordinateScale],
        random: Option<&mut Random>,
        set: &mut [f64],
    ) {
        NormalRule { is_diagonal: false }.initialise(dimensions, row, random, set);
    }

    /// The M step of ECME: first the location and the scale, and then dof given those.
    fn maximise(
        &self,
        dimensions: Dimensions,
        gathered: &Gathered,
        constraints: Constraints<'_>,
        set: &mut [f64],
    ) -> Maximised {
        let (moments, total) = prepared(dimensions, set).moments(gathered);
        let floored = Regression::new(dimensions, false, &moments, total).maximise(constraints, set);
        let is_dof_free = constraints.is_free[3];
        if is_dof_free
            && let Ok(student) = StudentDensity::new(dimensions, set)
            && let Some(dof) = student.better_dof(gathered)
        {
            set[set.len() - 1] = dof;
        }
        Maximised { floored, ..Maximised::default() }
    }

    /// Those of a normal with each row weighted by its expected u; for `dof`, the rows' total weight.
    fn statistics(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], statistics: &mut [f64]) {
        let (moments, total) = prepared(dimensions, set).moments(gathered);
        Regression::new(dimensions, false, &moments, total).statistics(statistics);
        statistics[set.len() - 1] = total;
    }

    fn gradient(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        let student = prepared(dimensions, set);
        let (moments, total) = student.moments(gathered);
        Regression::new(dimensions, false, &moments, total).gradient(set, gradient);
        gradient[set.len() - 1] = student.slope_in_dof(gathered);
    }
}
