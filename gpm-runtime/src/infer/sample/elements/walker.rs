//! One Gibbs chain: by sweeps of a field where the query is one with loops, and else by exact blocks.

use std::sync::Arc;

use super::blocks::Scheme;
use super::switching::may_switch;
use crate::Error;
use crate::evidence::Case;
use crate::infer::conditioned::Conditioned;
use crate::infer::exact::unrolled as ground;
use crate::infer::query::Query;
use crate::infer::sample::batch::Batch;
use crate::infer::sample::estimands::Estimands;
use crate::infer::sample::gibbs::Gibbs;
use crate::infer::sample::scouts::StartStates;
use crate::infer::sample::transition::Transition;
use crate::infer::sites::Sites;
use crate::kernels::pairwise::Field;
use crate::kernels::pairwise::gibbs::{Sweeper, apart};
use crate::kernels::pairwise::swendsen_wang::move_clusters;
use crate::support::parallel::Random;

/// A move of clusters costs as much as several sweeps, so it comes once in this many.
const SWEEPS_PER_CLUSTER_MOVE: usize = 4;
/// Exact draws are made ahead, up to this many and up to this many numbers, since they share a forward pass.
const MOST_DRAWS_AHEAD: usize = 1024;
const MOST_NUMBERS_AHEAD: usize = 1 << 20;
/// A grid or a graph with more states than this is not searched for a cheap exact plan.
const MOST_NARROW: usize = 4096;

/// What all chains of one query share.
#[derive(Clone)]
enum SweepPlan {
    /// All states and reals are one block.
    Whole {
        draws_ahead: usize,
    },
    Blocks(Scheme),
    Field(Arc<FieldPlan>),
}

struct FieldPlan {
    sites: Sites,
    field: Field,
    sweeper: Sweeper,
    moves_clusters: bool,
}

impl SweepPlan {
    /// Exact draws and clusters of a field are for a run that `must_mix`; a single chain keeps to the local moves that its user can watch.
    fn new(query: &Query<'_>, settings: Gibbs, must_mix: bool) -> Result<Self, Error> {
        // Other queries are quicker to draw on their own schedules, or too large to try.
        let estimands = Estimands::of(&Conditioned::Columns(query)).len();
        let may_be_narrow = must_mix && query.model.ir().axes.len() > 1 && (1..=MOST_NARROW).contains(&estimands);
        if settings.blocks && (may_be_narrow || may_switch(query)) && ground::is_cheap(query) {
            return Ok(Self::Whole {
                draws_ahead: (MOST_NUMBERS_AHEAD / estimands.max(1)).clamp(16, MOST_DRAWS_AHEAD),
            });
        }
        let is_chain = settings.blocks && query.model.ir().axes.len() < 2;
        let sites = if settings.blocks { Sites::informed(query) } else { Sites::unreduced(query) };
        if let Some(sites) = sites.ok().filter(|sites| !is_chain && sites.has_edges()) {
            let field = sites.possible_field(query)?;
            if field.hard.is_none() && (field.edges() >= field.sites() || !settings.blocks) {
                let sweeper = Sweeper::new(&field)?;
                let moves_clusters = must_mix && settings.blocks;
                return Ok(Self::Field(Arc::new(FieldPlan { sites, field, sweeper, moves_clusters })));
            }
        }
        Scheme::new(query, settings).map(Self::Blocks)
    }
}

impl FieldPlan {
    /// Each site as if it had no edges, or else at its wanted label if that is possible.
    fn labels(&self, wanted: Option<&StartStates>, random: &mut Random) -> Vec<u32> {
        let mut labels = apart(&self.field, random);
        let Some(wanted) = wanted else { return labels };
        for (site, label) in labels.iter_mut().enumerate() {
            let (variable, element) = self.sites.element(site);
            if self.field.unary(site)[wanted[variable][element] as usize].is_finite() {
                *label = wanted[variable][element];
            }
        }
        labels
    }
}

/// The chains of one query.
pub struct ElementSweeps<'a> {
    query: &'a Query<'a>,
    plan: SweepPlan,
}

impl<'a> ElementSweeps<'a> {
    pub fn new(query: &'a Query<'a>, settings: Gibbs, must_mix: bool) -> Result<Self, Error> {
        query.check_tables_fit()?;
        Ok(Self { query, plan: SweepPlan::new(query, settings, must_mix)? })
    }

