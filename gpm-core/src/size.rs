//! How many numbers a model has, beside the full joint.

use crate::family::{Shape, entries};
pub use crate::interactions::Interactions;
use crate::ir::{Extent, Factor, FactorId, Family, Kind, Model, SlotId};
use crate::layout::Layout;
use crate::limits;

/// The size of a model. Tied factors count once.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Size {
    /// The numbers that its factors store.
    pub table_entries: usize,
    /// How many of them can change the distribution independently. With cliques that have weights, or with `param`s, an
    /// upper bound.
    pub free_parameters: usize,
    /// Whether some parameters could not be counted. An open size or length then counts as 1, and a user's family as 0.
    pub is_lower_bound: bool,
    /// The entries of one table over all variables; infinite beyond 1e308, and where there is no bound: with a real
    /// variable, a count, an open size or a plate of open length.
    pub joint_entries: f64,
    /// That table's free parameters: one fewer than its entries, for each state of the givens.
    pub joint_free_parameters: f64,
}

impl Size {
    /// Of a valid model.
    pub fn of(model: &Model) -> Self {
        let Parameters { entries, free, is_lower_bound } = match is_written_out(model) {
            false => Parameters::of_all(model),
            true => {
                let layout = Layout::of(model);
                let entries = layout.slots.iter().map(|slot| slot.adjustable().count()).sum();
                Parameters { entries, free: free_parameters(model, &layout, |_| true), is_lower_bound: false }
            }
        };
        let [given, random] = joint_states(model);
        Self {
            table_entries: entries,
            free_parameters: free,
            is_lower_bound,
            joint_entries: given * random,
            joint_free_parameters: if random > 1.0 { given * (random - 1.0) } else { 0.0 },
        }
    }
}

/// Whether a model is a product of tables that fit. In an unrolling, all that an index could pick would be axes of one.
pub fn fits_in_tables(model: &Model) -> bool {
    model.is_product_of_tables() && Layout::of(model).slots.iter().all(|slot| slot.range.end <= limits::PARAMETERS)
}

/// Whether its parameters are also just those tables.
fn is_written_out(model: &Model) -> bool {
    fits_in_tables(model) && model.factors.iter().all(|factor| model.random_mentions(factor).next().is_none())
}

/// The joint states of the givens, and of the random variables.
fn joint_states(model: &Model) -> [f64; 2] {
    let number = |extent| if let Some(Extent::Fixed(count)) = extent { count as f64 } else { f64::INFINITY };
    model.variables.iter().fold([1.0, 1.0], |[given, random], variable| {
        let states = number(variable.is_discrete().then(|| variable.states().extent()));
        let elements: f64 = variable.axes.iter().map(|&axis| number(model.axes[axis].bound)).product();
        let first = elements.min(variable.given_first as f64);
        match variable.given {
            true => [given * states.powf(elements), random],
            false => [given * states.powf(first), random * states.powf(elements - first)],
        }
    })
}

/// The first factor of each slot, in order.
pub(crate) fn first_users(model: &Model) -> impl Iterator<Item = FactorId> {
    let mut is_seen = vec![false; model.slots.len()];
    (0..model.factors.len()).filter(move |&id| !std::mem::replace(&mut is_seen[model.factors[id].slot], true))
}

/// Parameters of a model with plates, saturating. Values that are computed for each instance count once.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Parameters {
    pub entries: usize,
    free: usize,
    is_lower_bound: bool,
}

