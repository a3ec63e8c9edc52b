//! Times small calls beside what a Rust programmer would use instead: the crate adskalman, or a plain loop.
//!
//!     cargo bench -p gpm-native-bench
//!
//! Arguments pick the cases whose names contain them. Both sides must give the same answer before they are timed.

mod discrete;
mod kalman;
mod loops;

use std::hint::black_box;
use std::time::Instant;

use gpm::rand::rngs::Xoshiro256PlusPlus;
use gpm::rand::{RngExt, SeedableRng};

/// The operations in one timed pass.
const STEPS: usize = 20_000;
const PASSES: usize = 21;

/// Seeded numbers between -1 and 1.
fn noise(seed: u64, count: usize) -> Vec<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

fn seconds(pass: &mut impl FnMut() -> f64) -> f64 {
    let start = Instant::now();
    black_box(pass());
    start.elapsed().as_secs_f64()
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Prints the nanoseconds of one of the `operations` on each side. The sides take turns, so both meet the same machine.
fn compare(name: &str, operations: usize, mut ours: impl FnMut() -> f64, mut peer: impl FnMut() -> f64) {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    if !wanted.is_empty() && !wanted.iter().any(|word| name.contains(word)) {
        return;
    }
    let (answer, expected) = (ours(), peer());
    assert!((answer - expected).abs() <= 1e-8 * (1.0 + expected.abs()), "{name}: {answer} against {expected}");
    let (our_times, peer_times) = (0..PASSES).map(|_| (seconds(&mut ours), seconds(&mut peer))).unzip();
    let [ours, peer] = [our_times, peer_times].map(|times| median(times) * 1e9 / operations as f64);
    println!("{name:<28}{ours:>9.1}{peer:>9.1}{:>8.2}", peer / ours);
}

fn main() {
    println!("{:<28}{:>9}{:>9}{:>8}", "", "gpm, ns", "peer, ns", "ratio");
    kalman::run();
    discrete::run();
}
