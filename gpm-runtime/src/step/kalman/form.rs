//! Reads the state-space form of one step off a component's arrows.

use gpm_core::step::{Component, KalmanLengths, Net, Span, Term};

use super::{Note, Stage, cut};
use crate::step::density::{NormalSet, set_of};
use crate::step::frame::{Window, as_float, as_number};
use crate::step::{Interpreted, Planned, Step};

/// The matrices of [the model](super).
pub(super) struct Form<'a> {
    /// F
    pub transition: &'a mut [f64],
    /// B
    pub loading: &'a mut [f64],
    /// q
    pub variances: &'a mut [f64],
    /// H, by rows.
    pub observation: &'a mut [f64],
    /// R, or its diagonal.
    pub noise: &'a mut [f64],
    /// c and then d.
    pub offsets: &'a mut [f64],
    /// For each coordinate of the state and then each reading, where a frame has its value. See [`value_at`].
    pub places: &'a mut [f64],
}

impl<'a> Form<'a> {
    #[inline(always)]
    pub fn of(lengths: &KalmanLengths, numbers: &'a mut [f64]) -> Self {
        let (n, m) = (lengths.states, lengths.readings);
        let [transition, loading, variances, observation, noise, offsets, places] =
            cut(numbers, [n * n, n * n, n, m * n, lengths.noise(), n + m, n + m]);
        Self { transition, loading, variances, observation, noise, offsets, places }
    }

    /// Whether it has noise, and no noise or weight is extreme.
    #[inline(never)]
    pub fn is_ordinary(&self) -> bool {
        let mut noises = self.variances.iter().chain(&*self.noise).filter(|&&noise| noise > 0.0).peekable();
        let has_ordinary_noise = noises.peek().is_some() && noises.all(|&noise| noise >= 1e-60);
        has_ordinary_noise && self.transition.iter().chain(&*self.observation).all(|weight| weight.abs() <= 1e20)
    }
}

/// The place of a coordinate that is of an earlier step, or that has no arrow at this one. A frame has a mark there.
const NOWHERE: usize = 0;

/// What is observed of a coordinate, or NaN.
#[inline(always)]
pub(super) fn value_at(frame: &[f64], place: f64) -> f64 {
    if as_number(place) == NOWHERE { f64::NAN } else { frame[as_number(place)] }
}

/// Each of some nodes, and the position of its first coordinate.
pub(super) fn blocks(net: &Net, nodes: Span) -> impl Iterator<Item = (usize, usize)> {
    nodes.of(&net.nodes).iter().scan(0, |end, &node| {
        let start = *end;
        *end += net.split(node).0.width;
        Some((node, start))
    })
}

fn position(net: &Net, nodes: Span, node: usize) -> Option<usize> {
    blocks(net, nodes).find(|&(other, _)| other == node).map(|(_, start)| start)
}

struct Reader<'a> {
    net: &'a Net,
    component: &'a Component,
    window: Window<'a>,
    form: Form<'a>,
}

