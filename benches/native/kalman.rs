//! A body that keeps its velocity, and whose position is read with noise, beside adskalman.

use adskalman::{KalmanFilterNoControl, ObservationModel, StateAndCovariance, TransitionModelLinearNoControl};
use gpm::prelude::*;
use nalgebra::{Const, SMatrix, SVector};

use crate::{STEPS, compare, noise};

const STEP_VARIANCE: f64 = 0.02;
const READING_VARIANCE: f64 = 0.3;
const GAP_SHARE: f64 = 0.2;

/// The state is the positions and then the velocities, and a step takes half a unit of time.
fn motion(states: usize, row: usize, column: usize) -> f64 {
    f64::from(column == row) + 0.5 * f64::from(column == row + states / 2)
}

/// The matrices of N states and M readings, each beside its transpose where the peer asks for that.
struct Matrices<const N: usize, const M: usize> {
    transition: [SMatrix<f64, N, N>; 2],
    step_noise: SMatrix<f64, N, N>,
    observation: (SMatrix<f64, M, N>, SMatrix<f64, N, M>),
    reading_noise: SMatrix<f64, M, M>,
}

impl<const N: usize, const M: usize> Matrices<N, M> {
    fn new() -> Self {
        let transition = SMatrix::from_fn(|row, column| motion(N, row, column));
        Self {
            transition: [transition, transition.transpose()],
            step_noise: SMatrix::identity() * STEP_VARIANCE,
            observation: (SMatrix::identity(), SMatrix::identity()),
            reading_noise: SMatrix::identity() * READING_VARIANCE,
        }
    }
}

/// Readings, with this share of them missing.
fn readings<const M: usize>(gap_share: f64) -> Vec<[f64; M]> {
    let (values, chances) = (noise(0, M * STEPS), noise(1, STEPS));
    let reading = |(&values, chance): (_, &f64)| if chance.abs() < gap_share { [f64::NAN; M] } else { values };
    values.as_chunks().0.iter().zip(&chances).map(reading).collect()
}

/// The same cases for each size.
macro_rules! cases {
    ($module:ident, $n:literal, $m:literal) => {
        mod $module {
            use super::*;

            model! {
                struct Tracker {
                    plate t {
                        w[t]: [f64; $n];
                        x[t]: [f64; $m];
                        w[0] = Normal { mean: 0, cov: 1 };
                        w[t] <- w[t - 1] = Normal { mean: 0, weights: transition(), cov: STEP_VARIANCE };
                        x[t] <- w[t] = Normal { mean: 0, weights: observation(), cov: READING_VARIANCE };
                    }
                }
            }

            fn transition() -> [[f64; $n]; $n] {
                std::array::from_fn(|row| std::array::from_fn(|column| motion($n, row, column)))
            }

            fn observation() -> [[f64; $n]; $m] {
                std::array::from_fn(|row| std::array::from_fn(|column| f64::from(row == column)))
            }

            impl TransitionModelLinearNoControl<f64, Const<$n>> for Matrices<$n, $m> {
                fn F(&self) -> &SMatrix<f64, $n, $n> {
                    &self.transition[0]
                }
                fn FT(&self) -> &SMatrix<f64, $n, $n> {
                    &self.transition[1]
                }
                fn Q(&self) -> &SMatrix<f64, $n, $n> {
                    &self.step_noise
                }
            }

            impl ObservationModel<f64, Const<$n>, Const<$m>> for Matrices<$n, $m> {
                fn H(&self) -> &SMatrix<f64, $m, $n> {
                    &self.observation.0
                }
                fn HT(&self) -> &SMatrix<f64, $n, $m> {
                    &self.observation.1
                }
                fn R(&self) -> &SMatrix<f64, $m, $m> {
                    &self.reading_noise
                }
            }

            pub fn run() {
                let name = |case: &str| format!("{case}/{}x{}", $n, $m);
                let (tracker, matrices) = (Tracker::new(), Matrices::<$n, $m>::new());
                let peer = KalmanFilterNoControl::new(&matrices, &matrices);
                // The peer moves its start by one step before the first reading, which is long forgotten where they are compared.
                let start = StateAndCovariance::new(SVector::zeros(), SMatrix::identity());
                for (case, gap_share) in [("kalman_step", 0.0), ("kalman_step_with_gaps", GAP_SHARE)] {
                    let x = readings::<$m>(gap_share);
                    let filter = || {
                        let mut filter = tracker.filter();
                        x.iter().fold(0.0, |_, &x| filter.step(&Tracker::step().x(x)).unwrap().w().mean[0])
                    };
                    let step = |belief, &x| peer.step(&belief, &SVector::from(x)).unwrap();
                    compare(&name(case), STEPS, filter, || x.iter().fold(start.clone(), step).state()[0]);
                }
                let x = readings::<$m>(GAP_SHARE);
                let vectors: Vec<_> = x.iter().map(|&x| SVector::from(x)).collect();
                compare(
                    &name("smoother_with_gaps"),
                    STEPS,
                    || tracker.marginals(&Tracker::evidence().x(&x)).unwrap().w().mean[[STEPS / 2, 0]],
                    || peer.smooth(&start, &vectors).unwrap()[STEPS / 2].state()[0],
                );
            }
        }
    };
}

cases!(line, 2, 1);
cases!(plane, 4, 2);
cases!(space, 6, 3);

pub fn run() {
    line::run();
    plane::run();
    space::run();
}
