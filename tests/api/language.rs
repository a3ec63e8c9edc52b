//! Every way to write a model means what the same model means when it is built at run time.

use gpm::prelude::*;
use gpm::{NoisyOr, Table};

use crate::support::{assert_all_close, assert_close, assert_fails_with, seeded};

model! {
    /// Why is the grass wet?
    pub struct Garden {
        sky: enum Sky { Clear, Cloudy, Storm };
        sprinkler, rain, wet: bool;

        sky = [0.5, 0.3, _];
        rain <- sky = { Clear => 0.05, Cloudy => 0.4, Storm => 0.95 };
        sprinkler <- sky = { Clear => 0.6, _ => 0.1 };
        wet <- sprinkler, rain = { (false, false) => 0.01, (true, true) => 0.99, _ => 0.9 };

        assert independent(sprinkler, rain | sky);
        assert !independent(sprinkler, rain | sky, wet);
        assert blanket(rain) == {sky, sprinkler, wet};
    }
}

#[test]
fn the_garden_gives_the_answers_of_its_joint() {
    let p_wet = |sprinkler: f64, rain: f64| {
        (1.0 - sprinkler) * (1.0 - rain) * 0.01
            + sprinkler * rain * 0.99
            + (sprinkler + rain - 2.0 * sprinkler * rain) * 0.9
    };
    let by_sky = [0.5 * p_wet(0.6, 0.05), 0.3 * p_wet(0.1, 0.4), 0.2 * p_wet(0.1, 0.95)];
    let total: f64 = by_sky.iter().sum();

    let (garden, seen) = (Garden::new(), Garden::evidence().wet(true));
    let belief = garden.marginals(&seen).unwrap();
    assert_all_close(belief.sky().as_slice(), &by_sky.map(|p| p / total));
    assert_eq!(format!("{:.3} {:.3}", belief.rain()[true], belief.sky()[Sky::Storm]), "0.524 0.298");
    assert!(
        belief
            .to_string()
            .starts_with(&format!("sky        Clear   {:.4}  █████████▋\n           Cloudy  ", by_sky[0] / total)),
        "{belief}"
    );
    assert_close(garden.ln_evidence(&seen).unwrap(), total.ln());

    let best = garden.map(&seen).unwrap().state;
    assert_eq!(format!("{best:?}"), "GardenState { sky: Clear, sprinkler: true, rain: false, wet: true }");
    assert_close(garden.ln_prob(&best).unwrap(), (0.5 * 0.6 * 0.95 * 0.9_f64).ln());
    assert_close(garden.ln_evidence(&best.into()).unwrap(), garden.ln_prob(&best).unwrap());
    assert!(garden.sample(&seen, &mut seeded(0)).unwrap().wet);
}

#[test]
fn parameters_come_out_and_go_back_in() {
    let mut params = Garden::new().params();
    assert_eq!(params.rain[(Sky::Storm, true)], 0.95);
    assert_eq!(Garden::from_params(params.clone()).unwrap(), Garden::new());

    params.sky = [0.0, 0.0, 1.0].into();
    assert_close(
        Garden::from_params(params.clone()).unwrap().marginals(&Garden::evidence()).unwrap().rain()[true],
        0.95,
    );

    params.rain[(Sky::Cloudy, true)] = 0.3;
    assert_fails_with(Garden::from_params(params.clone()), &["`rain <- sky` at `sky = Cloudy`", "sum to 0.9"]);
    params.rain = [[0.5; 3]; 2].into();
    assert_fails_with(Garden::from_params(params), &["`rain`", "shape [3, 2], not [2, 3]"]);
}

/// Only `Copy`, and with the name of one of gpm's own types.
#[derive(Clone, Copy, Domain)]
enum Factor {
    Low,
    Mid,
    #[allow(clippy::upper_case_acronyms)]
    TOP,
}

const LEVELS: usize = 3;
const RARE: f64 = 0.125;
const COSTS: [[f64; 3]; 2] = [[0.0, 1.0, f64::INFINITY], [-2.0, 0.5, 0.0]];

fn halve(p: f64) -> f64 {
    p / 2.0
}

