//! Learning a model's values from data.
//!
//! A [`Problem`] holds the model and the data. `restarts` makes starts and chooses among them, and the `trainer` improves
//! each. `em` gets conditionals near a maximum, and `quasi_newton` finishes; cliques follow the `gradient`. All of those see
//! the data only through the `e_step`.

mod advice;
mod chain_rule;
mod climb_report;
mod collapse;
mod contrastive;
mod differences;
mod e_step;
mod em;
mod first_steps;
mod fit;
mod free_values;
mod gradient;
mod init;
mod labels;
mod likelihood;
mod m_step;
mod marginal_likelihood;
mod max_margin;
mod only;
mod param_ranges;
mod param_starts;
mod priors;
mod problem;
mod quasi_newton;
mod restarts;
mod scales;
pub mod score;
mod settings;
mod standard_errors;
pub mod structure;
mod summary;
mod trainer;
mod unbounded;
pub mod validation;

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

pub use first_steps::FirstSteps;
pub use fit::{Fit, Floored, UnboundedPart, UnsupportedRow};
use free_values::Unknowns;
pub use marginal_likelihood::MarginalLikelihood;
pub use max_margin::MaxMargin;
use priors::Expert;
use problem::{Problem, needs_rows};
pub(crate) use settings::Settings;
pub use settings::{Cd, Estimator, LearningMethod, Pcd, Prior, PseudoLikelihood};

use crate::Error;
use crate::data::Data;
use crate::data::experience::{Experience, Intake};
use crate::network::params::params;
use crate::network::{Model, Network};

/// How far a fit has come.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Which start this is, from 0. After the last, the best one is taken up again.
    pub restart: usize,
    /// How many there are, at most.
    pub restarts: usize,
    /// Iterations so far, from this start.
    pub iteration: usize,
    /// The limit on those.
    pub max_iterations: usize,
    /// What is being maximised; see [`Fit::trace`].
    pub objective: f64,
}

/// All that a learner has been told.
#[derive(Debug, Clone)]
pub(crate) struct Recipe {
    /// NaN marks its unknown values.
    pub template: Network,
    /// Whether a template without unknown values is learned anew.
    pub relearns: bool,
    pub start: Option<Vec<f64>>,
    pub expert: Option<Expert>,
    pub settings: Settings,
}

/// Settings for learning the model `M`. Get one from `Garden::learner()` or `network.learner()`.
///
/// What a model leaves out is learned, and what it writes stays. A network or an import that leaves nothing out is
/// learned anew. Rows with gaps or hidden variables are handled by EM.
#[must_use = "a learner does nothing until `fit`"]
pub struct Learner<'a, M> {
    /// A mistake in a setting waits here for `fit`.
    recipe: Result<Recipe, Error>,
    progress: Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>,
    model: PhantomData<fn() -> M>,
}

impl<'a, M: Model> Learner<'a, M> {
    #[doc(hidden)]
    pub fn new(template: Result<Network, Error>, relearns: bool) -> Self {
        Self::of(template.map(|template| Recipe {
            template,
            relearns,
            start: None,
            expert: None,
            settings: Settings::default(),
        }))
    }

