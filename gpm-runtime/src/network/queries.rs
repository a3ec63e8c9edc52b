//! The queries that every model has as its own methods, so that they need no import.
//!
//! The solver's methods are called by their paths, since a trait in the user's scope could take a method call.

/// Expands to the methods, inside the `impl` of a [`Model`](crate::Model).
///
/// The needs of an approximate method must have each trait `$serves`, and must not be among `$refusals`.
#[doc(hidden)]
#[macro_export]
macro_rules! __queries {
    ($evidence:ty, $marginals:ty, $state:ty, $partial:ty, $params:ty, [$($serves:ident),*], $refusals:expr) => {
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

        /// The exact posterior over a few discrete variables together, with its axes in the order given.
        ///
        /// # Errors
        /// As `marginals`, or if a variable is unknown or repeated.
        #[inline]
        pub fn joint(
            &self,
            variables: impl ::core::iter::IntoIterator<Item: $crate::VariableOf<Self>>,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Factor, $crate::Error> {
            $crate::Solver::joint(&mut $crate::Solver::lazy(self), variables, seen)
        }

        /// The exact posterior mean and covariance of a few real variables together, their coordinates in the order given.
        ///
        /// # Errors
        /// As `joint`, or if a variable is discrete or has a gap under a family that is not Gaussian.
        #[inline]
        pub fn joint_moments(
            &self,
            variables: impl ::core::iter::IntoIterator<Item: $crate::VariableOf<Self>>,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::MeanAndCov, $crate::Error> {
            $crate::Solver::joint_moments(&mut $crate::Solver::lazy(self), variables, seen)
        }

        /// The most probable states and counts. Hidden reals are integrated out of the choice, then set to their means.
        ///
        /// # Errors
        /// As `marginals`.
        #[inline]
        pub fn map(&self, seen: &$evidence) -> ::core::result::Result<$crate::Best<$state>, $crate::Error> {
            $crate::Solver::map(&mut $crate::Solver::lazy(self), seen)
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
            $crate::Solver::map_over(&mut $crate::Solver::lazy(self), variables, seen)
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
            $crate::Solver::sample(&mut $crate::Solver::lazy(self), seen, rng)
        }

        /// ln of the product of all factors at a state: minus its energy. Always cheap.
        ///
        /// # Errors
        /// If the state does not fit the model.
        #[inline]
        pub fn ln_score(&self, state: &$state) -> ::core::result::Result<f64, $crate::Error> {
            $crate::Solver::ln_score(&$crate::Solver::lazy(self), state)
        }

        /// ln P(state | its givens).
        ///
        /// # Errors
        /// As `ln_score`, or if Z is out of reach.
        #[inline]
        pub fn ln_prob(&self, state: &$state) -> ::core::result::Result<f64, $crate::Error> {
            $crate::Solver::ln_prob(&mut $crate::Solver::lazy(self), state)
        }

        /// ln P(evidence | givens, interventions), which is -∞ for impossible evidence.
        ///
        /// # Errors
        /// If the evidence is not valid, or the answer or Z is out of reach.
        #[inline]
        pub fn ln_evidence(&self, seen: &$evidence) -> ::core::result::Result<f64, $crate::Error> {
            $crate::Solver::ln_evidence(&mut $crate::Solver::lazy(self), seen)
        }

        /// ln Z, the sum of the cliques' product. Of the evidence, only givens and interventions matter.
        ///
        /// # Errors
        /// If the evidence is not valid, or Z is zero or out of reach.
        #[inline]
        pub fn ln_partition(&self, seen: &$evidence) -> ::core::result::Result<f64, $crate::Error> {
            $crate::Solver::ln_partition(&mut $crate::Solver::lazy(self), seen)
        }

        /// How an exact query would be answered: the schedule and the kernels of each part of the model, their cost, and why
        /// the faster schedules declined.
        ///
        /// # Errors
        /// If the evidence is not valid, or the answer is out of reach.
        #[inline]
        pub fn query_plan(
            &self,
            question: $crate::Question,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::QueryPlan, $crate::Error> {
            $crate::Solver::query_plan(&mut $crate::Solver::lazy(self), question, seen)
        }

        /// Many exact draws from the posterior.
        ///
        /// # Errors
        /// As `marginals`, or if the draws would not fit the memory budget.
        #[inline]
        pub fn samples(
            &self,
            count: usize,
            seen: &$evidence,
            rng: &mut (impl $crate::rand::Rng + ?::core::marker::Sized),
        ) -> ::core::result::Result<$crate::Samples<Self>, $crate::Error> {
            let sampler = <$crate::ExactDraws as ::core::default::Default>::default();
            self.samples_with(sampler.draws(count).seed($crate::rand::Rng::next_u64(rng)), seen)
        }

        /// Draws by `Gibbs`, `LikelihoodWeighting` or `ExactDraws`.
        ///
        /// # Errors
        /// As `marginals_with`, or if the draws would not fit the memory budget.
        #[inline]
        pub fn samples_with<__K: $crate::Sampler>(
            &self,
            sampler: __K,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Samples<Self, __K>, $crate::Error> {
            $crate::Samples::draw(self, &sampler, seen)
        }

        /// Approximate marginals, by `Gibbs`, `LikelihoodWeighting`, `ExactDraws`, `LoopyBp`, `Variational` or `Ep`.
        ///
        /// # Errors
        /// If the evidence is not valid or is found impossible, or the method has no answer that can be trusted.
        #[inline]
        pub fn marginals_with<__A: $crate::MarginalMethod>(
            &self,
            method: __A,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Approximate<$marginals, __A::Quality>, $crate::Error>
        where
            $(__A::Needs: $serves,)*
        {
            $crate::__assert_serves!(__A, $refusals);
            $crate::__private::marginals_with(self, &method, seen)
        }

        /// A probable joint state: that of `Expansion`, `Trws` or max-product `LoopyBp`, or a sampler's best draw.
        ///
        /// # Errors
        /// As `marginals_with`.
        #[inline]
        pub fn map_with<__A: $crate::Method>(
            &self,
            method: __A,
            seen: &$evidence,
        ) -> ::core::result::Result<$crate::Approximate<$crate::Best<$state>, __A::Quality>, $crate::Error>
        where
            $(__A::Needs: $serves,)*
        {
            $crate::__assert_serves!(__A, $refusals);
            $crate::__private::map_with(self, &method, seen)
        }

        /// A copy of the model's values.
        #[inline]
        #[must_use]
        pub fn params(&self) -> $params {
            $crate::__private::params(self)
        }

        /// Expected sufficient statistics, each in the place of its parameter: the posterior count of a table's entry,
        /// the expected value of a feature, or how often a noisy cause drew a level. Tied factors add up. A
        /// normal has Σ x, Σ x · parentsᵀ and Σ x xᵀ in the places of `mean`, `weights` and `cov`.
        ///
        /// # Errors
        /// As `marginals`.
        #[inline]
        pub fn statistics(&self, seen: &$evidence) -> ::core::result::Result<$params, $crate::Error> {
            $crate::__private::statistics(self, seen)
        }

        /// The gradient of the data's ln likelihood, each derivative in the place of its parameter. It is by an energy or
        /// a field itself, and by the logarithm of a potential or a probability, whose row is renormalised.
        ///
        /// # Errors
        /// If a row is not valid or is impossible, or the answer or Z is out of reach.
        #[inline]
        pub fn gradient(
            &self,
            data: &(impl $crate::Data<Self> + ?::core::marker::Sized),
        ) -> ::core::result::Result<$params, $crate::Error> {
            $crate::__private::gradient(self, data)
        }

        $crate::__explanations!($evidence, $state, $params);
        $crate::__causal_queries!($evidence, $state, $params);

        $crate::__with_serde! {
            /// Writes the structure and the values as JSON, replacing the file only once all is written.
            ///
            /// # Errors
            /// If the model lacks values, or the file cannot be written.
            #[inline]
            pub fn save(
                &self,
                path: impl ::core::convert::AsRef<$crate::__private::std::path::Path>,
            ) -> ::core::result::Result<(), $crate::Error> {
                $crate::__private::save_model($crate::Model::network(self), path.as_ref())
            }
        }
    };
}

/// Fails the build wherever a query is called with a method whose needs are among `$refusals`.
///
/// ```compile_fail,E0080
/// gpm::model! { struct Lawn { rain, wet: bool; rain = 0.2; wet <- rain = [0.1, 0.9]; } }
/// let _ = Lawn::new().marginals_with(gpm::Ep::default(), &Lawn::evidence());
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __assert_serves {
    ($method:ident, $refusals:expr) => {
        const {
            if let ::core::option::Option::Some(__message) = $crate::__private::refusal::<$method::Needs>($refusals) {
                ::core::panic!("{}", __message);
            }
        }
    };
}