impl Reader<'_> {
    /// Where a node that the component reads is in the state.
    fn in_state(&self, node: usize) -> usize {
        position(self.net, self.component.state, node).unwrap_or_else(|| unreachable!("the state has every parent"))
    }

    /// Earlier steps move one place back. A variable of this step is what the evidence says, unless an arrow replaces that.
    fn start(&mut self) {
        let n = self.component.kalman.states;
        for (node, row) in blocks(self.net, self.component.state) {
            let (variable, lag) = self.net.split(node);
            if lag > 0 {
                let column = self.in_state(node - self.net.variables.len());
                (0..variable.width).for_each(|i| self.form.transition[(column + i) * n + row + i] = 1.0);
            } else {
                self.form.offsets[row..][..variable.width].copy_from_slice(self.window.of(node).numbers);
            }
        }
    }

    /// Adds a term's mean and weights to the rows from `first` on, which count the state's and then the readings.
    fn add_means(&mut self, term: &Term, set: &NormalSet<'_>, first: usize) {
        let net = self.net;
        let n = self.component.kalman.states;
        let rows = first..first + set.mean.len();
        let inputs = set.weights.len() / set.mean.len();
        self.form.offsets[rows.clone()].copy_from_slice(set.mean);
        for (place, at) in self.form.places[rows.clone()].iter_mut().zip(net.variables[term.child].seen + 1..) {
            *place = as_float(at);
        }
        for (parent, first_input) in blocks(net, term.parents) {
            let (variable, lag) = net.split(parent);
            let source = match (variable.is_given(), first < n && lag > 0) {
                (true, _) => 0,
                (false, true) => self.in_state(parent - net.variables.len()),
                (false, false) => self.in_state(parent),
            };
            for (row, weights) in rows.clone().zip(set.weights.chunks_exact(inputs)) {
                let weights = &weights[first_input..][..variable.width];
                if variable.is_given() {
                    self.form.offsets[row] += super::dot(weights, self.window.of(parent).numbers);
                } else if row >= n {
                    super::add_scaled(
                        &mut self.form.observation[(row - n) * n + source..][..variable.width],
                        1.0,
                        weights,
                    );
                } else if lag > 0 {
                    (source..)
                        .zip(weights)
                        .for_each(|(column, weight)| self.form.transition[column * n + row] += weight);
                } else {
                    (source..).zip(weights).for_each(|(parent, &weight)| self.add_row(row, weight, parent));
                }
            }
        }
    }

    /// Substitutes a parent of the same step into a row of the state.
    fn add_row(&mut self, row: usize, weight: f64, parent: usize) {
        let n = self.component.kalman.states;
        let Form { transition, loading, offsets, .. } = &mut self.form;
        for column in transition.chunks_exact_mut(n).chain(loading.chunks_exact_mut(n)).chain([&mut **offsets]) {
            column[row] += weight * column[parent];
        }
    }

    fn add_term(&mut self, term: &Term, set: &NormalSet<'_>) {
        let KalmanLengths { states: n, readings: m, has_full_noise, .. } = self.component.kalman;
        let width = set.mean.len();
        let Some(first) = position(self.net, self.component.leaves, term.child) else {
            let first = self.in_state(term.child);
            self.form.variances[first..][..width].copy_from_slice(set.variances);
            for k in 0..width {
                let column = &mut self.form.loading[(first + k) * n + first..];
                column[k] = 1.0;
                if !set.is_diagonal {
                    column[..k].copy_from_slice(&set.root[k * width..][..k]);
                }
            }
            return self.add_means(term, set, first);
        };
        self.add_means(term, set, n + first);
        if !has_full_noise {
            return self.form.noise[first..][..width].copy_from_slice(set.variances);
        }
        for (i, row) in self.form.noise.chunks_exact_mut(m).skip(first).take(width).enumerate() {
            row[first..][..width].iter_mut().enumerate().for_each(|(j, entry)| *entry = set.covariance(i, j));
        }
    }
}

impl<'a> Step<'a, Interpreted<'a>> {
    /// Writes the form into the cache, under this `key`. The gains there stay if only its offsets have changed.
    pub(super) fn read_form(&mut self, component: &Component, switch: usize, key: f64) {
        let net = self.planned.net();
        let (window, values, lengths) = (self.window, self.values, &component.kalman);
        let stage = Stage::of(lengths.states, component, switch, self.cache);
        let fresh = &mut stage.spare[..lengths.form()];
        fresh.fill(0.0);
        let mut reader = Reader { net, component, window, form: Form::of(lengths, fresh) };
        reader.start();
        let mut is_correlated = false;
        for term in component.terms.of(&net.terms) {
            if window.of(term.child).mark() == crate::step::frame::Mark::SET {
                continue;
            }
            let set = NormalSet::of(&net.slots[term.slot], values, set_of(net, window, component, term, switch));
            is_correlated |= !set.is_diagonal && component.leaves.of(&net.nodes).contains(&term.child);
            reader.add_term(term, &set);
        }
        if fresh[..lengths.matrices()] != stage.form[..lengths.matrices()] {
            stage.notes[Note::GAINS] = 0.0;
        }
        stage.form.copy_from_slice(fresh);
        stage.notes[Note::KEY] = key;
        stage.notes[Note::IS_CORRELATED] = f64::from(is_correlated);
    }
}
