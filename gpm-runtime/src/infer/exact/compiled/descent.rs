//! The best joint state, from a circuit whose sums were taken as maxima (Chan and Darwiche, 2006).
//!
//! Following each maximum into both factors of its greatest term reaches one weight of each variable.

use std::ops::Range;

use gpm_core::plan::Circuit;

/// What a number of the forward pass is.
#[derive(Debug, Clone)]
enum Origin {
    Weight {
        variable: u32,
        state: u32,
    },
    Constant,
    /// Of these among the circuit's terms.
    Sum(Range<u32>),
}

#[derive(Debug)]
pub struct Descent {
    origins: Vec<Origin>,
    /// The numbers that have been reached, in that order.
    reached: Vec<u16>,
}

impl Descent {
    /// Each variable's weights start at its offset.
    pub fn new(circuit: &Circuit, offsets: &[usize]) -> Self {
        let mut origins = vec![Origin::Constant; Circuit::WEIGHTS];
        for (variable, ends) in (0..).zip(offsets.windows(2)) {
            origins.extend((0..(ends[1] - ends[0]) as u32).map(|state| Origin::Weight { variable, state }));
        }
        origins.resize(circuit.first_sum, Origin::Constant);
        let mut end = 0;
        for run in &circuit.runs[..circuit.forward] {
            for _ in 0..run.count {
                origins.push(Origin::Sum(end..end + run.width as u32));
                end += run.width as u32;
            }
        }
        Self { origins, reached: Vec::with_capacity(circuit.numbers) }
    }

    /// Ties go to the first term.
    pub fn choose(&mut self, circuit: &Circuit, numbers: &[f64], states: &mut [usize]) {
        let Self { origins, reached } = self;
        reached.clear();
        reached.push(circuit.total);
        // Breadth first, so that the processor works on several sums at once.
        let mut next = 0;
        while let Some(&number) = reached.get(next) {
            next += 1;
            match origins[usize::from(number)] {
                Origin::Weight { variable, state } => states[variable as usize] = state as usize,
                Origin::Constant => {}
                Origin::Sum(Range { start, end }) => {
                    let terms = &circuit.terms.all()[start as usize..end as usize];
                    let is_greatest = |&[x, y]: &[u16; 2]| {
                        numbers[usize::from(x)] * numbers[usize::from(y)] >= numbers[usize::from(number)]
                    };
                    let (last, earlier) = terms.split_last().expect("a sum has a term");
                    let greatest = earlier.iter().map(|term| term.factors()).find(is_greatest);
                    reached.extend_from_slice(&greatest.unwrap_or(last.factors()));
                }
            }
        }
    }
}
