//! All that learning needs to remember of the data. Complete rows become counts, so they take no memory.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use gpm_core::ir::VariableId;

use super::by_row::RowBuffer;
use super::cases::{Cases, Stacker};
use super::counting::{TableGroup, count_columns};
use super::provenance::Presence;
use super::{Data, Dataset, RowView};
use crate::Error;
use crate::evidence::{Case, Cell, Evidence, Findings};
use crate::infer::Distribution;
use crate::infer::approx::is_cut;
use crate::model::SizedModel;
use crate::plain::SchemaRef;
use crate::support::parallel;

/// Distinct rows and their total weights, in the order first seen.
#[derive(Debug, Clone, Default)]
pub(crate) struct DistinctRows {
    pub rows: Vec<(Evidence, f64)>,
    positions: HashMap<RowKey, usize>,
}

#[derive(Debug, Clone, PartialEq)]
struct RowKey(Evidence);

impl Eq for RowKey {}

impl Hash for RowKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.findings().cells.hash(hasher);
        let seen = self.0.findings();
        let weights = seen.known().filter_map(|variable| seen.likelihood(variable)).flatten();
        weights.for_each(|weight| (weight + 0.0).to_bits().hash(hasher));
    }
}

impl DistinctRows {
    pub fn add(&mut self, row: Evidence, weight: f64) {
        let position = *self.positions.entry(RowKey(row.clone())).or_insert(self.rows.len());
        match self.rows.get_mut(position) {
            Some((_, total)) => *total += weight,
            None => self.rows.push((row, weight)),
        }
    }

    pub fn cases(&self) -> Vec<(Findings<'_>, f64)> {
        self.rows.iter().map(|(row, weight)| (row.findings(), *weight)).collect()
    }
}

/// What a fit keeps of its data: counts for the complete rows, and each distinct row with gaps. For a model with
/// plates or real variables, it is all the cases.
///
/// It is [`Data`] itself, so experiences can be merged, [saved](Self::save) and learned from again without the rows.
#[derive(Clone)]
pub struct Experience {
    pub(crate) model: Arc<SizedModel>,
    /// For each entry of each table, from the complete rows.
    pub(crate) counts: Vec<f64>,
    /// The total weight of those rows.
    pub(crate) counted: f64,
    /// The rows that need inference.
    pub(crate) open: DistinctRows,
    /// With cliques: the givens and interventions of all rows, which Z depends on.
    pub(crate) contexts: DistinctRows,
    /// Unless the model is a product of tables, in place of all that: every case and its weight.
    pub(crate) cases: Cases,
}

impl Experience {
    pub(crate) fn none(model: &Arc<SizedModel>) -> Self {
        Self {
            counts: vec![0.0; if model.is_product_of_tables { model.ground().table_entries() } else { 0 }],
            model: model.clone(),
            counted: 0.0,
            open: DistinctRows::default(),
            contexts: DistinctRows::default(),
            cases: Cases::default(),
        }
    }

    /// With `keeps_rows`, a product of tables keeps even complete rows, so that every method can learn from them.
    pub(crate) fn of_cases(
        distribution: &Distribution,
        cases: impl IntoIterator<Item = (Case, f64)>,
        keeps_rows: bool,
    ) -> Result<Self, Error> {
        let mut intake = Intake::new(distribution, keeps_rows);
        for (row, (case, weight)) in cases.into_iter().enumerate() {
            intake.add_case(Cow::Owned(case), weight).map_err(|error| error.in_row(row))?;
        }
        Ok(Self { cases: intake.stacker.finish(), ..intake.experience })
    }

    /// The number of rows, or their total weight.
    pub fn rows(&self) -> f64 {
        self.open.rows.iter().fold(self.counted, |total, (_, weight)| total + weight) + self.cases.total_weight()
    }

