//! The loops of a tensor contraction, `z = Σ x · y`, where the sum is over the axes that z lacks.
//!
//! Each message of variable elimination, or of a junction tree, is a few such steps. With a maximum for the sum they are
//! max-product. [`Op`] describes the loops. Each output is summed in a fixed order, whatever the processor and the threads.

mod arithmetic;
mod block;

use std::marker::PhantomData;

use arithmetic::{Arithmetic, Logarithms, Numbers, Vectors};
use block::Block;
use fearless_simd::Level;
use gpm_core::program::{Form, Op, Pair, Program, Span, VECTOR};

use crate::math::simd::dispatch;
use crate::math::{LogMax, LogSum, Max, Semiring, Sum};
use crate::support::parallel;

/// Runs `ops` on plain numbers. With `all_max`, every sum becomes a maximum.
pub fn run(level: Level, program: &Program, ops: &[Op], memory: &mut [f64], all_max: bool) {
    run_mixed::<Sum, Max>(level, program, ops, memory, all_max);
}

/// The same on logarithms.
pub fn run_logarithms(program: &Program, ops: &[Op], memory: &mut [f64], all_max: bool) {
    run_mixed::<LogSum, LogMax>(Level::baseline(), program, ops, memory, all_max);
}

fn run_mixed<Adding, Maximising>(level: Level, program: &Program, ops: &[Op], memory: &mut [f64], all_max: bool)
where
    Adding: Kernels,
    Maximising: Kernels,
{
    let pairs = &*program.pairs;
    for op in ops {
        if all_max || op.maximises {
            contract::<Maximising>(level, pairs, op, memory);
        } else {
            contract::<Adding>(level, pairs, op, memory);
        }
    }
}

/// Most variables have two to four states, and their sums are unrolled.
#[inline(always)]
fn contract<R: Kernels>(level: Level, pairs: &[Pair], op: &Op, memory: &mut [f64]) {
    if op.form != Form::Listed {
        return contract_in_groups(level, pairs, op, memory, run_groups::<R>);
    }
    let products = &pairs[op.rows.range()];
    let z = op.z.start as usize;
    match op.terms.range().len() {
        1 => listed::<R>(products, 1, z, memory),
        2 => listed::<R>(products, 2, z, memory),
        3 => listed::<R>(products, 3, z, memory),
        4 => listed::<R>(products, 4, z, memory),
        terms => listed::<R>(products, terms, z, memory),
    }
}

#[inline(always)]
fn listed<R: Semiring>(mut products: &[Pair], terms: usize, mut z: usize, memory: &mut [f64]) {
    while let Some(([first, later @ ..], rest)) = products.split_at_checked(terms) {
        let product = |pair: &Pair| R::mul(memory[pair.x as usize], memory[pair.y as usize]);
        let mut sum = product(first);
        for pair in later {
            sum = R::add(sum, product(pair));
        }
        memory[z] = sum;
        products = rest;
        z += 1;
    }
}

/// What each group of a contraction reads.
struct Loops<'a> {
    level: Level,
    form: Form,
    x: &'a [f64],
    y: &'a [f64],
    passes: &'a [Pair],
    rows: &'a [Pair],
    terms: &'a [Pair],
}

