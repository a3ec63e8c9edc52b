//! Each cohort as a function of the hidden variables, in a form whose expected logarithm is known.

use gpm_core::ir::{Family, VariableId};

use super::expectations::Layout;
use super::normal_law::NormalLaw;
use super::pool::Pool;
use super::prior_law::PriorLaw;
use super::rate_law::RateLaw;
use super::table_law::TableLaw;
use crate::Error;
use crate::family::firm::TOO_FIRM;
use crate::infer::hierarchy::cohort::{Cohort, Standing};
use crate::infer::hierarchy::components::Components;
use crate::infer::hierarchy::evaluation::reads;
use crate::infer::query::{Element, Query};

pub struct Piece<'a> {
    pub cohort: &'a Cohort,
    pub components: Components,
    pub law: Law,
}

pub enum Law {
    Table(TableLaw),
    Rate(RateLaw),
    Prior(PriorLaw),
    Normal(NormalLaw),
}

/// Whether all of a variable's conditionals are normal or flat.
pub fn is_normal(query: &Query<'_>, variable: VariableId) -> bool {
    let ir = query.model.ir();
    let conditionals = &query.model.variables[variable].conditionals;
    let mut families = conditionals.iter().map(|&factor| ir.family_of(&ir.factors[factor]));
    !conditionals.is_empty()
        && families.all(|family| matches!(family, Family::Normal | Family::DiagonalNormal | Family::Flat))
}

/// The error for a factor under which a hidden variable's posterior is of no family that is known.
pub fn not_conjugate(query: &Query<'_>, cohort: &Cohort, variable: VariableId) -> Error {
    let (statement, name) = (query.model.statement(cohort.factor), query.model.ir().name_of(variable));
    let family = query.model.slot_of(cohort.factor).layout.family;
    Error::unsupported(match query.child(cohort.factor) == Some(variable) {
        true => format!("`{name}` is hidden, and its `{family:?}` has no conjugate update"),
        false => format!("the `{family:?}` of `{statement}` is not conjugate to the hidden `{name}`"),
    })
}

/// Accepts an element that is hidden in all its coordinates, and has one of these priors.
pub fn check_prior(query: &Query<'_>, cohort: &Cohort, element: Element, priors: &[Family]) -> Result<(), Error> {
    if !query.model.variables[element.0].prior.is_some_and(|prior| priors.contains(&prior)) {
        return Err(not_conjugate(query, cohort, element.0));
    }
    if query.columns[element.0].reals.is_empty() || query.is_blank(element) {
        return Ok(());
    }
    Err(Error::unsupported(format!("`{}` is missing in only some of its coordinates", query.name(element))))
}

/// Refuses a law that depends on a hidden variable, and whose expected logarithm would be lost in rounding.
pub fn check_not_too_firm(
    query: &Query<'_>,
    cohort: &Cohort,
    instance: usize,
    concentration: f64,
) -> Result<(), Error> {
    if concentration <= TOO_FIRM {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "{} depends on a hidden variable, and is worth more than {TOO_FIRM:e} observations, beside which rounding would \
         hide the data",
        cohort.describe(query, instance)
    )))
}

/// Refuses code that reads a hidden variable, and an index that chooses among hidden states.
pub fn check_is_taken_apart(query: &Query<'_>, cohort: &Cohort) -> Result<(), Error> {
    let read = reads(query, cohort.factor).positions;
    if let Some(position) = cohort.hidden_reals(query).into_iter().find(|position| read.contains(position)) {
        return Err(not_conjugate(query, cohort, cohort.operands[position].variable));
    }
    if cohort.is_nested(query) {
        let statement = query.model.statement(cohort.factor);
        return Err(Error::unsupported(format!("in `{statement}`, a hidden index chooses among hidden states")));
    }
    Ok(())
}

impl<'a> Piece<'a> {
    pub fn of(query: &Query<'_>, cohort: &'a Cohort, layout: &Layout) -> Result<Self, Error> {
        check_is_taken_apart(query, cohort)?;
        query.model.check_tables_fit_among(|factor| factor == cohort.factor)?;
        let slot = query.model.slot_of(cohort.factor);
        let hidden = cohort.hidden_reals(query);
        let is_child_known = cohort.last().standing == Standing::Known;
        let is_switched = !cohort.switches(query).is_empty();
        let hides_only_selectors = hidden.iter().all(|at| !query.model.factors[cohort.factor].row.contains(at));

        // A component may have a set of its own, and a few more numbers.
        let own_numbers = if slot.sets.is_some() { slot.layout.block_len } else { 0 };
        let components = |pools_child| Components::of(query, cohort, pools_child, 8.0 * (own_numbers + 4) as f64);
        let piece = |components, law| Ok(Self { cohort, components, law });
        match slot.layout.family {
            Family::Normal | Family::DiagonalNormal if is_switched || !hidden.is_empty() => {
                let components = components(is_child_known)?;
                let law = NormalLaw::of(query, cohort, &components)?;
                piece(components, Law::Normal(law))
            }
            family if hidden.is_empty() || matches!(family, Family::Table | Family::Flat) => {
                let components = components(false)?;
                let law = TableLaw::of(query, cohort, &components, layout)?;
                piece(components, Law::Table(law))
            }
            Family::Poisson | Family::Gamma if hides_only_selectors => {
                let components = components(false)?;
                let law = RateLaw::of(query, cohort, &components)?;
                piece(components, Law::Rate(law))
            }
            family if family.is_prior() && !is_child_known => {
                let components = components(false)?;
                let law = PriorLaw::of(query, cohort, &components)?;
                piece(components, Law::Prior(law))
            }
            _ => Err(not_conjugate(query, cohort, cohort.operands[hidden[0]].variable)),
        }
    }

    pub fn is_switched(&self) -> bool {
        !self.components.switches.positions.is_empty()
    }

    pub fn pool(&self) -> Option<&Pool> {
        if let Law::Normal(law) = &self.law { law.pool.as_ref() } else { None }
    }

    /// Whether each instance has a table of its own over the switches. Otherwise each group has.
    pub fn is_pooled(&self) -> bool {
        self.pool().is_some()
    }

    pub fn mentions(&self, variable: VariableId) -> bool {
        self.cohort.operands.iter().any(|operand| operand.variable == variable && operand.standing != Standing::Known)
    }
}
