//! Wide models: better trees, messages that are computed again, conditioning, and threads.

use gpm::rand::RngExt;
use gpm::rand::seq::SliceRandom;
use gpm::{Error, Network, Question};

use crate::enumeration::{Known, Spec, Table, ln_sum, name};
use crate::support::{Random, assert_all_close, assert_close, on_one_and_three_threads, seeded};

fn clique(scope: Vec<usize>, values: Vec<f64>) -> Table {
    Table { scope, is_conditional: false, values }
}

/// The memory of the plan for marginals, when the budget is no limit.
fn full_bytes(network: &Network, seen: &gpm::Evidence) -> u64 {
    network.query_plan(Question::Marginals, seen).unwrap().parts[0].bytes as u64
}

/// A clique on every pair of variables, with weights over so many orders of magnitude and a few zeros.
fn complete_graph(random: &mut Random, cards: &[usize], decades: f64) -> Spec {
    let mut tables = Vec::new();
    for a in 0..cards.len() {
        for b in 0..a {
            let mut weight =
                || if random.random_bool(0.01) { 0.0 } else { 10_f64.powf(-random.random_range(0.0..decades)) };
            tables.push(clique(vec![a, b], (0..cards[a] * cards[b]).map(|_| weight()).collect()));
        }
    }
    Spec { cards: cards.to_vec(), givens: 0, tables }
}

#[test]
fn conditioning_agrees_with_enumeration() {
    for (seed, decades) in [1.0, 1.0, 12.0, 200.0].into_iter().enumerate() {
        let random = &mut seeded(seed as u64);
        let cards = &[6, 5, 7, 4, 9, 1, 8];
        let spec = complete_graph(random, cards, decades);
        let mut knowledge = vec![Known::Nothing; cards.len()];
        for variable in (0..cards.len()).filter(|_| seed % 2 == 1) {
            let weight = |state| if state == 1 { 0.0 } else { random.random_range(0.1..3.0) };
            knowledge[variable] = Known::Weighed((0..cards[variable]).map(weight).collect());
        }
        let listing = spec.enumerate(&knowledge);
        let network = spec.network().with_memory_budget(30_000);
        let seen = Spec::evidence(&network, &knowledge);
        let plan = network.query_plan(Question::Marginals, &seen).unwrap();
        assert!(plan.parts[0].bytes <= 30_000.0 && full_bytes(&spec.network(), &seen) > 30_000);

        let belief = network.marginals(&seen).unwrap();
        assert_close(belief.ln_score(), listing.ln_total);
        for variable in 0..cards.len() {
            assert_all_close(belief.get(&name(variable)).unwrap(), &listing.posterior(&[variable]));
        }
        assert_close(network.ln_evidence(&seen).unwrap(), listing.ln_total - spec.ln_partition(&knowledge));
        let best = network.map(&seen).unwrap();
        assert_close(best.ln_score, listing.ln_best(&Vec::from_iter(0..cards.len())));
        assert_close(spec.ln_weight(&knowledge, &spec.states_of(&best.state)), best.ln_score);
    }
}

#[test]
fn conditioning_reports_impossible_evidence() {
    let mut spec = complete_graph(&mut seeded(0), &[6, 5, 7, 4, 9, 8, 2], 1.0);
    spec.tables.push(clique(vec![6], vec![1.0, 0.0]));
    let network = spec.network().with_memory_budget(30_000);
    let seen = network.evidence([("v6", "1")]).unwrap();
    assert!(matches!(network.marginals(&seen), Err(Error::ImpossibleEvidence { .. })));
    assert!(matches!(network.map(&seen), Err(Error::ImpossibleEvidence { .. })));
    assert_eq!(network.ln_evidence(&seen).unwrap(), f64::NEG_INFINITY);
}

/// Binary variables on a grid, numbered at random. Each has a clique with the next in its row, and in its column.
struct Grid {
    spec: Spec,
    width: usize,
    /// The variable at each place, in row order.
    variables: Vec<usize>,
}

