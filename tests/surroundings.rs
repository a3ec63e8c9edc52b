//! Generated code compiles whatever its crate forbids, and whatever is or is not in scope.

#![forbid(
    dead_code,
    unused,
    nonstandard_style,
    unreachable_patterns,
    unreachable_pub,
    unused_qualifications,
    unused_results
)]
#![forbid(trivial_casts, trivial_numeric_casts, elided_lifetimes_in_paths, missing_copy_implementations)]
#![forbid(clippy::all, clippy::nursery, clippy::float_cmp, clippy::cast_precision_loss, clippy::must_use_candidate)]

use gpm::Likelihood;

/// Private models that use every form of value, with names in any letter case.
macro_rules! models {
    ($($model:ident)::+) => {
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::gpm::Domain)]
        enum Season { Winter, S2 }

        const LEVELS: usize = 3;
        const MOVE: [[f64; 2]; 2] = [[0.9, 0.1], [0.2, 0.8]];

        ::$($model)::+! {
            struct Pump from "fixtures/pump.bif";

            struct Clinic {
                given Now: Season;
                given x: bool;
                Flu, cold, fever: bool;
                ward: enum ward_kind { general, Isolation };
                next: Season;
                a, b: 0..LEVELS;
                Flu = if x { 0.25 } else { 0.5 };
                cold <- Flu, x = [MOVE, MOVE];
                fever <- Flu, cold = NoisyOr { leak: 0.1, Flu: 0.8, cold: 0.3 };
                ward <- fever = { true | true => Isolation, _ => [0.5, _] };
                next <- Now, a = { (Winter, 0 | 1) => S2, _ => Winter };
                clique(a, b) = LogLinear(|a, b| [if a == b && x { 1 } else { 0 }]) { weights: [2] };
            }

            struct Walk {
                plate T {
                    given gap[T]: f64;
                    level[T]: [f64; LEVELS];
                    up[T]: bool;
                    up[T] = if T == 0 { 1.0 } else { 0.5 };
                    level[0] = Normal { mean: 0, cov: 1 };
                    level[T] <- level[T - 1] = Normal { mean: 0, weights: 1, cov: gap[T] };
                }
            }
        }

        #[test]
        fn the_models_answer() {
            let belief = Clinic::new().marginals(&Clinic::evidence(Season::Winter, true)).unwrap();
            ::core::assert!((belief.cold()[true] - 0.8).abs() < 1e-14);
            let first = Walk::new().filter().step(&Walk::step(1.0)).unwrap();
            ::core::assert!((first.up()[true] - 1.0).abs() < 1e-14);
        }
    };
}

/// Those that need `std`.
macro_rules! open_models {
    () => {
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::gpm::Domain)]
        enum OnlyHere { One, Other }

        const ONLY_HERE: f64 = 0.5;

        ::gpm::model! {
            struct Unknown { x, y: bool; z: OnlyHere; x = ONLY_HERE; y <- x; }

            struct Tied {
                size d;
                param K, weight: Positive;
                param values: [f64; d];
                param params: [f64; LEVELS];
                param slots: Covariance<d>;
                param f: Probability;
                plate t {
                    given gap[t]: f64;
                    w[t]: 0..3;
                    x[t]: [f64; d];
                    y[t]: f64;
                    w[..2] = [f, _, _];
                    w[t] <- w[t - 2..t] = { (0, _) => _, _ => [ONLY_HERE, _, _] };
                    x[t] = Normal { mean: values, cov: slots * gap[t] };
                    y[t] <- w[t] = Normal { mean: params, cov: [K, weight, _] };
                }
            }

            struct Signs {
                size K, d;
                plate t {
                    w[t]: 0..K;
                    x[t]: [f64; 2 * d];
                    n[t]: u32;
                    w[0] = [0.5; K];
                    w[t] <- w[t - 1];
                    x[t] <- w[t] ~ StudentT { dof: 4 };
                    n[t] <- w[t] = { 0 => Poisson { rate: 1 }, _ => Poisson { rate: 2 } };
                    mark[t]: bool;
                }
                edges link: (from, to) in t { clique(mark[from], mark[to]) = Potts { weight: if from < to { 1 } else { 2 } }; }
            }
        }
    };
}

mod without_a_prelude {
    #![no_implicit_prelude]

    mod full {
        models!(gpm::model);
        open_models!();
    }

    mod embedded {
        models!(gpm::__private::embedded::model);
    }
}

