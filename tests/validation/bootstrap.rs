//! Bootstrap intervals.

use std::ops::ControlFlow;

use gpm::{Bootstrap, Dataset, Error};

use crate::support::{assert_close, assert_fails_with, assert_near, on_one_and_three_threads};
use crate::tables::{fit_arrow, words};

fn numbers(count: u32) -> Dataset {
    Dataset::new().with_reals("x", (0..count).map(f64::from)).unwrap()
}

fn mean(table: &Dataset) -> Result<f64, Error> {
    let weight = |row: usize| table.weights().map_or(1.0, |weights| weights[row]);
    let sum: f64 = table.reals("x")?.iter().enumerate().map(|(row, x)| weight(row) * x).sum();
    Ok(sum / (0..table.len()).map(weight).sum::<f64>())
}

#[test]
fn a_mean_has_its_textbook_interval() {
    let interval = Bootstrap::new().resamples(4000).interval(&numbers(100), mean).unwrap();
    let error = ((100.0_f64 * 100.0 - 1.0) / 12.0 / 100.0).sqrt();
    assert_eq!(interval.estimate, 49.5);
    assert_near(&[interval.standard_error], &[error], 0.05 * error);
    assert_near(&[interval.lower, interval.upper], &[49.5 - 1.96 * error, 49.5 + 1.96 * error], 0.2 * error);
}

#[test]
fn a_query_on_a_table_of_counts_has_the_binomial_error() {
    let table = words(&[("x", "a a b"), ("y", "u v v")]).with_weights(vec![300.0, 100.0, 600.0]).unwrap();
    let query = |sample: &Dataset| {
        let model = fit_arrow(sample, "x", "y", 0.0)?;
        let given_a = model.marginals(&model.evidence([("x", "a")])?)?.probability("y", "u")?;
        Ok([given_a, model.marginals(&model.evidence([])?)?.probability("x", "a")?])
    };
    let intervals = Bootstrap::new().intervals(&table, query).unwrap();
    assert_close(intervals[0].estimate, 0.75);
    assert_near(&[intervals[0].standard_error], &[(0.75_f64 * 0.25 / 400.0).sqrt()], 0.002);
    assert_near(&[intervals[1].standard_error], &[(0.4_f64 * 0.6 / 1000.0).sqrt()], 0.0015);
}

#[test]
fn the_scale_of_survey_weights_does_not_matter() {
    let table = numbers(100).with_weights(vec![1500.0; 100]).unwrap();
    let interval = Bootstrap::new().whole_rows().interval(&table, mean).unwrap();
    assert_near(&[interval.standard_error], &[(9999.0_f64 / 1200.0).sqrt()], 0.25);
}

#[test]
fn the_ends_are_interpolated_percentiles() {
    let interval = Bootstrap::new().resamples(11).level(0.7).interval(&numbers(50), mean).unwrap();
    let mut sorted = interval.values.clone();
    sorted.sort_by(f64::total_cmp);
    assert_close(interval.lower, sorted[1].midpoint(sorted[2]));
    assert_close(interval.upper, sorted[8].midpoint(sorted[9]));
}

#[test]
fn the_error_scales_with_the_number() {
    let scaled = |sample: &Dataset| mean(sample).map(|mean| [mean, mean * 1e300, mean * 1e-300, 0.1]);
    let intervals = Bootstrap::new().resamples(20).intervals(&numbers(10), scaled).unwrap();
    assert_close(intervals[1].standard_error / 1e300, intervals[0].standard_error);
    assert_close(intervals[2].standard_error / 1e-300, intervals[0].standard_error);
    assert_eq!(intervals[3].to_string(), "0.1000 (95% from 0.1000 to 0.1000; standard error 0.0000)");
}

#[test]
fn one_seed_gives_one_interval_on_any_threads() {
    let run = |seed| Bootstrap::new().resamples(50).seed(seed).interval(&numbers(20), mean).unwrap();
    let [one, three] = on_one_and_three_threads(|| run(1));
    assert_eq!(one, three);
    assert_ne!(one, run(2));
}

#[test]
fn failures_are_an_error_unless_they_are_allowed() {
    let table = numbers(20);
    let fragile = |sample: &Dataset| mean(sample).map(|mean| if mean > 11.0 { f64::NAN } else { mean });
    assert_fails_with(Bootstrap::new().interval(&table, fragile), &["failed", "NaN", "max_failures"]);

    let all = Bootstrap::new().resamples(100).interval(&table, mean).unwrap().values;
    let kept: Vec<_> = all.into_iter().filter(|&mean| mean <= 11.0).collect();
    let interval = Bootstrap::new().resamples(100).max_failures(50).interval(&table, fragile).unwrap();
    assert_eq!(interval.failures.len(), 100 - kept.len());
    assert_eq!(interval.values, kept);
    assert!(interval.to_string().contains("resamples failed"));
}

#[test]
fn a_stopped_run_goes_by_the_first_resamples() {
    let stopped_at = |count| {
        let settings = Bootstrap::new().resamples(1_000_000_000).progress(move |progress| match progress.done {
            done if done < count => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        });
        settings.interval(&numbers(20), mean)
    };
    assert_eq!(stopped_at(7), Bootstrap::new().resamples(7).interval(&numbers(20), mean));
    assert_fails_with(stopped_at(1), &["stopped after 1 resample"]);
}

#[test]
fn mistakes_are_named() {
    let table = numbers(20);
    assert_fails_with(Bootstrap::new().resamples(1).interval(&table, mean), &["`resamples`"]);
    assert_fails_with(Bootstrap::new().level(95.0).interval(&table, mean), &["`level`", "95"]);
    assert_fails_with(Bootstrap::new().level(f64::NAN).interval(&table, mean), &["`level`"]);
    assert_fails_with(Bootstrap::new().interval(&table, |_| Ok(f64::INFINITY)), &["not a finite number"]);
    let ragged = |sample: &Dataset| Ok(vec![0.0; mean(sample)? as usize]);
    assert_fails_with(Bootstrap::new().intervals(&table, ragged), &["but 9 on the whole table"]);
}
