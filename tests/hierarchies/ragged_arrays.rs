//! Ragged plates in setters, answers, states and text.

use gpm::ndarray::{Array1, array};
use gpm::prelude::*;
use gpm::{Error, Ragged};
use rand::SeedableRng;
use rand::rngs::StdRng;

model! {
    pub struct Notes {
        plate d { plate n per d {
            z[d, n], seen[d, n]: bool;
            z[d, n] = 0.25;
            seen[d, n] <- z[d, n] = |z| if z { 0.9 } else { 0.2 };
        } }
    }

    pub struct Tracks {
        plate d { plate n per d {
            x[d, n], y[d, n]: [f64; 2];
            x[d, n] = Normal { mean: 0, cov: 3 };
            y[d, n] <- x[d, n] = Normal { mean: 0, weights: 1, cov: 1 };
        } }
    }

    pub struct Books {
        plate d { plate s per d { plate w per s {
            x[d, s, w], y[d, s, w]: f64;
            x[d, s, w] = Normal { mean: 0, cov: 1 };
            y[d, s, w] <- x[d, s, w] = Normal { mean: 0, weights: 1, cov: 1 };
        } } }
    }

    pub struct Panels {
        plate a { plate d { plate n per d { plate c {
            x[a, d, n, c], y[a, d, n, c]: f64;
            x[a, d, n, c] = Normal { mean: 0, cov: 1 };
            y[a, d, n, c] <- x[a, d, n, c] = Normal { mean: 0, weights: 1, cov: 1 };
        } } } }
    }
}

/// Pr(z | seen), by Bayes' rule.
const IF_SEEN: f64 = 0.25 * 0.9 / (0.25 * 0.9 + 0.75 * 0.2);
const IF_UNSEEN: f64 = 0.25 * 0.1 / (0.25 * 0.1 + 0.75 * 0.8);

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
}

fn notes() -> NotesEvidence {
    Notes::evidence().seen(vec![vec![], vec![Some(true), None, Some(false)], vec![], vec![Some(true)]])
}

#[test]
fn a_row_of_marginals_is_the_usual_view_and_rows_may_be_empty_or_have_gaps() -> Result<(), Error> {
    let belief = Notes::new().marginals(&notes())?;
    assert!(belief.z().lengths().eq([0, 3, 0, 1]));
    let row = belief.z().row(1);
    assert_eq!(row.shape(), [3, 2]);
    assert_near(row[[0, 1]], IF_SEEN);
    assert_near(row[[1, 1]], 0.25);
    assert_near(row[[2, 1]], IF_UNSEEN);
    assert_eq!(belief.z().row(0).shape(), [0, 2]);
    assert_eq!(belief.z().flat().shape(), [4, 2]);
    assert!(belief.z().get(4).is_none());
    assert_eq!(belief.modes().z, vec![vec![], vec![true, false, false], vec![], vec![true]].into());
    Ok(())
}

#[test]
fn an_only_row_may_be_empty_and_so_may_the_list_of_rows() -> Result<(), Error> {
    for rows in [0, 1] {
        let belief = Notes::new().marginals(&Notes::evidence().seen(vec![Vec::<bool>::new(); rows]))?;
        assert_eq!((belief.z().len(), belief.ln_score()), (rows, 0.0));
        let tracks = Tracks::new().map(&Tracks::evidence().y(vec![Vec::<[f64; 2]>::new(); rows]))?.state;
        assert_eq!((tracks.x.len(), tracks.y.flat().shape()), (rows, &[0, 2][..]));
        let books = Books::new().marginals(&Books::evidence().y(vec![Vec::<Vec<f64>>::new(); rows]))?;
        assert_eq!(books.x().mean.len(), rows);
    }
    Ok(())
}

#[test]
fn names_count_from_the_start_of_a_row() -> Result<(), Error> {
    let belief = Notes::new().marginals(&notes())?;
    assert_near(belief.get("z[3, 0]")?[1], IF_SEEN);
    assert_near(belief.probability("z[1, 2]", "true")?, IF_UNSEEN);
    assert_eq!(belief.get("z[2, 0]").unwrap_err().to_string(), "`z[2]` has length 0, so there is no `z[2, 0]`");
    assert!(belief.get("z[3]").is_err() && belief.get("z").is_err() && belief.get("z[4, 0]").is_err());
    assert!(belief.to_string().contains("z[3, 0]"), "{belief}");
    assert_eq!(gpm::State::from(belief.modes()).index("z[3, 0]")?, 1);

    let sampled = Notes::new().marginals_with(Gibbs::default(), &notes())?;
    assert_eq!(sampled.quality.standard_errors("z[3, 0]")?, &sampled.quality.standard_errors("z")?[6..]);
    assert!(sampled.z().lengths().eq([0, 3, 0, 1]));
    Ok(())
}

