//! A circuit that exploits a model's values (Chavira and Darwiche, 2007).
//!
//! A product with an entry of zero is dropped, and one with an entry of 1 is a copy. Equal entries are one number, and sums
//! of the same terms are computed once. The backward pass is then derived from what is left of the forward one.

use foldhash::HashMap;

use super::Outline;
use super::circuit::{Circuit, Run, Term, Terms};
use super::tracer::Tracer;
use crate::ground::Ground;

/// Which entries of a model's tables are 0, which are 1, and which are equal. A sparse circuit depends on nothing else.
#[derive(Debug, PartialEq, Eq)]
pub struct Likeness {
    /// For each entry: 0 for a zero, 1 for a one, and otherwise 2 more than the position of its value in `examples`.
    classes: Vec<u16>,
    /// The first entry with each other value.
    examples: Vec<u32>,
}

impl Likeness {
    /// `None` if the entries have more values than a circuit has numbers.
    pub fn of(tables: &[f64]) -> Option<Self> {
        let mut known: HashMap<u64, u16> = HashMap::default();
        let mut likeness = Self { classes: Vec::with_capacity(tables.len()), examples: Vec::new() };
        for (entry, &value) in tables.iter().enumerate() {
            likeness.classes.push(if value == 0.0 || value == 1.0 {
                value as u16
            } else {
                let next = u16::try_from(2 + likeness.examples.len()).ok()?;
                *known.entry(value.to_bits()).or_insert_with(|| {
                    likeness.examples.push(entry as u32);
                    next
                })
            });
        }
        Some(likeness)
    }
}

impl Circuit {
    /// The circuit for the marginals of a universal outline, on tables that are alike in this way and have a zero. `None` if
    /// it would have more than `most_terms` terms, or for the reasons of [`Circuit::of`].
    pub fn sparse(outline: &Outline, ground: &Ground, likeness: &Likeness, most_terms: usize) -> Option<Self> {
        let states = ground.total_states();
        let smallest_safe_total = Some(outline.smallest_safe_total(ground)).filter(|total| total.is_finite())?;
        let a_zero = likeness.classes.iter().position(|&class| class == 0)? as u32;
        let entries: Vec<_> = [a_zero].into_iter().chain(likeness.examples.iter().copied()).collect();
        let first_sum = Self::WEIGHTS + states + entries.len();
        u16::try_from(first_sum).ok()?;

        let mut sums = Sums::new(first_sum, (Self::WEIGHTS + states) as u16);
        let total = sums.trace(outline, ground, likeness, most_terms)?;
        let (mut sums, total) = sums.leading_to(total)?;
        let forward = sums.runs.len();
        let derivatives = sums.differentiate(total)?[Self::WEIGHTS..][..states].to_vec();
        let Sums { runs, terms, levels, .. } = Some(sums).filter(|sums| sums.terms.len() <= most_terms)?;
        Some(Self {
            states,
            entries: Some(entries),
            first_sum,
            numbers: levels.len(),
            runs,
            forward,
            terms: Terms::new(terms),
            total,
            derivatives,
            smallest_safe_total,
        })
    }
}

/// A circuit so far, with a run for each sum.
struct Sums {
    first_sum: usize,
    /// The place of 0. The other constants follow, up to the first sum.
    zero: u16,
    runs: Vec<Run>,
    terms: Vec<Term>,
    /// For each number.
    levels: Vec<u16>,
}

impl Sums {
    fn new(first_sum: usize, zero: u16) -> Self {
        Self { first_sum, zero, runs: Vec::new(), terms: Vec::new(), levels: vec![0; first_sum] }
    }

    /// Whether a number is a weight or a sum.
    fn varies(&self, number: u16) -> bool {
        (Circuit::ONE < number && number < self.zero) || usize::from(number) >= self.first_sum
    }

    /// The place of a new sum, unless there are too many.
    fn push(&mut self, terms: &[Term]) -> Option<u16> {
        let number = u16::try_from(self.levels.len()).ok().filter(|&number| number < u16::MAX)?;
        let level = 1 + terms.iter().flat_map(|term| term.factors()).map(|at| self.levels[usize::from(at)]).max()?;
        self.levels.push(level);
        self.runs.push(Run { count: 1, width: terms.len(), level });
        self.terms.extend_from_slice(terms);
        Some(number)
    }

