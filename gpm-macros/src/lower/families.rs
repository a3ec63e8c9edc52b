//! Which family a slot has, and what its fields mean.

use gpm_core::ir::{Family, Kind, Role, VariableId};
use gpm_core::plates::{Misfit, check_family, default_family};
use syn::{Ident, Path};

use super::fields::{check_field_names, family_literals, name_of, names_of};
use super::leaf::leaf;
use super::model::Contents;
use super::names::text_of;
use super::part::{Meaning, Part};
use super::rules::struct_literals_name_families;
use super::statement::Statement;
use super::values::{features, is_one_row, tabulation, when_present};
use super::{densities, family_names, weighted};
use crate::mistakes::{all, both, mistake, mistake_in, suggestion};
use crate::syntax::{Form, Values};

/// Any other name is a user's own family, if the child could have one and the name is no slip for one of these.
fn named(name: &Ident, path: &Path, statement: &Statement, contents: &Contents) -> syn::Result<Family> {
    let text = name.to_string();
    let child = statement.variables.last().map(|&child| &contents.ir.variables[child].kind);
    let may_be_own = statement.role == Role::Conditional && matches!(child, Some(Kind::Real | Kind::Count));
    match family_names::built_in(path) {
        Some(Family::LogLinear { .. })
            if statement.features().is_none()
                && statement.variables.iter().any(|&id| !contents.ir.variables[id].is_discrete()) =>
        {
            Ok(Family::Linear { inputs: 0 })
        }
        Some(family) => Ok(family),
        None if may_be_own && !family_names::is_slip(&text) => Ok(Family::Custom),
        None if family_names::names().contains(&&*text) => {
            let message = "a family of your own needs an `f64` or `u32` child";
            Err(mistake_in(path, message, format!("for gpm's, write just `{name}`")))
        }
        None => {
            let help = suggestion(&text, "families", &family_names::names());
            Err(mistake(name.span(), format!("there is no family `{name}`"), help))
        }
    }
}

/// The name and the path of each family that a statement writes.
fn written_families(statement: &Statement, contents: &Contents) -> Vec<(Ident, Path)> {
    let mut written: Vec<_> = statement.families().map(|family| (family.name.clone(), family.path.clone())).collect();
    if struct_literals_name_families(contents) {
        let literals = family_literals(&statement.syntax);
        written.extend(literals.into_iter().map(|literal| (name_of(&literal).clone(), literal.path)));
    }
    written
}

fn last_name(path: &Path) -> Option<&Ident> {
    path.segments.last().map(|last| &last.ident)
}

/// The family that the statements of one slot agree on, and its path if it is written.
pub fn family(group: &[&Statement], contents: &Contents) -> syn::Result<(Family, Option<Path>)> {
    let mut agreed: Option<(Family, Path)> = None;
    for statement in group {
        for (name, path) in written_families(statement, contents) {
            let family = named(&name, &path, statement, contents)?;
            let (_, agreed_path) = agreed.get_or_insert((family, path));
            if let Some(first) = last_name(agreed_path)
                && *first != name
            {
                let message = format!("this factor is already a `{first}`");
                return Err(mistake(name.span(), message, "a factor has one family"));
            }
        }
    }
    let (family, path) = agreed.unzip();
    let family = family.unwrap_or_else(|| default_family(&contents.ir, group[0].role, &group[0].variables));
    let name = path.as_ref().and_then(last_name);
    all(group.iter().filter(|statement| statement.is_resolved).map(|statement| {
        let text = name.map_or_else(|| format!("{family:?}"), Ident::to_string);
        let checked = check_family(&contents.ir, statement.role, &statement.variables, family, &text);
        checked.map_err(|Misfit { position, message, help }| {
            let span = name.map_or(position.map_or(statement.span(), |at| statement.spans[at]), Ident::span);
            mistake(span, message, alias_help(statement, family, contents).unwrap_or(help))
        })
    }))?;
    match group.iter().find_map(|statement| Some((statement.syntax.energy?, statement.role))) {
        Some((span, Role::Conditional)) => {
            Err(mistake(span, "only a clique has energies", "give probabilities, or use `clique(..)`"))
        }
        Some((span, _)) if family != Family::Table => {
            Err(mistake(span, "`energy` is for tables", "remove it: this family gives energies already"))
        }
        Some(_) => Ok((Family::Energy, None)),
        None if group[0].role == Role::Utility && family == Family::Table => Ok((Family::Energy, None)),
        None => Ok((family, path)),
    }
}

/// A type that the macro does not know is taken for an enum, but under a family of reals it may be an alias.
fn alias_help(statement: &Statement, family: Family, contents: &Contents) -> Option<String> {
    let (&child, parents) = statement.variables.split_last()?;
    let suspects = match family {
        _ if family.is_tabular() => return None,
        Family::Softmax => parents,
        Family::Quadratic => &statement.variables[..],
        _ => &[child],
    };
    suspects.iter().find_map(|&variable| {
        let name = contents.variables[variable].domain.possible_alias()?;
        Some(format!("`{name}` is taken for an enum; if it is an alias, write `f64`, `[f64; d]` or `u32` in its place"))
    })
}

