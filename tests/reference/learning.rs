use gpm::prelude::*;
use gpm::{Dataset, Estimator};
use serde_json::Value;

use crate::data::{self, assert_close, names, number};

fn cases(kind: &str) -> Vec<(Dataset, Value)> {
    let read = |case: &Value| {
        (Csv::new(data::path("data/tables").join(case["file"].as_str().unwrap())).read().unwrap(), case.clone())
    };
    let cases: Vec<_> = data::reference("learning")[kind].as_object().unwrap().values().map(read).collect();
    assert_eq!(cases.len(), 2);
    cases
}

/// The case's structure, with uniform tables.
fn directed(table: &Dataset, case: &Value) -> Network {
    let (mut builder, card) = (Network::builder(), |name: &str| table.states(name).unwrap().len());
    builder.variables_of(table, table.variables());
    for (child, parents) in case["parents"].as_object().unwrap() {
        assert_eq!(table.states(child).unwrap(), names(&case["states"][child]));
        let entries = names(parents).into_iter().map(card).product::<usize>() * card(child);
        builder.table(child, &names(parents), vec![1.0 / card(child) as f64; entries]);
    }
    builder.build().unwrap()
}

#[track_caller]
fn assert_optimum(found: f64, expected: &Value) {
    assert!((found - number(expected)).abs() < 1e-4, "found {found}, expected {expected}");
}

#[test]
fn complete_data_gives_the_reference_tables_and_scores() {
    for (table, case) in cases("complete") {
        let network = directed(&table, &case);
        let fit = network.fit(&table).unwrap();
        assert_close(fit.ln_likelihood, number(&case["ln_likelihood"]), "ln likelihood");
        assert_close(fit.bic, number(&case["bic"]), "BIC");
        assert_eq!(fit.free_parameters, case["free_parameters"]);
        for (prior, key) in [(Prior::Constant(1.0), "k2"), (Prior::Bdeu(10.0), "bdeu_10")] {
            assert_close(
                network.learner().prior(prior).ln_marginal_likelihood(&table).unwrap().total,
                number(&case[key]),
                key,
            );
        }

        let (smoothed, mut empty_rows) = (network.learner().prior(Prior::Constant(1.0)).fit(&table).unwrap(), 0);
        for (params, key) in [(fit.model.params(), "mle"), (smoothed.model.params(), "dirichlet_1_mean")] {
            for (child, values) in params.iter() {
                let rows = case[key][child].as_array().unwrap();
                for (found, expected) in values.chunks(values.len() / rows.len()).zip(rows) {
                    empty_rows += usize::from(expected.is_null());
                    found
                        .iter()
                        .zip(expected.as_array().into_iter().flatten())
                        .for_each(|(&p, expected)| assert_close(p, number(expected), child));
                }
            }
        }
        assert_eq!(fit.unsupported.len(), empty_rows);
    }
}

#[test]
fn em_follows_the_reference_from_uniform_tables_and_does_better_by_default() {
    for (table, case) in cases("em") {
        let network = directed(&table, &case);
        let from_uniform = network.learner().plain_em().start(network.params()).fit(&table).unwrap();
        for (&found, expected) in from_uniform.trace.iter().zip(case["trace_from_uniform"].as_array().unwrap()) {
            assert_close(found, number(expected), "trace");
        }
        assert_optimum(from_uniform.ln_likelihood, &case["ln_likelihood"]);

        let fit = network.fit(&table).unwrap();
        assert_optimum(fit.ln_likelihood, &case["ln_likelihood_random_starts"][1]);
        assert!(fit.converged && fit.trace.windows(2).all(|pair| pair[1] >= pair[0] - 1e-9));
    }
}

#[test]
fn latent_classes_are_found_by_default() {
    for (table, case) in cases("latent_class") {
        let mut builder = Network::builder();
        builder
            .numbered("h", case["classes"].as_u64().unwrap() as usize)
            .unknown_table("h", &[])
            .variables_of(&table, names(&case["columns"]));
        names(&case["columns"]).into_iter().for_each(|column| _ = builder.unknown_table(column, &["h"]));
        let fit = builder.build().unwrap().fit(&table.with_hidden(["h"])).unwrap();
        assert_optimum(fit.ln_likelihood, &case["ln_likelihood"]);
        let mut shares = fit.model.params().get("h").unwrap().to_vec();
        shares.sort_by(f64::total_cmp);
        shares
            .iter()
            .zip(case["class_shares"].as_array().unwrap())
            .for_each(|(&share, expected)| assert_optimum(share, expected));
    }
}

#[test]
fn loopy_markov_networks_reach_the_maximum_exactly_and_within_a_percent_by_sampling() {
    for (table, case) in cases("undirected") {
        let mut builder = Network::builder();
        builder.variables_of(&table, table.variables());
        case["edges"].as_array().unwrap().iter().for_each(|edge| _ = builder.unknown_clique(&names(edge)));
        let (network, best) = (builder.build().unwrap(), number(&case["ln_likelihood"]));
        let fit = network.fit(&table).unwrap();
        assert_optimum(fit.ln_likelihood, &case["ln_likelihood"]);
        assert!(fit.converged);
        for method in [Cd::default().into(), Pcd::default().into(), Estimator::from(PseudoLikelihood)] {
            let fit = network.learner().method(method).fit(&table).unwrap();
            assert!((1.01 * best..=best + 1e-4).contains(&fit.ln_likelihood), "{method:?}: {}", fit.ln_likelihood);
        }
    }
}
