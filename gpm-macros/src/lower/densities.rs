//! The values of a family that has a real variable or a count.

use gpm_core::ir::{Extent, Family, Kind, VariableId};
use syn::{Expr, Ident};

use super::blanks::asymmetric;
use super::family_names::stored_field;
use super::fields::{check_field_names, family_literals, fields_of, name_of, names_of};
use super::leaf::param_named;
use super::linked;
use super::literals::{elements, fold, is_number};
use super::locals::Local;
use super::model::{Contents, Param, ParamType};
use super::names::text_of;
use super::part::{FieldValues, Meaning, Part};
use super::slot::WrittenFields;
use super::statement::Statement;
use super::values::{is_function, tabulation};
use crate::mistakes::{all, both, mistake, mistake_in};
use crate::syntax::Form;

/// The lengths of some axes, as far as the macro can count them.
type Shape = Vec<Option<usize>>;

struct Layout {
    family: Family,
    /// A family's fields, each with its shape. `None` for a user's own family.
    fields: Option<Vec<(&'static str, Shape)>>,
    /// Of the discrete parents.
    cards: Vec<Option<usize>>,
    has_mentioned_reals: bool,
}

/// The discrete variables that choose among sets of parameters.
pub fn choosers(family: Family, variables: &[VariableId], contents: &Contents) -> Vec<VariableId> {
    let parents = &variables[..variables.len() - usize::from(family.has_outcomes())];
    parents.iter().copied().filter(|&variable| contents.ir.variables[variable].is_discrete()).collect()
}

impl Layout {
    fn of(family: Family, statement: &Statement, contents: &Contents) -> Self {
        let variables = statement.written_variables();
        let width = |&variable: &VariableId| match contents.ir.variables[variable].kind {
            Kind::Discrete(_) => Some(0),
            Kind::Vector(Extent::Fixed(length)) | Kind::Matrix(Extent::Fixed(length)) => Some(length),
            Kind::Vector(_) | Kind::Matrix(_) | Kind::Sparse(_) => None,
            Kind::Real | Kind::Count => Some(1),
        };
        let (child, parents) = variables.split_last().expect("a statement has a variable");
        let n = width(child);
        let inputs = parents.iter().map(width).sum::<Option<usize>>();
        let normal = |cov| match inputs {
            Some(0) => vec![("mean", vec![n]), ("cov", cov)],
            _ => vec![("mean", vec![n]), ("weights", vec![n, inputs]), ("cov", cov)],
        };
        let states = contents.card(*child);
        let total = n.zip(inputs).map(|(n, inputs)| n + inputs);
        let fields = match family {
            Family::Normal => Some(normal(vec![n, n])),
            Family::DiagonalNormal => Some(normal(vec![n])),
            Family::StudentT => Some([normal(vec![n, n]), vec![("dof", Vec::new())]].concat()),
            Family::Poisson if inputs == Some(0) => Some(vec![("rate", Vec::new())]),
            Family::Poisson => Some(vec![("rate", Vec::new()), ("weights", vec![inputs])]),
            Family::Softmax if inputs == Some(0) => Some(vec![("bias", vec![states])]),
            Family::Softmax => Some(vec![("weights", vec![states, inputs]), ("bias", vec![states])]),
            Family::Quadratic => Some(vec![("precision", vec![total, total]), ("shift", vec![total])]),
            Family::Beta => Some(vec![("a", Vec::new()), ("b", Vec::new())]),
            Family::Dirichlet => Some(vec![("alpha", vec![n])]),
            Family::Gamma => Some(vec![("shape", Vec::new()), ("rate", Vec::new())]),
            Family::Wishart => Some(vec![("dof", Vec::new()), ("scale", vec![n, n])]),
            Family::Logistic | Family::Probit if inputs == Some(0) => Some(vec![("score", Vec::new())]),
            Family::Logistic | Family::Probit => Some(vec![("score", Vec::new()), ("weights", vec![inputs])]),
            Family::Flat => Some(Vec::new()),
            _ => None,
        };
        let cards = choosers(family, variables, contents).into_iter().map(|variable| contents.card(variable));
        Self { family, fields, cards: cards.collect(), has_mentioned_reals: !statement.dependences.all.is_empty() }
    }

