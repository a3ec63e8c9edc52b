//! Noisy-OR and noisy-MAX: the leak and each parent draw a level independently, and the child is the highest.
//!
//! With many parents the factor is a chain, y₀ = leak and yᵢ = max(yᵢ₋₁, draw of parent i), which ends in the child.

use super::{Discrete, Link, Local, Place, Shape, advance, entries, whole};
use crate::row::{Fault, check_probability, settle_row};

/// Up to this many entries one table is cheaper than a chain, and needs no helper variables.
const LARGEST_WHOLE_TABLE: usize = 256;

/// The distribution of one source's draw.
#[derive(Clone, Copy)]
enum Draw<'a> {
    Chance(f64),
    Row(&'a [f64]),
}

impl Draw<'_> {
    fn at(self, level: usize) -> f64 {
        match self {
            Self::Chance(p) => [1.0 - p, p][level],
            Self::Row(row) => row[level],
        }
    }

    /// P(draw < level) and P(draw = level).
    fn below_and_at(self, level: usize) -> (f64, f64) {
        ((0..level).fold(0.0, |sum, lower| sum + self.at(lower)), self.at(level))
    }
}

/// What tells the two families apart: how their parameters are laid out.
trait Noisy: Sync {
    /// Parameters of a source with this many states. The leak has one state.
    fn width(states: usize, levels: usize) -> usize;
    fn leak(values: &[f64]) -> Draw<'_>;
    fn cause(values: &[f64], state: usize, levels: usize) -> Draw<'_>;
    fn settle_source(values: &mut [f64], levels: usize, tolerance: f64) -> Result<(), Fault>;
}

pub struct NoisyOr;

impl Noisy for NoisyOr {
    fn width(_: usize, _: usize) -> usize {
        1
    }

    fn leak(values: &[f64]) -> Draw<'_> {
        Draw::Chance(values[0])
    }

    fn cause(values: &[f64], state: usize, _: usize) -> Draw<'_> {
        Draw::Chance(if state == 1 { values[0] } else { 0.0 })
    }

    fn settle_source(values: &mut [f64], _: usize, _: f64) -> Result<(), Fault> {
        check_probability(values[0])
    }
}

pub struct NoisyMax;

impl Noisy for NoisyMax {
    fn width(states: usize, levels: usize) -> usize {
        states.saturating_mul(levels)
    }

    fn leak(values: &[f64]) -> Draw<'_> {
        Draw::Row(values)
    }

    fn cause(values: &[f64], state: usize, levels: usize) -> Draw<'_> {
        Draw::Row(&values[state * levels..][..levels])
    }

    fn settle_source(values: &mut [f64], levels: usize, tolerance: f64) -> Result<(), Fault> {
        values.chunks_exact_mut(levels).try_for_each(|row| settle_row(row, tolerance))
    }
}

fn parents_and_levels(shape: Shape<'_>) -> (&[usize], usize) {
    let (&levels, parents) = shape.cards.split_last().expect("a conditional has a child");
    (parents, levels)
}

/// Where the parameters of the leak, then of each parent, lie.
fn sources<N: Noisy>(shape: Shape<'_>) -> impl Iterator<Item = std::ops::Range<usize>> {
    let (parents, levels) = parents_and_levels(shape);
    std::iter::once(&1).chain(parents).scan(0_usize, move |end, &states| {
        let start = *end;
        *end = start.saturating_add(N::width(states, levels));
        Some(start..*end)
    })
}

/// P(child = level | parents) as (mantissa, ln scale). Nothing is subtracted, so tiny chances keep their digits.
fn chance<N: Noisy>(shape: Shape<'_>, values: &[f64], at: Local<'_>) -> (f64, f64) {
    let (parents, levels) = parents_and_levels(shape);
    let level = at.state(parents.len());
    let (mut below, mut reached, mut ln_scale) = (1.0, 0.0, 0.0);
    for (source, range) in sources::<N>(shape).enumerate() {
        let draw = match source {
            0 => N::leak(&values[range]),
            _ => N::cause(&values[range], at.state(source - 1), levels),
        };
        let (under, equal) = draw.below_and_at(level);
        (below, reached) = (below * under, reached * (under + equal) + below * equal);
        let mass = below + reached;
        if mass > 0.0 && mass < 1e-100 {
            (below, reached, ln_scale) = (below / mass, reached / mass, ln_scale + mass.ln());
        }
    }
    (reached, ln_scale)
}

fn is_whole(shape: Shape<'_>) -> bool {
    entries(shape.cards) <= LARGEST_WHOLE_TABLE || shape.cards.len() <= 3
}

impl<N: Noisy> Discrete for N {
    fn parameter_count(&self, shape: Shape<'_>) -> usize {
        sources::<N>(shape).last().map_or(0, |range| range.end)
    }

    fn free_parameters(&self, shape: Shape<'_>) -> usize {
        // A noisy-OR stores only the free half of each row.
        self.parameter_count(shape) / N::width(1, shape.row_len()) * (shape.row_len() - 1)
    }

    fn settle(&self, shape: Shape<'_>, values: &mut [f64], tolerance: f64) -> Result<(), (usize, Fault)> {
        sources::<N>(shape).try_for_each(|range| {
            N::settle_source(&mut values[range.clone()], shape.row_len(), tolerance)
                .map_err(|fault| (range.start, fault))
        })
    }

    fn place(&self, shape: Shape<'_>, position: usize) -> Place {
        sources::<N>(shape)
            .skip(1)
            .position(|range| range.contains(&position))
            .map_or(Place::Field("leak"), Place::Parent)
    }

    fn ln_weight(&self, shape: Shape<'_>, values: &[f64], at: Local<'_>) -> f64 {
        let (mantissa, ln_scale) = chance::<N>(shape, values, at);
        mantissa.ln() + ln_scale
    }

    fn pieces(&self, shape: Shape<'_>) -> Vec<Vec<Link>> {
        if is_whole(shape) {
            return whole(shape);
        }
        let parents = shape.cards.len() - 1;
        let running = |step| if step == parents { Link::Own(parents) } else { Link::Helper(step) };
        let steps = (0..parents).map(|parent| vec![Link::Own(parent), running(parent), running(parent + 1)]);
        std::iter::once(vec![running(0)]).chain(steps).collect()
    }

    fn tabulate(&self, shape: Shape<'_>, values: &[f64], tables: &mut [f64]) {
        if is_whole(shape) {
            let (scope, mut states): (Vec<_>, Vec<_>) = (0..shape.cards.len()).map(|position| (position, 0)).unzip();
            for entry in tables {
                let (mantissa, ln_scale) = chance::<N>(shape, values, Local { scope: &scope, states: &states });
                *entry = mantissa * ln_scale.exp();
                advance(&mut states, shape.cards);
            }
            return;
        }
        let (parents, levels) = parents_and_levels(shape);
        let leak = N::leak(&values[..N::width(1, levels)]);
        let causes = sources::<N>(shape).skip(1).zip(parents).flat_map(|(range, &states)| {
            let values = &values[range];
            (0..states * levels).map(move |row| (N::cause(values, row / levels, levels), row % levels))
        });
        for ((draw, before), row) in std::iter::once((leak, 0)).chain(causes).zip(tables.chunks_exact_mut(levels)) {
            let (under, equal) = draw.below_and_at(before);
            row[..before].fill(0.0);
            row[before] = under + equal;
            (before + 1..levels).for_each(|level| row[level] = draw.at(level));
        }
    }
}
