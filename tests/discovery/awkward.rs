//! Constant, duplicate and identifying columns, units, rare states, and constraints that cannot be met.

use gpm::rand::RngExt;
use gpm::{Dataset, Pc, Score, StructureSearch, Unsearched};

use crate::oracle::{NAMES, Plain, assert_near, assert_refused, random};

fn searches() -> [StructureSearch<'static>; 6] {
    [
        StructureSearch::new(),
        StructureSearch::hill_climbing(),
        StructureSearch::tabu(),
        StructureSearch::exact(),
        StructureSearch::chow_liu(),
        StructureSearch::pc(Pc::default()),
    ]
}

#[test]
fn constant_empty_and_identifying_columns_change_no_arrow() {
    let clean = Plain::draw(&[2, 3, 2, 3], 400, 1).dataset();
    let dirty = clean.clone().with_categories("id", 0..400).unwrap().with_categories("same", ["k"; 400]).unwrap();
    let with_reals = dirty.clone().with_reals("flat", [1e9; 400]).unwrap().with_reals("void", [f64::NAN; 400]).unwrap();
    for (table, score) in [(&dirty, Score::Bdeu(1.0)), (&dirty, Score::Bic), (&with_reals, Score::Bic)] {
        for (search, plain) in searches().into_iter().zip(searches()) {
            let found = search.score(score).run(table).unwrap();
            let expected = plain.score(score).run(&clean).unwrap();
            assert_eq!(found.class.arrows(), expected.class.arrows());
            assert_eq!(found.class.edges(), expected.class.edges());
            assert!(found.score.is_finite() && found.unsearched.contains(&("id".to_owned(), Unsearched::Identifier)));
            assert!(found.fit(table).unwrap().model.variables().eq(["m", "c", "x", "a"]));
        }
    }
}

#[test]
fn a_duplicate_column_is_joined_to_its_original_and_hides_nothing() {
    for states in [[2, 3, 3, 2], [0; 4]] {
        let plain = Plain::draw(&states, 2000, 2);
        let copy = plain.columns[1].iter().map(|value| 7.0 - 3.0 * value);
        let table = match states[1] {
            0 => plain.dataset().with_reals("copy", copy),
            _ => plain.dataset().with_categories("copy", copy.map(|value| value as i64)),
        };
        for (search, without) in searches().into_iter().zip(searches()) {
            let found = search.run(table.as_ref().unwrap()).unwrap();
            let arrows = found.graph.arrows();
            assert!(arrows.contains(&("c", "copy")) || arrows.contains(&("copy", "c")), "{found}");
            for (a, b) in without.run(&plain.dataset()).unwrap().graph.arrows() {
                assert!(!found.graph.is_separated(&[a], &[b], &[]).unwrap(), "{found}");
            }
            assert!(found.score.is_finite() && found.fit(table.as_ref().unwrap()).is_ok());
        }
    }
}

#[test]
fn sparse_counts_and_heavy_tails_get_parents_only_where_they_have_them() {
    let kinds: [fn(f64, f64) -> f64; 3] = [
        |u, rate| f64::from(u < rate),
        |u, rate| if u < rate { 1e4 * u } else { 0.0 },
        |u, rate| rate * (1.0 - u).powf(-0.4),
    ];
    for kind in kinds {
        let mut false_arrows = 0;
        for seed in 0..10 {
            let mut random = random(seed);
            let mut table = Dataset::new();
            for name in &NAMES[..6] {
                table = table.with_categories(name, (0..2000).map(|_| random.random_range(0..3))).unwrap();
            }
            let is_high: Vec<_> = table.column("m").unwrap().map(|state| state.unwrap() == "0").collect();
            let table = table.with_reals("noise", (0..2000).map(|_| kind(random.random(), 0.05))).unwrap();
            let signal = is_high.iter().map(|&is_high| kind(random.random(), if is_high { 0.4 } else { 0.05 }));
            let found = StructureSearch::new().run(&table.with_reals("signal", signal).unwrap()).unwrap();
            assert!(found.graph.parents("signal").unwrap().contains(&"m"), "{found}");
            false_arrows += found.graph.parents("noise").unwrap().len();
        }
        assert!(false_arrows <= 1, "{false_arrows}");
    }
}

#[test]
fn a_wide_column_of_a_table_of_counts_is_no_identifier() {
    let cells: Vec<_> = (0..12).map(|month| (month, false)).chain((0..4).map(|month| (month, true))).collect();
    let table = Dataset::new().with_categories("month", cells.iter().map(|cell| cell.0)).unwrap();
    let table =
        table.with_categories("frost", cells.iter().map(|cell| cell.1)).unwrap().with_weights(vec![500.0; 16]).unwrap();
    assert_eq!(StructureSearch::new().run(&table).unwrap().class.edges(), [("month", "frost")]);
    let survey = table.with_categories("id", 0..16).unwrap();
    assert_eq!(StructureSearch::new().run(&survey).unwrap().unsearched, [("id".to_owned(), Unsearched::Identifier)]);
}

