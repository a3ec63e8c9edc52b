//! Making a [`Query`]: working out the lengths of the plates, and checking the evidence.

use std::ops::Range;

use gpm_core::ir::{AxisId, Index, Model, Variable, VariableId};
use gpm_core::plates::{Offsets, Unrolling, check_pairs};
use gpm_core::wording::{Count, Many, OverBudget, Quoted};

use super::rows::{KnownRows, known_rows};
use super::{Element, NOTHING, Notes, Query, open_axes};
use crate::Error;
use crate::evidence::weights::check_weights;
use crate::evidence::{Case, Column, IGNORED, LARGEST, value_shape};
use crate::infer::Distribution;
use crate::infer::distribution::OPEN_DECISION;
use crate::model::SizedModel;

/// The axes along which a variable's column has a length. One that a ragged axis is `per` is part of that one.
fn stored_axes<'a>(ir: &'a Model, variable: &'a Variable) -> impl Iterator<Item = AxisId> + 'a {
    let is_stored = |&position: &usize| variable.axes.get(position + 1).is_none_or(|&next| ir.axes[next].per.is_none());
    (0..variable.axes.len()).filter(is_stored).map(|position| variable.axes[position])
}

/// The lengths of a variable's own axes among a column's, if the rest of its shape fits.
fn lengths_in<'a>(model: &SizedModel, variable: VariableId, column: &'a Column) -> Result<&'a [usize], Error> {
    let declared = &model.ir().variables[variable];
    let is_likelihood = !column.weights.is_empty() && column.states.is_empty();
    let last = if is_likelihood { model.variables[variable].card } else { model.variables[variable].width };
    match column.shape.split_at_checked(stored_axes(model.ir(), declared).count()) {
        _ if column.is_ragged => Err(Error::shape(format!("the rows of `{}` have different lengths", declared.name))),
        Some((lengths, [])) if last == 1 || lengths.contains(&0) => Ok(lengths),
        Some((lengths, &[found])) if found == last => Ok(lengths),
        Some((lengths, rest @ [_, _])) if value_shape(&declared.kind, last).eq(rest.iter().copied()) => Ok(lengths),
        _ => {
            let axes = declared.axes.iter().map(|&axis| model.ir().axes[axis].name.to_string());
            let last = value_shape(&declared.kind, last).chain(is_likelihood.then_some(last));
            let last = last.map(|length| length.to_string());
            let name = &declared.name;
            let needed = axes.chain(last).collect::<Vec<_>>().join(", ");
            let what = if is_likelihood { "the likelihood of " } else { "" };
            Err(Error::shape(format!("{what}`{name}` should have the shape [{needed}], not {:?}", column.shape)))
        }
    }
}

/// Whether every plate has a bound, and `shape` has some of those in order. The model that follows a strategy is such, and
/// takes the evidence of one whose plates are open.
fn repeats_bounds(model: &SizedModel, shape: &[usize]) -> bool {
    let mut bounds = (0..model.ir().axes.len()).filter_map(|axis| model.bound(axis));
    open_axes(model).next().is_none() && shape.iter().all(|&length| bounds.any(|bound| bound == length))
}

/// The length of each axis, on which its bound, `shape` and every column along it must agree.
/// That of a ragged one is the total of its rows.
pub fn plate_lengths(model: &SizedModel, case: &Case) -> Result<Vec<usize>, Error> {
    lengths_with_rows(model, case, &known_rows(model.ir(), case)?)
}

