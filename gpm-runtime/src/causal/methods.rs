//! The methods that every model has as its own, so that they need no import.

/// Expands to the methods, inside the `impl` of a [`Model`](crate::Model).
#[doc(hidden)]
#[macro_export]
macro_rules! __causal_queries {
    ($evidence:ty, $state:ty, $params:ty) => {
        /// Given what was `seen`, the marginals that there would have been under the `Do`s and the givens of `other`.
        ///
        /// # Errors
        /// As `marginals`, if `other` has a plain observation, or if the model does not fix the answer. That is so where a
        /// table leaves a variable to chance both under the parents that it had and under those that it would have had.
        #[inline]
        #[doc(alias = "what_if")]
        pub fn counterfactual(
            &self,
            seen: &$evidence,
            other: &$evidence,
        ) -> ::core::result::Result<<Self as $crate::Model>::Marginals, $crate::Error> {
            $crate::Worlds::counterfactual(self, seen, other)
        }

        /// Starts a question about several worlds from the actual one, in which this was `seen`.
        #[inline]
        pub fn worlds(&self, seen: &$evidence) -> $crate::Worlds<Self> {
            $crate::Worlds::new(self, seen)
        }

        /// Estimates from a table what would happen to `outcome` if `cause` were set. It reads the model's graph and types,
        /// and none of its values.
        ///
        /// # Errors
        /// If the graph or the table does not identify the effect. See `Graph::effect`.
        #[inline]
        pub fn effect(
            &self,
            cause: impl ::core::convert::AsRef<str>,
            outcome: impl ::core::convert::AsRef<str>,
            table: &$crate::Dataset,
        ) -> ::core::result::Result<$crate::Effect, $crate::Error> {
            $crate::Graph::effect($crate::Network::structure($crate::Model::network(self)), cause, outcome, table)
        }
    };
}
