//! From a graph over a table's columns to a network that is still to be learned.

use gpm_core::ir::VariableId;

use super::slices::{Slice, Slices};
use crate::Error;
use crate::data::Dataset;
use crate::family::Normal;
use crate::learn::{Learner, Prior};
use crate::network::Network;
use crate::network::builder::NetworkBuilder;
use crate::structure::Graph;

/// A count becomes a real, as it is to a search.
pub fn declare_column(builder: &mut NetworkBuilder, table: &Dataset, position: VariableId) {
    let variable = &table.schema.model.variables[position];
    if variable.is_discrete() {
        builder.variables_of(table, [&*variable.name]);
    } else {
        builder.real(&variable.name);
    }
}

/// One imaginary row for each table and each normal.
pub fn cautious_learner(network: &Network) -> Learner<'static, Network> {
    let variables = &network.schema().model.variables;
    let mut learner = network.learner();
    if variables.iter().any(|variable| variable.is_discrete()) {
        learner = learner.prior(Prior::Bdeu(1.0));
    }
    if variables.iter().any(|variable| !variable.is_discrete()) {
        learner = learner.pool_covariances(1.0);
    }
    learner
}

impl NetworkBuilder {
    /// A regression for a real, and a table for a category.
    pub(super) fn unknown_family(&mut self, child: &str, parents: &[&str], is_real: bool) {
        match is_real {
            true => self.unknown_conditional::<Normal>(child, parents),
            false => self.unknown_table(child, parents),
        };
    }
}

impl Slices<'_> {
    /// Over the columns at these `positions`, but for those of the previous slice.
    pub fn network(&self, graph: &Graph, positions: &[VariableId]) -> Result<Network, Error> {
        let in_slice = |slice| positions.iter().copied().filter(move |&position| self.slices[position] == slice);
        let mut builder = Network::builder();
        // Until there is a plate, brackets are part of a name.
        in_slice(Slice::Timeless).for_each(|position| declare_column(&mut builder, &self.table, position));
        if let Some(plate) = &self.plate {
            builder.plate(plate);
        }
        in_slice(Slice::Present).for_each(|position| declare_column(&mut builder, &self.table, position));
        for position in in_slice(Slice::Timeless).chain(in_slice(Slice::Present)) {
            let variable = &self.table.schema.model.variables[position];
            builder.unknown_family(&variable.name, &graph.parents(&*variable.name)?, !variable.is_discrete());
        }
        builder.build()
    }
}
