//! Variable elimination and the junction tree algorithm, on logarithms of tables that are read in place.
//!
//! The planner arranges the tables in a binary tree of products. Each node eliminates at most one variable v:
//!
//! ```text
//! forward (collect):      z(u) = Σᵥ x(u, v) · y(u, v),  or maxᵥ
//! backward (distribute):  p(u, v) = p(u) · x(u, v) · y(u, v) / z(u)
//! trace:                  given u, draw v in proportion to x(u, v) · y(u, v), or take the best v
//! ```
//!
//! Koller and Friedman, *Probabilistic Graphical Models*, chapters 9, 10 and 13.
//!
//! Each sum is taken over plain numbers, scaled by the largest of each input. An entry so small that an underflow may
//! have mattered is taken again in logarithms, so that no state is lost however improbable it becomes.

mod derivatives;
mod k_best;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use gpm_core::family::{advance, entries, strides};
use gpm_core::plan::Bottleneck;
use gpm_core::plan::order::{self, FULL_EFFORT, Problem};
use gpm_core::plan::tree::Tree;
use rand::{Rng, RngExt};

use crate::math::{exp, exp_all, larger, largest, ln_shares, ln_sum_exp, pick};

pub use derivatives::Gradient;
pub use k_best::KBest;

/// The phases of elimination. [`order::KEPT`] is the third.
pub const SUM: u8 = 0;
pub const MAX: u8 = 1;
/// A sum above this has lost less than 1e-50 of itself to underflow.
pub(super) const SOUND: f64 = 1e-250;
/// Adding to a logarithm below this size errs by less than 1e-12.
const LARGE_LOGARITHM: f64 = 1e4;
/// The products that the programs of one model keep in all.
const MOST_CACHED_NODES: usize = 1 << 21;

/// Tables over numbered variables, and what to do with each variable.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Outline {
    pub cards: Vec<usize>,
    pub phases: Vec<u8>,
    /// The last variable of each changes fastest.
    pub scopes: Vec<Vec<usize>>,
    /// An order of all the variables that is worth trying, or none.
    pub sweep: Vec<usize>,
}

/// Tables whose logarithms lie in one list. Leaves may share their entries.
#[derive(Debug, Clone, Default)]
pub struct Leaves {
    pub ln: Vec<f64>,
    pub places: Vec<Range<usize>>,
}

/// One table.
#[derive(Debug, Clone, Copy)]
pub struct Leaf<'a> {
    pub ln: &'a [f64],
    /// If they are at hand: the entries over exp(a scale), none above 1, and that scale.
    pub linear: Option<(&'a [f64], f64)>,
}

impl<'a> Leaf<'a> {
    pub fn of(ln: &'a [f64]) -> Self {
        Self { ln, linear: None }
    }

    #[inline]
    fn top(self) -> f64 {
        self.linear.map_or_else(|| largest(self.ln), |(_, top)| top)
    }

    #[inline]
    fn scaled<'b>(self, top: f64, buffer: &'b mut Vec<f64>) -> &'b [f64]
    where
        'a: 'b,
    {
        if let Some((linear, _)) = self.linear {
            return linear;
        }
        buffer.clear();
        buffer.extend(self.ln.iter().map(|ln| ln - top));
        exp_all(buffer);
        buffer
    }
}

/// One variable of a product.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct ProductAxis {
    card: usize,
    /// In each input; 0 if the input lacks the variable.
    strides: [usize; 2],
}

/// The shape of one product. Many nodes share one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Pattern {
    axes: Vec<ProductAxis>,
    /// It has one state if no variable is eliminated.
    eliminated: ProductAxis,
}

#[derive(Debug, Clone)]
enum Input {
    Leaf(usize),
    Memory(Range<usize>),
}

#[derive(Debug, Clone)]
struct ProductNode {
    inputs: [Input; 2],
    output: usize,
    pattern: usize,
    /// The variable and its phase.
    eliminates: Option<(usize, u8)>,
    /// Where the output's variables start in [`Program::scopes`].
    scope: usize,
}

#[derive(Debug)]
pub struct Program {
    nodes: Vec<ProductNode>,
    /// Each with the first address in both inputs for each entry of the output.
    patterns: Vec<(Pattern, Vec<[u32; 2]>)>,
    scopes: Vec<usize>,
    /// Memory starts with zeros, which stand for tables of ones.
    memory: usize,
    root: Range<usize>,
    bottleneck: Bottleneck,
}

#[derive(Debug, Default)]
pub struct Memory {
    ln: Vec<f64>,
    posteriors: Vec<f64>,
    /// One node's inputs as plain numbers.
    scaled: [Vec<f64>; 2],
    /// One node's posteriors over each input, and over the variable that it eliminates.
    shares: [Vec<f64>; 3],
}

