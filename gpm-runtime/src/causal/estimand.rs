//! The formula of an effect, or the reason why it has none.

use std::fmt;

use gpm_core::causal::{CausalQuestion, Derivation, Identified, Witness};
use gpm_core::factorization::Notation;

use super::graph::CausalGraph;

/// An effect in terms of the observed variables. `Display` prints its `text`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[doc(alias = "formula")]
pub struct Estimand {
    /// `Pr(y|do(x)) = ∑_z Pr(y|x,z) Pr(z)`. A ∑ reaches to the end, or to the bracket round it.
    pub text: String,
    /// The same in LaTeX, for math mode with `amsmath`.
    pub latex: String,
    /// How it was found.
    pub identification: Identification,
    /// The variables that it reads.
    pub variables: Vec<String>,
}

/// How an effect was identified.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Identification {
    /// No path leads from the causes to the outcomes, so setting them changes nothing.
    NoEffect,
    /// By adjusting for these variables, which may be none.
    Adjustment(Vec<String>),
    /// By the front door, through these mediators.
    FrontDoor(Vec<String>),
    /// By the ID algorithm of Tian, Shpitser and Pearl.
    General,
}

impl Estimand {
    pub(super) fn of(graph: &CausalGraph, identified: &Identified) -> Self {
        let name = |variable| graph.name(variable);
        Self {
            text: identified.write(Notation::Text, &name),
            latex: identified.write(Notation::Latex, &name),
            identification: match &identified.derivation {
                Derivation::NoEffect => Identification::NoEffect,
                Derivation::Adjustment(set) => Identification::Adjustment(graph.names(set)),
                Derivation::FrontDoor(set) => Identification::FrontDoor(graph.names(set)),
                Derivation::General => Identification::General,
            },
            variables: graph.names(&identified.formula.all_variables()),
        }
    }
}

impl fmt::Display for Estimand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Shpitser and Pearl's proof that an effect is not identifiable. `Display` says why, and what would help.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Hedge {
    /// Observed variables that hidden causes connect. Some are causes, and all lead to the `affected`.
    pub variables: Vec<String>,
    /// Those of them that the outcomes still depend on once the causes are set.
    pub affected: Vec<String>,
    /// From a cause to one of the `affected`, by arrows out of hidden variables.
    pub confounding_path: Vec<String>,
    /// From that cause to an outcome, along the arrows.
    pub causal_path: Vec<String>,
    /// Hidden variables, any one of which would make the effect identifiable if it were measured. Up to 32 are tried.
    pub remedies: Vec<String>,
    description: String,
}

impl Hedge {
    pub(super) fn of(graph: &CausalGraph, question: &CausalQuestion, witness: &Witness) -> Self {
        let name = |variable| graph.name(variable);
        let reason = witness.reason(&graph.diagram, &name);
        let advice = witness.advice(&graph.diagram, &name);
        Self {
            variables: graph.names(&witness.hedge),
            affected: graph.names(&witness.affected),
            confounding_path: graph.names(&witness.confounding_path),
            causal_path: graph.names(&witness.causal_path),
            remedies: graph.names(&witness.remedies),
            description: format!("{} is not identifiable: {reason}; {advice}", question.subject(&name)),
        }
    }
}

impl fmt::Display for Hedge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}
