//! Turns one `z = Σ x · y` into loops.
//!
//! The innermost axes of the three tables merge into one contiguous run, over which the kernels vectorise. A table that
//! has only some of those axes is first spread over the rest; a cost model says when that pays.

use std::ops::Range;

use super::memory::Memory;
use super::tree::{Rank, union};
use crate::program::{Block, Form, ONE, Op, Pair, Span};

/// Products in one block, so that it stays in the first-level cache.
const BLOCK_PRODUCTS: usize = 4096;
/// Terms that a block sums in registers even when its output is large.
const BLOCK_TERMS: usize = 32;
/// Up to this many products may be listed one by one.
const MOST_LISTED: usize = 512;
/// Longer runs gain nothing.
const LONGEST_RUN: usize = 1024;

/// A table and its memory.
#[derive(Debug, Clone)]
pub struct Table {
    pub scope: Vec<Rank>,
    pub at: Range<usize>,
}

impl Table {
    pub fn one() -> Self {
        Self { scope: Vec::new(), at: ONE..ONE + 1 }
    }

    /// The step along an axis; 0 if the table lacks it.
    pub fn stride(&self, cards: &[usize], rank: Rank) -> usize {
        let position = self.scope.binary_search(&rank);
        position.map_or(0, |position| self.scope[position + 1..].iter().map(|&inner| cards[inner]).product())
    }

    fn axes_in(&self, run: &[Rank]) -> usize {
        run.iter().filter(|rank| self.scope.contains(rank)).count()
    }
}

pub fn span(range: &Range<usize>) -> Span {
    // A program that outgrows 32 bits is priced and refused before it runs.
    Span { start: range.start as u32, end: range.end as u32 }
}

/// The program so far.
#[derive(Debug)]
pub struct Assembler<'a> {
    pub cards: &'a [usize],
    pub memory: Memory,
    pub ops: Vec<Op>,
    pub blocks: Vec<Block>,
    pub pairs: Vec<Pair>,
}

/// One way to vectorise: the run is the last `axes` axes, and `spread` says which of x, y and z must gain some.
#[derive(Debug, Clone, Copy)]
struct Vectorisation {
    axes: usize,
    form: Form,
    spread: [bool; 3],
    nanoseconds: f64,
}

impl<'a> Assembler<'a> {
    pub fn new(cards: &'a [usize]) -> Self {
        Self { cards, memory: Memory::default(), ops: Vec::new(), blocks: Vec::new(), pairs: Vec::new() }
    }

    fn size(&self, scope: &[Rank]) -> usize {
        scope.iter().map(|&rank| self.cards[rank]).product()
    }

    pub fn allocate(&mut self, scope: Vec<Rank>) -> Table {
        Table { at: self.memory.take(self.size(&scope)), scope }
    }

    /// Appends the ops that compute z.
    pub fn contract(&mut self, x: &Table, y: &Table, z: &Table, maximises: bool) {
        self.contract_with([x, y, z], maximises, true);
    }

