//! The loops of a contraction, `z = Σ x · y`. The instruction set is chosen once per call; nothing here allocates.

use fearless_simd::{Level, Simd, dispatch};
use gpm_core::program::{Form, Op, Pair, Program, Span};

use super::arithmetic::{LaneSum, Lanes, LogMax, LogSum, Max, Semiring, Sum};

/// The best instruction set of this processor.
pub fn detect() -> Level {
    Level::try_detect().unwrap_or(Level::baseline())
}

/// Runs `ops` on plain numbers. With `all_max`, every sum becomes a maximum.
pub fn run(level: Level, program: &Program, ops: &[Op], memory: &mut [f64], all_max: bool) {
    dispatch!(level, simd => run_mixed::<_, Sum, Max>(simd, program, ops, memory, all_max));
}

/// The same on logarithms.
pub fn run_logarithms(program: &Program, ops: &[Op], memory: &mut [f64], all_max: bool) {
    dispatch!(Level::baseline(), simd => run_mixed::<_, LogSum, LogMax>(simd, program, ops, memory, all_max));
}

/// Sums for several cases at once.
pub fn run_lanes(level: Level, program: &Program, ops: &[Op], memory: &mut [Lanes]) {
    dispatch!(level, simd => run_all::<_, LaneSum>(simd, program, ops, memory));
}

#[inline(always)]
fn run_mixed<S: Simd, Adding, Maximising>(simd: S, program: &Program, ops: &[Op], memory: &mut [f64], all_max: bool)
where
    Adding: Semiring<Number = f64>,
    Maximising: Semiring<Number = f64>,
{
    let pairs = &*program.pairs;
    for op in ops {
        if all_max || op.maximises {
            contract::<S, Maximising>(simd, program, pairs, op, memory);
        } else {
            contract::<S, Adding>(simd, program, pairs, op, memory);
        }
    }
}

#[inline(always)]
fn run_all<S: Simd, R: Semiring>(simd: S, program: &Program, ops: &[Op], memory: &mut [R::Number]) {
    let pairs = &*program.pairs;
    for op in ops {
        contract::<S, R>(simd, program, pairs, op, memory);
    }
}

/// Most variables have two to four states, and their sums are unrolled.
#[inline(always)]
fn contract<S: Simd, R: Semiring>(simd: S, program: &Program, pairs: &[Pair], op: &Op, memory: &mut [R::Number]) {
    let (products, z) = (&pairs[op.rows.range()], op.z.start as usize);
    match (op.form, op.width) {
        (Form::Listed, 1) => listed::<R>(products, 1, z, memory),
        (Form::Listed, 2) => listed::<R>(products, 2, z, memory),
        (Form::Listed, 3) => listed::<R>(products, 3, z, memory),
        (Form::Listed, 4) => listed::<R>(products, 4, z, memory),
        (Form::Listed, width) => listed::<R>(products, width as usize, z, memory),
        _ => contract_apart::<S, R>(simd, program, op, memory),
    }
}

#[inline(always)]
fn listed<R: Semiring>(mut products: &[Pair], width: usize, mut z: usize, memory: &mut [R::Number]) {
    while let Some(([first, later @ ..], rest)) = products.split_at_checked(width) {
        let product = |pair: &Pair| R::mul(memory[pair.x as usize], memory[pair.y as usize]);
        let mut sum = product(first);
        for pair in later {
            sum = R::add(sum, product(pair));
        }
        memory[z] = sum;
        (products, z) = (rest, z + 1);
    }
}

/// A function of its own, so that the loop over small contractions keeps its values in registers.
#[inline(never)]
fn contract_apart<S: Simd, R: Semiring>(simd: S, program: &Program, op: &Op, memory: &mut [R::Number]) {
    // A macro, since a kernel gets the instruction set only if it is inlined into `vectorize`.
    macro_rules! vectorized {
        ($($kernel:tt)+) => {
            simd.vectorize(
                #[inline(always)]
                || for_each_block::<R>(program, op, memory, #[inline(always)] |loops, z| loops.$($kernel)+(z)),
            )
        };
    }
    match op.form {
        Form::Zip => vectorized!(runs::<false>),
        Form::Scale => vectorized!(runs::<true>),
        Form::Dot => vectorized!(dot),
        _ => vectorized!(scalar),
    }
}

/// The inputs and offsets of one block.
struct Loops<'a, R: Semiring> {
    x: &'a [R::Number],
    y: &'a [R::Number],
    rows: &'a [Pair],
    terms: &'a [Pair],
    width: usize,
    adds: bool,
}

