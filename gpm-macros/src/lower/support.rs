//! A variable that is all of a row or of a precision must have only the values that those can have.

use gpm_core::ir::{Family, VariableId};
use gpm_core::plates::type_text;
use gpm_core::wording::Count;

use super::model::{Contents, Domain, Length};
use super::sorting::{BareMention, Dependence};
use super::statement::Statement;
use crate::mistakes::{Mistakes, mistake};

pub fn check(statements: &[Statement], contents: &Contents, mistakes: &mut Mistakes) {
    for statement in statements {
        let Some((child, _)) = statement.child() else { continue };
        for bare in &statement.dependences.bare {
            let fits = if bare.place == Dependence::Row { check_row_type(bare, child, contents) } else { Ok(()) };
            mistakes.keep(fits.and_then(|()| check_prior(bare, contents)));
        }
    }
}

fn check_row_type(bare: &BareMention, child: VariableId, contents: &Contents) -> syn::Result<()> {
    let card = contents.card(child);
    let fits = match (&contents.variables[bare.variable].domain, &contents.variables[child].domain) {
        (Domain::Vector(Length::Fixed(length)), _) => card.is_none_or(|card| card == *length),
        (Domain::Vector(_), _) | (Domain::Real, Domain::Bool) => true,
        _ => false,
    };
    if fits {
        return Ok(());
    }
    let [name, child] = [bare.variable, child].map(|variable| contents.ir.name_of(variable));
    let states = card.map_or_else(|| "states".to_owned(), |card| Count(card, "state").to_string());
    let kind = type_text(&contents.ir, bare.variable);
    let message = format!("`{name}` is `{kind}`, which is no distribution over the {states} of `{child}`");
    Err(mistake(bare.span, message, "use a vector with a coordinate for each state, or an `f64` for a `bool`"))
}

fn check_prior(bare: &BareMention, contents: &Contents) -> syn::Result<()> {
    let ir = &contents.ir;
    let is_row = bare.place == Dependence::Row;
    let is_wrong = |family: &Family| match family {
        Family::Normal | Family::DiagonalNormal | Family::StudentT | Family::Flat | Family::Quadratic => true,
        Family::Gamma => is_row,
        _ => false,
    };
    let priors = ir.factors.iter().filter(|factor| match factor.child() {
        Some(child) => child == bare.variable,
        None => factor.scope.contains(&bare.variable),
    });
    let Some(family) = priors.map(|factor| ir.family_of(factor)).find(is_wrong) else { return Ok(()) };
    let name = ir.name_of(bare.variable);
    let (what, help) = match (is_row, &contents.variables[bare.variable].domain) {
        (true, Domain::Real) => ("a probability", format!("give it a `Beta`, or write `Logistic {{ score: {name} }}`")),
        (true, _) => {
            ("a row of probabilities", format!("give it a `Dirichlet`, or write `Softmax {{ bias: {name} }}`"))
        }
        (false, _) => ("a precision", "give it a `Gamma`, or a `Wishart` for a matrix".to_owned()),
    };
    Err(mistake(bare.span, format!("`{name}` is a `{family:?}`, so it cannot be {what}"), help))
}
