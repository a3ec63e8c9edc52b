//! Probabilistic graphical models, checked at compile time and fast at run time.
//!
//! ```
//! use gpm::prelude::*;
//!
//! model! {
//!     /// Why is the grass wet?
//!     pub struct Lawn {
//!         rain, sprinkler, wet: bool;
//!         rain = 0.2;
//!         sprinkler = 0.4;
//!         wet <- rain, sprinkler = |rain, sprinkler| rain || sprinkler;
//!         assert independent(rain, sprinkler);
//!     }
//! }
//!
//! let belief = Lawn::new().marginals(&Lawn::evidence().wet(true))?;
//! assert!((belief.rain()[true] - 0.2 / 0.52).abs() < 1e-12);
//! # Ok::<(), gpm::Error>(())
//! ```
//!
//! [`model!`] declares a typed model. A [`Network`] is the same thing made at run time, from a file or by a
//! [`NetworkBuilder`]. Both answer the same queries, and a [`Solver`] answers them on reused buffers.

#![cfg_attr(not(feature = "std"), no_std)]

// A folder uses only those that come before it in `docs/architecture.md`. Each has its own attribute, since rustfmt does
// not follow a `mod` that is inside a macro.
#[cfg(feature = "std")]
mod answers;
#[cfg(feature = "std")]
mod causal;
#[cfg(feature = "std")]
mod data;
#[cfg(feature = "std")]
mod decide;
#[cfg(feature = "std")]
mod declared;
mod embedded;
#[cfg(feature = "std")]
mod evidence;
#[cfg(feature = "std")]
mod explain;
#[cfg(feature = "std")]
mod family;
#[cfg(feature = "std")]
mod infer;
#[cfg(feature = "std")]
mod io;
#[cfg(feature = "std")]
mod kernels;
#[cfg(feature = "std")]
mod learn;
mod macros;
#[cfg(feature = "std")]
mod math;
#[cfg(feature = "std")]
mod model;
#[cfg(feature = "std")]
mod network;
mod plain;
mod step;
#[cfg(feature = "std")]
mod structure;
#[cfg(feature = "std")]
mod support;

#[cfg(not(feature = "std"))]
pub use embedded::{Filter, Sequence};
#[cfg(feature = "formats")]
pub use gpm_core::formats::Format;
pub use gpm_core::ir::StateName;
pub use gpm_core::{Error, InputKind, List, ModelKind, Obstacle, Text, limits};
pub use gpm_macros::Domain;
#[cfg(feature = "csv")]
pub use io::csv::Csv;
pub use plain::answers::{Best, Do, Marginal, Moments, OwnedMarginal};
pub use plain::cursor::Row;
pub use plain::domain::{Discrete, Domain};
pub use plain::likelihood::{Likelihood, NamesStates, Weight};
pub use rand;
#[cfg(feature = "std")]
pub use {
    answers::factor::{Factor, Features},
    answers::laws::Conjugate,
    answers::marginals::{Marginals, NamedMarginal},
    answers::posterior::MeanAndCov,
    answers::shaped::EntryMoments,
    answers::state::State,
    causal::{
        CausalGraph, Effect, EffectEstimate, EffectQuery, EffectRow, EffectValues, Estimand, Hedge, Identification,
        Worlds,
    },
    data::binning::Bins,
    data::experience::Experience,
    data::{Case, Data, Dataset},
    data::{CategoryCell, ColumnKind, NumberCell, Split, TimeColumn},
    decide::{FirstMove, FirstMoves, Policy, PolicyRow, Strategy},
    declared::finding::Finding,
    declared::params::{Key, LogLinear, Nested, NoisyMax, NoisyOr, Potts, Table, TruncatedLinear},
    evidence::cells::{Cell, Cells},
    evidence::ragged::{Ragged, Rows},
    evidence::sparse::{Sparse, Vocabulary},
    evidence::{Evidence, NamedFinding},
    explain::{
        BestStates, EntryChange, EntryChanges, FindingImpact, Impact, Informant, Information, RankedState, Ranking,
        Sensitivity, TableEntry, TargetState, Tornado, TornadoBar,
    },
    family::{
        Beta, DiagonalNormal, Dirichlet, Family, Flat, Gamma, Logistic, Normal, Parameters, Poisson, PoissonRegression,
        Probit, Quadratic, Scalar, Softmax, StudentT, Wishart,
    },
    gpm_core::IoError,
    gpm_core::graph::Treewidth,
    gpm_core::size::Size,
    infer::approx::{Approximate, Expansion, MarginalMethod, Method, Trws},
    infer::exact::plan::{Declined, Kernel, PartPlan, QueryPlan, Question, Schedule},
    infer::hierarchy::ep::{Ep, Propagation},
    infer::hierarchy::variational::{EvidenceBound, Variational},
    infer::sample::exact::ExactDraws,
    infer::sample::gibbs::Gibbs,
    infer::sample::quality::SamplingQuality,
    infer::sample::sampler::{Sampler, Weighted},
    infer::sample::started::StartedGibbs,
    infer::sample::weighting::LikelihoodWeighting,
    kernels::pairwise::graph_cut::Descent,
    kernels::pairwise::trws::Bound,
    kernels::propagation::{Convergence, LoopyBp},
    learn::structure::{
        ArrowStrength, ArrowStrengths, Discovery, IndependenceTest, Pc, Score, SearchProgress, StructureSearch,
        Unsearched,
    },
    learn::validation::{
        Bootstrap, BootstrapInterval, Calibration, CalibrationBin, Confusion, CrossValidated, CrossValidation, Metrics,
        ValidationProgress, evaluate, evaluate_target, predict,
    },
    learn::{
        Cd, Estimator, FirstSteps, Fit, Floored, Learner, LearningMethod, MarginalLikelihood, MaxMargin, Pcd, Prior,
        Progress, PseudoLikelihood, UnboundedPart, UnsupportedRow,
    },
    ndarray,
    network::Network,
    network::builder::NetworkBuilder,
    network::chain::Chain,
    network::filter::{Filter, Sequence},
    network::forecast::{Forecast, Horizon, Interval},
    network::model::{At, Model, VariableOf},
    network::params::Params,
    network::samples::Samples,
    network::solver::Solver,
    structure::{
        Cost, EquivalenceClass, FactorNode, Graph, GraphDistance, Independence, Joint, JunctionTree, Markov, Path,
        Picture, Structure,
    },
};

