//! Matrices and conjugate priors in setters, answers and states.

use gpm::ndarray::{Array1, Array3};
use gpm::prelude::*;
use gpm::{Beta, Dirichlet, Error, Gamma, Ragged, Wishart};

model! {
    pub struct Priors {
        bias, rate: f64;
        share: [f64; 3];
        tight: [[f64; 2]; 2];
        bias = Beta { a: 2, b: 3 };
        rate = Gamma { shape: 2, rate: 4 };
        share = Dirichlet { alpha: [1, 2, 5] };
        tight = Wishart { dof: 5, scale: [[2.0, 0.5], [0.5, 1.0]] };
    }

    pub struct Weather {
        plate t {
            stormy[t]: bool;
            share[t]: [f64; 2];
            tight[t]: [[f64; 2]; 2];
            stormy[0] = 0.5;
            stormy[t] <- stormy[t - 1] = [0.25, 0.75];
            share[t] <- stormy[t] = { false => Dirichlet { alpha: [1, 3] }, true => Dirichlet { alpha: [3, 1] } };
            tight[t] = Wishart { dof: 4, scale: 1 };
        }
    }

    pub struct Coin { bias: f64; bias = Beta { a: 2, b: 3 }; plate i { flip[i]: bool; flip[i] = bias; } }

    pub struct Words {
        size words;
        topic: [f64; words];
        topic = Dirichlet { alpha: 0.5 };
        plate d { plate n per d { word[d, n]: 0..words; word[d, n] = topic; } }
    }

    pub struct Plated {
        size k;
        plate d {
            mix[d]: [f64; k];
            mix[d] = Dirichlet { alpha: 2 };
            tight[d]: [[f64; k]; k];
            tight[d] = Wishart { dof: 6, scale: 1 };
            plate n per d { bias[d, n]: f64; bias[d, n] = Beta { a: 1, b: 3 }; }
        }
    }
}

const TIGHT: [[f64; 2]; 2] = [[2.0, 0.25], [0.25, 1.0]];

fn observed() -> PriorsEvidence {
    Priors::evidence().bias(0.5).rate(2.0).share([0.25, 0.25, 0.5]).tight(TIGHT)
}

#[test]
fn what_is_observed_has_its_value_no_spread_and_no_law() -> Result<(), Error> {
    let bias = Priors::new().marginals(&observed())?.bias();
    assert_eq!((bias.mean, bias.cov, bias.law()), (0.5, 0.0, None::<Beta>));

    let belief = Priors::new().marginals(&observed())?;
    assert_eq!((belief.rate().law(), belief.share().law()), (None::<Gamma>, None::<Dirichlet>));
    assert_eq!(belief.tight().law(), None::<Wishart>);
    assert_eq!((belief.tight().mean[[0, 1]], belief.tight().var.shape()), (0.25, &[2, 2][..]));
    assert_eq!(belief.share().var.to_vec(), [0.0; 3]);
    assert_eq!(belief.modes().tight, TIGHT);
    assert_eq!(belief.law::<Beta>("bias")?, None);
    assert_eq!(belief.law::<Gamma>("bias").unwrap_err().to_string(), "the law of `bias` is a `Beta`, not a `Gamma`");
    assert!(belief.moments("share").unwrap_err().to_string().contains("`entry_moments`"));
    assert_eq!(belief.entry_moments("tight")?.mean.to_vec(), TIGHT.concat());
    Ok(())
}

#[test]
fn a_matrix_is_nested_lists_in_states_and_json() -> Result<(), Box<dyn std::error::Error>> {
    let state = Priors::new().map(&observed())?.state;
    assert_eq!(state.tight, TIGHT);
    assert_eq!(PriorsEvidence::from(state.clone()), observed());
    let json = serde_json::to_value(&state)?;
    assert_eq!(json["tight"], serde_json::json!(TIGHT));
    assert_eq!(serde_json::from_value::<PriorsState>(json.clone())?, state);
    let mut flat = json;
    flat["tight"] = serde_json::json!(TIGHT.concat());
    assert!(serde_json::from_value::<PriorsState>(flat).is_err());

    let belief = serde_json::to_value(Priors::new().marginals(&observed())?)?;
    assert_eq!(belief["tight"], serde_json::json!({"mean": TIGHT, "var": [[0.0, 0.0], [0.0, 0.0]], "law": null}));
    Ok(())
}

#[test]
fn a_matrix_of_another_shape_is_refused() {
    let refusal = Priors::new().marginals(&observed().tight([[1.0; 3]; 3])).unwrap_err();
    assert_eq!(refusal.to_string(), "`tight` should have the shape [2, 2], not [3, 3]");
    assert!(Priors::new().marginals(&observed().tight([[1.0; 4]; 1])).is_err());
}

#[test]
fn in_plates_they_have_the_plates_as_their_first_axes() -> Result<(), Error> {
    let seen = Plated::evidence().mix([[0.5; 2]; 3]).tight([TIGHT; 3]).bias(vec![vec![0.5], vec![], vec![0.25, 0.75]]);
    let belief = Plated::new(PlatedSizes { k: 2 })?.marginals(&seen)?;
    assert_eq!((belief.mix().var.shape(), belief.tight().var.shape()), (&[3, 2][..], &[3, 2, 2][..]));
    assert_eq!(belief.bias().row(2).mean[1], 0.75);
    assert_eq!(belief.mix().law(), None::<Array1<Dirichlet>>);
    assert_eq!(belief.bias().law(), None::<Ragged<Array1<Beta>>>);
    let tight: Array3<f64> = belief.modes().tight;
    assert_eq!(tight[[2, 1, 0]], 0.25);
    Ok(())
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
}

