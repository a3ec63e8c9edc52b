//! Cliques that make a restricted Boltzmann machine: binary units in two layers, one always seen and one never, with edges only
//! between the layers. A whole batch is then drawn a layer at a time, by matrix products.
//!
//! Any group of cliques of that form is taken, however many variables and statements it has, and whatever is beside it.

use std::ops::Range;

use gpm_core::family::advance;
use gpm_core::ir::{Factor, Index, Role, SlotId, VariableId};

use super::strata::Strata;
use super::{Chains, Estimate, SETTLING_SWEEPS, Sampling};
use crate::Error;
use crate::infer::Distribution;
use crate::infer::query::Statistics;
use crate::kernels::pairwise::layers::{Layers, Ones, Panel, transposed};
use crate::learn::e_step::cases::Batches;
use crate::learn::gradient::coordinates::Coordinates;
use crate::model::SizedModel;
use crate::support::parallel::{self, Random};

const SEEN: usize = 0;
const HIDDEN: usize = 1;

/// Where a variable's elements are among the units.
#[derive(Clone)]
struct Units {
    layer: usize,
    first: usize,
    shape: Vec<usize>,
}

/// A feature of a seen unit v and a hidden unit h, as `constant + seen · v + hidden · h + both · v · h`.
#[derive(Clone, Copy)]
struct Bilinear {
    constant: f64,
    seen: f64,
    hidden: f64,
    both: f64,
}

/// How one statement's weights enter the layers.
struct Link {
    slot: SlotId,
    slope: f64,
    /// For each layer: its first unit there, and how far each of its units moves the weights. Where it has no variable, that
    /// is one unit that no feature depends on.
    firsts: [usize; 2],
    offsets: [Vec<usize>; 2],
    /// One for each weight of a copy.
    features: Vec<Bilinear>,
    /// The slot's, as they stood when the machine was made.
    weights: Vec<f64>,
}

pub struct Machine {
    /// The units of each layer.
    sizes: [usize; 2],
    links: Vec<Link>,
    /// For each case, its seen units that are on.
    rows: Ones,
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// For one row: ln of the total weight of a layer's states, given the other layer.
fn ln_total(ln_odds: &Panel, row: usize) -> f64 {
    (0..ln_odds.columns).map(|unit| softplus(ln_odds.get(row, unit))).sum()
}

/// Σ over rows of ln P(the layer is `ones` | the other layer).
fn ln_conditional(ln_odds: &Panel, ones: &Ones) -> f64 {
    let ln_weight = |row: usize| ones[row].iter().map(|&unit| ln_odds.get(row, unit as usize)).sum::<f64>();
    (0..ln_odds.rows).map(|row| ln_weight(row) - ln_total(ln_odds, row)).sum()
}

impl Link {
    /// `None` unless the factor joins every element of at most one variable in each layer, by shared features.
    fn of(model: &SizedModel, values: &[f64], factor: &Factor, units: &[Option<Units>]) -> Option<Self> {
        let slot = &model.slots[factor.slot];
        let repeat = &factor.repeat;
        let mut indices = repeat.accesses.iter().flatten().chain(&repeat.ties);
        let is_plain = indices.all(|index| matches!(index, Index::Offset(_, 0))) && repeat.unless.is_empty();
        // Otherwise two variables share an axis, and only some of their elements meet.
        let is_crossed = repeat.accesses.iter().flatten().count() == repeat.axes.len();
        if !is_plain || !is_crossed || model.ir().has_irregular_plates() || slot.varies() {
            return None;
        }
        let table = slot.as_table();
        let values = &values[slot.layout.range.clone()];
        let stride = |index: &Index| {
            let ties = repeat.ties.iter().zip(&slot.layout.cards);
            table.block_coordinates() * ties.fold(0, |stride, (tie, card)| stride * card + usize::from(tie == index))
        };
        let mut firsts = [0; 2];
        let mut offsets = [vec![0], vec![0]];
        let mut layers = Vec::new();
        for (position, &variable) in factor.scope.iter().enumerate() {
            let Units { layer, first, shape } =
                units[variable].as_ref().filter(|units| !layers.contains(&units.layer))?;
            let strides: Vec<_> = repeat.access(position).iter().map(stride).collect();
            layers.push(*layer);
            firsts[*layer] = *first;
            let mut at = vec![0; shape.len()];
            while advance(&mut at, shape) {
                offsets[*layer].push(at.iter().zip(&strides).map(|(index, stride)| index * stride).sum());
            }
        }

        let features_at = |states: [usize; 2]| {
            let mut counts = vec![0.0; slot.entries];
            counts[layers.iter().fold(0, |entry, &layer| 2 * entry + states[layer])] = 1.0;
            let mut features = vec![0.0; table.block_coordinates()];
            let block = &values[..slot.layout.block_len];
            table.with(|family, shape| family.add_statistics(shape, block, &counts, |x| x, &mut features));
            features
        };
        let [none, v, h, vh] = [[0, 0], [1, 0], [0, 1], [1, 1]].map(features_at);
        let feature = |at: usize| Bilinear {
            constant: none[at],
            seen: v[at] - none[at],
            hidden: h[at] - none[at],
            both: (vh[at] - v[at]) - (h[at] - none[at]),
        };
        let weights = table.coordinates(values);
        let features = (0..none.len()).map(feature).collect();
        let is_positive = weights.iter().all(|weight| weight.is_finite());
        is_positive.then_some(Self { slot: factor.slot, slope: table.slope(), firsts, offsets, features, weights })
    }

