//! The rules that differ between a flat model and any other.
//!
//! A flat model has only discrete variables, with no plate and no size chosen at run time, so each of its tables can be
//! written out in full. Stored files and the shapes of `…Params` depend on these rules.

use super::model::Contents;

fn is_flat(contents: &Contents) -> bool {
    let has_only_tables = !contents.declares_non_discrete_type && !contents.names_density;
    has_only_tables && contents.sizes.is_empty() && contents.ir.axes.is_empty()
}

/// Whether values that mention givens or indices are computed for each instance, rather than written out for each
/// state of those givens.
///
/// Writing out needs states to list, which a real given and an index lack. The choice is made for the whole model, so
/// that a mention means the same in each of its statements.
pub fn computes_values_for_each_instance(contents: &Contents) -> bool {
    !is_flat(contents)
}

/// Whether tied `Potts` cliques may each have a `scale` of their own.
///
/// Such a scale is no part of the shared slot, so it must be computed for each instance.
pub fn tied_cliques_may_differ_in_scale(contents: &Contents) -> bool {
    computes_values_for_each_instance(contents)
}

/// Whether a name with a lower-case letter is never taken for a constant.
///
/// It may be a size, an index or the local name of a given, and none of those has a value at compile time. In a flat
/// model, only the names of variables are known not to be constants.
pub fn lower_case_names_vary(contents: &Contents) -> bool {
    !is_flat(contents)
}

/// Whether a struct literal among a statement's values, as in `{ true => Normal { .. }, .. }`, names its family.
///
/// Only the families of reals and counts are written so. A flat model has none, and leaves the literal to the Rust
/// compiler as an ordinary expression.
pub fn struct_literals_name_families(contents: &Contents) -> bool {
    !is_flat(contents)
}

/// Whether an enum may not be named by the model's name and one of `PLATED_SUFFIXES`.
///
/// A flat model generates no `…Sizes`, `…Step` or `…Belief`, and so leaves those names to the user.
pub fn reserves_plated_suffixes(contents: &Contents) -> bool {
    !is_flat(contents)
}

/// Whether a structural mistake goes unreported if it points at a variable whose declaration was refused.
///
/// Such a variable stands in as a discrete one, perhaps without its axes. Where it may have been meant as something
/// else, the mistake may be the stand-in's and not the user's.
pub fn excuses_broken_variables(contents: &Contents) -> bool {
    !is_flat(contents)
}
