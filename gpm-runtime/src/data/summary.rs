//! A table's columns in a few lines of text.

use std::fmt;

use gpm_core::ir::{Kind, VariableId};
use gpm_core::wording::Count;

use super::dataset::{is_array, width};
use super::provenance::Presence;
use super::{ColumnKind, Dataset};
use crate::evidence::GAP;

/// More states than this are cut short.
const STATES_SHOWN: usize = 8;

/// One line of a summary.
struct ColumnSummary<'a> {
    name: &'a str,
    kind: String,
    gaps: String,
    values: String,
}

/// What a column's cells or arrays come to.
struct Extremes {
    gaps: usize,
    least: f64,
    greatest: f64,
}

impl Extremes {
    fn add(&mut self, states: &[u32], reals: &[f64]) {
        self.gaps += states.iter().filter(|&&state| state == GAP).count();
        for &real in reals {
            self.gaps += usize::from(real.is_nan());
            self.least = self.least.min(real);
            self.greatest = self.greatest.max(real);
        }
    }
}

/// To six significant digits, unless it is a whole number of fewer than sixteen.
fn short(number: f64) -> String {
    if number.fract() == 0.0 && number.abs() < 1e15 {
        return number.to_string();
    }
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    if (1e-4..1e15).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

impl Dataset {
    fn extremes(&self, variable: VariableId) -> Extremes {
        let mut extremes = Extremes { gaps: 0, least: f64::INFINITY, greatest: f64::NEG_INFINITY };
        if !is_array(self.variable(variable)) {
            let values = self.values(variable);
            extremes.add(&values.states, &values.reals);
            return extremes;
        }
        for row in 0..self.len() {
            match self.array(variable, row) {
                Some(array) => extremes.add(&array.states, &array.reals),
                None => extremes.gaps += 1,
            }
        }
        extremes
    }

    fn kind_text(&self, variable: VariableId) -> String {
        let declared = self.variable(variable);
        let mut text = match (self.kind_of_elements(variable), &declared.kind) {
            (_, Kind::Vector(_)) => format!("vectors of {}", width(declared)),
            (_, Kind::Matrix(_)) => format!("matrices of {0} x {0}", width(declared).isqrt()),
            (_, Kind::Sparse(_)) => "sparse vectors".to_owned(),
            (ColumnKind::Categories, _) => "categories".to_owned(),
            (ColumnKind::Ordered, _) => "ordered".to_owned(),
            (ColumnKind::Counts, _) => "counts".to_owned(),
            (ColumnKind::Reals | ColumnKind::Array, _) => "reals".to_owned(),
        };
        if !declared.axes.is_empty() {
            let plates: Vec<_> = declared.axes.iter().map(|&axis| &*self.schema.model.axes[axis].name).collect();
            text += &format!(" along {}", plates.join(", "));
        }
        text
    }

    fn states_text(&self, variable: VariableId) -> String {
        let states = self.variable(variable).states();
        let names: Vec<_> = states.iter().take(STATES_SHOWN).map(|name| name.to_string().replace('\n', " ")).collect();
        let separator = if self.provenance[variable].is_ordered { " < " } else { ", " };
        let mut text = names.join(separator);
        if states.count() > names.len() {
            text += &format!("{separator}… ({} in all)", states.count());
        }
        text
    }

    fn summary(&self, variable: VariableId) -> ColumnSummary<'_> {
        let declared = self.variable(variable);
        let Extremes { gaps, least, greatest } = self.extremes(variable);
        let is_hidden = self.provenance[variable].presence != Presence::Expected && self.is_hidden(variable);
        let values = match declared.kind {
            Kind::Discrete(_) => self.states_text(variable),
            Kind::Real | Kind::Count | Kind::Vector(_) | Kind::Matrix(_) if least <= greatest => {
                format!("{} to {}", short(least), short(greatest))
            }
            _ => String::new(),
        };
        let gaps = match gaps {
            0 => "no gaps".to_owned(),
            _ if is_hidden => "hidden".to_owned(),
            _ => Count(gaps, "gap").to_string(),
        };
        ColumnSummary { name: &declared.name, kind: self.kind_text(variable), gaps, values }
    }
}

/// The size of the table, and for each column its kind, its gaps, and its states or its range.
impl fmt::Display for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = Count(self.len(), if self.subjects.is_empty() { "row" } else { "subject" });
        write!(f, "{rows}, {}", Count(self.schema.variables(), "column"))?;
        if self.weights().is_some() {
            write!(f, ", a total weight of {}", short(self.cells.total_weight() + 0.0))?;
        }
        let lines: Vec<_> = (0..self.schema.variables()).map(|variable| self.summary(variable)).collect();
        let names = lines.iter().map(|line| line.name.chars().count()).max().unwrap_or(0);
        let kinds = lines.iter().map(|line| line.kind.chars().count()).max().unwrap_or(0);
        let gap_counts = lines.iter().map(|line| line.gaps.len()).max().unwrap_or(0);
        // A width of over 65,535 would make the formatter panic.
        let [names, kinds] = [names, kinds].map(|widest| widest.min(40));
        for ColumnSummary { name, kind, gaps, values } in lines {
            let line = format!("{name:names$}  {kind:kinds$}  {gaps:gap_counts$}  {values}");
            write!(f, "\n{}", line.trim_end())?;
        }
        Ok(())
    }
}
