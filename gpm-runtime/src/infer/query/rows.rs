//! The rows of the ragged plates, on which all the evidence must agree.

use gpm_core::ir::{AxisId, Model, Variable};
use gpm_core::plates::Offsets;

use crate::Error;
use crate::evidence::Case;

/// The rows of one ragged axis, and what gave them.
#[derive(Clone)]
pub struct KnownRows<'a> {
    pub offsets: &'a Offsets,
    /// In quotes.
    pub source: String,
}

/// For each axis, its rows if it is ragged. It is empty if none is.
pub fn plate_rows(model: &Model, case: &Case) -> Result<Vec<Option<Offsets>>, Error> {
    Ok(known_rows(model, case)?.into_iter().map(|rows| Some(rows?.offsets.clone())).collect())
}

/// The same, with what gave each.
pub fn known_rows<'a>(model: &'a Model, case: &'a Case) -> Result<Vec<Option<KnownRows<'a>>>, Error> {
    if model.axes.iter().all(|axis| axis.per.is_none()) {
        return Ok(Vec::new());
    }
    let without_values = |axis: AxisId| {
        let offsets = case.rows.get(axis)?.as_ref()?;
        Some(KnownRows { offsets, source: format!("the list of lengths of `{}`", model.axes[axis].name) })
    };
    let mut known: Vec<_> = (0..model.axes.len()).map(without_values).collect();
    for (variable, column) in case.known(model) {
        let ragged_axes = variable.axes.iter().filter(|&&axis| model.axes[axis].per.is_some());
        if ragged_axes.clone().next().is_some() && column.is_ragged {
            return Err(misnested(model, variable));
        }
        for (&axis, offsets) in ragged_axes.zip(&column.rows) {
            let found = KnownRows { offsets, source: format!("`{}`", variable.name) };
            match &known[axis] {
                None => known[axis] = Some(found),
                Some(earlier) if earlier.offsets == offsets => {}
                Some(earlier) => return Err(disagreement(model, &known, axis, &found, earlier)),
            }
        }
    }
    match (0..model.axes.len()).find(|&axis| model.axes[axis].per.is_some() && known[axis].is_none()) {
        Some(axis) => Err(Error::missing(format!(
            "nothing says how long the rows of the plate `{}` are; observe a variable in it, or call `row_lengths`",
            model.axes[axis].name
        ))),
        None => Ok(known),
    }
}

fn misnested(model: &Model, variable: &Variable) -> Error {
    let plates: Vec<_> = variable.axes.iter().map(|&axis| model.axes[axis].name.to_string()).collect();
    Error::shape(format!(
        "`{}` should be lists nested as [{}], whose lengths differ only along a ragged plate, and only from row to row",
        variable.name,
        plates.join(", ")
    ))
}

fn disagreement(
    model: &Model,
    known: &[Option<KnownRows<'_>>],
    axis: AxisId,
    found: &KnownRows<'_>,
    earlier: &KnownRows<'_>,
) -> Error {
    let outer = model.axes[axis].per.expect("the axis is ragged");
    let lengths = |rows: &KnownRows<'_>| rows.offsets.windows(2).map(|row| row[1] - row[0]).collect::<Vec<_>>();
    let (these, those) = (lengths(found), lengths(earlier));
    let (length, other, place) = match these.iter().zip(&those).position(|(this, that)| this != that) {
        Some(row) if these.len() == those.len() => {
            let place = format!("`{}` where {}", model.axes[axis].name, row_text(model, known, outer, row));
            (these[row], those[row], place)
        }
        _ => (these.len(), those.len(), format!("`{}`", model.axes[outer].name)),
    };
    Error::shape(format!("{} has length {length} along {place}, but {} has {other}", found.source, earlier.source))
}

/// "`d` is 2 and `s` is 0", for a place along a flat axis.
fn row_text(model: &Model, known: &[Option<KnownRows<'_>>], axis: AxisId, flat: usize) -> String {
    let name = &model.axes[axis].name;
    match known[axis].as_ref().zip(model.axes[axis].per) {
        Some((KnownRows { offsets, .. }, outer)) => {
            let row = offsets.partition_point(|&start| start <= flat) - 1;
            format!("{} and `{name}` is {}", row_text(model, known, outer, row), flat - offsets[row])
        }
        None => format!("`{name}` is {flat}"),
    }
}