/// The parts of one block of the slot's values, as `statement` writes them.
pub fn parts(family: Family, statement: &Statement, contents: &mut Contents) -> syn::Result<Vec<Part>> {
    let variables = statement.written_variables();
    let whole = statement.whole_family();
    let (&child, parents) = variables.split_last().expect("a resolved statement has a variable");
    if let (Some(family), Some(_)) = (&statement.syntax.family, &statement.syntax.values)
        && let Some((field, _)) = family.fields.first()
    {
        let help = "use `~` for some fields, or `=` for all";
        return Err(mistake(field.span(), "fields are written after both `~` and `=`", help));
    }
    let fields = statement.fields();
    match family {
        Family::Table | Family::Energy => {
            if let Some(name) = fields.first().map(|(field, _)| field).or(whole.map(|family| &family.name)) {
                let help = "write its values after `=`, as arms or a closure";
                return Err(mistake(name.span(), "a `Table` has no fields", help));
            }
            let (over, meaning) = match (statement.role, family) {
                (Role::Conditional, _) => (parents, Meaning::Row(child)),
                (Role::Utility, _) => (variables, Meaning::Utility),
                (Role::Potential, Family::Energy) => (variables, Meaning::Energy),
                (Role::Potential, _) => (variables, Meaning::Weight),
            };
            Ok(vec![part(statement.syntax.values.as_ref(), over, meaning, contents)?])
        }
        Family::LogLinear { .. } => log_linear(statement, fields, contents).map(|part| vec![part]),
        Family::Potts | Family::TruncatedLinear | Family::Linear { .. } => {
            weighted::parts(family, statement, fields, contents)
        }
        Family::NoisyOr => noisy(family, statement, Meaning::Chance, contents),
        Family::NoisyMax | Family::NoisyMin => noisy(family, statement, Meaning::Row(child), contents),
        _ => densities::parts(family, statement, contents),
    }
}

/// The leak, then a field for each parent. A `NoisyOr` has one number for a parent; the others have a row for each state.
fn noisy(family: Family, statement: &Statement, meaning: Meaning, contents: &mut Contents) -> syn::Result<Vec<Part>> {
    let parents = &statement.variables[..statement.variables.len() - 1];
    if let Some(position) = parents.iter().position(|&parent| contents.ir.name_of(parent) == "leak") {
        return Err(mistake(statement.spans[position], "`leak` is the name of a field", "rename this parent"));
    }
    if let Some(values) = statement.bare_values() {
        let help = format!("write `= {family:?} {{ leak: .., .. }}`, with a field for each parent");
        return Err(mistake_in(&values.tokens, format!("a `{family:?}` is given by its fields"), help));
    }

    let mut names = vec!["leak".to_owned()];
    names.extend(parents.iter().map(|&parent| contents.ir.name_of(parent).to_owned()));
    let fields = statement.fields();
    let checked = check_field_names(&names_of(fields), &names, statement.whole_family().map(|family| &family.name));
    let causes = std::iter::once(None).chain(parents.iter().map(Some));
    let parts = all(names.iter().zip(causes).map(|(name, cause)| {
        let values = fields.iter().find(|(field, _)| text_of(field) == *name).map(|(_, values)| values);
        match cause {
            Some(&parent) if family != Family::NoisyOr => match values {
                Some(row) if is_one_row(row) => when_present(family, row, parent, meaning, contents).map(Part::Known),
                _ => part(values, &[parent], meaning, contents),
            },
            _ => part(values, &[], meaning, contents),
        }
    }));
    both(checked, parts).map(|((), parts)| parts)
}

fn log_linear(statement: &Statement, fields: &[(Ident, Values)], contents: &mut Contents) -> syn::Result<Part> {
    const HELP: &str =
        "write `~ LogLinear(|a, b| [..])`, or with known weights `= LogLinear(|a, b| [..]) { weights: [..] }`";
    let written =
        statement.features().ok_or_else(|| mistake(statement.span(), "this `LogLinear` has no features", HELP))?;
    if let Some(values) = statement.bare_values() {
        return Err(mistake_in(&values.tokens, "a `LogLinear` is given by its `weights`", HELP));
    }
    check_field_names(&names_of(fields), &["weights".to_owned()], statement.whole_family().map(|family| &family.name))?;
    let weights = fields.first().map(|(_, values)| match &values.form {
        Form::Expr(expr) => leaf(expr, Meaning::Numbers, contents),
        _ => Err(mistake_in(&values.tokens, "expected an array with a weight for each feature", HELP)),
    });
    let (weights, features) = both(weights.transpose(), features(written, &statement.variables, contents))?;
    let is_computed = [
        fields.first().is_some_and(|(_, values)| statement.mentions.are_in(values)),
        statement.mentions.are_in(written),
    ];
    Ok(Part::LogLinear { weights, features, is_computed })
}

fn part(values: Option<&Values>, over: &[VariableId], meaning: Meaning, contents: &mut Contents) -> syn::Result<Part> {
    match (values, meaning) {
        (Some(values), _) => tabulation(values, over, meaning, contents).map(Part::Known),
        (None, Meaning::Row(child)) => Ok(Part::Unknown([over, &[child]].concat())),
        (None, _) => Ok(Part::Unknown(over.to_vec())),
    }
}
