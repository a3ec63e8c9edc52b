//! The methods that every model has as its own, so that they need no import, and the same on a solver.

use super::best::BestStates;
use super::impact::Impact;
use super::information::Information;
use super::inquiry::{Inquiry, TargetState};
use super::sensitivity::Sensitivity;
use crate::Error;
use crate::network::Model;
use crate::network::model::VariableOf;
use crate::network::solver::Solver;

/// Expands to the methods, inside the `impl` of a [`Model`](crate::Model).
#[doc(hidden)]
#[macro_export]
macro_rules! __explanations {
    ($evidence:ty, $state:ty, $params:ty) => {
        /// The possible states, the most probable first. Each is found only when it is asked for.
        ///
        /// # Errors
        /// As `map`.
        #[doc(alias = "k_best", alias = "n_best", alias = "list_viterbi")]
        #[inline]
        pub fn best_states(&self, seen: &$evidence) -> ::core::result::Result<$crate::BestStates<Self>, $crate::Error> {
            $crate::Solver::best_states(&mut $crate::Solver::lazy(self), seen)
        }

        /// The derivative of P(target = state | evidence) by every table entry, and the changes that would move it.
        ///
        /// # Errors
        /// As `marginals`, or if the target is unknown, is not discrete or lacks this state.
        #[inline]
        pub fn sensitivity(
            &self,
            target: impl $crate::VariableOf<Self>,
            state: impl $crate::TargetState,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Sensitivity, $crate::Error> {
            $crate::Solver::sensitivity(&mut $crate::Solver::lazy(self), target, state, seen)
        }

        /// The mutual information of the target with each unobserved variable, given the evidence: what to test next.
        ///
        /// # Errors
        /// As `marginals`, or if the target is unknown, or is real and its posterior is not Gaussian.
        #[doc(alias = "mutual_information", alias = "entropy")]
        #[inline]
        pub fn information(
            &self,
            target: impl $crate::VariableOf<Self>,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Information, $crate::Error> {
            $crate::Solver::information(&mut $crate::Solver::lazy(self), target, seen)
        }

        /// How much each finding moved the target: its posterior without that finding, and with that finding alone.
        ///
        /// # Errors
        /// As `marginals`, or if the target is unknown, or the findings are too many to take back one at a time.
        #[doc(alias = "evidence_impact", alias = "leave_one_out")]
        #[inline]
        pub fn impact(
            &self,
            target: impl $crate::VariableOf<Self>,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Impact, $crate::Error> {
            $crate::Solver::impact(&mut $crate::Solver::lazy(self), target, seen)
        }
    };
}

impl<M: Model> Solver<M> {
    /// See [`Network::best_states`](crate::Network::best_states).
    pub fn best_states(&mut self, seen: &M::Evidence) -> Result<BestStates<M>, Error> {
        let (network, engine) = self.network_and_engine();
        BestStates::new(network, engine, M::findings(seen))
    }

    /// See [`Network::sensitivity`](crate::Network::sensitivity).
    pub fn sensitivity(
        &mut self,
        target: impl VariableOf<M>,
        state: impl TargetState,
        seen: &M::Evidence,
    ) -> Result<Sensitivity, Error> {
        let (network, engine) = self.network_and_engine();
        let inquiry = Inquiry::new(network, target.element(network.schema())?, M::findings(seen))?;
        Sensitivity::new(inquiry, engine, &state)
    }

    /// See [`Network::information`](crate::Network::information).
    pub fn information(&mut self, target: impl VariableOf<M>, seen: &M::Evidence) -> Result<Information, Error> {
        let (network, engine) = self.network_and_engine();
        Information::new(Inquiry::new(network, target.element(network.schema())?, M::findings(seen))?, engine)
    }

    /// See [`Network::impact`](crate::Network::impact).
    pub fn impact(&mut self, target: impl VariableOf<M>, seen: &M::Evidence) -> Result<Impact, Error> {
        let (network, engine) = self.network_and_engine();
        Impact::new(Inquiry::new(network, target.element(network.schema())?, M::findings(seen))?, engine)
    }
}
