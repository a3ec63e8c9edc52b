//! How much each finding moved a target: its posterior without that finding, and with that finding alone (Suermondt, 1992).

mod retraction;

use std::fmt;

use gpm_core::ir::VariableId;
use gpm_core::wording::{Count, OverBudget};
use retraction::Retractions;

use super::cases;
use super::inquiry::Inquiry;
use crate::Error;
use crate::evidence::Case;
use crate::infer::exact::compiled::Lease;
use crate::infer::query::{Element, Query};
use crate::plain::argmax;
use crate::structure::Picture;
use crate::support::text_table::TextTable;

/// The queries of one answer may go through one element for each so many bytes of the budget.
const BYTES_PER_VISIT: f64 = 4.0;

/// One finding, and what it did to the target. Each list is as [`Impact::posterior`].
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct FindingImpact {
    /// As `wet = true`, `x[3] = 0.5` or `do(sprinkler = true)`.
    pub finding: String,
    /// The posterior with all the other findings.
    pub without: Option<Vec<f64>>,
    /// The posterior with only this finding.
    pub alone: Option<Vec<f64>>,
    /// The posterior with all findings, less that `without` this one.
    pub change: Option<Vec<f64>>,
    /// Why one of those has no answer.
    pub note: Option<String>,
    #[cfg_attr(feature = "serde", serde(skip))]
    variable: VariableId,
}

impl FindingImpact {
    /// The size of its largest change.
    pub fn size(&self) -> Option<f64> {
        Some(self.change.as_ref()?.iter().fold(0.0, |largest, change| change.abs().max(largest)))
    }
}

/// How much each finding moved a target. `Display` lists the first 20, and `{:#}` all.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Impact {
    /// As `rain` or `w[3]`.
    pub target: String,
    /// The names of its states. A real or a count has none.
    pub states: Vec<String>,
    /// With all findings: the probability of each state, or the mean of each coordinate.
    pub posterior: Vec<f64>,
    /// The same with no findings but the givens, unless that has no answer.
    pub prior: Option<Vec<f64>>,
    /// Every observation, likelihood and intervention, the one with the largest change first.
    pub findings: Vec<FindingImpact>,
    #[cfg_attr(feature = "serde", serde(skip))]
    inquiry: Inquiry,
}

/// Whether an element has a value that is no given, or a likelihood that is not all ones.
fn is_finding(query: &Query<'_>, element: Element) -> bool {
    let declared = &query.model.ir().variables[element.0];
    let is_all_ones = |weights: &[f64]| weights.iter().all(|&weight| weight == 1.0);
    let says_nothing = query.is_discrete(element.0) && query.weights(element).is_some_and(is_all_ones);
    !declared.given && element.1 >= declared.given_first && !query.is_blank(element) && !says_nothing
}

impl Impact {
    pub(super) fn new(inquiry: Inquiry, engine: &mut Lease) -> Result<Self, Error> {
        let distribution = inquiry.distribution();
        let case = inquiry.case()?;
        let query = Query::new(distribution, &case)?;
        let mut ask = |case: &Case| inquiry.belief(distribution, engine, case);
        let posterior = ask(&case)?;
        let givens = cases::only(&query, &|_| false);
        let prior = ask(&givens).ok();

        let elements: Vec<_> = query.all_elements().filter(|&element| is_finding(&query, element)).collect();
        let Retractions { without, alone } = Retractions::of(&query, inquiry.target, &elements);
        check_work(&query, without.iter().chain(&alone).filter(|answer| answer.is_none()).count())?;
        let mut findings = Vec::new();
        for ((&(variable, element), without), alone) in elements.iter().zip(without).zip(alone) {
            let mut ask_with = |others: &Case, is_kept: &dyn Fn(usize) -> bool| {
                let mut case = Case { shape: givens.shape.clone(), ..others.clone() };
                case.columns[variable] = cases::keeping(&query, variable, is_kept);
                ask(&case)
            };
            let without = without.map_or_else(|| ask_with(&case, &|other| other != element), Ok);
            let alone = alone.map_or_else(|| ask_with(&givens, &|other| other == element), Ok);
            let note = match (&without, &alone) {
                (Err(error), _) => Some(format!("without it: {error}")),
                (_, Err(error)) => Some(format!("alone: {error}")),
                _ => None,
            };
            let without = without.ok();
            let change = without.as_ref().map(|without| posterior.iter().zip(without).map(difference).collect());
            let finding = query.finding((variable, element));
            findings.push(FindingImpact { finding, without, alone: alone.ok(), change, note, variable });
        }
        findings.sort_by(|a, b| b.size().unwrap_or(-1.0).total_cmp(&a.size().unwrap_or(-1.0)));

        let states = inquiry.variable().states().iter().map(|state| state.to_string()).collect();
        Ok(Self { target: inquiry.name.clone(), states, posterior, prior, findings, inquiry: inquiry.clone() })
    }

