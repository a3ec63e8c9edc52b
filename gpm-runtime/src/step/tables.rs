//! The discrete part of a step: contractions forwards to the root, and derivatives back.
//!
//! In plain numbers no entry is above 1, so an underflow errs by under 1e-300. That is nothing beside an entry of the root
//! that is [`SAFE`]. A smaller one, or a zero, is right too if no product can have underflowed, and is harmless if the
//! chain [`mixes`]. Otherwise the step runs again in logarithms, since later evidence may bring any state back.

use gpm_core::step::{Contraction, Finding, Net, ONE, Slot, Span, Table};

use super::answer::put_one;
use super::frame::Mark;
use super::{Answer, Arithmetic, Loop, Planned, Purpose, Step, Stop, each};
use crate::plain::float::{LN_LEAST, exp, ln};

const SAFE: f64 = 1e-250;
/// If no product is below this, none has underflowed.
const NORMAL: f64 = 1e-290;
/// A belief goes back to plain numbers once no possible state is below e to this power.
const LN_SAFE: f64 = -570.0;
/// The rounding of an ln density beyond this shows in the sixth digit of a probability.
const FAR: f64 = 1e10;
/// Where the root's total is in the work.
const TOTAL: usize = 1;
/// The mark before a belief.
const IN_PLAIN_NUMBERS: f64 = 0.0;
const IN_LOGARITHMS: f64 = 1.0;

#[inline(always)]
fn largest(numbers: &[f64]) -> f64 {
    numbers[1..].iter().fold(numbers[0], |top, &number| if number > top { number } else { top })
}

/// The least positive entry, or 1.
#[inline(always)]
fn least_positive(numbers: &[f64]) -> f64 {
    numbers.iter().fold(1.0, |least, &number| if number > 0.0 && number < least { number } else { least })
}

/// Turns logarithms of at most 0 into plain numbers. Says whether one has underflowed.
#[inline(always)]
fn exponentiate(numbers: &mut [f64]) -> bool {
    let mut has_underflowed = false;
    for number in numbers {
        if *number >= LN_LEAST {
            *number = exp(*number);
        } else {
            core::hint::cold_path();
            has_underflowed |= *number > f64::NEG_INFINITY;
            *number = 0.0;
        }
    }
    has_underflowed
}

/// Refuses huge ln densities, of which `top` is the largest, if their rounding could decide between two switches.
#[cold]
fn check_far_densities(ln_densities: &[f64], top: f64) -> Result<(), Stop> {
    if !top.is_finite() {
        return Err(if top < 0.0 { Stop::Impossible } else { Stop::Overflow });
    }
    let is_unclear = |a: f64, b: f64| (a - b).abs() < -LN_LEAST + 16.0 * f64::EPSILON * a.abs();
    let has_rival = |(at, &ln): (usize, &f64)| ln_densities[..at].iter().any(|&other| is_unclear(ln, other));
    if ln_densities.iter().enumerate().any(has_rival) { Err(Stop::Swamped) } else { Ok(()) }
}

/// Whether each state of one step leads to every state of the next with a fair weight. No later evidence can then bring
/// back what has underflowed in a belief.
#[cold]
#[inline(never)]
fn mixes(net: &Net, values: &[f64]) -> bool {
    let plan = net.plan_of(usize::MAX);
    let looks_back = |table: &Table| table.nodes.of(&net.nodes).iter().any(|&node| node >= net.variables.len());
    let mut least = 1.0;
    for contraction in plan.forward.of(&net.contractions) {
        for table in contraction.tables.map(|table| &net.tables[table]).into_iter().filter(|table| looks_back(table)) {
            match table.slot {
                Some(slot) if net.slots[slot].is_computed => return false,
                Some(_) => least *= table.place.of(values).iter().copied().fold(1.0, f64::min),
                None => {}
            }
        }
    }
    let has_old_switches = plan.components.of(&net.components).iter().any(|each| looks_back(&net.tables[each.table]));
    net.plans.len() <= 2 && least >= 1e-60 && !has_old_switches && !looks_back(&net.tables[plan.root])
}

