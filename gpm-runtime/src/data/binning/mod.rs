//! Numbers into ordered categories. The names of those hold the cuts; see `evidence/bins.rs`.

mod decimals;
mod mdl;
mod unsupervised;

use std::sync::Arc;

use decimals::cut_between;
use gpm_core::ir::{Kind, States, Variable, VariableId};
use gpm_core::limits;
use mdl::mdl_starts;
use unsupervised::{cuts_of_equal_widths, quantile_starts};

use super::Dataset;
use super::editing::with_plates_of;
use super::provenance::Provenance;
use super::translation::Translation;
use crate::Error;
use crate::evidence::bins::Tiling;
use crate::evidence::{Column, GAP};
use crate::plain::SchemaRef;

/// A target that is a number has its quartiles as classes.
const CLASSES_OF_A_NUMBER: usize = 4;

/// How [`Dataset::binned`] chooses its cuts. A row of weight 3 is three rows, and gaps have no say.
///
/// In a table [by subject](Dataset::by_subject), a column that is constant within each subject counts once for each.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
#[doc(alias("discretize", "discretise", "cut", "qcut"))]
pub struct Bins(CutRule);

#[derive(Debug, Clone, PartialEq)]
enum CutRule {
    Quantiles(usize),
    Widths(usize),
    Given(Vec<f64>),
    ByTarget(String),
}

impl Bins {
    /// So many bins with about as many rows in each. Equal values share a bin, so there may be fewer.
    pub fn quantiles(count: usize) -> Self {
        Self(CutRule::Quantiles(count))
    }

    /// So many bins of one width, from the least value to the greatest. Some may be empty.
    pub fn widths(count: usize) -> Self {
        Self(CutRule::Widths(count))
    }

    /// At these cuts, which must rise. There is one more bin than cuts.
    pub fn at(cuts: impl IntoIterator<Item: Into<f64>>) -> Self {
        Self(CutRule::Given(cuts.into_iter().map(Into::into).collect()))
    }

    /// As many bins as help to predict another column, by Fayyad and Irani's minimum description length. That is one bin
    /// if none do. A target that is a number has its quartiles as classes.
    #[doc(alias("mdl", "supervised"))]
    pub fn by_target(column: impl AsRef<str>) -> Self {
        Self(CutRule::ByTarget(column.as_ref().to_owned()))
    }

    fn check(&self) -> Result<(), Error> {
        let count = match &self.0 {
            CutRule::Quantiles(count) | CutRule::Widths(count) => *count,
            CutRule::Given(cuts) => check_cuts(cuts).map(|()| cuts.len() + 1)?,
            CutRule::ByTarget(_) => return Ok(()),
        };
        if (1..=limits::STATES).contains(&count) {
            return Ok(());
        }
        Err(Error::setting(format!("the number of bins must be from 1 to {}, not {count}", limits::STATES)))
    }
}

fn check_cuts(cuts: &[f64]) -> Result<(), Error> {
    if let Some(cut) = cuts.iter().find(|cut| !cut.is_finite()) {
        return Err(Error::setting(format!("a cut must be finite, not {cut}; the outer bins are open-ended already")));
    }
    match cuts.windows(2).find(|pair| pair[0] >= pair[1]) {
        Some(pair) => Err(Error::setting(format!("the cuts must rise, but {} comes after {}", pair[1], pair[0]))),
        None => Ok(()),
    }
}

/// A row that has a say in the cuts. A list of them is in rising order.
#[derive(Debug, Clone, Copy)]
struct Point {
    value: f64,
    /// Above 0.
    weight: f64,
    /// The target's, or 0.
    class: usize,
}

/// The elements of a column, row after row.
struct FlatColumn<'a> {
    name: &'a str,
    values: Column,
    /// The row of each element.
    rows: Vec<usize>,
    /// If not, each row has one element.
    is_array: bool,
}

/// The column that bins are to predict.
struct ClassColumn<'a> {
    id: VariableId,
    /// They are its `states`.
    classes: FlatColumn<'a>,
}

