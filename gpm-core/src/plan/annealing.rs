//! Simulated annealing on a contraction tree (Kalachev, Panteleev and Yung, 2021).
//!
//! A move turns (a · b) · c into (a · c) · b. That changes one table and the cost of two products, so a move is priced in the
//! time of reading four scopes. It is taken if it raises their cost by less than a random factor, so cheap parts of the tree
//! settle as well as costly ones. The search is seeded and counts moves, so every run finds the same tree.

use super::order::Random;
use super::products::ProductTree;
use super::tree::TableId;
use crate::ir::VariableId;

/// A round tries a move at each costly product.
const FIRST_ROUNDS: usize = 16;
/// Rounds between two changes of temperature.
const ROUNDS_PER_LEVEL: usize = 4;
/// Temperatures: at T, a move that multiplies the cost by f is taken with probability f^(-1/T).
const COLD: f64 = 0.03;
const WARM: f64 = 0.1;
const HOT: f64 = 0.6;
/// A product is left alone while it costs less than this share of the mean.
const NEGLIGIBLE: f64 = 0.003;
/// Passing over so many products in each round takes as long as one move.
const VISITS_PER_MOVE: usize = 32;
/// The factors that are drawn from.
const TOLERANCES: usize = 32;

/// What a tree is priced by.
#[derive(Debug, Clone, Copy)]
pub struct Prices {
    /// Storing an entry takes as long as this many multiplications.
    pub entry: f64,
    /// Whether a product is repeated on the way back for each input that is weighed.
    pub differentiates: bool,
}

impl Prices {
    fn of_product(self, work: f64, entries: f64, are_weighed: [bool; 2]) -> f64 {
        let [x, y] = are_weighed.map(|is_weighed| f64::from(u8::from(is_weighed && self.differentiates)));
        work * (1.0 + x + y) + self.entry * entries * (1.0 + x.max(y))
    }

    fn of_node(self, tree: &ProductTree, product: TableId) -> f64 {
        let node = &tree.nodes[product];
        self.of_product(node.work, node.entries, node.inputs.map(|input| tree.nodes[input].is_weighed))
    }

    pub fn of_tree(self, tree: &ProductTree) -> f64 {
        tree.products().map(|product| self.of_node(tree, product)).sum()
    }
}

/// Which products may move, and how far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Those after this table, freely.
    Above(TableId),
    /// All, at a low temperature.
    Polish,
}

/// Anneals in ever longer runs, each from the best tree so far. `moves_for` says how many moves in all a tree of so many
/// multiplications is worth.
pub fn improve(best: &mut ProductTree, reach: Reach, prices: Prices, moves_for: impl Fn(f64) -> f64) {
    if moves_for(best.work()) < (ROUNDS_PER_LEVEL * best.nodes.len() / VISITS_PER_MOVE) as f64 {
        return;
    }
    let mut annealer = Annealer::new(best, reach, prices);
    let mut best_price = prices.of_tree(best);
    let mut rounds = FIRST_ROUNDS;
    loop {
        annealer.find_costly(best);
        let left = moves_for(best.work()) - annealer.moves;
        let affordable = (left / (annealer.costly.len() + best.nodes.len() / VISITS_PER_MOVE + 1) as f64) as usize;
        // The last run takes all that is left.
        rounds = if affordable < 4 * rounds { affordable } else { rounds };
        if rounds < ROUNDS_PER_LEVEL || annealer.costly.is_empty() {
            break;
        }
        let mut tree = best.clone();
        annealer.run(&mut tree, rounds);
        let price = prices.of_tree(&tree);
        if price < best_price {
            *best = tree;
            best_price = price;
        }
        if rounds == affordable {
            break;
        }
        rounds *= 3;
    }
    best.sort();
}

struct Annealer {
    prices: Prices,
    /// The last table that counts as a leaf.
    last_fixed: TableId,
    hottest: f64,
    /// -ln u, for u evenly spread from 0 to 1.
    surprisals: [f64; TOLERANCES],
    random: Random,
    /// For each variable: 1, and its number of states.
    factors: Vec<[f64; 2]>,
    /// For each variable, which tables of a move have it. All are 0 between moves.
    marks: Vec<u8>,
    /// Has room for every variable, and one more.
    scope: Vec<VariableId>,
    /// The products that are worth moving.
    costly: Vec<TableId>,
    moves: f64,
}

impl Annealer {
    fn new(tree: &ProductTree, reach: Reach, prices: Prices) -> Self {
        let (last_fixed, hottest) = match reach {
            Reach::Above(table) => (table, HOT),
            Reach::Polish => (tree.one, WARM),
        };
        Self {
            prices,
            last_fixed,
            hottest,
            surprisals: std::array::from_fn(|index| -libm::log((index as f64 + 0.5) / TOLERANCES as f64)),
            random: Random::default(),
            factors: tree.cards.iter().map(|&card| [1.0, card as f64]).collect(),
            marks: vec![0; tree.cards.len()],
            scope: vec![0; tree.cards.len() + 1],
            costly: Vec::new(),
            moves: 0.0,
        }
    }

