//! A model of conjugate pairs, as blocks of hidden variables that can each be updated exactly.
//!
//! A block's update is its posterior under the expected logarithms of its factors:
//!
//! ```text
//! ln q(block) = E[ln p(everything)] over the other blocks + constant
//! ```
//!
//! Each such update raises the bound E ln p(everything) + Σ entropy(q), which is at most the ln evidence. If no factor joins
//! two blocks, one update of each gives the posterior, and the bound is the ln evidence.
//!
//! Winn and Bishop (2005), "Variational message passing".

mod beliefs;
pub mod draws;
pub mod expectations;
mod normal_block;
mod normal_law;
pub mod pieces;
mod pool;
pub mod prior_block;
mod prior_law;
pub mod rate_law;
pub mod states;
mod table_law;
mod ties;

use std::sync::Arc;

use expectations::{Counts, Expectations, Layout};
use normal_block::{NormalBlock, NormalFactor};
use pieces::{Law, Piece};
use prior_block::{Hearing, PriorBlock};
use states::{StateBlock, Tables, Treatment};
use ties::Ties;

use super::listing::Hierarchy;
use crate::Error;
use crate::infer::exact::checked;
use crate::infer::query::{Element, Query};
use crate::math::{LN_TWO_PI, add_scaled, cholesky, inner};

pub struct ConjugateModel<'a> {
    pub hierarchy: &'a Hierarchy<'a>,
    /// One for each live cohort.
    pub pieces: Vec<Piece<'a>>,
    pub states: StateBlock,
    pub normals: NormalBlock,
    pub ties: Ties,
    /// Parents first.
    pub priors: Vec<PriorBlock>,
    layout: Arc<Layout>,
}

/// A factor for each block.
#[derive(Debug, Clone)]
pub struct Approximation {
    pub expectations: Expectations,
    /// For each prior block, the natural parameters of each element.
    pub naturals: Vec<Vec<f64>>,
    pub normal: NormalFactor,
    /// Of each discrete variable that the states' block [remembers](StateBlock::remembers).
    pub marginals: Vec<Vec<f64>>,
    /// The states' share of the bound, as of their last update.
    ln_states: f64,
}

impl<'a> ConjugateModel<'a> {
    /// Under [`Treatment::MeanField`], the normals too are independent of each other and of their scalers.
    pub fn new(hierarchy: &'a Hierarchy<'a>, treatment: Treatment) -> Result<Self, Error> {
        let query = hierarchy.query;
        let layout = Arc::new(Layout::of(query)?);
        let pieces = hierarchy.live_cohorts().map(|cohort| Piece::of(query, cohort, &layout));
        let pieces: Vec<_> = pieces.collect::<Result<_, _>>()?;
        let has_blocks = treatment != Treatment::MeanField;
        let states = StateBlock::new(hierarchy, &pieces, treatment)?;
        let normals = NormalBlock::new(hierarchy, &pieces, has_blocks)?;
        let ties = if has_blocks { Ties::of(query, &pieces, &normals) } else { Ties::default() };

        let mut live = vec![Vec::new(); query.columns.len()];
        let mut order = Vec::new();
        for &(variable, element) in hierarchy.live.iter().filter(|at| query.model.variables[at.0].prior.is_some()) {
            order.extend(live[variable].is_empty().then_some(variable));
            live[variable].push(element);
        }
        let block = |variable| PriorBlock::new(query, &pieces, variable, std::mem::take(&mut live[variable]));
        let priors = order.into_iter().map(block).collect();
        Ok(Self { hierarchy, pieces, states, normals, ties, priors, layout })
    }

    pub fn query(&self) -> &'a Query<'a> {
        self.hierarchy.query
    }

    /// With uniform states, each prior variable at its prior, and each normal at 0.
    pub fn at_priors(&self, tables: &mut Tables) -> Result<Approximation, Error> {
        let query = self.query();
        let counts = self.pieces.iter().map(Piece::fixed_counts).collect();
        let mut approximation = Approximation {
            expectations: Expectations::new(query, self.layout.clone(), counts),
            naturals: self
                .priors
                .iter()
                .map(|block| vec![1.0; query.elements(block.variable) * block.set_len])
                .collect(),
            normal: NormalFactor::default(),
            marginals: Vec::new(),
            ln_states: 0.0,
        };
        self.assume_states(self.states.uniform_marginals(query), &mut approximation, tables);
        for block in 0..self.priors.len() {
            self.update_prior(block, Hearing::Prior, &mut approximation)?;
        }
        Ok(approximation)
    }