    fn has_biases(&self) -> bool {
        self.features.iter().any(|feature| [feature.constant, feature.seen, feature.hidden] != [0.0; 3])
    }

    /// If the weights of each seen unit lie side by side: that unit, and where they are.
    fn whole_rows(&self) -> Option<impl Iterator<Item = (usize, Range<usize>)>> {
        let length = self.offsets[HIDDEN].len();
        let is_contiguous = self.features.len() == 1 && self.offsets[HIDDEN].iter().copied().eq(0..length);
        let rows = (self.firsts[SEEN]..).zip(&self.offsets[SEEN]).map(move |(i, &down)| (i, down..down + length));
        is_contiguous.then_some(rows)
    }

    /// Calls `visit(seen unit, hidden unit, place of the weight, its feature)`.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(usize, usize, usize, Bilinear)) {
        for (at, &feature) in self.features.iter().enumerate() {
            for (i, down) in (self.firsts[SEEN]..).zip(&self.offsets[SEEN]) {
                for (j, across) in (self.firsts[HIDDEN]..).zip(&self.offsets[HIDDEN]) {
                    visit(i, j, down + across + at, feature);
                }
            }
        }
    }
}

/// The factors of these slots, and the cliques that are joined to them through cliques.
fn group_of<'m>(model: &'m SizedModel, slots: &[bool]) -> Vec<&'m Factor> {
    let (mut group, mut others): (Vec<_>, Vec<_>) = model.ir().factors.iter().partition(|factor| slots[factor.slot]);
    others.retain(|factor| factor.role == Role::Potential);
    let mut next = 0;
    while let Some(&member) = group.get(next) {
        group.extend(others.extract_if(.., |other| other.scope.iter().any(|variable| member.scope.contains(variable))));
        next += 1;
    }
    group
}

/// The layer of a binary variable that is always seen, or that is never seen and has no child.
fn layer_of(data: &Batches<'_>, variable: VariableId) -> Option<usize> {
    let ir = data.model.ir();
    let declared = &ir.variables[variable];
    let mut columns = data.cases.iter().map(|(case, _)| case.columns[variable].as_deref());
    let is_parent = ir.factors.iter().any(|factor| factor.child().is_some() && factor.scope.contains(&variable));
    if declared.states().count() != 2 || declared.given || declared.given_first > 0 {
        None
    } else if columns
        .clone()
        .all(|column| column.is_none_or(|column| !column.has_values() && column.weights.is_empty()))
    {
        (!is_parent).then_some(HIDDEN)
    } else {
        let is_whole = |column: &crate::evidence::case::Column| {
            column.summary.gaps == 0 && column.has_values() && column.is_set.is_empty()
        };
        columns.all(|column| column.is_some_and(is_whole)).then_some(SEEN)
    }
}