model! {
    struct Everything {
        given size: bool;
        given r#type: enum Mode { Slow, Fast };
        a, b, c: 0..LEVELS;
        level: Factor;
        n: 0..4;
        copy: Mode;
        Flag, alarm: bool;
        pain: enum Pain { None, Mild, Severe };

        clique(a, b) as smooth = |a, b| if a == b { 2.0 } else { 1.0 };
        clique(b, c) as smooth;
        clique(size, a) = energy COSTS;
        clique(c) = energy |c| if r#type == Mode::Fast { c as f64 } else { 0.0 };
        level <- c = { 0 => Low, 1 => [RARE, _, halve(0.5)], _ => TOP };
        n <- level, size ~ Table = { (Low | Factor::Mid, false) => 3, (TOP, ..) => [0.25; 4], _ => [1 / 3, 0, 1 / 3, _] };
        copy <- n = { 0 | 2 => Slow, 1..=1 => Mode::Fast, 3.. => [RARE, 1.0 - RARE] };
        Flag <- copy, r#type = |copy: Mode, _| -> f64 {
            if copy == r#type {
                return 0.75;
            }
            RARE
        };
        alarm <- Flag = NoisyOr { Flag: 0.5, leak: if size { 0.25 } else { 0.0 } };
        pain <- alarm, copy = NoisyMax { leak: [0.5, 0.5, 0], alarm: [0.5, 0, _], copy: { Slow => None, Fast => [0, 1, 0] } };

        assert independent({a, b}, {n, pain} | c);
        assert !independent(a, c);
        assert blanket(b) == {a, c};
        assert blanket(a) == {b, size};
    }
}

fn everything_built() -> Network {
    let (third, e) = (1.0 / 3.0, std::f64::consts::E);
    let mut builder = Network::builder();
    builder.given("size", ["false", "true"]).given("type", ["Slow", "Fast"]);
    builder
        .numbered("a", 3)
        .numbered("b", 3)
        .numbered("c", 3)
        .variable("level", ["Low", "Mid", "TOP"])
        .numbered("n", 4);
    builder
        .variable("copy", ["Slow", "Fast"])
        .boolean("Flag")
        .boolean("alarm")
        .variable("pain", ["None", "Mild", "Severe"]);
    let (certain, thirds, flat) = ([0.0, 0.0, 0.0, 1.0], [third, 0.0, third, third], [0.25; 4]);
    builder
        .clique(&["a", "b"], [2.0, 1.0, 1.0, 1.0, 2.0, 1.0, 1.0, 1.0, 2.0])
        .clique(&["b", "c"], [2.0, 1.0, 1.0, 1.0, 2.0, 1.0, 1.0, 1.0, 2.0])
        .clique(&["size", "a"], [1.0, 1.0 / e, 0.0, e * e, e.powf(-0.5), 1.0])
        .clique(&["type", "c"], [1.0, 1.0, 1.0, 1.0, 1.0 / e, 1.0 / e / e])
        .table("level", &["c"], [1.0, 0.0, 0.0, 0.125, 0.625, 0.25, 0.0, 0.0, 1.0])
        .table("n", &["level", "size"], [certain, thirds, certain, thirds, flat, flat].concat())
        .table("copy", &["n"], [1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.125, 0.875])
        .table("Flag", &["copy", "type"], [0.25, 0.75, 0.875, 0.125, 0.875, 0.125, 0.25, 0.75])
        .table("alarm", &["size", "Flag"], [1.0, 0.0, 0.5, 0.5, 0.75, 0.25, 0.375, 0.625])
        .table("pain", &["alarm", "copy"], [0.5, 0.5, 0.0, 0.0, 1.0, 0.0, 0.25, 0.25, 0.5, 0.0, 0.5, 0.5]);
    builder.build().unwrap()
}

#[test]
fn every_form_of_statement_matches_its_table() {
    let (typed, built) = (Everything::new(), everything_built());
    let random_variables = ["a", "b", "c", "level", "n", "copy", "Flag", "alarm", "pain"];
    for (size, mode) in [(false, Mode::Slow), (false, Mode::Fast), (true, Mode::Slow), (true, Mode::Fast)] {
        let seen = Everything::evidence(size, mode);
        let named = seen.clone().into();
        assert_all_close(
            typed.joint(random_variables, &seen).unwrap().values(),
            built.joint(random_variables, &named).unwrap().values(),
        );
        assert_close(typed.ln_partition(&seen).unwrap(), built.ln_partition(&named).unwrap());
        let draw = typed.sample(&seen.level(Factor::Mid), &mut seeded(1)).unwrap();
        assert_close(typed.ln_prob(&draw).unwrap(), built.ln_prob(&draw.try_into().unwrap()).unwrap());
    }
    assert_eq!(Everything::from_params(typed.params()).unwrap(), typed);
    assert_fails_with(typed.marginals(&Everything::parse_evidence([("size", "true")]).unwrap()), &["`type` is given"]);
}

model! {
    struct Triangle {
        x1, x2, x3: 0..2;
        x4, x5: bool;
        clique(x1, x2, x3);
        x4 <- x3;
        x5 <- x4 ~ NoisyOr { leak: 0.5 };
    }

    struct Careless {
        x: 0..3;
        y: 0..2;
        x = [0.2, 0.3, 0.5];
        y <- x = |x| x;
    }

    struct Unnormalised {
        x, y: bool;
        x = 0.5;
        y <- x = |x| if x { [0.5, 0.4] } else { [0.5, 0.5] };
    }
}