    fn of(recipe: Result<Recipe, Error>) -> Self {
        Self { recipe, progress: Box::new(|_| ControlFlow::Continue(())), model: PhantomData }
    }

    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        if let Ok(recipe) = &mut self.recipe {
            change(&mut recipe.settings);
        }
        self
    }

    /// Starts from these values, once, in place of random restarts. Those that are not learned keep them, bit for bit. A
    /// probability of 0 among them forbids its entry.
    pub fn start(mut self, params: M::Params) -> Self {
        self.recipe = self.recipe.and_then(|recipe| {
            Ok(Recipe {
                start: Some(recipe.template.with_params_of::<M>(&params).map(|network| network.values().to_vec())?),
                ..recipe
            })
        });
        self
    }

    /// Learns these factors and freezes the rest. `fever.leak` or `x.cov` names one field.
    pub fn only(self, factors: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.set(|settings| settings.only = Some(factors.into_iter().map(|name| name.as_ref().to_owned()).collect()))
    }

    /// Pseudo-counts for the conditionals. Without them, a state that is never seen gets probability 0.
    pub fn prior(self, prior: Prior) -> Self {
        self.set(|settings| settings.prior = Some(prior))
    }

    /// Takes an expert's tables as the prior. Each of their rows counts as `sample_size` observations, so the fit of a row
    /// is (count + `sample_size` · the expert's probability) / (Σ count + `sample_size`). They are also a start.
    #[doc(alias("experience", "confidence", "equivalent_sample_size"))]
    pub fn prior_from(mut self, params: M::Params, sample_size: f64) -> Self {
        self.recipe = self.recipe.and_then(|recipe| {
            settings::check_number("sample_size", sample_size)?;
            let values = recipe.template.with_params_of::<M>(&params)?.values().to_vec();
            Ok(Recipe { expert: Some(Expert { values, sample_size }), ..recipe })
        });
        self
    }

    /// How to learn the law of a chain's first step. By default, a few sequences do not make it certain.
    pub fn first_steps(self, rule: FirstSteps) -> Self {
        self.set(|settings| settings.first_steps = rule)
    }

    /// Takes only steps of EM, as a textbook does. By default, a quasi-Newton method takes over where EM crawls or is stuck.
    /// Without that, `converged` says only that EM no longer gains.
    pub fn plain_em(self) -> Self {
        self.set(|settings| settings.is_plain_em = true)
    }

    /// Adds `strength` · Σ w² to the loss, over the weights and energies of discrete cliques, and the weights of regressions.
    pub fn l2(self, strength: f64) -> Self {
        self.set(|settings| settings.l2.push((None, strength)))
    }

    /// The same for one factor, in place of the general strength.
    pub fn l2_for(self, factor: &str, strength: f64) -> Self {
        self.set(|settings| settings.l2.push((Some(factor.to_owned()), strength)))
    }

    /// Adds `strength` · Σ |w| to the loss, over the same weights as [`l2`](Self::l2). Those that earn too little end at exactly 0.
    #[doc(alias = "lasso")]
    pub fn l1(self, strength: f64) -> Self {
        self.set(|settings| settings.l1.push((None, strength)))
    }

    /// The same for one factor, in place of the general strength.
    pub fn l1_for(self, factor: &str, strength: f64) -> Self {
        self.set(|settings| settings.l1.push((Some(factor.to_owned()), strength)))
    }

    /// Learns cliques by [`Cd`], [`Pcd`], [`PseudoLikelihood`], [`LoopyBp`](crate::LoopyBp) or [`MaxMargin`], in place of the
    /// exact gradient.
    pub fn method(self, method: impl Into<LearningMethod>) -> Self {
        let LearningMethod { estimator, max_margin } = method.into();
        self.set(|settings| {
            settings.estimator = estimator;
            settings.max_margin = max_margin;
        })
    }

    /// Random starts, if rows have gaps. By default 5, or 20 if a discrete variable is never observed; 1 for `Cd` and `Pcd`.
    /// Where only reals are hidden it is up to 10, until two or three agree.
    pub fn restarts(self, restarts: usize) -> Self {
        self.set(|settings| settings.restarts = Some(restarts))
    }

    /// One seed gives the same model on any number of threads; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        self.set(|settings| settings.seed = seed)
    }

    /// The most iterations from one start; 5,000 by default. `Cd` and `Pcd` take exactly this many, 2,000 by default.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        self.set(|settings| settings.max_iterations = Some(max_iterations))
    }

    /// Stops when the gradient promises less gain than this for each observed number; 1e-11 by default. Under
    /// [`MaxMargin`] it is the share of the objective that the duality gap may be; 1e-3 by default.
    pub fn tolerance(self, tolerance: f64) -> Self {
        self.set(|settings| settings.tolerance = Some(tolerance))
    }

    /// The least variance that a learned covariance may have in any direction. It clamps, and is never added. By default
    /// it is far below the resolution of the data; [`Fit::floored`] says where it was reached.
    pub fn covariance_floor(self, variance: f64) -> Self {
        self.set(|settings| settings.covariance_floor = Some(variance))
    }

    /// For normals: each joint state of the discrete parents gains this many imaginary rows, which scatter about its mean as the
    /// rows of all states do about theirs. A rare class, or one in which a column never varies, then has a usable variance.
    /// The fit takes only [steps of EM](Self::plain_em).
    #[doc(alias("shrinkage", "var_smoothing", "reg_param"))]
    pub fn pool_covariances(self, rows: f64) -> Self {
        self.plain_em().set(|settings| settings.pooled_rows = Some(rows))
    }

    /// Calls this after each iteration. `ControlFlow::Break` stops the fit, which returns the best model so far.
    pub fn progress(self, callback: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Box::new(callback), ..self }
    }

    fn checked_recipe(&self) -> Result<&Recipe, Error> {
        let recipe = self.recipe.as_ref().map_err(Error::clone)?;
        recipe.settings.check().map(|()| recipe)
    }

    fn train(mut self, earlier: Option<&M>, data: &(impl Data<M> + ?Sized)) -> Result<Fit<M>, Error> {
        self.checked_recipe()?;
        let recipe = &self.recipe?;
        let resumed = earlier.map(|model| recipe.template.with_params_of::<M>(&params(model))).transpose()?;
        let resumed = resumed.as_ref().map(Network::values);
        let given = resumed.or(recipe.start.as_deref());
        let unknowns = Unknowns::new(recipe, given)?;
        let experience = Intake::read(recipe.template.distribution(), data, needs_rows(&recipe.settings, &unknowns))?;
        let fit = {
            let tamed_experience;
            let mut problem = Problem::new(recipe, unknowns, given, &experience)?;
            problem.check_settings()?;
            problem.check_informed()?;
            problem.summary.check_scales(problem.model)?;
            problem.check_rates_in_range()?;
            if let Some(tamed) = gradient::outliers::tamed_experience(&problem, &experience)? {
                tamed_experience = tamed;
                let tamed = Problem::new(recipe, Unknowns::new(recipe, given)?, given, &tamed_experience)?;
                problem.tamed = Some(Box::new(tamed));
            }
            let best = restarts::best_candidate(&problem, recipe, resumed, &mut *self.progress)?;
            // The earlier model may have vocabularies that the template lacks.
            Fit::conclude(&problem, best, given, recipe, earlier.map_or(&recipe.template, Model::network))?
        };
        Ok(Fit { experience, ..fit })
    }

    /// Learns the model, reading the data once.
    ///
    /// # Errors
    /// If a setting or a row is not valid, a row is impossible under what is frozen, or the exact method is out of reach.
    pub fn fit(self, data: &(impl Data<M> + ?Sized)) -> Result<Fit<M>, Error> {
        self.train(None, data).map_err(Self::about_budget)
    }

    /// A declared model's learner is not made from a model, so `with_memory_budget` cannot reach it.
    fn about_budget(error: Error) -> Error {
        if type_name::<M>() == type_name::<Network>() { error } else { error.with_fixed_budget() }
    }

    /// Goes on from a fitted model and its experience, perhaps both loaded from files, with `more` data. If a fresh fit
    /// of all the data is better, that is returned.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if the model or the experience is of another structure.
    pub fn update(self, model: &M, experience: &Experience, more: &(impl Data<M> + ?Sized)) -> Result<Fit<M>, Error> {
        self.train(Some(model), &(experience, more)).map_err(Self::about_budget)
    }

    /// What the [`method`](Self::method) takes for the gradient of the objective at the [`start`](Self::start), by each
    /// clique that is learned; elsewhere 0. For `Cd` and `Pcd` it is the mean over `max_iterations` batches. Beside the
    /// model's own `gradient`, it shows a method's bias.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if there is no start.
    pub fn gradient(self, data: &(impl Data<M> + ?Sized)) -> Result<M::Params, Error> {
        let recipe = self.checked_recipe()?;
        if recipe.settings.estimator == Estimator::MaxMargin {
            return Err(Error::unsupported("the loss of `MaxMargin` has kinks, so it has no gradient"));
        }
        let gradient = score::estimate_gradient(recipe, data).map_err(Self::about_budget)?;
        Ok(M::params_of(&recipe.template, &gradient))
    }

    /// The Bayesian score of the structure under the [`prior`](Self::prior), for each factor and in total.
    ///
    /// # Errors
    /// Unless there is a prior, the rows are complete, and the model has only conditionals, those learned being tables.
    pub fn ln_marginal_likelihood(self, data: &(impl Data<M> + ?Sized)) -> Result<MarginalLikelihood, Error> {
        let mut recipe = self.checked_recipe()?.clone();
        recipe.settings.estimator = Estimator::Exact;
        recipe.settings.first_steps = FirstSteps::MaximumLikelihood;
        let unknowns = Unknowns::new(&recipe, recipe.start.as_deref())?;
        let experience = Intake::read(recipe.template.distribution(), data, false)?;
        MarginalLikelihood::of(&Problem::new(&recipe, unknowns, recipe.start.as_deref(), &experience)?)
    }
}

impl<M> fmt::Debug for Learner<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Learner").field(&self.recipe.as_ref().map(|recipe| &recipe.settings)).finish()
    }
}

impl Network {
    /// Settings for learning the values that the builder left unknown or, if there are none, all values anew.
    pub fn learner<'a>(&self) -> Learner<'a, Self> {
        Learner::new(Ok(self.clone()), true)
    }

    /// Learns with the default settings.
    ///
    /// # Errors
    /// As [`Learner::fit`].
    pub fn fit(&self, data: &(impl Data<Self> + ?Sized)) -> Result<Fit<Self>, Error> {
        self.learner().fit(data)
    }
}
