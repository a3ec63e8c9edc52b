//! What to estimate, and how its values are named.

use crate::causal::graph::texts;
use crate::plain::domain::Domain;

/// The value of a cause or an outcome: a state's name, a `bool`, a variant or a number. For several, an array of those.
pub trait EffectValues {
    #[doc(hidden)]
    fn texts(&self) -> Vec<String>;
}

impl<D: Domain> EffectValues for D {
    fn texts(&self) -> Vec<String> {
        vec![D::STATES[self.index()].to_owned()]
    }
}

macro_rules! printed_values {
    ($($type:ty),*) => {$(
        impl EffectValues for $type {
            fn texts(&self) -> Vec<String> {
                vec![self.to_string()]
            }
        }
    )*};
}

printed_values!(&str, String, f64, i32, i64, u32, u64, usize);

impl<V: EffectValues> EffectValues for &[V] {
    fn texts(&self) -> Vec<String> {
        self.iter().flat_map(V::texts).collect()
    }
}

impl<V: EffectValues, const N: usize> EffectValues for [V; N] {
    fn texts(&self) -> Vec<String> {
        self.as_slice().texts()
    }
}

/// An effect to estimate, with its settings. [`Graph::effect_with`](crate::Graph::effect_with) takes it.
#[derive(Debug, Clone, PartialEq)]
#[must_use = "a query does nothing until `effect_with`"]
pub struct EffectQuery {
    pub(super) causes: Vec<String>,
    pub(super) outcomes: Vec<String>,
    /// Each variable, and its state.
    pub(super) conditions: Vec<(String, Vec<String>)>,
    pub(super) doses: Vec<Vec<String>>,
    pub(super) level: f64,
    pub(super) drops_gaps: bool,
    pub(super) keeps_rows_whole: bool,
    pub(super) wants_regression: bool,
}

impl EffectQuery {
    /// Pr(outcomes | do(causes)), or the mean of one outcome that is a number.
    pub fn new<V: AsRef<str>>(causes: &[V], outcomes: &[V]) -> Self {
        let [causes, outcomes] = [causes, outcomes].map(|set| texts(set).into_iter().map(str::to_owned).collect());
        Self {
            causes,
            outcomes,
            conditions: Vec::new(),
            doses: Vec::new(),
            level: 0.95,
            drops_gaps: false,
            keeps_rows_whole: false,
            wants_regression: false,
        }
    }

    /// Only among those for whom a variable is in this state once the causes have been set.
    #[doc(alias = "CATE", alias = "subgroup")]
    pub fn given(mut self, variable: impl AsRef<str>, state: impl EffectValues) -> Self {
        self.conditions.push((variable.as_ref().to_owned(), state.texts()));
        self
    }

    /// Adds a dose to estimate at: a value for each cause. The first is the baseline of the differences. By default the
    /// doses are every state of a cause, or the quartiles of one that is a number.
    pub fn at(mut self, dose: impl EffectValues) -> Self {
        self.doses.push(dose.texts());
        self
    }

    /// The share of tables whose interval should hold the truth; 0.95 by default.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Leaves out the rows that have a gap in a column that the formula reads. That is sound if the gaps fell at random.
    pub fn complete_rows(self) -> Self {
        Self { drops_gaps: true, ..self }
    }

    /// Takes each row as one draw, whatever its weight, as suits a survey's weights. By default, a row of weight 3 is
    /// three rows. Only the intervals differ.
    pub fn whole_rows(self) -> Self {
        Self { keeps_rows_whole: true, ..self }
    }

    /// Adjusts by regression even if every column is discrete. That bridges empty strata, by assuming that the
    /// confounders' effects add up.
    pub fn by_regression(self) -> Self {
        Self { wants_regression: true, ..self }
    }
}
