//! Starting Markov chains in different modes, so that R-hat can see if they never cross.
//!
//! The first chain burns in from an ordinary start. Scouts then start far from where it settled, and each runs until it
//! has joined that chain or its time is up. Those that end farthest away become the other chains.

use std::sync::{Mutex, PoisonError};

use rand::RngExt;

use super::estimands::{Estimands, Segment};
use super::gibbs::Gibbs;
use super::quality::{BlindSpots, Stay};
use super::transition::{Sweeps, Transition};
use crate::Error;
use crate::plain::argmax;
use crate::support::parallel;
use crate::support::parallel::Random;

/// Scouts go in parties of this many. More parties follow until all have made as many sweeps as eight chains burn in.
const PARTY: usize = 16;
const BURN_INS: usize = 8;
/// Where a run may end early, a party sets out this many at a time.
const SMALL_PARTY: usize = 2;
/// At most this many scouts are of each of the two orderly kinds.
const ORDERLY: usize = 5;
/// A scout is compared with the first chain after each window of sweeps, up to a limit.
const WINDOW: usize = 32;
const MOST_SWEEPS: usize = 512;
/// It has joined that chain when no probability differs by this much.
const APART: f64 = 0.5;
/// Among many probabilities, chance alone makes one differ by that. It does not make one differ by this.
const FAR_APART: f64 = 0.75;

/// Nor has it joined while a real's mean differs by this many of the first chain's deviations.
const DEVIATIONS_APART: f64 = 6.0;

/// Where the first chain has settled.
struct Home {
    /// Of each estimand.
    means: Vec<f64>,
    /// Likewise. It is empty unless reals may have modes of their own.
    variances: Vec<f64>,
}

impl Home {
    /// How many deviations the farthest real is away.
    fn deviations_to(&self, estimands: &Estimands, means: &[f64]) -> f64 {
        let reals =
            estimands.segments.iter().filter(|segment| !segment.is_discrete).flat_map(|segment| segment.range());
        let varying = reals.filter(|&position| self.variances.get(position).is_some_and(|&variance| variance > 0.0));
        varying.map(|at| (means[at] - self.means[at]).abs() / self.variances[at].sqrt()).fold(0.0, f64::max)
    }
}

/// For each discrete variable, the state in which each element should start if it can.
pub type StartStates = Vec<Vec<u32>>;

/// How a scout starts.
#[derive(Debug, Clone, Copy)]
enum ScoutStart {
    /// Each element this many states on from where the first chain has it. With two states, that is its mirror image.
    Shifted(usize),
    /// Every element in this state.
    Uniform(usize),
    /// Each element in any state, with equal chances.
    Scattered,
    Ordinary,
}

impl ScoutStart {
    fn of_scout(number: usize, most_states: usize) -> Self {
        let shifted = (1..most_states).take(ORDERLY).map(Self::Shifted);
        let uniform = (0..most_states).take(ORDERLY).map(Self::Uniform);
        let random = if number.is_multiple_of(2) { Self::Scattered } else { Self::Ordinary };
        shifted.chain(uniform).nth(number).unwrap_or(random)
    }

    /// `home` has the means of the first chain.
    fn wanted(self, estimands: &Estimands, home: &[f64], random: &mut Random) -> Option<StartStates> {
        let mut state = |segment: Segment, element: usize| match self {
            Self::Shifted(shift) => Some((argmax(&home[segment.element(element)]) + shift) % segment.width),
            Self::Uniform(state) => Some(state % segment.width),
            Self::Scattered => Some(random.random_range(0..segment.width)),
            Self::Ordinary => None,
        };
        let of_variable = |&segment: &Segment| {
            let elements = if segment.is_discrete { segment.elements } else { 0 };
            (0..elements).map(|element| state(segment, element).map(|state| state as u32)).collect()
        };
        estimands.segments.iter().map(of_variable).collect()
    }
}

