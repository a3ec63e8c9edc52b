//! Saving, loading, building and printing models with indices, ragged plates, matrices and priors.

use std::path::Path;

use gpm::ndarray::array;
use gpm::prelude::*;
use gpm::{Beta, Error, Evidence, Experience, Model};

mod printed {
    include!("../fixtures/hierarchical_declarations.in");
}

model! {
    struct Survey {
        plate j in 3 { level[j]: f64; level[j] = Normal { mean: 0, cov: 4 }; }
        plate k in 2 { given region[k]: 0..3; }
        plate i {
            given town[i]: 0..2;
            y[i]: f64;
            y[i] <- level[region[town[i]]] = Normal { mean: 0, weights: 1, cov: 0.5 };
        }
        plate d { plate n per d {
            wet[d, n]: bool;
            wet[d, 0] = 0.5;
            wet[d, n] <- wet[d, n - 1] = [0.25, 0.75];
        } }
    }

    struct Priors {
        bias, rate, free: f64;
        share: [f64; 2];
        tight: [[f64; 2]; 2];
        won, lost: bool;
        bias = Beta { a: 2, b: 3 };
        rate = Gamma { shape: 2, rate: 4 };
        share = Dirichlet { alpha: [1, 2] };
        tight = Wishart { dof: 5, scale: 1 };
        free = Flat;
        won <- free = Logistic { score: 0.5, weights: 2 };
        lost = Probit { score: -1 };
    }

    struct Radon {
        size m;
        mu, within: f64;
        mu = Normal { mean: 0, cov: 100 };
        within = Gamma { shape: 1, rate: 0.1 };
        plate j in m { level[j]: f64; level[j] = Normal { mean: mu, cov: 1 }; }
        plate i { given county[i]: 0..m; y[i]: f64; y[i] = Normal { mean: level[county[i]], precision: within }; }
    }

    struct Intercepts {
        plate j in 2 { level[j]: f64; level[j] = Normal { mean: 0, cov: 4 }; }
        plate i { given county[i]: 0..2; y[i]: f64; y[i] = Normal { mean: 2.0 * level[county[i]], precision: 1 }; }
    }

    struct Books {
        plate d { plate s per d { plate w per s { long[d, s, w]: bool; long[d, s, w] = 0.25; } } }
    }

    struct Chains {
        plate d { plate n per d { wet[d, n]: bool; wet[d, 0] = 0.5; wet[d, n] <- wet[d, n - 1]; } }
    }

    struct Rectangle {
        plate d { plate n { wet[d, n]: bool; wet[d, 0] = 0.5; wet[d, n] <- wet[d, n - 1] = [0.25, 0.75]; } }
    }
}

const SURVEY: &str = r#"{"region": [2, 0], "town": [0, 0], "y": [1.0, 3.0], "wet": [[true, false], [], [false]]}"#;
const PRIORS: &str =
    r#"{"bias": 0.5, "rate": 1, "free": 0.25, "share": [0.5, 0.5], "tight": [[1, 0], [0, 1]], "won": true}"#;

fn ln_evidence(network: &Network, json: &str) -> f64 {
    let seen: Evidence = network.evidence_from_json(json).unwrap();
    network.marginals(&seen).unwrap().ln_score()
}

/// The two `y`s are jointly normal, with the variances 4.5 and the covariance 4.
fn ln_evidence_of_survey() -> f64 {
    let determinant = 4.5 * 4.5 - 16.0_f64;
    let square = (4.5 * 1.0 - 2.0 * 4.0 * 3.0 + 4.5 * 9.0) / determinant;
    -0.5 * (square + determinant.ln()) - std::f64::consts::TAU.ln() + (0.5_f64 * 0.25 * 0.5).ln()
}

#[track_caller]
fn assert_is_survey(network: &Network) {
    assert!((ln_evidence(network, SURVEY) - ln_evidence_of_survey()).abs() < 1e-12);
}

fn version(path: &Path) -> u64 {
    let file: serde_json::Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    file["version"].as_u64().unwrap()
}

fn chains() -> [ChainsEvidence; 2] {
    let rows = [vec![vec![true, true, false], vec![]], vec![vec![false], vec![false, true, true], vec![false, false]]];
    rows.map(|rows| Chains::evidence().wet(rows))
}

#[test]
fn only_a_hierarchy_is_saved_as_version_4_and_it_opens_without_its_declaration() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    Survey::new().save(&path)?;
    assert_eq!(version(&path), 4);
    assert_is_survey(Survey::load(&path)?.network());
    assert_is_survey(&Network::load(&path)?);

    Priors::new().save(&path)?;
    assert_eq!(version(&path), 4);
    assert_eq!(Priors::load(&path)?.params(), Priors::new().params());
    assert_eq!(ln_evidence(&Network::load(&path)?, PRIORS), ln_evidence(Priors::new().network(), PRIORS));

    Rectangle::new().save(&path)?;
    assert_eq!(version(&path), 2);
    Ok(())
}

#[test]
fn files_of_the_first_hierarchies_keep_opening() -> Result<(), Error> {
    assert_is_survey(Survey::load("tests/fixtures/v4/survey.json")?.network());
    assert_is_survey(&Network::load("tests/fixtures/v4/survey.json")?);
    assert_eq!(Priors::load("tests/fixtures/v4/priors.json")?.params(), Priors::new().params());

    let fit = Chains::fit(&chains())?;
    let experience = Experience::load(&fit.model, "tests/fixtures/v3/experience.json")?;
    assert_eq!(Chains::fit(&experience)?.model.params(), fit.model.params());
    Ok(())
}