    /// Each row that was kept, with every variable as a column.
    pub(crate) fn kept_cases(&self) -> Result<Cow<'_, Cases>, Error> {
        if self.open.rows.is_empty() {
            return Ok(Cow::Borrowed(&self.cases));
        }
        let cases = self.open.rows.iter().map(|(row, weight)| Ok((row.findings().to_case()?.into_owned(), *weight)));
        Ok(Cow::Owned(Cases::loose(cases.collect::<Result<_, Error>>()?)))
    }

    /// The same, with none in a stack.
    pub(crate) fn all_cases(&self) -> Result<Cow<'_, [(Case, f64)]>, Error> {
        let cases = self.kept_cases()?;
        Ok(cases.iter(&self.model).map(|(_, case, weight)| (case.into_owned(), weight)).collect())
    }
}

impl fmt::Debug for Experience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let open_rows = self.open.rows.len();
        f.debug_struct("Experience").field("counted", &self.counted).field("distinct_open_rows", &open_rows).finish()
    }
}

impl<M> Data<M> for Experience {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        let all = &mut intake.experience;
        crate::plain::difference::check_same_structure(self.model.ir(), all.model.ir())
            .map_err(|why| Error::other_model(format!("this experience is of another model: {why}")))?;
        if intake.keeps_rows && self.counted > 0.0 {
            return Err(Error::unsupported(
                "this method needs the rows themselves, and the experience of an exact fit has only their counts",
            ));
        }
        all.counts.iter_mut().zip(&self.counts).for_each(|(count, more)| *count += more);
        all.counted += self.counted;
        self.cases.iter(&self.model).for_each(|(_, case, weight)| intake.stacker.push(case, weight));
        for (rows, more) in [(&mut all.open, &self.open), (&mut all.contexts, &self.contexts)] {
            more.rows.iter().for_each(|(row, weight)| rows.add(row.clone(), *weight));
        }
        Ok(())
    }
}

/// Both, one after the other.
impl<M, A: Data<M>, B: Data<M>> Data<M> for (A, B) {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        self.0.read_into(intake).and_then(|()| self.1.read_into(intake))
    }
}

/// Turns data into an [`Experience`].
#[derive(Debug)]
pub struct Intake {
    distribution: Distribution,
    /// Its cases are still in the `stacker`.
    experience: Experience,
    stacker: Stacker,
    /// Whether even complete rows are kept.
    keeps_rows: bool,
    states: Vec<usize>,
    /// The variables that some file has a column for.
    expected: BTreeSet<VariableId>,
}

/// Adds one joint state to the counts of each factor that is one table, unless an intervention removed it.
pub(crate) fn count_state(model: &SizedModel, seen: Findings<'_>, states: &[usize], weight: f64, counts: &mut [f64]) {
    for (id, _) in model.ir().factors.iter().enumerate().filter(|(_, factor)| !is_cut(factor, seen)) {
        model.ground().whole_table(id).inspect(|piece| counts[model.ground().entry(piece, states)] += weight);
    }
}

impl Intake {
    fn new(distribution: &Distribution, keeps_rows: bool) -> Self {
        let model = &distribution.model;
        let keeps_rows = keeps_rows || !model.is_product_of_tables || model.ground().has_helpers();
        Self {
            distribution: distribution.clone(),
            experience: Experience::none(model),
            stacker: Stacker::new(model),
            keeps_rows,
            states: Vec::new(),
            expected: BTreeSet::new(),
        }
    }

    pub(crate) fn read<M>(
        distribution: &Distribution,
        data: &(impl Data<M> + ?Sized),
        keeps_rows: bool,
    ) -> Result<Experience, Error> {
        let mut intake = Self::new(distribution, keeps_rows);
        data.read_into(&mut intake)?;
        intake.experience.cases = intake.stacker.finish();
        let rows = intake.experience.rows();
        if rows == 0.0 {
            return Err(Error::missing("there are no rows to learn from"));
        } else if rows > 1e290 {
            return Err(Error::precision("the weights of the rows are too large; scale them down"));
        }
        intake.expected.iter().try_for_each(|&variable| intake.experience.check_has_values(variable))?;
        Ok(intake.experience)
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        self.distribution.schema()
    }

    /// Whether complete rows can be counted by their tables' entries.
    #[inline]
    pub(crate) fn takes_tables(&self) -> bool {
        self.distribution.model.is_product_of_tables
    }