    /// Whether each sweep is an independent draw from the posterior.
    pub fn is_exact(&self) -> bool {
        match &self.plan {
            SweepPlan::Whole { .. } => true,
            SweepPlan::Blocks(scheme) => scheme.is_exact(),
            SweepPlan::Field(_) => false,
        }
    }

    fn walker(&self, state: Case, labels: Vec<u32>, random: Random) -> ElementWalker {
        ElementWalker { plan: self.plan.clone(), state, labels, ahead: Vec::new(), sweeps: 0, random }
    }

    /// A chain at a whole state.
    pub fn start_from(&self, from: &Query<'_>, mut random: Random) -> ElementWalker {
        let labels = match &self.plan {
            SweepPlan::Field(plan) => plan.sites.labels(from).unwrap_or_else(|| plan.labels(None, &mut random)),
            _ => Vec::new(),
        };
        self.walker(from.case.clone(), labels, random)
    }
}

impl Transition for ElementSweeps<'_> {
    type Chain = ElementWalker;

    fn start(&self, wanted: Option<&StartStates>, mut random: Random) -> Result<ElementWalker, Error> {
        Ok(match &self.plan {
            SweepPlan::Whole { draws_ahead } => {
                let ahead = ground::draws(self.query, *draws_ahead, &mut random)?;
                ElementWalker { ahead, ..self.walker(Case::default(), Vec::new(), random) }
            }
            SweepPlan::Blocks(scheme) => {
                self.walker(scheme.first(self.query, wanted, &mut random)?, Vec::new(), random)
            }
            SweepPlan::Field(plan) => self.walker(Case::default(), plan.labels(wanted, &mut random), random),
        })
    }

    /// Independent draws need no burn-in.
    fn sweep(&self, walker: &mut ElementWalker, sweeps: usize) -> Result<(), Error> {
        if self.is_exact() { Ok(()) } else { walker.sweep(self.query, sweeps) }
    }

    fn batch(&self, walker: &mut ElementWalker, rows: usize, thin: usize) -> Result<Batch, Error> {
        Batch::of_draws(self.query.distribution.schema(), rows, || walker.advance(self.query, thin))
    }

    fn random(walker: &mut ElementWalker) -> &mut Random {
        &mut walker.random
    }
}

pub struct ElementWalker {
    plan: SweepPlan,
    /// Unless the plan is a field, which has labels.
    state: Case,
    labels: Vec<u32>,
    /// Exact draws that are still to come.
    ahead: Vec<Case>,
    /// How many a field with clusters has had.
    sweeps: usize,
    random: Random,
}

impl ElementWalker {
    fn sweep(&mut self, query: &Query<'_>, sweeps: usize) -> Result<(), Error> {
        match &self.plan {
            SweepPlan::Whole { draws_ahead } => {
                if self.ahead.is_empty() {
                    self.ahead = ground::draws(query, *draws_ahead, &mut self.random)?;
                }
                self.state = self.ahead.pop().expect("some were drawn");
            }
            SweepPlan::Blocks(scheme) => {
                (0..sweeps).try_for_each(|_| scheme.sweep(query, &mut self.state, &mut self.random))?
            }
            SweepPlan::Field(plan) if plan.moves_clusters => {
                for _ in 0..sweeps {
                    if self.sweeps.is_multiple_of(SWEEPS_PER_CLUSTER_MOVE) {
                        move_clusters(&plan.field, &mut self.labels, &mut self.random);
                    }
                    plan.sweeper.sweep(&plan.field, &mut self.labels, 1, &mut self.random);
                    self.sweeps += 1;
                }
            }
            SweepPlan::Field(plan) => plan.sweeper.sweep(&plan.field, &mut self.labels, sweeps, &mut self.random),
        }
        Ok(())
    }

    /// The draw after `thin` more sweeps, on the query that it was started on.
    pub fn advance(&mut self, query: &Query<'_>, thin: usize) -> Result<Case, Error> {
        self.sweep(query, thin)?;
        match &self.plan {
            SweepPlan::Field(plan) => plan.sites.state(query, &self.labels, Some(&mut self.random)),
            _ => Ok(self.state.clone()),
        }
    }
}