impl<'a, P: Planned<'a>> Step<'a, P> {
    #[inline(always)]
    pub(super) fn is_plain(&self) -> bool {
        self.planned.arithmetic() == Arithmetic::Plain
    }

    #[inline(always)]
    pub(super) fn one(&self) -> f64 {
        if self.is_plain() { 1.0 } else { 0.0 }
    }

    /// A table of the work.
    #[inline(always)]
    pub(super) fn table(&mut self, table: usize) -> &mut [f64] {
        self.planned.net().tables[table].place.of_mut(self.work)
    }

    /// Starts the work with the number 1, and the belief that the last step left.
    #[inline(always)]
    pub(super) fn enter_carried(&mut self) {
        self.work[0] = self.one();
        let carried = self.planned.plan().carried;
        if carried == ONE {
            return;
        }
        let (is_plain, last) = (self.is_plain(), self.last);
        let table = self.table(carried);
        table.copy_from_slice(&last[1..][..table.len()]);
        match (last[0] == IN_PLAIN_NUMBERS, is_plain) {
            (false, true) => self.has_underflowed |= exponentiate(table),
            (true, false) => table.iter_mut().for_each(|entry| *entry = ln(*entry)),
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn enter_finding(&mut self, finding: &Finding) {
        let seen = self.window.of(finding.variable);
        let (is_plain, one) = (self.is_plain(), self.one());
        let weights = self.table(finding.weights);
        if let Some(state) = seen.state() {
            if !finding.is_pinned {
                put_one(weights, state, [if is_plain { 0.0 } else { f64::NEG_INFINITY }, one]);
            }
        } else if seen.mark() == Mark::UNSEEN {
            weights.fill(one);
        } else if is_plain {
            let top = largest(seen.numbers);
            weights.iter_mut().zip(seen.numbers).for_each(|(weight, given)| *weight = given / top);
            self.has_underflowed |= least_positive(seen.numbers) < NORMAL * top;
            self.ln_scale += ln(top);
        } else {
            weights.iter_mut().zip(seen.numbers).for_each(|(weight, &given)| *weight = ln(given));
        }
    }

    /// Takes the largest off a table of ln densities, and brings it into the step's arithmetic. A component without
    /// switches has left its one number in the place of the root's total.
    #[inline(always)]
    pub(super) fn scale_table(&mut self, table: usize) -> Result<(), Stop> {
        let is_plain = self.is_plain();
        let entries = self.ln_table(table);
        let top = largest(entries);
        if !(-FAR..=FAR).contains(&top) {
            if P::IS_UNROLLED {
                return Err(Stop::Interpret);
            }
            check_far_densities(entries, top)?;
        }
        if table != ONE {
            entries.iter_mut().for_each(|entry| *entry -= top);
            if is_plain {
                self.has_underflowed |= exponentiate(entries);
            }
        }
        self.ln_scale += top;
        Ok(())
    }

    /// Where a component writes its ln densities.
    #[inline(always)]
    pub(super) fn ln_table(&mut self, table: usize) -> &mut [f64] {
        if table == ONE { &mut self.work[TOTAL..=TOTAL] } else { self.table(table) }
    }

    /// The slot of a table, unless it is in the work or `Do` has cut it.
    #[inline(always)]
    pub(super) fn slot_of(&self, table: &Table) -> Option<&'a Slot> {
        let slot = table.slot.filter(|_| !self.is_cut(table))?;
        Some(&self.planned.net().slots[slot])
    }

    #[inline(always)]
    pub(super) fn is_cut(&self, table: &Table) -> bool {
        table.child.is_some_and(|child| self.is_set(child))
    }

    /// A contraction on the way forwards, where each slot's table is read once.
    #[inline(always)]
    pub(super) fn multiply(&mut self, contraction: &Contraction) {
        self.take_scale(contraction.tables[1]);
        self.take_scale(contraction.tables[2]);
        // Each arm has loops of its own, whose lengths are constants in unrolled code.
        match self.pinned_state(contraction) {
            Some(state) => self.contract(contraction, Some(state)),
            None => self.contract(contraction, None),
        }
    }

    #[inline(always)]
    fn take_scale(&mut self, table: usize) {
        if let Some(slot) = self.slot_of(&self.planned.net().tables[table]).filter(|slot| !slot.is_plain_as_written()) {
            self.ln_scale += self.values[slot.derived.start];
        }
    }

    // These two are no closures, since one that is not inlined would keep the work out of registers.
    #[inline(always)]
    fn least_in_work(&self, table: usize) -> f64 {
        least_positive(self.planned.net().tables[table].place.of(self.work))
    }

    #[inline(always)]
    fn least_in_slot(&self, table: usize) -> f64 {
        let net = self.planned.net();
        let Some(slot) = net.tables[table].slot else { return 1.0 };
        self.values[net.slots[slot].derived.start + 1]
    }

    /// No product of the step's plain tables is positive and below this.
    #[inline(always)]
    fn least_product(&self) -> f64 {
        let (planned, net) = (self.planned, self.planned.net());
        let mut least = if self.has_underflowed { 0.0 } else { 1.0 };
        least *= self.least_in_work(planned.plan().carried);
        _ = each::<P, { Loop::FINDINGS }>(
            planned,
            #[inline(always)]
            |at| {
                let finding = &net.findings[at];
                if self.window.of(finding.variable).mark() == Mark::PARTLY {
                    least *= self.least_in_work(finding.weights);
                }
                Ok(())
            },
        );
        _ = each::<P, { Loop::COMPONENTS }>(
            planned,
            #[inline(always)]
            |at| {
                least *= self.least_in_work(net.components[at].table);
                Ok(())
            },
        );
        _ = each::<P, { Loop::FORWARD }>(
            planned,
            #[inline(always)]
            |at| {
                let [_, x, y] = net.contractions[at].tables;
                least *= self.least_in_slot(x) * self.least_in_slot(y);
                Ok(())
            },
        );
        least
    }

    /// Whether a variable's marginal is the belief that the step leaves.
    #[inline(always)]
    pub(super) fn is_belief(&self, variable: usize) -> bool {
        let net = self.planned.net();
        let nodes = net.tables[self.planned.plan().root].nodes;
        self.purpose != Purpose::Smoother && self.is_plain() && nodes.len == 1 && net.nodes[nodes.start] == variable
    }

    /// A contraction on the way back. A leaf that is observed needs no derivative.
    #[inline(always)]
    pub(super) fn differentiate(&mut self, contraction: &Contraction) {
        if self.pinned_state(contraction).is_none() {
            self.contract(contraction, None);
        }
    }

    #[inline(always)]
    fn pinned_state(&self, contraction: &Contraction) -> Option<usize> {
        self.window.of(contraction.pin?).state()
    }

    /// Checks the root, leaves it normalised as the next belief, and gives its total, less any part that goes to the ln scale.
    #[inline(always)]
    pub(super) fn normalise_root(&mut self) -> Result<f64, Stop> {
        let net = self.planned.net();
        let root = self.planned.plan().root;
        if root == ONE {
            self.work[TOTAL] = 1.0;
            self.next[..2].copy_from_slice(&[IN_PLAIN_NUMBERS, 1.0]);
            return Ok(1.0);
        }
        let entries = net.tables[root].place.of(self.work);
        if self.planned.arithmetic() != Arithmetic::Plain {
            self.ln_scale += Belief::write(entries, self.next)?;
            return Ok(1.0);
        }
        let total = entries.iter().fold(-0.0, |sum, entry| sum + entry);
        let smallest = entries[1..].iter().fold(entries[0], |least, &entry| if entry < least { entry } else { least });
        if smallest < SAFE && (total == 0.0 || self.least_product() < NORMAL) {
            let is_harmless = total >= 1e-40 && mixes(net, self.values);
            if !is_harmless {
                return Err(Stop::Logarithms);
            }
        }
        let (mark, belief) = self.next[..1 + entries.len()].split_at_mut(1);
        mark[0] = IN_PLAIN_NUMBERS;
        belief.iter_mut().zip(entries).for_each(|(belief, entry)| *belief = entry / total);
        self.work[TOTAL] = total;
        Ok(total)
    }

    #[inline(always)]
    pub(super) fn seed_with_ones(&mut self) {
        let one = self.one();
        self.table(self.planned.plan().seed).fill(one);
    }

    /// The derivative by the root is β over its total, where β is the derivative by the belief that the next step read.
    #[cfg(feature = "std")]
    #[inline(always)]
    pub(super) fn seed_from_later(&mut self, smoothed: &[f64]) {
        let inverse = 1.0 / self.work[TOTAL];
        let seed = self.table(self.planned.plan().seed);
        let betas = &smoothed[..seed.len()];
        seed.iter_mut().zip(betas).for_each(|(seed, beta)| *seed = beta * inverse);
    }

    #[cfg(feature = "std")]
    #[inline(always)]
    pub(super) fn hand_back(&mut self, smoothed: &mut [f64]) {
        let betas = self.table(self.planned.plan().carried_derivative);
        smoothed[..betas.len()].copy_from_slice(betas);
    }

    #[inline(always)]
    fn times(&self, a: f64, b: f64) -> f64 {
        if self.is_plain() { a * b } else { a + b }
    }

    /// Turns a table times the derivative by it into the posterior over its nodes.
    #[inline(always)]
    fn normalise(is_plain: bool, posterior: &mut [f64]) -> Result<(), Stop> {
        if !is_plain {
            let top = largest(posterior);
            posterior.iter_mut().for_each(|entry| *entry = exp(*entry - top));
        }
        let total = posterior.iter().fold(-0.0, |sum, entry| sum + entry);
        posterior.iter_mut().for_each(|entry| *entry /= total);
        if (1e-300..1e300).contains(&total) { Ok(()) } else { Err(Stop::Logarithms) }
    }

    #[inline(always)]
    pub(super) fn answer_finding(&mut self, finding: &Finding, answer: &mut Answer<'_>) -> Result<(), Stop> {
        if self.window.of(finding.variable).is_known() {
            return Ok(());
        }
        let net = self.planned.net();
        let marginal = answer.probabilities(&net.variables[finding.variable]);
        if self.is_belief(finding.variable) {
            marginal.copy_from_slice(&self.next[1..][..marginal.len()]);
            return Ok(());
        }
        let weights = net.tables[finding.weights].place.of(self.work);
        let derivatives = net.tables[finding.derivative].place.of(self.work);
        for ((joint, &weight), &derivative) in marginal.iter_mut().zip(weights).zip(derivatives) {
            *joint = self.times(weight, derivative);
        }
        Self::normalise(self.is_plain(), marginal)
    }

    /// Turns the derivative by a component's table into the posterior over its switches, and gives where that is.
    #[inline(always)]
    pub(super) fn weigh_switches(&mut self, table: usize, derivative: usize) -> Result<Span, Stop> {
        let tables = &self.planned.net().tables;
        if table == ONE {
            self.work[TOTAL] = 1.0;
            return Ok(Span { start: TOTAL, len: 1 });
        }
        let (entries, place) = (tables[table].place, tables[derivative].place);
        for at in 0..place.len {
            self.work[place.start + at] = self.times(self.work[entries.start + at], self.work[place.start + at]);
        }
        Self::normalise(self.is_plain(), place.of_mut(self.work)).map(|()| place)
    }
}