impl Machine {
    /// The one that has these slots, if they are in one.
    fn of(data: &Batches<'_>, at: &Distribution, slots: &[bool]) -> Option<Self> {
        let model = &*data.model;
        let group = group_of(model, slots);
        if group.iter().any(|factor| factor.role != Role::Potential) {
            return None;
        }
        let mut sizes = [0; 2];
        let mut units = vec![None; model.variables.len()];
        let mut rows = vec![Vec::new(); data.cases.len()];
        for variable in (0..units.len()).filter(|variable| group.iter().any(|factor| factor.scope.contains(variable))) {
            let axes = model.ir().variables[variable].axes.iter();
            let shape: Vec<_> =
                axes.map(|&axis| model.bound(axis).filter(|&length| length > 0)).collect::<Option<_>>()?;
            let layer = layer_of(data, variable)?;
            let first = sizes[layer];
            sizes[layer] += shape.iter().product::<usize>();
            units[variable] = Some(Units { layer, first, shape });
            for (row, (case, _)) in rows.iter_mut().zip(data.cases.iter()) {
                let states = case.columns[variable].iter().flat_map(|column| &column.states);
                row.extend((first as u32..).zip(states).filter(|&(_, &state)| state == 1).map(|(unit, _)| unit));
            }
        }
        let links: Vec<_> =
            group.iter().map(|factor| Link::of(model, at.values(), factor, &units)).collect::<Option<_>>()?;
        // A sparse graph would waste most of the matrix.
        let edges: usize = links.iter().map(|link| link.offsets[SEEN].len() * link.offsets[HIDDEN].len()).sum();
        (1..=4 * edges).contains(&sizes[SEEN].saturating_mul(sizes[HIDDEN])).then_some(Self { sizes, links, rows })
    }

    /// The data's ln total, if the machine is the whole model.
    pub fn ln_total_of_data(data: &Batches<'_>, at: &Distribution) -> Option<f64> {
        const ROWS_AT_ONCE: usize = 256;
        let machine = Self::of(data, at, &data.model.used_slots())?;
        let (layers, constant) = machine.layers(|link| &link.weights);
        let mut total = 0.0;
        for (rows, cases) in machine.rows.chunks(ROWS_AT_ONCE).zip(data.cases.chunks(ROWS_AT_ONCE)) {
            let ln_odds = layers.ln_odds(HIDDEN, &rows.to_vec());
            for (row, (ones, (_, weight))) in rows.iter().zip(cases).enumerate() {
                let biases: f64 = ones.iter().map(|&unit| layers.biases[SEEN][unit as usize]).sum();
                total += weight * (constant + biases + ln_total(&ln_odds, row));
            }
        }
        Some(total)
    }

    /// Also the constant of the ln weight.
    fn layers<'s>(&'s self, weights_of: impl Fn(&'s Link) -> &'s [f64]) -> (Layers, f64) {
        let mut constant = 0.0;
        let [mut seen, mut hidden] = self.sizes.map(|size| vec![0.0; size]);
        let mut couplings = Panel::zeros(self.sizes[SEEN], self.sizes[HIDDEN]);
        for link in &self.links {
            let weights = weights_of(link);
            if link.has_biases() {
                link.for_each(|i, j, at, feature| {
                    constant += link.slope * feature.constant * weights[at];
                    seen[i] += link.slope * feature.seen * weights[at];
                    hidden[j] += link.slope * feature.hidden * weights[at];
                });
            }
            match link.whole_rows() {
                Some(rows) => rows.for_each(|(i, row)| {
                    couplings.add_to_row(i, link.firsts[HIDDEN], link.slope * link.features[0].both, &weights[row]);
                }),
                None => {
                    link.for_each(|i, j, at, feature| *couplings.at(i, j) += link.slope * feature.both * weights[at])
                }
            }
        }
        (Layers::new([seen, hidden], couplings), constant)
    }

