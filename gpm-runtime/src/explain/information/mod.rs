//! The mutual information of a target T with each unobserved variable X, given the evidence (Cover and Thomas, chapter 2).
//!
//! ```text
//! I(T; X) = Σₜ P(t) · KL(P(X | t) ‖ P(X))
//! ```
//!
//! One query for all marginals under each value t serves every X.

mod divergence;
mod gaussian;
mod outcomes;
mod volume;

use std::fmt;

use gpm_core::ir::VariableId;
use gpm_core::wording::bar;

use super::inquiry::Inquiry;
use crate::Error;
use crate::infer::exact::compiled::Lease;
use crate::infer::query::Query;
use crate::structure::Picture;
use crate::support::text_table::TextTable;

/// An unobserved variable, and what observing it would tell about the target.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Informant {
    /// As `rain` or `w[3]`.
    pub variable: String,
    /// The mutual information, in nats. It is `None` where there is no exact answer, and infinite if one real fixes the other.
    pub nats: Option<f64>,
    /// Why there is no exact answer.
    pub note: Option<&'static str>,
    #[cfg_attr(feature = "serde", serde(skip))]
    id: VariableId,
}

impl Informant {
    fn new(variable: String, id: VariableId, nats: Result<f64, &'static str>) -> Self {
        Self { variable, nats: nats.ok(), note: nats.err(), id }
    }
}

/// What each unobserved variable would tell about a target. `Display` lists the first 20, and `{:#}` all.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[doc(alias = "MutualInformation")]
pub struct Information {
    /// As `rain` or `w[3]`.
    pub target: String,
    /// That of the target given the evidence, in nats. For a real target it is the differential entropy.
    pub entropy: f64,
    /// Every other variable or element that has a gap, the most informative first. Those without an answer come last.
    pub variables: Vec<Informant>,
    #[cfg_attr(feature = "serde", serde(skip))]
    inquiry: Inquiry,
}

/// The answer, in the order of declaration.
struct Measured {
    entropy: f64,
    variables: Vec<Informant>,
}

impl Information {
    pub(super) fn new(inquiry: Inquiry, engine: &mut Lease) -> Result<Self, Error> {
        let distribution = inquiry.distribution();
        let Measured { entropy, mut variables } = if distribution.model.is_product_of_tables {
            outcomes::of_cells(&inquiry, engine)?
        } else {
            let case = inquiry.case()?;
            let query = Query::new(distribution, &case)?;
            match query.is_discrete(inquiry.target.0) || query.is_count(inquiry.target.0) {
                true => outcomes::of_elements(&query, inquiry.target)?,
                false => gaussian::of_real(&query, inquiry.target)?,
            }
        };
        variables.sort_by(|a, b| b.nats.unwrap_or(-1.0).total_cmp(&a.nats.unwrap_or(-1.0)));
        Ok(Self { target: inquiry.name.clone(), entropy, variables, inquiry })
    }

    /// The mutual information with one variable or element, in nats.
    ///
    /// # Errors
    /// If there is no such variable, it is observed or is the target, or it has no exact answer.
    pub fn get(&self, variable: &str) -> Result<f64, Error> {
        let (id, indices) = self.inquiry.network.schema().find_element(variable)?;
        let case = self.inquiry.case()?;
        let query = Query::new(self.inquiry.distribution(), &case)?;
        let name = query.name(query.element_at(id, &indices)?);
        match self.variables.iter().find(|row| row.variable == name) {
            Some(Informant { nats: Some(nats), .. }) => Ok(*nats),
            Some(Informant { note, .. }) => {
                Err(Error::unsupported(format!("for `{name}` there is {}", note.unwrap_or(""))))
            }
            None => Err(Error::wrong_variable(format!("`{name}` is observed or is the target, so it has no row"))),
        }
    }

    /// The graph, with each unobserved variable tinted by its information. An array has that of its best element.
    ///
    /// # Errors
    /// If the graph has too many edges to list.
    pub fn picture(&self) -> Result<Picture, Error> {
        self.inquiry.picture(&mut self.variables.iter().filter_map(|row| Some((row.id, row.nats?))))
    }
}

impl fmt::Display for Information {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(f, &["variable", ">nats", ""], 20);
        writeln!(f, "The entropy of {} is {} nats.\n", self.target, table.number(self.entropy))?;
        let finite = self.variables.iter().filter_map(|row| row.nats).filter(|nats| nats.is_finite());
        let largest = finite.fold(f64::MIN_POSITIVE, f64::max);
        for row in self.variables.iter().take(table.most_rows()) {
            table.push(match row.nats {
                Some(nats) => vec![row.variable.clone(), table.number(nats), bar((nats / largest).min(1.0), 20)],
                None => vec![row.variable.clone(), "?".to_owned(), row.note.unwrap_or("").to_owned()],
            });
        }
        table.write(f, self.variables.len())?;
        match self.variables.iter().skip(table.most_rows()).filter(|row| row.nats.is_none()).count() {
            0 => Ok(()),
            unknown => write!(f, ", {unknown} of them with no exact answer"),
        }
    }
}
