//! Reading the marginals of ragged plates, of matrices and of conjugate priors.

use gpm_core::ir::VariableId;
use gpm_core::step::Net;
use ndarray::ArrayView1;

use super::flat::BeliefView;
use super::laws::{Conjugate, Laws};
use super::shaped::{EntryMoments, Shaped};
use super::{Marginals, Posterior};
use crate::Error;
use crate::evidence::nesting::Cut;
use crate::family::Parameters;
use crate::plain::Moments;
use crate::support::storage::Storage;

impl<N: Storage<f64>> Marginals<N> {
    fn cuts(&self, variable: VariableId) -> Vec<Cut> {
        Cut::all_of(&self.schema.model, variable, self.rows(variable))
    }

    /// Some of a variable's numbers, with its plates first. Each further axis has this `length`.
    fn arranged<'a, A: Shaped<&'a [f64]>>(&self, variable: VariableId, numbers: &'a [f64], length: usize) -> A {
        let plates = self.shape(variable);
        A::shaped(numbers, |axis| plates.get(axis).copied().unwrap_or(length), &self.cuts(variable))
    }

    #[doc(hidden)]
    pub fn ragged_probabilities<'a, A: Shaped<&'a [f64]>>(&'a self, variable: VariableId) -> A {
        let BeliefView { probabilities, card, .. } = self.belief(Net::NONE, variable);
        self.arranged(variable, probabilities, card)
    }

    #[doc(hidden)]
    pub fn ragged_moments<'a, M: Shaped<&'a [f64]>, C: Shaped<&'a [f64]>>(
        &'a self,
        variable: VariableId,
    ) -> Moments<M, C> {
        let BeliefView { means, covs, width, .. } = self.belief(Net::NONE, variable);
        Moments { mean: self.arranged(variable, means, width), cov: self.arranged(variable, covs, width) }
    }

    #[doc(hidden)]
    pub fn typed_entries<'a, A: Shaped<&'a [f64]>>(&'a self, variable: VariableId) -> EntryMoments<A> {
        let BeliefView { means, covs, width, .. } = self.belief(Net::NONE, variable);
        let side = self.posterior.as_ref().map_or(width, |posterior| posterior.entries[variable].side());
        EntryMoments { mean: self.arranged(variable, means, side), var: self.arranged(variable, covs, side) }
    }

    #[doc(hidden)]
    pub fn with_law<M, L: Laws>(&self, variable: VariableId, moments: M) -> Conjugate<M, L> {
        Conjugate::new(moments, self.posterior.clone(), variable, self.cuts(variable))
    }

    /// The posterior, if this variable's prior is of a family that its marginal can be of.
    pub(crate) fn conjugate_posterior(&self, variable: VariableId) -> Option<&Posterior> {
        self.posterior.as_deref().filter(|posterior| posterior.entries[variable].prior.is_some())
    }

    /// The mean and variance of each coordinate of a real variable, or of an element such as `topic[3]`. Those of a matrix
    /// come row by row. Unlike [`moments`](Self::moments), it serves a matrix and a Dirichlet's vector.
    ///
    /// # Errors
    /// If there is no such variable or element, or it is discrete.
    pub fn entry_moments(&self, variable: &str) -> Result<EntryMoments<ndarray::Array1<f64>>, Error> {
        let (id, element) = self.find_real_element(variable)?;
        let belief @ BeliefView { width, .. } = self.belief(Net::NONE, id);
        let mean = ArrayView1::from(&belief.means[element * width..][..width]).to_owned();
        Ok(EntryMoments { mean, var: (0..width).map(|coordinate| belief.variance(element, coordinate)).collect() })
    }

    /// The posterior of a variable, or of an element such as `bias[3]`, in the family `F` of its prior: `law::<Beta>("bias")`.
    /// It is `None` for draws, for a mixture and for what is observed.
    ///
    /// # Errors
    /// If there is no such variable or element, or its prior is not an `F` that is a `Beta`, a `Dirichlet`, a `Gamma` or a
    /// `Wishart`.
    pub fn law<F: Parameters>(&self, variable: &str) -> Result<Option<F>, Error> {
        let (id, element) = self.find_element(variable)?;
        let name = self.schema.model.name_of(id);
        match self.conjugate_posterior(id).and_then(|posterior| Some((posterior, posterior.entries[id].prior?))) {
            Some((posterior, prior)) if prior == F::FAMILY => Ok(posterior.law(id, element)),
            Some((_, prior)) => {
                Err(Error::wrong_variable(format!("the law of `{name}` is a `{prior:?}`, not a `{:?}`", F::FAMILY)))
            }
            None => Err(Error::wrong_variable(format!(
                "`{name}` has no law, since its prior is not a `Beta`, a `Dirichlet`, a `Gamma` or a `Wishart`"
            ))),
        }
    }
}