fn lengths_with_rows<'a>(
    model: &'a SizedModel,
    case: &Case,
    rows: &'a [Option<KnownRows<'_>>],
) -> Result<Vec<usize>, Error> {
    let ir = model.ir();
    // Each length so far, and what gave it.
    let mut known: Vec<_> = (0..ir.axes.len()).map(|axis| Some((model.bound(axis)?, "the plate's bound"))).collect();
    ir.edge_sets.iter().zip(&case.edges).for_each(|(set, pairs)| known[set.pairs] = Some((pairs.len(), &set.name)));
    if let Some(shape) = case.shape.as_ref().filter(|shape| !repeats_bounds(model, shape)) {
        if shape.len() != open_axes(model).count() {
            if open_axes(model).next().is_none() && !ir.axes.is_empty() {
                let bounds: Vec<_> = (0..ir.axes.len()).filter_map(|axis| model.bound(axis)).collect();
                return Err(Error::shape(format!("`shape` is {shape:?}, but the plates are bound to {bounds:?}")));
            }
            let axes = Quoted(open_axes(model).map(|axis| &ir.axes[axis].name));
            return Err(Error::shape(format!("`shape` needs a length for each of {axes}, not {shape:?}")));
        }
        open_axes(model).zip(shape).for_each(|(axis, &length)| known[axis] = Some((length, "`shape`")));
    }
    // A name is put in quotes only for an error.
    let quoted = |source: &str| if source.contains([' ', '`']) { source.to_owned() } else { format!("`{source}`") };
    let mut agree = |axis: AxisId, length: usize, source: &'a str| match *known[axis].get_or_insert((length, source)) {
        (other, _) if other == length => Ok(()),
        (other, earlier) => {
            let found = format!("{} has length {length} along `{}`", quoted(source), ir.axes[axis].name);
            Err(Error::shape(format!("{found}, but {} has {other}", quoted(earlier))))
        }
    };
    for (axis, rows) in rows.iter().enumerate() {
        if let (Some(outer), Some(KnownRows { offsets, source })) = (ir.axes[axis].per, rows) {
            agree(outer, offsets.len() - 1, source)?;
            agree(axis, offsets[offsets.len() - 1], source)?;
        }
    }
    for (id, column) in case.columns.iter().enumerate() {
        let Some(column) = column else { continue };
        let variable = &ir.variables[id];
        for (axis, &length) in stored_axes(ir, variable).zip(lengths_in(model, id, column)?) {
            agree(axis, length, &variable.name)?;
        }
    }
    let unknown = |axis: AxisId| {
        let name = &ir.axes[axis].name;
        let advice = "observe a variable in it, or call `shape`";
        Error::missing(format!("nothing says how long the plate `{name}` is; {advice}"))
    };
    known.iter().enumerate().map(|(axis, known)| known.map(|(length, _)| length).ok_or_else(|| unknown(axis))).collect()
}

impl<'a> Query<'a> {
    pub fn new(distribution: &'a Distribution, case: &'a Case) -> Result<Self, Error> {
        Self::of_model(distribution, &distribution.model, case)
    }

    pub fn of_model(distribution: &'a Distribution, model: &'a SizedModel, case: &'a Case) -> Result<Self, Error> {
        Self::hiding_mentions(distribution, model, case)?.with_known_mentions()
    }

    /// One in which an index, or a variable that a value reads, may have gaps. No schedule can take it unless they have none.
    pub fn hiding_mentions(
        distribution: &'a Distribution,
        model: &'a SizedModel,
        case: &'a Case,
    ) -> Result<Self, Error> {
        distribution.check_values()?;
        let rows = known_rows(model.ir(), case)?;
        let lengths = lengths_with_rows(model, case, &rows)?;
        let rows = rows.into_iter().map(|rows| Some(rows?.offsets.clone())).collect();
        Self::bind(distribution, model, case, lengths, rows, 0)
    }

    pub fn hidden_mention(&self) -> Option<VariableId> {
        self.model.mentioned.iter().copied().find(|&variable| self.has_gaps(variable))
    }

    pub fn with_known_mentions(self) -> Result<Self, Error> {
        let Some(variable) = self.hidden_mention() else { return Ok(self) };
        let name = self.model.ir().name_of(variable);
        Err(Error::unsupported(format!(
            "a value or an index mentions `{name}`, so this needs it to be observed; `marginals` and `marginals_with` do not"
        )))
    }

    /// Some consecutive steps of a model with one axis. The columns in the plate must have that length.
    pub fn in_stream(distribution: &'a Distribution, case: &'a Case, steps: Range<usize>) -> Result<Self, Error> {
        let model = &distribution.model;
        if let Some(bound) = model.bound(0).filter(|&bound| steps.end > bound) {
            let name = &model.ir().axes[0].name;
            return Err(Error::shape(format!("the plate `{name}` ends after {}", Count(bound, "step"))));
        }
        for (variable, column) in case.columns.iter().enumerate() {
            if let Some(column) = column {
                lengths_in(model, variable, column)?;
            }
        }
        Self::bind(distribution, model, case, vec![steps.len()], Vec::new(), steps.start)?.with_known_mentions()
    }

    fn bind(
        distribution: &'a Distribution,
        model: &'a SizedModel,
        case: &'a Case,
        lengths: Vec<usize>,
        rows: Vec<Option<Offsets>>,
        origin: usize,
    ) -> Result<Self, Error> {
        distribution.check_values()?;
        let ir = model.ir();
        for (variable, sizes) in ir.variables.iter().zip(&model.variables) {
            let numbers =
                stored_axes(ir, variable).fold(sizes.width as f64, |count, axis| count * lengths[axis] as f64);
            if 8.0 * numbers > distribution.budget as f64 {
                let name = &variable.name;
                let excess = OverBudget { bytes: 8.0 * numbers, budget: distribution.budget };
                return Err(Error::too_large(format!("`{name}` has {} values, which take {excess}", Many(numbers))));
            }
        }

        let edges: Vec<_> = case.edges.iter().map(|pairs| &**pairs).collect();
        check_pairs(ir, &lengths, &edges)?;
        let columns: Vec<_> = case.columns.iter().map(|column| column.as_deref().unwrap_or(&NOTHING)).collect();
        let plates =
            Unrolling::new(ir, lengths, edges).with_rows(rows).with_states(|variable| &columns[variable].states);
        let query =
            Self { distribution, model, case, plates, columns, origin, row_weights: &[], notes: Notes::default() };
        (0..model.variables.len()).try_for_each(|variable| query.check(variable))?;
        Ok(query)
    }

