//! Which axes of each product lie across the lanes of a vector.
//!
//! In `z = Σ x · y`, each table must have either all of those axes, packed into whole vectors, or none. Packing an input anew
//! costs about as much as eight multiplications for each entry, so it pays to keep the same axes for many products in a row.
//! Dynamic programming from the leaves up finds the cheapest choices among a few candidates for each product.

use super::products::ProductTree;
use super::tree::TableId;
use crate::ir::VariableId;
use crate::program::VECTOR;

const MOST_AXES: usize = 4;
/// Choices that a product offers to the next.
const MOST_OFFERED: usize = 6;
/// A product with fewer multiplications is done a number at a time.
const LEAST_WORK: f64 = 80.0;

// Costs in cycles, fitted by hand to the kernels' timings.
const SCALAR_PRODUCT: f64 = 1.5;
const VECTOR_PRODUCT: f64 = 1.3;
const VECTOR_STORE: f64 = 2.0;
const SUM_OF_LANES: f64 = 4.0;
const PACKED_ENTRY: f64 = 1.2;
const SETTING_UP: f64 = 40.0;

/// Some axes, whose joint states fill one or more vectors. The last vector is padded with zeros.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packing {
    /// Sorted, and then zeros.
    variables: [u32; MOST_AXES],
    count: u32,
    /// Their joint states.
    width: u32,
}

impl Packing {
    /// No vectors.
    pub const NONE: Self = Self { variables: [0; MOST_AXES], count: 0, width: 1 };

    pub fn variables(&self) -> impl DoubleEndedIterator<Item = VariableId> + Clone {
        self.variables[..self.count as usize].iter().map(|&variable| variable as VariableId)
    }

    pub fn has(&self, variable: VariableId) -> bool {
        self.variables[..self.count as usize].contains(&(variable as u32))
    }

    pub fn axes(&self) -> usize {
        self.count as usize
    }

    pub fn width(&self) -> usize {
        self.width as usize
    }

    /// The numbers that it takes in memory.
    pub fn padded(&self) -> usize {
        if self.count == 0 { 1 } else { self.width().next_multiple_of(VECTOR) }
    }

    /// With one more axis, unless it is wide enough already.
    fn with(mut self, variable: VariableId, card: usize) -> Option<Self> {
        if self.axes() == MOST_AXES || self.width() >= 5 * VECTOR || self.width().is_multiple_of(VECTOR) {
            return None;
        }
        self.variables[self.axes()] = variable as u32;
        self.count += 1;
        self.variables[..self.count as usize].sort_unstable();
        self.width *= card as u32;
        Some(self)
    }
}

/// A way to compute a table, and the cost of all that leads to it.
#[derive(Debug, Clone, Copy)]
struct Offer {
    packing: Packing,
    /// Whether the table comes out packed. If not, its lanes are summed.
    is_packed: bool,
    cost: f64,
    /// The offers of the inputs that it builds on.
    inputs: [u8; 2],
}

/// Which of the three tables of a product have an axis.
type Members = u8;
const X: Members = 1;
const Y: Members = 2;
const Z: Members = 4;

/// The packing of each product, by its number in the tree. The first `pieces` leaves can be loaded in any layout.
pub fn choose(tree: &ProductTree, pieces: usize, is_wanted: &[bool]) -> Vec<Packing> {
    let mut lifetimes = vec![tree.nodes.len(); tree.cards.len()];
    for product in tree.products().filter(|&product| product != tree.root()) {
        tree.nodes[product].scope.iter().for_each(|&variable| lifetimes[variable] = product);
    }
    let mut chooser = Chooser {
        tree,
        pieces,
        is_wanted,
        lifetimes,
        members: vec![0; tree.cards.len()],
        offers: Vec::new(),
        ends: vec![0],
        axes: Vec::new(),
        candidates: Vec::new(),
    };
    for table in 0..tree.nodes.len() {
        chooser.add_offers(table);
        chooser.ends.push(chooser.offers.len());
    }
    let mut taken = vec![0; tree.nodes.len()];
    let mut packings = vec![Packing::NONE; tree.nodes.len()];
    for product in tree.products().rev() {
        let offer = chooser.offers_of(product)[usize::from(taken[product])];
        packings[product] = offer.packing;
        tree.nodes[product].inputs.into_iter().zip(offer.inputs).for_each(|(input, number)| taken[input] = number);
    }
    packings
}

struct Chooser<'a> {
    tree: &'a ProductTree,
    pieces: usize,
    /// Whether the backward pass finds the derivative by each table.
    is_wanted: &'a [bool],
    /// For each variable, the last product whose output has it.
    lifetimes: Vec<TableId>,
    /// For each variable, in the present product.
    members: Vec<Members>,
    /// Those of each table in turn, the cheapest first.
    offers: Vec<Offer>,
    ends: Vec<usize>,
    axes: Vec<VariableId>,
    candidates: Vec<Packing>,
}

