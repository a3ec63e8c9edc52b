//! Saving a filter in the middle of its stream. These types are the format, so they change only with its version.

use std::path::Path;

use gpm_core::reorder::Reordering;
use serde::{Deserialize, Serialize};

use super::case::NamedCase;
use super::described::Described;
use super::equations::{Arithmetic, SavedEquation, restore_equations, saved_equations};
use super::number::{JsonFloat, Numbers};
use super::{load_up_to, named_vocabularies, save};
use crate::Error;
use crate::evidence::Case;
use crate::infer::exact::unrolled::{Branch, Carried};
use crate::infer::filter::{MOST_BRANCHES, Past, check_has_one_plate, is_global};
use crate::infer::query::Element;
use crate::math::ln_sum_exp;
use crate::model::SizedModel;
use crate::network::Network;
use crate::network::filter::{Filter, Sequence};
use crate::plain::difference::first_difference;

const FILTER: &str = "gpm-filter";
const VERSION: u32 = 1;
/// More than any stream has, and few enough that no index overflows.
const MOST_STEPS: usize = usize::MAX / 4;
/// How far from 0 rounding may leave the ln of the sum of all weights.
const TOLERANCE: f64 = 1e-6;

/// Weights and likelihoods are in the order in which `structure` lists the states.
#[derive(Serialize, Deserialize)]
struct FilterFile {
    structure: Described,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    vocabularies: Vec<(String, Vec<String>)>,
    steps: usize,
    ln_score: JsonFloat,
    /// The evidence on variables outside the plate.
    outside: NamedCase,
    /// The evidence of the last steps, the oldest first.
    recent: Vec<NamedCase>,
    /// The axes of each part's table.
    states: Vec<HiddenValue>,
    /// The columns of each part's equations.
    coordinates: Vec<HiddenValue>,
    /// The belief is their sum.
    parts: Vec<SavedPart>,
    /// The numbers that the score and the parts were rounded from, in a form that may change. They are used only if they give those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unrounded: Option<Numbers>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct HiddenValue {
    variable: String,
    /// Counted from 0. A variable outside the plate has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coordinate: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedPart {
    ln_weights: Numbers,
    equations: Vec<SavedEquation>,
    arithmetic: Arithmetic,
}

/// The names of the states, and those of the coordinates.
fn names_of(model: &SizedModel, carried: &Carried) -> (Vec<HiddenValue>, Vec<HiddenValue>) {
    let name = |(variable, step): Element, coordinate| HiddenValue {
        variable: model.ir().name_of(variable).to_owned(),
        step: (!is_global(model, variable)).then_some(step),
        coordinate,
    };
    let states = carried.states.iter().map(|&element| name(element, None));
    let coordinates = carried.coordinates.iter().map(|&(element, coordinate)| name(element, Some(coordinate)));
    (states.collect(), coordinates.collect())
}

/// What a step says of the variables outside the plate, or else of those inside it.
fn one_side(model: &SizedModel, step: &Case, outside: bool) -> Case {
    let mut side = Case::of(model.ir());
    for (variable, column) in step.columns.iter().enumerate() {
        if is_global(model, variable) == outside {
            side.columns[variable].clone_from(column);
        }
    }
    side
}

impl FilterFile {
    fn of(network: &Network, past: &Past) -> Result<Self, Error> {
        let model = network.model();
        let named = |step: &Case, outside| NamedCase::of_case(model.ir(), &one_side(model, step, outside));
        let part = |branch: &Branch| {
            let (equations, arithmetic) = saved_equations(&branch.equations);
            SavedPart { ln_weights: Numbers(branch.ln.clone()), equations, arithmetic }
        };
        let (states, coordinates) = names_of(model, &past.carried);
        Ok(Self {
            structure: Described::of(network),
            vocabularies: named_vocabularies(network),
            steps: past.steps,
            ln_score: JsonFloat(past.ln_score),
            outside: named(past.globals.as_ref().unwrap_or(&Case::default()), true)?,
            recent: past.window.iter().map(|step| named(step, false)).collect::<Result<_, _>>()?,
            states,
            coordinates,
            parts: past.branches.iter().map(part).collect(),
            unrounded: None,
        })
    }

    fn into_past(mut self, network: &Network) -> Result<Past, String> {
        let model = network.model();
        let saved_states = self.structure.state_names();
        let reordering = self.structure.adopt_order_of(model.ir());
        self.structure.check_is(&Described::of(network))?;
        check_vocabularies(&self.vocabularies, network)?;
        if self.steps > MOST_STEPS {
            return Err(format!("no stream has {} steps", self.steps));
        }
        if self.ln_score.0.is_nan() {
            return Err("its `ln_score` is not a number".to_owned());
        }

        let case = |named: NamedCase, outside| {
            let named = named.with_named_weights(|variable| saved_states.get(variable).cloned());
            let case = named.into_case(network.schema()).map_err(|error| error.to_string())?;
            if case != one_side(model, &case, outside) {
                return Err("`outside` is for the variables outside the plate, and `recent` for those in it".to_owned());
            }
            Ok(case)
        };
        let globals = case(self.outside, true)?;
        if self.steps == 0 && globals.columns.iter().any(Option::is_some) {
            return Err("it has evidence, but no steps".to_owned());
        }
        let mut past = Past {
            steps: self.steps,
            window: self.recent.into_iter().map(|step| case(step, false)).collect::<Result<_, _>>()?,
            globals: (self.steps > 0).then_some(globals),
            ln_score: self.ln_score.0,
            ..Past::default()
        };

        past.carried = past.implied_carried(network.distribution()).map_err(|error| error.to_string())?;
        let (states, coordinates) = names_of(model, &past.carried);
        let json = |_, value: &HiddenValue| serde_json::to_string(value).expect("it is plain data");
        first_difference("hidden state", [&self.states, &states], json)?;
        first_difference("hidden coordinate", [&self.coordinates, &coordinates], json)?;
        past.branches = restore_branches(self.parts, model, &past.carried, &reordering)?;
        Ok(past)
    }
}

