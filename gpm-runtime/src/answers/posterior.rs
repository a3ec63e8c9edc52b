//! Marginals by element.

use std::fmt;
use std::sync::{Arc, OnceLock};

use gpm_core::family::entries;
use gpm_core::ir::{Family, Kind, Model, VariableId};
use gpm_core::plates::indexed_text;
use gpm_core::wording::{Probability, Rounded, with_precision};
use ndarray::{Array1, Array2};

use super::flat::BeliefView;
use crate::evidence::nesting::Nesting;
use crate::evidence::{Case, Column, IGNORED, value_shape};
use crate::family::counts::{CountComponent, mode_of_mixture};
use crate::plain::{Moments, argmax};

/// The marginals of one variable's elements, one after another.
#[derive(Debug, Clone, Default)]
pub struct Belief {
    pub probabilities: Vec<f64>,
    pub means: Vec<f64>,
    /// For a matrix or a Dirichlet's vector, only the variance of each entry.
    pub covs: Vec<f64>,
    /// While components are being added to real elements: the weight of each so far.
    pub masses: Vec<f64>,
    /// For a count, the mixture of each hidden element, in any order.
    pub counts: Vec<CountComponent>,
    /// If the posterior is of its prior's family: that family's fields, for each element. They are NaN where it is not.
    pub laws: Vec<f64>,
}

impl PartialEq for Belief {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        (&self.probabilities, &self.means, &self.covs, &self.masses, &self.counts)
            == (&other.probabilities, &other.means, &other.covs, &other.masses, &other.counts)
            && self.laws.len() == other.laws.len()
            && self.laws.iter().zip(&other.laws).all(is_same)
    }
}

impl Belief {
    /// The most probable value of each element of a count. One that is observed has no mixture, and is its mean.
    fn modal_counts(&self) -> Vec<f64> {
        let mut modes: Vec<_> = self.means.iter().map(|mean| mean.round()).collect();
        let mut components: Vec<_> = self.counts.iter().collect();
        components.sort_by_key(|component| component.element);
        for mixture in components.chunk_by(|a, b| a.element == b.element) {
            if let Some(mode) = mode_of_mixture(mixture) {
                modes[mixture[0].element] = mode.into();
            }
        }
        modes
    }
}

/// The posterior mean and covariance of the coordinates of some real variables, one variable after another.
pub type MeanAndCov = Moments<Array1<f64>, Array2<f64>>;

/// Works out a belief that is too large to make unasked.
#[derive(Clone)]
pub struct Prediction(Arc<dyn Fn() -> Belief + Send + Sync>);

impl fmt::Debug for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Prediction")
    }
}

#[derive(Debug, Clone)]
pub struct Entry {
    /// Of the variable's axes, as in a [`Column`].
    pub(crate) shape: Vec<usize>,
    /// The offsets of its ragged axes.
    pub(crate) rows: Vec<Arc<[usize]>>,
    pub(crate) card: usize,
    pub(crate) kind: Kind,
    pub(crate) width: usize,
    /// The numbers of [`Belief::covs`] for one element.
    pub(crate) spread: usize,
    /// The family of [`Belief::laws`].
    pub(crate) prior: Option<Family>,
    pub(crate) has_gaps: bool,
    /// That of a variable without gaps is made from the evidence when it is first asked for.
    pub(crate) belief: OnceLock<Belief>,
    /// What makes that of a variable with gaps then.
    pub(crate) prediction: Option<Prediction>,
}

impl Entry {
    pub(crate) fn elements(&self) -> usize {
        entries(&self.shape)
    }

    /// The length of a vector, or the side of a matrix.
    pub(crate) fn side(&self) -> usize {
        value_shape(&self.kind, self.width).next().unwrap_or(1)
    }

    /// Whether its belief is a prediction that printing should not bring about.
    fn is_too_large_to_show(&self) -> bool {
        const MOST_NUMBERS: usize = 1 << 16;
        self.prediction.is_some() && self.elements().saturating_mul(self.card.max(self.width)) > MOST_NUMBERS
    }
}

/// The marginal of every element.
#[derive(Debug, Clone)]
pub struct Posterior {
    pub(crate) entries: Vec<Entry>,
    pub(crate) seen: Case,
}

pub fn mark_known(probabilities: &mut [f64], card: usize, states: &[u32]) {
    for (row, &state) in probabilities.chunks_exact_mut(card.max(1)).zip(states).filter(|&(_, &state)| state < IGNORED)
    {
        row.fill(0.0);
        row[state as usize] = 1.0;
    }
}

impl Posterior {
    /// Leaves a variable's belief to be worked out when it is first asked for. The rows of known states may be left 0.
    pub(crate) fn predicting(mut self, variable: VariableId, predict: Arc<dyn Fn() -> Belief + Send + Sync>) -> Self {
        let entry = &mut self.entries[variable];
        entry.belief = OnceLock::new();
        entry.prediction = entry.has_gaps.then_some(Prediction(predict));
        self
    }

    pub(crate) fn belief(&self, variable: VariableId) -> &Belief {
        let Entry { shape, card, width, spread, belief, prediction, .. } = &self.entries[variable];
        belief.get_or_init(|| {
            let column = self.seen.columns[variable].clone().unwrap_or_default();
            if let Some(Prediction(predict)) = prediction {
                let mut belief = Belief { masses: Vec::new(), ..predict() };
                mark_known(&mut belief.probabilities, *card, &column.states);
                return belief;
            }
            let mut probabilities = vec![0.0; entries(shape) * card];
            mark_known(&mut probabilities, *card, &column.states);
            let covs = vec![0.0; column.reals.len() / width * spread];
            Belief { probabilities, means: column.reals.clone(), covs, ..Belief::default() }
        })
    }

