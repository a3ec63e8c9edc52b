//! The queries that every model has as its own methods, so that they need no import.

/// Expands to the methods, inside the `impl` of a [`Model`](crate::Model).
#[doc(hidden)]
#[macro_export]
macro_rules! __queries {
    ($evidence:ty, $marginals:ty, $state:ty, $partial:ty) => {
        /// Plans ahead, and returns a solver that answers queries on reused buffers, also many cases at once.
        ///
        /// # Errors
        /// If a closure of the declaration gave values that are not valid.
        #[inline]
        pub fn solver(&self) -> ::core::result::Result<$crate::Solver<Self>, $crate::Error> {
            $crate::Solver::new(self)
        }

        /// The exact posterior of every variable.
        ///
        /// # Errors
        /// If the evidence is impossible or not valid, or the answer is out of reach.
        #[inline]
        pub fn marginals(&self, seen: &$evidence) -> ::core::result::Result<$marginals, $crate::Error> {
            $crate::Solver::marginals_once(self, seen)
        }

        /// The exact posterior over a few variables together, with its axes in the order given.
        ///
        /// # Errors
        /// As `marginals`, or if a variable is unknown or repeated.
        #[inline]
        pub fn joint(
            &self,
            variables: impl ::core::iter::IntoIterator<Item: $crate::VariableOf<Self>>,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Factor, $crate::Error> {
            $crate::Solver::lazy(self).joint(variables, seen)
        }

        /// The most probable joint state.
        ///
        /// # Errors
        /// As `marginals`.
        #[inline]
        pub fn map(&self, seen: &$evidence) -> ::core::result::Result<$crate::Best<$state>, $crate::Error> {
            $crate::Solver::lazy(self).map(seen)
        }

        /// The most probable state of these variables, with all others summed out.
        ///
        /// # Errors
        /// As `joint`.
        #[inline]
        pub fn map_over(
            &self,
            variables: impl ::core::iter::IntoIterator<Item: $crate::VariableOf<Self>>,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Best<$partial>, $crate::Error> {
            $crate::Solver::lazy(self).map_over(variables, seen)
        }

        /// An exact draw from the posterior.
        ///
        /// # Errors
        /// As `marginals`.
        #[inline]
        pub fn sample(
            &self,
            seen: &$evidence,
            rng: &mut (impl $crate::rand::Rng + ?::core::marker::Sized),
        ) -> ::core::result::Result<$state, $crate::Error> {
            $crate::Solver::lazy(self).sample(seen, rng)
        }

        /// ln of the product of all factors at a state: minus its energy. Always cheap.
        ///
        /// # Errors
        /// If the state does not fit the model.
        #[inline]
        pub fn ln_score(&self, state: &$state) -> ::core::result::Result<f64, $crate::Error> {
            $crate::Solver::lazy(self).ln_score(state)
        }

        /// ln P(state | its givens).
        ///
        /// # Errors
        /// As `ln_score`, or if Z is out of reach.
        #[inline]
        pub fn ln_prob(&self, state: &$state) -> ::core::result::Result<f64, $crate::Error> {
            $crate::Solver::lazy(self).ln_prob(state)
        }

        /// ln P(evidence | givens, interventions), which is -∞ for impossible evidence.
        ///
        /// # Errors
        /// If the evidence is not valid, or the answer or Z is out of reach.
        #[inline]
        pub fn ln_evidence(&self, seen: &$evidence) -> ::core::result::Result<f64, $crate::Error> {
            $crate::Solver::lazy(self).ln_evidence(seen)
        }

        /// ln Z, the sum of the cliques' product. Of the evidence, only givens and interventions matter.
        ///
        /// # Errors
        /// If the evidence is not valid, or Z is zero or out of reach.
        #[inline]
        pub fn ln_partition(&self, seen: &$evidence) -> ::core::result::Result<f64, $crate::Error> {
            $crate::Solver::lazy(self).ln_partition(seen)
        }
    };
}