/// The programs of one model.
#[derive(Debug, Default)]
pub struct Programs(Mutex<ProgramCache>);

#[derive(Debug, Default)]
struct ProgramCache {
    programs: HashMap<Outline, Arc<Program>>,
    /// Of all the programs, in nodes.
    size: usize,
}

impl Programs {
    /// The program, unless it would take more than `budget` bytes.
    pub fn get(&self, outline: Outline, budget: u64) -> Result<Arc<Program>, Bottleneck> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = lock().programs.get(&outline)
            && program.bottleneck.bytes <= budget as f64
        {
            return Ok(program.clone());
        }
        let program = Arc::new(Program::compile(&outline, budget)?);
        let size = program.nodes.len() + program.memory / 16;
        if size <= MOST_CACHED_NODES / 2 {
            let mut cache = lock();
            if cache.size + size > MOST_CACHED_NODES {
                *cache = ProgramCache::default();
            }
            cache.size += size;
            cache.programs.insert(outline, program.clone());
        }
        Ok(program)
    }
}

impl Program {
    /// The numbers that one pass writes.
    pub fn numbers(&self) -> usize {
        self.memory
    }

    fn compile(Outline { cards, phases, scopes, sweep }: &Outline, budget: u64) -> Result<Self, Bottleneck> {
        let mut is_used = vec![false; cards.len()];
        for &variable in scopes.iter().flatten() {
            is_used[variable] = true;
        }
        // A variable that is in no table gets a table of ones.
        let mut all = scopes.clone();
        all.extend((0..cards.len()).filter(|&variable| !is_used[variable]).map(|variable| vec![variable]));
        let some_phases: Vec<_> = phases.iter().copied().map(Some).collect();
        let order =
            order::search_or_follow(&Problem { cards, scopes: &all, phases: &some_phases }, sweep, FULL_EFFORT)?;
        let tree = Tree::grow(cards, all, &order);
        let bytes = 32.0 * tree.sizes[tree.one..].iter().sum::<f64>() + 128.0 * tree.steps.len() as f64;
        let bottleneck = Bottleneck { variables: order.widest.clone(), entries: order.widest_entries, bytes };
        if bytes > budget.min(u64::from(u32::MAX) * 8) as f64 {
            return Err(bottleneck);
        }

        let variables_of = |table: usize| match scopes.get(table) {
            Some(scope) => scope.clone(),
            None => tree.scopes[table].iter().map(|&rank| order.variables[rank]).collect(),
        };
        let zeros = tree.sizes[scopes.len()..=tree.one].iter().copied().fold(1.0, f64::max) as usize;
        let mut program =
            Self { nodes: Vec::new(), patterns: Vec::new(), scopes: Vec::new(), memory: zeros, root: 0..0, bottleneck };
        let mut starts = vec![0; tree.scopes.len()];
        let mut interned = HashMap::new();
        for step in &tree.steps {
            let layouts = step.inputs.map(|table| {
                let variables = variables_of(table);
                let shape: Vec<_> = variables.iter().map(|&variable| cards[variable]).collect();
                (variables, strides(&shape))
            });
            let axis = |variable: usize| ProductAxis {
                card: cards[variable],
                strides: layouts.each_ref().map(|(variables, strides)| {
                    variables.iter().position(|&other| other == variable).map_or(0, |at| strides[at])
                }),
            };
            let output = variables_of(step.output);
            let eliminated = step.eliminates.map(|rank| order.variables[rank]);
            let pattern = Pattern {
                axes: output.iter().copied().map(axis).collect(),
                eliminated: eliminated.map_or(ProductAxis { card: 1, strides: [0; 2] }, axis),
            };
            let pattern = *interned.entry(pattern).or_insert_with_key(|pattern| {
                program.patterns.push((pattern.clone(), pattern.addresses()));
                program.patterns.len() - 1
            });
            let input = |table: usize| match table < scopes.len() {
                true => Input::Leaf(table),
                false => Input::Memory(starts[table]..starts[table] + tree.sizes[table] as usize),
            };
            program.nodes.push(ProductNode {
                inputs: step.inputs.map(input),
                output: program.memory,
                pattern,
                eliminates: eliminated.map(|variable| (variable, phases[variable])),
                scope: program.scopes.len(),
            });
            program.scopes.extend(output);
            starts[step.output] = program.memory;
            program.memory += tree.sizes[step.output] as usize;
        }
        program.root = starts[tree.root]..starts[tree.root] + tree.sizes[tree.root] as usize;
        Ok(program)
    }

