//! Lays out the output of one `z = Σ x · y`, and turns it into loops.

use std::ops::Range;

use super::memory::Memory;
use super::packing::Packing;
use crate::ir::VariableId;
use crate::program::{Form, ONE, Op, Pair, Span, VECTOR};

/// Products of numbers or of vectors in one block, so that its inputs stay in the cache.
const BLOCK_PRODUCTS: usize = 4096;
/// Terms that a block sums in registers even when its output is large.
const BLOCK_TERMS: usize = 64;
/// Up to this many products may be listed one by one.
const MOST_LISTED: usize = 96;
/// From this many products of numbers or of vectors on, threads share a contraction.
const LEAST_SHARED: usize = 1 << 18;
/// It is then cut into at least this many parts.
const LEAST_PARTS: usize = 8;

/// An axis of a table.
#[derive(Debug, Clone, Copy)]
pub struct Stride {
    pub variable: VariableId,
    pub step: usize,
}

/// A table and its memory.
#[derive(Debug, Clone)]
pub struct Table {
    /// In [`Assembler::strides`], the outermost first.
    axes: Range<usize>,
    pub packing: Packing,
    pub at: Range<usize>,
}

impl Table {
    pub const ONE: Self = Self { axes: 0..0, packing: Packing::NONE, at: ONE..ONE + 1 };
}

/// Where a table goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Anywhere, and the output of a product may have any layout.
    Free,
    /// Where nothing has been, since it is filled before the program runs.
    Unused,
    /// Anywhere, with its axes in the given order and no padding.
    Plain,
    /// The same, from this address on.
    At(usize),
}

/// An axis of a contraction, and its step in x and y. That is 0 in a table that lacks it.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub card: usize,
    pub steps: [usize; 2],
}

/// The same, with what it stands for.
#[derive(Debug, Clone, Copy)]
struct MergedAxis {
    variable: VariableId,
    axis: Axis,
    /// Whether z has it.
    is_kept: bool,
}

fn size(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.card).product()
}

pub fn span(range: &Range<usize>) -> Span {
    // A program that outgrows 32 bits is priced and refused before it runs.
    Span { start: range.start as u32, end: range.end as u32 }
}

/// The program so far.
#[derive(Debug, Default)]
pub struct Assembler<'a> {
    pub cards: &'a [usize],
    pub memory: Memory,
    pub ops: Vec<Op>,
    pub pairs: Vec<Pair>,
    /// Whether the contractions that follow take maxima.
    pub maximises: bool,
    /// The axes of all tables.
    strides: Vec<Stride>,
    // Reused by each contraction.
    merged: Vec<MergedAxis>,
    axes: Vec<Axis>,
    order: Vec<VariableId>,
}

impl<'a> Assembler<'a> {
    /// With room for about so many ops.
    pub fn new(cards: &'a [usize], ops: usize) -> Self {
        let mut pairs = Vec::with_capacity(16 * ops);
        // The list of a loop that runs once.
        pairs.push(Pair::default());
        Self { cards, pairs, ops: Vec::with_capacity(ops), strides: Vec::with_capacity(3 * ops), ..Self::default() }
    }

    pub fn strides_of(&self, table: &Table) -> &[Stride] {
        &self.strides[table.axes.clone()]
    }

    /// The step along an axis; 0 if the table lacks it.
    pub fn step(&self, table: &Table, variable: VariableId) -> usize {
        self.strides_of(table).iter().find(|stride| stride.variable == variable).map_or(0, |stride| stride.step)
    }

    /// A table with the axes of `packing` innermost, and the other `variables` outside them in that order.
    pub fn lay_out(&mut self, variables: &[VariableId], packing: Packing, place: Place) -> Table {
        let first = self.strides.len();
        for &variable in variables.iter().filter(|&&variable| !packing.has(variable)) {
            self.strides.push(Stride { variable, step: 0 });
        }
        self.strides.extend(packing.variables().map(|variable| Stride { variable, step: 0 }));
        let mut length = 1;
        for (inside, stride) in (1..).zip(self.strides[first..].iter_mut().rev()) {
            stride.step = length;
            length = if inside == packing.axes() { packing.padded() } else { length * self.cards[stride.variable] };
        }
        let at = match place {
            Place::Free | Place::Plain => self.memory.take(length),
            Place::Unused => self.memory.grow(length),
            Place::At(start) => start..start + length,
        };
        Table { axes: first..self.strides.len(), packing, at }
    }

