//! Random evidence of every kind, on the macro's plan, on one made at run time, and on the general schedules.

use gpm::rand::RngExt;
use gpm::{Error, Kernel, Model, Network, Question, Sequence, Solver};
use serde_json::{Map, Value, json};

use crate::models::{self, general};
use crate::support::{Random, seeded};

/// The evidence on a variable, which is given at so many first steps.
#[derive(Clone, Copy)]
struct Finding(&'static str, Kind, usize);

#[derive(Clone, Copy)]
enum Kind {
    Named(&'static [&'static str]),
    Numbered(usize),
    Count,
    Real,
    Vector(usize),
}

use Kind::{Count, Named, Numbered, Real, Vector};

const BOOL: Kind = Named(&["false", "true"]);
const GEAR: Kind = Named(&["Low", "Middle", "High"]);
const GIVEN: usize = usize::MAX;

impl Kind {
    fn value(self, random: &mut Random, gaps: f64) -> Value {
        let mut real = || if random.random_bool(gaps) { Value::Null } else { json!(random.random_range(-3.0..3.0)) };
        match self {
            Named(names) => json!(names[random.random_range(0..names.len())]),
            Numbered(count) => json!(random.random_range(0..count).to_string()),
            Count => json!(random.random_range(0..30)),
            Real => real(),
            Vector(width) => (0..width).map(|_| real()).collect(),
        }
    }

    fn gap(self) -> Value {
        if let Vector(width) = self { json!(vec![Value::Null; width]) } else { Value::Null }
    }

    fn states(self) -> usize {
        match self {
            Named(names) => names.len(),
            Numbered(count) => count,
            _ => 0,
        }
    }
}

/// The evidence of a whole sequence, and the same step by step.
fn evidence(findings: &[Finding], steps: usize, random: &mut Random) -> (Value, Vec<Value>) {
    let mut whole = Map::new();
    let mut each = vec![Map::new(); steps];
    for &Finding(name, kind, given) in findings {
        let way = if given > 0 { 3 + random.random_range(0..2) } else { random.random_range(0..8) };
        let key = match way {
            0 | 1 => continue,
            2 if kind.states() > 0 => "likelihood",
            5 => "do",
            _ => "",
        };
        let mut element = |step: usize| match way {
            2 if kind.states() > 0 => (0..kind.states()).map(|_| json!(random.random_range(0.0..5.0))).collect(),
            _ if step < given || way == 3 => kind.value(random, 0.0),
            _ if random.random_bool(if way == 4 { 0.2 } else { 0.7 }) => kind.gap(),
            _ => kind.value(random, if way == 5 { 0.0 } else { 0.3 }),
        };
        let elements: Vec<_> = (0..steps).map(&mut element).collect();
        let wrapped = |value: Value| if key.is_empty() { value } else { json!({ key: value }) };
        for (step, element) in each.iter_mut().zip(&elements).filter(|(_, element)| !element.is_null()) {
            step.insert(name.to_owned(), wrapped(element.clone()));
        }
        whole.insert(name.to_owned(), wrapped(elements.into()));
    }
    (whole.into(), each.into_iter().map(Value::from).collect())
}

#[track_caller]
fn assert_same(found: &Value, expected: &Value, context: &Value) {
    match (found, expected) {
        (Value::Object(found), _) => found.iter().for_each(|(key, item)| assert_same(item, &expected[key], context)),
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            found.iter().zip(expected).for_each(|(found, expected)| assert_same(found, expected, context));
        }
        (Value::Number(a), Value::Number(b)) => {
            let [a, b] = [a, b].map(|number| number.as_f64().unwrap());
            assert!((a - b).abs() <= 1e-10 * b.abs().max(1.0), "found {a}, expected {b}, under {context}");
        }
        _ => assert_eq!(found, expected, "under {context}"),
    }
}

/// All that an answer says, or else which error it is.
macro_rules! summary {
    ($answer:expr) => {
        match $answer {
            Ok(answer) => json!([answer.ln_score(), serde_json::to_value(&*std::convert::identity(answer)).unwrap()]),
            Err(error) => kind_of(&error),
        }
    };
}

fn kind_of(error: &Error) -> Value {
    json!(format!("{:?}", std::mem::discriminant(error)))
}

/// `Deref` to itself, as a declared model's marginals have to theirs.
fn boxed<T>(answer: Result<T, Error>) -> Result<Box<T>, Error> {
    answer.map(Box::new)
}

/// Checks one query on both plans against the general twin. Says whether it was answered by steps.
macro_rules! check_query {
    ($model:ident, $json:expr) => {{
        let (text, model, twin) = ($json.to_string(), models::$model::new(), general::$model::new());
        let seen = models::$model::evidence_from_json(&text).unwrap();
        let twin_seen = general::$model::evidence_from_json(&text).unwrap();
        let (network, by_name) = (Network::from(&model), seen.clone().into());
        let expected = summary!(twin.marginals(&twin_seen));
        assert_same(&summary!(model.marginals(&seen)), &expected, &$json);
        assert_same(&summary!(boxed(network.marginals(&by_name))), &expected, &$json);
        let total = |total: Result<f64, Error>| total.map_or_else(|error| kind_of(&error), |ln| json!(ln));
        assert_same(&total(model.ln_evidence(&seen)), &total(twin.ln_evidence(&twin_seen)), &$json);
        assert!(!is_by_steps(&twin, &twin_seen));
        expected.is_array() && is_by_steps(&model, &seen)
    }};
}

