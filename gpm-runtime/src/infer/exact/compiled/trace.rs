//! Walking a forward pass backwards to choose a state for each variable.

use gpm_core::plan::{Choice, ChoiceAxis, Treatment};

use super::workspace::{Scale, Workspace};
use crate::math::pick;

/// The two tables whose product weighs the joint states of some variables.
struct Product<'a> {
    memory: &'a [f64],
    is_linear: bool,
    /// Where they start, given the states that were chosen before.
    starts: [usize; 2],
    open: &'a [ChoiceAxis],
}

impl Product<'_> {
    /// Visits the weight of each joint state, the last variable changing fastest.
    #[inline(always)]
    fn for_each_weight(&self, mut visit: impl FnMut(f64)) {
        let (last, outer) = self.open.split_last().expect("a choice has a variable");
        let mut visit_row = |[x, y]: [usize; 2]| {
            for state in 0..last.card {
                let (x, y) = (self.memory[x + state * last.steps[0]], self.memory[y + state * last.steps[1]]);
                visit(if self.is_linear { x * y } else { x + y });
            }
        };
        if outer.is_empty() {
            return visit_row(self.starts);
        }
        for row in 0..outer.iter().map(|axis| axis.card).product() {
            let [mut x, mut y] = self.starts;
            for (axis, state) in states_at(outer, row) {
                x += state * axis.steps[0];
                y += state * axis.steps[1];
            }
            visit_row([x, y]);
        }
    }

    /// The first joint state of the greatest weight, and that weight.
    #[inline]
    fn best(&self) -> (usize, f64) {
        let mut best = (0, f64::NEG_INFINITY);
        let mut index = 0;
        self.for_each_weight(|weight| {
            if weight > best.1 {
                best = (index, weight);
            }
            index += 1;
        });
        best
    }

    /// The joint state whose share of the total weight holds `uniform`. Rounding never picks one of weight zero.
    #[inline]
    fn draw(&self, uniform: f64) -> usize {
        if let ([axis], true) = (self.open, self.is_linear) {
            // This stops at the drawn state, so the processor can guess that and go on to the next variable.
            let factor = |table: usize, state: usize| self.memory[self.starts[table] + state * axis.steps[table]];
            let weights = (0..axis.card).map(|state| factor(0, state) * factor(1, state));
            return pick(weights.clone(), uniform * weights.sum::<f64>());
        }
        if self.is_linear {
            return self.draw_by(uniform, |weight| weight);
        }
        let largest = self.best().1;
        self.draw_by(uniform, |ln_weight| libm::exp(ln_weight - largest))
    }

    /// The same, given how a weight becomes a plain number.
    #[inline]
    fn draw_by(&self, uniform: f64, plain: impl Fn(f64) -> f64) -> usize {
        let mut total = 0.0;
        self.for_each_weight(|weight| total += plain(weight));
        let mut left = uniform * total;
        let mut drawn = 0;
        let mut index = 0;
        self.for_each_weight(|weight| {
            let weight = plain(weight);
            if weight > 0.0 && left >= 0.0 {
                drawn = index;
            }
            left -= weight;
            index += 1;
        });
        drawn
    }

    #[inline]
    fn write(&self, index: usize, states: &mut [usize]) {
        states_at(self.open, index).for_each(|(axis, state)| states[axis.variable] = state);
    }
}

/// The state of each axis in the joint state of this number.
#[inline]
fn states_at(axes: &[ChoiceAxis], mut index: usize) -> impl Iterator<Item = (&ChoiceAxis, usize)> {
    axes.iter().enumerate().rev().map(move |(position, axis)| {
        // What is left for the first axis needs no division.
        if position == 0 {
            return (axis, index);
        }
        let state = index % axis.card;
        index /= axis.card;
        (axis, state)
    })
}

impl Workspace {
    #[inline(always)]
    fn product(&self, choice: &Choice, states: &[usize]) -> Product<'_> {
        let mut starts = choice.starts;
        for axis in &self.plan.choice_axes[choice.known.clone()] {
            starts[0] += states[axis.variable] * axis.steps[0];
            starts[1] += states[axis.variable] * axis.steps[1];
        }
        let open = &self.plan.choice_axes[choice.open.clone()];
        Product { memory: &self.memory, is_linear: self.scale == Some(Scale::Linear), starts, open }
    }

    /// After a forward pass: the best state of each variable that it maximised over. Ties go to the first.
    pub fn trace_best(&mut self, all_max: bool, states: &mut [usize]) {
        let mut ops_done = self.plan.program.forward;
        for position in 0..self.plan.choices.len() {
            let ops_before = self.plan.choices[position].ops_before;
            if ops_done < ops_before {
                self.recompute(ops_done..ops_before, all_max);
                ops_done = ops_before;
            }
            let choice = &self.plan.choices[position];
            let variable = self.plan.choice_axes[choice.open.start].variable;
            if all_max || self.plan.task.treatments.get(variable) == Some(&Treatment::Max) {
                let product = self.product(choice, states);
                product.write(product.best().0, states);
            }
        }
    }

    /// After a forward pass of sums that stored every message: a draw from the posterior of the variables that it eliminated.
    pub fn trace_sample(&self, uniform: &mut dyn FnMut() -> f64, states: &mut [usize]) {
        for choice in &self.plan.choices {
            let product = self.product(choice, states);
            product.write(product.draw(uniform()), states);
        }
    }
}