impl Dataset {
    /// The same table, with a column of numbers replaced by its bins. They are ordered states such as `below_18`,
    /// `from_18_to_65` and `from_65`, and a cut belongs to the bin above it. A model with these states takes raw numbers as
    /// evidence.
    ///
    /// ```
    /// use gpm::{Bins, Dataset};
    ///
    /// let table = Dataset::new().with_reals("age", [12.0, 37.5, 41.0, 80.0])?.binned("age", Bins::at([18, 65]))?;
    /// assert_eq!(table.states("age")?, ["below_18", "from_18_to_65", "from_65"]);
    /// # Ok::<(), gpm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the column does not have reals, counts or categories that are numbers, or the bins are not valid.
    pub fn binned(&self, column: &str, bins: Bins) -> Result<Self, Error> {
        let id = self.schema.find(column)?;
        let target = self.class_column(&bins)?;
        if target.as_ref().is_some_and(|target| target.id == id) {
            return Err(Error::setting(format!("`{column}` cannot be binned by itself; use `Bins::quantiles`")));
        }
        self.with_bins_in(&[id], &bins, target.as_ref())
    }

    /// The same for each column of reals or counts, but for the target of [`Bins::by_target`].
    ///
    /// Categories stay as they are, and [`Csv::read_mixed`](crate::Csv::read_mixed) takes a column of up to ten different whole
    /// numbers for categories. To bin one, read it with `counts`, or name it to [`binned`](Self::binned).
    ///
    /// # Errors
    /// If the bins are not valid.
    pub fn all_binned(&self, bins: Bins) -> Result<Self, Error> {
        let target = self.class_column(&bins)?;
        let is_target = |id: VariableId| target.as_ref().is_some_and(|target| target.id == id);
        let columns = (0..self.schema.variables()).filter(|&id| self.has_scalars(id) && !is_target(id));
        self.with_bins_in(&columns.collect::<Vec<_>>(), &bins, target.as_ref())
    }

    /// The cuts between a [binned](Self::binned) column's states, in rising order.
    ///
    /// # Errors
    /// If there is no such column, or its states are not bins.
    pub fn cuts(&self, column: &str) -> Result<Vec<f64>, Error> {
        self.schema.cuts(column)
    }

    fn with_bins_in(
        &self,
        columns: &[VariableId],
        bins: &Bins,
        target: Option<&ClassColumn<'_>>,
    ) -> Result<Self, Error> {
        bins.check()?;
        self.finite_weight()?;
        let mut variables = self.schema.model.variables.to_vec();
        for &id in columns {
            let points = self.sorted_points(&self.numbers_to_bin(id)?, target)?;
            let cuts = match &bins.0 {
                CutRule::Given(cuts) => cuts.clone(),
                CutRule::Widths(count) => cuts_of_equal_widths(&points, *count),
                CutRule::Quantiles(count) => cuts_before(&points, &quantile_starts(&points, *count)),
                CutRule::ByTarget(_) => cuts_before(&points, &mdl_starts(&points)),
            };
            variables[id].kind = Kind::Discrete(States::Named(Tiling::at(cuts).names()));
        }
        self.recoded(columns, variables)
    }

    /// The table with these variables, which differ from its own in these `columns`. It makes one schema for all of them.
    fn recoded(&self, columns: &[VariableId], variables: Vec<Variable>) -> Result<Self, Error> {
        let mut table = self.clone();
        table.schema = SchemaRef::of(with_plates_of(&self.schema.model, variables));
        table.has_columns = table.schema.has_columns();
        for &id in columns {
            let translation = Translation::new(self, id, table.variable(id).clone()).expect("bins take any numbers");
            table.provenance[id] = Provenance { is_alphabetical: false, is_ordered: true, ..self.provenance[id] };
            if table.variable(id).is_cell() {
                table.numbers[id] = None;
                table.set_values(id, translation.all_rows()?);
                continue;
            }
            for (row, case) in table.cells.cases.iter_mut().enumerate() {
                case.columns[id] = translation.array(row)?;
            }
        }
        Ok(table)
    }

    /// The total weight of the rows.
    pub(crate) fn finite_weight(&self) -> Result<f64, Error> {
        let weight = Some(self.cells.total_weight()).filter(|weight| weight.is_finite());
        weight.ok_or_else(|| Error::precision("the weights of the rows add up to more than a float can hold"))
    }

    fn has_scalars(&self, id: VariableId) -> bool {
        matches!(self.variable(id).kind, Kind::Real | Kind::Count)
    }