struct Scout<C> {
    chain: C,
    sweeps: usize,
    /// From the first chain, in its last window.
    distance: f64,
    /// The probabilities that were still far from the first chain's then.
    apart: Vec<usize>,
    /// For each estimand, the sum over its sweeps of the difference from the first chain's mean.
    excursion: Vec<f64>,
}

impl<C> Scout<C> {
    fn run(
        sweeper: &Sweeps<'_, impl Transition<Chain = C>>,
        chain: C,
        home: &Home,
        most_sweeps: usize,
    ) -> Result<Self, Error> {
        let mut scout =
            Self { chain, sweeps: 0, distance: 0.0, apart: Vec::new(), excursion: vec![0.0; home.means.len()] };
        for _ in 0..most_sweeps / WINDOW {
            let means = sweeper.watch(&mut scout.chain, WINDOW)?.means();
            scout.sweeps += WINDOW;
            let difference = |position: usize| means[position] - home.means[position];
            for (position, sum) in scout.excursion.iter_mut().enumerate() {
                *sum += WINDOW as f64 * difference(position);
            }
            let probabilities = || sweeper.source.estimands.discrete().flat_map(Segment::range);
            // A high power, so that a few elements in another mode outweigh the noise in many.
            scout.distance = probabilities().map(|position| difference(position).powi(8)).sum();
            scout.apart = probabilities().filter(|&position| difference(position).abs() >= FAR_APART).collect();
            let deviations = home.deviations_to(&sweeper.source.estimands, &means);
            scout.distance += (APART * deviations / DEVIATIONS_APART).min(1.0).powi(8);
            if deviations < DEVIATIONS_APART && probabilities().all(|position| difference(position).abs() < APART) {
                break;
            }
        }
        // A real's way in from a distant start is no stay in a mode.
        if !home.variances.is_empty() && scout.apart.is_empty() {
            let reals = sweeper.source.estimands.segments.iter().filter(|segment| !segment.is_discrete);
            reals.for_each(|segment| scout.excursion[segment.range()].fill(0.0));
        }
        Ok(scout)
    }
}

/// What the scouts have shown of how long a chain stays away, in draws, for each estimand.
struct Absences {
    /// The longest of any scout.
    longest: Vec<f64>,
    /// The sum over the scouts that never came back. If leaving is a matter of chance, a stay lasts at least about that long.
    unfinished: Vec<f64>,
}

impl Absences {
    fn add<C>(&mut self, scout: &Scout<C>, thin: usize) {
        let draws = |position: usize| scout.excursion[position].abs() / thin as f64;
        for (position, longest) in self.longest.iter_mut().enumerate() {
            *longest = longest.max(draws(position));
        }
        scout.apart.iter().for_each(|&position| self.unfinished[position] += draws(position));
    }

    fn longest_stay(&self) -> Stay {
        let position = argmax(&self.unfinished);
        Stay { draws: self.unfinished[position], position }
    }

    fn into_blind_spots(self) -> BlindSpots {
        BlindSpots {
            stranded: Some(self.longest_stay()),
            excursions: self.longest.iter().zip(&self.unfinished).map(|(longest, sum)| longest.max(*sum)).collect(),
            ..BlindSpots::default()
        }
    }
}

/// The chains of one run, each for one thread to take.
pub struct Starts<'k, K: Transition> {
    sweeper: &'k Sweeps<'k, K>,
    settings: Gibbs,
    /// Where every chain starts, if the user has said.
    wanted: Option<StartStates>,
    scouted: Mutex<Vec<Option<K::Chain>>>,
    pub blind_spots: BlindSpots,
}

impl<'k, K: Transition> Starts<'k, K> {
    /// With no scouts: for a posterior with one mode, draws that are independent, or a start that the user has chosen.
    pub fn ordinary(sweeper: &'k Sweeps<'k, K>, settings: Gibbs, wanted: Option<StartStates>) -> Self {
        let wanted = wanted.map(|states| sweeper.source.start_states(states));
        Self { sweeper, settings, wanted, scouted: Mutex::default(), blind_spots: BlindSpots::default() }
    }