#[test]
fn a_model_without_values_takes_them_as_parameters() {
    let triangle = Triangle::from_params(TriangleParams {
        clique_x1_x2_x3: Table::new(&[2, 2, 2], (1..=8).map(f64::from).collect()).unwrap(),
        x4: [[1.0, 0.0], [0.0, 1.0]].into(),
        x5: NoisyOr { leak: 0.5, causes: vec![0.5] },
    });
    let belief = triangle.unwrap().marginals(&Triangle::evidence()).unwrap();
    assert_close(belief.ln_score(), 36_f64.ln());
    assert_close(belief.x5()[true], 0.5 + 0.25 * 20.0 / 36.0);
}

#[test]
fn what_a_closure_gets_wrong_is_reported_by_every_query() {
    assert_fails_with(Careless::new().marginals(&Careless::evidence()), &["`y <- x` at `x = 2`", "no state 2"]);
    assert_fails_with(Unnormalised::new().solver(), &["`y <- x` at `x = true`", "sum to 0.9"]);
    assert_fails_with(Unnormalised::new().ln_score(&UnnormalisedState { x: true, y: true }), &["sum to 0.9"]);
}

model! {
    struct Mixed {
        given g: bool;
        a, b: 0..3;
        c, d: bool;
        lonely: 0..1;
        clique(g, a, b) = |g, a, b| if g && a == b { 0.0 } else { (1 + a + 2 * b) as f64 };
        c <- a, g = |a, g| if g { a as f64 / 2.0 } else { 1e-200 };
        d <- c, b = |c, b| if c { 1e-200 } else { b as f64 / 4.0 };
        lonely = [1];
    }
}

#[test]
fn straight_line_code_agrees_with_the_engine() {
    let (typed, maybe) = (Mixed::new(), [None, Some(false), Some(true)]);
    let network = Network::from(&typed);
    for choice in crate::enumeration::joint_states(&[2, 3, 3, 2]) {
        let (g, c, d, b) = (choice[0] == 1, maybe[choice[1]], maybe[choice[2]], [None, Some(0)][choice[3]]);
        let seen = Mixed::evidence(g).c(c).d(d).b(b).a(Likelihood([0.5, 2.0, 1.0]));
        match (typed.marginals(&seen), network.marginals(&seen.into())) {
            (Ok(typed), Ok(engine)) => {
                assert_close(typed.ln_score(), engine.ln_score());
                typed.iter().zip(engine.iter()).for_each(|(a, b)| assert_all_close(a.as_slice(), b.as_slice()));
            }
            (typed, engine) => assert_eq!(typed.err(), engine.err()),
        }
    }
}

#[test]
fn models_and_solvers_cross_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Garden, Network, gpm::Solver<Garden>, gpm::Error)>();
    let garden = Garden::new();
    let rain = |wet| garden.map(&Garden::evidence().wet(wet).sprinkler(false)).unwrap().state.rain;
    std::thread::scope(|scope| {
        let threads = [false, true].map(|wet| scope.spawn(move || rain(wet)));
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [false, true]);
    });
}

macro_rules! pasted {
    ($p:expr, $k:expr, $kind:ty, $rule:expr) => {
        model! {
            struct Pasted {
                a, b, c: $kind;
                n: 0..$k * 2;
                a = 1.0 - $p;
                b <- a = |_| 2.0 * $p;
                c <- a = $rule;
                n = [1 / 6; $k * 2];
            }
        }
    };
}
pasted!(0.1 + 0.2, 1 + 2, bool, |a| !a);

#[test]
fn an_expression_pasted_by_a_macro_stays_one_expression() {
    let belief = Pasted::new().marginals(&Pasted::evidence()).unwrap();
    assert_all_close(
        &[belief.a()[true], belief.b()[true], belief.c()[true], belief.n()[5]],
        &[0.7, 0.6, 0.3, 1.0 / 6.0],
    );
}

const THREE: usize = 3;
const QUARTER: f64 = 0.25;

fn noise(cause: bool) -> f64 {
    if cause { 0.9 } else { 0.1 }
}

model! {
    struct Whole {
        a, b, x, y: bool;
        m, n, copy, fixed: 0..THREE;
        wide: 0..1_000_000;
        a = [1 - QUARTER, _];
        b <- a = noise;
        m = [1 / 3; THREE];
        n <- m = |m| if m == 0 { [1, 0, 0] } else { [0, 1 / 2, 1 / 2] };
        copy <- m = |m| 2 - m;
        fixed <- m = [1; THREE];
        wide = [1e-6; 1_000_000];
        clique(x, y) = |x, y| if x && y { 5 } else { 1 };
    }
}

#[test]
fn integers_are_floats_unless_they_are_states_and_functions_give_values() {
    let belief = Whole::new().marginals(&Whole::evidence().m(2)).unwrap();
    assert_all_close(
        &[belief.b()[true], belief.n()[1], belief.copy()[0], belief.fixed()[1], belief.wide()[7], belief.x()[true]],
        &[0.3, 0.5, 1.0, 1.0, 1e-6, 0.75],
    );
}
