//! Cliques of the form exp(-weights · features).

use gpm::prelude::*;
use gpm::{Factor, Features, LogLinear};

use crate::support::{assert_all_close, assert_close, assert_fails_with};

fn gaps(a: usize, b: usize) -> [f64; 2] {
    [f64::from(a != b), a.abs_diff(b) as f64]
}

model! {
    struct Ordinal {
        a, b, c: 0..3;
        clique(a, b) as smooth = LogLinear(gaps) { weights: [1, -0.25] };
        clique(b, c) as smooth ~ LogLinear(gaps);
    }

    struct Conditional {
        given g: bool;
        y: bool;
        clique(y) as data ~ LogLinear(|y| [f64::from(y), f64::from(y && g)]);
    }

    struct Switched {
        given g: bool;
        y: bool;
        clique(y) = LogLinear(|y| [f64::from(y)]) { weights: [if g { 2.0 } else { 0.0 }] };
    }
}

fn ordinal_table() -> Vec<f64> {
    let (near, far) = ((-0.75_f64).exp(), (-0.5_f64).exp());
    vec![1.0, near, far, near, 1.0, near, far, near, 1.0]
}

#[test]
fn a_declared_or_built_clique_is_its_table() {
    let features = Features::new(&[3, 3], |states| gaps(states[0], states[1])).unwrap();
    let mut builder = Network::builder();
    builder.numbered("a", 3).numbered("b", 3).numbered("c", 3);
    builder.log_linear(&["a", "b"], &features, [1.0, -0.25]).named("smooth").tied_clique(&["b", "c"], "smooth");
    assert_eq!(builder.build().unwrap(), Network::from(Ordinal::new()));
    assert_all_close(builder.build().unwrap().factors().unwrap()[1].values(), &ordinal_table());

    let z: f64 = ordinal_table().chunks(3).map(|row| row.iter().sum::<f64>().powi(2)).sum();
    assert_close(Ordinal::new().marginals(&Ordinal::evidence()).unwrap().ln_score(), z.ln());
    assert_eq!(Ordinal::new().params().smooth.weights, [1.0, -0.25]);
    assert_eq!(Ordinal::structure().size().free_parameters, 2);
}

#[test]
fn features_may_mention_a_given_and_still_share_their_weights() {
    let with =
        |weights: &[f64]| Conditional::from_params(ConditionalParams { data: LogLinear { weights: weights.to_vec() } });
    let y = |g| with(&[1.0, 2.0]).unwrap().marginals(&Conditional::evidence(g)).unwrap().y()[true];
    assert_all_close(&[y(false), y(true)], &[1.0 / (1.0 + 1_f64.exp()), 1.0 / (1.0 + 3_f64.exp())]);
    assert_fails_with(with(&[1.0]), &["`data`", "`weights`"]);
    assert_fails_with(with(&[1.0, f64::NAN]), &["field `weights`", "not a number"]);

    let y = |g| Switched::new().marginals(&Switched::evidence(g)).unwrap().y()[true];
    assert_all_close(&[y(false), y(true)], &[0.5, 1.0 / (1.0 + 2_f64.exp())]);
}

#[test]
fn a_table_gives_back_its_weights_if_it_has_any() {
    let features = Features::new(&[3, 3], |states| gaps(states[0], states[1])).unwrap();
    let table = |values| Factor::new(&["a", "b"], &[3, 3], values).unwrap();
    assert_all_close(features.to_factor(&["a", "b"], &[1.0, -0.25]).unwrap().values(), &ordinal_table());
    assert_all_close(&features.weights_of(&table(ordinal_table()).normalise().unwrap()).unwrap(), &[1.0, -0.25]);

    let any = table((1..=9).map(f64::from).collect());
    assert_fails_with(features.weights_of(&any), &["no weights give this factor"]);
    assert_fails_with(features.weights_of(&table(vec![0.0; 9])), &["is zero at `a = 0, b = 0`"]);
    assert_all_close(
        &Features::indicators(&[3, 3]).unwrap().weights_of(&any).unwrap(),
        any.energies().as_slice().unwrap(),
    );

    let redundant = Features::new(&[2], |states| [states[0] as f64; 2]).unwrap();
    assert_all_close(
        &redundant.weights_of(&Factor::new(&["a"], &[2], vec![4.0, 1.0]).unwrap()).unwrap(),
        &[4_f64.ln(), 0.0],
    );
}