    fn contract_with(&mut self, tables: [&Table; 3], maximises: bool, may_spread: bool) {
        let axes = union(&union(&tables[0].scope, &tables[1].scope), &tables[2].scope);
        // Setting up loops takes longer than a few dozen products.
        if self.size(&axes) <= 48 {
            return self.push_listed(tables, &axes, maximises);
        }
        let candidates = (0..=axes.len()).take_while(|&k| k <= 1 || self.size(&axes[axes.len() - k..]) <= LONGEST_RUN);
        let best = candidates
            .filter_map(|k| self.vectorisation(tables, &axes, k))
            .filter(|way| may_spread || way.spread == [false; 3])
            .min_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds))
            .expect("scalar loops always work");

        if best.form == Form::Listed {
            return self.push_listed(tables, &axes, maximises);
        }

        let (outer, run) = axes.split_at(axes.len() - best.axes);
        let spread = [0, 1, 2].map(|i| best.spread[i].then(|| self.allocate(union(&tables[i].scope, run))));
        let [x, y, z] = [0, 1, 2].map(|i| spread[i].as_ref().unwrap_or(tables[i]));
        for (input, wide) in [x, y].into_iter().enumerate().filter(|&(input, _)| best.spread[input]) {
            self.contract_with([tables[input], &Table::one(), wide], maximises, false);
        }
        let (x, y) = if best.form == Form::Scale && x.axes_in(run) == 0 { (y, x) } else { (x, y) };
        self.push([x, y, z], outer, self.size(run), best.form, maximises);
        if best.spread[2] {
            self.contract_with([z, &Table::one(), tables[2]], maximises, false);
        }
        spread.iter().flatten().for_each(|table| self.memory.give_back(&table.at));
    }

    /// The cost model, fitted by hand to the kernels' timings.
    fn vectorisation(&self, tables: [&Table; 3], axes: &[Rank], k: usize) -> Option<Vectorisation> {
        let products = self.size(axes) as f64;
        if k == 0 {
            let (form, setting_up) =
                if products <= MOST_LISTED as f64 { (Form::Listed, 5.0) } else { (Form::Scalar, 40.0) };
            let nanoseconds = setting_up + products + 0.5 * tables[2].at.len() as f64;
            return Some(Vectorisation { axes: 0, form, spread: [false; 3], nanoseconds });
        }
        let run = &axes[axes.len() - k..];
        let has = tables.map(|table| table.axes_in(run));
        let form = match has.map(|count| count > 0) {
            [false, false, _] => return None,
            [true, true, true] => Form::Zip,
            [true, true, false] => Form::Dot,
            _ => Form::Scale,
        };
        let spread = [0, 1, 2].map(|i| has[i] < k && (has[i] > 0 || (i == 2 && form == Form::Scale)));
        let spread_size = |i: usize| self.size(&union(&tables[i].scope, run)) as f64;
        let spreading: f64 = (0..3).filter(|&i| spread[i]).map(|i| 15.0 + 1.5 * spread_size(i)).sum();

        let width = self.size(run);
        let chunks = (width / 16) as f64 + f64::from((width % 16).count_ones());
        let per_run = |per_chunk: f64, per_entry: f64| per_chunk * chunks / width as f64 + per_entry;
        let multiplying = products * per_run(1.3, if form == Form::Scale { 0.17 } else { 0.25 });
        let storing = match form {
            Form::Dot => tables[2].at.len() as f64 * 4.0,
            _ => spread_size(2) * per_run(1.0, 0.15),
        };
        Some(Vectorisation { axes: k, form, spread, nanoseconds: 45.0 + multiplying + storing + spreading })
    }

    fn push_listed(&mut self, [x, y, z]: [&Table; 3], axes: &[Rank], maximises: bool) {
        let summed = axes.iter().filter(|rank| !z.scope.contains(rank));
        let offsets = self.offsets(&z.scope.iter().chain(summed).copied().collect::<Vec<_>>(), x, y);
        let (first, width) = (self.pairs.len(), (offsets.len() / z.at.len()) as u32);
        let [x, y, z, none] = [&x.at, &y.at, &z.at, &(0..0)].map(span);
        self.pairs.extend(
            offsets.iter().map(|pair| Pair { x: x.start.wrapping_add(pair.x), y: y.start.wrapping_add(pair.y) }),
        );
        let rows = span(&(first..self.pairs.len()));
        self.ops.push(Op { x, y, z, blocks: none, rows, terms: none, width, form: Form::Listed, maximises });
    }

    /// Splits the axes outside the run between the loops over blocks, rows and terms.
    fn push(&mut self, [x, y, z]: [&Table; 3], outer: &[Rank], width: usize, form: Form, maximises: bool) {
        let (kept, summed): (Vec<Rank>, Vec<Rank>) = outer.iter().partition(|rank| z.scope.contains(rank));
        let innermost = |axes: &[Rank], most: usize| {
            (0..axes.len()).find(|&first| self.size(&axes[first..]) <= most).unwrap_or(axes.len().saturating_sub(1))
        };
        let most_terms = BLOCK_TERMS.max(BLOCK_PRODUCTS / (width * self.size(&kept)));
        let (outer_summed, terms) = summed.split_at(innermost(&summed, most_terms));
        let (outer_kept, rows) = kept.split_at(innermost(&kept, BLOCK_PRODUCTS / (width * self.size(terms))));

        let block_len = self.size(rows) * if form == Form::Dot { 1 } else { width };
        let (first_block, passes) = (self.blocks.len(), self.size(outer_summed));
        let starts = self.offsets(&[outer_kept, outer_summed].concat(), x, y);
        self.blocks.extend(starts.into_iter().enumerate().map(|(index, inputs)| Block {
            inputs,
            z: (index / passes * block_len) as u32,
            adds: index % passes > 0,
        }));
        let [rows, terms] = [rows, terms].map(|axes| {
            let first = self.pairs.len();
            self.pairs.extend(self.offsets(axes, x, y));
            span(&(first..self.pairs.len()))
        });
        let [x, y, z, blocks] = [&x.at, &y.at, &z.at, &(first_block..self.blocks.len())].map(span);
        self.ops.push(Op { x, y, z, blocks, rows, terms, width: width as u32, form, maximises });
    }

    /// The offsets in x and y of every joint state of `axes`, the last changing fastest.
    fn offsets(&self, axes: &[Rank], x: &Table, y: &Table) -> Vec<Pair> {
        let mut offsets = Vec::with_capacity(self.size(axes));
        offsets.push(Pair::default());
        for &rank in axes.iter().rev() {
            let (inner, [x, y]) = (offsets.len(), [x, y].map(|table| table.stride(self.cards, rank) as u32));
            for earlier in 0..inner * (self.cards[rank] - 1) {
                offsets.push(Pair { x: offsets[earlier].x + x, y: offsets[earlier].y + y });
            }
        }
        offsets
    }
}