#[test]
fn a_ragged_model_and_a_rectangular_one_refuse_each_other_s_files() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let fit = Chains::fit(&chains())?;
    fit.model.save(&path)?;
    assert!(Rectangle::load(&path).unwrap_err().to_string().contains("ragged plate"));
    Rectangle::new().save(&path)?;
    assert!(Chains::load(&path).unwrap_err().to_string().contains("ragged plate"));

    fit.experience.save(&path)?;
    assert_eq!(version(&path), 3);
    assert!(Experience::load(&Rectangle::new(), &path).is_err());
    assert!(Rectangle::fit(&fit.experience).is_err());
    Ok(())
}

#[test]
fn a_damaged_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let clean = std::fs::read_to_string("tests/fixtures/v4/survey.json").unwrap();
    let deep = format!("level[{}0{}]", "region[".repeat(10_000), "]".repeat(10_000));
    let slips = [
        ("level[region[town[i]]]", "level[town[i]]"),
        ("level[region[town[i]]]", "level[y[i]]"),
        ("level[region[town[i]]]", "level[region[town[i]]"),
        ("level[region[town[i]]]", "level[0]"),
        ("level[region[town[i]]]", &deep),
        (r#""town[i]","region"#, r#""region"#),
        (r#""selectors":2"#, r#""selectors":3"#),
        (r#"["j",3,false]"#, r#"["j",null,false]"#),
        (r#"["n","d"]"#, r#"["d","n"]"#),
        (r#"["n","d"]"#, r#"["n","i"]"#),
        (r#"["n","d"]"#, r#"["m","d"]"#),
        (r#"["n",null,false]"#, r#"["n",4,false]"#),
        (r#"["n",null,false]"#, r#"["n",null,true]"#),
        (r#""version":4"#, r#""version":5"#),
    ];
    for (from, to) in slips {
        assert!(clean.contains(from), "{from}");
        std::fs::write(&path, clean.replace(from, to)).unwrap();
        assert!(Network::load(&path).is_err() && Survey::load(&path).is_err(), "{from} as {to}");
    }
}

#[test]
fn the_builder_takes_indices_and_ragged_plates() -> Result<(), Error> {
    let mut builder = Network::builder();
    builder.bounded_plate("j", 3).bounded_plate("k", 2).plate("i").plate("d").ragged_plate("n", "d");
    builder.real("level[j]").given_numbered("region[k]", 3).given_numbered("town[i]", 2).real("y[i]");
    builder.conditional("level[j]", &[], [Normal::new(0.0, 4.0)]);
    builder.boolean("wet[d, n]").table("wet[d, 0]", &[], [0.5, 0.5]);
    builder.table("wet[d, n]", &["wet[d, n - 1]"], [0.75, 0.25, 0.25, 0.75]);
    let noise = Normal { weights: array![[1.0]], ..Normal::new(0.0, 0.5) };
    assert_is_survey(&builder.clone().conditional("y[i]", &["level[region[town[i]]]"], [noise.clone()]).build()?);

    let refusal = |child, parent| builder.clone().conditional(child, &[parent], [noise.clone()]).build().unwrap_err();
    assert!(refusal("y[i]", "level[town[i]]").to_string().contains("a numbered state for each position"));
    assert!(refusal("level[region[k]]", "y[0]").to_string().contains("an index of the child"));
    assert!(builder.clone().boolean("odd[n]").build().unwrap_err().to_string().contains("right after `d`"));
    assert!(builder.wrap("n").build().is_err());

    let coin = Network::builder().real("bias").conditional("bias", &[], [Beta { a: 2.0, b: 3.0 }]).build()?;
    assert_eq!(coin.marginals(&coin.evidence([])?)?.law("bias")?, Some(Beta { a: 2.0, b: 3.0 }));
    Ok(())
}

#[test]
fn printed_hierarchies_are_the_same_models() -> Result<(), Error> {
    let networks: [(_, Network); 3] =
        [("Survey", Survey::new().into()), ("Priors", Priors::new().into()), ("Books", Books::new().into())];
    let text = networks.iter().map(|(name, network)| network.to_declaration(name)).collect::<Result<String, _>>()?;
    assert_eq!(text, include_str!("../fixtures/hierarchical_declarations.in").replace("\r\n", "\n"));
    assert_is_survey(printed::Survey::new().network());
    assert_eq!(ln_evidence(printed::Priors::new().network(), PRIORS), ln_evidence(Priors::new().network(), PRIORS));
    assert_eq!(ln_evidence(printed::Books::new().network(), r#"{"long": [[[true], []], []]}"#), 0.25_f64.ln());
    Ok(())
}

#[test]
fn a_mention_needs_its_declaration_unless_it_is_affine() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let radon = Radon::new(RadonSizes { m: 2 })?;
    radon.save(&path)?;
    let json = r#"{"county": [1, 1], "y": [1.0, 3.0], "within": 2}"#;
    assert_eq!(ln_evidence(Radon::load(&path)?.network(), json), ln_evidence(radon.network(), json));
    assert!(Network::load(&path).unwrap_err().to_string().contains("only `Radon::load`"));
    assert!(radon.network().to_declaration("Radon").unwrap_err().to_string().contains("runs code"));

    Intercepts::new().save(&path)?;
    let ln_density = -0.5 * (9.0 / 17.0 + (std::f64::consts::TAU * 17.0).ln());
    assert!((ln_evidence(&Network::load(&path)?, r#"{"county": [1], "y": [3.0]}"#) - ln_density).abs() < 1e-12);
    Ok(())
}
