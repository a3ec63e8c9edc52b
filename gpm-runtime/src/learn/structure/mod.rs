//! Learning a network's arrows from a table.
//!
//! `problem` turns a `Dataset` and the user's constraints into a `table` of numbered columns and `limits` on arrows. A search
//! (`orders`, `hill_climbing`, `exact`, `chow_liu`) sees the table only through the `score` of a family, and `pc` only through
//! tests of `independence`. `structural_em` runs any of the former on a table with gaps.

mod bootstrap;
mod chow_liu;
mod constraints;
mod discovery;
mod exact;
mod families;
mod gaussian;
mod hill_climbing;
mod independence;
mod limits;
mod monitor;
mod multinomial;
mod networks;
mod orders;
mod pc;
mod problem;
mod questions;
mod scatter;
mod score;
mod slices;
mod split_scatter;
mod strata;
mod structural_em;
mod table;
mod wilks;

use std::fmt;
use std::ops::ControlFlow;

pub use bootstrap::{ArrowStrength, ArrowStrengths};
use constraints::NamedConstraints;
pub use constraints::Unsearched;
pub use discovery::Discovery;
pub use independence::IndependenceTest;
pub use monitor::SearchProgress;
use monitor::{Monitor, SearchCallback};
pub use pc::Pc;
pub use score::Score;

use crate::Error;
use crate::data::Dataset;

#[derive(Debug, Clone, Default, PartialEq)]
enum Algorithm {
    #[default]
    Orders,
    HillClimbing,
    Tabu,
    Exact,
    Pc(Pc),
    ChowLiu,
    /// Only the arrows that are required.
    Fixed,
}

/// All that a search has been told.
#[derive(Debug, Clone, Default)]
struct SearchSettings {
    algorithm: Algorithm,
    score: Score,
    constraints: NamedConstraints,
    seed: u64,
    patience: Option<usize>,
}

/// Finds a Bayesian network's arrows from a table of categories, reals or both, with any gaps and weights. On a table of
/// subjects it finds two slices of a dynamic network, whose variables are called `x[t - 1]` and `x[t]`.
///
/// ```
/// use gpm::{Dataset, StructureSearch};
///
/// let rain = [false, false, true, true].repeat(50);
/// let sprinkler = [false, true, false, true].repeat(50);
/// let wet = [false, true, true, true].repeat(50);
/// let table = Dataset::new().with_categories("rain", rain)?.with_categories("sprinkler", sprinkler)?;
/// let table = table.with_categories("wet", wet)?;
///
/// let found = StructureSearch::new().run(&table)?;
/// assert_eq!(found.graph.parents("wet")?, ["rain", "sprinkler"]);
/// let network = found.fit(&table)?.model;
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Default)]
#[must_use = "a search does nothing until `run`"]
#[doc(alias("structure learning", "causal discovery"))]
pub struct StructureSearch<'a> {
    settings: SearchSettings,
    progress: Option<Box<SearchCallback<'a>>>,
}

impl<'a> StructureSearch<'a> {
    fn by(algorithm: Algorithm) -> Self {
        Self { settings: SearchSettings { algorithm, ..SearchSettings::default() }, progress: None }
    }

    /// The default: hill climbing, and from there a search of the orders of the variables.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds, removes or reverses one arrow at a time, until that gains no more. It is quick, and often stops short.
    pub fn hill_climbing() -> Self {
        Self::by(Algorithm::HillClimbing)
    }

    /// Hill climbing that then goes on downhill. It avoids its last 100 graphs, and ends after 100 moves in vain.
    pub fn tabu() -> Self {
        Self::by(Algorithm::Tabu)
    }

    /// The graph with the highest score of all, for up to 22 columns. Each column doubles the time and the memory.
    pub fn exact() -> Self {
        Self::by(Algorithm::Exact)
    }

    /// PC-stable, which goes by tests of independence and not by a score.
    pub fn pc(settings: Pc) -> Self {
        Self::by(Algorithm::Pc(settings))
    }

    /// The most likely graph in which each variable has at most one parent.
    pub fn chow_liu() -> Self {
        Self::by(Algorithm::ChowLiu)
    }

    /// A classifier in which each other column has the `class` as a parent, and at most one more.
    #[doc(alias = "TAN")]
    pub fn tree_augmented(class: &str) -> Self {
        Self::chow_liu().classifying(class)
    }

    /// A classifier in which each other column has only the `class` as a parent.
    pub fn naive_bayes(class: &str) -> Self {
        Self::by(Algorithm::Fixed).classifying(class)
    }

    fn classifying(mut self, class: &str) -> Self {
        self.settings.constraints.class = Some(class.to_owned());
        self
    }

    /// What is maximised and reported; BIC by default. PC and the trees only report it.
    pub fn score(mut self, score: Score) -> Self {
        self.settings.score = score;
        self
    }

    /// The graph must have this arrow.
    #[doc(alias = "whitelist")]
    pub fn require(mut self, parent: &str, child: &str) -> Self {
        self.settings.constraints.required.push([parent.to_owned(), child.to_owned()]);
        self
    }

    /// The graph must not have this arrow. It may have the opposite one.
    #[doc(alias = "blacklist")]
    pub fn forbid(mut self, parent: &str, child: &str) -> Self {
        self.settings.constraints.forbidden.push([parent.to_owned(), child.to_owned()]);
        self
    }

    /// Adds a tier after those before. No arrow points to an earlier tier. A column that is in none is free.
    pub fn tier(mut self, columns: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.settings.constraints.tiers.push(columns.into_iter().map(|name| name.as_ref().to_owned()).collect());
        self
    }

    /// No variable has more parents than this.
    #[doc(alias = "max_indegree")]
    pub fn max_parents(mut self, most: usize) -> Self {
        self.settings.constraints.most_parents = Some(most);
        self
    }

    /// One seed gives the same graph on any number of threads, and for any order of the columns; 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// The default search ends once this many perturbations in a row have found no better graph.
    pub fn patience(mut self, perturbations: usize) -> Self {
        self.settings.patience = Some(perturbations);
        self
    }

    /// Calls this at each step. `ControlFlow::Break` stops the search, which returns the best graph so far.
    pub fn progress(self, callback: impl FnMut(SearchProgress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    fn monitor(&mut self) -> Monitor<'_> {
        Monitor::new(self.progress.as_deref_mut().map(|callback| callback as &mut SearchCallback<'_>))
    }

    /// Searches.
    ///
    /// # Errors
    /// If a constraint names no column or contradicts another, a setting does not suit the method or the table, or the table is
    /// empty or too wide.
    pub fn run(mut self, table: &Dataset) -> Result<Discovery, Error> {
        let settings = std::mem::take(&mut self.settings);
        Discovery::of(&settings, table, &mut self.monitor())
    }

    /// Searches on each of some resamples of the rows, and counts how often each arrow is found.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if there are no resamples.
    #[doc(alias = "boot.strength")]
    pub fn bootstrap(mut self, table: &Dataset, resamples: usize) -> Result<ArrowStrengths, Error> {
        let settings = std::mem::take(&mut self.settings);
        ArrowStrengths::of(&settings, table, resamples, &mut self.monitor())
    }
}

impl fmt::Debug for StructureSearch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StructureSearch").field(&self.settings).finish()
    }
}