impl Parameters {
    /// Those of a factor's slot.
    pub fn of(model: &Model, factor: &Factor) -> Self {
        let mut is_open = false;
        let mut number = |extent| match extent {
            Some(Extent::Fixed(count)) => count.max(1),
            _ => {
                is_open = true;
                1
            }
        };
        let (mut cards, mut widths) = (Vec::new(), Vec::new());
        let family = model.family_of(factor);
        // Features are counted by the family, whatever they are computed from.
        let members = if matches!(family, Family::LogLinear { .. }) { &[] } else { &factor.scope[factor.selectors..] };
        for &variable in members {
            match &model.variables[variable].kind {
                Kind::Discrete(states) => cards.push(number(Some(states.extent()))),
                Kind::Vector(length) | Kind::Sparse(length) => widths.push(number(Some(*length))),
                Kind::Matrix(side) => widths.push(number(Some(*side))),
                Kind::Real | Kind::Count => widths.push(1),
            }
        }
        let copies: Vec<_> =
            model.slots[factor.slot].untied.iter().map(|&axis| number(model.axes[axis].bound)).collect();
        let [stored, free] = family_parameters(family, Shape { role: factor.role, cards: &cards }, &widths)
            .map(|count| count.saturating_mul(entries(&copies)));
        Self { entries: stored, free, is_lower_bound: is_open || stored == 0 }
    }

    fn of_all(model: &Model) -> Self {
        let mut interactions = Interactions::new(model);
        first_users(model).map(|id| &model.factors[id]).fold(Self::default(), |total, factor| {
            let mut size = Self::of(model, factor);
            // Values that mention givens are computed, and count once.
            if factor.selectors == 0 {
                size.free = interactions.add(factor).unwrap_or(size.free);
            }
            Self {
                entries: total.entries.saturating_add(size.entries),
                free: total.free.saturating_add(size.free),
                is_lower_bound: total.is_lower_bound || size.is_lower_bound,
            }
        })
    }
}

/// The stored and the free parameters, given the discrete variables and the number of coordinates of each other one.
/// A matrix counts as its side.
fn family_parameters(family: Family, shape: Shape<'_>, widths: &[usize]) -> [usize; 2] {
    // Floats saturate, and are exact far beyond the limit on parameters.
    let (states, all) = (entries(shape.cards) as f64, widths.iter().map(|&width| width as f64).sum::<f64>());
    let child = widths.last().map_or(0.0, |&width| width as f64);
    let mean = child * (1.0 + all - child);
    let symmetric = |side: f64, others: f64| [side * side + others, side * (side + 1.0) / 2.0 + others];
    let per_state = match family {
        Family::LogLinear { features } => return [features; 2],
        Family::Potts | Family::TruncatedLinear => return [1; 2],
        Family::Linear { .. } => return [states, states - 1.0].map(|rows| (rows * all) as usize),
        Family::Table | Family::Energy | Family::NoisyOr | Family::NoisyMax | Family::NoisyMin => {
            return family.with(|family| [family.adjustable(shape), family.free_parameters(shape)]);
        }
        Family::Softmax => {
            let rows = (entries(shape.cards) / shape.row_len()) as f64;
            return [states, states - rows].map(|classes| (classes * (1.0 + all)) as usize);
        }
        Family::Logistic | Family::Probit => return [(states / 2.0 * (1.0 + all)) as usize; 2],
        Family::Beta | Family::Gamma => [2.0; 2],
        Family::Dirichlet => [child; 2],
        Family::Wishart => symmetric(child, 1.0),
        Family::Flat => [0.0; 2],
        Family::Normal => symmetric(child, mean),
        Family::StudentT => symmetric(child, mean + 1.0),
        Family::DiagonalNormal => [mean + child; 2],
        Family::Quadratic => symmetric(all, all),
        Family::Poisson => [all; 2],
        Family::Custom => [0.0; 2],
    };
    per_state.map(|count| (count * states) as usize)
}

/// The free parameters of the slots that are `included`.
pub fn free_parameters(model: &Model, layout: &Layout, included: impl Fn(SlotId) -> bool) -> usize {
    let mut interactions = Interactions::new(model);
    let count = |id: SlotId| {
        let slot = &layout.slots[id];
        interactions.add(&model.factors[slot.factor]).unwrap_or_else(|| slot.blocks() * slot.free_parameters())
    };
    (0..layout.slots.len()).filter(|&id| included(id)).map(count).sum()
}
