//! Max-margin training: the structured support vector machine, with margins that grow with the loss. It minimises
//!
//! ```text
//! F(w) = Σ l2 · w² + Σ over cases of weight · max over ŷ of [Δ(y, ŷ) + score(ŷ) - score(y)]
//! ```
//!
//! where y are a case's labels, a score is the ln of the product of the factors, and Δ is a weighted count of the wrong
//! labels. `hinge` finds each maximum by `map`, which gives a plane below F. From such planes `bundle` minimises F or, with
//! sparse inputs, `frank_wolfe` does. `dual` solves the quadratic programs of both.
//!
//! Tsochantaridis, Joachims, Hofmann and Altun (2005), "Large margin methods for structured and interdependent output
//! variables"; Szummer, Kohli and Hoiem (2008), "Learning CRFs using graph cuts".

mod bundle;
mod dual;
mod frank_wolfe;
mod hinge;
mod loss;
mod planes;

use bundle::Bundle;
use frank_wolfe::FrankWolfe;
use hinge::{Grouping, Hinge};
pub use loss::MaxMargin;
use planes::Minimiser;

use super::gradient::coordinates::Coordinates;
use super::problem::Problem;
use super::trainer::{Candidate, Limits, Trainer};
use crate::Error;
use crate::support::parallel;

/// The strength of `l2` where the user gives none. It is the usual ½ |w|² with C = 1.
const USUAL_L2: f64 = 0.5;

impl Trainer<'_> {
    /// Learns the conditionals by EM, and then the cliques by their margins.
    pub fn widen_margins(&mut self, candidate: &mut Candidate, limits: Limits) -> Result<(), Error> {
        let problem = self.problem;
        check(problem)?;
        let are_conditionals_learned = self.learn_conditionals(candidate, limits)?;

        let coordinates = Coordinates::new(problem, &candidate.distribution, &problem.unknowns.cliques)?;
        let l2 = strengths(problem, &coordinates)?;
        let is_sparse = coordinates.spans.iter().any(|span| problem.model.has_sparse_inputs(span.slot));
        let hinge = Hinge::new(problem, &coordinates, if is_sparse { Grouping::EachCase } else { Grouping::Few })?;
        let first = hinge.evaluate(&coordinates.point())?;
        let mut minimiser: Box<dyn Minimiser> = if is_sparse {
            let random = parallel::stream(problem.settings.seed, candidate.restart);
            Box::new(FrankWolfe::new(first, l2, coordinates.bounded(), random)?)
        } else {
            Box::new(Bundle::new(first, l2, coordinates.bounded())?)
        };
        let iterations_before = candidate.iterations;
        loop {
            let may_go_on = self.record(candidate, -minimiser.bracket().least, limits);
            let trial = minimiser.propose(limits.tolerance);
            let Some(trial) = trial.filter(|_| may_go_on) else { break };
            minimiser.take(hinge.evaluate(&trial)?)?;
            candidate.iterations += 1;
        }

        if candidate.iterations > iterations_before {
            candidate.distribution = coordinates.distribution(&minimiser.bracket().best)?;
        }
        candidate.converged = are_conditionals_learned && minimiser.bracket().is_within(limits.tolerance);
        candidate.likelihood = None;
        Ok(())
    }

    /// The labels have no gaps, so the cliques have no bearing on these. Returns whether EM converged.
    fn learn_conditionals(&mut self, candidate: &mut Candidate, limits: Limits) -> Result<bool, Error> {
        let conditionals = &self.problem.unknowns.conditionals;
        if !conditionals.contains(&true) {
            return Ok(true);
        }
        // The tolerance of a duality gap is far too wide for the gain of one step.
        let limits = Limits { tolerance: limits.tolerance.min(1e-11), ..limits };
        let mut counted = Candidate::new(candidate.restart, candidate.distribution.clone());
        self.improve_conditionals(&mut counted, limits, conditionals)?;
        candidate.distribution = counted.distribution;
        candidate.report = counted.report;
        Ok(counted.converged)
    }
}

/// Refuses a problem that has no margins to widen.
fn check(problem: &Problem<'_>) -> Result<(), Error> {
    let model = problem.model;
    let cliques = &problem.unknowns.cliques;
    if !cliques.contains(&true) {
        return Err(Error::unsupported("`MaxMargin` learns cliques, and this model has none to learn"));
    }
    if (0..cliques.len()).any(|slot| cliques[slot] && problem.unknowns.slots[slot].l1 > 0.0) {
        return Err(Error::unsupported("`MaxMargin` takes no `l1`; use `l2`"));
    }
    for label in loss::labels(model) {
        let name = model.ir().name_of(label);
        if model.variables[label].card == 0 {
            return Err(Error::unsupported(format!(
                "`MaxMargin` counts wrong labels, so the variables of cliques must be discrete or given, and `{name}` is neither"
            )));
        }
        if problem.summary.variables[label].has_gaps {
            return Err(Error::unsupported(format!(
                "`MaxMargin` needs every variable of a clique observed in every case, and `{name}` has gaps; use `Cd` or `Pcd`"
            )));
        }
    }
    Ok(())
}

/// The strength of `l2` on each coordinate. Without one, the weights could grow for ever, and the gap would never close.
fn strengths(problem: &Problem<'_>, coordinates: &Coordinates<'_>) -> Result<Vec<f64>, Error> {
    let mut strengths = Vec::new();
    for span in &coordinates.spans {
        let name = &*problem.model.ir().slots[span.slot].name;
        let is_chosen =
            problem.settings.l2.iter().any(|(factor, _)| factor.as_ref().is_none_or(|factor| factor == name));
        let l2 = if is_chosen { problem.unknowns.slots[span.slot].l2 } else { USUAL_L2 };
        if l2 == 0.0 {
            return Err(Error::setting(format!("`MaxMargin` needs an `l2` above 0, and that of `{name}` is 0")));
        }
        strengths.resize(span.range.end, l2);
    }
    Ok(strengths)
}
