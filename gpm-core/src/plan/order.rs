//! Elimination orders, by greedy rules with randomised restarts, and by annealing. The search is seeded and counts steps, not time, so
//! every run finds the same order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::annealing::{self, Prices, Reach};
use super::elimination::EliminationGraph;
use super::forest::Forest;
use super::products::ProductTree;
use super::{Bottleneck, MinimumDegree};
use crate::ir::VariableId;

/// The phase of variables that are never eliminated.
pub const KEPT: u8 = u8::MAX;
/// Steps that a search may take unless told otherwise: about half a second.
pub const FULL_EFFORT: f64 = 2.5e7;
/// The effort of a single greedy pass, for a plan that may run only once.
pub const ONE_PASS: f64 = 0.0;
/// The effort of one pass by each greedy rule, for an order that will be annealed.
pub(super) const EACH_RULE_ONCE: f64 = 1.0;
/// No order is followed through a table of more than 2 to this power.
const MOST_BITS: f64 = 60.0;
/// One pass is abandoned after this many steps. Only graphs far beyond exact inference come near it.
const MOST_STEPS: u64 = 1 << 30;
/// Restarts will not bring an order with more entries than this within reach.
const HOPELESS_ENTRIES: f64 = 1e13;
/// The entries of an order that is costly, but not so costly that a brief annealing would leave it out of reach.
const WORTH_ANNEALING: std::ops::Range<f64> = 1e7..1e12;

/// Tables to eliminate variables from.
#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// The number of states of each variable.
    pub cards: &'a [usize],
    /// The variables of each table.
    pub scopes: &'a [Vec<VariableId>],
    /// Lower phases go first. Variables in no table have none.
    pub phases: &'a [Option<u8>],
}

/// An elimination order and its price.
#[derive(Debug, Clone, Default)]
pub struct Order {
    /// The variables to eliminate, then those that are kept.
    pub variables: Vec<VariableId>,
    /// How many are eliminated.
    pub eliminated: usize,
    /// The entries of all tables that elimination goes through.
    pub entries: f64,
    /// The variables of the largest of them.
    pub widest: Vec<VariableId>,
    /// Its entries.
    pub widest_entries: f64,
}

impl Order {
    fn count(&mut self, cards: &[usize], table: impl Iterator<Item = VariableId> + Clone) {
        let entries = table.clone().map(|variable| cards[variable] as f64).product();
        self.entries += entries;
        if entries > self.widest_entries {
            (self.widest, self.widest_entries) = (table.collect(), entries);
            self.widest.sort_unstable();
        }
    }

    fn is_beyond(&self, limit: f64) -> bool {
        self.entries >= limit || self.widest_entries > (1_u64 << MOST_BITS as u32) as f64
    }