    /// A packed copy, unless the table is packed so already or has none of those axes. It is repeated along any that it lacks.
    pub fn pack(&mut self, table: &Table, packing: Packing) -> Option<Table> {
        if packing.axes() == 0
            || table.packing == packing
            || packing.variables().all(|variable| self.step(table, variable) == 0)
        {
            return None;
        }
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        order.extend(self.strides_of(table).iter().map(|stride| stride.variable));
        let packed = self.lay_out(&order, packing, Place::Free);
        self.order = order;

        let mut axes = std::mem::take(&mut self.axes);
        axes.clear();
        let axis =
            |stride: &Stride| Axis { card: self.cards[stride.variable], steps: [self.step(table, stride.variable), 0] };
        axes.extend(self.strides_of(&packed).iter().map(axis));
        let (outer, lanes) = axes.split_at(axes.len() - packing.axes());
        let (groups, rows) = split_inner(outer, BLOCK_PRODUCTS / packing.padded(), BLOCK_PRODUCTS);
        self.push(Form::Pack, [table, &Table::ONE, &packed], [groups, &[], rows, lanes]);
        self.axes = axes;
        Some(packed)
    }

    /// Appends the ops that sum x · y down to `scope`. Each input has the `packing`, or none of its axes.
    pub fn contract(&mut self, [x, y]: [&Table; 2], scope: &[VariableId], packing: Packing, place: Place) -> Table {
        let is_packed = |table: &Table| packing.axes() > 0 && table.packing == packing;
        let inputs = if is_packed(y) && !is_packed(x) { [y, x] } else { [x, y] };
        let packed_axes = packing.variables().filter(|variable| scope.contains(variable)).count();
        self.merge_axes(inputs, scope, packing);
        let is_split = self.split_for_threads();
        let is_direct = !is_split && (packed_axes == 0 || packed_axes == packing.axes() && place == Place::Free);
        if is_direct && place != Place::Free {
            self.merged.sort_by_key(|axis| scope.iter().position(|&variable| variable == axis.variable));
        }

        let mut order = std::mem::take(&mut self.order);
        order.clear();
        order.extend(self.merged.iter().filter(|axis| axis.is_kept).map(|axis| axis.variable));
        let out_packing = if packed_axes > 0 { packing } else { Packing::NONE };
        let z = self.lay_out(&order, out_packing, if is_direct { place } else { Place::Free });
        self.order = order;
        let form = match [inputs[0], inputs[1], &z].map(is_packed) {
            [false, ..] => Form::Scalar,
            [true, false, _] => Form::Scale,
            [true, true, true] => Form::Zip,
            [true, true, false] => Form::Dot,
        };
        self.multiply(form, [inputs[0], inputs[1], &z], packing);
        if is_direct {
            return z;
        }
        let summed = self.contract([&z, &Table::ONE], scope, Packing::NONE, place);
        self.memory.give_back(&z.at);
        summed
    }

    /// Lists the axes outside the packing. Those of the larger input come first, so that it is read in its own order, and each
    /// part of it serves all that only the smaller has.
    fn merge_axes(&mut self, inputs: [&Table; 2], scope: &[VariableId], packing: Packing) {
        let Self { cards, strides, merged, .. } = self;
        let mut add = |variable: VariableId, input: usize, step: usize| {
            let position = merged.iter().position(|axis| axis.variable == variable).unwrap_or(merged.len());
            if position == merged.len() {
                merged.push(MergedAxis {
                    variable,
                    axis: Axis { card: cards[variable], steps: [0; 2] },
                    is_kept: false,
                });
            }
            merged[position].axis.steps[input] += step;
            merged[position].is_kept = step == 0;
        };
        let larger = usize::from(inputs[1].at.len() > inputs[0].at.len());
        for input in [larger, 1 - larger] {
            let all = &strides[inputs[input].axes.clone()];
            // A packed input is addressed in vectors.
            let is_packed = packing.axes() > 0 && inputs[input].packing == packing;
            for stride in if is_packed { &all[..all.len() - packing.axes()] } else { all } {
                add(stride.variable, input, if is_packed { stride.step / VECTOR } else { stride.step });
            }
        }
        scope.iter().filter(|&&variable| !packing.has(variable)).for_each(|&variable| add(variable, 0, 0));
    }

