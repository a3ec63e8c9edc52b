//! Structural EM, and two slices of a dynamic network.

use std::ops::ControlFlow;

use gpm::rand::RngExt;
use gpm::{Dataset, Score, StructureSearch};
use rand_distr::StandardNormal;

use crate::oracle::{Plain, assert_near, assert_refused, graph_of, random};

#[test]
fn a_score_with_gaps_is_that_of_the_observed_cells() {
    // With gaps only in the child, the likelihood is the parent's on all rows, and the child's on the rest.
    for states in [[3, 2], [2, 0], [0, 0]] {
        let whole = Plain::draw(&states, 400, 1);
        let mut gapped = whole.clone();
        gapped.columns[1][300..].fill(f64::NAN);
        let mut observed = whole.clone();
        observed.weights.truncate(300);
        let expected = whole.family(0, 0, Score::Bic) + observed.family(1, 1, Score::LnLikelihood);
        let penalty = whole.family(1, 1, Score::LnLikelihood) - whole.family(1, 1, Score::Bic);
        assert_near(gapped.dataset().score(&graph_of(&vec![0, 1]), Score::Bic).unwrap(), expected - penalty);
    }
}

#[test]
fn structural_em_finds_the_graph_where_no_row_is_complete() {
    for states in [[2, 3, 2, 3, 2], [0; 5], [2, 3, 0, 0, 0]] {
        let whole = Plain::draw(&states, 3000, 1);
        let mut gapped = whole.clone();
        (10..3000).for_each(|row| gapped.columns[row % 5][row] = f64::NAN);
        let table = gapped.dataset().rows(10..3000).unwrap();
        let target = table.score(&StructureSearch::new().run(&whole.dataset()).unwrap().graph, Score::Bic).unwrap();
        let found = StructureSearch::new().run(&table).unwrap();
        assert!(table.complete_rows().is_empty() && found.score >= target - 1e-3, "{found} against {target}");
        assert!((found.network().unwrap().fit(&table).unwrap().bic - found.score).abs() < 1e-3);
    }
}

/// Stress persists and follows the treatment. Sleep follows the last step's stress, and pulse the present sleep.
fn diary(subjects: usize, steps: usize) -> Dataset {
    let mut random = random(2);
    let (mut stress, mut sleep, mut pulse) = (Vec::new(), Vec::new(), Vec::new());
    for subject in 0..subjects {
        let mut is_stressed = random.random_bool(0.5);
        for _ in 0..steps {
            let hours = 7.0 - 2.0 * f64::from(is_stressed) + random.sample::<f64, _>(StandardNormal);
            is_stressed = random.random_bool(0.1 + 0.5 * f64::from(is_stressed) + 0.3 * (subject % 2) as f64);
            stress.push(is_stressed);
            sleep.push(hours);
            pulse.push(90.0 - 3.0 * hours + random.sample::<f64, _>(StandardNormal));
        }
    }
    let rows = || 0..subjects * steps;
    let long = Dataset::new().with_categories("who", rows().map(|row| row / steps)).unwrap();
    let long = long.with_counts("day", rows().map(|row| row % steps)).unwrap();
    let long = long.with_categories("placebo", rows().map(|row| row / steps % 2 == 1)).unwrap();
    long.with_categories("stress", stress)
        .unwrap()
        .with_reals("sleep", sleep)
        .unwrap()
        .with_reals("pulse", pulse)
        .unwrap()
}

const DYNAMICS: [(&str, &str); 4] =
    [("placebo", "stress[t]"), ("stress[t - 1]", "stress[t]"), ("stress[t - 1]", "sleep[t]"), ("sleep[t]", "pulse[t]")];

