//! The graph of variables that share a table, as variables are eliminated from it.

/// One variable. With weights w, its fill is Σ wₐ·w_b over pairs of neighbours that are not linked.
#[derive(Debug, Clone, Default)]
struct Node {
    /// Sorted. Eliminated neighbours linger until they are half of the list.
    neighbours: Vec<u32>,
    degree: usize,
    /// Σ w and Σ w² over the neighbours.
    sum: i64,
    squares: i64,
    /// Σ wₐ·w_b over linked pairs of neighbours.
    linked: i64,
    /// log₂ of the entries of a table over the variable and its neighbours, in units of 2⁻³².
    bits: i64,
    eliminated: bool,
}

/// Keeps every variable's fill up to date, so that a greedy rule costs little more than the fill edges it adds.
#[derive(Debug, Clone)]
pub struct EliminationGraph {
    nodes: Vec<Node>,
    weights: Vec<i64>,
    own_bits: Vec<i64>,
    /// Variables whose score may have changed, perhaps repeated.
    pub touched: Vec<u32>,
    /// Elementary steps so far.
    pub steps: u64,
}

const BIT: f64 = (1_u64 << 32) as f64;

impl EliminationGraph {
    /// `neighbours` is symmetric and sorted.
    pub fn new(neighbours: &[Vec<u32>], cards: &[usize], weights: Vec<i64>) -> Self {
        let own_bits: Vec<_> = cards.iter().map(|&card| (libm::log2(card as f64) * BIT) as i64).collect();
        let nodes = neighbours.iter().zip(&own_bits).map(|(neighbours, &bits)| Node {
            neighbours: Vec::with_capacity(neighbours.len()),
            bits,
            ..Node::default()
        });
        let mut graph = Self { nodes: nodes.collect(), weights, own_bits, touched: Vec::new(), steps: 0 };
        for (a, others) in (0..).zip(neighbours) {
            others.iter().filter(|&&b| b > a).for_each(|&b| graph.link(a, b));
            graph.touched.clear();
        }
        graph
    }

    /// The same graph under other weights.
    pub fn reweighted(&self, cards: &[usize], weights: Vec<i64>) -> Self {
        let mut neighbours = vec![Vec::new(); self.nodes.len()];
        neighbours.iter_mut().enumerate().for_each(|(variable, list)| self.neighbours(variable, list));
        let mut graph = Self::new(&neighbours, cards, weights);
        graph.nodes.iter_mut().zip(&self.nodes).for_each(|(node, old)| node.eliminated = old.eliminated);
        graph
    }

    /// The weighted count of the edges that eliminating a variable would add.
    pub fn fill(&self, variable: usize) -> f64 {
        let node = &self.nodes[variable];
        ((node.sum * node.sum - node.squares) / 2 - node.linked) as f64
    }

    /// log₂ of the entries of the table that eliminating a variable would go through.
    pub fn bits(&self, variable: usize) -> f64 {
        self.nodes[variable].bits as f64 / BIT
    }

    /// Adds the edge unless it is there.
    fn link(&mut self, a: u32, b: u32) {
        let length = |variable: u32| self.nodes[variable as usize].neighbours.len();
        let (a, b) = if length(a) <= length(b) { (a, b) } else { (b, a) };
        self.steps += 1;
        if self.nodes[a as usize].neighbours.binary_search(&b).is_ok() {
            return;
        }
        let weight = |variable: u32| self.weights[variable as usize];
        let mut common = 0;
        for position in 0..self.nodes[a as usize].neighbours.len() {
            let c = self.nodes[a as usize].neighbours[position];
            if !self.nodes[c as usize].eliminated && self.nodes[b as usize].neighbours.binary_search(&c).is_ok() {
                self.nodes[c as usize].linked += weight(a) * weight(b);
                common += weight(c);
                self.touched.push(c);
            }
            self.steps += 1;
        }
        for (this, other) in [(a, b), (b, a)] {
            let node = &mut self.nodes[this as usize];
            node.neighbours.insert(node.neighbours.partition_point(|&earlier| earlier < other), other);
            node.degree += 1;
            node.sum += weight(other);
            node.squares += weight(other) * weight(other);
            node.linked += weight(other) * common;
            node.bits += self.own_bits[other as usize];
        }
    }

    pub fn is_eliminated(&self, variable: usize) -> bool {
        self.nodes[variable].eliminated
    }

    /// Writes a variable's present neighbours.
    pub fn neighbours(&self, variable: usize, neighbours: &mut Vec<u32>) {
        neighbours.clear();
        neighbours.extend(self.nodes[variable].neighbours.iter().filter(|&&v| !self.nodes[v as usize].eliminated));
    }

    /// Links the variable's `neighbours` to each other, and removes it.
    pub fn eliminate(&mut self, variable: usize, neighbours: &[u32]) {
        if self.fill(variable) > 0.0 {
            for (position, &a) in neighbours.iter().enumerate() {
                neighbours[position + 1..].iter().for_each(|&b| self.link(a, b));
            }
        }
        self.nodes[variable].eliminated = true;
        self.nodes[variable].neighbours = Vec::new();
        let (weight, sum) = (self.weights[variable], self.nodes[variable].sum);
        for &neighbour in neighbours {
            let node = &mut self.nodes[neighbour as usize];
            node.degree -= 1;
            node.sum -= weight;
            node.squares -= weight * weight;
            node.linked -= weight * (sum - self.weights[neighbour as usize]);
            node.bits -= self.own_bits[variable];
            if node.neighbours.len() > 2 * node.degree {
                let mut list = std::mem::take(&mut node.neighbours);
                list.retain(|&other| !self.nodes[other as usize].eliminated);
                self.nodes[neighbour as usize].neighbours = list;
            }
        }
        self.touched.extend_from_slice(neighbours);
        self.steps += 4 + 4 * neighbours.len() as u64;
    }
}