#[test]
fn a_ragged_variable_takes_a_likelihood_or_an_intervention() -> Result<(), Error> {
    let weighed = Notes::evidence().z(Likelihood(vec![vec![], vec![[1.0, 3.0], [1.0, 1.0]]]));
    assert_near(Notes::new().marginals(&weighed)?.z().row(1)[[0, 1]], 0.5);
    let by_state = Notes::evidence().z(Likelihood(vec![vec![], vec![[(true, 3.0), (false, 1.0)]]]));
    assert_near(Notes::new().marginals(&by_state)?.z().row(1)[[0, 1]], 0.5);
    let set = Notes::evidence().seen(Do(vec![vec![], vec![true]]));
    assert_near(Notes::new().marginals(&set)?.z().row(1)[[0, 1]], 0.25);
    Ok(())
}

#[test]
fn elements_may_be_vectors_with_gaps() -> Result<(), Error> {
    let seen = Tracks::evidence().y(vec![vec![], vec![[4.0, f64::NAN]], vec![[0.0, 8.0], [-4.0, 4.0]]]);
    let belief = Tracks::new().marginals(&seen)?;
    let row = belief.x().row(2);
    assert_near(row.mean[[1, 0]], -3.0);
    assert_near(row.cov[[1, 0, 0]], 0.75);
    assert_near(belief.x().cov.row(1)[[0, 1, 1]], 3.0);
    assert_near(belief.moments("x[2, 0]")?.mean[1], 6.0);
    Ok(())
}

#[test]
fn the_rows_of_a_doubly_ragged_variable_are_ragged() -> Result<(), Error> {
    let values = vec![vec![vec![2.0], vec![]], vec![], vec![vec![], vec![4.0, 6.0], vec![8.0]]];
    let belief = Books::new().marginals(&Books::evidence().y(&values))?;
    assert!(belief.x().mean.row(2).lengths().eq([0, 2, 1]));
    assert_near(belief.x().row(2).row(1).mean[1], 3.0);
    assert_near(belief.moments("x[2, 2, 0]")?.mean[0], 4.0);
    let state = Books::new().map(&Books::evidence().y(&values))?.state;
    assert_eq!(state.y, values.clone().into());
    assert_eq!(format!("{:?}", state.y), format!("{values:?}"));
    assert!(format!("{state:?}").contains(&format!("y: {values:?}")));
    assert_eq!(Books::evidence().y(&state.y), Books::evidence().y(&values));
    assert_eq!(Books::evidence().y(belief.y().mean), Books::evidence().y(&values));
    Ok(())
}

#[test]
fn rectangular_plates_may_come_before_and_after() -> Result<(), Error> {
    let panel = |base: f64| vec![vec![[base, base + 2.0]], vec![], vec![[base + 4.0, base + 6.0], [base + 8.0, 0.0]]];
    let seen = Panels::evidence().y([panel(0.0), panel(100.0)]);
    let belief = Panels::new().marginals(&seen)?;
    assert_eq!(belief.x().mean.row(2).shape(), [2, 2, 2]);
    assert_near(belief.x().mean.row(2)[[1, 0, 1]], 53.0);
    assert_near(belief.moments("x[1, 2, 1, 0]")?.mean[0], 54.0);
    assert_eq!(Panels::evidence().y(belief.modes().y), seen);

    let other_rows = vec![vec![], vec![[0.0; 2]], vec![[0.0; 2]; 2]];
    let refusal = Panels::new().marginals(&Panels::evidence().y([panel(0.0), other_rows])).unwrap_err();
    assert!(refusal.to_string().contains("`y` should be lists nested as [a, d, n, c]"), "{refusal}");
    Ok(())
}