    /// The expected features of some seen rows, given the probabilities of their hidden units. What is the same for every
    /// state is left out, since it cancels against the other side.
    fn statistics(&self, coordinates: &Coordinates<'_>, seen: &Ones, hidden: &Panel, share: f64) -> Statistics {
        let rows_of_unit = transposed(seen, self.sizes[SEEN]);
        let products = hidden.gather(&rows_of_unit, &[]);
        let totals = hidden.gather(&vec![(0..seen.len() as u32).collect()], &[]);
        let mut statistics = Statistics::none(&coordinates.origin.model);
        for link in self.links.iter().filter(|link| coordinates.moving[link.slot]) {
            let sums = &mut statistics.0[link.slot].sums;
            sums.resize(link.weights.len(), 0.0);
            let sums = &mut sums[..];
            if link.has_biases() {
                link.for_each(|i, j, at, feature| {
                    sums[at] +=
                        share * (feature.seen * rows_of_unit[i].len() as f64 + feature.hidden * totals.get(0, j));
                });
            }
            match link.whole_rows() {
                Some(rows) => rows.for_each(|(i, row)| {
                    products.add_row_to(i, link.firsts[HIDDEN], share * link.features[0].both, &mut sums[row]);
                }),
                None => link.for_each(|i, j, at, feature| sums[at] += share * feature.both * products.get(i, j)),
            }
        }
        statistics
    }
}

pub struct MachineChains {
    machine: Machine,
    sampling: Sampling,
    strata: Strata,
    /// The hidden units of the persistent chains.
    chains: Option<Ones>,
    random: Random,
}

impl MachineChains {
    /// `None` unless all that moves is in one machine.
    pub fn of(data: &Batches<'_>, coordinates: &Coordinates<'_>, sampling: Sampling, random: Random) -> Option<Self> {
        let machine = Machine::of(data, &coordinates.origin, &coordinates.moving)?;
        Some(Self { machine, sampling, strata: Strata::new(&data.cases, sampling.batch), chains: None, random })
    }
}

/// The hidden units that are on after some sweeps from none.
fn settled(layers: &Layers) -> Vec<u32> {
    let random = &mut parallel::stream(0, 0);
    let mut hidden: Ones = vec![Vec::new()];
    for _ in 0..SETTLING_SWEEPS {
        let seen = layers.ln_odds(SEEN, &hidden).squashed().draw(random);
        hidden = layers.ln_odds(HIDDEN, &seen).squashed().draw(random);
    }
    hidden.swap_remove(0)
}

impl Chains for MachineChains {
    fn estimate(&mut self, coordinates: &Coordinates<'_>, point: &[f64], scores: bool) -> Result<Estimate, Error> {
        let Self { machine, strata, random, .. } = self;
        let (layers, _) = machine.layers(|link| match coordinates.spans.iter().find(|span| span.slot == link.slot) {
            Some(span) => &point[span.range.clone()],
            None => &link.weights,
        });
        let mut seen: Ones = strata.draw(random).into_iter().map(|row| machine.rows[row].clone()).collect();
        let ln_odds = layers.ln_odds(HIDDEN, &seen);
        let mut hidden = ln_odds.clone().squashed();
        let data = machine.statistics(coordinates, &seen, &hidden, strata.share());
        let mut ln_pseudo_likelihood = 0.0;
        if scores {
            let drawn = hidden.draw(random);
            let of_seen = ln_conditional(&layers.ln_odds(SEEN, &drawn), &seen);
            ln_pseudo_likelihood = strata.share() * (ln_conditional(&ln_odds, &drawn) + of_seen);
        }
        if self.sampling.starts_afresh && self.chains.is_none() {
            self.chains = Some(vec![settled(&layers); strata.count]);
        }
        for _ in 0..self.sampling.sweeps {
            let drawn = self.chains.take().unwrap_or_else(|| hidden.draw(random));
            seen = layers.ln_odds(SEEN, &drawn).squashed().draw(random);
            hidden = layers.ln_odds(HIDDEN, &seen).squashed();
        }
        self.chains = self.sampling.persistent.then(|| hidden.draw(random));
        Ok(Estimate {
            ln_pseudo_likelihood,
            data,
            model: machine.statistics(coordinates, &seen, &hidden, strata.share()),
        })
    }

    fn start_afresh(&mut self) {
        self.sampling = self.sampling.afresh();
        self.chains = None;
    }

    fn share(&self) -> f64 {
        self.strata.share()
    }
}