#[test]
fn a_table_of_subjects_gives_two_slices_that_fit_and_print() {
    let subjects = diary(300, 10).by_subject("who", "day").unwrap();
    for search in [StructureSearch::new(), StructureSearch::pc(gpm::Pc::default().level(1e-3))] {
        let found = search.run(&subjects).unwrap();
        assert_eq!(found.class.arrows(), DYNAMICS, "{found}");
        assert_near(subjects.score(&found.graph, Score::Bic).unwrap(), found.score);
        assert!(found.to_declaration("Diary").unwrap().contains("stress[t] <- placebo, stress[t - 1];"));

        let model = found.fit(&subjects).unwrap().model;
        let seen = model.evidence([("placebo", "false")]).unwrap().with("stress", [Some("true"), None]).unwrap();
        assert!((model.marginals(&seen).unwrap().probability("stress[1]", "true").unwrap() - 0.6).abs() < 0.08);
    }
}

#[test]
fn skipped_days_and_gaps_leave_the_slices_as_they_are() {
    let long = diary(200, 10);
    let sleep = long
        .reals("sleep")
        .unwrap()
        .into_iter()
        .zip(0..)
        .map(|(hours, row)| if row % 9 == 0 { f64::NAN } else { hours });
    let long = long.with_reals("sleep", sleep).unwrap().filter(|row| row % 13 != 5);
    let found = StructureSearch::new().run(&long.by_subject("who", "day").unwrap()).unwrap();
    assert_eq!(found.graph.arrows(), DYNAMICS, "{found}");
}

#[test]
fn no_arrow_points_into_the_past() {
    let subjects = diary(20, 3).by_subject("who", "day").unwrap();
    assert_refused(StructureSearch::new().require("stress[t]", "stress[t - 1]").run(&subjects), "present slice");
    assert_refused(StructureSearch::new().run(&diary(20, 1).by_subject("who", "day").unwrap()), "two times in a row");
    let strengths = StructureSearch::hill_climbing().bootstrap(&subjects, 10).unwrap();
    assert!(strengths.iter().len() > 0 && strengths.iter().all(|pair| pair.child.ends_with("[t]")));
}

#[test]
fn a_search_with_gaps_stops_at_any_report() {
    let mut gapped = Plain::draw(&[2, 3, 2, 0], 200, 3);
    (10..200).for_each(|row| gapped.columns[row % 4][row] = f64::NAN);
    let table = gapped.dataset();
    for allowed in (0..150).step_by(7) {
        let mut reports = 0;
        let report = |_| {
            reports += 1;
            if reports > allowed { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let found = StructureSearch::hill_climbing().progress(report).run(&table).unwrap();
        assert_eq!(found.stopped, reports > allowed);
        assert!(reports <= allowed + 1 && found.score <= table.score(&found.graph, Score::Bic).unwrap() + 1e-3);
    }
}

#[test]
fn a_dynamic_network_takes_brackets_in_names_and_variables_without_parents() {
    let long = diary(100, 6);
    let long =
        long.clone().with_reals("pulse [1/min]", long.reals("pulse").unwrap()).unwrap().without(["pulse"]).unwrap();
    let long = long.with_categories("arm [1]", (0..600).map(|row| row < 300)).unwrap();
    let mut random = random(5);
    let subjects = long
        .with_categories("coin", (0..600).map(|_| random.random_bool(0.5)))
        .unwrap()
        .by_subject("who", "day")
        .unwrap();
    let found = StructureSearch::new().run(&subjects).unwrap();
    assert!(found.fit(&subjects).unwrap().model.variables().any(|name| name == "pulse [1/min]"));
    let text = found.to_declaration("Diary").unwrap();
    assert!(text.contains("coin[t]: bool;") && !text.contains("coin[t];"), "{text}");

    let consensus = StructureSearch::hill_climbing().bootstrap(&subjects, 5).unwrap().consensus(0.9).unwrap();
    assert!(subjects.network_of(&consensus).unwrap().fit(&subjects).unwrap().converged);
    assert!(subjects.test_independence("sleep[t]", "stress[t - 1]", &["coin[t]"]).unwrap().p < 1e-9);
}