    pub fn scouted(sweeper: &'k Sweeps<'k, K>, settings: Gibbs) -> Result<Self, Error> {
        let estimands = &sweeper.source.estimands;
        let most_states = estimands.discrete().map(|segment| segment.width).max().unwrap_or(0);
        if most_states == 0 && !(K::IS_POINTWISE && estimands.len() > 0) {
            return Ok(Self::ordinary(sweeper, settings, None));
        }
        let mut first = sweeper.transition.start_chain(settings.seed, 0)?;
        let watched = settings.burn_in.div_ceil(2).max(WINDOW);
        sweeper.transition.sweep(&mut first, settings.burn_in.saturating_sub(watched))?;
        let averages = sweeper.watch(&mut first, watched)?;
        let home = Home {
            means: averages.means(),
            variances: if K::IS_POINTWISE { averages.variances() } else { Vec::new() },
        };

        let most_sweeps = settings.burn_in.clamp(WINDOW, MOST_SWEEPS);
        let send = |number: usize| {
            // The chains' own streams are counted from the other end.
            let mut random = parallel::stream(settings.seed, u32::MAX as usize - number);
            let wanted = ScoutStart::of_scout(number, most_states).wanted(estimands, &home.means, &mut random);
            let wanted = wanted.map(|states| sweeper.source.start_states(states));
            // A start that leads nowhere says nothing about the modes.
            let chain = sweeper.transition.start(wanted.as_ref(), random).ok();
            chain.map(|chain| Scout::run(sweeper, chain, &home, most_sweeps)).transpose()
        };
        let mut ends = Vec::new();
        let mut absences = Absences { longest: vec![0.0; estimands.len()], unfinished: vec![0.0; estimands.len()] };
        let mut sent = 0;
        let mut sweeps = 0;
        let party = if K::IS_POINTWISE { SMALL_PARTY } else { PARTY };
        // Where there are no states, one party is enough.
        let least_sweeps = if most_states == 0 { 1 } else { BURN_INS * most_sweeps };
        while sweeps < least_sweeps || sent % PARTY != 0 {
            parallel::in_order(
                party,
                |member| send(sent + member),
                |scout| {
                    sweeps += scout.as_ref().map_or(WINDOW, |scout| scout.sweeps);
                    if let Some(scout) = scout {
                        absences.add(&scout, settings.thin);
                        ends.push((scout.distance, scout.chain));
                    }
                },
            )?;
            sent += party;
            ends.sort_by(|(a, _), (b, _)| b.total_cmp(a));
            ends.truncate(settings.chains_run() - 1);
            if K::IS_POINTWISE && absences.longest_stay().outlasts(settings.draws_made(), settings.max_r_hat) {
                break;
            }
        }

        let chains = [first].into_iter().chain(ends.into_iter().map(|(_, chain)| chain));
        let scouted = Mutex::new(chains.map(Some).collect());
        Ok(Self { sweeper, settings, wanted: None, scouted, blind_spots: absences.into_blind_spots() })
    }

    /// A chain past its burn-in.
    pub fn take(&self, number: usize) -> Result<K::Chain, Error> {
        let scouted =
            self.scouted.lock().unwrap_or_else(PoisonError::into_inner).get_mut(number).and_then(Option::take);
        let mut chain = match scouted {
            Some(first) if number == 0 => return Ok(first),
            Some(scout) => scout,
            None if self.wanted.is_some() => {
                self.sweeper.transition.start(self.wanted.as_ref(), parallel::stream(self.settings.seed, number))?
            }
            None => self.sweeper.transition.start_chain(self.settings.seed, number)?,
        };
        self.sweeper.transition.sweep(&mut chain, self.settings.burn_in)?;
        Ok(chain)
    }
}