#[test]
fn states_that_a_subset_lacks_cost_nothing_and_stay_in_the_network() {
    let mut plain = Plain::draw(&[2, 2], 230, 9);
    let fresh = plain.dataset().rows(0..200).unwrap();
    (200..230).for_each(|row| plain.columns[0][row] = row as f64);
    let found = StructureSearch::new().run(&plain.dataset().rows(0..200).unwrap()).unwrap();
    assert_near(found.score, StructureSearch::new().run(&fresh).unwrap().score);
    assert_eq!(found.network().unwrap().states("m").unwrap().len(), 32);
}

#[test]
fn units_and_the_order_of_columns_change_no_arrow() {
    let plain = Plain::draw(&[2, 0, 0, 0, 3, 0], 600, 3);
    let mut moved = plain.clone();
    for (column, (scale, shift)) in [(1, (1e140, 0.0)), (2, (-1e-170, 0.0)), (3, (1.0, 1e9))] {
        moved.columns[column].iter_mut().for_each(|value| *value = scale * *value + shift);
    }
    let moved = moved.dataset().select(NAMES[..6].iter().rev()).unwrap();
    for (search, again) in searches().into_iter().zip(searches()) {
        let (found, other) = (search.run(&plain.dataset()).unwrap(), again.run(&moved).unwrap());
        assert_eq!(found.class, other.class);
        assert!((other.score - found.score - 600.0 * 1e30_f64.ln()).abs() < 1e-3);
    }
}

#[test]
fn a_row_of_weight_three_is_three_rows_and_one_of_weight_zero_is_none() {
    let mut plain = Plain::draw(&[2, 3, 0, 0, 2], 300, 4);
    plain.weights = (0..300).map(|row| f64::from((row + 1) % 4)).collect();
    let repeats = (0..300).flat_map(|row| std::iter::repeat_n(row, (row + 1) % 4));
    let repeated = plain.dataset().with_weights(vec![1.0; 300]).unwrap().rows(repeats).unwrap();
    for (search, again) in searches().into_iter().zip(searches()) {
        assert_near(search.run(&plain.dataset()).unwrap().score, again.run(&repeated).unwrap().score);
    }
}

#[test]
fn a_rare_state_neither_makes_an_arrow_nor_blocks_one() {
    let mut plain = Plain::draw(&[2, 0], 500, 5);
    plain.columns[0][0] = 9.0;
    let rare = (0..500).map(|row| row == 17);
    let table = plain.dataset().with_categories("rare", rare).unwrap();
    assert_eq!(StructureSearch::new().run(&table).unwrap().graph.arrows(), [("m", "c")]);
}

#[test]
fn tiny_tables_have_a_graph_or_an_error() {
    for rows in 1..5 {
        let table = Plain::draw(&[2, 0, 0, 3], 20, 6).dataset().rows(0..rows).unwrap();
        for search in searches() {
            match search.run(&table) {
                Ok(found) => assert!(found.score.is_finite()),
                Err(error) => assert!(rows == 1 && error.to_string().contains("number of rows"), "{error}"),
            }
        }
    }
    let one_column = Dataset::new().with_categories("a", [0, 1, 1]).unwrap();
    for search in searches() {
        assert_near(search.run(&one_column).unwrap().score, (4.0_f64 / 27.0).ln() - 3_f64.ln() / 2.0);
    }
    assert_refused(StructureSearch::new().run(&Dataset::new()), "no columns");
    assert_refused(StructureSearch::new().run(&one_column.rows(0..0).unwrap()), "no rows");
    assert_refused(StructureSearch::new().run(&one_column.with_weights(vec![0.2, 0.3, 0.5]).unwrap()), "scale them");
}

#[test]
fn constraints_that_cannot_be_met_are_errors() {
    let table = Plain::draw(&[2, 3, 2, 0], 100, 7).dataset();
    let search = || StructureSearch::new().require("m", "c");
    let mistakes = [
        (search().forbid("m", "c"), "`m -> c` is required, but it is also forbidden"),
        (search().require("c", "x").require("x", "m"), "make a cycle"),
        (search().require("x", "x"), "x -> x"),
        (search().tier(["c"]).tier(["m"]), "earlier tier"),
        (search().tier(["x"]).tier(["x"]), "`x` is in two tiers"),
        (search().require("x", "c").max_parents(1), "`c` must have 2 parents"),
        (search().require("a", "x"), "bin the real"),
        (search().tier(["a"]).tier(["x"]), "bin `a`, or forbid"),
        (search().forbid("m", "cc"), "`cc`"),
        (search().score(Score::Bdeu(1.0)), "`a` is a number"),
        (search().score(Score::Bdeu(0.0)), "positive"),
        (search().score(Score::LnLikelihood), "needs `max_parents`"),
        (StructureSearch::tabu().patience(5), "default search only"),
        (StructureSearch::chow_liu().require("m", "c").require("x", "c"), "room for one"),
        (StructureSearch::naive_bayes("a"), "bin the real"),
    ];
    mistakes.into_iter().for_each(|(search, words)| assert_refused(search.run(&table), words));
    let wide =
        (0..23).fold(Dataset::new(), |table, column| table.with_categories(&format!("c{column}"), [0, 1]).unwrap());
    assert_refused(StructureSearch::exact().run(&wide), "up to 22 columns");
}
