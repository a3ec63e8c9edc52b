//! Where a variational ascent starts.
//!
//! The first start hears only the priors, if those tell the states apart. Any other gives each hidden
//! state a label: by k-means on the reals that it switches, or at random. They also start each precision from the data's spread.

use gpm_core::ir::{Family, VariableId};
use rand::RngExt;

use super::ascent::is_inner;
use crate::Error;
use crate::answers::State;
use crate::evidence::{Column, IGNORED};
use crate::infer::hierarchy::conjugate::pieces::{Law, Piece};
use crate::infer::hierarchy::conjugate::states::Tables;
use crate::infer::hierarchy::conjugate::{Approximation, ConjugateModel};
use crate::infer::query::Query;
use crate::math::Moments;
use crate::math::kmeans::{Points, Seeding};
use crate::support::parallel::{self, Random};

pub enum Start<'a> {
    /// The labels serve if the priors do not.
    Priors(Labelling),
    Given(&'a State),
    Labels(Labelling),
}

/// How labels are made.
pub struct Labelling {
    /// Without one, or without reals to cluster, every label is random.
    seeding: Option<Seeding>,
    /// The chance that a random label repeats the one before it. A chain whose states last is found only from such runs.
    persistence: f64,
    random: Random,
}

/// How many starts are worth making.
pub fn useful_count(model: &ConjugateModel<'_>) -> usize {
    let has_reals = !model.priors.is_empty() || !model.normals.elements.is_empty();
    let is_mean_field = model.states.variables.iter().any(|&variable| model.states.remembers(variable));
    match model.states.variables.is_empty() {
        false if has_reals || is_mean_field => 4,
        true if !model.priors.is_empty() && !model.normals.elements.is_empty() => 2,
        _ => 1,
    }
}

impl Start<'_> {
    pub fn numbered(number: usize, seed: u64) -> Self {
        let seeding = [Some(0.0), Some(0.0), Some(0.05), None][number % 4].map(|trimmed| Seeding::Means { trimmed });
        let labelling = Labelling {
            seeding,
            persistence: [0.9, 0.0, 0.0, 0.9][number % 4],
            random: parallel::stream(seed, number),
        };
        if number == 0 { Self::Priors(labelling) } else { Self::Labels(labelling) }
    }

    /// One whose counts are ready for the first sweep.
    pub fn approximation(self, model: &ConjugateModel<'_>, tables: &mut Tables) -> Result<Approximation, Error> {
        let mut approximation = model.at_priors(tables)?;
        match self {
            Self::Priors(_) if model.states.variables.is_empty() => {}
            Self::Priors(labelling) => {
                model.update_normals(&mut approximation)?;
                model.update_states(&mut approximation, tables)?;
                // No sweep would ever break that symmetry.
                if are_alike(model, &approximation, tables, 1e-9) {
                    return Self::Labels(labelling).approximation(model, tables);
                }
            }
            Self::Given(state) => start_from(model, state, &mut approximation, tables)?,
            Self::Labels(mut labelling) => {
                start_precisions(model, &mut approximation);
                let mut marginals = vec![Vec::new(); model.query().columns.len()];
                for &variable in &model.states.variables {
                    marginals[variable] = labelling.marginals(model, variable);
                }
                model.assume_states(marginals, &mut approximation, tables);
            }
        }
        Ok(approximation)
    }
}

/// Whether the elements of each hidden state all have one marginal, to within a tolerance. Some state must have several.
pub fn are_alike(
    model: &ConjugateModel<'_>,
    approximation: &Approximation,
    tables: &mut Tables,
    tolerance: f64,
) -> bool {
    if model.priors.is_empty() && model.normals.elements.is_empty() {
        return false;
    }
    let query = model.query();
    let marginals = model.marginals_of_states(approximation, tables);
    let mut firsts = vec![None; marginals.len()];
    let mut has_compared = false;
    for &(variable, element) in model.hierarchy.live.iter().filter(|element| query.is_discrete(element.0)) {
        let card = query.card(variable);
        let marginal = &marginals[variable][element * card..][..card];
        has_compared |= card > 1 && firsts[variable].is_some();
        let first: &[f64] = firsts[variable].get_or_insert(marginal);
        if marginal.iter().zip(first).any(|(own, other)| (own - other).abs() > tolerance) {
            return false;
        }
    }
    has_compared
}

/// The user's values, of a variable that has gaps.
pub fn check_column(query: &Query<'_>, variable: VariableId, column: &Column) -> Result<(), Error> {
    let name = query.model.ir().name_of(variable);
    let needed = query.elements(variable) * query.width(variable);
    let found = column.states.len() + column.reals.len();
    if found != needed || column.is_ragged {
        return Err(Error::shape(format!("the start has {found} values for `{name}`, which needs {needed}")));
    }
    match column.states.iter().position(|&state| state < IGNORED && state as usize >= query.card(variable)) {
        Some(element) => {
            let (name, state) = (query.name((variable, element)), column.states[element]);
            Err(Error::value(format!("the start has `{name} = {state}`, which is not one of its states")))
        }
        None => Ok(()),
    }
}

