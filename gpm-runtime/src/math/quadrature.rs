//! Adaptive Gauss-Kronrod quadrature.
//!
//! Each panel is summed by the Kronrod rule of 15 points and by the Gauss rule of 7 among them. The panel where those differ
//! most is halved, until they agree (Piessens and others, 1983, *QUADPACK*).

/// The nodes from 1 down to 0. Every second one is a Gauss node.
const NODES: [f64; 8] = [
    0.991_455_371_120_812_6,
    0.949_107_912_342_758_5,
    0.864_864_423_359_769_1,
    0.741_531_185_599_394_4,
    0.586_087_235_467_691_1,
    0.405_845_151_377_397_2,
    0.207_784_955_007_898_5,
    0.0,
];
const KRONROD: [f64; 8] = [
    0.022_935_322_010_529_22,
    0.063_092_092_629_978_55,
    0.104_790_010_322_250_2,
    0.140_653_259_715_525_9,
    0.169_004_726_639_267_9,
    0.190_350_578_064_785_4,
    0.204_432_940_075_298_9,
    0.209_482_141_084_727_8,
];
const GAUSS: [f64; 8] = [
    0.0,
    0.129_484_966_168_869_7,
    0.0,
    0.279_705_391_489_276_7,
    0.0,
    0.381_830_050_505_118_9,
    0.0,
    0.417_959_183_673_469_4,
];

/// The share of ∫ |f| by which the two rules may differ on one panel. On a smooth one, Kronrod's is then right to rounding.
const TOLERANCE: f64 = 1e-11;
/// An integrand whose own rounding is above the tolerance would be halved for ever.
const MOST_HALVINGS: usize = 100;

struct Subinterval<const N: usize> {
    start: f64,
    end: f64,
    integrals: [f64; N],
    errors: [f64; N],
}

impl<const N: usize> Subinterval<N> {
    fn new(start: f64, end: f64, integrand: &mut impl FnMut(f64) -> [f64; N]) -> Self {
        let radius = 0.5 * (end - start);
        let mut integrals = [0.0; N];
        let mut errors = [0.0; N];
        for point in 0..15 {
            let node = point / 2;
            let side = if point % 2 == 0 { 1.0 } else { -1.0 };
            let values = integrand(start + radius * (1.0 + side * NODES[node]));
            for k in 0..N {
                integrals[k] += radius * KRONROD[node] * values[k];
                errors[k] += radius * (KRONROD[node] - GAUSS[node]) * values[k];
            }
        }
        Self { start, end, integrals, errors }
    }
}

/// Integrates several functions at once, from the first break to the last. The breaks must rise, and lie close enough to each
/// narrow peak for a node to see it.
pub fn integrate<const N: usize>(breaks: &[f64], mut integrand: impl FnMut(f64) -> [f64; N]) -> [f64; N] {
    let mut panels: Vec<_> = breaks.windows(2).map(|pair| Subinterval::new(pair[0], pair[1], &mut integrand)).collect();
    for _ in 0..MOST_HALVINGS {
        let sizes: [f64; N] = std::array::from_fn(|k| panels.iter().map(|panel| panel.integrals[k].abs()).sum());
        let error = |panel: &Subinterval<N>| (0..N).map(|k| panel.errors[k].abs() / sizes[k]).fold(0.0, f64::max);
        let worst = panels.iter().map(error).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((worst, _)) = worst.filter(|&(_, error)| error > TOLERANCE) else { break };
        let Subinterval { start, end, .. } = panels[worst];
        let middle = 0.5 * (start + end);
        panels[worst] = Subinterval::new(start, middle, &mut integrand);
        panels.push(Subinterval::new(middle, end, &mut integrand));
    }
    std::array::from_fn(|k| panels.iter().map(|panel| panel.integrals[k]).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_power_and_a_kink_have_their_integrals() {
        let [power, kink] = integrate(&[0.0, 1.0], |x| [x.powi(21), (x - 0.3).abs()]);
        assert!((power - 1.0 / 22.0).abs() < 1e-15 && (kink - 0.29).abs() < 1e-11);
    }
}