    /// The place of each sum, and its terms.
    fn each(&self) -> Vec<(usize, &[Term])> {
        let mut rest = &self.terms[..];
        (self.first_sum..).zip(self.runs.iter().filter_map(|run| rest.split_off(..run.width))).collect()
    }

    /// Adds the forward pass, and gives the place of the total.
    fn trace(&mut self, outline: &Outline, ground: &Ground, likeness: &Likeness, most_terms: usize) -> Option<u16> {
        let tree = &outline.tree;
        let zero = self.zero;
        // For each number of the dense circuit, the one that has its value.
        let mut places: Vec<u16> = (0..zero).collect();
        places.extend(likeness.classes.iter().map(|&class| match class {
            0 => zero,
            1 => Circuit::ONE,
            _ => zero + (class - 1),
        }));
        let mut tracer = Tracer::new(&tree.cards);
        let mut tables: Vec<_> = (0..=tree.one).map(|leaf| tracer.leaf(outline, ground, leaf)).collect();
        let mut known: HashMap<Box<[Term]>, u16> = HashMap::default();
        let mut terms = Vec::new();
        for node in &tree.nodes[tree.products()] {
            let start = places.len();
            let pairs = tracer.pair_up(node.inputs.map(|input| &tables[input]), &node.scope);
            for sum in pairs.chunks_exact(pairs.len() / node.entries as usize) {
                let factors = sum.iter().map(|pair| [places[pair.x as usize], places[pair.y as usize]]);
                terms.clear();
                terms.extend(
                    factors.filter(|&[x, y]| x != zero && y != zero).map(|[x, y]| Term::of(x.min(y), x.max(y))),
                );
                places.push(match terms[..] {
                    [] => zero,
                    [copy] if copy.factors()[0] == Circuit::ONE => copy.factors()[1],
                    _ if let Some(&place) = known.get(&terms[..]) => place,
                    _ => *known.entry(terms[..].into()).or_insert(self.push(&terms)?),
                });
            }
            // The backward pass will have about as many again.
            if 2 * self.terms.len() > most_terms {
                return None;
            }
            tables.push(tracer.lay_out(start, node.scope.iter().copied()));
        }
        places.last().copied()
    }

    /// Only the sums that the total depends on, and its new place. `None` if the total is no sum.
    fn leading_to(&self, total: u16) -> Option<(Self, u16)> {
        let all = self.each();
        let mut is_needed = vec![false; self.levels.len()];
        is_needed[usize::from(total)] = true;
        for &(number, terms) in all.iter().rev() {
            if is_needed[number] {
                terms.iter().flat_map(|term| term.factors()).for_each(|factor| is_needed[usize::from(factor)] = true);
            }
        }
        let mut needed = Self::new(self.first_sum, self.zero);
        let mut moved: Vec<_> = (0..self.levels.len() as u16).collect();
        let mut renumbered = Vec::new();
        for (number, terms) in all.into_iter().filter(|&(number, _)| is_needed[number]) {
            renumbered.clear();
            renumbered.extend(terms.iter().map(|term| term.moved(&moved)));
            moved[number] = needed.push(&renumbered)?;
        }
        (!needed.runs.is_empty()).then(|| (needed, moved[usize::from(total)]))
    }

    /// Adds the backward pass: ∂total/∂x = Σ ∂total/∂z · y over each term x · y of any z. Gives the place of each derivative.
    fn differentiate(&mut self, total: u16) -> Option<Vec<u16>> {
        // Each term as [x, z, y], and again with its factors swapped.
        let mut uses = Vec::with_capacity(2 * self.terms.len());
        for (z, terms) in self.each() {
            let both_ways =
                terms.iter().map(|term| term.factors()).flat_map(|[x, y]| [[x, z as u16, y], [y, z as u16, x]]);
            uses.extend(both_ways.filter(|&[x, ..]| self.varies(x)));
        }
        uses.sort_by_key(|&[x, ..]| x);

        let mut derivatives = vec![self.zero; self.levels.len()];
        derivatives[usize::from(total)] = Circuit::ONE;
        let mut terms = Vec::new();
        for uses in uses.chunk_by(|a, b| a[0] == b[0]).rev() {
            terms.clear();
            terms.extend(uses.iter().map(|&[_, z, y]| Term::of(derivatives[usize::from(z)], y)));
            derivatives[usize::from(uses[0][0])] = match terms[..] {
                [copy] if copy.factors()[1] == Circuit::ONE => copy.factors()[0],
                _ => self.push(&terms)?,
            };
        }
        Some(derivatives)
    }
}
