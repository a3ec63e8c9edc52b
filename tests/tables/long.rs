//! Long tables as the cases of models with plates.

use gpm::prelude::*;
use gpm::{ColumnKind, Dataset, TimeColumn};

use crate::common::{arrays, cells, mixed, with_file, written};
use crate::support::{assert_close, assert_fails_with, assert_near};

const VISITS: &str = "\
patient,week,arm,cough,heat,pills,dose,n
bo,2,Placebo,yes,38.5,1,0.5,3
al,4,,no,36.5,0,1.0,1
al,1,Drug,yes,39.5,2,2.0,1
bo,1,Placebo,yes,,3,0.5,3
al,2,Drug,no,37.5,4,1.5,1
";

fn visits() -> Dataset {
    mixed(VISITS).unwrap()
}

fn patients() -> Dataset {
    visits().by_subject("patient", "week").unwrap()
}

model! {
    struct Course {
        arm: enum Arm { Placebo, Drug };
        arm = [0.5, 0.5];
        plate day {
            ill[day], cough[day]: bool;
            heat[day]: f64;
            pills[day]: u32;
            ill[0] = 0.5;
            ill[day] <- ill[day - 1] = [[0.9, 0.1], [0.2, 0.8]];
            cough[day] <- ill[day] = [[0.9, 0.1], [0.2, 0.8]];
            heat[day] <- arm = Normal { mean: [38, 37], cov: 1 };
            pills[day] = Poisson { rate: 2 };
        }
    }
    struct Dosed { plate t { given dose[t]: f64; heat[t]: f64; heat[t] <- dose[t]; } }
    struct Steady { given dose: f64; plate t { heat[t]: f64; heat[t] <- dose = Normal { mean: 0, weights: 1, cov: 1 }; } }
    struct Paired { plate t { both[t]: [f64; 2]; both[t] = Normal { mean: 0, cov: 1 }; } }
    struct Month { plate t in 4 { cough[t]: bool; cough[t] = 0.5; } }
    struct Fortnight { plate t in 2 { cough[t]: bool; cough[t] = 0.5; } }
    struct Exam {
        plate pupil { keen[pupil]: bool; keen[pupil] = 0.5; }
        plate question, pupil {
            right[question, pupil]: bool;
            right[question, pupil] <- keen[pupil] = [[0.7, 0.3], [0.2, 0.8]];
        }
    }
}

#[test]
fn each_subject_is_one_row_whatever_the_order_of_the_file() {
    let table = patients();
    assert!(table.subjects().eq(["al", "bo"]));
    assert_eq!(arrays(&table, "heat"), ["39.5 37.5 _ 36.5", "_ 38.5"]);
    assert_eq!(arrays(&table, "week"), ["1 2 _ 4", "1 2"]);
    assert_eq!(table.kind("cough").unwrap(), ColumnKind::Array);
    assert_eq!(visits().rows([4, 3, 2, 1, 0]).unwrap().by_subject("patient", "week").unwrap(), table);
    let summary = "2 subjects, 1 column\nheat  reals along t  2 gaps  36.5 to 39.5";
    assert_eq!(table.select(["heat"]).unwrap().to_string(), summary);
}

#[test]
fn a_declared_model_reads_it_as_evidence() {
    let al = Course::evidence().arm(Arm::Drug).cough([Some(true), Some(false), None, Some(false)]);
    let al = al.heat([39.5, 37.5, f64::NAN, 36.5]).pills([Some(2), Some(4), None, Some(0)]);
    let bo = Course::evidence().arm(Arm::Placebo).cough([true, true]).heat([f64::NAN, 38.5]).pills([3, 1]);
    assert_eq!(patients().with_hidden(["ill"]).evidence(&Course::new()).unwrap(), [al, bo]);
    let hidden_first = visits().with_hidden(["ill"]).by_subject("patient", "week").unwrap();
    assert_eq!(hidden_first.evidence(&Course::new()), patients().with_hidden(["ill"]).evidence(&Course::new()));
    assert_fails_with(patients().evidence(&Course::new()), &["no column `ill`", "hidden"]);
    assert_fails_with(visits().with_hidden(["ill"]).evidence(&Course::new()), &["in a plate", "`by_subject`"]);
}

