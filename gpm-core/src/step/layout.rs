//! Gives every part of a plan its place, once the sizes are known. Sums saturate, so that a huge model is found too large.

use super::{
    Axis, Component, Contraction, Finding, Instance, Lengths, Net, ONE, Plan, Slot, Span, Table, Term, Variable,
};
use crate::family::entries;
use crate::ir::{Family, Role};
use crate::{List, limits};

/// Runs a block for each position of a span, in a `const fn`.
macro_rules! each {
    ($at:ident in $span:expr => $body:expr) => {{
        let mut $at = $span.start;
        while $at < $span.start + $span.len {
            $body;
            $at += 1;
        }
    }};
}

/// A sum over more joint states than 2 to this power could magnify an underflow until it matters.
const MOST_BITS: usize = 150;
/// The Kalman filters of all a component's switches are cached if they take no more numbers than this.
const MOST_CACHED: usize = 4096;

const fn all<T>(list: &[T]) -> Span {
    Span { start: 0, len: list.len() }
}

#[inline(always)]
const fn larger(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

const fn smaller(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}

/// Takes `len` places from the end of a buffer.
const fn take(end: &mut usize, len: usize) -> Span {
    let start = *end;
    *end = start.saturating_add(len);
    Span { start, len }
}

/// The sizes of one component's Kalman filter.
#[derive(Debug, Clone, Copy)]
pub struct KalmanLengths {
    /// The coordinates of the state.
    pub states: usize,
    /// How many of those no later step reads.
    pub forgotten: usize,
    /// The coordinates of the leaves.
    pub readings: usize,
    /// Whether the noise of the readings is a matrix, and not only a diagonal.
    pub has_full_noise: bool,
    /// For how many switches the cache has room. It is 0 if the filter is never needed.
    pub copies: usize,
}

impl KalmanLengths {
    pub(super) const NONE: Self = Self { states: 0, forgotten: 0, readings: 0, has_full_noise: false, copies: 0 };
    /// The notes at the head of each copy.
    pub const NOTES: usize = 5;

    /// The noise of the readings.
    #[inline(always)]
    pub const fn noise(&self) -> usize {
        if self.has_full_noise { self.readings * self.readings } else { self.readings }
    }

    /// The matrices of the state-space form.
    #[inline(always)]
    pub const fn matrices(&self) -> usize {
        self.states * (2 * self.states + 1 + self.readings) + self.noise()
    }

    /// Those, and for each coordinate its offset and its place in a frame.
    #[inline(always)]
    pub const fn form(&self) -> usize {
        self.matrices() + 2 * (self.states + self.readings)
    }

    /// All that follows from the matrices, the earlier root and the gaps.
    #[inline(always)]
    pub const fn gains(&self) -> usize {
        let (n, m) = (self.states, self.readings);
        5 * n * n + m * n + self.noise() + (n + m) * (n + 2)
    }

    /// One copy, which ends with the readings less their offsets.
    #[inline(always)]
    pub const fn copy(&self) -> usize {
        Self::NOTES + self.form() + self.gains() + self.readings
    }

    /// Room for the work in hand. It comes after the copies, and after one mean and root.
    #[inline(always)]
    pub const fn spare(&self) -> usize {
        larger(self.form(), 5 * self.states * (self.states + 2) + self.readings * (2 * self.states + 1))
    }

    /// A mean and a root.
    #[inline(always)]
    pub const fn gaussian(&self) -> usize {
        self.states * (1 + self.states)
    }

    /// All of it in the cache.
    #[inline(always)]
    pub const fn cache(&self) -> usize {
        if self.copies == 0 { 0 } else { self.copies * self.copy() + self.gaussian() + self.spare() }
    }
}

/// The lists of a [`Net`], to be laid out.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Parts<'a> {
    pub variables: &'a mut [Variable],
    pub slots: &'a mut [Slot],
    pub nodes: &'a [usize],
    pub cards: &'a mut [usize],
    pub tables: &'a mut [Table],
    pub contractions: &'a mut [Contraction],
    pub terms: &'a [Term],
    pub components: &'a mut [Component],
    pub plans: &'a [Plan],
}

