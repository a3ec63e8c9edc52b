//! A small universal plan, traced into single sums of products. Copies vanish, and no loop has to be set up.

use super::products::Node;
use super::tracer::{Numbers, Tracer};
use super::{Goal, Outline};
use crate::ground::Ground;

/// Consecutive sums that do not read each other.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    /// The sums.
    pub count: usize,
    /// The terms of each.
    pub width: usize,
    /// The longest chain of sums that leads to them.
    pub(super) level: u16,
}

/// The places of two factors. One word, so that one load fetches both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Term(u32);

impl Term {
    pub(super) fn of(x: u16, y: u16) -> Self {
        Self(u32::from(x) | u32::from(y) << 16)
    }

    /// The same factors, once each number has its new place.
    pub(super) fn moved(self, places: &[u16]) -> Self {
        let [x, y] = self.factors();
        Self::of(places[usize::from(x)], places[usize::from(y)])
    }

    /// Both places.
    #[inline(always)]
    pub fn factors(self) -> [u16; 2] {
        [self.0 as u16, (self.0 >> 16) as u16]
    }
}

/// Terms that cannot change, so that a bound on their places can be trusted.
#[derive(Debug, Clone)]
pub struct Terms {
    all: Vec<Term>,
    reach: usize,
}

impl Terms {
    pub(super) fn new(all: Vec<Term>) -> Self {
        let last = all.iter().fold(0, |last, term| term.factors().into_iter().fold(last, u16::max));
        Self { all, reach: usize::from(last) + 1 }
    }

    /// Those of each sum in turn.
    #[inline]
    pub fn all(&self) -> &[Term] {
        &self.all
    }

    /// Every place is below this.
    #[inline]
    pub fn reach(&self) -> usize {
        self.reach
    }
}

/// Its numbers are the constant 1, a weight for each state, the entries of all tables, and then each sum.
#[derive(Debug, Clone)]
pub struct Circuit {
    /// How many weights there are.
    pub states: usize,
    /// Which entry of the tables each number after the weights holds, unless those are all entries in order.
    pub entries: Option<Vec<u32>>,
    /// Where the sums start.
    pub first_sum: usize,
    /// How many numbers there are.
    pub numbers: usize,
    /// All sums. Each reads only earlier numbers.
    pub runs: Vec<Run>,
    /// How many of the runs lead to the total.
    pub forward: usize,
    /// What they add up.
    pub terms: Terms,
    /// Where the total is.
    pub total: u16,
    /// Where its derivative by each weight is or, for counts, by each entry.
    pub derivatives: Vec<u16>,
    /// As in [`Plan`](super::Plan).
    pub smallest_safe_total: f64,
}

impl Circuit {
    /// Where the constant 1 is.
    pub const ONE: u16 = 0;
    /// Where the weights start.
    pub const WEIGHTS: usize = 1;

    /// Of a universal outline, for marginals or counts, unless it has over 2¹⁶ numbers or needs rescaling.
    pub fn of(outline: &Outline, ground: &Ground, goal: Goal) -> Option<Self> {
        let Outline { tree, pieces, .. } = outline;
        let states = ground.total_states();
        let first_sum = Self::WEIGHTS + states + ground.table_entries();
        let smallest_safe_total = outline.smallest_safe_total(ground);
        if first_sum > usize::from(u16::MAX) || !smallest_safe_total.is_finite() {
            return None;
        }
        let mut tracer = Tracer::new(&tree.cards);
        let leaves = (0..=tree.one).map(|leaf| Traced { numbers: tracer.leaf(outline, ground, leaf), level: 0 });
        let mut tables: Vec<_> = leaves.collect();
        let mut dense = Dense { tracer, numbers: first_sum, runs: Vec::new(), terms: Vec::new() };
        for node in &tree.nodes[tree.products()] {
            tables.push(dense.contract(node.inputs.map(|input| &tables[input]), node)?);
        }
        let forward = dense.runs.len();
        let total = tables[tree.root()].numbers.start as u16;

        let is_wanted = outline.wanted_derivatives(goal);
        let mut by_table = vec![tables[tree.one].clone(); tree.nodes.len()];
        for product in tree.products().rev() {
            let [x, y] = tree.nodes[product].inputs;
            for [input, other] in [[x, y], [y, x]].into_iter().filter(|&[input, _]| is_wanted[input]) {
                by_table[input] = dense.contract([&by_table[product], &tables[other]], &tree.nodes[input])?;
            }
        }
        let (leaves, numbers) = match goal {
            Goal::Counts => (0..pieces.len(), Self::WEIGHTS + states..first_sum),
            _ => (pieces.len()..tree.one, Self::WEIGHTS..Self::WEIGHTS + states),
        };
        let mut derivatives = vec![Self::ONE; numbers.len()];
        for leaf in leaves {
            for pair in dense.tracer.pair_up([&tables[leaf].numbers, &by_table[leaf].numbers], &tree.nodes[leaf].scope)
            {
                derivatives[pair.x as usize - numbers.start] = pair.y as u16;
            }
        }
        let Dense { numbers, runs, terms, .. } = dense;
        let terms = Terms::new(terms);
        Some(Self {
            states,
            entries: None,
            first_sum,
            numbers,
            runs,
            forward,
            terms,
            total,
            derivatives,
            smallest_safe_total,
        })
    }

