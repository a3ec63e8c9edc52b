//! Four ways to learn a Markov network. Only the first needs Z, but here Z is in reach, so all are scored exactly.

#[path = "shared/progress.rs"]
mod progress;

use gpm::Estimator;
use gpm::prelude::*;
use gpm::rand::{SeedableRng, rngs::StdRng};

fn disagree(a: bool, b: bool) -> [f64; 1] {
    [f64::from(a != b)]
}

model! {
    /// Two rows of three pixels.
    struct Patch {
        a, b, c, d, e, f: bool;

        clique(a, b) as across ~ LogLinear(disagree);
        clique(b, c) as across;
        clique(d, e) as across;
        clique(e, f) as across;
        clique(a, d) as down ~ LogLinear(disagree);
        clique(b, e) as down;
        clique(c, f) as down;
    }
}

fn main() -> Result<(), gpm::Error> {
    let weight = |weight| gpm::LogLinear { weights: vec![weight] };
    let truth = Patch::from_params(PatchParams { across: weight(1.2), down: weight(-0.5) })?;
    let rows = truth.samples(10_000, &Patch::evidence(), &mut StdRng::seed_from_u64(1))?;

    println!("{:<18} {:>7} {:>7} {:>14}", "", "across", "down", "ln likelihood");
    println!("{:<18} {:>7.3} {:>7.3}", "truth", 1.2, -0.5);
    let methods = [
        ("exact gradient", Estimator::Exact),
        ("CD-1", Cd::default().sweeps(1).into()),
        ("PCD", Pcd::default().into()),
        ("pseudo-likelihood", PseudoLikelihood.into()),
    ];
    for (name, method) in methods {
        let fit = Patch::learner().method(method).progress(progress::bar()).fit(&rows)?;
        let PatchParams { across, down } = fit.model.params();
        println!("{name:<18} {:>7.3} {:>7.3} {:>14.2}", across.weights[0], down.weights[0], fit.ln_likelihood);
    }
    Ok(())
}
