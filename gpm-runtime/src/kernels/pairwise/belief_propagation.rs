//! Loopy belief propagation on a field, by sum-product or max-product. Sites take turns, forwards and then backwards.
//!
//! ```text
//! belief:   Bₐ(i) = Eₐ(i) + Σₙ mₙ→ₐ(i)
//! message:  mₐ→ᵦ(j) = -ln Σᵢ exp(-(Bₐ(i) - mᵦ→ₐ(i) + Eₐᵦ(i, j)))
//! ```
//!
//! All are energies. Max-product takes the least energy over i in place of the sum.
//!
//! Yedidia, Freeman and Weiss (2005), "Constructing free-energy approximations and generalized belief propagation
//! algorithms".

use std::cell::RefCell;

use super::adjacency::Facing;
use super::mailboxes::{Keeping, Mailboxes};
use super::messages::Summer;
use super::odds::Odds;
use super::turns::Sending;
use super::{Beliefs, Field, energies_to_probabilities};
use crate::Error;
use crate::kernels::propagation::{Convergence, LoopyBp};
use crate::math::add_scaled;

fn propagate<'a>(
    field: &'a Field,
    settings: &LoopyBp,
    summer: Option<&Summer>,
) -> Result<(Mailboxes<'a>, Convergence), Error> {
    let mut messages = Mailboxes::new(field, Keeping::BothWays)?;
    let report = settings.iterate(|iteration, damping| {
        // The next pass sends a message against this one's direction anew before it reads it, and keeps only its damped share.
        // After the last pass, beliefs read all messages, and `decode` reads those that go backwards.
        let is_backwards = iteration % 2 == 1;
        let are_read = settings.is_last(iteration) && (summer.is_some() || !is_backwards);
        let is_both_ways = damping > 0.0 || are_read;
        let sending = Sending { summer, damping, is_backwards, is_both_ways, bounds: None };
        let change = sending.pass(&mut messages);
        // Until messages have gone each way, that none changes proves nothing.
        Ok(if iteration == 0 && !is_both_ways { f64::INFINITY } else { change })
    })?;
    Ok((messages, report))
}

/// A belief without one message.
#[inline(always)]
fn leave_out(belief: &[f64], message: &[f64], cavity: &mut [f64]) {
    cavity.iter_mut().zip(belief).zip(message).for_each(|((entry, belief), message)| *entry = belief - message);
}

/// The best labels that max-product finds.
pub fn labels(field: &Field, settings: &LoopyBp) -> Result<(Vec<u32>, Convergence), Error> {
    propagate(field, settings, None).map(|(messages, report)| (messages.decode(), report))
}

/// Where sum-product has come to.
pub enum Settled<'a> {
    Binary(Odds<'a>),
    General {
        messages: Mailboxes<'a>,
        /// A row for each site's belief.
        energies: Vec<f64>,
        /// Room for the two ends of one edge.
        cavities: RefCell<Vec<f64>>,
    },
}

/// The Bethe estimate of ln Z: Σ ln Z(edge) - Σ (degree - 1) · ln Z(site). `energies` has a row for each site's belief.
fn bethe_ln_z(messages: &Mailboxes<'_>, summer: &Summer, energies: &[f64]) -> f64 {
    let field = messages.field;
    let k = field.k;
    let [mut near, mut far, mut sent, mut weights] = [(); 4].map(|()| vec![0.0; k]);
    let mut ln_z = -field.constant;
    for (site, belief) in energies.chunks_exact(k).enumerate() {
        near.copy_from_slice(belief);
        ln_z += (1.0 - messages.arcs_of(site).len() as f64) * energies_to_probabilities(&mut near);
        for &arc in messages.arcs_of(site) {
            if arc.head as usize > site {
                let to_head = messages.to_end(arc.bond(), arc.edge as usize, 1 - arc.end());
                leave_out(belief, messages.along(arc), &mut near);
                leave_out(&energies[arc.head as usize * k..], to_head, &mut far);
                ln_z -= summer.sum(arc.bond(), arc.facing(field), &near, &mut weights, &mut sent);
                far.iter_mut().zip(&sent).for_each(|(energy, sent)| *energy += sent);
                ln_z += energies_to_probabilities(&mut far);
            }
        }
    }
    ln_z
}

/// The beliefs of sum-product. The report has the Bethe estimate of ln Z.
pub fn beliefs<'a>(field: &'a Field, settings: &LoopyBp) -> Result<(Settled<'a>, Convergence), Error> {
    if let Some(mut odds) = Odds::of(field)? {
        let report = odds.settle(settings)?;
        let bethe_ln_z = Some(odds.bethe());
        return Ok((Settled::Binary(odds), Convergence { bethe_ln_z, ..report }));
    }
    let summer = Summer::new(field);
    let (messages, report) = propagate(field, settings, Some(&summer))?;
    let mut energies = field.unary.clone();
    for (site, belief) in energies.chunks_exact_mut(field.k).enumerate() {
        messages.arcs_of(site).iter().for_each(|&arc| add_scaled(belief, 1.0, messages.along(arc)));
    }
    let ln_z = bethe_ln_z(&messages, &summer, &energies);
    // The finite energies add up to less than half of `hard`.
    if field.hard.is_some_and(|hard| ln_z + field.constant < -0.5 * hard) {
        return Err(Error::unreliable(
            "loopy belief propagation found no possible state; the evidence may be impossible",
        ));
    }
    let cavities = RefCell::new(vec![0.0; 2 * field.k]);
    Ok((Settled::General { messages, energies, cavities }, Convergence { bethe_ln_z: Some(ln_z), ..report }))
}

impl Beliefs for Settled<'_> {
    #[inline]
    fn site(&self, site: usize, probabilities: &mut [f64]) {
        match self {
            Self::Binary(odds) => odds.site(site, probabilities),
            Self::General { energies, .. } => {
                probabilities.copy_from_slice(&energies[site * probabilities.len()..][..probabilities.len()]);
                energies_to_probabilities(probabilities);
            }
        }
    }

    #[inline]
    fn edge(&self, bond: usize, instance: usize, ends @ [a, b]: [usize; 2], probabilities: &mut [f64]) {
        let (messages, energies, mut cavities) = match self {
            Self::Binary(odds) => return odds.edge(bond, instance, ends, probabilities),
            Self::General { messages, energies, cavities } => (messages, energies, cavities.borrow_mut()),
        };
        let k = messages.field.k;
        let edge = messages.field.bonds[bond].edge_of(instance);
        let (first, second) = cavities.split_at_mut(k);
        leave_out(&energies[a * k..], messages.to_end(bond, edge, 0), first);
        leave_out(&energies[b * k..], messages.to_end(bond, edge, 1), second);
        let facing = Facing::new(&messages.field.bonds[bond], edge, 0, k);
        for (i, row) in probabilities.chunks_exact_mut(k).enumerate() {
            row.iter_mut().enumerate().for_each(|(j, entry)| *entry = first[i] + second[j] + facing.energy(i, j));
        }
        energies_to_probabilities(probabilities);
    }
}