/// A vocabulary may have grown or gone, but a number must not stand for another string.
fn check_vocabularies(saved: &[(String, Vec<String>)], network: &Network) -> Result<(), String> {
    for (variable, expected) in named_vocabularies(network) {
        if let Some((_, found)) = saved.iter().find(|(name, _)| *name == variable)
            && let Some((found, expected)) = found.iter().zip(&expected).find(|(found, expected)| found != expected)
        {
            return Err(format!("its vocabulary of `{variable}` has `{found}`, where the model's has `{expected}`"));
        }
    }
    Ok(())
}

fn restore_branches(
    parts: Vec<SavedPart>,
    model: &SizedModel,
    carried: &Carried,
    reordering: &Reordering,
) -> Result<Vec<Branch>, String> {
    if !(1..=MOST_BRANCHES).contains(&parts.len()) {
        return Err(format!("its belief has {} parts, and not from 1 to {MOST_BRANCHES}", parts.len()));
    }
    let scope: Vec<_> = carried.states.iter().map(|&(variable, _)| variable).collect();
    let cards: Vec<_> = scope.iter().map(|&variable| model.variables[variable].card).collect();
    let entries = gpm_core::family::entries(&cards);
    let branch = |SavedPart { ln_weights: Numbers(mut ln), equations, arithmetic }| {
        if ln.len() != entries {
            return Err(format!("the number of `ln_weights` is {}, and should be {entries}", ln.len()));
        }
        if let Some(ln) = ln.iter().find(|&&ln| ln.is_nan() || ln > TOLERANCE) {
            return Err(format!("{ln:?} is not the ln of a probability"));
        }
        reordering.apply_to_tables(&mut ln, &scope, 1);
        Ok(Branch { ln, equations: restore_equations(&equations, arithmetic, carried.coordinates.len())? })
    };
    let mut branches = Vec::new();
    for (number, part) in (1..).zip(parts) {
        branches.push(branch(part).map_err(|why| format!("in part {number} of its belief, {why}"))?);
    }
    let ln_total = ln_sum_exp(branches.iter().flat_map(|branch| &branch.ln).copied());
    if ln_total.abs() > TOLERANCE {
        return Err(format!("the weights of its belief add up to {}, and not to 1", ln_total.exp()));
    }
    Ok(branches)
}

impl<M: Sequence> Filter<M> {
    /// Writes its belief as JSON, replacing the file only once all is written. The file has the evidence of the last few
    /// steps, and the model's structure but not its values.
    ///
    /// # Errors
    /// If the file cannot be written, or a given that the filter still holds is over 1e150 in size.
    #[doc(alias = "checkpoint")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let network = self.model.network();
        check_has_one_plate(network.model())?;
        let mut file = FilterFile::of(network, &*self.general()?)?;
        let stream = self.stream.as_ref().filter(|_| self.is_streaming && self.steps() > 0);
        file.unrounded =
            stream.map(|stream| Numbers([&[self.past.ln_score, self.totals], stream.numbers(self.steps())].concat()));
        save(path.as_ref(), FILTER, VERSION, &file)
    }

    /// Reads what [`save`](Self::save) wrote for a model of this structure. With the same model, the filter goes on
    /// exactly as the saved one would have. States are matched by name. If the model has other values, as after a new fit,
    /// they apply from the next step on.
    ///
    /// # Errors
    /// [`Error::File`], if the file is not valid, is of another structure or is from a later version of gpm.
    #[doc(alias = "resume")]
    pub fn load(model: &M, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let network = model.network();
        check_has_one_plate(network.model())?;
        network.distribution().check_values()?;
        let mut file: FilterFile = load_up_to(path, FILTER, VERSION)?;
        let name = &network.schema().model.name;
        let refuse = |why| Error::file(path, None, format_args!("this is not a saved filter of `{name}`: {why}"));
        let unrounded = file.unrounded.take();
        let mut filter =
            Self { past: file.into_past(network).map_err(refuse)?, is_streaming: false, ..Self::new(model) };
        if let Some((stream, Numbers(numbers))) = filter.stream.as_mut().zip(unrounded)
            && let [ln_score, totals, ref numbers @ ..] = numbers[..]
            && ln_score + totals.ln() == filter.past.ln_score
            && (1e-150..1e150).contains(&totals)
            && stream.restore(network.distribution(), &filter.past, numbers).is_some()
        {
            (filter.past.ln_score, filter.totals, filter.is_streaming) = (ln_score, totals, true);
        }
        Ok(filter)
    }
}
