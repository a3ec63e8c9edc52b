//! Where the cuts go.

use gpm::rand::RngExt;
use gpm::{Bins, ColumnKind, Dataset};

use crate::support::{assert_fails_with, seeded};
use crate::tables::{cells, words};

fn reals(numbers: impl IntoIterator<Item = f64>) -> Dataset {
    Dataset::new().with_reals("x", numbers).unwrap()
}

fn cuts(table: &Dataset, bins: Bins) -> Vec<f64> {
    table.binned("x", bins).unwrap().cuts("x").unwrap()
}

/// The position of each row's bin.
fn positions(table: &Dataset, bins: Bins) -> Vec<usize> {
    let binned = table.binned("x", bins).unwrap();
    let states = binned.states("x").unwrap();
    binned.column("x").unwrap().map(|cell| states.iter().position(|&state| Some(state) == cell).unwrap()).collect()
}

#[test]
fn a_cut_belongs_to_the_bin_above_it_and_a_gap_stays() {
    let table = reals([-1e150, -1.5, f64::NAN, 3_f64.next_down(), 3.0]).binned("x", Bins::at([-1.5, 3.0])).unwrap();
    assert_eq!(cells(&table, "x"), "below_-1.5 from_-1.5_to_3 ? from_-1.5_to_3 from_3");
}

#[test]
fn given_cuts_keep_every_bit() {
    let given = [-f64::MAX, -1e-7, 0.0, 5e-324, 0.1 + 0.2, 1.0 / 3.0, 1e16, 1.234_567_890_123_456_7e300];
    assert_eq!(cuts(&reals([1.0]), Bins::at(given)), given);
}

#[test]
fn quantiles_and_widths_do_not_depend_on_scale_or_shift() {
    let expected: Vec<_> = (0..12).map(|row| row / 3).collect();
    for (scale, shift) in [(1.0, 0.0), (0.1, -0.55), (1e-300, 0.0), (5e-324, 0.0), (1e148, -5e148), (1e-3, 1e12)] {
        let table = reals((0..12).map(|row| shift + scale * f64::from(row)));
        assert_eq!(positions(&table, Bins::quantiles(4)), expected, "{scale} {shift}");
        assert_eq!(positions(&table, Bins::widths(4)), expected, "{scale} {shift}");
    }
}

#[test]
fn neighbouring_floats_are_told_apart() {
    let table = reals([0.1, 0.1_f64.next_up()]);
    assert_eq!(positions(&table, Bins::quantiles(2)), [0, 1]);
    assert_eq!(positions(&table, Bins::widths(100)), [0, 1]);
}

#[test]
fn cuts_are_short_and_near_the_middle_of_their_gap() {
    assert_eq!(cuts(&reals([-0.731, 0.912, 10.2, 20.1]), Bins::quantiles(4)), [0.0, 6.0, 15.0]);
    assert_eq!(cuts(&reals([1.0, 2.0, 3.0]), Bins::quantiles(3)), [2.0, 3.0]);
    assert_eq!(cuts(&reals([0.013, 9.991]), Bins::widths(4)), [2.5, 5.0, 7.5]);
    assert_eq!(cuts(&reals([0.013, 5.001, 9.991]), Bins::widths(2)), [5.002]);
}

#[test]
fn tenths_start_their_bins() {
    let table = reals((0..=10).map(|tenths| f64::from(tenths) / 10.0));
    assert_eq!(positions(&table, Bins::widths(10)), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9]);
}

#[test]
fn equal_values_share_a_bin() {
    let table = reals([0.0, -0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 4.0, 5.0, 6.0]);
    assert_eq!(positions(&table, Bins::quantiles(3)), [0, 0, 0, 0, 0, 0, 0, 1, 1, 1]);
    assert_eq!(positions(&table, Bins::quantiles(1000)), [0, 0, 0, 0, 0, 0, 0, 1, 2, 3]);
}

#[test]
fn a_constant_or_empty_column_has_one_bin() {
    for (number, expected) in [(7.0, "any_number any_number"), (f64::NAN, "? ?")] {
        let table = reals([number; 2]).with_categories("y", ["a", "b"]).unwrap();
        for bins in [Bins::quantiles(4), Bins::widths(4), Bins::by_target("y")] {
            let binned = table.binned("x", bins).unwrap();
            assert_eq!(cells(&binned, "x"), expected);
            assert_eq!(binned.cuts("x").unwrap(), [0.0; 0]);
        }
    }
}

