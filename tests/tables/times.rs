//! How the times of a long table become steps.

use gpm::{Dataset, Error, TimeColumn};

use crate::common::arrays;
use crate::support::assert_fails_with;

/// Each subject has these times, which `|` separates. `x` counts the rows from 0.
fn visits(subjects: &[&str]) -> Dataset {
    let of_subject = |(subject, times): (usize, &&str)| -> Vec<_> {
        times.split('|').map(|time| (subject, time.to_owned())).collect()
    };
    let (subjects, times): (Vec<_>, Vec<_>) = subjects.iter().enumerate().flat_map(of_subject).unzip();
    let table = Dataset::new().with_counts("x", 0..times.len()).unwrap();
    table.with_categories("who", subjects).unwrap().with_categories("when", times).unwrap()
}

fn steps_by(time: TimeColumn, subjects: &[&str]) -> Result<Vec<String>, Error> {
    Ok(arrays(&visits(subjects).by_subject("who", time)?, "x"))
}

fn steps(subjects: &[&str]) -> Result<Vec<String>, Error> {
    steps_by(when(), subjects)
}

fn when() -> TimeColumn {
    TimeColumn::new("when")
}

#[test]
fn numbers_go_by_value_and_a_skipped_one_is_a_gap() {
    assert_eq!(steps(&["10|9|12", "-1|1"]).unwrap(), ["1 0 _ 2", "3 _ 4"]);
    assert_eq!(steps(&["2000|2005|2015"]).unwrap(), ["0 1 _ 2"]);
    assert_eq!(steps(&["0.1|0.2|0.4|0.3|0.7"]).unwrap(), ["0 1 3 2 _ _ 4"]);
    assert_eq!(steps(&["1|3", "1|4"]).unwrap(), ["0 _ 1", "2 _ _ 3"]);
    assert_eq!(steps(&["5", "8"]).unwrap(), ["0", "1"]);
}

#[test]
fn huge_time_stamps_take_no_room_and_lose_no_digits() {
    assert_eq!(steps(&["1700000000|1700003600|1700010800", "17|3617"]).unwrap(), ["0 1 _ 2", "3 4"]);
    assert_eq!(steps(&["1700000000000000001|1700000000000000002|1700000000000000004"]).unwrap(), ["0 1 _ 2"]);
    assert_fails_with(steps(&["1|2|1000000000000"]), &["nearly all steps as gaps", "`every(step)`"]);
    assert_fails_with(steps_by(when().every(1.0), &["1|2|1000000000000"]), &["3 rows", "1.00e12 steps"]);
    assert_fails_with(steps_by(when().every(1e-300), &["0|1e100"]), &["nearly all of them gaps"]);
}

#[test]
fn dates_follow_the_calendar() {
    let gap_before_last = [
        "2024-02-27|2024-02-28|2024-03-01",
        "1900-02-27|1900-02-28|1900-03-02",
        "2000/2/27|2000/2/28|2000/3/1",
        "2023-12-18|2023-12-25|2024-01-08",
        "2023-12-01|2024-01-01|2024-03-01",
        "2024-01-31|2024-02-29|2024-04-30",
        "2021-06-15|2022-06-15|2024-06-15",
        "2023-11|2023-12|2024-02",
        "2023-Q3|2023-Q4|2024-Q2",
        "202311|202312|202402",
        "20231230|20231231|20240102",
        "2024-03-30 23:00|2024-03-31|2024-03-31 02:00:00",
        "2024-03-31T00:00:00Z|2024-03-31T03:00:00+02:00|2024-03-30T22:00:00-0500",
        "2024-03-31T00:00:00.1|2024-03-31T00:00:00.2|2024-03-31T00:00:00.4",
    ];
    for times in gap_before_last {
        assert_eq!(steps(&[times]).unwrap(), ["0 1 _ 2"], "{times}");
    }
    assert_eq!(steps(&["2024-03-04|2024-03-11", "2024-03-06|2024-03-20"]).unwrap(), ["0 1", "2 _ 3"]);
}

#[test]
fn uneven_times_that_subjects_share_are_the_steps() {
    assert_eq!(steps(&["0|7|30|365", "0|30|365", "7|365"]).unwrap(), ["0 1 2 3", "4 _ 5 6", "7 _ 8"]);
    assert_fails_with(steps(&["0|7|30", "3|12|25"]), &["`when`", "no regular step", "`consecutive()`"]);
}