    /// The graph, with each observed variable tinted by the largest change that a finding on it made.
    ///
    /// # Errors
    /// If the graph has too many edges to list.
    pub fn picture(&self) -> Result<Picture, Error> {
        self.inquiry.picture(&mut self.findings.iter().filter_map(|row| Some((row.variable, row.size()?))))
    }

    /// The state or the coordinate that a line of the table is about: the one that moved most. Of two states, which move
    /// alike, it is the one that was less probable at first.
    fn focus(&self, change: Option<&Vec<f64>>) -> usize {
        match self.prior.as_deref().unwrap_or(&self.posterior) {
            [first, second] if self.states.len() == 2 => usize::from(second <= first),
            _ => argmax(&change.into_iter().flatten().map(|change| change.abs()).collect::<Vec<_>>()),
        }
    }

    /// `P(rain = true)` or `E(x)`
    fn label(&self, focus: usize) -> String {
        match self.states.get(focus) {
            Some(state) => format!("P({} = {state})", self.target),
            None if self.posterior.len() == 1 => format!("E({})", self.target),
            None => format!("E({})[{focus}]", self.target),
        }
    }
}

/// `with - without`, or 0 if that is only rounding.
fn difference((with, without): (&f64, &f64)) -> f64 {
    if (with - without).abs() > 1e-14 * with.abs() { with - without } else { 0.0 }
}

/// Refuses so many queries if they would take more work than the budget allows.
fn check_work(query: &Query<'_>, queries: usize) -> Result<(), Error> {
    let elements = query.all_elements().count();
    let bytes = BYTES_PER_VISIT * queries as f64 * elements as f64;
    let budget = query.distribution.budget;
    if bytes <= budget as f64 || queries <= 1000 {
        return Ok(());
    }
    Err(Error::too_large(format!(
        "taking these findings back one at a time needs {queries} queries on {}; ask about a shorter stretch. That is the \
         work of {}",
        Count(elements, "element"),
        OverBudget { bytes, budget }
    )))
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(f, &["finding", "moves", ">alone", ">without", ">with all", ">change", ""], 20);
        let figure = |table: &TextTable, numbers: Option<&Vec<f64>>, focus: usize| match numbers {
            Some(means) if self.states.is_empty() => table.number(means[focus]),
            Some(probabilities) => table.probability(probabilities[focus]),
            None => "?".to_owned(),
        };
        let overall = self.prior.as_ref().map(|prior| self.posterior.iter().zip(prior).map(difference).collect());
        let focus = self.focus(overall.as_ref());
        let [prior, posterior] = [self.prior.as_ref(), Some(&self.posterior)].map(|of| figure(&table, of, focus));
        write!(f, "The findings take {} from {prior} to {posterior}.", self.label(focus))?;
        if self.findings.is_empty() {
            return Ok(());
        }
        f.write_str("\n\n")?;
        for row in self.findings.iter().take(table.most_rows()) {
            let focus = self.focus(row.change.as_ref());
            let mut cells = vec![row.finding.clone(), self.label(focus)];
            cells.extend(
                [row.alone.as_ref(), row.without.as_ref(), Some(&self.posterior)].map(|of| figure(&table, of, focus)),
            );
            cells.push(row.change.as_ref().map_or("?".to_owned(), |change| table.signed(change[focus])));
            cells.push(row.note.clone().unwrap_or_default());
            table.push(cells);
        }
        table.write(f, self.findings.len())
    }
}
