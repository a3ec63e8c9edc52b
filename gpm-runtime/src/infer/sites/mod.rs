//! A query as a [`Field`]: each element of a hidden discrete variable is a site, and no factor joins more than two.
//!
//! Variables that are [private] to a site are eliminated first, and so have no sites of their own.

mod buckets;
mod energies;
mod private;

use gpm_core::ir::{FactorId, Index, VariableId};
use rand::Rng;

use self::buckets::PrivateVariables;
use super::approx::table_field::not_pairwise;
use super::exact::ancestral::Lineage;
use super::exact::plan::Declined;
use super::query::{Accumulator, Choice, Element, FactorView, Query, Roles, Run, Scratch, Task, for_each_run};
use crate::Error;
use crate::answers::Posterior;
use crate::evidence::Case;
use crate::kernels::pairwise::{Beliefs, Field, Footprint, check_bytes};
use crate::kernels::propagation::{Convergence, LoopyBp};

/// A factor, and the positions in its scope that are hidden.
struct SiteFactor {
    view: FactorView,
    hidden: Vec<usize>,
    /// For an instance whose two sites are one.
    diagonal: Option<FactorView>,
}

/// Why a query is no field.
#[derive(Debug, Clone, Copy)]
pub enum Unfit {
    HiddenReal(VariableId),
    NotPairwise(FactorId),
}

impl Unfit {
    fn into_error(self, query: &Query<'_>) -> Error {
        Error::unsupported(match self {
            Self::NotPairwise(factor) => not_pairwise(&query.model.statement(factor)),
            Self::HiddenReal(variable) => {
                let name = query.model.ir().name_of(variable);
                format!("`{name}` is real and hidden, and this method takes only discrete sites")
            }
        })
    }
}

impl From<Unfit> for Declined {
    fn from(unfit: Unfit) -> Self {
        match unfit {
            Unfit::HiddenReal(_) => Self::HiddenReal,
            Unfit::NotPairwise(_) => Self::NotPairwise,
        }
    }
}

pub struct Sites {
    /// For each variable, the number of its first site if it has any.
    firsts: Vec<Option<usize>>,
    count: usize,
    /// The most states of any.
    k: usize,
    /// Those without a private variable.
    factors: Vec<SiteFactor>,
    private: PrivateVariables,
}

impl SiteFactor {
    fn new(query: &Query<'_>, factor: FactorId, is_hidden: &[bool], task: &Task<'_, '_>) -> Self {
        let scope = query.scope(factor);
        let hidden: Vec<_> = (0..scope.len()).filter(|&at| is_hidden[scope[at]]).collect();
        let cards: Vec<_> = hidden.iter().map(|&at| query.card(scope[at])).collect();
        let axes: Vec<_> = (0..scope.len()).map(|position| hidden.iter().position(|&at| at == position)).collect();
        let maximises_gaps = query.child(factor).is_some_and(|child| !is_hidden[child] && task.maximises(child));
        let view = FactorView { maximises_gaps, ..FactorView::new(query, factor, &axes, &cards) };
        let diagonal = matches!(hidden[..], [a, b] if scope[a] == scope[b]).then(|| {
            let merged: Vec<_> = axes.iter().map(|axis| axis.map(|_| 0)).collect();
            FactorView { maximises_gaps, ..FactorView::new(query, factor, &merged, &cards[..1]) }
        });
        Self { view, hidden, diagonal }
    }

    fn is_pair(&self) -> bool {
        self.hidden.len() == 2
    }

    /// The number of states at its first or second site, or 1 if it has no such site.
    fn card(&self, query: &Query<'_>, end: usize) -> usize {
        self.hidden.get(end).map_or(1, |&at| query.card(query.scope(self.view.factor)[at]))
    }
}

/// Where a run's instances lie among the sites: for each of up to two ends, the first site and the stride.
#[derive(Clone, Copy)]
enum Ends {
    None,
    One { first: usize, stride: usize },
    Two { firsts: [usize; 2], strides: [usize; 2] },
}

impl Sites {
    /// The error says why the query is no field.
    pub fn of(query: &Query<'_>, task: &Task<'_, '_>) -> Result<Self, Error> {
        query.check_tables_fit()?;
        Self::plan(query, task).map_err(|unfit| unfit.into_error(query))
    }

