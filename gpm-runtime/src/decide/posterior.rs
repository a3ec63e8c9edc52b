//! A product of tables as a Bayesian network, by the chain rule.
//!
//! Summing x out of the tables that have it leaves m = Σₓ φ, and φ / m is the conditional of x given the nodes that are
//! summed out later. It runs in logarithms, since findings can be many.

use super::meter::{Meter, OutOfReach};
use super::order::SumOrder;
use super::potential::Potential;
use crate::math::{largest, subtract_largest};

/// A conditional for each node of these tables of logarithms.
pub fn conditionals(ln_tables: Vec<Potential>, meter: &mut Meter<'_>) -> Result<Vec<Potential>, OutOfReach> {
    let cards = meter.cards;
    let elimination = SumOrder::new(ln_tables.iter().map(|table| &table.scope[..]), |_| false, meter)?;
    let mut buckets = vec![Vec::new(); elimination.nodes.len() + 1];
    ln_tables.into_iter().for_each(|table| buckets[elimination.turn_of(&table.scope)].push(table));

    let mut conditionals = Vec::new();
    for (turn, &node) in elimination.nodes.iter().enumerate() {
        let bucket = std::mem::take(&mut buckets[turn]);
        let mut parents: Vec<_> = bucket.iter().flat_map(|table| &table.scope).copied().collect();
        parents.sort_unstable();
        parents.dedup();
        parents.retain(|&parent| parent != node);

        let mut conditional = meter.table([&parents[..], &[node]].concat(), 0.0)?;
        meter.keep(size_of_val(&conditional.values[..]))?;
        for mut table in bucket {
            subtract_largest(&mut table.values);
            conditional.add(cards, &table);
        }
        let values = conditional.values.chunks_exact_mut(cards[node]).map(normalise).collect();
        buckets[elimination.turn_of(&parents)].push(Potential { scope: parents, values });
        conditionals.push(conditional);
    }
    Ok(conditionals)
}

/// Turns logarithms into probabilities, and gives ln of their sum. A row that cannot occur becomes uniform.
fn normalise(row: &mut [f64]) -> f64 {
    let top = largest(row);
    if top == f64::NEG_INFINITY {
        row.fill(1.0 / row.len() as f64);
        return top;
    }
    row.iter_mut().for_each(|entry| *entry = (*entry - top).exp());
    let sum: f64 = row.iter().sum();
    row.iter_mut().for_each(|entry| *entry /= sum);
    top + sum.ln()
}