    /// The same for only the last step of each variable in the only plate.
    pub(crate) fn last_step(&self) -> Self {
        let entry = |(variable, entry): (usize, &Entry)| {
            let Belief { probabilities, means, covs, counts, laws, .. } = self.belief(variable);
            let elements = entries(&entry.shape);
            let [probabilities, means, covs, laws] =
                [probabilities, means, covs, laws].map(|all| all[all.len() - all.len() / elements..].to_vec());
            let last = counts.iter().filter(|component| component.element + 1 == elements);
            let counts = last.map(|component| CountComponent { element: 0, ..component.clone() }).collect();
            let belief = Belief { probabilities, means, covs, counts, laws, ..Belief::default() }.into();
            Entry { shape: Vec::new(), rows: Vec::new(), belief, prediction: None, kind: entry.kind.clone(), ..*entry }
        };
        Self { entries: self.entries.iter().enumerate().map(entry).collect(), seen: Case::default() }
    }

    pub(crate) fn view(&self, variable: VariableId) -> BeliefView<'_> {
        let Belief { probabilities, means, covs, .. } = self.belief(variable);
        let Entry { card, width, spread, .. } = self.entries[variable];
        BeliefView { probabilities, means, covs, card, width, spread }
    }

    /// The values of a variable that has no gaps. They are far fewer than the numbers of its belief.
    fn observed(&self, variable: VariableId) -> Option<&Column> {
        self.seen.columns.get(variable)?.as_deref().filter(|column| column.summary.gaps == 0 && column.has_values())
    }

    /// Each element's most probable state or count, or its mean.
    pub(crate) fn modes(&self) -> Case {
        let column = |(variable, Entry { shape, rows, card, width, kind, .. }): (usize, &Entry)| {
            let shape = shape.iter().copied().chain(value_shape(kind, *width)).collect();
            let rows = rows.clone();
            if let (Kind::Sparse(_), Some(given)) = (kind, self.seen.columns.get(variable)) {
                return given.as_deref().map(|given| Column { shape, rows, ..given.clone() }.sealed());
            }
            if let Some(Column { states, reals, .. }) = self.observed(variable) {
                return Some(
                    Column { shape, rows, states: states.clone(), reals: reals.clone(), ..Column::default() }.sealed(),
                );
            }
            let Belief { probabilities, means, .. } = self.belief(variable);
            let states = probabilities.chunks_exact((*card).max(1)).map(|row| argmax(row) as u32).collect();
            let reals = if *kind == Kind::Count { self.belief(variable).modal_counts() } else { means.clone() };
            Some(Column { shape, rows, states, reals, ..Column::default() }.sealed())
        };
        let columns = self.entries.iter().enumerate().map(column).collect();
        Case { columns, edges: self.seen.edges.clone(), ..Case::default() }
    }

    /// An element's probabilities, or each coordinate's mean ± standard deviation.
    fn line(&self, variable: VariableId, element: usize, precision: Option<usize>) -> String {
        const WIDEST: usize = 12;
        let Entry { card, width, kind, .. } = &self.entries[variable];
        let belief @ BeliefView { probabilities, means, .. } = self.view(variable);
        let cell = |i: usize| {
            if let Kind::Discrete(states) = kind {
                let probability = Probability(probabilities[element * card + i]);
                return format!("{}: {}", states.name(i), with_precision(probability, precision));
            }
            let mean = with_precision(Rounded(means[element * width + i]), precision);
            let deviation = with_precision(Rounded(belief.variance(element, i).sqrt()), precision);
            format!("{mean} ± {deviation}")
        };
        let cells = *card.max(width);
        let shown: Vec<_> = (0..cells.min(WIDEST)).map(cell).collect();
        shown.join("   ") + if cells > WIDEST { "   …" } else { "" }
    }

    /// A line for each element of a column. Long plates are cut.
    pub(crate) fn describe(&self, model: &Model, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ENDS: usize = 4;
        let mut lines = Vec::new();
        let variables = model.variables.iter().zip(&self.entries).enumerate();
        for (id, (variable, entry)) in variables.filter(|(_, (variable, _))| !variable.is_cell()) {
            let Entry { shape, kind, has_gaps, .. } = entry;
            let nesting = Nesting::of(model, id, shape, &entry.rows);
            if !has_gaps && (!shape.is_empty() || matches!(kind, Kind::Sparse(_))) {
                lines.push((variable.name.to_string(), format!("observed, {}", nesting.describe())));
                continue;
            }
            if entry.is_too_large_to_show() {
                lines.push((variable.name.to_string(), format!("predicted when asked for, {}", nesting.describe())));
                continue;
            }
            let count = entries(shape);
            for element in (0..count).filter(|&element| element <= ENDS || element + ENDS >= count) {
                lines.push(match element == ENDS && count > 2 * ENDS + 1 {
                    true => ("…".to_owned(), String::new()),
                    false => {
                        (indexed_text(&variable.name, &nesting.indices(element)), self.line(id, element, f.precision()))
                    }
                });
            }
        }
        let names = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(40);
        let lines: Vec<_> =
            lines.iter().map(|(name, cells)| format!("{name:names$}  {cells}").trim_end().to_owned()).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl PartialEq for Posterior {
    fn eq(&self, other: &Self) -> bool {
        let is_equal = |variable: VariableId| match (self.observed(variable), other.observed(variable)) {
            _ if self.entries[variable].rows != other.entries[variable].rows => false,
            (Some(this), Some(that)) => this.states == that.states && this.reals == that.reals,
            _ => self.belief(variable) == other.belief(variable),
        };
        self.entries.len() == other.entries.len() && (0..self.entries.len()).all(is_equal)
    }
}
