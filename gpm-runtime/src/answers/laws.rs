//! Posteriors that are of their prior's family.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use gpm_core::ir::VariableId;
use ndarray::{Array, Dimension};

use super::Posterior;
use super::shaped::Shaped;
use crate::evidence::nesting::Cut;
use crate::evidence::ragged::Ragged;
use crate::family::{Dimensions, Parameters};

/// The marginal of a variable whose prior is a `Beta`, a `Dirichlet`, a `Gamma` or a `Wishart`.
///
/// It has the fields of `M`, which is [`Moments`](crate::Moments) (`mean` and `cov`) for a number, and
/// [`EntryMoments`](crate::EntryMoments) (`mean` and `var`) for a vector or a matrix.
#[derive(Clone)]
pub struct Conjugate<M, L> {
    moments: M,
    /// Laws are copied out of it only when they are asked for.
    posterior: Option<Arc<Posterior>>,
    variable: VariableId,
    cuts: Vec<Cut>,
    law: PhantomData<L>,
}

impl<M, L: Laws> Conjugate<M, L> {
    pub(super) fn new(moments: M, posterior: Option<Arc<Posterior>>, variable: VariableId, cuts: Vec<Cut>) -> Self {
        Self { moments, posterior, variable, cuts, law: PhantomData }
    }

    /// The posterior in the prior's family; in a plate, an array with that of each element.
    ///
    /// It is `None` if the answer comes from draws, or if any element is observed or has a mixture for its posterior.
    /// [`Marginals::law`](crate::Marginals::law) gives that of one element.
    pub fn law(&self) -> Option<L> {
        let posterior = self.posterior.as_deref()?;
        let entry = &posterior.entries[self.variable];
        let laws = (0..entry.elements()).map(|element| posterior.law(self.variable, element)).collect::<Option<_>>()?;
        Some(L::arranged(laws, &entry.shape, &self.cuts))
    }
}

impl<M, L> Deref for Conjugate<M, L> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.moments
    }
}

impl<M: fmt::Debug, L: Laws + fmt::Debug> fmt::Debug for Conjugate<M, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conjugate").field("moments", &self.moments).field("law", &self.law()).finish()
    }
}

impl<M: PartialEq, L: Laws + PartialEq> PartialEq for Conjugate<M, L> {
    fn eq(&self, other: &Self) -> bool {
        self.moments == other.moments && self.law() == other.law()
    }
}

/// One law, or an array of them.
pub trait Laws {
    #[doc(hidden)]
    type Law: Parameters;

    #[doc(hidden)]
    fn arranged(laws: Vec<Self::Law>, shape: &[usize], cuts: &[Cut]) -> Self;
}

impl<F: Parameters> Laws for F {
    type Law = F;

    fn arranged(mut laws: Vec<F>, _: &[usize], _: &[Cut]) -> Self {
        laws.pop().expect("a variable outside plates has one element")
    }
}

impl<F: Parameters, D: Dimension> Laws for Array<F, D> {
    type Law = F;

    fn arranged(laws: Vec<F>, shape: &[usize], cuts: &[Cut]) -> Self {
        Self::shaped(laws, |axis| shape[axis], cuts)
    }
}

impl<A: Laws + Shaped<Vec<A::Law>>> Laws for Ragged<A> {
    type Law = A::Law;

    fn arranged(laws: Vec<A::Law>, shape: &[usize], cuts: &[Cut]) -> Self {
        Self::shaped(laws, |axis| shape[axis], cuts)
    }
}

impl Posterior {
    /// The fields of one element's law, in its family's order, if it has one.
    pub(crate) fn law_fields(&self, variable: VariableId, element: usize) -> Option<&[f64]> {
        let entry = &self.entries[variable];
        if !entry.has_gaps {
            return None;
        }
        let laws = &self.belief(variable).laws;
        let length = laws.len() / entry.elements();
        let fields = &laws[element * length..][..length];
        (length > 0 && !fields.iter().any(|field| field.is_nan())).then_some(fields)
    }

    pub(super) fn law<F: Parameters>(&self, variable: VariableId, element: usize) -> Option<F> {
        let dimensions = Dimensions { inputs: 0, outputs: self.entries[variable].side() };
        self.law_fields(variable, element).map(|fields| F::read(dimensions, fields))
    }
}
