//! Approximate answers in a model's own types.

use super::Model;
use crate::Error;
use crate::infer::approx::{Approximate, MarginalMethod, Method};
use crate::plain::Best;

/// See `marginals_with`.
pub fn marginals_with<M: Model, A: MarginalMethod>(
    model: &M,
    method: &A,
    seen: &M::Evidence,
) -> Result<Approximate<M::Marginals, A::Quality>, Error> {
    let estimate = model
        .network()
        .distribution()
        .given(M::findings(seen), A::TAKES_HIERARCHIES, |given| method.marginals(given))?;
    Ok(estimate.map_answer(|marginals| M::wrap(marginals.into_storage())))
}

/// See `map_with`.
pub fn map_with<M: Model, A: Method>(
    model: &M,
    method: &A,
    seen: &M::Evidence,
) -> Result<Approximate<Best<M::State>, A::Quality>, Error> {
    let (Best { state, ln_score }, quality) =
        model.network().distribution().given(M::findings(seen), A::TAKES_HIERARCHIES, |given| method.map(given))?;
    Ok(Approximate { answer: Best { state: M::decode(&state), ln_score }, quality, estimated_ln_score: Some(ln_score) })
}