/// What most programs need: `use gpm::prelude::*;`.
pub mod prelude {
    #[cfg(feature = "csv")]
    pub use crate::Csv;
    #[cfg(feature = "std")]
    pub use crate::{
        Cd, DiagonalNormal, Ep, Expansion, Gibbs, LikelihoodWeighting, LoopyBp, MaxMargin, Network, Normal, Pcd,
        Poisson, Prior, PseudoLikelihood, Quadratic, Softmax, Sparse, StudentT, Trws, Variational, Vocabulary, ndarray,
    };
    pub use crate::{Do, Domain, Likelihood, model, rand};
}

/// For generated code only.
#[doc(hidden)]
pub mod __private {
    pub use gpm_core::{ir, row};
    #[cfg(not(feature = "std"))]
    pub use gpm_macros::embedded_model as model;
    pub use gpm_macros::embedded_model;
    // The crate that holds a model may be `no_std`, and so unable to name `std` itself.
    #[cfg(feature = "std")]
    pub use {gpm_macros::model, std};

    /// For models that run with no allocator.
    pub mod embedded {
        pub use super::{
            REMAINDER, Schema, call, debug_state, exactly, factor, flat_index, ir, is_row, joint_states, never, row,
            slot, state_offsets, step, variable, width,
        };
        pub use crate::__embedded_model as model;
        pub use crate::embedded::*;
    }

    /// For plans of one step.
    pub mod step {
        pub use gpm_core::step::*;

        #[cfg(feature = "std")]
        pub use crate::declared::plan::{accepted, frame_len, stack_len, states_of};
        #[cfg(feature = "std")]
        pub use crate::evidence::listed::inline_room;
        #[cfg(feature = "std")]
        pub use crate::infer::stepwise::MOST_TABULATED;
        pub use crate::step::Compiled;
    }

    pub use crate::macros::AllValuesWritten;
    pub use crate::plain::Sealed;
    pub use crate::plain::cursor::{BLANK, REMAINDER, call, exactly, flat_index, is_row, joint_states, never, width};
    pub use crate::plain::schema::{Schema, SchemaRef, debug_state, decision, factor, slot, state_offsets, variable};

    #[cfg(feature = "std")]
    pub use {
        crate::answers::state::StateView,
        crate::data::RowView,
        crate::decide::{action_of, decide, marginals_following, value_of_information},
        crate::declared::blueprint::{Blueprint, sizes},
        crate::declared::settle,
        crate::declared::slots::{ParamsReader, ParamsWriter},
        crate::declared::state::{
            debug_case, field, pairs, partial_field, partial_ragged_field, partial_state, partial_value, ragged_field,
        },
        crate::declared::vectors::{owned_moments, with_reading, with_slice},
        crate::evidence::case::Case,
        crate::evidence::{Cell, Findings},
        crate::family::{Fields, Rule, ScalarRule, has_field},
        crate::infer::approx::needs::{AffineNormals, AnyModel, ConjugatePairs, Needs, refusal},
        crate::learn::score::{gradient, statistics},
        crate::math::simd::INSTRUCTION_SET_LIMIT,
        crate::model::Source,
        crate::model::links::Reads,
        crate::model::shared::{DeclaredParams, ParamType, ParamValues},
        crate::model::writer::{Affine, Instance, Reach, Writer, dot, entrywise},
        crate::network::approximate::{map_with, marginals_with},
        crate::network::model::StraightLine,
        crate::network::params::params,
        crate::network::vocabulary::{vocabulary, with_vocabulary},
        crate::support::storage::{MOST_INLINE, Room, Shared, Storage, Stored},
    };
    #[cfg(feature = "serde")]
    pub use {
        crate::io::json::{
            deserialize_evidence, deserialize_params, deserialize_state, evidence_from_json, save_model,
            serialize_params, serialize_state,
        },
        serde,
    };
}