/// The belief over the states that a step leaves: a mark, and then its weights or their logarithms.
pub struct Belief;

impl Belief {
    /// Normalises some ln weights into one, and gives ln of their total.
    pub fn write(ln_weights: &[f64], belief: &mut [f64]) -> Result<f64, Stop> {
        let top = largest(ln_weights);
        if top == f64::NEG_INFINITY {
            return Err(Stop::Impossible);
        }
        let ln_sum = ln(ln_weights.iter().map(|entry| exp(entry - top)).sum());
        let (mark, weights) = belief[..=ln_weights.len()].split_at_mut(1);
        weights.iter_mut().zip(ln_weights).for_each(|(weight, ln)| *weight = (ln - top) - ln_sum);
        mark[0] = IN_LOGARITHMS;
        if weights.iter().all(|&ln| ln >= LN_SAFE || ln == f64::NEG_INFINITY) {
            exponentiate(weights);
            mark[0] = IN_PLAIN_NUMBERS;
        }
        Ok(top + ln_sum)
    }

    /// ln of one entry.
    #[cfg(feature = "std")]
    pub fn ln_weight(belief: &[f64], entry: usize) -> f64 {
        if belief[0] == IN_PLAIN_NUMBERS { ln(belief[1 + entry]) } else { belief[1 + entry] }
    }
}
