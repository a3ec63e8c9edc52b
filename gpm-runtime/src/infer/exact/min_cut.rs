//! The schedule for the best state of a binary field. Where every pair has E(0, 0) + E(1, 1) ≤ E(0, 1) + E(1, 0), that is a
//! minimum cut (Greig, Porteous and Seheult, 1989).

use super::plan::{Declined, Kernel};
use super::rounding::HUGE_COST;
use super::solve::{Attempt, Mode, Price};
use crate::Error;
use crate::infer::query::{Query, Task};
use crate::infer::sites::Sites;
use crate::kernels::pairwise::Footprint;

pub fn attempt(query: &Query<'_>, task: &mut Task<'_, '_>, mode: Mode) -> Result<Attempt, Error> {
    if query.model.ir().axes.is_empty() {
        return Declined::NoPlate.into();
    }
    if !matches!(task, Task::Choose(_)) {
        return Declined::NotBinaryMap.into();
    }
    let sites = match Sites::plan(query, task) {
        Ok(sites) => sites,
        Err(unfit) => return Declined::from(unfit).into(),
    };
    if sites.labels_per_site() != 2 || !sites.variables().all(|(variable, _)| task.maximises(variable)) {
        return Declined::NotBinaryMap.into();
    }
    let bytes = sites.bytes(query, Footprint::CUT);
    match mode {
        Mode::Run => task.make_room(query, bytes)?,
        Mode::Price => sites.check_room(query, Footprint::CUT)?,
    }
    let mut field = sites.unsealed_field(query)?;
    if field.seal().is_err() {
        return Declined::Range.into();
    }
    if mode == Mode::Price {
        // A flow has no fixed cost. This is one visit to each edge.
        let price = Price { kernels: vec![Kernel::MaxFlow], multiplications: field.edges() as f64, bytes };
        return if field.violation().is_some() { Declined::NotSubmodular.into() } else { Ok(Attempt::Priced(price)) };
    }
    if field.is_plainly_impossible() {
        return Ok(Attempt::Done(f64::NEG_INFINITY));
    }

    let (Some(labels), Task::Choose(choice)) = (field.minimum_cut()?, task) else {
        return Declined::NotSubmodular.into();
    };
    sites.write(query, &labels, choice)?;
    let are_unaries_small = field.largest_unary < HUGE_COST / 2.0 && !query.has_huge_reward();
    if are_unaries_small || !sites.adds_up_unaries(query) {
        query.notes.note_exact();
    }
    Ok(Attempt::Done(field.ln_score(&labels)))
}
