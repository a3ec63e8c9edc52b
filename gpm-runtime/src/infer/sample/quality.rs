//! How far to trust estimates from draws, and when to refuse them.

use std::fmt;

use gpm_core::wording::Rounded;

use super::estimands::Estimands;
use crate::Error;
use crate::evidence::nesting::Nesting;
use crate::infer::conditioned::Conditioned;
use crate::plain::SchemaRef;

/// A probability's error allows for this many draws that chance left out. Five such errors are 15 draws, and an event
/// that is expected 15 times fails to happen once in three million runs.
const MISSED_DRAWS: f64 = 3.0;

/// Uneven weights must be worth this many draws. With fewer, their variance is itself mostly noise.
const LEAST_WORTH: f64 = 200.0;

/// A run must be this many times as long as a stay in any mode, or it cannot tell how often that mode comes up.
const LEAST_STAYS: f64 = 25.0;

/// How far to trust estimates from draws.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct SamplingQuality {
    /// How many draws were made.
    pub draws: usize,
    /// How many independent, unweighted draws they are worth. For Gibbs sampling, that of the worst state.
    pub effective_sample_size: f64,
    /// For Gibbs sampling, the largest split R-hat of any state. Near 1, all halves of all chains agree.
    pub r_hat: Option<f64>,
    pub(crate) schema: SchemaRef,
    /// As in [`BlindSpots`].
    pub(crate) work: f64,
    standard_errors: Vec<f64>,
    /// Where each variable's start; last, their number.
    offsets: Vec<usize>,
    /// Of each variable's plates.
    nestings: Vec<Nesting>,
}

impl SamplingQuality {
    /// The standard error of the probability of each of a variable's states. It allows for rare states that were not
    /// drawn, so it is 0 only for what was observed. For a real variable it is that of each coordinate's mean. In a plate
    /// there are those of each element in turn, or none if all are observed, or if they are predicted only when asked for. A
    /// name such as `w[3]` gives one element's. It is infinite where the draws' tails are too heavy for a mean to be trusted.
    ///
    /// # Errors
    /// If there is no such variable or element.
    pub fn standard_errors(&self, variable: impl AsRef<str>) -> Result<&[f64], Error> {
        let (variable, indices) = self.schema.find_element(variable.as_ref())?;
        let errors = &self.standard_errors[self.offsets[variable]..self.offsets[variable + 1]];
        if indices.is_empty() {
            return Ok(errors);
        }
        let nesting = &self.nestings[variable];
        let element = nesting.element(self.schema.model.name_of(variable), &indices)?;
        let width = errors.len() / nesting.shape().iter().product::<usize>();
        Ok(&errors[element * width..][..width])
    }

    /// The largest standard error of any state.
    pub fn largest_standard_error(&self) -> f64 {
        self.standard_errors.iter().copied().fold(0.0, f64::max)
    }
}

impl fmt::Display for SamplingQuality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = Rounded(self.largest_standard_error());
        write!(f, "{} draws, worth {:.0}; standard errors up to {error}", self.draws, self.effective_sample_size)?;
        self.r_hat.map_or(Ok(()), |r_hat| write!(f, "; R-hat {r_hat:.3}"))
    }
}

impl fmt::Debug for SamplingQuality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SamplingQuality({self})")
    }
}

/// What a sampler's draws must pass before they are an answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Checks {
    Nothing,
    /// The weights must be even enough.
    Weights,
    /// The chains, which come in batches of this many draws, must agree.
    Chains {
        batch_length: usize,
        max_r_hat: f64,
    },
}

impl Checks {
    /// For a best state, which is what it is whether or not the draws are a fair sample.
    pub fn lenient(self) -> Self {
        match self {
            Self::Chains { batch_length, .. } => Self::Chains { batch_length, max_r_hat: f64::INFINITY },
            _ => Self::Nothing,
        }
    }
}

/// What a sampler knows about its errors that its draws do not show.
#[derive(Debug, Clone, Default)]
pub struct BlindSpots {
    /// ln of the largest weight that a draw could have, if that is known.
    pub ln_heaviest: Option<f64>,
    /// For each estimand, or for none: how far one stay in a rare mode would move its sum over all draws.
    pub excursions: Vec<f64>,
    /// The worst of the modes that scouts did not leave.
    pub stranded: Option<Stay>,
    /// Whether a trial has shown that the average weight is near the largest that there could be.
    pub are_weights_even: bool,
    /// Whether the variances that the draws missed may be worked out exactly.
    pub is_exact_in_reach: bool,
    /// Whether the draws are those of sweeps of a point, whose reals and counts may have any law.
    pub is_pointwise: bool,
    /// About how many instances such a sweep evaluates. It is 0 for any other.
    pub work: f64,
    /// Whether scouts looked for modes, which a start of the user's would have avoided.
    pub lacks_start: bool,
}

/// The worst disagreement among chains.
#[derive(Debug, Clone, Copy)]
pub struct Disagreement {
    pub r_hat: f64,
    /// Among the estimands.
    pub position: usize,
}

/// About how long a chain stays in some mode.
#[derive(Debug, Clone, Copy)]
pub struct Stay {
    pub draws: f64,
    /// Of a probability that differs there, among the estimands.
    pub position: usize,
}

