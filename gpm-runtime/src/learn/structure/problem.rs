//! One search, on one table without plates.

use std::borrow::Cow;

use gpm_core::ir::VariableId;

use super::chow_liu::chow_liu;
use super::constraints::{ResolvedConstraints, Unsearched};
use super::exact::exact;
use super::hill_climbing::hill_climbing;
use super::monitor::Monitor;
use super::orders::order_search;
use super::pc::{PcGraph, pc};
use super::score::{Parents, Score, Scorer};
use super::table::{RowWeights, SearchColumn, SearchTable};
use super::wilks::MOST_MIXED_STATES;
use super::{Algorithm, SearchSettings};
use crate::Error;
use crate::data::Dataset;

/// A search keeps a few numbers for each pair of columns.
const MOST_COLUMNS: usize = 4096;

/// Beyond this total weight, rounding is larger than the penalty of a parameter.
const MOST_WEIGHT: f64 = 1e12;

/// Some columns of a data set. They are numbered in alphabetical order, so that their order in it makes no difference.
pub struct NamedTable<'a> {
    pub source: &'a Dataset,
    pub table: SearchTable<'a>,
    pub names: Vec<&'a str>,
    /// Where each is in the data set.
    pub positions: Vec<VariableId>,
    pub unsearched: Vec<Option<Unsearched>>,
}

/// The table without its rows of weight 0.
pub fn counted_rows(table: &Dataset) -> Cow<'_, Dataset> {
    match table.weights().filter(|weights| weights.contains(&0.0)) {
        Some(weights) => Cow::Owned(table.filter(|row| weights[row] > 0.0)),
        None => Cow::Borrowed(table),
    }
}

/// The table without the states that no row has, as after a subset. They would count as parameters.
pub fn without_unused_states(table: &Dataset) -> Result<Cow<'_, Dataset>, Error> {
    let mut trimmed = Cow::Borrowed(table);
    for (variable, codes) in table.schema.model.variables.iter().zip(&table.cells.columns) {
        let mut is_used = vec![false; variable.states().count()];
        let mut unused = is_used.len();
        let mut rows = 0..table.len();
        while unused > 0
            && let Some(row) = rows.next()
        {
            unused -= codes.get(row).map_or(0, |state| usize::from(!std::mem::replace(&mut is_used[state], true)));
        }
        if variable.is_cell() && (1..is_used.len()).contains(&unused) {
            let names: Vec<_> = variable.states().iter().map(|state| state.to_string()).collect();
            let used = names.iter().zip(&is_used).filter_map(|(name, &is_used)| is_used.then_some(name));
            let cells = (0..table.len()).map(|row| codes.get(row).map(|state| names[state].as_str()));
            trimmed = Cow::Owned(trimmed.into_owned().with_ordered(&variable.name, used, cells)?);
        }
    }
    Ok(trimmed)
}

impl<'a> NamedTable<'a> {
    /// No row has the weight 0.
    pub fn of(source: &'a Dataset) -> Result<Self, Error> {
        let rows = source.len();
        let positions = source.schema.alphabetical.to_vec();
        if positions.is_empty() || rows == 0 {
            return Err(Error::missing(format!(
                "the table has no {}",
                if positions.is_empty() { "columns" } else { "rows that count" }
            )));
        }
        if positions.len() > MOST_COLUMNS || rows > u32::MAX as usize {
            return Err(Error::too_large(format!(
                "a table of {} columns and {rows} rows is too large to search; the limits are {MOST_COLUMNS} and 2³² - 1",
                positions.len()
            )));
        }
        let column = |&position: &VariableId| {
            let variable = &source.schema.model.variables[position];
            if variable.is_cell() {
                let codes = Cow::Borrowed(&source.cells.columns[position]);
                return Ok(SearchColumn::of_states(codes, variable.states().count(), rows));
            }
            let why =
                || format!("`{}` is an array, and this takes columns of categories, reals or counts", variable.name);
            let numbers = source.numbers(position).ok_or_else(|| Error::wrong_variable(why()))?;
            Ok(SearchColumn::of_numbers(Cow::Borrowed(numbers)))
        };
        let columns: Vec<_> = positions.iter().map(column).collect::<Result<_, Error>>()?;
        let table = SearchTable::new(columns, rows, RowWeights::of(source.weights().map(Cow::Borrowed)));
        if source.weights().is_some() && !(1.5..=MOST_WEIGHT).contains(&table.total) {
            return Err(Error::value(format!(
                "a weight is a number of rows, and these add up to {:e}; scale them to add up to the number of rows observed",
                table.total
            )));
        }
        let unsearched = table.columns.iter().map(|column| Unsearched::of(column, &table)).collect();
        let names = positions.iter().map(|&position| source.schema.model.name_of(position)).collect();
        Ok(Self { source, table, names, positions, unsearched })
    }

