//! What to recommend when an exact query is out of reach: only methods that take that model, evidence and query.

use crate::Error;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::query::Query;
use crate::infer::sample::tables::support::Support;

/// An exact query that some approximation can stand in for.
#[derive(Debug, Clone, Copy)]
pub enum Asking {
    Marginals,
    Map,
    /// `sample` or `joint`, which draws can estimate.
    Draws,
    /// `ln_evidence` or `ln_partition`.
    Total,
}

/// Which methods take a model and its evidence.
struct Suited {
    gibbs: bool,
    sum_product: bool,
    max_product: bool,
    trws: bool,
    expansion: bool,
}

impl Suited {
    fn of_tables(distribution: &Distribution, seen: Findings<'_>) -> Self {
        /// Zeros that tie no more variables than this can always be drawn as a block.
        const SMALL_KNOT: usize = 8;
        let support = Support::find(distribution, seen, 0.0);
        let gibbs = support.is_some_and(|support| support.knots.iter().all(|knot| knot.len() <= SMALL_KNOT));
        Self { gibbs, sum_product: true, max_product: true, trws: false, expansion: false }
    }

    fn of_query(query: &Query<'_>, asking: Asking) -> Self {
        let max_product = query.suits_max_product();
        let suits_z = || query.with_context(&query.context()).is_ok_and(|cliques| cliques.suits_sum_product());
        let needs_z = matches!(asking, Asking::Total) && query.model.has_cliques;
        Self {
            gibbs: query.suits_gibbs(),
            sum_product: query.suits_sum_product() && (!needs_z || suits_z()),
            max_product,
            trws: max_product,
            expansion: matches!(asking, Asking::Map) && query.suits_expansion(),
        }
    }

    fn advice(&self, asking: Asking) -> Option<&'static str> {
        Some(match asking {
            Asking::Marginals if self.sum_product && self.gibbs => {
                "Approximate with `marginals_with` and `LoopyBp` or `Gibbs`"
            }
            Asking::Marginals if self.sum_product => "Approximate with `marginals_with` and `LoopyBp`",
            Asking::Marginals if self.gibbs => "Approximate with `marginals_with` and `Gibbs`",
            Asking::Map if self.expansion && self.trws => "Approximate with `map_with` and `Expansion` or `Trws`",
            Asking::Map if self.expansion => "Approximate with `map_with` and `Expansion`",
            Asking::Map if self.trws => "Approximate with `map_with` and `Trws` or `LoopyBp`",
            Asking::Map if self.max_product && self.gibbs => "Approximate with `map_with` and `LoopyBp` or `Gibbs`",
            Asking::Map if self.max_product => "Approximate with `map_with` and `LoopyBp`",
            Asking::Map if self.gibbs => "Approximate with `map_with` and `Gibbs`",
            Asking::Draws if self.gibbs => "Approximate with the draws of `samples_with` and `Gibbs`",
            Asking::Total if self.sum_product => {
                "The `ln_score` of `marginals_with` and `LoopyBp` is an estimate of ln P(evidence) + ln Z"
            }
            // Observing makes Z no easier.
            Asking::Total => "No approximate method estimates it for this model",
            _ => return None,
        })
    }
}

/// Gives an `Intractable` the methods that would serve. Any other error stays as it is.
#[cold]
pub fn advise(error: Error, asking: Asking, distribution: &Distribution, seen: Findings<'_>) -> Error {
    if !error.lacks_advice() {
        return error;
    }
    let suited = match distribution.case_of(seen) {
        Ok(None) => Some(Suited::of_tables(distribution, seen)),
        Ok(Some(case)) => Query::new(distribution, &case).ok().map(|query| Suited::of_query(&query, asking)),
        Err(_) => None,
    };
    match suited.and_then(|suited| suited.advice(asking)) {
        Some(advice) => error.with_advice(advice),
        None => error,
    }
}
