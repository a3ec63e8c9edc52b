//! Multifrontal QR elimination, for connected real elements of the ground graph.
//!
//! The factors together are a sparse weighted least squares problem, `A · x + b ~ N(0, D)` with D diagonal. The elements
//! are eliminated in order of minimum degree. Each has a *front*: a small dense problem over its coordinates, the
//! *pivots*, and the later unknowns that they are linked to, the *separator*. Triangularising a front splits it:
//!
//! ```text
//! its factors · its children's messages = p(pivots | separator) · message(separator)
//! ```
//!
//! The message goes to the parent, which is the front of the separator's first unknown. See Davis, "Algorithm 915,
//! SuiteSparseQR: Multifrontal multithreaded rank-revealing sparse QR factorization", ACM TOMS 38(1), 2011.
//!
//! `symbolic` finds the fronts, `one_pass` does the arithmetic, and `joint` answers for the elements that are kept.
//! Where indices tie many rows to wide fronts, `normal_equations` is tried first.

mod joint;
mod normal_equations;
mod one_pass;
mod symbolic;

use normal_equations::NormalEquations;
use rand::Rng;

use super::kalman::StateOf;
use super::kept::KeptReals;
use super::two_filter::{Cluster, TwoFilter, check_room};
use super::{beyond_range, equations};
use crate::Error;
use crate::infer::exact::unrolled::FactorInstance;
use crate::infer::query::{Accumulator, Element, Query, Spread, chosen};
use crate::math::{Operand, System, Triangle};

/// An element, and one of its coordinates.
pub type Coordinate = (Element, usize);

/// A coordinate of a factor's row.
#[derive(Debug, Clone, Copy)]
enum RowEntry {
    /// Its number among the component's unknowns.
    Hidden(usize),
    Known(f64),
}

/// A factor's instance, or else the equations that a filter carries.
#[derive(Debug)]
struct FrontFactor<'a> {
    instance: Option<FactorInstance<'a>>,
    row: Vec<RowEntry>,
}

impl FrontFactor<'_> {
    fn unknowns(&self) -> impl Iterator<Item = usize> + Clone {
        self.row.iter().filter_map(|entry| if let RowEntry::Hidden(at) = *entry { Some(at) } else { None })
    }

    /// Writes its row with the means in the gaps, and the [`Spread::places`] of those.
    #[inline]
    fn expected_row(&self, front: &Front, means: &[f64], row: &mut Vec<f64>, places: &mut Vec<(usize, usize)>) {
        row.clear();
        places.clear();
        for (position, entry) in self.row.iter().enumerate() {
            match *entry {
                RowEntry::Hidden(unknown) => {
                    places.push((position, front.position(unknown)));
                    row.push(means[unknown]);
                }
                RowEntry::Known(value) => row.push(value),
            }
        }
    }
}

/// The unknowns that are eliminated together, and those that they are linked to.
#[derive(Debug, Default)]
struct Front {
    /// Unknowns in rising order: the pivots, and then the separator.
    columns: Vec<usize>,
    /// How many of the columns this front eliminates.
    pivots: usize,
    /// Those whose first unknown is one of its pivots.
    factors: Vec<usize>,
    children: Vec<usize>,
    parent: Option<usize>,
}

impl Front {
    fn separator(&self) -> &[usize] {
        &self.columns[self.pivots..]
    }

    /// The entry for two columns of a covariance over this front.
    #[inline]
    fn covariance(&self, cov: &[f64], i: usize, j: usize) -> f64 {
        cov[i * self.columns.len() + j]
    }

    fn position(&self, unknown: usize) -> usize {
        self.columns.binary_search(&unknown).expect("a front has the unknowns of its factors and children")
    }
}

/// Real elements that Gaussian factors connect, with the plan for eliminating them.
pub struct Component<'a> {
    query: &'a Query<'a>,
    /// In the order of elimination.
    unknowns: Vec<Coordinate>,
    factors: Vec<FrontFactor<'a>>,
    fronts: Vec<Front>,
    /// Whether the last front is of kept elements.
    keeps: bool,
    /// Whether the means and covariances of those will do. A filter needs their equations.
    pub keeps_only_moments: bool,
    /// The hidden discrete elements that choose among sets of parameters.
    pub switches: Vec<Element>,
}

/// The result of one elimination, for given states of the switches.
pub struct Factored {
    route: Route,
    pub ln_total: f64,
    pub is_degenerate: bool,
}

enum Route {
    /// A triangle for each front, and the mean of each unknown.
    OnePass {
        triangles: Vec<Triangle>,
        means: Vec<f64>,
    },
    TwoFilter(TwoFilter),
    NormalEquations(Box<NormalEquations>),
}