    fn find_costly(&mut self, tree: &ProductTree) {
        let negligible = NEGLIGIBLE * tree.work() / tree.products().len() as f64;
        let is_costly = |&product: &TableId| {
            let [x, y] = tree.nodes[product].inputs;
            let below = tree.nodes[x].work + tree.nodes[y].work;
            x.max(y) > self.last_fixed && tree.nodes[product].work + below > negligible
        };
        self.costly.clear();
        self.costly.extend((self.last_fixed + 1..tree.nodes.len()).filter(is_costly));
    }

    fn run(&mut self, tree: &mut ProductTree, rounds: usize) {
        let levels = rounds / ROUNDS_PER_LEVEL;
        // A short run could not mend what a high temperature breaks.
        let hottest = (COLD * (rounds as f64).sqrt()).min(self.hottest);
        for level in 1..=levels {
            let temperature = hottest * libm::pow(COLD / hottest, level as f64 / levels as f64);
            // u^-T, by five terms of the exponential's series.
            let tolerances = self.surprisals.map(|surprisal| {
                let ln = temperature * surprisal;
                1.0 + ln * (1.0 + ln * (0.5 + ln * (1.0 / 6.0 + ln / 24.0)))
            });
            self.find_costly(tree);
            for _ in 0..ROUNDS_PER_LEVEL {
                for position in 0..self.costly.len() {
                    self.try_move(tree, self.costly[position], &tolerances);
                }
            }
            self.moves += (ROUNDS_PER_LEVEL * (self.costly.len() + tree.nodes.len() / VISITS_PER_MOVE)) as f64;
        }
    }

    /// `outer` = `inner` · c and `inner` = a · b may become `outer` = `inner` · b and `inner` = a · c.
    fn try_move(&mut self, tree: &mut ProductTree, outer: TableId, tolerances: &[f64; TOLERANCES]) {
        const IN_B: u8 = 1;
        const IN_OUTER: u8 = 2;
        const IS_COUNTED: u8 = 4;
        let draw = (self.random.uniform() * (4 * TOLERANCES) as f64) as usize;
        let inputs = tree.nodes[outer].inputs;
        let side = (draw & 1) ^ usize::from(inputs[draw & 1] <= self.last_fixed);
        let (inner, c) = (inputs[side], inputs[side ^ 1]);
        if inner <= self.last_fixed {
            return;
        }
        let stays = draw >> 1 & 1;
        let (a, b) = (tree.nodes[inner].inputs[stays], tree.nodes[inner].inputs[stays ^ 1]);

        // The new inner table keeps what b or the outer table has. There are no branches, since none could be predicted.
        let Self { marks, factors, scope, prices, .. } = self;
        let nodes = &tree.nodes;
        nodes[b].scope.iter().for_each(|&variable| marks[variable] = IN_B);
        nodes[outer].scope.iter().for_each(|&variable| marks[variable] |= IN_OUTER);
        let mut inner_work = 1.0;
        let mut outer_work = nodes[b].entries;
        let mut entries = 1.0;
        let mut length = 0;
        for input in [a, c] {
            for &variable in &nodes[input].scope {
                let mark = marks[variable];
                let is_kept = usize::from((1..IS_COUNTED).contains(&mark));
                marks[variable] = mark | IS_COUNTED;
                inner_work *= factors[variable][usize::from(mark < IS_COUNTED)];
                outer_work *= factors[variable][usize::from(mark == IN_OUTER)];
                entries *= factors[variable][is_kept];
                scope[length] = variable;
                length += is_kept;
            }
        }
        for input in [a, b, c] {
            nodes[input].scope.iter().for_each(|&variable| marks[variable] = 0);
        }

        let is_weighed = nodes[a].is_weighed | nodes[c].is_weighed;
        let before = prices.of_node(tree, inner)
            + prices.of_product(nodes[outer].work, 0.0, [nodes[inner].is_weighed, nodes[c].is_weighed]);
        let after = prices.of_product(inner_work, entries, [nodes[a].is_weighed, nodes[c].is_weighed])
            + prices.of_product(outer_work, 0.0, [is_weighed, nodes[b].is_weighed]);
        if after <= before * tolerances[draw >> 2] {
            let node = &mut tree.nodes[inner];
            node.scope.clear();
            node.scope.extend_from_slice(&scope[..length]);
            node.entries = entries;
            node.inputs = [a, c];
            node.work = inner_work;
            node.is_weighed = is_weighed;
            tree.nodes[outer].inputs = [inner, b];
            tree.nodes[outer].work = outer_work;
        }
    }
}
