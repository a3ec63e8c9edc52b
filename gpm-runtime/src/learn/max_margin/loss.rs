//! The Hamming loss Δ(y, ŷ) = Σ over labels of cost(y) · [ŷ ≠ y], and evidence under which `map` adds it to the score.

use gpm_core::ir::VariableId;
use gpm_core::wording::Count;

use crate::Error;
use crate::evidence::{Case, Column};
use crate::infer::query::Query;
use crate::model::SizedModel;

/// A cost enters `map` as the likelihood exp(-cost), which must stay well within a float's range.
const HEAVIEST: f64 = 100.0;

/// Max-margin training, or a structured support vector machine. It seeks weights under which the true labels beat any
/// others by the number of labels that those get wrong.
///
/// It needs only `map`, and never Z, so it serves wide binary grids with `Potts` edges as well as chains, trees and
/// networks. Every variable of a clique must be discrete and observed, or given. The model is for `map`: its probabilities
/// are not calibrated.
///
/// The objective is minus the sum of the cases' hinge losses and the [`l2`](crate::Learner::l2) penalty, whose strength is
/// 0.5 unless it is given. `converged` means that a duality gap proves it to be within the
/// [`tolerance`](crate::Learner::tolerance) of the best.
#[derive(Debug, Clone, Default, PartialEq)]
#[doc(alias("SSVM", "StructuredSvm", "M3N", "hinge"))]
#[must_use]
pub struct MaxMargin {
    /// Later ones win.
    class_weights: Vec<(String, Vec<f64>)>,
}

impl MaxMargin {
    /// What a wrong label of this variable costs, for each true state in order; 1 by default, and at most 100. For a
    /// `bool`, `[1.0, 4.0]` makes a missed `true` cost as much as four false alarms.
    pub fn class_weights(mut self, variable: &str, weights: impl IntoIterator<Item = f64>) -> Self {
        self.class_weights.push((variable.to_owned(), weights.into_iter().collect()));
        self
    }
}

/// The variables that the cliques model.
pub fn labels(model: &SizedModel) -> impl Iterator<Item = VariableId> {
    let is_label = |&variable: &VariableId| model.graph.is_in_clique(variable) && !model.ir().variables[variable].given;
    (0..model.variables.len()).filter(is_label)
}

pub struct Loss {
    /// For each variable, the cost of missing each true state. Empty unless it is a label.
    costs: Vec<Vec<f64>>,
}

/// A case with a likelihood in place of each label.
pub struct Augmented {
    pub case: Case,
    /// The loss if every label is wrong. The ln likelihood of any labels is their loss less this.
    pub largest_loss: f64,
}

impl Loss {
    pub fn new(model: &SizedModel, settings: &MaxMargin) -> Result<Self, Error> {
        let mut costs = vec![Vec::new(); model.variables.len()];
        for label in labels(model) {
            costs[label] = vec![1.0; model.variables[label].card];
        }
        let names = model.ir().variables.iter().map(|variable| variable.name.clone());
        for (name, weights) in &settings.class_weights {
            let variable = names.clone().position(|known| *known == **name);
            let variable = variable.ok_or_else(|| Error::unknown_variable(name, names.clone()))?;
            check_class_weights(name, costs[variable].len(), weights)?;
            costs[variable].clone_from(weights);
        }
        Ok(Self { costs })
    }

    /// An element that is given, or set by `Do`, is no label. It keeps its state.
    pub fn augmented(&self, query: &Query<'_>) -> Augmented {
        let context = query.context();
        let mut case = Case { columns: query.case.columns.clone(), ..query.blank() };
        let mut largest_loss = 0.0;
        for (variable, costs) in self.costs.iter().enumerate().filter(|(_, costs)| !costs.is_empty()) {
            let mut column = context.columns[variable].as_deref().cloned().unwrap_or_else(Column::default);
            column.shape = query.column_shape(variable);
            column.rows = query.plates.offsets_of(variable);
            if column.states.is_empty() {
                column.shape.push(costs.len());
            }
            column.weights = vec![1.0; query.elements(variable) * costs.len()];
            let first_label = query.model.ir().variables[variable].given_first;
            for element in first_label..query.elements(variable) {
                if !query.is_set((variable, element)) {
                    let truth = query.state(variable, element).expect("labels have no gaps");
                    column.weights[element * costs.len() + truth] = (-costs[truth]).exp();
                    largest_loss += costs[truth];
                }
            }
            case.columns[variable] = (!column.weights.is_empty()).then(|| column.sealed());
        }
        Augmented { case, largest_loss }
    }
}

/// `states` is 0 for a variable that is no label.
fn check_class_weights(name: &str, states: usize, weights: &[f64]) -> Result<(), Error> {
    if states == 0 {
        let why = format!("`class_weights` is for a label, and `{name}` is given or in no clique");
        return Err(Error::wrong_variable(why));
    }
    if weights.len() != states {
        let states = Count(states, "state");
        return Err(Error::shape(format!("`{name}` has {states}, but its `class_weights` are {weights:?}")));
    }
    if !weights.iter().all(|weight| (0.0..=HEAVIEST).contains(weight)) {
        let why = format!("the `class_weights` of `{name}` must be numbers from 0 to {HEAVIEST}, not {weights:?}");
        return Err(Error::setting(why));
    }
    Ok(())
}
