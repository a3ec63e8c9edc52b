//! Choosing a plan, and keeping a bounded number of them.
//!
//! The universal plan serves most queries of most models. Where it is expensive or does not apply, a plan is made for the
//! pattern of evidence: observed variables vanish from the tables, and variables with nothing known or asked below them are
//! pruned. The choice depends on the query alone, so earlier ones never change an answer.

use std::sync::{Arc, OnceLock};

use gpm_core::ir::VariableId;
use gpm_core::limits::{LARGEST_MEMORY_BUDGET, PLAIN_WORK_PER_BYTE, WORK_PER_BYTE};
use gpm_core::plan::order::FULL_EFFORT;
use gpm_core::plan::{Bottleneck, Conditioning, Goal, Outline, Plan, Task, Treatment};

use super::workspace::Workspace;
use crate::Error;
use crate::evidence::{Cell, Findings};
use crate::infer::Distribution;
use crate::model::SizedModel;

/// Plans, or refusals, that an engine remembers.
const MOST_CACHED: usize = 32;
/// Past this much memory, it keeps only the last four plans.
const MOST_CACHED_BYTES: u64 = 192 << 20;

/// What a query wants of its plan.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// The variables asked about; `None` is all.
    variables: Option<&'a [VariableId]>,
    /// What to do with them.
    treatment: Treatment,
    goal: Goal,
    universal_serves: bool,
}

impl<'a> Request<'a> {
    pub fn about(variables: Option<&'a [VariableId]>, treatment: Treatment, goal: Goal) -> Self {
        Self { variables, treatment, goal, universal_serves: false }
    }

    /// About no variable, so all that the evidence bears on are summed.
    pub fn summing(goal: Goal) -> Self {
        Self::about(Some(&[]), Treatment::Sum, goal)
    }

    pub fn marginals() -> Self {
        Self::about(None, Treatment::Sum, Goal::Marginals).or_universal(true)
    }

    pub fn or_universal(self, universal_serves: bool) -> Self {
        Self { universal_serves, ..self }
    }

    /// Writes what to do with each variable.
    pub fn treat(self, model: &SizedModel, seen: Findings<'_>, treatments: &mut Vec<Treatment>) {
        treatments.clear();
        treatments.extend(seen.cells.iter().enumerate().map(|(variable, cell)| match cell {
            Cell::Seen(_) => Treatment::Observed,
            Cell::Set(_) => Treatment::Intervened,
            _ if self.variables.is_none() => self.treatment,
            Cell::Unseen if !model.graph.is_in_clique(variable) => Treatment::Pruned,
            _ => Treatment::Sum,
        }));
        for &variable in self.variables.unwrap_or_default() {
            if !treatments[variable].is_fixed() {
                treatments[variable] = self.treatment;
            }
        }
        for &child in model.topological.iter().rev() {
            if !matches!(treatments[child], Treatment::Pruned | Treatment::Intervened) {
                for &parent in model.graph.parents(child) {
                    if treatments[parent] == Treatment::Pruned {
                        treatments[parent] = Treatment::Sum;
                    }
                }
            }
        }
    }

    pub fn task(self, model: &SizedModel, seen: Findings<'_>) -> Task {
        let mut treatments = Vec::new();
        self.treat(model, seen, &mut treatments);
        Task { treatments, goal: self.goal }
    }
}

/// Why there is no workspace. Cheap to clone, since a query may go on to find another way.
#[derive(Debug, Clone)]
pub enum Refusal {
    OverBudget(Arc<Excess>),
    Failed(Box<Error>),
}

/// A task that no plain plan fits.
#[derive(Debug)]
pub struct Excess {
    bottleneck: Bottleneck,
    /// The best that was found, unless some table would be beyond any machine.
    outline: Option<Outline>,
    conditioning: OnceLock<Option<Conditioning>>,
}

/// The multiplications that the budget allows.
pub fn most_work(distribution: &Distribution, per_byte: f64) -> f64 {
    per_byte * distribution.budget.min(LARGEST_MEMORY_BUDGET) as f64
}

impl Refusal {
    pub fn new(bottleneck: Bottleneck, outline: Option<Outline>) -> Self {
        Self::OverBudget(Arc::new(Excess { bottleneck, outline, conditioning: OnceLock::new() }))
    }

    pub fn has_outline(&self) -> bool {
        matches!(self, Self::OverBudget(excess) if excess.outline.is_some())
    }

    /// How to trade time for memory, unless that takes too long. The task must sum over all variables, or maximise over all.
    pub fn conditioning(&self, distribution: &Distribution) -> Result<&Conditioning, Self> {
        let Self::OverBudget(excess) = self else { return Err(self.clone()) };
        let Some(outline) = &excess.outline else { return Err(self.clone()) };
        let most_work = most_work(distribution, WORK_PER_BYTE);
        if outline.work() > most_work {
            // It is the work, and not the tables, that a budget must allow.
            return Err(Self::new(Bottleneck { bytes: outline.work() / WORK_PER_BYTE, ..outline.bottleneck() }, None));
        }
        let search = || Conditioning::search(distribution.model.ground(), outline, distribution.budget, most_work);
        excess.conditioning.get_or_init(search).as_ref().ok_or_else(|| self.clone())
    }

    pub fn of_table(variables: &[VariableId], bytes: f64) -> Self {
        Self::new(Bottleneck { variables: variables.to_vec(), entries: bytes / 8.0, bytes }, None)
    }

