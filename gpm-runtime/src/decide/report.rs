//! Tables of text.

use std::fmt;

/// To the decimals that were asked for, or else to ten digits, which hides rounding.
pub fn utility_text(utility: f64, decimals: Option<usize>) -> String {
    if let Some(decimals) = decimals {
        return format!("{utility:.decimals$}");
    }
    let rounded: f64 = format!("{utility:.9e}").parse().unwrap_or(utility);
    if rounded == 0.0 || (1e-4..1e15).contains(&rounded.abs()) { format!("{rounded}") } else { format!("{rounded:e}") }
}

/// Lines of cells, each column as wide as its widest.
pub fn write_columns(f: &mut fmt::Formatter<'_>, lines: &[Vec<String>]) -> fmt::Result {
    let width = |column: usize| lines.iter().filter_map(|line| Some(line.get(column)?.chars().count())).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    for (number, line) in lines.iter().enumerate() {
        let cells: Vec<_> = line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        write!(f, "{}{}", if number == 0 { "" } else { "\n" }, cells.join("  ").trim_end())?;
    }
    Ok(())
}
