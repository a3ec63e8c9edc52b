//! A hidden Markov chain: a scan in which each step has one hidden discrete variable, linked to the step before by a matrix
//! Aₜ. With bₜ the product of the step's other factors, its *likelihood* (Rabiner, 1989):
//!
//! p(x) ∝ b₀(x₀) Πₜ Aₜ(xₜ₋₁, xₜ) bₜ(xₜ)
//!
//! Where an intervention cuts a step off from the one before, its matrix is all ones.
//!
//! This file has what [forward-backward](super::forward_backward) and [Viterbi](super::viterbi) share.

use std::ops::Range;

use gpm_core::ir::VariableId;
use rand::Rng;

use super::feed::blocks;
use super::link::Link;
use crate::Error;
use crate::infer::exact::plan::Kernel;
use crate::infer::exact::product::{Scale, TableProduct};
use crate::infer::exact::solve::Price;
use crate::infer::query::{Choice, Task};
use crate::kernels::chain::sparse::Sources;
use crate::kernels::log_tree::choose;
use crate::math::largest;

pub struct HiddenChain<'a> {
    pub variable: VariableId,
    /// The number of its states.
    pub k: usize,
    /// At least 2.
    pub length: usize,
    pub link: Link<'a>,
    pub likelihood: TableProduct<'a>,
}

/// Takes the row before some steps, followed by room for theirs, and fills those in. Says whether it could.
pub type Advance<'c, 'a> = dyn FnMut(&mut HiddenChain<'a>, Range<usize>, &mut [f64]) -> Result<bool, Error> + 'c;

impl<'a> HiddenChain<'a> {
    /// The numbers that a pass back needs.
    pub fn messages(&self) -> f64 {
        self.length as f64 * (self.k + self.link.kept_entries()) as f64
    }

    pub fn add_price(&self, task: &Task<'_, '_>, price: &mut Price) {
        let kernel = if task.wants_best() { Kernel::Viterbi } else { Kernel::ForwardBackward };
        price.add(kernel, self.length as f64 * (self.k * self.k) as f64);
    }

    /// Of the steps after the first.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        blocks(1..self.length, if self.link.product.varies() { self.k * self.k } else { self.k })
    }

    pub fn run(mut self, task: &mut Task<'_, '_>) -> Result<f64, Error> {
        match task {
            Task::Choose(Choice { random: None, states, .. }) => self.viterbi(&mut states[self.variable]),
            _ => self.forward_backward(task),
        }
    }

    /// Advances from the `first` row through each block. If `rows` is empty, none is kept. Gives the last row, unless
    /// `advance` gave up.
    pub fn sweep(
        &mut self,
        first: Vec<f64>,
        rows: &mut [f64],
        advance: &mut Advance<'_, 'a>,
    ) -> Result<Option<Vec<f64>>, Error> {
        let k = self.k;
        let mut window = first;
        rows.iter_mut().zip(&window).for_each(|(place, &entry)| *place = entry);
        for steps in self.blocks() {
            let block = match rows.get_mut((steps.start - 1) * k..steps.end * k) {
                Some(block) => block,
                None => {
                    let last = window.len() - k;
                    window.copy_within(last.., 0);
                    window.resize((steps.len() + 1) * k, 0.0);
                    &mut window
                }
            };
            if !advance(self, steps, block)? {
                return Ok(None);
            }
        }
        let all = if rows.is_empty() { &window[..] } else { rows };
        Ok(Some(all[all.len() - k..].to_vec()))
    }

    /// The first row of logarithms, and what was taken off it to make the largest 0.
    pub fn first_logarithms(&mut self) -> Result<(Vec<f64>, f64), Error> {
        let mut first = vec![0.0; self.k];
        self.likelihood.write(&(0..1), Scale::Logarithms, &mut first)?;
        let top = largest(&first);
        first.iter_mut().for_each(|entry| *entry -= top.max(f64::MIN));
        Ok((first, top))
    }

    /// Writes ln α or, if it `maximises`, Viterbi's δ. Gives the ln total or best score.
    pub fn forward_in_logarithms(
        &mut self,
        sources: &mut Sources,
        rows: &mut [f64],
        maximises: bool,
    ) -> Result<f64, Error> {
        let (first, mut ln_total) = self.first_logarithms()?;
        let mut block = Vec::new();
        let last = self.sweep(first, rows, &mut |chain, steps, rows| {
            block.resize(steps.len() * chain.k, 0.0);
            chain.likelihood.write(&steps, Scale::Logarithms, &mut block)?;
            chain.link.load(&steps, Scale::Logarithms)?;
            chain.link.copy_to_sources(sources);
            ln_total += sources.forward(chain.link.choices(), &block, rows, maximises);
            Ok(ln_total > f64::NEG_INFINITY)
        })?;
        let ln_last = match last {
            Some(last) if !maximises => last.iter().map(|ln| ln.exp()).sum::<f64>().ln(),
            _ => 0.0,
        };
        Ok(ln_total + ln_last)
    }

    /// After a forward pass, writes a path from its end. `pick` is given each state's entry of a step's row, which before
    /// the last step is first `combine`d with that of its transition into the next step's state.
    pub fn trace_back(
        &mut self,
        (rows, scale): (&[f64], Scale),
        path: &mut [u32],
        combine: impl Fn(f64, f64) -> f64,
        mut pick: impl FnMut(&[f64]) -> usize,
    ) -> Result<(), Error> {
        let mut columns = Vec::new();
        let mut terms = vec![0.0; self.k];
        let mut next = pick(&rows[rows.len() - self.k..]);
        path[self.length - 1] = next as u32;
        for steps in self.blocks().rev() {
            self.link.load(&steps, scale)?;
            self.link.copy_to_columns(self.k, &mut columns);
            crate::math::by_width!(self.k, |k| {
                let terms = &mut terms[..k];
                for (step, &matrix) in steps.zip(self.link.choices()).rev() {
                    let row = &rows[(step - 1) * k..][..k];
                    let column = &columns[(matrix as usize * k + next) * k..][..k];
                    (0..k).for_each(|from| terms[from] = combine(row[from], column[from]));
                    next = pick(terms);
                    path[step - 1] = next as u32;
                }
            });
        }
        Ok(())
    }

    /// After [`Self::forward_in_logarithms`]: a draw or, without a generator, the best path.
    pub fn trace_back_in_logarithms(
        &mut self,
        sources: &mut Sources,
        rows: &[f64],
        path: &mut [u32],
        mut random: Option<&mut (dyn Rng + '_)>,
    ) -> Result<(), Error> {
        let k = self.k;
        let mut next = choose(rows[rows.len() - k..].iter().copied(), random.as_deref_mut());
        path[self.length - 1] = next as u32;
        for steps in self.blocks().rev() {
            self.link.load(&steps, Scale::Logarithms)?;
            self.link.copy_to_sources(sources);
            for (step, &matrix) in steps.zip(self.link.choices()).rev() {
                let inflows = sources.inflows(matrix, next);
                let ln_weights = inflows.iter().map(|inflow| rows[(step - 1) * k + inflow.from] + inflow.ln);
                next = inflows[choose(ln_weights, random.as_deref_mut())].from;
                path[step - 1] = next as u32;
            }
        }
        Ok(())
    }
}