/// Values with ties, whose class mostly follows their range.
fn noisy_ranges(seed: u64, rows: usize) -> Vec<(f64, usize)> {
    let mut random = seeded(seed);
    let mut row = |_| {
        let step = random.random_range(0..60_usize);
        let class = if random.random_bool(0.7) { step / 12 % 3 } else { random.random_range(0..3) };
        (step as f64 * 0.37, class)
    };
    (0..rows).map(&mut row).collect()
}

fn table_of(rows: &[(f64, usize)]) -> Dataset {
    reals(rows.iter().map(|row| row.0)).with_categories("y", rows.iter().map(|row| ["a", "b", "c"][row.1])).unwrap()
}

#[test]
fn a_row_of_weight_three_is_three_rows() {
    for seed in 0..20 {
        let table = table_of(&noisy_ranges(seed, 90));
        let weighted = table.clone().with_weights((0..90).map(|row| f64::from(row % 5)).collect()).unwrap();
        let repeated = table.rows((0..90).flat_map(|row| vec![row; row % 5])).unwrap();
        for bins in [Bins::quantiles(7), Bins::widths(7), Bins::by_target("y")] {
            assert_eq!(cuts(&weighted, bins.clone()), cuts(&repeated, bins));
        }
    }
}

/// The least value above each cut, by the definitions in Fayyad and Irani's paper. The rows are sorted.
fn plain_mdl(rows: &[(f64, usize)]) -> Vec<f64> {
    let shares = |rows: &[(f64, usize)]| -> Vec<f64> {
        let share = |class| rows.iter().filter(|row| row.1 == class).count() as f64 / rows.len() as f64;
        (0..3).map(share).filter(|&share| share > 0.0).collect()
    };
    let entropy = |rows: &[(f64, usize)]| -shares(rows).iter().map(|p| p * p.log2()).sum::<f64>();
    let n = rows.len() as f64;
    let after = |at: usize| (at as f64 * entropy(&rows[..at]) + (n - at as f64) * entropy(&rows[at..])) / n;
    let candidates = (1..rows.len()).filter(|&at| rows[at - 1].0 < rows[at].0);
    let Some(best) = candidates.min_by(|&a, &b| after(a).total_cmp(&after(b))) else { return Vec::new() };
    let (low, high) = rows.split_at(best);
    let code = |rows: &[(f64, usize)]| shares(rows).len() as f64 * entropy(rows);
    let delta = (3_f64.powi(shares(rows).len() as i32) - 2.0).log2() - (code(rows) - code(low) - code(high));
    if entropy(rows) - after(best) <= ((n - 1.0).log2() + delta) / n {
        return Vec::new();
    }
    [plain_mdl(low), vec![high[0].0], plain_mdl(high)].concat()
}

#[test]
fn a_target_gives_the_cuts_of_fayyad_and_irani() {
    let mut cuts_in_all = 0;
    for seed in 0..40 {
        let mut rows = noisy_ranges(seed, 20 + 10 * seed as usize);
        let found = cuts(&table_of(&rows), Bins::by_target("y"));
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let starts: Vec<_> = found.iter().map(|&cut| rows.iter().find(|row| row.0 >= cut).unwrap().0).collect();
        assert_eq!(starts, plain_mdl(&rows), "{seed}");
        cuts_in_all += found.len();
    }
    assert!(cuts_in_all > 60);
}

#[test]
fn all_numbers_but_the_target_are_binned() {
    let table = reals((0..100).map(f64::from))
        .with_counts("noise", (0..100_u32).map(|row| row % 2))
        .and_then(|table| table.with_categories("word", ["7"; 100]))
        .and_then(|table| table.with_reals("y", (0..100).map(|row| if row < 30 { 1e-9 } else { 2e-9 })))
        .unwrap();
    let binned = table.all_binned(Bins::by_target("y")).unwrap();
    assert!(binned.variables().eq(table.variables()));
    assert_eq!(binned.cuts("x").unwrap(), [30.0]);
    assert_eq!(binned.kind("x"), Ok(ColumnKind::Ordered));
    assert_eq!(binned.states("noise").unwrap(), ["any_number"]);
    assert_eq!(binned.states("word").unwrap(), ["7"]);
    assert_eq!(binned.reals("y").unwrap(), table.reals("y").unwrap());
}