    /// If an element that has no such state is an index: the error, which names the first instance that has it.
    fn index_out_of_range(&self, index @ (variable, element): Element) -> Option<Error> {
        let ir = self.model.ir();
        let state = self.columns[variable].states[element];
        for (id, factor) in ir.factors.iter().enumerate() {
            for (&indexed, access) in factor.scope.iter().zip(&factor.repeat.accesses) {
                for (&axis, &written) in self.axes(indexed).iter().zip(access) {
                    let Index::Lookup(lookup) = written else { continue };
                    let lookup = &ir.lookups[lookup];
                    let Some(position) = factor.position_of(lookup).filter(|_| lookup.variable == variable) else {
                        continue;
                    };
                    let mut owner = None;
                    self.plates.for_each_instance(factor, |_, elements| {
                        if owner.is_none() && elements[position] == element {
                            owner = factor.scope.last().copied().zip(elements.last().copied());
                        }
                    });
                    let Some(owner) = owner else { continue };
                    let (statement, length) = (self.model.statement(id), self.plates.lengths[axis]);
                    return Some(Error::value(format!(
                        "an index is out of range in `{statement}`, for `{}`: `{}` is {state}, but `{}` has length {length} \
                         along `{}`",
                        self.name(owner),
                        self.name(index),
                        ir.name_of(indexed),
                        ir.axes[axis].name
                    )));
                }
            }
        }
        None
    }

    fn check(&self, id: VariableId) -> Result<(), Error> {
        let variable = &self.model.ir().variables[id];
        let sizes = &self.model.variables[id];
        let column = self.columns[id];
        let refuse = |element: usize, why: &str| Err(Error::value(format!("`{}` {why}", self.name((id, element)))));
        if column.summary.states > sizes.card {
            let element = column.states.iter().position(|&state| state < IGNORED && state as usize >= sizes.card);
            let element = element.expect("the summary saw one");
            if let Some(error) = self.index_out_of_range((id, element)) {
                return Err(error);
            }
            let named = Variable { name: self.name((id, element)).into(), ..variable.clone() };
            return Err(Error::unknown_state(&named, &column.states[element].to_string()));
        }
        if column.summary.indices > sizes.indices {
            let element = column.sparse.iter().position(|pairs| pairs.iter().any(|pair| pair.0 >= sizes.indices));
            let why = format!("has an index that is not below {}", sizes.indices);
            return refuse(element.expect("the summary saw one"), &why);
        }
        // A given that only the declaration's own code reads may be an infinite cost.
        let is_only_read = || {
            let mut factors = self.model.ir().factors.iter();
            variable.given && factors.all(|factor| !factor.scope[factor.selectors..].contains(&id))
        };
        if let Some(position) = column.summary.overflow
            && !is_only_read()
        {
            let why = match column.reals[position] {
                real if real.is_infinite() => "is infinite; mark a missing value with NaN".to_owned(),
                real => format!("is {real:e}, beyond the limit of {LARGEST:e}"),
            };
            return refuse(position / sizes.width, &why);
        }
        for (element, weights) in column.weights.chunks(sizes.card.max(1)).enumerate() {
            if let Err(why) = check_weights(variable.states(), weights) {
                return refuse(element, &format!("has a likelihood that is not valid: {why}"));
            }
        }
        self.check_matrices(id)?;
        let is_partly_set = |&element: &usize| {
            column.sets(element) && self.has_gap((id, element)) && !self.reals(id, element).iter().all(|x| x.is_nan())
        };
        if !column.is_set.is_empty()
            && sizes.width > 1
            && let Some(element) = (0..self.elements(id)).find(is_partly_set)
        {
            return refuse(element, "is set by `Do` in only some of its coordinates");
        }
        let givens = if variable.given { usize::MAX } else { variable.given_first.saturating_sub(self.origin) };
        if self.has_gaps(id)
            && let Some(element) = (0..givens.min(self.elements(id))).find(|&element| self.has_gap((id, element)))
        {
            return refuse(
                element,
                if variable.is_decision { OPEN_DECISION } else { "is given, so it cannot be missing" },
            );
        }
        Ok(())
    }
}
