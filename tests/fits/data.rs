//! What a fit reads of its data.

use gpm::Dataset;
use gpm::prelude::*;
use tempfile::NamedTempFile;

use crate::support::{assert_all_close, assert_close, assert_fails_with, seeded};

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn table(text: &str) -> Dataset {
    Csv::new(file(text).path()).read().unwrap()
}

model! {
    struct Ward { flu, fever: bool; fever <- flu; }
    struct Clinic { flu: bool; heat: f64; heat <- flu; }
}

#[test]
fn a_misspelt_hidden_name_is_an_error() {
    let text = "flu,fever,bed\nyes,yes,a\nno,no,b\n";
    let misspelt = table(text).with_hidden(["flue"]);
    assert_fails_with(Ward::fit(&misspelt), &["`flue`", "`flu`"]);
    assert_fails_with(Ward::fit(&misspelt.with_hidden(["flue"])), &["`flue`"]);
    assert_fails_with(misspelt.evidence(&Ward::fit(&table(text)).unwrap().model), &["`flue`"]);
    assert_fails_with(Ward::fit(&table(text).with_hidden(["Flu"])), &["`Flu`"]);
    assert_fails_with(Ward::fit(&table("fever\nyes\nno\n").with_hidden(["flue"])), &["`flue`", "`flu`"]);

    let file = file(text);
    let csv = Csv::new(file.path()).hidden(["flue"]);
    assert_fails_with(Ward::fit(&csv), &["`flue`"]);
    assert_fails_with(Ward::fit(&csv.read().unwrap()), &["`flue`"]);
}

#[test]
fn a_column_that_the_model_lacks_may_be_hidden() {
    let file = file("flu,fever,bed\nyes,yes,a\nno,no,b\nno,no,c\nno,yes,d\n");
    let csv = Csv::new(file.path());
    for table in [csv.read().unwrap().with_hidden(["bed"]), csv.hidden(["bed"]).read().unwrap()] {
        assert_close(Ward::fit(&table).unwrap().model.params().flu[true], 0.25);
    }
}

#[test]
fn a_column_without_a_value_must_be_named_as_hidden() {
    let ward = Ward::fit(&table("flu,fever\nyes,yes\nno,no\n")).unwrap().model;
    let file = file("flu,fever\nNA,yes\n,no\nNA,no\n,no\n");
    let csv = Csv::new(file.path()).missing(["NA"]);
    let advice = ["the column `flu` has no value", "hidden"];
    assert_fails_with(Ward::fit(&csv), &advice);
    assert_fails_with(Ward::fit(&csv.read().unwrap()), &advice);
    assert_fails_with(Ward::fit(&csv.read_for(&ward).unwrap()), &advice);
    assert_fails_with(Network::builder().variables_of(&csv.read().unwrap(), ["flu"]).build(), &advice);

    let of_fever_alone = 0.25_f64.ln() + 3.0 * 0.75_f64.ln();
    let named = [Ward::fit(&csv.read().unwrap().with_hidden(["flu"])), Ward::fit(&csv.clone().hidden(["flu"]))];
    for fit in named {
        assert!((fit.unwrap().ln_likelihood - of_fever_alone).abs() < 1e-6);
    }
    // Rows to be classified have no labels yet.
    assert_eq!(csv.read_for(&ward).unwrap().evidence(&ward).unwrap()[0], Ward::evidence().fever(true));
}

#[test]
fn a_column_of_reals_or_of_rows_without_weight_has_no_value_either() {
    assert_fails_with(Clinic::fit(&Csv::new(file("flu,heat\nyes,\nno,\n").path())), &["the column `heat`"]);
    let weightless = file("flu,heat,fever,n\nyes,39.5,yes,0\n,37.5,no,2\n,36.5,no,1\n");
    let csv = Csv::new(weightless.path()).weights("n");
    assert_fails_with(Clinic::fit(&csv), &["the column `flu`"]);
    assert_fails_with(Ward::fit(&csv), &["the column `flu`"]);
}

#[test]
fn an_empty_column_is_only_gaps_if_other_data_has_its_values() {
    let labelled = table("flu,fever\nyes,yes\nno,no\n");
    let unlabelled = table("flu,fever\n,yes\n,yes\n");
    let together = Ward::fit(&(&unlabelled, &labelled)).unwrap();
    let updated = Ward::fit(&labelled).unwrap().update(&unlabelled).unwrap();
    for fit in [together, updated] {
        assert!((fit.model.params().flu[true] - 0.75).abs() < 1e-4);
    }
}