#[test]
fn with_nothing_observed_each_law_is_its_prior() -> Result<(), Box<dyn std::error::Error>> {
    let belief = Priors::new().marginals(&Priors::evidence())?;
    assert_eq!(belief.bias().law(), Some(Beta { a: 2.0, b: 3.0 }));
    assert_eq!(belief.law("rate")?, Some(Gamma { shape: 2.0, rate: 4.0 }));
    assert_eq!(belief.share().law().unwrap().alpha.to_vec(), [1.0, 2.0, 5.0]);
    assert_near(belief.share().var[1], 0.25 * 0.75 / 9.0);
    assert_eq!(belief.tight().law(), Some(Priors::new().params().tight));
    // Var(X₀₁) = dof · (scale₀₁² + scale₀₀ · scale₁₁)
    assert_near(belief.tight().var[[0, 1]], 5.0 * (0.25 + 2.0));
    assert_near(belief.entry_moments("tight")?.var[1], 5.0 * (0.25 + 2.0));

    let json = serde_json::to_value(&belief)?;
    assert_eq!(json["bias"]["law"], serde_json::json!({"a": 2.0, "b": 3.0}));
    assert_eq!(json["tight"]["law"], serde_json::json!({"dof": 5.0, "scale": [[2.0, 0.5], [0.5, 1.0]]}));
    Ok(())
}

#[test]
fn laws_in_plates_are_arrays_unless_an_element_has_none() -> Result<(), Error> {
    let model = Plated::new(PlatedSizes { k: 2 })?;
    let belief = model.marginals(&Plated::evidence().row_lengths("n", [0, 2]))?;
    assert_eq!(belief.mix().law().unwrap()[1].alpha.to_vec(), [2.0; 2]);
    assert_eq!(belief.bias().law().unwrap().row(1)[1], Beta { a: 1.0, b: 3.0 });

    let belief = model.marginals(&Plated::evidence().bias(vec![vec![], vec![0.5, f64::NAN]]))?;
    assert_eq!((belief.bias().law(), belief.law::<Beta>("bias[1, 0]")?), (None, None));
    assert_eq!(belief.law("bias[1, 1]")?, Some(Beta { a: 1.0, b: 3.0 }));
    assert_eq!(belief, belief.clone());
    Ok(())
}

#[test]
fn draws_give_the_variance_of_each_entry_and_no_law() -> Result<(), Error> {
    let belief = Priors::new().marginals_with(LikelihoodWeighting::default(), &Priors::evidence())?;
    assert!((belief.share().var[1] / (0.25 * 0.75 / 9.0) - 1.0).abs() < 0.1);
    assert!((belief.tight().var[[0, 1]] / 11.25 - 1.0).abs() < 0.1);
    assert_eq!((belief.share().law(), belief.bias().law()), (None, None));
    Ok(())
}

/// Of the first share under an even mixture of Dirichlet(1, 3) and Dirichlet(3, 1).
const MIXED_VARIANCE: f64 = 0.25 * 0.75 / 5.0 + 0.25 * 0.25;

#[test]
fn a_mixture_has_moments_and_no_law() -> Result<(), Error> {
    let belief = Weather::new().marginals(&Weather::evidence().shape(2))?;
    assert_near(belief.share().var[[1, 0]], MIXED_VARIANCE);
    assert_eq!(belief.share().law(), None);
    let known = Weather::new().marginals(&Weather::evidence().stormy([false, true]))?;
    assert_eq!(known.share().law().unwrap()[1].alpha.to_vec(), [3.0, 1.0]);
    Ok(())
}

#[test]
fn a_filter_and_a_forecast_take_and_give_matrices() -> Result<(), Error> {
    let model = Weather::new();
    let now = model.filter().step(&Weather::step().tight(TIGHT))?;
    assert_eq!(now.tight().mean[[0, 1]], 0.25);
    assert_near(now.share().var[0], MIXED_VARIANCE);

    let ahead = model.forecast(&Weather::evidence().tight([TIGHT; 2]), 3)?;
    assert_near(ahead.share().var[[2, 1]], MIXED_VARIANCE);
    assert_near(ahead.tight().mean[[2, 1, 1]], 4.0);
    Ok(())
}

#[test]
fn the_answer_for_one_number_outlives_its_marginals() -> Result<(), Error> {
    let bias = Coin::new().marginals(&Coin::evidence().flip([true, true, false]))?.bias();
    assert_eq!(bias.law(), Some(Beta { a: 4.0, b: 4.0 }));
    assert_near(bias.mean, 0.5);
    Ok(())
}

#[test]
fn a_large_vocabulary_costs_nothing_until_its_gaps_are_asked_for() -> Result<(), Error> {
    const WORDS: usize = 100_000;
    let model = Words::new(WordsSizes { words: WORDS })?;
    // The marginals of these words would take 16 GB.
    let mut rows = vec![vec![Some(7); 10_000]; 2];
    let belief = model.marginals(&Words::evidence().word(&rows))?;
    assert_eq!(belief.topic().law().unwrap().alpha[7], 20_000.5);
    assert_eq!(belief.modes().word.row(1)[9_999], 7);
    assert_eq!(belief, belief.clone());

    rows[1][0] = None;
    let belief = model.marginals(&Words::evidence().word(&rows))?;
    assert!(format!("{belief:?}").contains("predicted when asked for, of 20000 values in 2 rows"), "{belief}");
    let belief = model.marginals(&Words::evidence().word(vec![vec![Some(7)], vec![None]]))?;
    assert_near(belief.word().row(1)[[0, 7]], 1.5 / (0.5 * WORDS as f64 + 1.0));
    assert_eq!(belief.probability("word[0, 0]", "7")?, 1.0);
    Ok(())
}
