//! From times to the steps of a plate.

use gpm_core::ir::VariableId;

use super::Subject;
use super::coded::leap_of_code;
use super::times::{Times, times_of_rows};
use crate::Error;
use crate::data::Dataset;

/// A step that would leave more gaps than this is not taken unless the user states it.
pub const MOST_STEPS_FOR_A_ROW: f64 = 20.0;
/// How far from a whole number of steps the time between two rows may be.
const TOLERANCE: f64 = 0.01;

/// The column of times in a long table, and how they become steps. A plain `&str` is one with the default settings.
///
/// Times are numbers, ISO dates with or without a time of day, or [ordered](Dataset::with_order) states. By default:
///
/// - Ordered states are one step each, from the first state on.
/// - If the times between rows are multiples of the shortest, that is the step. Dates that are whole months apart count in months.
/// - If they are not, but most times belong to several subjects, each time in the table is a step.
/// - Otherwise it is an error, which names the settings here. So are numbers that leap as a code does, from `202352` to `202401`.
///
/// A subject starts at its first row and ends at its last, and a step between them that has no row is a gap.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct TimeColumn {
    column: String,
    spacing: Spacing,
    has_common_start: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Spacing {
    Detected,
    Every(f64),
    TimesInTable,
    Consecutive,
}

impl<T: AsRef<str> + ?Sized> From<&T> for TimeColumn {
    fn from(column: &T) -> Self {
        Self::new(column.as_ref())
    }
}

impl TimeColumn {
    /// Names the column.
    pub fn new(column: &str) -> Self {
        Self { column: column.to_owned(), spacing: Spacing::Detected, has_common_start: false }
    }

    /// Steps of this length, and each row goes to the nearest. It is in the column's own units: months for `2024-03`, days
    /// for `2024-03-31`, and seconds with a time of day.
    pub fn every(self, step: f64) -> Self {
        Self { spacing: Spacing::Every(step), ..self }
    }

    /// Each time that some row has is a step, as trading days are.
    pub fn times_in_table(self) -> Self {
        Self { spacing: Spacing::TimesInTable, ..self }
    }

    /// Each of a subject's rows is one step after the last, however long ago that was. So none is a gap.
    pub fn consecutive(self) -> Self {
        Self { spacing: Spacing::Consecutive, ..self }
    }

    /// Every subject starts at the first time in the table, so one that joins late starts with gaps.
    pub fn common_start(self) -> Self {
        Self { has_common_start: true, ..self }
    }

    pub(super) fn column(&self) -> &str {
        &self.column
    }

    /// The step of each row that belongs to a subject. It is a float, since it may be too large for any array.
    pub(super) fn steps_of_rows(
        &self,
        table: &Dataset,
        column: VariableId,
        subjects: &[Subject],
    ) -> Result<Vec<f64>, Error> {
        let Times { values: mut times, are_numbers } =
            times_of_rows(table, column, subjects, self.spacing == Spacing::Detected)?;
        if table.provenance[column].is_ordered && self.spacing == Spacing::Detected {
            return Ok(times);
        }
        let visits = Visits::of(&times, subjects, self.has_common_start);
        let steps = match self.spacing {
            Spacing::Detected => self.detected_steps(&visits, are_numbers)?,
            Spacing::Every(step) if step > 0.0 && step.is_finite() => visits.nearest_steps(step),
            Spacing::Every(step) => return Err(Error::setting(format!("a step must be above 0, and not {step}"))),
            Spacing::TimesInTable => visits.ranks_in_table(),
            Spacing::Consecutive => visits.ranks_in_subjects(),
        };
        for ((subject, own_times), own_steps) in subjects.iter().zip(&visits.of_subjects).zip(&steps) {
            for &row in &subject.rows {
                times[row] = own_steps[rank(own_times, times[row])];
            }
        }
        Ok(times)
    }

    fn detected_steps(&self, visits: &Visits, are_numbers: bool) -> Result<Steps, Error> {
        let Some((step, steps)) = visits.regular_steps() else {
            return visits.shared_steps().ok_or_else(|| self.irregular());
        };
        let spans: Vec<_> =
            visits.of_subjects.iter().map(|times| [visits.start(times), times[times.len() - 1]]).collect();
        if are_numbers && let Some([before, after]) = leap_of_code(&visits.of_table, &spans, step) {
            let name = &self.column;
            return Err(Error::value(format!(
                "the times in `{name}` look like a code, such as a year and a week: they leap from {before} to {after}, over \
                 steps that no row has. Give `TimeColumn::new({name:?})` with `times_in_table()` to make each time one step, \
                 or with `every(step)` if those steps are real"
            )));
        }
        Ok(steps)
    }