/// Writes the outputs of some groups.
type Kernel = fn(&Loops<'_>, &[Pair], &mut [f64]);

/// A function of its own, so that the loop over small contractions keeps its values in registers.
#[inline(never)]
fn contract_in_groups(level: Level, pairs: &[Pair], op: &Op, memory: &mut [f64], kernel: Kernel) {
    // Each input lies wholly before the output or wholly after it.
    let (before, rest) = memory.split_at_mut(op.z.start as usize);
    let (z, after) = rest.split_at_mut(op.z.range().len());
    let input = |span: Span| match span.start.checked_sub(op.z.end) {
        Some(start) => &after[start as usize..][..span.range().len()],
        None => &before[span.range()],
    };
    let [groups, passes, rows, terms] = [op.groups, op.passes, op.rows, op.terms].map(|list| &pairs[list.range()]);
    let loops = Loops { level, form: op.form, x: input(op.x), y: input(op.y), passes, rows, terms };
    if !op.is_shared {
        return kernel(&loops, groups, z);
    }
    let group_length = z.len() / groups.len();
    parallel::for_each_part(z, group_length, &|first, z| kernel(&loops, &groups[first..][..z.len() / group_length], z));
}

fn run_groups<R: Kernels>(loops: &Loops<'_>, groups: &[Pair], z: &mut [f64]) {
    match loops.form {
        Form::Pack => loops.pack(groups, z, R::ZERO),
        Form::Scalar => R::run_on_numbers(loops, groups, z),
        _ => R::run_on_vectors(loops, groups, z),
    }
}

/// A semiring that contractions run on.
trait Kernels: Semiring + Sized {
    fn run_on_numbers(loops: &Loops<'_>, groups: &[Pair], z: &mut [f64]) {
        loops.sum::<_, 1, 1, 1>(Numbers::<Self, 1>(PhantomData), groups, z);
    }

    fn run_on_vectors(loops: &Loops<'_>, groups: &[Pair], z: &mut [f64]);
}

impl Kernels for Sum {
    fn run_on_vectors(loops: &Loops<'_>, groups: &[Pair], z: &mut [f64]) {
        dispatch!(loops.level, simd => loops.sum_vectors(Vectors::<_, false>(simd), groups, z));
    }
}

impl Kernels for Max {
    fn run_on_vectors(loops: &Loops<'_>, groups: &[Pair], z: &mut [f64]) {
        dispatch!(loops.level, simd => loops.sum_vectors(Vectors::<_, true>(simd), groups, z));
    }
}

impl Kernels for LogSum {
    fn run_on_numbers(loops: &Loops<'_>, groups: &[Pair], z: &mut [f64]) {
        loops.sum::<_, 1, 1, 1>(Logarithms::<1>, groups, z);
    }

    fn run_on_vectors(loops: &Loops<'_>, groups: &[Pair], z: &mut [f64]) {
        loops.sum_vectors(Logarithms::<VECTOR>, groups, z);
    }
}

impl Kernels for LogMax {
    fn run_on_vectors(loops: &Loops<'_>, groups: &[Pair], z: &mut [f64]) {
        loops.sum_vectors(Numbers::<Self, VECTOR>(PhantomData), groups, z);
    }
}

impl Loops<'_> {
    #[inline(never)]
    fn pack(&self, groups: &[Pair], z: &mut [f64], zero: f64) {
        let (whole_vectors, last_terms) = self.terms.as_chunks::<VECTOR>();
        let mut vectors = z.as_chunks_mut::<VECTOR>().0.iter_mut();
        for group in groups {
            for row in self.rows {
                let x = &self.x[group.x as usize + row.x as usize..];
                for (terms, vector) in whole_vectors.iter().zip(&mut vectors) {
                    for lane in 0..VECTOR {
                        vector[lane] = x[terms[lane].x as usize];
                    }
                }
                if !last_terms.is_empty()
                    && let Some(vector) = vectors.next()
                {
                    *vector = [zero; VECTOR];
                    vector.iter_mut().zip(last_terms).for_each(|(lane, term)| *lane = x[term.x as usize]);
                }
            }
        }
    }

    #[inline(always)]
    fn sum_vectors(&self, arithmetic: impl Arithmetic, groups: &[Pair], z: &mut [f64]) {
        match self.form {
            Form::Zip => self.sum::<_, VECTOR, VECTOR, VECTOR>(arithmetic, groups, z),
            Form::Scale => self.sum::<_, VECTOR, 1, VECTOR>(arithmetic, groups, z),
            _ => self.sum::<_, VECTOR, VECTOR, 1>(arithmetic, groups, z),
        }
    }

    /// x, y and z are read and written in units of `X`, `Y` and `Z` numbers.
    #[inline(always)]
    fn sum<A: Arithmetic, const X: usize, const Y: usize, const Z: usize>(
        &self,
        on: A,
        groups: &[Pair],
        z: &mut [f64],
    ) {
        let block = Block::new(self.rows, self.terms);
        let mut rest = z.as_chunks_mut::<Z>().0;
        for group in groups {
            let z;
            (z, rest) = rest.split_at_mut(self.rows.len());
            for (number, pass) in self.passes.iter().enumerate() {
                let x = &self.x.as_chunks::<X>().0[group.x as usize + pass.x as usize..];
                let y = &self.y.as_chunks::<Y>().0[group.y as usize + pass.y as usize..];
                block.sum(&on, x, y, z, number > 0);
            }
        }
    }
}
