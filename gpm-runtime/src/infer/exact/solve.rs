//! The one place that chooses a schedule. Each part of a query goes to the first that does not decline it.

use super::compiled::grounded::{self, Grounding};
use super::compiled::weighted;
use super::plan::{Declined, Kernel, PartPlan, QueryPlan, Schedule};
use super::{checked, forest, independent, min_cut, scan, unrolled};
use crate::Error;
use crate::answers::Factor;
use crate::infer::query::{Element, Query, Task};
use crate::model::SizedModel;

/// Whether a schedule that has planned goes on to do the task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    Price,
}

/// What a plan would take.
#[derive(Debug, Clone, Default)]
pub struct Price {
    pub kernels: Vec<Kernel>,
    pub multiplications: f64,
    pub bytes: f64,
}

/// What a schedule made of a task.
#[derive(Debug)]
pub enum Attempt {
    Declined(Declined),
    Priced(Price),
    /// With the ln total.
    Done(f64),
}

impl From<Declined> for Result<Attempt, Error> {
    fn from(why: Declined) -> Self {
        Ok(Attempt::Declined(why))
    }
}

impl Price {
    pub fn add(&mut self, kernel: Kernel, multiplications: f64) {
        if !self.kernels.contains(&kernel) {
            self.kernels.push(kernel);
        }
        self.multiplications += multiplications;
    }

    pub fn into_plan(self, model: &SizedModel, schedule: Schedule, declined: Vec<(Schedule, Declined)>) -> PartPlan {
        let Self { kernels, multiplications, bytes } = self;
        let modelled = model.ir().variables.iter().filter(|variable| !variable.given);
        let variables = modelled.map(|variable| variable.name.to_string()).collect();
        PartPlan { variables, schedule, kernels, multiplications, bytes, declined }
    }
}

const SCHEDULES: [Schedule; 6] =
    [Schedule::Compiled, Schedule::Scan, Schedule::Independent, Schedule::Forest, Schedule::MinCut, Schedule::Unrolled];

/// Only the forest follows an index that is a variable along a whole run, so it also takes elements that nothing joins.
const SCHEDULES_OF_IRREGULAR_PLATES: [Schedule; 6] =
    [Schedule::Compiled, Schedule::Scan, Schedule::Forest, Schedule::Independent, Schedule::MinCut, Schedule::Unrolled];

