//! A filter that is saved and loaded goes on as if nothing had happened.

use std::fs;

use gpm::prelude::*;
use gpm::rand::rngs::Xoshiro256PlusPlus;
use gpm::rand::{RngExt, SeedableRng};
use gpm::{Error, Evidence, Filter, Model};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

model! {
    /// A lag of two, a count, and a state outside the plate.
    struct Machine {
        worn: bool;
        worn = 0.3;
        plate t {
            busy[t]: bool;
            jobs[t]: u32;
            busy[0] = 0.5;
            busy[1] <- busy[0] = [0.0, 0.7];
            busy[t] <- busy[t - 1], busy[t - 2] = [[0.1, 0.4], [0.6, 0.9]];
            jobs[t] <- busy[t], worn = Poisson { rate: [[1, 2], [6, 4]] };
        }
    }

    /// A vague start, noise in one direction only, and a real outside the plate.
    struct Track {
        bias: f64;
        bias = Normal { mean: 0, cov: 2 };
        plate t {
            x[t]: [f64; 2];
            y[t]: f64;
            x[0] = Normal { mean: 0, cov: 1e12 };
            x[t] <- x[t - 1] = Normal { mean: 0, weights: [[1, 1], [0, 1]], cov: [[0, 0], [0, 0.1]] };
            y[t] <- x[t], bias = Normal { mean: 0, weights: [1, 0, 1], cov: 0.5 };
        }
    }

    struct Switching {
        plate t {
            fast[t]: bool;
            x[t], y[t]: f64;
            fast[0] = 0.5;
            fast[t] <- fast[t - 1] = [0.1, 0.8];
            x[0] = Normal { mean: 0, cov: 1 };
            x[t] <- x[t - 1], fast[t] = Normal { mean: [0, 1], weights: 0.9, cov: 0.3 };
            y[t] <- x[t] = Normal { mean: 0, weights: 1, cov: 0.5 };
        }
    }

    /// One coordinate is known exactly, and the variance of the other soon falls below every float.
    struct Fading {
        plate t {
            x[t]: [f64; 2];
            y[t]: f64;
            x[0] = Normal { mean: 1, cov: [1, 0] };
            x[t] <- x[t - 1] = Normal { mean: 0, weights: [[1e-60, 0], [0, 0.7]], cov: 0 };
            y[t] <- x[t] = Normal { mean: 0, weights: [1, 1], cov: 1 };
        }
    }

    /// The same with next to no noise, beside which no variance is negligible.
    struct Dwindling {
        plate t {
            x[t]: [f64; 3];
            y[t]: f64;
            x[0] = Normal { mean: 1, cov: [1, 0, 1] };
            x[t] <- x[t - 1] = Normal { mean: 0, weights: [1e-60, 0.7, 1], cov: [0, 0, 1e-70] };
            y[t] <- x[t] = Normal { mean: 0, weights: [1, 1, 1], cov: 1 };
        }
    }

    struct Level {
        size d;
        plate t {
            given push[t]: f64;
            x[t]: [f64; d];
            x[0] = Normal { mean: 0, cov: 4 };
            x[t] <- x[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
            y[t]: f64;
            y[t] <- x[t], push[t] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }

    /// No step reads another.
    struct Coins { plate t { heads[t]: bool; heads[t] = 0.4; } }

    struct Words {
        size n;
        plate t {
            given word[t]: Sparse<n>;
            tag[t]: 0..2;
            clique(tag[t], word[t]) = LogLinear { weights: [[1, 2], [3, 5]] };
            clique(tag[t], tag[t + 1]) = [[1, 0.5], [0.5, 1]];
        }
    }
}

fn words() -> Words {
    Words::new(WordsSizes { n: 2 }).unwrap()
}

/// Each model, with its steps as JSON.
fn streams() -> Vec<(Network, Value)> {
    let soft = json!({"likelihood": {"true": 3.0, "false": 0.5}});
    let readings = json!([{"y": 0.4}, {"y": 1.7}, {}, {"y": 2.1}, {"y": -0.3}, {"y": 0.9}]);
    let machine =
        json!([{"jobs": 2}, {"jobs": 5}, {"busy": soft}, {}, {"busy": {"do": true}}, {"jobs": 0}, {"jobs": 7}]);
    let track = json!([{"y": 0.4}, {"y": 1.7}, {"x": [null, 1.0]}, {}, {"x": [4.5, 1.25]}, {}, {"y": 7.0}, {"y": 8.5}]);
    let word = |index: usize| json!({"word": {"sparse": [[index, 0.5]]}});
    let sentence = json!([word(0), word(1), word(1)]);
    vec![
        (Machine::new().network().clone(), machine),
        (Machine::new().network().clone(), json!([{"worn": soft, "jobs": 2}, {"worn": soft}, {"jobs": 3}])),
        (Machine::new().network().clone(), json!([{"worn": true}, {"busy": false}, {"worn": true, "jobs": 3}])),
        (Track::new().network().clone(), track),
        (Track::new().network().clone(), json!([{"bias": 0.25}, {"y": 1.0}, {"bias": 0.25, "y": 2.0}])),
        (Switching::new().network().clone(), readings.clone()),
        (Fading::new().network().clone(), readings.clone()),
        (Dwindling::new().network().clone(), readings),
        (Coins::new().network().clone(), json!([{"heads": true}, {}, {"heads": false}])),
        (words().network().clone(), sentence),
    ]
}

fn steps_of(network: &Network, steps: &Value) -> Vec<Evidence> {
    steps.as_array().unwrap().iter().map(|step| network.deserialize_evidence(step).unwrap()).collect()
}

fn text_of<M: gpm::Sequence>(filter: &Filter<M>) -> String {
    let file = NamedTempFile::new().unwrap();
    filter.save(file.path()).unwrap();
    fs::read_to_string(file.path()).unwrap()
}

fn from_text<M: gpm::Sequence>(model: &M, text: &str) -> Result<Filter<M>, Error> {
    let file = NamedTempFile::new().unwrap();
    fs::write(file.path(), text).unwrap();
    Filter::load(model, file.path())
}

fn filter_after(network: &Network, steps: &[Evidence]) -> Filter<Network> {
    let mut filter = network.filter();
    for step in steps {
        filter.step(step).unwrap();
    }
    filter
}

/// Equal text is equal bits.
fn answer(filter: &mut Filter<Network>, step: &Evidence) -> String {
    let belief = filter.step(step).unwrap();
    format!("{} {:?} {:?}", serde_json::to_string(&belief).unwrap(), filter.ln_score(), filter.steps())
}

#[track_caller]
fn assert_refused<M: gpm::Sequence>(model: &M, text: &str, words: &str) {
    let error = from_text(model, text).unwrap_err();
    assert!(matches!(error, Error::File { .. }) && error.to_string().contains(words), "{error}");
}

#[test]
fn a_restart_before_every_step_changes_no_bit() {
    let mut files = String::new();
    for (network, steps) in streams() {
        let mut uninterrupted = network.filter();
        let mut text = text_of(&uninterrupted);
        for step in steps_of(&network, &steps) {
            let mut resumed = from_text(&network, &text).unwrap();
            assert_eq!(text_of(&resumed), text);
            assert_eq!(answer(&mut resumed, &step), answer(&mut uninterrupted, &step), "{text}");
            text = text_of(&resumed);
            assert_eq!(text, text_of(&uninterrupted));
            files += &text;
        }
    }
    for form in ["\"-inf\"", "\"plain\"", "\"stiff\"", "\"pivoted\"", "\"rounding\"", "\"variance\":[", "\"do\""] {
        assert!(files.contains(form), "no file has {form}");
    }
}

#[test]
fn the_file_states_the_kalman_posterior() {
    let level = Level::new(LevelSizes { d: 1 }).unwrap();
    let mut filter = level.filter();
    filter.step(&Level::step(0.5).y(3.0)).unwrap();
    // The prior N(0, 4) and a reading of 2.5 with variance 1 give N(2, 0.8).
    let file: Value = serde_json::from_str(&text_of(&filter)).unwrap();
    assert_eq!(file["coordinates"], json!([{"variable": "x", "step": 0, "coordinate": 0}]));
    let equation = &file["parts"][0]["equations"][0];
    assert!((equation["constant"].as_f64().unwrap() + 2.0).abs() < 1e-14);
    assert!((equation["variance"].as_f64().unwrap() - 0.8).abs() < 1e-14);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("level.json.gz");
    filter.save(&path).unwrap();
    assert_eq!(fs::read(&path).unwrap()[..2], [0x1f, 0x8b]);
    let forecast = Filter::load(&level, &path).unwrap().predict(&Level::step(1.0)).unwrap().y();
    assert!((forecast.mean - 3.0).abs() < 1e-14 && (forecast.cov - 2.8).abs() < 1e-14);
}

#[test]
fn a_gap_outside_the_plate_may_be_repeated() {
    let step = Track::step().bias(f64::NAN).y(1.0);
    let mut filter = Track::new().filter();
    filter.step(&step).unwrap();
    let mut resumed = from_text(&Track::new(), &text_of(&filter)).unwrap();
    assert_eq!(resumed.step(&step).unwrap().bias(), filter.step(&step).unwrap().bias());
    assert!(resumed.step(&Track::step().bias(1.0)).is_err());
}

/// Its states are in the order given. A state stays as it is with the chance `stay`.
fn loads(states: [&str; 3], stay: f64) -> Network {
    let chain: Vec<_> = (0..9).map(|entry| if entry % 4 == 0 { stay } else { (1.0 - stay) / 2.0 }).collect();
    let mut builder = Network::builder();
    builder.plate("t").variable("load[t]", states).real("heat[t]");
    builder.table("load[0]", &[], [1.0 / 3.0; 3]).table("load[t]", &["load[t - 1]"], chain);
    builder.conditional("heat[t]", &["load[t]"], states.map(|state| Normal::new(state.len() as f64, 1.0)));
    builder.build().unwrap()
}

#[test]
fn states_are_matched_by_name_and_new_values_apply_from_the_next_step() {
    let saved = loads(["low", "high", "medium"], 0.8);
    let steps = json!([{"heat": 3.2}, {"heat": 4.0, "load": {"likelihood": [1.0, 2.0, 5.0]}}]);
    let steps = steps_of(&saved, &steps);
    let mut filter = filter_after(&saved, &steps[..1]);
    let belief = filter.step(&steps[1]).unwrap();

    for stay in [0.8, 0.5] {
        let other = loads(["medium", "low", "high"], stay);
        let resumed = from_text(&other, &text_of(&filter)).unwrap();
        assert_eq!(resumed.ln_score(), filter.ln_score());
        let forecast = resumed.predict(&other.evidence([]).unwrap()).unwrap();
        for state in ["low", "high", "medium"] {
            let now = belief.probability("load", state).unwrap();
            let expected = stay * now + (1.0 - stay) / 2.0 * (1.0 - now);
            assert!((forecast.probability("load", state).unwrap() - expected).abs() < 1e-14);
        }
    }
}

#[test]
fn another_structure_is_refused_with_the_difference() {
    let saved = loads(["low", "high", "medium"], 0.8);
    let text = text_of(&saved.filter());
    assert_refused(&loads(["low", "high", "idle"], 0.8), &text, "idle");
    assert_refused(&Coins::new(), &text, "heads");
    assert_refused(&saved, &text.replace("\"version\":1", "\"version\":2"), "up to version 1");
    assert_refused(&saved, &fs::read_to_string("tests/fixtures/v2/model.json").unwrap(), "a gpm-model file");
    let narrow = text_of(&Level::new(LevelSizes { d: 1 }).unwrap().filter());
    assert_refused(&Level::new(LevelSizes { d: 2 }).unwrap(), &narrow, "size");

    let named = |strings: [&str; 2]| words().with_vocabulary("word", strings.into_iter().collect()).unwrap();
    let text = text_of(&named(["a", "b"]).filter());
    assert!(from_text(&named(["a", "b"]), &text).is_ok());
    assert_refused(&named(["b", "a"]), &text, "vocabulary of `word`");
}

#[test]
fn files_of_version_1_still_open() {
    for (stream, name, cut) in [(0, "machine", 3), (3, "track", 3), (5, "switching", 3), (6, "fading", 5)] {
        let (network, steps) = &streams()[stream];
        let steps = steps_of(network, steps);
        let path = format!("tests/fixtures/filter-v1/{name}.json");
        let mut resumed = Filter::load(network, path).unwrap();
        assert_eq!(resumed.steps(), cut);
        for step in &steps[cut..] {
            resumed.step(step).unwrap();
        }
        assert!((resumed.ln_score() - filter_after(network, &steps).ln_score()).abs() < 1e-9);
    }
}

#[test]
fn damage_is_named() {
    let text = fs::read_to_string("tests/fixtures/filter-v1/switching.json").unwrap();
    let cases = [
        ("/steps", json!(u64::MAX), "no stream has"),
        ("/steps", json!(7), "hidden state 1"),
        ("/ln_score", json!("NaN"), "not a number"),
        ("/recent", json!([]), "0 recent steps"),
        ("/recent/0", json!({"y": [1.0, 2.0]}), "one value"),
        ("/outside", json!({"y": 1.0}), "outside the plate"),
        ("/parts", json!([]), "0 parts"),
        ("/parts/0/ln_weights", json!([0.0]), "should be 2"),
        ("/parts/0/ln_weights/0", json!("NaN"), "ln of a probability"),
        ("/parts/0/ln_weights/0", json!(0.0), "add up to"),
        ("/parts/1/equations", json!([]), "part 2"),
        ("/parts/0/equations/0/solves", json!(1), "must be 1"),
        ("/parts/0/equations/0/variance", json!(-1.0), "negative"),
        ("/parts/0/equations/0/variance", json!([1.0, i64::MIN]), "out of range"),
        ("/parts/0/equations/0/constant", json!("NaN"), "finite number"),
    ];
    for (pointer, value, words) in cases {
        let mut file: Value = serde_json::from_str(&text).unwrap();
        *file.pointer_mut(pointer).unwrap() = value;
        assert_refused(&Switching::new(), &file.to_string(), words);
    }
    for length in (0..text.trim_end().len()).step_by(17) {
        assert_refused(&Switching::new(), &text[..length], "not a valid gpm-filter file");
    }
}

/// The JSON pointer of everything inside a value, but for the parts of the structure.
fn pointers(value: &Value, pointer: &str, all: &mut Vec<String>) {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(map) if pointer != "/structure" => map.iter().map(|(key, item)| (key.clone(), item)).collect(),
        _ => Vec::new(),
    };
    for (key, child) in children {
        all.push(format!("{pointer}/{key}"));
        pointers(child, &format!("{pointer}/{key}"), all);
    }
}

fn mutate(file: &mut Value, random: &mut Xoshiro256PlusPlus) {
    let odd = json!([
        0, 1, -1, 2, 0.5, 1e308, -1e308, 1e200, 1e150, 1e-300, 5e-324, u64::MAX, u64::MAX / 4, "NaN", "inf", "-inf", null,
        [], {}, [1.0, 1_i64 << 48], [1.0, -1_i64 << 48], [1e308, 511], [1.0, 3000], "plain", "pivoted", {"do": null},
    ]);
    let mut all = Vec::new();
    pointers(file, "", &mut all);
    let elsewhere = file.pointer(&all[random.random_range(0..all.len())]).unwrap().clone();
    let target = file.pointer_mut(&all[random.random_range(0..all.len())]).unwrap();
    match (random.random_range(0..6), target) {
        (0, Value::Array(items)) => _ = items.pop(),
        (1, Value::Array(items)) => items.extend(items.first().cloned()),
        (2, target) => *target = elsewhere,
        (_, target) => *target = odd[random.random_range(0..odd.as_array().unwrap().len())].clone(),
    }
}

#[test]
fn a_mutated_file_gives_an_error_or_numbers() {
    let mutations = std::env::var("GPM_MUTATIONS").map_or(300, |count| count.parse().unwrap());
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    let mut answers = 0;
    for (network, steps) in streams() {
        let steps = steps_of(&network, &steps);
        let texts: Vec<_> = (0..steps.len()).map(|cut| text_of(&filter_after(&network, &steps[..cut]))).collect();
        for _ in 0..mutations {
            let cut = random.random_range(0..steps.len());
            let mut file: Value = serde_json::from_str(&texts[cut]).unwrap();
            for _ in 0..random.random_range(1..3) {
                mutate(&mut file, random);
            }
            let Ok(mut filter) = from_text(&network, &file.to_string()) else { continue };
            for step in steps[cut..].iter().take(2) {
                let Ok(belief) = filter.step(step) else { break };
                // JSON has `null` for what is not finite. Only the variance of parts that are far apart may be infinite.
                let json = serde_json::to_string(&belief).unwrap().replace("\"cov\":null", "");
                assert!(!json.contains("null") && !belief.to_string().contains("NaN"), "{file}\n{belief}");
                assert!(!filter.ln_score().is_nan(), "{file}");
                answers += 1;
            }
        }
    }
    assert!(answers > mutations / 10);
}