mod rising {
    gpm::model! {
        pub struct Oven {
            size d;
            setting: enum Setting { Low, High };
            heat: [f64; d];
            setting = [0.8, 0.2];
            heat <- setting = Normal { mean: { Low => 0, High => 100 }, cov: 1 };
        }
        pub struct Kiln {
            site: enum Site { North, South };
            site = [1, 0];
            plate t {
                stage[t]: enum Stage { Cold, Warm, Hot };
                heat[t]: f64;
                stage[t] <- site = { North => [0.7, 0.2, 0.1], South => [0, 0, 1] };
                heat[t] <- stage[t] = Normal { mean: [0, 50, 100], cov: 1 };
            }
        }
    }
}

mod falling {
    gpm::model! {
        pub struct Oven {
            size d;
            heat: [f64; d];
            setting: enum Setting { High, Low };
            heat <- setting;
        }
        pub struct Kiln {
            site: enum Site { South, North };
            plate t {
                stage[t]: enum Stage { Hot, Cold, Warm };
                heat[t]: f64;
                stage[t] <- site;
                heat[t] <- stage[t];
            }
        }
    }
}

mod same_name {
    gpm::model! {
        pub struct Oven {
            size d;
            setting: enum Setting { High, Low };
            heat: [f64; d];
            heat <- setting;
        }
    }
}

#[test]
fn draws_train_a_model_whose_states_are_in_another_order() {
    let oven = rising::Oven::new(rising::OvenSizes { d: 1 }).unwrap();
    let nothing = rising::Oven::evidence();
    let draws = oven.samples(400, &nothing, &mut seeded(1)).unwrap();
    let sizes = falling::OvenSizes { d: 1 };
    let fits = [
        falling::Oven::fit(sizes, &draws),
        falling::Oven::fit(sizes, &draws.to_dataset().unwrap()),
        falling::Oven::fit(sizes, &oven.samples_with(LikelihoodWeighting::default(), &nothing).unwrap()),
        falling::Oven::fit(sizes, &oven.samples_with(Gibbs::default(), &nothing).unwrap()),
    ];
    for fit in fits {
        let params = fit.unwrap().model.params();
        assert!((params.setting[falling::Setting::Low] - 0.8).abs() < 0.1);
        assert!((params.heat[0].mean[0] - 100.0).abs() < 0.6 && params.heat[1].mean[0].abs() < 0.3);
    }
}

#[test]
fn so_do_draws_of_a_plate() {
    let draws = rising::Kiln::new().samples(20, &rising::Kiln::evidence().shape(50), &mut seeded(2)).unwrap();
    let params = falling::Kiln::fit(&draws).unwrap().model.params();
    assert_close(params.site[falling::Site::North], 1.0);
    for (set, mean) in params.heat.iter().zip([100.0, 0.0, 50.0]) {
        assert!((set.mean[0] - mean).abs() < 0.6);
    }
}

#[test]
fn evidence_of_a_namesake_with_its_states_in_another_order_is_refused() {
    let rows = [(rising::Setting::Low, 0.0), (rising::Setting::High, 99.0), (rising::Setting::High, 101.0)];
    let rows = rows.map(|(setting, heat)| gpm::Evidence::from(rising::Oven::evidence().setting(setting).heat([heat])));
    let own = [0.0, 1.0].map(|heat| same_name::Oven::evidence().setting(same_name::Setting::Low).heat([heat]));
    let network = Network::from(same_name::Oven::fit(same_name::OvenSizes { d: 1 }, &own).unwrap().model);
    assert_fails_with(network.fit(&rows), &["another model called `Oven`", "Low, High"]);
}