    /// A long sum with few outputs is first taken for each state of its outermost axes. Keeps those, and says if there are any.
    fn split_for_threads(&mut self) -> bool {
        let mut outputs = 1;
        let mut terms = 1;
        for merged in &self.merged {
            *(if merged.is_kept { &mut outputs } else { &mut terms }) *= merged.axis.card;
        }
        if outputs > BLOCK_PRODUCTS / 4 || outputs * terms < LEAST_SHARED {
            return false;
        }
        let mut parts = 1;
        for merged in self.merged.iter_mut().filter(|axis| !axis.is_kept) {
            if parts >= LEAST_PARTS || terms / merged.axis.card < 2 * BLOCK_TERMS {
                break;
            }
            merged.is_kept = true;
            parts *= merged.axis.card;
            terms /= merged.axis.card;
        }
        parts > 1
    }

    /// Turns the merged axes into loops.
    fn multiply(&mut self, form: Form, [x, y, z]: [&Table; 3], packing: Packing) {
        let vectors = Axis { card: packing.padded() / VECTOR, steps: [1, usize::from(form != Form::Scale)] };
        let mut axes = std::mem::take(&mut self.axes);
        axes.clear();
        let mut kept = 0;
        for (is_kept, has_vectors) in [(true, matches!(form, Form::Zip | Form::Scale)), (false, form == Form::Dot)] {
            kept = axes.len();
            for merged in self.merged.iter().filter(|axis| axis.is_kept == is_kept) {
                axes.push(merged.axis);
            }
            if has_vectors {
                axes.push(vectors);
            }
        }
        self.merged.clear();

        let products = size(&axes);
        let (kept, summed) = axes.split_at(kept);
        if form == Form::Scalar && products <= MOST_LISTED {
            let [x, y, z, none, terms] = [&x.at, &y.at, &z.at, &(0..1), &(0..size(summed))].map(span);
            let rows = push_offsets(&mut self.pairs, Pair { x: x.start, y: y.start }, &axes);
            let Self { maximises, .. } = *self;
            let form = Form::Listed;
            self.ops.push(Op { x, y, z, groups: none, passes: none, rows, terms, form, maximises, is_shared: false });
        } else {
            let (passes, terms) = split_inner(summed, BLOCK_TERMS.max(BLOCK_PRODUCTS / size(kept)), BLOCK_PRODUCTS);
            let parts = if products >= LEAST_SHARED && size(kept) >= 2 * LEAST_PARTS { LEAST_PARTS } else { 1 };
            let most_rows = (size(kept) / parts).min(BLOCK_PRODUCTS);
            let (groups, rows) = split_inner(kept, BLOCK_PRODUCTS / size(terms), most_rows);
            self.push(form, [x, y, z], [groups, passes, rows, terms]);
        }
        self.axes = axes;
    }

    fn push(&mut self, form: Form, tables: [&Table; 3], loops: [&[Axis]; 4]) {
        let is_shared = loops.iter().map(|axes| size(axes)).product::<usize>() >= LEAST_SHARED;
        let [x, y, z] = tables.map(|table| span(&table.at));
        let [groups, passes, rows, terms] = loops.map(|axes| match axes {
            [] => span(&(0..1)),
            _ => push_offsets(&mut self.pairs, Pair::default(), axes),
        });
        self.ops.push(Op { x, y, z, groups, passes, rows, terms, form, maximises: self.maximises, is_shared });
    }
}

/// The outer axes, and the innermost that have about the `wanted` number of joint states. A loop that would be very short takes
/// in more, up to the `most`.
fn split_inner(axes: &[Axis], wanted: usize, most: usize) -> (&[Axis], &[Axis]) {
    const SHORT: usize = 8;
    let mut first = axes.len();
    let mut states = 1;
    while first > 0 {
        let more = states * axes[first - 1].card;
        if states > 1 && (more > most || more > wanted && states >= SHORT) {
            break;
        }
        first -= 1;
        states = more;
    }
    axes.split_at(first)
}

/// Appends the offsets in x and y of every joint state of `axes`, the last changing fastest.
pub fn push_offsets(pairs: &mut Vec<Pair>, start: Pair, axes: &[Axis]) -> Span {
    let first = pairs.len();
    pairs.resize(first + size(axes), start);
    let added = &mut pairs[first..];
    let mut done = 1;
    for axis in axes.iter().rev() {
        let (inner, rest) = added.split_at_mut(done);
        let mut shift = Pair::default();
        for state in 1..axis.card {
            shift = shift.plus(Pair { x: axis.steps[0] as u32, y: axis.steps[1] as u32 });
            rest[(state - 1) * done..].iter_mut().zip(&*inner).for_each(|(pair, inner)| *pair = inner.plus(shift));
        }
        done *= axis.card;
    }
    span(&(first..pairs.len()))
}
