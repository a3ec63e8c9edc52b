//! The time update: the root of F P Fᵀ + B q Bᵀ, from that of P. For a smoother it also regresses the last state on the new
//! one, which gives G and S.
//!
//! The quick way forms that covariance and factorises it. That subtracts variances, so it serves only where little cancels.
//! Otherwise Thornton's way takes over: the new state is [F U | B] times independent noise, and weighted Gram-Schmidt on those
//! rows leaves a triangle again.

use super::form::Form;
use super::root::{Sums, expand};
use super::{Size, add_scaled, room};

/// The quick way serves while each new variance, given the later coordinates, is at least this share of its terms.
const LEAST_OWN_SHARE: f64 = 1.0 / 256.0;
/// For a smoother, this share of each old variance must also be left once the new state is known.
const LEAST_LEFT_SHARE: f64 = 1e-3;

/// U with its ones and zeros, by rows, and D.
pub(super) struct Root<'a> {
    pub rows: &'a mut [f64],
    pub variances: &'a mut [f64],
}

/// What a time update writes.
pub(super) struct Prediction<'a, 'r> {
    pub root: &'a mut Root<'r>,
    /// The size of what each new variance is the sum of.
    pub terms: &'a mut [f64],
    /// G and then S, for a smoother.
    pub backward: Option<&'a mut [f64]>,
}

impl Prediction<'_, '_> {
    /// Says whether it has kept its digits.
    #[inline(always)]
    pub fn by_covariance<const N: usize>(
        &mut self,
        size: Size<N>,
        form: &Form<'_>,
        prior: &[f64],
        mut spare: &mut [f64],
    ) -> bool {
        let n = size.get();
        let (transition, loading) = (&form.transition[..n * n], &form.loading[..n * n]);
        // The covariances of the last state, of that with the new one, and of the new one.
        let last = &mut [[0.0; N]; N];
        let last = room(last.as_flattened_mut(), &mut spare, n * n);
        let cross = &mut [[0.0; N]; N];
        let cross = room(cross.as_flattened_mut(), &mut spare, n * n);
        let new = &mut [[0.0; N]; N];
        let new = room(new.as_flattened_mut(), &mut spare, n * n);
        let column = &mut [0.0; N];
        let column = room(column, &mut spare, n);
        expand(size, prior, last);
        self.write_terms(size, form, |k| last[k * n + k]);
        for j in 0..n {
            column.fill(-0.0);
            for k in 0..n {
                add_scaled(column, transition[k * n + j], &last[k * n..][..n]);
            }
            cross[j * n..][..n].copy_from_slice(column);
            column.fill(-0.0);
            for k in 0..n {
                add_scaled(column, form.variances[k] * loading[k * n + j], &loading[k * n..][..n]);
            }
            for k in 0..n {
                add_scaled(column, cross[j * n + k], &transition[k * n..][..n]);
            }
            new[j * n..][..n].copy_from_slice(column);
        }

        // Each coordinate in turn, last first, is conditioned on.
        let mut has_digits = true;
        let inverses = column;
        for j in (0..n).rev() {
            let (earlier, pivot) = new[..(j + 1) * n].split_at_mut(j * n);
            has_digits &= pivot[j] > LEAST_OWN_SHARE * self.terms[j];
            inverses[j] = 1.0 / pivot[j];
            self.root.variances[j] = pivot[j];
            for i in 0..n {
                let share = if i < j { pivot[i] * inverses[j] } else { f64::from(i == j) };
                self.root.rows[i * n + j] = share;
                if i < j {
                    add_scaled(&mut earlier[i * n..][..n], -share, pivot);
                }
            }
        }
        let Some(backward) = self.backward.as_deref_mut().filter(|_| has_digits) else { return has_digits };

        let gain = new;
        let mut on_stack = [0.0; N];
        let floors = room(&mut on_stack, &mut spare, n);
        for k in 0..n {
            floors[k] = LEAST_LEFT_SHARE * last[k * n + k];
        }
        for j in (0..n).rev() {
            let (earlier, pivot) = cross[..(j + 1) * n].split_at_mut(j * n);
            for i in 0..n {
                gain[j * n + i] = pivot[i] * inverses[j];
                add_scaled(&mut last[i * n..][..n], -gain[j * n + i], pivot);
                if i < j {
                    add_scaled(&mut earlier[i * n..][..n], -self.root.rows[i * n + j], pivot);
                }
            }
        }
        divide_by_root(size, self.root, gain);
        for k in 0..n {
            has_digits &= last[k * n + k] >= floors[k];
        }
        backward[..n * n].copy_from_slice(gain);
        backward[n * n..2 * n * n].copy_from_slice(last);
        has_digits
    }

    #[inline(always)]
    fn write_terms<const N: usize>(&mut self, size: Size<N>, form: &Form<'_>, last_variance: impl Fn(usize) -> f64) {
        let n = size.get();
        let (transition, loading) = (&form.transition[..n * n], &form.loading[..n * n]);
        let (terms, variances) = (&mut self.terms[..n], &form.variances[..n]);
        terms.fill(-0.0);
        for k in 0..n {
            let (old, own) = (last_variance(k), variances[k]);
            for i in 0..n {
                let (weight, share) = (transition[k * n + i], loading[k * n + i]);
                terms[i] += weight * old * weight + share * own * share;
            }
        }
    }

