//! The fields of `Potts` and `TruncatedLinear`, and the weights of a `LogLinear` over given inputs.

use gpm_core::ir::Family;
use gpm_core::row::check_weight;
use syn::Ident;

use super::blanks::is_blank;
use super::fields::{check_field_names, names_of};
use super::leaf::leaf;
use super::literals::fold;
use super::model::Contents;
use super::params::check_is_fixed;
use super::part::{Leaf, Meaning, Number, Part};
use super::statement::Statement;
use crate::mistakes::{all, mistake, mistake_in};
use crate::syntax::{Form, Values};

pub fn parts(
    family: Family,
    statement: &Statement,
    fields: &[(Ident, Values)],
    contents: &Contents,
) -> syn::Result<Vec<Part>> {
    let names = family.parts();
    let whole = statement.whole_family().map(|family| &family.name);
    let title = if family.is_smoothing() { format!("{family:?}") } else { "LogLinear".to_owned() };
    if let Some(values) = statement.bare_values() {
        let help = format!("write `= {title} {{ {}: .. }}`", names[0]);
        return Err(mistake_in(&values.tokens, format!("a `{title}` is given by its fields"), help));
    }
    let written = names_of(fields);
    let mut expected: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
    // Even after `=`, `scale` may be left out.
    if whole.is_some() && !written.iter().any(|field| *field == "scale") {
        expected.retain(|name| name != "scale");
    }
    check_field_names(&written, &expected, whole)?;

    all(names.iter().map(|&name| {
        let Some((_, values)) = fields.iter().find(|(field, _)| field == name) else {
            return match name {
                "scale" => Ok(Part::Number { name, value: Leaf::Number(Number::Known(1.0)), is_computed: false }),
                "cap" => {
                    Err(mistake(statement.span(), "a `cap` cannot be learned", "write `~ TruncatedLinear { cap: 3 }`"))
                }
                _ => Ok(Part::Unknown(Vec::new())),
            };
        };
        let is_computed = statement.computes(values);
        match &values.form {
            Form::Expr(expr) if family.is_smoothing() => {
                if name != "weight" {
                    let help = "it is the `weight` that is learned, and that may mention params and givens";
                    check_is_fixed(expr, &format!("a `{name}`"), help, contents)?;
                    if is_blank(expr) {
                        return Err(mistake_in(expr, format!("a `{name}` cannot be learned"), help));
                    }
                }
                if name != "scale"
                    && let Some(Err(fault)) = fold(expr).map(check_weight)
                {
                    return Err(mistake_in(expr, fault, format!("a `{name}` is 0 or more")));
                }
                Ok(Part::Number { name, value: leaf(expr, Meaning::Energy, contents)?, is_computed })
            }
            Form::Expr(expr) if !is_computed => Ok(Part::Weights(Meaning::Field.with_floats(expr, contents))),
            _ if family.is_smoothing() => Err(mistake_in(&values.tokens, "expected a number", "it may mention givens")),
            _ => Err(mistake_in(
                &values.tokens,
                "expected an array",
                "give a row for each state, and a column for each input",
            )),
        }
    }))
}