    pub fn plan(query: &Query<'_>, task: &Task<'_, '_>) -> Result<Self, Unfit> {
        // A private variable whose tables would crowd the budget is better left as sites, if those make a field.
        match Self::eliminating(query, task, query.distribution.budget as f64 / 2.0) {
            Err(Unfit::NotPairwise(_)) => Self::eliminating(query, task, f64::INFINITY),
            outcome => outcome,
        }
    }

    /// Without the private variables, as far as their tables take at most `most_bytes`.
    fn eliminating(query: &Query<'_>, task: &Task<'_, '_>, most_bytes: f64) -> Result<Self, Unfit> {
        let Roles { relevant, is_hidden, is_latent } = Roles::of(query, task);
        let is_unfit = |&variable: &VariableId| is_latent[variable] || query.columns[variable].summary.has_ignored;
        if let Some(variable) = (0..relevant.len()).find(is_unfit) {
            return Err(Unfit::HiddenReal(variable));
        }
        let ids = (0..query.model.factors.len()).filter(|&id| query.child(id).is_none_or(|child| relevant[child]));
        let ids: Vec<_> = ids.collect();
        let buckets = private::plan(query, task, &ids, &is_hidden, most_bytes);
        let mut is_private = vec![false; is_hidden.len()];
        buckets.iter().for_each(|bucket| is_private[bucket.variable] = true);
        let (private_ids, ids): (Vec<_>, Vec<_>) =
            ids.into_iter().partition(|&id| query.scope(id).iter().any(|&variable| is_private[variable]));
        let hidden_in = |id: FactorId| query.scope(id).iter().filter(|&&variable| is_hidden[variable]).count();
        if let Some(&id) = ids.iter().find(|&&id| hidden_in(id) > 2) {
            return Err(Unfit::NotPairwise(id));
        }

        let mut firsts = vec![None; is_hidden.len()];
        let mut count = 0_usize;
        let mut k = 1;
        for variable in (0..is_hidden.len()).filter(|&variable| is_hidden[variable] && !is_private[variable]) {
            firsts[variable] = Some(count);
            count = count.saturating_add(query.elements(variable));
            k = k.max(query.card(variable));
        }
        let views = |ids: Vec<_>| ids.into_iter().map(|id| SiteFactor::new(query, id, &is_hidden, task)).collect();
        let private = PrivateVariables::new(buckets, views(private_ids));
        Ok(Self { firsts, count, k, factors: views(ids), private })
    }

    /// For a task that draws or scores, and so needs only what bears on the evidence.
    pub fn informed(query: &Query<'_>) -> Result<Self, Error> {
        Self::of(query, &Task::Total)
    }

    /// The same with a site for every hidden element, private or not, for a method that takes them one at a time.
    pub fn unreduced(query: &Query<'_>) -> Result<Self, Error> {
        query.check_tables_fit()?;
        Self::eliminating(query, &Task::Total, f64::NEG_INFINITY).map_err(|unfit| unfit.into_error(query))
    }

    /// The sites of the cliques alone, for the pseudo-likelihood of some `data`. What is private is a site if the data has it.
    pub fn of_cliques(cliques: &Query<'_>, data: &Query<'_>) -> Result<Self, Error> {
        match Self::unreduced(cliques) {
            Ok(sites) if sites.variables().all(|(variable, _)| !data.has_gaps(variable)) => Ok(sites),
            _ => Self::informed(cliques),
        }
    }

    pub fn has_edges(&self) -> bool {
        self.factors.iter().any(|factor| factor.is_pair())
    }

    /// Whether some site may have energies of its own from two sources, whose sum is rounded.
    pub fn adds_up_unaries(&self, query: &Query<'_>) -> bool {
        !self.private.buckets.is_empty()
            || self.variables().any(|(variable, _)| {
                let sources = |factor: &SiteFactor| {
                    let declared = &query.model.ir().factors[factor.view.factor];
                    match factor.hidden[..] {
                        [at] if declared.scope[at] != variable => 0,
                        [at] if declared.repeat.access(at).iter().any(|index| matches!(index, Index::Lookup(_))) => 2,
                        [_] if *declared.repeat.axes == *query.axes(variable) => 1,
                        // It is in another plate, and so may reach a site many times.
                        [_] => 2,
                        _ => 0,
                    }
                };
                let likelihoods = usize::from(!query.columns[variable].weights.is_empty());
                self.factors.iter().map(sources).sum::<usize>() + likelihoods > 1
            })
    }

