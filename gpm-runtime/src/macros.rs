//! The macros. Each passes `$crate` on, so that generated code finds this crate by whatever name it goes.

/// Declares models: their variables, arrows, cliques, values and assertions.
///
/// For a model `Garden` it generates `Garden`, `GardenEvidence`, `GardenMarginals`, `GardenState`,
/// `GardenPartialState`, `GardenParams` and `GardenVariable`. With sizes there is also `GardenSizes`, and with one plate
/// `GardenStep` and `GardenBelief`.
///
/// | Statement | Meaning |
/// |---|---|
/// | `a, b: bool;` | Variables of type `bool`, `0..n`, `enum Name { .. }`, or an enum with `#[derive(Domain)]` |
/// | `given g: bool;` | A variable that is always observed and never modelled |
/// | `x: f64; v: [f64; 3]; n: u32;` | A real, a vector and a count |
/// | `size k, d;` | Numbers that are chosen at run time |
/// | `param q: Positive;` | A named unknown that any value may mention; also `f64`, `[f64; d]`, `Probability` and `Covariance<d>` |
/// | `plate t { w[t]: 0..k; w[t] <- w[t - 1]; }` | Statements that repeat; `plate i in m` has a bound |
/// | `x[0..3] = ..; x[t] <- x[t - 3..t];` | One law for the first three steps, and the last three as parents |
/// | `edges limb: (child, parent) in n { .. }` | Statements that repeat over pairs given at run time |
/// | `x <- w ~ StudentT { dof: 4 };` | A family, and those of its fields that are known |
/// | `a = [0.5, 0.3, _];` | A prior; `_` is the remainder |
/// | `a = [_, _, 0];`, `weights: [1, _]` | Entries to learn, beside written ones |
/// | `b <- a = { true => 0.9, false => 0.2 };` | A conditional, by arms, a closure or nested arrays |
/// | `c <- a, b = NoisyOr { leak: 0.01, a: 0.8, b: 0.3 };` | A conditional of another family |
/// | `clique(a, b) = [[2, 1], [1, 2]];` | A potential; `= energy ..` gives costs |
/// | `clique(a, b) = LogLinear(features) { weights: [1.0] };` | The potential exp(-weights · features) |
/// | `clique(b, c) as name;` | Factors of one name share their values |
/// | `decision d: bool; d <- a;` | A choice, and what is seen before it. The model then has `decide`, and `GardenStrategy` |
/// | `utility(d, b) = [[0, 0], [-1, 5]];` | What each outcome is worth |
/// | `assert independent(a, c \| b);` | Proved at compile time; also `!independent`, `blanket(a) == {b}` and `treewidth <= 3` |
/// | `assert identifiable(c \| do(b), hidden(a));` | That data without `a` can tell the effect of `b` on `c` |
///
/// `pub struct Alarm from "alarm.bif";` imports a file, relative to the source file.
///
/// Without the feature `std`, a small discrete model whose values are all written has `marginals`, `map` and `sample`, and
/// a chain has `filter`.
#[macro_export]
macro_rules! model {
    ($($declarations:tt)*) => { $crate::__private::model! { $crate $($declarations)* } };
}

/// `model!` as it is without the feature `std`, so that tests can compare the two.
#[doc(hidden)]
#[macro_export]
macro_rules! __embedded_model {
    ($($declarations:tt)*) => { $crate::__private::embedded_model! { $crate $($declarations)* } };
}

/// Keeps generated items only if this crate has the feature `serde`, which their own crate cannot test.
#[doc(hidden)]
#[macro_export]
#[cfg(feature = "serde")]
macro_rules! __with_serde {
    ($($items:tt)*) => { $($items)* };
}

#[doc(hidden)]
#[macro_export]
#[cfg(not(feature = "serde"))]
macro_rules! __with_serde {
    ($($items:tt)*) => {};
}

/// Nothing has this trait. It bounds the `new` of a model with values left to learn, which are named by `Missing`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no values for `{Missing}`",
    label = "`new` needs every value",
    note = "write them in the declaration, learn them with `{Self}::fit`, or pass them to `{Self}::from_params`",
    note = "in a plate, `w_0` stands for `w[0] = ..;`"
)]
pub trait AllValuesWritten<Missing> {}