/// The variants of a generated enum escape the lints on names. In a pattern they act as constants and unit structs do.
mod names {
    ::gpm::model! {
        pub(crate) struct Names {
            name: enum Name {
                before, cause, outcome, target, wanted, bytes, case, columns, json, question, take, count, data, derivatives, deserializer, evidence, f, finding, hasher, index, indices, kept,
                lengths, ln_score, marginals, method, model, network, next, other, pairs, params, path, place, read,
                rng, sampler, seen, serializer, sizes, slots, state, states, step, table, tables, total, turn, value,
                values, variable, variables, vocabulary, weight, weights, work, at, nested, instance, factor, s0,
                size_0, Now, x, T, K, d, t, from, to, link, gap,
                Result, Option, Some, None, Ok, Err, Vec, core, std, gpm, diagnostic,
            };
        }
    }
}

/// A decision's method has a parameter for each thing that it sees.
mod deciding_among_lower_case_items {
    use crate::names::Name::*;

    ::gpm::model! {
        struct Bet {
            given gap: f64;
            x, Now: bool;
            decision T: bool;
            x = 0.5;
            Now = 0.5;
            T <- x, Now;
            utility(T, x) = { (true, true) => gap, _ => 1 };
        }
    }

    #[test]
    fn the_model_decides() {
        assert!(Bet::new().decide(&Bet::evidence(2.0)).unwrap().T(true, false));
        assert_eq!(x.to_string(), "x");
    }
}

mod among_lower_case_items {
    mod full {
        use crate::names::Name::*;

        models!(gpm::model);
        open_models!();
        const _: crate::names::Name = seen;
    }

    mod embedded {
        use crate::names::Name::*;

        models!(gpm::__private::embedded::model);
        const _: crate::names::Name = state;
    }
}

mod beside_a_blanket_trait {
    /// A trait for every type. It would take a call of any of these methods that needs `&mut self`.
    macro_rules! blanket_trait {
        ($($method:ident)*) => {
            trait Blanket { $(fn $method(&self) {})* }

            impl<T> Blanket for T {}

            const _: fn() = || { $(Blanket::$method(&());)* };
        };
    }

    mod full {
        blanket_trait!(map map_over joint sample ln_prob ln_evidence get set put read write index len next slot);
        models!(gpm::model);
        open_models!();
    }

    mod embedded {
        blanket_trait!(map sample get set put read write index len next slot);
        models!(gpm::__private::embedded::model);
    }
}

mod through_a_facade {
    mod facade {
        pub(super) use gpm::Domain;
    }

    #[derive(Clone, Copy, facade::Domain)]
    #[domain(crate = facade)]
    enum Tide {
        Low,
        High,
    }

    #[test]
    fn the_derive_takes_the_path_of_a_re_export() {
        assert_eq!(<Tide as gpm::Domain>::STATES, ["Low", "High"]);
    }
}

gpm::model! {
    struct Methods {
        into, try_into, clone, fmt, eq, set, with, map, get, indices, findings, typed: bool;
        into = 0.25; try_into = 0.5; clone = 0.5; fmt = 0.5; eq = 0.5; set = 0.5; with = 0.5; map = 0.5; get = 0.5;
        indices = 0.5; findings = 0.5; typed = 0.5;
    }

    struct PlatedMethods {
        given as_ref: bool;
        plate t {
            into[t], read[t], to_case[t], put[t], posterior[t], at[t]: bool;
            try_into[t]: f64;
            into[t] = 0.25; read[t] = 0.5; to_case[t] = 0.5; put[t] = 0.5; posterior[t] = 0.5; at[t] = 0.5;
            try_into[t] = Normal { mean: 3, cov: 1 };
        }
    }
}

fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-14, "found {found}, expected {expected}");
}

#[test]
fn a_variable_may_be_called_as_a_method_is() {
    let belief = Methods::new().marginals(&Methods::evidence().into(Likelihood([1.0, 3.0])).clone(true)).unwrap();
    assert_close(belief.clone()[true], 1.0);
    assert_close(belief.into_()[true], 0.5);
    assert_close(belief.into()[true], 0.5);

    let (model, seen) = (PlatedMethods::new(), PlatedMethods::evidence(true).shape(2));
    assert_close(model.marginals(&seen).unwrap().into()[[1, 1]], 0.25);
    assert_close(model.marginals(&seen).unwrap().try_into().mean[1], 3.0);
    assert_close(model.filter().step(&PlatedMethods::step(true)).unwrap().into()[true], 0.25);
}