    /// The most states of any site.
    pub fn labels_per_site(&self) -> usize {
        self.k
    }

    /// About what the field and a method on it take.
    pub fn bytes(&self, query: &Query<'_>, method: Footprint) -> f64 {
        let pairs = self.factors.iter().filter(|factor| factor.is_pair());
        let edges: f64 = pairs.map(|pair| query.most_instances(pair.view.factor)).sum();
        self.count as f64 * (8 * self.k + method.per_site) as f64
            + edges * method.per_edge as f64
            + self.private_bytes(query)
    }

    fn private_bytes(&self, query: &Query<'_>) -> f64 {
        self.private.buckets.iter().map(|bucket| bucket.bytes(query)).sum()
    }

    pub fn check_room(&self, query: &Query<'_>, method: Footprint) -> Result<(), Error> {
        check_bytes(self.bytes(query, method), query.distribution.budget)
    }

    /// Each variable that has sites, and the number of its first.
    pub fn variables(&self) -> impl Iterator<Item = (VariableId, usize)> + Clone {
        self.firsts.iter().enumerate().filter_map(|(variable, first)| Some((variable, (*first)?)))
    }

    fn first_site(&self, variable: VariableId) -> usize {
        self.firsts[variable].expect("it has sites")
    }

    pub fn element(&self, site: usize) -> Element {
        let (variable, first) = self.variables().filter(|&(_, first)| first <= site).last().expect("it is a site");
        (variable, site - first)
    }

    /// The state that a case has at each site. `None` if it lacks one.
    pub fn labels(&self, query: &Query<'_>) -> Option<Vec<u32>> {
        if self.variables().any(|(variable, _)| query.has_gaps(variable)) {
            return None;
        }
        let states: Vec<_> = self.variables().map(|(variable, _)| &query.columns[variable].states[..]).collect();
        Some(states.concat())
    }