    /// What [`Self::forward`] left over the kept variables, in the order of their numbers.
    pub fn root<'m>(&self, memory: &'m Memory) -> &'m [f64] {
        &memory.ln[self.root.clone()]
    }

    #[inline]
    fn inputs<'a: 'm, 'm>(node: &ProductNode, leaves: &impl Fn(usize) -> Leaf<'a>, ln: &'m [f64]) -> [Leaf<'m>; 2] {
        node.inputs.each_ref().map(|input| match input {
            Input::Leaf(leaf) => leaves(*leaf),
            Input::Memory(range) => Leaf::of(&ln[range.clone()]),
        })
    }

    /// The collect pass. Gives the ln of what the root has been divided by; -∞ if all is impossible.
    pub fn forward<'a>(&self, leaves: &impl Fn(usize) -> Leaf<'a>, memory: &mut Memory) -> f64 {
        // Another program may have used the place of the zeros.
        memory.ln.resize(memory.ln.len().max(self.memory), 0.0);
        memory.ln[..self.nodes[0].output].fill(0.0);
        let mut ln_scale = 0.0;
        for node in &self.nodes {
            let (pattern, addresses) = &self.patterns[node.pattern];
            let (earlier, output) = memory.ln.split_at_mut(node.output);
            let [x, y] = Self::inputs(node, leaves, earlier);
            let tops = [x.top(), y.top()];
            let top = tops[0] + tops[1];
            if top == f64::NEG_INFINITY {
                return top;
            }
            ln_scale += top;
            let terms = |at: &[u32; 2]| pattern.pairs(*at).map(|(i, j)| (x.ln[i] - tops[0]) + (y.ln[j] - tops[1]));
            if pattern.eliminated.card == 1 || matches!(node.eliminates, Some((_, MAX))) {
                output.iter_mut().zip(addresses).for_each(|(z, at)| *z = terms(at).fold(f64::NEG_INFINITY, larger));
                continue;
            }
            let [first, second] = &mut memory.scaled;
            let (x, y) = (x.scaled(tops[0], first), y.scaled(tops[1], second));
            for (z, at) in output.iter_mut().zip(addresses) {
                let sum: f64 = pattern.pairs(*at).map(|(i, j)| x[i] * y[j]).sum();
                *z = if sum > SOUND { sum.ln() } else { ln_sum_exp(terms(at)) };
            }
        }
        if largest(self.root(memory)) == f64::NEG_INFINITY { f64::NEG_INFINITY } else { ln_scale }
    }

    /// The distribute pass. After a forward pass of sums, hands the posterior over the root down to each table and each
    /// eliminated variable.
    pub fn backward<'a>(
        &self,
        leaves: &impl Fn(usize) -> Leaf<'a>,
        memory: &mut Memory,
        root: &[f64],
        mut on_leaf: impl FnMut(usize, &[f64]),
        mut on_variable: impl FnMut(usize, &[f64]),
    ) {
        let Memory { ln, posteriors, scaled: [first, second], shares: [of_x, of_y, of_variable] } = memory;
        posteriors.resize(posteriors.len().max(self.memory), 0.0);
        posteriors[self.root.clone()].copy_from_slice(root);
        for node in self.nodes.iter().rev() {
            let (pattern, addresses) = &self.patterns[node.pattern];
            let [x, y] = Self::inputs(node, leaves, ln);
            let card = pattern.eliminated.card;
            for (shares, length) in [(&mut *of_x, x.ln.len()), (of_y, y.ln.len()), (of_variable, card)] {
                shares.clear();
                shares.resize(length, 0.0);
            }
            let possible = addresses.iter().zip(&posteriors[node.output..]).zip(&ln[node.output..]);
            let possible = possible.filter(|&((_, &p), _)| p > 0.0);
            let mut add = |state: usize, (i, j): (usize, usize), share: f64| {
                of_x[i] += share;
                of_y[j] += share;
                of_variable[state] += share;
            };
            if card == 1 {
                possible.for_each(|((&[i, j], &p), _)| add(0, (i as usize, j as usize), p));
            } else {
                let tops = [x.top(), y.top()];
                let (x_scaled, y_scaled) = (x.scaled(tops[0], first), y.scaled(tops[1], second));
                for ((&at, &p), &z) in possible {
                    let pairs = pattern.pairs(at).enumerate();
                    let sum = exp(z);
                    if sum > SOUND {
                        let share = p / sum;
                        pairs.for_each(|(state, (i, j))| add(state, (i, j), x_scaled[i] * y_scaled[j] * share));
                    } else {
                        let terms = pattern.pairs(at).map(|(i, j)| (x.ln[i] - tops[0]) + (y.ln[j] - tops[1]));
                        for ((state, pair), ln_share) in pairs.zip(ln_shares(terms)) {
                            add(state, pair, p * exp(ln_share));
                        }
                    }
                }
            }
            for (input, shares) in node.inputs.iter().zip([&*of_x, &*of_y]) {
                match input {
                    Input::Leaf(leaf) => on_leaf(*leaf, shares),
                    Input::Memory(range) => posteriors[range.clone()].copy_from_slice(shares),
                }
            }
            if let Some((variable, _)) = node.eliminates {
                on_variable(variable, of_variable);
            }
        }
    }

    /// After a forward pass, and given the states of the kept variables: draws the others or, without `random`, gives
    /// those that were maximised over their best states.
    pub fn trace<'a>(
        &self,
        leaves: &impl Fn(usize) -> Leaf<'a>,
        memory: &Memory,
        states: &mut [usize],
        mut random: Option<&mut (dyn Rng + '_)>,
    ) {
        for node in self.nodes.iter().rev() {
            let Some((variable, phase)) = node.eliminates else { continue };
            if phase != MAX && random.is_none() {
                continue;
            }
            let (pattern, addresses) = &self.patterns[node.pattern];
            let [x, y] = Self::inputs(node, leaves, &memory.ln);
            let axes = pattern.axes.iter().zip(&self.scopes[node.scope..]);
            let entry = axes.fold(0, |entry, (axis, &variable)| entry * axis.card + states[variable]);
            let pairs = pattern.pairs(addresses[entry]);
            // One input may be huge throughout, as the densities of a far outlier are. Its first term then shows it.
            let [x_first, y_first] = addresses[entry].map(|address| address as usize);
            let (mut x_top, mut y_top) = (0.0, 0.0);
            if x.ln[x_first].abs() + y.ln[y_first].abs() > LARGE_LOGARITHM {
                x_top = pairs.clone().map(|(i, _)| x.ln[i]).fold(f64::MIN, larger);
                y_top = pairs.clone().map(|(_, j)| y.ln[j]).fold(f64::MIN, larger);
            }
            let terms = pairs.map(|(i, j)| (x.ln[i] - x_top) + (y.ln[j] - y_top));
            states[variable] = choose(terms, random.as_deref_mut());
        }
    }
}