#[inline(always)]
fn for_each_block<R: Semiring>(
    program: &Program,
    op: &Op,
    memory: &mut [R::Number],
    kernel: impl Fn(&Loops<'_, R>, &mut [R::Number]),
) {
    let (blocks, pairs) = (&*program.blocks, &*program.pairs);
    let (before, rest) = memory.split_at_mut(op.z.start as usize);
    let (z, after) = rest.split_at_mut(op.z.range().len());
    let (before, after) = (&*before, &*after);
    let input = |span: Span| match span.start.checked_sub(op.z.end) {
        Some(start) => &after[start as usize..],
        None => &before[span.start as usize..],
    };
    let (x, y, rows, terms) = (input(op.x), input(op.y), &pairs[op.rows.range()], &pairs[op.terms.range()]);
    for block in &blocks[op.blocks.range()] {
        let (x, y, z) = (&x[block.inputs.x as usize..], &y[block.inputs.y as usize..], &mut z[block.z as usize..]);
        kernel(&Loops { x, y, rows, terms, width: op.width as usize, adds: block.adds }, z);
    }
}

impl<R: Semiring> Loops<'_, R> {
    #[inline(always)]
    fn product(&self, row: Pair, term: Pair) -> R::Number {
        R::mul(self.x[row.x as usize + term.x as usize], self.y[row.y as usize + term.y as usize])
    }

    #[inline(always)]
    fn scalar(&self, z: &mut [R::Number]) {
        match (self.terms, self.adds) {
            (&[_], false) => self.scalar_unrolled([], z),
            (&[_, b], false) => self.scalar_unrolled([b], z),
            (&[_, b, c], false) => self.scalar_unrolled([b, c], z),
            _ => {
                for (z, &row) in z.iter_mut().zip(self.rows) {
                    let start = if self.adds { *z } else { R::ZERO };
                    *z = self.terms.iter().fold(start, |sum, &term| R::add(sum, self.product(row, term)));
                }
            }
        }
    }

    /// The first term has offset 0.
    #[inline(always)]
    fn scalar_unrolled<const N: usize>(&self, later_terms: [Pair; N], z: &mut [R::Number]) {
        for (z, &row) in z.iter_mut().zip(self.rows) {
            let mut sum = self.product(row, Pair::default());
            for term in later_terms {
                sum = R::add(sum, self.product(row, term));
            }
            *z = sum;
        }
    }

    /// Adds `x[l] · y[l]`, or with `SCALE` `x[l] · y`, to `sums[l]`, from `at` within the run.
    #[inline(always)]
    fn accumulate<const N: usize, const SCALE: bool>(
        &self,
        sums: &mut [R::Number; N],
        row: Pair,
        term: Pair,
        at: usize,
    ) {
        let (x, y) = (row.x as usize + term.x as usize, row.y as usize + term.y as usize);
        let x = &self.x[x + at..x + at + N];
        let y = if SCALE { &self.y[y..y + 1] } else { &self.y[y + at..y + at + N] };
        for l in 0..N {
            sums[l] = R::add(sums[l], R::mul(x[l], y[if SCALE { 0 } else { l }]));
        }
    }

    /// Cuts the run into chunks that fit the registers, longest first.
    #[inline(always)]
    fn runs<const SCALE: bool>(&self, z: &mut [R::Number]) {
        let mut done = 0;
        if R::VECTORISES_RUNS {
            done = self.chunks::<16, SCALE>(z, done);
            done = self.chunks::<8, SCALE>(z, done);
        }
        done = self.chunks::<4, SCALE>(z, done);
        done = self.chunks::<2, SCALE>(z, done);
        self.chunks::<1, SCALE>(z, done);
    }

    /// Computes as many chunks of `N` as fit after `start` in every row, and returns where they end.
    #[inline(always)]
    fn chunks<const N: usize, const SCALE: bool>(&self, z: &mut [R::Number], start: usize) -> usize {
        let end = start + (self.width - start) / N * N;
        if start == end {
            return end;
        }
        for (r, &row) in self.rows.iter().enumerate() {
            let (chunks, _) = z[r * self.width + start..r * self.width + end].as_chunks_mut::<N>();
            for (chunk, z) in chunks.iter_mut().enumerate() {
                let mut sums = if self.adds { *z } else { [R::ZERO; N] };
                for &term in self.terms {
                    self.accumulate::<N, SCALE>(&mut sums, row, term, start + chunk * N);
                }
                *z = sums;
            }
        }
        end
    }

    #[inline(always)]
    fn dot(&self, z: &mut [R::Number]) {
        for (z, &row) in z.iter_mut().zip(self.rows) {
            let (mut total, mut done) = (if self.adds { *z } else { R::ZERO }, 0);
            // The chunks set the order of the sum, so they are the same for one case and for several.
            done = self.dot_chunks::<16>(&mut total, row, done);
            done = self.dot_chunks::<8>(&mut total, row, done);
            done = self.dot_chunks::<4>(&mut total, row, done);
            done = self.dot_chunks::<2>(&mut total, row, done);
            self.dot_chunks::<1>(&mut total, row, done);
            *z = total;
        }
    }

    #[inline(always)]
    fn dot_chunks<const N: usize>(&self, total: &mut R::Number, row: Pair, start: usize) -> usize {
        let chunks = (self.width - start) / N;
        if chunks == 0 {
            return start;
        }
        let mut sums = [R::ZERO; N];
        for &term in self.terms {
            for chunk in 0..chunks {
                self.accumulate::<N, false>(&mut sums, row, term, start + chunk * N);
            }
        }
        let mut half = N / 2;
        while half > 0 {
            for l in 0..half {
                sums[l] = R::add(sums[l], sums[l + half]);
            }
            half /= 2;
        }
        *total = R::add(*total, sums[0]);
        start + chunks * N
    }
}
