//! Every instruction set that this processor has gives the same bits. Other tests check the best one against enumeration.

use std::sync::atomic::Ordering;

use gpm::prelude::*;
use ndarray::Array2;

model! {
    struct Signs { size k; plate t { w[t]: 0..k; x[t]: [f64; 3]; w[t] <- w[t - 1]; x[t] <- w[t]; } }

    struct Image {
        size k;
        plate r, c {
            given pull[r, c]: f64;
            y[r, c]: 0..k;
            clique(y[r, c]) = energy |y| (y as f64 - pull[r, c]).abs();
            clique(y[r, c], y[r + 1, c]) as smooth = TruncatedLinear { weight: 0.4, cap: 2 };
            clique(y[r, c], y[r, c + 1]) as smooth;
        }
    }

    struct Layers {
        plate i in 20 { v[i]: bool; }
        plate j in 9 { h[j]: bool; }
        plate i, j { clique(v[i], h[j]) as w[i, j] ~ LogLinear(|v, h| [f64::from(v && h)]); }
    }
}

fn wave(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(row, column)| 1.0 + ((row * row + 7 * column) as f64).sin())
}

fn answers() -> Result<Vec<f64>, gpm::Error> {
    let mut all = Vec::new();
    for n in [3, 4, 5, 7, 9, 11, 13, 16, 35] {
        let (mut builder, weights) = (Network::builder(), wave(n, n * n));
        ["a", "b", "c", "d"].iter().for_each(|name| _ = builder.numbered(name, n));
        let weights = weights.as_slice().expect("it is in row order");
        let network = builder.clique(&["a", "b", "c"], weights).clique(&["d", "c", "b"], weights).build()?;
        let (mut solver, seen) = (network.solver()?, network.evidence([])?);
        all.extend(solver.marginals(&seen)?.get("a")?.iter().chain([&solver.map(&seen)?.ln_score]));
        all.extend(solver.marginals_many(&[seen]).remove(0)?.get("b")?);
    }
    for k in [4, 8, 11, 66] {
        let seen = [Signs::evidence().x(wave(300, 3))];
        let fit = Signs::learner(SignsSizes { k }).restarts(1).max_iterations(2).fit(&seen)?;
        all.extend([fit.ln_likelihood, fit.model.map(&seen[0])?.ln_score]);
    }
    for k in [2, 5] {
        let (model, seen) = (Image::new(ImageSizes { k })?, Image::evidence(wave(6, 70)));
        all.extend(model.marginals_with(LoopyBp::default(), &seen)?.y());
        all.push(model.map_with(Trws::default(), &seen)?.quality.lower_bound);
        let mut draws = Gibbs::default().without_blocks().burn_in(3).chain(&model, &seen)?;
        all.extend(draws.next().iter().flat_map(|state| &state.y).map(|&label| label as f64));
    }
    let rows: Vec<_> = wave(40, 20).outer_iter().map(|row| Layers::evidence().v(row.mapv(|own| own > 1.0))).collect();
    all.push(Layers::learner().method(Pcd::default()).max_iterations(3).fit(&rows)?.ln_likelihood);
    let mut table = gpm::Dataset::new();
    for (column, numbers) in wave(1500, 9).columns().into_iter().enumerate() {
        table = table.with_categories(&format!("c{column}"), numbers.iter().map(|number| (2.0 * number) as u32))?;
        table = table.with_reals(&format!("r{column}"), numbers.iter().map(|number| number.powi(column as i32)))?;
    }
    all.push(gpm::StructureSearch::hill_climbing().max_parents(2).run(&table)?.score);
    Ok(all)
}

#[test]
fn all_give_the_same_bits() {
    let on = |limit| {
        gpm::__private::INSTRUCTION_SET_LIMIT.store(limit, Ordering::Relaxed);
        answers().unwrap()
    };
    let all = [2, 1, 0].map(on);
    assert!(all.windows(2).all(|pair| pair[0] == pair[1]));
}