    /// For a smoother, the last state's rows are projected on the new one's as those are made orthogonal.
    #[inline(always)]
    pub fn by_gram_schmidt<const N: usize, const IS_CAREFUL: bool>(
        &mut self,
        size: Size<N>,
        form: &Form<'_>,
        prior: &[f64],
        mut spare: &mut [f64],
        sums: &mut Sums<IS_CAREFUL>,
    ) {
        let n = size.get();
        let prior = &prior[..n * n];
        let entry = |i: usize, k: usize| if k == i { 1.0 } else { prior[k * n + i] };
        self.write_terms(size, form, |i| (0..n).fold(0.0, |sum, k| sum + entry(i, k) * prior[k * n + k] * entry(i, k)));
        let Self { root, backward, .. } = self;
        for i in 0..n {
            for k in 0..n {
                root.rows[i * n + k] = entry(i, k);
            }
            root.variances[i] = prior[i * n + i];
        }

        let (transition, loading) = (&form.transition[..n * n], &form.loading[..n * n]);
        // A row has an entry for each source of noise: the last state's, and then the new ones.
        let sources = 2 * n;
        let (mut new_rows, mut last_rows) = ([[[0.0; 2]; N]; N], [[[0.0; 2]; N]; N]);
        let new = room(new_rows.as_flattened_mut().as_flattened_mut(), &mut spare, n * sources);
        let last = room(last_rows.as_flattened_mut().as_flattened_mut(), &mut spare, n * sources);
        let variances = &mut [[0.0; 2]; N];
        let variances = room(variances.as_flattened_mut(), &mut spare, sources);
        let pivot = &mut [[0.0; 2]; N];
        let pivot = room(pivot.as_flattened_mut(), &mut spare, sources);
        let weighted = &mut [[0.0; 2]; N];
        let weighted = room(weighted.as_flattened_mut(), &mut spare, sources);
        variances[..n].copy_from_slice(root.variances);
        variances[n..].copy_from_slice(&form.variances[..n]);

        for i in 0..n {
            let (old, own) = pivot.split_at_mut(n);
            old.fill(-0.0);
            for k in 0..n {
                sums.add_scaled(old, transition[k * n + i], &root.rows[k * n..][..n]);
                own[k] = loading[k * n + i];
            }
            new[i * sources..][..sources].copy_from_slice(pivot);
            if backward.is_some() {
                last[i * sources..][..n].copy_from_slice(&root.rows[i * n..][..n]);
                last[i * sources + n..][..n].fill(0.0);
            }
        }

        for j in (0..n).rev() {
            pivot.copy_from_slice(&new[j * sources..][..sources]);
            for source in 0..sources {
                weighted[source] = variances[source] * pivot[source];
            }
            let variance = paired_dot(weighted, pivot);
            let inverse = if variance > 0.0 { 1.0 / variance } else { 0.0 };
            root.variances[j] = variance;
            for i in (0..j).rev() {
                root.rows[i * n + j] = project_out(&mut new[i * sources..][..sources], pivot, weighted, inverse, sums);
            }
            if let Some(backward) = backward {
                for i in 0..n {
                    backward[j * n + i] =
                        project_out(&mut last[i * sources..][..sources], pivot, weighted, inverse, sums);
                }
            }
        }

        // What is left of the last state's rows is the noise.
        let Some(backward) = backward else { return };
        let (gain, noise) = backward[..2 * n * n].split_at_mut(n * n);
        divide_by_root(size, root, gain);
        for k in 0..n {
            for source in 0..sources {
                weighted[source] = variances[source] * last[k * sources + source];
            }
            for i in 0..=k {
                noise[k * n + i] = paired_dot(weighted, &last[i * sources..][..sources]);
                noise[i * n + k] = noise[k * n + i];
            }
        }
    }
}

/// The regression on the new state's independent sources is G U. This leaves G.
#[inline(always)]
fn divide_by_root<const N: usize>(size: Size<N>, root: &Root<'_>, gain: &mut [f64]) {
    let n = size.get();
    for k in 1..n {
        let (earlier, column) = gain[..(k + 1) * n].split_at_mut(k * n);
        for i in 0..k {
            add_scaled(column, -root.rows[i * n + k], &earlier[i * n..][..n]);
        }
    }
}

/// a · b over an even length, in two lanes.
#[inline(always)]
fn paired_dot(a: &[f64], b: &[f64]) -> f64 {
    let mut lanes = [-0.0; 2];
    for (a, b) in a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0) {
        lanes = [lanes[0] + a[0] * b[0], lanes[1] + a[1] * b[1]];
    }
    lanes[0] + lanes[1]
}

/// Takes off a row its projection on the pivot, and gives the coefficient. `inverse` is that of the pivot's variance.
#[inline(always)]
fn project_out<const IS_CAREFUL: bool>(
    row: &mut [f64],
    pivot: &[f64],
    weighted: &[f64],
    inverse: f64,
    sums: &mut Sums<IS_CAREFUL>,
) -> f64 {
    let coefficient = paired_dot(weighted, row) * inverse;
    sums.add_scaled(row, -coefficient, pivot);
    coefficient
}