impl Query<'_> {
    /// Does a task, and gives the ln total.
    pub fn solve(&self, mut task: Task<'_, '_>) -> Result<f64, Error> {
        if self.model.parts().is_empty() {
            return self.solve_whole(&mut task);
        }
        task.make_room(self, 0.0)?;
        let mut ln_total = 0.0;
        let mut is_exact = true;
        for part in self.model.parts() {
            let case = part.case_of(self.case);
            let query = self.of_part(part, &case);
            let ln_part = query.solve_whole(&mut task)?;
            if ln_part == f64::NEG_INFINITY {
                return Ok(ln_part);
            }
            ln_total += ln_part;
            is_exact &= !query.may_have_rounded(ln_part);
            self.notes.adopt_rewards(&query.notes);
        }
        if is_exact {
            self.notes.note_exact();
        }
        checked(ln_total)
    }

    /// What [`Self::solve`] would do.
    pub fn plan(&self, mut task: Task<'_, '_>) -> Result<QueryPlan, Error> {
        if self.model.parts().is_empty() {
            return Ok(QueryPlan { parts: vec![self.plan_whole(&mut task)?] });
        }
        let plan = |part| self.of_part(part, &part.case_of(self.case)).plan_whole(&mut task);
        Ok(QueryPlan { parts: self.model.parts().iter().map(plan).collect::<Result<_, _>>()? })
    }

    /// Whether each part goes to the scan or the forest, which take the rows of a stack side by side.
    pub fn runs_side_by_side(&self) -> bool {
        let is_taken = |query: &Query<'_>| {
            let takes = |attempt| matches!(attempt, Ok(Attempt::Priced(_)));
            query.model.check_tables_fit().is_ok()
                && (takes(scan::attempt(query, &mut Task::Total, Mode::Price))
                    || takes(forest::attempt(query, &mut Task::Total, Mode::Price)))
        };
        match self.model.parts() {
            [] => is_taken(self),
            parts => parts.iter().all(|part| is_taken(&self.of_part(part, &part.case_of(self.case)))),
        }
    }

    /// Whether only the compiled engine can take it in linear time, and only element by element.
    pub fn has_wide_factor_in_plates(&self) -> bool {
        let is_hidden_in_plate =
            |variable| self.has_gaps(variable) && self.is_discrete(variable) && !self.axes(variable).is_empty();
        let is_repeated = |factor: &gpm_core::ir::Factor| {
            !factor.repeat.axes.is_empty() && self.model.ir().family_of(factor).is_noisy()
        };
        !self.model.ir().axes.is_empty()
            && self.model.has_wide_factor()
            && (self.model.ir().factors.iter().any(is_repeated) || (0..self.columns.len()).any(is_hidden_in_plate))
    }

    /// The posterior over some elements, if they are cells that the compiled engine takes.
    pub fn joint_of_cells(&self, asked: &[Element]) -> Result<Option<Factor>, Error> {
        if self.model.ir().has_irregular_plates() {
            return Ok(None);
        }
        if self.has_wide_factor_in_plates()
            && let Some(grounding) = Grounding::of(self)?
        {
            let cells: Vec<_> = asked.iter().map(|&element| (grounding.variable_of(element), 0)).collect();
            return grounding.query()?.joint_of_cells(&cells);
        }
        let cells: Vec<_> = asked.iter().map(|&(variable, _)| variable).collect();
        if !cells.iter().all(|&cell| self.model.ir().variables[cell].is_cell()) {
            return Ok(None);
        }
        let joint = match self.model.parts().iter().find(|part| cells.iter().all(|&cell| part.includes[cell])) {
            Some(part) => weighted::joint(&self.of_part(part, &part.case_of(self.case)), &cells)?,
            None => weighted::joint(self, &cells)?,
        };
        if joint.is_some() {
            // The rest of the evidence must be possible too.
            self.possible(self.solve(Task::Total)?)?;
        }
        Ok(joint)
    }

    fn solve_whole(&self, task: &mut Task<'_, '_>) -> Result<f64, Error> {
        match self.choose(task, Mode::Run, |_, _| {})? {
            (_, Attempt::Done(ln_total)) => checked(ln_total),
            _ => unreachable!("a schedule that runs gives a total"),
        }
    }

    /// For the schedules that do not weigh the rows of a stack.
    fn solve_row_by_row(&self, task: &mut Task<'_, '_>) -> Result<f64, Error> {
        self.weighted_by_rows(&mut |row, weight| {
            let Task::Expect(accumulator) = task else { return row.solve_whole(task) };
            let of_stack = accumulator.weight;
            accumulator.weight *= weight;
            let ln_total = row.solve_whole(&mut Task::Expect(accumulator));
            accumulator.weight = of_stack;
            ln_total
        })
    }

    fn plan_whole(&self, task: &mut Task<'_, '_>) -> Result<PartPlan, Error> {
        let mut declined = Vec::new();
        match self.choose(task, Mode::Price, |schedule, why| declined.push((schedule, why)))? {
            (schedule, Attempt::Priced(price)) => Ok(price.into_plan(self.model, schedule, declined)),
            _ => unreachable!("a schedule that prices gives a price"),
        }
    }

    /// The first schedule that takes the task. `note` is told why each earlier one declined.
    fn choose(
        &self,
        task: &mut Task<'_, '_>,
        mode: Mode,
        mut note: impl FnMut(Schedule, Declined),
    ) -> Result<(Schedule, Attempt), Error> {
        // Only a table over the counts that could be the mode can find that of a mixture.
        let needs_count_table = task.maximises_mixture(self);
        let is_irregular = self.model.ir().has_irregular_plates();
        for schedule in if is_irregular { SCHEDULES_OF_IRREGULAR_PLATES } else { SCHEDULES } {
            if schedule == Schedule::Scan {
                self.model.check_tables_fit()?;
            }
            let attempt = match schedule {
                Schedule::MinCut if mode == Mode::Run && !self.row_weights.is_empty() => {
                    Attempt::Done(self.solve_row_by_row(task)?)
                }
                Schedule::Unrolled => unrolled::attempt(self, task, mode)?,
                Schedule::Compiled | Schedule::Scan if is_irregular => Attempt::Declined(Declined::RaggedOrIndexed),
                _ if needs_count_table => Attempt::Declined(Declined::Task),
                Schedule::Compiled if self.has_wide_factor_in_plates() => grounded::attempt(self, task, mode)?,
                Schedule::Compiled => weighted::attempt(self, task, mode)?,
                Schedule::Scan => scan::attempt(self, task, mode)?,
                // The forest weighs the rows of a stack, and keeps nothing for each but its numbers.
                Schedule::Independent if self.model.is_stacked => Attempt::Declined(Declined::Task),
                Schedule::Independent => independent::attempt(self, task, mode)?,
                Schedule::Forest => forest::attempt(self, task, mode)?,
                Schedule::MinCut => min_cut::attempt(self, task, mode)?,
            };
            match attempt {
                Attempt::Declined(why) => note(schedule, why),
                taken => return Ok((schedule, taken)),
            }
        }
        unreachable!("the last schedule declines nothing")
    }
}
