//! The schedule for hidden elements that no factor joins: each has a row of energies, and P(s) ∝ exp(-energy(s)).

use super::plan::{Declined, Kernel};
use super::solve::{Attempt, Mode, Price};
use crate::Error;
use crate::infer::query::{Query, Task};
use crate::infer::sites::Sites;
use crate::kernels::pairwise::gibbs::apart;
use crate::kernels::pairwise::{Beliefs, Footprint, energies_to_probabilities, lowest};
use crate::math::smallest;

/// A row of probabilities for each site.
struct Independent<'a>(&'a [f64]);

impl Beliefs for Independent<'_> {
    #[inline]
    fn site(&self, site: usize, probabilities: &mut [f64]) {
        probabilities.copy_from_slice(&self.0[site * probabilities.len()..][..probabilities.len()]);
    }

    fn edge(&self, _: usize, _: usize, _: [usize; 2], _: &mut [f64]) {
        unreachable!("there are no edges");
    }
}

pub fn attempt(query: &Query<'_>, task: &mut Task<'_, '_>, mode: Mode) -> Result<Attempt, Error> {
    if query.model.ir().axes.is_empty() {
        return Declined::NoPlate.into();
    }
    let sites = match Sites::plan(query, task) {
        Ok(sites) if sites.has_edges() => return Declined::Joined.into(),
        Ok(sites) => sites,
        Err(unfit) => return Declined::from(unfit).into(),
    };
    let bytes = sites.bytes(query, Footprint { per_site: 0, per_edge: 0 });
    if mode == Mode::Price {
        // It holds one energy for each state of each site.
        return Ok(Attempt::Priced(Price { kernels: vec![Kernel::Rows], multiplications: bytes / 8.0, bytes }));
    }
    task.make_room(query, bytes)?;
    let mut field = sites.unsealed_field(query)?;
    if field.seal().is_err() {
        return Declined::Range.into();
    }
    if field.is_plainly_impossible() {
        return Ok(Attempt::Done(f64::NEG_INFINITY));
    }

    let k = field.k;
    if let Task::Choose(choice) = task {
        let labels = match choice.random.as_deref_mut() {
            Some(random) => apart(&field, random),
            None => field.unary.chunks_exact(k).map(lowest).collect(),
        };
        sites.write(query, &labels, choice)?;
    }
    let mut ln_total = -field.constant;
    for (variable, first) in sites.variables() {
        let rows = field.unary[first * k..].chunks_exact_mut(k).take(query.elements(variable));
        ln_total += match task.maximises(variable) {
            true => -rows.map(|row| smallest(row)).sum::<f64>(),
            false => rows.map(energies_to_probabilities).sum(),
        };
    }
    if let Task::Expect(accumulator) = task {
        sites.absorb(query, &Independent(&field.unary), accumulator)?;
    }
    Ok(Attempt::Done(ln_total))
}