    pub fn find(&self, name: &str) -> Result<usize, Error> {
        self.source.schema.find(name).map(|_| self.names.partition_point(|&other| other < name))
    }

    /// Refuses a category that is too wide to test beside reals, if there are any.
    pub fn check_testable(&self, variables: impl Iterator<Item = usize>) -> Result<(), Error> {
        let has_reals = (0..self.names.len()).any(|variable| self.table.is_real(variable));
        let (_, categories) = self.table.by_kind(variables);
        match categories
            .into_iter()
            .find(|&variable| has_reals && self.table.category(variable).seen > MOST_MIXED_STATES)
        {
            Some(wide) => Err(Error::too_large(format!(
                "`{}` has over {MOST_MIXED_STATES} states, too many to test beside reals",
                self.names[wide]
            ))),
            None => Ok(()),
        }
    }

    pub fn check_score(&self, score: Score) -> Result<(), Error> {
        let Score::Bdeu(imaginary_rows) = score else { return Ok(()) };
        if !(imaginary_rows > 0.0 && imaginary_rows.is_finite()) {
            return Err(Error::setting(format!(
                "BDeu takes a positive number of imaginary rows, not {imaginary_rows}"
            )));
        }
        match (0..self.names.len()).find(|&variable| self.table.is_real(variable)) {
            Some(real) => Err(Error::unsupported(format!(
                "BDeu scores only categories, and `{}` is a number; bin it, or use BIC",
                self.names[real]
            ))),
            None => Ok(()),
        }
    }
}

pub struct SearchProblem<'a> {
    pub settings: &'a SearchSettings,
    pub named: NamedTable<'a>,
    pub constraints: ResolvedConstraints,
    /// For each variable, whether it comes before the present slice. Its own family is then not scored.
    pub is_earlier: Vec<bool>,
}

impl<'a> SearchProblem<'a> {
    /// The first `earlier` columns of the table come before the present slice.
    pub fn new(settings: &'a SearchSettings, table: &'a Dataset, earlier: usize) -> Result<Self, Error> {
        let named = NamedTable::of(table)?;
        named.check_score(settings.score)?;
        let is_earlier: Vec<_> = named.positions.iter().map(|&position| position < earlier).collect();
        let constraints = settings.constraints.resolve(&named, &is_earlier)?;
        let problem = Self { settings, named, constraints, is_earlier };
        problem.check_settings().map(|()| problem)
    }

    fn check_settings(&self) -> Result<(), Error> {
        let settings = self.settings;
        let has_most_parents = settings.constraints.most_parents.is_some();
        if settings.patience.is_some() && settings.algorithm != Algorithm::Orders {
            return Err(Error::setting("`patience` is a setting of the default search only"));
        }
        match settings.algorithm {
            Algorithm::Pc(_) if has_most_parents => {
                Err(Error::setting("PC cannot limit the parents; it has `max_given`, which limits its tests"))
            }
            Algorithm::Pc(pc) => {
                let is_searched = |&variable: &usize| self.named.unsearched[variable].is_none();
                pc.check().and(self.named.check_testable((0..self.named.names.len()).filter(is_searched)))
            }
            Algorithm::ChowLiu => {
                let is_not_class = |&&parent: &&usize| Some(parent) != self.constraints.class;
                let has_two = |parents: &Vec<usize>| parents.iter().filter(is_not_class).count() > 1;
                let Some(child) = self.constraints.limits.required.iter().position(has_two) else { return Ok(()) };
                let name = self.named.names[child];
                Err(Error::setting(format!("two arrows into `{name}` are required, and a tree has room for one")))
            }
            Algorithm::Fixed => Ok(()),
            _ if settings.score == Score::LnLikelihood && !has_most_parents => Err(Error::setting(
                "every arrow raises the likelihood, so a search by `LnLikelihood` needs `max_parents`",
            )),
            _ => Ok(()),
        }
    }

