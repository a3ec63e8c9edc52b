//! Choosing a formula that the table can serve, and the doses to estimate it at.

use std::sync::Arc;

use gpm_core::Obstacle;
use gpm_core::causal::{CausalQuestion, Derivation, Identified};
use gpm_core::family::{advance, entries};
use gpm_core::ir::{Variable, VariableId};
use gpm_core::wording::{Count, Quoted};

use super::columns::{Level, Observations, ReadColumn, level_text};
use super::estimator::EffectEstimator;
use super::plug_in::PlugIn;
use super::query::EffectQuery;
use super::regression::Standardisation;
use super::report::{Effect, Responder, levels_of};
use crate::Error;
use crate::causal::estimand::Estimand;
use crate::causal::graph::CausalGraph;
use crate::math::weighted::{Weighted, quantile};

/// How many adjustment sets and front-door sets are tried, if the first lacks rows.
const MOST_SETS_TRIED: usize = 8;
/// The most rows of an answer, and the most that those times the table's rows may be.
const MOST_ANSWERS: usize = 1 << 16;
const MOST_WORK: usize = 1 << 29;

/// An identifiable effect, and a table. Variables that the table lacks are hidden in the graph.
pub struct Study<'a> {
    pub graph: CausalGraph,
    pub query: &'a EffectQuery,
    pub question: CausalQuestion,
    pub rows: Observations,
}

/// A formula, and how to estimate it.
struct Approach {
    identified: Identified,
    is_regression: bool,
}

/// The quartiles. If they are all one number, as for a dose that few rows got, that and the median of the other rows.
fn typical_numbers(numbers: &[f64], weights: &[f64]) -> Vec<f64> {
    let mut rows: Vec<_> = numbers.iter().zip(weights).map(|(&value, &weight)| Weighted { value, weight }).collect();
    let mut typical = [0.25, 0.5, 0.75].map(|share| quantile(&mut rows, share)).to_vec();
    typical.dedup();
    if let [usual] = typical[..] {
        rows.retain(|row| row.value != usual);
        if !rows.is_empty() {
            typical.push(quantile(&mut rows, 0.5));
        }
    }
    typical
}