#[test]
fn categories_that_are_numbers_can_be_binned() {
    let table = words(&[("x", "10 9 ? 1e2")]).binned("x", Bins::at([10])).unwrap();
    assert_eq!(cells(&table, "x"), "from_10 below_10 ? from_10");
}

#[test]
fn arrays_get_the_cuts_of_their_long_table() {
    let long = table_of(&noisy_ranges(1, 300))
        .with_categories("subject", (0..300).map(|row| row / 7))
        .and_then(|table| table.with_counts("time", (0..300).map(|row| row % 7)))
        .unwrap();
    let gathered = |table: Dataset| table.by_subject("subject", "time").unwrap();
    for bins in [Bins::quantiles(3), Bins::widths(3), Bins::by_target("y")] {
        let binned = gathered(long.clone()).binned("x", bins.clone()).unwrap();
        assert!(binned.cuts("x").unwrap().len() > 1);
        assert_eq!(binned, gathered(long.binned("x", bins).unwrap()));
    }
}

#[test]
fn mistakes_are_named() {
    let table = words(&[("word", "1 NA"), ("empty", "? ?")]).with_reals("x", [1.0, 2.0]).unwrap();
    assert_fails_with(table.binned("z", Bins::widths(2)), &["`z`"]);
    assert_fails_with(table.binned("word", Bins::widths(2)), &["`NA` is not one", "missing"]);
    assert_fails_with(table.binned("x", Bins::quantiles(0)), &["number of bins", "not 0"]);
    assert_fails_with(table.binned("x", Bins::widths(usize::MAX)), &["number of bins"]);
    assert_fails_with(table.binned("x", Bins::at([2, 2])), &["must rise"]);
    assert_fails_with(table.binned("x", Bins::at([f64::NAN])), &["finite"]);
    assert_fails_with(table.binned("x", Bins::by_target("x")), &["by itself"]);
    assert_fails_with(table.binned("x", Bins::by_target("empty")), &["`empty` has no value"]);
    assert_fails_with(table.binned("x", Bins::widths(2)).unwrap().binned("x", Bins::widths(2)), &["already"]);
    assert_fails_with(table.cuts("x"), &["`x` has no cuts"]);
}

/// Row i of a table, seen at `visits(i)` times, and gathered again.
fn repeated(table: &Dataset, visits: fn(usize) -> usize) -> Dataset {
    let pairs = (0..table.len()).flat_map(|subject| (0..visits(subject)).map(move |time| (subject, time)));
    let (subjects, times): (Vec<_>, Vec<_>) = pairs.unzip();
    let long = table.rows(&subjects).unwrap().with_counts("subject", subjects).unwrap();
    long.with_counts("time", times).unwrap().by_subject("subject", "time").unwrap()
}

fn noise(seed: u64, rows: usize) -> Dataset {
    let mut random = seeded(seed);
    reals((0..rows).map(|_| random.random())).with_categories("y", (0..rows).map(|row| row % 2)).unwrap()
}

#[test]
fn a_column_that_is_constant_within_subjects_counts_once_for_each() {
    for table in (0..10).map(|seed| noise(seed, 60)).chain([table_of(&noisy_ranges(1, 300))]) {
        let gathered = repeated(&table, |subject| 1 + subject % 15);
        for bins in [Bins::quantiles(3), Bins::widths(3), Bins::by_target("y")] {
            assert_eq!(cuts(&gathered, bins.clone()), cuts(&table, bins));
        }
    }
}

#[test]
fn visits_share_their_subjects_weight_if_only_one_column_varies() {
    // Three subjects of 50 visits, whose classes are 0, 1 and 0. No cut of three points pays: the best gains
    // ln(27 / 16) = 0.52, and costs over ln 2 + ln 7.
    let long = |x: fn(u32) -> u32, y: fn(u32) -> u32| {
        let table = reals((0..150).map(|row| x(row).into())).with_categories("y", (0..150).map(y)).unwrap();
        table.with_counts("subject", (0..150).map(|row| row / 50)).unwrap().with_counts("time", 0..150).unwrap()
    };
    let varying_number = long(|row| row, |row| row / 50 % 2);
    let varying_class = long(|row| row / 50, |row| (row / 50 % 2) ^ u32::from(row % 50 == 0));
    for table in [varying_number, varying_class] {
        assert_eq!(cuts(&table, Bins::by_target("y")).len(), 2);
        assert_eq!(cuts(&table.by_subject("subject", "time").unwrap(), Bins::by_target("y")).len(), 0);
    }
}