#[test]
fn a_built_model_learns_from_it_with_a_weight_for_each_subject() {
    let table = with_file(VISITS, |csv| csv.weights("n").counts(["pills"]).read_mixed()).unwrap();
    let table = table.by_subject("patient", "week").unwrap();
    assert_eq!(table.weights().unwrap(), [1.0, 3.0]);
    let mut builder = Network::builder();
    builder.plate("t").variables_of(&table, ["arm", "pills[t]", "heat[t]"]).unknown_table("arm", &[]);
    builder.unknown_conditional::<Poisson>("pills[t]", &["arm"]).unknown_conditional::<Normal>("heat[t]", &[]);
    let params = builder.build().unwrap().fit(&table).unwrap().model.params();
    assert_near(params.get("arm").unwrap(), &[0.25, 0.75], 1e-6);
    assert_near(params.get("pills").unwrap(), &[2.0, 2.0], 1e-4);
    assert_near(&params.get("heat").unwrap()[..1], &[(39.5 + 37.5 + 36.5 + 3.0 * 38.5) / 6.0], 1e-4);

    let uneven = visits().with_weights(vec![1.0, 2.0, 2.0, 5.0, 2.0]).unwrap();
    assert_fails_with(uneven.by_subject("patient", "week"), &["the subject `bo` has both 1 and 5"]);
}

#[test]
fn a_variable_outside_the_plate_must_be_constant_within_a_subject() {
    assert_fails_with(patients().evidence(&Steady::new()), &["`dose` must be constant", "`al` has both `2` and `1.5`"]);
    let bo = patients().rows([1]).unwrap();
    assert_eq!(bo.evidence(&Steady::new()).unwrap(), [Steady::evidence(0.5).heat([f64::NAN, 38.5])]);
    let added = patients().with_reals("dose", [7.0, 8.0]).unwrap();
    assert_eq!(added.evidence(&Steady::new()).unwrap()[1], Steady::evidence(8.0).heat([f64::NAN, 38.5]));

    let flat = Network::builder().variables_of(&patients(), ["arm"]).unknown_table("arm", &[]).build().unwrap();
    assert_eq!(flat.fit(&patients()).unwrap().model.params().get("arm").unwrap(), [0.5, 0.5]);
}

#[test]
fn a_given_cannot_skip_a_time() {
    assert_fails_with(Dosed::fit(&patients()), &["`dose` is given", "the subject `al`", "consecutive"]);
    let table = visits().by_subject("patient", TimeColumn::new("week").consecutive()).unwrap();
    // Least squares through (2, 39.5), (1.5, 37.5), (1, 36.5) and (0.5, 38.5).
    assert_near(&[Dosed::fit(&table).unwrap().model.params().heat.weights[[0, 0]]], &[0.8], 1e-4);
}

#[test]
fn a_vector_is_joined_before_or_after_the_rows_are_gathered() {
    let before = visits().with_vector("both", ["heat", "pills"]).unwrap().by_subject("patient", "week").unwrap();
    let after = patients().with_vector("both", ["heat", "pills"]).unwrap();
    assert_eq!(before, after);
    assert_eq!(after.evidence(&Paired::new()).unwrap()[1], Paired::evidence().both([[f64::NAN, 3.0], [38.5, 1.0]]));
}

#[test]
fn a_bounded_plate_is_filled_with_gaps_and_never_cut() {
    let cases = patients().evidence(&Month::new()).unwrap();
    assert_eq!(cases[1], Month::evidence().cough([Some(true), Some(true), None, None]));
    assert_fails_with(patients().evidence(&Fortnight::new()), &["the subject `al` has 4 steps", "only 2"]);
}

#[test]
fn a_subject_keeps_its_length_when_all_its_arrays_are_hidden() {
    let table = patients().with_hidden(["ill", "cough", "heat", "pills"]);
    let course = Course::new();
    let steps = |case| course.marginals(case).unwrap().ill().nrows();
    assert_eq!(table.evidence(&course).unwrap().iter().map(steps).collect::<Vec<_>>(), [4, 2]);
}

#[test]
fn splits_go_by_subject_and_keep_the_names() {
    let table = Dataset::new().with_reals("who", (0..60).map(|row| row / 3)).unwrap();
    let table = table.with_counts("when", (0..60).map(|row| row % 3)).unwrap();
    let table = table.with_categories("ill", (0..60).map(|row| row < 12)).unwrap();
    let table = table.with_counts("x", (0..60).map(|row| row / 3)).unwrap().by_subject("who", "when").unwrap();
    let test = table.stratified_split("ill", 0.25, 0).unwrap().test;
    let expected: Vec<_> = test.subjects().map(|name| [name; 3].join(" ")).collect();
    assert_eq!((test.len(), arrays(&test, "x")), (5, expected));
    assert_eq!(arrays(&test, "ill").iter().filter(|ill| ill.starts_with("true")).count(), 1);
    assert_fails_with(table.stratified_folds("when", 2, 0), &["`when` must be constant", "the subject `0`"]);
}

