//! Rates players from who beat whom, by expectation propagation.
//!
//! `cargo run --release --example ratings -- [FILE.csv [FIRST SECOND FIRST_SCORE SECOND_SCORE]]`. Players are numbered
//! from 0, and drawn games are left out. Without a file, a league is sampled.
//! Unless you name the columns, they are `first`, `second`, `first_score` and `second_score`.

#[path = "shared/cli.rs"]
mod cli;
#[path = "shared/plot.rs"]
mod plot;

use cli::{Columns, Result};
use gpm::prelude::*;
use gpm::rand::{RngExt, SeedableRng, rngs::StdRng};
use plot::{Plot, colour};

/// The standard deviation of the difference between two performances.
const NOISE: f64 = std::f64::consts::SQRT_2 * 25.0 / 6.0;

model! {
    struct League {
        size players;
        plate p in players { skill[p]: f64; skill[p] = Normal { mean: 25, cov: 625 / 9 }; }
        plate g {
            given first[g], second[g]: 0..players;
            /// Whether the first player won.
            won[g]: bool;
            won[g] = Probit { score: (skill[first[g]] - skill[second[g]]) / NOISE };
        }
    }
}

struct Games {
    first: Vec<usize>,
    second: Vec<usize>,
    won: Vec<bool>,
}

fn sampled() -> Result<Games> {
    const PLAYERS: usize = 40;
    let mut random = StdRng::seed_from_u64(1);
    let first: Vec<_> = (0..400).map(|_| random.random_range(0..PLAYERS)).collect();
    let second: Vec<_> = first.iter().map(|first| (first + random.random_range(1..PLAYERS)) % PLAYERS).collect();
    let league = League::new(LeagueSizes { players: PLAYERS })?;
    let truth = league.sample(&League::evidence(&first, &second), &mut random)?;
    Ok(Games { first, second, won: truth.won.to_vec() })
}

fn decided(columns: Columns) -> Result<Games> {
    let columns = columns.exactly(4)?;
    let (first, second) = (columns.positions(0)?, columns.positions(1)?);
    let leads = &columns.values.column(2) - &columns.values.column(3);
    let rows = || (0..leads.len()).filter(|&row| leads[row].abs() > 0.0);
    Ok(Games {
        first: rows().map(|row| first[row]).collect(),
        second: rows().map(|row| second[row]).collect(),
        won: rows().map(|row| leads[row] > 0.0).collect(),
    })
}

fn run() -> Result<()> {
    let Games { first, second, won } = Columns::from_arguments_or(&["first", "second", "first_score", "second_score"])?
        .map_or_else(sampled, decided)?;
    if won.is_empty() {
        return Err("no game was decided".into());
    }
    let players = cli::bound(first.iter().chain(&second));
    let seen = League::evidence(first, second).won(won);
    let belief = League::new(LeagueSizes { players })?.marginals_with(Ep::default(), &seen)?;
    println!("{}", belief.quality);

    let (means, deviations) = (belief.skill().mean, belief.skill().cov.sqrt());
    let mut ranking: Vec<_> = (0..players).collect();
    ranking.sort_by(|&a, &b| means[b].total_cmp(&means[a]));
    for &player in ranking.iter().take(5) {
        println!("  player {player:3}: {:.1} ± {:.1}", means[player], deviations[player]);
    }

    let mut plot = Plot::new("Ratings, from the best player down", "rank", "skill, ± 2 standard deviations");
    for (rank, player) in (1..).map(f64::from).zip(ranking) {
        let (mean, reach) = (means[player], 2.0 * deviations[player]);
        plot.line("", colour(5), [(rank, mean - reach), (rank, mean + reach)]);
        plot.dots("", colour(0), [(rank, mean)]);
    }
    plot.save("ratings")
}

fn main() -> std::process::ExitCode {
    cli::report(run())
}