    /// Takes the hidden states to be independent, with these marginals.
    pub fn assume_states(&self, mut marginals: Vec<Vec<f64>>, approximation: &mut Approximation, tables: &mut Tables) {
        let query = self.query();
        let marginal = |(variable, element): (usize, usize)| {
            &marginals[variable][element * query.card(variable)..][..query.card(variable)]
        };
        tables.counts.fill(0.0);
        let mut shares = Vec::new();
        for (piece, range) in self.pieces.iter().zip(&self.states.ranges).filter(|(piece, _)| piece.is_switched()) {
            for instance in 0..piece.cohort.count {
                piece.components.switches.independent_entries(piece.cohort, instance, marginal, &mut shares);
                add_scaled(&mut tables.counts[range.start + piece.table_of(instance) * shares.len()..], 1.0, &shares);
            }
        }
        self.absorb_counts(tables, &mut approximation.expectations);
        for variable in (0..marginals.len()).filter(|&variable| !self.states.remembers(variable)) {
            marginals[variable] = Vec::new();
        }
        approximation.marginals = marginals;
    }

    fn absorb_counts(&self, tables: &Tables, expectations: &mut Expectations) {
        let all = self.pieces.iter().zip(&self.states.ranges).zip(&mut expectations.counts);
        for ((piece, range), counts) in all.filter(|((piece, _), _)| piece.is_switched()) {
            let of_tables = &tables.counts[range.clone()];
            let entries = piece.components.switches.entries;
            match piece.pool() {
                Some(pool) => pool.count(|instance, entry| of_tables[instance * entries + entry], counts),
                None => of_tables.clone_into(&mut counts.weights),
            }
        }
    }

