//! Regressions on awkward inputs, and with penalties.

use gpm::ndarray::{Array1, Array2, Axis};
use gpm::prelude::*;
use gpm::rand::{Rng, RngExt};
use gpm::{Learner, Model};

use crate::starts::normal;
use crate::support::{assert_all_close, assert_fails_with, assert_near, fits, seeded};

model! {
    struct Linear { size d; given x: [f64; d]; y: f64; y <- x; }
    struct KnownNoise { given x: [f64; 3]; y: f64; y <- x ~ Normal { cov: 0.5 }; }
    struct Robust { size d; given x: [f64; d]; y: f64; y <- x ~ StudentT; }
    struct Pair { size d; given x: [f64; d]; y: [f64; 2]; y <- x; }
    struct Apart { size d; given x: [f64; d]; y: [f64; 2]; y <- x ~ DiagonalNormal; }
    struct Classes { size d; given x: [f64; d]; y: 0..3; y <- x; }
    struct Switch { size d; given x: [f64; d]; y: bool; y <- x; }
    struct Counts { size d; given x: [f64; d]; y: u32; y <- x; }

    struct Clinic {
        busy: bool;
        heat: f64;
        visits: u32;
        busy = 0.25;
        heat = Normal { mean: 0, cov: 1 };
        visits <- busy, heat = Poisson { rate: [2, 9], weights: [0.5, -0.25] };
    }

    struct Regimes { plate t { given x[t]: f64; w[t]: 0..2; y[t]: u32; w[t] <- w[t - 1]; y[t] <- w[t], x[t]; } }

    struct Waits { minutes: f64; minutes ~ Bell; }
}

/// The inputs, a number that each family makes its child of, and the row's weight.
#[derive(Debug, Clone)]
struct Row {
    x: Vec<f64>,
    signal: f64,
    noise: f64,
    weight: f64,
}

impl Row {
    fn real(&self) -> f64 {
        self.signal + self.noise
    }

    fn pair(&self) -> [f64; 2] {
        [self.real(), self.noise + 0.3 * (9.0 * self.noise).cos() - 0.2 * self.signal]
    }

    fn class(&self) -> usize {
        [0.0, 1.5].iter().filter(|&&edge| self.signal + 2.0 * self.noise > edge).count()
    }

    fn flag(&self) -> bool {
        self.class() > 0
    }

    fn count(&self) -> u32 {
        self.real().exp() as u32
    }
}

/// Data that a reference can make from the same formulas.
fn waves() -> Vec<Row> {
    let row = |i: f64| {
        let x = vec![i.sin(), 2.0 * (2.0 * i).cos() + 0.5 * i.sin(), 7.0 * i % 11.0 / 5.0];
        Row { signal: 0.5 + x[0] - 0.5 * x[1], noise: (i * i).sin(), weight: 1.0, x }
    };
    (0..80).map(f64::from).map(row).collect()
}

fn with_inputs(rows: &[Row], inputs: impl Fn(&[f64]) -> Vec<f64>) -> Vec<Row> {
    rows.iter().map(|row| Row { x: inputs(&row.x), ..row.clone() }).collect()
}

/// What a fit found, and the likelihood's slope by each weight there.
struct Found {
    weights: Array2<f64>,
    slopes: Array2<f64>,
    ln_likelihood: f64,
    objective: f64,
}

#[derive(Debug, Clone, Copy, Default)]
struct Penalty {
    l1: f64,
    l2: f64,
}

