//! A scan in which each step has one hidden discrete variable and no link to another step, as the rows of a mixture do.
//! Each is finished as it comes.

use gpm_core::ir::VariableId;
use rand::RngExt;

use super::feed::blocks;
use crate::Error;
use crate::infer::exact::product::{Scale, TableProduct};
use crate::infer::query::{Choice, Query, Task};
use crate::math::{by_width, draw, first_largest, ln_all, normalise_rows};

/// Does a task, and gives the ln total. `likelihood` is the product of all that bears on a step's `variable`.
pub fn run(
    query: &Query<'_>,
    variable: VariableId,
    mut likelihood: TableProduct<'_>,
    task: &mut Task<'_, '_>,
) -> Result<f64, Error> {
    let k = query.card(variable);
    let mut ln_total = 0.0;
    let mut rows = Vec::new();
    let mut totals = Vec::new();
    for steps in blocks(0..query.elements(variable), k) {
        rows.resize(steps.len() * k, 0.0);
        if let Task::Choose(Choice { random: None, states, .. }) = task {
            likelihood.write(&steps, Scale::Logarithms, &mut rows)?;
            by_width!(k, |k| {
                for (state, row) in states[variable][steps].iter_mut().zip(rows.chunks_exact(k)) {
                    *state = first_largest(row) as u32;
                    ln_total += row[*state as usize];
                }
            });
            continue;
        }

        ln_total += likelihood.write(&steps, Scale::Linear, &mut rows)?;
        totals.resize(steps.len(), 0.0);
        normalise_rows(&mut rows, k, &mut totals);
        ln_all(&mut totals);
        ln_total += query.weighted_sum(steps.start, &totals);
        match task {
            _ if ln_total == f64::NEG_INFINITY => return Ok(ln_total),
            Task::Choose(Choice { random: Some(random), states, .. }) => {
                let chosen = states[variable][steps].iter_mut().zip(rows.chunks_exact(k));
                chosen.for_each(|(state, row)| *state = draw(row, random.random()) as u32);
            }
            Task::Expect(accumulator) => {
                accumulator.add_probabilities((variable, steps.start), k, &rows, 1.0);
                query.weigh_rows(steps.start, k, &mut rows);
                likelihood.absorb(&steps, &rows, accumulator)?;
            }
            _ => {}
        }
    }
    if let Task::Expect(accumulator) = task {
        likelihood.finish(accumulator)?;
    }
    Ok(ln_total)
}