    /// Calls `visit(view, run, ends)` for each run of a factor.
    fn for_each_run(
        &self,
        query: &Query<'_>,
        factor: &SiteFactor,
        mut visit: impl FnMut(&FactorView, Run<'_>, Ends) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let view = &factor.view;
        let scope = query.scope(view.factor);
        for_each_run(query, view.factor, view.entries, |run| {
            let site = |at: usize| self.first_site(scope[at]) + run.elements[at];
            let one = |at: usize| Ends::One { first: site(at), stride: view.moves[at] };
            let two = |pair: [usize; 2]| Ends::Two { firsts: pair.map(site), strides: pair.map(|at| view.moves[at]) };
            match (&factor.hidden[..], &factor.diagonal) {
                (&[a, b], Some(diagonal)) if site(a) == site(b) => visit(diagonal, run, one(a)),
                (&[a, b], _) => visit(view, run, two([a, b])),
                (&[at], _) => visit(view, run, one(at)),
                _ => visit(view, run, Ends::None),
            }
        })
    }

    /// Arrows along edges may make a cycle, or give an element two distributions.
    fn check_arrows(query: &Query<'_>) -> Result<(), Error> {
        let is_irregular = |factor: &gpm_core::ir::Factor| {
            let mut parents = factor.repeat.accesses.iter().flatten();
            factor.child().is_some() && parents.any(|index| matches!(index, Index::At(_) | Index::End(..)))
        };
        if query.model.ir().factors.iter().any(is_irregular) || query.needs_walk_of_arrows() {
            let mut lineage = Lineage::new(query)?;
            let has_conditional = |&variable: &VariableId| !query.model.variables[variable].conditionals.is_empty();
            for variable in (0..query.columns.len()).filter(has_conditional) {
                for element in 0..query.elements(variable) {
                    lineage.push((variable, element));
                    while lineage.next(|_| true)?.is_some() {}
                }
            }
        }
        Ok(())
    }

    /// Adds the marginals and statistics that are wanted.
    pub fn absorb(
        &self,
        query: &Query<'_>,
        beliefs: &impl Beliefs,
        accumulator: &mut Accumulator<'_>,
    ) -> Result<(), Error> {
        let k = self.k;
        let mut posteriors = Vec::new();
        let mut scratch = Scratch::default();
        // Beliefs are over k states, which may be more than a variable has.
        let mut padded = vec![0.0; if self.has_edges() { k * k } else { k }];
        let mut bonds = 0;
        for factor in &self.factors {
            let bond = bonds;
            bonds += usize::from(factor.is_pair());
            if !factor.view.yields(query, accumulator) {
                continue;
            }
            let columns = factor.card(query, 1);
            let mut edge = 0;
            self.for_each_run(query, factor, |view, run, ends| {
                posteriors.resize(run.count * view.entries, 0.0);
                for (index, posterior) in posteriors.chunks_exact_mut(view.entries).enumerate() {
                    match ends {
                        Ends::None => posterior[0] = 1.0,
                        Ends::One { first, stride } if view.entries == k => {
                            beliefs.site(first + index * stride, posterior)
                        }
                        Ends::One { first, stride } => {
                            beliefs.site(first + index * stride, &mut padded[..k]);
                            posterior.copy_from_slice(&padded[..view.entries]);
                        }
                        Ends::Two { firsts, strides } => {
                            let ends = [0, 1].map(|end| firsts[end] + index * strides[end]);
                            if view.entries == k * k {
                                beliefs.edge(bond, edge, ends, posterior);
                            } else {
                                beliefs.edge(bond, edge, ends, &mut padded);
                                let rows = posterior.chunks_exact_mut(columns).zip(padded.chunks_exact(k));
                                rows.for_each(|(row, padded)| row.copy_from_slice(&padded[..columns]));
                            }
                            edge += 1;
                        }
                    }
                }
                view.absorb(query, run, &posteriors, accumulator, &mut scratch)
            })?;
        }
        self.absorb_private(query, beliefs, accumulator)?;
        if !accumulator.wants_marginals() {
            return Ok(());
        }
        for (variable, first) in self.variables() {
            let card = query.card(variable);
            for element in 0..query.elements(variable) {
                beliefs.site(first + element, &mut padded[..k]);
                accumulator.add_probabilities((variable, element), card, &padded[..card], 1.0);
            }
        }
        Ok(())
    }

    /// Writes the labels, and chooses the private variables to go with them.
    pub fn write(&self, query: &Query<'_>, labels: &[u32], choice: &mut Choice<'_>) -> Result<(), Error> {
        for (variable, first) in self.variables() {
            let states = &mut choice.states[variable];
            let count = states.len();
            states.copy_from_slice(&labels[first..][..count]);
        }
        self.private.choose(query, choice)
    }

    /// A whole state with these labels. What is not a site is drawn or, without a generator, is at its best.
    pub fn state(&self, query: &Query<'_>, labels: &[u32], random: Option<&mut dyn Rng>) -> Result<Case, Error> {
        let mut choice = Choice::new(query, random, vec![false; query.columns.len()], true);
        self.write(query, labels, &mut choice)?;
        super::exact::ancestral::complete(query, &mut choice)?;
        Ok(choice.into_case(query))
    }

    /// The field, unless the evidence is plainly impossible.
    pub fn possible_field(&self, query: &Query<'_>) -> Result<Field, Error> {
        let field = self.field(query)?;
        query.possible(if field.is_plainly_impossible() { f64::NEG_INFINITY } else { 0.0 })?;
        Ok(field)
    }
}

impl Query<'_> {
    /// The sites over which `map` maximises.
    pub fn maximised_sites(&self) -> Result<Sites, Error> {
        Sites::of(self, &Task::Choose(&mut Choice::pending(None, self.maximised(None), true)))
    }

    /// The sites that have marginals.
    pub fn marginal_sites(&self) -> Result<Sites, Error> {
        Sites::of(self, &Task::Expect(&mut Accumulator::pending(self)))
    }

    /// Every marginal, by belief propagation.
    pub fn loopy_marginals(&self, settings: &LoopyBp) -> Result<(Posterior, Convergence), Error> {
        settings.check()?;
        let sites = self.marginal_sites().map_err(|unfit| self.instead_of_a_field(&unfit))?;
        sites.check_room(self, Footprint::of_beliefs(sites.k))?;
        let mut accumulator = Accumulator::of_marginals(self)?;
        let field = sites.possible_field(self)?;
        let (beliefs, report) = crate::kernels::pairwise::belief_propagation::beliefs(&field, settings)?;
        sites.absorb(self, &beliefs, &mut accumulator)?;
        Ok((Posterior::new(self, accumulator.beliefs)?, report))
    }
}