    fn numbers_to_bin(&self, id: VariableId) -> Result<FlatColumn<'_>, Error> {
        let name = self.schema.model.name_of(id);
        if Tiling::of(self.variable(id)).is_some() {
            return Err(Error::wrong_variable(format!("`{name}` is binned already")));
        }
        let reals = self.as_reals(id)?;
        self.flatten(id, || reals.all_rows(), |row| reals.array(row))
    }

    /// `all_rows` serves a column that has one value in each row, and `array` gives one row of any other.
    fn flatten(
        &self,
        id: VariableId,
        all_rows: impl Fn() -> Result<Column, Error>,
        array: impl Fn(usize) -> Result<Option<Arc<Column>>, Error>,
    ) -> Result<FlatColumn<'_>, Error> {
        let variable = self.variable(id);
        let name = &*variable.name;
        if !variable.is_discrete() && !self.has_scalars(id) {
            return Err(Error::wrong_variable(format!("`{name}` is a vector; bin the columns of its coordinates")));
        }
        if variable.axes.is_empty() || (self.is_gathered && self.row_values(id).is_ok()) {
            return Ok(FlatColumn { name, values: all_rows()?, rows: (0..self.len()).collect(), is_array: false });
        }
        let mut flat = FlatColumn { name, values: Column::default(), rows: Vec::new(), is_array: true };
        for row in 0..self.len() {
            let Some(array) = array(row)? else { continue };
            flat.values.states.extend(&array.states);
            flat.values.reals.extend(&array.reals);
            flat.rows.resize(flat.rows.len() + array.states.len() + array.reals.len(), row);
        }
        Ok(flat)
    }

    /// Of the elements that have a number, a weight and, if there is a target, a class.
    ///
    /// If only one of the two columns is an array, the other's one value would be counted again for each element. So the
    /// elements of a row then share its weight.
    fn sorted_points(&self, numbers: &FlatColumn<'_>, target: Option<&ClassColumn<'_>>) -> Result<Vec<Point>, Error> {
        let classes = target.map(|target| &target.classes);
        let arrays_of_classes = classes.filter(|classes| classes.is_array);
        if let Some(classes) = arrays_of_classes.filter(|classes| numbers.is_array && classes.rows != numbers.rows) {
            let why = format!("`{}` does not have one value for each of `{}`", classes.name, numbers.name);
            return Err(Error::shape(why));
        }
        let shares_weight = classes.is_some_and(|classes| classes.is_array != numbers.is_array);
        let mut elements = 0..;
        let mut points = Vec::new();
        for rows in arrays_of_classes.unwrap_or(numbers).rows.chunk_by(|a, b| a == b) {
            let first = points.len();
            for (&row, element) in rows.iter().zip(&mut elements) {
                let place_in = |column: &FlatColumn<'_>| if column.is_array { element } else { row };
                let value = numbers.values.reals[place_in(numbers)];
                let class = classes.map_or(0, |classes| classes.values.states[place_in(classes)]);
                let weight = self.cells.weight(row);
                if !value.is_nan() && weight > 0.0 && class != GAP {
                    points.push(Point { value, weight, class: class as usize });
                }
            }
            if shares_weight {
                let count = (points.len() - first) as f64;
                points[first..].iter_mut().for_each(|point| point.weight /= count);
            }
        }
        points.sort_by(|a, b| a.value.total_cmp(&b.value));
        Ok(points)
    }

    fn class_column(&self, bins: &Bins) -> Result<Option<ClassColumn<'_>>, Error> {
        let CutRule::ByTarget(name) = &bins.0 else { return Ok(None) };
        let id = self.schema.find(name)?;
        let mut classes = self.flatten(id, || self.row_values(id), |row| Ok(self.array(id, row).cloned()))?;
        if self.has_scalars(id) {
            let points = self.sorted_points(&classes, None)?;
            let quartiles = Tiling::at(cuts_before(&points, &quantile_starts(&points, CLASSES_OF_A_NUMBER)));
            classes.values.states = classes.values.reals.iter().map(|&number| quartiles.state_of(number)).collect();
        }
        if classes.values.states.iter().all(|&class| class == GAP) {
            return Err(Error::missing(format!("the column `{name}` has no value, so nothing can be binned by it")));
        }
        Ok(Some(ClassColumn { id, classes }))
    }
}

/// A short cut below each point that `starts` a bin. Between whole numbers, it is whole.
fn cuts_before(points: &[Point], starts: &[usize]) -> Vec<f64> {
    let are_whole = points.iter().all(|point| point.value.fract() == 0.0);
    let cut_before = |&start: &usize| {
        let cut = cut_between(points[start - 1].value, points[start].value);
        if are_whole { cut.ceil() } else { cut }
    };
    starts.iter().map(cut_before).collect()
}
