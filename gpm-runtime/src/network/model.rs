//! What joins a model's types to the engines.

use gpm_core::ir::VariableId;

use super::Network;
use crate::Error;
use crate::answers::{Marginals, State, StateView};
use crate::evidence::Findings;
use crate::plain::{Schema, Sealed};
use crate::step::Compiled;
use crate::support::storage::Storage;

/// A [`Network`] or a type that [`model!`](!) declared. Use it to write code over any model, through
/// [`Solver::new`](crate::Solver::new).
pub trait Model: Sealed + Compiled + Clone + Send + Sync {
    /// A value for every variable.
    type State: Send;
    /// Values for the variables that `map_over` was asked about.
    type PartialState;
    /// What is known.
    type Evidence: Sync;
    /// The posterior of every variable.
    type Marginals: Send;
    /// The values of every factor.
    type Params;

    /// The same model in its run-time form.
    fn network(&self) -> &Network;

    #[doc(hidden)]
    type Numbers: Storage<f64>;
    #[doc(hidden)]
    const STRAIGHT_LINE: Option<StraightLine> = None;
    #[doc(hidden)]
    fn findings(seen: &Self::Evidence) -> Findings<'_>;
    #[doc(hidden)]
    fn wrap(marginals: Marginals<Self::Numbers>) -> Self::Marginals;
    #[doc(hidden)]
    fn of_network(network: Network) -> Self;
    #[doc(hidden)]
    fn evidence_of(network: &Network, seen: Findings<'_>) -> Self::Evidence;
    #[doc(hidden)]
    fn params_of(network: &Network, values: &[f64]) -> Self::Params;
    #[doc(hidden)]
    fn write_params(network: &Network, params: &Self::Params, values: &mut [f64]) -> Result<(), Error>;
    #[doc(hidden)]
    fn decode(state: &State) -> Self::State;
    #[doc(hidden)]
    fn decode_partial(state: &State) -> Self::PartialState;
    #[doc(hidden)]
    fn with_view<T>(state: &Self::State, read: impl FnOnce(StateView<'_>) -> T) -> T;
}

impl Sealed for Network {}

impl Compiled for Network {}

/// The universal plan of a small model as straight-line code.
#[derive(Debug, Clone, Copy)]
pub struct StraightLine {
    /// Given the tables and a weight per state, replaces the weights by the marginals and returns the total.
    pub passes: fn(&[f64], &mut [f64]) -> f64,
    /// Below this total an underflow may have mattered.
    pub smallest_safe_total: f64,
}

/// Names a variable of the model `M`: text, or a variant of the generated `…Variable` enum. In a plate, `"w[3]"` or
/// `Variable::w.at([3])` names one element.
pub trait VariableOf<M> {
    #[doc(hidden)]
    fn id(&self, schema: &Schema) -> Result<VariableId, Error>;
    #[doc(hidden)]
    fn element(&self, schema: &Schema) -> Result<(VariableId, Vec<usize>), Error> {
        Ok((self.id(schema)?, Vec::new()))
    }
}

impl<M> VariableOf<M> for str {
    fn id(&self, schema: &Schema) -> Result<VariableId, Error> {
        schema.find(self)
    }

    fn element(&self, schema: &Schema) -> Result<(VariableId, Vec<usize>), Error> {
        schema.find_element(self)
    }
}

impl<M> VariableOf<M> for String {
    fn id(&self, schema: &Schema) -> Result<VariableId, Error> {
        schema.find(self)
    }

    fn element(&self, schema: &Schema) -> Result<(VariableId, Vec<usize>), Error> {
        schema.find_element(self)
    }
}

impl<M, V: VariableOf<M> + ?Sized> VariableOf<M> for &V {
    fn id(&self, schema: &Schema) -> Result<VariableId, Error> {
        V::id(self, schema)
    }

    fn element(&self, schema: &Schema) -> Result<(VariableId, Vec<usize>), Error> {
        V::element(self, schema)
    }
}

/// One element of a variable in a plate.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct At<V>(pub V, pub Vec<usize>);

impl<M, V: VariableOf<M>> VariableOf<M> for At<V> {
    fn id(&self, schema: &Schema) -> Result<VariableId, Error> {
        let name = schema.model.name_of(self.0.id(schema)?);
        Err(Error::wrong_variable(format!("this takes all of `{name}`, not one element")))
    }

    fn element(&self, schema: &Schema) -> Result<(VariableId, Vec<usize>), Error> {
        Ok((self.0.id(schema)?, self.1.clone()))
    }
}
