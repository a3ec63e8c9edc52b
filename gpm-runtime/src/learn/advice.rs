//! Which other methods could learn a model that the chosen one cannot.

use super::Estimator;
use super::e_step::{Pass, Side};
use super::problem::Problem;
use crate::Error;
use crate::infer::Distribution;

/// Gives an `Intractable` the methods that would serve. Any other error stays as it is.
pub fn advise(error: Error, problem: &Problem<'_>, at: &Distribution) -> Error {
    if !error.lacks_advice() {
        return error;
    }
    if problem.settings.estimator == Estimator::MaxMargin {
        return error.with_advice(
            "`MaxMargin` needs an exact `map`, which on a wide grid needs two states and pairs that attract, as `Potts` \
             does; or learn with `method(Pcd::default())` or `PseudoLikelihood`",
        );
    }
    let unknowns = &problem.unknowns;
    let learns_tables_of_cliques = unknowns.cliques.contains(&true) && problem.are_tables(&unknowns.cliques);
    let has_gaps = problem.has_gaps_in_cliques();
    if let Some(tables) = &problem.data.tables {
        let nothing = vec![false; unknowns.slots.len()];
        let fails = |side| tables.expect(at, Pass::new(side, Estimator::Exact, &nothing)).is_err();
        // Other methods spare Z and the gaps in cliques, but not the gaps in conditionals.
        match (fails(Side::Data), fails(Side::Model)) {
            (true, _) if !has_gaps || !learns_tables_of_cliques => return error,
            (false, false) => {}
            _ if has_gaps => {
                return error
                    .with_advice("Learn with `method(Pcd::default())` or `Cd`, which draw the gaps and do not need Z");
            }
            _ if learns_tables_of_cliques => {
                return error.with_advice(
                    "Learn with `method(Pcd::default())`, `Cd` or `PseudoLikelihood`, which do not need Z",
                );
            }
            _ => {}
        }
    }
    let has_coupled_densities = !problem.are_tables(&problem.coupled());
    error.with_advice(if !are_fields(problem, at) {
        "No approximate method learns this model; learn from smaller cases"
    } else if !learns_tables_of_cliques || has_coupled_densities {
        "Learn with `method(LoopyBp::default())`, which approximates the expectations"
    } else if has_gaps {
        "Learn with `method(Pcd::default())`, `Cd` or `LoopyBp`, which do not need Z"
    } else if is_cut(problem) {
        "Learn with `method(Pcd::default())`, `Cd`, `PseudoLikelihood`, `LoopyBp` or `MaxMargin`, which do not need Z"
    } else {
        "Learn with `method(Pcd::default())`, `Cd`, `PseudoLikelihood` or `LoopyBp`, which do not need Z"
    })
}

/// The refusal of a sampled method, whose steps can move tables but no density.
pub fn densities_under_gaps(problem: &Problem<'_>, at: &Distribution) -> Error {
    let or_loopy = if are_fields(problem, at) { "use `LoopyBp`, or " } else { "" };
    Error::unsupported(format!(
        "`Cd` and `Pcd` cannot learn conditionals of reals or counts below gaps in cliques; {or_loopy}freeze them with `only`"
    ))
}

/// Whether a field's best state is a minimum cut at any weights: it has two states, and only smoothing cliques join them.
fn is_cut(problem: &Problem<'_>) -> bool {
    let model = problem.model;
    model.slots.iter().filter(|slot| slot.is_clique()).all(|slot| match slot.layout.shape().cards {
        [2] => true,
        [2, 2] => slot.layout.family.is_smoothing(),
        _ => false,
    })
}

fn are_fields(problem: &Problem<'_>, at: &Distribution) -> bool {
    problem.data.cases.as_ref().is_some_and(|cases| cases.are_fields(at))
}