impl Component<'_> {
    /// About the work of one elimination, in fronts and factors.
    pub fn size(&self) -> usize {
        self.fronts.len() + self.factors.len()
    }

    /// Eliminates in one pass if that can be trusted, and otherwise by the two-filter smoother.
    pub fn factor(&self, states: StateOf<'_>, carried: &KeptReals) -> Result<Factored, Error> {
        if let Some(factored) = self.by_normal_equations(states)? {
            return Ok(factored);
        }
        if let Some(factored) = self.checked_pass(states, carried)? {
            return Ok(factored);
        }
        let smoother = match self.keeps_only_moments {
            true => self.keeping_nothing()?.smooth(states, carried)?,
            false => self.smooth(states, carried)?,
        };
        Ok(Factored {
            ln_total: smoother.densities.iter().map(|density| density.ln_density()).sum(),
            is_degenerate: smoother.densities.iter().any(|density| density.is_degenerate),
            route: Route::TwoFilter(smoother),
        })
    }

    fn smooth(&self, states: StateOf<'_>, carried: &KeptReals) -> Result<TwoFilter, Error> {
        check_room(self.query, self.fronts.iter().map(|front| front.columns.len()))?;
        let clusters =
            self.fronts.iter().map(|front| self.cluster(front, states, carried)).collect::<Result<_, _>>()?;
        TwoFilter::solve(self.query, clusters, &self.unknowns)
    }

    fn cluster(&self, front: &Front, states: StateOf<'_>, carried: &KeptReals) -> Result<Cluster, Error> {
        let mut system = System::new(front.columns.clone());
        for factor in front.factors.iter().map(|&factor| &self.factors[factor]) {
            let Some(instance) = factor.instance else {
                system.merge(&carried.to_system(factor.unknowns().collect()));
                continue;
            };
            let operand = |entry: &RowEntry| match *entry {
                RowEntry::Hidden(unknown) => Operand::Column(front.position(unknown)),
                RowEntry::Known(value) => Operand::Value(value),
            };
            let (held, first, _) = self.query.held(instance.factor, instance.at, instance.elements)?;
            let set = first + chosen(self.query, instance.factor, instance.elements, states);
            system.add(equations(&held, set), &factor.row.iter().map(operand).collect::<Vec<_>>());
        }
        Ok(Cluster { system, parent: front.parent })
    }

    /// Writes the means or a draw into a column of reals for each variable.
    pub fn fill(
        &self,
        factored: &Factored,
        random: Option<&mut (dyn Rng + '_)>,
        reals: &mut [Vec<f64>],
    ) -> Result<(), Error> {
        let values = match (&factored.route, random) {
            (Route::OnePass { means, .. }, None) => means.clone(),
            (Route::OnePass { triangles, .. }, Some(random)) => self.draw(triangles, random),
            (Route::TwoFilter(smoother), random) => smoother.values(random),
            (Route::NormalEquations(solved), None) => solved.means.clone(),
            (Route::NormalEquations(solved), Some(random)) => solved.draw(random),
        };
        for (&((variable, element), coordinate), value) in self.unknowns.iter().zip(values) {
            if !value.is_finite() {
                return Err(beyond_range(self.query, (variable, element), "value"));
            }
            reals[variable][element * self.query.width(variable) + coordinate] = value;
        }
        Ok(())
    }

    /// A factor that has a switch.
    pub fn switched(&self) -> gpm_core::ir::FactorId {
        let mut ids = self.factors.iter().filter_map(|factor| Some(factor.instance?.factor));
        ids.find(|&id| !self.query.model.factors[id].choosers.is_empty()).expect("there are switches")
    }

    /// The E step: adds marginals and statistics, times `weight`.
    pub fn expect(
        &self,
        factored: &Factored,
        states: StateOf<'_>,
        weight: f64,
        accumulator: &mut Accumulator<'_>,
    ) -> Result<(), Error> {
        let means = match &factored.route {
            Route::OnePass { means, .. } => means,
            Route::TwoFilter(smoother) => &smoother.means,
            Route::NormalEquations(solved) => &solved.means,
        };
        let query = self.query;
        let mut row = Vec::new();
        let mut places = Vec::new();
        let mut report = |front: &Front, cov: &[f64]| {
            if let Some(column) = (0..front.pivots).find(|&column| !front.covariance(cov, column, column).is_finite()) {
                return Err(beyond_range(query, self.unknowns[front.columns[column]].0, "variance"));
            }
            self.add_marginals(front, means, cov, weight, &mut row, accumulator);
            for factor in front.factors.iter().map(|&factor| &self.factors[factor]) {
                let Some(instance) = factor.instance else { continue };
                if accumulator.of_factor(query.model, instance.factor).is_none() {
                    continue;
                }
                factor.expected_row(front, means, &mut row, &mut places);
                let (held, start, slot_start) = query.held(instance.factor, instance.at, instance.elements)?;
                let set = chosen(query, instance.factor, instance.elements, states);
                let spread = Spread { places: &places, cov, size: front.columns.len() };
                let values = (&held, start, slot_start);
                accumulator.add_row(query.model, instance.factor, values, set, (&row, spread), weight);
            }
            Ok(())
        };
        match &factored.route {
            Route::OnePass { triangles, .. } => self.for_each_cov(triangles, report),
            Route::NormalEquations(solved) => self.for_each_small_cov(solved, report),
            Route::TwoFilter(smoother) => {
                self.fronts.iter().zip(&smoother.covs).rev().try_for_each(|(front, cov)| report(front, cov))
            }
        }
    }

    /// Adds the marginal of each element that a front eliminates. `means` is over all unknowns, and `cov` over the front.
    #[inline]
    fn add_marginals(
        &self,
        front: &Front,
        means: &[f64],
        cov: &[f64],
        weight: f64,
        row: &mut Vec<f64>,
        accumulator: &mut Accumulator<'_>,
    ) {
        let pivots = &self.unknowns[front.columns[0]..][..front.pivots];
        let mut first = 0;
        for gaps in pivots.chunk_by(|(a, _), (b, _)| a == b) {
            let ((variable, element), _) = gaps[0];
            // The observed coordinates keep their values, and have no variance.
            self.query.reals(variable, element).clone_into(row);
            for (&(_, coordinate), &mean) in gaps.iter().zip(&means[front.columns[first]..]) {
                row[coordinate] = mean;
            }
            let column =
                |i: usize| gaps.binary_search_by_key(&i, |&(_, coordinate)| coordinate).ok().map(|at| first + at);
            let entry = |i, j| column(i).zip(column(j)).map_or(0.0, |(i, j)| front.covariance(cov, i, j));
            accumulator.add_component((variable, element), row, entry, weight);
            first += gaps.len();
        }
    }
}