#[test]
fn settings_say_what_a_step_is() {
    let uneven = ["0|61|178", "61|240"];
    assert_eq!(steps_by(when().every(60.0), &uneven).unwrap(), ["0 1 _ 2", "3 _ _ 4"]);
    assert_eq!(steps_by(when().every(60.0).common_start(), &uneven).unwrap(), ["0 1 _ 2", "_ 3 _ _ 4"]);
    assert_eq!(steps_by(when().times_in_table(), &uneven).unwrap(), ["0 1 2", "3 _ 4"]);
    assert_eq!(steps_by(when().consecutive(), &uneven).unwrap(), ["0 1 2", "3 4"]);
    assert_eq!(steps_by(when().common_start(), &["1|3", "2|4"]).unwrap(), ["0 _ 1", "_ 2 _ 3"]);
    assert_eq!(steps_by(when().every(14.0), &["2023-02-01|2023-03-01"]).unwrap(), ["0 _ 1"]);
    for step in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_fails_with(steps_by(when().every(step), &uneven), &["a step must be above 0"]);
    }
}

#[test]
fn ordered_states_are_a_step_each() {
    let table = visits(&["end|start", "end|middle"]);
    assert_fails_with(table.by_subject("who", "when"), &["no clear order", "`end`", "`with_order`"]);
    let table = table.with_order("when", ["start", "middle", "end"]).unwrap().by_subject("who", "when").unwrap();
    assert_eq!(arrays(&table, "x"), ["1 _ 0", "_ 3 2"]);
    assert_eq!(arrays(&table, "when"), ["start _ end", "_ middle end"]);
}

#[test]
fn times_with_no_clear_order_are_refused() {
    for time in ["01/02/2024", "2023-02-29", "2024-13", "2024-01-01T25:00", "2024-01-01T10:00+é", "inf"] {
        assert_fails_with(steps(&[&format!("2024-01-01|{time}")]), &["no clear order", time]);
    }
    for times in ["2024-01|2024-01-02", "2024-01-01T10:00|2024-01-01T11:00Z", "3|2024-01-01"] {
        assert_fails_with(steps(&[times]), &["not all written in one way"]);
    }
    let without_the_word = visits(&["1|soon|2"]).rows([0, 2]).unwrap();
    assert_eq!(arrays(&without_the_word.as_series("when").unwrap(), "x"), ["0 2"]);
}

#[test]
fn a_time_may_come_only_once_for_a_subject() {
    assert_fails_with(steps(&["1|2", "1|2|1"]), &["the subject `1` has `when = 1` twice", "index 4", "index 2"]);
    assert_fails_with(steps_by(when().consecutive(), &["1|1.0"]), &["`when = 1` and `when = 1.0` in one step"]);
    assert_fails_with(steps_by(when().every(60.0), &["0|10"]), &["in one step"]);
    assert_fails_with(visits(&["1", "1"]).as_series("when"), &["the table has `when = 1` twice"]);
}

#[test]
fn coded_times_get_no_steps_that_do_not_exist() {
    let codes = [
        "202350|202351|202352|202401|202402",
        "20232|20233|20234|20241|20242",
        "2023.2|2023.3|2023.4|2024.1|2024.2",
        "2023.10|2023.11|2023.12|2024.01|2024.02",
        "2024010121|2024010122|2024010123|2024010200|2024010201",
    ];
    for times in codes {
        assert_fails_with(steps(&[times]), &["look like a code", "`times_in_table()`", "`every(step)`"]);
        assert_eq!(steps_by(when().times_in_table(), &[times]).unwrap(), ["0 1 2 3 4"], "{times}");
    }
    assert_fails_with(steps(&["0840|0850|0900|0910|0920|0930|0940|0950|1000"]), &["from 850 to 900"]);
    assert_eq!(steps_by(when().every(1.0), &["20233|20234|20241"]).unwrap(), ["0 1 _ _ _ _ _ _ 2"]);
}

#[test]
fn a_stretch_without_rows_is_no_code_by_itself() {
    assert_eq!(steps(&["1|2|3|11"]).unwrap(), ["0 1 2 _ _ _ _ _ _ _ 3"]);
    assert_eq!(steps(&["2018|2019|2022"]).unwrap(), ["0 1 _ _ 2"]);
    assert_eq!(steps(&["20231|20232", "20241|20242"]).unwrap(), ["0 1", "2 3"]);
    assert_eq!(steps(&["1949.5|1949.75|1950|1950.5"]).unwrap(), ["0 1 2 _ 3"]);
}

#[test]
fn each_subject_may_keep_a_calendar_of_its_own() {
    let monthly = ["2024-01-05|2024-02-05|2024-04-05", "2024-01-30|2024-02-29|2024-03-30"];
    assert_eq!(steps(&monthly).unwrap(), ["0 1 _ 2", "3 4 5"]);
    let midnights = "2024-03-30T00:00+01:00|2024-03-31T00:00+01:00|2024-04-02T00:00+02:00";
    assert_eq!(steps(&[midnights]).unwrap(), ["0 1 _ 2"]);
    let hours = "2024-10-27T01:00+02:00|2024-10-27T02:00+02:00|2024-10-27T02:00+01:00";
    assert_eq!(steps(&[hours]).unwrap(), ["0 1 2"]);
}
