//! Which family a slot has, and what its fields mean.

use gpm_core::ir::{Family, Role, VariableId};
use gpm_core::wording::Quoted;
use syn::Ident;

use super::factors::Statement;
use super::values::tabulation;
use super::variables::text_of;
use super::{Contents, Meaning, Part};
use crate::mistakes::{all, both, mistake, suggestion};
use crate::syntax::{self, Form, Values};

const FAMILIES: [(&str, Family); 3] =
    [("Table", Family::Table), ("NoisyOr", Family::NoisyOr), ("NoisyMax", Family::NoisyMax)];

/// The family after `=`, which must give every field.
fn whole_family(statement: &Statement) -> Option<&syntax::Family> {
    match &statement.syntax.values.as_ref()?.form {
        Form::Family(family) => Some(family),
        _ => None,
    }
}

fn named(name: &Ident, role: Role) -> syn::Result<Family> {
    match FAMILIES.iter().find(|(known, _)| name == known) {
        Some((_, Family::NoisyOr | Family::NoisyMax)) if role == Role::Potential => Err(mistake(
            name.span(),
            format!("`{name}` is a conditional, not a clique"),
            "write `effect <- cause, cause`",
        )),
        Some(&(_, family)) => Ok(family),
        None => {
            let help = suggestion(&name.to_string(), "families", &FAMILIES.map(|(name, _)| name));
            Err(mistake(name.span(), format!("there is no family `{name}`"), help))
        }
    }
}

/// The family that the statements of one slot agree on.
pub fn family(group: &[&Statement]) -> syn::Result<Family> {
    let mut agreed: Option<(Family, &Ident)> = None;
    for statement in group {
        for name in statement.syntax.family.iter().chain(whole_family(statement)).map(|family| &family.name) {
            let family = named(name, statement.role)?;
            if let (_, first) = *agreed.get_or_insert((family, name))
                && first != name
            {
                return Err(mistake(
                    name.span(),
                    format!("this factor is already a `{first}`"),
                    "a factor has one family",
                ));
            }
        }
    }
    match group.iter().find_map(|statement| Some((statement.syntax.energy?, statement.role))) {
        Some((span, Role::Conditional)) => {
            Err(mistake(span, "only a clique has energies", "give probabilities, or use `clique(..)`"))
        }
        Some(_) => Ok(Family::Energy),
        None => Ok(agreed.map_or(Family::Table, |(family, _)| family)),
    }
}

/// The parts of one block of the slot's values, as `statement` writes them.
pub fn parts(family: Family, statement: &Statement, contents: &mut Contents) -> syn::Result<Vec<Part>> {
    let (variables, whole) = (&statement.variables[..], whole_family(statement));
    let (&child, parents) = variables.split_last().expect("a resolved statement has a variable");
    if let (Some(family), Some(_)) = (&statement.syntax.family, &statement.syntax.values)
        && let Some((field, _)) = family.fields.first()
    {
        return Err(mistake(
            field.span(),
            "fields are written after both `~` and `=`",
            "use `~` for some fields, or `=` for all",
        ));
    }
    let written = whole.or(statement.syntax.family.as_ref());
    let fields = written.map_or(&[][..], |family| &family.fields);

    let sources: Vec<(String, Vec<VariableId>, Meaning)> = match family {
        Family::Table | Family::Energy => {
            if let Some(name) = fields.first().map(|(field, _)| field).or(whole.map(|family| &family.name)) {
                return Err(mistake(
                    name.span(),
                    "a `Table` has no fields",
                    "write its values after `=`, as arms or a closure",
                ));
            }
            let (over, meaning) = match (statement.role, family) {
                (Role::Conditional, _) => (parents, Meaning::Row(child)),
                (Role::Potential, Family::Energy) => (variables, Meaning::Energy),
                (Role::Potential, _) => (variables, Meaning::Weight),
            };
            return Ok(vec![part(statement.syntax.values.as_ref(), over, meaning, contents)?]);
        }
        Family::NoisyOr => noisy_fields(parents, contents, |_| Vec::new(), Meaning::Chance),
        Family::NoisyMax => noisy_fields(parents, contents, |parent| vec![parent], Meaning::Row(child)),
    };
    if let Some(position) = sources.iter().skip(1).position(|(name, ..)| name == "leak") {
        return Err(mistake(
            statement.syntax.variables[position].span(),
            "`leak` is the name of a field",
            "rename this parent",
        ));
    }
    if let (Some(values), None) = (&statement.syntax.values, whole) {
        let help = format!("write `= {family:?} {{ leak: .., .. }}`, with a field for each parent");
        return Err(crate::mistakes::mistake_in(
            &values.tokens,
            format!("a `{family:?}` is given by its fields"),
            help,
        ));
    }

    let names: Vec<_> = sources.iter().map(|(name, ..)| name.clone()).collect();
    let checked = check_field_names(fields, &names, whole);
    let parts = all(sources.into_iter().map(|(name, over, meaning)| {
        let values = fields.iter().find(|(field, _)| text_of(field) == name).map(|(_, values)| values);
        match (values, &over[..]) {
            (Some(values), &[parent]) if super::values::is_one_row(values) => {
                super::values::when_present(values, parent, meaning, contents).map(Part::Known)
            }
            _ => part(values, &over, meaning, contents),
        }
    }));
    both(checked, parts).map(|((), parts)| parts)
}

/// The leak, then a field for each parent: its name, the variables that it is tabulated over, and its meaning.
fn noisy_fields(
    parents: &[VariableId],
    contents: &Contents,
    over: fn(VariableId) -> Vec<VariableId>,
    meaning: Meaning,
) -> Vec<(String, Vec<VariableId>, Meaning)> {
    let causes = parents.iter().map(|&parent| (contents.ir.name_of(parent).to_owned(), over(parent), meaning));
    std::iter::once(("leak".to_owned(), Vec::new(), meaning)).chain(causes).collect()
}

fn part(values: Option<&Values>, over: &[VariableId], meaning: Meaning, contents: &mut Contents) -> syn::Result<Part> {
    match (values, meaning) {
        (Some(values), _) => tabulation(values, over, meaning, contents).map(Part::Known),
        (None, Meaning::Row(child)) => Ok(Part::Unknown([over, &[child]].concat())),
        (None, _) => Ok(Part::Unknown(over.to_vec())),
    }
}

/// Each field must exist and come once; after `=`, all must come.
fn check_field_names(fields: &[(Ident, Values)], names: &[String], whole: Option<&syntax::Family>) -> syn::Result<()> {
    all(fields.iter().enumerate().map(|(position, (field, _))| {
        let name = text_of(field);
        if !names.contains(&name) {
            Err(mistake(
                field.span(),
                format!("`{name}` is neither `leak` nor a parent"),
                suggestion(&name, "fields", names),
            ))
        } else if fields[..position].iter().any(|(earlier, _)| earlier == field) {
            Err(mistake(field.span(), format!("the field `{name}` is written twice"), "remove one"))
        } else {
            Ok(())
        }
    }))?;
    let missing: Vec<_> =
        names.iter().filter(|name| fields.iter().all(|(field, _)| text_of(field) != **name)).collect();
    match whole.filter(|_| !missing.is_empty()) {
        Some(syntax::Family { name, .. }) => {
            let help = format!("give every field, or write `~ {name} {{ .. }}` to leave some unknown");
            Err(mistake(name.span(), format!("this `{name}` lacks {}", Quoted(&missing)), help))
        }
        None => Ok(()),
    }
}