    pub fn into_error(self, distribution: &Distribution) -> Error {
        let bottleneck = match &self {
            Self::OverBudget(excess) => &excess.bottleneck,
            Self::Failed(error) => return Error::clone(error),
        };
        let variables = &distribution.schema().model.variables;
        let pieces = &distribution.model.ground().pieces;
        // A helper stands for the child whose conditional it is part of.
        let owner = |helper| pieces.iter().find(|piece| piece.scope.contains(&helper)).and_then(|piece| piece.child);
        let mut named: Vec<_> =
            bottleneck.variables.iter().filter_map(|&v| if v < variables.len() { Some(v) } else { owner(v) }).collect();
        named.sort_unstable();
        named.dedup();
        let names = named.into_iter().map(|variable| variables[variable].name.clone()).collect();
        Error::intractable(bottleneck.entries, bottleneck.bytes, distribution.budget, names)
    }
}

#[derive(Debug, Default)]
pub struct Plans {
    universal: Option<Workspace>,
    /// The most recently used is last.
    ready: Vec<Workspace>,
    refused: Vec<(Task, Refusal)>,
    treatments: Vec<Treatment>,
}

impl Plans {
    /// The memory held.
    pub fn bytes(&self) -> u64 {
        self.universal.iter().chain(&self.ready).map(|workspace| workspace.plan.bytes()).sum()
    }

    /// Drops the least recently used workspaces until one for `plan` fits the budget beside the rest, and makes it.
    pub fn make_workspace(&mut self, distribution: &Distribution, plan: Arc<Plan>) -> Result<Workspace, Refusal> {
        let is_full = |plans: &Self| {
            plans.ready.len() >= MOST_CACHED || plans.bytes() > MOST_CACHED_BYTES && plans.ready.len() > 3
        };
        while !self.ready.is_empty() && (is_full(self) || self.bytes() + plan.bytes() > distribution.budget) {
            self.ready.remove(0);
        }
        if self.bytes() + plan.bytes() > distribution.budget {
            self.universal = None;
        }
        Workspace::new(plan).map_err(|error| Refusal::Failed(Box::new(error)))
    }

    #[inline]
    pub fn choose(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        request: Request<'_>,
    ) -> Result<&mut Workspace, Refusal> {
        let may_be_universal = request.universal_serves && !seen.has_interventions();
        let universal = if may_be_universal { distribution.universal_plan(Goal::Marginals) } else { None };
        let Some(plan) = universal else { return self.specialise(distribution, seen, request, false) };
        if request.goal == Goal::Marginals
            && distribution.is_worth_specialising(plan, seen)
            && self.specialise(distribution, seen, request, true).is_ok()
        {
            return Ok(self.ready.last_mut().expect("it was used last"));
        }
        if self.universal.is_none() {
            self.universal = Some(self.make_workspace(distribution, plan.clone())?);
        }
        Ok(self.universal.as_mut().expect("it was just made"))
    }

    /// The workspace of a plan that was made elsewhere.
    pub fn running(&mut self, distribution: &Distribution, plan: &Arc<Plan>) -> Result<&mut Workspace, Refusal> {
        let workspace = match self.ready.iter().rposition(|workspace| Arc::ptr_eq(&workspace.plan, plan)) {
            Some(position) => self.ready.remove(position),
            None => self.make_workspace(distribution, plan.clone())?,
        };
        Ok(self.ready.push_mut(workspace))
    }

    /// If the universal plan would also serve, the new one is made from it with little search.
    fn specialise(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        request: Request<'_>,
        is_from_universal: bool,
    ) -> Result<&mut Workspace, Refusal> {
        request.treat(&distribution.model, seen, &mut self.treatments);
        let is_asked = |task: &Task| task.goal == request.goal && task.treatments == self.treatments;
        if let Some((_, refusal)) = self.refused.iter().find(|(task, _)| is_asked(task)) {
            return Err(refusal.clone());
        }
        let workspace = match self.ready.iter().rposition(|workspace| is_asked(&workspace.plan.task)) {
            Some(position) => self.ready.remove(position),
            None => {
                let task = Task { treatments: self.treatments.clone(), goal: request.goal };
                let plan =
                    plan(distribution, &task, is_from_universal).map_err(|refusal| self.refuse(task, refusal))?;
                self.make_workspace(distribution, Arc::new(plan))?
            }
        };
        Ok(self.ready.push_mut(workspace))
    }

    fn refuse(&mut self, task: Task, refusal: Refusal) -> Refusal {
        if self.refused.len() == MOST_CACHED {
            self.refused.remove(0);
        }
        self.refused.push((task, refusal.clone()));
        refusal
    }
}

fn plan(distribution: &Distribution, task: &Task, is_from_universal: bool) -> Result<Plan, Refusal> {
    let ground = distribution.model.ground();
    let universal = || distribution.model.tabulation().outline();
    let outline = if is_from_universal && let Ok(universal) = universal() {
        Ok(universal.observing(ground, task.treatments.clone()))
    } else if *task == Task::universal(ground) {
        universal().clone()
    } else {
        Outline::search(ground, task.clone(), FULL_EFFORT)
    };
    let outline = outline.map_err(|bottleneck| Refusal::new(bottleneck, None))?;
    let compiled = if outline.work() <= most_work(distribution, PLAIN_WORK_PER_BYTE) {
        outline.compile(ground, distribution.budget)
    } else {
        let bottleneck = outline.bottleneck();
        Err(Bottleneck { bytes: bottleneck.bytes.max(outline.work() / PLAIN_WORK_PER_BYTE), ..bottleneck })
    };
    compiled.map_err(|bottleneck| Refusal::new(bottleneck, Some(outline)))
}