    /// A row of any model, which is checked here.
    pub(crate) fn add(&mut self, row: RowView<'_>, weight: f64) -> Result<(), Error> {
        let mut room = None;
        match row {
            RowView::State(state) => {
                self.schema().check_owns(state.schema, "state")?;
                self.add_case(Cow::Owned(state.to_case()), weight)
            }
            RowView::Evidence(seen) => {
                self.schema().check_owns(seen.schema, "evidence")?;
                let seen = self.distribution.adopt(seen, &mut room)?;
                seen.check_cells()?;
                self.add_row(seen, weight)
            }
        }
    }

    pub(crate) fn add_case(&mut self, case: Cow<'_, Case>, weight: f64) -> Result<(), Error> {
        if !self.takes_tables() {
            self.stacker.push(case, weight);
            return Ok(());
        }
        let row: Evidence = Evidence::of_case(self.schema().clone(), &case);
        row.findings().check_cells()?;
        self.add_row(row.findings(), weight)
    }

    fn add_context(&mut self, seen: Findings<'_>, weight: f64) {
        let model = &self.distribution.model;
        if model.has_cliques {
            let in_context = |variable| crate::infer::exact::compiled::context(model, variable, seen.cells[variable]);
            let cells: Vec<_> = (0..seen.cells.len()).map(in_context).collect();
            let context = Evidence::of_findings(model.schema.clone(), Findings::of_cells(seen.schema, &cells));
            self.experience.contexts.add(context, weight);
        }
    }

    /// The row must be for these variables, and free of mistakes.
    pub(crate) fn add_row(&mut self, seen: Findings<'_>, weight: f64) -> Result<(), Error> {
        if !self.takes_tables() {
            return self.add_case(seen.to_case()?, weight);
        }
        seen.check_no_columns()?;
        self.distribution.check_givens(seen)?;
        if weight == 0.0 {
            return Ok(());
        }
        self.add_context(seen, weight);
        self.states.clear();
        self.states.extend(seen.cells.iter().map_while(|cell| cell.state()));
        if self.states.len() == seen.cells.len() && !self.keeps_rows {
            count_state(&self.distribution.model, seen, &self.states, weight, &mut self.experience.counts);
            self.experience.counted += weight;
        } else {
            self.experience.open.add(Evidence::of_findings(self.schema().clone(), seen), weight);
        }
        Ok(())
    }

    /// The table must be over these variables.
    pub(crate) fn add_table(&mut self, table: &Dataset) -> Result<(), Error> {
        let is_expected = |&variable: &VariableId| table.provenance[variable].presence == Presence::Expected;
        self.expected.extend((0..table.provenance.len()).filter(is_expected));
        if !self.takes_tables() {
            self.stacker.push_table(table);
            return Ok(());
        }
        let model = self.distribution.model.clone();
        if self.keeps_rows
            || (model.has_cliques && !model.givens.is_empty())
            || table.cells.columns.iter().any(|column| column.has_gaps())
        {
            let mut buffer = RowBuffer::default();
            return (0..table.len()).try_for_each(|row| {
                self.add_row(table.findings(row, &mut buffer), table.cells.weight(row))
                    .map_err(|error| error.in_row(row))
            });
        }
        let weight = table.cells.total_weight();
        if weight > 0.0 {
            self.add_context(Findings::of_cells(&model.schema, &vec![Cell::Unseen; model.schema.variables()]), weight);
        }
        self.experience.counted += weight;

        let (pieces, counts) = (&model.ground().pieces, &mut self.experience.counts);
        // Many rows are worth threads, each with whole tables of its own.
        if table.len() < 1 << 16 {
            pieces
                .iter()
                .for_each(|piece| count_columns(&model, &piece.scope, table, &mut counts[piece.range.clone()]));
            return Ok(());
        }
        let groups = TableGroup::all(&model);
        let count = |group: usize| Ok((group, groups[group].count(&model, table)));
        parallel::in_order(groups.len(), count, |(group, joint)| groups[group].sum_out(&model, &joint, counts))
    }
}
