//! Each search against the scores of all 543 DAGs on four variables.

use gpm::rand::RngExt;
use gpm::{Score, StructureSearch};

use crate::oracle::{Dag, NAMES, Plain, all_dags, assert_near, dag_of, graph_of, members, random};

/// Categories with planes and without, reals, and both; each with and without weights.
fn cases() -> impl Iterator<Item = (Plain, Score)> {
    let kinds = [
        ([2, 3, 2, 4], Score::Bic),
        ([3, 2, 5, 2], Score::Bdeu(2.5)),
        ([2, 40, 3, 2], Score::Bic),
        ([2, 3, 35, 2], Score::Bdeu(1.0)),
        ([0, 0, 0, 0], Score::Bic),
        ([2, 0, 3, 0], Score::Bic),
    ];
    kinds.into_iter().zip(0..).flat_map(|((states, score), kind)| {
        (0..4).map(move |seed| {
            let plain = Plain::draw(&states, 300 + 311 * seed as usize, 10 * kind + seed);
            (if seed % 2 == 1 { plain.weighted(seed) } else { plain }, score)
        })
    })
}

fn best(dags: &[Dag], score: impl Fn(&Dag) -> f64, is_allowed: impl Fn(&Dag) -> bool) -> f64 {
    dags.iter().filter(|dag| is_allowed(dag)).map(score).fold(f64::NEG_INFINITY, f64::max)
}

#[test]
fn a_graph_has_the_score_of_the_formulas() {
    let dags = all_dags(4);
    for (plain, score) in cases() {
        let (table, expected) = (plain.dataset(), plain.scorer(score));
        for dag in dags.iter().step_by(29).filter(|dag| expected(dag).is_finite()) {
            assert_near(table.score(&graph_of(dag), score).unwrap(), expected(dag));
        }
    }
}

#[test]
fn the_bic_of_a_search_is_that_of_the_fit() {
    for (plain, _) in cases() {
        let table = plain.dataset();
        let found = StructureSearch::new().run(&table).unwrap();
        assert_near(found.network().unwrap().fit(&table).unwrap().bic, found.score);
    }
}

#[test]
fn the_exact_and_the_default_search_find_the_best_graph() {
    let dags = all_dags(4);
    for (plain, score) in cases() {
        let expected = plain.scorer(score);
        for search in [StructureSearch::exact(), StructureSearch::new()] {
            let found = search.score(score).run(&plain.dataset()).unwrap();
            assert_near(found.score, best(&dags, &expected, |_| true));
            assert_near(found.score, expected(&dag_of(&found.graph)));
        }
    }
}

#[test]
fn they_agree_on_eight_variables() {
    for (seed, states) in
        [[2, 3, 2, 4, 3, 2, 2, 3], [0; 8], [2, 0, 0, 2, 0, 3, 0, 0]].iter().cycle().take(9).enumerate()
    {
        let table = Plain::draw(states, 800, seed as u64).dataset();
        let [exact, default] =
            [StructureSearch::exact(), StructureSearch::new()].map(|search| search.run(&table).unwrap());
        assert_near(default.score, exact.score);
    }
}

#[test]
fn hill_climbing_and_tabu_end_where_no_one_arrow_gains() {
    let dags = all_dags(4);
    for (plain, score) in cases() {
        let expected = plain.scorer(score);
        let [climbed, tabu] = [StructureSearch::hill_climbing(), StructureSearch::tabu()]
            .map(|search| search.score(score).run(&plain.dataset()).unwrap());
        assert!(tabu.score >= climbed.score - 1e-8);
        for found in [climbed, tabu] {
            let own = dag_of(&found.graph);
            let differs =
                |dag: &Dag, a: usize, b: usize| (dag[a] ^ own[a]) >> b & 1 == 1 || (dag[b] ^ own[b]) >> a & 1 == 1;
            let is_near =
                |dag: &Dag| (0..4).map(|a| (0..a).filter(|&b| differs(dag, a, b)).count()).sum::<usize>() <= 1;
            assert_near(found.score, best(&dags, &expected, is_near));
        }
    }
}

/// Random constraints that some graph meets.
#[derive(Clone, Copy)]
struct Constraints {
    required: (usize, usize),
    forbidden: (usize, usize),
    /// The first tier, which is the required parent alone, is followed by this variable.
    later: usize,
}