fn penalised<M: Model>(learner: Learner<'_, M>, Penalty { l1, l2 }: Penalty) -> Learner<'_, M> {
    learner.l1(l1).l2(l2).tolerance(1e-15)
}

macro_rules! fitter {
    ($Model:ident, $Sizes:ident, $child:ident) => {
        |rows, penalty| {
            let d = rows[0].x.len();
            let data: Vec<_> = rows.iter().map(|row| ($Model::evidence(&row.x).y(row.$child()), row.weight)).collect();
            let fit = penalised($Model::learner($Sizes { d }), penalty).fit(&data).unwrap();
            assert!(fit.converged);
            let [weights, slopes] = [fit.model.params(), fit.model.gradient(&data).unwrap()].map(|params| {
                let weights = params.y.weights;
                Array2::from_shape_vec((weights.len() / d, d), weights.iter().copied().collect()).unwrap()
            });
            Found { weights, slopes, ln_likelihood: fit.ln_likelihood, objective: *fit.trace.last().unwrap() }
        }
    };
}

type Fitter = fn(&[Row], Penalty) -> Found;

const LINEAR: Fitter = fitter!(Linear, LinearSizes, real);
const CLASSES: Fitter = fitter!(Classes, ClassesSizes, class);
const COUNTS: Fitter = fitter!(Counts, CountsSizes, count);
const FAMILIES: [Fitter; 7] = [
    LINEAR,
    fitter!(Robust, RobustSizes, real),
    fitter!(Pair, PairSizes, pair),
    fitter!(Apart, ApartSizes, pair),
    fitter!(Switch, SwitchSizes, flag),
    CLASSES,
    COUNTS,
];

fn flat(matrix: &Array2<f64>) -> Vec<f64> {
    matrix.iter().copied().collect()
}

#[test]
fn nearly_equal_inputs_are_told_apart() {
    // Times at which something was sent and received. All the delays are multiples of the times' last digit.
    let random = &mut seeded(1);
    let row = |_| {
        let delay = f64::from(random.random_range(0..256)) / 1024.0;
        let sent = f64::from(random.random_range(0..30_000_000));
        Row { x: vec![sent, delay], signal: 8.0 * delay, noise: 0.5 * normal(random), weight: 1.0 }
    };
    let plain: Vec<_> = (0..150).map(row).collect();
    let close = with_inputs(&plain, |x| vec![1.7e9 + x[0], 1.7e9 + x[0] + x[1]]);
    for fit in FAMILIES {
        let [expected, found] = [&plain, &close].map(|rows| fit(rows, Penalty::default()));
        assert_near(&found.weights.column(1).to_vec(), &expected.weights.column(1).to_vec(), 1e-4);
        assert_near(&[found.ln_likelihood], &[expected.ln_likelihood], 1e-3);
    }
}

#[test]
fn weights_follow_the_scale_of_their_inputs() {
    let scales = [1e-60, 1.0, 1e70];
    let scaled = with_inputs(&waves(), |x| x.iter().zip(scales).map(|(x, scale)| x * scale).collect());
    for fit in FAMILIES {
        let [expected, found] = [&waves(), &scaled].map(|rows| fit(rows, Penalty::default()));
        assert_near(&flat(&(found.weights * Array1::from(scales.to_vec()))), &flat(&expected.weights), 1e-7);
    }
}

#[test]
fn weights_ignore_the_offset_of_their_inputs() {
    let rounded = with_inputs(&waves(), |x| x.iter().map(|x| (x * 1024.0).round() / 1024.0).collect());
    // A `rate` can take up only so much.
    for (fit, offset) in FAMILIES.into_iter().zip([1e9, 1e9, 1e9, 1e9, 1e9, 1e9, 500.0]) {
        let shifted = with_inputs(&rounded, |x| vec![x[0] + offset, x[1], x[2] - offset]);
        for penalty in [Penalty::default(), Penalty { l1: 2.0, l2: 1.0 }] {
            assert_near(&flat(&fit(&shifted, penalty).weights), &flat(&fit(&rounded, penalty).weights), 1e-5);
        }
    }
    let far: Vec<_> = waves().iter().map(|row| Counts::evidence([row.x[0] + 1e9]).y(row.count())).collect();
    assert_fails_with(Counts::fit(CountsSizes { d: 1 }, &far), &["`rate`", "subtract a typical value"]);
}

#[test]
fn a_weight_is_a_repeat() {
    let weighted: Vec<_> =
        waves().into_iter().zip(0..).map(|(row, i)| Row { weight: f64::from(1 + i % 3), ..row }).collect();
    let repeats = |row: &Row| vec![Row { weight: 1.0, ..row.clone() }; row.weight as usize];
    let repeated: Vec<_> = weighted.iter().rev().flat_map(repeats).collect();
    for fit in FAMILIES {
        for penalty in [Penalty::default(), Penalty { l1: 5.0, l2: 1.0 }] {
            assert_near(&flat(&fit(&repeated, penalty).weights), &flat(&fit(&weighted, penalty).weights), 1e-7);
        }
    }
}

#[test]
fn an_input_that_the_earlier_ones_explain_gets_no_weight() {
    let redundant = with_inputs(&waves(), |x| vec![x[0], 7.0, x[1], 0.1 * x[0] - 3.0 * x[1] + 1e6, x[2], x[0]]);
    for fit in FAMILIES {
        let [expected, found] = [&waves(), &redundant].map(|rows| fit(rows, Penalty::default()));
        assert_near(&flat(&found.weights.select(Axis(1), &[0, 2, 4])), &flat(&expected.weights), 1e-7);
        assert!(found.weights.select(Axis(1), &[1, 3, 5]).iter().all(|&weight| weight == 0.0));
    }
}

/// Holds a fit to the conditions of Karush, Kuhn and Tucker, and gives the number of weights at 0.
#[track_caller]
fn check_optimal(found: &Found, Penalty { l1, l2 }: Penalty, tolerance: f64) -> usize {
    for (&weight, slope) in found.weights.iter().zip(&found.slopes) {
        let expected = if weight == 0.0 { slope.clamp(-l1, l1) } else { 2.0 * l2 * weight + l1.copysign(weight) };
        assert_near(&[*slope], &[expected], tolerance);
    }
    let cost: f64 = found.weights.iter().map(|weight| l2 * weight * weight + l1 * weight.abs()).sum();
    assert_all_close(&[found.objective], &[found.ln_likelihood - cost]);
    found.weights.iter().filter(|&&weight| weight == 0.0).count()
}

#[test]
fn penalised_fits_end_at_a_maximum() {
    let redundant = with_inputs(&waves(), |x| vec![x[0], x[1], x[2], x[0] + x[1], x[1], 1.0]);
    for fit in FAMILIES {
        for rows in [&waves(), &redundant] {
            let ridge = Penalty { l1: 0.0, l2: 3.0 };
            check_optimal(&fit(rows, ridge), ridge, 1e-5);
            for penalty in [Penalty { l1: 8.0, l2: 0.0 }, Penalty { l1: 8.0, l2: 3.0 }] {
                let found = fit(rows, penalty);
                assert!((1..found.weights.len()).contains(&check_optimal(&found, penalty, 1e-5)));
            }
        }
    }
}

/// Three inputs that matter, among many.
fn wide(rows: usize, inputs: usize) -> Vec<Row> {
    let random = &mut seeded(2);
    let row = |_| {
        let x: Vec<_> = (0..inputs).map(|_| normal(random)).collect();
        Row { signal: x[0] - x[1] + x[2], noise: 0.5 * normal(random), weight: 1.0, x }
    };
    (0..rows).map(row).collect()
}

#[test]
fn a_lasso_takes_more_inputs_than_rows() {
    let penalty = Penalty { l1: 25.0, l2: 0.0 };
    assert!(check_optimal(&LINEAR(&wide(40, 60), penalty), penalty, 1e-5) > 30);
    for (fit, inputs) in [(CLASSES, 30), (CLASSES, 100), (COUNTS, 460)] {
        let penalty = Penalty { l1: 5.0, l2: 0.5 };
        assert!(check_optimal(&fit(&wide(40, inputs), penalty), penalty, 1e-3) > inputs / 2);
    }
}

#[test]
fn a_ridge_with_learned_noise_finds_the_better_of_its_two_maxima() {
    // The objective is -n/2 · ln(0.01 + (10 - w)²) - l2 · w² for n = 4, with maxima near 0 and near 10.
    let corners = [(1.0, 0.1), (1.0, -0.1), (-1.0, 0.1), (-1.0, -0.1)];
    let rows = corners.map(|(x, noise)| Row { x: vec![x], signal: 10.0 * x, noise, weight: 1.0 });
    for l2 in [0.1, 0.5] {
        let objective = |w: &f64| -2.0 * (0.01 + (10.0 - w).powi(2)).ln() - l2 * w * w;
        let grid = (0..=100_000).map(|step| f64::from(step) / 1e4);
        let best = grid.max_by(|a, b| objective(a).total_cmp(&objective(b))).unwrap();
        assert_near(&flat(&LINEAR(&rows, Penalty { l1: 0.0, l2 }).weights), &[best], 1e-4);
    }
}

#[test]
fn fits_agree_with_scikit_learn_and_statsmodels() {
    // scikit-learn 1.9.1: ElasticNet(alpha = 0.5 · 30 / 80, l1_ratio = 2 / 3).
    let data: Vec<_> = waves().iter().map(|row| KnownNoise::evidence(&row.x).y(row.real())).collect();
    let y = KnownNoise::learner().l1(20.0).l2(5.0).fit(&data).unwrap().model.params().y;
    assert_near(&[y.mean[0], y.weights[[0, 0]], y.weights[[0, 1]]], &[0.5178357472, 0.6666650426, -0.5011344711], 1e-9);
    assert_eq!(y.weights[[0, 2]], 0.0);

    // LogisticRegression(C = 1 / 3), and then with C = 1 / 4 and l1_ratio = 1.
    let ridge = [
        [-0.5835263798, 0.4613237832, 0.0389080441],
        [0.08180003, 0.0888341545, -0.1187845179],
        [0.5017263498, -0.5501579378, 0.0798764738],
    ];
    assert_near(&flat(&CLASSES(&waves(), Penalty { l1: 0.0, l2: 1.5 }).weights), ridge.as_flattened(), 1e-8);
    let lasso = [[-0.3811748418, 0.2741553447, 0.0], [0.0; 3], [0.1539793358, -0.4993453223, 0.0]];
    assert_near(&flat(&CLASSES(&waves(), Penalty { l1: 4.0, l2: 0.0 }).weights), lasso.as_flattened(), 1e-8);

    // PoissonRegressor(alpha = 2 · 10 / 80).
    let found = COUNTS(&waves(), Penalty { l1: 0.0, l2: 10.0 });
    assert_near(&flat(&found.weights), &[1.0998675488, -0.7692149445, 0.0111876413], 1e-8);

    // statsmodels 0.15.0: MNLogit, and GLM with the Poisson family.
    assert_near(&[CLASSES(&waves(), Penalty::default()).ln_likelihood], &[-71.687965432965], 1e-9);
    let found = COUNTS(&waves(), Penalty::default());
    assert_near(&flat(&found.weights), &[1.2972311964, -0.8772420706, 0.0339780964], 1e-9);
    assert_near(&[found.ln_likelihood], &[-144.525247958539], 1e-9);
}

#[test]
fn where_there_is_no_maximum_a_fit_ends_near_the_limit() {
    // The first class is split from the second but for a tie at 0, and the third never occurs.
    let data = [(-2.0, 0), (-1.0, 0), (0.0, 0), (0.0, 1), (1.0, 1)].map(|(x, y)| Classes::evidence([x]).y(y));
    let fit = Classes::fit(ClassesSizes { d: 1 }, &data).unwrap();
    assert_near(&[fit.ln_likelihood], &[0.25_f64.ln()], 1e-8);

    // One group has only zeros, and the other the mean 2.
    let data = [(0.0, 1), (0.0, 3), (1.0, 0), (1.0, 0)].map(|(x, y)| Counts::evidence([x]).y(y));
    let fit = Counts::fit(CountsSizes { d: 1 }, &data).unwrap();
    assert_near(&[fit.model.params().y.rate, fit.ln_likelihood], &[2.0, (16.0_f64 / 6.0).ln() - 4.0], 1e-8);
}

fn poisson(mean: f64, count: u32) -> f64 {
    (1..=count).fold((-mean).exp(), |probability, k| probability * mean / f64::from(k))
}

#[test]
fn a_poisson_under_real_and_discrete_parents_answers_queries() {
    let model = Clinic::new();
    let warm = Clinic::evidence().heat(2.0);
    let means = [2.0 * 1_f64.exp(), 9.0 * (-0.5_f64).exp()];
    let probability = |count| 0.75 * poisson(means[0], count) + 0.25 * poisson(means[1], count);

    let busy = model.marginals(&warm.clone().visits(3)).unwrap().busy()[true];
    assert_all_close(&[busy], &[0.25 * poisson(means[1], 3) / probability(3)]);
    let marginals = model.marginals(&warm).unwrap();
    assert_all_close(&[marginals.visits().mean], &[0.75 * means[0] + 0.25 * means[1]]);
    assert_eq!((marginals.modes().visits, model.map(&warm).unwrap().state.visits), (5, 5));

    let random = &mut seeded(3);
    let mut counts = [0; 40];
    (0..2000).for_each(|_| counts[model.sample(&warm, random).unwrap().visits as usize] += 1);
    assert!(fits(&counts, &(0..40).map(probability).collect::<Vec<_>>()));

    assert_fails_with(model.marginals(&Clinic::evidence().visits(3)), &["heat"]);
    let scorching = Clinic::evidence().busy(false).heat(1e4);
    assert_fails_with(model.sample(&scorching, random), &["visits"]);
    assert_eq!(model.ln_evidence(&scorching.visits(3)).unwrap(), f64::NEG_INFINITY);
}

#[test]
fn a_poisson_regression_is_saved_built_and_declared() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("clinic.json");
    Clinic::new().save(&path).unwrap();
    let sets = [Poisson { rate: 2.0 }.with_weights(0.5), Poisson { rate: 9.0 }.with_weights(-0.25)];
    assert_eq!(Clinic::load(&path).unwrap().params().visits, sets);
    let declaration = Network::load(&path).unwrap().to_declaration("Clinic").unwrap();
    assert!(declaration.contains("Poisson { rate: 9.0, weights: [-0.25] }"), "{declaration}");

    let network =
        Network::builder().given_reals("x", 1).count("y").unknown_conditional::<Poisson>("y", &["x"]).build().unwrap();
    let row = |(x, y): (f64, f64)| network.evidence([]).unwrap().with("x", x).unwrap().with("y", y).unwrap();
    let fit = network.fit(&[(0.0, 1.0), (0.0, 3.0), (1.0, 6.0)].map(row)).unwrap();
    assert_near(&[fit.ln_likelihood], &[(poisson(2.0, 1) * poisson(2.0, 3) * poisson(6.0, 6)).ln()], 1e-9);
    assert_eq!(fit.free_parameters, 2);
}