impl Parts<'_> {
    /// A slot gets a table of plain numbers if that has at most `most_tabulated` entries.
    pub const fn lay_out(&mut self, most_tabulated: usize) -> Lengths {
        let mut lengths = Lengths { suits_plain_numbers: true, ..Lengths::NONE };
        // Such a model is refused elsewhere, in its own words.
        each!(at in all(self.variables) => {
            self.variables[at].card = smaller(self.variables[at].card, limits::STATES + 1);
            self.variables[at].width = smaller(self.variables[at].width, limits::COORDINATES + 1);
        });
        each!(at in all(self.nodes) => self.cards[at] = self.variable(self.nodes[at]).card);
        self.lay_out_variables(&mut lengths);
        each!(slot in all(self.slots) => self.lay_out_slot(slot, most_tabulated, &mut lengths));
        // The values come first, without a break, as an import writes them.
        each!(slot in all(self.slots) => self.slots[slot].derived = take(&mut lengths.values, self.slots[slot].derived.len));

        let mut belief = 0;
        each!(at in all(self.plans) => belief = larger(belief, self.entries_of(self.plans[at].root)));
        lengths.frames = larger(self.plans.len() - 1, 1);
        // The belief starts with a mark that says whether it is in logarithms.
        let gaussians = belief.saturating_add(1);
        each!(at in all(self.plans) => self.lay_out_work(self.plans[at], &mut lengths));
        each!(at in all(self.plans) => self.lay_out_components(self.plans[at], gaussians, belief, &mut lengths));
        lengths
    }

    const fn variable(&self, node: usize) -> &Variable {
        &self.variables[node % self.variables.len()]
    }

    const fn entries_of(&self, table: usize) -> usize {
        entries(self.tables[table].nodes.of(self.cards))
    }

    const fn coordinates(&self, nodes: Span) -> usize {
        let mut count = 0;
        each!(at in nodes => count += self.variable(self.nodes[at]).width);
        count
    }

    const fn lay_out_variables(&mut self, lengths: &mut Lengths) {
        let mut bits = 0;
        each!(at in all(self.variables) => {
            let variable = &mut self.variables[at];
            variable.seen = take(&mut lengths.frame, 1 + variable.card + variable.width).start;
            if variable.card > 0 {
                variable.answer = take(&mut lengths.mixtures, variable.card).start;
                bits += variable.card.next_power_of_two().ilog2() as usize;
            }
        });
        each!(at in all(self.variables) => if self.variables[at].card == 0 {
            self.variables[at].answer = take(&mut lengths.mixtures, self.variables[at].answer_len()).start;
        });
        // Conditionals sum to 1, however many there are.
        each!(at in all(self.slots) => if matches!(self.slots[at].role, Role::Potential) {
            lengths.suits_plain_numbers &= bits * self.plans.len() <= MOST_BITS;
        });
    }

    const fn lay_out_slot(&mut self, id: usize, most_tabulated: usize, lengths: &mut Lengths) {
        let mut slot = self.slots[id];
        let cards = slot.nodes.of(self.cards);
        let (selectors, own) = cards.split_at(slot.selectors);
        if slot.reals.len > 0 && !matches!(slot.family, Family::Softmax) {
            slot.outputs = self.variable(self.nodes[slot.reals.start + slot.reals.len - 1]).width;
        }
        slot.inputs = self.coordinates(slot.reals) - slot.outputs;
        let (inputs, outputs) = (slot.inputs, slot.outputs);
        (slot.block_len, slot.derived_len) = match slot.family {
            _ if slot.is_opaque => (0, 0),
            Family::Normal => (outputs * (1 + inputs + outputs), Slot::NORMAL_HEADER + outputs * (2 + outputs)),
            Family::DiagonalNormal => (outputs * (2 + inputs), Slot::NORMAL_HEADER + outputs * 2),
            Family::Poisson => (1, 1),
            _ => (slot.tabular_block_len(own), 0),
        };

        let mut derived = slot.derived_len.saturating_mul(entries(selectors));
        if slot.family.is_tabular() {
            let is_tabulated = !slot.is_plain_as_written() && entries(cards) <= most_tabulated;
            derived = Slot::TABLE_HEADER + if is_tabulated { entries(cards) } else { 0 };
            lengths.suits_plain_numbers &= is_tabulated || slot.is_plain_as_written();
        }
        slot.written = take(&mut lengths.values, slot.block_len.saturating_mul(entries(selectors)));
        slot.derived.len = derived;
        self.slots[id] = slot;
    }

    /// How far a table's entry moves for each state of a node.
    const fn stride(&self, table: usize, node: usize) -> usize {
        let nodes = self.tables[table].nodes;
        let mut stride = 0_usize;
        each!(at in nodes => {
            stride = stride.saturating_mul(self.cards[at]).saturating_add((self.nodes[at] == node) as usize);
        });
        stride
    }

    const fn axis(&self, [z, x, y]: [usize; 3], node: usize) -> Axis {
        let strides = [self.stride(z, node), self.stride(x, node), self.stride(y, node)];
        Axis { length: self.variable(node).card, strides }
    }

    /// Gives the number of its multiplications.
    const fn lay_out_contraction(&mut self, id: usize) -> usize {
        let mut contraction = self.contractions[id];
        let Contraction { tables, nodes, .. } = contraction;
        if let Some(pin) = contraction.pin {
            contraction.pinned = self.axis(tables, pin);
        }
        each!(at in nodes => match nodes.start + nodes.len - 1 - at {
            inside @ 0..3 => contraction.inner[2 - inside] = self.axis(tables, self.nodes[at]),
            _ => contraction.outer = contraction.outer.saturating_mul(self.cards[at]),
        });
        self.contractions[id] = contraction;
        entries(nodes.of(self.cards))
    }

    /// The work starts with the number 1 and the root's total. Each contraction's z then comes after its x and y.
    const fn lay_out_work(&mut self, plan: Plan, lengths: &mut Lengths) {
        self.tables[ONE].place = Span { start: 0, len: 1 };
        let mut end = 2;
        let mut multiplications = 0_usize;
        each!(at in plan.components => {
            let mut row = 0;
            each!(term in self.components[at].terms => {
                let slot = &self.slots[self.terms[term].slot];
                row = larger(row, slot.inputs + larger(slot.outputs, 1));
                multiplications = multiplications.saturating_add(self.entries_of(self.components[at].table));
            });
            self.components[at].work = take(&mut end, Component::NOTES + row).start;
        });
        each!(at in plan.tables => {
            if at == plan.seed {
                lengths.forward = larger(lengths.forward, end);
            }
            let len = self.entries_of(at);
            self.tables[at].place = match self.tables[at].slot {
                Some(slot) if self.slots[slot].is_plain_as_written() => self.slots[slot].written,
                Some(slot) => Span { start: self.slots[slot].derived.start.saturating_add(Slot::TABLE_HEADER), len },
                None => take(&mut end, len),
            };
        });
        let contractions = plan.forward.len + plan.backward.len + plan.smoothing.len;
        each!(at in Span { start: plan.forward.start, len: contractions } => {
            multiplications = multiplications.saturating_add(self.lay_out_contraction(at));
        });
        lengths.work = larger(lengths.work, end);
        lengths.multiplications = larger(lengths.multiplications, multiplications);
    }

    /// A component has the same sizes in every plan, so that it also has the same places. They follow from the last plan.
    const fn kalman_lengths(&self, position: usize) -> KalmanLengths {
        let last = self.components[self.plans[self.plans.len() - 1].components.start + position];
        let mut kalman = KalmanLengths {
            states: self.coordinates(last.state),
            forgotten: self.coordinates(Span { start: last.state.start, len: last.forgotten }),
            readings: self.coordinates(last.leaves),
            ..KalmanLengths::NONE
        };
        let mut is_gaussian = false;
        each!(plan in all(self.plans) => {
            let terms = self.components[self.plans[plan].components.start + position].terms;
            is_gaussian |= terms.len == 0;
            each!(at in terms => {
                let slot = &self.slots[self.terms[at].slot];
                is_gaussian |= matches!(slot.family, Family::Normal | Family::DiagonalNormal);
                each!(leaf in last.leaves => if self.nodes[leaf] == self.terms[at].child {
                    kalman.has_full_noise |= matches!(slot.family, Family::Normal) && slot.outputs > 1;
                });
            });
        });
        if is_gaussian {
            let switches = self.entries_of(last.table);
            kalman.copies = if switches.saturating_mul(kalman.copy()) <= MOST_CACHED { switches } else { 1 };
        }
        kalman
    }

    const fn lay_out_components(&mut self, plan: Plan, gaussians: usize, belief: usize, lengths: &mut Lengths) {
        let mut past = gaussians;
        let mut tape = lengths.work;
        let mut cache = 0;
        let mut smoothed = belief;
        let mut answer = lengths.mixtures;
        each!(at in plan.components => {
            let mut component = self.components[at];
            let kalman = self.kalman_lengths(at - plan.components.start);
            let n = kalman.states;
            component.kalman = kalman;
            component.past = take(&mut past, kalman.gaussian()).start;
            component.cache = take(&mut cache, kalman.cache()).start;
            if component.has_memory() {
                component.tape = take(&mut tape, n * (1 + 2 * n)).start;
                component.smoothed = take(&mut smoothed, n * (6 + 2 * n)).start;
            }
            if component.is_single && matches!(self.slots[self.terms[component.terms.start].slot].family, Family::Poisson) {
                let parts = self.entries_of(component.table).saturating_mul(Component::MIXTURE_PART);
                component.mixture = take(&mut answer, parts).start;
            }
            self.components[at] = component;
        });
        lengths.past = lengths.frames.saturating_mul(lengths.frame).saturating_add(past);
        lengths.tape = tape;
        lengths.cache = cache;
        lengths.smoothed = smoothed;
        lengths.answer = larger(lengths.answer, answer);
    }
}

