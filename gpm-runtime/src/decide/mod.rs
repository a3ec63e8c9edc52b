//! Influence diagrams: the policies that maximise expected utility.
//!
//! `grounding` turns a model and its evidence into plain tables. `induction` solves each decision that can be solved on its
//! own, which with perfect recall is all of them, and `search` takes the rest.

mod diagram;
mod expectation;
mod first_moves;
mod following;
mod grounding;
mod induction;
mod information;
mod meter;
mod order;
mod policy;
mod posterior;
mod potential;
mod reduction;
mod search;
mod strategy;

pub use first_moves::{FirstMove, FirstMoves};
pub use following::marginals_following;
pub use policy::{Policy, PolicyRow};
pub use strategy::{Strategy, action_of};

use crate::Error;
use crate::evidence::{Evidence, Findings};
use crate::network::Network;
use crate::network::model::{Model, VariableOf};

/// See `decide`.
pub fn decide(network: &Network, seen: Findings<'_>) -> Result<Strategy, Error> {
    Strategy::new(network, seen)
}

/// See `value_of_information`.
pub fn value_of_information<M: Model>(
    model: &M,
    variable: impl VariableOf<M>,
    before: impl VariableOf<M>,
    seen: &M::Evidence,
) -> Result<f64, Error> {
    let network = model.network();
    let variable = variable.element(network.schema())?;
    let before = before.element(network.schema())?;
    information::value_of_seeing(network, &variable, &before, M::findings(seen))
}

impl Network {
    /// The policies that give the highest expected utility, for the decisions that the evidence leaves open.
    ///
    /// ```
    /// let mut builder = gpm::Network::builder();
    /// builder.boolean("rain").table("rain", &[], [0.7, 0.3]);
    /// builder.decision("umbrella", ["leave", "take"]);
    /// builder.utility("comfort", &["rain", "umbrella"], [100.0, 80.0, 0.0, 70.0]);
    /// let network = builder.build()?;
    /// let plan = network.decide(&network.evidence([])?)?;
    /// assert_eq!(plan.policy("umbrella")?.action([])?, "take");
    /// assert!((plan.expected_utility - 77.0).abs() < 1e-12);
    /// # Ok::<(), gpm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model has no utility, the evidence is impossible or is about something that comes after an open decision, or
    /// the exact answer is out of reach.
    #[doc(alias = "influence_diagram", alias = "LIMID", alias = "maximum_expected_utility")]
    pub fn decide(&self, seen: &Evidence) -> Result<Strategy, Error> {
        decide(self, seen.findings())
    }

    /// How much the best expected utility rises if a variable is seen `before` a decision. With perfect recall, the later
    /// decisions see it too.
    ///
    /// # Errors
    /// As [`decide`](Self::decide), or if the variable is not discrete or comes after the decision.
    #[doc(alias = "EVPI", alias = "VPI")]
    pub fn value_of_information(
        &self,
        variable: impl VariableOf<Self>,
        before: impl VariableOf<Self>,
        seen: &Evidence,
    ) -> Result<f64, Error> {
        value_of_information(self, variable, before, seen)
    }
}