    /// `whole` is the family's name, if every field must be there.
    fn check_names(&self, written: &[&Ident], whole: Option<&Ident>) -> syn::Result<()> {
        let mut names: Vec<_> = match &self.fields {
            Some(fields) => fields.iter().map(|(name, _)| (*name).to_owned()).collect(),
            None => written.iter().copied().map(text_of).collect(),
        };
        if let Some(inverse) = written.iter().find(|name| stored_field(self.family, &text_of(name)) != text_of(name)) {
            if written.iter().any(|name| **name == "cov") {
                let help = "`precision` is the inverse of `cov`; keep one";
                return Err(mistake(inverse.span(), "this normal has both `cov` and `precision`", help));
            }
            names.iter_mut().filter(|name| *name == "cov").for_each(|name| *name = text_of(inverse));
        }
        match written.iter().find(|name| **name == "weights" && !names.contains(&text_of(name))) {
            Some(name) if self.has_mentioned_reals => {
                let help = "remove `weights`, and write each coefficient beside its variable";
                Err(mistake(name.span(), "a real parent that a value mentions has no column in `weights`", help))
            }
            Some(name) => Err(mistake(name.span(), "there are no real parents to weigh", "remove `weights`")),
            None => check_field_names(written, &names, whole),
        }
    }

    /// Checks what a literal shows of a field. With `may_vary`, it may have leading axes over the discrete parents.
    fn check_value(&self, name: &Ident, value: &Expr, may_vary: bool, contents: &Contents) -> syn::Result<()> {
        let written = text_of(name);
        let stored = stored_field(self.family, &written);
        let Some((field, shape)) = self.fields.iter().flatten().find(|(field, _)| *field == stored) else {
            return Ok(());
        };
        let is_too_low = |number: f64| match *field {
            _ if self.family.is_prior() || written != stored => number <= 0.0,
            "cov" | "precision" | "rate" => number < 0.0,
            _ => *field == "dof" && number <= 0.0,
        };
        if let Some(number) = fold(value).filter(|&number| !number.is_finite() || is_too_low(number)) {
            let help = match self.family.is_prior() || written != stored {
                true => "give a finite number above 0",
                false => "give a finite number, above 0 for a variance, a rate or `dof`",
            };
            return Err(mistake_in(value, format!("`{name}` cannot be {number}"), help));
        }
        // Its first entry may be a number that stands for a whole vector.
        if Local::Parent.is_in(value) {
            return Ok(());
        }
        let mut found = Vec::new();
        let mut inner = value;
        while let Some(entries) = elements(inner).filter(|entries| !entries.is_empty()) {
            found.push(entries.len());
            inner = entries[0];
        }
        let param = param_named(inner, contents);
        if let Some(Param { ident, kind: ParamType::Covariance(_), .. }) = param
            && *field == "cov"
            && shape.len() == 1
        {
            let message = format!("`{ident}` is a full covariance, but a `DiagonalNormal` has only variances");
            return Err(mistake_in(inner, message, "use `Normal`, or a `Positive` for each variance"));
        }
        let innermost = if is_number(inner) { Some(Vec::new()) } else { param.and_then(|param| param.kind.shape()) };
        let known = |lengths: &[Option<usize>]| lengths.iter().copied().collect::<Option<Vec<_>>>();
        let (Some(shape), Some(cards), Some(innermost)) = (known(shape), known(&self.cards), innermost) else {
            return Ok(());
        };
        found.extend(innermost);
        if matches!(*field, "cov" | "precision")
            && found == shape
            && let Some(blank) = asymmetric(value)
        {
            let help = "write `_` on both sides of the diagonal, or on neither";
            return Err(mistake_in(blank, format!("`{name}` is symmetric, and this `_` has no mirror image"), help));
        }
        let squeezed = |shape: &[usize]| shape.iter().copied().filter(|&length| length != 1).collect::<Vec<_>>();
        let is_square = shape.len() == 2 && shape[0] == shape[1];
        let fits = |found: &[usize]| {
            let is_diagonal = (is_square && *found == shape[..1]) || (*field == "cov" && *found == [shape[0]; 2]);
            found.is_empty() || is_diagonal || squeezed(found) == squeezed(&shape)
        };
        if fits(&found) || (may_vary && found.strip_prefix(&cards[..]).is_some_and(fits)) {
            return Ok(());
        }
        let help = if *field == "weights" {
            "give a row for each coordinate or state of the child, and a column for each coordinate of the real parents"
        } else {
            "give a number for each coordinate"
        };
        Err(mistake_in(value, format!("`{name}` has the shape {found:?}, but needs {shape:?}"), help))
    }
}

/// The parts of one copy of the slot's values, as `statement` writes them.
pub fn parts(family: Family, statement: &Statement, contents: &mut Contents) -> syn::Result<Vec<Part>> {
    let layout = Layout::of(family, statement, contents);
    let over = choosers(family, statement.written_variables(), contents);
    if let Some(values) = statement.bare_values() {
        let is_numbers = |expr: &Expr| {
            fold(expr).is_some()
                || elements(expr).is_some_and(|entries| entries.iter().any(|entry| fold(entry).is_some()))
        };
        let results = match &values.form {
            Form::Arms(arms) => arms.iter().map(|(_, body)| body).collect(),
            Form::Expr(expr) => vec![expr],
            _ => Vec::new(),
        };
        if let Some(numbers) = results.into_iter().find(|result| is_numbers(result)) {
            let name = contents.ir.name_of(statement.variables[statement.variables.len() - 1]);
            let fields: Vec<_> = layout.fields.iter().flatten().map(|(field, _)| format!("{field}: ..")).collect();
            let help = format!("write `{family:?} {{ {} }}`", fields.join(", "));
            return Err(mistake_in(numbers, format!("`{name}` needs a family, not bare numbers"), help));
        }
        let checked =
            all(family_literals(&statement.syntax).iter().filter(|literal| literal.rest.is_none()).map(|literal| {
                let names: Vec<_> = fields_of(literal).map(|(name, _)| name).collect();
                layout.check_names(&names, Some(name_of(literal)))?;
                all(fields_of(literal).map(|(name, value)| layout.check_value(name, value, false, contents)))
            }));
        if linked::are_taken_apart(values) {
            checked?;
            let mut parts = linked::literal_parts(family, values, &over, statement, contents)?;
            return compute_weights_together(&mut parts, &layout).map(|()| parts);
        }
        return both(checked, tabulation(values, &over, Meaning::Set, contents))
            .map(|(_, sets)| vec![Part::Known(sets)]);
    }

    let whole = statement.whole_family();
    let fields = statement.fields();
    let checked = layout.check_names(&names_of(fields), whole.map(|family| &family.name));
    let parts = all(fields.iter().map(|field @ (name, values)| {
        if linked::are_taken_apart(values) {
            return linked::field_parts(family, field, &over, statement, contents);
        }
        let lowered = match &values.form {
            Form::Expr(expr) if over.is_empty() || !is_function(expr, contents) => {
                layout.check_value(name, expr, true, contents)?;
                FieldValues::Every(Meaning::Field.with_floats(expr, contents))
            }
            _ => FieldValues::Each(tabulation(values, &over, Meaning::Field, contents)?),
        };
        let stored = stored_field(family, &text_of(name)).to_owned();
        let is_computed = statement.mentions.are_in(values);
        Ok(vec![Part::Field { name: name.clone(), stored, values: lowered, is_computed }])
    }));
    let is_whole = whole.is_some() || layout.fields.as_ref().is_some_and(|all| all.len() == fields.len());
    let mut parts: Vec<_> = both(checked, parts)?.1.into_iter().flatten().collect();
    compute_weights_together(&mut parts, &layout)?;
    if !is_whole {
        parts.push(Part::Unknown(Vec::new()));
    }
    Ok(parts)
}

/// The coefficients of an affine field and the written `weights` are stored as one field. So if either is computed for each
/// instance, both are, and neither can be learned.
fn compute_weights_together(parts: &mut [Part], layout: &Layout) -> syn::Result<()> {
    let of_weights = parts.iter_mut().filter_map(|part| match part {
        Part::Field { name, stored, is_computed, .. } if stored == "weights" => Some((&*name, is_computed)),
        _ => None,
    });
    let of_weights: Vec<_> = of_weights.collect();
    let Some(&(computed, _)) = of_weights.iter().find(|(_, is_computed)| **is_computed) else { return Ok(()) };
    let has_written_parents = layout.fields.iter().flatten().any(|(field, _)| *field == "weights");
    if has_written_parents && of_weights.iter().all(|(name, _)| *name != "weights") {
        let message =
            format!("the coefficients in `{computed}` differ for each instance, so `weights` cannot be left to learn");
        return Err(mistake(computed.span(), message, "declare a `param`, and write it as the `weights`"));
    }
    of_weights.into_iter().for_each(|(_, is_computed)| *is_computed = true);
    Ok(())
}

/// Whether a statement writes a normal's `precision`.
pub fn has_precision(family: Family, statement: &Statement) -> bool {
    let literals = family_literals(&statement.syntax);
    let in_literals = literals.iter().flat_map(fields_of).map(|(name, _)| name);
    names_of(statement.fields())
        .into_iter()
        .chain(in_literals)
        .map(text_of)
        .any(|name| stored_field(family, &name) != name)
}

/// The fields that a statement writes for a user's own family, and where it gives them all.
pub fn custom_fields(statement: &Statement) -> Vec<WrittenFields> {
    let written = statement.families().map(|family| {
        let is_whole = statement.whole_family().is_some_and(|whole| std::ptr::eq(whole, family));
        (family.fields.iter().map(|(name, _)| name.clone()).collect(), is_whole.then(|| family.name.span()))
    });
    let literals = family_literals(&statement.syntax).into_iter().filter(|literal| literal.rest.is_none());
    written
        .chain(literals.map(|literal| {
            (fields_of(&literal).map(|(name, _)| name.clone()).collect(), Some(name_of(&literal).span()))
        }))
        .collect()
}
