//! Pools noisy estimates of one effect at several places, as in Rubin's study of coaching at eight schools.
//!
//! `cargo run --release --example schools -- [FILE.csv [SCORE STANDARD_ERROR]]`. Without a file, eight scores are sampled.
//! Unless you name the columns, they are `score` and `se`.

#[path = "shared/cli.rs"]
mod cli;
#[path = "shared/plot.rs"]
mod plot;

use cli::{Columns, Result};
use gpm::prelude::*;
use gpm::rand::{SeedableRng, rngs::StdRng};
use ndarray::{ArrayRef1, Axis, array, stack};
use plot::{GREY, Plot, colour};
use plotters::style::RGBColor;

model! {
    struct Schools {
        /// The effect of coaching at large, and the precision with which each school follows it.
        mu, tau: f64;
        mu = Normal { mean: 0, cov: 25 };
        tau = Gamma { shape: 1, rate: 10 };
        plate j {
            given se[j]: f64;
            effect[j], score[j]: f64;
            effect[j] = Normal { mean: mu, precision: tau };
            score[j] = Normal { mean: effect[j], cov: se[j].powi(2) };
        }
    }
}

fn sampled() -> Result<Columns> {
    let errors = array![4.0, 5.0, 6.0, 8.0, 10.0, 12.0, 15.0, 18.0];
    let truth = Schools::new().sample(&Schools::evidence(&errors).mu(5.0).tau(0.1), &mut StdRng::seed_from_u64(1))?;
    Ok(Columns { names: vec!["score".into(), "se".into()], values: stack![Axis(1), truth.score, errors] })
}

/// A bar of one standard deviation to each side, for each school.
fn bars(plot: &mut Plot, label: &str, colour: RGBColor, shift: f64, means: &ArrayRef1<f64>, vars: &ArrayRef1<f64>) {
    for ((school, mean), var) in plot::series(means.iter().copied()).into_iter().zip(vars) {
        let x = school + shift;
        plot.line(label, colour, [(x, mean - var.sqrt()), (x, mean + var.sqrt())]);
        plot.dots("", colour, [(x, mean)]);
    }
}

fn run() -> Result<()> {
    let Columns { values, .. } = Columns::from_arguments_or(&["score", "se"])?.map_or_else(sampled, Ok)?.exactly(2)?;
    let (scores, errors) = (values.column(0), values.column(1));
    let (schools, seen) = (Schools::new(), Schools::evidence(errors).score(scores));

    let drawn = schools.marginals_with(Gibbs::default(), &seen)?;
    let bounded = schools.marginals_with(Variational::default(), &seen)?;
    println!("{}\n{}", drawn.quality, bounded.quality);
    for (method, mu) in [("Gibbs", drawn.mu()), ("Variational", bounded.mu())] {
        println!("By {method}, the effect at large is {:.2} ± {:.2}", mu.mean, mu.cov.sqrt());
    }

    let mut plot = Plot::new("Each school borrows from the others", "school", "effect, ± 1 standard deviation");
    bars(&mut plot, "by itself", GREY, -0.2, &scores, &errors.pow2());
    bars(&mut plot, "Gibbs", colour(0), 0.0, &drawn.effect().mean, &drawn.effect().cov);
    bars(&mut plot, "Variational", colour(1), 0.2, &bounded.effect().mean, &bounded.effect().cov);
    plot.save("schools")
}

fn main() -> std::process::ExitCode {
    cli::report(run())
}