impl Constraints {
    fn draw(plain: &Plain, seed: u64) -> Self {
        let mut random = random(seed);
        loop {
            let [a, b, c, d, later] = [(); 5].map(|()| random.random_range(0..4));
            if a != b
                && (a, b) != (c, d)
                && later != a
                && (plain.states[a] > 0 || plain.states[b] + plain.states[later] == 0)
            {
                return Self { required: (a, b), forbidden: (c, d), later };
            }
        }
    }

    fn on(self, search: StructureSearch<'_>) -> StructureSearch<'_> {
        let search = search.require(NAMES[self.required.0], NAMES[self.required.1]);
        search
            .forbid(NAMES[self.forbidden.0], NAMES[self.forbidden.1])
            .tier([NAMES[self.required.0]])
            .tier([NAMES[self.later]])
    }

    fn admit(self, dag: &Dag, most_parents: u32) -> bool {
        let has = |(parent, child): (usize, usize)| dag[child] >> parent & 1 == 1;
        let is_narrow = dag.iter().all(|set| set.count_ones() <= most_parents);
        is_narrow && has(self.required) && !has(self.forbidden) && !has((self.later, self.required.0))
    }
}

#[test]
fn searches_keep_to_constraints_and_find_the_best_graph_that_does() {
    let dags = all_dags(4);
    for ((plain, score), seed) in cases().zip(0..) {
        let (table, expected) = (plain.dataset(), plain.scorer(score));
        let constraints = Constraints::draw(&plain, seed);
        let most = 1 + seed as u32 % 3;
        let run = |search| constraints.on(search).max_parents(most as usize).score(score).run(&table).unwrap();
        for found in [StructureSearch::exact(), StructureSearch::new()].map(run) {
            assert!(constraints.admit(&dag_of(&found.graph), most), "{found}");
            assert_near(found.score, best(&dags, &expected, |dag| constraints.admit(dag, most)));
            assert!(found.class.arrows().contains(&(NAMES[constraints.required.0], NAMES[constraints.required.1])));
        }
        for found in [StructureSearch::hill_climbing(), StructureSearch::tabu()].map(run) {
            assert!(constraints.admit(&dag_of(&found.graph), most), "{found}");
        }
        let by_tests = constraints.on(StructureSearch::pc(gpm::Pc::default())).run(&table).unwrap();
        assert!(constraints.admit(&dag_of(&by_tests.graph), 3), "{by_tests}");
    }
}

#[test]
fn trees_have_the_greatest_likelihood() {
    let dags = all_dags(4);
    for ((plain, _), seed) in cases().zip(0..) {
        let expected = plain.scorer(Score::LnLikelihood);
        let run = |search: StructureSearch<'_>| search.score(Score::LnLikelihood).run(&plain.dataset()).unwrap().score;
        let constraints = Constraints::draw(&plain, seed);
        let is_tree = |dag: &Dag| dag.iter().all(|set| set.count_ones() <= 1);
        let is_augmented =
            |dag: &Dag| dag[0] == 0 && dag[1..].iter().all(|&set| set & 1 == 1 && members(set).count() <= 2);
        assert_near(run(StructureSearch::chow_liu()), best(&dags, &expected, is_tree));
        assert_near(
            run(constraints.on(StructureSearch::chow_liu())),
            best(&dags, &expected, |dag| constraints.admit(dag, 1)),
        );
        assert_near(run(StructureSearch::tree_augmented(NAMES[0])), best(&dags, &expected, is_augmented));
        assert_near(run(StructureSearch::naive_bayes(NAMES[0])), expected(&vec![0, 1, 1, 1]));
    }
}

#[test]
fn a_constrained_tree_on_eight_variables_is_the_exact_search_with_one_parent() {
    for seed in 0..20 {
        let table = Plain::draw(&[2, 3, 0, 4, 0, 2, 0, 3], 200, seed).dataset();
        let mut random = random(seed);
        let forbidden: Vec<_> = (0..30).map(|_| [(); 2].map(|()| NAMES[random.random_range(0..8)])).collect();
        let [tree, exact] = [StructureSearch::chow_liu(), StructureSearch::exact()].map(|search| {
            let search = forbidden.iter().fold(search, |search, [parent, child]| search.forbid(parent, child));
            search.max_parents(1).score(Score::LnLikelihood).run(&table).unwrap().score
        });
        assert_near(tree, exact);
    }
}
