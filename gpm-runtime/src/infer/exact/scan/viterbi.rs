//! The Viterbi algorithm: the best path of a [hidden chain](super::chain) (Rabiner, 1989).
//!
//! - forward: δₜ(j) = ln bₜ(j) + maxᵢ [δₜ₋₁(i) + ln Aₜ(i, j)]
//! - back: xₜ₋₁ is the i that gave δₜ(xₜ).

use super::chain::HiddenChain;
use crate::Error;
use crate::infer::exact::product::Scale;
use crate::kernels::chain::dense::{Transitions, extend_exits, follow_sources, is_small};
use crate::kernels::chain::sparse::Sources;
use crate::kernels::matrices::{Matrices, Reading};
use crate::math::{first_largest, largest};
use crate::support::buffers::try_filled;

impl HiddenChain<'_> {
    /// Writes the best path, and gives its ln score.
    pub(super) fn viterbi(&mut self, path: &mut [u32]) -> Result<f64, Error> {
        if !self.is_sparse()? {
            // Adding zero turns a score of -0 into 0.
            return Ok(self.dense_viterbi(path)? + 0.0);
        }
        let mut sources = Sources::new(self.k);
        let mut scores = try_filled(0.0, self.length * self.k)?;
        let ln_score = self.forward_in_logarithms(&mut sources, &mut scores, true)?;
        if ln_score > f64::NEG_INFINITY {
            self.trace_back_in_logarithms(&mut sources, &scores, path, None)?;
        }
        Ok(ln_score)
    }

    /// Whether the matrices are large and shared, and most transitions at the start are impossible.
    fn is_sparse(&mut self) -> Result<bool, Error> {
        if self.k <= 8 || self.link.product.varies() {
            return Ok(false);
        }
        self.link.load(&(1..self.length.min(16)), Scale::Logarithms)?;
        let is_sparse = |table: &[f64]| 4 * table.iter().filter(|ln| ln.is_finite()).count() < table.len();
        Ok(self.link.tables().chunks_exact(self.k * self.k).any(is_sparse))
    }

    /// A small matrix notes back pointers as it goes. A large one keeps δ, and finds them again along the path alone.
    fn dense_viterbi(&mut self, path: &mut [u32]) -> Result<f64, Error> {
        let k = self.k;
        let mut matrices = Matrices::new(k);
        let mut exits = Vec::new();
        let mut scores = try_filled(0.0, if is_small(k) { 0 } else { self.length * k })?;
        let mut back_pointers = try_filled(0, if is_small(k) { self.length * k } else { 0 })?;
        let (first, mut ln_score) = self.first_logarithms()?;
        let mut block = Vec::new();
        let last = self.sweep(first, &mut scores, &mut |chain, steps, rows| {
            block.resize(steps.len() * k, 0.0);
            chain.likelihood.write(&steps, Scale::Logarithms, &mut block)?;
            chain.link.load(&steps, Scale::Logarithms)?;
            let (standing, tables) = chain.link.new_tables(matrices.count());
            exits.truncate(standing * k);
            extend_exits(&mut exits, k, tables);
            chain.link.copy_to_matrices(&mut matrices, Reading::AsWritten);

            let transitions = Transitions { matrices: &matrices, choices: chain.link.choices() };
            transitions.maximise(&exits, &block, rows, back_pointers.get_mut(steps.start * k..).unwrap_or_default());
            // Scores that grew with the length would round away small differences.
            let last = &mut rows[block.len()..];
            let top = largest(last);
            last.iter_mut().for_each(|score| *score -= top);
            ln_score += top;
            Ok(top > f64::NEG_INFINITY)
        })?;
        match last {
            _ if ln_score == f64::NEG_INFINITY => {}
            Some(last) if is_small(k) => follow_sources(k, &back_pointers, first_largest(&last), path),
            _ => self.trace_back((&scores, Scale::Logarithms), path, |a, b| a + b, first_largest)?,
        }
        Ok(ln_score)
    }
}