/// A draw in proportion to exp(term) or, without `random`, the first of the largest.
#[inline]
pub fn choose(terms: impl Iterator<Item = f64> + Clone, random: Option<&mut (dyn Rng + '_)>) -> usize {
    let first_best = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    let (best, top) = terms.clone().enumerate().fold((0, f64::NEG_INFINITY), first_best);
    let Some(random) = random else { return best };
    let weights = terms.map(|term| exp(term - top));
    pick(weights.clone(), random.random::<f64>() * weights.sum::<f64>())
}

impl Pattern {
    /// For each entry of the output, the first address in both inputs.
    fn addresses(&self) -> Vec<[u32; 2]> {
        let cards: Vec<_> = self.axes.iter().map(|axis| axis.card).collect();
        let count = entries(&cards);
        let mut addresses = Vec::with_capacity(count);
        let mut states = vec![0; cards.len()];
        for _ in 0..count {
            let along = |input: usize| -> usize {
                self.axes.iter().zip(&states).map(|(axis, state)| state * axis.strides[input]).sum()
            };
            addresses.push([along(0) as u32, along(1) as u32]);
            advance(&mut states, &cards);
        }
        addresses
    }

    /// The entries of both inputs for each state of the eliminated variable.
    #[inline(always)]
    fn pairs(&self, [x, y]: [u32; 2]) -> impl Iterator<Item = (usize, usize)> + Clone {
        let axis = &self.eliminated;
        (0..axis.card).map(move |state| (x as usize + state * axis.strides[0], y as usize + state * axis.strides[1]))
    }
}

impl Program {
    /// The multiplications of a forward pass.
    pub fn multiplications(&self) -> f64 {
        let of_pattern = |(pattern, addresses): &(Pattern, Vec<[u32; 2]>)| {
            let entries: f64 = pattern.axes.iter().map(|axis| axis.card as f64).product();
            entries.max(addresses.len() as f64) * pattern.eliminated.card as f64
        };
        self.nodes.iter().map(|node| of_pattern(&self.patterns[node.pattern])).sum()
    }

    /// The entries of all its messages.
    pub fn messages(&self) -> usize {
        self.memory
    }

    /// The memory of its tables.
    pub fn bytes(&self) -> f64 {
        self.bottleneck.bytes
    }
}
