//! Expected utilities by variable elimination (Jensen, Jensen and Dittmer, 1994).
//!
//! To sum out x, with φ the product of the probabilities that have it, and u a utility that has it:
//!
//! ```text
//! φ' = Σₓ φ          u' = Σₓ φ · u / φ'
//! ```
//!
//! So a utility is always a conditional expectation, and utilities that share no table stay apart.

use std::borrow::Cow;

use super::meter::{Meter, OutOfReach};
use super::order::SumOrder;
use super::potential::{NodeId, Potential};

/// The product of the `probabilities`, and the sum of the `utilities`.
#[derive(Default)]
pub struct Valuation<'a> {
    /// One that is borrowed is the conditional of its last node.
    pub probabilities: Vec<Cow<'a, Potential>>,
    pub utilities: Vec<Cow<'a, Potential>>,
}

/// The nodes of both, but for one. Those of the larger table come last and in its order, so that loops run along it.
fn union(a: &Potential, b: &Potential, without: Option<NodeId>) -> Vec<NodeId> {
    let [smaller, larger] = if a.values.len() <= b.values.len() { [a, b] } else { [b, a] };
    let mut scope = Vec::with_capacity(a.scope.len() + b.scope.len());
    scope.extend(smaller.scope.iter().filter(|&&node| !larger.has(node)));
    scope.extend(&larger.scope);
    scope.retain(|&node| Some(node) != without);
    scope
}

/// A table of zeros for Σₓ a · b.
fn room_for_sum(a: &Potential, b: &Potential, x: NodeId, meter: &mut Meter<'_>) -> Result<Potential, OutOfReach> {
    let mut scope = union(a, b, Some(x));
    scope.push(x);
    meter.admit(&scope)?;
    scope.pop();
    meter.table(scope, 0.0)
}

/// The product of some tables, which is 1 if there are none.
pub fn product<'a>(
    mut tables: Vec<Cow<'a, Potential>>,
    meter: &mut Meter<'_>,
) -> Result<Cow<'a, Potential>, OutOfReach> {
    tables.sort_by_key(|table| table.values.len());
    let mut tables = tables.into_iter();
    let mut product = tables.next().unwrap_or_else(|| Cow::Owned(Potential::constant(1.0)));
    for table in tables {
        let mut wider = meter.table(union(&product, &table, None), 0.0)?;
        wider.add_product(meter.cards, &product, &table);
        product = Cow::Owned(wider);
    }
    Ok(product)
}

impl<'a> Valuation<'a> {
    /// The same over the kept nodes alone: their probability, and the expected utility given them.
    pub fn keeping(self, is_kept: impl Fn(NodeId) -> bool, meter: &mut Meter<'_>) -> Result<Self, OutOfReach> {
        let scopes = self.probabilities.iter().chain(&self.utilities).map(|table| &table.scope[..]);
        let elimination = SumOrder::new(scopes, is_kept, meter)?;
        if elimination.nodes.is_empty() {
            return Ok(self);
        }
        let mut buckets: Vec<_> = (0..=elimination.nodes.len()).map(|_| Self::default()).collect();
        let turn = |table: &Potential| elimination.turn_of(&table.scope);
        self.probabilities.into_iter().for_each(|table| buckets[turn(&table)].probabilities.push(table));
        self.utilities.into_iter().for_each(|table| buckets[turn(&table)].utilities.push(table));

        for (bucket, &node) in elimination.nodes.iter().enumerate() {
            let BucketSum { probability, utilities } = std::mem::take(&mut buckets[bucket]).sum_out(node, meter)?;
            if let Some(table) = probability {
                buckets[turn(&table)].probabilities.push(Cow::Owned(table));
            }
            utilities.into_iter().for_each(|table| buckets[turn(&table)].utilities.push(Cow::Owned(table)));
        }
        Ok(buckets.pop().expect("the last bucket has what is kept"))
    }

    /// Of tables that all have `x`.
    fn sum_out(mut self, x: NodeId, meter: &mut Meter<'_>) -> Result<BucketSum, OutOfReach> {
        let cards = meter.cards;
        let sums_to_one = matches!(self.probabilities[..], [Cow::Borrowed(table)] if table.scope.last() == Some(&x));
        if self.utilities.is_empty() && !sums_to_one {
            // The product with the largest table is summed as it is made.
            self.probabilities.sort_by_key(|table| table.values.len());
            let largest = self.probabilities.pop().expect("a node has a table");
            let others = product(self.probabilities, meter)?;
            let mut sum = room_for_sum(&largest, &others, x, meter)?;
            sum.add_product(cards, &largest, &others);
            return Ok(BucketSum { probability: Some(sum), utilities: Vec::new() });
        }

        let weights = product(self.probabilities, meter)?;
        let mut utilities = Vec::<Potential>::new();
        self.utilities.sort_by_key(|table| std::cmp::Reverse(table.values.len()));
        for utility in &self.utilities {
            let covers = |sum: &Potential| utility.scope.iter().all(|&node| node == x || sum.has(node));
            let sum = match utilities.iter().position(covers) {
                Some(earlier) => &mut utilities[earlier],
                None => utilities.push_mut(room_for_sum(&weights, utility, x, meter)?),
            };
            sum.add_product(cards, &weights, utility);
        }
        if sums_to_one {
            return Ok(BucketSum { probability: None, utilities });
        }

        let mut mass = meter.table(weights.scope.iter().copied().filter(|&node| node != x).collect(), 0.0)?;
        mass.add(cards, &weights);
        for sum in &mut utilities {
            // Where the mass is 0, so is the sum.
            sum.absorb(cards, &mass, |sum, mass| sum / if mass > 0.0 { mass } else { 1.0 });
        }
        Ok(BucketSum { probability: Some(mass), utilities })
    }

    /// The sum of the utilities, over these nodes.
    pub fn total(&self, scope: Vec<NodeId>, meter: &mut Meter<'_>) -> Result<Potential, OutOfReach> {
        let mut total = meter.table(scope, 0.0)?;
        self.utilities.iter().for_each(|utility| total.add(meter.cards, utility));
        Ok(total)
    }
}

/// What is left of a bucket.
struct BucketSum {
    /// `None` if it is 1 everywhere.
    probability: Option<Potential>,
    utilities: Vec<Potential>,
}
