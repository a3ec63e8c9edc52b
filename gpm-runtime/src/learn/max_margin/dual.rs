//! The dual of a quadratic program over planes, by an active-set method.
//!
//! ```text
//! maximise  h · α - ½ scale · αᵀ K α   over α ≥ 0, where the α of each group add up to 1
//! ```
//!
//! K is the Gram matrix of the planes' slopes. The gradient, h - scale · K α, is each plane's height at the trial that α
//! stands for, so at the maximum only the highest planes of a group have a share. Newton steps level the planes that have
//! one, and each time that is done, the plane that is furthest above them joins.
//!
//! Nocedal and Wright, *Numerical Optimization*, section 16.5.

use crate::math::{Ldl, inner};

/// Added to the diagonal, as a share of it. Along a direction without curvature, the step then runs on to a bound.
const RIDGE: f64 = 1e-13;

/// It keeps its shares from one problem to the next, as the start.
#[derive(Debug, Default)]
pub struct Dual {
    /// α
    pub shares: Vec<f64>,
    /// For each share. One in no group has no limit.
    pub groups: Vec<Option<usize>>,
    /// K, by rows.
    gram: Vec<Vec<f64>>,
}

/// A way to move within the constraints: one share rises, and the largest of its group falls as much.
#[derive(Debug, Clone, Copy)]
struct Exchange {
    rises: usize,
    falls: Option<usize>,
}

impl Exchange {
    /// The change in a linear function of the shares.
    fn change(self, coefficient: impl Fn(usize) -> f64) -> f64 {
        coefficient(self.rises) - self.falls.map_or(0.0, coefficient)
    }
}

impl Dual {
    /// `products` are those of the new plane with each earlier one, and then with itself.
    pub fn push(&mut self, products: Vec<f64>, group: Option<usize>, share: f64) {
        self.gram.iter_mut().zip(&products).for_each(|(row, &product)| row.push(product));
        self.gram.push(products);
        self.groups.push(group);
        self.shares.push(share);
    }

    pub fn remove(&mut self, number: usize) {
        self.shares.remove(number);
        self.groups.remove(number);
        self.gram.remove(number);
        for row in &mut self.gram {
            row.remove(number);
        }
    }

    pub fn is_finite(&self) -> bool {
        self.gram.iter().flatten().all(|product| product.is_finite())
    }

    /// One entry of K α.
    pub fn product(&self, number: usize) -> f64 {
        inner(&self.gram[number], &self.shares)
    }

    /// One for each share that is not the largest of its group.
    fn exchanges(&self) -> Vec<Exchange> {
        let mut largest: Vec<Option<usize>> = vec![None; self.shares.len()];
        for (number, group) in self.groups.iter().enumerate() {
            if let &Some(group) = group
                && largest[group].is_none_or(|other| self.shares[number] > self.shares[other])
            {
                largest[group] = Some(number);
            }
        }
        let exchange = |rises: usize| Exchange { rises, falls: self.groups[rises].and_then(|group| largest[group]) };
        (0..self.shares.len()).map(exchange).filter(|exchange| exchange.falls != Some(exchange.rises)).collect()
    }

    /// Goes on until the planes are level to within `precision`, or rounding prevents that. The shares are always feasible.
    pub fn maximise(&mut self, heights: &[f64], scale: f64, precision: f64) {
        let mut is_level = false;
        for _ in 0..4 * self.shares.len() + 20 {
            let slope_of = |(number, height): (usize, &f64)| height - scale * self.product(number);
            let gradient: Vec<_> = heights.iter().enumerate().map(slope_of).collect();
            let gain = |exchange: &Exchange| exchange.change(|number| gradient[number]);
            let (mut active, idle): (Vec<_>, Vec<_>) =
                self.exchanges().into_iter().partition(|exchange| self.shares[exchange.rises] > 0.0);
            if !is_level {
                is_level = self.newton_step(&active, &gradient, scale);
                continue;
            }
            // The height of a bound's plane is a weight, and not a loss, so the precision does not apply to it.
            let is_violated = |exchange: &Exchange| gain(exchange) > exchange.falls.map_or(0.0, |_| precision);
            let violated = idle.into_iter().filter(is_violated);
            let Some(joining) = violated.max_by(|a, b| gain(a).total_cmp(&gain(b))) else { return };
            active.push(joining);
            is_level = self.newton_step(&active, &gradient, scale);
            if self.shares[joining.rises] == 0.0 {
                // Rounding has turned the step the wrong way. Alone, the exchange is sure to gain.
                self.newton_step(&[joining], &gradient, scale);
                is_level = false;
            }
        }
    }

    /// Moves towards the maximum over these exchanges. Returns `false` if a share reached 0 first.
    fn newton_step(&mut self, exchanges: &[Exchange], gradient: &[f64], scale: f64) -> bool {
        let count = exchanges.len();
        let mut hessian = Vec::with_capacity(count * count);
        for a in exchanges {
            hessian.extend(exchanges.iter().map(|b| scale * a.change(|i| b.change(|j| self.gram[i][j]))));
        }
        for (position, exchange) in exchanges.iter().enumerate() {
            let squares = [Some(exchange.rises), exchange.falls].into_iter().flatten().map(|i| self.gram[i][i]);
            let diagonal = &mut hessian[position * count + position];
            *diagonal = diagonal.max(0.0) + (RIDGE * scale * squares.sum::<f64>()).max(1e-200);
        }
        let mut amounts: Vec<_> = exchanges.iter().map(|exchange| exchange.change(|i| gradient[i])).collect();
        Ldl::factor(&hessian, count).0.solve(&mut amounts);

        let mut step = vec![0.0; self.shares.len()];
        for (exchange, amount) in exchanges.iter().zip(amounts) {
            step[exchange.rises] += amount;
            if let Some(falls) = exchange.falls {
                step[falls] -= amount;
            }
        }
        if !step.iter().all(|change| change.is_finite()) {
            return true;
        }
        let mut length = 1.0;
        let mut blocking = None;
        for (number, (&share, &change)) in self.shares.iter().zip(&step).enumerate() {
            if share + length * change < 0.0 {
                length = share / -change;
                blocking = Some(number);
            }
        }
        for (share, change) in self.shares.iter_mut().zip(&step) {
            *share = (*share + length * change).max(0.0);
        }
        if let Some(number) = blocking {
            self.shares[number] = 0.0;
        }
        blocking.is_none()
    }
}