    fn irregular(&self) -> Error {
        let name = &self.column;
        Error::value(format!(
            "the times in `{name}` are at no regular step, or at one that would leave nearly all steps as gaps. Give \
             `TimeColumn::new({name:?})` with `every(step)` to round them to steps, `consecutive()` to make each row one \
             step, or `times_in_table()` to make each time one"
        ))
    }
}

/// The distinct times, in rising order.
struct Visits {
    of_subjects: Vec<Vec<f64>>,
    of_table: Vec<f64>,
    has_common_start: bool,
    /// How many of the table's belong to several subjects.
    shared: usize,
}

/// For each subject, the step of each of its times.
type Steps = Vec<Vec<f64>>;

fn rank(times: &[f64], time: f64) -> usize {
    times.partition_point(|&other| other < time)
}

fn shortest_interval(times: &[f64]) -> f64 {
    times.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min)
}

impl Visits {
    fn of(times: &[f64], subjects: &[Subject], has_common_start: bool) -> Self {
        let own_times = |subject: &Subject| {
            let mut own: Vec<_> = subject.rows.iter().map(|&row| times[row]).collect();
            own.sort_unstable_by(f64::total_cmp);
            own.dedup();
            own
        };
        let of_subjects: Vec<_> = subjects.iter().map(own_times).collect();
        let mut of_table = of_subjects.concat();
        of_table.sort_unstable_by(f64::total_cmp);
        let shared = of_table.chunk_by(|a, b| a == b).filter(|same| same.len() > 1).count();
        of_table.dedup();
        Self { of_subjects, of_table, has_common_start, shared }
    }

    /// The time of a subject's step 0.
    fn start(&self, times: &[f64]) -> f64 {
        if self.has_common_start { self.of_table[0] } else { times[0] }
    }

    fn each(&self, step_of: &dyn Fn(&[f64], f64) -> f64) -> Steps {
        self.of_subjects.iter().map(|times| times.iter().map(|&time| step_of(times, time)).collect()).collect()
    }

    fn nearest_steps(&self, step: f64) -> Steps {
        self.each(&|times, time| ((time - self.start(times)) / step).round())
    }

    fn ranks_in_table(&self) -> Steps {
        self.each(&|times, time| (rank(&self.of_table, time) - rank(&self.of_table, self.start(times))) as f64)
    }

    fn ranks_in_subjects(&self) -> Steps {
        self.each(&|times, time| rank(times, time) as f64)
    }

    /// `None` unless every interval is some whole steps. Those are counted one by one, so that rounding does not add up.
    fn whole_steps(&self, step: f64) -> Option<Steps> {
        let mut all = Vec::with_capacity(self.of_subjects.len());
        for times in &self.of_subjects {
            let mut previous = self.start(times);
            let mut position = 0.0;
            let mut steps = Vec::with_capacity(times.len());
            for &time in times {
                let interval = (time - previous) / step;
                if (interval - interval.round()).abs() > TOLERANCE {
                    return None;
                }
                position += interval.round();
                steps.push(position);
                previous = time;
            }
            all.push(steps);
        }
        Some(all)
    }

    fn is_dense(&self, steps: &Steps) -> bool {
        let rows: usize = self.of_subjects.iter().map(Vec::len).sum();
        let lengths = steps.iter().map(|steps| steps[steps.len() - 1] + 1.0);
        lengths.sum::<f64>() <= MOST_STEPS_FOR_A_ROW * rows as f64
    }

    /// The length of a step too, if all times are whole steps apart.
    fn regular_steps(&self) -> Option<(f64, Steps)> {
        // Weekly visits are a week apart even if each subject has a weekday of its own.
        let within_subjects =
            self.of_subjects.iter().map(|times| shortest_interval(times)).fold(f64::INFINITY, f64::min);
        let within_table = shortest_interval(&self.of_table);
        let within_subjects = if within_subjects.is_finite() { within_subjects } else { within_table };
        let with_step = |step| Some((step, self.whole_steps(step).filter(|steps| self.is_dense(steps))?));
        with_step(within_subjects).or_else(|| with_step(within_table))
    }

    /// A step for each time in the table, if most belong to several subjects.
    fn shared_steps(&self) -> Option<Steps> {
        let are_shared = 2 * self.shared > self.of_table.len();
        are_shared.then(|| self.ranks_in_table()).filter(|steps| self.is_dense(steps))
    }
}
