//! Finds true labels from raters who disagree, and how good each rater is: the model of Dawid and Skene.
//!
//! `cargo run --release --example annotators -- [FILE.csv [ITEM RATER LABEL]]`. Items, raters and labels are numbered from
//! 0. Without a file, votes are sampled.
//! Unless you name the columns, they are `item`, `rater` and `label`.

#[path = "shared/cli.rs"]
mod cli;
#[path = "shared/plot.rs"]
mod plot;

use cli::{Columns, Result};
use gpm::prelude::*;
use gpm::rand::{SeedableRng, rngs::StdRng};
use ndarray::{Array2, Array3};
use plot::{GREY, Plot, colour};

/// Raters are expected to be right more often than not. Without that, the labels could be permuted.
fn favour(truth: usize, labels: usize) -> Vec<f64> {
    (0..labels).map(|label| if label == truth { 3.0 } else { 1.0 }).collect()
}

model! {
    struct Crowd {
        size items, raters, labels;
        share: [f64; labels];
        share = Dirichlet { alpha: 1 };
        plate i in items { truth[i]: 0..labels; truth[i] = share; }
        plate r in raters { plate c in labels {
            /// What a rater says of an item whose true label is `c`.
            says[r, c]: [f64; labels];
            says[r, c] = Dirichlet { alpha: favour(c, labels) };
        } }
        plate n {
            given item[n]: 0..items;
            given rater[n]: 0..raters;
            label[n]: 0..labels;
            label[n] = says[rater[n], truth[item[n]]];
        }
    }
}

struct Votes {
    item: Vec<usize>,
    rater: Vec<usize>,
    label: Vec<usize>,
    /// It is known only if the votes were sampled.
    truth: Option<Vec<usize>>,
}

/// Every rater labels every item, and they range from guessing to careful.
fn sampled() -> Result<Votes> {
    let care = [0.0, 0.1, 0.1, 0.2, 0.3, 0.7, 0.9];
    let (items, raters, labels) = (300, care.len(), 3);
    let chance = |(rater, truth, label)| (1.0 - care[rater]) / labels as f64 + care[rater] * f64::from(label == truth);
    let says = Array3::from_shape_fn((raters, labels, labels), chance);
    let (item, rater): (Vec<_>, Vec<_>) = (0..items * raters).map(|vote| (vote / raters, vote % raters)).unzip();
    let seen = Crowd::evidence(&item, &rater).share([0.5, 0.3, 0.2]).says(says);
    let drawn = Crowd::new(CrowdSizes { items, raters, labels })?.sample(&seen, &mut StdRng::seed_from_u64(1))?;
    Ok(Votes { item, rater, label: drawn.label.to_vec(), truth: Some(drawn.truth.to_vec()) })
}

fn cast(columns: Columns) -> Result<Votes> {
    let columns = columns.exactly(3)?;
    Ok(Votes { item: columns.positions(0)?, rater: columns.positions(1)?, label: columns.positions(2)?, truth: None })
}

fn run() -> Result<()> {
    let Votes { item, rater, label, truth } =
        Columns::from_arguments_or(&["item", "rater", "label"])?.map_or_else(sampled, cast)?;
    let (items, raters, labels) = (cli::bound(&item), cli::bound(&rater), cli::bound(&label));
    let mut tallies = Array2::<u32>::zeros((items, labels));
    item.iter().zip(&label).for_each(|(&item, &label)| tallies[[item, label]] += 1);
    let majority: Vec<_> =
        tallies.outer_iter().filter_map(|tally| (0..labels).max_by_key(|&label| tally[label])).collect();

    let crowd = Crowd::new(CrowdSizes { items, raters, labels })?;
    let belief = crowd.marginals_with(Variational::default(), &Crowd::evidence(item, rater).label(label))?;
    println!("{}", belief.quality);
    let found = belief.modes().truth.to_vec();
    let agreeing = |these: &[usize], those: &[usize]| these.iter().zip(those).filter(|(a, b)| a == b).count();
    println!("It agrees with the majority on {} of {items} items", agreeing(&found, &majority));
    if let Some(truth) = truth {
        println!("It is right on {}, and the majority on {}", agreeing(&found, &truth), agreeing(&majority, &truth));
    }

    let mut plot = Plot::new("How often each rater is right", "rater", "probability");
    let (says, guess) = (belief.says().mean, 1.0 / labels as f64);
    plot.line("a guess", GREY, [(0.0, guess), ((raters - 1) as f64, guess)]);
    for truth in 0..labels {
        let right = plot::series((0..raters).map(|rater| says[[rater, truth, truth]]));
        plot.dots(&format!("on items of label {truth}"), colour(truth), right);
    }
    plot.save("annotators")
}

fn main() -> std::process::ExitCode {
    cli::report(run())
}
