//! Tests of independence, and PC.

use gpm::rand::RngExt;
use gpm::{Dataset, Graph, Pc, Score, StructureSearch};
use rand_distr::StandardNormal;

use crate::oracle::{NAMES, Plain, assert_near, assert_refused, random};

/// Twice what x gains as a parent of y, by the oracle. The columns are the given two, x and y.
fn likelihood_ratio(plain: &Plain) -> f64 {
    2.0 * (plain.family(3, 0b111, Score::LnLikelihood) - plain.family(3, 0b011, Score::LnLikelihood))
}

fn test_last_two(table: &Dataset) -> gpm::IndependenceTest {
    table.test_independence(NAMES[2], NAMES[3], &NAMES[..2]).unwrap()
}

#[test]
fn g_squared_is_a_likelihood_ratio() {
    for (states, freedom) in [([2, 3, 4, 3], 36.0), ([40, 2, 3, 2], 160.0)] {
        let plain = Plain::draw(&states, 1500, 3);
        for plain in [plain.clone(), plain.weighted(1)] {
            let test = test_last_two(&plain.dataset());
            assert_near(test.statistic, likelihood_ratio(&plain));
            assert_eq!(test.freedom, freedom);
        }
    }
}

/// Wilks' Λ as a product of shares of variance, by the oracle's regressions. The columns are a category, a real, x and y.
fn bartlett(plain: &Plain) -> f64 {
    let mut wide = plain.clone();
    let [x, y] = [2, 3].map(|column| {
        let indicator = |state| plain.columns[column].iter().map(|&value| f64::from(value == state as f64)).collect();
        let first = wide.columns.len();
        wide.columns.extend((1..plain.states[column]).map(indicator));
        if plain.states[column] == 0 { vec![column] } else { (first..wide.columns.len()).collect() }
    });
    let of_stratum = |rows: &Vec<usize>| {
        let left = |at: usize, more: &[usize]| wide.residual_variance(y[at], &[&[1], &y[..at], more].concat(), rows);
        let ln_lambda: f64 = (0..y.len()).map(|at| (left(at, &x) / left(at, &[])).ln()).sum();
        -(wide.weight(rows) - 2.0 - (x.len() + y.len() + 1) as f64 / 2.0) * ln_lambda
    };
    plain.strata([0].into_iter()).iter().map(of_stratum).sum()
}

#[test]
fn a_mixed_test_is_that_of_wilks() {
    for (states, freedom) in [([2, 0, 3, 0], 4.0), ([3, 0, 0, 0], 3.0), ([2, 0, 0, 4], 6.0), ([2, 0, 3, 4], 12.0)] {
        let plain = Plain::draw(&states, 1500, 3);
        for plain in [plain.clone(), plain.weighted(1)] {
            let test = test_last_two(&plain.dataset());
            assert_near(test.statistic, bartlett(&plain));
            assert_eq!(test.freedom, freedom);
        }
    }
}

#[test]
fn mixed_tests_keep_their_level_in_small_strata() {
    for (states, rows) in [([0, 0, 3, 3], 50), ([5, 5, 0, 0], 200), ([3, 3, 3, 0], 200)] {
        let mut random = random(9);
        let mut is_rejected = || {
            let mut cell = |count: usize| {
                if count == 0 { random.sample(StandardNormal) } else { random.random_range(0..count) as f64 }
            };
            let columns = states.iter().map(|&count| (0..rows).map(|_| cell(count)).collect()).collect();
            test_last_two(&Plain { states: states.to_vec(), columns, weights: vec![1.0; rows] }.dataset()).p < 0.05
        };
        // 25 are expected, with a standard deviation of 5.
        let rejections = (0..500).filter(|_| is_rejected()).count();
        assert!((10..=40).contains(&rejections), "{rejections} for {states:?}");
    }
}

#[test]
fn pc_loses_no_edge_to_a_copy_or_to_a_column_that_is_nearly_all_gaps() {
    let smokes = || (0..2000).map(|row| row % 2 == 0);
    let table = Dataset::new().with_categories("smokes", smokes()).unwrap();
    let table = table.with_categories("cancer", (0..2000).map(|row| (row % 2 == 0) != (row % 10 > 7))).unwrap();
    let sparse = smokes().zip(0..).map(|(smokes, row)| (row < 12).then_some(smokes != (row == 11)));
    for table in [table.clone().with_categories("copy", smokes()), table.with_categories("lab", sparse)] {
        let found = StructureSearch::pc(Pc::default().level(0.05))
            .tier(["smokes"])
            .tier(["cancer"])
            .run(&table.unwrap())
            .unwrap();
        assert!(found.graph.arrows().contains(&("smokes", "cancer")), "{found}");
    }
}

