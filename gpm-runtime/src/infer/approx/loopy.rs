//! Loopy belief propagation as a [`Method`]. On a factor graph, tables take turns, forwards and then backwards.

use super::advice::Asking;
use super::energies::{found, label_elements};
use super::messages::Messages;
use super::{Approximate, MarginalMethod, Method, impossible, is_cut, ln_score_given, needs};
use crate::Error;
use crate::answers::{Marginals, State};
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::conditioned::{Conditioned, Form, TableQuery};
use crate::infer::sample::tables::conditionals::Blankets;
use crate::kernels::pairwise::{Footprint, belief_propagation};
use crate::kernels::propagation::{Convergence, LoopyBp};
use crate::math::{larger, ln_add_exp};
use crate::plain::{Best, Sealed, argmax};

impl Sealed for LoopyBp {}

impl Method for LoopyBp {
    type Quality = Convergence;
    type Needs = needs::AnyModel;

    fn map(&self, given: &Conditioned<'_>) -> Result<(Best<State>, Convergence), Error> {
        given.in_best_form(
            Asking::Map,
            |query| query.has_wide_factor_in_plates() || query.maximised_sites().is_err(),
            |form| match form {
                Form::Tables(tables @ TableQuery { distribution, seen, .. }) => {
                    let (mut messages, report) = self.propagate(distribution, seen, larger)?;
                    let cells = &mut messages.decode()[..distribution.schema().variables()];
                    // The messages maximise over a noisy chain's helpers too, which the score sums out.
                    if distribution.model.ground().has_helpers() {
                        climb(distribution, seen, cells);
                    }
                    let ln_score = found("LoopyBp", ln_score_given(distribution, seen, cells))? + tables.ln_scale();
                    Ok((Best { state: tables.best_state(cells)?, ln_score }, report))
                }
                Form::Elements(query) => label_elements("LoopyBp", query, Footprint::of_messages, |field, _| {
                    belief_propagation::labels(field, self)
                }),
            },
        )
    }
}

impl MarginalMethod for LoopyBp {
    fn marginals(&self, given: &Conditioned<'_>) -> Result<Approximate<Marginals, Convergence>, Error> {
        let (answer, report) = given.in_best_form(
            Asking::Marginals,
            |query| query.has_wide_factor_in_plates() || query.marginal_sites().is_err(),
            |form| match form {
                Form::Tables(tables) => {
                    let mut probabilities = vec![0.0; tables.distribution.schema().total_states()];
                    let (ln_score, report) = self.on_tables(tables.distribution, tables.seen, &mut probabilities)?;
                    Ok((tables.marginals(&probabilities, ln_score + tables.ln_scale())?, report))
                }
                Form::Elements(query) => {
                    let (posterior, report) = query.loopy_marginals(self)?;
                    let ln_score = report.bethe_ln_z.expect("sums have it");
                    Ok((Marginals::of_posterior(query.distribution.schema(), posterior, ln_score), report))
                }
            },
        )?;
        let bethe_ln_z = Some(answer.ln_score());
        Ok(Approximate { answer, quality: Convergence { bethe_ln_z, ..report }, estimated_ln_score: bethe_ln_z })
    }
}

impl LoopyBp {
    /// Writes the marginals, and gives the Bethe estimate of the ln score.
    pub(crate) fn on_tables(
        &self,
        distribution: &Distribution,
        seen: Findings<'_>,
        marginals: &mut [f64],
    ) -> Result<(f64, Convergence), Error> {
        let (mut messages, report) = self.propagate(distribution, seen, ln_add_exp)?;
        let bethe_ln_z = messages.bethe(marginals).ok_or_else(|| impossible(distribution, seen))?;
        Ok((bethe_ln_z, report))
    }

    pub(crate) fn propagate<'a>(
        &self,
        distribution: &'a Distribution,
        seen: Findings<'_>,
        add: fn(f64, f64) -> f64,
    ) -> Result<(Messages<'a>, Convergence), Error> {
        let mut messages = Messages::new(distribution, seen, add);
        let report = self.iterate(|iteration, damping| {
            let count = messages.tables();
            let mut turns = (0..count).map(|turn| if iteration % 2 == 1 { count - 1 - turn } else { turn });
            let residual =
                turns.try_fold(0.0, |residual, node| Some(larger(residual, messages.update(node, damping)?)));
            messages.add_up();
            residual.ok_or_else(|| impossible(distribution, seen))
        })?;
        Ok((messages, report))
    }
}

/// Iterated conditional modes (Besag, 1986): gives each variable its best state given the others, until none gains.
fn climb(distribution: &Distribution, seen: Findings<'_>, states: &mut [usize]) {
    /// A smaller gain may be only rounding, which could go round in circles.
    const LEAST_GAIN: f64 = 1e-12;
    let blankets = Blankets::new(&distribution.model, |factor| !is_cut(factor, seen));
    let mut ln_weights = Vec::new();
    let mut has_moved = true;
    while std::mem::take(&mut has_moved) {
        for variable in (0..states.len()).filter(|&variable| seen.cells[variable].state().is_none()) {
            blankets.ln_weights(distribution, variable, states, |_, ln_weight| ln_weight, &mut ln_weights);
            ln_weights.iter_mut().enumerate().for_each(|(state, sum)| *sum += seen.ln_weight(variable, state));
            let best = argmax(&ln_weights);
            if ln_weights[best] - ln_weights[states[variable]] > LEAST_GAIN * (1.0 + ln_weights[best].abs()) {
                states[variable] = best;
                has_moved = true;
            }
        }
    }
}
