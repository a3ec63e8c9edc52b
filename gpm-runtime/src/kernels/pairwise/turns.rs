//! One pass of belief propagation or TRW-S, in which each site in turn gathers its messages and sends new ones.

use std::sync::atomic::{AtomicU64, Ordering};

use fearless_simd::{Simd, SimdBase, f64x4};

use super::Field;
use super::mailboxes::{LANES, Mailboxes, Turn, Turns};
use super::messages::{AnySender, Summer};
use super::potts::PottsSender;
use crate::math::detect;

/// How the sites send their messages.
#[derive(Clone, Copy)]
pub struct Sending<'a> {
    /// Max-product has none.
    pub summer: Option<&'a Summer>,
    pub damping: f64,
    pub is_backwards: bool,
    /// Whether messages also go to the sites that have had their turn.
    pub is_both_ways: bool,
    /// Set for TRW-S, in which a site shares its belief among its chains. Each writes here the bits of what it adds to the bound.
    pub bounds: Option<&'a [AtomicU64]>,
}

/// The arithmetic of a turn.
pub trait Sender<S: Simd> {
    /// Sets the belief: the site's energies plus all its messages.
    fn gather(&mut self, simd: S, turn: &Turn<'_>);
    /// The belief's least energy.
    fn least(&self) -> f64;
    /// Renews the message along an arc from `share` of the belief, and gives the energy that levelling took off it.
    fn send(&mut self, simd: S, turn: &mut Turn<'_>, slot: usize, share: f64, renewal: &mut Renewal<S>) -> f64;
}

/// Replaces messages, and notes how much they change.
pub struct Renewal<S: Simd> {
    damping: f64,
    change: f64x4<S>,
}

impl<S: Simd> Renewal<S> {
    #[inline(always)]
    pub fn renew(&mut self, simd: S, kept: &mut [f64; LANES], new: f64x4<S>) {
        let step = f64x4::from_slice(simd, kept) - new;
        // Rounding alone moves a large energy.
        self.change = self.change.max(step.abs() - new * 1e-13);
        // The next site waits for this message, so it is spared any arithmetic that it can be.
        (if self.damping == 0.0 { new } else { new + step * self.damping }).store_slice(kept);
    }
}

/// One vector of a row of energies. Beyond the row's end, they are infinite.
#[inline(always)]
pub fn padded<S: Simd>(simd: S, energies: &[f64], vector: usize) -> f64x4<S> {
    match energies[vector * LANES..] {
        [a, b, c, d, ..] => f64x4::from_slice(simd, &[a, b, c, d]),
        [a, b, c] => f64x4::from_slice(simd, &[a, b, c, f64::INFINITY]),
        [a, b] => f64x4::from_slice(simd, &[a, b, f64::INFINITY, f64::INFINITY]),
        [a] => f64x4::from_slice(simd, &[a, f64::INFINITY, f64::INFINITY, f64::INFINITY]),
        [] => f64x4::splat(simd, f64::INFINITY),
    }
}

impl Sending<'_> {
    /// Gives the largest change of a message.
    pub fn pass(self, messages: &mut Mailboxes<'_>) -> f64 {
        let field = messages.field;
        let is_potts = self.summer.is_none() && field.bonds.iter().all(|bond| bond.cap.is_some_and(|cap| cap <= 1.0));
        let potts_vectors = is_potts.then_some(field.k.div_ceil(LANES));
        messages.pass(
            self.is_backwards,
            &|turns| fearless_simd::dispatch!(detect(), simd => self.choose_sender(simd, field, potts_vectors, turns)),
        )
    }

    #[inline(always)]
    fn choose_sender<S: Simd>(self, simd: S, field: &Field, potts_vectors: Option<usize>, turns: Turns<'_>) -> f64 {
        match potts_vectors {
            Some(1) => self.take_turns(simd, PottsSender::<S, 1>::new(simd, field), turns),
            Some(2) => self.take_turns(simd, PottsSender::<S, 2>::new(simd, field), turns),
            Some(3) => self.take_turns(simd, PottsSender::<S, 3>::new(simd, field), turns),
            Some(4) => self.take_turns(simd, PottsSender::<S, 4>::new(simd, field), turns),
            _ => self.take_turns(simd, AnySender::new(field, self.summer), turns),
        }
    }

    #[inline(always)]
    fn take_turns<S: Simd>(self, simd: S, mut sender: impl Sender<S>, mut turns: Turns<'_>) -> f64 {
        let mut renewal = Renewal { damping: self.damping, change: f64x4::splat(simd, 0.0) };
        while let Some(mut turn) = turns.next_turn() {
            let site = turn.site;
            let arcs = turn.arcs();
            let is_later = |head: u32| (head as usize > site) != self.is_backwards;
            sender.gather(simd, &turn);
            let mut share = 1.0;
            let mut bound = 0.0;
            if self.bounds.is_some() {
                let later = arcs.iter().filter(|arc| is_later(arc.head)).count();
                let chains = later.max(arcs.len() - later).max(1);
                share /= chains as f64;
                if chains > later {
                    // These chains end here.
                    bound = (chains - later) as f64 * share * sender.least();
                }
            }
            for (slot, arc) in arcs.iter().enumerate() {
                if self.is_both_ways || is_later(arc.head) {
                    bound += sender.send(simd, &mut turn, slot, share, &mut renewal);
                }
            }
            if let Some(bounds) = self.bounds {
                bounds[site].store(bound.to_bits(), Ordering::Relaxed);
            }
        }
        renewal.change.reduce_max()
    }
}