impl Stay {
    /// Whether a run of this many draws is too short for it.
    pub fn outlasts(self, draws: usize, max_r_hat: f64) -> bool {
        max_r_hat.is_finite() && LEAST_STAYS * self.draws > draws as f64
    }
}

impl BlindSpots {
    /// The end of an error about chains that have not mixed.
    fn advice_on_start(&self) -> &'static str {
        if !self.lacks_start {
            return "";
        }
        ". To report on one mode alone, as where labels can be permuted, give `Gibbs::start` a state, such as the `modes()` \
         of `Variational`. If there is only one mode, raise `burn_in`"
    }

    /// Refuses a run that is too short for a mode which scouts found. `name` gives an estimand's element.
    pub fn check_stay(&self, draws: usize, max_r_hat: f64, name: impl Fn(usize) -> String) -> Result<(), Error> {
        let Some(stay) = self.stranded.filter(|stay| stay.outlasts(draws, max_r_hat)) else { return Ok(()) };
        Err(Error::unreliable(format!(
            "the chains have not mixed: `{}` has a mode that takes about {:.0} draws to leave; make more `draws`{}",
            name(stay.position),
            stay.draws,
            self.advice_on_start()
        )))
    }
}

/// Refuses chains that disagree, or that are too short for a mode which scouts found. `name` gives an estimand's element.
pub fn check_chains(
    spread: &Uncertainty,
    blind_spots: &BlindSpots,
    max_r_hat: f64,
    name: impl Fn(usize) -> String,
) -> Result<(), Error> {
    if let Some(Disagreement { r_hat, position }) = spread.disagreement.filter(|worst| worst.r_hat > max_r_hat) {
        // Beyond 2, most of the variance lies between chains: they hardly ever cross, and longer ones would not either.
        let advice = match r_hat < 2.0 {
            true => "make more `draws`",
            false => "each keeps to a mode of its own, so their draws cannot tell how likely each mode is",
        };
        return Err(Error::unreliable(format!(
            "the chains have not mixed: they disagree on `{}`, whose R-hat is {r_hat:.2}; {advice}{}",
            name(position),
            blind_spots.advice_on_start()
        )));
    }
    blind_spots.check_stay(spread.draws, max_r_hat, name)
}

/// Refuses weights of which a few outweigh the rest, or could.
pub fn check_weights(spread: &Uncertainty, blind_spots: &BlindSpots) -> Result<(), Error> {
    let draws = spread.draws;
    let is_bounded = blind_spots.ln_heaviest.is_some();
    let worth = if is_bounded { 1.0 / spread.heaviest_share } else { spread.effective_sample_size };
    if blind_spots.are_weights_even || worth >= LEAST_WORTH.min(draws as f64 / 2.0) {
        return Ok(());
    }
    Err(Error::unreliable(if is_bounded {
        let advice = if worth >= 1.0 { "; make more `draws`" } else { "" };
        format!(
            "the evidence is too surprising for draws from the prior: {draws} are sure to be worth only {worth:.0}{advice}"
        )
    } else {
        let advice =
            if worth >= LEAST_WORTH / 4.0 { "make more `draws`" } else { "`LoopyBp` approximates without draws" };
        format!(
            "a few weights outweigh the rest: {draws} draws are worth only {worth:.0}, too few to tell their error; {advice}"
        )
    }))
}

/// The spread of the estimates, as the draws themselves show it.
#[derive(Debug)]
pub struct Uncertainty {
    pub draws: usize,
    pub effective_sample_size: f64,
    /// The share of the whole that one draw may stand for.
    pub heaviest_share: f64,
    pub disagreement: Option<Disagreement>,
    /// The variance of each estimate.
    pub variances: Vec<f64>,
}

impl Uncertainty {
    /// The report, with errors that also allow for what the draws may have missed.
    pub fn report(
        mut self,
        given: &Conditioned<'_>,
        estimands: &Estimands,
        blind_spots: &BlindSpots,
    ) -> SamplingQuality {
        let missed = (MISSED_DRAWS * self.heaviest_share).min(0.5);
        for (variable, segment) in estimands.segments.iter().enumerate().filter(|(_, segment)| segment.is_discrete) {
            for element in (0..segment.elements).filter(|&element| given.has_gap((variable, element))) {
                self.variances[segment.element(element)].iter_mut().for_each(|variance| *variance += missed * missed);
            }
        }
        for (variance, excursion) in self.variances.iter_mut().zip(&blind_spots.excursions) {
            *variance += (excursion / self.draws as f64).powi(2);
        }
        SamplingQuality {
            draws: self.draws,
            effective_sample_size: self.effective_sample_size,
            r_hat: self.disagreement.map(|worst| worst.r_hat),
            schema: given.distribution().schema().clone(),
            work: blind_spots.work,
            standard_errors: self.variances.into_iter().map(f64::sqrt).collect(),
            offsets: estimands.segments.iter().map(|segment| segment.start).chain([estimands.len()]).collect(),
            nestings: (0..estimands.segments.len()).map(|variable| given.nesting(variable)).collect(),
        }
    }
}
