//! The information about a discrete target or a count, from the marginals under each of its values.

use std::ops::{Range, RangeInclusive};

use gpm_core::limits::PLAIN_WORK_PER_BYTE;
use gpm_core::wording::OverBudget;

use super::divergence::{Divergences, NEGLIGIBLE, entropy};
use super::gaussian::{Gaussians, MIXTURE};
use super::{Informant, Measured};
use crate::Error;
use crate::answers::Posterior;
use crate::evidence::Cell;
use crate::explain::cases;
use crate::explain::inquiry::Inquiry;
use crate::family::counts::CountComponent;
use crate::infer::Distribution;
use crate::infer::exact::compiled::Lease;
use crate::infer::exact::compiled::lanes::LANES;
use crate::infer::query::{Element, Query};

/// A count is summed over the values whose ln probability may be above this.
const LN_LEAST: f64 = -46.0;
/// If they are more than this many, it is not summed.
const MOST_COUNTS: u64 = 100_000;
/// The probability of one value of a count takes about as long as this many multiplications.
const WORK_PER_COUNT: usize = 64;
const SPREAD: &str = "no exact answer: this count has too many likely values to sum over";

/// Refuses a target that has so many values that a query for each is more work than the budget allows.
fn check_work(distribution: &Distribution, target: &str, outcomes: usize, work_of_each: usize) -> Result<(), Error> {
    let bytes = outcomes as f64 * work_of_each as f64 / PLAIN_WORK_PER_BYTE;
    let budget = distribution.budget;
    if bytes <= budget as f64 {
        return Ok(());
    }
    let excess = OverBudget { bytes, budget };
    Err(Error::too_large(format!("`{target}` has {outcomes} values, and a query for each is the work of {excess}")))
}

/// In a product of tables, on the caller's buffers. A small model runs the target's states side by side.
pub fn of_cells(inquiry: &Inquiry, engine: &mut Lease) -> Result<Measured, Error> {
    let distribution = inquiry.distribution();
    let engine = engine.of(distribution);
    let schema = distribution.schema();
    let seen = inquiry.seen.findings();
    let (target, _) = inquiry.target;

    // The first case is the evidence as it is, and each further one pins the target to a state.
    let states = if seen.cells[target].state().is_some() { 0 } else { schema.states_of(target).len() };
    check_work(distribution, &inquiry.name, states, schema.total_states())?;
    let pins: Vec<_> = (0..states).map(|state| [(target, state)]).collect();
    let cases: Vec<_> = [seen].into_iter().chain(pins.iter().map(|pin| seen.with_pins(pin))).collect();
    let mut marginals = vec![0.0; schema.total_states()];
    let mut divergences = Divergences::new(Vec::new());
    for (group, cases) in cases.chunks(LANES).enumerate() {
        let answered = engine.run_side_by_side(distribution, &mut cases.iter().copied(), true);
        for (lane, answered) in answered.iter().enumerate().take(cases.len()) {
            let state = (group * LANES + lane).checked_sub(1);
            let probability = state.map_or(1.0, |state| divergences.base[schema.offsets[target] + state]);
            if probability < NEGLIGIBLE {
                continue;
            }
            if answered.is_some() {
                engine.read_lane(lane, &mut marginals);
            } else {
                let mut cells = seen.cells.to_vec();
                cells[target] = state.map_or(cells[target], |state| Cell::Seen(state as u32));
                engine.marginals(distribution, seen.with_cells(&cells), &mut marginals)?;
            }
            match state {
                None => divergences = Divergences::new(marginals.clone()),
                Some(_) => divergences.add(probability, &mut marginals),
            }
        }
    }

    let mut variables = Vec::with_capacity(schema.variables());
    for variable in (0..schema.variables()).filter(|&other| other != target && seen.cells[other].state().is_none()) {
        let nats = divergences.information(schema.states_of(variable));
        variables.push(Informant::new(schema.model.name_of(variable).to_owned(), variable, Ok(nats)));
    }
    Ok(Measured { entropy: entropy(&divergences.base[schema.states_of(target)]), variables })
}

/// The values that one element is summed over.
struct Support {
    element: Element,
    /// For a count, the stretches of values that hold its bulk, in order. A discrete element has none.
    counts: Vec<RangeInclusive<u32>>,
    /// Where their probabilities are, among those of all elements.
    place: Range<usize>,
}

impl Support {
    /// About how many multiplications its probabilities take.
    fn work(&self) -> usize {
        self.place.len() * if self.counts.is_empty() { 1 } else { WORK_PER_COUNT }
    }

    fn values(&self) -> impl Iterator<Item = u32> {
        let states = if self.counts.is_empty() { self.place.len() as u32 } else { 0 };
        (0..states).chain(self.counts.iter().cloned().flatten())
    }
}

