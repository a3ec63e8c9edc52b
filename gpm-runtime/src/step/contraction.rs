//! The loops of one contraction, z = Σ x · y, and the way back through a row's contractions to its best or a drawn state.

use gpm_core::row::ln_add_exp;
use gpm_core::step::{Axis, Contraction, Net};

use super::values::ln_entry;
use super::{Arithmetic, Interpreted, Planned, Step};

/// Where a contraction is in z, x and y.
type Offsets = [usize; 3];

#[inline(always)]
fn moved([z, x, y]: Offsets, axis: Axis, state: usize) -> Offsets {
    [z + state * axis.strides[0], x + state * axis.strides[1], y + state * axis.strides[2]]
}

/// The innermost loop of z += x · y. Each usual pattern of strides is a loop that the compiler can vectorise.
#[inline(always)]
fn add_products(z: &mut [f64], x: &[f64], y: &[f64], Axis { length, strides }: Axis) {
    match strides {
        [1, 0, 1] => {
            for (z, y) in z[..length].iter_mut().zip(&y[..length]) {
                *z += x[0] * y;
            }
        }
        [1, 1, 1] => {
            for ((z, x), y) in z[..length].iter_mut().zip(&x[..length]).zip(&y[..length]) {
                *z += x * y;
            }
        }
        [a, b, c] => {
            for i in 0..length {
                z[i * a] += x[i * b] * y[i * c];
            }
        }
    }
}

/// z = Σ x · y in plain numbers, over the first states of the pin.
#[inline(always)]
fn contract_in_runs<const IS_UNROLLED: bool>(
    net: &Net,
    contraction: &Contraction,
    pins: usize,
    z: &mut [f64],
    x: &[f64],
    y: &[f64],
) {
    // Adding to -0 changes no number, so the compiler can leave that out.
    z.fill(-0.0);
    let [slow, middle, fast] = contraction.inner;
    for pin in 0..pins {
        let pinned = moved([0; 3], contraction.pinned, pin);
        for outer in 0..contraction.outer {
            let start = if contraction.outer > 1 { outer_offsets(net, contraction, outer, pinned) } else { pinned };
            for i in 0..slow.length {
                for j in 0..middle.length {
                    let [at_z, at_x, at_y] = moved(moved(start, slow, i), middle, j);
                    let (z, x, y) = (&mut z[at_z..], &x[at_x..], &y[at_y..]);
                    if IS_UNROLLED { add_products(z, x, y, fast) } else { add_products_apart(z, x, y, fast) }
                }
            }
        }
    }
}

/// For a plan that is data. Vector loops take longer to start than a few products do.
#[inline(never)]
fn contract_short(net: &Net, contraction: &Contraction, pins: usize, z: &mut [f64], x: &[f64], y: &[f64]) {
    let [slow, middle, fast] = contraction.inner;
    if pins * contraction.outer * slow.length > 1 {
        return contract_long(net, contraction, pins, z, x, y);
    }
    z.fill(-0.0);
    let (mut start, mut at) = ([0; 3], [0; 3]);
    let mut left_in_run = fast.length;
    for _ in 0..middle.length * fast.length {
        z[at[0]] += x[at[1]] * y[at[2]];
        at = moved(at, fast, 1);
        left_in_run -= 1;
        if left_in_run == 0 {
            start = moved(start, middle, 1);
            (at, left_in_run) = (start, fast.length);
        }
    }
}

#[inline(never)]
fn add_products_apart(z: &mut [f64], x: &[f64], y: &[f64], axis: Axis) {
    add_products(z, x, y, axis);
}

#[inline(never)]
fn contract_long(net: &Net, contraction: &Contraction, pins: usize, z: &mut [f64], x: &[f64], y: &[f64]) {
    contract_in_runs::<false>(net, contraction, pins, z, x, y);
}

/// Moves some offsets by one joint state of the nodes outside a contraction's inner loops.
fn outer_offsets(net: &Net, contraction: &Contraction, mut outer: usize, mut at: Offsets) -> Offsets {
    let nodes = contraction.nodes.of(&net.nodes).iter().zip(contraction.nodes.of(&net.cards));
    for (&node, &card) in nodes.rev().skip(contraction.inner.len()) {
        let state = outer % card;
        outer /= card;
        for (at, table) in at.iter_mut().zip(contraction.tables) {
            *at += entry_of(net, table, |other| if other == node { state } else { 0 });
        }
    }
    at
}

/// The entry of a table at some states of its nodes.
fn entry_of(net: &Net, table: usize, state_of: impl Fn(usize) -> usize) -> usize {
    let nodes = net.tables[table].nodes;
    nodes.of(&net.nodes).iter().zip(nodes.of(&net.cards)).fold(0, |entry, (&node, card)| entry * card + state_of(node))
}

