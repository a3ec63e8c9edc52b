//! Figures as text.

use std::fmt;

use gpm_core::wording::{Count, Rounded, with_precision};

use super::cross_validation::CrossValidated;
use super::metrics::Metrics;
use crate::Error;

/// A number of rows, which may have a fraction if they have weights.
pub fn weight_text(weight: f64) -> String {
    if weight.fract() == 0.0 && weight < 1e15 { format!("{weight}") } else { Rounded(weight).to_string() }
}

/// Lines of cells in columns. The first column is set to the left, and the others to the right.
pub fn write_grid(f: &mut fmt::Formatter<'_>, lines: &[Vec<String>]) -> fmt::Result {
    /// One long name should not push every row aside.
    const WIDEST: usize = 40;
    let width_of = |column: usize| {
        let cells = lines.iter().filter_map(|line| line.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0).min(WIDEST)
    };
    let mut separator = "";
    for line in lines {
        f.write_str(std::mem::replace(&mut separator, "\n"))?;
        for (column, cell) in line.iter().enumerate() {
            let width = width_of(column);
            match column {
                0 => write!(f, "{cell:<width$}")?,
                _ => write!(f, "  {cell:>width$}")?,
            }
        }
    }
    Ok(())
}

type Figure = fn(&Metrics) -> Result<f64, Error>;

/// Those that a target has no use for fail, and are left out.
const FIGURES: [(&str, Figure); 7] = [
    ("ln likelihood per row", |metrics| Ok(metrics.ln_likelihood_per_row())),
    ("accuracy", Metrics::accuracy),
    ("log loss", Metrics::log_loss),
    ("Brier score", Metrics::brier_score),
    ("calibration error", |metrics| Ok(metrics.calibration()?.expected_error)),
    ("RMSE", Metrics::rmse),
    ("mean absolute error", Metrics::mean_absolute_error),
];

/// `standard_error` gives that of a figure, if there are folds.
fn write_metrics(
    f: &mut fmt::Formatter<'_>,
    metrics: &Metrics,
    standard_error: &dyn Fn(Figure) -> Option<f64>,
) -> fmt::Result {
    let precision = f.precision();
    let text = |number: f64| with_precision(Rounded(number), precision);
    let mut lines = vec![vec!["rows".to_owned(), weight_text(metrics.rows())]];
    if let Some(target) = &metrics.target {
        lines.push(vec![format!("values of {}", target.name), weight_text(target.losses.weight())]);
    }
    lines.push(vec!["ln likelihood".to_owned(), text(metrics.ln_likelihood())]);
    for (name, figure) in FIGURES {
        let Ok(value) = figure(metrics) else { continue };
        let mut line = vec![name.to_owned(), text(value)];
        line.extend(standard_error(figure).map(|error| format!("± {}", text(error))));
        lines.push(line);
    }
    write_grid(f, &lines)?;

    if let Ok(confusion) = metrics.confusion() {
        write!(f, "\n\n{confusion}")?;
    }
    if let Ok(calibration) = metrics.calibration() {
        write!(f, "\n\n{calibration}")?;
    }
    write_warnings(f, metrics)
}

fn write_warnings(f: &mut fmt::Formatter<'_>, metrics: &Metrics) -> fmt::Result {
    if let Some(first) = metrics.impossible_rows.first() {
        let rows = Count(metrics.impossible_rows.len(), "row");
        write!(f, "\n\nThe model calls {rows} impossible, the first at index {first}; fit it with a `prior`.")?;
    }
    if let Some(target) = metrics.target.as_ref().filter(|target| target.unanswered > 0.0) {
        write!(f, "\nValues of `{}` that got no prediction: {}.", target.name, weight_text(target.unanswered))?;
    }
    if metrics.unseen_cells > 0 {
        write!(f, "\n\nThe model lacks the category of {}, taken as a gap.", Count(metrics.unseen_cells, "cell"))?;
    }
    Ok(())
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_metrics(f, self, &|_| None)
    }
}

impl fmt::Display for CrossValidated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Held out in {}, ± one standard error", Count(self.folds.len(), "fold"))?;
        let standard_error = |figure: Figure| self.standard_error(figure).ok().filter(|error| error.is_finite());
        write_metrics(f, &self.pooled, &standard_error)?;
        if self.deals_weights {
            f.write_str("\n\nA row of weight 3 was dealt to the folds as three cases. If it is one case, as in a survey, say `whole_rows()`.")?;
        }
        Ok(())
    }
}
