//! Tables as data for models with indices, ragged plates and matrices.

use gpm::prelude::*;
use gpm::{Dataset, Error};
use rand::SeedableRng;
use rand::rngs::StdRng;

model! {
    struct Homes {
        plate j in 3 { given soil[j]: f64; level[j]: f64; level[j] <- soil[j] = Normal { mean: 0, weights: 1, cov: 4 }; }
        plate i { given county[i]: 0..3; y[i]: f64; y[i] <- level[county[i]] = Normal { mean: 0, weights: 1, cov: 1 }; }
    }

    struct Raters {
        plate i in 2 { truth[i]: bool; truth[i] = 0.5; }
        plate n { given item[n]: 0..2; label[n]: bool; label[n] <- truth[item[n]]; }
    }

    struct Diaries {
        plate d {
            rainy[d]: bool;
            rainy[d] = 0.5;
            plate n per d { wet[d, n]: bool; wet[d, n] <- rainy[d] = [0.25, 0.75]; }
        }
    }

    struct Chains {
        plate d { plate n per d { wet[d, n]: bool; wet[d, 0] = 0.5; wet[d, n] <- wet[d, n - 1]; } }
    }

    struct Scatters {
        plate i { tight[i]: [[f64; 2]; 2]; tight[i] = Wishart { dof: 4, scale: 1 }; }
    }
}

fn homes(soil: [f64; 4]) -> Result<Dataset, Error> {
    let table = Dataset::new().with_categories("county", ["Pine", "Anoka", "Pine", "Cook"])?;
    Ok(table.with_reals("soil", soil)?.with_reals("y", [1.0, 2.0, f64::NAN, 4.0])?.with_hidden(["level"]))
}

#[test]
fn a_column_is_an_index_and_places_what_is_constant_within_its_groups() -> Result<(), Error> {
    let table = homes([0.5, 0.1, 0.5, 0.3])?;
    let expected = Homes::evidence([0.1, 0.3, 0.5], [2, 0, 2, 1]).y([1.0, 2.0, f64::NAN, 4.0]);
    assert_eq!(table.clone().numbered("county")?.as_plate()?.evidence(&Homes::new())?, [expected]);

    let refusal = |table: Dataset| table.evidence(&Homes::new()).unwrap_err().to_string();
    assert!(refusal(table.clone()).contains("`as_plate`"));
    assert!(refusal(table.as_plate()?).contains("Pine"));
    let varying = homes([0.5, 0.1, 0.6, 0.3])?.numbered("county")?.as_plate()?;
    assert_eq!(refusal(varying), "`soil` must be constant within each `county`, but one has both `0.5` and `0.6`");
    let lacking = table.with_counts("county", [2, 0, 2, 0])?.with_reals("soil", [1.0; 4])?.as_plate()?;
    assert!(refusal(lacking).contains("some `county` has no row"));
    Ok(())
}

#[test]
fn a_file_with_a_column_of_indices_is_fitted() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("labels.csv");
    std::fs::write(&path, "item,truth,label\n1,1,1\n0,0,0\n1,1,1\n0,0,1\n1,1,0\n1,,1\n").unwrap();
    assert!(Raters::fit(&Csv::new(&path)).unwrap_err().to_string().contains("`as_plate`"));
    let fit = Raters::learner().prior(Prior::Constant(0.0)).fit(&Csv::new(&path).read()?.as_plate()?)?;
    assert!((fit.model.params().label[(true, true)] - 0.75).abs() < 1e-12);
    assert!((fit.model.params().label[(false, true)] - 0.5).abs() < 1e-12);
    Ok(())
}

#[test]
fn groups_of_rows_are_the_rows_of_a_ragged_plate() -> Result<(), Error> {
    let table = Dataset::new()
        .with_counts("diary", [7, 3, 7, 7])?
        .with_categories("rainy", [Some(true), Some(false), None, Some(true)])?
        .with_categories("wet", [Some(true), Some(true), None, Some(false)])?;
    let expected =
        Diaries::evidence().rainy([false, true]).wet(vec![vec![Some(true)], vec![Some(true), None, Some(false)]]);
    let ragged = table.as_ragged("diary")?;
    assert_eq!(ragged.evidence(&Diaries::new())?, [expected]);
    let only_lengths = Diaries::evidence().rainy([false, true]).row_lengths("n", [1, 3]);
    assert_eq!(ragged.clone().with_hidden(["wet"]).evidence(&Diaries::new())?, [only_lengths]);
    assert_eq!(ragged.to_long()?.len(), 4);
    assert!(table.as_plate()?.evidence(&Diaries::new()).unwrap_err().to_string().contains("`as_ragged`"));
    Ok(())
}

#[test]
fn ragged_cases_of_one_total_length_are_not_learned_as_rectangles() -> Result<(), Error> {
    let rows = [vec![vec![true, true, false], vec![true]], vec![vec![true], vec![false, false, true]]];
    let cases: Vec<_> = (0..100).map(|case| Chains::evidence().wet(&rows[case % 2])).collect();
    let fit = Chains::learner().prior(Prior::Constant(0.0)).fit(&cases)?;
    assert!((fit.model.params().wet[(true, true)] - 0.5).abs() < 1e-12);
    assert!((fit.model.params().wet[(false, true)] - 0.5).abs() < 1e-12);
    assert_eq!(Dataset::from_rows(&fit.model, &cases)?.evidence(&fit.model)?, cases);
    Ok(())
}

#[test]
fn draws_keep_their_rows_in_a_table() -> Result<(), Error> {
    let seen = Diaries::evidence().row_lengths("n", [0, 2, 1]);
    let table = Diaries::new().samples(10, &seen, &mut StdRng::seed_from_u64(1))?.to_dataset()?;
    assert_eq!(table.states_in("wet", 0)?.len(), 3);
    let drawn = &table.evidence(&Diaries::new())?[0];
    assert!(Diaries::new().marginals(drawn)?.wet().lengths().eq([0, 2, 1]));
    Ok(())
}

#[test]
fn a_matrix_takes_a_vector_of_columns() -> Result<(), Error> {
    let mut table = Dataset::new();
    for (name, entries) in [("a", [2.0, 3.0]), ("b", [0.5, 0.0]), ("c", [0.5, 0.0]), ("d", [1.0, 4.0])] {
        table = table.with_reals(name, entries)?;
    }
    let seen = &table.with_vector("tight", ["a", "b", "c", "d"])?.as_plate()?.evidence(&Scatters::new())?[0];
    let state = Scatters::new().map(seen)?.state;
    assert_eq!(state.tight, ndarray::array![[[2.0, 0.5], [0.5, 1.0]], [[3.0, 0.0], [0.0, 4.0]]]);
    let table = Dataset::from_rows(&Scatters::new(), &[state])?;
    assert_eq!(table.reals_in("tight", 0)?, [2.0, 0.5, 0.5, 1.0, 3.0, 0.0, 0.0, 4.0]);
    assert!(table.to_string().contains("matrices of 2 x 2"), "{table}");
    Ok(())
}
