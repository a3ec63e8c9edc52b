//! P(target | the rest of the row) for each row of a table, as further columns.

use super::losses::most_probable;
use super::posteriors::{TargetVariable, for_each_batch};
use crate::Error;
use crate::answers::Marginals;
use crate::data::Dataset;
use crate::data::conversion::is_single;
use crate::network::solver::Solver;
use crate::network::{Model, Network};

/// The table, with the model's prediction of `target` after its own columns. The target need not be a column, and is never
/// used as evidence.
///
/// | A target `y` that is | Adds the columns |
/// |---|---|
/// | Discrete | `y_predicted`, its most probable state, and `P(y=state)` for each state |
/// | A real or a count | `y_predicted`, its posterior mean, and `y_deviation`, its standard deviation |
///
/// # Errors
/// If the table does not fit the model as for [`Dataset::evidence`] or has such a column already, if the target is a given
/// or an array, or if the model calls a row impossible.
#[doc(alias("predict_proba", "classify"))]
pub fn predict(model: &impl Model, table: &Dataset, target: impl AsRef<str>) -> Result<Dataset, Error> {
    with_predictions(model.network(), table, target.as_ref())
}

fn with_predictions(network: &Network, table: &Dataset, name: &str) -> Result<Dataset, Error> {
    let target = TargetVariable::find(network, name)?;
    if !is_single(&network.schema().model, target.variable) {
        let advice = "for its posterior, give the table's `evidence` to `marginals_many`";
        return Err(Error::wrong_variable(format!("`{name}` is in a plate, so no one column holds it; {advice}")));
    }
    let predicted = format!("{name}_predicted");
    let states: Vec<_> = target.variable.states().iter().map(|state| state.to_string()).collect();
    let further_names = match target.variable.is_discrete() {
        true => states.iter().map(|state| format!("P({name}={state})")).collect(),
        false => vec![format!("{name}_deviation")],
    };
    if let Some(taken) = [&predicted].into_iter().chain(&further_names).find(|name| table.schema.get(name).is_some()) {
        return Err(Error::repeated(format!("the table has a column `{taken}` already; drop it with `without`")));
    }

    let mut modes = Vec::new();
    let mut means = Vec::new();
    let mut further_columns = vec![Vec::new(); further_names.len()];
    for_each_posterior(network, &table.with_hidden([name]), &mut |marginals| {
        if target.variable.is_discrete() {
            let probabilities = target.probabilities(marginals, 0);
            modes.push(&*states[most_probable(probabilities)]);
            further_columns.iter_mut().zip(probabilities).for_each(|(column, &probability)| column.push(probability));
        } else {
            means.push(target.mean(marginals, 0));
            further_columns[0].push(target.deviation(marginals, 0));
        }
    })?;

    let mut table = match target.variable.is_discrete() {
        true => table.clone().with_ordered(&predicted, &states, modes)?,
        false => table.clone().with_reals(&predicted, means)?,
    };
    for (name, numbers) in further_names.iter().zip(further_columns) {
        table = table.with_reals(name, numbers)?;
    }
    Ok(table)
}

fn for_each_posterior(network: &Network, table: &Dataset, take: &mut dyn FnMut(&Marginals)) -> Result<(), Error> {
    let mut solver = Solver::new(network)?;
    let table = table.in_terms_of(network.schema())?;
    for_each_batch(network, &table, &mut |batch| {
        for (row, answer) in batch.rows.clone().zip(solver.marginals_many(&batch.cases)) {
            take(&answer.map_err(|error| with_advice_on_zeros(error).in_row(row))?);
        }
        Ok(())
    })
}

fn with_advice_on_zeros(error: Error) -> Error {
    match error {
        Error::ImpossibleEvidence { .. } => Error::value(format!(
            "{error}. So there is no prediction; fit the model with a `prior`, which leaves room for what its data never showed"
        )),
        _ => error,
    }
}