#[test]
fn one_series_needs_no_subject() {
    let series = mixed("week,cough\n3,no\n,\n1,yes\n2,yes\n").unwrap().as_series("week").unwrap();
    assert_eq!((series.subjects().len(), arrays(&series, "cough")), (0, vec!["yes yes no".to_owned()]));
    let case = &series.evidence(&Month::new()).unwrap()[0];
    assert_close(Month::new().ln_evidence(case).unwrap(), 0.125_f64.ln());
}

#[test]
fn columns_of_indices_make_a_grid() {
    let text = "class,pupil,question,keen,right\na,2,1,no,no\na,1,1,yes,yes\na,1,3,yes,no\na,2,2,,yes\nb,2,1,yes,no\n";
    let table = mixed(text).unwrap();
    let right = [[Some(true), Some(false)], [None, Some(true)], [Some(false), None]];
    let expected = Exam::evidence().keen([true, false]).right(right);
    let one_class = table.rows(0..4).unwrap();
    for indices in [["pupil", "question"], ["question", "pupil"]] {
        assert_eq!(one_class.as_grid(indices).unwrap().evidence(&Exam::new()).unwrap()[0], expected);
    }
    let classes = table.grids_by_subject("class", ["pupil", "question"]).unwrap().evidence(&Exam::new()).unwrap();
    assert_eq!(classes, [expected, Exam::evidence().keen([None, Some(true)]).right([[None, Some(false)]])]);
    let by_pupil = one_class.by_subject("pupil", "question").unwrap();
    assert_fails_with(by_pupil.evidence(&Exam::new()), &["`pupil`, `question`", "`as_grid`"]);
}

#[test]
fn rows_that_have_no_place_are_refused() {
    assert_fails_with(visits().by_subject("arm", "week"), &["index 1", "`arm` is missing"]);
    assert_fails_with(visits().by_subject("patient", "heat"), &["index 3", "`heat` is missing"]);
    assert_fails_with(visits().by_subject("week", "week"), &["named twice"]);
    assert_fails_with(visits().by_subject("patient", "weak"), &["did you mean `week`"]);
    assert_fails_with(visits().rows(0..0).unwrap().as_series("week"), &["no rows"]);
    assert_fails_with(visits().as_grid([""; 0]), &["from 1 to 4"]);
    assert_fails_with(patients().as_series("week"), &["without plates"]);
    let huge = visits().with_reals("patient", [1e18; 5]).unwrap();
    assert_fails_with(huge.by_subject("patient", "week"), &["more digits", "`categories`"]);
}

#[test]
fn a_table_by_subject_is_written_as_its_long_table() {
    let table = patients().select(["week", "arm", "heat"]).unwrap().with_reals("risk", [0.25, 0.5]).unwrap();
    let expected = "\
patient,week,arm,heat,risk,weight
bo,1,Placebo,,0.5,3
bo,2,Placebo,38.5,0.5,3
al,1,Drug,39.5,0.25,1
al,2,Drug,37.5,0.25,1
al,4,,36.5,0.25,1
";
    assert_eq!(written(&table.clone().with_weights(vec![1.0, 3.0]).unwrap().rows([1, 0]).unwrap()), expected);
    assert_eq!(written(&table.select(["risk"]).unwrap()), "patient,risk\nal,0.25\nbo,0.5\n");

    let with_vectors = visits().with_vector("both", ["heat", "dose"]).unwrap().by_subject("patient", "week").unwrap();
    assert_eq!(with_vectors.to_long().unwrap().by_subject("patient", "week").unwrap(), with_vectors);
}

#[test]
fn a_column_that_is_constant_within_subjects_has_one_value_for_each() {
    let table = patients();
    assert_eq!([cells(&table, "arm"), cells(&table, "n")], ["Drug Placebo", "1 3"]);
    assert_eq!(table.reals("n").unwrap(), [1.0, 3.0]);
    assert_fails_with(table.column("cough").map(drop), &["the subject `al`", "`states_in`"]);
    assert_fails_with(table.reals("heat"), &["the subject `al`", "`reals_in`"]);

    let predictions = gpm::predict(&Course::new(), &table.with_hidden(["ill"]), "arm").unwrap();
    let flat = predictions.per_subject(["patient", "arm", "arm_predicted"]).unwrap();
    // Both have a mean heat that is nearer to 38 than to 37.
    assert_eq!(written(&flat), "patient,arm,arm_predicted\nal,Drug,Placebo\nbo,Placebo,Placebo\n");
    assert_fails_with(table.per_subject(["heat"]), &["`heat` must be constant"]);
    assert_fails_with(visits().per_subject(["arm"]), &["`by_subject`"]);
}