    /// What the search maximises.
    pub fn objective(&self) -> Score {
        if self.settings.algorithm == Algorithm::ChowLiu { Score::LnLikelihood } else { self.settings.score }
    }

    /// Searches by a score, on the table or on a copy with its gaps filled in.
    pub fn maximise(&self, scorer: &Scorer<'_>, monitor: &mut Monitor<'_>) -> Result<Parents, Error> {
        let limits = &self.constraints.limits;
        Ok(match self.settings.algorithm {
            Algorithm::Orders => order_search(scorer, limits, self.settings.seed, self.settings.patience, monitor),
            Algorithm::HillClimbing => hill_climbing(scorer, limits, false, monitor),
            Algorithm::Tabu => hill_climbing(scorer, limits, true, monitor),
            Algorithm::Exact => match exact(scorer, limits, monitor)? {
                Some(best) => best,
                None => hill_climbing(scorer, limits, false, &mut Monitor::new(None)),
            },
            Algorithm::ChowLiu => chow_liu(scorer, limits, self.constraints.class, monitor),
            Algorithm::Fixed | Algorithm::Pc(_) => limits.required.clone(),
        })
    }

    pub fn search(&self, monitor: &mut Monitor<'_>) -> Result<Searched, Error> {
        let table = &self.named.table;
        if let Algorithm::Pc(settings) = self.settings.algorithm {
            let graph = pc(table, &self.constraints.limits, settings, monitor);
            return Ok(Searched { conflicts: self.conflicts(&graph), ..Searched::of(graph.parents) });
        }
        if table.has_gaps {
            return self.structural_em(monitor);
        }
        let scorer = Scorer::new(table, self.objective());
        let parents = self.maximise(&scorer, monitor)?;
        let score = (scorer.score == self.settings.score).then(|| self.sum_of_families(&scorer, &parents));
        Ok(Searched { score, ..Searched::of(parents) })
    }

    pub fn sum_of_families(&self, scorer: &Scorer<'_>, parents: &Parents) -> f64 {
        let is_scored =
            |&child: &usize| !self.is_earlier[child] && self.named.unsearched[child] != Some(Unsearched::Empty);
        (0..parents.len()).filter(is_scored).map(|child| scorer.family(child, &parents[child])).sum()
    }

    /// By the score of the settings.
    pub fn score(&self, found: &Searched, monitor: &mut Monitor<'_>) -> Result<f64, Error> {
        match found.score {
            Some(score) => Ok(score),
            None if self.named.table.has_gaps => self.score_with_gaps(found, monitor),
            None => Ok(self.sum_of_families(&Scorer::new(&self.named.table, self.settings.score), &found.parents)),
        }
    }

    fn conflicts(&self, graph: &PcGraph) -> Vec<String> {
        let names = &self.named.names;
        let broken = graph.broken.iter().map(|triple| {
            let ([a, b], middle) = (triple.ends.map(|end| names[end]), names[triple.middle]);
            match triple.is_collider {
                true => format!("the tests ask for `{a} -> {middle} <- {b}`, which the graph lacks"),
                false => format!("the tests rule out `{a} -> {middle} <- {b}`, which the graph has"),
            }
        });
        let dropped = graph.dropped.iter().map(|&[a, b]| {
            format!("the tests join `{}` and `{}`, but the only arrow allowed would close a cycle", names[a], names[b])
        });
        broken.chain(dropped).collect()
    }
}

pub struct Searched {
    pub parents: Parents,
    /// By the score of the settings, if that came with the search.
    pub score: Option<f64>,
    pub conflicts: Vec<String>,
    /// The table as structural EM last filled it in.
    pub filled: Option<Dataset>,
}

impl Searched {
    pub fn of(parents: Parents) -> Self {
        Self { parents, score: None, conflicts: Vec::new(), filled: None }
    }
}