#[test]
fn lengths_alone_say_what_to_draw() -> Result<(), Error> {
    let rng = &mut StdRng::seed_from_u64(1);
    let drawn = Notes::new().sample(&Notes::evidence().row_lengths("n", [3, 0, 2]), rng)?;
    assert!(drawn.seen.lengths().eq([3, 0, 2]));
    assert_eq!(Notes::new().map(&drawn.clone().into())?.state, drawn);

    let refusal = Notes::new().marginals(&notes().row_lengths("d", [1])).unwrap_err();
    assert_eq!(refusal.to_string(), "there is no ragged plate `d`");
    assert!(Notes::new().marginals(&notes().row_lengths("n", [0, 3, 1, 0])).is_err());
    assert!(Notes::new().marginals(&Notes::evidence().row_lengths("n", [usize::MAX, 5])).is_err());
    Ok(())
}

#[test]
fn lists_of_the_wrong_depth_are_refused() {
    let flat = Notes::evidence().seen([true, false]).row_lengths("n", [1, 1]);
    assert!(Notes::new().marginals(&flat).unwrap_err().to_string().contains("nested as [d, n]"));
    assert!(Books::new().marginals(&Books::evidence().y(vec![vec![1.0], vec![2.0]])).is_err());
    assert!(Tracks::new().marginals(&Tracks::evidence().y(vec![vec![1.0, 2.0]])).is_err());
    assert!(Tracks::new().marginals(&Tracks::evidence().y(vec![vec![vec![1.0, 2.0], vec![1.0]]])).is_err());
}

#[test]
fn a_ragged_array_is_made_of_a_flat_one_and_lengths_that_add_up() -> Result<(), Error> {
    let ragged = Ragged::new(array![1, 2, 3], [2, 0, 1])?;
    assert_eq!(ragged, Ragged::<Array1<i32>>::from(vec![vec![1, 2], vec![], vec![3]]));
    assert_eq!(ragged.iter().map(|row| row.sum()).collect::<Vec<_>>(), [3, 0, 3]);
    assert!(Ragged::new(array![1, 2, 3], [2, 2]).is_err());
    assert!(Ragged::along(1, array![1, 2, 3], [3]).is_err());

    let partial = NotesPartialState { z: Some(vec![vec![true], vec![]].into()), ..Default::default() };
    assert_eq!(format!("{partial:?}"), "NotesPartialState { z: [[true], []] }");
    Ok(())
}

#[test]
fn a_network_takes_rows_by_name() -> Result<(), Error> {
    let network = Network::from(Notes::new());
    let seen = network.evidence([])?.with("seen", vec![vec![], vec![None, Some("true")]])?;
    assert_near(network.marginals(&seen)?.probability("z[1, 1]", "true")?, IF_SEEN);
    let network = Network::from(Tracks::new());
    assert!(network.evidence([])?.with("y", vec![vec!["true"]]).is_err());
    assert!(network.evidence([])?.with_row_lengths("m", [1]).is_err());
    Ok(())
}

#[test]
fn json_has_nested_lists() -> Result<(), Box<dyn std::error::Error>> {
    let json = serde_json::to_string(&notes())?;
    assert_eq!(json, r#"{"seen":[[],["true",null,"false"],[],["true"]]}"#);
    assert_eq!(Notes::evidence_from_json(&json)?, notes());
    for seen in [
        Notes::evidence().row_lengths("n", [2, 0]),
        Notes::evidence().z(Likelihood(vec![vec![], vec![[1.0, 3.0]]])),
        Notes::evidence().z(Do(vec![vec![], vec![true]])),
    ] {
        assert_eq!(Notes::evidence_from_json(&serde_json::to_string(&seen)?)?, seen);
    }

    for values in [vec![vec![], vec![[4.0, 8.0]]], vec![vec![]], vec![]] {
        let state = Tracks::new().map(&Tracks::evidence().y(values))?.state;
        assert_eq!(serde_json::from_str::<TracksState>(&serde_json::to_string(&state)?)?, state);
    }
    assert!(serde_json::from_str::<NotesState>(r#"{"z":[true],"seen":[true]}"#).is_err());
    assert!(serde_json::from_str::<NotesState>(r#"{"z":[[true],true],"seen":[[true],[true]]}"#).is_err());

    let belief = serde_json::to_value(Notes::new().marginals(&notes())?)?;
    assert_eq!(belief["z"][2], serde_json::json!([]));
    assert_near(belief["z"][3][0]["true"].as_f64().unwrap(), IF_SEEN);
    Ok(())
}
