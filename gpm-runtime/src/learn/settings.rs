//! How to learn.

use super::{FirstSteps, MaxMargin};
use crate::Error;
use crate::kernels::propagation::LoopyBp;
use crate::support::settings::at_least_one;

/// Pseudo-counts for the rows of conditionals. The fit is then the posterior mean, (count + α) / Σ (count + α).
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Prior {
    /// This many for each entry. 1 is Laplace smoothing, and the prior of the K2 score.
    Constant(f64),
    /// This many for each table, spread evenly: the equivalent sample size of the BDeu score.
    Bdeu(f64),
}

/// How cliques are learned. Conditionals are learned by counting or EM in any case.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub enum Estimator {
    /// The exact gradient, with L-BFGS. It needs Z.
    #[default]
    Exact,
    /// See [`Cd`] and [`Pcd`].
    #[non_exhaustive]
    Contrastive {
        /// Gibbs sweeps for each step.
        sweeps: usize,
        /// Rows for each step.
        batch: usize,
        /// The first step's size, which falls linearly to zero.
        rate: f64,
        /// Whether chains go on from step to step, in place of starting at the data.
        persistent: bool,
    },
    /// See [`PseudoLikelihood`].
    PseudoLikelihood,
    /// L-BFGS on the Bethe estimate of the likelihood, whose gradient comes from these settings of belief propagation.
    Loopy(LoopyBp),
    /// See [`MaxMargin`].
    MaxMargin,
}

/// What [`Learner::method`](super::Learner::method) takes: an [`Estimator`], anything that turns into one, or [`MaxMargin`].
#[derive(Debug, Clone, PartialEq)]
pub struct LearningMethod {
    pub(super) estimator: Estimator,
    pub(super) max_margin: MaxMargin,
}

impl<E: Into<Estimator>> From<E> for LearningMethod {
    fn from(estimator: E) -> Self {
        Self { estimator: estimator.into(), max_margin: MaxMargin::default() }
    }
}

impl From<MaxMargin> for LearningMethod {
    fn from(max_margin: MaxMargin) -> Self {
        Self { estimator: Estimator::MaxMargin, max_margin }
    }
}

impl Estimator {
    /// As users write it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Exact => "Exact",
            Self::Contrastive { persistent: false, .. } => "Cd",
            Self::Contrastive { persistent: true, .. } => "Pcd",
            Self::PseudoLikelihood => "PseudoLikelihood",
            Self::Loopy(_) => "LoopyBp",
            Self::MaxMargin => "MaxMargin",
        }
    }
}

impl From<LoopyBp> for Estimator {
    fn from(settings: LoopyBp) -> Self {
        Self::Loopy(settings)
    }
}

macro_rules! contrastive {
    ($(#[$docs:meta])* $name:ident, $persistent:literal, $sweeps:literal) => {
        $(#[$docs])*
        #[derive(Debug, Clone, Copy, PartialEq)]
        #[must_use]
        pub struct $name {
            sweeps: usize,
            batch: usize,
            rate: f64,
        }

        impl Default for $name {
            fn default() -> Self {
                Self { sweeps: $sweeps, batch: 128, rate: 0.05 }
            }
        }

        impl $name {
            #[doc = concat!("Gibbs sweeps for each step, the k of CD-k; ", $sweeps, " by default.")]
            pub fn sweeps(self, sweeps: usize) -> Self {
                Self { sweeps, ..self }
            }

            /// Rows for each step; 128 by default, and no more than there are of large ones.
            pub fn batch(self, batch: usize) -> Self {
                Self { batch, ..self }
            }

            /// About how far the first steps move an energy; 0.05 by default. It falls linearly to zero.
            pub fn rate(self, rate: f64) -> Self {
                Self { rate, ..self }
            }
        }

        impl From<$name> for Estimator {
            fn from($name { sweeps, batch, rate }: $name) -> Self {
                Self::Contrastive { sweeps, batch, rate, persistent: $persistent }
            }
        }
    };
}

contrastive! {
    /// Contrastive divergence: the model's expectation comes from a few Gibbs sweeps that start at the data.
    /// With too few, strongly coupled variables are learned with a bias.
    Cd, false, 5
}

contrastive! {
    /// Persistent contrastive divergence: the model's expectation comes from Gibbs chains that go on from step to step.
    Pcd, true, 2
}

/// Maximises Σ ln P(variable | all others) by L-BFGS. Every variable of a clique must be observed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PseudoLikelihood;

impl From<PseudoLikelihood> for Estimator {
    fn from(_: PseudoLikelihood) -> Self {
        Self::PseudoLikelihood
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub only: Option<Vec<String>>,
    pub prior: Option<Prior>,
    /// For one factor, or for all; later ones win.
    pub l2: Vec<(Option<String>, f64)>,
    pub l1: Vec<(Option<String>, f64)>,
    pub estimator: Estimator,
    /// The settings of that estimator.
    pub max_margin: MaxMargin,
    pub restarts: Option<usize>,
    pub seed: u64,
    pub max_iterations: Option<usize>,
    pub tolerance: Option<f64>,
    pub covariance_floor: Option<f64>,
    pub pooled_rows: Option<f64>,
    pub first_steps: FirstSteps,
    pub is_plain_em: bool,
}

impl Settings {
    pub fn is_sampled(&self) -> bool {
        matches!(self.estimator, Estimator::Contrastive { .. })
    }

    pub fn max_iterations(&self) -> usize {
        self.max_iterations.unwrap_or(if self.is_sampled() { 2000 } else { 5000 })
    }

    pub fn tolerance(&self) -> f64 {
        self.tolerance.unwrap_or(if self.estimator == Estimator::MaxMargin { 1e-3 } else { 1e-11 })
    }

    pub fn check(&self) -> Result<(), Error> {
        self.prior.map_or(Ok(()), |(Prior::Constant(count) | Prior::Bdeu(count))| check_number("prior", count))?;
        self.l2.iter().try_for_each(|&(_, strength)| check_number("l2", strength))?;
        self.l1.iter().try_for_each(|&(_, strength)| check_number("l1", strength))?;
        check_number("tolerance", self.tolerance())?;
        check_number("covariance_floor", self.covariance_floor.unwrap_or(0.0))?;
        check_number("pool_covariances", self.pooled_rows.unwrap_or(0.0))?;
        if let Estimator::Contrastive { sweeps, batch, rate, .. } = self.estimator {
            at_least_one(sweeps, "sweeps").and(at_least_one(batch, "batch"))?;
            if !(rate > 0.0 && rate <= 1e100) {
                return Err(Error::setting(format!("`rate` must be a number above 0 and up to 1e100, not {rate}")));
            }
        }
        if let Estimator::Loopy(propagation) = self.estimator {
            propagation.check()?;
        }
        at_least_one(self.restarts.unwrap_or(1), "restarts").map(drop)
    }
}

pub fn check_number(setting: &str, value: f64) -> Result<(), Error> {
    if (0.0..=1e100).contains(&value) {
        return Ok(());
    }
    Err(Error::setting(format!("`{setting}` must be a number from 0 to 1e100, not {value}")))
}
