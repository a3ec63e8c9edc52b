//! How sure each arrow is: the share of resampled tables on which a search finds it (Friedman, Goldszmidt and Wyner, 1999).

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use gpm_core::ir::VariableId;
use rand::Rng;

use super::SearchSettings;
use super::constraints::Unsearched;
use super::limits::ArrowLimits;
use super::monitor::Monitor;
use super::problem::{NamedTable, SearchProblem, without_unused_states};
use super::slices::Slices;
use crate::Error;
use crate::data::Dataset;
use crate::plain::SchemaRef;
use crate::structure::equivalence::{ClassLink, picture_of};
use crate::structure::pdag::Pdag;
use crate::structure::{Graph, Picture};
use crate::support::parallel::{each, stream, threads};
use crate::support::settings::at_least_one;

/// An arrow is drawn with a head if its direction has at least this share.
const CLEAR_DIRECTION: f64 = 0.6;

/// How often one pair of variables was joined.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct ArrowStrength<'a> {
    /// The end that was more often the parent.
    pub parent: &'a str,
    /// The other end.
    pub child: &'a str,
    /// The share of the resamples that joined them, either way.
    pub strength: f64,
    /// The share of those in which the arrow pointed at `child`. One that the data could not orient counts half.
    pub direction: f64,
}

#[derive(Debug, Clone, Copy)]
struct PairCount {
    parent: VariableId,
    child: VariableId,
    strength: f64,
    direction: f64,
}

/// The outcome of [`StructureSearch::bootstrap`](crate::StructureSearch::bootstrap). `Display` gives a table.
#[derive(Debug, Clone)]
pub struct ArrowStrengths {
    schema: SchemaRef,
    /// The strongest first.
    pairs: Vec<PairCount>,
    resamples: usize,
    limits: ArrowLimits,
    /// For each column, its number in the limits.
    variables: Vec<usize>,
}

impl ArrowStrengths {
    pub(super) fn of(
        settings: &SearchSettings,
        table: &Dataset,
        resamples: usize,
        monitor: &mut Monitor<'_>,
    ) -> Result<Self, Error> {
        at_least_one(resamples, "resamples")?;
        let mut slices = Slices::of(table)?;
        if let Cow::Owned(narrowed) = without_unused_states(&slices.table)? {
            slices.table = Cow::Owned(narrowed);
        }
        let whole = SearchProblem::new(settings, &slices.table, slices.earlier())?;
        let variables: Vec<_> =
            slices.table.variables().map(|name| whole.named.find(name)).collect::<Result<_, _>>()?;
        let search = |resample: usize| -> Result<Vec<ClassLink>, Error> {
            let sample = slices.resample(stream(settings.seed, resample).next_u64())?;
            let problem = whole.on(&sample)?;
            let found = problem.search(&mut Monitor::new(None))?;
            Ok(problem.graph_of(&found.parents)?.1.links().collect())
        };

        // For each pair, in alphabetical order: how often the arrow pointed at the higher, and at the lower.
        let mut counts = BTreeMap::<_, [f64; 2]>::new();
        let mut done = 0;
        while done < resamples && (done == 0 || !monitor.stops_after(done, resamples)) {
            let batch = if done == 0 { 1 } else { (4 * threads()).min(resamples - done) };
            for links in each(&mut (), batch, |_, _| true, |_, job| search(done + job)) {
                for ClassLink { from, to, is_directed } in links? {
                    let (from, to) = (variables[from], variables[to]);
                    let count = counts.entry((from.min(to), from.max(to))).or_default();
                    let forward = if is_directed { f64::from(from < to) } else { 0.5 };
                    *count = [count[0] + forward, count[1] + (1.0 - forward)];
                }
            }
            done += batch;
        }

        let pair = |((low, high), [forward, backward]): ((usize, usize), [f64; 2])| {
            let ends = if forward >= backward { [low, high] } else { [high, low] };
            let [parent, child] = ends.map(|end| whole.named.positions[end]);
            let joined = forward + backward;
            PairCount { parent, child, strength: joined / done as f64, direction: forward.max(backward) / joined }
        };
        let mut pairs: Vec<_> = counts.into_iter().map(pair).collect();
        pairs.sort_by(|a, b| b.strength.total_cmp(&a.strength).then(b.direction.total_cmp(&a.direction)));
        let schema = whole.graph_of(&whole.constraints.limits.required)?.0.schema;
        Ok(Self { schema, pairs, resamples: done, limits: whole.constraints.limits.clone(), variables })
    }

    /// How many resamples were searched. If the callback stopped it, they are fewer than were asked for.
    pub fn resamples(&self) -> usize {
        self.resamples
    }

