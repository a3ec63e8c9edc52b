//! Learns a trend and twelve seasons from a monthly series, and forecasts its last five years from the rest.
//!
//! `cargo run --release --example forecast -- [FILE.csv [COLUMN]]`. Without a file, the series is carbon dioxide at Mauna Loa.

#[path = "shared/cli.rs"]
mod cli;
#[path = "shared/plot.rs"]
mod plot;

use cli::{Columns, Result};
use gpm::prelude::*;
use ndarray::{ArrayView1, s};
use plot::{GREY, INK, Plot, Point, colour};

model! {
    struct Monthly {
        given vague: f64;
        plate t {
            level[t], slope[t], season[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: vague };
            slope[0] = Normal { mean: 0, cov: vague };
            season[0..11] = Normal { mean: 0, cov: vague };
            level[t] <- level[t - 1], slope[t - 1] ~ Normal { mean: 0, weights: 1 };
            slope[t] <- slope[t - 1] ~ Normal { mean: 0, weights: 1 };
            season[t] <- season[t - 11..t] ~ Normal { mean: 0, weights: -1 };
            y[t] <- level[t], season[t] ~ Normal { mean: 0, weights: 1 };
        }
    }
}

const CO2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/co2.csv");
const HELD_OUT: usize = 60;
/// The fewest readings from which to learn the seasons.
const FEWEST_READINGS: usize = 36;
/// How many months of the past the plot shows.
const SHOWN: usize = 96;

/// Values against the years since the end of the past, starting at a month.
fn by_year(first_month: f64, values: impl IntoIterator<Item = f64>) -> Vec<Point> {
    (0..).map(|month| (first_month + f64::from(month)) / 12.0).zip(values).collect()
}

fn forecast(name: &str, series: ArrayView1<f64>) -> Result<()> {
    let months = series.len().saturating_sub(HELD_OUT);
    let (past, truth) = (series.slice(s![..months]), series.slice(s![months..]));
    if past.iter().filter(|value| !value.is_nan()).count() < FEWEST_READINGS {
        return Err(format!("`{name}` needs {FEWEST_READINGS} readings before its last {HELD_OUT} months").into());
    }
    let largest = past.fold(0.0, |largest, value| value.abs().max(largest));
    let seen = Monthly::evidence((3.0 * largest).powi(2)).y(past);
    let fit = Monthly::fit(std::slice::from_ref(&seen))?;
    println!("{fit}");

    let forecast = fit.model.forecast(&seen, HELD_OUT)?;
    let mean = forecast.y().mean;
    let interval = forecast.interval("y", 0.95)?;
    println!("months ahead  forecast        95% interval    actual");
    for step in [0, 11, 23, 35, 47, 59] {
        let (lower, upper) = (interval.lower[step], interval.upper[step]);
        println!("{:12}{:10.2}{lower:10.2}{upper:10.2}{:10.2}", step + 1, mean[step], truth[step]);
    }
    let is_inside = |&step: &usize| (interval.lower[step]..=interval.upper[step]).contains(&truth[step]);
    let readings = truth.iter().filter(|value| !value.is_nan()).count();
    println!("The intervals hold {} of the {readings} readings", (0..HELD_OUT).filter(is_inside).count());

    let mut plot = Plot::new("A forecast beside what came", "years after the last reading that the model saw", name);
    let outline = by_year(1.0, interval.upper).into_iter().chain(by_year(1.0, interval.lower).into_iter().rev());
    let recent = past.slice(s![months.saturating_sub(SHOWN)..]);
    plot.area("95% interval", colour(0), outline);
    plot.line("past", GREY, by_year(1.0 - recent.len() as f64, recent.to_owned()));
    plot.line("forecast", colour(0), by_year(1.0, mean.to_owned()));
    plot.dots("held out", INK, by_year(1.0, truth.to_owned()));
    plot.save("forecast")
}

fn run() -> Result<()> {
    let Columns { names, values } =
        Columns::from_arguments()?.map_or_else(|| Columns::read(CO2, &["co2"]), Ok)?.exactly(1)?;
    forecast(&names[0], values.column(0))
}

fn main() -> std::process::ExitCode {
    cli::report(run())
}
