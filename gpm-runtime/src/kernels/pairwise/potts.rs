//! Max-product messages along Potts edges, for labels few enough that a belief stays in `N` vector registers.
//!
//! ```text
//! m(j) = min(cavity(j) - minᵢ cavity(i), weight)
//! ```

use fearless_simd::{Simd, SimdBase, f64x4};

use super::Field;
use super::mailboxes::{LANES, Turn};
use super::turns::{Renewal, Sender, padded};

pub struct PottsSender<'a, S: Simd, const N: usize> {
    field: &'a Field,
    belief: [f64x4<S>; N],
    /// In the last vector: 1 for each label, and 0 for the padding.
    is_label: f64x4<S>,
}

#[inline(always)]
fn least_of<S: Simd, const N: usize>(vectors: &[f64x4<S>; N]) -> f64 {
    let mut least = vectors[0];
    for &vector in &vectors[1..] {
        least = least.min(vector);
    }
    least.reduce_min()
}

impl<'a, S: Simd, const N: usize> PottsSender<'a, S, N> {
    #[inline(always)]
    pub fn new(simd: S, field: &'a Field) -> Self {
        let is_label = [0, 1, 2, 3].map(|lane| f64::from((N - 1) * LANES + lane < field.k));
        Self { field, belief: [f64x4::splat(simd, 0.0); N], is_label: f64x4::from_slice(simd, &is_label) }
    }
}

impl<S: Simd, const N: usize> Sender<S> for PottsSender<'_, S, N> {
    #[inline(always)]
    fn gather(&mut self, simd: S, turn: &Turn<'_>) {
        let (whole, last) = self.field.unary(turn.site).split_at((N - 1) * LANES);
        for (belief, energies) in self.belief.iter_mut().zip(whole.as_chunks::<LANES>().0) {
            *belief = f64x4::from_slice(simd, energies);
        }
        self.belief[N - 1] = padded(simd, last, 0);
        for slot in 0..turn.arcs().len() {
            for (belief, message) in self.belief.iter_mut().zip(&turn.incoming(slot).as_chunks::<LANES>().0[..N]) {
                *belief += f64x4::from_slice(simd, message);
            }
        }
    }

    #[inline(always)]
    fn least(&self) -> f64 {
        least_of(&self.belief)
    }

    #[inline(always)]
    fn send(&mut self, simd: S, turn: &mut Turn<'_>, slot: usize, share: f64, renewal: &mut Renewal<S>) -> f64 {
        let arc = turn.arcs()[slot];
        let bond = &self.field.bonds[arc.bond()];
        let ceiling = f64x4::splat(simd, bond.weight(arc.edge as usize) * bond.cap.unwrap_or(1.0));
        let mut cavity = self.belief;
        for (cavity, message) in cavity.iter_mut().zip(&turn.incoming(slot).as_chunks::<LANES>().0[..N]) {
            *cavity = *cavity * share - f64x4::from_slice(simd, message);
        }
        let least = least_of(&cavity);
        for (vector, kept) in turn.outgoing(slot).as_chunks_mut::<LANES>().0[..N].iter_mut().enumerate() {
            let ceiling = if vector + 1 == N { ceiling * self.is_label } else { ceiling };
            renewal.renew(simd, kept, (cavity[vector] - least).min(ceiling));
        }
        least
    }
}
