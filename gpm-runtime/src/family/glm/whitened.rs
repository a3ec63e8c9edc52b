//! Weights without a penalty may be found for any basis of the inputs. With the [square root](crate::math::root) R of their
//! products, z = R⁻ᵀ x are orthonormal, and weights v for those are R⁻¹ v for the inputs x. However alike the inputs are, the
//! rounding in a gradient then stays rounding.

use super::{Freedom, Glm};
use crate::family::Gathered;
use crate::math::add_scaled;
use crate::math::root::{Root, RootBuilder};

impl Glm<'_> {
    /// The inputs are measured from `centre`. Returns whether there is no maximum.
    pub(super) fn newton_on_whitened_inputs(&self, freedom: Freedom, centre: &[f64], coefficients: &mut [f64]) -> bool {
        let (independent, root) = self.independent_inputs(freedom, centre);
        let mut gathered = Gathered::default();
        for row in self.observations() {
            let first = gathered.rows.len();
            gathered.rows.extend(independent.iter().map(|&a| row.inputs[a]));
            root.solve_transposed(&mut gathered.rows[first..]);
            gathered.rows.extend([row.seen, row.weight]);
        }
        let whitened = Glm { inputs: independent.len(), gathered: &gathered, ..*self };
        let mut change = vec![0.0; whitened.first_bias() + self.scores];
        let is_unbounded = whitened.newton(freedom, self.all_scores(coefficients), &mut change);

        for score in 0..self.scores {
            let mut weights = whitened.weights_of(&change, score).to_vec();
            root.solve(&mut weights);
            independent.iter().zip(weights).for_each(|(a, change)| coefficients[score * self.inputs + a] += change);
        }
        add_scaled(&mut coefficients[self.first_bias()..], 1.0, &change[whitened.first_bias()..]);
        is_unbounded
    }

    /// Those that the earlier inputs, and a free bias, do not explain; and the root of their products.
    fn independent_inputs(&self, freedom: Freedom, centre: &[f64]) -> (Vec<usize>, Root) {
        let width = 1 + self.inputs;
        let mut with_bias = RootBuilder::new(Root::new(width, width));
        for row in self.observations() {
            with_bias.add([f64::from(freedom.biases)].into_iter().chain(row.inputs.iter().copied()), row.weight);
        }
        let mut with_bias = with_bias.finish();
        let offsets = [0.0].iter().chain(centre).map(|offset| offset * with_bias.pivot(0));
        let rounding: Vec<_> =
            offsets.enumerate().map(|(j, offset)| Root::rounding(offset, with_bias.product(j, j))).collect();
        with_bias.drop_dependent(&rounding);

        let independent: Vec<_> = (0..self.inputs).filter(|&a| with_bias.pivot(1 + a) > 0.0).collect();
        let mut root = RootBuilder::new(Root::new(independent.len(), independent.len()));
        with_bias.rows().for_each(|row| root.add(independent.iter().map(|a| row[1 + a]), 1.0));
        (independent, root.finish())
    }
}