/// States that the start leaves out follow from its reals, and from the priors.
fn start_from(
    model: &ConjugateModel<'_>,
    state: &State,
    approximation: &mut Approximation,
    tables: &mut Tables,
) -> Result<(), Error> {
    let query = model.query();
    query.distribution.schema().check_owns(&state.schema, "start")?;
    let case = state.view().to_case();
    for variable in query.variables_with_gaps() {
        case.columns[variable].iter().try_for_each(|column| check_column(query, variable, column))?;
    }
    let values = |&at @ (variable, element): &(VariableId, usize)| {
        let width = query.width(variable);
        let value = case.columns[variable].as_ref()?.reals.get(element * width..(element + 1) * width)?;
        (query.is_blank(at) && !value.iter().any(|real| real.is_nan())).then_some((at, value))
    };
    let reals: Vec<_> = model.hierarchy.live.iter().filter_map(values).collect();
    let fix_reals = |approximation: &mut Approximation| {
        let outside = reals.iter().find(|(element, value)| !approximation.expectations.fix(*element, value));
        outside.map_or(Ok(()), |&(element, _)| {
            Err(Error::value(format!("the start has `{}` on or beyond the edge of its support", query.name(element))))
        })
    };
    fix_reals(approximation)?;

    let labels = |variable: VariableId| case.columns[variable].as_deref();
    let is_labelled = |&variable: &VariableId| labels(variable).is_some_and(|column| column.summary.gaps == 0);
    let mut marginals = model.states.uniform_marginals(query);
    if !model.states.variables.iter().all(is_labelled) {
        model.update_normals(approximation)?;
        fix_reals(approximation)?;
        model.update_states(approximation, tables)?;
        marginals = model.marginals_of_states(approximation, tables);
    }
    for &variable in &model.states.variables {
        if let Some(column) = labels(variable) {
            crate::answers::mark_known(&mut marginals[variable], query.card(variable), &column.states);
        }
    }
    model.assume_states(marginals, approximation, tables);
    Ok(())
}

/// The known children of a piece.
fn values<'q>(query: &Query<'q>, piece: &Piece<'_>) -> impl Iterator<Item = &'q [f64]> {
    let child = piece.cohort.last();
    child.elements.iter().map(|&element| query.reals(child.variable, element as usize))
}

/// Their mean and their variances.
fn spread(query: &Query<'_>, piece: &Piece<'_>) -> Moments {
    let mut moments = Moments::new(query.width(piece.cohort.last().variable), 0);
    values(query, piece).for_each(|value| moments.add(value, 1.0));
    moments
}

/// Gives each hidden Gamma that scales a normal the value at which that is as wide as the largest set of data.
fn start_precisions(model: &ConjugateModel<'_>, approximation: &mut Approximation) {
    let query = model.query();
    let Some(data) = model.pieces.iter().filter(|piece| piece.is_pooled()).max_by_key(|piece| piece.cohort.count)
    else {
        return;
    };
    let moments = spread(query, data);
    let variance = moments.scatter(0, 0) / moments.weight;
    for piece in &model.pieces {
        let Law::Normal(law) = &piece.law else { continue };
        for (number, component) in law.components.iter().enumerate() {
            let is_gamma = |scaler: &(VariableId, usize)| query.model.variables[scaler.0].prior == Some(Family::Gamma);
            let value = 1.0 / (variance * law.set(number).precision[0]);
            if let Some(scaler) = component.scaler.filter(|scaler| is_gamma(scaler) && value.is_normal()) {
                approximation.expectations.fix(scaler, &[value]);
            }
        }
    }
}

impl Labelling {
    /// For each element of a variable.
    fn marginals(&mut self, model: &ConjugateModel<'_>, variable: VariableId) -> Vec<f64> {
        /// A word that no token of a topic has drawn would never join it. So where documents are settled afresh, which is enough
        /// to part the topics, random labels have only this weight.
        const FAINT: f64 = 0.01;
        let card = model.query().card(variable);
        let mut labels = vec![0; model.query().elements(variable)];
        // A few elements must not all be in one run.
        let persistence = if labels.len() > 100 * card { self.persistence } else { 0.0 };
        let mut label = self.random.random_range(0..card as u32);
        for own in &mut labels {
            if !self.random.random_bool(persistence) {
                label = self.random.random_range(0..card as u32);
            }
            *own = label;
        }
        let is_clustered = self.cluster(model, variable, &mut labels).is_some();
        let mut marginals = vec![0.0; labels.len() * card];
        crate::answers::mark_known(&mut marginals, card, &labels);
        if !is_clustered && model.priors.iter().any(|block| is_inner(model, block)) {
            marginals.iter_mut().for_each(|share| *share = FAINT * *share + (1.0 - FAINT) / card as f64);
        }
        marginals
    }

    /// Labels the elements that switch reals by k-means on those. `None` if it has not.
    fn cluster(&mut self, model: &ConjugateModel<'_>, variable: VariableId, labels: &mut [u32]) -> Option<()> {
        /// k-means finds its centres on about this many points.
        const MOST_POINTS: usize = 4000;
        let (query, seeding) = (model.query(), self.seeding?);
        let switch_of = |piece: &Piece<'_>| match piece.components.switches.positions[..] {
            [position] if piece.is_pooled() && piece.cohort.operands[position].variable == variable => Some(position),
            _ => None,
        };
        let switched = model.pieces.iter().filter_map(|piece| Some((piece, switch_of(piece)?)));
        let (piece, position) = switched.max_by_key(|(piece, _)| piece.cohort.count)?;

        let moments = spread(query, piece);
        let deviation = |at: usize| (moments.scatter(at, at) / moments.weight).sqrt().max(f64::MIN_POSITIVE);
        let deviations: Vec<_> = (0..moments.mean.len()).map(deviation).collect();
        let mut points = Points::new(deviations.len());
        for value in values(query, piece) {
            points.push((0..value.len()).map(|at| (value[at] - moments.mean[at]) / deviations[at]), 1.0, None);
        }
        let centres = points.thinned(MOST_POINTS).centres(query.card(variable), seeding, &mut self.random);
        for (&element, cluster) in piece.cohort.operands[position].elements.iter().zip(points.assign(&centres).clusters)
        {
            labels[element as usize] = cluster as u32;
        }
        Some(())
    }
}