impl Study<'_> {
    /// The best approach that works. A formula that reads no gaps goes first, and then one that assumes nothing.
    pub fn run(&self) -> Result<Effect, Error> {
        let with_gaps = self.columns_where(|column| column.gaps() > 0);
        let is_asked_complete = self.question.variables().iter().all(|variable| !with_gaps.contains(variable));
        let mut approaches = if is_asked_complete { self.approaches(&with_gaps)? } else { Vec::new() };
        if !with_gaps.is_empty() && (approaches.is_empty() || self.query.drops_gaps) {
            approaches.extend(self.approaches(&[])?);
            if let Some(approach) = approaches.first().filter(|_| !self.query.drops_gaps) {
                return Err(self.refusal_of_gaps(approach));
            }
        }
        let mut first_refusal = None;
        for approach in approaches {
            match self.follow(approach) {
                Err(refusal @ Error::NotIdentifiable { .. }) => first_refusal = first_refusal.or(Some(refusal)),
                result => return result,
            }
        }
        match first_refusal {
            Some(refusal) => Err(refusal),
            None => Err(self.refusal_of_numbers()?),
        }
    }

    fn columns_where(&self, test: impl Fn(&ReadColumn) -> bool) -> Vec<VariableId> {
        self.rows.columns.iter().filter(|(_, column)| test(column)).map(|(&id, _)| id).collect()
    }

    /// The formulas that do without some columns, unless the question names them.
    fn formulas(&self, unread: &[VariableId]) -> Result<Vec<Identified>, Error> {
        let asked = self.question.variables();
        let hidden: Vec<_> = unread.iter().chain(&self.rows.arrays).copied().filter(|id| !asked.contains(id)).collect();
        self.graph.diagram.clone().hiding(&hidden).identify(&self.question, MOST_SETS_TRIED)
    }

    /// Regression is never a way round an empty stratum, unless it was asked for.
    fn approaches(&self, unread: &[VariableId]) -> Result<Vec<Approach>, Error> {
        let is_discrete = |id: &VariableId| self.rows.columns[id].is_discrete();
        let mut approaches = Vec::new();
        if !self.query.wants_regression {
            let mut formulas =
                self.formulas(&[unread, &self.columns_where(|column| !column.is_discrete())].concat())?;
            formulas.retain(|identified| PlugIn::serves(identified, &self.rows));
            approaches.extend(formulas.into_iter().map(|identified| Approach { identified, is_regression: false }));
        }
        for identified in self.formulas(unread)? {
            let inputs = match &identified.derivation {
                Derivation::Adjustment(set) => [set, &self.acting_causes()[..]].concat(),
                _ => Vec::new(),
            };
            let has_inputs = matches!(&identified.derivation, Derivation::Adjustment(set) if !set.is_empty());
            let is_regression = !inputs.iter().all(is_discrete) || (self.query.wants_regression && has_inputs);
            let is_served = match is_regression {
                true => self.question.outcomes.len() == 1,
                false => self.query.wants_regression && PlugIn::serves(&identified, &self.rows),
            };
            approaches.extend(is_served.then_some(Approach { identified, is_regression }));
        }
        Ok(approaches)
    }

    fn acting_causes(&self) -> Vec<VariableId> {
        self.graph.diagram.without_idle_causes(&self.question).causes
    }

    fn columns_of(&self, identified: &Identified) -> Vec<VariableId> {
        let mut columns = [identified.formula.all_variables(), self.question.variables()].concat();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    fn refusal_of_gaps(&self, approach: &Approach) -> Error {
        let columns = self.columns_of(&approach.identified).into_iter().map(|id| &self.rows.columns[&id]);
        let with_gaps: Vec<_> = columns.filter(|column| column.gaps() > 0).collect();
        let count = |column: &&ReadColumn| format!("`{}` has {}", column.variable.name, Count(column.gaps(), "gap"));
        let reason = format!(
            "this effect needs columns with gaps ({}), and the rows without them may not be typical. If the gaps fell at \
             random, say `EffectQuery::complete_rows`",
            with_gaps.iter().map(count).collect::<Vec<_>>().join(", "),
        );
        Error::not_identifiable(
            Obstacle::Gaps,
            with_gaps.iter().map(|column| column.variable.name.clone()).collect(),
            reason,
        )
    }

    /// For an effect whose formulas all have numbers or arrays where no estimate takes them.
    fn refusal_of_numbers(&self) -> Result<Error, Error> {
        let formulas = self.graph.diagram.identify(&self.question, 1)?;
        let identified = formulas.first().expect("the effect is identifiable");
        let mut numbers = self.columns_of(identified);
        numbers.retain(|id| self.rows.columns.get(id).is_none_or(|column| !column.is_discrete()));
        if numbers.len() > 1 && self.question.outcomes.len() == 1 {
            numbers.retain(|id| !self.question.outcomes.contains(id));
        }
        let advice = match numbers.iter().any(|id| self.rows.arrays.contains(id)) {
            true => "give the graph a variable for each of an array's values",
            false => "bin them with `Dataset::binned`",
        };
        Ok(Error::unsupported(format!(
            "{} cannot be estimated with numbers in {}; {advice}",
            Estimand::of(&self.graph, identified),
            Quoted(self.graph.names(&numbers)),
        )))
    }

    fn variables(&self, ids: &[VariableId]) -> Vec<Variable> {
        ids.iter().map(|id| self.rows.columns[id].variable.clone()).collect()
    }

    /// The state of each condition.
    fn conditions(&self) -> Result<Vec<u32>, Error> {
        let state = |(id, (name, texts)): (&VariableId, &(String, Vec<String>))| match levels_of(
            &self.variables(&[*id]),
            texts,
        )?[0]
        {
            Level::State(state) => Ok(state),
            Level::Number(_) => Err(Error::unsupported(format!("`{name}` is a number; bin it with `Dataset::binned`"))),
        };
        self.question.conditions.iter().zip(&self.query.conditions).map(state).collect()
    }

    /// Those that were asked for, or else each joint state of the causes, with a number at its quartiles.
    fn doses(&self, rows: &Observations) -> Result<Vec<Vec<Level>>, Error> {
        let levels = |id: &VariableId| match &rows.columns[id] {
            column if column.is_discrete() => (0..column.card() as u32).map(Level::State).collect(),
            column => typical_numbers(&column.numbers, &rows.weights).into_iter().map(Level::Number).collect(),
        };
        let levels: Vec<Vec<_>> = self.question.causes.iter().map(levels).collect();
        let counts: Vec<_> = levels.iter().map(Vec::len).collect();
        let count = if self.query.doses.is_empty() { entries(&counts) } else { self.query.doses.len() };
        let cards: Vec<_> = self.question.outcomes.iter().map(|id| rows.columns[id].card().max(1)).collect();
        let answers = count.saturating_mul(entries(&cards));
        if answers > MOST_ANSWERS || answers.saturating_mul(rows.len()) > MOST_WORK {
            return Err(Error::too_large(format!(
                "this effect has {} and {} of the outcomes, too many to estimate; choose doses with `EffectQuery::at`, or \
                 read numbers as numbers with `Csv::read_mixed`",
                Count(count, "dose"),
                Count(entries(&cards), "state"),
            )));
        }
        if !self.query.doses.is_empty() {
            let causes = self.variables(&self.question.causes);
            return self.query.doses.iter().map(|dose| levels_of(&causes, dose)).collect();
        }
        let mut chosen = vec![0; counts.len()];
        let mut doses = Vec::new();
        for _ in 0..count {
            doses.push(levels.iter().zip(&chosen).map(|(levels, &at)| levels[at]).collect());
            advance(&mut chosen, &counts);
        }
        Ok(doses)
    }

    fn follow(&self, Approach { identified, is_regression }: Approach) -> Result<Effect, Error> {
        let conditions = self.conditions()?;
        let given = self.variables(&self.question.conditions).into_iter().zip(&conditions);
        let given = given
            .map(|(variable, &state)| format!("{} = {}", variable.name, level_text(&variable, Level::State(state))));
        let given: Vec<_> = given.collect();

        let columns = self.columns_of(&identified);
        let mut rows = self.rows.complete(&columns);
        let rows_dropped = self.rows.len() - rows.len();
        if is_regression {
            let states: Vec<_> = self.question.conditions.iter().map(|id| &rows.columns[id].states).collect();
            rows = rows
                .subset(&columns, &|row| states.iter().zip(&conditions).all(|(column, &state)| column[row] == state));
        }
        if rows.len() == 0 {
            let with =
                if is_regression && !given.is_empty() { format!(" with {}", Quoted(&given)) } else { String::new() };
            let names = self.variables(&columns).into_iter().map(|variable| variable.name).collect();
            return Err(Error::not_identifiable(
                Obstacle::NoOverlap,
                names,
                format!("the table has no complete row{with}"),
            ));
        }
        rows.columns.values().try_for_each(ReadColumn::check_span)?;
        let rows_used = rows.len();
        let weight_used = rows.weights.iter().sum();
        let doses = self.doses(&rows)?;
        let estimand = Estimand::of(&self.graph, &identified);
        let level = self.query.level;

        let mut assumption = None;
        let estimator: Box<dyn EffectEstimator> = match &identified.derivation {
            Derivation::Adjustment(set) if is_regression => {
                let regression =
                    Standardisation::new(self.question.clone(), self.acting_causes(), set.clone(), rows, level)?;
                assumption = Some(regression.assumption());
                Box::new(regression)
            }
            _ => Box::new(PlugIn::new(identified, rows, &conditions, level)?),
        };
        let [causes, outcomes] = [&self.question.causes, &self.question.outcomes].map(|set| self.variables(set));
        let mut responder = Responder { estimator, causes, outcomes, doses, responses: Vec::new() };
        responder.responses = responder.compare(&responder.doses)?;
        Ok(Effect {
            causes: self.query.causes.clone(),
            outcomes: self.query.outcomes.clone(),
            given,
            estimand,
            assumption,
            level,
            rows_used,
            weight_used,
            rows_dropped,
            rows: responder.rows(),
            responder: Arc::new(responder),
        })
    }
}