impl Grid {
    fn random(random: &mut Random, width: usize, length: usize, decades: f64) -> Self {
        let mut variables = Vec::from_iter(0..width * length);
        variables.shuffle(random);
        let mut tables = Vec::new();
        for place in 0..variables.len() {
            let left = (place % width > 0).then(|| place - 1);
            for earlier in left.into_iter().chain(place.checked_sub(width)) {
                let values = (0..4).map(|_| 10_f64.powf(-random.random_range(0.0..decades))).collect();
                tables.push(clique(vec![variables[earlier], variables[place]], values));
            }
        }
        Self { spec: Spec { cards: vec![2; variables.len()], givens: 0, tables }, width, variables }
    }

    /// The transfer-matrix method, a place at a time, with `ln_add` for the sum. Bit c is the latest state in column c.
    fn ln_total(&self, observed: Option<usize>, ln_add: fn(f64, f64) -> f64) -> f64 {
        let mut front = vec![f64::NEG_INFINITY; 1 << self.width];
        front[0] = 0.0;
        let mut tables = self.spec.tables.iter();
        for (place, &variable) in self.variables.iter().enumerate() {
            let column = place % self.width;
            let mut ln_table = |exists: bool| match exists.then(|| tables.next().unwrap()) {
                Some(table) => std::array::from_fn(|entry| table.values[entry].ln()),
                None => [0.0; 4],
            };
            let (with_left, with_above) = (ln_table(column > 0), ln_table(place >= self.width));
            let next = |bits: usize| {
                let (state, left) = (bits >> column & 1, bits << 1 >> column & 1);
                let from =
                    |above: usize| front[bits & !(1 << column) | above << column] + with_above[2 * above + state];
                let is_ruled_out = observed == Some(variable) && state == 0;
                if is_ruled_out { f64::NEG_INFINITY } else { ln_add(from(0), from(1)) + with_left[2 * left + state] }
            };
            front = (0..front.len()).map(next).collect();
        }
        front.into_iter().fold(f64::NEG_INFINITY, ln_add)
    }
}

#[test]
fn a_long_grid_whose_messages_do_not_fit_agrees_with_the_transfer_matrix() {
    let ln_add = |a, b| ln_sum([a, b].into_iter());
    for decades in [1.0, 60.0] {
        let grid = Grid::random(&mut seeded(1), 12, 24, decades);
        let nothing = vec![Known::Nothing; grid.variables.len()];
        let seen = Spec::evidence(&grid.spec.network(), &nothing);
        let network = grid.spec.network();
        let full = full_bytes(&network, &seen);

        let belief = network.with_memory_budget(full * 2 / 3).marginals(&seen).unwrap();
        let ln_total = grid.ln_total(None, ln_add);
        assert_close(belief.ln_score(), ln_total);
        let middle = grid.variables[150];
        assert_close(belief.get(&name(middle)).unwrap()[1], (grid.ln_total(Some(middle), ln_add) - ln_total).exp());
        // The best state needs no derivatives, so it takes a smaller budget to make it compute messages again.
        let best = network.with_memory_budget(full / 2).map(&seen).unwrap();
        assert_close(best.ln_score, grid.ln_total(None, f64::max));
        assert_close(grid.spec.ln_weight(&nothing, &grid.spec.states_of(&best.state)), best.ln_score);
    }
}

#[test]
fn a_bare_grid_is_planned_about_as_well_as_by_rows() {
    let network = Grid::random(&mut seeded(2), 20, 20, 1.0).spec.network();
    let plan = network.query_plan(Question::Marginals, &network.evidence([]).unwrap()).unwrap();
    assert!(plan.parts[0].multiplications < 400.0 * 2_f64.powi(21), "{plan}");
    assert!(network.structure().treewidth().at_most <= 24);
}

#[test]
fn one_large_query_is_the_same_on_any_number_of_threads() {
    let grid = Grid::random(&mut seeded(3), 19, 19, 1.0);
    let network = grid.spec.network();
    let seen = network.evidence([]).unwrap();
    let [one, three] = on_one_and_three_threads(|| (network.marginals(&seen).unwrap(), network.map(&seen).unwrap()));
    assert!(one == three);
}
