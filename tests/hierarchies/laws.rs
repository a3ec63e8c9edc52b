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