impl Chooser<'_> {
    fn offers_of(&self, table: TableId) -> &[Offer] {
        &self.offers[self.ends[table]..self.ends[table + 1]]
    }

    fn add_offers(&mut self, table: TableId) {
        let node = &self.tree.nodes[table];
        if node.work < LEAST_WORK {
            self.offers.push(Offer { packing: Packing::NONE, is_packed: false, cost: 0.0, inputs: [0; 2] });
            return;
        }
        self.axes.clear();
        for (member, other) in [(X, node.inputs[0]), (Y, node.inputs[1]), (Z, table)] {
            for &variable in &self.tree.nodes[other].scope {
                if self.members[variable] == 0 {
                    self.axes.push(variable);
                }
                self.members[variable] |= member;
            }
        }
        self.find_candidates(table);
        let first = self.offers.len();
        for position in 0..self.candidates.len() {
            self.offers.extend(self.price(table, self.candidates[position]));
        }
        self.offers[first..].sort_by(|a, b| a.cost.total_cmp(&b.cost));
        self.offers.truncate(first + MOST_OFFERED);
        self.axes.iter().for_each(|&variable| self.members[variable] = 0);
    }

    /// The packings that the inputs offer, and for each kind of axis those that are summed out last.
    fn find_candidates(&mut self, product: TableId) {
        const KINDS: [&[Members]; 6] =
            [&[X | Z], &[Y | Z], &[X | Y], &[X | Y | Z], &[X | Z, X | Y | Z], &[Y | Z, X | Y | Z]];
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.clear();
        candidates.push(Packing::NONE);
        let mut add = |packing: Packing| {
            if packing.width() > 2 && !candidates.contains(&packing) {
                candidates.push(packing);
            }
        };
        for input in self.tree.nodes[product].inputs {
            self.offers_of(input).iter().filter(|offer| offer.is_packed).for_each(|offer| add(offer.packing));
        }
        self.axes.sort_unstable_by_key(|&variable| std::cmp::Reverse((self.lifetimes[variable], variable)));
        let cards = &self.tree.cards;
        let is_present = |members: &Members| self.axes.iter().any(|&variable| self.members[variable] == *members);
        for kind in KINDS.into_iter().filter(|kind| kind.iter().all(is_present)) {
            let mut packing = Packing::NONE;
            for &variable in
                self.axes.iter().filter(|&&variable| cards[variable] > 1 && kind.contains(&self.members[variable]))
            {
                let Some(wider) = packing.with(variable, cards[variable]) else { break };
                packing = wider;
                add(packing);
            }
        }
        let long_axes = self.axes.iter().filter(|&&variable| 4 * cards[variable] >= 3 * VECTOR);
        long_axes.filter_map(|&variable| Packing::NONE.with(variable, cards[variable])).for_each(add);
        self.candidates = candidates;
    }

    /// `None` unless the output has all axes of the packing, or both inputs have and the output has none.
    fn price(&self, product: TableId, packing: Packing) -> Option<Offer> {
        let node = &self.tree.nodes[product];
        let passes = 1.0 + node.inputs.iter().filter(|&&input| self.is_wanted[input]).count() as f64;
        if packing == Packing::NONE {
            let below: f64 = node.inputs.iter().map(|&input| self.offers_of(input)[0].cost).sum();
            let cost = below + passes * SCALAR_PRODUCT * node.work;
            return Some(Offer { packing, is_packed: false, cost, inputs: [0; 2] });
        }
        let is_packed = packing.variables().all(|variable| self.members[variable] & Z != 0);
        if !is_packed && packing.variables().any(|variable| self.members[variable] != X | Y) {
            return None;
        }
        let vectors_per_entry = (packing.padded() / VECTOR) as f64 / packing.width() as f64;
        let storing = node.entries * if is_packed { VECTOR_STORE * vectors_per_entry } else { SUM_OF_LANES };
        let mut cost = passes * (SETTING_UP + VECTOR_PRODUCT * node.work * vectors_per_entry) + storing;
        let mut inputs = [0; 2];
        for ((input, member), taken) in node.inputs.into_iter().zip([X, Y]).zip(&mut inputs) {
            let lacked = packing.variables().filter(|&variable| self.members[variable] & member == 0);
            let copies: usize = lacked.map(|variable| self.tree.cards[variable]).product();
            let entries = self.tree.nodes[input].entries;
            let vectors = entries * copies as f64 * vectors_per_entry;
            let backward = f64::from(u8::from(self.is_wanted[input]));
            let offers = self.offers_of(input);
            if copies == packing.width() {
                cost += offers[0].cost + backward * SUM_OF_LANES * entries;
                continue;
            }
            cost += backward * VECTOR_STORE * vectors;
            if input < self.pieces {
                cost += VECTOR_STORE * vectors;
                continue;
            }
            let packed_anew = offers[0].cost + (1.0 + backward) * (SETTING_UP + PACKED_ENTRY * VECTOR as f64 * vectors);
            match offers.iter().position(|offer| offer.is_packed && offer.packing == packing) {
                Some(number) if offers[number].cost <= packed_anew => {
                    *taken = number as u8;
                    cost += offers[number].cost;
                }
                _ => cost += packed_anew,
            }
        }
        Some(Offer { packing, is_packed, cost, inputs })
    }
}