fn is_by_steps<M: Model>(model: &M, seen: &M::Evidence) -> bool {
    let plan = Solver::new(model).unwrap().query_plan(Question::Marginals, seen);
    plan.is_ok_and(|plan| plan.parts[0].kernels == [Kernel::Step])
}

/// What a filter predicts and answers at each step, and then its score.
fn filtered<M: Sequence>(model: &M, steps: &[M::Step], read: impl Fn(Result<M::Belief, Error>) -> Value) -> Value {
    let mut filter = gpm::Filter::new(model);
    let mut answers = Vec::new();
    for step in steps {
        answers.push(read(filter.predict(step)));
        answers.push(read(filter.step(step)));
    }
    json!([answers, filter.ln_score()])
}

macro_rules! chains {
    ($($test:ident: $model:ident, $longest:expr, [$($finding:expr),*];)*) => {$(
        #[test]
        fn $test() {
            let mut by_steps = 0;
            for seed in 0..40 {
                let random = &mut seeded(seed);
                let steps = if seed == 0 { $longest } else { random.random_range(1..9) };
                let (whole, each) = evidence(&[$($finding),*], steps, random);
                by_steps += usize::from(check_query!($model, whole));

                let each = &each[..steps.min(60)];
                let (model, twin) = (models::$model::new(), Network::from(general::$model::new()));
                let by_name = |network: &Network| {
                    let steps: Vec<_> = each.iter().map(|step| network.deserialize_evidence(step).unwrap()).collect();
                    filtered(network, &steps, |answer| summary!(boxed(answer)))
                };
                let typed: Vec<_> = each.iter().map(|step| serde_json::from_value(step.clone()).unwrap()).collect();
                let expected = by_name(&twin);
                assert_same(&filtered(&model, &typed, |answer| summary!(answer)), &expected, &whole);
                assert_same(&by_name(model.network()), &expected, &whole);
            }
            assert!(by_steps >= 5, "only {by_steps} were by steps");
        }
    )*};
}

chains! {
    a_chain_with_zeros_and_three_kinds_of_reading: Regimes, 20,
        [Finding("w", GEAR, 0), Finding("x", Real, 0), Finding("n", Count, 0), Finding("symbol", Numbered(40), 0)];
    coupled_chains_of_second_order: Coupled, 700,
        [Finding("day", Numbered(3), GIVEN), Finding("era", Numbered(2), 0), Finding("busy", BOOL, 0),
         Finding("flag", BOOL, 0), Finding("x", Vector(2), 0)];
    tables_and_densities_that_follow_an_input: Driven, 300,
        [Finding("heat", Real, GIVEN), Finding("on", BOOL, 0), Finding("mode", Numbered(3), 0), Finding("y", Real, 0)];
    a_tracker: Tracker, 200, [Finding("w", Vector(4), 0), Finding("x", Vector(2), 0)];
    correlated_noise_and_matrices_that_vary: Probe, 3000,
        [Finding("dt", Real, GIVEN), Finding("push", Real, GIVEN), Finding("is_foggy", BOOL, GIVEN),
         Finding("w", Vector(2), 0), Finding("x", Vector(3), 0)];
    several_reals_with_lags: Seasons, 100,
        [Finding("level", Real, 0), Finding("slope", Real, 0), Finding("season", Real, 0), Finding("y", Real, 0),
         Finding("echo", Real, 0)];
    a_chain_of_factor_analysers: Factors, 1500, [Finding("kind", Numbered(2), 0), Finding("z", Real, 0), Finding("x", Vector(3), 0)];
    a_switching_autoregression: Autoregression, 9, [Finding("fast", BOOL, 0), Finding("y", Real, 2)];
}

macro_rules! rows {
    ($($test:ident: $model:ident, [$($finding:expr),*];)*) => {$(
        #[test]
        fn $test() {
            let mut by_steps = 0;
            for seed in 0..150 {
                let (_, each) = evidence(&[$($finding),*], 1, &mut seeded(seed));
                by_steps += usize::from(check_query!($model, each[0]));
            }
            assert!(by_steps >= 100, "only {by_steps} were by steps");
        }
    )*};
}

rows! {
    a_mixture: Blend, [Finding("h", GEAR, 0), Finding("x", Vector(3), 0), Finding("n", Count, 0)];
    a_network_of_tables_and_reals: Plant,
        [Finding("load", Real, GIVEN), Finding("a", BOOL, 0), Finding("b", BOOL, 0), Finding("c", BOOL, 0), Finding("d", BOOL, 0),
         Finding("e", BOOL, 0), Finding("z", Real, 0), Finding("x", Real, 0), Finding("y", Real, 0)];
}
