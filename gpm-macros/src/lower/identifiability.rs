//! Proves `assert identifiable(..)` in a model without plates.

use gpm_core::causal::{CausalDiagram, CausalQuestion, Verdict};
use gpm_core::factorization::Notation;
use gpm_core::ir::Model;
use gpm_core::plates::Refutation;

/// The question's sets and the hidden variables do not overlap, and no cause is in a clique.
pub fn prove(model: &Model, diagram: &CausalDiagram, question: &CausalQuestion, holds: bool) -> Result<(), Refutation> {
    let name = |variable| model.name_of(variable).to_owned();
    let subject = question.subject(&name);
    match (diagram.verdict(question), holds) {
        (Verdict::Identifiable, true) | (Verdict::Confounded(_), false) => Ok(()),
        (Verdict::Undecided(hidden), _) => Err(Refutation::hidden_in_clique(&name(hidden))),
        (Verdict::Confounded(witness), true) => Err(Refutation {
            message: format!("{subject} is not identifiable: {}", witness.reason(diagram, &name)),
            help: witness.advice(diagram, &name),
        }),
        (Verdict::Identifiable, false) => {
            let formulas = diagram.identify(question, 1).unwrap_or_default();
            let formula = formulas.first().map(|found| format!(": {}", found.write(Notation::Text, &name)));
            let message = format!("{subject} is identifiable{}", formula.unwrap_or_default());
            Err(Refutation { message, help: "name the variables that are `hidden(..)`, or remove the `!`".to_owned() })
        }
    }
}