/// A [`Net`] as the macro writes it. Each parameter is the length of one list.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Arrays<const V: usize, const S: usize, const N: usize, const T: usize, const C: usize, const K: usize> {
    pub variables: [Variable; V],
    pub slots: [Slot; S],
    pub nodes: [usize; N],
    pub cards: [usize; N],
    pub tables: [Table; T],
    pub contractions: [Contraction; C],
    pub components: [Component; K],
    pub findings: &'static [Finding],
    pub terms: &'static [Term],
    pub instances: &'static [Instance],
    pub plans: &'static [Plan],
    pub has_plate: bool,
    pub lengths: Lengths,
}

impl<const V: usize, const S: usize, const N: usize, const T: usize, const C: usize, const K: usize>
    Arrays<V, S, N, T, C, K>
{
    /// See [`Parts::lay_out`].
    #[must_use]
    pub const fn laid_out(mut self, most_tabulated: usize) -> Self {
        let mut parts = Parts {
            variables: &mut self.variables,
            slots: &mut self.slots,
            nodes: &self.nodes,
            cards: &mut self.cards,
            tables: &mut self.tables,
            contractions: &mut self.contractions,
            terms: self.terms,
            components: &mut self.components,
            plans: self.plans,
        };
        self.lengths = parts.lay_out(most_tabulated);
        self
    }

    /// Once they are laid out.
    pub const fn net(&'static self) -> Net {
        Net {
            variables: List::Static(&self.variables),
            slots: List::Static(&self.slots),
            nodes: List::Static(&self.nodes),
            cards: List::Static(&self.cards),
            tables: List::Static(&self.tables),
            findings: List::Static(self.findings),
            contractions: List::Static(&self.contractions),
            terms: List::Static(self.terms),
            components: List::Static(&self.components),
            instances: List::Static(self.instances),
            plans: List::Static(self.plans),
            has_plate: self.has_plate,
            lengths: self.lengths,
        }
    }
}