    /// Writes the expected logarithms of each piece that has hidden states.
    pub fn fill_tables(&self, expectations: &Expectations, tables: &mut Tables) {
        for (number, range) in self.states.ranges.iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            let lns = &mut tables.lns[range.clone()];
            match &self.pieces[number].law {
                Law::Normal(law) if let Some(pool) = &law.pool => {
                    let shape = |component: usize, bell: &mut pool::Bell| {
                        bell.peak = law.peak(self.query(), expectations, number, component, &mut bell.precision);
                        law.centre(self.query(), expectations, component, &mut bell.centre);
                    };
                    pool.expected_lns(shape, lns);
                }
                _ => self.expected_lns(number, expectations, lns),
            }
        }
    }

    /// For each component of a piece.
    fn expected_lns(&self, piece: usize, expectations: &Expectations, lns: &mut [f64]) {
        match &self.pieces[piece].law {
            Law::Table(law) => law.expected_lns(expectations, lns),
            Law::Rate(law) => law.expected_lns(expectations, lns),
            Law::Prior(law) => law.expected_lns(self.query(), expectations, lns),
            Law::Normal(law) => law.expected_lns(self.query(), expectations, piece, lns),
        }
    }

    /// Says whether the evidence is possible.
    pub fn update_states(&self, approximation: &mut Approximation, tables: &mut Tables) -> Result<bool, Error> {
        self.fill_tables(&approximation.expectations, tables);
        approximation.ln_states = checked(self.states.expect(tables, &mut approximation.marginals))?;
        self.absorb_counts(tables, &mut approximation.expectations);
        Ok(approximation.ln_states > f64::NEG_INFINITY)
    }

    /// Gives how far the means moved, in standard deviations.
    pub fn update_normals(&self, Approximation { expectations, normal, .. }: &mut Approximation) -> Result<f64, Error> {
        /// After a step of this many deviations, its rounding may show.
        const LONG: f64 = 1e3;
        if self.normals.elements.is_empty() {
            return Ok(0.0);
        }
        let query = self.query();
        let step = self.normals.solve(query, &self.pieces, expectations, normal)?;
        self.normals.spread(&self.pieces, normal, expectations);
        let distance = self.normals.size_of_step(query, normal, expectations, &step);
        if distance > LONG {
            self.normals.refine(query, &self.pieces, expectations, normal);
        }
        Ok(distance)
    }

    /// Gives how far its parameters moved, as a share of their size.
    pub fn update_prior(
        &self,
        number: usize,
        hearing: Hearing,
        approximation: &mut Approximation,
    ) -> Result<f64, Error> {
        let block = &self.priors[number];
        let naturals = &mut approximation.naturals[number];
        let mut distance = 0.0_f64;
        for elements in &block.colours {
            let gathered = block.gather(self, &approximation.expectations, hearing);
            for own in elements.iter().map(|element| element * block.set_len..(element + 1) * block.set_len) {
                distance = distance.max(block.distance(&naturals[own.clone()], &gathered[own.clone()]));
                naturals[own.clone()].copy_from_slice(&gathered[own]);
            }
            block.expect(self.query(), naturals, elements, &mut approximation.expectations)?;
        }
        Ok(distance)
    }

    /// Updates every block but the states. Gives how far the farthest moved.
    pub fn update_reals(&self, approximation: &mut Approximation) -> Result<f64, Error> {
        let mut distance = self.update_normals(approximation)?;
        for block in 0..self.priors.len() {
            distance = distance.max(self.update_prior(block, Hearing::All, approximation)?);
        }
        // A tied normal is as wide as its scaler now says.
        if !self.ties.unknowns.is_empty() {
            self.update_normals(approximation)?;
        }
        Ok(distance)
    }

    /// The bound, if the states were the last to be updated.
    pub fn bound(&self, approximation: &Approximation) -> Result<f64, Error> {
        checked(approximation.ln_states + self.bound_without_states(approximation)?)
    }

    /// The natural parameters of a live element of some prior block.
    fn natural<'n>(&self, naturals: &'n [Vec<f64>], (variable, element): Element) -> &'n [f64] {
        let number = self.priors.iter().position(|block| block.variable == variable).expect("it has a block");
        let length = self.priors[number].set_len;
        &naturals[number][element * length..][..length]
    }

    /// The terms of the bound that no hidden state enters.
    pub fn bound_without_states(
        &self,
        Approximation { expectations, naturals, normal, .. }: &Approximation,
    ) -> Result<f64, Error> {
        let query = self.query();
        let mut bound = 0.0;
        // The elements whose entropies have been counted with their priors.
        let mut with_entropy = foldhash::HashSet::default();
        for (number, piece) in self.pieces.iter().enumerate().filter(|(_, piece)| !piece.is_switched()) {
            let mut lns = vec![0.0; piece.components.len()];
            self.expected_lns(number, expectations, &mut lns);
            if let Law::Prior(law) = &piece.law {
                for (ln, component) in lns.iter_mut().zip(&law.components).filter(|(_, each)| law.is_firm(each)) {
                    *ln = law.ln_beside(component, self.natural(naturals, component.child), expectations);
                    with_entropy.insert(component.child);
                }
            }
            bound += inner(&lns, &expectations.counts[number].weights);
        }
        for (block, naturals) in self.priors.iter().zip(naturals) {
            bound += block
                .entropy(query, naturals, expectations, |element| !with_entropy.contains(&(block.variable, element)))?;
        }
        bound += 0.5 * (self.normals.len() as f64 * (LN_TWO_PI + 1.0) - normal.ln_det);
        // J was factored at E s, but the entropy of a tied normal has E ln s.
        for (&scaler, unknowns) in &self.ties.unknowns {
            let ln_of_mean = cholesky::ln_det(expectations.mean(query, scaler)).unwrap_or(f64::NAN);
            bound -= 0.5 * unknowns * (expectations.mean_lns_of(scaler)[0] - ln_of_mean);
        }
        Ok(bound)
    }

    /// The error for evidence that has been found impossible. It names an observation that is so by itself, if there is one.
    pub fn impossible(&self, expectations: &Expectations) -> Error {
        let query = self.query();
        for (number, piece) in self.pieces.iter().enumerate().filter(|(_, piece)| !piece.is_pooled()) {
            let mut lns = vec![0.0; piece.components.len()];
            self.expected_lns(number, expectations, &mut lns);
            let mut tables = lns.chunks_exact(piece.components.switches.entries);
            let Some(group) = tables.position(|table| table.iter().all(|&ln| ln == f64::NEG_INFINITY)) else {
                continue;
            };
            let instance = piece.components.leaders[group] as usize;
            let operands = piece.cohort.operands.iter().filter(|operand| operand.shifts.is_empty());
            let elements = operands.map(|operand| (operand.variable, operand.elements[instance] as usize));
            let findings = elements.filter(|&at| !query.has_gap(at) && !query.model.ir().variables[at.0].given);
            return Error::impossible(findings.map(|element| query.finding(element).into()).collect());
        }
        Error::impossible(Vec::new().into())
    }
}

impl Piece<'_> {
    /// Its counts, if it has no hidden states.
    fn fixed_counts(&self) -> Counts {
        let mut counts = Counts::default();
        match self.pool() {
            _ if self.is_switched() => {}
            Some(pool) => pool.count(|_, _| 1.0, &mut counts),
            None => {
                counts.weights = vec![0.0; self.components.len()];
                self.components.groups.iter().for_each(|&group| counts.weights[group as usize] += 1.0);
            }
        }
        counts
    }
}