    fn into_bottleneck(self) -> Bottleneck {
        Bottleneck { variables: self.widest, entries: self.widest_entries, bytes: 8.0 * self.widest_entries }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Rule {
    /// Stops when every variable would add an edge. No order does better by waiting with those that add none.
    NoFill,
    Fill,
    WeightedFill,
    Size,
}

/// The order with the fewest entries that the search finds.
pub fn search(problem: &Problem<'_>, effort: f64) -> Result<Order, Bottleneck> {
    let neighbours = neighbours(problem.cards.len(), problem.scopes);
    refuse_dense_core(problem, &neighbours)?;
    if effort != ONE_PASS {
        refuse_sprawl(problem, &neighbours)?;
    }
    let mut search = Search { problem, random: Random::default(), steps: 0 };
    let weights = problem.cards.iter().map(|&card| card as i64).collect();
    if effort == ONE_PASS {
        let mut graph = EliminationGraph::new(&neighbours, problem.cards, weights);
        let found = search.greedy(&mut graph, Order::default(), Rule::WeightedFill, 0.0, f64::INFINITY);
        return conclude(problem, found.map_err(Order::into_bottleneck)?);
    }
    let mut plain = EliminationGraph::new(&neighbours, problem.cards, vec![1; problem.cards.len()]);
    let start = search
        .greedy(&mut plain, Order::default(), Rule::NoFill, 0.0, f64::INFINITY)
        .map_err(Order::into_bottleneck)?;
    let weighted = plain.reweighted(problem.cards, weights);

    let mut best = Err(Order::default());
    for round in 0.. {
        let entries = best.as_ref().map_or(f64::INFINITY, |order: &Order| order.entries);
        // About the time of ten queries for a small model, and of a few for a large one.
        let at_stake = entries - start.entries;
        let allowed =
            if entries < HOPELESS_ENTRIES { effort.min(2.0 * at_stake).min(600.0 * at_stake.sqrt()) } else { 0.0 };
        if round >= 3 && search.steps as f64 >= allowed {
            break;
        }
        let (graph, rule) = [(&plain, Rule::Fill), (&weighted, Rule::WeightedFill), (&plain, Rule::Size)][round % 3];
        let noise = if round < 3 { 0.0 } else { [0.3, 1e-4, 1.0, 0.1][round / 3 % 4] };
        let found = search.greedy(&mut graph.clone(), start.clone(), rule, noise, entries);
        if found.is_ok() || round == 0 {
            best = found;
        }
    }
    let best = conclude(problem, best.map_err(Order::into_bottleneck)?)?;
    let phases = problem.phases.iter().flatten();
    let is_one_phase = best.eliminated == best.variables.len() && phases.clone().min() == phases.max();
    if effort > EACH_RULE_ONCE && is_one_phase && WORTH_ANNEALING.contains(&best.entries) {
        let moves = (30.0 * best.entries.sqrt()).min(effort / 4.0).min(1e6);
        let annealed = follow(problem, &annealed(problem, &best, moves));
        // A tree never sums out a variable that is in no table.
        let is_better = |order: &Order| order.eliminated == best.eliminated && order.entries < best.entries;
        return Ok(annealed.ok().filter(is_better).unwrap_or(best));
    }
    Ok(best)
}

/// The variables as a tree sums them out that starts from `order`, and is annealed for so many moves.
fn annealed(problem: &Problem<'_>, order: &Order, moves: f64) -> Vec<VariableId> {
    let leaves = ProductTree::of_leaves(problem.cards, problem.scopes.to_vec(), &[]);
    let mut forest = Forest::new(leaves, std::iter::empty());
    forest.absorb();
    let reach = Reach::Above(forest.tree.root());
    let scopes = forest.scopes();
    let mut tree = forest.finish(scopes, order, true);
    annealing::improve(&mut tree, reach, Prices { entry: 0.0, differentiates: false }, |_| moves);
    tree.products().flat_map(|product| tree.eliminated(product)).collect()
}

/// The better of a search and of `sweep`, which has every variable or none. A long sweep that is narrow is just taken.
pub fn search_or_follow(problem: &Problem<'_>, sweep: &[VariableId], effort: f64) -> Result<Order, Bottleneck> {
    let followed = (!sweep.is_empty()).then(|| follow(problem, sweep).ok()).flatten();
    match followed {
        None => search(problem, effort),
        Some(order) if sweep.len() > 2000 && order.entries < 1e7 => Ok(order),
        Some(order) => Ok(search(problem, effort).ok().filter(|found| found.entries < order.entries).unwrap_or(order)),
    }
}

/// Each variable hands its later neighbours on to the first of them.
fn follow(problem: &Problem<'_>, sweep: &[VariableId]) -> Result<Order, Bottleneck> {
    let (mut variables, mut ranks, mut order) = (sweep.to_vec(), vec![0; problem.cards.len()], Order::default());
    variables.sort_by_key(|&variable| problem.phases[variable]);
    variables.iter().enumerate().for_each(|(rank, &variable)| ranks[variable] = rank);
    let mut tables = vec![Vec::new(); sweep.len()];
    for scope in problem.scopes {
        let ranked = scope.iter().map(|&variable| ranks[variable]);
        if let Some(first) = ranked.clone().min() {
            tables[first].extend(ranked);
        }
    }
    for (rank, &variable) in variables.iter().enumerate().take_while(|&(_, &id)| problem.phases[id] != Some(KEPT)) {
        let mut table = std::mem::take(&mut tables[rank]);
        table.sort_unstable();
        table.dedup();
        order.count(problem.cards, table.iter().map(|&rank| variables[rank]));
        if order.is_beyond(f64::INFINITY) {
            return Err(order.into_bottleneck());
        }
        order.variables.push(variable);
        if let Some(&next) = table.get(1) {
            tables[next].extend(&table[1..]);
        }
    }
    conclude(problem, order)
}

/// Puts the variables that are kept after the others.
fn conclude(problem: &Problem<'_>, mut order: Order) -> Result<Order, Bottleneck> {
    order.eliminated = order.variables.len();
    let kept = (0..problem.cards.len()).filter(|&variable| problem.phases[variable] == Some(KEPT));
    order.count(problem.cards, kept.clone());
    order.variables.extend(kept);
    if order.is_beyond(f64::INFINITY) { Err(order.into_bottleneck()) } else { Ok(order) }
}

/// For each variable, the sorted list of those that share a scope with it.
pub fn neighbours(variables: usize, scopes: &[Vec<VariableId>]) -> Vec<Vec<u32>> {
    let mut neighbours = vec![Vec::new(); variables];
    for scope in scopes {
        for &variable in scope {
            neighbours[variable].extend(scope.iter().filter(|&&other| other != variable).map(|&other| other as u32));
        }
    }
    for list in &mut neighbours {
        list.sort_unstable();
        list.dedup();
    }
    neighbours
}

/// Peels off variables with few neighbours. Whichever of the rest goes first meets a table that is too large, so
/// dense graphs are refused in linear time.
fn refuse_dense_core(problem: &Problem<'_>, neighbours: &[Vec<u32>]) -> Result<(), Bottleneck> {
    let card_bits: Vec<_> = problem.cards.iter().map(|&card| libm::log2(card as f64)).collect();
    let around = |variable: usize| neighbours[variable].iter().map(|&other| other as usize);
    let table_bits = |variable: usize| card_bits[variable] + around(variable).map(|id| card_bits[id]).sum::<f64>();
    let mut bits: Vec<f64> = (0..card_bits.len()).map(table_bits).collect();
    let mut peelable: Vec<_> = (0..card_bits.len()).filter(|&variable| bits[variable] <= MOST_BITS).collect();
    while let Some(variable) = peelable.pop() {
        for other in around(variable) {
            if bits[other] > MOST_BITS && bits[other] - card_bits[variable] <= MOST_BITS {
                peelable.push(other);
            }
            bits[other] -= card_bits[variable];
        }
    }
    let core = (0..card_bits.len()).filter(|&variable| bits[variable] > MOST_BITS);
    let Some(first) = core.min_by(|&a, &b| bits[a].total_cmp(&bits[b])) else { return Ok(()) };
    let mut order = Order::default();
    order.count(problem.cards, around(first).filter(|&other| bits[other] > MOST_BITS).chain([first]));
    Err(order.into_bottleneck())
}

/// Refuses a large sparse graph that is far out of reach. Counting fill would take many seconds to find that out, and
/// is taken to be unable to make the widest table of least degree three times narrower.
fn refuse_sprawl(problem: &Problem<'_>, neighbours: &[Vec<u32>]) -> Result<(), Bottleneck> {
    const FEW_VARIABLES: usize = 3000;
    const HOPELESS_BITS: f64 = 192.0;
    if neighbours.iter().filter(|list| list.len() > 2).count() <= FEW_VARIABLES {
        return Ok(());
    }
    let has_choice = |&variable: &VariableId| problem.cards[variable] > 1;
    let clique = |scope: &Vec<VariableId>| scope.iter().copied().filter(has_choice).map(|id| id as u32).collect();
    let mut graph = MinimumDegree::new(neighbours.len(), problem.scopes.iter().map(clique), 0..neighbours.len());
    let mut order = Order::default();
    let mut around = Vec::new();
    while let Some(variable) = graph.eliminate_next(&mut around) {
        let table = around.iter().map(|&other| other as usize).chain([variable]);
        // The error shows the first table that is too large, as the other rules do.
        if !order.is_beyond(f64::INFINITY) {
            order.count(problem.cards, table);
        } else if table.map(|variable| libm::log2(problem.cards[variable] as f64)).sum::<f64>() > HOPELESS_BITS {
            return Err(order.into_bottleneck());
        }
    }
    Ok(())
}

/// A linear congruential generator with Knuth's multiplier.
#[derive(Debug, Default)]
pub(super) struct Random(u64);

impl Random {
    /// Uniform on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 40) as f64 / f64::from(1 << 24)
    }
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    random: Random,
    steps: u64,
}

impl Search<'_> {
    /// Continues `order`, always with the variable of lowest score, each score stretched by up to `noise`. Gives up,
    /// returning what it has, once the entries reach `limit` or a table is too large.
    fn greedy(
        &mut self,
        graph: &mut EliminationGraph,
        mut order: Order,
        rule: Rule,
        noise: f64,
        limit: f64,
    ) -> Result<Order, Order> {
        const GONE: u128 = u128::MAX;
        let Problem { cards, phases, .. } = *self.problem;
        graph.steps = 16 + 2 * cards.len() as u64;
        let stretch: Vec<_> = cards.iter().map(|_| 1.0 + noise * self.random.uniform()).collect();
        // The phase, the score, what breaks a tie and the variable, packed so that one comparison orders them.
        let key = |graph: &EliminationGraph, variable: usize| {
            let Some(phase) = phases[variable].filter(|&phase| phase != KEPT && !graph.is_eliminated(variable)) else {
                return GONE;
            };
            let (bits, fill, stretch) = (graph.bits(variable), graph.fill(variable), stretch[variable]);
            let (score, tie) = match rule {
                _ if bits > MOST_BITS => (f64::INFINITY, bits),
                // Noise on the logarithm of a size must be gentler.
                Rule::Size => (if fill == 0.0 { 0.0 } else { bits + 2.0 * (stretch - 1.0) }, fill),
                _ => (fill * stretch, bits),
            };
            // Non-negative floats order as their bits do.
            let fields = [u32::from(phase), (score as f32).to_bits(), (tie as f32).to_bits(), variable as u32];
            fields.into_iter().fold(0, |key, field| key << 32 | u128::from(field))
        };

        let mut keys: Vec<_> = (0..cards.len()).map(|variable| key(graph, variable)).collect();
        let mut heap: BinaryHeap<_> = keys.iter().copied().filter(|&key| key != GONE).map(Reverse).collect();
        let (mut neighbours, mut touched) = (Vec::new(), Vec::new());
        while let Some(Reverse(popped)) = heap.pop() {
            let variable = popped as u32 as usize;
            if keys[variable] != popped {
                continue;
            }
            if rule == Rule::NoFill && graph.fill(variable) > 0.0 {
                break;
            }
            graph.neighbours(variable, &mut neighbours);
            order.count(cards, neighbours.iter().map(|&other| other as usize).chain([variable]));
            if order.is_beyond(limit) || graph.steps > MOST_STEPS {
                self.steps += graph.steps;
                return Err(order);
            }
            order.variables.push(variable);
            graph.eliminate(variable, &neighbours);
            keys[variable] = GONE;
            std::mem::swap(&mut touched, &mut graph.touched);
            for other in touched.drain(..).map(|other| other as usize) {
                let fresh = key(graph, other);
                if std::mem::replace(&mut keys[other], fresh) != fresh {
                    heap.push(Reverse(fresh));
                    graph.steps += 4;
                }
            }
        }
        self.steps += graph.steps;
        Ok(order)
    }
}
