//! The algebra of labelled tables.

use gpm::ndarray::{ArrayD, array};
use gpm::{Error, Factor, Network};

use crate::support::{assert_all_close, assert_close, assert_fails_with};

fn ab() -> Factor {
    Factor::from_array(&["a", "b"], &array![[1.0, 2.0, 3.0], [4.0, 0.0, 6.0]])
        .unwrap()
        .with_states("a", &["low", "high"])
        .unwrap()
}

fn cb() -> Factor {
    Factor::new(&["c", "b"], &[2, 3], vec![1.0, 0.0, 100.0, 2.0, 20.0, 200.0]).unwrap()
}

#[test]
fn arrays_convert_both_ways_whatever_their_memory_order() {
    let transposed = Factor::from_array(&["b", "a"], &ab().view().t()).unwrap();
    assert_eq!(transposed.values(), [1.0, 4.0, 2.0, 0.0, 3.0, 6.0]);
    assert_eq!(ArrayD::from(transposed), array![[1.0, 4.0], [2.0, 0.0], [3.0, 6.0]].into_dyn());
}

#[test]
fn a_product_matches_variables_by_name_and_division_undoes_it() {
    let product = ab().product(&cb()).unwrap();
    assert_eq!(product.variables().collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(product.values(), [1.0, 2.0, 0.0, 40.0, 300.0, 600.0, 4.0, 8.0, 0.0, 0.0, 600.0, 1200.0]);
    assert_eq!(product.divide(&cb()).unwrap().values(), [1.0, 1.0, 0.0, 2.0, 3.0, 3.0, 4.0, 4.0, 0.0, 0.0, 6.0, 6.0]);
}

#[test]
fn variables_are_summed_maximised_or_fixed() {
    assert_eq!(ab().sum_out(&["a"]).unwrap().values(), [5.0, 2.0, 9.0]);
    assert_eq!(ab().sum_out(&["b", "a"]).unwrap().values(), [16.0]);
    assert_eq!(ab().max_out(&["b"]).unwrap().values(), [3.0, 6.0]);
    assert_eq!(ab().marginal(&["b", "a"]).unwrap().get(&["0", "high"]), Ok(4.0));
    assert_eq!(ab().condition(&[("b", "2")]).unwrap().normalise().unwrap().values(), [1.0 / 3.0, 2.0 / 3.0]);
    assert_eq!(format!("{:?}", ab().argmax()), r#"[("a", high), ("b", 2)]"#);
    assert_eq!(Factor::new(&["a"], &[2], vec![f64::MAX; 2]).unwrap().normalise().unwrap().values(), [0.5, 0.5]);
}

#[test]
fn energies_are_negative_logarithms() {
    let energies = ab().energies();
    assert_eq!((energies[[0, 1]], energies[[1, 1]]), (-2_f64.ln(), f64::INFINITY));
    assert_all_close(Factor::from_energies(&["a", "b"], &energies).unwrap().values(), ab().values());
}

#[test]
fn a_factor_prints_as_a_table() {
    assert_eq!(ab().max_out(&["b"]).unwrap().to_string(), "a     value\nlow   3\nhigh  6");
    assert_eq!(
        Factor::new(&["rain"], &[2], vec![0.25, 1e-9]).unwrap().to_string(),
        "rain  value\n0     0.2500\n1     1.000e-9"
    );
}

#[test]
fn dependence_among_rare_states_counts() {
    let rare = Factor::new(&["a", "b"], &[2, 2], vec![1.0, 1e-20, 1e-20, 2e-40]).unwrap();
    assert_close(rare.dependence(&["a"], &["b"], &[]).unwrap(), 0.5);
    assert_eq!(ab().product(&cb()).unwrap().is_independent(&["a"], &["c"], &["b"]), Ok(true));
    assert_eq!(ab().product(&cb()).unwrap().is_independent(&["a"], &["c"], &[]), Ok(false));
}

#[test]
fn a_network_and_its_factors_convert_both_ways() {
    assert_eq!(Network::from_factors(&[ab(), cb()]).unwrap().factors().unwrap(), [ab(), cb()]);
    let noisy = Network::builder()
        .boolean("a")
        .boolean("b")
        .table("a", &[], [0.5, 0.5])
        .noisy_or("b", 0.5, [("a", 0.5)])
        .build();
    assert_all_close(noisy.unwrap().factors().unwrap()[1].values(), &[0.5, 0.5, 0.25, 0.75]);
}

#[test]
fn what_has_no_meaning_is_an_error() {
    let one = |name: &str, values: &[f64]| Factor::new(&[name], &[values.len()], values.to_vec());
    assert_fails_with(one("a", &[1.0, -1.0]), &["`a = 1`", "negative"]);
    assert_fails_with(one("a", &[]), &["do not make a factor"]);
    assert_fails_with(one("a", &[0.0]).unwrap().normalise(), &["zero everywhere"]);
    assert_fails_with(Factor::new(&["a", "a"], &[1, 1], vec![1.0]), &["`a` appears twice"]);
    assert_fails_with(Factor::from_energies(&["a"], &array![0.0, 1000.0]), &["beyond the range"]);
    assert_fails_with(ab().product(&one("a", &[1.0, 1.0]).unwrap()), &["`a` has the states `low`, `high`"]);
    assert_fails_with(ab().divide(&cb()), &["quotient", "`a = low, b = 1, c = 0`"]);
    assert_fails_with(one("a", &[1e200]).unwrap().product(&one("b", &[1e200]).unwrap()), &["range of a float"]);
    assert_fails_with(ab().sum_out(&["c"]), &["no variable `c`"]);
    assert_fails_with(ab().condition(&[("a", "hihg")]), &["did you mean `high`?"]);
    assert!(matches!(
        one("a", &vec![1.0; 1 << 14]).unwrap().product(&one("b", &vec![1.0; 1 << 14]).unwrap()),
        Err(Error::TooLarge { .. })
    ));
}