    /// Each pair that was ever joined, the strongest first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = ArrowStrength<'_>> {
        self.pairs.iter().map(|&PairCount { parent, child, strength, direction }| {
            let model = &self.schema.model;
            ArrowStrength { parent: model.name_of(parent), child: model.name_of(child), strength, direction }
        })
    }

    /// The share of the resamples that joined two variables, either way.
    ///
    /// # Errors
    /// If either is unknown.
    pub fn strength(&self, a: &str, b: &str) -> Result<f64, Error> {
        let ends = [self.schema.find(a)?, self.schema.find(b)?];
        let is_wanted = |pair: &&PairCount| [pair.parent, pair.child] == ends || [pair.child, pair.parent] == ends;
        Ok(self.pairs.iter().find(is_wanted).map_or(0.0, |pair| pair.strength))
    }

    fn at_least(&self, threshold: f64) -> Result<impl Iterator<Item = &PairCount> + Clone, Error> {
        if !(0.0..=1.0).contains(&threshold) {
            return Err(Error::setting(format!(
                "a threshold of strength lies between 0 and 1, and {threshold} does not"
            )));
        }
        Ok(self.pairs.iter().take_while(move |pair| pair.strength >= threshold))
    }

    /// A DAG of the pairs whose strength is at least `threshold`. An arrow points its usual way unless stronger ones forbid
    /// that. It keeps to the required and forbidden arrows and the tiers, but may pass `max_parents`.
    ///
    /// # Errors
    /// Unless the threshold is between 0 and 1.
    #[doc(alias = "averaged.network")]
    pub fn consensus(&self, threshold: f64) -> Result<Graph, Error> {
        // The variables are numbered as in the limits, so that the order of the columns breaks no tie.
        let ends = |pair: &PairCount| (self.variables[pair.parent], self.variables[pair.child]);
        let pairs = self.at_least(threshold)?;
        let mut graph = Pdag::new(self.variables.len());
        pairs.clone().map(ends).for_each(|(a, b)| graph.add_edge(a, b));
        let either_way = pairs.clone().map(ends).flat_map(|(a, b)| [(a, b), (b, a)]);
        for (parent, child) in either_way.filter(|&(parent, child)| self.limits.orients(parent, child)) {
            if graph.can_orient(parent, child) { graph.orient(parent, child) } else { graph.remove_edge(parent, child) }
        }
        for (parent, child) in pairs.filter(|pair| pair.direction >= CLEAR_DIRECTION).map(ends) {
            if graph.can_orient(parent, child) {
                graph.orient(parent, child);
            }
        }
        let name = |variable: usize| self.schema.model.name_of(self.schema.alphabetical[variable]);
        let mut arrows = Vec::new();
        for (child, parents) in graph.into_dag().into_iter().enumerate() {
            arrows.extend(parents.into_iter().map(|parent| (name(parent), name(child))));
        }
        Graph::directed(&self.variables.iter().map(|&variable| name(variable)).collect::<Vec<_>>(), &arrows)
    }

    /// A picture of those pairs, labelled with their strengths. An arrow whose direction is in doubt has no head.
    ///
    /// # Errors
    /// Unless the threshold is between 0 and 1.
    pub fn picture(&self, threshold: f64) -> Result<Picture, Error> {
        let links = self.at_least(threshold)?.map(|pair| (pair.link(), format!("{:.2}", pair.strength)));
        Ok(picture_of(&self.schema, links))
    }
}

impl PairCount {
    fn link(&self) -> ClassLink {
        ClassLink { from: self.parent, to: self.child, is_directed: self.direction >= CLEAR_DIRECTION }
    }
}

impl fmt::Display for ArrowStrengths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "strength  direction")?;
        for pair in &self.pairs {
            write!(f, "\n{:8.2}  {:9.2}  {}", pair.strength, pair.direction, pair.link().text(&self.schema))?;
        }
        Ok(())
    }
}

impl SearchProblem<'_> {
    /// The same search on other rows. A column in which they leave no value, or one, is not searched.
    fn on<'s>(&'s self, sample: &'s Dataset) -> Result<SearchProblem<'s>, Error> {
        let mut named = NamedTable::of(sample)?;
        // A resample repeats rows, so only the whole table can say what is an identifier.
        for (why, whole) in named.unsearched.iter_mut().zip(&self.named.unsearched) {
            *why = whole.or(why.filter(|&why| why != Unsearched::Identifier));
        }
        let constraints = self.settings.constraints.resolve(&named, &self.is_earlier)?;
        Ok(SearchProblem { settings: self.settings, named, constraints, is_earlier: self.is_earlier.clone() })
    }
}