#[test]
fn fishers_z_comes_from_the_partial_correlation() {
    let plain = Plain::draw(&[0; 4], 200, 5).weighted(2);
    let rows: f64 = plain.weights.iter().sum();
    let r = (1.0 - (-likelihood_ratio(&plain) / rows).exp()).sqrt();
    let test = test_last_two(&plain.dataset());
    assert_near(test.partial_correlation.unwrap().abs(), r);
    assert_near(test.statistic.abs(), (rows - 5.0).sqrt() * r.atanh());
    assert_near(test.p.ln(), libm::erfc(test.statistic.abs() / 2_f64.sqrt()).ln());
}

#[test]
fn a_test_leaves_out_the_rows_with_gaps_in_its_columns() {
    for states in [[2, 3, 4, 3], [40, 2, 3, 2], [0; 4], [2, 0, 3, 0]] {
        let mut plain = Plain::draw(&states, 900, 7);
        let mut random = random(1);
        plain
            .columns
            .iter_mut()
            .flat_map(|column| &mut column[50..])
            .filter(|_| random.random_bool(0.1))
            .for_each(|cell| *cell = f64::NAN);
        let [all, complete] = [plain.dataset(), plain.dataset().complete_rows()].map(|table| test_last_two(&table));
        assert_near(all.statistic, complete.statistic);
        assert_eq!(all.adjusted_freedom, complete.adjusted_freedom);
    }
}

#[test]
fn a_stratum_without_freedom_is_no_evidence() {
    let table = Dataset::new().with_categories("z", [0, 0, 1, 1]).unwrap().with_categories("x", [0, 0, 1, 1]).unwrap();
    let test = table.with_categories("y", [0, 1, 0, 1]).unwrap().test_independence("x", "y", &["z"]).unwrap();
    assert_eq!(
        [test.statistic, test.freedom, test.adjusted_freedom, test.p, test.adjusted_p],
        [0.0, 2.0, 0.0, 1.0, 1.0]
    );
}

/// Each variable is the sum of its parents and some noise.
fn linear_table(graph: &Graph, rows: usize) -> Dataset {
    let mut random = random(4);
    let mut table = Dataset::new();
    for name in graph.topological_order() {
        let parents: Vec<_> = graph.parents(name).unwrap().iter().map(|parent| table.reals(parent).unwrap()).collect();
        let value = |row: usize| {
            parents.iter().map(|column| 0.7 * column[row]).sum::<f64>() + random.sample::<f64, _>(StandardNormal)
        };
        table = table.with_reals(name, (0..rows).map(value)).unwrap();
    }
    table
}

#[test]
fn pc_recovers_an_equivalence_class() {
    let arrows = [("m", "c"), ("c", "a"), ("x", "a"), ("a", "q"), ("q", "f")];
    let truth = Graph::directed(&NAMES[..6], &arrows).unwrap();
    let found = StructureSearch::pc(Pc::default()).run(&linear_table(&truth, 5000)).unwrap();
    assert_eq!(found.class, truth.equivalence_class().unwrap());
    assert_eq!(found.class.edges(), [("m", "c")]);
    assert!(found.conflicts.is_empty());
}

#[test]
fn pc_says_so_where_no_dag_fits_its_tests() {
    // The hidden cause of `c` and `x` makes each a collider, and one arrow cannot point at both.
    let truth = Graph::directed(&NAMES[..5], &[("m", "c"), ("q", "c"), ("q", "x"), ("a", "x")]).unwrap();
    let table = linear_table(&truth, 5000).without(["q"]).unwrap();
    let found = StructureSearch::pc(Pc::default()).run(&table).unwrap();
    assert_eq!((found.graph.arrows().len(), found.conflicts.len()), (3, 1));
    assert!(found.to_string().contains("no DAG fits every test: the tests ask for"), "{found}");
    assert_near(found.fit(&table).unwrap().bic, found.score);
}

#[test]
fn settings_that_pc_cannot_follow_are_errors() {
    let table = Plain::draw(&[2, 2], 50, 0).dataset();
    assert_refused(StructureSearch::pc(Pc::default().level(f64::NAN)).run(&table), "`level`");
    assert_refused(StructureSearch::pc(Pc::default()).max_parents(2).run(&table), "`max_given`");
    assert_refused(table.test_independence("m", "c", &["m"]), "`m`");
}