    /// The same sums in few, long runs: by pass, by level and by width.
    #[must_use]
    pub fn levelled(self) -> Self {
        let (mut order, mut starts) = (Vec::with_capacity(self.runs.len()), (self.first_sum, 0));
        for (position, run) in self.runs.iter().enumerate() {
            order.push(((position >= self.forward, run.level, run.width), starts, run.count));
            starts = (starts.0 + run.count, starts.1 + run.count * run.width);
        }
        order.sort_unstable();
        let (mut moved, mut next): (Vec<_>, _) = ((0..self.numbers as u16).collect(), self.first_sum as u16..);
        let (mut runs, mut terms, mut forward) = (Vec::new(), Vec::with_capacity(self.terms.all.len()), 0);
        for alike in order.chunk_by(|a, b| a.0 == b.0) {
            let (is_backward, level, width) = alike[0].0;
            for &(_, (first_sum, first_term), count) in alike {
                moved[first_sum..][..count].iter_mut().zip(&mut next).for_each(|(place, number)| *place = number);
                terms.extend(self.terms.all[first_term..][..count * width].iter().map(|term| term.moved(&moved)));
            }
            runs.push(Run { count: alike.iter().map(|&(_, _, count)| count).sum(), width, level });
            forward += usize::from(!is_backward);
        }
        let derivatives = self.derivatives.iter().map(|&number| moved[usize::from(number)]).collect();
        Self { runs, forward, terms: Terms::new(terms), total: moved[usize::from(self.total)], derivatives, ..self }
    }
}

/// A table of a dense circuit, and the longest chain of sums that leads to it.
#[derive(Debug, Clone)]
struct Traced {
    numbers: Numbers,
    level: u16,
}

/// A dense circuit so far.
struct Dense<'a> {
    tracer: Tracer<'a>,
    numbers: usize,
    runs: Vec<Run>,
    terms: Vec<Term>,
}

impl Dense<'_> {
    /// Adds the sums of Σ x · y, unless they make too many numbers.
    fn contract(&mut self, inputs: [&Traced; 2], output: &Node) -> Option<Traced> {
        let count = output.entries as usize;
        let pairs = self.tracer.pair_up(inputs.map(|input| &input.numbers), &output.scope);
        let width = pairs.len() / count;
        if width == 1
            && let Some(one) = inputs.iter().position(|input| input.numbers.start == Numbers::ONE.start)
        {
            return Some(inputs[1 - one].clone());
        }
        let start = self.numbers;
        self.numbers = Some(start + count).filter(|&end| end <= usize::from(u16::MAX))?;
        let level = 1 + inputs[0].level.max(inputs[1].level);
        self.terms.extend(pairs.iter().map(|pair| Term::of(pair.x as u16, pair.y as u16)));
        self.runs.push(Run { count, width, level });
        Some(Traced { numbers: self.tracer.lay_out(start, output.scope.iter().copied()), level })
    }
}