#[test]
fn hidden_regimes_have_poisson_regressions_of_their_own() {
    let y = vec![Poisson { rate: 3.0 }.with_weights(0.6), Poisson { rate: 40.0 }.with_weights(-0.3)];
    let truth = RegimesParams { w_0: [0.5, 0.5].into(), w: [[0.9, 0.1], [0.1, 0.9]].into(), y };
    let truth = Regimes::from_params(truth).unwrap();
    let x: Vec<_> = (0..300).map(|t| f64::from(t).sin()).collect();
    let seen = Regimes::evidence(&x).y(truth.sample(&Regimes::evidence(&x), &mut seeded(4)).unwrap().y);
    let cases = std::slice::from_ref(&seen);
    let fit = Regimes::learner().restarts(2).fit(cases).unwrap();
    assert!(fit.ln_likelihood > truth.ln_evidence(&seen).unwrap());
    let slopes = fit.model.gradient(cases).unwrap().y;
    assert_near(&[slopes[0].rate, slopes[0].weights[0], slopes[1].rate, slopes[1].weights[0]], &[0.0; 4], 1e-3);

    let mut gradient = truth.gradient(cases).unwrap();
    let numbers: [fn(&mut RegimesParams) -> &mut f64; 2] = [|p| &mut p.y[0].rate, |p| &mut p.y[1].weights[0]];
    for number in numbers {
        let moved = |step: f64| {
            let mut params = truth.params();
            *number(&mut params) += step;
            Regimes::from_params(params).unwrap().ln_evidence(&seen).unwrap()
        };
        assert_near(&[*number(&mut gradient)], &[(moved(1e-5) - moved(-1e-5)) / 2e-5], 1e-5);
    }
}