/// In any model.
pub fn of_elements(query: &Query<'_>, target: Element) -> Result<Measured, Error> {
    let (posterior, _) = query.marginals()?;
    let supports = supports(query, &posterior)?;
    let support_of = |element: Element| {
        supports.binary_search_by_key(&element, |support| support.element).ok().map(|position| &supports[position])
    };
    let mut divergences = Divergences::new(probabilities(query, &posterior, &supports));
    let outcomes: Vec<_> = match support_of(target) {
        Some(support) => support.values().zip(divergences.base[support.place.clone()].iter().copied()).collect(),
        None if query.has_gap(target) => {
            return Err(Error::too_large(format!("for `{}` there is {SPREAD}", query.name(target))));
        }
        None => Vec::new(),
    };
    // The tails of a count would each take a query, and add nothing.
    let least = if query.is_count(target.0) { LN_LEAST.exp() } else { NEGLIGIBLE };
    let (values, weights): (Vec<_>, Vec<_>) = outcomes.into_iter().filter(|&(_, p)| p >= least).unzip();
    check_work(query.distribution, &query.name(target), values.len(), supports.iter().map(Support::work).sum())?;
    let is_certain = values.len() <= 1;
    for (&value, &probability) in values.iter().zip(&weights).filter(|_| !is_certain) {
        let case = cases::observing(query, target, &[value.into()]);
        let given = query.with(&case)?;
        let mut given = probabilities(&given, &given.marginals()?.0, &supports);
        divergences.add(probability, &mut given);
    }

    let gaussians = Gaussians::of(query)?;
    let row = |element: Element| {
        let nats = match support_of(element) {
            Some(support) => Ok(divergences.information(support.place.clone())),
            None if is_certain || gaussians.contains(element) => Ok(0.0),
            None if query.is_count(element.0) => Err(SPREAD),
            None => Err(MIXTURE),
        };
        Informant::new(query.name(element), element.0, nats)
    };
    let others = query.all_elements().filter(|&element| element != target && query.has_gap(element));
    Ok(Measured { entropy: entropy(&weights), variables: others.map(row).collect() })
}

/// The components of each hidden count's mixture.
fn mixtures<'a>(query: &Query<'_>, posterior: &'a Posterior) -> Vec<Vec<Vec<&'a CountComponent>>> {
    let mut mixtures = vec![Vec::new(); query.columns.len()];
    for variable in query.variables_with_gaps().filter(|&variable| query.is_count(variable)) {
        mixtures[variable] = vec![Vec::new(); query.elements(variable)];
        for component in &posterior.belief(variable).counts {
            mixtures[variable][component.element].push(component);
        }
    }
    mixtures
}

/// The union of the bulks of a mixture's components, which may lie far apart.
fn bulk(components: &[&CountComponent]) -> Vec<RangeInclusive<u32>> {
    let mut bulks: Vec<_> = components.iter().map(|part| part.distribution.bulk(LN_LEAST)).collect();
    bulks.sort_by_key(|bulk| *bulk.start());
    let mut union: Vec<RangeInclusive<u32>> = Vec::new();
    for bulk in bulks {
        match union.last_mut() {
            Some(last) if bulk.start() <= last.end() => *last = *last.start()..=*last.end().max(bulk.end()),
            _ => union.push(bulk),
        }
    }
    union
}

/// Of each hidden element that can be summed over, in order.
fn supports(query: &Query<'_>, posterior: &Posterior) -> Result<Vec<Support>, Error> {
    let mixtures = mixtures(query, posterior);
    let mut supports = Vec::new();
    let mut end = 0;
    for element @ (variable, index) in query.all_elements().filter(|&element| query.has_gap(element)) {
        let start = end;
        let mut counts = Vec::new();
        if query.is_discrete(variable) {
            end += query.card(variable);
        } else {
            counts = bulk(mixtures[variable].get(index).map_or(&[], Vec::as_slice));
            let length: u64 = counts.iter().map(|stretch| u64::from(stretch.end() - stretch.start()) + 1).sum();
            if length == 0 || length > MOST_COUNTS {
                continue;
            }
            end += length as usize;
        }
        supports.push(Support { element, counts, place: start..end });
    }
    let bytes = (4 * size_of::<f64>() * end + 3 * size_of::<Informant>() * supports.len()) as f64;
    let budget = query.distribution.budget;
    if bytes > budget as f64 {
        return Err(Error::too_large(format!(
            "the information of every element takes {}",
            OverBudget { bytes, budget }
        )));
    }
    Ok(supports)
}

/// The probability of each value of each support, one after another.
fn probabilities(query: &Query<'_>, posterior: &Posterior, supports: &[Support]) -> Vec<f64> {
    let mixtures = mixtures(query, posterior);
    let mut all = Vec::with_capacity(supports.last().map_or(0, |support| support.place.end));
    for support @ Support { element: (variable, index), place, .. } in supports {
        if query.is_discrete(*variable) {
            all.extend_from_slice(&posterior.belief(*variable).probabilities[index * place.len()..][..place.len()]);
            continue;
        }
        let components = mixtures[*variable].get(*index).map_or(&[][..], Vec::as_slice);
        let term = |part: &CountComponent, count: u32| part.weight * part.distribution.ln_probability(count).exp();
        all.extend(support.values().map(|count| components.iter().map(|part| term(part, count)).sum::<f64>()));
        // At a large rate, rounding keeps the probabilities from adding up to 1.
        let total: f64 = all[place.clone()].iter().sum();
        if total > 0.0 {
            all[place.clone()].iter_mut().for_each(|probability| *probability /= total);
        }
    }
    all
}
