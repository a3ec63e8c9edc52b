//! How far a posterior moves when each of the steepest entries moves by the same step.

use std::fmt;

use super::search::Probe;
use super::{Sensitivity, TableEntry};
use crate::Error;
use crate::support::text_table::TextTable;

/// One entry, lowered and raised.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct TornadoBar {
    /// The entry, with the value that it has now.
    pub entry: TableEntry,
    /// The value that it is lowered to.
    pub low: f64,
    /// The posterior there.
    pub at_low: f64,
    /// The value that it is raised to.
    pub high: f64,
    /// The posterior there.
    pub at_high: f64,
}

/// A tornado chart. `Display` draws it as a table.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Tornado {
    /// What the posterior is of, as `P(rain = true | evidence)`.
    pub title: String,
    /// What it is now.
    pub posterior: f64,
    /// How far each entry is moved, unless it can go no further.
    pub step: f64,
    /// The widest first.
    pub bars: Vec<TornadoBar>,
}

impl Sensitivity {
    /// The exact posterior with each of the first `count` [ranked](Self::ranked) entries lowered and raised by `step`. An entry
    /// stops at the end of its range, or just short of a value that makes the evidence impossible.
    ///
    /// # Errors
    /// If the step is not a positive number, or a query with a changed entry has no answer.
    pub fn tornado(&self, count: usize, step: f64) -> Result<Tornado, Error> {
        if !(step > 0.0 && step.is_finite()) {
            return Err(Error::setting(format!("the step of a tornado chart must be a positive number, not {step}")));
        }
        let mut bars = Vec::new();
        for id in self.ranked_ids().into_iter().take(count) {
            let entry = self.describe(id);
            let domain = self.tables().domain(id);
            let moved_by = |change: f64| {
                let value = (entry.value + change).clamp(*domain.start(), *domain.end());
                match self.probe_near(id, value)? {
                    Some(probe) => Ok(probe),
                    None => self.ask_at(id, value).map(|posterior| Probe { value, posterior }),
                }
            };
            let low = moved_by(-step)?;
            let high = moved_by(step)?;
            bars.push(TornadoBar {
                entry,
                low: low.value,
                at_low: low.posterior,
                high: high.value,
                at_high: high.posterior,
            });
        }
        let width = |bar: &TornadoBar| {
            bar.at_low.max(bar.at_high).max(self.posterior) - bar.at_low.min(bar.at_high).min(self.posterior)
        };
        bars.sort_by(|a, b| width(b).total_cmp(&width(a)));
        Ok(Tornado { title: self.title(), posterior: self.posterior, step, bars })
    }
}

#[cfg(feature = "svg")]
impl Tornado {
    /// The chart as SVG.
    pub fn to_svg(&self) -> String {
        use gpm_core::picture::tornado::{self, Swing};
        let swing =
            |bar: &TornadoBar| Swing { label: bar.entry.name.clone(), lowered: bar.at_low, raised: bar.at_high };
        let chart = tornado::Tornado {
            title: self.title.clone(),
            base: self.posterior,
            legend: ["lowered", "raised"].map(|way| format!("entry {way} by up to {}", self.step)),
            swings: self.bars.iter().map(swing).collect(),
        };
        chart.svg()
    }
}

impl fmt::Display for Tornado {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(f, &["entry", ">low", ">posterior", ">high", ">posterior"], usize::MAX);
        writeln!(f, "{} = {}\n", self.title, table.probability(self.posterior))?;
        for bar in &self.bars {
            let [low, high] = [bar.low, bar.high].map(|value| table.number(value));
            table.push(vec![
                bar.entry.name.clone(),
                low,
                table.probability(bar.at_low),
                high,
                table.probability(bar.at_high),
            ]);
        }
        table.write(f, self.bars.len())
    }
}