impl<'a, P: Planned<'a>> Step<'a, P> {
    /// z = Σ x · y. With the pin in one state, x is its weight there, which is 1.
    #[inline(always)]
    pub(super) fn contract(&mut self, contraction: &Contraction, pinned: Option<usize>) {
        let net = self.planned.net();
        let [z, x, y] = contraction.tables;
        let (z, x, y) = (&net.tables[z], &net.tables[x], &net.tables[y]);
        if !P::IS_UNROLLED && (!self.is_plain() || self.is_cut(x) || self.is_cut(y)) {
            return self.interpret(|step| step.contract_by_entries(contraction, pinned));
        }
        let (earlier, rest) = self.work.split_at_mut(z.place.start);
        let x = x.place.of(if x.slot.is_some() { self.values } else { earlier });
        let y = y.place.of(if y.slot.is_some() { self.values } else { earlier });
        let z = &mut rest[..z.place.len];
        let (x, y, pins) = match pinned {
            Some(state) => (&[1.0][..], &y[state * contraction.pinned.strides[2]..], 1),
            None => (x, y, contraction.pinned.length),
        };
        match contraction.inner[2].length {
            _ if P::IS_UNROLLED => contract_in_runs::<true>(net, contraction, pins, z, x, y),
            ..8 => contract_short(net, contraction, pins, z, x, y),
            _ => contract_long(net, contraction, pins, z, x, y),
        }
    }
}

impl<'a> Step<'a, Interpreted<'a>> {
    /// One entry of any table, in the step's arithmetic.
    fn read(&self, table: usize, entry: usize) -> f64 {
        let net = self.planned.net();
        let table = &net.tables[table];
        match self.slot_of(table) {
            _ if self.is_cut(table) => self.one(),
            None => self.work[table.place.start + entry],
            Some(_) if self.is_plain() => self.values[table.place.start + entry],
            Some(slot) => ln_entry(net, slot, slot.written.of(self.values), entry) - self.values[slot.derived.start],
        }
    }

    /// A contraction in any arithmetic, and under any `Do`.
    #[inline(never)]
    fn contract_by_entries(&mut self, contraction: &Contraction, pinned: Option<usize>) {
        let pins = pinned.map_or(0..contraction.pinned.length, |state| state..state + 1);
        let net = self.planned.net();
        let arithmetic = self.planned.arithmetic();
        let [z, x, y] = contraction.tables;
        self.table(z).fill(if arithmetic == Arithmetic::Plain { 0.0 } else { f64::NEG_INFINITY });
        let first = net.tables[z].place.start;
        let [slow, middle, fast] = contraction.inner;
        for (pin, outer) in pins.flat_map(|pin| (0..contraction.outer).map(move |outer| (pin, outer))) {
            let start = outer_offsets(net, contraction, outer, moved([0; 3], contraction.pinned, pin));
            for (i, j) in (0..slow.length).flat_map(|i| (0..middle.length).map(move |j| (i, j))) {
                for k in 0..fast.length {
                    let [at_z, at_x, at_y] = moved(moved(moved(start, slow, i), middle, j), fast, k);
                    let x = if pinned.is_some() { self.one() } else { self.read(x, at_x) };
                    let y = self.read(y, at_y);
                    let sum = &mut self.work[first + at_z];
                    *sum = match arithmetic {
                        Arithmetic::Plain => *sum + x * y,
                        Arithmetic::LnSum => ln_add_exp(*sum, x + y),
                        Arithmetic::LnMax => sum.max(x + y),
                    };
                }
            }
        }
    }

    /// After a pass forwards in logarithms over a row: gives each variable, last summed first, the state of the highest
    /// ln product plus `noise`.
    pub fn trace(&self, states: &mut [usize], mut noise: impl FnMut() -> f64) {
        let net = self.planned.net();
        for (id, state) in states.iter_mut().enumerate() {
            *state = self.window.of(id).state().unwrap_or(0);
        }
        for contraction in self.planned.plan().forward.of(&net.contractions).iter().rev() {
            let Some(node) = contraction.summed.filter(|&node| !self.window.of(node).is_known()) else { continue };
            let mut best = (0, f64::NEG_INFINITY);
            for state in 0..net.variables[node].card {
                states[node] = state;
                let ln_factor = |table| self.read(table, entry_of(net, table, |node| states[node]));
                let score = ln_factor(contraction.tables[1]) + ln_factor(contraction.tables[2]) + noise();
                if score > best.1 {
                    best = (state, score);
                }
            }
            states[node] = best.0;
        }
    }
}