/// A normal, as a user would write it.
#[derive(Debug, Clone, PartialEq)]
struct Bell {
    centre: f64,
    width: f64,
}

impl gpm::Family for Bell {
    type Value = f64;
    const NAME: &str = "Bell";
    const FIELDS: &[(&str, f64)] = &[("centre", 0.0), ("width", 1.0)];

    fn from_numbers(numbers: &[f64]) -> Self {
        Self { centre: numbers[0], width: numbers[1] }
    }

    fn numbers(&self) -> Vec<f64> {
        vec![self.centre, self.width]
    }

    fn check(&self) -> Result<(), String> {
        if self.width > 0.0 { Ok(()) } else { Err("`width` must be above 0".into()) }
    }

    fn ln_density(&self, x: f64) -> f64 {
        -0.5 * (((x - self.centre) / self.width).powi(2) + std::f64::consts::TAU.ln()) - self.width.ln()
    }

    fn sample(&self, random: &mut dyn Rng) -> f64 {
        self.centre + self.width * normal(&mut seeded(random.next_u64()))
    }

    fn mean_and_variance(&self) -> (f64, f64) {
        (self.centre, self.width * self.width)
    }
}

#[test]
fn each_field_of_a_users_family_has_a_statistic_and_a_slope_of_its_own() {
    for (centre, width) in [(0.0, 1.0), (0.0, 1e8), (1e6, 1.0), (1e-9, 1e-9)] {
        let model = Waits::from_params(WaitsParams { minutes: Bell { centre, width } }).unwrap();
        let minutes = centre + 3.0 * width;
        let seen = Waits::evidence().minutes(minutes);
        assert_eq!(model.statistics(&seen).unwrap().minutes, Bell { centre: minutes, width: minutes * minutes });
        let slopes = model.gradient(&[seen]).unwrap().minutes;
        assert_near(&[slopes.centre * width, slopes.width * width], &[3.0, 8.0], 1e-6);
    }
}

model! {
    struct Claims { given x: [f64; 3]; given years: f64; y: u32; y <- x ~ Poisson { rate: years }; }
}

#[test]
fn a_given_rate_is_an_exposure() {
    // statsmodels 0.15.0: GLM with the Poisson family, `exposure` and no constant.
    let case = |(row, i): (&Row, u32)| Claims::evidence(&row.x, f64::from(1 + i % 3)).y(row.count());
    let fit = Claims::fit(&waves().iter().zip(0..).map(case).collect::<Vec<_>>()).unwrap();
    assert_near(&fit.model.params().y.weights.to_vec(), &[1.1155056847, -0.668838872, -0.1347307165], 1e-9);
    assert_near(&[fit.ln_likelihood], &[-186.876687868417], 1e-9);
}