#[test]
fn states_that_are_numbers_are_in_rising_order() {
    let table = table("grade;dose;code\n10;-1,5;10\n1;10,5;2\n2;2,5;x\n10;-20;2\n");
    assert_eq!(table.states("grade").unwrap(), ["1", "2", "10"]);
    assert_eq!(table.states("dose").unwrap(), ["-20", "-1,5", "2,5", "10,5"]);
    assert_eq!(table.states("code").unwrap(), ["10", "2", "x"]);
    let grades: Vec<_> = table.column("grade").unwrap().flatten().collect();
    assert_eq!(grades, ["10", "1", "2", "10"]);

    let mut builder = Network::builder();
    builder.variables_of(&table, ["grade"]).boolean("cause").table("cause", &[], [0.0, 1.0]);
    let network =
        builder.noisy_max("grade", [0.5, 0.5, 0.0], [("cause", [1.0, 0.0, 0.0, 0.8, 0.0, 0.2])]).build().unwrap();
    let belief = network.marginals(&network.evidence([]).unwrap()).unwrap();
    assert_all_close(&["1", "2", "10"].map(|grade| belief.probability("grade", grade).unwrap()), &[0.4, 0.4, 0.2]);
}

#[test]
fn a_noisy_max_does_not_take_the_alphabet_for_a_rank() {
    let table = table("flu,pain,ache\nno,none,no\nyes,severe,yes\nyes,mild,yes\n");
    let builder = || Network::builder().variables_of(&table, ["flu", "pain", "ache"]).unknown_table("flu", &[]).clone();
    let advice = ["`pain`", "`mild`, `none`", "`variable`"];
    let learned = builder().unknown_table("ache", &[]).unknown_noisy_max("pain", &["flu"]).build();
    assert_fails_with(learned, &advice);
    let rows = [("flu", [1.0, 0.0, 0.0, 0.2, 0.4, 0.4])];
    assert_fails_with(builder().unknown_table("ache", &[]).noisy_max("pain", [1.0, 0.0, 0.0], rows).build(), &advice);

    // `no` is below `yes`, and a parent needs no rank.
    assert!(builder().unknown_table("pain", &[]).unknown_noisy_max("ache", &["pain"]).build().is_ok());

    let mut ranked = Network::builder();
    ranked.variables_of(&table, ["flu"]).variable("pain", ["none", "mild", "severe"]);
    let ranked = ranked.unknown_table("flu", &[]).unknown_noisy_max("pain", &["flu"]).build().unwrap();
    let model = ranked.fit(&table).unwrap().model;
    let belief = model.marginals(&model.evidence([("flu", "yes")]).unwrap()).unwrap();
    assert!((belief.probability("pain", "severe").unwrap() - 0.5).abs() < 1e-4);
}

#[test]
fn rows_keep_their_weights_as_evidence() {
    let file = file("flu,fever,n\nyes,yes,9\nno,no,1\nno,yes,0\n");
    let table = Csv::new(file.path()).weights("n").read().unwrap();
    let ward = Ward::fit(&table).unwrap().model;
    let share = |fit: Result<gpm::Fit<Ward>, gpm::Error>| fit.unwrap().model.params().flu[true];

    let rows = table.evidence(&ward).unwrap();
    assert_eq!(rows.iter().map(|row| row.row_weight()).collect::<Vec<_>>(), [9.0, 1.0, 0.0]);
    assert_close(share(Ward::fit(&rows)), 0.9);
    assert_close(share(Ward::fit(&rows[..2])), 0.9);
    assert_close(share(Ward::fit(&rows.iter().map(|row| row.clone().fever(true)).collect::<Vec<_>>())), 0.9);
    assert_eq!(Dataset::from_rows(&ward, &rows).unwrap().weights(), table.weights());

    let by_name: Vec<gpm::Evidence> = rows.iter().cloned().map(Into::into).collect();
    assert_all_close(Network::from(&ward).fit(&by_name).unwrap().model.params().get("flu").unwrap(), &[0.1, 0.9]);

    // A weight that is paired with a row replaces its own, so none counts twice.
    let paired: Vec<_> = rows.into_iter().zip(table.weights().unwrap().iter().copied()).collect();
    assert_close(share(Ward::fit(&paired)), 0.9);
}

#[test]
fn so_do_rows_of_reals() {
    let file = file("flu,heat,n\nyes,39.5,3\nyes,38.5,1\nno,36.5,1\nno,37.5,1\n");
    let csv = Csv::new(file.path()).weights("n");
    let clinic = Clinic::fit(&csv).unwrap().model;
    let params = Clinic::fit(&csv.read_for(&clinic).unwrap().evidence(&clinic).unwrap()).unwrap().model.params();
    assert_close(params.flu[true], 4.0 / 6.0);
    assert_close(params.heat[1].mean[0], 39.25);
}
