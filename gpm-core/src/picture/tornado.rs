//! A tornado chart: how far a probability moves as each of several inputs goes down and up.

use super::geometry::point;
use super::lines;
use super::svg::{BAR, Canvas, FONT, INK, LINE, SMALL_FONT, text_width};
use crate::wording::Probability;

const RAISED: &str = "#f5923e";
const MARGIN: f64 = 14.0;
const ROW_HEIGHT: f64 = 22.0;
const BAR_HEIGHT: f64 = 14.0;
const PLOT_WIDTH: f64 = 340.0;
/// The room on either side of the bars, for the numbers at their ends.
const NUMBER_WIDTH: f64 = 52.0;
/// The title and the legend.
const HEAD_HEIGHT: f64 = 58.0;

/// One input.
#[derive(Debug, Clone)]
pub struct Swing {
    /// What it is.
    pub label: String,
    /// The probability when it is lowered.
    pub lowered: f64,
    /// The probability when it is raised.
    pub raised: f64,
}

/// A chart before layout.
#[derive(Debug, Clone)]
pub struct Tornado {
    /// What the probability is of.
    pub title: String,
    /// The probability with no input changed.
    pub base: f64,
    /// What the colours of a lowered and of a raised input mean.
    pub legend: [String; 2],
    /// From top to bottom.
    pub swings: Vec<Swing>,
}

fn one_line(text: &str) -> String {
    lines(text).join(" ")
}

impl Tornado {
    /// The chart as SVG.
    pub fn svg(&self) -> String {
        let ends = self.swings.iter().flat_map(|swing| [swing.lowered, swing.raised]);
        let least = ends.clone().fold(self.base, f64::min);
        let span = (ends.fold(self.base, f64::max) - least).max(f64::MIN_POSITIVE);
        // Enough decimals to tell the ends of the longest bar apart.
        let decimals = if span < 1e-12 { 3 } else { (2.0 - span.log10()).clamp(3.0, 6.0) as usize };
        let figure = |probability: f64| format!("{:.decimals$}", Probability(probability));

        let labels: Vec<_> = self.swings.iter().map(|swing| one_line(&swing.label)).collect();
        let label_width = labels.iter().map(|label| text_width(label, SMALL_FONT)).fold(0.0, f64::max);
        let plot_left = MARGIN + label_width + NUMBER_WIDTH + 8.0;
        let x_of = |probability: f64| plot_left + PLOT_WIDTH * ((probability - least) / span);
        let title = one_line(&self.title);
        let width = (plot_left + PLOT_WIDTH + NUMBER_WIDTH).max(MARGIN + text_width(&title, FONT)) + MARGIN;
        let bottom = HEAD_HEIGHT + ROW_HEIGHT * self.swings.len() as f64;

        let mut canvas = Canvas::new(point(0.0, 0.0), point(width, bottom + ROW_HEIGHT + MARGIN));
        canvas.text(point(MARGIN, MARGIN + 4.0), "start", FONT, &title);
        let mut legend_left = MARGIN;
        for (meaning, colour) in self.legend.iter().zip([BAR, RAISED]) {
            canvas.rectangle(point(legend_left, 34.0), point(10.0, 10.0), 0.0, &format!(r#"fill="{colour}""#));
            canvas.text(point(legend_left + 15.0, 39.0), "start", SMALL_FONT, &one_line(meaning));
            legend_left += text_width(meaning, SMALL_FONT) + 30.0;
        }

        for (row, (swing, label)) in self.swings.iter().zip(&labels).enumerate() {
            let y = HEAD_HEIGHT + ROW_HEIGHT * (row as f64 + 0.5);
            canvas.text(point(MARGIN + label_width, y), "end", SMALL_FONT, label);
            let mut bars = [(swing.lowered, BAR), (swing.raised, RAISED)];
            // Both may lie on one side, so the shorter goes on top.
            bars.sort_by(|a, b| (b.0 - self.base).abs().total_cmp(&(a.0 - self.base).abs()));
            for (end, colour) in bars {
                let corner = point(x_of(end.min(self.base)), y - BAR_HEIGHT / 2.0);
                let size = point(x_of(end.max(self.base)) - corner.x, BAR_HEIGHT);
                canvas.rectangle(corner, size, 0.0, &format!(r#"fill="{colour}""#));
            }
            let low = swing.lowered.min(swing.raised);
            if low < self.base {
                canvas.text(point(x_of(low) - 5.0, y), "end", SMALL_FONT, &figure(low));
            }
            let high = swing.lowered.max(swing.raised);
            if high > self.base {
                canvas.text(point(x_of(high) + 5.0, y), "start", SMALL_FONT, &figure(high));
            }
        }

        canvas.rectangle(point(plot_left, bottom + 2.0), point(PLOT_WIDTH, 0.7), 0.0, &format!(r#"fill="{LINE}""#));
        let base_line = point(x_of(self.base) - 0.5, HEAD_HEIGHT - 2.0);
        canvas.rectangle(base_line, point(1.0, bottom + 7.0 - base_line.y), 0.0, &format!(r#"fill="{INK}""#));
        canvas.text(point(x_of(self.base), bottom + 16.0), "middle", SMALL_FONT, &figure(self.base));
        canvas.finish()
    }
}
